"""Requests to the Hub: checked downloads, what is retried, other threads, rate limits, tokens and large listings."""

import gzip
import json
import random
import threading

import httpx2
import pytest
from helpers import built, files_of, parquet, recipe, rows_of, vocab_of, write
from huggingface_hub import HfApi, constants, utils
from huggingface_hub.errors import HfHubHTTPError
from mockhub import OIDC_PREFIX, RO_TOKEN, RW_TOKEN

import hubtok
from hubtok.hub.guard import transferring
from hubtok.hub.snapshot import TRUSTED_SIBLINGS, Digest, snapshot

REPO = "tester/tok"
PAGE = {"status": 200, "html": True}
PAGE_BYTES = len("<html>Gateway error</html>")
LONG_TEXT = "a b c\n" * 60_000  # more than one request's worth


def requests(hub, method, part):
    return [request for request in hub.log if request.method == method and part in request.path]


def letters(result):
    return "".join(list(vocab_of(result))[5:])


def swap_a_for_z(body):
    return body.replace(b"a", b"z")


@pytest.fixture(autouse=True)
def _short_back_off(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HUBTOK_TIMEOUT", "2")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub-cache")))


@pytest.fixture
def tokenizer(hub):
    """The files of someone else's tokenizer, which is at acme/tok."""
    files = files_of(built(rows=["a b"], out="theirs").folder)
    hub.seed("acme/tok", files)
    return files


@pytest.fixture
def large_files(hub):
    """A built folder, two of whose files the target repo takes through LFS."""
    hub.seed(REPO, {".gitattributes": "vocab.json filter=lfs\ntokenizer_config.json filter=lfs\n"})
    return built(rows=["a b"]).folder


# ---- checked downloads


@pytest.mark.parametrize("lists_hashes", [True, False])
def test_a_web_page_never_replaces_a_persons_card(hub, lists_hashes):
    hub.lists_hashes = lists_hashes
    hub.seed(REPO, {"README.md": "My words.".ljust(PAGE_BYTES)})
    hub.fault("GET", "README.md$", **PAGE)
    hubtok.run(recipe(rows=["a"]))
    assert b"My words." in hub.files(REPO)["README.md"]
    assert b"Gateway" not in hub.files(REPO)["README.md"]


def test_a_download_that_never_matches_stops_the_publish(hub, cli):
    before = hub.seed(REPO, {"README.md": "a card"})
    hub.fault("GET", "README.md$", spoil=swap_a_for_z, times=99)
    assert "README.md that does not match the listed hash" in cli("run", recipe(rows=["a"]), code=1).err
    assert hub.history(REPO)[0].sha == before


@pytest.mark.parametrize("fault", [PAGE, {"spoil": swap_a_for_z}])
def test_a_bad_answer_for_an_input_tokenizer_is_fetched_again(hub, tokenizer, fault):
    hub.fault("GET", "vocab.json$", times=3, **fault)
    assert snapshot("acme/tok").read("vocab.json") == tokenizer["vocab.json"]


@pytest.mark.parametrize("lists_hashes", [True, False])
@pytest.mark.parametrize("text", ["a b", "a b".ljust(PAGE_BYTES), LONG_TEXT], ids=["tiny", "same-size", "long"])
def test_a_web_page_never_becomes_corpus_text(hub, text, lists_hashes):
    hub.lists_hashes = lists_hashes
    hub.seed("acme/data", {"train.txt": text}, "dataset")
    hub.fault("GET", "train.txt$", times=3, **PAGE)
    assert rows_of({"path": "acme/data", "format": "text"}) == text.splitlines()


@pytest.mark.parametrize("sha256", [False, True])
@pytest.mark.parametrize(
    ("name", "content"),
    [("train.txt", "a b c"), ("train.txt", LONG_TEXT), ("train.parquet", parquet(["a b c"]))],
    ids=["tiny", "long", "parquet"],
)
def test_wrong_bytes_of_the_right_length_are_never_counted(hub, monkeypatch, name, content, sha256):
    hub.seed("acme/data", {name: content}, "dataset", sha256=sha256)
    path = recipe(dataset="acme/data")
    hubtok.build(path)
    for skip in range(len(requests(hub, "GET", name))):
        monkeypatch.setenv("HUBTOK_CACHE", f"cache-{skip}")
        hub.fault("GET", f"{name}$", spoil=lambda body: body.replace(b"a b", b"z b"), skip=skip)
        assert letters(hubtok.build(path)) == "abc"
        assert not hub.faults[-1].times


