"""The compiled twin of `Predictors`: working coefficients → cell values → log-likelihood."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Floats, Indices
from ..compiled.jit import Entry, inline, step
from ..compiled.objective import Objective, Pointer, call, report, unpacker, view
from ..regression.coefficients import Coefficients
from ..regression.links import IDENTITY, LINKS, inverse
from ..regression.predictors import Predictors

# Where each parameter stands among the cell values: one place for all trials, or one for each.
type Places = Mapping[str, int | Indices]


class Sparse(NamedTuple):
    starts: Indices
    columns: Indices
    weights: Floats


class Linear(NamedTuple):
    """The first cells are the rows of `matrix`, and the rest are `constants`."""

    matrix: Sparse
    links: Indices
    constants: Floats
    likelihood: int  # the addresses of an objective over the cell values
    likelihood_data: int


_unpack = unpacker(Linear)


def as_sparse(matrix: sparse.csr_array) -> Sparse:
    return Sparse(matrix.indptr, matrix.indices, matrix.data)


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


@step
def add_likelihood(linear: Linear, x: Floats, gradient: Floats) -> float:
    """The log-likelihood. Its gradient is added to `gradient`."""
    matrix, links, estimated = linear.matrix, linear.links, len(linear.links)
    count = estimated + len(linear.constants)
    values, slopes, by_value = np.empty(count), np.empty(count), np.empty(count)
    for cell in range(estimated):
        values[cell], slopes[cell] = row_product(matrix, cell, x), 1.0
        if links[cell] != IDENTITY:
            values[cell], slopes[cell], _ = inverse(links[cell], values[cell])
    for cell in range(estimated, count):
        values[cell] = linear.constants[cell - estimated]
    total = call(linear.likelihood, linear.likelihood_data, values, by_value)
    for cell in range(estimated):
        add_row(matrix, cell, by_value[cell] * slopes[cell], gradient)
    return total


@Entry
def _log_likelihood(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    gradient = view(gradient_at, size)
    for k in range(len(gradient)):
        gradient[k] = 0.0
    return report(add_likelihood(_unpack(data), view(point_at, size), gradient), value_at)


class Likelihood(Objective):
    """The log-likelihood as a function of the working coefficients.

    `over_cells(places, estimated, count)` makes the objective over the `count` cell values, of
    which the first `estimated` need a gradient.
    """

    def __init__(
        self,
        coefficients: Coefficients,
        predictors: Predictors,
        over_cells: Callable[[Places, int, int], Objective],
    ) -> None:
        places: dict[str, int | Indices] = {}
        links: list[Indices] = []
        count = 0
        for name, p in predictors.estimated.items():
            cells = p.matrix.shape[0]
            places[name] = count if cells == 1 else count + p.cells
            links.append(np.full(cells, LINKS.index(p.link)))
            count += cells
        places |= {name: count + k for k, name in enumerate(predictors.fixed)}
        self.over_cells = inner = over_cells(places, count, count + len(predictors.fixed))
        stacked = sparse.vstack([p.matrix for p in predictors.estimated.values()], format="csr")
        self.places, self.matrix = places, stacked @ coefficients.from_working
        constants = np.array([*predictors.fixed.values()], dtype=float)
        self.linear = Linear(
            as_sparse(self.matrix),
            np.concatenate(links),
            constants,
            inner.address,
            inner.data_address,
        )
        super().__init__(_log_likelihood, self.linear, coefficients.size, inner)
