"""`options.runtimes`, and the exports for other runtimes. `make compat` runs the real llama.cpp and JavaScript."""

import json
import re
from collections import Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import serving
from bases import base
from gguf import GGUFReader
from helpers import ENGLISH, MARATHI, ROOT, bpe, load, recipe, write
from hypothesis import given
from hypothesis import strategies as st
from sentencepiece import SentencePieceProcessor
from tokenizers import Regex, pre_tokenizers
from transformers import PreTrainedTokenizerFast

import hubtok
from hubtok.engine import patterns
from hubtok.engine.arrays import Ragged
from hubtok.engine.counting import Counted
from hubtok.engine.splitters import splitter
from hubtok.engine.words import without_strings
from hubtok.tokenizer import llama_cpp
from hubtok.tokenizer.consumer import PROBES
from hubtok.tokenizer.runtimes import RUNTIMES, ModelType, Traits, single_pattern

PARTS = [*" \t\r\n\xa0\x85\x00'\"(),.!|।。-a1२½ा\u200d😀中か・゛\u3040\u3099", "  ", "123", "'s", "ab"]
TEXTS = st.lists(st.sampled_from(PARTS) | st.characters(codec="utf-8"), max_size=25).map("".join)


def cut(text, splits):
    steps = pre_tokenizers.Sequence([pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in splits])
    return [piece for piece, _ in steps.pre_tokenize_str(text)]


def card(folder):
    return (folder / "README.md").read_text("utf-8")


@pytest.mark.parametrize("pattern", [patterns.BLOOM, patterns.THOUSANDS, patterns.BLANK_BEFORE_TEXT])
@given(st.lists(TEXTS, max_size=4))
def test_a_scanner_cuts_as_its_pattern_does(pattern, rows):
    if pattern == patterns.BLANK_BEFORE_TEXT:
        rows = ["".join(rows)]
    pieces = splitter((pattern,))(Ragged.of(row.encode() for row in rows)).strings()
    assert [piece.decode() for piece in pieces] == [piece for row in rows for piece in cut(row, [pattern])]


@pytest.mark.parametrize(
    "splits",
    [
        *(pre.splits for pre in llama_cpp.PRE_TOKENIZERS),
        *((patterns.SENTENCE, digits) for digits in patterns.DIGITS.values()),
    ],
)
@given(TEXTS)
def test_the_single_pattern_matches_every_piece_of_its_splits(splits, text):
    matches = pre_tokenizers.Split(Regex(single_pattern(splits)), "removed", invert=True)
    assert [piece for piece, _ in matches.pre_tokenize_str(text)] == cut(text, splits)


@pytest.mark.parametrize(
    ("pattern", "in_javascript", "in_tiktoken"),
    [
        (patterns.MARATHI, None, None),
        (r"(?>\p{L}+)|\S", "(?>", None),
        (r"\p{L}++", "++", None),
        (r"^\w+", None, "^"),
        (r"[[:alpha:]]+", "[[:alpha:]", "[[:alpha:]"),
        (r"(?i)ab", "(?i)", "(?i)"),
        (r"\X", r"\X", r"\X"),
        (r"\p{N}{1,3}+", "{1,3}+", "{1,3}+"),
    ],
)
def test_syntax_that_engines_read_differently_is_named(pattern, in_javascript, in_tiktoken):
    for name, syntax in (("transformers.js", in_javascript), ("tiktoken", in_tiktoken)):
        reasons = [one.reason for one in RUNTIMES[name].obstacles(Traits(ModelType.MERGES, (pattern,)))]
        assert reasons == ([f"it may read the pattern's {syntax} in another way"] if syntax else [])


