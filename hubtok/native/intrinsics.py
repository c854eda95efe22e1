"""Two processor instructions that Numba does not offer, written in LLVM's terms. Only kernels can call them."""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

# The arguments of `llvm.prefetch`.
_FOR_READING = 0
_KEEP_IN_ALL_CACHES = 3
_DATA_CACHE = 1


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Emit the address of `array[at]`, for an intrinsic whose arguments are `(array, at)`."""
    array, at = args
    first_item = context.make_array(signature.args[0])(context, builder, array).data
    return builder.gep(first_item, [at])


@intrinsic  # type: ignore[untyped-decorator]
def load_unaligned(_typing: Any, data: Any, at: Any) -> Any:
    """Read `data[at:at + 8]` as one number. The caller must know that the array has those bytes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        """Emit one 64-bit load."""
        address = _address(context, builder, signature, args)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return numba.uint64(data, numba.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, at: Any) -> Any:
    """Start loading `array[at]` into the processor's cache. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        """Emit a call of `llvm.prefetch`."""
        pointer = ir.IntType(8).as_pointer()
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], function_type)
        address = builder.bitcast(_address(context, builder, signature, args), pointer)
        builder.call(function, [address, int32(_FOR_READING), int32(_KEEP_IN_ALL_CACHES), int32(_DATA_CACHE)])
        return context.get_dummy_value()

    return numba.void(array, numba.int64), emit
