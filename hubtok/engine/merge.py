"""The merge loop: take the most frequent pair of symbols, replace it everywhere, repeat.

This module chooses the pairs and makes the symbols. `pair_index.py` counts and replaces them.
"""

import heapq
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hubtok.engine.arrays import Array, Ragged, grown
from hubtok.engine.compiling import allocating_kernel, inlined, kernel
from hubtok.engine.hashing import pack
from hubtok.engine.pair_index import NO_PAIR, PAIRS_USED, PairIndex, first_place, index_pairs, replace_pair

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

# The columns of a table of merges. Each holds a symbol.
LEFT = 0
RIGHT = 1
RESULT = 2

# The tie keys of pairs that cannot merge. They sort before all real keys, which are not negative.
_WAITING = -1  # one side is a character that is still unspelled
_FORBIDDEN = -2  # the token would break the rules

# The items of `_State.used`.
_SYMBOLS_USED = 0
_MERGES_USED = 1

_UNLIMITED = 1 << 40


class MergeRules(NamedTuple):
    """Which tokens may be made, and which pair wins among those of equal count."""

    max_bytes: int = _UNLIMITED
    max_words: int = _UNLIMITED
    first_seen_wins: bool = False  # the tie rule; otherwise the smallest (left id, right id) wins


class MergeCorpus(NamedTuple):
    """Weighted sequences of symbols.

    The first `len(spells)` sequences are single characters in bytes. When sequence `n` has merged into one token, that
    token is the existing symbol `spells[n]`, which stands for the character in all other sequences. This gives the
    merges of a byte-level trainer while holding one cell for each character.
    """

    sequences: Ragged
    weights: Array
    spells: Array
    is_barred: Callable[[int, int], bool] | None = None  # whether two of the first symbols may never merge


class _State(NamedTuple):
    """The text as it is now merged, and what has been learned so far."""

    text: PairIndex
    spells: Array
    symbols: Array
    merges: Array  # with a row for each merge that is wanted
    used: Array  # how much of `symbols` and of `merges` is filled; an array, so that kernels can change it


@inlined
def _joined_words(left: Any, right: Any) -> Any:
    """Count the words in two symbols side by side: "a b" and "c" -> 2, but "a b" and " c" -> 3."""
    if left.closes and right.opens:
        return left.words + right.words - 1
    return left.words + right.words


@kernel
def _tie_key(state: _State, rules: MergeRules, number: int) -> Any:
    """Rank a pair among those of equal count: the smallest key wins. A pair's key never falls.

    A pair of the ids 1 and 2 that first occurs at cell 7 -> `pack(1, 2)`, or 7 if the first seen wins
    """
    pair = state.text.pairs[number]
    left = state.symbols[pair.left]
    right = state.symbols[pair.right]
    if left.size + right.size > rules.max_bytes or _joined_words(left, right) > rules.max_words:
        return _FORBIDDEN
    if left.id == UNSPELLED or right.id == UNSPELLED:
        return _WAITING
    if rules.first_seen_wins:
        return first_place(state.text, number)
    return pack(left.id, right.id)


@kernel
def _make_symbol(state: _State, number: int, token_id: int) -> int:
    """Record the merge of a pair, and return its symbol: the character that it completes, or else a new one.

    The symbol gets `token_id`. A character keeps its one symbol, so the text that holds it need not change.

    (0xC3, 0xA9) -> the alphabet's symbol for "é"; ("a", "b") -> the next free symbol, with a size of 2
    """
    cells = state.text.cells
    links = state.text.links
    pair = state.text.pairs[number]
    left_width = links[pair.left].width
    at = first_place(state.text, number)
    sequence = cells[at].weight  # true of the sequences that spell characters; any other has a larger index
    is_whole_sequence = cells[at].back == 0 and cells[at + left_width].pair == NO_PAIR

    if sequence < len(state.spells) and is_whole_sequence:
        made = state.spells[sequence]
    else:
        made = state.used[_SYMBOLS_USED]
        state.used[_SYMBOLS_USED] += 1
        left = state.symbols[pair.left]
        right = state.symbols[pair.right]
        symbol = state.symbols[made]
        symbol.size = left.size + right.size
        symbol.words = _joined_words(left, right)
        symbol.opens = left.opens
        symbol.closes = right.closes
        links[made].width = left_width + links[pair.right].width
    state.symbols[made].id = token_id

    row = state.used[_MERGES_USED]
    state.merges[row, LEFT] = pair.left
    state.merges[row, RIGHT] = pair.right
    state.merges[row, RESULT] = made
    state.used[_MERGES_USED] += 1
    return int(made)