def test_a_long_file_that_never_matches_stops_the_build(hub, cli):
    other = gzip.compress(random.Random(0).randbytes(200_000).hex().encode())
    hub.seed("acme/data", {"train.txt.gz": other}, "dataset")
    hub.fault("GET", "gz$", spoil=lambda body: body.replace(other[:10], other[:4] + b"time" + other[8:10]), times=99)
    assert "does not match its listed hash" in cli("build", recipe(dataset="acme/data"), code=1).err


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 206, "body": b"z" * (128 << 10), "headers": {"Content-Range": "bytes 1-131072/360000"}},
        {"status": 206, "body": b"z" * (128 << 10), "headers": {"Content-Range": "bytes 0-131071/999999"}},
        {"status": 200, "body": b"z" * len(LONG_TEXT)},
        {"spoil": lambda body: b"z"},
    ],
    ids=["other-range", "other-file", "other-whole", "short"],
)
def test_a_range_with_the_wrong_headers_or_length_is_fetched_again(hub, fault):
    hub.seed("acme/data", {"train.txt": LONG_TEXT}, "dataset")
    found = snapshot("acme/data", kind="dataset")
    hub.fault("GET", "train.txt$", **fault)
    data = found.address.read_range("train.txt", found.files["train.txt"], 0, 128 << 10)
    assert data == LONG_TEXT[: 128 << 10].encode()


# ---- SHA-256 repos


@pytest.mark.parametrize("sha256", [False, True])
@pytest.mark.parametrize("name", ["small.txt", "large.bin"])
def test_a_file_is_recognised_by_any_kind_of_id(hub, name, sha256):
    hub.seed(REPO, {name: "right"}, sha256=sha256)
    found = snapshot(REPO)
    right = Digest.of(b"right")
    wrong = Digest.of(b"wrong")
    assert found.holds(name, right)
    assert not found.holds(name, wrong)
    assert not requests(hub, "GET", "resolve")
    assert found.holds(name, Digest(right.sha256, right.git))
    assert not found.holds(name, Digest(wrong.sha256, wrong.git))


def test_a_sha256_repo_is_published_tagged_and_then_up_to_date(hub):
    hub.seed(REPO, {}, sha256=True)
    first = hubtok.run(recipe(rows=["a"], publish={"tag": "v1"}))
    assert first.status == "published"
    assert len(first.commit) == 64
    assert hub.history(REPO, "v1")[0].sha == first.commit
    again = hubtok.run("recipe.yaml")
    assert (again.status, again.folder) == ("up-to-date", None)


# ---- what is retried


def test_hubtoks_own_fault_is_not_retried_or_blamed_on_the_hub(hub, cli, monkeypatch):
    def fail(*arguments):
        raised.append(arguments)
        raise RuntimeError("a bug")

    raised = []
    hub.seed(REPO, {"README.md": "a card"})
    monkeypatch.setattr("hubtok.hub.snapshot.FileEntry.matches", fail)
    assert "a fault of its own" in cli("run", recipe(rows=["a"]), code=1).err
    assert len(raised) == 1


def test_a_web_page_in_place_of_json_is_retried(hub):
    hub.seed("acme/data", {"train.txt": "a"}, "dataset")
    hub.fault("GET", "/api/datasets/", **PAGE)
    assert rows_of("acme/data") == ["a"]


@pytest.mark.parametrize(("method", "route", "most"), [("PUT", "/_lfs/", 2), ("POST", "/objects/batch", 1)])
def test_a_refused_upload_gets_one_attempt_and_the_servers_reason(hub, cli, large_files, method, route, most):
    hub.fault(method, route, status=403, message="Your storage is full", times=99)
    said = cli("publish", large_files, code=1).err
    assert "(HTTP 403): Your storage is full" in said
    assert "Try again later" not in said
    assert 1 <= len(requests(hub, method, route)) <= most


def test_an_object_that_the_lfs_batch_refuses_gets_the_servers_reason(hub, cli, large_files):
    answer = {"objects": [{"oid": "0" * 64, "size": 1, "error": {"code": 403, "message": "Your storage is full"}}]}
    hub.fault("POST", "/objects/batch", status=200, body=json.dumps(answer).encode())
    said = cli("publish", large_files, code=1).err
    assert "Your storage is full" in said
    assert "a fault of its own" not in said


def test_an_upload_that_xet_is_refused_gets_one_attempt(hub, spawn, large_files):
    pytest.importorskip("hf_xet")
    hub.fault("GET", "xet-write-token", status=403, times=99)
    said = spawn("publish", large_files, code=1, HF_HUB_DISABLE_XET="0").err
    assert "(HTTP 403): Forbidden. Check the storage quota" in said
    assert "Try again later" not in said
    assert len(requests(hub, "POST", "/preupload/")) == 1


