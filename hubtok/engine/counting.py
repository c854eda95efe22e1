"""Count distinct byte strings, with no Python object for each.

Each distinct piece has a record of 64-bit fields: its count, its size, and its text, padded with zeros. The records
lie end to end in one array, in order of first sight. A record's *place* is the index of its first field. A hash table
of slots leads to the places.

Counts that do not fit in memory together are kept as *runs*: each piece's count, size and text in as few bytes as
they need, sorted into buckets by hash. Equal pieces share a bucket, so many runs can be added up a few at a time.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from hubtok.engine.arrays import Array, Ragged, byte_at, grown
from hubtok.engine.compiling import inlined, kernel, load_unaligned, prefetch, store_unaligned
from hubtok.engine.hashing import WORD_BYTES, hash_bytes, load_word, mix

BUCKETS = 1 << 12
_BUCKET_SHIFT = 64 - 12

_GROUP = 256  # pieces hashed before any is looked up, so that their cache misses overlap
_AT_ONCE = 1 << 16  # pieces for which room is made, as if all were new
_BLOCK_BYTES = 2 << 20
_PREFETCH_AHEAD = 16  # records

# The fields of a record.
_COUNT = 0
_SIZE = 1
_TEXT = 2  # and as many more as the text needs

_SHORT = 2 * WORD_BYTES  # a piece of up to this size is hashed and compared with no branch
_BYTE_MASKS = np.array([(1 << 8 * min(max(n, 0), WORD_BYTES)) - 1 for n in range(-WORD_BYTES, _SHORT + 1)], np.uint64)
# The rows of `_Table.group`, which has a column for each piece of a group.
_HASH, _SHORT_SIZE, _FIRST_WORD, _SECOND_WORD, _PLACE, _MISSED = range(6)

# A slot's low bits hold a place. Its high bits hold those of the hash, which spares most comparisons of text.
_PLACE_MASK = (1 << 40) - 1
_TAG_MASK = ~_PLACE_MASK
_NO_PLACE = 0  # a slot of zero is an empty one. The record here has a size of 0, and is no piece's.
_FIRST_PLACE = _TEXT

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
        return Counted(self.pieces.take(numbers), self.counts[numbers])

    def without(self, numbers: Array) -> "Counted":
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


class _Table(NamedTuple):
    """The records, and an open-addressed table over them that is a power of two long and at most half full."""

    slots: Array
    records: Array
    used: Array  # an array, so that kernels can change it
    group: Array  # scratch space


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
    """Find the place of a piece's record, and make it if need be. The table must have room.

    No piece gets two records. In an empty table "ab" gets place 2, with the fields [0, 2, 0x6261].
    """
    slots, records, used, _ = table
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
    records[place + _COUNT] = 0
    records[place + _SIZE] = end - start
    for n in range(fields - _TEXT):
        records[place + _TEXT + n] = load_word(data, start + WORD_BYTES * n, end)
    slots[slot] = tag | place
    used[_RECORD_COUNT] += 1
    used[_NEXT_PLACE] += fields
    return place


@inlined
def _hash_group(table: _Table, data: Array, offsets: Array) -> None:
    """Note the hash of each piece of a group, as `hash_bytes` gives it, and the size and the words of a short one."""
    group = table.group
    for n in range(len(offsets) - 1):
        start = offsets[n]
        size = offsets[n + 1] - start
        if 0 < size <= _SHORT and start + _SHORT <= len(data):
            first = load_unaligned(data, start) & _BYTE_MASKS[np.uint64(size + WORD_BYTES)]
            second = load_unaligned(data, start + WORD_BYTES) & _BYTE_MASKS[np.uint64(size)]
            state = mix(mix(size) ^ first)
            group[_HASH, n] = mix(state ^ ((state ^ mix(state ^ second)) & -np.uint64(size > WORD_BYTES)))
            group[_SHORT_SIZE, n], group[_FIRST_WORD, n], group[_SECOND_WORD, n] = size, first, second
        else:
            group[_HASH, n] = hash_bytes(data, start, start + size)
            group[_SHORT_SIZE, n] = -1
        prefetch(table.slots, group[_HASH, n] & (len(table.slots) - 1))


@inlined
def _place_group(table: _Table, data: Array, offsets: Array) -> None:
    """Note the place of each piece's record. Most pieces are short and have the first slot that is tried for them."""
    slots, records, _, group = table
    for n in range(len(offsets) - 1):
        group[_PLACE, n] = slots[np.uint64(group[_HASH, n] & (len(slots) - 1))] & _PLACE_MASK
        prefetch(records, group[_PLACE, n])
    missed = 0
    for n in range(len(offsets) - 1):
        place, size = group[_PLACE, n], group[_SHORT_SIZE, n]
        differs = records[np.uint64(place + _SIZE)] ^ size | records[np.uint64(place + _TEXT)] ^ group[_FIRST_WORD, n]
        differs |= (records[np.uint64(place + _TEXT + 1)] ^ group[_SECOND_WORD, n]) & -np.int64(size > WORD_BYTES)
        group[_MISSED, np.uint64(missed)] = n
        missed += differs != 0
    for n in group[_MISSED, :missed]:
        group[_PLACE, n] = _find_or_add_record(table, group[_HASH, n], data, offsets[n], offsets[n + 1])


