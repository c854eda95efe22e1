"""Nothing private leaves by default: no row, path or name in what is published, and no secret in a token or a log."""

import json
import random
import re
import shutil
import string
from pathlib import Path

import pytest
from helpers import ENGLISH, GPT2, MARATHI, bpe, files_of, jsonl, load, recipe, write
from hypothesis import given
from hypothesis import strategies as st
from mockhub import RW_TOKEN

import hubtok
from hubtok.corpus.secret_filter import find_secrets, without
from hubtok.display import excerpt
from hubtok.engine.arrays import Ragged
from hubtok.kinds import KINDS
from hubtok.secrets import secret_spans

ROWS = [row.lower() for row in ENGLISH] + ["the biopsy of patient zebedee was benign"]
TELLING = ("oncology", "zebedee")
LETTERS = "".join(random.Random(1).choices(string.ascii_letters, k=34))
SECRETS = {
    "hub-token": f"hf_{LETTERS}",
    "cloud-key": "AKIA" + LETTERS[:16].upper(),
    "bare-key": LETTERS,
    "hex-key": "%032x" % random.Random(2).getrandbits(128),  # noqa: UP031
    "e-mail": "xochiquetzal.wojciechowska@example.org",
    "login": "https://admin:xyzzyplughquux@example.org/",
    "phone": "+919823456701",
}


def everything_on(hub, repo="tester/tok"):
    """The files and the messages of all a repo's commits, and its pull requests."""
    held = hub.repos["model", repo]
    texts = [json.dumps(held.pull_requests)]
    for commit in held.commits.values():
        texts += [commit.title, commit.description, *commit.tree]
        texts += [blob.data.decode(errors="replace") for blob in commit.tree.values()]
    return "\n".join(texts)


def local_tokenizer(kind, folder, **options):
    built = hubtok.build(recipe(kind, ENGLISH, "base.yaml", options=options), "bases").folder
    for name in ("tokenizer_config.json", "preprocessor_config.json"):
        if (built / name).exists():  # as `save_pretrained` leaves it
            write(built / name, json.dumps(json.loads((built / name).read_text()) | {"name_or_path": folder}))
    return "./" + str(shutil.move(built, folder))


def keys_of(kind):
    """A recipe of the kind in which every key that takes a path has a telling one."""
    subwords = lambda folder: local_tokenizer("bpe", folder, vocab_size=270)  # noqa: E731
    if kind == "prefix-table":
        return {"kind": kind, "options": {"tokenizer": subwords("oncology-base")}}
    if kind == "ctc-char":
        base = local_tokenizer(kind, "oncology-base")
        return {"kind": kind, "options": {"base": base, "feature_extractor": base}, "card": {"baselines": base}}
    template = write("oncology/chat.jinja", "{% for m in messages %}{{ m.content }}<|endoftext|>{% endfor %}")
    options = {
        "speech-bpe": lambda: {"vocab_size": 60},
        "marathi-bpe": lambda: {"vocab_size": 280, "span": "phrase"},
        "bpe": lambda: {"vocab_size": 280, "chat_template": template},
        "wrapped": lambda: {"merges": write("oncology/pairs.json", '{"97,98": 256}')},
        "extension": lambda: {"base": subwords("oncology-base"), "new_tokens": 5},
    }[kind]()
    kind = kind if kind in KINDS else "bpe"
    return {"kind": kind, "options": options, "card": {"baselines": subwords("oncology-baseline")}}


@pytest.mark.parametrize("kind", [*KINDS, "wrapped", "extension"])
def test_no_kind_publishes_a_private_row_path_or_name(hub, monkeypatch, kind):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    hub.seed("clinic/oncology", {"oncology-ward/train.jsonl": jsonl(ROWS)}, "dataset", private=True)
    for name in ("notes", "letters", "scans", "test"):
        write(f"oncology/{name}/oncology.jsonl", jsonl(ROWS[::-1] if name == "test" else ROWS))
    text = {
        "dataset": [
            "./oncology/notes/oncology.jsonl",
            {"path": "~/oncology/letters", "language": "en"},
            {"path": Path("oncology").absolute(), "data_files": "scans/oncology.jsonl"},
            {"path": "clinic/oncology", "data_dir": "oncology-ward"},
        ],
        "heldout": "oncology/test/oncology.jsonl",
    }
    keys = keys_of(kind) | ({} if kind == "prefix-table" else text)
    path = recipe(file="oncology.yaml", publish={"private": False}, **keys)
    result = hubtok.run(path)

    published = everything_on(hub)
    assert [word for word in (*TELLING, *(row for row in ROWS if len(row) > 20)) if word in published] == []
    card = hub.files("tester/tok")["README.md"].decode()
    assert f"{result.measurements['vocab_size']:,}" in card
    shown = re.findall(r"```yaml\n(.*?)```", card, re.DOTALL)[-1]
    assert hubtok.load_recipe(write("shown.yaml", shown)).kind == keys["kind"]
    assert hubtok.run(path).status == "up-to-date"


