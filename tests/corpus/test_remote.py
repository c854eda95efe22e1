import gzip
import threading

import pytest
from helpers import ROOT, built, dataset_card, jsonl, parquet, recipe, rows_of, texts, vocab_of, write
from mockhub import RO_TOKEN

import hubtok

CONVERSION = "refs/convert/parquet"
SOURCE = {"path": "acme/talk", "config": "near"}


@pytest.fixture
def talk(hub):
    files = {f"{c}/{s}-0.parquet": parquet([f"{c} {s}"]) for c in ("near", "far") for s in ("train", "test")}
    return hub.seed("acme/talk", files | {"README.md": dataset_card(["near", "far"], ["train", "test"])}, "dataset")


def test_configs_splits_and_files_resolve(talk):
    assert rows_of(SOURCE) == ["near train"]
    assert rows_of(SOURCE | {"split": "train+test"}) == ["near test", "near train"]
    assert rows_of({"path": "acme/talk", "data_dir": "far", "split": "test"}) == ["far test"]
    assert rows_of({"path": "acme/talk", "data_files": "*/test-*"}) == ["far test", "near test"]
    assert rows_of({"path": "acme/talk", "data_files": {"a": "far/train*"}, "split": "a"}) == ["far train"]


@pytest.mark.parametrize(
    "files",
    [
        {"train.jsonl.gz": gzip.compress(jsonl(["a b", "c"]).encode()), "test.jsonl": jsonl(["x"])},
        {"data/train/metadata.csv": "file_name,transcription\n1.wav,a b\n2.wav,c\n", "data/train/1.wav": b"\0"},
        {"corpus.txt": "a b\nc\n", "README.md": "# No metadata", "LICENSE.txt": "x"},
        {
            "data/train-00000-of-00001.parquet": parquet(["a b", "c"]),
            "data/other-00000-of-00001.parquet": parquet(["x"]),
        },
    ],
)
def test_each_format_is_read_from_the_hub(hub, files):
    hub.seed("acme/plain", files, "dataset")
    assert rows_of("acme/plain") == ["a b", "c"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"config": None}, "several configs. Set `config` to one of: near, far"),
        ({"config": "neer"}, "no config neer. It has: near, far. Did you mean near"),
        ({"split": "dev"}, "no split dev. Set `split` to one of: train, test"),
        ({"column": "words"}, "no column words. Set `column: text`"),
        ({"revision": "v9"}, "no revision v9. Use a commit, or one of: main"),
        ({"path": "acme/nothing"}, "no dataset acme/nothing"),
        ({"data_files": "https://localhost/a.txt"}, "outside itself"),
    ],
)
def test_each_mistake_lists_what_exists(talk, cli, keys, message):
    assert message in cli("build", recipe(dataset=SOURCE | keys), code=2).err
    assert message in cli("check", "--online", "recipe.yaml", code=2).err


def test_gated_and_private_data_is_never_served_from_the_cache(hub, talk, cli, monkeypatch):
    cli("build", path := recipe(dataset=SOURCE))
    hub.seed("acme/talk", {}, "dataset", gated=True, granted={RO_TOKEN})
    assert "is gated. Accept its terms" in cli("build", path, code=1).err
    monkeypatch.setenv("HUBTOK_READ_TOKEN", RO_TOKEN)
    cli("build", path)
    hub.seed("acme/talk", {}, "dataset", gated=False, private=True)
    monkeypatch.delenv("HUBTOK_READ_TOKEN")
    monkeypatch.delenv("HF_TOKEN")
    assert "is private, or does not exist" in cli("build", path, code=1).err


def test_each_revision_gives_its_own_rows(hub, talk):
    before = vocab_of(built(dataset=SOURCE))
    hub.seed("acme/talk", {"near/train-0.parquet": parquet(["zzz"])}, "dataset")
    assert "z" in vocab_of(built(dataset=SOURCE))
    assert vocab_of(built(dataset=SOURCE | {"revision": talk})) == before


def test_only_the_text_column_is_fetched_and_faults_are_retried(hub):
    rows = [f"row {number}" for number in range(2000)]
    hub.seed("acme/audio", {"train.parquet": (blob := parquet(rows, audio_bytes=4000, group=100))}, "dataset")
    hub.fault("GET", "parquet$", drop=True, skip=3)
    hub.rate_limit("GET", "parquet$", seconds=0, skip=5)
    assert rows_of("acme/audio") == rows
    assert hub.bytes_sent("parquet$") < len(blob) / 15