@kernel
def _add(table: _Table, pieces: Ragged, counts: Array, places: Array) -> None:
    """Count the pieces, once each if `counts` is empty. Unless `places` is, it gets the place of each one's record.

    ["a", "b", "a"] with counts [1, 2, 4] -> a: 5, b: 2
    """
    for first in range(0, len(pieces.offsets) - 1, _GROUP):
        offsets = pieces.offsets[first : first + _GROUP + 1]
        _hash_group(table, pieces.data, offsets)
        _place_group(table, pieces.data, offsets)
        for n in range(len(offsets) - 1):
            table.records[np.uint64(table.group[_PLACE, n] + _COUNT)] += counts[first + n] if len(counts) else 1
            if len(places):
                places[first + n] = table.group[_PLACE, n]


@kernel
def _reindex(table: _Table) -> None:
    """Fill a table of empty slots from the records. It must hash their words just as `hash_bytes` hashes text.

    Among 8 slots, a record whose hash ends in binary 101 goes to slot 5, or to the next empty one.
    """
    slots, records, used, _ = table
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


@inlined
def _write_varint(run: Array, at: int, number: int) -> int:
    while number > 0x7F:
        run[np.uint64(at)] = number & 0x7F | 0x80
        at, number = at + 1, number >> 7
    run[np.uint64(at)] = number
    return at + 1


@inlined
def _read_varint(run: Array, at: int) -> tuple[int, int]:
    number = shift = 0
    while byte_at(run, at) > 0x7F:
        at, number, shift = at + 1, number | (byte_at(run, at) & 0x7F) << shift, shift + 7
    return number | byte_at(run, at) << shift, at + 1


