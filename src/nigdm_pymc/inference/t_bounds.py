"""Compiled: a change of variables that keeps st/2 ≤ t < the fastest response + st/2.

Only responses that cannot be guesses set the upper bound. Each bounded coefficient raises t in its
own set of cells, such as one subject's. It is squeezed smoothly into the room that they leave it:

    y = x − w·softplus((x − hi)/w) + w·softplus((lo − x)/w)
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled.jit import inline, step
from ..support.arrays import Floats, Indices
from .linear import Linear, add_row, cell_value, forward, row_product, sigmoid, softplus

FAR = 1e9  # stands in for a bound that is absent
_CLEAR = -40.0  # in widths. So far from both bounds, y is x to within rounding.


class TimeBounds(NamedTuple):
    indices: Indices
    lower: Floats  # the bounds of each one's prior
    upper: Floats
    starts: Indices  # where each one's cells begin in the next three
    t: Indices
    st: Indices  # −1 if the family has none
    fastest: Floats

    def without(self, indices: Indices) -> "TimeBounds":
        """The bounds of the other coefficients."""
        is_kept = ~np.isin(self.indices, indices)
        if is_kept.all():
            return self
        counts = np.diff(self.starts)
        cells = np.repeat(is_kept, counts)
        return TimeBounds(
            self.indices[is_kept],
            self.lower[is_kept],
            self.upper[is_kept],
            np.r_[0, np.cumsum(counts[is_kept])],
            self.t[cells],
            self.st[cells],
            self.fastest[cells],
        )


@inline
def _distance(
    bounds: TimeBounds, linear: Linear, cell: int, upper: bool, x: Floats
) -> tuple[float, float]:
    """How far the cell's linear predictor is from one bound, and the slope of that in st's."""
    st, slope = cell_value(linear, bounds.st[cell], x) if bounds.st[cell] >= 0 else (0.0, 0.0)
    limit = 0.5 * st + (bounds.fastest[cell] if upper else 0.0)
    if not 0.0 < limit < FAR:
        return math.inf if upper else -math.inf, 0.0
    bound, bound_slope = forward(linear.links[bounds.t[cell]], limit)
    return bound - row_product(linear.matrix, bounds.t[cell], x), 0.5 * bound_slope * slope


@inline
def _room(bounds: TimeBounds, linear: Linear, k: int, x: Floats) -> tuple[float, float, int, int]:
    """The distances lo − x and x − hi, and the cells that set them, or −1 for a prior's bound."""
    own = x[bounds.indices[k]]
    below = bounds.lower[k] - own
    above = own - bounds.upper[k]
    lowest = -1
    highest = -1
    for cell in range(bounds.starts[k], bounds.starts[k + 1]):
        low = _distance(bounds, linear, cell, False, x)[0]
        high = -_distance(bounds, linear, cell, True, x)[0]
        if low > below:
            below = low
            lowest = cell
        if high > above:
            above = high
            highest = cell
    return below, above, lowest, highest


@step
def apply_bounds(
    bounds: TimeBounds,
    linear: Linear,
    x: Floats,
    width: Floats,
    y: Floats,
    own: Floats,
    is_near: Floats,
) -> float:
    """Overwrite the bounded entries of `y`, and return the log of the Jacobian.

    Each one's part of that is added to `own`, and `is_near` says whether a bound has moved it.
    """
    log_jacobian = 0.0
    for k in range(len(bounds.indices)):
        i = bounds.indices[k]
        below, above, _, _ = _room(bounds, linear, k, x)
        b = below / width[i]
        a = above / width[i]
        is_near[k] = not max(a, b) < _CLEAR
        if not is_near[k]:
            continue
        y[i] = x[i] + width[i] * (softplus(b) - softplus(a))
        log_slope = math.log(-math.expm1(a + b)) - softplus(a) - softplus(b)
        own[i] += log_slope
        log_jacobian += log_slope
    return log_jacobian


@step
def pull_back_bounds(
    bounds: TimeBounds,
    linear: Linear,
    x: Floats,
    width: Floats,
    jacobian: int,
    is_near: Floats,
    log_width_adjoint: Floats,
    gradient: Floats,
) -> None:
    for k in range(len(bounds.indices)):
        i = bounds.indices[k]
        if not is_near[k]:
            continue
        below, above, lowest, highest = _room(bounds, linear, k, x)
        b = below / width[i]
        a = above / width[i]
        y_adjoint = gradient[i] * width[i]
        squeeze = -1.0 / math.expm1(-a - b)
        b_adjoint = y_adjoint * sigmoid(b) + jacobian * (squeeze - sigmoid(b))
        a_adjoint = -y_adjoint * sigmoid(a) + jacobian * (squeeze - sigmoid(a))
        log_width_adjoint[i] += (
            y_adjoint * (softplus(b) - softplus(a)) - a_adjoint * a - b_adjoint * b
        )
        for upper, cell, weight in ((False, lowest, b_adjoint), (True, highest, -a_adjoint)):
            if cell < 0:
                gradient[i] -= weight / width[i]
                continue
            add_row(linear.matrix, bounds.t[cell], -weight / width[i], gradient)
            if 0 <= bounds.st[cell] < len(linear.links):
                st_adjoint = weight / width[i] * _distance(bounds, linear, cell, upper, x)[1]
                add_row(linear.matrix, bounds.st[cell], st_adjoint, gradient)
