"""The table itself, in NumPy alone: a training script that builds it should not wait for a compiler."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hubtok.errors import InputError

TokenBytes = Sequence[bytes | None]  # by id; None for a special token or a hole
IdTable = NDArray[np.int64]

NO_PREFIX = -1
_ID_BITS = 26
_ID_MASK = (1 << _ID_BITS) - 1


def _check_arguments(tokens: TokenBytes, rows: int, bucket: int, buckets: int) -> None:
    if rows < len(tokens):
        raise InputError(
            f"A vocab_size of {rows:,} is too small: the tokenizer has {len(tokens):,} ids. Use that or more."
        )
    if not 0 <= bucket < buckets:
        raise InputError(
            f"There is no bucket {bucket} among {buckets}. Buckets are numbered from 0, and there must be one."
        )


def prefix_table(tokens: TokenBytes, rows: int, bucket: int = 0, buckets: int = 1) -> IdTable:
    """For each token, the id of its longest proper prefix that is also a token, or -1.

    >>> prefix_table([b"a", b"abc", b"ab", b"b"], rows=5).tolist()
    [-1, 2, 0, -1, -1]

    All tokens walk down a trie together, a byte at a time. A token that ends on a node is a prefix of all the tokens
    that pass through that node, and a deeper such token replaces a shallower one.

    A bucket holds the one-byte tokens and those whose second byte is its number, modulo `buckets`. So it holds its
    tokens' prefixes too, and the maximum over all buckets is the whole table.
    """
    _check_arguments(tokens, rows, bucket, buckets)
    filled = [token or b"" for token in tokens]
    data = np.frombuffer(b"".join(filled) + b"\0\0", np.uint8)  # the padding gives every token a second byte to read
    sizes = np.fromiter(map(len, filled), np.int64, len(filled))
    starts = np.cumsum(sizes) - sizes
    second_bytes = data[starts + 1].astype(np.int64)
    in_bucket = (sizes == 1) | ((sizes > 1) & (second_bytes % buckets == bucket))

    table = np.full(rows, NO_PREFIX, np.int64)
    ids = np.flatnonzero(in_bucket)  # the tokens that are still walking
    nodes = np.zeros(len(ids), np.int64)  # where each one is
    depth = 0
    while len(ids):
        # Take one step. Tokens that were on one node and have the same next byte get the same new node.
        edges = nodes << 8 | data[starts[ids] + depth]
        packed = np.sort(edges << _ID_BITS | ids)
        ids = packed & _ID_MASK
        nodes = np.cumsum(np.diff(packed >> _ID_BITS, prepend=-1) != 0)
        depth += 1

        # The lowest id that ends on a node owns it, and is the longest prefix so far of the tokens that go on.
        ends_here = sizes[ids] == depth
        owners = np.full(nodes[-1] + 1, rows)
        np.minimum.at(owners, nodes[ends_here], ids[ends_here])
        ids = ids[~ends_here]
        nodes = nodes[~ends_here]
        has_owner = owners[nodes] < rows
        table[ids[has_owner]] = owners[nodes[has_owner]]

        # A token that is alone on its node can meet no longer prefix.
        in_company = np.bincount(nodes)[nodes] > 1
        ids = ids[in_company]
        nodes = nodes[in_company]
    return table


def chain_depths(table: IdTable) -> IdTable:
    """For each row, how many prefixes follow one another from it.

    >>> chain_depths(np.array([-1, 2, 0])).tolist()
    [0, 2, 1]
    """
    depths = np.zeros(len(table), np.int64)
    rows = np.arange(len(table))
    prefixes = table  # of each of the rows, the prefix that its chain has reached
    while len(rows):
        goes_on = prefixes != NO_PREFIX
        rows = rows[goes_on]
        depths[rows] += 1
        prefixes = table[prefixes[goes_on]]
    return depths
