"""Apply merges to sequences of symbols, as a stock BPE model does: the earliest merge first, left to right."""

import heapq
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from hubtok.native import Array, Ragged, allocating_kernel, empty_keys, find_slot, inlined

_GONE = -1


class _Ranks(NamedTuple):
    keys: Array  # (left << 32 | right), for `find_slot`
    ranks: Array  # by slot; -1 where empty
    merges: Array


@inlined
def _rank(table: _Ranks, left: int, right: int) -> Any:
    return table.ranks[find_slot(table.keys, np.int64(left) << 32 | right)]  # type: ignore[arg-type]


@allocating_kernel
def _fill(table: _Ranks) -> None:
    for rank in range(len(table.merges)):
        key = table.merges[rank, 0] << 32 | table.merges[rank, 1]
        slot = find_slot(table.keys, key)
        table.keys[slot], table.ranks[slot] = key, rank


@allocating_kernel
def _merge_in_place(symbols: Array, table: _Ranks) -> int:
    """Merge one sequence, leaving `_GONE` in the cells that were absorbed. Returns how many symbols remain."""
    size = remaining = len(symbols)
    after, before = np.arange(1, size + 1), np.arange(-1, size)
    heap: list[Any] = [0][:0]  # rank << 32 | place
    for at in range(size - 1):
        rank = _rank(table, symbols[at], symbols[at + 1])
        if rank >= 0:
            heap.append(rank << 32 | at)
    heapq.heapify(heap)
    while heap:
        entry = heapq.heappop(heap)
        rank, at = entry >> 32, entry & 0xFFFFFFFF
        right = after[at]
        if symbols[at] != table.merges[rank, 0] or right == size or symbols[right] != table.merges[rank, 1]:
            continue
        symbols[at], symbols[right] = table.merges[rank, 2], _GONE
        after[at], before[after[right]] = after[right], at
        remaining -= 1
        for left in (before[at], np.int64(at)):
            if left >= 0 and after[left] < size:
                rank = _rank(table, symbols[left], symbols[after[left]])
                if rank >= 0:
                    heapq.heappush(heap, rank << 32 | left)
    return remaining


@allocating_kernel
def _merge_range(sequences: Ragged, table: _Ranks, first: int, last: int, sizes: Array) -> None:
    for n in range(first, last):
        sizes[n] = _merge_in_place(sequences.data[sequences.offsets[n] : sequences.offsets[n + 1]], table)


def apply_merges(sequences: Ragged, merges: Array, workers: int) -> Ragged:
    """`sequences` after `merges`, which are rows of (left, right, result) symbols."""
    keys = empty_keys(2 * len(merges))
    table = _Ranks(keys, np.full(len(keys), -1, np.int64), merges)
    _fill(table)
    work, sizes = Ragged(sequences.data.copy(), sequences.offsets), np.zeros(sequences.size, np.int64)
    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(lambda part: _merge_range(work, table, part[0], part[1], sizes), work.parts(workers)))
    return Ragged.sized(work.data[work.data != _GONE], sizes)


def encode_bytes(pieces: Ragged, merges: list[tuple[int, int]], workers: int) -> Array:
    """The ids of all the pieces, end to end, where ids 0-255 are the bytes and merge `n` makes id `256 + n`."""
    table = np.array([(*pair, number) for number, pair in enumerate(merges, 256)], np.int64).reshape(-1, 3)
    return apply_merges(Ragged(pieces.data.astype(np.int32), pieces.offsets), table, workers).data
