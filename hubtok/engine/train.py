"""The three ways to grow a BPE vocabulary: inside words, across words, and over one byte stream."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hubtok.counting import Counted, PieceCounter
from hubtok.engine.alphabet import Alphabet, frequencies
from hubtok.engine.encode import apply_merges
from hubtok.engine.merge import Corpus, Rules, learn_merges
from hubtok.engine.split import Splitter
from hubtok.native import Array, Ragged

MAX_TOKEN_BYTES = 128
MAX_TOKEN_WORDS = 4
RULES = Rules(MAX_TOKEN_BYTES, MAX_TOKEN_WORDS)
WORD_SHARE = 0.8  # of a phrase vocabulary's merges, learned inside words first

Merges = list[tuple[int, int]]


class Effort(NamedTuple):
    workers: int = 1
    progress: Callable[[str, int, int], None] = lambda step, done, total: None


def token_bytes(merges: Merges) -> list[bytes]:
    tokens = [bytes([byte]) for byte in range(256)]
    for left, right in merges:
        tokens.append(tokens[left] + tokens[right])
    return tokens


def _as_ids(merges: Array, symbols: Array) -> Merges:
    return [(left, right) for left, right in symbols["id"][merges[:, :2]].tolist()]


def _corpus(alphabet: Alphabet, sequences: Ragged, weights: Array, symbols: int) -> Corpus:
    """Weigh the characters in front of `sequences` by how often they stand alone in the rest."""
    spelled = len(alphabet.longer)
    uses = frequencies(Ragged(sequences.data, sequences.offsets[spelled:]), weights, symbols)
    return Corpus(sequences, np.concatenate([uses[alphabet.longer], weights]), alphabet.longer)


def _learn_words(
    alphabet: Alphabet, words: Counted, rules: Rules, count: int, report: Callable[[int], None]
) -> tuple[Array, Array]:
    symbols = alphabet.symbols()
    corpus = _corpus(alphabet, alphabet.translate(words.pieces, spelled_first=True), words.counts, len(symbols))
    return learn_merges(corpus, symbols, rules, count, report)


def train_words(words: Counted, count: int, effort: Effort) -> Merges:
    """Up to `count` merges, none across the edge of a word."""
    learned = _learn_words(
        Alphabet(words.pieces),
        words,
        Rules(MAX_TOKEN_BYTES),
        count,
        lambda done: effort.progress("Merging", done, count),
    )
    return _as_ids(*learned)


def damped(sentences: Counted) -> Counted:
    """Weigh a sentence by the root of its count. Boilerplate that is repeated whole says little about new text."""
    return Counted(sentences.pieces, np.rint(4 * np.sqrt(sentences.counts)).astype(np.int64))


def words_in(sentences: Counted, split: Splitter) -> Counted:
    counter = PieceCounter()
    for first, last in sentences.pieces.parts(len(sentences.pieces.data) // (4 << 20) + 1):
        some = sentences.pieces.take(np.arange(first, last))
        words = split(some)
        counter.add(words, sentences.counts[first + np.searchsorted(some.offsets, words.offsets[:-1], "right") - 1])
    return counter.result()


def train_phrases(words: Counted, sentences: Counted, count: int, effort: Effort) -> Merges:
    """Up to `count` merges: first inside words, then anywhere inside a sentence."""
    alphabet = Alphabet(words.pieces, sentences.pieces)
    first, symbols = _learn_words(
        alphabet, words, RULES, int(count * WORD_SHARE), lambda done: effort.progress("Merging", done, count)
    )
    # The published tokenizer runs the first merges over whole sentences, so the second stage starts from just that.
    sequences = apply_merges(alphabet.translate(sentences.pieces, spelled_first=True), first, effort.workers)
    second, symbols = learn_merges(
        _corpus(alphabet, sequences, sentences.counts, len(symbols)),
        symbols,
        RULES,
        count - len(first),
        lambda done: effort.progress("Merging", len(first) + done, count),
    )
    return _as_ids(np.concatenate([first, second]), symbols)


def train_stream(stream: Array, count: int, effort: Effort) -> Merges:
    """Up to `count` merges of the textbook algorithm, over one stream of bytes."""
    corpus = Corpus(Ragged(stream.astype(np.int32), np.array([0, len(stream)])), np.ones(1, np.int64), np.zeros(0))
    symbols, rules = Alphabet(Ragged.of([])).symbols(), Rules(first_seen_wins=True)
    return _as_ids(*learn_merges(corpus, symbols, rules, count, lambda done: effort.progress("Merging", done, count)))
