"""A cache line of floats as one numba value, with arithmetic: sixteen float32, or eight float64.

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

LINE_BYTES = 64
_FAST = ("reassoc", "contract", "arcp", "nsz")  # NaN and infinity keep their meaning
# An intrinsic is called without its first parameter, which numba's type hints do not express.
_intrinsic: Any = intrinsic


class _Lanes(types.Type):
    def __init__(self, item: Any) -> None:
        super().__init__(f"Lanes({item})")
        self.item, count = item, 8 * LINE_BYTES // item.bitwidth
        self.vector = ir.VectorType(ir.FloatType() if item == types.float32 else ir.DoubleType(), count)


register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def aligned(height: int, width: int, dtype: Any = np.float32) -> np.ndarray:
    """An empty array that starts on a cache line."""
    space = np.empty(height * width + LINE_BYTES, dtype)
    skip = -space.ctypes.data % LINE_BYTES // space.itemsize
    return space[skip : skip + height * width].reshape(height, width)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    return cgutils.get_item_pointer(context, builder, kind, array, arguments[1:3])


@_intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """The lanes from `array[row, column]` on, unchecked."""
    lanes = _Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.load(builder.bitcast(address, lanes.vector.as_pointer()), align=4)

    return lanes(array, types.intp, types.intp), generate


@_intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """Write where `load` would read."""
    lanes = _Lanes(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        builder.store(arguments[3], builder.bitcast(address, lanes.vector.as_pointer()), align=4)

    return types.void(array, types.intp, types.intp, lanes), generate


@_intrinsic
def prefetch(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Start bringing what `load` would read into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        whole = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, whole, whole, whole])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch")
        builder.call(fetch, [address, whole(0), whole(3), whole(1)])  # to read, to keep close, as data

    return types.void(array, types.intp, types.intp), generate


def _spreader(item: Any) -> Any:
    """A function that puts a value, as this type, in every lane."""
    lanes = _Lanes(item)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(lanes.vector(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), lanes.vector.count)(None))

    return _intrinsic(lambda _, value: (lanes(item), generate))


spread, spread_double = _spreader(types.float32), _spreader(types.float64)


@_intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        item, name = (
            value.vector.element,
            f"llvm.vector.reduce.fadd.v{value.vector.count}f{value.item.bitwidth}",
        )
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(item, [item, value.vector]), name
        )
        return builder.call(reduce, [item(0), arguments[0]], fastmath=_FAST)

    return value.item(value), generate


@_intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest bit that is set in an integer. One must be."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(word), generate


def _define(operation: Any, instruction: str) -> None:
    @_intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=_FAST)

        return a(a, a), generate

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if isinstance(a, _Lanes) and a == b else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
