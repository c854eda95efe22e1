"""Every cell of the table of runtimes, in the real llama.cpp, transformers.js, tiktoken and SentencePiece."""

import gzip
import json
import os
import random
import sysconfig
from functools import cache
from pathlib import Path

import llama
import pytest
import regex
import serving
import torch
from bases import base
from golden import corpus
from helpers import ENGLISH, GPT2, MARATHI, ROOT, bpe, load, recipe, texts, write
from runtimes import AS_THE_CARD_SAYS, BY_FORCE, SEPARATOR, export

import hubtok
from hubtok.tokenizer.consumer import PROBES
from hubtok.tokenizer.llama_cpp import PRE_TOKENIZERS
from hubtok.tokenizer.runtimes import RUNTIMES

DATA = Path(os.environ.get("HUBTOK_DATA") or ROOT.parent / "shared" / "data") / "marathi"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
AWKWARD = [
    *[
        "👩🏽\u200d💻",
        "🇮🇳",
        "❤\ufe0f",
        "\u200d",
        "\u200c",
        "र्\u200dया",
        "ा",
        "e\u0301",
        "क़",
        "\u0958",
        "ﬁ",
        "İ",
        "ſ",
        "㋿",
    ],
    *["1", "12", "1234567", "०१२३४", "12३४567", "٤٥٦٧", "½²", "Ⅷ", "3.14", "1,000", "000000"],
    *[" ", "  ", "     ", "\t", "\n", "\n\n", "\r\n", " \n ", "\xa0", "\u3000", "\x85", "\u2028", "\x0b", "\x1c"],
    *[
        "中文",
        "かな・カナ゛",
        "한국어",
        "ไทย",
        "ሰላም",
        "ᏣᎳᎩ",
        "𐐀𐐨",
        "𞤀𞤣",
        "عربي،",
        "\U0010ffff",
        "\ue000",
        "\ufeff",
        "\ufffd",
    ],
    *[
        ".",
        ". ",
        ".) ",
        '." ',
        "।",
        "॥",
        "。",
        "…",
        "?!",
        "(",
        ")",
        "|",
        "'",
        "'s",
        "'LL",
        "’चा",
        "-",
        "_",
        "\\",
        "\0",
        "\x7f",
    ],
    *["▁", " ▁a", "<0x41>", "<0xE0><0xA4>", "<unk>", "</s>", "[PAD]", "__proto__", "Ġ"],
]


@cache
def code():
    """Python's own library, in runs of twelve lines."""
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-d]*.py"))
    lines = [line for file in files for line in file.read_text("utf-8").splitlines(keepends=True)]
    return ["".join(lines[start : start + 12]) for start in range(0, len(lines), 12)]


def generated(seed, count):
    chance = random.Random(seed)
    words = " ".join(MARATHI + ENGLISH).split()
    parts = AWKWARD + chance.sample(words, 30) + [f" {word}" for word in chance.sample(words, 30)]
    return ["".join(chance.choices(parts, k=chance.randint(1, 14))) for _ in range(count)]


@cache
def training_rows():
    """Awkward text is trained on too, so that tokens cross the places where a runtime might split otherwise."""
    prose = texts(DATA / "first1000.jsonl.gz")[:300] if DATA.exists() else corpus.rows(seed=1, count=2000)
    return [*prose, *code()[1::8], *generated(seed=1, count=6000)]


@cache
def trial_texts():
    """1,000 held-out lines, code, and generated strings. The lines are model-written where real ones are absent."""
    rows = texts(DATA / "heldout.jsonl.gz") if DATA.exists() else corpus.rows(seed=2, count=2000)
    lines = random.Random(0).sample([line for row in rows for line in row.splitlines() if line], 1000)
    return [*lines, *code()[::16], *PROBES, *AWKWARD, *generated(seed=2, count=1000), "\n".join(lines[:400])]


def build(name, keys=None, **options):
    path = recipe("bpe", training_rows(), options={"vocab_size": 3000} | options, **keys or {})
    return hubtok.build(path, name).folder


def build_mode(mode, runtimes=()):
    keys = {"clean": {"unicode": serving.MODES[mode][1]}}
    return build("-".join(["dist", *runtimes]), keys, **serving.options_of(mode, runtimes))


def in_transformers(folder, rows, add_special_tokens=True):
    tokenizer = load(folder)
    return [
        (ids, tokenizer.decode(ids))
        for ids in tokenizer(rows, add_special_tokens=add_special_tokens, verbose=False).input_ids
    ]


