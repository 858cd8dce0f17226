"""Sums over the rows of a small table, a whole row to an instruction.

Where each trial reads another part of a table, LLVM cannot vectorise across trials. These
functions vectorise across the table's columns. A table is a flat array, with `start` its offset.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

type Row = tuple[float, ...]

_LANES = 4  # wider instructions slow a Xeon's clock
_VECTOR, _LANE, _WORD = ir.VectorType(ir.DoubleType(), _LANES), ir.IntType(32), ir.IntType(64)


def _spread(builder: Any, number: Any) -> Any:
    empty = ir.VectorType(number.type, _LANES)(ir.Undefined)
    first = builder.insert_element(empty, number, _LANE(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_LANE, _LANES)(None))


def _pointers(context: Any, builder: Any, kind: Any, array: Any, start: Any, step: int) -> Any:
    """A function from a row and a column to the address of the vector there."""
    data = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return lambda row, column: builder.bitcast(
        builder.gep(data, [_WORD(row * step + column)]), _VECTOR.as_pointer()
    )


def _horner(builder: Any, terms: list[Any], variable: Any) -> Any:
    total = terms[-1]
    for term in reversed(terms[:-1]):
        total = builder.fadd(builder.fmul(total, variable), term)
    return total


def even_and_odd(builder: Any, terms: list[Any], variable: Any) -> Any:
    """Σ terms[n]·variableⁿ, in two halves that the processor can overlap."""
    square = builder.fmul(variable, variable)
    halves = [_horner(builder, terms[first::2], square) for first in (0, 1)]
    return _horner(builder, halves, variable)


def polynomials(terms: tuple[int, ...], columns: int) -> Callable[[Any, int, Row], Row]:
    """(table, start, variables) → each column's polynomial. Rows go by power, the last fastest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        at = _pointers(context, builder, signature.args[0], *arguments[:2], columns)
        variables = [_spread(builder, x) for x in cgutils.unpack_tuple(builder, arguments[2])]

        def total(axis: int, row: int, column: int) -> Any:
            if axis == len(terms):
                return builder.load(at(row, column), align=8)
            parts = [total(axis + 1, row * terms[axis] + n, column) for n in range(terms[axis])]
            return (_horner if axis or terms[0] < 8 else even_and_odd)(builder, parts, variables[axis])

        vectors = [total(0, 0, column) for column in range(0, columns, _LANES)]
        results = [builder.extract_element(x, _LANE(k)) for x in vectors for k in range(_LANES)]
        return context.make_tuple(builder, signature.return_type, results)

    def typed(_context: Any, table: Any, _start: Any, variables: Any) -> Any:
        return types.UniTuple(types.float64, columns)(table, types.int64, variables), generate

    return cast(Any, intrinsic(typed))


def product(rows: int, columns: int) -> Callable[[Any, Any, int, Any, int], None]:
    """(matrix, table, start, target, place): write the matrix times the table into the target."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
        source = _pointers(context, builder, signature.args[1], *arguments[1:3], columns)
        for column in range(0, columns, _LANES):
            vectors = [builder.load(source(row, column), align=8) for row in range(rows)]
            with cgutils.for_range(builder, builder.extract_value(matrix.shape, 0)) as loop:
                weights = builder.gep(matrix.data, [builder.mul(loop.index, _WORD(rows))])
                totals = [_VECTOR(None)] * 2  # which the processor can overlap
                for row, vector in enumerate(vectors):
                    weight = _spread(builder, builder.load(builder.gep(weights, [_WORD(row)])))
                    totals[row % 2] = builder.fadd(totals[row % 2], builder.fmul(weight, vector))
                place = builder.add(arguments[4], builder.mul(loop.index, _WORD(columns)))
                target = _pointers(context, builder, signature.args[3], arguments[3], place, 0)
                builder.store(builder.fadd(*totals), target(0, column), align=8)

    def typed(_context: Any, matrix: Any, table: Any, _start: Any, target: Any, _at: Any) -> Any:
        return types.void(matrix, table, types.int64, target, types.int64), generate

    return cast(Any, intrinsic(typed))


def _by_vectors(builder: Any, first: Any, last: Any) -> Iterator[tuple[Any, Any]]:
    """A loop over whole vectors: its place, and which lanes lie in the range."""
    lanes, begin = ir.VectorType(_WORD, _LANES), builder.and_(first, _WORD(-_LANES))
    with cgutils.for_range_slice(builder, begin, last, _WORD(_LANES)) as (place, _):
        rows = builder.add(_spread(builder, place), lanes([*range(_LANES)]))
        after = builder.icmp_signed(">=", rows, _spread(builder, first))
        yield place, builder.and_(after, builder.icmp_signed("<", rows, _spread(builder, last)))


@intrinsic
def fill(_context: Any, array: Any, _first: Any, _last: Any, _value: Any) -> Any:
    """array[first:last] = value, in an array of whole vectors."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        for place, inside in _by_vectors(builder, *arguments[1:3]):
            at = _pointers(context, builder, array, arguments[0], place, 0)(0, 0)
            value = builder.select(inside, _spread(builder, arguments[3]), builder.load(at, align=8))
            builder.store(value, at, align=8)

    return types.void(array, types.int64, types.int64, types.float64), generate


@intrinsic
def dot(_context: Any, one: Any, other: Any, _first: Any, _last: Any) -> Any:
    """Σ one[i]·other[i] from `first` to before `last`, in arrays of whole vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = cgutils.alloca_once(builder, _VECTOR)
        builder.store(_VECTOR(None), total)
        for place, inside in _by_vectors(builder, *arguments[2:]):
            pairs = zip(signature.args[:2], arguments, strict=False)
            at = (_pointers(context, builder, *pair, place, 0)(0, 0) for pair in pairs)
            term = builder.fmul(*(builder.load(x, align=8) for x in at))
            term = builder.select(inside, term, _VECTOR(None))
            builder.store(builder.fadd(builder.load(total), term), total)
        lanes = (builder.extract_element(builder.load(total), _LANE(k)) for k in range(_LANES))
        return functools.reduce(builder.fadd, lanes)

    return types.float64(one, other, types.int64, types.int64), generate