def test_the_manual_has_the_table():
    assert serving.table() in (ROOT / "docs/serving.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "keys", "message"),
    [
        (
            {"runtimes": "llama.cpp", "segmentation": "shortest"},
            {},
            "no byte fallback. To keep it, use `segmentation: m",
        ),
        ({"runtimes": "transformers.js", "segmentation": "shortest"}, {}, "use `segmentation: merges`"),
        ({"runtimes": "sentencepiece", "segmentation": "merges"}, {}, "use `segmentation: shortest`"),
        ({"runtimes": "sentencepiece", "span": "any"}, {}, "use `span: phrase`"),
        ({"runtimes": "llama.cpp", "pattern": "marathi"}, {}, "remove `pattern`"),
        ({"runtimes": "llama.cpp", "span": "any"}, {"clean": {"unicode": "NFC"}}, "unicode` and use `span: phrase`"),
        ({"runtimes": "tiktoken", "pattern": r"\S+", "digits": "triple"}, {}, "takes one pattern"),
        ({"runtimes": "transformers.js", "pattern": r"\S++"}, {}, "may read the pattern's ++"),
        ({"runtimes": ["tiktoken", "sentencepiece"]}, {}, "No tokenizer suits both"),
        ({"runtimes": "llama.cpp", "merges": "./pairs.json"}, {}, "take llama.cpp out"),
        ({"runtimes": "sentencepiece", "vocab_size": 300}, {}, "at least 357"),
        ({"runtimes": "sentencepiece", "special_tokens": {"extra": "<unk>"}}, {}, "cannot hold <unk>"),
        ({"runtimes": "sentencepiece", "base": "./base"}, {}, "Remove one of the two"),
        ({"runtimes": ["ollama"]}, {}, "must be llama.cpp, transformers.js, tiktoken or sentencepiece"),
    ],
)
def test_check_refuses_what_cannot_be_exact(cli, options, keys, message):
    assert message in " ".join(cli("check", bpe(keys=keys, **options), code=2).err.split())


def test_a_runtime_that_needs_no_change_moves_no_id():
    plain, named = (
        hubtok.build(bpe(**options), out).folder for out, options in [("a", {}), ("b", {"runtimes": "tiktoken"})]
    )
    assert (plain / "tokenizer.json").read_bytes() == (named / "tokenizer.json").read_bytes()
    assert "| llama.cpp b9222 | **No**" in card(plain)
    assert "`qwen2`" in card(plain)
    assert "last tokens change" not in card(plain)


@pytest.mark.parametrize(
    ("options", "pre"),
    [
        ({}, "poro-chat"),
        ({"digits": "single"}, "qwen35"),
        ({"digits": "triple"}, "deepseek-v3"),
        ({"span": "phrase"}, "superbpe"),
    ],
)
def test_the_gguf_and_the_card_name_the_splitter(cli, options, pre):
    write("chat.jinja", "{{ messages[0].content }}")
    specials = {"bos": "<s>", "eos": "<|end|>"}
    ready = {"special_tokens": specials, "add_bos": True, "chat_template": "./chat.jinja"}
    folder = hubtok.build(bpe(runtimes=["llama.cpp", "tiktoken"], **ready, **options)).folder
    assert cli("export", folder, "--format", "gguf", "--out", "v.gguf", "--json").json["pre"] == pre
    fields = {key.removeprefix("tokenizer."): field.contents() for key, field in GGUFReader("v.gguf").fields.items()}
    assert fields["ggml.tokens"] == load(folder).convert_ids_to_tokens(range(400))
    assert fields["ggml.pre"] == pre
    assert (fields["ggml.eos_token_id"], fields["ggml.bos_token_id"]) == (398, 399)
    assert (fields["ggml.add_eos_token"], fields["ggml.add_bos_token"]) == (False, True)
    assert fields["chat_template"] == "{{ messages[0].content }}"
    assert f"`tokenizer.ggml.pre` to `{pre}`" in card(folder)
    assert ("last tokens change" in card(folder)) == (pre == "superbpe")


def test_the_cards_warning_of_qwen2_and_its_way_out_are_true():
    folder = hubtok.build(bpe()).folder
    ids = load(folder)(MARATHI).input_ids
    write(folder / "config.json", '{"model_type": "qwen2"}')
    assert load(folder)(MARATHI).input_ids != ids
    assert PreTrainedTokenizerFast.from_pretrained(folder)(MARATHI).input_ids == ids


def learned(folder):
    tokenizer = load(folder)
    return [tokenizer.decode([number]) for number in range(256, tokenizer.vocab_size)]


def test_llama_cpp_gets_no_token_that_spans_words_or_that_it_takes_for_a_special_one():
    rows = [*MARATHI, *["a, (b) </s> c</s>"] * 50]
    assert "</s>" in "".join(learned(hubtok.build(bpe(rows, span="phrase")).folder))
    assert "</s>" not in learned(hubtok.build(bpe(rows, span="phrase", runtimes="llama.cpp")).folder)
    words = learned(hubtok.build(bpe(rows, runtimes="llama.cpp")).folder)
    assert "</s>" not in words
    assert max(len(token.split()) for token in words) == 1


