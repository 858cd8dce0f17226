"""Sums over the rows of a small table, a whole row to an instruction.

Where each trial reads another part of a table, LLVM cannot vectorise across trials. These
functions vectorise across the table's columns. A table is a flat array, with `start` its offset.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..support.arrays import Floats
from .jit import LANES

type Row = tuple[float, ...]

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_LANE = ir.IntType(32)
_WORD = ir.IntType(64)
_STAIRS = ir.VectorType(_WORD, LANES)([*range(LANES)])


def spread(builder: Any, number: Any, lanes: int = LANES) -> Any:
    empty = ir.VectorType(number.type, lanes)(ir.Undefined)
    first = builder.insert_element(empty, number, _LANE(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_LANE, lanes)(None))


def _rows(context: Any, builder: Any, kind: Any, array: Any, start: Any, columns: int) -> Any:
    """A function from a row's number to its address, as a vector."""
    data = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    pointer = ir.VectorType(ir.DoubleType(), columns).as_pointer()
    return lambda row: builder.bitcast(builder.gep(data, [_WORD(row * columns)]), pointer)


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
        at = _rows(context, builder, signature.args[0], arguments[0], arguments[1], columns)
        given = cgutils.unpack_tuple(builder, arguments[2])
        variables = [spread(builder, x, columns) for x in given]

        def total(axis: int, row: int) -> Any:
            if axis == len(terms):
                return builder.load(at(row), align=8)
            parts = [total(axis + 1, row * terms[axis] + n) for n in range(terms[axis])]
            rule = _horner if axis or terms[0] < 8 else even_and_odd
            return rule(builder, parts, variables[axis])

        return context.make_tuple(builder, signature.return_type, _as_numbers(builder, total(0, 0)))

    def typed(_context: Any, table: Any, _start: Any, variables: Any) -> Any:
        return types.UniTuple(types.float64, columns)(table, types.int64, variables), generate

    return cast(Any, intrinsic(typed))


def product(rows: int, columns: int) -> Callable[[Any, Any, int, Any, int], None]:
    """(matrix, table, start, target, place): write the matrix times the table into the target."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
        source = _rows(context, builder, signature.args[1], arguments[1], arguments[2], columns)
        vectors = [builder.load(source(row), align=8) for row in range(rows)]
        with cgutils.for_range(builder, builder.extract_value(matrix.shape, 0)) as loop:
            weights = builder.gep(matrix.data, [builder.mul(loop.index, _WORD(rows))])
            totals = [vectors[0].type(None)] * 2  # which the processor can overlap
            for row, vector in enumerate(vectors):
                weight = spread(builder, builder.load(builder.gep(weights, [_WORD(row)])), columns)
                totals[row % 2] = builder.fadd(totals[row % 2], builder.fmul(weight, vector))
            index = builder.add(arguments[4], builder.mul(loop.index, _WORD(columns)))
            target = _rows(context, builder, signature.args[3], arguments[3], index, columns)
            builder.store(builder.fadd(*totals), target(0), align=8)

    def typed(_context: Any, matrix: Any, table: Any, _start: Any, target: Any, _at: Any) -> Any:
        return types.void(matrix, table, types.int64, target, types.int64), generate

    return cast(Any, intrinsic(typed))


def _symmetric_sum(builder: Any, weights: Floats, vectors: list[Any]) -> Any:
    """Σ weights·vectors, in half the products if the weights are even or odd about their middle."""
    half = len(weights) // 2
    pairs = [*zip(vectors[:half], vectors[::-1], strict=False)]
    if np.allclose(weights, weights[::-1], 1e-9, 0):
        vectors = [builder.fadd(*pair) for pair in pairs]  # LLVM computes each of these once
    elif np.allclose(weights, -weights[::-1], 1e-9, 0):
        vectors = [builder.fsub(*pair) for pair in pairs]
    terms = [
        builder.fmul(_VECTOR([w] * LANES), x)
        for w, x in zip(weights.tolist(), vectors, strict=False)
    ]
    return functools.reduce(builder.fadd, terms)


def antiderivatives(to_powers: Floats, to_checks: Floats) -> Callable[..., Row]:
    """(values, start, table, place, so_far, scale): integrate polynomials through some rows.

    `to_powers` takes a column's values to its polynomial on [−1, 1]. The table gets the powers of
    each column's integral from −1, plus its entry of `so_far`, to which the whole is then added.
    The last column is instead the first one's polynomial itself, times `scale`. The result is
    `to_checks` times the first column.
    """
    nodes = len(to_powers)
    integrals = to_powers / np.arange(1, nodes + 1)[:, None]
    last_from_first = ir.VectorType(_LANE, LANES)([*range(LANES - 1), LANES])

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kinds = signature.args
        source = _rows(context, builder, kinds[0], arguments[0], arguments[1], LANES)
        target = _rows(context, builder, kinds[2], arguments[2], arguments[3], LANES)
        so_far = _rows(context, builder, kinds[4], arguments[4], _WORD(0), LANES)(0)
        values = [builder.load(source(row), align=8) for row in range(nodes)]
        powers = [_symmetric_sum(builder, row, values) for row in integrals]
        odd, even = (functools.reduce(builder.fadd, powers[first::2]) for first in (0, 1))
        constant = builder.fadd(builder.load(so_far, align=8), builder.fsub(odd, even))
        builder.store(builder.fadd(constant, builder.fadd(odd, even)), so_far, align=8)
        scale = spread(builder, arguments[5])
        factors = [builder.fmul(scale, _VECTOR([n + 1.0] * LANES)) for n in range(nodes)]
        slopes = [*map(builder.fmul, factors, powers)]
        for n, pair in enumerate(zip([constant, *powers], [*slopes, _VECTOR(None)], strict=True)):
            builder.store(builder.shuffle_vector(*pair, last_from_first), target(n), align=8)
        checks = [_symmetric_sum(builder, row, values) for row in to_checks]
        firsts = [builder.extract_element(check, _LANE(0)) for check in checks]
        return context.make_tuple(builder, signature.return_type, firsts)

    def typed(
        _context: Any, values: Any, _start: Any, table: Any, _at: Any, so_far: Any, _scale: Any
    ) -> Any:
        result = types.UniTuple(types.float64, len(to_checks))
        return result(values, types.int64, table, types.int64, so_far, types.float64), generate

    return cast(Any, intrinsic(typed))


def transposer(source_stride: int, target_stride: int) -> Callable[[Any, int, Any, int], None]:
    """(source, start, target, place): copy a square of LANES vectors, with its rows as columns.

    The strides are from one vector to the next. LLVM's own way of doing so is slower.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def at(argument: int, offset: int) -> Any:
            start = builder.add(arguments[argument + 1], _WORD(offset))
            kind = signature.args[argument]
            return _rows(context, builder, kind, arguments[argument], start, LANES)(0)

        vectors = [builder.load(at(0, row * source_stride), align=8) for row in range(LANES)]
        for bit in (1, 2, 4):  # each round swaps one bit of the row with that of the column
            low = [k ^ bit | LANES if k & bit else k for k in range(LANES)]
            high = [k | LANES if k & bit else k | bit for k in range(LANES)]
            vectors = [
                builder.shuffle_vector(
                    vectors[row & ~bit],
                    vectors[row | bit],
                    ir.VectorType(_LANE, LANES)(high if row & bit else low),
                )
                for row in range(LANES)
            ]
        for row, vector in enumerate(vectors):
            builder.store(vector, at(2, row * target_stride), align=8)

    def typed(_context: Any, source: Any, _start: Any, target: Any, _place: Any) -> Any:
        return types.void(source, types.int64, target, types.int64), generate

    return cast(Any, intrinsic(typed))