# ---- other threads


def test_another_thread_is_untouched(hub):
    def use_the_client():
        hub.fault("GET", "acme/other", status=503)
        try:
            HfApi().model_info("acme/other")
        except Exception as error:
            seen["error"] = error

    seen = {}
    hub.fault("POST", "/commit/", call=use_the_client)  # on the server's thread, while hubtok waits for the answer
    hubtok.run(recipe(rows=["a"]))
    assert isinstance(seen["error"], HfHubHTTPError)
    assert seen["error"].response.request.extensions["timeout"] == httpx2.Timeout(None).as_dict()


def test_progress_bars_are_hidden_only_while_files_move(monkeypatch):
    monkeypatch.setitem(utils.are_progress_bars_disabled.__globals__, "HF_HUB_DISABLE_PROGRESS_BARS", None)
    utils.enable_progress_bars()
    with transferring():
        assert utils.are_progress_bars_disabled()
    assert not utils.are_progress_bars_disabled()


def test_the_clients_upload_threads_are_guarded(hub, cli, large_files):
    hub.fault("PUT", "/_lfs/", status=429, headers={"Retry-After": "1"})
    assert "rate limit is reached. Waiting 1 second." in cli("publish", large_files).err
    assert hub.files(REPO)["vocab.json"] == (large_files / "vocab.json").read_bytes()


# ---- rate limits


def test_a_wait_is_announced_once_before_it_begins(hub):
    class Watcher(hubtok.Reporter):
        def waiting(self, message):
            heard.append((message, [request.status for request in requests(hub, "GET", "parquet")]))

    heard = []
    together = threading.Barrier(3, timeout=10)
    hub.seed("acme/data", {"train.parquet": parquet(["a"] * 300, audio_bytes=5000, group=100)}, "dataset")
    hub.rate_limit("GET", "parquet$", seconds=1, skip=1, times=3, call=together.wait)  # after the footer
    hubtok.build(recipe(dataset="acme/data"), reporter=Watcher())
    ((message, statuses),) = heard
    assert message == "The Hub's rate limit is reached. Waiting 1 second."
    assert statuses.count(206) == 1


def test_a_wait_is_printed_even_when_quiet_and_outside_a_run(hub, cli, tokenizer):
    hub.rate_limit("POST", "/commit/", seconds=0)
    done = cli("run", recipe(rows=["a"]), "--quiet", "--json")
    assert "rate limit is reached" in done.err
    assert done.json["status"] == "published"
    hub.rate_limit("GET", "acme/tok", seconds=0)
    assert "rate limit is reached" in cli("show", "acme/tok", "a").err


def test_the_library_waits_in_silence(hub, capfd):
    hub.rate_limit("POST", "/commit/", seconds=0)
    assert hubtok.run(recipe(rows=["a"])).status == "published"
    assert capfd.readouterr() == ("", "")


# ---- trusted publishing


@pytest.fixture
def trusted(hub, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    monkeypatch.setenv("HF_OIDC_RESOURCE", REPO)
    monkeypatch.setenv("HF_OIDC_ID_TOKEN", "an-id-token")
    hub.seed(REPO, {})


@pytest.mark.parametrize("source", ["HUBTOK_READ_TOKEN", "HF_TOKEN", "login", None])
def test_inputs_are_read_without_trusted_publishings_token(hub, trusted, monkeypatch, source):
    if source == "login":
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(write("token", f"{RO_TOKEN}\n")))
    elif source:
        monkeypatch.setenv("HF_TOKEN", RW_TOKEN)
        monkeypatch.setenv(source, RO_TOKEN)
    hub.seed("acme/data", {"train.txt": "a b"}, "dataset")
    assert hubtok.run(recipe(dataset="acme/data")).status == "published"
    assert {request.token for request in hub.log if "acme" in request.path} == {RO_TOKEN if source else None}


def test_an_input_that_is_the_trusted_repo_is_read_with_its_token(hub, trusted, cli):
    hub.seed(REPO, files_of(built(rows=["a b"]).folder), private=True)
    cli("show", REPO, "a")
    assert {request.token for request in requests(hub, "GET", REPO)} == {f"{OIDC_PREFIX}model:{REPO}"}


def test_reads_that_refuse_the_trusted_token_are_repeated_anonymously(hub, trusted, cli):
    hub.seed(REPO, {"README.md": "My words."})
    hub.refuse_trusted_token("/revision/|/resolve/|/validate-yaml|/refs|/tree/")
    first = hubtok.run(recipe(rows=["a"], publish={"tag": "v1"}))
    assert hub.history(REPO, "v1")[0].sha == first.commit
    assert b"My words." in hub.files(REPO)["README.md"]
    assert hubtok.run("recipe.yaml").status == "up-to-date"
    assert "card's metadata" in cli("run", recipe(rows=["a"], card={"license": "gnu"}), code=2).err


