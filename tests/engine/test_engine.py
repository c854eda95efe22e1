"""The compiled BPE engine against plain Python, and against the splitting that `tokenizers` does."""

import random
from collections import Counter
from itertools import chain, pairwise
from unittest import mock

import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex, normalizers, pre_tokenizers

from hubtok.corpus.counts import Counts, Run
from hubtok.engine import lattice, merge, patterns, prune, train
from hubtok.engine.alphabet import Alphabet
from hubtok.engine.arrays import Ragged
from hubtok.engine.counting import Counted, PieceCounter, number_pieces
from hubtok.engine.encode import apply_merges, encode_text
from hubtok.engine.hashing import hash_strings
from hubtok.engine.splitters import split_sentences, splitter
from hubtok.engine.vocabulary import MergeVocabulary
from hubtok.engine.words import most_frequent

RUNNER = train.Runner(workers=2)
WORDS = st.dictionaries(st.text("aab कखाि्éè😀😁ঁ", min_size=1, max_size=9), st.integers(1, 6), min_size=1, max_size=12)
AWKWARD = [*" \t\r\n\xa0\u3000\x85\x1c'’\"”)).!।。a1१-_\u200d\u200cा😀𐐀", "चा", "ले", "नी", "  ", "12", "345"]
SPLITS = {
    "unicode": (splitter((patterns.UNICODE,)), patterns.UNICODE, "isolated"),
    "marathi": (splitter((patterns.MARATHI,)), patterns.MARATHI, "isolated"),
    "thousands": (splitter((patterns.THOUSANDS,)), patterns.THOUSANDS, "isolated"),
    "sentences": (split_sentences, patterns.SENTENCE, "isolated"),
    "sentence ends": (split_sentences, patterns.SENTENCE_END, "merged_with_previous"),
}


def counted(counts):
    return Counted(Ragged.of(piece.encode() for piece in counts), np.array(list(counts.values()), np.int64))


def pieces(rows, split):
    return [piece.decode() for piece in split(Ragged.of(row.encode() for row in rows)).strings()]


def as_lists(sequences):
    return [sequences.data[start:end].tolist() for start, end in pairwise(sequences.offsets)]


def assert_splits_alike(name, rows):
    ours, pattern, behaviour = SPLITS[name]
    theirs = pre_tokenizers.Split(Regex(pattern), behaviour)
    assert pieces(rows, ours) == [piece for row in rows for piece, _ in theirs.pre_tokenize_str(row)]


@pytest.mark.parametrize("name", SPLITS)
@given(
    st.lists(st.lists(st.sampled_from(AWKWARD) | st.characters(codec="utf-8"), max_size=30).map("".join), max_size=5)
)
def test_a_built_in_pattern_splits_as_the_published_tokenizer(name, rows):
    assert_splits_alike(name, rows)


@pytest.mark.parametrize("name", ["unicode", "marathi", "sentences"])
def test_a_built_in_pattern_knows_every_code_point(name):
    chance = random.Random(0)
    chars = [chr(point) for point in range(0x110000) if not 0xD800 <= point <= 0xDFFF]
    # Beside a letter and a digit, each of the four classes splits differently. Unassigned planes go in runs.
    frame = "।{0}.{0}" if name == "sentences" else "a{0}1{0}-"
    rows = ["".join(map(frame.format, chars[at : at + 64])) for at in range(0, 0x20000, 64)]
    rows += [frame.format("".join(chars[at : at + 512])) for at in range(0x20000, len(chars), 512)]
    assert_splits_alike(name, rows + ["".join(chance.choices(AWKWARD, k=40)) for _ in range(3000)])


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("मराठी भाषा", ["मराठी", " भाषा"]),
        ("वार्\u200dया", ["वार्\u200dया"]),
        ("'चांगला'", ["'", "चांगला", "'"]),
        ("राम'चा घर", ["राम", "'चा", " घर"]),
    ],
)
def test_marathi_words_stay_whole(text, parts):
    assert pieces([text], splitter((patterns.MARATHI,))) == parts


def test_a_sentence_of_millions_of_characters_is_one_piece():
    text = "ab " * 2_000_000
    assert normalizers.Replace(Regex(patterns.SENTENCE), "piece").normalize_str(text) == "piece"


def test_a_custom_pattern_keeps_what_it_does_not_match():
    assert pieces(["ab12 cd"], splitter(("[a-z]+",))) == ["ab", "12 ", "cd"]


@given(st.lists(st.lists(st.binary(max_size=20))))
def test_the_counter_counts(batches):
    counter = PieceCounter()
    for batch in batches:
        counter.add(Ragged.of(batch))
    found, counts = counter.result()
    assert dict(zip(found.strings(), counts, strict=True)) == Counter(piece for batch in batches for piece in batch)


