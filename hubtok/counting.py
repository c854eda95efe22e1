"""Count distinct byte strings, with no Python object for each."""

from typing import Any, NamedTuple

import numpy as np

from hubtok.native import Array, Ragged, grown, hash_bytes, hash_strings, inlined, kernel, load_word, mix, prefetch

_AHEAD = 32  # pieces hashed before any is looked up, so that their cache misses overlap
_COUNT, _SIZE, _TEXT = 0, 1, 2  # the 64-bit fields of a record; the text runs on, zero-padded
_PLACE = (1 << 40) - 1  # a slot's low bits hold its record's place, the high bits part of the hash


class Counted(NamedTuple):
    """Distinct pieces and how often each occurs."""

    pieces: Ragged
    counts: Array

    def most_frequent(self, limit: int, byte_limit: int) -> "Counted":
        """The commonest pieces within both limits. Ties go by content, so the counting order does not matter."""
        if self.pieces.size <= limit and len(self.pieces.data) <= byte_limit:
            return self
        order = np.lexsort((hash_strings(self.pieces), -self.counts))[:limit]
        keep = np.sort(order[np.cumsum(np.diff(self.pieces.offsets)[order]) <= byte_limit])
        return Counted(self.pieces.take(keep), self.counts[keep])


class _Table(NamedTuple):
    """An open-addressed table, at most half full, over records that lie end to end in order of first sight."""

    slots: Array
    records: Array
    used: Array  # [records, fields]


@inlined
def _holds(records: Array, place: int, data: Array, start: int, end: int) -> bool:
    if records[place + _SIZE] != end - start:
        return False
    field = place + _TEXT
    for at in range(start, end, 8):
        if records[field] != np.int64(load_word(data, at, end)):
            return False
        field += 1
    return True


@inlined
def _record_of(table: _Table, code: int, data: Array, start: int, end: int) -> Any:
    """The place of this piece's record, made if need be; 0 if the table must grow first."""
    slots, records, used = table
    slot, tag = code & (len(slots) - 1), code & ~_PLACE
    while slots[slot]:
        place = slots[slot] & _PLACE
        if slots[slot] & ~_PLACE == tag and _holds(records, place, data, start, end):
            return place
        slot = (slot + 1) & (len(slots) - 1)
    place, fields = used[1], _TEXT + (end - start + 7) // 8
    if 2 * used[0] >= len(slots) or place + fields > len(records):
        return 0
    records[place + _SIZE] = end - start
    for n in range(fields - _TEXT):
        records[place + _TEXT + n] = load_word(data, start + 8 * n, end)
    slots[slot] = tag | place
    used[0] += 1
    used[1] += fields
    return place


@kernel
def _add(table: _Table, pieces: Ragged, counts: Array, first: int, codes: Array) -> int:
    """Count the pieces from `first` on (once each if `counts` is empty); return the first that found no room."""
    data, offsets = pieces
    mask = len(table.slots) - 1
    for block in range(first, len(offsets) - 1, _AHEAD):
        size = min(_AHEAD, len(offsets) - 1 - block)
        for n in range(size):
            codes[n] = hash_bytes(data, offsets[block + n], offsets[block + n + 1])
            prefetch(table.slots, codes[n] & mask)
        for n in range(size):
            prefetch(table.records, table.slots[codes[n] & mask] & _PLACE)
        for n in range(size):
            place = _record_of(table, codes[n], data, offsets[block + n], offsets[block + n + 1])
            if not place:
                return block + n
            table.records[place + _COUNT] += counts[block + n] if len(counts) else 1
    return len(offsets) - 1


@kernel
def _reindex(table: _Table) -> None:
    """Fill empty slots from the records, hashing their words as `hash_bytes` hashes the text."""
    slots, records, used = table
    place = 1
    while place < used[1]:
        end = place + _TEXT + (records[place + _SIZE] + 7) // 8
        state = mix(records[place + _SIZE])
        for field in range(place + _TEXT, end):
            state = mix(state ^ np.uint64(records[field]))
        code = np.int64(mix(state))
        slot = code & (len(slots) - 1)
        while slots[slot]:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot] = (code & ~_PLACE) | place
        place = end


@kernel
def _unpack(records: Array, record_bytes: Array, result: Counted) -> None:
    data, offsets = result.pieces
    place = 1
    for n in range(len(result.counts)):
        size, start = records[place + _SIZE], offsets[n]
        for k in range(size):
            data[np.uint64(start + k)] = record_bytes[np.uint64(8 * (place + _TEXT) + k)]
        result.counts[n] = records[place + _COUNT]
        offsets[n + 1] = start + size
        place += _TEXT + (size + 7) // 8


class PieceCounter:
    """A multiset of byte strings with 64-bit counts. Its memory follows the number of distinct ones."""

    def __init__(self) -> None:
        # Place 0 is left unused, so that a zero slot means an empty one.
        self._table = _Table(np.zeros(1 << 19, np.int64), np.zeros(1 << 21, np.int64), np.array([0, 1]))

    def add(self, pieces: Ragged, counts: Array | None = None) -> None:
        weights = np.zeros(0, np.int64) if counts is None else np.array(counts, np.int64)
        done, codes = 0, np.empty(_AHEAD, np.int64)
        while (done := _add(self._table, pieces.frozen(), weights, done, codes)) < pieces.size:
            self._make_room(int(pieces.offsets[done + 1] - pieces.offsets[done]))

    def _make_room(self, size: int) -> None:
        slots, records, used = self._table
        self._table = _Table(slots, grown(records, used[1] + _TEXT + size // 8 + 1), used)
        if 2 * used[0] >= len(slots):
            self._table = self._table._replace(slots=np.zeros(2 * len(slots), np.int64))
            _reindex(self._table)

    def result(self) -> Counted:
        _, records, (count, fields) = self._table
        data, offsets = np.empty(8 * (fields - _TEXT * count), np.uint8), np.zeros(count + 1, np.int64)
        counts = np.empty(count, np.int64)
        _unpack(records, records.view(np.uint8), Counted(Ragged(data, offsets), counts))
        return Counted(Ragged(data[: offsets[-1]], offsets), counts)
