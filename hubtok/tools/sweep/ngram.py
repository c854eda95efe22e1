"""An interpolated, modified Kneser-Ney n-gram model of token ids (Chen and Goodman, 1998).

The model predicts each id of a row, and then the row's end. So the probabilities of all rows sum to 1, and the bits
of one text can be compared between tokenizers. The context of a row's first ids is padded with a start symbol.

An n-gram is packed into a number, a field of bits for each symbol and the oldest first, and is counted by sorting.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hubtok.engine.arrays import Ragged

ORDER = 4
FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)  # for counts of 1, 2 and more, where a text is too small to estimate them
_KEY_BITS = 64

Integers = NDArray[np.integer[Any]]
Keys = NDArray[np.uint64]
Symbols = NDArray[np.uint32]
Floats = NDArray[np.float64]


class _Counts(NamedTuple):
    """Distinct n-grams in order, each as its context and its last symbol, and the count of each."""

    contexts: Keys
    symbols: Symbols
    counts: Integers


class _Level(NamedTuple):
    """What the model keeps of the n-grams of one length."""

    contexts: Keys  # distinct, and in order
    backoffs: Floats  # for each context, the share of probability that it leaves to the level below
    ngrams: Keys  # in order; each is the place of its context in `contexts`, and then its last symbol
    shares: Floats  # for each n-gram, its discounted count over the count of its context


class KneserNey:
    """A model that is trained on `training`, whose ids are from 0 to `vocab_size` - 1.

    Every such id gets some probability in every context, whether training holds it or not.

    >>> def rows(*ids):
    ...     return Ragged.sized(np.concatenate(ids), np.array([len(row) for row in ids]))
    >>> model = KneserNey(rows([0, 1, 2], [0, 1, 2], [0, 2]), vocab_size=3)
    >>> round(model.bits(rows([0, 1, 2])), 2), round(model.bits(rows([2, 1, 0])), 2)
    (1.29, 14.08)
    """

    def __init__(self, training: Ragged, vocab_size: int, order: int = ORDER) -> None:
        self._vocab_size = vocab_size
        self._order = order
        self._end = vocab_size
        self._start = vocab_size + 1
        self._bits = self._start.bit_length()
        if order < 1 or (order - 1) * self._bits > _KEY_BITS:
            raise ValueError(f"A model of {vocab_size:,} tokens cannot have the order {order}.")

        # The longest n-grams count by occurrences. A shorter one counts by the distinct symbols that precede it.
        self._levels: list[_Level] = []  # the shortest first
        contexts, symbols = self._events(training)
        for length in range(order, 0, -1):
            contexts = self._newest(contexts, length - 1)
            counted = self._count(contexts, symbols, length)
            contexts = counted.contexts
            symbols = counted.symbols
            self._levels.insert(0, self._level(counted))

    def probabilities(self, rows: Ragged) -> Floats:
        """The probability of each id of the first row, then of that row's end, and so on for the other rows."""
        contexts, symbols = self._events(rows)
        probabilities = np.full(len(symbols), 1 / (self._vocab_size + 1))
        for context_length, level in enumerate(self._levels):
            context_at, seen = _find(level.contexts, self._newest(contexts, context_length))
            ngram_at, found = _find(level.ngrams, self._joined(context_at.astype(np.uint64), symbols))
            shares = np.where(found, level.shares[ngram_at], 0.0)
            probabilities = np.where(seen, shares + level.backoffs[context_at] * probabilities, probabilities)
        return probabilities

    def bits(self, rows: Ragged) -> float:
        """How many bits the model needs for the rows, with their ends."""
        return float(-np.log2(self.probabilities(rows)).sum())

    def _events(self, rows: Ragged) -> tuple[Keys, Symbols]:
        """The longest context of each symbol that is to be predicted, and the symbols."""
        if len(rows.data) and not 0 <= rows.data.min() <= rows.data.max() < self._vocab_size:
            raise ValueError(f"Every id must be from 0 to {self._vocab_size - 1}.")
        symbols = np.insert(rows.data.astype(np.uint32), rows.offsets[1:], self._end)
        row_starts = rows.offsets[:-1] + np.arange(rows.size)

        contexts = np.zeros(len(symbols), np.uint64)
        earlier = symbols
        for distance in range(self._order - 1):
            earlier = np.roll(earlier, 1)
            earlier[row_starts] = self._start
            contexts |= np.left_shift(earlier, distance * self._bits, dtype=np.uint64)
        return contexts, symbols

    def _joined(self, contexts: Keys, symbols: Symbols) -> Keys:
        """Pack a symbol after each context."""
        joined = contexts << np.uint64(self._bits)
        joined |= symbols
        return joined

    def _newest(self, packed: Keys, count: int) -> Keys:
        """Keep only the last `count` symbols of each packed n-gram."""
        return packed & np.uint64((1 << count * self._bits) - 1)

    def _count(self, contexts: Keys, symbols: Symbols, length: int) -> _Counts:
        """Count the distinct n-grams, each of which has `length` symbols."""
        if length * self._bits <= _KEY_BITS:
            return self._count_packed(contexts, symbols)
        # A context and a symbol do not fit one key, so each context stands aside for its rank.
        distinct, ranks = np.unique(contexts, return_inverse=True)
        counted = self._count_packed(ranks.astype(np.uint64), symbols)
        return counted._replace(contexts=distinct[counted.contexts])

    def _count_packed(self, contexts: Keys, symbols: Symbols) -> _Counts:
        keys = self._joined(contexts, symbols)
        keys.sort()
        starts, counts = _runs(keys)
        distinct = keys[starts]
        return _Counts(distinct >> np.uint64(self._bits), self._newest(distinct, 1).astype(np.uint32), counts)

    def _level(self, counted: _Counts) -> _Level:
        """Discount the counts, and leave what that takes from each context to the level below."""
        starts, sizes = _runs(counted.contexts)
        context_at = np.repeat(np.arange(len(starts)), sizes)
        taken = _discounts(counted.counts)
        totals = np.bincount(context_at, counted.counts)
        backoffs = np.bincount(context_at, taken) / totals
        shares = (counted.counts - taken) / totals[context_at]
        ngrams = self._joined(context_at.astype(np.uint64), counted.symbols)
        return _Level(counted.contexts[starts], backoffs, ngrams, shares)


