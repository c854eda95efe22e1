"""Which rows a `heldout` share takes. A hash of the text decides, so equal rows fall on the same side."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hubtok.corpus.files import expanded_size
from hubtok.corpus.limits import UNLIMITED, truncated
from hubtok.corpus.plan import Part
from hubtok.corpus.read.batches import BLOCK_BYTES
from hubtok.corpus.read.streams import LINE_FEED
from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.hashing import hash_strings

_BUCKETS = 1_000_000
_LARGE_PART = 128  # a row or a file is a large part of its source if it is about one in so many of its bytes
_FEW_DOCUMENTS = 2000  # so few may be a language each
_LARGE_DOCUMENT = 1 << 16
_LONGEST_LINE = 2048  # bytes
_LEAST_EXPECTED = 0.5  # rows in the share of a file, for it to give one


class Passages(NamedTuple):
    """Some rows, with the large ones split into lines."""

    text: Ragged
    rows: Array  # the row that each is from
    is_heldout: Array

    def training(self) -> Ragged:
        """The rows, less what is held out."""
        kept = np.flatnonzero(~self.is_heldout)
        text = self.text.take(kept)
        firsts = np.flatnonzero(np.diff(self.rows[kept], prepend=-1))
        return Ragged(text.data, np.append(text.offsets[firsts], len(text.data)))

    def heldout(self) -> Ragged:
        return self.text.take(np.flatnonzero(self.is_heldout))


def _breaks_in_line(data: bytes, start: int, end: int) -> Iterator[int]:
    """Where to split a long line: before a space, or failing that between two characters."""
    while end - start > _LONGEST_LINE:
        space = data.rfind(b" ", start + 1, start + _LONGEST_LINE)
        start = space if space > 0 else start + len(truncated(data[start : start + _LONGEST_LINE], _LONGEST_LINE))
        yield start


def _in_lines(rows: Ragged, is_large: Array) -> Ragged:
    """The rows, with each large one split after its line ends."""
    data = rows.data

    def in_large_rows(places: Array) -> Array:
        inside: Array = places[is_large[np.searchsorted(rows.offsets, places, "right") - 1]]
        return inside

    after_line = np.flatnonzero(data[:-1] == LINE_FEED) + 1
    offsets = np.union1d(rows.offsets, in_large_rows(after_line[data[after_line] != LINE_FEED]))
    starts = in_large_rows(offsets[:-1][np.diff(offsets) > _LONGEST_LINE])
    ends = offsets[np.searchsorted(offsets, starts) + 1]
    text = data.tobytes() if len(starts) else b""
    breaks = [at for line in zip(starts.tolist(), ends.tolist(), strict=True) for at in _breaks_in_line(text, *line)]
    return Ragged(data, np.union1d(offsets, np.array(breaks, np.int64)))


class Share(NamedTuple):
    """A held-out share of one source."""

    percent: float = 0
    large_row: int = UNLIMITED  # a row of this size gives some of its lines, and never all
    large_file: int = UNLIMITED  # a file of this size gives some of its rows, and never all

    @classmethod
    def of(cls, percent: float, parts: list[Part]) -> "Share":
        """The share of a source that has these files. Its bounds move only when the source doubles."""
        if not percent:
            return cls()
        large = 1 << (sum(expanded_size(part.file) for part in parts) // _LARGE_PART).bit_length()
        documents = sum(part.layout.format == "documents" for part in parts)
        if 2 * documents <= len(parts):
            return cls(percent, large, large)
        return cls(percent, 0 if documents <= _FEW_DOCUMENTS else min(large, _LARGE_DOCUMENT), large)

    def must_give_some(self, part: Part) -> bool:
        """Whether a file is a large part of its source, and yet so small that the hash may take none or all of it."""
        return self.large_file <= expanded_size(part.file) <= BLOCK_BYTES and part.among == 1

    def divide(self, rows: Ragged, must_give_some: bool = False) -> Passages:
        """Mark the share in some rows, none of which is empty. With `must_give_some`, they are those of such a file."""
        if not self.percent or not rows.size:
            return Passages(rows, np.arange(rows.size), np.zeros(rows.size, bool))
        is_large = np.diff(rows.offsets) >= self.large_row
        text = _in_lines(rows, is_large) if is_large.any() else rows
        row_numbers = np.searchsorted(rows.offsets, text.offsets[:-1], "right") - 1
        buckets = (hash_strings(text) % np.uint64(_BUCKETS)).astype(np.int64)
        bound = round(self.percent / 100 * _BUCKETS)
        if must_give_some and len(np.unique(buckets)) * self.percent / 100 >= _LEAST_EXPECTED:
            bound = max(bound, buckets.min() + 1)
        is_heldout = buckets < bound
        if text.size > rows.size:
            firsts = np.flatnonzero(np.diff(row_numbers, prepend=-1))
            is_only_line = np.diff(firsts, append=text.size) == 1
            is_heldout &= is_only_line[row_numbers] | (buckets < np.maximum.reduceat(buckets, firsts)[row_numbers])
        if must_give_some and buckets.min() < buckets.max():
            is_heldout &= buckets < buckets.max()
        return Passages(text, row_numbers, is_heldout)
