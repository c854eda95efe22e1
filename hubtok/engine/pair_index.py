"""Where the frequent pairs of neighbouring symbols occur, and how often, kept true while pairs are replaced.

The text is an array of cells, one for each symbol that it began with. A merged symbol covers several cells. The first
holds the symbol, the last its complement, so that the next symbol can find it, and any between are negative too.

Every pair lists its first cells (its *places*) in order, so a merge visits only its own occurrences. All pairs that
hold a new symbol are born in the merge that makes it, and their counts only fall. So each list is written once, and a
pair that is born rare needs no record at all. Most are.

The examples below use one sequence of weight 1, [1, 2, 3, 1, 2], and write | for the symbol that ends a sequence.
"""

from typing import Any, NamedTuple

import numpy as np

from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.compiling import helper, inlined, int64, kernel, prefetch
from hubtok.engine.hashing import NO_KEY, empty_keys, find_slot, home_slot, pack

_NO_PAIR = -1
_PREFETCH_AHEAD = 16  # places
_HEAVIEST_SORTED = (1 << 16) - 1  # NumPy sorts 16-bit numbers in linear time, and few sequences weigh more

# The items of `PairIndex.used`.
PAIRS_USED = 0
PLACES_USED = 1

# A field that is never negative is unsigned, which spares Numba's test for a negative index.
_RUN = np.dtype([("end", "i8"), ("weight", "i8")])
_PAIR = np.dtype(
    [
        ("count", "i8"),  # the summed weight of its occurrences
        ("left", "u4"),
        ("right", "u4"),
        ("start", "u4"),  # its list is `places[start:start + size]`
        ("size", "u4"),
    ]
)
# What has been seen of one neighbour on one side of a symbol. It is all zeros between merges.
_TALLY = np.dtype(
    [
        ("count", "i8"),
        ("size", "u4"),  # its occurrences; and while they are listed, 1 if its pair has a list and else 0
        ("place", "u4"),  # where the next one is listed
    ]
)
_LEFT_SIDE = 0
_RIGHT_SIDE = 1


class Cells(NamedTuple):
    """Weighted sequences, the lightest first, so that a cell's position tells its weight."""

    cells: Array
    runs: Array  # of cells that have one weight
    widths: Array  # by symbol: how many cells it covers. The last symbol is the one that ends a sequence.


class PairIndex(NamedTuple):
    """A text, and those of its pairs that had a count of `least` or more when they were indexed or born."""

    cells: Array
    runs: Array
    widths: Array
    least: int
    pairs: Array  # by pair number, in order of birth
    places: Array  # each pair's cells, ascending; an entry is stale once its cell starts another pair
    keys: Array  # `pack(left, right)`, for `find_slot`
    numbers: Array  # of the pairs, by slot
    tallies: Array  # at 2 * neighbour + side
    tallied: Array  # scratch space: which tallies are in use
    used: Array  # how much of `pairs` and of `places` is filled; an array, so that kernels can change it


@kernel
def _lay_cells(sequences: Ragged, order: Array, cells: Array) -> None:
    """Copy the sequences in this order, each with the symbol of `cells[0]` after it: [|, 1, 2, 3, 1, 2, |]."""
    written = 1
    for n in order:
        for at in range(sequences.offsets[n], sequences.offsets[n + 1]):
            cells[np.uint64(written)] = sequences.data[np.uint64(at)]
            written += 1
        cells[written] = cells[0]
        written += 1


def lay_out(sequences: Ragged, weights: Array, numbered: int, symbols: int) -> Cells:
    """Lay out weighted sequences, with room for so many `symbols`. Each of the first `numbered` is a run by itself.

    >>> sequences = Ragged(np.array([1, 2, 3], np.int32), np.array([0, 2, 3]))
    >>> cells, runs, _ = lay_out(sequences, np.array([7, 5]), numbered=0, symbols=9)
    >>> cells.tolist(), runs.tolist()
    ([9, 3, 9, 1, 2, 9], [(3, 5), (6, 7)])
    """
    keys = np.minimum(weights, _HEAVIEST_SORTED).astype(np.uint16)
    keys[:numbered] = 0
    order = np.argsort(keys, kind="stable")
    cells = np.empty(1 + len(sequences.data) + sequences.size, np.int32)
    cells[0] = symbols
    _lay_cells(sequences.frozen(), order, cells)

    weights = weights[order]
    ends_run = np.diff(weights, append=-1) != 0
    ends_run[:numbered] = True
    runs = np.empty(np.count_nonzero(ends_run), _RUN)
    runs["end"] = 1 + np.cumsum(np.diff(sequences.offsets)[order] + 1)[ends_run]
    runs["weight"] = weights[ends_run]
    return Cells(cells, runs, np.ones(symbols + 1, np.uint32))


def total_weight(text: Cells, first_run: int = 0) -> int:
    """The cells from a run on, each counted by its weight."""
    cells = np.diff(text.runs["end"], prepend=0)
    return int(np.sum(cells[first_run:] * text.runs["weight"][first_run:].astype(float)))