def _runs(keys: Keys) -> tuple[Integers, Integers]:
    """Where each run of equal keys starts, and its length: [4, 4, 7] -> [0, 2], [2, 1]."""
    is_first = np.ones(len(keys), np.bool_)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    starts = np.flatnonzero(is_first)
    return starts, np.diff(starts, append=len(keys))


def _discounts(counts: Integers) -> Floats:
    """What is taken from each count. It is estimated from how many n-grams have a count of 1, 2, 3 and 4."""
    capped = np.minimum(counts, 5)
    having = np.bincount(capped, minlength=5).tolist()
    discounts = list(FALLBACK_DISCOUNTS)
    if all(having[1:5]):
        scale = having[1] / (having[1] + 2 * having[2])
        estimated = [count - (count + 1) * scale * having[count + 1] / having[count] for count in (1, 2, 3)]
        if min(estimated) > 0:
            discounts = estimated
    once, twice, more = discounts
    return np.array([0.0, once, twice, more, more, more])[capped]


def _find(table: Keys, keys: Keys) -> tuple[Integers, NDArray[np.bool_]]:
    """The place of each key in a sorted table, and whether it is there. A key that is not there gets some place."""
    order = np.argsort(keys)  # a search in order stays in the processor's cache
    places = np.empty(len(keys), np.int64)
    places[order] = np.minimum(np.searchsorted(table, keys[order]), len(table) - 1)
    return places, table[places] == keys
