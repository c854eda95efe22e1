"""Cut an Arrow array of strings by the size of its text, which can be far more than the size of its buffers."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hubtok.corpus.streams import BLOCK_BYTES
from hubtok.native import Array

_OFFSET_TYPES = {pa.string(): np.int32, pa.binary(): np.int32, pa.large_string(): np.int64, pa.large_binary(): np.int64}
_VIEW = np.dtype([("size", "i4"), ("place", "V12")])


def _sizes(texts: pa.Array) -> Array:
    """The bytes in each string of an array that is not empty. A null may have any size."""
    start = texts.offset
    end = start + len(texts)
    if pa.types.is_dictionary(texts.type) and len(texts.dictionary) > 0:
        entry_sizes: Array = _sizes(texts.dictionary)[texts.indices.fill_null(0).to_numpy()]
        return entry_sizes
    if texts.type in _OFFSET_TYPES:
        offsets = np.frombuffer(texts.buffers()[1], _OFFSET_TYPES[texts.type], end + 1)
        return np.diff(offsets[start:])
    if texts.type in (pa.string_view(), pa.binary_view()):
        views = np.frombuffer(texts.buffers()[1], _VIEW, end)
        view_sizes: Array = views["size"][start:]
        return view_sizes.clip(min=0)
    return np.full(len(texts), texts.nbytes // len(texts))


def in_slices(texts: pa.Array) -> Iterator[pa.Array]:
    """The texts in slices of about `BLOCK_BYTES`.

    A dictionary or a view stores a repeated string once, so only a slice of one may be spelled out at a time.
    """
    if len(texts) == 0:
        return
    ends = np.cumsum(_sizes(texts) + 1, dtype=np.int64)  # an empty row costs something too
    start = 0
    while start < len(texts):
        bytes_before = ends[start - 1] if start else 0
        last = int(np.searchsorted(ends, bytes_before + BLOCK_BYTES))
        yield texts.slice(start, last + 1 - start)
        start = last + 1
