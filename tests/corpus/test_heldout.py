"""`heldout: N%` takes about N% of each source's text, and never a whole language or a whole large file."""

import random

import pytest
from helpers import MARATHI, account_of, built, corpus_of, jsonl, load, rows_of, write
from hypothesis import given, settings
from hypothesis import strategies as st

from hubtok.corpus import heldout
from hubtok.engine.arrays import Ragged

FIRST_LETTERS = "aαаաאاܐހअঅਅઅଅஅఅಅഅඅกა"


def sentences(letter, count):
    """Lines in a made-up language, whose alphabet starts at this letter."""
    chance = random.Random(letter)
    words = ["".join(chr(ord(letter) + chance.randrange(5)) for _ in range(4)) for _ in range(12)]
    return [" ".join(chance.choices(words, k=6)) for _ in range(count)]


def languages(layout, count):
    texts = {letter: sentences(letter, count) for letter in FIRST_LETTERS}
    if layout == "records":
        return texts, write("corpus/all.jsonl", jsonl(map("\n".join, texts.values())))
    for number, lines in enumerate(texts.values()):
        write(f"corpus/{number}.txt", (" " if layout == "one line" else "\n").join(lines))
    return texts, "./corpus"


@pytest.mark.parametrize("share", [5, 50])
@pytest.mark.parametrize(
    ("layout", "kind"), [("files", "bpe"), ("files", "ctc-char"), ("records", "bpe"), ("one line", "bpe")]
)
def test_every_language_is_trained_on_and_gives_its_share(layout, kind, share):
    texts, path = languages(layout, 1000)
    corpus = corpus_of(path, kind, heldout=f"{share}%")
    trained = "".join(row.decode() for _, batch in corpus.rows() for row in batch.strings())
    for letter, lines in texts.items():
        held = 1 - trained.count(letter) / "".join(lines).count(letter)
        assert held < 1 and abs(100 * held - share) < (35 if layout == "one line" else 6)
    account = corpus.count(None, 1000, 0).sources[0].account
    assert account.heldout.bytes / account.bytes == pytest.approx(share / 100, rel=0.3)


def test_the_tokenizer_of_twenty_languages_has_tokens_for_each():
    texts, path = languages("files", 100)
    tokenizer = load(built("bpe", dataset=path, heldout="5%", options={"vocab_size": 700}).folder)
    assert all(len(tokenizer(lines[0]).input_ids) < 0.7 * len(lines[0].encode()) for lines in texts.values())


@pytest.mark.parametrize("kind", ["bpe", "ctc-char"])
def test_a_short_file_of_sentences_always_gives_some_lines_and_keeps_some(kind):
    for letter in FIRST_LETTERS:
        write("a.txt", "\n".join(sentences(letter, 12)))
        assert 0 < account_of("a.txt", kind, heldout="5%").heldout.rows <= 4
        assert account_of("a.txt", kind, heldout="99%").trained.bytes > 0


def test_among_many_files_a_small_one_is_held_out_whole(monkeypatch):
    monkeypatch.setattr(heldout, "_FEW_DOCUMENTS", 100)
    articles = [f"{number}\n" + "\n".join(MARATHI[:3]) for number in range(300)]
    for number, article in enumerate(articles):
        write(f"corpus/{number}.txt", article)
    trained = rows_of("./corpus", "bpe", heldout="10%")
    assert set(trained) < set(articles) and 255 < len(trained) < 285


@settings(max_examples=200)
@given(st.lists(st.text("ab \nक", min_size=1, max_size=30), min_size=1, max_size=5), st.integers(0, 30), st.booleans())
def test_no_byte_is_lost_and_no_character_is_split(monkeypatch, rows, large_row, must_give_some):
    monkeypatch.setattr(heldout, "_LONGEST_LINE", 8)
    passages = heldout.Share(50, large_row).divide(Ragged.of(row.encode() for row in rows), must_give_some)
    assert [text.decode() for text in passages.text.strings()] and passages.text.data.tobytes() == "".join(
        rows
    ).encode()
    both = [*passages.training().strings(), *passages.heldout().strings()]
    assert sorted(b"".join(both).decode()) == sorted("".join(rows))
