"""The three ways to grow a BPE vocabulary: inside words, across words, and over one byte stream.

Each returns the pairs that it merged, in order, starting from the byte tokens.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hubtok.engine.alphabet import Alphabet
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.counting import Counted, added_up
from hubtok.engine.encode import apply_merges, encode_text
from hubtok.engine.merge import LEFT, RIGHT, MergeCorpus, MergeRules, learn_merges
from hubtok.engine.splitters import Splitter
from hubtok.engine.vocabulary import Pair

MAX_TOKEN_BYTES = 128
MAX_TOKEN_WORDS = 4
WORD_RULES = MergeRules(MAX_TOKEN_BYTES)
PHRASE_RULES = MergeRules(MAX_TOKEN_BYTES, MAX_TOKEN_WORDS)
WORD_SHARE = 0.8  # of a phrase vocabulary's merges, learned inside words first


class Runner(NamedTuple):
    """How training is run: on how many threads, and whom it tells of its progress. Neither changes the result."""

    workers: int = 1
    progress: Callable[[str, int, int], None] = lambda step, done, total: None

    def merging(self, total: int, done_before: int = 0) -> Callable[[int], None]:
        """The function to call with the number of merges that one stage has made."""
        return lambda done: self.progress("Merging", done_before + done, total)


def as_pairs(merges: Array, symbols: Array) -> list[Pair]:
    """Translate rows of (left, right, result) symbols into pairs of token ids."""
    return [(left, right) for left, right in symbols["id"][merges[:, [LEFT, RIGHT]]].tolist()]


def _learn_in_words(
    alphabet: Alphabet, words: Counted, rules: MergeRules, count: int, runner: Runner, total: int
) -> tuple[Array, Array]:
    corpus = MergeCorpus.of(words, alphabet.symbols(), count, runner.workers, alphabet.longer, alphabet.translate)
    return learn_merges(corpus, rules, runner.merging(total))


def train_words(words: Counted, count: int, runner: Runner) -> list[Pair]:
    """Learn up to `count` merges, none across the edge of a word."""
    return as_pairs(*_learn_in_words(Alphabet(words.pieces), words, WORD_RULES, count, runner, count))


def spelling_merges(words: Counted) -> int:
    """The most merges that it can take to make each character of the words one token."""
    return sum(len(spelling) - 1 for spelling in Alphabet(words.pieces).spellings)


def damped(sentences: Counted) -> Counted:
    """Weigh a sentence by the root of its count. Boilerplate that is repeated whole says little about new text."""
    weights = np.rint(4 * np.sqrt(sentences.counts))  # the factor keeps some precision in whole numbers
    return Counted(sentences.pieces, weights.astype(np.int64))


def words_in(sentences: Counted, split: Splitter) -> Counted:
    """Count the words of weighted sentences. Each word takes the weight of its sentence."""
    return added_up(block.cut(split) for block in sentences.blocks())


def train_phrases(words: Counted, sentences: Counted, count: int, runner: Runner) -> list[Pair]:
    """Learn up to `count` merges: first inside words, then anywhere inside a sentence."""
    alphabet = Alphabet(words.pieces, sentences.pieces)
    in_words, symbols = _learn_in_words(alphabet, words, PHRASE_RULES, int(count * WORD_SHARE), runner, count)

    # The published tokenizer runs the first merges over whole sentences, so the second stage starts from just that.
    spelled = alphabet.longer._replace(spellings=apply_merges(alphabet.longer.spellings, in_words, workers=1))
    sequences = Counted(encode_text(sentences.pieces, alphabet, in_words, runner.workers), sentences.counts)
    corpus = MergeCorpus.of(sequences, symbols, count - len(in_words), runner.workers, spelled)
    across_words, symbols = learn_merges(corpus, PHRASE_RULES, runner.merging(count, done_before=len(in_words)))
    return as_pairs(np.concatenate([in_words, across_words]), symbols)


def train_stream(stream: Array, count: int, runner: Runner) -> list[Pair]:
    """Learn up to `count` merges by the textbook algorithm, over one stream of bytes."""
    byte_symbols = Alphabet(Ragged.of([])).symbols()
    whole = Counted(Ragged(stream, np.array([0, len(stream)])), np.ones(1, np.int64))
    corpus = MergeCorpus.of(whole, byte_symbols, count, runner.workers)
    merges, symbols = learn_merges(corpus, MergeRules(first_seen_wins=True), runner.merging(count))
    return as_pairs(merges, symbols)
