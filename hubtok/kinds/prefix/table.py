"""The table itself, in NumPy alone: a training script that builds it should not wait for a compiler."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hubtok.errors import InputError

TokenBytes = Sequence[bytes | None]  # by id; None for a special token or a hole
_ID_BITS = 26


def prefix_table(tokens: TokenBytes, rows: int, bucket: int = 0, buckets: int = 1) -> NDArray[Any]:
    """Walk all tokens down a trie together, a byte at a time. One that is alone on its node can learn no more.

    A bucket holds the one-byte tokens and those whose second byte is its number, modulo `buckets`. So it holds its
    tokens' prefixes too, and the maximum over all buckets is the whole table.
    """
    if rows < len(tokens):
        raise InputError(
            f"A vocab_size of {rows:,} is too small: the tokenizer has {len(tokens):,} ids. Use that or more."
        )
    if not 0 <= bucket < buckets:
        raise InputError(
            f"There is no bucket {bucket} among {buckets}. Buckets are numbered from 0, and there must be one."
        )
    filled = [token or b"" for token in tokens]
    data, sizes = (
        np.frombuffer(b"".join(filled) + b"\0\0", np.uint8),
        np.fromiter(map(len, filled), np.int64, len(filled)),
    )
    starts, table = np.cumsum(sizes) - sizes, np.full(rows, -1, np.int64)
    ids = np.flatnonzero((sizes == 1) | ((sizes > 1) & (data[starts + 1].astype(np.int64) % buckets == bucket)))
    nodes, depth = np.zeros(len(ids), np.int64), 0
    while len(ids):
        packed = np.sort((nodes << 8 | data[starts[ids] + depth]) << _ID_BITS | ids)
        ids, depth = packed & ((1 << _ID_BITS) - 1), depth + 1
        nodes = np.cumsum(np.diff(packed >> _ID_BITS, prepend=-1) != 0)
        ends = sizes[ids] == depth
        owners = np.full(nodes[-1] + 1, rows)
        np.minimum.at(owners, nodes[ends], ids[ends])
        ids, nodes = ids[~ends], nodes[~ends]
        owned = owners[nodes] < rows
        table[ids[owned]] = owners[nodes[owned]]
        shared = np.bincount(nodes)[nodes] > 1
        ids, nodes = ids[shared], nodes[shared]
    return table


def chain_depths(table: NDArray[Any]) -> NDArray[Any]:
    """For each row, how many prefixes follow one another from it."""
    depths, rows, above = np.zeros(len(table), np.int64), np.arange(len(table)), table
    while len(rows := rows[above >= 0]):
        depths[rows] += 1
        above = table[above[above >= 0]]
    return depths
