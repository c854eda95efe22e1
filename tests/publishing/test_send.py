"""Publishing: the preflight, the one commit under faults and races, and what stays in the repo."""

import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import GPT2, MARATHI, ROOT, add_settings, bpe, built, dataset_card, files_of, parquet, recipe, write
from mockhub import BROWSER_TOKEN, FINE_TOKEN, RO_TOKEN, RW_TOKEN

import hubtok
from hubtok.hub.readme import BEGIN, END

REPO = "tester/tok"
FAULTS = {
    "429": {"status": 429, "headers": {"RateLimit": '"api";r=0;t=0'}},
    "500": {"status": 500},
    "html-503": {"status": 503, "html": True},
    "dropped": {"drop": True},
    "lost": {"drop": True, "applied": True},
}


def published(hub, revision="main", repo=REPO):
    return {name: data for name, data in hub.files(repo, revision).items() if name != ".gitattributes"}


def writes(hub):
    return [str(request) for request in hub.log if request.method != "GET" and "validate" not in request.path]


@pytest.fixture
def shipped(hub, model):
    """Small stand-ins for the repos that the shipped recipes read."""
    ami = {
        f"ihm/{split}-0.parquet": parquet(["YEAH OKAY"] * 400, audio_bytes=3000) for split in ("train", "validation")
    }
    hub.seed("edinburghcstr/ami", ami | {"README.md": dataset_card(["ihm", "sdm"], ["train", "validation"])}, "dataset")
    wiki = {"20231101.mr/train-0.parquet": parquet([f"{row} {n}" for n in range(9) for row in MARATHI])}
    hub.seed("wikimedia/wikipedia", wiki | {"README.md": dataset_card(["20231101.mr"], ["train"])}, "dataset")
    hub.seed(GPT2, files_of(model(GPT2)))


@pytest.mark.parametrize("name", ["ami-ctc", "marathi-bpe", "gpt2-prefix"])
@pytest.mark.slow
def test_a_shipped_recipe_is_one_commit_that_a_fresh_process_loads(hub, shipped, spawn, name):
    command = ["run", ROOT / f"recipes/{name}.yaml", "--json", *["--set=options.vocab_size=600"] * ("bpe" in name)]
    result = spawn(*command).json
    assert list(result) == ["recipe", "status", "folder", "repo", "url", "commit", "measurements", "warnings", "error"]
    assert [commit.sha for commit in hub.history(result["repo"])[:-1]] == [result["commit"]]
    assert hub.repos["model", result["repo"]].private
    assert "so it is private" in result["warnings"][-1]
    assert published(hub, repo=result["repo"]).keys() == files_of(result["folder"]).keys()
    loading = (
        "from huggingface_hub import hf_hub_download as get; from safetensors.numpy import load_file\n"
        "print(len(load_file(get(sys.argv[1], 'prefix_table.safetensors'))['prefix_table']))"
        if "prefix" in name
        else "from transformers import AutoTokenizer; print(len(AutoTokenizer.from_pretrained(sys.argv[1])))"
    )
    script = f"import sys; sys.modules['torch'] = sys.modules['hubtok'] = None\n{loading}"
    size = subprocess.run([sys.executable, "-c", script, result["repo"]], capture_output=True, check=True).stdout
    assert int(size) == result["measurements"]["vocab_size"]

    hub.log.clear()
    again = spawn(*command).json
    assert (again["status"], again["commit"], again["measurements"]) == (
        "up-to-date",
        result["commit"],
        result["measurements"],
    )
    assert len(hub.log) <= 10
    assert not writes(hub)
    assert not hub.bytes_sent("parquet|tokenizer.json")


