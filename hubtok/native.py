"""What all Numba kernels share: the decorators, text as flat arrays, UTF-8 decoding and hashing."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
CODE_POINTS = 0x110000


def _compiler(**options: object) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(function, cache=True, nogil=True, **options))
        except RuntimeError:  # nowhere to keep compiled code: compile in every process
            return cast(Function, numba.njit(function, nogil=True, **options))

    return decorate


# A `kernel` allocates nothing, which lets Numba drop the atomic reference counts around every call.
kernel = _compiler(_nrt=False)
inlined = _compiler(_nrt=False, forceinline=True)
allocating_kernel = _compiler()


class Ragged(NamedTuple):
    """Sequences end to end: number `i` is `data[offsets[i]:offsets[i + 1]]`. Text is UTF-8 bytes or code points."""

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

    def take(self, indices: Array) -> "Ragged":
        sizes = np.diff(self.offsets)[indices]
        taken = Ragged.sized(np.empty(sizes.sum(), self.data.dtype), sizes)
        _gather(self.frozen(), indices.astype(np.int64), taken)
        return taken

    def parts(self, count: int) -> list[tuple[int, int]]:
        """Ranges of sequences that hold about equal shares of the data."""
        cuts = np.searchsorted(self.offsets, np.linspace(0, self.offsets[-1], count + 1)[1:-1])
        return list(pairwise([0, *cuts.tolist(), self.size]))


@kernel
def _gather(source: Ragged, indices: Array, target: Ragged) -> None:
    for n, index in enumerate(indices):
        start, at = np.uint64(source.offsets[index]), np.uint64(target.offsets[n])
        for k in range(np.uint64(target.offsets[n + 1]) - at):  # unsigned, so that the loop is vectorised
            target.data[at + k] = source.data[start + k]


@intrinsic  # type: ignore[untyped-decorator]
def _load_unaligned(_typing: Any, data: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.load(builder.bitcast(builder.gep(start, [args[1]]), ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(data, numba.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, at: Any) -> Any:
    """Start loading `array[at]` into the processor's cache. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = context.make_array(signature.args[0])(context, builder, args[0]).data
        pointer, int32 = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], shape)
        builder.call(function, [builder.bitcast(builder.gep(start, [args[1]]), pointer), int32(0), int32(3), int32(1)])
        return context.get_dummy_value()

    return numba.void(array, numba.int64), emit


@inlined
def load_word(data: Array, at: int, end: int) -> Any:
    """Up to eight bytes of `data[at:end]` as a little-endian number. Never reads past the array."""
    if at + 8 <= len(data):
        return _load_unaligned(data, at) & (~np.uint64(0) >> np.uint64(64 - 8 * min(end - at, 8)))
    word = np.uint64(0)
    for k in range(end - at):
        word |= np.uint64(data[at + k]) << np.uint64(8 * k)
    return word


@inlined
def mix(value: Any) -> Any:
    """Scramble 64 bits, one to one."""
    product = np.uint64(value) * np.uint64(0x9E3779B97F4A7C15)
    return product ^ (product >> np.uint64(32))


@inlined
def hash_bytes(data: Array, start: int, end: int) -> Any:
    """A fixed 64-bit hash. It picks held-out rows, so changing it changes users' tokenizers."""
    state = mix(end - start)
    for at in range(start, end, 8):
        state = mix(state ^ load_word(data, at, end))
    return mix(state)


@kernel
def _hash_all(text: Ragged, hashes: Array) -> None:
    for n in range(len(hashes)):
        hashes[n] = hash_bytes(text.data, text.offsets[n], text.offsets[n + 1])


def hash_strings(text: Ragged) -> Array:
    hashes = np.empty(text.size, np.uint64)
    _hash_all(text.frozen(), hashes)
    return hashes


@inlined
def find_slot(keys: Array, key: int) -> Any:
    """Where `key` is or belongs in an open-addressed table: a power of two long, -1 where empty, never full."""
    slot = np.int64(mix(key) >> np.uint64(16)) & (len(keys) - 1)
    while keys[slot] != key and keys[slot] != -1:
        slot = (slot + 1) & (len(keys) - 1)
    return slot


def empty_keys(count: int) -> Array:
    """A table for `find_slot` that `count` keys fill at most half."""
    return np.full(1 << (2 * count + 1).bit_length(), -1, np.int64)


@inlined
def byte_at(data: Array, at: int) -> Any:
    return np.int64(data[np.uint64(at)])  # an unsigned index needs no test for wrapping round


@inlined
def decode(data: Array, at: int) -> tuple[int, int]:
    """The code point at `at` in valid UTF-8, and where the next one starts."""
    lead = byte_at(data, at)
    if lead < 0x80:
        return lead, at + 1
    second = byte_at(data, at + 1) & 0x3F
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | second, at + 2
    third = byte_at(data, at + 2) & 0x3F
    if lead < 0xF0:
        return (lead & 0x0F) << 12 | second << 6 | third, at + 3
    return (lead & 0x07) << 18 | second << 12 | third << 6 | byte_at(data, at + 3) & 0x3F, at + 4


@kernel
def _breaks_utf8(data: Array) -> bool:
    """Whether any byte from the fourth on is wrong after the three before it. It has no branch, so it is vectorised."""
    wrong = False
    for at in range(len(data) - 3):
        third, second, last, byte = data[at], data[at + 1], data[at + 2], data[at + 3]
        wrong |= ((last >= 0xC0) | (second >= 0xE0) | (third >= 0xF0)) != ((byte >= 0x80) & (byte < 0xC0))
        wrong |= (byte == 0xC0) | (byte == 0xC1) | (byte >= 0xF5)
        wrong |= ((last == 0xE0) & (byte < 0xA0)) | ((last == 0xF0) & (byte < 0x90))  # too long a spelling
        wrong |= ((last == 0xED) & (byte >= 0xA0)) | ((last == 0xF4) & (byte >= 0x90))  # no character
    return wrong


def is_utf8(data: bytes) -> bool:
    """Many times as fast as decoding or as Arrow's check, and it lets other threads run."""
    parts = (b"\0\0\0" + data[:3], data, b"\0\0\0"[len(data) :] + data[-3:] + b"\0")
    return not any(_breaks_utf8(np.frombuffer(part, np.uint8)) for part in parts)


@kernel
def _count_code_points(data: Array, counts: Array) -> None:
    at = 0
    while at < len(data):
        point, at = decode(data, at)
        counts[np.uint64(point)] += 1


def count_code_points(text: Ragged) -> Array:
    """How often each code point occurs, indexed by code point. Only as long as the text's planes need."""
    counts = np.zeros(CODE_POINTS if text.data.max(initial=0) >= 0xF0 else 0x10000, np.int64)
    _count_code_points(text.frozen().data, counts)
    return counts


def characters(start: int, end: int) -> str:
    """Every character in a range of code points."""
    points = np.arange(start, end, dtype="<u4")
    return points[(points < 0xD800) | (points > 0xDFFF)].tobytes().decode("utf-32-le")


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), "<u4")


def grown(array: Array, size: int) -> Array:
    """`array` if it holds `size` items, else a zero-padded copy with room to spare."""
    if size <= len(array):
        return array
    larger = np.zeros(max(size, 2 * len(array)), array.dtype)
    larger[: len(array)] = array
    return larger
