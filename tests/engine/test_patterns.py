"""Any pattern splits text as `tokenizers` splits it, whether it is compiled or not."""

import random
from collections import Counter
from itertools import product

import numpy as np
import pytest
from helpers import ENGLISH, MARATHI, bpe, files_of
from random_patterns import random_pattern, random_rows
from tokenizers import Regex, pre_tokenizers

import hubtok
from hubtok.engine import patterns
from hubtok.engine.arrays import Ragged, characters
from hubtok.engine.counting import Counted
from hubtok.engine.regex import scan
from hubtok.engine.regex.oniguruma import split_with_tokenizers
from hubtok.engine.regex.scan import split_with_automaton
from hubtok.engine.splitters import splitter, why_slow
from hubtok.kinds.subword.adapt.merges import byte_level_pieces
from hubtok.tokenizer import llama_cpp
from hubtok.tokenizer.pre_tokenizer import PreTokenizer
from hubtok.tokenizer.spec import byte_level
from hubtok.tokenizer.steps import ByteLevel, Digits, NamedStep, Split

UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
O200K = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+{CONTRACTION}|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*{CONTRACTION}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
POSSESSIVE_CL100K = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]"
    r"|\s+(?!\S)|\s"
)
COMPILED = [
    *llama_cpp.BLOOM.splits,
    *llama_cpp.QWEN35.splits,
    *llama_cpp.DEEPSEEK_V3.splits,
    *llama_cpp.PRE_TOKENIZERS[-1].splits,
    patterns.GPT2,
    O200K,
    POSSESSIVE_CL100K,
    r" ?\w+| ?[^\s\w]+|\s+",
    r"\S+|\s+",
    r"\w+",
    r"\p{L}+\s?",
    r"New York|\S+|\s+",
    r"(?<=\s)\w+|^.|\b\d+\b|\w\z",
    r"(?<=\p{Ll})(?=\p{Lu})",
    r"(?:\w++ ?)+\.|\S+",
]
# Each with the reason that it is left to `tokenizers`.
NOT_COMPILED = {
    r"\w+(?= York)|\s": "looks ahead by more than one character",
    r"(?<=New )\w+": "looks behind by more than one character",
    r"(?<=[\s\S]?+)a": "looks behind by more than one character",
    r"(\w)\1": r"has `\1`",
    r"a\Kb": r"has `\K`",
    r"\G\w": r"has `\G`",
    r"\X": r"has `\X`",
    r"\w\Z": r"has `\Z`",
    r"(?>a|ab)s": "has `(?>`",
    r"(?i)new|k": "has `(?i)`",
    r"(?I)(?i:k)": "has `(?I)`",
    r"\xc3\xa9": r"has `\x`",
    r"a{2,1}a": "has `{2,1}`",
    r"(?i:ss|k)": "ignores the case of `ss`, which one character can match",
    r"(?:ab)++a": "has a possessive repeat of more than one character",
    r"(?:a?|b)+": "repeats something that can match no text",
    r"(?:a+?)*b": "has a lazy repeat directly inside or around another",
    r"\b.+b": "starts with `.` and has an anchor or a lookaround",
    r"(?:a+ ?)+\.|\S": "can match the same text in many ways",
    r"\w+\w+\.": "can match the same text in many ways",
    r"a{3000}": "is too large",
    r"[ab]*a[ab]{14}|c|d|e|f|g|h|i|j|k|l|m|n|o|p": "is too large",
    "(" * 40 + "a" + ")" * 40: "is too large",
    "|".join(map(chr, range(0x4E00, 0x4F00))): "is too large",
}
AWKWARD_ROWS = [
    "",
    "in New York, New  York\n",
    "IT'S it'ſ we'LL camelCase 12345 ß ab",
    " ab",
    "a\n",
    "中文かな、x1\r\n\n ",
]
ROWS = [*AWKWARD_ROWS, *MARATHI[:5], *ENGLISH[:5], *random_rows(random.Random(0), 300)]


def as_tokenizers_cuts(rows, pattern):
    split = pre_tokenizers.Split(Regex(pattern), "isolated")
    return [piece.encode() for row in rows for piece, _ in split.pre_tokenize_str(row)]


def ragged(rows):
    return Ragged.of(row.encode() for row in rows)


@pytest.mark.parametrize("pattern", COMPILED, ids=lambda pattern: pattern[:30])
def test_an_ordinary_pattern_is_compiled_and_cuts_as_tokenizers_does(pattern):
    assert why_slow(pattern) is None
    assert split_with_automaton(ragged(ROWS), pattern).strings() == as_tokenizers_cuts(ROWS, pattern)


@pytest.mark.parametrize("pattern", NOT_COMPILED, ids=lambda pattern: pattern[:30])
def test_any_other_pattern_is_left_to_tokenizers_with_a_reason(pattern):
    assert why_slow(pattern) == NOT_COMPILED[pattern]
    assert splitter((pattern,))(ragged(ROWS)).strings() == as_tokenizers_cuts(ROWS, pattern)


def test_no_splitter_that_hubtok_chooses_is_slow():
    chosen = [*llama_cpp.FOR_WORDS.values(), llama_cpp.FOR_PHRASES]
    assert [pattern for pre in chosen for pattern in pre.splits if why_slow(pattern)] == []


