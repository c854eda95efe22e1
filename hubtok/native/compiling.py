"""The decorators that compile a function with Numba, and keep the compiled code on disk.

Every kernel releases the GIL, so threads can run kernels side by side.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, config

from hubtok.provenance import module_hash

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, which lets Numba drop the reference counts around every call."""
    return _compile(function, _nrt=False)


def inlined(function: Function) -> Function:
    """Compile a small function that allocates nothing into each kernel that calls it."""
    return _compile(function, _nrt=False, forceinline=True)


def allocating_kernel(function: Function) -> Function:
    """Compile a function that makes arrays or lists of its own."""
    return _compile(function)


def _compile(function: Function, **options: bool) -> Function:
    """Have Numba compile `function` at its first call, unless the same code was compiled before."""
    compiled = numba.njit(function, nogil=True, **options)
    key = _cache_key(function)
    with suppress(RuntimeError):  # no folder can be written: compile in every process
        _cache_on_disk(compiled, function, key)
    return cast(Function, compiled)


def _cache_key(function: Callable[..., Any]) -> str:
    """Name what decides a kernel's machine code: its module, all that this imports, and whether bounds are checked.

    Numba's own key covers only the kernel's file, though helpers and constants from other files are compiled in.
    """
    code_hash = module_hash(Path(inspect.getfile(function)))[:12]
    if getattr(config, "BOUNDSCHECK", None):
        return f"{code_hash}-checked"
    return code_hash


def _cache_on_disk(compiled: Any, function: Callable[..., Any], key: str) -> None:
    """Do what `njit(cache=True)` does, with `key` in the files' names. This takes Numba's private parts.

    Numba writes its index before the code. So if the names were reused, a process that was stopped between the two
    would leave a fresh index that points at stale code.
    """
    cache = caching.FunctionCache(function)
    cache._cache_file = caching.IndexDataCacheFile(cache.cache_path, f"{cache._impl.filename_base}.{key}", key)
    compiled._cache = cache
