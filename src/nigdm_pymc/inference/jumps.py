"""Compiled: Metropolis–Hastings jumps for the levels that mix slowly, all at once.

A subject's t can have two peaks, or a long ridge, which a trajectory seldom crosses. A jump goes
straight to a draw from a mixture of normals that resembles the level's posterior. Only those
levels' trials are evaluated, so several rounds cost less than one gradient.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled.jit import inline, step
from ..compiled.objective import Next, call
from ..support.arrays import Floats, Indices
from .level_trajectories import copy_level


class Mixtures(NamedTuple):
    """One for each level. The arrays go by level, component, and then effect."""

    weights: Floats
    means: Floats
    roots: Floats  # lower triangles


class Jumps(NamedTuple):
    posterior: Next  # of these levels alone
    outputs: int  # its gradient and extras
    levels: Indices
    effects: Indices  # a row for each of them
    mixtures: Mixtures  # of their residuals
    rounds: int
    cost: float  # of one evaluation, as a share of the whole posterior's


@inline
def _pick(weights: Floats, rng: np.random.Generator) -> int:
    left = rng.random() * weights.sum()
    for component in range(len(weights) - 1):
        left -= weights[component]
        if left < 0.0:
            return component
    return len(weights) - 1


@step
def _log_mixture(mixtures: Mixtures, row: int, x: Floats, z: Floats, shares: Floats) -> float:
    """Up to a constant. `z` gets x in each component's standard units, and `shares` their parts."""
    components, width = z.shape
    largest = -math.inf
    for c in range(components):
        height = mixtures.weights[row, c]
        squares = 0.0
        for i in range(width):
            rest = x[i] - mixtures.means[row, c, i]
            for j in range(i):
                rest -= mixtures.roots[row, c, i, j] * z[c, j]
            z[c, i] = rest / mixtures.roots[row, c, i, i]
            height /= mixtures.roots[row, c, i, i]
            squares += z[c, i] ** 2
        shares[c] = math.log(height) - 0.5 * squares
        largest = max(largest, shares[c])
    total = 0.0
    for c in range(components):
        shares[c] = math.exp(shares[c] - largest)
        total += shares[c]
    return largest + math.log(total)


@step
def _propose(
    mixtures: Mixtures, row: int, rng: np.random.Generator, memory: float, x: Floats, work: Floats
) -> float:
    """Replace x, by a step that leaves the mixture unchanged. Return the log of Hastings's ratio.

    The new point keeps a share `memory` of the old one's place within its component, which lets a
    level with many effects jump although the mixture is rough (Wang, Jones & Meng 2022).
    """
    width = len(x)
    z = work[:-1, :width]
    shares = work[-1, : len(z)]
    before = _log_mixture(mixtures, row, x, z, shares)
    own = z[_pick(shares, rng)]
    c = _pick(mixtures.weights[row], rng)
    for i in range(width):
        own[i] = memory * own[i] + math.sqrt(1.0 - memory * memory) * rng.standard_normal()
        x[i] = mixtures.means[row, c, i]
        for j in range(i + 1):
            x[i] += mixtures.roots[row, c, i, j] * own[j]
    return before - _log_mixture(mixtures, row, x, z, shares)


@step
def jump(jumps: Jumps, rng: np.random.Generator, point: Floats, residuals: Floats) -> bool:
    """Move `point`, and say whether any level jumped. `residuals` has those of all levels."""
    count, width = jumps.effects.shape
    size = len(point)
    components = jumps.mixtures.weights.shape[1]
    work = np.empty((components + 1, max(components, width)))
    x = np.empty(width)
    origins = np.empty((count, width))
    heights = np.empty(count)
    log_ratios = np.empty(count)
    proposal = point.copy()
    outputs = np.empty(jumps.outputs)
    call(jumps.posterior.address, jumps.posterior.data, point, outputs)
    for row in range(count):
        level = jumps.levels[row]
        heights[row] = outputs[size + level]
        for i in range(width):
            origins[row, i] = point[jumps.effects[row, i]] - residuals[level * width + i]
    has_moved = False
    for _ in range(jumps.rounds):
        for row in range(count):
            for i in range(width):
                x[i] = point[jumps.effects[row, i]] - origins[row, i]
            memory = max(2.0 * rng.random() - 1.0, 0.0) ** 0.5
            log_ratios[row] = _propose(jumps.mixtures, row, rng, memory, x, work)
            for i in range(width):
                proposal[jumps.effects[row, i]] = origins[row, i] + x[i]
        call(jumps.posterior.address, jumps.posterior.data, proposal, outputs)
        for row in range(count):
            height = outputs[size + jumps.levels[row]]
            if math.log(rng.random()) < height - heights[row] + log_ratios[row]:
                copy_level(jumps.effects, row, proposal, point)
                heights[row] = height
                has_moved = True
    return has_moved