@given(st.lists(st.binary(max_size=2) | st.binary(max_size=20)))
def test_pieces_are_numbered_in_order_of_first_sight(strings):
    distinct, numbers = number_pieces(Ragged.of(strings))
    assert distinct.strings() == list(dict.fromkeys(strings))
    assert distinct.take(numbers).strings() == strings


def test_the_counter_grows():
    counter, words = PieceCounter(), Ragged.of(b"%d" % number * 9 for number in range(600_000))
    counter.add(words)
    counter.add(words)
    assert counter.result().pieces.strings() == words.strings()
    assert set(counter.result().counts) == {2}


@given(WORDS, st.integers(0, 60))
def test_word_merges_are_the_plain_trainers(words, count):
    assert train.train_words(counted(words), count, RUNNER) == reference.train_pieces(words, count)


@given(WORDS, st.integers(0, 60))
def test_phrase_merges_are_the_plain_trainers(sentences, count):
    words = train.words_in(counted(sentences), splitter((patterns.UNICODE,)))
    plain = dict(zip((word.decode() for word in words.pieces.strings()), words.counts.tolist(), strict=True))
    first = reference.train_pieces(plain, int(count * train.WORD_SHARE))
    expected = reference.train_pieces(sentences, count, most_words=4, start=first)
    assert train.train_phrases(words, counted(sentences), count, RUNNER) == expected


@given(st.text("aab क", max_size=80), st.integers(0, 40))
def test_stream_merges_are_the_textbooks(text, count):
    stream = np.frombuffer(text.encode(), np.uint8)
    assert train.train_stream(stream, count, RUNNER) == reference.train_stream(text.encode(), count)


@pytest.mark.parametrize(
    "settings", [{"_RARE": 1, "_RARER": 2}, {"_SMALL_INDEX": 0}], ids=["rare pairs", "stale places"]
)
@given(WORDS, st.integers(0, 60))
def test_indexing_the_text_again_changes_no_merge(settings, words, count):
    words = {word: 9**weight for word, weight in words.items()}
    stream = "".join(words).encode()
    with mock.patch.multiple(merge, **settings):
        assert train.train_words(counted(words), count, RUNNER) == reference.train_pieces(words, count)
        assert train.train_stream(Ragged.of([stream]).data, count, RUNNER) == reference.train_stream(stream, count)


@pytest.mark.parametrize("seed", range(40))
def test_merges_are_applied_as_by_the_plain_encoder(seed):
    chance = random.Random(seed)
    rows = [chance.choices(range(3), k=size) for size in (0, 1, 2, 5, 20, 63, 64, 65, 150)]  # two methods meet at 64
    # In a base's table, a merge may come before those of its sides, and two may make the same token.
    merges = {(chance.randrange(6), chance.randrange(6)): chance.randrange(3, 6) for _ in range(20)}
    table = np.array([[*pair, result] for pair, result in merges.items()])
    sequences = Ragged.sized(np.concatenate(rows).astype(np.int32), np.array([len(row) for row in rows]))
    assert as_lists(apply_merges(sequences, table, 2)) == [reference.apply_merges(row, merges) for row in rows]


@given(WORDS, st.lists(st.text("aab कखाि्éè😀😁ঁ", max_size=30), max_size=6), st.integers(0, 60), st.integers(1, 3))
def test_encoding_the_distinct_parts_of_a_text_encodes_the_text(words, rows, count, workers):
    text = Ragged.of(row.encode() for row in [*rows, "".join(words), *words])
    alphabet = Alphabet(text)
    merges, _ = train._learn_in_words(alphabet, counted(words), train.WORD_RULES, count, RUNNER, count)
    expected = apply_merges(alphabet.translate(text), merges, 1)
    assert as_lists(encode_text(text, alphabet, merges, workers)) == as_lists(expected)


def test_counts_have_64_bits():
    counter = PieceCounter()
    for _ in range(3):
        counter.add(*counted({"ab": 2**31, "cd": 2**30, "ef": 7}))
    assert counter.result().counts[0] == 3 * 2**31
    assert train.train_words(counter.result(), 3, RUNNER) == [(97, 98), (99, 100), (101, 102)]


@pytest.mark.parametrize("letters", ["a", "abcdefgh"])
def test_a_huge_word_gives_capped_tokens(letters):
    word = np.random.default_rng(0).choice(np.frombuffer(letters.encode(), np.uint8), 10_000_000).tobytes().decode()
    merges = train.train_words(counted({word: 1}), 300, RUNNER)
    assert merges
    assert max(map(len, MergeVocabulary().extended(merges).tokens)) <= train.MAX_TOKEN_BYTES


