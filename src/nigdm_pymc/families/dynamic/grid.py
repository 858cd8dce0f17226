"""The solver's nodes in time and between the boundaries. docs/evidence/density.md has the method.

The nodes in time are evenly spaced in a `position`, with √T = √_KNEE·sinh(position). So they lie
evenly in √T at first and in log T later, and a slow trial only adds nodes at the end. If the
boundaries meet, at T = 1/`closing`, that T is read from the clock of `diffusion/clock.py`.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from ...compiled.elementary import asinh, exp, smaller
from ...compiled.jit import LANES, Block, address_of, constant, inline, record_at
from ...support.arrays import Floats
from ..diffusion.clock import from_clock, to_clock


class Resolution(NamedTuple):
    steps: int  # in one unit of position
    points: int  # between the boundaries
    crowding: float  # of those points towards the boundaries, where the solution has thin layers


# A DynamicModel begins with number 1. Number 0 is enough for a gentle pulse.
RESOLUTIONS = (
    Resolution(20, 16, 1.8),
    Resolution(32, 16, 1.8),
    Resolution(64, 24, 2.2),
    Resolution(128, 32, 2.5),
    Resolution(256, 48, 2.8),
)
MOST_POINTS = RESOLUTIONS[-1].points
MODES = 3  # of the sine series that serves late times

_KNEE = 0.25  # seconds
LAST_POSITION = 8  # which is six days
# A decision that has not ended after so many seconds counts as a guess, made then.
LONGEST_DECISION = 200.0
# Between two nodes, the solution is the polynomial through this many around them.
STENCIL = 6
BEFORE = STENCIL // 2 - 1  # nodes, which at the start are mirror images
MOST_NODES = LAST_POSITION * RESOLUTIONS[-1].steps + STENCIL

# A layer is about as thick as the clock reads. Until it is this many times the distance of the
# nearest point, it would only disturb the others, and is faded out.
_RESOLVED = 1.3

# The solution is given by its values at the points, and by the `offset` and `slope` of a drift
# that sets its derivative at the boundaries. Each matrix and vector is linear in those,
# and a matrix lies by columns.
SPACE = np.dtype(
    [
        *((x, np.float64, (MOST_POINTS**2,)) for x in ("first", "half_second")),
        *((x, np.float64, (MODES * MOST_POINTS,)) for x in ("sines", "sine_slopes")),
        *((x, np.float64, (2 * MOST_POINTS,)) for x in ("walls", "first_drift", "second_drift")),
        ("place", np.float64, (MOST_POINTS,)),  # from −½ at the lower boundary to ½ at the upper
        ("walls_drift", np.float64, (4,)),
        ("resolved", np.float64),
        ("step", np.float64),
        ("points", np.int64),
        ("unused", np.int64),
    ],
    align=True,
)
assert SPACE.itemsize % (8 * LANES) == 0


def _derivatives(resolution: Resolution) -> tuple[Floats, Floats, Floats]:
    """Chebyshev points with both ends, crowded by tanh, and the matrices of two derivatives."""
    degree = resolution.points + 1
    k = resolution.crowding
    x = chebyshev.chebpts2(degree + 1)
    slopes = chebyshev.chebvander(x, degree - 1) @ chebyshev.chebder(np.eye(degree + 1))
    by_x = slopes @ np.linalg.inv(chebyshev.chebvander(x, degree))
    stretch = (0.5 * k / np.tanh(k) / np.cosh(k * x) ** 2)[:, None]
    second = (by_x @ by_x + 2 * k * np.tanh(k * x)[:, None] * by_x) / stretch**2
    return 0.5 * np.tanh(k * x) / np.tanh(k), by_x / stretch, second


def _space(resolution: Resolution) -> Floats:
    place, first, second = _derivatives(resolution)
    n = resolution.points
    ends = [0, -1]
    # At each boundary the derivative is −(offset + slope·place), which gives the value there.
    known = np.column_stack([first[ends, 1:-1], np.ones(2), place[ends]])
    walls = -np.linalg.solve(first[np.ix_(ends, ends)], known)
    everywhere = np.vstack([walls[0], np.eye(n, n + 2), walls[1]])
    first = (first @ everywhere)[1:-1]
    half_second = 0.5 * (second @ everywhere)[1:-1]
    waves = np.pi * np.arange(1, MODES + 1)[:, None]
    angles = waves * (place[1:-1] + 0.5)
    fields = {
        "first": first[:, :n].T,
        "half_second": half_second[:, :n].T,
        "sines": np.sin(angles),
        "sine_slopes": waves * np.cos(angles),
        "walls": walls[:, :n],
        "first_drift": first[:, n:].T,
        "second_drift": half_second[:, n:].T,
        "place": place[1:-1],
        "walls_drift": walls[:, n:],
    }
    record = np.zeros(1, SPACE)
    for name, values in fields.items():
        record[name][0, : values.size] = values.ravel()
    record["resolved"] = _RESOLVED * (place[1] - place[0])
    record["step"] = 1 / resolution.steps
    record["points"] = n
    return record.view(np.float64)


def _spaces() -> Floats:
    return np.array([*map(_space, RESOLUTIONS)])


_SPACE_BYTES = SPACE.itemsize
_all_spaces = constant(_spaces, len(RESOLUTIONS) * _SPACE_BYTES // 8)
_space_at = record_at(SPACE)


@inline
def space_of(resolution: int) -> Block:
    return _space_at(address_of(_all_spaces()) + resolution * _SPACE_BYTES)


@inline
def time_at(position: float, closing: float) -> tuple[float, float]:
    """The decision time, and its slope in the position."""
    growth = exp(position)
    inverse = 1.0 / growth
    sinh = 0.5 * (growth - inverse)
    time, slope = from_clock(_KNEE * sinh * sinh, closing)
    return time, slope * _KNEE * sinh * (growth + inverse)


@inline
def position_of(time: float, closing: float) -> float:
    """Of a time of at least 0. From the boundaries' meeting on, it is the last."""
    clock = smaller(to_clock(time, closing), 1e30)
    position = smaller(asinh(math.sqrt(clock * (1 / _KNEE))), LAST_POSITION)
    return position if time * closing < 1.0 else LAST_POSITION