def test_an_outage_in_mid_file_is_not_taken_for_bad_input(hub, cli, monkeypatch):
    monkeypatch.setenv("HUBTOK_TIMEOUT", "0.5")
    for name, content in (("train.parquet", parquet(["a"])), ("train.txt", "a")):
        hub.seed(f"acme/{name}", {name: content}, "dataset")
        hub.fault("GET", f"resolve.*{name}$", status=500, times=99)
        assert "failed 5 times" in cli("build", recipe(dataset=f"acme/{name}"), code=1).err


def test_a_script_is_read_from_its_conversion_or_refused(hub, cli):
    hub.seed("acme/old", {"old.py": "raise SystemExit", "urls.txt": "x"}, "dataset")
    path = recipe(dataset={"path": "acme/old", "config": "a"})
    assert "loading script, which hubtok never runs, and the Hub has no Parquet" in cli("build", path, code=2).err
    files = {"a/partial-train/0000.parquet": parquet(["aaa"]), "b/train/0000.parquet": parquet(["bbb"])}
    hub.seed("acme/old", files, "dataset", ref=CONVERSION)
    assert "is partial" in cli("build", path, code=2).err
    with pytest.raises(hubtok.InputError, match="Set `max_files: 1`"):
        built(dataset={"path": "acme/old", "config": "a", "max_rows": 2})
    for limit in ("max_files", "max_rows"):
        assert list(vocab_of(built(dataset={"path": "acme/old", "config": "a", limit: 1})))[5:] == ["a"]
    assert "one of: a, b" in cli("build", recipe(dataset="acme/old"), code=2).err
    assert not any(request.path.endswith(".py") for request in hub.log)


def test_the_esc_recipe_publishes_the_reference_vocabulary(hub, cli, data, expected):
    path = ROOT / "recipes/esc-ami-ctc.yaml"
    assert "edinburghcstr/ami" in cli("run", path, code=2).err
    hub.seed("esc/esc-datasets", {"esc-datasets.py": ""}, "dataset")
    assert "edinburghcstr/ami" in cli("run", path, code=2).err
    files = {f"ami/{s}/0000.parquet": parquet(texts(data / f"ami/{s}.jsonl.gz")) for s in ("train", "validation")}
    hub.seed("esc/esc-datasets", files | {"other/train/0000.parquet": parquet(["Ä"] * 999)}, "dataset", ref=CONVERSION)
    result, wanted = hubtok.run(path), expected["ctc"]
    assert (result.status, "".join(list(vocab_of(result))[5:])) == ("published", wanted["kept"])
    assert all(result.measurements[key] == wanted[key] for key in ("vocab_size", "total_characters", "dropped"))
    assert "read as esc/esc-datasets, config ami" in result.warnings[0]
    assert 'X (199), Q (44), Z (43). To keep them, set `options.keep: "QXZ"`' in result.warnings[1]


def test_the_esc_alias_tries_the_second_owner(hub):
    hub.seed(
        "esc-benchmark/esc-datasets",
        {"ami/train-0.parquet": parquet(["a"]), "README.md": dataset_card(["ami"], ["train"])},
        "dataset",
    )
    assert "read as esc-benchmark/esc-datasets, config ami" in built(dataset="esc-datasets/ami").warnings[0]


def test_a_mistyped_local_path_is_bad_input_with_or_without_a_token(cli, monkeypatch):
    monkeypatch.delenv("HF_TOKEN")
    write("data/a.txt", "a")
    assert "no local file or folder" in cli("build", recipe(dataset="data/b.txt"), code=2).err
    assert "Did you mean a.txt" in cli("build", recipe(dataset="./data/b.txt"), code=2).err


def test_row_groups_are_fetched_together(hub):
    rows, together = ["a"] * 400, threading.Barrier(3, timeout=4)
    hub.seed("acme/audio", {"train.parquet": parquet(rows, audio_bytes=5000, group=100)}, "dataset")
    hub.fault("GET", "parquet$", call=together.wait, skip=3, times=3)  # after the plan's two, and the footer
    assert rows_of("acme/audio") == rows
    assert not together.broken
