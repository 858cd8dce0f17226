"""Compiled: a change of variables that makes a curved ridge straight, and of even width.

A subject's follower lies at origin + unit·c, where both depend on the subject's leaders, as
`likelihood/ridge.py` says. With a hat for values at a mode, its mean x over the subject's trials
moves by a share λ of the way to

    origin + unit·(ĉ + (x − tangent)/û)

where the tangent is that of origin + unit·ĉ, in the leaders' linear predictors. So nothing changes
near the mode to first order, and what was learnt of the curvature there still holds.

λ = τ²·I/(1 + τ²·I) is the weight of the subject's own trials, whose information is I, against the
population, whose SD is τ. With λ = 1 the follower could not shrink, and τ would have a funnel.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled.jit import inline, kernel, step
from ..compiled.objective import Next, call
from ..support.arrays import Floats, Indices
from .linear import Sparse, add_row, inverse, row_product

STEP = 1e-7  # of the differences that stand for the slopes of an origin and a unit


class Ridges(NamedTuple):
    """The arrays go by level first. Its inputs are the leaders, and what is held."""

    levels: Indices  # those that are changed
    place: Next
    links: Indices  # of each input
    kinds: Indices  # of each follower
    inputs: Sparse  # their linear predictors,
    offsets: Floats  # and what is added to those
    followers: Sparse  # their linear predictors,
    moved: Sparse  # and the effects by which each is raised
    sds: Indices  # τ
    information: Floats  # I
    standard: Floats  # ĉ
    units: Floats  # û
    tangents: Floats  # for each follower: its slope in each input, and then its intercept


_NONE = np.empty(0, np.intp)
_NO_ROWS = Sparse(_NONE, _NONE, np.empty(0))
NO_RIDGES = Ridges(
    _NONE, Next(), _NONE, _NONE, _NO_ROWS, np.empty(0), _NO_ROWS, _NO_ROWS, _NONE, *np.empty((4, 0))
)


@inline
def _new_work(ridges: Ridges) -> Floats:
    """Rows for the inputs' linear predictors and values, and for two results of `place`."""
    return np.empty((4, len(ridges.links)))


@step
def _locate(ridges: Ridges, level: int, x: Floats, work: Floats) -> None:
    width = len(ridges.links)
    for k in range(width):
        row = level * width + k
        work[0, k] = row_product(ridges.inputs, row, x) + ridges.offsets[row]
        work[1, k] = inverse(ridges.links[k], work[0, k])[0]
    call(ridges.place.address, ridges.place.data, work[1], work[2])


@step
def _follower(
    ridges: Ridges, row: int, x: Floats, work: Floats
) -> tuple[float, float, float, float]:
    """Its mean, its origin, its unit and its tangent."""
    width = len(ridges.links)
    tangent = ridges.tangents[row * (width + 1) + width]
    for k in range(width):
        tangent += ridges.tangents[row * (width + 1) + k] * work[0, k]
    kind = ridges.kinds[row % len(ridges.kinds)]
    return row_product(ridges.followers, row, x), work[2, 2 * kind], work[2, 2 * kind + 1], tangent


@inline
def _share(ridges: Ridges, row: int, x: Floats) -> float:
    """λ"""
    odds = x[ridges.sds[row]] ** 2 * ridges.information[row]
    return odds / (1.0 + odds)


@step
def bend(ridges: Ridges, x: Floats, y: Floats, own: Floats) -> float:
    """Move the followers in `y`, which is a copy of `x`, and return the log of the Jacobian.

    Each follower's part of that is added to `own`.
    """
    work = _new_work(ridges)
    count = len(ridges.kinds)
    log_jacobian = 0.0
    for level in ridges.levels:
        _locate(ridges, level, x, work)
        for row in range(level * count, (level + 1) * count):
            mean, origin, unit, tangent = _follower(ridges, row, x, work)
            standard = ridges.standard[row] + (mean - tangent) / ridges.units[row]
            share = _share(ridges, row, x)
            add_row(ridges.moved, row, share * (origin + unit * standard - mean), y)
            log_slope = math.log(1.0 + share * (unit / ridges.units[row] - 1.0))
            own[ridges.moved.columns[ridges.moved.starts[row]]] += log_slope
            log_jacobian += log_slope
    return log_jacobian


@step
def pull_back_ridges(ridges: Ridges, x: Floats, jacobian: int, gradient: Floats) -> None:
    work = _new_work(ridges)
    width = len(ridges.links)
    count = len(ridges.kinds)
    of_places = np.empty(width)
    of_inputs = np.empty(width)
    for level in ridges.levels:
        _locate(ridges, level, x, work)
        for k in range(width):
            of_places[k] = 0.0
            of_inputs[k] = 0.0
        for j in range(count):
            row = level * count + j
            mean, origin, unit, tangent = _follower(ridges, row, x, work)
            share = _share(ridges, row, x)
            adjoint = share * row_product(ridges.moved, row, gradient)
            standard = ridges.standard[row] + (mean - tangent) / ridges.units[row]
            ratio = unit / ridges.units[row]
            of_ratio = jacobian * share / (1.0 + share * (ratio - 1.0))
            of_log_share = adjoint * (origin + unit * standard - mean) + of_ratio * (ratio - 1.0)
            gradient[ridges.sds[row]] += of_log_share * 2.0 * (1.0 - share) / x[ridges.sds[row]]
            of_places[2 * ridges.kinds[j]] += adjoint
            of_places[2 * ridges.kinds[j] + 1] += adjoint * standard + of_ratio / ridges.units[row]
            add_row(ridges.followers, row, adjoint * (ratio - 1.0), gradient)
            for k in range(width):
                of_inputs[k] -= adjoint * ratio * ridges.tangents[row * (width + 1) + k]
        for k in range(width):
            row = level * width + k
            if ridges.inputs.starts[row] == ridges.inputs.starts[row + 1]:  # it is held
                continue
            value = work[1, k]
            work[1, k] = inverse(ridges.links[k], work[0, k] + STEP)[0]
            call(ridges.place.address, ridges.place.data, work[1], work[3])
            work[1, k] = value
            for j in range(width):
                if of_places[j] != 0.0:
                    of_inputs[k] += of_places[j] * (work[3, j] - work[2, j]) / STEP
            add_row(ridges.inputs, row, of_inputs[k], gradient)


@kernel
def straighten(ridges: Ridges, vectors: Floats) -> None:
    """The inverse of `bend`, for each row and in place."""
    work = _new_work(ridges)
    count = len(ridges.kinds)
    for y in vectors:
        for level in ridges.levels:
            _locate(ridges, level, y, work)
            for row in range(level * count, (level + 1) * count):
                mean, origin, unit, tangent = _follower(ridges, row, y, work)
                share = _share(ridges, row, y)
                ratio = unit / ridges.units[row]
                at_zero = origin + unit * ridges.standard[row] - ratio * tangent
                before = (mean - share * at_zero) / (1.0 + share * (ratio - 1.0))
                add_row(ridges.moved, row, before - mean, y)
