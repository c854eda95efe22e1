"""What the Numba kernels share: the decorators that compile and cache them, and the intrinsics.

Every kernel releases the GIL, so threads can run kernels side by side. Kernels often index with `np.uint64`: Numba
tests a signed index for being negative, as Python does, and that test keeps a tight loop from being vectorised.
"""

import inspect
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from filelock import FileLock
from llvmlite import ir
from numba.core import caching, config
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from hubtok.provenance import module_hash

Function = TypeVar("Function", bound=Callable[..., Any])

# No kernel allocates, which lets Numba drop the reference counts around every call.
_OPTIONS = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}

WINDOW = 64  # the bytes that `bytes_between` tests at once
_LONGEST_WAIT = 60  # seconds, for another process that is compiling a kernel

# In a kernel, a plain number. Numba compiles a helper anew for each constant and each width that it is called with.
int64 = cast(Callable[[Any], int], np.int64)

# The arguments of `llvm.prefetch`.
_FOR_READING = 0
_KEEP_IN_ALL_CACHES = 3
_DATA_CACHE = 1


def kernel(function: Function) -> Function:
    """Have Numba compile a function at its first call, unless the same code was compiled before."""
    compiled: Any = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # no folder can be written: compile in every process
        compiled._cache = _DiskCache(function)
        compiled.compile = compiled._cache.one_at_a_time(compiled.compile)
    return cast(Function, compiled)


def awaits_compiling(compiled: Any) -> bool:
    return isinstance(compiled._cache, _DiskCache) and not compiled._cache.index.exists()


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. A call from Python would crash.

    The wrapper that Python needs takes longer to compile than most of these functions do.
    """
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, **_OPTIONS))


def inlined(function: Function) -> Function:
    """Compile a `helper` into each kernel that calls it."""
    return cast(Function, numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def _cache_key(function: Callable[..., Any]) -> str:
    """Name what decides a kernel's machine code: its module, all that this imports, and whether bounds are checked.

    Numba's own key covers only the kernel's file, though helpers and constants from other files are compiled in.
    """
    code_hash = module_hash(Path(inspect.getfile(function)))[:12]
    if getattr(config, "BOUNDSCHECK", None):
        return f"{code_hash}-checked"
    return code_hash


class _DiskCache(caching.FunctionCache):  # type: ignore[misc]
    """What `njit(cache=True)` uses, with a key of ours in the files' names. This takes Numba's private parts.

    Numba writes its index before the code. So if the names were reused, a process that was stopped between the two
    would leave a fresh index that points at stale code.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        key = _cache_key(function)
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, f"{self._impl.filename_base}.{key}", key)
        self.index = Path(self._cache_file._index_path)

    def one_at_a_time(self, load_or_compile: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Make other processes wait while this one compiles the kernel. Two could also mix up their files."""

        def locked(signature: Any) -> Any:
            with global_compiler_lock, ExitStack() as stack:
                with suppress(OSError):  # which a `Timeout` is too
                    stack.enter_context(FileLock(f"{self.index}.lock", timeout=_LONGEST_WAIT))
                return load_or_compile(signature)

        return locked

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load a kernel without first importing all that Numba can compile, which takes half a second."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _address(context: Any, builder: Any, signature: Any, args: Any, of: Any) -> Any:
    """Emit the address of `array[at]` as that `of` another type, in an intrinsic that takes those two first."""
    array, at = args[:2]
    first_item = context.make_array(signature.args[0])(context, builder, array).data
    return builder.bitcast(builder.gep(first_item, [at]), of.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load_unaligned(_typing: Any, data: Any, at: Any) -> Any:
    """Read `data[at:at + 8]` as one number. The caller must know that the array has those bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, ir.IntType(64)), align=1)

    return numba.uint64(data, numba.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def store_unaligned(_typing: Any, data: Any, at: Any, word: Any) -> Any:
    """Write one number to `data[at:at + 8]`, which the array must have."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, ir.IntType(64)), align=1)

    return numba.void(data, numba.int64, numba.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def bytes_between(_typing: Any, data: Any, at: Any, low: Any, high: Any) -> Any:
    """A number whose bit `n` says that `low <= data[at + n] <= high`. The array must have a `WINDOW` from `at` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, lanes = (ir.VectorType(ir.IntType(bits), WINDOW) for bits in (8, 32))
        window = builder.load(_address(context, builder, signature, args, vector), align=1)
        bounds = (builder.insert_element(vector(None), bound, ir.IntType(32)(0)) for bound in args[2:])
        lows, highs = (builder.shuffle_vector(bound, bound, lanes(None)) for bound in bounds)
        inside = builder.and_(builder.icmp_unsigned(">=", window, lows), builder.icmp_unsigned("<=", window, highs))
        return builder.bitcast(inside, ir.IntType(WINDOW))

    return numba.uint64(data, numba.int64, numba.uint8, numba.uint8), emit


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, at: Any) -> Any:
    """Start loading `array[at]` into the processor's cache. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = ir.IntType(8).as_pointer()
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], function_type)
        address = _address(context, builder, signature, args, ir.IntType(8))
        builder.call(function, [address, int32(_FOR_READING), int32(_KEEP_IN_ALL_CACHES), int32(_DATA_CACHE)])

    return numba.void(array, numba.int64), emit
