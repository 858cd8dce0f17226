"""Compiled: a change of variables that keeps st/2 ≤ t < the fastest response + st/2.

The upper wall exists only without lapses. Each bounded coefficient raises t in its own set of
cells, such as one subject's. It is bent smoothly into the room that those cells leave it:

    y = x − w·softplus((x − hi)/w) + w·softplus((lo − x)/w)
"""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Indices
from ..compiled.jit import step
from ..regression.coefficients import Coefficients
from ..regression.links import forward, sigmoid, softplus
from ..trials.levels import distinct_rows
from .linear import Likelihood, Linear, add_row, cell_value, row_product

FAR = 1e9  # stands in for a wall that is absent


class TimeBounds(NamedTuple):
    places: Indices
    lower: Floats  # the bounds of each one's prior
    upper: Floats
    starts: Indices  # where each one's cells begin in the next three
    t: Indices
    st: Indices
    fastest: Floats


def bounded_places(coefficients: Coefficients) -> Indices:
    """The places that raise t: each subject's intercept, or else the baseline."""
    for block in coefficients.blocks:
        if block.parameter == "t" and (baseline := block.group.design.baseline):
            return block.effects[:, baseline].ravel()
    if "t" not in coefficients.regressions:
        return np.empty(0, dtype=np.intp)
    return coefficients.common["t"][coefficients.regressions["t"].common.baseline]


def build_bounds(coefficients: Coefficients, likelihood: Likelihood, rt: Floats) -> TimeBounds:
    """`rt` is each trial's time, or NaN if that sets no upper wall."""
    places, linear = bounded_places(coefficients), likelihood.linear
    t, st = (np.broadcast_to(likelihood.places[name], rt.shape) for name in ("t", "st"))
    no_st = st[0] >= len(linear.links) and linear.constants[st[0] - len(linear.links)] == 0
    if not len(places) or (no_st and np.isnan(rt).all()):
        none = np.empty(0, dtype=np.intp)
        return TimeBounds(none, np.empty(0), np.empty(0), none, none, none, np.empty(0))
    first, cells = distinct_rows([t, st], len(rt))
    fastest = np.full(len(first), FAR)
    np.fmin.at(fastest, cells, rt)
    owners = likelihood.matrix[t[first]][:, places].tocsc()  # one 1 in each row
    scalars, order = coefficients.scalars, owners.indices
    bounds = [scalars[k].bounds if k < len(scalars) else (-FAR, FAR) for k in places]
    lower, upper = np.clip(bounds, -FAR, FAR).T
    return TimeBounds(
        places, lower, upper, owners.indptr, t[first][order], st[first][order], fastest[order]
    )


@step
def _edge(
    wall: TimeBounds, linear: Linear, cell: int, upper: bool, x: Floats
) -> tuple[float, float]:
    """How far the cell's linear predictor is from one wall, and the slope of that in st's."""
    st, slope = cell_value(linear, wall.st[cell], x)
    limit = 0.5 * st + (wall.fastest[cell] if upper else 0.0)
    if not 0.0 < limit < FAR:
        return math.inf if upper else -math.inf, 0.0
    edge, by_limit = forward(linear.links[wall.t[cell]], limit)
    return edge - row_product(linear.matrix, wall.t[cell], x), 0.5 * by_limit * slope


@step
def _room(wall: TimeBounds, linear: Linear, k: int, x: Floats) -> tuple[float, float, int, int]:
    """The distances lo − x and x − hi, and the cells that set them, or −1 for a prior's bound."""
    own = x[wall.places[k]]
    below, above, lowest, highest = wall.lower[k] - own, own - wall.upper[k], -1, -1
    for cell in range(wall.starts[k], wall.starts[k + 1]):
        low, high = _edge(wall, linear, cell, False, x)[0], -_edge(wall, linear, cell, True, x)[0]
        if low > below:
            below, lowest = low, cell
        if high > above:
            above, highest = high, cell
    return below, above, lowest, highest


@step
def apply_bounds(wall: TimeBounds, linear: Linear, x: Floats, width: Floats, y: Floats) -> float:
    """Overwrite the bounded_places entries of `y`, and return the log of the Jacobian."""
    log_jacobian = 0.0
    for k in range(len(wall.places)):
        i, (below, above, _, _) = wall.places[k], _room(wall, linear, k, x)
        b, a = below / width[i], above / width[i]
        y[i] = x[i] + width[i] * (softplus(b) - softplus(a))
        log_jacobian += math.log(-math.expm1(a + b)) - softplus(a) - softplus(b)
    return log_jacobian


@step
def pull_back_bounds(
    wall: TimeBounds,
    linear: Linear,
    x: Floats,
    width: Floats,
    jacobian: int,
    by_log_width: Floats,
    gradient: Floats,
) -> None:
    for k in range(len(wall.places)):
        i, (below, above, lowest, highest) = wall.places[k], _room(wall, linear, k, x)
        b, a = below / width[i], above / width[i]
        by_y, squeeze = gradient[i] * width[i], -1.0 / math.expm1(-a - b)
        by_b = by_y * sigmoid(b) + jacobian * (squeeze - sigmoid(b))
        by_a = -by_y * sigmoid(a) + jacobian * (squeeze - sigmoid(a))
        by_log_width[i] += by_y * (softplus(b) - softplus(a)) - by_a * a - by_b * b
        for upper, cell, weight in ((False, lowest, by_b), (True, highest, -by_a)):
            if cell < 0:
                gradient[i] -= weight / width[i]
                continue
            add_row(linear.matrix, wall.t[cell], -weight / width[i], gradient)
            if wall.st[cell] < len(linear.links):
                by_st = weight / width[i] * _edge(wall, linear, cell, upper, x)[1]
                add_row(linear.matrix, wall.st[cell], by_st, gradient)