def test_random_patterns_cut_random_rows_as_tokenizers_does():
    compiled = 0
    for seed in range(300):
        chance = random.Random(seed)
        pattern = random_pattern(chance)
        rows = random_rows(chance, 60)
        expected = as_tokenizers_cuts(rows, pattern)
        assert split_with_tokenizers(ragged(rows), pattern).strings() == expected, pattern
        pieces = split_with_automaton(ragged(rows), pattern)
        if pieces is not None:
            assert pieces.strings() == expected, pattern
            compiled += 1
    assert 180 < compiled < 270


def test_anchors_and_lookarounds_cut_every_short_row_as_tokenizers_does():
    rows = ["".join(row) for size in range(5) for row in product("ab \n", repeat=size)]
    conditions = ["", "^", "$", r"\A", r"\z", r"\b", r"\B", "(?=b|$)", r"(?<!\n)"]
    for before, middle, after in product(conditions, ["", ".+b", "[^ ]*"], conditions):
        pattern = before + middle + after
        assert splitter((pattern,))(ragged(rows)).strings() == as_tokenizers_cuts(rows, pattern), pattern


@pytest.mark.parametrize("pattern", [r"\b", r"[\w]+|\s", "(?i:k|'s)"])
def test_every_character_has_the_class_that_tokenizers_gives_it(pattern):
    rows = [characters(0, 0x11000), characters(0x1F000, 0x20100), characters(0x10FF00, 0x110000)]
    assert split_with_automaton(ragged(rows), pattern).strings() == as_tokenizers_cuts(rows, pattern)


def test_rows_that_the_automaton_would_read_over_and_over_go_to_tokenizers():
    pattern = r"[^.]*\."
    rows = ["One. Two", "no dot " * 1000]
    assert split_with_automaton(ragged(rows[:1]), pattern).strings() == [b"One.", b" Two"]
    assert split_with_automaton(ragged(rows), pattern) is None
    assert splitter((pattern,))(ragged(rows)).strings() == as_tokenizers_cuts(rows, pattern)


@pytest.mark.parametrize(
    "options",
    [
        {"pattern": r"of the|\w+| "},
        {"pattern": patterns.GPT2, "span": "phrase", "digits": "single"},
        {"runtimes": ["llama.cpp"], "digits": "triple"},
    ],
)
def test_a_build_is_the_same_as_one_that_tokenizers_splits_for(monkeypatch, options):
    path = bpe([*MARATHI, *ENGLISH, *AWKWARD_ROWS], **options)
    compiled = files_of(hubtok.build(path, "compiled").folder)

    def split_row_by_row(rows, pattern):
        return Ragged.of(as_tokenizers_cuts([row.decode() for row in rows.strings()], pattern))

    monkeypatch.setattr(scan, "split_with_automaton", split_row_by_row)
    monkeypatch.setenv("HUBTOK_CACHE", "another-cache")
    assert files_of(hubtok.build(path, "plain").folder) == compiled


@pytest.mark.parametrize(
    ("options", "is_noted"),
    [
        ({"pattern": r"\S+(?=\s\S)|\s"}, True),
        ({"pattern": r"\S+(?=\s\S)|\s", "span": "phrase"}, True),
        ({"pattern": r"\S+(?=\s\S)|\s", "span": "any"}, False),
        ({"pattern": r"\S+(?=\s)|\s"}, False),
    ],
)
def test_a_build_says_when_its_pattern_is_slow_and_why(cli, options, is_noted):
    printed = " ".join(cli("build", bpe(**options)).out.split())
    note = "`options.pattern` is run by tokenizers, which counts more slowly, because it looks ahead by more than one"
    assert (note in printed) == is_noted


def byte_level_after(*steps, use_regex=False):
    return (*steps, ByteLevel(add_prefix_space=True, use_regex=use_regex))


@pytest.mark.parametrize("normalizer", [(), (NamedStep("NFKC"),)])
@pytest.mark.parametrize(
    "pre_tokenizer",
    [
        byte_level_after(),
        byte_level_after(Digits(True), use_regex=True),
        byte_level_after(Digits(False)),
        byte_level_after(*map(Split, llama_cpp.DEEPSEEK_V3.splits)),
        byte_level_after(Split(r"(\w)\1")),
    ],
)
def test_a_bases_patterns_cut_chunks_as_its_pre_tokenizer_does(normalizer, pre_tokenizer):
    chunks = [*ROWS, "a\U00011de0\U00011de0b"]  # digits that are new in Unicode 17
    counts = np.arange(len(chunks)) + 1
    split = PreTokenizer(normalizer, pre_tokenizer)
    expected = Counter()
    for chunk, count in zip(chunks, counts.tolist(), strict=True):
        for piece in split(chunk):
            expected[piece] += count
    pieces = byte_level_pieces(Counted(ragged(chunks), counts), split)
    found = zip(map(byte_level, pieces.pieces.strings()), pieces.counts.tolist(), strict=True)
    assert list(found) == list(expected.items())


@pytest.mark.parametrize(
    "pre_tokenizer",
    [
        (),
        (Split(" "),),
        byte_level_after(NamedStep("Punctuation", settings={"behavior": "Contiguous"})),
        byte_level_after(Split(" ", "Removed")),
        byte_level_after(Split(".", is_regex=False)),
    ],
)
def test_a_base_with_another_sort_of_step_is_left_to_tokenizers(pre_tokenizer):
    assert byte_level_pieces(Counted(ragged(["a b."]), np.array([1])), PreTokenizer((), pre_tokenizer)) is None