@pytest.mark.parametrize("span", ["word", "phrase"])
def test_sentencepiece_gives_the_same_ids_and_loses_nothing(cli, span):
    rows = [*MARATHI, *ENGLISH, *["<unk> ▁a ▁a \0\0 \x01\x01 <0x41>"] * 30]
    folder = hubtok.build(bpe(rows, span=span, runtimes="sentencepiece", vocab_size=600)).folder
    assert cli("export", folder, "--format", "sentencepiece", "--out", "sp.model", "--json").json["eos_id"] == 598
    processor = SentencePieceProcessor(model_file="sp.model")
    tokenizer = load(folder)
    assert len(processor) == len(tokenizer) == 600
    texts = [*rows, *PROBES, *map("".join, product(PARTS, repeat=2)), " a <|endoftext|> b "]
    assert processor.encode(texts) == tokenizer(texts).input_ids
    assert processor.decode(processor.encode(texts)) == texts


@pytest.mark.parametrize(("format", "runtime"), [("gguf", "llama.cpp"), ("sentencepiece", "sentencepiece")])
def test_an_export_that_would_give_other_ids_is_refused_with_the_key_that_fixes_it(cli, format, runtime):
    for segmentation in ("merges", "shortest"):
        folder = hubtok.build(bpe(segmentation=segmentation)).folder
        error = cli("export", folder, "--format", format, "--out", "x", code=2).err
        assert f"`options.runtimes: [{runtime}]`" in " ".join(error.split())
    assert not Path("x").exists()


def test_the_sentencepiece_export_is_tried_before_it_is_written(cli):
    file = hubtok.build(bpe(runtimes="sentencepiece", vocab_size=450)).folder / "tokenizer.json"
    tokenizer = json.loads(file.read_bytes())
    tokenizer["model"]["vocab"][-1][0] = "▁"
    file.write_text(json.dumps(tokenizer))
    assert "does not decode" in cli("export", file.parent, "--format", "sentencepiece", "--out", "x", code=2).err


def test_a_base_keeps_its_splitter_for_llama_cpp_or_is_refused(cli):
    def extension(layout):
        return recipe("bpe", MARATHI, options={"base": base(layout), "new_tokens": 50, "runtimes": "llama.cpp"})

    result = hubtok.build(extension("llama3"))
    assert not result.measurements["base"]["widened"]
    assert "`llama-bpe`" in card(result.folder)
    assert "| For text in NFC" in card(hubtok.build(extension("qwen")).folder)
    widening = ["--set", "options.base_pattern=widen"]
    assert "none of its own is the same" in cli("build", extension("llama3"), *widening, code=2).err


def test_a_pair_table_that_tiktoken_merges_otherwise_is_refused(cli):
    table = write("pairs.json", '{"97,98": 256, "98,99": 257, "97,257": 258}')
    error = cli("build", recipe("bpe", options={"merges": table, "runtimes": "tiktoken"}), code=2).err
    assert "makes tokens that the merges never do" in " ".join(error.split())


def test_an_export_names_the_bytes_that_the_vocabulary_lacks(cli, model):
    folder = model("HuggingFaceTB/SmolLM2-135M-Instruct")
    file = write("smol/tokenizer.json", (folder / "tokenizer.json").read_bytes())
    facts = cli("export", file, "--format", "gguf", "--out", "v.gguf", "--json").json
    assert facts["pre"] == "smollm"
    assert any("0x04, 0x06" in warning for warning in facts["warnings"])


@given(st.lists(st.text("<a>é▁", min_size=1, max_size=6), min_size=1, max_size=6, unique=True))
def test_strings_are_cut_out_of_counted_pieces_as_a_plain_split_does(pieces):
    counts = np.arange(1, len(pieces) + 1)
    wanted = Counter()
    for piece, count in zip(pieces, counts.tolist(), strict=True):
        for part in filter(None, re.split("<a>|aa|▁", piece)):
            wanted[part.encode()] += count
    found = without_strings(Counted(Ragged.of(map(str.encode, pieces)), counts), ("<a>", "aa", "▁"))
    assert dict(zip(found.pieces.strings(), found.counts.tolist(), strict=True)) == wanted
