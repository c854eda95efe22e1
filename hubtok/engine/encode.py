"""Apply merges to words, and to text that has no word breaks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hubtok.engine import BYTE_VALUES
from hubtok.engine.alphabet import Alphabet
from hubtok.engine.arrays import Array, Ragged, byte_at
from hubtok.engine.compiling import helper, inlined, int64, kernel
from hubtok.engine.counting import number_pieces
from hubtok.engine.hashing import empty_keys, find_slot, pack
from hubtok.engine.heap import ENTRY, pop, push
from hubtok.engine.merge import LEFT, RESULT, RIGHT
from hubtok.parallel import ordered_map

_GONE = -1  # in place of a symbol that was merged into the one on its left
_NO_RANK = np.iinfo(np.int32).max  # later than any merge

_LINK = np.dtype([("before", "i8"), ("after", "i8")])  # the positions of a symbol's neighbours

_CONTINUATION_BYTES = slice(0x80, 0xC0)  # of UTF-8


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


@helper
def _queue(heap: Array, size: int, table: _Ranks, left: int, right: int, at: int) -> int:
    """Push the pair at a position, if a merge joins it. Returns the heap's size."""
    rank = int64(_rank(table, left, right))
    return size if rank == _NO_RANK else push(heap, size, rank, at, at)


@inlined
def _merge_one(symbols: Array, table: _Ranks, links: Array, heap: Array) -> int:
    """Merge one sequence, leaving `_GONE` in the cells that were absorbed. Returns how many symbols remain.

    `links` and `heap` are scratch space. The heap holds the rank and the position of every pair of neighbours that can
    merge, and also stale entries, which are skipped when they come out.

    [1, 2, 3, 1, 2] with the merge (1, 2, 4) -> [4, _GONE, 3, 4, _GONE], and 3 remain
    """
    size = len(symbols)
    queued = int64(0)
    for at in range(size):
        links[at].before = at - 1
        links[at].after = at + 1
        if at + 1 < size:
            queued = _queue(heap, queued, table, symbols[at], symbols[at + 1], at)

    remaining = size
    while queued > 0:
        queued = pop(heap, queued)
        rank = heap[queued].key
        at = heap[queued].item
        right = links[at].after
        if right == size or symbols[at] != table.merges[rank, LEFT] or symbols[right] != table.merges[rank, RIGHT]:
            continue
        symbols[at] = table.merges[rank, RESULT]
        symbols[right] = _GONE
        before = links[at].before
        after = links[right].after
        links[at].after = after
        remaining -= 1
        if before >= 0:
            queued = _queue(heap, queued, table, symbols[before], symbols[at], before)
        if after < size:
            links[after].before = at
            queued = _queue(heap, queued, table, symbols[at], symbols[after], at)
    return remaining


@kernel
def _merge_all(sequences: Ragged, table: _Ranks, sizes: Array, links: Array, heap: Array) -> None:
    """Merge the sequences in place, and note their new sizes. The last two arguments are scratch space.

    [[1, 2, 3], [2, 1]] with the merge (1, 2, 4) -> sizes [2, 2]
    """
    for n in range(len(sizes)):
        symbols = sequences.data[sequences.offsets[n] : sequences.offsets[n + 1]]
        sizes[n] = _merge_one(symbols, table, links, heap)


def merger(merges: Array) -> Callable[[Ragged], Ragged]:
    """A function that copies sequences and applies `merges`, which are rows of (left, right, result) symbols."""
    keys = empty_keys(2 * len(merges))  # most look-ups miss, and a sparse table ends those early
    table = _Ranks(keys, np.full(len(keys), _NO_RANK, np.int32), merges)
    _fill(table)

    def merged(sequences: Ragged) -> Ragged:
        work = Ragged(sequences.data.copy(), sequences.offsets.copy())
        sizes = np.zeros(sequences.size, np.int64)
        longest = np.diff(sequences.offsets).max(initial=0)
        _merge_all(work, table, sizes, np.empty(longest, _LINK), np.empty(2 * longest + 2, ENTRY))
        return Ragged.sized(work.data[work.data != _GONE], sizes)

    return merged


def _shared_out(function: Callable[[Ragged], Ragged], rows: Ragged, workers: int) -> Ragged:
    return Ragged.joined(list(ordered_map(function, [rows.between(*part) for part in rows.parts(workers)], workers)))


def apply_merges(sequences: Ragged, merges: Array, workers: int) -> Ragged:
    """Make a copy of `sequences` after `merges`.

    >>> sequences = Ragged(np.array([1, 2, 3, 1, 2], np.int32), np.array([0, 5]))
    >>> apply_merges(sequences, np.array([[1, 2, 4]]), workers=1).data.tolist()
    [4, 3, 4]
    """
    return _shared_out(merger(merges), sequences, workers)


def _cuttable_bytes(alphabet: Alphabet, merges: Array) -> Array:
    """Make a table that says for any two bytes whether text can be split between them. A character is never split."""
    first_byte = {symbol: spelling[0] for symbol, spelling in enumerate(alphabet.spellings)}
    last_byte = {symbol: spelling[-1] for symbol, spelling in enumerate(alphabet.spellings)}
    cuttable = np.ones((BYTE_VALUES, BYTE_VALUES), bool)
    cuttable[:, _CONTINUATION_BYTES] = False
    for left, right, result in merges.tolist():
        cuttable[last_byte[left], first_byte[right]] = False
        first_byte[result] = first_byte[left]
        last_byte[result] = last_byte[right]
    return cuttable


@kernel
def _scan_parts(rows: Ragged, cuttable: Array, cuts: Array) -> int:
    """Write the end of each part to `cuts`, after its leading 0. Returns how many items `cuts` then has.

    The parts cover the rows, and none is empty or crosses from one row to the next.

    ["abab", "c"] with the one merge ("a", "b") -> [0, 2, 4, 5]
    """
    cuts[0], count = 0, 1
    for row in range(len(rows.offsets) - 1):
        start = rows.offsets[row]
        end = rows.offsets[row + 1]
        for at in range(start + 1, end):
            if cuttable[byte_at(rows.data, at - 1), byte_at(rows.data, at)]:
                cuts[count] = at
                count += 1
        if end > start:
            cuts[count] = end
            count += 1
    return count


def _encode_rows(rows: Ragged, alphabet: Alphabet, merges: Array, cuttable: Array) -> Ragged:
    """Split the rows into parts, merge the distinct ones, and put the rows together again from those."""
    cuts = np.empty(len(rows.data) + 1, np.int64)  # pages that are never written cost no memory
    cuts = cuts[: _scan_parts(rows.frozen(), cuttable, cuts)]
    distinct, numbers = number_pieces(Ragged(rows.data, cuts))
    parts = apply_merges(alphabet.translate(distinct), merges, workers=1).take(numbers)
    first_part_of_row = np.searchsorted(cuts, rows.offsets)
    return Ragged(parts.data, parts.offsets[first_part_of_row])


def encode_text(text: Ragged, alphabet: Alphabet, merges: Array, workers: int) -> Ragged:
    """Give what `apply_merges` makes of `alphabet.translate(text)`. Each merge must come after those of its sides.

    >>> text = Ragged.of([b"ab ab", b"b"])
    >>> encoded = encode_text(text, Alphabet(text), np.array([[97, 98, 256]]), workers=1)
    >>> encoded.data.tolist(), encoded.offsets.tolist()
    ([256, 32, 256, 98], [0, 3, 4])
    """
    cuttable = _cuttable_bytes(alphabet, merges)
    return _shared_out(lambda rows: _encode_rows(rows, alphabet, merges, cuttable), text, workers)
