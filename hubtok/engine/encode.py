"""Apply merges to sequences of symbols, as a stock BPE model does: the earliest merge first, left to right."""

import heapq
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from hubtok.engine.merge import LEFT, RESULT, RIGHT
from hubtok.native import Array, Ragged, allocating_kernel, empty_keys, find_slot, inlined, kernel, pack, unpack

_GONE = -1  # in place of a symbol that was merged into the one on its left
_NO_RANK = np.iinfo(np.int32).max  # later than any merge
_SHORT = 64  # symbols; in a sequence up to this long, a search for the next merge is faster than a heap


class _Ranks(NamedTuple):
    """A hash table from a pair of symbols to its rank, which is the number of its merge."""

    keys: Array  # `pack(left, right)`, for `find_slot`
    ranks: Array  # by slot; `_NO_RANK` where empty
    merges: Array  # by rank


@inlined
def _rank(table: _Ranks, left: int, right: int) -> Any:
    """Look up the rank of a pair, or `_NO_RANK` if no merge joins it."""
    return table.ranks[find_slot(table.keys, pack(left, right))]


@kernel
def _fill(table: _Ranks) -> None:
    """Enter every merge in an empty table: merges [(1, 2, 4), (4, 3, 5)] -> {(1, 2): 0, (4, 3): 1}."""
    for rank in range(len(table.merges)):
        key = pack(table.merges[rank, LEFT], table.merges[rank, RIGHT])
        slot = find_slot(table.keys, key)
        table.keys[slot] = key
        table.ranks[slot] = rank


@kernel
def _merge_by_search(symbols: Array, table: _Ranks, ranks: Array) -> int:
    """Merge one short sequence, moving its symbols up and leaving `_GONE` after them. Returns how many remain.

    `ranks` is scratch space, which holds the rank of the pair that starts at each symbol but the last.

    [1, 2, 3, 1, 2] with the merge (1, 2, 4) -> [4, 3, 4, _GONE, _GONE], and 3 remain
    """
    size = len(symbols)
    for at in range(size - 1):
        ranks[at] = _rank(table, symbols[at], symbols[at + 1])
    while True:
        earliest = pack(_NO_RANK, 0)
        for at in range(size - 1):
            earliest = min(earliest, pack(ranks[at], at))
        rank, merged = unpack(earliest)
        if rank == _NO_RANK:
            return size

        symbols[merged] = table.merges[rank, RESULT]
        size -= 1
        for at in range(merged + 1, size):
            symbols[np.uint64(at)] = symbols[np.uint64(at + 1)]
            ranks[np.uint64(at)] = ranks[np.uint64(at + 1)]
        symbols[size] = _GONE
        if merged > 0:
            ranks[merged - 1] = _rank(table, symbols[merged - 1], symbols[merged])
        if merged + 1 < size:
            ranks[merged] = _rank(table, symbols[merged], symbols[merged + 1])


@allocating_kernel
def _merge_by_heap(symbols: Array, table: _Ranks) -> int:
    """Merge one sequence, leaving `_GONE` in the cells that were absorbed. Returns how many symbols remain.

    `after` and `before` link the symbols that remain. The heap holds `pack(rank, position)` for every pair of
    neighbours that can merge, and also stale entries, which are skipped when they come out.

    [1, 2, 3, 1, 2] with the merge (1, 2, 4) -> [4, _GONE, 3, 4, _GONE], and 3 remain
    """
    size = len(symbols)
    after = np.arange(1, size + 1)
    before = np.arange(-1, size)
    heap = []
    for at in range(size - 1):
        rank = _rank(table, symbols[at], symbols[at + 1])
        if rank != _NO_RANK:
            heap.append(pack(rank, at))
    heapq.heapify(heap)

    remaining = size
    while heap:
        rank, at = unpack(heapq.heappop(heap))
        right = after[at]
        if right == size or symbols[at] != table.merges[rank, LEFT] or symbols[right] != table.merges[rank, RIGHT]:
            continue
        symbols[at] = table.merges[rank, RESULT]
        symbols[right] = _GONE
        after[at] = after[right]
        before[after[right]] = at
        remaining -= 1
        for left in (before[at], np.int64(at)):  # the two pairs that hold the new symbol
            if left >= 0 and after[left] < size:
                rank = _rank(table, symbols[left], symbols[after[left]])
                if rank != _NO_RANK:
                    heapq.heappush(heap, pack(rank, left))
    return remaining


@allocating_kernel
def _merge_range(sequences: Ragged, table: _Ranks, first: int, last: int, sizes: Array) -> None:
    """Merge the sequences from `first` up to `last` in place, and note their new sizes. No other is touched.

    [[1, 2, 3], [2, 1]] with the merge (1, 2, 4) -> sizes [2, 2]
    """
    ranks = np.empty(_SHORT, np.int32)
    for n in range(first, last):
        symbols = sequences.data[sequences.offsets[n] : sequences.offsets[n + 1]]
        if len(symbols) <= _SHORT:
            sizes[n] = _merge_by_search(symbols, table, ranks)
        else:
            sizes[n] = _merge_by_heap(symbols, table)


def apply_merges(sequences: Ragged, merges: Array, workers: int) -> Ragged:
    """Make a copy of `sequences` after `merges`, which are rows of (left, right, result) symbols.

    >>> sequences = Ragged(np.array([1, 2, 3, 1, 2], np.int32), np.array([0, 5]))
    >>> apply_merges(sequences, np.array([[1, 2, 4]]), workers=1).data.tolist()
    [4, 3, 4]
    """
    keys = empty_keys(2 * len(merges))  # most look-ups miss, and a sparse table ends those early
    table = _Ranks(keys, np.full(len(keys), _NO_RANK, np.int32), merges)
    _fill(table)
    work = Ragged(sequences.data.copy(), sequences.offsets)
    sizes = np.zeros(sequences.size, np.int64)
    with ThreadPoolExecutor(workers) as pool:
        tasks = [pool.submit(_merge_range, work, table, first, last, sizes) for first, last in work.parts(workers)]
        for task in tasks:
            task.result()
    return Ragged.sized(work.data[work.data != _GONE], sizes)