@inlined
def run_at(runs: Array, at: int, first: int) -> int:
    """Find the run that holds a cell, which is number `first` or a later one."""
    last = len(runs) - 1
    while runs[np.uint64(first)].end <= at:
        middle = (first + last + 1) >> 1
        if runs[np.uint64(middle)].end <= at:
            first = middle + 1
        else:
            first += 1
            last = middle
    return first


@inlined
def _place(index: PairIndex, entry: int, end: int) -> Any:
    """Read `places[entry]`, and start to load the cells of an entry further on, before `end`."""
    prefetch(index.cells, int64(index.places[np.uint64(min(entry + _PREFETCH_AHEAD, end - 1))]))
    return int64(index.places[np.uint64(entry)])


@inlined
def _neighbours(index: PairIndex, at: int, symbol: int, is_new: bool) -> tuple[int, int]:
    """The symbols before and after the one at a cell. A side whose pair is found from elsewhere has the end symbol.

    In [4, 4, 3], the first 4 -> (|, |) and the second -> (4, 3). But if 4 is not new -> (|, 4) and (|, 3)
    """
    end = len(index.widths) - 1
    before = int64(index.cells[np.uint64(at - 1)])
    after = int64(index.cells[np.uint64(at + index.widths[np.uint64(symbol)])])
    if after < 0 or (is_new and after == symbol):  # the first holds of a character that its bytes were merged into
        after = end
    return max(before, ~before) if is_new else end, after


@inlined
def _tally(index: PairIndex, which: int, weight: int, tallied: int) -> Any:
    """Add an occurrence to a tally. Returns how many tallies are then in use."""
    tally = index.tallies[np.uint64(which)]
    index.tallied[np.uint64(tallied)] = which
    tally.count += weight
    tally.size += 1
    return tallied + (tally.size == 1)


@inlined
def _list(index: PairIndex, which: int, cell: int) -> None:
    """Append a cell to the list of a tally's pair. With no list it goes to `places[0]`, which saves a branch."""
    tally = index.tallies[np.uint64(which)]
    index.places[tally.place] = cell
    tally.place += tally.size


@inlined
def _open_list(index: PairIndex, tally: Any, left: int, right: int) -> None:
    """Give a tallied pair the next number, and room for its list."""
    pair = index.pairs[index.used[PAIRS_USED]]
    pair.count = tally.count
    pair.left = left
    pair.right = right
    pair.start = index.used[PLACES_USED]
    pair.size = tally.size
    tally.place = pair.start
    index.used[PAIRS_USED] += 1
    index.used[PLACES_USED] += pair.size


@inlined
def _lost_pair(merged: Any, made: int, which: int) -> Any:
    """The key of the old pair that a tallied one replaces. If (1, 2) made 4: (4, 3) -> (2, 3), and (4, 4) -> (2, 1)."""
    neighbour = which >> 1
    if which & 1 == _RIGHT_SIDE:
        return pack(merged.right, neighbour)
    return pack(merged.right if neighbour == made else neighbour, merged.left)


@helper
def _index_symbol(index: PairIndex, symbol: int, start: int, end: int, number: int) -> None:
    """Count and list the pairs that begin with a symbol, whose cells are `places[start:end]`.

    If the pair of this `number` has just made the symbol, also those that end with it; and the old pairs lose as much.
    """
    is_new = number != _NO_PAIR
    tallied = 0
    run = 0
    for entry in range(start, end):
        at = _place(index, entry, end)
        run = run_at(index.runs, at, run)
        weight = index.runs[np.uint64(run)].weight
        before, after = _neighbours(index, at, symbol, is_new)
        tallied = _tally(index, 2 * before + _LEFT_SIDE, weight, tallied)
        tallied = _tally(index, 2 * after + _RIGHT_SIDE, weight, tallied)

    for n in range(tallied):
        which = index.tallied[n]
        tally = index.tallies[which]
        neighbour = which >> 1
        is_listed = tally.count >= index.least and neighbour < len(index.widths) - 1
        if is_listed:
            is_left = which & 1 == _LEFT_SIDE
            _open_list(index, tally, neighbour if is_left else symbol, symbol if is_left else neighbour)
        tally.size = is_listed
        if is_new:
            prefetch(index.keys, home_slot(index.keys, _lost_pair(index.pairs[number], symbol, which)))

    for entry in range(start, end):
        at = _place(index, entry, end)
        before, after = _neighbours(index, at, symbol, is_new)
        _list(index, 2 * before + _LEFT_SIDE, at - index.widths[np.uint64(before)])
        _list(index, 2 * after + _RIGHT_SIDE, at)

    for n in range(tallied):
        which = index.tallied[n]
        tally = index.tallies[which]
        if is_new:
            slot = find_slot(index.keys, _lost_pair(index.pairs[number], symbol, which))
            if index.keys[slot] != NO_KEY:
                index.pairs[index.numbers[slot]].count -= tally.count
        tally.count = 0
        tally.size = 0
        tally.place = 0


