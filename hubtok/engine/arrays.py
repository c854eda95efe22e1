"""Text as flat arrays: many strings in one buffer, and their UTF-8 characters."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from hubtok.engine.compiling import WINDOW, bytes_between, inlined, kernel

Array = NDArray[Any]

ASCII_CHARACTERS = 128  # the code points that take one byte
CODE_POINTS = 0x110000
PLANE_SIZE = 0x10000  # only characters of four bytes lie beyond the first plane
_FIRST_SURROGATE = 0xD800
_LAST_SURROGATE = 0xDFFF
_LEAD_OF_THREE = 0b1110_0000
_LEAD_OF_FOUR = 0b1111_0000
_PAYLOAD = 0b0011_1111  # the six bits of the code point in a continuation byte


class Ragged(NamedTuple):
    """Sequences end to end: number `i` is `data[offsets[i]:offsets[i + 1]]`. Text is UTF-8 bytes or symbols.

    >>> text = Ragged.of([b"ab", b"", b"c"])
    >>> text.data.tolist(), text.offsets.tolist()
    ([97, 98, 99], [0, 2, 2, 3])
    """

    data: Array
    offsets: Array

    @classmethod
    def of(cls, strings: Iterable[bytes]) -> "Ragged":
        items = list(strings)
        return cls.sized(np.frombuffer(b"".join(items), np.uint8), np.fromiter(map(len, items), np.int64, len(items)))

    @classmethod
    def sized(cls, data: Array, sizes: Array) -> "Ragged":
        offsets = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=offsets[1:])
        return cls(data, offsets)

    @classmethod
    def joined(cls, batches: list["Ragged"]) -> "Ragged":
        if len(batches) == 1:
            return batches[0]
        sizes = np.concatenate([batch.offsets[1:] - batch.offsets[:-1] for batch in batches])
        return cls.sized(np.concatenate([batch.data for batch in batches]), sizes)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def frozen(self) -> "Ragged":
        """A read-only view. Numba compiles anew for each mix of flags, so all text enters kernels this way."""
        data, offsets = self.data.view(), self.offsets.view()
        data.flags.writeable = offsets.flags.writeable = False
        return Ragged(data, offsets)

    def strings(self) -> list[bytes]:
        whole = self.data.tobytes()
        return [whole[start:end] for start, end in pairwise(self.offsets.tolist())]

    def texts(self) -> list[str]:
        return [string.decode() for string in self.strings()]

    def batches(self, size: int) -> Iterator["Ragged"]:
        """The sequences in order, about `size` items of data at a time."""
        return (self.between(first, last) for first, last in self.parts(len(self.data) // size + 1) if first < last)

    def take(self, indices: Array) -> "Ragged":
        """A copy of the sequences with these numbers.

        >>> Ragged.of([b"ab", b"c", b"de"]).take(np.array([2, 0])).strings()
        [b'de', b'ab']
        """
        sizes = self.offsets[1:][indices] - self.offsets[:-1][indices]
        taken = Ragged.sized(np.empty(sizes.sum(), self.data.dtype), sizes)
        source = Ragged(self.data.view(np.uint8), self.offsets).frozen()  # so that one kernel serves all types
        _gather(source, indices.astype(np.int64), self.data.itemsize, Ragged(taken.data.view(np.uint8), taken.offsets))
        return taken

    def holding(self, places: Array) -> Array:
        """The numbers of the sequences that hold any of these ascending places of `data`.

        >>> Ragged.of([b"ab", b"", b"cd"]).holding(np.array([2, 3])).tolist()
        [2]
        """
        return np.flatnonzero(np.diff(np.searchsorted(places, self.offsets)))

    def matching(self, pattern: re.Pattern[bytes]) -> Array:
        """The numbers of the strings in which a match starts. It may end in a later one.

        >>> Ragged.of([b"ab", b"", b"cd"]).matching(re.compile(b"d")).tolist()
        [2]
        """
        places = []
        found = pattern.search(self.data.data)
        while found:
            places.append(found.start())
            found = pattern.search(self.data.data, found.start() + 1)
        return self.holding(np.array(places, np.int64))

    def between(self, first: int, last: int) -> "Ragged":
        """The sequences from number `first` up to `last`. Their data is not copied.

        >>> Ragged.of([b"ab", b"c", b"de"]).between(1, 3).strings()
        [b'c', b'de']
        """
        offsets = self.offsets[first : last + 1]
        return Ragged(self.data[offsets[0] : offsets[-1]], offsets - offsets[0])

    def parts(self, count: int) -> list[tuple[int, int]]:
        """`count` ranges of sequences that hold about equal shares of the data.

        >>> Ragged.of([b"abc", b"d", b"e", b"f"]).parts(2)
        [(0, 1), (1, 4)]
        """
        even_cuts = np.linspace(0, self.offsets[-1], count + 1)[1:-1]
        cuts = np.searchsorted(self.offsets, even_cuts)
        return list(pairwise([0, *cuts.tolist(), self.size]))


@kernel
def _gather(source: Ragged, indices: Array, item_bytes: int, target: Ragged) -> None:
    """Copy sequence `indices[n]` of `source` to sequence `n` of `target`, whose offsets must already fit it.

    ["ab", "c", "de"] with indices [2, 0] -> ["de", "ab"]
    """
    for n in range(len(indices)):
        source_start = np.uint64(item_bytes * source.offsets[indices[n]])
        target_start = np.uint64(item_bytes * target.offsets[n])
        size = np.uint64(item_bytes * target.offsets[n + 1]) - target_start
        for k in range(size):
            target.data[target_start + k] = source.data[source_start + k]


def spanned(data: Array, starts: Array, ends: Array) -> Ragged:
    """A copy of `data` from each start to its end. They may overlap, and come in any order."""
    return Ragged(data, np.column_stack([starts, ends]).ravel()).take(2 * np.arange(len(starts)))


@inlined
def byte_at(data: Array, at: int) -> Any:
    """Read `data[at]` as a 64-bit number. `at` must not be negative, which saves Numba's test for that."""
    return np.int64(data[np.uint64(at)])


