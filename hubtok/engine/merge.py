"""The merge loop: take the most frequent pair of symbols, replace it everywhere, repeat.

Every position knows the pair that starts there, and every pair lists its positions in order. A merge therefore visits
only its own occurrences. All pairs that hold a new symbol are born in the merge that makes it, so each list is
written once and the loop needs no hash table.
"""

import heapq
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hubtok.native import Array, Ragged, allocating_kernel, empty_keys, find_slot, grown, inlined, kernel, prefetch

UNSPELLED = -1
SYMBOL = np.dtype(
    [
        ("id", "i4"),  # the token id, or UNSPELLED for a character whose bytes are not yet one token
        ("size", "i4"),  # in bytes
        ("words", "i4"),  # runs of anything but white space
        ("opens", "?"),  # whether it starts inside such a run
        ("closes", "?"),  # whether it ends inside one
    ],
    align=True,
)
_CELL = np.dtype([("pair", "i4"), ("back", "i4"), ("weight", "i4")])  # pair -1: none; back 0: first of its sequence
_PAIR = np.dtype([("count", "i8"), ("left", "i4"), ("right", "i4"), ("start", "i4"), ("size", "i4")])
_LINK = np.dtype([("width", "i4"), ("as_left", "i4"), ("as_right", "i4")])  # cells covered; its newest pairs
_BIRTH = np.dtype([("pair", "i4"), ("cell", "i4")])
_PAIRS, _PLACES, _SYMBOLS, _MERGES, _WANTED = range(5)  # what `_State.used` counts
_AHEAD = 12


class Rules(NamedTuple):
    max_bytes: int = 1 << 40
    max_words: int = 1 << 40
    first_seen_wins: bool = False  # the tie rule; otherwise the smallest (left id, right id) wins


class Corpus(NamedTuple):
    """Weighted sequences of symbols.

    The first `len(spells)` sequences are single characters in bytes. When sequence `n` has merged into one token, that
    token is the existing symbol `spells[n]`, which stands for the character in all other sequences. This gives the
    merges of a byte-level trainer while holding one cell for each character.
    """

    sequences: Ragged
    weights: Array
    spells: Array


class _State(NamedTuple):
    cells: Array
    weights: Array  # indexed by a cell's `weight`; the first `len(spells)` belong to the characters
    spells: Array
    pairs: Array
    places: Array  # each pair's cells, ascending; an entry is stale once its cell holds another pair
    births: Array  # scratch: the pairs that the running merge has made, and where
    symbols: Array
    links: Array
    merges: Array  # rows of (left, right, result) symbols
    used: Array


@kernel
def _lay_cells(sequences: Ragged, weight_of: Array, weights: Array, cells: Array, keys: Array, pairs: Array) -> int:
    """Give each cell its pair, and count. `pairs` is indexed like `keys`. Returns -1 if they are too short."""
    data, offsets = sequences
    distinct = 0
    for n in range(len(offsets) - 1):
        start, end, weight = offsets[n], offsets[n + 1], weights[weight_of[n]]
        for at in range(start, end):
            slot = -1
            if at + 1 < end:
                key = np.int64(data[at]) << 32 | data[at + 1]
                slot = find_slot(keys, key)
                if keys[slot] == -1:
                    distinct += 1
                    if 2 * distinct > len(keys):
                        return -1
                    keys[slot], pairs[slot].left, pairs[slot].right = key, data[at], data[at + 1]
                pairs[slot].count += weight
                pairs[slot].size += 1
            cells[at].pair, cells[at].back, cells[at].weight = slot, at > start, weight_of[n]
    return distinct


@inlined
def _reserve_places(state: _State, first_pair: int) -> None:
    for number in range(first_pair, state.used[_PAIRS]):
        pair = state.pairs[number]
        pair.start = state.used[_PLACES]
        state.used[_PLACES] += pair.size
        pair.size = 0


@inlined
def _list_place(state: _State, number: int, cell: int) -> None:
    pair = state.pairs[number]
    state.places[pair.start + pair.size] = cell
    pair.size += 1


@kernel
def _list_first_places(state: _State, number_of_slot: Array) -> None:
    _reserve_places(state, 0)
    for at in range(len(state.cells)):
        if state.cells[at].pair >= 0:
            state.cells[at].pair = number_of_slot[state.cells[at].pair]
            _list_place(state, state.cells[at].pair, at)


