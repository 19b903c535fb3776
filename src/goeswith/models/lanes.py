"""Eight float32 numbers that a kernel handles as one.

The compiler vectorises one long loop well, but not the short, interleaved sums of a factor model. These functions spell
such sums out, and LLVM maps them to the machine's vector instructions. They can be called from kernels only. A position
counts elements from the start of a contiguous float32 array, whatever its shape, and is not checked.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from goeswith.core.bits import call_llvm

LANES = 8
LINE = 16
"""The float32 numbers in a cache line."""

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT32 = ir.IntType(32)


def whole_lines(length: int) -> int:
    """``length`` rounded up to whole cache lines."""
    return -(-length // LINE) * LINE


def aligned_zeros(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no load of lanes straddles two."""
    size = int(np.prod(shape))
    room = np.zeros(size + LINE, np.float32)
    start = -(room.ctypes.data // room.itemsize) % LINE
    return room[start : start + size].reshape(shape)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        super().__init__(manager, lanes, _VECTOR)


_LANES = _Lanes()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The lanes of ``array`` from ``position`` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _LANES(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    """Write ``lanes`` into ``array`` from ``position`` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.int64, _LANES), emit


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """``number`` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], _INT32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))

    return _LANES(types.float32), emit


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """``left * right + addend``, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", _VECTOR, list(arguments))

    return _LANES(_LANES, _LANES, _LANES), emit


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name, start = f"llvm.vector.reduce.fadd.v{LANES}f32", ir.FloatType()(-0.0)
        return call_llvm(builder, name, ir.FloatType(), [start, arguments[0]], fastmath=("reassoc",))

    return types.float32(_LANES), emit
