"""A recipe that runs week after week: through upgrades, with a tag, and with a pull request that stays open."""

import pytest
from helpers import add_settings, files_of, recipe

import hubtok
from hubtok import provenance
from hubtok.artifact import card, manifest

REPO = "tester/tok"


def propose(text, **flags):
    return hubtok.run(recipe(rows=[text], publish={"on_id_change": "pull-request"}), **flags)


def pull_requests(hub):
    return hub.repos["model", REPO].pull_requests


def statuses(hub):
    return [request["status"] for request in pull_requests(hub).values()]


@pytest.fixture
def upgrade(monkeypatch):
    def install():
        for module in (manifest, card, provenance):
            monkeypatch.setattr(module, "__version__", "99.0")
        provenance.code_versions.cache_clear()

    yield install
    provenance.code_versions.cache_clear()


def test_an_upgrade_rebuilds_and_commits_nothing(hub, upgrade):
    hubtok.run(recipe(rows=["a"]))
    upgrade()
    again = hubtok.run("recipe.yaml")
    assert (again.status, again.folder is not None, again.changes) == ("up-to-date", True, {})


def test_a_tag_survives_an_upgrade_and_a_new_card(hub, upgrade):
    tagged = hubtok.run(recipe(rows=["a"], publish={"tag": "v1"})).commit
    upgrade()
    assert hubtok.run(recipe(rows=["a"], publish={"tag": "v1"}, card={"description": "New."})).status == "published"
    add_settings(hub, model_max_length=512)
    again = hubtok.run("recipe.yaml")
    assert (again.status, again.folder) == ("up-to-date", None)
    assert hubtok.run(recipe(rows=["a"], publish={"tag": "v1"}, card={"license": "mit"})).status == "published"
    assert hub.history(REPO, "v1")[0].sha == tagged


@pytest.mark.parametrize(
    "keys", [{"rows": ["ab"]}, {"rows": ["a"], "clean": {"unicode": "NFKC"}}], ids=["ids", "rules"]
)
def test_a_tag_on_another_tokenizer_is_a_clash_even_when_the_branch_is_up_to_date(hub, cli, keys):
    hubtok.run(recipe(rows=["a"], publish={"tag": "v1"}))
    hubtok.run(recipe(**keys), allow_id_change=True)
    assert "Tags never move" in cli("run", recipe(**keys, publish={"tag": "v1"}), code=3).err


def test_a_tag_on_a_commit_with_no_tokenizer_is_a_clash(hub, cli):
    empty = hub.seed(REPO, {})
    hub.repos["model", REPO].refs["refs/tags/v1"] = empty
    assert "Tags never move" in cli("run", recipe(rows=["a"], publish={"tag": "v1"}), code=3).err
    assert hub.history(REPO)[0].sha == empty


def test_one_pull_request_is_reused_and_its_description_follows(hub):
    main = propose("m").commit
    first = propose("am")
    assert "5 was m, is a" in pull_requests(hub)[1]["description"]
    same = propose("am")
    assert (same.folder, same.commit) == (None, first.commit)
    later = propose("bm")
    assert {result.url for result in (first, same, later)} == {f"{hub.url}/{REPO}/discussions/1"}
    assert "5 was m, is b" in pull_requests(hub)[1]["description"]
    assert "is a" not in pull_requests(hub)[1]["description"]
    assert hub.files(REPO, "refs/pr/1")["vocab.json"] == files_of(later.folder)["vocab.json"]
    assert hub.history(REPO)[0].sha == main
    pull_requests(hub)[1]["status"] = "closed"
    assert propose("cm").url.endswith("/2")


def test_a_reused_pull_request_drops_what_it_no_longer_proposes(hub):
    propose("m")
    hubtok.run(recipe(rows=["m"], options={"sampling_rate": 8000}, publish={"on_id_change": "pull-request"}))
    propose("am")
    assert hub.files(REPO, "refs/pr/1")["preprocessor_config.json"] == hub.files(REPO)["preprocessor_config.json"]


def test_when_the_branch_moves_on_a_new_pull_request_loses_nothing_from_it(hub):
    propose("m")
    propose("am")
    add_settings(hub, model_max_length=512)
    hub.seed(REPO, {"README.md": hub.files(REPO)["README.md"] + b"\nMy words.\n", "model.safetensors": b"\0"})
    assert propose("am").url.endswith("/2")
    assert statuses(hub) == ["closed", "open"]
    assert "model.safetensors" in pull_requests(hub)[2]["description"]
    hub.merge(REPO, 2)
    merged = hub.files(REPO)
    assert b"My words." in merged["README.md"]
    assert b'"model_max_length": 512' in merged["tokenizer_config.json"]
    assert propose("am").status == "up-to-date"


def test_weights_pushed_to_the_pull_request_never_get_another_vocabulary(hub):
    propose("m")
    propose("am")
    retrained = hub.seed(REPO, {"model.safetensors": b"\0"}, ref="refs/pr/1")
    assert propose("am", force=True).commit == retrained
    assert propose("bm").url.endswith("/2")
    assert hub.history(REPO, "refs/pr/1")[0].sha == retrained


@pytest.mark.parametrize(("text", "status"), [("m", "up-to-date"), ("mz", "published")])
def test_a_pull_request_that_is_no_longer_needed_is_closed(hub, text, status):
    propose("m")
    propose("am")
    assert propose(text).status == status
    assert statuses(hub) == ["closed"]


def test_a_description_that_cannot_be_edited_gets_a_new_pull_request(hub):
    propose("m")
    propose("am")
    hub.fault("POST", "/edit$|/status$", status=403, times=99)
    result = propose("bm")
    assert result.url.endswith("/2")
    assert "discussions/1 is out of date: close it" in result.warnings[-1]


def test_another_persons_pull_request_is_left_alone(hub):
    propose("m")
    propose("am")
    pull_requests(hub)[1]["author"] = "someone-else"
    assert propose("bm").url.endswith("/2")
    assert statuses(hub) == ["open", "open"]


def test_with_only_refs_the_pull_request_is_still_reused(hub):
    hub.has_discussion_routes = False
    propose("m")
    assert propose("am").url == propose("bm").url
    assert "5 was m, is b" in hub.history(REPO, "refs/pr/1")[0].description


@pytest.mark.parametrize("cause", ["turned off", "has no pull requests"])
def test_without_pull_requests_a_run_fails_only_when_it_needs_one(hub, cause):
    hub.seed(REPO, {}, discussions=cause != "turned off")
    hub.has_pull_requests = cause != "has no pull requests"
    assert [propose(text).status for text in ("m", "m", "mz")] == ["published", "up-to-date", "published"]
    head = hub.history(REPO)[0].sha
    with pytest.raises(hubtok.RefusedError, match=cause) as refusal:
        propose("am")
    assert "5 was m, is a" in str(refusal.value)
    assert hub.history(REPO)[0].sha == head