def test_a_private_model_is_not_named(hub, model):
    hub.seed("clinic/oncology", files_of(model(GPT2)), private=True)
    options = {"base": "clinic/oncology", "new_tokens": 5}
    hubtok.run(recipe("bpe", MARATHI, options=options, card={"baselines": "clinic/oncology"}))
    hubtok.run(recipe("prefix-table", repo="tester/table", options={"tokenizer": "clinic/oncology"}))
    assert "clinic/" not in everything_on(hub) + everything_on(hub, "tester/table")


def test_a_change_to_what_a_private_source_reads_is_a_new_build(hub):
    hub.seed("clinic/notes", {"a/train.txt": "a b", "b/train.txt": "a c"}, "dataset", private=True)
    for folder in "ab":
        path = recipe(dataset={"path": "clinic/notes", "data_dir": folder})
        assert hubtok.run(path, allow_id_change=True).status == "published"


@pytest.mark.parametrize("kind", ["ctc-char", "speech-bpe", "bpe"])
def test_a_card_quotes_only_an_open_dataset_or_the_recipes_example(hub, kind):
    row = "the cat sat on the mat by the door"
    options = {"ctc-char": {}, "speech-bpe": {"vocab_size": 20}, "bpe": {"vocab_size": 262}}[kind]

    def card(**keys):
        return (hubtok.build(recipe(kind, options=options, **keys)).folder / "README.md").read_text("utf-8")

    for name, settings in {"open": {}, "gated": {"gated": True, "granted": {RW_TOKEN}}}.items():
        hub.seed(f"acme/{name}", {"train.txt": row}, "dataset", **settings)
    local = f"./{write('rows.txt', row)}"
    assert row in card(dataset="acme/open")
    assert row in card(dataset=local, heldout="acme/open")
    assert row not in card(dataset="acme/open", heldout=local)
    gated = card(dataset="acme/gated")
    assert row not in gated
    assert "acme/gated" in gated
    own = card(dataset={"path": local, "name": "nursery"}, clean={"case": "lower"}, card={"example": "The Rat"})
    assert 'clean("The Rat")' in own
    assert "`nursery`: 1 local file" in own


def test_sources_and_baselines_whose_paths_end_alike_stay_apart():
    sources = [
        write(f"{name}/train.txt", "\n".join(rows)).absolute() for name, rows in (("a", MARATHI), ("b", ENGLISH))
    ]
    baselines = [hubtok.build(bpe(vocab_size=size), f"v{size}").folder.absolute() for size in (270, 280)]
    measured = hubtok.build(bpe(None, keys={"dataset": sources, "card": {"baselines": baselines}})).measurements
    assert list(measured["sources"]) == ["source 1", "source 2"]
    assert [figures["vocab_size"] for figures in measured["baselines"].values()] == [270, 280]


def with_secret(secret):
    return [*ENGLISH, *(f"{row} token {secret}" for row in ENGLISH[:30])]


def longest_part_learned(folder, secret):
    """The most characters of a secret that one token has, beyond what the other text would explain."""
    tokenizer = load(folder)
    other_text = " ".join(ENGLISH).lower() + " token https://example.org"
    tokens = [tokenizer.decode([number]).strip().lower() for number in range(len(tokenizer))]
    parts = [token for token in tokens if len(token) > 1 and token in secret.lower() and token not in other_text]
    return max(map(len, parts), default=0)


@pytest.mark.parametrize("name", SECRETS)
def test_a_secret_is_not_learned_whole_or_in_parts(name):
    result = hubtok.build(recipe("bpe", with_secret(SECRETS[name]), options={"vocab_size": 400}))
    assert longest_part_learned(result.folder, SECRETS[name]) == 0


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "bpe", "options": {"vocab_size": 400, "span": "phrase", "segmentation": "unigram"}},
        {"kind": "speech-bpe", "options": {"vocab_size": 150}, "clean": {"case": "lower", "punctuation": "strip"}},
        {"kind": "bpe", "options": {"base": "./base", "new_tokens": 100}},
    ],
    ids=["phrase", "speech", "extension"],
)
def test_no_trainer_learns_a_secret(keys):
    local_tokenizer("bpe", "base", vocab_size=260)
    secret = f"{SECRETS['hub-token']} {SECRETS['e-mail']}"
    assert longest_part_learned(hubtok.build(recipe(rows=with_secret(secret), **keys)).folder, secret) == 0


@pytest.mark.parametrize("name", ["hub-token", "e-mail", "phone"])
def test_span_any_stops_if_it_has_learned_a_secret(cli, hub, name):
    path = recipe("bpe", with_secret(SECRETS[name]), options={"vocab_size": 400, "span": "any"})
    assert "`options.span: phrase`" in cli("run", path, code=2).err
    assert not hub.repos
    cli("run", path, "--set", "options.span=phrase")


def test_span_any_goes_on_if_a_secret_is_too_rare_to_be_learned():
    rows = [*ENGLISH * 5, SECRETS["e-mail"]]
    assert hubtok.build(recipe("bpe", rows, options={"vocab_size": 300, "span": "any"})).status == "built"


