"""Where each pair of neighbouring symbols occurs, and how often, kept true while pairs are replaced.

The text is an array of cells, one for each symbol that it began with. A merged symbol covers several cells, and its
first cell stands for it. That cell names the pair that starts there, and every pair lists its cells (its *places*) in
order. A merge therefore visits only its own occurrences. All pairs that hold a new symbol are born in the merge that
makes it, so each list is written once and merging needs no hash table.

The examples below use one sequence of weight 1, [1, 2, 3, 1, 2]. Its cells hold the pairs

    (1, 2)  (2, 3)  (3, 1)  (1, 2)  none
"""

from typing import NamedTuple

import numpy as np

from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.compiling import inlined, kernel, prefetch
from hubtok.engine.hashing import home_slot, pack

NO_PAIR = -1
_PREFETCH_AHEAD = 12  # places, or cells
_SMALL_WEIGHTS = 1 << 12  # nearly all weights are below this
_MOST_LOAD = 0.8  # of the hash table of the first pairs, if every pair that could occur does

# The items of `PairIndex.used`.
PAIRS_USED = 0
_PLACES_USED = 1

# A field that is never negative is unsigned, which spares Numba's test for a negative index.
_CELL = np.dtype(
    [
        ("pair", "i4"),  # the number of the pair that starts here, or NO_PAIR
        ("back", "u4"),  # how many cells back the previous symbol starts; 0 for the first of a sequence
        ("weight", "u4"),  # an index into `PairIndex.weights`
    ]
)
_PAIR = np.dtype(
    [
        ("count", "i8"),  # the summed weight of its occurrences
        ("left", "u4"),
        ("right", "u4"),
        ("start", "u4"),  # its list is `places[start:start + size]`
        ("size", "u4"),
    ]
)
_LINK = np.dtype(
    [
        ("width", "u4"),  # the cells that this symbol covers
        ("as_left", "i4"),  # the newest pair of this symbol and a merged one after it
        ("as_right", "i4"),  # the newest pair of a merged symbol and this one after it
    ]
)
_BIRTH = np.dtype([("pair", "u4"), ("cell", "u4")])


class PairIndex(NamedTuple):
    """The cells of a text, and its pairs."""

    cells: Array
    weights: Array
    pairs: Array  # by pair number, in order of birth
    places: Array  # each pair's cells, ascending; an entry is stale once its cell holds another pair
    births: Array  # scratch space: the pairs that the running merge has made, and where
    links: Array  # by symbol
    used: Array  # how much of `pairs` and of `places` is filled; an array, so that kernels can change it


@inlined
def _reserve_places(index: PairIndex, first_pair: int) -> None:
    """Give each pair from `first_pair` on an empty list with room for its `size`, after all the lists so far.

    With no lists so far, sizes [2, 1, 1] -> starts [0, 2, 3], sizes [0, 0, 0]
    """
    for number in range(first_pair, index.used[PAIRS_USED]):
        pair = index.pairs[number]
        pair.start = index.used[_PLACES_USED]
        index.used[_PLACES_USED] += pair.size
        pair.size = 0


@inlined
def _list_place(index: PairIndex, number: int, cell: int) -> None:
    """Append a cell to a pair's list, in room that `_reserve_places` gave it."""
    pair = index.pairs[np.uint64(number)]
    index.places[pair.start + pair.size] = cell
    pair.size += 1


@inlined
def _new_pair(index: PairIndex, left: int, right: int) -> int:
    """Give the next number to a pair that has no occurrences yet. `pairs` must have room."""
    number: int = index.used[PAIRS_USED]
    index.used[PAIRS_USED] += 1
    index.pairs[number].left = left
    index.pairs[number].right = right
    return number


@inlined
def _find_or_add_pair(index: PairIndex, slots: Array, left: int, right: int) -> int:
    """Find a pair's number in the hash table `slots`, which holds numbers and is never full. A new pair gets one."""
    slot = home_slot(slots, pack(left, right))
    while slots[np.uint64(slot)] != NO_PAIR:
        number: int = slots[np.uint64(slot)]
        pair = index.pairs[np.uint64(number)]
        if pair.left == left and pair.right == right:
            return number
        slot = (slot + 1) & (len(slots) - 1)
    number = _new_pair(index, left, right)
    slots[slot] = number
    return number


