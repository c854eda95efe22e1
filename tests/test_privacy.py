"""Nothing private leaves by default: no row, path or name in what is published, and no secret in a token or a log."""

import json
import random
import re
import shutil
import string
from pathlib import Path

import pytest
from helpers import ENGLISH, GPT2, MARATHI, ROOT, bpe, built, files_of, jsonl, load, recipe, rows_of, with_keys, write
from hypothesis import given
from hypothesis import strategies as st
from mockhub import RW_TOKEN
from tokenizers import ByteLevelBPETokenizer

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
    "devanagari-phone": "९८२३४५६७०१",
    "arabic-phone": "٠٥٥-١٢٣-٤٥٦٧",
    "accented-e-mail": "zoë@müller.example",
    "devanagari-e-mail": "आशा.कुलकर्णी@उदाहरण.भारत",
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
            {"path": "./oncology", "exclude": "scans/oncology*", "split": "all", "by_file": {"*/oncology.jsonl": {}}},
        ],
        "heldout": "oncology/test/oncology.jsonl",
        "private_words": write("oncology-names.txt", "Zebedee"),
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
    result = hubtok.build(recipe("bpe", with_secret(SECRETS[name]), secrets="remove", options={"vocab_size": 400}))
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
    assert (
        longest_part_learned(hubtok.build(recipe(rows=with_secret(secret), secrets="remove", **keys)).folder, secret)
        == 0
    )


@pytest.mark.parametrize("name", ["hub-token", "e-mail", "phone"])
def test_span_any_stops_if_it_has_learned_a_secret(cli, hub, name):
    path = recipe("bpe", with_secret(SECRETS[name]), options={"vocab_size": 400, "span": "any"})
    assert "`secrets: remove`" in cli("run", path, code=2).err
    assert not hub.repos
    assert longest_part_learned(cli("build", path, "--set=secrets=remove", "--json").json["folder"], SECRETS[name]) == 0
    assert not cli("build", path, "--set=secrets=keep", "--json").json["measurements"]["accounts"][0]["left_out"]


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
    found = {place for start, end in zip(*find_secrets(batch), strict=True) for place in range(start, end)}
    for row, offset in zip(rows, batch.offsets, strict=False):
        for start, end in secret_spans(row):
            assert found >= set(range(offset + len(row[:start].encode()), offset + len(row[:end].encode())))
    left = "".join(row.decode() for row in without(batch, find_secrets(batch)).strings())
    assert left.count(" ") == "".join(rows).count(" ")


@pytest.mark.parametrize(
    "secret", [*SECRETS.values(), "0123456789", "०१२३४५६७८९", "٠١٢٣٤56789", "bcdfghjklmnpqrstvwxz"]
)
@pytest.mark.parametrize("filler", ["ab cd ", "é я ", "घर "])
def test_a_secret_is_found_at_any_place_in_plain_text(secret, filler):
    for before in range(100):
        start = (filler * 50)[:before] + " "
        spans = find_secrets(Ragged.of([f"{start}{secret} {filler * 20}".encode()]))
        right = {len((start + secret[:begin]).encode()) for begin, _ in secret_spans(secret)}
        assert right and set(spans.starts.tolist()) == right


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


@pytest.mark.parametrize("keys", [{"kind": "marathi-bpe"}, {"kind": "bpe", "options": {"pattern": "poro-chat"}}])
@pytest.mark.parametrize("name", ["devanagari-phone", "accented-e-mail"])
def test_a_secret_in_any_script_is_left_out_with_no_key(name, keys):
    rows = [*ENGLISH * 50, *[f"token {SECRETS[name]}"] * 60]
    result = built(keys["kind"], rows, options={"vocab_size": 400, **keys.get("options", {})})
    assert longest_part_learned(result.folder, SECRETS[name]) == 0
    (account,) = result.measurements["accounts"]
    assert account["left_out"] == {"secrets, on a guess": {"bytes": 60 * len(SECRETS[name].encode())}}
    assert result.measurements["training"]["bytes"] == account["trained"]["bytes"]


def shaped_like_secrets(name):
    chance = random.Random(0)
    if name == "proteins":
        return (ROOT / "tests/cases/proteins.txt").read_text().splitlines()
    if name == "dna":
        return ["".join(chance.choices("ACGTacgt", k=80)) for _ in range(200)]
    pairs = [(chance.randrange(10**5, 10**6), chance.randrange(10**5, 10**6)) for _ in range(400)]
    return [f"{a} times {b} is {a * b}" for a, b in pairs]


@pytest.mark.parametrize("span", ["word", "phrase"])
@pytest.mark.parametrize("name", ["proteins", "dna", "products"])
def test_text_that_is_shaped_like_secrets_stops_and_with_keep_is_as_compact_as_in_tokenizers(cli, name, span):
    rows = shaped_like_secrets(name)
    path = recipe("bpe", rows, options={"vocab_size": 400, "pattern": r" ?\S+", "span": span})
    for command in (["build"], ["check", "--online"]):
        assert "`secrets: keep`" in cli(*command, path, code=2).err
    measured = cli("build", path, "--set=secrets=keep", "--json").json["measurements"]
    peer = ByteLevelBPETokenizer()
    peer.train_from_iterator(rows, 398, min_frequency=1, show_progress=False)
    assert measured["accounts"][0]["left_out"] == {}
    assert measured["tokens"] <= 1.02 * sum(len(one.ids) for one in peer.encode_batch(rows))


NAMES = "\ufeffZebedee\r\n\r\n José  O'Hara \r\nपाटील\r\nAl\r\n王芳\r\n"
NAMED_ROWS = [
    "ZEBEDEE's notes",
    "dr_zebedee",
    "Zebe\xaddee",
    "Jose\u0301\tO’Hara came",
    "पाटीलांनी",
    "Al is also in",
    "我是王芳的",
]