def test_with_no_credential_run_stops_at_once_and_a_dry_run_works(hub, shipped, cli, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    said = cli("run", ROOT / "recipes/ami-ctc.yaml", code=1).err
    assert "hf auth login" in said
    assert "hubtok build" in said
    assert not hub.log
    for repo in ("tok", REPO):
        result = cli("run", ROOT / "recipes/ami-ctc.yaml", "--dry-run", "--json", "--set", f"repo={repo}").json
        assert (result["status"], result["changes"]["vocab.json"]) == ("dry-run", "add")
    assert not writes(hub)


@pytest.mark.parametrize(
    ("token", "exists", "keys", "code", "message"),
    [
        (RO_TOKEN, False, {}, 1, "read-only"),
        (RO_TOKEN, True, {}, 1, "write token"),
        ("hf_expired_token", True, {}, 1, "hf auth login"),
        (RW_TOKEN, True, {"publish": {"private": True}}, 3, "is public"),
        (RW_TOKEN, False, {"card": {"license": "gnu"}}, 2, "card's metadata"),
    ],
)
def test_the_preflight_stops_before_any_data_is_read(hub, cli, monkeypatch, token, exists, keys, code, message):
    monkeypatch.setenv("HF_TOKEN", token)
    if exists:
        hub.seed(REPO, {})
    assert message in cli("run", recipe(dataset="acme/data", **keys), code=code).err
    assert not any("acme" in request.path for request in hub.log)
    assert not writes(hub)


def test_check_online_changes_nothing(hub, cli, monkeypatch):
    assert cli("check", "--online", "--json", recipe(rows=["a"])).json["status"] == "valid"
    monkeypatch.setenv("HF_TOKEN", RO_TOKEN)
    cli("check", "--online", "recipe.yaml", code=1)
    assert not hub.repos


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("story", ["new", "update", "table", "proposal"])
def test_a_fault_at_any_request_ends_in_one_correct_commit(hub, monkeypatch, fault, story):
    monkeypatch.setenv("HUBTOK_TIMEOUT", "2")
    monkeypatch.setattr("hubtok.hub.client._Pauses.length", lambda pauses, state: 0)
    old = files_of(built(rows=["a b" if story == "update" else "x"], out="old").folder)
    if story == "table":
        folder = built("prefix-table", options={"tokenizer": hubtok.build(bpe(), "bpe").folder}).folder
    else:
        folder = built(rows=["a b c"], publish={"tag": "v1", "on_id_change": "pull-request"}).folder
    ref = "refs/pr/1" if story == "proposal" else "main"

    def attempt(skip):
        hub.reset()
        seeded = story in ("update", "proposal") and bool(hub.seed(REPO, old | {"special_tokens_map.json": "{}"}))
        hub.fault("*", "", skip=skip, **FAULTS[fault])
        result = hubtok.publish(folder)
        assert result.status == ("pull-request" if story == "proposal" else "published"), hub.log[skip]
        assert len(hub.repos["model", REPO].commits) == 2 + seeded, hub.log[skip]
        assert (published(hub, ref), hub.history(REPO, ref)[0].sha) == (files_of(folder), result.commit)
        assert story not in ("new", "update") or hub.history(REPO, "v1")[0].sha == result.commit
        return len(hub.log)

    for skip in range(attempt(skip=999)):
        attempt(skip)
        assert not hub.faults[0].times


@pytest.mark.parametrize("fault", [{"status": 503}, {"delay": 3}, {"status": 500, "applied": True}])
def test_a_lasting_outage_ends_with_the_build_kept(hub, cli, monkeypatch, fault):
    def outage():
        monkeypatch.setenv("HUBTOK_TIMEOUT", "0.2")
        hub.fault("*", "", times=999, **fault)

    hub.fault("POST", "/preupload/", call=outage)
    done = cli("run", recipe(rows=["a"]), "--json", code=1)
    assert f"hubtok publish {Path('dist/tok')}" in done.json["error"]
    assert published(hub) in ({}, files_of(done.json["folder"]))
    hub.faults.clear()
    monkeypatch.setenv("HUBTOK_TIMEOUT", "5")
    cli("publish", "dist/tok")
    assert (published(hub), len(hub.history(REPO))) == (files_of("dist/tok"), 2)


def test_a_long_rate_limit_is_not_waited_for(hub, cli):
    hub.rate_limit("POST", "/commit/", seconds=3600)
    assert "3,600 seconds" in cli("run", recipe(rows=["a"]), code=1).err


def test_of_twenty_races_none_mixes_files_and_the_loser_meets_the_gate(hub, monkeypatch):
    from hubtok.tokenizer.consumer import Consumer

    folders = [built(rows=[text], out=text).folder for text in ("abc", "xyz")]
    ask, turn = Consumer.ask, threading.Lock()

    def ask_in_turn(*arguments, **deadline):  # the tests share one consumer process
        with turn:
            return ask(*arguments, **deadline)

    def publish(folder):
        try:
            return hubtok.publish(folder).status
        except hubtok.RefusedError as error:
            assert "would not survive" in str(error)
            return "refused"

    monkeypatch.setattr(Consumer, "ask", ask_in_turn)
    for _ in range(20):
        hub.reset()
        both_ready = threading.Barrier(2, timeout=60)
        hub.fault("POST", "/commit/", call=both_ready.wait, times=2)
        with ThreadPoolExecutor(2) as pool:
            statuses = list(pool.map(publish, folders))
        assert sorted(statuses) == ["published", "refused"]
        assert (published(hub), len(hub.history(REPO))) == (files_of(folders[statuses.index("published")]), 2)


def test_a_persons_files_text_and_metadata_stay(hub, cli):
    from huggingface_hub import ModelCard

    results = "model-index:\n- name: m\n  results:\n  - task: {type: asr}\n"
    results += "    dataset: {type: d, name: d}\n    metrics: [{type: wer, value: 9}]\n"
    readme = f"---\n# mine\nlicense: mit\nlanguage: no\ntags: [audio]\n{results}---\n\nMy words.\n"
    theirs = {"model.safetensors": b"\0", "config.json": b'{"model_type": "wav2vec2"}', "notes/a.txt": b"a"}
    hub.seed(REPO, theirs | {"README.md": readme})
    cli("run", recipe(rows=["a"], card={"language": "en"}), "--allow-id-change")
    hub.seed(REPO, {"README.md": published(hub)["README.md"] + b"\nAdded later.\n"})
    assert cli("run", "recipe.yaml", "--json").json["status"] == "up-to-date"
    cli("run", recipe(rows=["ab"], card={"language": "en"}), "--allow-id-change")
    text = published(hub)["README.md"].decode()
    assert theirs.items() <= published(hub).items()
    assert all(
        text.count(part) == 1
        for part in ("# mine", "My words.", "Added later.", BEGIN, END, "type: wer", "tokenization")
    )
    assert "7 tokens" in text
    assert (ModelCard(text).data.license, ModelCard(text).data.tags[:2]) == ("mit", ["audio", "tokenizer"])
    assert not hub.repos["model", REPO].private


def test_a_readme_with_broken_markers_is_left_alone(hub, cli):
    hub.seed(REPO, {"README.md": f"{BEGIN}\nmine"})
    assert "fix the markers" in cli("run", recipe(rows=["a"]), code=3).err
    assert len(hub.history(REPO)) == 2


@pytest.mark.parametrize("name", ["vocab.json", "hubtok-chart.svg", "hubtok.json", "README.md"])
def test_a_missing_published_file_is_not_up_to_date(hub, name):
    result = hubtok.run(recipe(rows=["a"]))
    hub.seed(REPO, {name: None})
    assert hubtok.run("recipe.yaml").changes == {name: "add"}
    assert published(hub) == files_of(result.folder)


def test_only_what_decides_the_files_brings_work(hub):
    hubtok.run(recipe(rows=["a"]))
    assert hubtok.run(recipe(rows=["a"], repo="tok", publish={"on_id_change": "allow"})).folder is None
    assert hubtok.run(recipe(rows=["a"]), force=True).status == "up-to-date"
    assert hubtok.run(recipe(rows=["a", "a"])).status == "published"
    assert hubtok.run(recipe(rows=["a", "a"], card={"license": "mit"})).status == "published"


def test_a_dry_run_lists_additions_changes_and_deletions(hub, cli):
    hubtok.run(recipe(rows=["a"]))
    hub.seed(REPO, {"added_tokens.json": "{}", "hubtok-chart.svg": None})
    hub.log.clear()
    lines = [" ".join(line.split()) for line in cli("run", recipe(rows=["ab"]), "--dry-run").out.splitlines()]
    assert {"delete added_tokens.json", "add hubtok-chart.svg", "change vocab.json"} <= set(lines)
    assert not writes(hub)


def test_branches_and_tags(hub, cli):
    def run(text, code=0, **publish):
        return cli(
            "run", recipe(rows=[text], publish={"branch": "next", "private": False} | publish), "--json", code=code
        ).json

    first = run("a")
    assert (published(hub), published(hub, "next")) == ({}, files_of("dist/tok"))
    assert not hub.repos["model", REPO].private
    assert run("a", tag="v1")["status"] == "up-to-date"
    assert hub.history(REPO, "v1")[0].sha == first["commit"]
    clash = run("ab", tag="v1", code=3)
    assert "Tags never move" in clash["error"]
    cli("build", "recipe.yaml")
    cli("publish", "dist/tok", code=3)
    assert len(hub.history(REPO, "next")) == 2
    assert (
        cli("publish", "dist/tok", "--set", "publish.tag=v2", "--json").json["commit"] == hub.history(REPO, "v2")[0].sha
    )


def test_trusted_publishing_needs_no_stored_token(hub, spawn):
    trusted = {"HF_TOKEN": "", "HF_OIDC_RESOURCE": "acme/tok", "HF_OIDC_ID_TOKEN": "an-id-token"}
    hub.seed("acme/data", {"train.txt": "a b"}, "dataset", gated=True, granted={RO_TOKEN})
    path = recipe(dataset="acme/data", repo="tok")
    assert "The repo must exist" in spawn("run", path, code=1, **trusted).err
    hub.seed("acme/tok", {}, private=True)
    assert "HUBTOK_READ_TOKEN" in spawn("run", path, code=1, **trusted).err
    assert spawn("run", path, "--json", HUBTOK_READ_TOKEN=RO_TOKEN, **trusted).json["repo"] == "acme/tok"
    assert "vocab.json" in hub.files("acme/tok")


def test_a_token_is_never_shown_or_published(hub, cli):
    hub.fault("POST", "/commit/", status=400, message=f"Bad header: Bearer {RW_TOKEN}")
    done = cli("run", recipe(rows=["a"]), "--json", "--debug", code=1)
    assert "Bearer ***" in done.err
    assert RW_TOKEN not in done.out + done.err
    done = cli("run", recipe(rows=["a"], card={"description": f"Made with {os.environ['HF_TOKEN']}"}), code=3)
    assert "holds your Hub token" in done.err
    assert not published(hub)


def test_one_failed_recipe_does_not_stop_the_others_and_the_highest_code_wins(hub, cli):
    strict = recipe(rows=["a"], file="strict.yaml", repo="strict", checks={"min_bytes_per_token": 2})
    done = cli("run", write("bad.yaml", "kind: x"), strict, recipe(rows=["a"]), "--json", code=3)
    assert [json.loads(line)["status"] for line in done.out.splitlines()] == ["failed", "refused", "published"]


def test_the_library_prints_nothing(hub, capfd):
    assert hubtok.run(recipe(rows=["a"])).status == "published"
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("token", [BROWSER_TOKEN, FINE_TOKEN])
@pytest.mark.parametrize("dataset", ["acme/mistyped", {"path": "acme/data", "column": "mistyped"}], ids=str)
def test_a_mistyped_source_leaves_no_empty_repo(hub, cli, monkeypatch, token, dataset):
    monkeypatch.setenv("HF_TOKEN", token)
    hub.seed("acme/data", {"train.parquet": parquet(["a b"])}, "dataset")
    cli("run", recipe(dataset=dataset), code=2)
    assert ("model", REPO) not in hub.repos
    cli("run", recipe(dataset="acme/data"))
    assert "vocab.json" in hub.files(REPO)


def test_a_fine_grained_token_that_may_not_create_the_repo_stops_before_the_build(hub, cli, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", FINE_TOKEN)
    hub.fault("POST", "/repos/create", status=403)
    assert cli("run", recipe(rows=["a"]), "--json", code=1).json["folder"] is None


def test_a_commit_that_lands_without_a_file_is_reported(hub, cli, monkeypatch):
    apply = hub._apply

    def ignoring(repo, tree, key, value):
        if value["path"] != "vocab.json":
            apply(repo, tree, key, value)

    monkeypatch.setattr(hub, "_apply", ignoring)
    assert "its vocab.json is not what was sent" in cli("run", recipe(rows=["a"], publish={"tag": "v1"}), code=1).err
    assert "refs/tags/v1" not in hub.repos["model", REPO].refs


def test_a_later_recipe_gets_the_files_of_one_that_is_up_to_date(hub, cli):
    first = bpe(file="a.yaml", keys={"repo": "tester/a"})
    second = recipe("prefix-table", file="b.yaml", repo="tester/b", options={"tokenizer": "./dist/a"})
    cli("run", first, second)
    as_built = files_of("dist/a")
    add_settings(hub, repo="tester/a", model_max_length=512)
    hub.seed("tester/a", {"README.md": hub.files("tester/a")["README.md"] + b"\nMine.\n"})
    shutil.rmtree("dist")
    results = [json.loads(line) for line in cli("run", first, second, "--json").out.splitlines()]
    assert [result["status"] for result in results] == ["up-to-date", "up-to-date"]
    assert files_of("dist/a") == as_built


def test_an_up_to_date_run_replaces_an_older_build_but_no_file_of_a_persons(hub):
    as_built = files_of(hubtok.run(recipe(rows=["a"])).folder)
    built(rows=["b"])
    assert hubtok.run(recipe(rows=["a"])).folder is None
    assert files_of("dist/tok") == as_built
    mine = write("mine/tok/vocab.json", "{}")
    assert "not copied" in hubtok.run("recipe.yaml", "mine").warnings[0]
    assert mine.read_text() == "{}"


def test_one_reporter_gives_each_result_its_own_warnings():
    reporter = hubtok.Reporter()
    first = hubtok.build(recipe(rows=["a [noise]"]), reporter=reporter)
    second = hubtok.build(recipe(rows=["a"]), reporter=reporter)
    third = hubtok.build(recipe(rows=["a [noise]"]), reporter=reporter)
    assert [len(result.warnings) for result in (first, second, third)] == [1, 0, 1]


def test_a_run_says_that_a_repo_was_renamed(hub):
    hub.seed("acme/new", {"train.txt": "a b"}, "dataset")
    hub.seed("tester/moved", {})
    hub.renamed = {"acme/old": "acme/new", "tester/tok": "tester/moved"}
    warnings = " ".join(hubtok.run(recipe(dataset="acme/old")).warnings)
    assert "acme/old has been renamed, so acme/new is used" in warnings
    assert "tester/tok has been renamed, so tester/moved is used" in warnings
    assert "vocab.json" in hub.files("tester/moved")


def test_the_gate_points_to_the_changelog_only_for_a_repo_of_another_version(cli, hub):
    cli("run", recipe(rows=["b c"]))
    changed = recipe(rows=["a c"])
    assert "CHANGELOG" not in cli("run", changed, code=3).err
    add_settings(hub, "hubtok.json", hubtok="0.3.0")
    assert "built by hubtok 0.3.0" in (said := cli("run", changed, code=3).err)
    assert "CHANGELOG.md" in said


def test_a_rate_limit_that_only_its_text_gives_is_told_at_once(hub, cli):
    hub.fault("POST", "/commit/", status=429, message="You can retry this action in about 1 hour.", times=9)
    assert "retry this action in about 1 hour" in cli("run", recipe(rows=["a b"]), code=1).err
    assert hub.faults[0].times == 8


@pytest.mark.parametrize("kind", ["ctc-char", "bpe"])
def test_other_code_and_libraries_make_no_commit_unless_the_files_differ(hub, monkeypatch, kind):
    keys = {"options": {"vocab_size": 260}} if kind == "bpe" else {}
    first = hubtok.run(recipe(kind, ["ab ab cd"], **keys))
    monkeypatch.setattr("hubtok.artifact.manifest.code_versions", lambda libraries: "Unicode 99")
    for module in ("manifest", "card"):
        monkeypatch.setattr(f"hubtok.artifact.{module}.__version__", "99.0")
    again = hubtok.run("recipe.yaml")
    assert (again.status, again.commit) == ("up-to-date", first.commit)
    assert hubtok.run(recipe(kind, ["ab ab cd"], card={"description": "More."}, **keys)).status == "published"
