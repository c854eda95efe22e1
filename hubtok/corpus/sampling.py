"""Choose a sample to measure on. The choice depends on the text alone."""

import math
from collections import Counter
from itertools import count
from typing import NamedTuple

import numpy as np

from hubtok.corpus.limits import truncated
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.hashing import hash_strings

LONGEST_MEASURED_BYTES = 1 << 20
_PART_BYTES = 1 << 18
_LONGEST_CHARACTER = 4  # in bytes
_HEAVY_SHARE = 0.01  # of a sample's bytes


class KeyedRows(NamedTuple):
    """Rows, each with the random key that decides whether it is in the sample."""

    rows: Ragged
    keys: Array

    @classmethod
    def empty(cls) -> "KeyedRows":
        return cls(Ragged.of([]), np.zeros(0, np.uint64))

    def take(self, indices: Array) -> "KeyedRows":
        return KeyedRows(self.rows.take(indices), self.keys[indices])


class RandomKeys:
    """Gives each row of a shard a pseudo-random number, from its position and from the shard's first row.

    The copies of a repeated row draw separately, so the row weighs in a sample what it does in the text.
    """

    def __init__(self) -> None:
        self._seed: np.uint64 | None = None
        self._assigned = 0

    def assign(self, rows: Ragged) -> KeyedRows:
        """Give numbers to the shard's next rows."""
        if not rows.size:
            return KeyedRows.empty()
        if self._seed is None:
            self._seed = hash_strings(rows.take(np.arange(1)))[0]
        positions = np.arange(self._assigned, self._assigned + rows.size, dtype=np.uint64) + self._seed
        self._assigned += rows.size
        as_strings = Ragged(positions.astype("<u8").view(np.uint8), 8 * np.arange(rows.size + 1))
        return KeyedRows(rows, hash_strings(as_strings))


class Sampler:
    """Keeps the rows with the lowest numbers, up to and including the one that reaches `size` bytes.

    A sample of samples is therefore the sample of the whole.
    """

    def __init__(self, size: int) -> None:
        """Start with no rows. A `size` of 0 keeps none."""
        self._size = size
        self._batches = [KeyedRows.empty()]
        self._highest_key = ~np.uint64(0)  # a row with a higher one cannot be in the sample

    def add(self, keyed: KeyedRows) -> None:
        if not self._size:
            return
        self._batches.append(keyed.take(np.flatnonzero(keyed.keys <= self._highest_key)))
        if sum(len(batch.rows.data) for batch in self._batches) > 2 * self._size:
            sample = self.result()
            self._batches = [sample]
            self._highest_key = sample.keys[-1]

    def result(self) -> KeyedRows:
        """The sample, in order of number. Its last row is whole, so it may run past the size."""
        rows = Ragged.joined([batch.rows for batch in self._batches])
        keys = np.concatenate([batch.keys for batch in self._batches])
        order = np.argsort(keys, kind="stable")
        sizes = np.diff(rows.offsets)[order]
        starts = np.cumsum(sizes) - sizes
        return KeyedRows(rows, keys).take(order[starts < self._size])


def sample_strings(sample: Ragged, size: int) -> list[str]:
    """A sampler's result as strings, with the last row cut short so that they hold at most `size` bytes."""
    if rows := sample.strings():
        last_start = int(sample.offsets[-2])
        rows[-1] = truncated(rows[-1], size - last_start)
    return [row.decode() for row in rows if row]


def measurable_parts(row: str) -> list[str]:
    """A row, or if it is very long, its parts. Encoding takes hundreds of times a row's size in memory.

    A part ends after a line or before a blank, if its second half has either.
    """
    if _LONGEST_CHARACTER * len(row) <= LONGEST_MEASURED_BYTES:
        return [row]
    data = row.encode()
    if len(data) <= LONGEST_MEASURED_BYTES:
        return [row]
    parts = []
    start = 0
    while len(data) - start > _PART_BYTES:
        part = truncated(data[start : start + _PART_BYTES], _PART_BYTES)
        after_line = part.rfind(b"\n", len(part) // 2) + 1
        before_blank = part.rfind(b" ", len(part) // 2)
        if after_line > 0:
            part = part[:after_line]
        elif before_blank > 0:
            part = part[:before_blank]
        parts.append(part.decode())
        start += len(part)
    return [*parts, data[start:].decode()]


def thinned(rows: list[str], heldout_percent: float) -> list[str]:
    """A sample of a held-out share, with each much repeated row cut back to its weight in the whole text.

    A share of 2% takes 2% of the distinct rows, but every copy of those. So a footer that falls in it would weigh fifty
    times what it does in the text. Such a row keeps 2% of its copies.
    """
    share = heldout_percent / 100
    heavy = _HEAVY_SHARE * sum(map(len, rows))
    quota = {
        row: math.ceil(copies * share)
        for row, copies in Counter(rows).items()
        if copies * share > 1 and copies * len(row) > heavy
    }
    copies_seen = {row: count() for row in quota}
    return [row for row in rows if row not in quota or next(copies_seen[row]) < quota[row]]
