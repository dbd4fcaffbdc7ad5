"""Sixteen float32 numbers as one value in Numba code.

Numba does not vectorise loops as short as one hidden layer. These intrinsics hand LLVM the
vector itself, which it lowers to whatever the processor has: AVX-512, AVX2 or NEON. Numba's
cache watches only a kernel's own file, so clear it after a change here.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

# Callers leave out an intrinsic's first argument, which Numba's annotations do not say.
intrinsic: Any = extending.intrinsic

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZEROS = ir.Constant(_VECTOR, [0.0] * LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, kind: Any, array: Any, *indices: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, kind, view, indices)
    return builder.bitcast(pointer, _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """Return `array[row, column : column + 16]` of a float32 matrix with contiguous rows."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=4)

    return _lanes(array, types.intp, types.intp), build


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """Set `array[row, column : column + 16]`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, array, *arguments[:3]), align=4)

    return types.void(array, types.intp, types.intp, _lanes), build


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """Repeat a number in every lane."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_ZEROS, arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _lanes(types.float32), build


@intrinsic
def where_positive(typing: Any, test: Any, value: Any) -> Any:
    """Return `value` in the lanes where `test` is positive, and 0 in the others."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", arguments[0], _ZEROS), arguments[1], _ZEROS)

    return _lanes(_lanes, _lanes), build


@intrinsic
def clip(typing: Any, value: Any, low: Any, high: Any) -> Any:
    """Bring each lane between `low` and `high`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, floor, ceiling = arguments
        x = builder.select(builder.fcmp_ordered("<", x, floor), floor, x)
        return builder.select(builder.fcmp_ordered(">", x, ceiling), ceiling, x)

    return _lanes(_lanes, _lanes, _lanes), build


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """Add up the lanes."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        add = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.fadd.v16f32")
        return builder.call(add, [ir.FloatType()(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float32(_lanes), build


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*arguments, flags=("contract",))

        return _lanes(_lanes, _lanes), build

    @overload(symbol, strict=False)
    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == right == _lanes else None


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