@kernel
def _find_byte(data: Array, byte: int, places: Array) -> int:
    """Write each place of a byte to `places`, and return how many there are."""
    count = 0
    for at in range(0, len(data) - WINDOW + 1, WINDOW):
        found = bytes_between(data, at, byte, byte)
        while found:
            places[count] = at + trailing_zeros(found)
            count += 1
            found &= found - np.uint64(1)
    for at in range(len(data) - len(data) % WINDOW, len(data)):
        places[count] = at
        count += data[at] == byte
    return count


def places_of(byte: int, text: Array | bytes) -> Array:
    """Where a byte stands in some text. NumPy takes several times as long to say.

    >>> places_of(ord("a"), b"abca").tolist()
    [0, 3]
    """
    data = np.frombuffer(text if isinstance(text, bytes) else text.data.toreadonly(), np.uint8)
    places = np.empty(len(data), np.int64)  # pages that are never written cost no memory
    return places[: _find_byte(data, byte, places)].copy()


def grown(array: Array, size: int) -> Array:
    """`array` if it holds `size` items, else a zero-padded copy with room to spare.

    >>> grown(np.array([7, 8]), 3).tolist()
    [7, 8, 0, 0]
    """
    if size <= len(array):
        return array
    larger = np.zeros(max(size, 2 * len(array)), array.dtype)
    larger[: len(array)] = array
    return larger


@inlined
def decode(data: Array, at: int) -> tuple[int, int]:
    """Read the code point at `at` in valid UTF-8, and find where the next one starts.

    >>> decode(Ragged.of(["aé".encode()]).data, 1)
    (233, 3)
    """
    lead = byte_at(data, at)
    if lead < ASCII_CHARACTERS:
        return lead, at + 1
    second = byte_at(data, at + 1) & _PAYLOAD
    if lead < _LEAD_OF_THREE:
        return (lead & 0b1_1111) << 6 | second, at + 2
    third = byte_at(data, at + 2) & _PAYLOAD
    if lead < _LEAD_OF_FOUR:
        return (lead & 0b1111) << 12 | second << 6 | third, at + 3
    fourth = byte_at(data, at + 3) & _PAYLOAD
    return (lead & 0b111) << 18 | second << 12 | third << 6 | fourth, at + 4


@kernel
def _count_code_points(text: Ragged, weights: Array, counts: Array) -> None:
    """Add each string's weight to `counts` for each of its characters: "aba" at 5 adds 10 at 97, and 5 at 98."""
    for n in range(len(weights)):
        at, end, weight = text.offsets[n], text.offsets[n + 1], weights[n]
        while at < end:
            point, at = decode(text.data, at)
            counts[np.uint64(point)] += weight


def table_size(data: Array) -> int:
    """How many code points a table for this UTF-8 needs: the first plane's, unless a character has four bytes."""
    return CODE_POINTS if data.max(initial=0) >= _LEAD_OF_FOUR else PLANE_SIZE


def count_code_points(text: Ragged, weights: Array | None = None) -> Array:
    """Count each code point. The result is indexed by code point, and ends after the first plane if the text does.

    >>> count_code_points(Ragged.of([b"ab", b"a"]))[97:100].tolist()
    [2, 1, 0]
    """
    counts = np.zeros(table_size(text.data), np.int64)
    if weights is None:
        text, weights = Ragged(text.data, np.array([0, len(text.data)])), np.ones(1)
    _count_code_points(text.frozen(), np.array(weights, np.int64), counts)
    return counts


def by_character(counts: Array) -> dict[str, int]:
    points = np.flatnonzero(counts)
    return dict(zip(map(chr, points.tolist()), counts[points].tolist(), strict=True))


def planes_in(data: Array) -> set[int]:
    """The Unicode planes that valid UTF-8 uses, and always the first.

    >>> planes_in(Ragged.of([chr(0x2A6D6).encode()]).data)
    {0, 2}
    """
    planes = {0}
    if table_size(data) > PLANE_SIZE:
        leads = np.flatnonzero(data >= _LEAD_OF_FOUR)
        high_bits = data[leads] & 0b111
        low_bits = (data[leads + 1] & _PAYLOAD) >> 4
        planes.update(np.unique(high_bits << 2 | low_bits).tolist())
    return planes


def characters(start: int, end: int) -> str:
    """Every character in a range of code points. Surrogates are no characters.

    >>> characters(97, 100)
    'abc'
    """
    points = np.arange(start, end, dtype="<u4")
    is_character = (points < _FIRST_SURROGATE) | (points > _LAST_SURROGATE)
    return points[is_character].tobytes().decode("utf-32-le")


def code_points(text: str) -> Array:
    """The code point of each character.

    >>> code_points("aé").tolist()
    [97, 233]
    """
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def as_code_points(text: Ragged) -> Ragged:
    """UTF-8 strings as sequences of code points.

    >>> points = as_code_points(Ragged.of(["aé".encode(), b"b"]))
    >>> points.data.tolist(), points.offsets.tolist()
    ([97, 233, 98], [0, 2, 3])
    """
    starts = np.flatnonzero(text.data.view(np.int8) >= -0b100_0000)  # all but the continuation bytes
    return Ragged(code_points(str(text.data.data, "utf-8")), np.searchsorted(starts, text.offsets))