@inlined
def _new_pair(state: _State, left: int, right: int) -> int:
    number: int = state.used[_PAIRS]
    state.used[_PAIRS] += 1
    state.pairs[number].left, state.pairs[number].right = left, right
    return number


@inlined
def _put(state: _State, number: int, cell: int, weight: int, birth: int) -> None:
    state.cells[cell].pair = number
    state.pairs[number].count += weight
    state.pairs[number].size += 1
    state.births[birth].pair, state.births[birth].cell = number, cell


@kernel
def _replace(state: _State, number: int, made: int) -> None:
    """Replace a pair by the symbol `made`, left to right, keeping every count and list true."""
    cells, pairs, links, places = state.cells, state.pairs, state.links, state.places
    left_width, right_width = links[pairs[number].left].width, links[pairs[number].right].width
    first_new, born, end = state.used[_PAIRS], 0, pairs[number].start + pairs[number].size
    for entry in range(pairs[number].start, end):
        ahead = places[min(entry + _AHEAD, end - 1)]
        prefetch(cells, ahead - 2)
        prefetch(cells, ahead + left_width + right_width)
        at = places[entry]
        if cells[at].pair != number:
            continue
        weight, following = state.weights[cells[at].weight], cells[at + left_width].pair
        cells[at].pair = cells[at + left_width].pair = -1
        if cells[at].back:
            before = at - cells[at].back
            old = pairs[cells[before].pair]
            old.count -= weight
            if links[old.left].as_left < first_new:
                links[old.left].as_left = _new_pair(state, old.left, made)
            _put(state, links[old.left].as_left, before, weight, born)
            born += 1
        if following >= 0:
            old = pairs[following]
            old.count -= weight
            if links[old.right].as_right < first_new:
                links[old.right].as_right = _new_pair(state, made, old.right)
            _put(state, links[old.right].as_right, at, weight, born)
            born += 1
            cells[at + left_width + right_width].back = left_width + right_width
    pairs[number].count = 0
    _reserve_places(state, first_new)
    for birth in range(born):
        _list_place(state, state.births[birth].pair, state.births[birth].cell)


@inlined
def _first_place(state: _State, number: int) -> int:
    """Where a pair with a positive count first occurs now."""
    pair = state.pairs[number]
    while state.cells[state.places[pair.start]].pair != number:
        pair.start += 1
        pair.size -= 1
    return state.places[pair.start]  # type: ignore[no-any-return]


@inlined
def _joined_words(left: Any, right: Any) -> Any:
    return left.words + right.words - (left.closes and right.opens)


@kernel
def _tie_key(state: _State, rules: Rules, number: int) -> Any:
    """Smaller wins among equal counts. -1: a side is still unspelled. -2: the rules forbid the token."""
    left, right = state.symbols[state.pairs[number].left], state.symbols[state.pairs[number].right]
    if left.size + right.size > rules.max_bytes or _joined_words(left, right) > rules.max_words:
        return -2
    if left.id == UNSPELLED or right.id == UNSPELLED:
        return -1
    return _first_place(state, number) if rules.first_seen_wins else np.int64(left.id) << 32 | right.id


@kernel
def _make_symbol(state: _State, number: int, token_id: int) -> int:
    """The symbol for a pair about to merge: the character that it completes, or else a new one."""
    pair, at = state.pairs[number], _first_place(state, number)
    cell, left_width = state.cells[at], state.links[pair.left].width
    made: int = state.used[_SYMBOLS]
    if cell.weight < len(state.spells) and not cell.back and state.cells[at + left_width].pair < 0:
        made = state.spells[cell.weight]
    else:
        state.used[_SYMBOLS] += 1
        symbol, left, right = state.symbols[made], state.symbols[pair.left], state.symbols[pair.right]
        symbol.size, symbol.words = left.size + right.size, _joined_words(left, right)
        symbol.opens, symbol.closes = left.opens, right.closes
        state.links[made].width = left_width + state.links[pair.right].width
    state.symbols[made].id = token_id
    row = state.used[_MERGES]
    state.merges[row, 0], state.merges[row, 1], state.merges[row, 2] = pair.left, pair.right, made
    state.used[_MERGES] += 1
    return made


