"""Where the frequent pairs of neighbouring symbols occur, and how often, kept true while pairs are replaced.

The text is an array of cells, one for each symbol that it began with. A merged symbol covers several cells. The first
holds the symbol, the last its complement, so that the next symbol can find it, and any between are negative too.

Every pair lists its first cells (its *places*) in order, so a merge visits only its own occurrences. All pairs that
hold a new symbol are born in the merge that makes it, and their counts only fall. So each list is written once, and a
pair that is born rare needs no record at all. Most are.

The examples below use one sequence of weight 1, [1, 2, 3, 1, 2], and write | for the symbol that ends a sequence.
"""

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.compiling import helper, inlined, int64, kernel, prefetch
from hubtok.engine.counting import Counted
from hubtok.engine.hashing import NO_KEY, empty_keys, find_slot, home_slot, pack
from hubtok.parallel import ordered_map

_NO_PAIR = -1
_BLOCK = 1 << 19  # items that are translated at a time
_MOST_SHARES = 4  # of the symbols, indexed side by side. Each reads all the cells.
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

Translate = Callable[[Ragged], Ragged]  # gives the symbols of some text, which are no more than its items


class Spelled(NamedTuple):
    """The symbols of some characters that are no tokens yet, and each one's spelling in those that are."""

    symbols: Array
    spellings: Ragged


NOTHING_SPELLED = Spelled(np.zeros(0, np.int64), Ragged(np.zeros(0, np.int32), np.zeros(1, np.int64)))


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
    sides: Array  # scratch space: the tallies of each occurrence, so that no cell is visited twice
    used: Array  # how much of `pairs` and of `places` is filled; an array, so that kernels can change it


@kernel
def _lay_cells(sequences: Ragged, weights: Array, text: Cells, run: int, uses: Array) -> int:
    """Copy sequences after the cells of a `run`, each with the end symbol after it, and return the last run's number.

    A run goes on while the weight is the same. `uses` gains the weight of each symbol.
    """
    written = text.runs[run].end
    for n in range(len(weights)):
        for at in range(sequences.offsets[n], sequences.offsets[n + 1]):
            symbol = sequences.data[np.uint64(at)]
            text.cells[np.uint64(written)] = symbol
            uses[np.uint64(symbol)] += max(weights[n], 0)
            written += 1
        text.cells[written] = len(text.widths) - 1
        written += 1
        run += weights[n] != text.runs[run].weight
        text.runs[run].end = written
        text.runs[run].weight = weights[n]
    return run


