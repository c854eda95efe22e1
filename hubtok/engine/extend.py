"""Go on merging from where another vocabulary's merges stop.

The new merges start from that vocabulary's own split of each word and run after all of its merges. So each new token is
what its own text becomes, and no old split is undone.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hubtok.engine.alphabet import frequencies
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.hashing import hash_strings
from hubtok.engine.merge import SYMBOL, UNSPELLED, MergeCorpus, learn_merges
from hubtok.engine.train import WORD_RULES, Runner, as_pairs
from hubtok.engine.vocabulary import Pair

MayJoin = Callable[[bytes, bytes], bool]


class Segmentation(NamedTuple):
    """Weighted words as a vocabulary splits them."""

    tokens: Sequence[bytes]  # by id
    words: Ragged  # of ids
    counts: Array


def is_continuation(byte: int) -> bool:
    """Whether a byte of UTF-8 stands inside a character."""
    return byte & 0xC0 == 0x80


def _runs(cut: Segmentation) -> Ragged:
    """Split the words before each token that starts a character. A run of several tokens has a character in pieces."""
    starts_character = np.array([not (token and is_continuation(token[0])) for token in cut.tokens])
    starts = np.flatnonzero(starts_character[cut.words.data])
    return Ragged(cut.words.data, np.append(starts, len(cut.words.data)))


def _spelled_corpus(cut: Segmentation, may_join: MayJoin | None) -> tuple[MergeCorpus, list[bytes]]:
    """The words with one symbol for each run, which is spelled out in front of them. Also each symbol's bytes.

    A character is then joined whole before it joins its neighbours, so no token is spent on parts of two characters.
    A run that may not become a token stays in pieces.
    """
    runs = _runs(cut)
    sizes = np.diff(runs.offsets)
    long = np.flatnonzero(sizes > 1)
    long_runs = runs.take(long)
    as_bytes = Ragged(long_runs.data.view(np.uint8), long_runs.offsets * long_runs.data.itemsize)
    _, firsts, distinct_of_long = np.unique(hash_strings(as_bytes), return_index=True, return_inverse=True)

    spellings = list(cut.tokens)
    symbol_of_distinct = np.full(len(firsts), UNSPELLED, np.int32)
    for number, first in enumerate(firsts):
        ids = long_runs.data[long_runs.offsets[first] : long_runs.offsets[first + 1]]
        text = b"".join(cut.tokens[token] for token in ids)
        if may_join is None or may_join(text, b""):
            symbol_of_distinct[number] = len(spellings)
            spellings.append(text)

    symbol_of_run = np.full(runs.size, UNSPELLED, np.int32)
    symbol_of_run[long] = symbol_of_distinct[distinct_of_long]
    is_spelled = symbol_of_run != UNSPELLED
    heads = runs.offsets[:-1][is_spelled]
    data = cut.words.data.copy()
    data[heads] = symbol_of_run[is_spelled]
    is_kept = ~np.repeat(is_spelled, sizes)
    is_kept[heads] = True
    words = Ragged(data[is_kept], np.append(0, np.cumsum(is_kept))[cut.words.offsets])

    spells = np.arange(len(cut.tokens), len(spellings))
    front = long_runs.take(firsts[symbol_of_distinct != UNSPELLED])
    weights = np.concatenate([frequencies(words, cut.counts, len(spellings))[spells], cut.counts])
    return MergeCorpus(Ragged.joined([front, words]), weights, spells), spellings


def continue_merges(cut: Segmentation, count: int, runner: Runner, may_join: MayJoin | None = None) -> list[Pair]:
    """Learn up to `count` more merges. Each makes the next id after those of `cut.tokens`.

    `may_join` is asked about the bytes of two old tokens, or of a run of them and nothing. A new token may join any.

    >>> words = Ragged(np.array([0, 1, 2, 0, 1], np.int32), np.array([0, 3, 5]))
    >>> cut = Segmentation([b"a", b"b", b"c"], words, np.ones(2, int))
    >>> continue_merges(cut, 2, Runner())
    [(0, 1), (3, 2)]
    >>> continue_merges(cut, 2, Runner(), lambda left, right: b"c" in left + right)
    [(1, 2), (0, 3)]
    """
    corpus, spellings = _spelled_corpus(cut, may_join)
    symbols = np.zeros(len(spellings), SYMBOL)
    symbols["id"] = np.arange(len(spellings))
    symbols["id"][corpus.spells] = UNSPELLED
    symbols["size"] = [len(spelling) for spelling in spellings]
    if may_join:
        corpus = corpus._replace(is_barred=lambda left, right: not may_join(spellings[left], spellings[right]))
    merges, symbols = learn_merges(corpus, symbols, WORD_RULES, count, runner.merging(count))
    return as_pairs(merges, symbols)