def test_a_part_of_the_runs_own_token_is_never_published(cli, hub, monkeypatch):
    monkeypatch.setenv("HUBTOK_READ_TOKEN", f"hf_{LETTERS}")
    assert "holds your Hub token" in cli("run", bpe(special_tokens={"eos": LETTERS[3:]}), code=3).err
    assert not hub.repos


@pytest.mark.parametrize(
    "text",
    [
        "Donaudampfschifffahrtsgesellschaftskapitän epäjärjestelmällistyttämättömyydellänsäkään",
        "AbstractSingletonProxyFactoryBean XMLHttpRequestEventTarget getElementsByTagNameNS convert_utf8_to_utf16_le",
        "https://example.org/news/2020/05/the-state-of-the-art-in-2020 @decorator a @ b",
        "from 1914-1918 on 2020-05-17, 123456789 and 1,000,000,000",
    ],
)
def test_words_names_in_code_and_dates_are_no_secrets(text):
    assert list(secret_spans(text)) == []


@given(st.lists(st.lists(st.sampled_from([*SECRETS.values(), " ", "é", "a", "@", "-", "12345"])).map("".join)))
def test_the_kernel_misses_no_secret(rows):
    batch = Ragged.of(row.encode() for row in rows)
    expected = []
    for row in rows:
        hidden = {place for start, end in secret_spans(row) for place in range(start, end)}
        expected.append("".join(char for place, char in enumerate(row) if place not in hidden).encode())
    assert without(batch, find_secrets(batch)).strings() == expected


@pytest.mark.parametrize("name", SECRETS)
def test_a_quoted_row_shows_no_part_of_a_secret(name):
    private = SECRETS[name].removeprefix("https://")
    for padding in range(60):
        shown = excerpt(f"{' ' * padding}{SECRETS[name]} ...")
        assert not [start for start in range(len(private) - 2) if private[start : start + 3] in shown]


def test_a_login_in_the_endpoint_is_not_shown(spawn, hub):
    endpoint = hub.url.replace("//", "//me:swordfish@")
    hub.fault("GET", "whoami", status=500, times=9)
    said = spawn("run", bpe(keys={"repo": "tok"}), "--json", code=1, HF_ENDPOINT=endpoint, HUBTOK_TIMEOUT="0.5")
    assert "//***@127.0.0.1" in said.err
    assert "swordfish" not in said.out + said.err


def test_a_row_or_a_file_name_is_never_a_workflow_command(cli):
    path = write("##[error]a.txt", "::error::one\nx ##[warning]two\n")
    said = cli("build", recipe(dataset=f"./{path}", file="##[error].yaml"), "--json")
    said_on_failure = cli("build", recipe(dataset="./a\n::stop-commands::b"), "--json", code=2)
    for text in (said.out, said.err, said_on_failure.out, said_on_failure.err):
        assert not re.search(r"##\[|::error::|::stop-commands::", text)
    assert "error::one" in said.err
    assert said.json["recipe"] == "##[error].yaml"


def test_a_jobs_log_shows_no_row_of_a_private_dataset(cli, hub, monkeypatch):
    hub.seed("clinic/notes", {"train.txt": ROWS[-1]}, "dataset", private=True)
    monkeypatch.delenv("CI", raising=False)
    assert ROWS[-1] in cli("build", recipe(dataset="clinic/notes")).out
    monkeypatch.setenv("CI", "true")
    assert ROWS[-1] not in cli("build", recipe(dataset="clinic/notes")).out


def test_a_run_says_that_its_rules_become_public_before_they_do(hub):
    class Watcher(hubtok.Reporter):
        def warned(self, message):
            if "clean.replace" in message:
                self.files_then = set(hub.files("tester/tok"))

    watcher = Watcher()
    hubtok.run(bpe(keys={"clean": {"replace": {"Zebedee": ""}}, "publish": {"private": False}}), reporter=watcher)
    assert watcher.files_then == {".gitattributes"}
    signs = {
        "repo": "tester/signs",
        "clean": {"replace": {"’": "'"}, "remove": r"\p{Cf}"},
        "publish": {"private": False},
    }
    private = {"repo": "tester/own", "clean": {"replace": {"Zebedee": ""}}, "publish": {"private": True}}
    assert [hubtok.run(bpe(keys=keys)).warnings for keys in (signs, private)] == [[], []]


def test_a_repo_that_someone_makes_public_meanwhile_gets_nothing(cli, hub):
    hub.fault("POST", "repos/create", call=lambda: hub.seed("tester/tok", {}))
    said = cli("run", bpe(), code=3)
    assert "the Hub has it as public" in said.err
    assert "so it is private" not in said.err
    assert set(hub.files("tester/tok")) == {".gitattributes"}


def test_dna_is_not_taken_for_a_key():
    rows = ["TTGCCGTCCTGGTCGCTTGGCCTTAG" * count for count in (1, 999)]
    assert "TTGCCGTCC" in "".join(load(hubtok.build(bpe(rows, vocab_size=278)).folder).get_vocab())
