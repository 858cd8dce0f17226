"""Compiled: Hamiltonian Monte Carlo for every level at once, with the shared coordinates held.

Each level has its own momentum, step size and decision to accept. So the steps need not shrink as
levels are added, as those of one joint trajectory must, and a level at a cliff holds up no other.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled.jit import inline, step
from ..compiled.objective import Next, call
from ..support.arrays import Floats, Indices

# A step is the larger of two draws between this share of its size and the whole. A short one now
# and then frees a level from a place that is steeper than its others.
_SHORTEST = 0.1


class Trajectories(NamedTuple):
    posterior: Next  # its extras are the levels' log-densities
    effects: Indices  # a row for each level
    roots: Floats  # of each level's inverse mass matrix
    step_sizes: Floats
    steps: int
    acceptance: Floats  # it gathers each level's chances of acceptance, and belongs to one chain


@inline
def _kick(own: Trajectories, level: int, time: float, gradient: Floats, momenta: Floats) -> None:
    width = momenta.shape[1]
    for i in range(width):
        force = time * gradient[own.effects[level, i]]
        for j in range(width):
            momenta[level, j] += force * own.roots[level, i, j]


@inline
def _drift(own: Trajectories, level: int, time: float, momenta: Floats, point: Floats) -> None:
    width = momenta.shape[1]
    for i in range(width):
        for j in range(width):
            point[own.effects[level, i]] += time * own.roots[level, i, j] * momenta[level, j]


@inline
def _kinetic(momenta: Floats, level: int) -> float:
    total = 0.0
    for j in range(momenta.shape[1]):
        total += 0.5 * momenta[level, j] ** 2
    return total


@inline
def copy_level(effects: Indices, level: int, source: Floats, target: Floats) -> None:
    for i in range(effects.shape[1]):
        target[effects[level, i]] = source[effects[level, i]]


@step
def move_levels(
    own: Trajectories, rng: np.random.Generator, point: Floats, at_point: Floats
) -> float:
    """Move `point`, and return the kinetic energy with which the levels set out.

    `at_point` has the posterior's gradient and extras there, and is not brought up to date.
    """
    levels, width = own.effects.shape
    size = len(point)
    momenta = np.empty((levels, width))
    times = np.empty(levels)
    energies = np.empty(levels)  # at the start, and NaN once a level has left what is possible
    proposal = point.copy()
    outputs = at_point[: size + levels].copy()
    kinetic = 0.0
    for level in range(levels):
        for j in range(width):
            momenta[level, j] = rng.standard_normal()
        times[level] = own.step_sizes[level] * (
            _SHORTEST + (1.0 - _SHORTEST) * math.sqrt(rng.random())
        )
        kinetic += _kinetic(momenta, level)
        energies[level] = _kinetic(momenta, level) - outputs[size + level]
    for _ in range(own.steps):
        for level in range(levels):
            if not math.isnan(energies[level]):
                _kick(own, level, 0.5 * times[level], outputs, momenta)
                _drift(own, level, times[level], momenta, proposal)
        call(own.posterior.address, own.posterior.data, proposal, outputs)
        for level in range(levels):
            _kick(own, level, 0.5 * times[level], outputs, momenta)
            if not math.isfinite(_kinetic(momenta, level) - outputs[size + level]):
                energies[level] = math.nan
                copy_level(own.effects, level, point, proposal)
    for level in range(levels):
        gain = energies[level] - _kinetic(momenta, level) + outputs[size + level]
        chance = 0.0 if math.isnan(gain) else math.exp(min(gain, 0.0))
        own.acceptance[level] += chance
        if rng.random() < chance:
            copy_level(own.effects, level, proposal, point)
    return kinetic
