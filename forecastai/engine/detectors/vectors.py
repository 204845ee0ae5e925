"""Eight floats that a kernel handles as one number, so that eight series share every instruction.

numba vectorises loops over memory, but will not keep a running sum for each series in a register.
LLVM splits this type to suit the processor. No lane affects another, so neither do the series.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from forecastai.core.jit import kernel

LANES = 8  # the widest vector register holds eight float64

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ROWS = types.float64[:, ::1]
_Typed = tuple[Any, Callable[..., Any]]  # a numba signature, and what emits its code


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, rows: Any, row: Any) -> Any:
    data = context.make_array(_ROWS)(context, builder, rows).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


@intrinsic
def load(typing: Any, rows: Any, row: Any) -> _Typed:
    """`rows[row]`, of a matrix that is LANES wide."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, *args), align=8)

    return _LANES(_ROWS, types.intp), emit


@intrinsic
def store(typing: Any, rows: Any, row: Any, value: Any) -> _Typed:
    """`rows[row] = value`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, *args[:2]), align=8)
        return context.get_dummy_value()

    return types.none(_ROWS, types.intp, _LANES), emit


@intrinsic
def every(typing: Any, number: Any) -> _Typed:
    """`number` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))

    return _LANES(types.float64), emit


@intrinsic
def if_above(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> _Typed:
    """`then if left > right else otherwise`, lane by lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), emit


@kernel
def absolute(value: Any) -> Any:
    zero = every(0.0)
    return if_above(value, zero, value, zero - value)


def _define(instruction: str, *operators: Callable[..., Any]) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> _Typed:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            # "contract" lets a product and a sum fuse, and changes nothing about NaN.
            return getattr(builder, instruction)(*args, flags=["contract"])

        return _LANES(_LANES, _LANES), emit

    for symbol in operators:
        overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
_define("fdiv", operator.truediv)
