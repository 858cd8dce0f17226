"""The compiled twin of `Predictors`: working coefficients → cell values → log-likelihood."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..compiled.jit import Entry, inline
from ..compiled.objective import Next, Pointer, call, report, unpacker, view
from ..support.arrays import Floats, Indices

IDENTITY, LOG, LOGIT, SOFTPLUS = range(4)  # in the order of LINKS


@inline
def sigmoid(x: float) -> float:
    return 1.0 / (1.0 + math.exp(-x))


@inline
def softplus(x: float) -> float:
    return (x if x > 0.0 else 0.0) + math.log1p(math.exp(-abs(x)))


@inline
def inverse(link: int, x: float) -> tuple[float, float, float]:
    """The compiled twin of `to_own`, with its slope, and the derivative of that slope's log."""
    if link == IDENTITY:
        return x, 1.0, 0.0
    if link == LOG:
        value = math.exp(x)
        return value, value, 1.0
    share = sigmoid(x)
    if link == LOGIT:
        return share, share * sigmoid(-x), 1.0 - 2.0 * share
    return softplus(x), share, 1.0 - share


@inline
def forward(link: int, value: float) -> tuple[float, float]:
    """The compiled twin of `to_link` for a time, and its slope."""
    if link == IDENTITY:
        return value, 1.0
    if link == LOG:
        return math.log(value), 1.0 / value
    return value + math.log(-math.expm1(-value)), -1.0 / math.expm1(-value)


class Sparse(NamedTuple):
    starts: Indices
    columns: Indices
    weights: Floats


class Linear(NamedTuple):
    """The first cells are the rows of `matrix`, and the rest are `constants`."""

    matrix: Sparse
    links: Indices
    constants: Floats


class Linked(NamedTuple):
    """Cells, and the objective that takes their values."""

    linear: Linear
    levels: int  # the values after the cells, in whose place it gives each level's log-likelihood
    size: int  # of all the values, which the input maps add to
    next: Next


_unpack = unpacker(Linked)


def as_sparse(matrix: sparse.csr_array) -> Sparse:
    return Sparse(matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp), matrix.data)


@inline
def row_product(matrix: Sparse, row: int, x: Floats) -> float:
    total = 0.0
    for k in range(matrix.starts[row], matrix.starts[row + 1]):
        total += matrix.weights[np.uintp(k)] * x[np.uintp(matrix.columns[np.uintp(k)])]
    return total


@inline
def add_row(matrix: Sparse, row: int, weight: float, gradient: Floats) -> None:
    for k in range(matrix.starts[row], matrix.starts[row + 1]):
        gradient[np.uintp(matrix.columns[np.uintp(k)])] += matrix.weights[np.uintp(k)] * weight


@inline
def cell_value(linear: Linear, cell: int, x: Floats) -> tuple[float, float]:
    """A cell's value in its own units, and the slope of its inverse link."""
    if cell >= len(linear.links):
        return linear.constants[cell - len(linear.links)], 0.0
    return inverse(linear.links[cell], row_product(linear.matrix, cell, x))[:2]


@Entry
def linear_log_likelihood(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    """The objective whose data is a `Linked`. Its extras are the levels' log-likelihoods."""
    linear, levels, all_values, following = _unpack(data)
    x = view(point_at, size)
    outputs = view(gradient_at, len(x) + levels)
    matrix = linear.matrix
    links = linear.links
    estimated = len(linear.links)
    count = estimated + len(linear.constants)
    values = np.empty(all_values)
    slopes = np.empty(estimated)
    adjoints = np.empty(all_values)
    for cell in range(estimated):
        values[cell] = row_product(matrix, cell, x)
        slopes[cell] = 1.0
        if links[cell] != IDENTITY:
            values[cell], slopes[cell], _ = inverse(links[cell], values[cell])
    for cell in range(estimated, count):
        values[cell] = linear.constants[cell - estimated]
    for level in range(levels):
        values[count + level] = 0.0
        adjoints[count + level] = math.nan  # which stays if an input map refuses its values
    total = call(following.address, following.data, values, adjoints)
    for k in range(len(x)):
        outputs[k] = 0.0
    for cell in range(estimated):
        add_row(matrix, cell, adjoints[cell] * slopes[cell], outputs)
    for level in range(levels):
        outputs[len(x) + level] = adjoints[count + level]
    return report(total, value_at)
