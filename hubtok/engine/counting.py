"""Count distinct byte strings, with no Python object for each.

Each distinct piece has a record of 64-bit fields: its count, its size, and its text, padded with zeros. The records
lie end to end in one array, in order of first sight. A record's *place* is the index of its first field. A hash table
of slots leads to the places.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from hubtok.engine.arrays import Array, Ragged, grown
from hubtok.engine.compiling import inlined, kernel, prefetch
from hubtok.engine.hashing import WORD_BYTES, hash_bytes, hash_strings, load_word, mix

_BLOCK = 32  # pieces hashed before any is looked up, so that their cache misses overlap
_BLOCK_BYTES = 2 << 20
_INITIAL_SLOTS = 1 << 16
_INITIAL_FIELDS = 1 << 17
_MANY_SLOTS = 1 << 20  # a table that outgrows the first goes straight to this

# The fields of a record.
_COUNT = 0
_SIZE = 1
_TEXT = 2  # and as many more as the text needs

# A slot's low bits hold a place. Its high bits hold those of the hash, which spares most comparisons of text.
_PLACE_MASK = (1 << 40) - 1
_TAG_MASK = ~_PLACE_MASK
_NO_PLACE = 0  # no record lies here, so a slot of zero is an empty one
_FIRST_PLACE = 1

# The items of `_Table.used`.
_RECORD_COUNT = 0
_NEXT_PLACE = 1


class Counted(NamedTuple):
    """Distinct pieces and how often each occurs."""

    pieces: Ragged
    counts: Array

    @classmethod
    def joined(cls, blocks: list["Counted"]) -> "Counted":
        """The pieces of one or more blocks, in order. One that several blocks hold is not added up."""
        return cls(Ragged.joined([pieces for pieces, _ in blocks]), np.concatenate([counts for _, counts in blocks]))

    def blocks(self) -> list["Counted"]:
        """The pieces a few megabytes at a time, for work that takes many times their size. No data is copied."""
        parts = self.pieces.parts(len(self.pieces.data) // _BLOCK_BYTES + 1)
        return [Counted(self.pieces.between(first, last), self.counts[first:last]) for first, last in parts]

    def take(self, numbers: Array) -> "Counted":
        """A copy of the pieces with these numbers."""
        return Counted(self.pieces.take(numbers), self.counts[numbers])

    def without(self, numbers: Array) -> "Counted":
        """The pieces that have none of these numbers."""
        return self.take(np.delete(np.arange(self.pieces.size), numbers)) if len(numbers) else self

    def cut(self, split: Callable[[Ragged], Ragged]) -> "Counted":
        """The parts that `split` makes of the pieces, each with the count of its piece.

        >>> counted = Counted(Ragged.of([b"ab", b"c"]), np.array([5, 9]))
        >>> counted.cut(lambda pieces: Ragged(pieces.data, np.arange(4))).counts.tolist()
        [5, 5, 9]
        """
        parts = split(self.pieces)
        parts_by_piece = np.diff(np.searchsorted(parts.offsets[:-1], self.pieces.offsets[:-1]), append=parts.size)
        return Counted(parts, np.repeat(self.counts, parts_by_piece))

    def most_frequent(self, limit: int, byte_limit: int) -> "Counted":
        """The commonest pieces within both limits. Ties go by content, so the counting order does not matter.

        >>> counted = Counted(Ragged.of([b"a", b"bb", b"c"]), np.array([1, 5, 9]))
        >>> counted.most_frequent(limit=2, byte_limit=100).pieces.strings()
        [b'bb', b'c']
        """
        if self.pieces.size <= limit and len(self.pieces.data) <= byte_limit:
            return self
        commonest = np.lexsort((hash_strings(self.pieces), -self.counts))[:limit]
        bytes_so_far = np.cumsum(np.diff(self.pieces.offsets)[commonest])
        keep = np.sort(commonest[bytes_so_far <= byte_limit])
        return self.take(keep)


class _Table(NamedTuple):
    """The records, and an open-addressed table over them that is a power of two long and at most half full."""

    slots: Array
    records: Array
    used: Array  # an array, so that kernels can change it


@inlined
def _record_fields(size: int) -> int:
    """The length of the record for a piece of `size` bytes: 8 -> 3, and 9 -> 4."""
    return _TEXT + (size + WORD_BYTES - 1) // WORD_BYTES


@inlined
def _holds(records: Array, place: int, data: Array, start: int, end: int) -> bool:
    """Tell whether the record at `place` is that of `data[start:end]`. Its size tells "a" from "a" and a zero byte."""
    if records[place + _SIZE] != end - start:
        return False
    field = place + _TEXT
    for at in range(start, end, WORD_BYTES):
        if records[field] != np.int64(load_word(data, at, end)):
            return False
        field += 1
    return True


@inlined
def _find_or_add_record(table: _Table, hashed: int, data: Array, start: int, end: int) -> Any:
    """Find the place of a piece's record, and make it if need be. Returns `_NO_PLACE` if the table must grow first.

    No piece gets two records. In an empty table "ab" gets place 1, with the fields [0, 2, 0x6261].
    """
    slots, records, used = table
    mask = len(slots) - 1
    slot = hashed & mask
    tag = hashed & _TAG_MASK
    while slots[slot] != _NO_PLACE:
        place = slots[slot] & _PLACE_MASK
        if (slots[slot] & _TAG_MASK) == tag and _holds(records, place, data, start, end):
            return place
        slot = (slot + 1) & mask

    place = used[_NEXT_PLACE]
    fields = _record_fields(end - start)
    if 2 * used[_RECORD_COUNT] >= len(slots) or place + fields > len(records):
        return _NO_PLACE
    records[place + _SIZE] = end - start
    for n in range(fields - _TEXT):
        records[place + _TEXT + n] = load_word(data, start + WORD_BYTES * n, end)
    slots[slot] = tag | place
    used[_RECORD_COUNT] += 1
    used[_NEXT_PLACE] += fields
    return place


@kernel
def _add(table: _Table, pieces: Ragged, counts: Array, first: int, hashes: Array, places: Array) -> int:
    """Count the pieces from `first` on, once each if `counts` is empty. `hashes` is scratch space for one block.

    Returns where it stopped for lack of room, or else the number of pieces. All before that are counted, none after.
    Unless `places` is empty, it gets the place of each piece's record.

    ["a", "b", "a"] with counts [1, 2, 4] -> a: 5, b: 2
    """
    data, offsets = pieces
    piece_count = len(offsets) - 1
    mask = len(table.slots) - 1
    for block in range(first, piece_count, _BLOCK):
        size = min(_BLOCK, piece_count - block)
        for n in range(size):
            hashes[n] = hash_bytes(data, offsets[block + n], offsets[block + n + 1])
            prefetch(table.slots, hashes[n] & mask)
        for n in range(size):
            prefetch(table.records, table.slots[hashes[n] & mask] & _PLACE_MASK)
        for n in range(size):
            piece = block + n
            place = _find_or_add_record(table, hashes[n], data, offsets[piece], offsets[piece + 1])
            if place == _NO_PLACE:
                return piece
            table.records[place + _COUNT] += counts[piece] if len(counts) else 1
            if len(places):
                places[piece] = place
    return piece_count


@kernel
def _reindex(table: _Table) -> None:
    """Fill a table of empty slots from the records. It must hash their words just as `hash_bytes` hashes text.

    Among 8 slots, a record whose hash ends in binary 101 goes to slot 5, or to the next empty one.
    """
    slots, records, used = table
    mask = len(slots) - 1
    place = _FIRST_PLACE
    while place < used[_NEXT_PLACE]:
        size = records[place + _SIZE]
        end = place + _record_fields(size)
        state = mix(size)
        for field in range(place + _TEXT, end):
            state = mix(state ^ np.uint64(records[field]))
        hashed = np.int64(mix(state))
        slot = hashed & mask
        while slots[slot] != _NO_PLACE:
            slot = (slot + 1) & mask
        slots[slot] = (hashed & _TAG_MASK) | place
        place = end


@kernel
def _copy_out(records: Array, record_bytes: Array, result: Counted) -> None:
    """Copy the records to `result`, in order. `record_bytes` is the same memory as `records`, seen as bytes.

    [unused, 5, 2, 0x6261, 3, 1, 0x63] -> pieces ["ab", "c"], counts [5, 3]
    """
    data, offsets = result.pieces
    place = _FIRST_PLACE
    for n in range(len(result.counts)):
        size = records[place + _SIZE]
        source_start = WORD_BYTES * (place + _TEXT)
        target_start = offsets[n]
        for k in range(size):
            data[np.uint64(target_start + k)] = record_bytes[np.uint64(source_start + k)]
        result.counts[n] = records[place + _COUNT]
        offsets[n + 1] = target_start + size
        place += _record_fields(size)


class PieceCounter:
    """A multiset of byte strings with 64-bit counts. Its memory follows the number of distinct ones.

    >>> counter = PieceCounter()
    >>> counter.add(Ragged.of([b"a", b"b", b"a"]), np.array([1, 2, 4]))
    >>> pieces, counts = counter.result()
    >>> pieces.strings(), counts.tolist()
    ([b'a', b'b'], [5, 2])
    """

    def __init__(self) -> None:
        used = np.zeros(2, np.int64)
        used[_NEXT_PLACE] = _FIRST_PLACE
        self._table = _Table(np.zeros(_INITIAL_SLOTS, np.int64), np.zeros(_INITIAL_FIELDS, np.int64), used)

    def add(self, pieces: Ragged, counts: Array | None = None) -> None:
        """Count each piece once, or as often as `counts` says."""
        weights = np.zeros(0, np.int64) if counts is None else np.array(counts, np.int64)
        self._add_all(pieces, weights, places=np.zeros(0, np.int64))

    def _add_all(self, pieces: Ragged, weights: Array, places: Array) -> None:
        """Call `_add`, and make room for it until it is done."""
        hashes = np.empty(_BLOCK, np.int64)
        done = 0
        while True:
            done = _add(self._table, pieces.frozen(), weights, done, hashes, places)
            if done == pieces.size:
                return
            self._make_room(int(pieces.offsets[done + 1] - pieces.offsets[done]))

    def _make_room(self, size: int) -> None:
        """Grow the records, the slots or both, so that a new piece of `size` bytes fits."""
        slots, records, used = self._table
        most_fields = _TEXT + size // WORD_BYTES + 1
        records = grown(records, used[_NEXT_PLACE] + most_fields)
        self._table = _Table(slots, records, used)
        if 2 * used[_RECORD_COUNT] >= len(slots):
            self._table = _Table(np.zeros(max(2 * len(slots), _MANY_SLOTS), np.int64), records, used)
            _reindex(self._table)

    def result(self) -> Counted:
        """The distinct pieces so far, in order of first sight, and their counts."""
        _, records, used = self._table
        piece_count = used[_RECORD_COUNT]
        text_fields = used[_NEXT_PLACE] - _TEXT * piece_count
        data = np.empty(WORD_BYTES * text_fields, np.uint8)
        offsets = np.zeros(piece_count + 1, np.int64)
        counts = np.empty(piece_count, np.int64)
        _copy_out(records, records.view(np.uint8), Counted(Ragged(data, offsets), counts))
        return Counted(Ragged(data[: offsets[-1]], offsets), counts)


def added_up(blocks: Iterable[Counted]) -> Counted:
    """The distinct pieces of some blocks, in order of first sight, and their total counts."""
    counter = PieceCounter()
    for block in blocks:
        counter.add(*block)
    return counter.result()


def number_pieces(pieces: Ragged) -> tuple[Ragged, Array]:
    """Find the distinct pieces, in order of first sight, and the number of each piece among those.

    >>> distinct, numbers = number_pieces(Ragged.of([b"b", b"a", b"b"]))
    >>> distinct.strings(), numbers.tolist()
    ([b'b', b'a'], [0, 1, 0])
    """
    counter = PieceCounter()
    places = np.empty(pieces.size, np.int64)
    counter._add_all(pieces, np.zeros(0, np.int64), places)
    is_record = np.zeros(places.max(initial=0) + 1, bool)
    is_record[places] = True
    number_at = np.cumsum(is_record) - 1
    return counter.result().pieces, number_at[places]
