"""The solver's small matrices, whose whole work takes less time than a call of LAPACK.

A matrix lies by columns, and its size n is a multiple of LANES.
"""

from ...compiled.jit import LANES, inline, step
from ...compiled.lanes import Lanes, Memory, absolute, counting, filled, if_below, lane, load, store

type _Square = tuple[Lanes, ...]  # of LANES columns


@inline
def where_lane(number: int, then: Lanes | float, otherwise: Lanes | float) -> Lanes:
    """`then` in the lane of that number, if there is one."""
    return if_below(absolute(counting(-number)), 0.5, then, otherwise)


@inline
def _columns(matrix: Memory, at: int, n: int) -> _Square:
    """Of the square that begins there."""
    return (
        load(matrix, at),
        load(matrix, at + n),
        load(matrix, at + 2 * n),
        load(matrix, at + 3 * n),
        load(matrix, at + 4 * n),
        load(matrix, at + 5 * n),
        load(matrix, at + 6 * n),
        load(matrix, at + 7 * n),
    )


@inline
def _eliminated(square: _Square, p: int) -> _Square:
    """One step of Gauss–Jordan. It also moves the pivot's column from first to last."""
    pivots = where_lane(p, 1.0, square[0]) * (1.0 / lane(square[0], p))
    return (
        where_lane(p, 0.0, square[1]) - lane(square[1], p) * pivots,
        where_lane(p, 0.0, square[2]) - lane(square[2], p) * pivots,
        where_lane(p, 0.0, square[3]) - lane(square[3], p) * pivots,
        where_lane(p, 0.0, square[4]) - lane(square[4], p) * pivots,
        where_lane(p, 0.0, square[5]) - lane(square[5], p) * pivots,
        where_lane(p, 0.0, square[6]) - lane(square[6], p) * pivots,
        where_lane(p, 0.0, square[7]) - lane(square[7], p) * pivots,
        pivots,
    )


@inline
def _invert_square(matrix: Memory, at: int, n: int) -> None:
    """It is written out, so that it stays in registers. Through memory it takes twice as long."""
    square = _eliminated(_eliminated(_columns(matrix, at, n), 0), 1)
    square = _eliminated(_eliminated(_eliminated(square, 2), 3), 4)
    square = _eliminated(_eliminated(_eliminated(square, 5), 6), 7)
    for k in range(LANES):
        store(matrix, at + k * n, square[k])


@inline
def _combined(square: _Square, factors: Memory, at: int) -> Lanes:
    total = factors[at] * square[0]
    for k in range(1, LANES):
        total += factors[at + k] * square[k]
    return total


@step
def invert(matrix: Memory, n: int) -> None:
    """In place, by Gauss–Jordan on squares. The matrix is a diffusion's, and needs no pivoting."""
    for first in range(0, n, LANES):
        corner = first * n + first
        _invert_square(matrix, corner, n)
        i = first
        for _ in range(0, n, LANES):  # the pivots' own rows come last, since they hold the factors
            i = i + LANES if i + LANES < n else 0
            pivots = _columns(matrix, first * n + i, n)
            kept = 0.0
            if i != first:
                for k in range(LANES):
                    store(matrix, (first + k) * n + i, _combined(pivots, matrix, corner + k * n))
                pivots = _columns(matrix, first * n + i, n)
                kept = 1.0
            for column in range(n):
                if column & -LANES != first:
                    change = _combined(pivots, matrix, column * n + first)
                    store(matrix, column * n + i, kept * load(matrix, column * n + i) - change)


@inline
def times_vector(matrix: Memory, n: int, vector: Memory, i: int) -> Lanes:
    """The product's rows from i on."""
    even = odd = filled(0.0)
    for first in range(0, n, LANES):
        for k in range(0, LANES, 2):
            column = first + k
            even += vector[column] * load(matrix, column * n + i)
            odd += vector[column + 1] * load(matrix, (column + 1) * n + i)
    return even + odd


@step
def times_vectors(matrix: Memory, n: int, source: Memory, target: Memory) -> None:
    """The product with a matrix that has a vector for each row. Four sums overlap in time."""
    for row in range(0, n, 4):
        one = two = three = four = filled(0.0)
        for first in range(0, n, LANES):
            for k in range(LANES):
                vector = load(source, LANES * (first + k))
                at = (first + k) * n + row
                one += matrix[at] * vector
                two += matrix[at + 1] * vector
                three += matrix[at + 2] * vector
                four += matrix[at + 3] * vector
        store(target, LANES * row, one)
        store(target, LANES * (row + 1), two)
        store(target, LANES * (row + 2), three)
        store(target, LANES * (row + 3), four)
