"""A fixed hash of byte strings, and a hash table of numbers."""

from typing import Any

import numpy as np

from hubtok.engine.arrays import Array, Ragged
from hubtok.engine.compiling import inlined, kernel, load_unaligned

WORD_BYTES = 8  # text is hashed and compared in 64-bit words
NO_KEY = -1  # marks an empty slot of a table
_BYTE_BITS = 8
_HALF_BITS = 32
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # 2**64 / 1.618...; it is odd, so multiplying by it loses nothing
_WEAK_BITS = 16  # the low bits of a product depend on few of the key's bits


@inlined
def load_word(data: Array, at: int, end: int) -> Any:
    """Read up to eight bytes of `data[at:end]`, not empty, as a little-endian number. Never reads past the array.

    >>> hex(load_word(np.arange(20, dtype=np.uint8), 1, 4))
    '0x30201'
    """
    if at + WORD_BYTES <= len(data):
        unwanted_bits = _BYTE_BITS * (WORD_BYTES - min(end - at, WORD_BYTES))
        mask = ~np.uint64(0) >> np.uint64(unwanted_bits)
        return load_unaligned(data, at) & mask
    word = np.uint64(0)
    for k in range(end - at):
        word |= np.uint64(data[at + k]) << np.uint64(_BYTE_BITS * k)
    return word


@inlined
def mix(value: Any) -> Any:
    """Scramble 64 bits, one to one.

    >>> hex(mix(1))
    '0x9e3779b9e17d05ac'
    """
    product = np.uint64(value) * np.uint64(_GOLDEN_RATIO)
    return product ^ (product >> np.uint64(_HALF_BITS))


@inlined
def hash_bytes(data: Array, start: int, end: int) -> Any:
    """Hash `data[start:end]` to 64 bits. The hash picks held-out rows, so changing it changes users' tokenizers.

    A string of one word hashes to `mix(mix(mix(size) ^ word))`, wherever it lies in the array.
    """
    state = mix(end - start)
    for at in range(start, end, WORD_BYTES):
        state = mix(state ^ load_word(data, at, end))
    return mix(state)


@kernel
def _hash_all(text: Ragged, hashes: Array) -> None:
    """Set `hashes[n]` to the hash of string `n`: ["a", "b", "a"] -> [x, y, x]."""
    for n in range(len(hashes)):
        hashes[n] = hash_bytes(text.data, text.offsets[n], text.offsets[n + 1])


def hash_strings(text: Ragged) -> Array:
    hashes = np.empty(text.size, np.uint64)
    _hash_all(text.frozen(), hashes)
    return hashes


@inlined
def pack(high: Any, low: Any) -> Any:
    """Join two numbers from 0 to 2**31 - 1 into one key. Keys sort as the pairs do.

    >>> hex(pack(1, 2))
    '0x100000002'
    """
    return np.int64(high) << _HALF_BITS | low


@inlined
def home_slot(keys: Array, key: int) -> Any:
    """Find the slot at which `find_slot` starts to look for `key`, so that it can be prefetched.

    >>> home_slot(empty_keys(1), 42) == find_slot(empty_keys(1), 42)
    True
    """
    return np.int64(mix(key) >> np.uint64(_WEAK_BITS)) & (len(keys) - 1)


@inlined
def find_slot(keys: Array, key: int) -> Any:
    """Find where `key` is or belongs in an open-addressed table, which is a power of two long and never full.

    >>> keys = empty_keys(1)
    >>> slot = find_slot(keys, 42)
    >>> keys[slot] = 42
    >>> find_slot(keys, 42) == slot, find_slot(keys, 43) == slot
    (True, False)
    """
    mask = len(keys) - 1
    slot = home_slot(keys, key)
    while keys[np.uint64(slot)] != key and keys[np.uint64(slot)] != NO_KEY:
        slot = (slot + 1) & mask
    return slot


def empty_keys(count: int) -> Array:
    """Make a table for `find_slot` that `count` keys fill at most half.

    >>> empty_keys(1).tolist()
    [-1, -1, -1, -1]
    """
    slots = 1 << (2 * count + 1).bit_length()
    return np.full(slots, NO_KEY, np.int64)
