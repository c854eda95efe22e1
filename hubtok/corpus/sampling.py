"""Choose rows by their hash, so that the choice depends on neither their order nor how they were sharded."""

import numpy as np

from hubtok.corpus.limits import truncated
from hubtok.native import Ragged, hash_strings

_BUCKETS = 1_000_000


def split_heldout(rows: Ragged, percent: float) -> tuple[Ragged, Ragged]:
    """Split a batch into the rows to train on and the held-out share. Equal rows fall on the same side."""
    buckets = hash_strings(rows) % np.uint64(_BUCKETS)
    is_heldout = buckets < round(percent / 100 * _BUCKETS)
    return rows.take(np.flatnonzero(~is_heldout)), rows.take(np.flatnonzero(is_heldout))


class Sampler:
    """Keeps the rows of lowest hash, up to and including the one that reaches `size` bytes.

    A sample of samples is therefore the sample of the whole.
    """

    def __init__(self, size: int) -> None:
        """Start with no rows. A `size` of 0 keeps none."""
        self._size = size
        self._batches = [Ragged.of([])]
        self._highest_hash = ~np.uint64(0)  # a row with a higher one cannot be in the sample

    def add(self, rows: Ragged) -> None:
        """Offer a batch of rows."""
        if not self._size:
            return
        candidates = np.flatnonzero(hash_strings(rows) <= self._highest_hash)
        self._batches.append(rows.take(candidates))
        if sum(len(batch.data) for batch in self._batches) > 2 * self._size:
            sample = self.result()
            self._batches = [sample]
            self._highest_hash = hash_strings(sample)[-1]

    def result(self) -> Ragged:
        """The sample, in order of hash. Its last row is whole, so it may run past the size."""
        rows = Ragged.joined(self._batches)
        order = np.argsort(hash_strings(rows), kind="stable")
        sizes = np.diff(rows.offsets)[order]
        starts = np.cumsum(sizes) - sizes
        return rows.take(order[starts < self._size])


def sample_strings(sample: Ragged, size: int) -> list[str]:
    """A sampler's result as strings, with the last row cut so that they hold at most `size` bytes."""
    rows = sample.strings()
    if rows:
        last_start = int(sample.offsets[-2])
        rows[-1] = truncated(rows[-1], size - last_start)
    return [row.decode() for row in rows if row]