@kernel
def _pack(records: Array, slots: Array, run: Array, ends: Array) -> None:
    """Write the pieces of some sorted slots to `run`, and note where those of each bucket end, if it has any."""
    written = 0
    for n in range(len(slots)):
        prefetch(records, slots[min(n + _PREFETCH_AHEAD, len(slots) - 1)] & _PLACE_MASK)
        place = slots[n] & _PLACE_MASK
        size = records[place + _SIZE]
        written = _write_varint(run, _write_varint(run, written, records[place + _COUNT]), size)
        for at in range(0, size, WORD_BYTES):
            store_unaligned(run, written + at, records[np.uint64(place + _TEXT + at // WORD_BYTES)])
        written += size
        ends[np.uint64(slots[n]) >> np.uint64(_BUCKET_SHIFT)] = written


@kernel
def _unpack(run: Array, result: Counted) -> int:
    """Copy the pieces of a run, which ends with a word of padding, to `result`. Returns how many they are."""
    data, offsets = result.pieces
    n = read = offsets[0] = 0
    while read < len(run) - WORD_BYTES:
        result.counts[n], read = _read_varint(run, read)
        size, read = _read_varint(run, read)
        for at in range(0, size, WORD_BYTES):
            store_unaligned(data, offsets[n] + at, load_unaligned(run, read + at))
        offsets[n + 1] = offsets[n] + size
        read += size
        n += 1
    return n


@kernel
def _copy_out(records: Array, result: Counted) -> int:
    """Copy records to `result`, which has room for their padding too, and return how many they are.

    [5, 2, 0x6261, 3, 1, 0x63] -> pieces ["ab", "c"], counts [5, 3]
    """
    data, offsets = result.pieces
    n = place = offsets[0] = 0
    while place < len(records):
        size = records[place + _SIZE]
        for at in range(0, size, WORD_BYTES):
            store_unaligned(data, offsets[n] + at, records[np.uint64(place + _TEXT + at // WORD_BYTES)])
        result.counts[n] = records[place + _COUNT]
        offsets[n + 1] = offsets[n] + size
        place += _record_fields(size)
        n += 1
    return n


def _copied(copy: Callable[[Array, Counted], int], source: Array, most: int, most_bytes: int) -> Counted:
    data, offsets, counts = np.empty(most_bytes, np.uint8), np.empty(most + 1, np.int64), np.empty(most, np.int64)
    size = copy(source, Counted(Ragged(data, offsets), counts))
    return Counted(Ragged(data[: offsets[size]], offsets[: size + 1]), counts[:size])


def unpacked(runs: Iterable[Array]) -> Counted:
    """The pieces of some runs, or of some of their buckets. They are not added up."""
    run = np.concatenate([*runs, np.zeros(WORD_BYTES, np.uint8)])
    return _copied(_unpack, run, len(run) // 2, len(run))  # pages that are never written cost no memory


class PieceCounter:
    """A multiset of byte strings with 64-bit counts. Its memory follows the number of distinct ones.

    >>> counter = PieceCounter()
    >>> counter.add(Ragged.of([b"a", b"b", b"a"]), np.array([1, 2, 4]))
    >>> pieces, counts = counter.result()
    >>> pieces.strings(), counts.tolist()
    ([b'a', b'b'], [5, 2])
    """

    def __init__(self) -> None:
        used, group = np.zeros(2, np.int64), np.empty((_MISSED + 1, _GROUP), np.int64)
        self._table = _Table(np.zeros(0, np.int64), np.zeros(_FIRST_PLACE, np.int64), used, group)
        self.clear()

    @property
    def records(self) -> Array:
        return self._table.records[_FIRST_PLACE : self._table.used[_NEXT_PLACE]]

    def add(self, pieces: Ragged, counts: Array | None = None, places: Array | None = None) -> None:
        """Count each piece once, or as often as `counts` says. `places` gets the place of each one's record."""
        weights = np.zeros(0, np.int64) if counts is None else np.array(counts, np.int64)
        places = np.zeros(0, np.uint32) if places is None else places
        for first in range(0, pieces.size, _AT_ONCE):
            some = Ragged(pieces.data, pieces.offsets[first : first + _AT_ONCE + 1])
            self._make_room(some.size, int(some.offsets[-1] - some.offsets[0]))
            _add(self._table, some.frozen(), weights[first:], places[first:])

    def _make_room(self, count: int, size: int) -> None:
        """Grow the records, the slots or both, so that `count` new pieces of `size` bytes in all fit."""
        slots, records, used, _ = self._table
        records = grown(records, used[_NEXT_PLACE] + (_TEXT + 1) * (count + 1) + size // WORD_BYTES)
        self._table = self._table._replace(records=records)
        least = 2 * (int(used[_RECORD_COUNT]) + count)
        if least > len(slots):
            self._table = self._table._replace(slots=np.zeros(1 << (least * 3 // 2).bit_length(), np.int64))
            _reindex(self._table)

    def result(self) -> Counted:
        """The distinct pieces so far, in order of first sight, and their counts."""
        count = int(self._table.used[_RECORD_COUNT])
        return _copied(_copy_out, self.records, count, (len(self.records) - _TEXT * count) * WORD_BYTES)

    def clear(self) -> None:
        """Forget all the pieces, and keep the memory, which costs less to clear than to get anew."""
        self._table.slots[:] = _NO_PLACE
        self._table.used[_RECORD_COUNT], self._table.used[_NEXT_PLACE] = 0, _FIRST_PLACE

    def take_run(self) -> tuple[Array, Array]:
        """Empty the counter into a run. With it come the index at which each bucket starts, and the last one ends."""
        slots, records, _, _ = self._table
        filled = slots.compress(slots != _NO_PLACE)
        buckets = (filled.view(np.uint64) >> _BUCKET_SHIFT).astype(np.uint16)  # which NumPy sorts in linear time
        run, starts = np.empty(self.records.nbytes, np.uint8), np.zeros(BUCKETS + 1, np.int64)
        _pack(records, filled[np.argsort(buckets, kind="stable")], run, starts[1:])
        self.clear()
        return run[: starts.max()], np.maximum.accumulate(starts)


def added_up(blocks: Iterable[Counted]) -> Counted:
    """The distinct pieces of some blocks, in order of first sight, and their total counts."""
    counter = PieceCounter()
    for block in blocks:
        counter.add(*block)
    return counter.result()


def number_batches(batches: Iterable[Ragged]) -> tuple[Ragged, list[Array]]:
    """Find the distinct pieces, in order of first sight, and for each batch the numbers of its pieces among those."""
    counter = PieceCounter()
    numbers = []
    for pieces in batches:
        numbers.append(np.empty(pieces.size, np.uint32))
        counter.add(pieces, places=numbers[-1])
    distinct = counter.result().pieces
    fields = _TEXT + (np.diff(distinct.offsets) + WORD_BYTES - 1) // WORD_BYTES
    number_at = np.empty(_FIRST_PLACE + len(counter.records), np.uint32)
    number_at[_FIRST_PLACE + np.cumsum(fields) - fields] = np.arange(distinct.size)
    for places in numbers:
        places[:] = number_at[places]
    return distinct, numbers


def number_pieces(pieces: Ragged) -> tuple[Ragged, Array]:
    """The same, for one batch.

    >>> distinct, numbers = number_pieces(Ragged.of([b"b", b"a", b"b"]))
    >>> distinct.strings(), numbers.tolist()
    ([b'b', b'a'], [0, 1, 0])
    """
    distinct, (numbers,) = number_batches([pieces])
    return distinct, numbers.astype(np.int64)
