"""Compiled: one draw of a chain, which is the levels' own moves and then a step of WALNUTS.

In a small study WALNUTS moves every coordinate. In a large one it moves only the shared ones, as
`following.py` says, and each level has its own trajectory. In both, slow levels also jump.
"""

from typing import NamedTuple

import numpy as np

from ..compiled.jit import kernel, step
from ..support.arrays import Floats
from . import walnuts
from .following import Following, set_residuals
from .jumps import Jumps, jump
from .level_trajectories import Trajectories, move_levels

_ENERGY = walnuts.STATISTICS.index("energy")
_GRADIENTS = walnuts.STATISTICS.index("n_steps")


class Sweep(NamedTuple):
    dynamics: walnuts.Dynamics
    following: Following
    trajectories: Trajectories  # with no steps if WALNUTS moves the levels
    jumps: Jumps  # with no rounds if no level is slow
    point_at: int  # where a state has the whole point,
    gradient_at: int  # and the whole gradient


@step
def _move_levels(
    sweep: Sweep, rng: np.random.Generator, point: Floats, state: Floats, record: Floats
) -> bool:
    """Say whether `point` may have changed."""
    has_moved = sweep.trajectories.steps > 0
    if has_moved:
        record[_ENERGY] += move_levels(sweep.trajectories, rng, point, state[sweep.gradient_at :])
        record[_GRADIENTS] += sweep.trajectories.steps
    if sweep.jumps.rounds:
        set_residuals(sweep.following, point)
        has_moved |= jump(sweep.jumps, rng, point, sweep.following.residuals)
        record[_GRADIENTS] += (1 + sweep.jumps.rounds) * sweep.jumps.cost
    return has_moved


@step
def _place(sweep: Sweep, point: Floats, state: Floats) -> bool:
    """Put the chain at a point, and say whether that is possible."""
    if sweep.trajectories.steps:
        set_residuals(sweep.following, point)
        for j in range(len(sweep.following.shared)):
            state[j] = point[sweep.following.shared[j]]
    else:
        for i in range(len(point)):
            state[i] = point[i]
    return walnuts.evaluate(sweep.dynamics, state)


@kernel
def draw(
    sweep: Sweep,
    orbit: Floats,
    start: Floats,
    rng: np.random.Generator,
    step_size: float,
    points: Floats,
    records: Floats,
) -> None:
    """Fill `points` and the zeroed `records`. The chain goes on from the orbit's row 0, unless it
    is given a `start`.
    """
    size = points.shape[1]
    state = orbit[0]
    if len(start):
        _place(sweep, start, state)
    point = state[sweep.point_at : sweep.point_at + size]
    for n in range(len(points)):
        before = point.copy()
        moved = point.copy()
        if _move_levels(sweep, rng, moved, state, records[n]):
            records[n, _GRADIENTS] += 1.0
            if not _place(sweep, moved, state):  # as when a shared gradient overflows there
                _place(sweep, before, state)
        walnuts.draw(sweep.dynamics, orbit, rng, step_size, records[n])
        for i in range(size):
            points[n, i] = point[i]