@kernel
def _enter_pairs(index: PairIndex, first: int) -> None:
    """Enter the pairs from number `first` on in the hash table, which must have room."""
    for number in range(first, index.used[PAIRS_USED]):
        key = pack(index.pairs[number].left, index.pairs[number].right)
        slot = find_slot(index.keys, key)
        index.keys[slot] = key
        index.numbers[slot] = number


@inlined
def _starts(index: PairIndex, at: int, pair: Any) -> Any:
    """Tell whether a cell that a pair lists still starts it."""
    left = index.cells[np.uint64(at)]
    right = index.cells[np.uint64(at + index.widths[pair.left])]
    return (left == pair.left) & (right == pair.right)


@inlined
def replace_pair(index: PairIndex, number: int, made: int) -> None:
    """Replace every occurrence of a pair by the symbol `made`, left to right.

    Afterwards each pair's count is again the summed weight of its occurrences, and its list has them all.

    Replacing (1, 2) by 4: [1, 2, 3, 1, 2] -> [4, ~4, 3, 4, ~4]. (4, 3) and (3, 4) are born, and the others fall to 0
    """
    pair = index.pairs[number]
    left_width = int64(index.widths[pair.left])
    width = left_width + index.widths[pair.right]
    start = int64(pair.start)
    end = start + pair.size
    for entry in range(start, min(start + _PREFETCH_AHEAD, end)):
        prefetch(index.cells, int64(index.places[entry]))
    replaced = start  # the list is rewritten, to hold only the new symbol's cells
    for entry in range(start, end):
        at = _place(index, entry, end)
        if _starts(index, at, pair):
            index.cells[np.uint64(at)] = made
            index.cells[np.uint64(at + left_width)] = ~made
            index.cells[np.uint64(at + width - 1)] = ~made
            index.places[np.uint64(replaced)] = at
            replaced += 1
    first_born = index.used[PAIRS_USED]
    _index_symbol(index, made, start, replaced, number)
    _enter_pairs(index, first_born)
    pair.count = 0


@inlined
def first_place(index: PairIndex, number: int) -> Any:
    """Find the first cell that starts a pair now, and drop the stale entries before it. Its count must be positive.

    A pair listed at [1, 5, 9], of which cell 1 starts another pair by now -> 5, and the list is [5, 9]
    """
    pair = index.pairs[number]
    while not _starts(index, int64(index.places[pair.start]), pair):
        pair.start += 1
        pair.size -= 1
    return int64(index.places[pair.start])


@kernel
def _count_symbols(cells: Array, sizes: Array) -> None:
    """Add to `sizes` how often each symbol occurs."""
    for at in range(len(cells)):
        sizes[np.uint64(max(cells[at], 0))] += cells[at] >= 0


@kernel
def _index_all(index: PairIndex, starts: Array, ends: Array) -> None:
    """List each symbol's cells in `places` from its start on, and make its pairs' lists from those.

    `ends` begins as a copy of `starts`. The pairs' lists overwrite only those of symbols that are done.
    """
    for at in range(len(index.cells)):
        symbol = index.cells[at]
        if symbol >= 0:
            index.places[np.uint64(ends[np.uint64(symbol)])] = at
            ends[np.uint64(symbol)] += 1
    for symbol in range(len(starts) - 1):
        _index_symbol(index, symbol, starts[symbol], ends[symbol], int64(_NO_PAIR))


def with_room(index: PairIndex, more_pairs: int) -> PairIndex:
    """The same index, with a hash table that has room for so many more pairs."""
    keys = empty_keys(int(index.used[PAIRS_USED]) + more_pairs)
    index = index._replace(keys=keys, numbers=np.empty(len(keys), np.uint32))
    _enter_pairs(index, 0)
    return index


def index_pairs(text: Cells, least: int) -> PairIndex:
    """Index the pairs that have a count of `least` or more, in a text that may be partly merged.

    >>> text = lay_out(Ragged(np.array([1, 2, 3, 1, 2], np.int32), np.array([0, 5])), np.array([1]), 0, symbols=4)
    >>> index = index_pairs(text, least=2)
    >>> index.pairs[: index.used[PAIRS_USED]][["count", "left", "right"]].tolist(), index.places[1:3].tolist()
    ([(2, 1, 2)], [1, 4])
    """
    listed = 3 * len(text.cells)  # at most, since a merge takes one symbol away and lists two cells
    index = PairIndex(  # pages that are never written cost no memory
        *text,
        least=least,
        pairs=np.empty(min(listed, 3 * total_weight(text) // least) + 1, _PAIR),
        places=np.empty(listed, np.uint32),
        keys=empty_keys(0),
        numbers=np.empty(0, np.uint32),
        tallies=np.zeros(2 * len(text.widths), _TALLY),
        tallied=np.empty(2 * len(text.widths) + 1, np.int64),
        used=np.array([0, 1]),
    )
    sizes = np.zeros(len(text.widths), np.int64)
    _count_symbols(text.cells, sizes)
    starts = 1 + sizes[:-1].max(initial=0) + np.cumsum(sizes) - sizes
    _index_all(index, starts, starts.copy())
    return with_room(index, 0)
