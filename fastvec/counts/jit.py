"""Numba compilation options, and intrinsics for two CPU instructions."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., object])

# The prefetch distance of a sequential pass over a matrix.
PREFETCH_NONZEROS = 512
# _LoadOnlyCache uses Numba's internals, so later releases get the standard cache until they are tested.
MAX_TESTED_NUMBA_VERSION = (0, 68)


class _LoadOnlyCache(FunctionCache):
    """Loads a cached kernel without initializing the compiler, which a compilation does by itself."""

    def load_overload(self, signature: object, target_context: object) -> object:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


def compile_kernel(function: Function, **options: object) -> Function:
    """Compiles on first use, and caches beside the source or in the user's cache directory."""
    try:
        kernel = numba.njit(function, cache=True, nogil=True, error_model="numpy", **options)
    except RuntimeError:
        # Neither is writable. A cache in the temporary directory would let other users inject code.
        return numba.njit(function, nogil=True, error_model="numpy", **options)
    if numba.version_info.short <= MAX_TESTED_NUMBA_VERSION:
        kernel._cache = _LoadOnlyCache(function)
    return kernel


def compile_reduction(function: Function) -> Function:
    """Compiles a kernel whose sums may be reassociated, so that they vectorize."""
    return compile_kernel(function, fastmath={"reassoc"})


@intrinsic
def count_trailing_zeros(typing_context: object, bits: object) -> object:
    def generate_code(context: object, builder: ir.IRBuilder, signature: object, arguments: Any) -> ir.Value:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return numba.int64(numba.int64), generate_code


@intrinsic
def prefetch_element(typing_context: object, array: object, index: object) -> object:
    """Prefetches the cache line of `array[index]`. An out-of-range index is harmless."""

    def generate_code(context: Any, builder: ir.IRBuilder, signature: object, arguments: Any) -> ir.Value:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
        function_type = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type)
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # Read, all cache levels, data.
        return context.get_dummy_value()

    return numba.void(array, numba.int64), generate_code