@kernel
def _lay_cells(index: PairIndex, sequences: Ragged, weight_of: Array, slots: Array) -> None:
    """Fill the cells, and number and count their pairs. `slots` must be empty.

    [1, 2, 3, 1, 2] -> 3 pairs, with the counts (1, 2): 2, (2, 3): 1, (3, 1): 1
    """
    data, offsets = sequences
    for n in range(len(offsets) - 1):
        start = offsets[n]
        end = offsets[n + 1]
        weight = index.weights[weight_of[n]]
        for at in range(start, end):
            number = NO_PAIR
            if at + 1 < end:
                upcoming = min(at + _PREFETCH_AHEAD, len(data) - 2)
                prefetch(slots, home_slot(slots, pack(data[np.uint64(upcoming)], data[np.uint64(upcoming + 1)])))
                number = _find_or_add_pair(index, slots, data[np.uint64(at)], data[np.uint64(at + 1)])
                pair = index.pairs[np.uint64(number)]
                pair.count += weight
                pair.size += 1
            cell = index.cells[np.uint64(at)]
            cell.pair = number
            cell.back = 1 if at > start else 0
            cell.weight = weight_of[n]


@kernel
def _list_first_places(index: PairIndex) -> None:
    """List every pair's cells in ascending order.

    [1, 2, 3, 1, 2] -> (1, 2) at [0, 3], (2, 3) at [1], (3, 1) at [2]
    """
    _reserve_places(index, 0)
    for at in range(len(index.cells)):
        number = index.cells[at].pair
        if number != NO_PAIR:
            _list_place(index, number, at)


@inlined
def _add_occurrence(index: PairIndex, number: int, cell: int, weight: int, birth: int) -> None:
    """Start a newborn pair at a cell and count it. It waits in `births` until the size of its list is known."""
    index.cells[cell].pair = number
    index.pairs[number].count += weight
    index.pairs[number].size += 1
    index.births[birth].pair = number
    index.births[birth].cell = cell


@inlined
def _prefetch_place(index: PairIndex, entry: int, width: int) -> None:
    """Start to load the cells on both sides of the pair that `places[entry]` lists, which covers `width` cells."""
    at = index.places[entry]
    prefetch(index.cells, at - 2)  # about where its left neighbour starts
    prefetch(index.cells, np.int64(at + width))


@kernel
def replace_pair(index: PairIndex, number: int, made: int) -> None:
    """Replace every occurrence of a pair by the symbol `made`, left to right.

    Afterwards each pair's count is again the summed weight of the cells that hold it, and its list has all those cells.
    The counts of older pairs only fall.

    Replacing (1, 2) by 4: [1, 2, 3, 1, 2] -> [4, 3, 4]. The three old pairs fall to 0, and the cells hold

        (4, 3)  none  (3, 4)  none  none
    """
    cells = index.cells
    pairs = index.pairs
    links = index.links
    left_width = links[pairs[number].left].width
    width = left_width + links[pairs[number].right].width
    first_new = index.used[PAIRS_USED]  # a link to an earlier pair is left over from an earlier merge
    born = 0
    start = np.int64(pairs[number].start)
    end = start + pairs[number].size
    for entry in range(start, min(start + _PREFETCH_AHEAD, end)):
        _prefetch_place(index, entry, width)
    for entry in range(start, end):
        _prefetch_place(index, min(entry + _PREFETCH_AHEAD, end - 1), width)
        at = index.places[entry]
        if cells[at].pair != number:
            continue
        weight = index.weights[cells[at].weight]
        following = cells[at + left_width].pair
        cells[at].pair = NO_PAIR
        cells[at + left_width].pair = NO_PAIR

        if cells[at].back != 0:  # (neighbour, left) becomes (neighbour, made)
            before = at - cells[at].back
            old = pairs[cells[before].pair]
            old.count -= weight
            neighbour = links[old.left]
            if neighbour.as_left < first_new:
                neighbour.as_left = _new_pair(index, old.left, made)
            _add_occurrence(index, neighbour.as_left, before, weight, born)
            born += 1

        if following != NO_PAIR:  # (right, neighbour) becomes (made, neighbour)
            old = pairs[following]
            old.count -= weight
            neighbour = links[old.right]
            if neighbour.as_right < first_new:
                neighbour.as_right = _new_pair(index, made, old.right)
            _add_occurrence(index, neighbour.as_right, at, weight, born)
            born += 1
            cells[at + width].back = width

    pairs[number].count = 0
    _reserve_places(index, first_new)
    for birth in range(born):
        _list_place(index, index.births[birth].pair, index.births[birth].cell)