def lay_out(text: Counted, spelled: Spelled, symbols: int, translate: Translate, workers: int) -> Cells:
    """Lay out weighted sequences, with room for so many `symbols`. They are translated a block at a time.

    Each spelling is a run by itself in front of them, and weighs as much as its symbol does in them.

    >>> text = Counted(Ragged(np.array([1, 2, 3], np.int32), np.array([0, 2, 3])), np.array([7, 5]))
    >>> cells, runs, _ = lay_out(text, NOTHING_SPELLED, 9, lambda same: same, workers=1)
    >>> cells.tolist(), runs.tolist()
    ([9, 3, 9, 1, 2, 9], [(3, 5), (6, 7)])
    """
    order = np.argsort(np.minimum(text.counts, _HEAVIEST_SORTED).astype(np.uint16), kind="stable")
    blocks = np.array_split(order, len(text.pieces.data) // _BLOCK + 1)
    translated = ordered_map(lambda some: (translate(text.pieces.take(some)), text.counts[some]), blocks, workers)
    sequences = len(spelled.symbols) + len(order)
    cells = np.empty(1 + len(spelled.spellings.data) + len(text.pieces.data) + sequences, np.int32)
    laid = Cells(cells, np.empty(1 + sequences, _RUN), np.ones(symbols + 1, np.uint32))
    cells[0], laid.runs[0] = symbols, (1, -1)
    uses = np.zeros(symbols, np.int64)
    last = 0
    for block, weights in chain([(spelled.spellings, -2 - np.arange(len(spelled.symbols)))], translated):
        last = _lay_cells(block.frozen(), weights.astype(np.int64), laid, last, uses)
    runs = laid.runs[1 : last + 1].copy()
    runs["weight"][: len(spelled.symbols)] = uses[spelled.symbols]
    return Cells(cells[: laid.runs[last]["end"]], runs, laid.widths)


def total_weight(text: Cells, first_run: int = 0) -> int:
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
def _tally(index: PairIndex, side: int, which: int, weight: int, tallied: int) -> Any:
    """Add an occurrence to a tally, and note that at `sides[side]`. Returns how many tallies are then in use."""
    tally = index.tallies[np.uint64(which)]
    index.sides[np.uint64(side)] = index.tallied[np.uint64(tallied)] = which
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
def _list_tallied(index: PairIndex, symbol: int, start: int, end: int, tallied: int, number: int) -> None:
    """List the tallied pairs that begin with a symbol, whose cells are `places[start:end]`, and clear the tallies.

    If the pair of this `number` has just made the symbol, also those that end with it; and the old pairs lose as much.
    """
    is_new = number != _NO_PAIR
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

    for n in range(end - start):
        at = index.places[np.uint64(start + n)]
        if is_new:
            which = index.sides[np.uint64(2 * n + _LEFT_SIDE)]
            _list(index, which, at - index.widths[np.uint64(which >> 1)])
        _list(index, index.sides[np.uint64(2 * n + _RIGHT_SIDE if is_new else n)], at)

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
    replaced = run = tallied = 0
    for entry in range(start, end):
        at = _place(index, entry, end)
        if _starts(index, at, pair):
            index.cells[np.uint64(at)] = made
            index.cells[np.uint64(at + left_width)] = ~made
            index.cells[np.uint64(at + width - 1)] = ~made
            index.places[np.uint64(start + replaced)] = at  # the list is rewritten, to hold only the new symbol's cells
            before, after = int64(index.cells[np.uint64(at - 1)]), int64(index.cells[np.uint64(at + width)])
            if after == pair.left and _starts(index, at + width, pair):  # the next occurrence tallies this pair
                after = len(index.widths) - 1
            run = run_at(index.runs, at, run)
            weight = index.runs[np.uint64(run)].weight
            tallied = _tally(index, 2 * replaced + _LEFT_SIDE, 2 * max(before, ~before) + _LEFT_SIDE, weight, tallied)
            tallied = _tally(index, 2 * replaced + _RIGHT_SIDE, 2 * after + _RIGHT_SIDE, weight, tallied)
            replaced += 1
    first_born = index.used[PAIRS_USED]
    _list_tallied(index, made, start, start + replaced, int64(tallied), number)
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
def _index_share(index: PairIndex, starts: Array, ends: Array, steps: Array) -> None:
    """List the cells of each symbol whose step is 1 in `places`, from its start on, and make its pairs' lists.

    `ends` begins as a copy of `starts`, which is 0 for the others. The pairs' lists overwrite only what is done with.
    """
    for at in range(len(index.cells)):
        cell = min(np.uint64(index.cells[at]), np.uint64(len(steps) - 1))  # a negative one counts as the end symbol
        index.places[np.uint64(ends[cell])] = at
        ends[cell] += steps[cell]
    for symbol in range(len(steps)):
        run = tallied = 0
        for entry in range(starts[symbol], ends[symbol]):
            at = _place(index, entry, ends[symbol])
            run = run_at(index.runs, at, run)
            after = index.cells[np.uint64(at + index.widths[symbol])]
            after = len(steps) - 1 if after < 0 else after  # in a character that its bytes were merged into
            weight = index.runs[np.uint64(run)].weight
            tallied = _tally(index, entry - starts[symbol], 2 * after + _RIGHT_SIDE, weight, tallied)
        _list_tallied(index, symbol, starts[symbol], ends[symbol], int64(tallied), int64(_NO_PAIR))


def with_room(index: PairIndex, more_pairs: int) -> PairIndex:
    """The same index, with a hash table that has room for so many more pairs."""
    keys = empty_keys(int(index.used[PAIRS_USED]) + more_pairs)
    index = index._replace(keys=keys, numbers=np.empty(len(keys), np.uint32))
    _enter_pairs(index, 0)
    return index


def _empty_index(text: Cells, least: int, places: Array) -> PairIndex:
    return PairIndex(  # pages that are never written cost no memory
        *text,
        least=least,
        pairs=np.empty(min(len(places), 3 * total_weight(text) // least) + 1, _PAIR),
        places=places,
        keys=empty_keys(0),
        numbers=np.empty(0, np.uint32),
        tallies=np.zeros(2 * len(text.widths), _TALLY),
        tallied=np.empty(2 * len(text.widths) + 1, np.int64),
        sides=np.empty(len(text.cells), np.uint32),
        used=np.array([0, 1]),
    )


def index_pairs(text: Cells, least: int, workers: int) -> PairIndex:
    """Index the pairs that have a count of `least` or more, in a text that may be partly merged.

    Each worker indexes those that begin with its share of the symbols, in its own stretch of `places`.

    >>> text = Counted(Ragged(np.array([1, 2, 3, 1, 2], np.int32), np.array([0, 5])), np.array([1]))
    >>> index = index_pairs(lay_out(text, NOTHING_SPELLED, 4, lambda same: same, workers=1), least=2, workers=2)
    >>> index.pairs[: index.used[PAIRS_USED]][["count", "left", "right"]].tolist(), index.places[1:3].tolist()
    ([(2, 1, 2)], [1, 4])
    """
    listed = 3 * len(text.cells) + _MOST_SHARES  # at most, since a merge takes one symbol away and lists two cells
    index = _empty_index(text, least, np.empty(listed, np.uint32))
    sizes = np.zeros(len(text.widths), np.int64)
    _count_symbols(text.cells, sizes)
    shares = Ragged.sized(text.cells, sizes[:-1]).parts(min(workers, _MOST_SHARES))
    leads = [1 + sizes[first:last].max(initial=0) for first, last in shares]
    edges = np.cumsum([0, *(lead + sizes[first:last].sum() for lead, (first, last) in zip(leads, shares, strict=True))])

    def index_share(number: int) -> PairIndex:
        own = _empty_index(text, least, index.places[edges[number] : edges[number + 1]])
        steps = np.zeros_like(sizes)
        steps[slice(*shares[number])] = 1
        starts = steps * (leads[number] + np.cumsum(steps * sizes) - sizes)
        _index_share(own, starts, starts.copy(), steps)
        return own

    for own in ordered_map(index_share, range(len(shares)), workers):
        (pairs, places), (own_pairs, own_places) = index.used.tolist(), own.used.tolist()
        own.pairs["start"][:own_pairs] += places - 1
        index.pairs[pairs : pairs + own_pairs] = own.pairs[:own_pairs]
        index.places[places : places + own_places - 1] = own.places[1:own_places]
        index.used[:] += own_pairs, own_places - 1
    return with_room(index, 0)
