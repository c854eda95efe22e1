"""The merge loop: take the most frequent pair of symbols, replace it everywhere, repeat.

This module chooses the pairs and makes the symbols. `pair_index.py` counts and replaces them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hubtok.engine import pair_index
from hubtok.engine.arrays import Array
from hubtok.engine.compiling import helper, inlined, int64, kernel
from hubtok.engine.counting import Counted
from hubtok.engine.hashing import pack
from hubtok.engine.heap import ENTRY, pop, push
from hubtok.engine.pair_index import Cells, PairIndex, Spelled, Translate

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

# The items of `_Learned.used`.
_SYMBOLS_USED = 0
_MERGES_USED = 1

# Why `merge_down_to` stopped.
_DONE = 0
_FULL = -1

# These decide how much is indexed at a time, and never which merges are learned.
_RARE = 192  # a pair is left out if it is this much rarer than the text's size over the merges that are wanted
_RARER = 8  # if the merges get that far down, the text is indexed again, with pairs this much rarer
_PLACES_PER_CELL = 1.375  # with more than this, the text is indexed again, which drops the stale ones
_SMALL_INDEX = 100_000_000  # places, which take less time to keep than to drop

_UNLIMITED = 1 << 40

Barred = Callable[[int, int], bool]  # whether two of the first symbols may never merge


class MergeRules(NamedTuple):
    """Which tokens may be made, and which pair wins among those of equal count."""

    max_bytes: int = _UNLIMITED
    max_words: int = _UNLIMITED
    first_seen_wins: bool = False  # the tie rule; otherwise the smallest (left id, right id) wins


class MergeCorpus(NamedTuple):
    """Weighted sequences of symbols, laid out for so many merges. Learning those merges them in place.

    The first `len(spells)` sequences are single characters in bytes. When sequence `n` has merged into one token, that
    token is the existing symbol `spells[n]`, which stands for the character in all other sequences. This gives the
    merges of a byte-level trainer while holding one cell for each character.
    """

    text: Cells
    spells: Array
    symbols: Array  # the table before any merge
    merge_count: int
    workers: int

    @classmethod
    def of(
        cls,
        text: Counted,
        symbols: Array,
        count: int,
        workers: int = 1,
        spelled: Spelled = pair_index.NOTHING_SPELLED,
        translate: Translate = lambda same: same,
    ) -> "MergeCorpus":
        """Copy the text, which need not be kept."""
        count = min(count, len(text.pieces.data) + len(spelled.spellings.data))
        cells = pair_index.lay_out(text, spelled, len(symbols) + count, translate, workers)
        return cls(cells, spelled.symbols.astype(np.int64), symbols, count, workers)


class _Learned(NamedTuple):
    spells: Array
    symbols: Array
    merges: Array  # with a row for each merge that is wanted
    first_id: int  # that the first merge makes
    used: Array  # how much of `symbols` and of `merges` is filled; an array, so that kernels can change it


@inlined
def _joined_words(left: Any, right: Any) -> Any:
    """Count the words in two symbols side by side: "a b" and "c" -> 2, but "a b" and " c" -> 3."""
    if left.closes and right.opens:
        return left.words + right.words - 1
    return left.words + right.words


@helper
def _tie_key(index: PairIndex, symbols: Array, rules: MergeRules, number: int) -> Any:
    """Rank a pair among those of equal count: the smallest key wins. A pair's key never falls.

    A pair of the ids 1 and 2 that first occurs at cell 7 -> `pack(1, 2)`, or 7 if the first seen wins
    """
    left = symbols[index.pairs[number].left]
    right = symbols[index.pairs[number].right]
    if left.size + right.size > rules.max_bytes or _joined_words(left, right) > rules.max_words:
        return _FORBIDDEN
    if left.id == UNSPELLED or right.id == UNSPELLED:
        return _WAITING
    if rules.first_seen_wins:
        return pair_index.first_place(index, number)
    return pack(left.id, right.id)


@inlined
def _make_symbol(index: PairIndex, learned: _Learned, number: int) -> Any:
    """Record the merge of a pair, and return its symbol: the character that it completes, or else a new one.

    The symbol gets the next id. A character keeps its one symbol, so the text that holds it need not change.

    (0xC3, 0xA9) -> the alphabet's symbol for "é"; ("a", "b") -> the next free symbol, with a size of 2
    """
    pair = index.pairs[number]
    width = index.widths[pair.left] + index.widths[pair.right]
    at = pair_index.first_place(index, number)
    sequence = pair_index.run_at(index.runs, at, int64(0))  # each spelling is a run, and they come first
    end = len(index.widths) - 1

    if sequence < len(learned.spells) and index.cells[at - 1] == end and index.cells[at + int64(width)] == end:
        made = learned.spells[sequence]
    else:
        made = learned.used[_SYMBOLS_USED]
        learned.used[_SYMBOLS_USED] += 1
        left = learned.symbols[pair.left]
        right = learned.symbols[pair.right]
        symbol = learned.symbols[made]
        symbol.size = left.size + right.size
        symbol.words = _joined_words(left, right)
        symbol.opens = left.opens
        symbol.closes = right.closes
        index.widths[made] = width

    row = learned.used[_MERGES_USED]
    learned.symbols[made].id = learned.first_id + row
    learned.merges[row, LEFT] = pair.left
    learned.merges[row, RIGHT] = pair.right
    learned.merges[row, RESULT] = made
    learned.used[_MERGES_USED] += 1
    return made


@kernel
def merge_down_to(
    index: PairIndex, learned: _Learned, rules: MergeRules, floor: int, most_places: int, heap: Array, waiting: Array
) -> Any:
    """Merge, best pair first, while the best count is at least `floor` and more merges are wanted.

    Returns `_DONE`, or `_FULL` once `most_places` are listed, or for how many more pairs the index needs room.

    The heap holds (-count, tie key, pair number). Counts only fall and keys only rise, so no entry ranks its pair too
    low. An entry that is still true when it comes out is therefore the best; any other goes back in, corrected.
    `waiting` holds the pairs that are due as soon as their characters are spelled.

    [1, 2, 3, 1, 2] with a floor of 2 -> [4, 3, 4], whose pairs are both below the floor
    """
    pairs = index.pairs
    size = int64(0)
    waiting_count = 0
    queued = 0
    while learned.used[_MERGES_USED] < len(learned.merges):
        pair_count = index.used[pair_index.PAIRS_USED]
        for number in range(queued, pair_count):
            if pairs[number].count >= floor:
                size = push(heap, size, -pairs[number].count, _tie_key(index, learned.symbols, rules, number), number)
        queued = pair_count
        if size == 0:
            break

        size = pop(heap, size)
        number = heap[size].item
        count = pairs[number].count
        if count < floor or heap[size].tie == _FORBIDDEN:
            continue
        key = _tie_key(index, learned.symbols, rules, number)
        if heap[size].key != -count or heap[size].tie != key:
            size = push(heap, size, -count, key, number)
            continue
        if key == _WAITING:
            waiting[waiting_count] = number
            waiting_count += 1
            continue

        if index.used[pair_index.PLACES_USED] > most_places:
            return _FULL
        room = 2 * min(int64(pairs[number].size), len(index.widths))  # two pairs for each occurrence, or neighbour
        if 2 * (pair_count + room) > len(index.keys):
            return room
        next_symbol = learned.used[_SYMBOLS_USED]
        made = _make_symbol(index, learned, number)
        pair_index.replace_pair(index, number, made)
        while made < next_symbol and waiting_count > 0:  # it spelled a character
            waiting_count -= 1
            number = waiting[waiting_count]
            size = push(heap, size, -pairs[number].count, int64(_WAITING), number)
    return _DONE


def _index(corpus: MergeCorpus, least: int, is_barred: Barred | None) -> PairIndex:
    index = pair_index.index_pairs(corpus.text, least, corpus.workers)
    if is_barred:  # counts only fall, so a pair that starts at 0 is never chosen
        pairs = index.pairs[: index.used[pair_index.PAIRS_USED]]
        first = np.flatnonzero(np.maximum(pairs["left"], pairs["right"]) < len(corpus.symbols))
        barred = [is_barred(left, right) for left, right in pairs[first][["left", "right"]].tolist()]
        pairs["count"][first[np.flatnonzero(barred)]] = 0
    return index


def _merge_indexed(index: PairIndex, learned: _Learned, rules: MergeRules, progress: Callable[[int], None]) -> bool:
    """Merge until enough is learned or the index has no pair left. Returns False if it grew too large before that."""
    most_places = max(int(_PLACES_PER_CELL * len(index.cells)), _SMALL_INDEX)
    # The floor starts at the best count and is halved. It keeps the many rarer pairs out of the heap.
    floor = int(index.pairs["count"][: index.used[pair_index.PAIRS_USED]].max(initial=index.least))
    while True:
        heap, waiting = np.empty(len(index.keys), ENTRY), np.empty(len(index.keys), np.int64)
        outcome = merge_down_to(index, learned, rules, floor, most_places, heap, waiting)
        progress(int(learned.used[_MERGES_USED]))
        if outcome == _FULL:
            return False
        if outcome != _DONE:
            index = pair_index.with_room(index, outcome)
        elif floor == index.least or learned.used[_MERGES_USED] == len(learned.merges):
            return True
        else:
            floor = max(floor // 2, index.least)


def learn_merges(
    corpus: MergeCorpus, rules: MergeRules, progress: Callable[[int], None], is_barred: Barred | None = None
) -> tuple[Array, Array]:
    """Learn the corpus's merges, or as many as it has. Returns them as rows of symbols, and the new symbol table.

    New tokens take the ids after the table's largest. `progress` is told now and then how many merges are done.

    >>> from hubtok.engine.arrays import Ragged
    >>> symbols = np.zeros(4, SYMBOL)
    >>> symbols["id"] = [0, 1, 2, 3]
    >>> sequences = Ragged(np.array([1, 2, 3, 1, 2], np.int32), np.array([0, 5]))
    >>> corpus = MergeCorpus.of(Counted(sequences, np.array([1])), symbols, count=2)
    >>> merges, symbols = learn_merges(corpus, MergeRules(), progress=lambda done: None)
    >>> merges.tolist()  # [1, 2, 3, 1, 2] -> [4, 3, 4] -> [4, 5]
    [[1, 2, 4], [3, 4, 5]]
    """
    count = corpus.merge_count
    learned = _Learned(
        spells=corpus.spells,
        symbols=np.concatenate([corpus.symbols, np.zeros(count, SYMBOL)], dtype=SYMBOL),
        merges=np.zeros((count, 3), np.int64),
        first_id=int(corpus.symbols["id"].max()) + 1,
        used=np.array([len(corpus.symbols), 0]),
    )
    least = max(pair_index.total_weight(corpus.text, len(corpus.spells)) // (_RARE * max(count, 1)), 1)
    while learned.used[_MERGES_USED] < count:
        if _merge_indexed(_index(corpus, least, is_barred), learned, rules, progress):
            if least == 1:
                break
            least = max(least // _RARER, 1)
    return learned.merges[: learned.used[_MERGES_USED]], learned.symbols[: learned.used[_SYMBOLS_USED]]
