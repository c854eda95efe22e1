"""The limits of `max_rows` and `max_bytes`."""

from typing import NamedTuple

import numpy as np

from hubtok.corpus.account import Amount
from hubtok.engine.arrays import Ragged
from hubtok.recipe.schema import Source

UNLIMITED = 1 << 62


class Limit(NamedTuple):
    """How much may still be read. Empty rows do not count."""

    rows: int = UNLIMITED
    bytes: int = UNLIMITED

    @classmethod
    def of(cls, source: Source) -> "Limit":
        return cls(source.max_rows or UNLIMITED, int(source.max_bytes or UNLIMITED))

    def after(self, used: Amount) -> "Limit":
        """What is left once `used` has been read."""
        rows = UNLIMITED if self.rows == UNLIMITED else self.rows - used.rows
        size = UNLIMITED if self.bytes == UNLIMITED else self.bytes - used.bytes
        return Limit(rows, size)

    def is_reached_by(self, used: Amount) -> bool:
        return used.rows >= self.rows or used.bytes >= self.bytes

    def shards_likely_to_fit(self, largest: Amount) -> int:
        """How many shards fit if each is twice the largest so far. None is taken to fit until one has text."""
        if not largest.rows or not largest.bytes:
            return 0
        return min(self.rows // (2 * largest.rows), self.bytes // (2 * largest.bytes))


NO_LIMIT = Limit()


def truncated(row: bytes, size: int) -> bytes:
    """At most the first `size` bytes of a row, ending at a whole character."""
    return row[:size].decode("utf-8", "ignore").encode()


def up_to(batch: Ragged, limit: Limit) -> Ragged:
    """The start of a batch that reaches the limit."""
    filled = np.flatnonzero(np.diff(batch.offsets))
    last_by_rows = filled[: limit.rows][-1]
    last_by_bytes = np.searchsorted(batch.offsets, limit.bytes) - 1
    last = min(last_by_rows, last_by_bytes)
    rows = batch.take(np.arange(last + 1)).strings()
    rows[-1] = truncated(rows[-1], limit.bytes - int(batch.offsets[last]))
    return Ragged.of(rows)