def _as_vector(builder: Any, row: Any) -> Any:
    numbers = cgutils.unpack_tuple(builder, row)
    vector = ir.VectorType(ir.DoubleType(), len(numbers))(ir.Undefined)
    for k, x in enumerate(numbers):
        vector = builder.insert_element(vector, x, _LANE(k))
    return vector


def _as_numbers(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_element(vector, _LANE(k)) for k in range(vector.type.count)]


@intrinsic
def difference(_context: Any, one: Any, _other: Any) -> Any:
    """One row less another."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        vector = builder.fsub(*(_as_vector(builder, row) for row in arguments))
        return context.make_tuple(builder, one, _as_numbers(builder, vector))

    return one(one, one), generate


@intrinsic
def store_row(_context: Any, table: Any, _start: Any, row: Any) -> Any:
    """Write a tuple into a table. LLVM's own way of doing so for many rows is slower."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        at = _rows(context, builder, table, arguments[0], arguments[1], len(row))
        builder.store(_as_vector(builder, arguments[2]), at(0), align=8)

    return types.void(table, types.int64, row), generate


def _by_vectors(builder: Any, first: Any, last: Any) -> Iterator[tuple[Any, Any]]:
    """A loop over whole vectors: its place, and which lanes lie in the range."""
    begin = builder.and_(first, _WORD(-LANES))
    lanes = builder.add(spread(builder, builder.sub(begin, first)), _STAIRS)
    offsets = cgutils.alloca_once_value(builder, lanes)  # from `first`
    length = spread(builder, builder.sub(last, first))
    with cgutils.for_range_slice(builder, begin, last, _WORD(LANES)) as (index, _):
        yield index, builder.icmp_unsigned("<", builder.load(offsets), length)
        builder.store(builder.add(builder.load(offsets), spread(builder, _WORD(LANES))), offsets)


@intrinsic
def fill(_context: Any, array: Any, _first: Any, _last: Any, _value: Any) -> Any:
    """array[first:last] = value, in an array of whole vectors."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        for index, inside in _by_vectors(builder, *arguments[1:3]):
            at = _rows(context, builder, array, arguments[0], index, LANES)(0)
            old = builder.load(at, align=8)
            new = spread(builder, arguments[3])
            builder.store(builder.select(inside, new, old), at, align=8)

    return types.void(array, types.int64, types.int64, types.float64), generate


@intrinsic
def dot(_context: Any, one: Any, other: Any, _first: Any, _last: Any) -> Any:
    """Σ one[i]·other[i] from `first` to before `last`, in arrays of whole vectors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = cgutils.alloca_once(builder, _VECTOR)
        builder.store(_VECTOR(None), total)
        for index, inside in _by_vectors(builder, *arguments[2:]):
            pairs = zip(signature.args[:2], arguments, strict=False)
            at = (_rows(context, builder, *pair, index, LANES)(0) for pair in pairs)
            term = builder.fmul(*(builder.load(x, align=8) for x in at))
            term = builder.select(inside, term, _VECTOR(None))
            builder.store(builder.fadd(builder.load(total), term), total)
        lanes = _as_numbers(builder, builder.load(total))
        while half := len(lanes) // 2:
            lanes = [*map(builder.fadd, lanes[:half], lanes[half:])]
        return lanes[0]

    return types.float64(one, other, types.int64, types.int64), generate
