"""An existing recipe keeps its ids. Each hash in golden/ids.json pins a recipe's vocabulary and its ids on new text.

A failure here means that users' published tokenizers would change. Never edit a hash to make a test pass. A new
recipe fails with its hash, which is then added to the file.
"""

import hashlib
import json

import pytest
from golden import corpus
from helpers import MODES, ROOT, jsonl, load, recipe, write
from safetensors.numpy import load_file

import hubtok

GOLDEN = json.loads((ROOT / "tests/golden/ids.json").read_text("utf-8"))
TRAINING = corpus.rows(seed=1, count=2000)
NEW_TEXT = [*corpus.rows(seed=2, count=100), "中文 İı <0x41> ▁ <|endoftext|>\r\n"]
STORED = ROOT / "tests/stored/format-1"
SPOKEN = dict.fromkeys("%&@#.,:/-", " ")  # the changelog's step, after which `strip` takes out what it did in 0.5.0
CLEAN = {
    "unicode": "NFKC",
    "replace": {"…": "."} | SPOKEN,
    "remove": [r"\[\w+\]"],
    "case": "lower",
    "punctuation": "strip",
}
AS_TEXT = {"cutoff_percent": 0.01, "keep": "["}  # the plain cutoff, with [laughter] spelled in letters


def subwords(kind="marathi-bpe", keys=None, **options):
    return {"kind": kind, "options": {"vocab_size": 2000, **options}, **(keys or {})}


RECIPES = {
    **{f"{span}-{segmentation}": subwords(span=span, segmentation=segmentation) for span, segmentation in MODES},
    "unicode-pattern": subwords("bpe", pattern="unicode"),
    "default-pattern": subwords("bpe"),
    "poro-chat": subwords("bpe", pattern="poro-chat", runtimes="llama.cpp", vocab_size=1000),
    "unicode-pattern-phrase": subwords(
        "bpe", pattern="unicode", span="phrase", segmentation="shortest", vocab_size=700
    ),
    "custom-pattern": subwords(pattern=r" ?\p{L}+| ?\d{1,2}"),
    "custom-pattern-shortest": subwords(pattern=r" ?\S+", segmentation="shortest"),
    "custom-pattern-phrase": subwords(pattern=r"\S+ ?", span="phrase"),
    "digits-single": subwords(digits="single"),
    "digits-triple-shortest": subwords(digits="triple", segmentation="shortest"),
    "digits-triple-phrase": subwords(digits="triple", span="phrase"),
    "digits-custom-pattern": subwords(digits="single", pattern=r" ?\S+"),
    "llama-cpp": subwords(runtimes="llama.cpp"),
    "llama-cpp-single": subwords(runtimes="llama.cpp", digits="single"),
    "llama-cpp-triple": subwords(runtimes="llama.cpp", digits="triple"),
    "llama-cpp-phrase": subwords(runtimes="llama.cpp", span="phrase"),
    "sentencepiece": subwords(runtimes="sentencepiece"),
    "unigram": subwords(segmentation="unigram"),
    "unigram-phrase": subwords(segmentation="unigram", span="phrase"),
    "unigram-prefix-space": subwords(segmentation="unigram", prefix_space=True),
    "special-tokens": subwords(special_tokens={"bos": "<s>", "eos": "</s>", "extra": ["[laughter]"]}),
    "cleaned-subwords": subwords(keys={"clean": CLEAN | {"whitespace": "collapse"}}),
    "held-out-share": subwords(keys={"heldout": "30%"}),
    "two-limited-sources": subwords(
        keys={"dataset": [{"path": "./corpus.jsonl", "max_rows": 500}, {"path": "./corpus.txt", "max_bytes": 99_999}]}
    ),
    "documents": subwords(keys={"dataset": "./corpus.txt"}, span="phrase"),
    "pair-table": {"kind": "bpe", "dataset": None, "options": {"merges": "./pairs.json"}},
    "ctc": {"options": AS_TEXT},
    "ctc-cutoff": {"options": {"cutoff_percent": 0.2, "keep": "zळ", "drop": "0[", "word_delimiter": "_"}},
    "ctc-cleaned": {"clean": CLEAN, "heldout": "50%", "dataset": "./corpus.txt", "options": {"cutoff_percent": 0.1}},
    "ctc-base": {"clean": {"case": "keep"}, "options": {"base": STORED / "example-ctc", **AS_TEXT}},
    "speech-bpe": {"kind": "speech-bpe", "options": AS_TEXT},
    "speech-bpe-nemo": {
        "kind": "speech-bpe",
        "clean": CLEAN,
        "options": {"vocab_size": 256, "reserved": "<unk>", "cutoff_percent": 0.01},
    },
    "ctc-tags": {"clean": CLEAN, "options": {"tags": ["[laughter]", "<0x41>"], "cutoff_percent": 0.01}},
    "ctc-spaced": {"options": {"units": "spaced", "cutoff_percent": 0.1}},
    "ctc-per-language": {
        "dataset": [
            {"path": "./corpus.jsonl", "max_rows": 3, "language": "mar"},
            {"path": "./corpus.txt", "language": "eng"},
        ],
        "options": {"per_language": True, "cutoff_percent": 0.01, "keep": "["},
    },
    "prefix-table": {
        "kind": "prefix-table",
        "dataset": None,
        "options": {"tokenizer": STORED / "example-marathi", "vocab_size": 640},
    },
}


def sha256(value):
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def ids_of(folder):
    """All that decides ids, in a form that does not depend on how the files spell it."""
    if (folder / "prefix_table.safetensors").exists():
        return load_file(folder / "prefix_table.safetensors")["prefix_table"].tolist()
    tokenizer = load(folder)
    clean = hubtok.load_cleaner(folder)
    facts = [sorted(tokenizer.get_vocab().items()), tokenizer([clean(row) for row in NEW_TEXT]).input_ids]
    if getattr(tokenizer, "target_lang", None):
        facts.append(tokenizer.vocab)
    if tokenizer.is_fast:
        model = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
        facts.append(model.get("merges") or model["vocab"])
    return facts


def test_the_corpus_is_the_one_that_the_hashes_were_taken_on():
    assert sha256([TRAINING, NEW_TEXT]) == GOLDEN["corpus"]


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_keeps_its_ids(name):
    write("corpus.jsonl", jsonl(TRAINING))
    write("corpus.txt", "\n".join(TRAINING))
    write("pairs.json", '{"224,164": 256, "32,256": 257, "224,165": 258, "116,104": 259, "259,101": 260}')
    keys = {"dataset": "./corpus.jsonl"} | RECIPES[name]
    path = recipe(**{key: value for key, value in keys.items() if value})
    assert sha256(ids_of(hubtok.build(path).folder)) == GOLDEN.get(name)


def test_the_corpus_tells_recipes_apart():
    assert GOLDEN["default-pattern"] == GOLDEN["llama-cpp-single"]  # both are llama.cpp's qwen35
    assert len(set(GOLDEN.values())) == len(GOLDEN) - 1