@inlined
def first_place(index: PairIndex, number: int) -> int:
    """Find the first cell that holds a pair now, and drop the stale entries before it. Its count must be positive.

    A pair listed at [1, 5, 9], of which cell 1 holds another pair by now -> 5, and the list is [5, 9]
    """
    pair = index.pairs[number]
    while index.cells[index.places[pair.start]].pair != number:
        pair.start += 1
        pair.size -= 1
    place: int = index.places[pair.start]
    return place


def _weight_table(weights: Array, unshared: int) -> tuple[Array, Array]:
    """Make a short table of weights, and find each weight's index in it, so that 64-bit weights fit 32-bit cells.

    The first `unshared` weights keep their own indices. Small ones then share a run of all small numbers, which saves
    sorting them, and each large one gets an entry at the end.

    >>> table, index = _weight_table(np.array([9, 5, 10**12, 5]), unshared=1)
    >>> index.tolist(), table[index].tolist()
    ([0, 6, 4097, 6], [9, 5, 1000000000000, 5])
    """
    rest = weights[unshared:]
    large = np.flatnonzero(rest >= _SMALL_WEIGHTS)
    index_of_rest = rest.astype(np.int64)
    index_of_rest[large] = _SMALL_WEIGHTS + np.arange(len(large))
    table = np.concatenate([weights[:unshared], np.arange(_SMALL_WEIGHTS), rest[large]]).astype(np.int64)
    index = np.concatenate([np.arange(unshared), unshared + index_of_rest])
    return table, index


def index_pairs(sequences: Ragged, weights: Array, numbered: int, symbols: int, merges: int) -> PairIndex:
    """Index weighted sequences over so many `symbols`, with room for the symbols of so many `merges`.

    In the first `numbered` sequences, a cell's `weight` is also the number of its sequence.

    >>> sequences = Ragged(np.array([1, 2, 3, 1, 2], np.int32), np.array([0, 5]))
    >>> index = index_pairs(sequences, np.array([1]), numbered=0, symbols=4, merges=1)
    >>> def pairs_by_cell():
    ...     pairs = index.pairs[["left", "right"]].tolist()
    ...     return [None if number == NO_PAIR else pairs[number] for number in index.cells["pair"]]
    >>> pairs_by_cell()
    [(1, 2), (2, 3), (3, 1), (1, 2), None]
    >>> replace_pair(index, int(index.cells["pair"][0]), 4)
    >>> pairs_by_cell()
    [(4, 3), None, (3, 4), None, None]
    """
    size = len(sequences.data)
    weight_table, weight_of = _weight_table(weights, numbered)
    most_pairs = min(size, symbols**2)  # before any merge
    links = np.zeros(symbols + merges, _LINK)
    links["width"] = 1
    links["as_left"] = NO_PAIR
    links["as_right"] = NO_PAIR
    index = PairIndex(  # pages that are never written cost no memory
        cells=np.empty(size, _CELL),
        weights=weight_table,
        pairs=np.zeros(most_pairs + size // 2, _PAIR),
        places=np.empty(3 * size, np.uint32),  # a merge removes one cell and lists at most two
        births=np.empty(0, _BIRTH),
        links=links,
        used=np.zeros(2, np.int64),
    )
    slot_count = 1 << int(most_pairs / _MOST_LOAD).bit_length()
    _lay_cells(index, sequences.frozen(), weight_of, np.full(slot_count, NO_PAIR, np.int32))
    _list_first_places(index)
    longest_list = int(index.pairs["size"][: index.used[PAIRS_USED]].max(initial=0))
    births = np.empty(4 * longest_list, _BIRTH)  # two for each place, and no later list is twice as long
    return index._replace(births=births)
