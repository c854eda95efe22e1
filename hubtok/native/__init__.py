"""What all Numba kernels share: the decorators, text as flat arrays, UTF-8 decoding and hashing.

Kernels often index with `np.uint64`. Numba tests a signed index for being negative, as Python does, and that test
slows a tight loop and keeps it from being vectorised.
"""

from hubtok.native.arrays import Array, Ragged, byte_at, grown
from hubtok.native.compiling import allocating_kernel, inlined, kernel
from hubtok.native.hashing import (
    NO_KEY,
    WORD_BYTES,
    empty_keys,
    find_slot,
    hash_bytes,
    hash_strings,
    home_slot,
    load_word,
    mix,
    pack,
    unpack,
)
from hubtok.native.intrinsics import prefetch
from hubtok.native.utf8 import (
    ASCII_CHARACTERS,
    CODE_POINTS,
    PLANE_SIZE,
    characters,
    code_points,
    count_code_points,
    decode,
    is_utf8,
    planes_in,
)

__all__ = [
    "ASCII_CHARACTERS",
    "CODE_POINTS",
    "NO_KEY",
    "PLANE_SIZE",
    "WORD_BYTES",
    "Array",
    "Ragged",
    "allocating_kernel",
    "byte_at",
    "characters",
    "code_points",
    "count_code_points",
    "decode",
    "empty_keys",
    "find_slot",
    "grown",
    "hash_bytes",
    "hash_strings",
    "home_slot",
    "inlined",
    "is_utf8",
    "kernel",
    "load_word",
    "mix",
    "pack",
    "planes_in",
    "prefetch",
    "unpack",
]
