"""SIMD vector types for numba, which does not keep short array rows in registers.

The lanes are LLVM's portable vector type, and support addition, subtraction and multiplication.
`width` is a tuple with one entry per lane, so that its length, a power of two, is known at compile
time. Arrays must be C-contiguous.

numba's cache does not detect edits to this file: delete `__pycache__` after one.
"""

import operator
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic


def compile_kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile `function`, with an on-disk cache if numba has a writable cache directory."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:
        return njit(**options)(function)


def allocate_aligned(dtype: type, *shape: int) -> np.ndarray:
    """Allocate an uninitialized array that starts on a 64-byte cache line."""
    raw: np.ndarray = np.empty(prod(shape) + 16, dtype)
    offset = -raw.ctypes.data % 64 // raw.itemsize
    return raw[offset : offset + prod(shape)].reshape(shape)


class _Lanes(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.width, self.bits = width, dtype.bitwidth
        self.vector = ir.VectorType(ir.DoubleType() if self.bits == 64 else ir.FloatType(), width)
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _get_row_pointer(context: Any, builder: Any, array_type: Any, args: Any, lanes: _Lanes) -> Any:
    data = context.make_array(array_type)(context, builder, args[0]).data
    return builder.gep(builder.bitcast(data, lanes.vector.as_pointer()), [args[1]])


def _shuffle_lanes(builder: Any, value: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(value, value, mask)


@intrinsic
def load(typing: Any, array: Any, row: Any, width: Any) -> Any:
    """Load one row of `array`, viewed as rows of len(`width`) entries regardless of its shape."""
    lanes = _Lanes(array.dtype, len(width))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_get_row_pointer(context, builder, array, args, lanes), align=4)

    return lanes(array, types.intp, width), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, lanes: Any) -> Any:
    """Write a row of an array of the same precision."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[2], _get_row_pointer(context, builder, array, args, lanes), align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, width: Any) -> Any:
    """Prefetch one row of `array` into the cache."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _get_row_pointer(context, builder, array, args, _Lanes(array.dtype, len(width)))
        address, int32 = builder.bitcast(address, ir.IntType(8).as_pointer()), ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=function_type)
        builder.call(function, [address, int32(0), int32(3), int32(1)])

    return types.void(array, types.intp, width), emit


@intrinsic
def broadcast(typing: Any, number: Any, width: Any) -> Any:
    """Broadcast `number` to every lane."""
    lanes = _Lanes(number, len(width))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = builder.insert_element(lanes.vector(None), args[0], ir.IntType(32)(0))
        return _shuffle_lanes(builder, first, [0] * lanes.width)

    return lanes(number, width), emit


@intrinsic
def cast(typing: Any, lanes: Any, array: Any) -> Any:
    """Convert `lanes` to the precision of `array`."""
    target = _Lanes(array.dtype, lanes.width)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        convert = builder.fpext if target.bits > lanes.bits else builder.fptrunc
        return convert(args[0], target.vector)

    return target(lanes, array), emit


@intrinsic
def swap_pairs(typing: Any, lanes: Any) -> Any:
    """Exchange the real and the imaginary parts."""
    order = [lane ^ 1 for lane in range(lanes.width)]
    return lanes(lanes), lambda context, builder, _, args: _shuffle_lanes(builder, args[0], order)


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=("contract",))

    apply = intrinsic(lambda typing, a, b: (a(a, b), emit))
    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _Lanes) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