def card_says_same(folder, runtime):
    return f"| {runtime} {RUNTIMES[runtime].tried} | Yes" in (folder / "README.md").read_text("utf-8")


def assert_exact(cli, folder, runtime, rows=None):
    assert card_says_same(folder, runtime)
    rows = rows or [*trial_texts(), f"a {SEPARATOR} b{SEPARATOR}<|pad|>\n"]
    wanted = in_transformers(folder, rows, RUNTIMES[runtime].adds_bos_and_eos)
    found = zip(rows, wanted, AS_THE_CARD_SAYS[runtime](cli, folder, rows), strict=True)
    assert [row for row, ours, theirs in found if ours != theirs] == []


def assert_differs(folder, runtime, rows=None):
    assert not card_says_same(folder, runtime)
    rows = rows or trial_texts()[-1200:-1]
    ours = [ids for ids, _ in in_transformers(folder, rows)]
    attempts = list(BY_FORCE[runtime](folder, rows))
    assert attempts
    for theirs in attempts:
        agreement = [one == other for one, other in zip(ours, theirs, strict=True)]
        assert not all(agreement), "no line differs"
        assert any(agreement), "the attempt was no fair one"


# One worker takes all of a mode's tests, and so builds it once.
GROUPED_MODES = [pytest.param(mode, marks=pytest.mark.xdist_group(str(n))) for n, mode in enumerate(serving.MODES)]


@pytest.fixture(scope="module")
def plain_builds():
    return {}


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("mode", GROUPED_MODES)
def test_the_table_is_true(cli, plain_builds, mode, runtime):
    if mode not in plain_builds:
        plain_builds[mode] = build_mode(mode).absolute()
    cell = serving.cell(mode, runtime)
    if cell == serving.SAME:
        assert_exact(cli, plain_builds[mode], runtime)
        return
    assert_differs(plain_builds[mode], runtime)
    if cell == serving.IF_NAMED:
        named = build_mode(mode, [runtime])
        for other in RUNTIMES:
            if other == runtime or card_says_same(named, other):
                assert_exact(cli, named, other)


def test_the_default_gives_the_same_ids_in_every_runtime_on_the_news_of_eight_languages(cli, data):
    files = sorted((data / "news").glob("*.txt.gz"))
    folder = hubtok.build(recipe("bpe", dataset=files, options={"vocab_size": 16000})).folder
    news = [line for file in files for line in gzip.decompress(file.read_bytes()).decode().splitlines()]
    for runtime in ("llama.cpp", "transformers.js", "tiktoken"):
        assert_exact(cli, folder, runtime, [*news, *trial_texts()[1000:]])


@pytest.mark.parametrize("digits", [None, "triple"])
def test_marathi_bpe_is_exact_in_llama_cpp_if_that_is_named(cli, digits):
    folder = hubtok.build(bpe(training_rows(), vocab_size=3000, digits=digits, runtimes=["llama.cpp"])).folder
    assert_exact(cli, folder, "llama.cpp")


@pytest.mark.parametrize("runtime", ["llama.cpp", "transformers.js"])
def test_bos_and_eos_are_added_there_too(cli, runtime):
    specials = {"bos": "<s>", "eos": "</s>", "extra": ["<|im_start|>"], "reserved": 3}
    options = {"special_tokens": specials, "add_bos": True, "add_eos": True, "runtimes": [runtime]}
    folder = hubtok.build(bpe(**options)).folder
    assert_exact(cli, folder, runtime, [*MARATHI, "<|im_start|>a <|reserved_2|> b"])


def test_a_vocabulary_of_bytes_alone_loads_in_llama_cpp(cli):
    folder = hubtok.build(bpe(vocab_size=256, special_tokens={}, runtimes=["llama.cpp"])).folder
    assert llama.tokenize(export(cli, folder, "gguf")["file"], "ab é") == list("ab é".encode())


def extension(place, **options):
    return hubtok.build(recipe("bpe", MARATHI, options={"base": str(place), "new_tokens": 100} | options)).folder


@pytest.mark.parametrize("runtime", ["llama.cpp", "transformers.js", "tiktoken"])
@pytest.mark.parametrize("name", [pytest.param(GPT2, marks=pytest.mark.slow), SMOLLM2, "llama3"])
def test_an_extension_for_a_runtime_is_exact_there(cli, model, name, runtime):
    place = model(name) if "/" in name else base(name)
    rows = trial_texts()[-1500:]
    assert_exact(cli, extension(place, runtimes=[runtime]), runtime, rows)


