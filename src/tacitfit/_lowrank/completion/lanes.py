"""Sixteen float32 values as one numba value, with `+` and `*`.

LLVM's own vectorizer handles loops of 16 to 128 elements badly. These are its generic vector
operations, which it maps to whatever registers the processor has.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FAST = ("fast",)
# An intrinsic is called without its first parameter, which numba's type hints do not express.
_intrinsic: Any = intrinsic


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned(height: int, width: int) -> np.ndarray:
    """An empty float32 array that starts on a cache line."""
    space = np.empty(height * width + LANES, np.float32)
    skip = -space.ctypes.data // space.itemsize % LANES
    return space[skip : skip + height * width].reshape(height, width)


def padded(factors: np.ndarray) -> np.ndarray:
    """An aligned copy, with zero columns up to a multiple of LANES."""
    height, width = factors.shape
    copy = aligned(height, -(-width // LANES) * LANES)
    copy[:, :width], copy[:, width:] = factors, 0
    return copy


def is_padded(factors: np.ndarray) -> bool:
    return factors.flags.c_contiguous and factors.shape[1] % LANES == factors.ctypes.data % (4 * LANES) == 0


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    item = cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])
    return builder.bitcast(item, _VECTOR.as_pointer())


@_intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + LANES]`, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4, typ=_VECTOR)

    return _lanes(array, types.intp, types.intp), generate


@_intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """`array[row, column : column + LANES] = value`, unchecked."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, types.intp, _lanes), generate


@_intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Start bringing what `load` would read into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, whole = _address(context, builder, signature, arguments), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, whole, whole, whole])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, whole(0), whole(3), whole(1)])  # to read, to keep close, as data

    return types.void(array, types.intp, types.intp), generate


@_intrinsic
def spread(_: Any, value: Any) -> Any:
    """`value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), generate


@_intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{LANES}f32")
        return builder.call(reduce, [ir.FloatType()(0), arguments[0]], fastmath=_FAST)

    return types.float32(_lanes), generate


def _define(operation: Any, instruction: str) -> None:
    @_intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=_FAST)

        return _lanes(_lanes, _lanes), generate

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _lanes else None)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
