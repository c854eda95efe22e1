"""An interpolated, modified Kneser-Ney n-gram model of token ids (Chen and Goodman, 1998).

The model predicts each id of a row, and then the row's end. So the probabilities of all rows sum to 1, and the bits
of one text can be compared between tokenizers. The context of a row's first ids is padded with the end's symbol.

The model is never held. N-grams are counted by sorting, for a few last symbols of the context at a time, and only the
counts that the scored rows need are kept. An n-gram is packed into a number, with the oldest symbol first.
"""

from itertools import pairwise, starmap

import numpy as np

from hubtok.engine.arrays import Array, Ragged

ORDER = 4
FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)  # for counts of 1, 2 and more, where a text is too small to estimate them
_KEY_BITS = 64
_AT_ONCE = 1 << 19  # n-grams, unless one symbol is commoner
_MOST_NOTED = 5  # the discounts go by how many n-grams have each count under this


def as_stream(rows: Ragged, vocab_size: int) -> Array:
    """Rows of ids in few bytes, with the symbol `vocab_size` before, between and after them."""
    if len(rows.data) and not 0 <= rows.data.min() <= rows.data.max() < vocab_size:
        raise ValueError(f"Every id must be from 0 to {vocab_size - 1}.")
    return np.insert(rows.data.astype(np.min_scalar_type(vocab_size)), rows.offsets, vocab_size)


def symbol_counts(streams: list[Array], vocab_size: int) -> Array:
    return sum((np.bincount(one, minlength=vocab_size + 1) for one in streams), np.zeros(vocab_size + 1, np.int64))


def _ngrams(stream: Array, lasts: range, length: int, end: int) -> tuple[Array, Array, Array]:
    """The n-grams whose contexts have `length` symbols, and end in one of `lasts`: places, contexts and symbols."""
    places = at = np.flatnonzero((stream[:-1] >= lasts[0]) & (stream[:-1] <= lasts[-1]))
    contexts = np.zeros(len(places), np.uint64)
    for distance in range(length):
        contexts |= np.left_shift(stream[at], distance * end.bit_length(), dtype=np.uint64)
        at = at - (stream[at] != end)
    return places, contexts, stream[places + 1]


def _distinct(keys: Array) -> tuple[Array, Array]:
    """Sort keys in place, and count them: [7, 4, 4] -> [4, 7], [2, 1]."""
    keys.sort()
    edges = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [len(keys) > 0]])).astype(np.uint32)
    return keys[edges[:-1]], np.diff(edges)


class _Level:
    """What training has shown of the scored n-grams of one length."""

    def __init__(self, size: int, bits: int) -> None:
        self._mask = np.uint64((1 << bits) - 1)
        self._having = np.zeros(_MOST_NOTED + 1, np.int64)  # the distinct n-grams of training, by their count
        # For each: its count, its context's, and how many symbols follow that context once, twice and more often.
        self._seen = np.zeros((5, size), np.uint32)

    def note(self, keys: Array, counts: Array, places: Array, asked: Array) -> None:
        """Take in all the sorted n-grams of some contexts, and look up the scored ones that stand at these places."""
        np.add.at(self._having, np.minimum(counts, _MOST_NOTED), 1)
        order = np.argsort(asked)  # a search in order stays in the processor's cache
        places, asked = places[order], asked[order]
        own = np.searchsorted(keys, asked), np.searchsorted(keys, asked, "right")
        alike = np.searchsorted(keys, asked & ~self._mask), np.searchsorted(keys, asked | self._mask, "right")
        before = np.zeros(len(keys) + 1, np.uint32)
        for row, values in enumerate((counts, counts, counts == 1, counts == 2, counts > 2)):
            np.cumsum(values, out=before[1:], dtype=np.uint32)
            first, last = alike if row else own
            self._seen[row, places] = before[last] - before[first]

    def interpolate(self, lower: Array) -> None:
        """Turn the probabilities of the level below into those of this one. An unseen context keeps them."""
        count, total, *followers = self._seen
        discounts = _discounts(self._having.tolist())
        left = sum(discount * number for discount, number in zip(discounts[1:], followers, strict=True))
        np.divide(count - discounts[np.minimum(count, 3)] + left * lower, total, out=lower, where=total > 0)


def _discounts(having: list[int]) -> Array:
    """What is taken from a count of 0, 1, 2 and more. It is estimated from how many n-grams have 1, 2, 3 and 4."""
    if all(having[1:_MOST_NOTED]):
        scale = having[1] / (having[1] + 2 * having[2])
        estimated = [count - (count + 1) * scale * having[count + 1] / having[count] for count in (1, 2, 3)]
        if min(estimated) > 0:
            return np.array([0, *estimated])
    return np.array([0, *FALLBACK_DISCOUNTS])


def probabilities(training: list[Array], scored: Array, vocab_size: int, order: int = ORDER) -> Array:
    """The probability of each symbol of a stream but its first, under a model that is trained on some others.

    Every id gets some probability in every context, whether training holds it or not.

    >>> training = [np.array([3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 2, 3], np.uint8)]
    >>> probabilities(training, training[0][:5], vocab_size=3).round(2).tolist()
    [0.9, 0.55, 0.92, 0.9]
    """
    bits, size = vocab_size.bit_length(), len(scored) - 1
    levels = [_Level(size, bits) for _ in range(order)]
    unigrams = np.zeros(vocab_size + 1, np.int64)
    shares = np.cumsum(symbol_counts(training, vocab_size)) // _AT_ONCE
    for lasts in starmap(range, pairwise([*np.unique(shares, return_index=True)[1].tolist(), vocab_size + 1])):
        parts = (_ngrams(stream, lasts, order - 1, vocab_size)[1:] for stream in training)
        keys, symbols = map(np.concatenate, zip(*parts, strict=True))
        # The longest n-grams count by occurrences. A shorter one counts by the distinct symbols that precede it.
        for length in range(order - 1, 0, -1):
            keys &= np.uint64((1 << length * bits) - 1)
            places, asked, asked_symbols = _ngrams(scored, lasts, length, vocab_size)
            contexts = None
            if (length + 1) * bits > _KEY_BITS:  # so each context stands aside for its rank
                contexts, ranks = np.unique(np.append(keys, asked), return_inverse=True)
                keys, asked = np.split(ranks.astype(np.uint64), [len(keys)])
            keys <<= np.uint64(bits)
            keys |= symbols
            keys, counts = _distinct(keys)
            levels[length].note(keys, counts, places, asked << np.uint64(bits) | asked_symbols)
            symbols = (keys & np.uint64((1 << bits) - 1)).astype(symbols.dtype)
            keys >>= np.uint64(bits)
            keys = keys if contexts is None else contexts[keys]
        unigrams += symbol_counts([symbols], vocab_size)
    levels[0].note(np.arange(vocab_size + 1, dtype=np.uint64), unigrams, np.arange(size), scored[1:].astype(np.uint64))

    result = np.full(size, 1 / (vocab_size + 1))
    for level in levels:
        level.interpolate(result)
    return result
