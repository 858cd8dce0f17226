"""A posterior in coordinates u in which it is nearly round: θ = centre + factor·u."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..arrays import Floats
from ..compiled.jit import Entry
from ..compiled.objective import Expander, Objective, Pointer, call, report, unpacker, view
from .linear import Sparse, add_row, as_sparse, row_product


class _Map(NamedTuple):
    centre: Floats
    factor: Sparse
    posterior: int  # the addresses of an objective in θ
    posterior_data: int


_unpack = unpacker(_Map)


@Entry
def _log_density(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    m, u, gradient = _unpack(data), view(point_at, size), view(gradient_at, size)
    theta, by_theta = np.empty(len(u)), np.empty(len(u))
    for k in range(len(u)):
        theta[k], gradient[k] = m.centre[k] + row_product(m.factor, k, u), 0.0
    value = call(m.posterior, m.posterior_data, theta, by_theta)
    for k in range(len(u)):
        add_row(m.factor, k, by_theta[k], gradient)
    return report(value, value_at)


@Entry
def _expand(size: int, _: int, point_at: Pointer, result_at: Pointer, data: Pointer) -> int:
    m, u, theta = _unpack(data), view(point_at, size), view(result_at, size)
    for k in range(len(u)):
        theta[k] = m.centre[k] + row_product(m.factor, k, u)
    return 0


class Whitened(Objective):
    def __init__(self, posterior: Objective, centre: Floats, factor: sparse.csr_array) -> None:
        parts = _Map(centre, as_sparse(factor), posterior.address, posterior.data_address)
        super().__init__(_log_density, parts, posterior.size, posterior)
        self.centre, self.factor, self.expander = centre, factor, Expander(_expand, self)