def random_lattice(chance):
    """Weighted texts, the names of the tokens, and their lattice. With few letters, many tokens share a position."""
    letters = chance.choice(["a", "aक", "aaaé", "abक😀"])
    symbols = sorted(set(letters))
    counts = {"".join(chance.choices(letters, k=chance.randrange(25))): chance.randint(1, 9) for _ in range(6)}
    strings = ["".join(chance.choices(letters, k=chance.randint(2, 5))) for _ in range(chance.randrange(8))]
    for text in counts:
        starts = chance.choices(range(len(text) + 1), k=chance.randrange(8))
        strings += [text[start : start + chance.randint(2, 12)] for start in starts]
    candidates = [string for string in dict.fromkeys(strings) if len(string) > 1]

    def spelled(texts):
        data = np.array([symbols.index(char) for text in texts for char in text], np.int32)
        return Ragged.sized(data, np.array([len(text) for text in texts], np.int64))

    sizes = np.array([len(symbol.encode()) for symbol in symbols])
    weights = np.array(list(counts.values()))
    found = lattice.Lattice(spelled(counts), weights, sizes, spelled(candidates), chance.randint(1, 3))
    return counts, symbols + candidates, found


@pytest.mark.parametrize("seed", range(40))
def test_the_lattice_finds_every_occurrence(seed):
    counts, names, found = random_lattice(random.Random(seed))
    expected = [
        sum(weight for text, weight in counts.items() for at in range(len(text)) if text.startswith(name, at))
        for name in names
    ]
    assert found.occurrences().tolist() == expected


@pytest.mark.parametrize("seed", range(60))
def test_the_lattice_gives_the_plain_paths_and_losses_as_tokens_die_and_return(seed, monkeypatch):
    chance = random.Random(seed)
    monkeypatch.setattr(lattice, "_BLOCK", chance.choice([1, 30, 1000]))
    counts, names, found = random_lattice(chance)
    alive = np.ones(len(names), bool)
    for _ in range(6):
        costs = {name: len(name.encode()) for name in names if len(name) == 1}
        costs |= {name: 1 for name, live in zip(names, alive, strict=True) if live}
        paths = [reference.shortest_path(text, costs) for text in counts]
        if chance.random() < 0.5:  # it must not need an assessment before it
            segmented = [[names[token] for token in path] for path in as_lists(found.segment(alive))]
            assert segmented == [path for _, path in paths]
        assert found.token_count(alive) == np.dot([cost for cost, _ in paths], list(counts.values()))

        uses, loss = reference.worth(counts, costs)
        worth = found.assess(alive)
        assert worth.uses.tolist() == [uses[name] for name in names]
        assert worth.loss.tolist() == [loss[name] for name in names]
        worth.uses[:] = 0  # a caller may do as it likes with what it gets
        alive[chance.choices(range(len(names)), k=chance.randrange(5))] ^= True


@given(WORDS, st.integers(0, 20))
def test_pruned_tokens_cut_text_by_the_shortest_path(words, count):
    candidates = MergeVocabulary().extended(train.train_words(counted(words), 100, RUNNER)).tokens
    vocabulary = prune.choose_pieces(counted(words), candidates, count, train.PHRASE_RULES, RUNNER)
    tokens = [piece.text for piece in vocabulary.pieces]
    assert len(set(tokens)) == len(tokens) <= count
    assert all(char in tokens or char.isascii() for token in tokens for char in token)
    fewest = prune.token_counter(counted(words).pieces, vocabulary, 2)(len(tokens))
    assert fewest == sum(reference.fewest_tokens(word, set(tokens)) for word in words)


@given(st.dictionaries(st.text(min_size=1, max_size=9), st.integers(1, 4)), st.integers(1, 20), st.integers(1, 99))
def test_the_most_frequent_are_those_of_one_sort_however_they_come(words, limit, byte_limit):
    whole = counted(words)
    ranked = whole.take(np.lexsort((hash_strings(whole.pieces), -whole.counts))[:limit])
    right = ranked.pieces.take(np.flatnonzero(ranked.pieces.offsets[1:] <= byte_limit)).strings()
    for blocks in ([whole], [counted({word: words[word]}) for word in reversed(words)]):
        assert sorted(most_frequent(blocks, limit, byte_limit).pieces.strings()) == sorted(right)


@given(st.lists(st.lists(st.binary(max_size=2) | st.binary(max_size=20))))
def test_runs_add_up_to_the_counts_of_all_their_pieces(batches):
    counter, runs = PieceCounter(), []
    for batch in batches:
        counter.add(Ragged.of(batch))
        runs.append(Run(*counter.take_run()))
    found, counts = Counts({1: runs, 2: runs[:1]}).whole()
    assert dict(zip(found.strings(), counts, strict=True)) == Counter(chain(*batches, *batches[:1] * 2))


def test_a_run_keeps_counts_and_sizes_that_take_several_bytes():
    words = {"x" * size: count for size, count in [(0, 127), (127, 128), (128, 1 << 14), (1 << 14, (1 << 62) + 1)]}
    found, counts = Counts.of(counted(words)).whole()
    assert dict(zip(found.texts(), counts.tolist(), strict=True)) == words