def test_private_words_are_taken_out_in_any_case_form_or_script():
    rows = rows_of(write("a.jsonl", jsonl(NAMED_ROWS)), private_words=write("names.txt", NAMES))
    assert rows == ["'s notes", "dr_", " came", "ांनी", " is also in", "我是的"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ctc-char", {}),
        ("speech-bpe", {"vocab_size": 150}),
        *(("bpe", {"vocab_size": 400, "span": span}) for span in ("word", "phrase", "any")),
        ("bpe", {"base": "./base", "new_tokens": 100}),
    ],
)
def test_nothing_of_the_private_words_is_learned_shown_or_published(cli, hub, kind, options):
    local_tokenizer("bpe", "base", vocab_size=260)
    rows = [f"Zebedee 王芳 said {row}" for row in ENGLISH * 3]
    path = recipe(kind, rows, options=options, heldout="20%", private_words=write("names.txt", NAMES))
    said = cli("run", path)
    published = everything_on(hub)
    assert not re.search("ebede|王|芳|names.txt|O'Hara", published + said.out + said.err)
    assert longest_part_learned("dist/tok", "ebedee") == 0
    assert json.loads(hub.files("tester/tok")["hubtok.json"])["measurements"]["accounts"][0]["left_out"][
        "private_words"
    ]
    assert hubtok.run(path).status == "up-to-date"
    write("names.txt", NAMES + "budget")
    assert hubtok.run(path, allow_id_change=True).status == "published"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"clean": {"replace": {"Zebedee": ""}}}, "`clean` is published"),
        ({"card": {"example": "hello, zebedee"}}, "`card` is published"),
        ({"private_words": "./none.txt"}, "There is no file ./none.txt"),
        ({"private_words": "./empty.txt"}, "is empty"),
        ({"dataset": {"path": "./a.txt", "extract": "^x(.*)"}}, "does not match '*** came'"),
    ],
)
def test_a_mistake_with_private_words_is_named_and_shows_none(cli, keys, message):
    write("empty.txt", "\n")
    keys = {"dataset": write("a.txt", "Zebedee came"), "private_words": write("names.txt", NAMES)} | keys
    said = cli("build", recipe(**keys), code=2).err
    assert message in said
    assert "ebedee" not in said


@pytest.mark.parametrize("secret", [SECRETS["hex-key"], SECRETS["devanagari-phone"], SECRETS["accented-e-mail"]])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "{0},the ferry left\nx,she counted gulls\n"),
        ("a.csv", "text,split\nthe ferry left,{0}\n"),
        ("a.jsonl", '{{"{0}": "the ferry left"}}\n'),
        ("a.jsonl", '{{"text": "a"}}\n{{"text": {{"key": "{0}"}}}}\n'),
        ("a.txt", "u_1\t{0}\nu_2\t{0}\nu_3\t{0}\n"),
        ("a.po", "{0}\n"),
    ],
)
def test_no_stop_shows_a_secret_of_the_file_that_it_is_about(cli, name, content, secret):
    said = cli("build", recipe(dataset=write(name, content.format(secret))), "--json", code=2)
    assert "***" in said.err
    assert secret[:8] not in said.err + said.json["error"]


def test_the_proof_of_a_finding_holds_no_part_of_a_secret(cli, model):
    key = "%0128x" % random.Random(3).getrandbits(512)  # noqa: UP031
    write("a.txt", f"the key is {key} for now\n")
    said = cli("verify", model("google-bert/bert-base-uncased"), "--text", "./a.txt", "--json", code=3)
    assert "unknown or lost" in said.err
    assert not [start for start in range(120) if key[start : start + 8] in said.out + said.err]


@pytest.mark.parametrize(
    "folder", sorted((ROOT / "tests/stored").glob("*/*")), ids=lambda path: "/".join(path.parts[-2:])
)
def test_a_folder_of_an_earlier_release_is_published_without_its_rows_and_paths(hub, folder):
    before = files_of(folder)
    hubtok.publish(folder, overrides=["repo=tester/tok"])
    sent = hub.files("tester/tok")
    texts = [sent[name].decode() for name in ("README.md", "hubtok.json")]
    starts = [" ".join(re.findall(r"[^\s.,?!।]+", row.lower())[:3]) for row in ENGLISH + MARATHI]
    assert not [
        word for word in (*starts, "model-written-", "dist/", "./chat") for text in texts if word in text.lower()
    ]
    assert all(sent[name] == data for name, data in before.items() if name not in ("README.md", "hubtok.json"))
    assert files_of(folder) == before
    assert hubtok.publish(folder, overrides=["repo=tester/tok"]).status == "up-to-date"


@pytest.mark.parametrize("private", [True, False])
def test_an_earlier_card_is_sent_as_it_is_only_if_its_dataset_is_open(hub, private):
    hub.seed("clinic/notes", {"train.txt": "a"}, "dataset", private=private)
    folder = Path(shutil.copytree(ROOT / "tests/stored/format-2/example-ctc", "old"))
    stored = json.loads((folder / "hubtok.json").read_bytes())
    recipe_keys = stored["recipe"] | {"dataset": [{"path": "clinic/notes", "config": "ward"}]}
    inputs = {"dataset": [{"dataset": "clinic/notes", "config": "ward", "commit": "0" * 40}]}
    write(folder / "hubtok.json", with_keys(json.dumps(stored), hubtok="0.4.0", recipe=recipe_keys, inputs=inputs))
    hubtok.publish(folder, overrides=["repo=tester/tok"])
    assert [word in everything_on(hub) for word in ("clinic/notes", "ward", "thank you all")] == [not private] * 3