@pytest.mark.parametrize("pre", PRE_TOKENIZERS[-6:], ids=lambda pre: pre.name)
def test_a_pretrained_models_pattern_is_exported_where_the_ids_agree(cli, pre):
    def trained(rows):
        folder = hubtok.build(
            recipe("bpe", rows, options={"vocab_size": 2000, "pattern": pre.splits[0]}), force=True
        ).folder
        spec = json.loads((folder / "tokenizer.json").read_bytes())
        spec["model"]["ignore_merges"] = pre.ignores_merges
        write(folder / "tokenizer.json", json.dumps(spec))
        return folder

    folder = trained(training_rows()[-3000:])
    if pre.cuts_at_marks:
        assert "combining marks" in cli("export", folder, "--format", "gguf", "--out", "a.gguf", code=2).err
        folder = trained([*code()[1::8], *(regex.sub(r"\p{M}", "", row) for row in training_rows()[-3000:])])
    rows = [*trial_texts()[-1200:-1], "ПриветМир éÉtéA iPhone ΑλφαΒήτα ÜBERall"]
    rows = [regex.sub(r"\p{M}", "", row) for row in rows] if pre.cuts_at_marks else rows
    found = zip(rows, in_transformers(folder, rows), AS_THE_CARD_SAYS["llama.cpp"](cli, folder, rows), strict=True)
    assert [row for row, ours, theirs in found if ours != theirs] == []


def test_tibetan_with_no_key_set_is_exact_in_every_runtime(cli, data):
    file = data / "news/bod.txt.gz"
    folder = hubtok.build(recipe("bpe", dataset=file, options={"vocab_size": 4000})).folder
    assert "`viking`" in (folder / "README.md").read_text("utf-8")
    for runtime in ("llama.cpp", "transformers.js", "tiktoken"):
        assert_exact(cli, folder, runtime, gzip.decompress(file.read_bytes()).decode().splitlines())


def test_a_widened_extension_differs_in_llama_cpp(model):
    assert_differs(extension(model(GPT2)), "llama.cpp")


def test_a_kept_splitter_differs_in_javascript_unless_that_is_named(model):
    assert_differs(extension(model(GPT2), base_pattern="keep"), "transformers.js")


def test_a_pair_table_with_a_token_that_never_forms_differs_in_tiktoken():
    table = write("pairs.json", '{"97,98": 256, "98,99": 257, "97,257": 258}')
    assert_differs(hubtok.build(recipe("bpe", options={"merges": table})).folder, "tiktoken", ["ab", "abc"])


@pytest.mark.parametrize("span", ["word", "phrase"])
def test_a_model_generates_the_same_greedy_tokens_in_llama_cpp(cli, span):
    specials = {"bos": "<s>", "eos": SEPARATOR}
    folder = build("dist", span=span, runtimes=["llama.cpp", "transformers.js"], special_tokens=specials, add_bos=True)
    tokenizer = load(folder)
    model = llama.tiny_model(len(tokenizer))
    # llama-server refuses to answer with text that is not UTF-8, so the model never writes a part of a character.
    model.lm_head.weight.data[["\ufffd" in tokenizer.decode([number]) for number in range(len(tokenizer))]] = 0
    with llama.server(llama.write_model("model.gguf", export(cli, folder, "gguf")["file"], model)) as post:
        for prompt in [*MARATHI[:4], ENGLISH[0], "in 1947,  १९४७ 👩🏽\u200d💻\n"]:
            ids = torch.tensor([tokenizer(prompt).input_ids])
            wanted = model.generate(ids, max_new_tokens=16, do_sample=False, eos_token_id=tokenizer.eos_token_id)
            greedy = {"samplers": ["top_k"], "top_k": 1, "cache_prompt": False}
            answer = post("/completion", prompt=prompt, n_predict=16, return_tokens=True, **greedy)
            assert answer["tokens"] == wanted[0, ids.shape[1] :].tolist()
            assert len(set(answer["tokens"])) > 4


@pytest.mark.parametrize(("span", "plain"), [("word", 8.39), ("phrase", 8.82)])
def test_llama_cpp_and_javascript_cost_little_on_held_out_text(data, span, plain):
    keys = {"dataset": data / "marathi/train-*.jsonl.gz", "heldout": data / "marathi/heldout.jsonl.gz"}
    options = {"span": span, "runtimes": ["llama.cpp", "transformers.js"]}
    result = hubtok.build(recipe("marathi-bpe", options=options, **keys))
    assert result.measurements["bytes_per_token"] >= plain * (1 - 0.035)
