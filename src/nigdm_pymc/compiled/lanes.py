"""`Lanes`: LANES numbers that compiled code computes with at once.

Most kernels leave it to LLVM to vectorise a loop over trials. Where each trial takes its own path,
the work within a trial is vectorised instead, and its loops are too short for that. Arithmetic
works on two `Lanes`, or on one and a number. Memory is an array, or a pointer from `doubles_at`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .elementary import EXP_LIMIT, EXP_SERIES, EXPONENT_BIAS, LN2, MANTISSA_BITS, ROUNDER
from .jit import LANES
from .vectors import even_and_odd, spread

type Lanes = Any
type Memory = Any

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_ORDER = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _as_lanes(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """With each number in every lane."""
    return [
        x if kind == _LANES else spread(builder, context.cast(builder, x, kind, types.float64))
        for kind, x in zip(kinds, values, strict=True)
    ]


def _arithmetic(function: Any, instruction: str) -> None:
    def result(x: Any, y: Any) -> Any:
        are_numbers = all(kind == _LANES or isinstance(kind, types.Number) for kind in (x, y))
        return _LANES if are_numbers and _LANES in (x, y) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _as_lanes(context, builder, signature.args, arguments)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    type_callable(function)(lambda _context: result)
    for kinds in (_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES):
        lower_builtin(function, *kinds)(generate)


_arithmetic(operator.add, "fadd")
_arithmetic(operator.iadd, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.isub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.imul, "fmul")
_arithmetic(operator.truediv, "fdiv")


def _of_one(build: Callable[[Any, Any], Any], result: Any = _LANES) -> Callable[[Lanes], Any]:
    """A compiled function of one argument, from (builder, vector) → its result."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *_as_lanes(context, builder, signature.args, arguments))

    typed: Callable[[Lanes], Any] = intrinsic(lambda _context, x: (result(x), generate))
    return typed


def _native(name: str) -> Callable[[Any, Any], Any]:
    def build(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
        return builder.call(function, [x])

    return build


def _smaller(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


def _larger(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Callable[[Lanes], float]:
    def build(builder: Any, x: Any) -> Any:
        for bit in (4, 2, 1):
            partners = builder.shuffle_vector(x, x, _ORDER([k ^ bit for k in range(LANES)]))
            x = combine(builder, x, partners)
        return builder.extract_element(x, _ORDER.element(0))

    return _of_one(build, types.float64)


def _exp(builder: Any, x: Any) -> Any:
    """The twin of `elementary.exp`."""

    def every(number: float) -> Any:
        return _VECTOR([number] * LANES)

    bounded = _larger(builder, _smaller(builder, x, every(EXP_LIMIT)), every(-EXP_LIMIT))
    rounded = builder.fadd(builder.fmul(bounded, every(1 / LN2)), every(ROUNDER))
    k = builder.fsub(rounded, every(ROUNDER))
    biased = builder.add(builder.bitcast(rounded, _WORDS), _WORDS([EXPONENT_BIAS] * LANES))
    power = builder.bitcast(builder.shl(biased, _WORDS([MANTISSA_BITS] * LANES)), _VECTOR)
    rest = builder.fsub(bounded, builder.fmul(k, every(LN2)))
    value = builder.fmul(power, even_and_odd(builder, [*map(every, EXP_SERIES)], rest))
    return builder.select(builder.fcmp_ordered(">", x, every(-EXP_LIMIT)), value, every(0.0))


filled = _of_one(lambda _builder, x: x)  # with one number
counting = _of_one(lambda builder, x: builder.fadd(x, _VECTOR([*range(LANES)])))  # up from one
flipped = _of_one(lambda builder, x: builder.shuffle_vector(x, x, _ORDER([*range(LANES)][::-1])))
exp = _of_one(_exp)
sqrt = _of_one(_native("sqrt"))
absolute = _of_one(_native("fabs"))
total = _reduction(lambda builder, x, y: builder.fadd(x, y))
largest = _reduction(_larger)


@intrinsic
def if_below(_context: Any, x: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if x < limit, and else `otherwise`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, limit, then, otherwise = _as_lanes(context, builder, signature.args, arguments)
        return builder.select(builder.fcmp_ordered("<", x, limit), then, otherwise)

    return _LANES(x, limit, then, otherwise), generate


@intrinsic
def polynomial(_context: Any, coefficients: Any, _x: Any) -> Any:
    """Σ coefficients[n]·xⁿ, for a tuple of coefficients."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        terms = [spread(builder, c) for c in cgutils.unpack_tuple(builder, arguments[0])]
        return even_and_odd(builder, terms, arguments[1])

    return _LANES(coefficients, _LANES), generate


@intrinsic
def lane(_context: Any, _x: Any, _index: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.float64(_LANES, types.int64), generate


@intrinsic
def doubles_at(_context: Any, _address: Any) -> Any:
    """A pointer, which can be indexed as an array can. A negative index lies before it."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], ir.DoubleType().as_pointer())

    return types.CPointer(types.float64)(types.int64), generate


def _place(context: Any, builder: Any, kind: Any, memory: Any, index: Any) -> Any:
    if isinstance(kind, types.Array):
        memory = context.make_array(kind)(context, builder, memory).data
    return builder.bitcast(builder.gep(memory, [index]), _VECTOR.as_pointer())


@intrinsic
def load(_context: Any, memory: Any, _index: Any) -> Any:
    """The numbers from that index on."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_place(context, builder, memory, *arguments), align=8)

    return _LANES(memory, types.int64), generate


@intrinsic
def store(_context: Any, memory: Any, _index: Any, _x: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _place(context, builder, memory, *arguments[:2]), align=8)

    return types.void(memory, types.int64, _LANES), generate


@intrinsic
def add_to(_context: Any, memory: Any, _index: Any, _x: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        place = _place(context, builder, memory, *arguments[:2])
        builder.store(builder.fadd(builder.load(place, align=8), arguments[2]), place, align=8)

    return types.void(memory, types.int64, _LANES), generate