@allocating_kernel
def _merge_down_to(state: _State, rules: MergeRules, floor: int, first_id: int) -> int:
    """Merge, best pair first, while the best count is at least `floor` and more merges are wanted.

    Returns 0, or if it had to stop early, for how many more pairs it needs room.

    The heap holds (-count, tie key, pair number). Counts only fall and keys only rise, so no entry ranks its pair too
    low. An entry that is still true when it comes out is therefore the best; any other goes back in, corrected.

    [1, 2, 3, 1, 2] with a floor of 2 -> [4, 3, 4], whose pairs are both below the floor
    """
    pairs = state.text.pairs
    heap = [(0, 0, 0) for _ in range(0)]  # empty, in a way that tells Numba the type of its items
    waiting = heap.copy()  # pairs that are due as soon as their characters are spelled
    queued = 0
    while state.used[_MERGES_USED] < len(state.merges):
        pair_count = state.text.used[PAIRS_USED]
        for number in range(queued, pair_count):
            if pairs[number].count >= floor:
                heapq.heappush(heap, (-pairs[number].count, _tie_key(state, rules, number), number))
        queued = pair_count
        if not heap:
            break

        entry = heapq.heappop(heap)
        _, queued_key, number = entry
        if pairs[number].count < floor or queued_key == _FORBIDDEN:
            continue
        key = _tie_key(state, rules, number)
        current = (-pairs[number].count, key, number)
        if current != entry:
            heapq.heappush(heap, current)
            continue
        if key == _WAITING:
            waiting.append(current)
            continue

        # A merge makes at most two pairs for each occurrence, and at most two for each symbol.
        room: int = 2 * pairs[number].size
        if pair_count + min(room, 2 * len(state.symbols)) > len(pairs):
            return room
        next_symbol = state.used[_SYMBOLS_USED]
        made = _make_symbol(state, number, first_id + state.used[_MERGES_USED])
        replace_pair(state.text, number, made)
        if made < next_symbol:  # it spelled a character
            while waiting:
                heapq.heappush(heap, waiting.pop())
    return 0


def _first_state(corpus: MergeCorpus, symbols: Array, count: int) -> _State:
    """Make the state before any merge, with room for `count` of them."""
    all_symbols = np.zeros(len(symbols) + count, SYMBOL)
    all_symbols[: len(symbols)] = symbols
    used = np.zeros(2, np.int64)
    used[_SYMBOLS_USED] = len(symbols)
    text = index_pairs(corpus.sequences, corpus.weights, len(corpus.spells), len(symbols), count)
    if corpus.is_barred:  # counts only fall, so a pair that starts at 0 is never chosen
        pairs = text.pairs[: text.used[PAIRS_USED]]
        barred = [corpus.is_barred(left, right) for left, right in pairs[["left", "right"]].tolist()]
        pairs["count"][np.flatnonzero(barred)] = 0
    return _State(
        text=text,
        spells=corpus.spells.astype(np.int64),
        symbols=all_symbols,
        merges=np.zeros((count, 3), np.int64),
        used=used,
    )


def _with_room_for_pairs(state: _State, room: int) -> _State:
    """The same state, with room for so many more pairs."""
    pairs = grown(state.text.pairs, state.text.used[PAIRS_USED] + room)
    return state._replace(text=state.text._replace(pairs=pairs))


def learn_merges(
    corpus: MergeCorpus, symbols: Array, rules: MergeRules, count: int, progress: Callable[[int], None]
) -> tuple[Array, Array]:
    """Learn up to `count` merges. Returns them as rows of (left, right, result) symbols, and the new symbol table.

    New tokens take the ids after the largest in `symbols`. `progress` is told now and then how many merges are done.

    >>> symbols = np.zeros(4, SYMBOL)
    >>> symbols["id"] = [0, 1, 2, 3]
    >>> sequences = Ragged(np.array([1, 2, 3, 1, 2], np.int32), np.array([0, 5]))
    >>> corpus = MergeCorpus(sequences, weights=np.array([1]), spells=np.zeros(0))
    >>> merges, symbols = learn_merges(corpus, symbols, MergeRules(), 2, progress=lambda done: None)
    >>> merges.tolist()  # [1, 2, 3, 1, 2] -> [4, 3, 4] -> [4, 5]
    [[1, 2, 4], [3, 4, 5]]
    """
    count = min(count, len(corpus.sequences.data))
    state = _first_state(corpus, symbols, count)
    first_id = int(symbols["id"].max()) + 1
    # The floor starts at the best count and is halved. It keeps the many rare pairs out of the heap.
    pair_count = state.text.used[PAIRS_USED]
    floor = int(state.text.pairs["count"][:pair_count].max(initial=0))
    while floor > 0 and state.used[_MERGES_USED] < count:
        room = _merge_down_to(state, rules, floor, first_id)
        if room > 0:
            state = _with_room_for_pairs(state, room)
        else:
            floor //= 2
        progress(int(state.used[_MERGES_USED]))
    return state.merges[: state.used[_MERGES_USED]], state.symbols[: state.used[_SYMBOLS_USED]]
