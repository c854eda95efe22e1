"""`hubtok text`. compat/test_language_model.py gives its files to the real decoders."""

import os
from pathlib import Path

import pytest
from helpers import TAGGED, bpe, load, recipe, rows_of, write

import hubtok

OUT = Path("out/text.txt")


@pytest.fixture
def text(cli):
    def run(path, *flags):
        record = cli("text", path, "--out", OUT, "--json", *flags).json
        lines = OUT.read_text("utf-8").splitlines()
        assert (record["lines"], record["bytes"]) == (len(lines), OUT.stat().st_size)
        return lines, record["warnings"]

    return run


def test_each_cleaned_row_is_one_line(text):
    path = recipe(rows=["A,\r\nb\u2028c", "?", "d"], clean={"punctuation": "strip", "whitespace": "keep"})
    assert text(path, "--set", "clean.case=upper")[0] == ["A  B C", "D"]


def test_held_out_rows_are_never_written(text):
    rows = [f"row {number}" for number in range(40)]
    lines, _ = text(recipe(rows=rows, heldout="50%"))
    assert lines == rows_of("./recipe.jsonl", heldout="50%")
    assert set() < set(lines) < set(rows)

    write("corpus/a.txt", "trained on\n")
    write("corpus/b.txt", "held out\n")
    assert text(recipe(dataset="./corpus", heldout={"path": "./corpus/b.txt"}), "--force")[0] == ["trained on"]


def test_the_account_of_what_is_written_is_given(cli):
    write("corpus/a.txt", "\n".join(TAGGED))
    write("corpus/towns.csv", "town,people\nPune,4000\n")
    said = cli("text", recipe("bpe", dataset="./corpus"), "--out", OUT).out
    assert "804 bytes kept, 9 bytes left out (no text column, on a guess: 1 file" in said


@pytest.mark.parametrize("earlier", ["a\n", "a\nb\nc\n", "b\na\n"])
def test_another_file_is_replaced_only_with_force(cli, text, earlier):
    path = recipe(rows=["a", "b"])
    write(OUT, earlier)
    assert "--force" in cli("text", path, "--out", OUT, code=2).err
    assert OUT.read_text() == earlier
    assert text(path, "--force")[0] == text(path)[0] == ["a", "b"]


def test_a_failure_leaves_the_earlier_file_and_nothing_else(cli):
    write(OUT, "earlier")
    write("a.txt", "good\n")
    write("b.jsonl", '{"text": "good"}\n{"text": broken\n')
    assert "b.jsonl" in cli("text", recipe(dataset=["./a.txt", "./b.jsonl"]), "--out", OUT, "--force", code=2).err
    assert (OUT.read_text(), os.listdir(OUT.parent)) == ("earlier", [OUT.name])


def two_languages():
    sources = [{"path": f"./{write(f'{code}.txt', row)}", "language": code} for code, row in [("en", "a"), ("tr", "ç")]]
    return recipe(dataset=sources, options={"per_language": True})


@pytest.mark.parametrize(
    ("make", "flags", "message"),
    [
        (lambda: recipe(rows=["a"]), ["--out", "recipe.jsonl", "--force"], "a file that the recipe reads"),
        (lambda: recipe(rows=["a"]), ["--format", "lexikon"], "Did you mean lexicon"),
        (lambda: recipe(rows=["a"], clean={"remove": "a"}), [], "No training text"),
        (lambda: recipe("bpe", options={"merges": write("pairs.json", "{}").absolute()}), [], "reads no text"),
        (lambda: bpe(span="any"), ["--format", "lexicon"], "options.span: word"),
        (lambda: recipe(rows=["HH AH0"], options={"units": "spaced"}), ["--format", "lexicon"], "spaced"),
        (two_languages, ["--format", "lexicon"], "language"),
    ],
)
def test_what_cannot_be_written_is_refused(cli, make, flags, message):
    assert message in cli("text", make(), "--out", OUT, *flags, code=2).err
    assert not OUT.exists()


@pytest.mark.parametrize(("delimiter", "written"), [("|", "|"), (" ", "|"), ("_", "_")])
def test_a_lexicon_of_characters_ends_each_word_with_the_delimiter(text, delimiter, written):
    path = recipe(rows=["bee ab", "ab axe"], options={"word_delimiter": delimiter, "drop": "x"})
    lines, warnings = text(path, "--format", "lexicon")
    assert lines == [f"ab\ta b {written}", f"bee\tb e e {written}"]
    assert "Left out 1 word of 3" in warnings[-1]


def test_a_lexicon_of_subwords_spells_each_word_after_a_space_and_at_the_start(text):
    path = recipe("bpe", TAGGED, options={"vocab_size": 300})
    lines, _ = text(path, "--format", "lexicon")
    tokenizer = load(hubtok.build(path).folder)
    words = set(" ".join(TAGGED).split())
    assert set(lines) == {f"{word}\t{' '.join(tokenizer.tokenize(gap + word))}" for word in words for gap in ("", " ")}


def test_a_lexicon_of_speech_pieces_has_one_line_a_word_and_keeps_a_tag_whole(text):
    options = {"vocab_size": 80, "tags": ["[cough]"], "drop": "Z"}
    path = recipe("speech-bpe", [*TAGGED, "zebra"], clean={"case": "upper", "punctuation": "strip"}, options=options)
    lexicon = [line.split("\t") for line in text(path, "--format", "lexicon")[0]]
    words = set(" ".join(text(path, "--force")[0]).split())
    tokenizer = load(hubtok.build(path).folder)
    assert lexicon == [[word, " ".join(tokenizer.tokenize(word))] for word in sorted(words) if "Z" not in word]
    assert ["[cough]", "▁ [cough]"] in lexicon
    tokenizer.save_pretrained("checkpoint")
    assert hubtok.load_cleaner("checkpoint")("a [cough], b") == "A [cough] B"