def test_a_card_check_that_refuses_everyone_does_not_stop_the_commit(hub, trusted):
    hub.fault("POST", "/validate-yaml", status=401, html=True, times=99)
    assert hubtok.run(recipe(rows=["a"])).status == "published"


@pytest.mark.parametrize("route", ["/revision/main", "/revision/v1"])
def test_a_401_is_not_taken_for_a_missing_repo_or_tag(hub, trusted, cli, monkeypatch, route):
    before = hub.seed(REPO, {}, private=True)
    hub.refuse_trusted_token(route)
    path = recipe(rows=["a"], publish={"tag": "v1"})
    assert "(HTTP 401)" in cli("run", path, "--dry-run", code=1).err
    assert "Set HUBTOK_READ_TOKEN" in cli("run", path, code=1).err
    assert hub.history(REPO)[0].sha == before
    monkeypatch.setenv("HUBTOK_READ_TOKEN", RO_TOKEN)
    assert cli("run", path, "--json").json["commit"] == hub.history(REPO, "v1")[0].sha


def test_a_401_for_a_plain_token_is_not_taken_for_a_missing_repo(hub, cli):
    hub.seed(REPO, {})
    hub.fault("GET", "/revision/main", status=401, message="Invalid username or password.", times=99)
    assert "(HTTP 401)" in cli("run", recipe(rows=["a"]), "--dry-run", code=1).err


# ---- large and slow listings


def test_a_dataset_whose_siblings_are_cut_short_is_read_whole(hub):
    def push():
        hub.seed("acme/data", {"later.txt": "too late"}, "dataset")

    audio = {f"audio/{number}.wav": b"\0" for number in range(TRUSTED_SIBLINGS)}
    hub.seed("acme/data", audio | {"a.txt": "first", "z.txt": "last"}, "dataset")
    hub.max_siblings = TRUSTED_SIBLINGS
    hub.tree_page_size = 400
    hub.fault("GET", "/tree/", status=503, skip=1, call=push)
    assert rows_of("acme/data") == ["first", "last"]
    cursors = [request.query.get("cursor", ["0"])[0] for request in requests(hub, "GET", "/tree/")]
    assert cursors == ["0", "400", "400", "800"]


def test_the_paged_listing_gives_the_same_hashes(hub):
    hub.seed(REPO, {"small.txt": "a", "folder/large.bin": "b"})
    by_siblings = snapshot(REPO).files
    hub.max_siblings = 0
    assert snapshot(REPO).files == by_siblings


def test_a_listing_may_take_longer_than_other_requests(hub, monkeypatch):
    monkeypatch.setenv("HUBTOK_TIMEOUT", "0.5")
    hub.seed("acme/data", {"train.txt": "a"}, "dataset")
    hub.max_siblings = 0
    hub.fault("GET", "/api/datasets/", delay=0.8, times=99)
    assert rows_of("acme/data") == ["a"]
    assert len(requests(hub, "GET", "/api/datasets/")) == 2


# ---- mistyped folders


@pytest.mark.parametrize("token", [RW_TOKEN, ""])
@pytest.mark.parametrize("name", ["dist/tokk", "dist/mistyped"])
def test_a_mistyped_folder_gets_a_suggestion_and_no_advice_on_tokens(cli, monkeypatch, name, token):
    monkeypatch.setenv("HF_TOKEN", token)
    write("dist/tok/vocab.json", "{}")
    said = cli("show", name, "text", code=2).err
    assert said == f"✗ There is no local file or folder {name}. Did you mean dist/tok?\n"


def test_a_name_that_is_nowhere_is_first_said_to_be_no_folder(cli):
    said = cli("show", "acme/nothing", "text", code=2).err
    assert said.startswith("✗ There is no local file or folder acme/nothing")
    assert "The Hub has no model acme/nothing" in said


def test_a_download_of_weights_that_stalls_is_given_up_and_tried_again(hub, monkeypatch):
    monkeypatch.setenv("HUBTOK_TIMEOUT", "0.5")
    hub.seed("acme/stalling", {"model.safetensors": b"weights"})
    opened = snapshot("acme/stalling")
    hub.fault("GET", "model.safetensors", delay=2, body=b"too late", status=200)
    assert (opened.download_all(["*"]) / "model.safetensors").read_bytes() == b"weights"