@allocating_kernel
def _merge_down_to(state: _State, rules: Rules, floor: int, first_id: int) -> None:
    """Merge, best first, while the best count is at least `floor`. Stops early with `_WANTED` set to ask for room.

    Counts only fall, so an entry of the heap is never too pessimistic: it is checked when it comes out.
    """
    pairs, used = state.pairs, state.used
    heap = [(0, 0, 0)][:0]
    waiting = [(0, 0, 0)][:0]  # pairs that are due as soon as their characters are spelled
    queued = 0
    while used[_MERGES] < len(state.merges):
        for number in range(queued, used[_PAIRS]):
            if pairs[number].count >= floor:
                heapq.heappush(heap, (-pairs[number].count, _tie_key(state, rules, number), number))
        queued = used[_PAIRS]
        if not heap:
            return
        entry = heapq.heappop(heap)
        number = entry[2]
        if pairs[number].count < floor or entry[1] == -2:
            continue
        current = (-pairs[number].count, _tie_key(state, rules, number), number)
        if current != entry:
            heapq.heappush(heap, current)
        elif current[1] == -1:
            waiting.append(current)
        else:
            wanted = 2 * pairs[number].size
            if queued + min(wanted, 2 * len(state.symbols)) > len(pairs):
                used[_WANTED] = wanted
                return
            known = used[_SYMBOLS]
            made = _make_symbol(state, number, first_id + used[_MERGES])
            _replace(state, number, made)
            while waiting and made < known:
                heapq.heappush(heap, waiting.pop())


def _first_state(corpus: Corpus, symbols: Array, count: int) -> _State:
    size, spelled = len(corpus.sequences.data), len(corpus.spells)
    distinct_weights, weight_of = _intern(corpus.weights[spelled:])
    weights = np.concatenate([corpus.weights[:spelled], distinct_weights]).astype(np.int64)
    weight_of = np.concatenate([np.arange(spelled), weight_of + spelled])
    cells, keys = np.empty(size, _CELL), empty_keys(min(size, 16 * len(symbols)))
    while (
        _lay_cells(corpus.sequences.frozen(), weight_of, weights, cells, keys, slots := np.zeros(len(keys), _PAIR)) < 0
    ):
        keys = empty_keys(len(keys) - 1)  # twice as long
    found = slots[keys != -1]
    links = np.zeros(len(symbols) + count, _LINK)
    links["width"], links["as_left"], links["as_right"] = 1, -1, -1
    state = _State(
        cells=cells,
        weights=weights,
        spells=corpus.spells.astype(np.int64),
        pairs=grown(found, len(found) + size // 2),
        places=np.empty(3 * size, np.int32),  # a merge removes one cell and lists at most two
        births=np.empty(4 * int(found["size"].max(initial=0)), _BIRTH),  # no later pair is listed twice as often
        symbols=grown(symbols, len(links))[: len(links)].copy(),
        links=links,
        merges=np.zeros((count, 3), np.int64),
        used=np.array([len(found), 0, len(symbols), 0, 0]),
    )
    _list_first_places(state, (np.cumsum(keys != -1) - 1).astype(np.int32))
    return state


def _intern(weights: Array) -> tuple[Array, Array]:
    """A short table of weights and each one's index in it, so that 64-bit weights fit 32-bit cells."""
    small = 1 << 12  # nearly all weights; they index themselves, which saves sorting them
    large = np.flatnonzero(weights >= small)
    index = weights.astype(np.int64)
    index[large] = small + np.arange(len(large))
    return np.concatenate([np.arange(small), weights[large]]), index


def learn_merges(
    corpus: Corpus, symbols: Array, rules: Rules, count: int, progress: Callable[[int], None]
) -> tuple[Array, Array]:
    """Up to `count` merges as rows of (left, right, result) symbols, and the symbol table after them."""
    count = min(count, len(corpus.sequences.data))
    state, first_id = _first_state(corpus, symbols, count), int(symbols["id"].max()) + 1
    floor = int(state.pairs["count"][: state.used[_PAIRS]].max(initial=0))
    while floor and state.used[_MERGES] < count:
        _merge_down_to(state, rules, floor, first_id)  # a floor keeps the many rare pairs out of the heap
        if state.used[_WANTED]:
            state = state._replace(pairs=grown(state.pairs, state.used[_PAIRS] + state.used[_WANTED]))
            state.used[_WANTED] = 0
        else:
            floor //= 2
        progress(int(state.used[_MERGES]))
    return state.merges[: state.used[_MERGES]], state.symbols[: state.used[_SYMBOLS]]
