"""The slope and the curvature of a log-density that has many small corners.

With stages, each trial adds one wherever its decision time meets a switch. A search tends to end
on such a corner, where the curvature says nothing of the peak's width. So along those coordinates
the differences are of values, and span about two standard errors.
"""

import itertools

import numpy as np

from ..support.arrays import Floats, Mask
from .modes import Function

_FALL = 2.0  # of a normal log-density, two SDs from its mode
_GROWTH = 1.25
_MOST_GROWTHS = 60
_NEWTON_STEPS = 8
_SHARES = (1.0, 0.5, 0.25, 0.1)  # of a Newton step, of which the best is taken


def _widened(density: Function, point: Floats, top: float, step: Floats) -> Floats:
    """The step, grown until the density falls enough, or until it would leave the range."""
    for _ in range(_MOST_GROWTHS):
        fall = top - (density(point + _GROWTH * step)[0] + density(point - _GROWTH * step)[0]) / 2
        if not fall < _FALL:
            break
        step = _GROWTH * step
    return step


def slope_and_information(
    density: Function, point: Floats, sizes: Floats, free: Mask, cornered: Mask
) -> tuple[Floats, Floats]:
    """The gradient and minus the Hessian among the free coordinates. `sizes` are small steps."""
    top, slope = density(point)
    steps = np.diag(sizes)
    wide = np.flatnonzero(free & cornered)
    for k in wide:
        steps[k] = _widened(density, point, top, steps[k])
    sizes = np.diag(steps)
    information = np.zeros_like(steps)
    falls = np.zeros(len(point))
    for k in np.flatnonzero(free):
        below, slope_below = density(point - steps[k])
        above, slope_above = density(point + steps[k])
        information[k] = (slope_below - slope_above) / (2 * sizes[k])
        if cornered[k]:
            slope[k] = (above - below) / (2 * sizes[k])
            falls[k] = 2 * top - above - below
    information[:, wide] = information[wide].T  # the slopes in those have spikes
    information[wide, wide] = falls[wide] / sizes[wide] ** 2
    for j, k in itertools.combinations(wide, 2):
        ends = itertools.product((1, -1), repeat=2)
        twist = sum(x * y * density(point + (x * steps[j] + y * steps[k]) / 2)[0] for x, y in ends)
        information[j, k] = information[k, j] = -twist / (sizes[j] * sizes[k])
    information = information[np.ix_(free, free)]
    return slope[free], (information + information.T) / 2


def past_corners(
    density: Function, point: Floats, sizes: Floats, free: Mask, cornered: Mask
) -> Floats:
    """A point at least as high, by Newton steps that the corners do not stop."""
    for _ in range(_NEWTON_STEPS):
        slope, information = slope_and_information(density, point, sizes, free, cornered)
        if not np.isfinite(information).all():
            break
        moves = []
        for moving in free, free & ~cornered:  # the corner itself may be the highest place
            own = moving[free]
            step = np.zeros(len(point))
            step[moving] = np.linalg.lstsq(information[np.ix_(own, own)], slope[own])[0]
            moves += [point + share * step for share in _SHARES]
        best = max([point, *moves], key=lambda x: density(x)[0])
        if best is point:
            break
        point = best
    return point
