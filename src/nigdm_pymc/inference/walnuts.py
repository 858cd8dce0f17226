"""Compiled: the No-U-Turn sampler, with steps that are divided where the posterior bends sharply.

Just under a fast response, the likelihood in t is a cliff that no one step size suits. So a step
whose energy error is too large is taken again in 2, 4, … parts, as in WALNUTS (Bou-Rabee et al.,
2025; arXiv:2506.18746). An orbit ends where the way back would be divided differently, which keeps
the chain reversible.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled.jit import step
from ..compiled.objective import Next, call
from ..support.arrays import Floats, Indices

_MOST_DEPTH = 10
_MOST_HALVINGS = 6
_TOLERANCE = 2.0  # the energy error of one step, above which it is divided
_DIVERGENT = 1000.0  # that of an orbit, as in Stan and nutpie
_MOST_BOUNCES = 100
_JITTER = 0.15  # of the step size, so that orbits do not keep in time with the posterior's period

# A state is a position, a momentum, a gradient and the objective's extras, and then these two.
_LOGP = -2
_ENERGY = -1
# An orbit has a row for each state, and then one for trying steps backwards.
_SPARE = 1 << _MOST_DEPTH
STATISTICS = (
    "logp",
    "energy",
    "energy_error",
    "depth",
    "n_steps",
    "divided_steps",
    "step_size",
    "mean_tree_accept",
    "diverging",
    "maxdepth_reached",
)
# Their positions in a record
_RECORDED_LOGP, _RECORDED_ENERGY, _ERROR = range(3)
_DEPTH, _STEPS, _DIVIDED, _SIZE, _ACCEPT, _DIVERGING, _DEEPEST = range(3, 10)


class LowRank(NamedTuple):
    """The matrix diag(`diagonal`) + (`left` @ `right`)ᵀ."""

    diagonal: Floats
    left: Floats
    right: Floats


class Dynamics(NamedTuple):
    posterior: Next
    covariance: LowRank  # the inverse of the mass matrix
    mass_root: LowRank  # it turns standard normal numbers into a momentum
    reflected: Indices  # coordinates with a reflecting boundary at 0,
    reflected_variances: Floats  # and their entries on the diagonal of `covariance`


def new_orbit(size: int, extras: int) -> Floats:
    """Room for the longest orbit. The system gives memory only to the rows that are used."""
    return np.empty((_SPARE + 1, 3 * size + extras + 2))


@step
def _multiply(matrix: LowRank, x: Floats, result: Floats, inner: Floats) -> None:
    diagonal, left, right = matrix
    for k in range(len(right)):
        inner[k] = 0.0
    for i in range(len(diagonal)):
        result[i] = diagonal[i] * x[i]
        factor = x[i]
        for k in range(len(right)):
            inner[k] += left[i, k] * factor
    for k in range(len(right)):
        factor = inner[k]
        for i in range(len(diagonal)):
            result[i] += right[k, i] * factor


@step
def _energy(dynamics: Dynamics, state: Floats, work: Floats) -> float:
    velocity = work[0]
    total = 0.0
    momentum = state[len(velocity) :]
    _multiply(dynamics.covariance, momentum, velocity, work[1])
    for i in range(len(velocity)):
        total += momentum[i] * velocity[i]
    return 0.5 * total - state[_LOGP]


@step
def _drift(dynamics: Dynamics, state: Floats, time: float, work: Floats) -> bool:
    """Move in a straight line, and bounce off the reflecting boundaries as a billiard ball does."""
    velocity = work[0]
    momentum = state[len(velocity) :]
    for _ in range(_MOST_BOUNCES):
        _multiply(dynamics.covariance, momentum, velocity, work[1])
        share = 1.0
        hit = -1
        for k in range(len(dynamics.reflected)):
            index = dynamics.reflected[k]
            fall = -time * velocity[index]
            if fall > 0.0 and state[index] < share * fall:
                share = state[index] / fall
                hit = k
        for i in range(len(velocity)):
            state[i] += share * time * velocity[i]
        if hit < 0:
            return True
        index = dynamics.reflected[hit]
        momentum[index] -= 2.0 * velocity[index] / dynamics.reflected_variances[hit]
        time *= 1.0 - share
    return False


@step
def _leapfrog(
    dynamics: Dynamics,
    start: Floats,
    end: Floats,
    time: float,
    parts: int,
    work: Floats,
    record: Floats,
) -> float:
    """Cover `time` in so many parts, and return the size of the energy error."""
    size = work.shape[1]
    half = 0.5 * time / parts
    momentum = end[size:]
    gradient = end[2 * size :]
    for i in range(len(start)):
        end[i] = start[i]
    end[_ENERGY] = math.inf
    for _ in range(parts):
        for i in range(size):
            momentum[i] += half * gradient[i]
        if not _drift(dynamics, end, 2.0 * half, work):
            return math.inf
        end[_LOGP] = call(dynamics.posterior.address, dynamics.posterior.data, end[:size], gradient)
        record[_STEPS] += 1.0
        if end[_LOGP] == -math.inf:
            return math.inf
        for i in range(size):
            momentum[i] += half * gradient[i]
    end[_ENERGY] = _energy(dynamics, end, work)
    error = abs(end[_ENERGY] - start[_ENERGY])
    return error if error < math.inf else math.inf


@step
def _advance(
    dynamics: Dynamics, orbit: Floats, row: int, new: int, time: float, work: Floats, record: Floats
) -> bool:
    """Take one step in as few parts as will do, or else in those that err least.

    Say whether the way back would be divided alike.
    """
    least = math.inf
    best = 0
    for attempt in range(_MOST_HALVINGS + 2):  # the last one repeats the best
        halvings = attempt if attempt <= _MOST_HALVINGS else best
        error = _leapfrog(dynamics, orbit[row], orbit[new], time, 1 << halvings, work, record)
        if attempt == 0:  # the symmetric form of the chance of acceptance, as in nutpie
            record[_ACCEPT] += 2.0 / (1.0 + math.exp(error))
        if error < least:
            least = error
            best = halvings
        if error <= _TOLERANCE:
            break
    if attempt > 0:
        record[_DIVIDED] += 1.0
    if least == math.inf:  # the orbit has diverged
        return True
    # The way back takes the first division that will do, or else the best of them all.
    alternatives = best if least <= _TOLERANCE else _MOST_HALVINGS + 1
    for other in range(alternatives):
        if other != best:
            error = _leapfrog(dynamics, orbit[new], orbit[_SPARE], -time, 1 << other, work, record)
            if error <= _TOLERANCE or error < least:
                return False
    return True


@step
def _turned(orbit: Floats, size: int, earlier: int, later: int) -> bool:
    first = orbit[earlier]
    last = orbit[later]
    at_first = 0.0
    at_last = 0.0
    for i in range(size):
        at_first += (last[i] - first[i]) * first[size + i]
        at_last += (last[i] - first[i]) * last[size + i]
    return at_first < 0.0 or at_last < 0.0


@step
def _u_turn(orbit: Floats, size: int, origin: int, index: int, length: int) -> bool:
    """Whether the subtree of that length around an index turns, whole or across its middle."""
    first = index & -length
    middle = first + length // 2
    last = first + length - 1
    return (
        _turned(orbit, size, first ^ origin, last ^ origin)
        or _turned(orbit, size, first ^ origin, middle ^ origin)
        or _turned(orbit, size, (middle - 1) ^ origin, last ^ origin)
    )


@step
def _transition(
    dynamics: Dynamics, orbit: Floats, rng: np.random.Generator, work: Floats, record: Floats
) -> int:
    """Grow an orbit from its row 0, and return the row that is drawn from it.

    The start has a random index in the longest orbit, whose bits say on which side each doubling
    falls. A state's row is its index XOR the start's, so short orbits fill only the first rows.
    """
    size = work.shape[1]
    origin = int(rng.random() * _SPARE)
    energy = orbit[0, _ENERGY]
    chosen = 0
    weight = 1.0
    steps = 0
    going = True
    for depth in range(_MOST_DEPTH):
        length = 1 << depth
        side = -1 if origin >> depth & 1 else 1
        index = origin & -length  # the orbit's first state
        if side > 0:
            index += length - 1
        candidate = 0
        added = 0.0
        for count in range(1, length + 1):
            row = index ^ origin
            new = (index + side) ^ origin
            going = _advance(dynamics, orbit, row, new, side * record[_SIZE], work, record)
            index += side
            steps += 1
            if not abs(orbit[new, _ENERGY] - energy) < _DIVERGENT:
                record[_DIVERGING] = 1.0
                going = False
            subtree = 2
            while going and count % subtree == 0:
                going = not _u_turn(orbit, size, origin, index, subtree)
                subtree *= 2
            if not going:
                break
            own = math.exp(min(energy - orbit[new, _ENERGY], 700.0))
            added += own
            if rng.random() * added < own:
                candidate = new
        if not going:
            break
        if rng.random() * weight < added:  # the new half is favoured, as in Stan
            chosen = candidate
        weight += added
        record[_DEPTH] = depth + 1
        if _u_turn(orbit, size, origin, origin, 2 * length):
            going = False
            break
    record[_ACCEPT] /= steps
    record[_DEEPEST] = going
    return chosen


@step
def evaluate(dynamics: Dynamics, state: Floats) -> bool:
    """Bring a state up to date with its position, and say whether that is possible."""
    size = len(dynamics.covariance.diagonal)
    posterior = dynamics.posterior
    state[_LOGP] = call(posterior.address, posterior.data, state[:size], state[2 * size :])
    return bool(state[_LOGP] > -math.inf)


@step
def draw(
    dynamics: Dynamics, orbit: Floats, rng: np.random.Generator, step_size: float, record: Floats
) -> None:
    """Move the chain, which stands in the orbit's row 0, and add to its record."""
    size = len(dynamics.covariance.diagonal)
    state = orbit[0]
    work = np.empty((2, size))
    for i in range(size):
        work[0, i] = rng.standard_normal()
    _multiply(dynamics.mass_root, work[0], state[size:], work[1])
    state[_ENERGY] = _energy(dynamics, state, work)
    record[_SIZE] = step_size * (1.0 + _JITTER * (2.0 * rng.random() - 1.0))
    chosen = orbit[_transition(dynamics, orbit, rng, work, record)]
    record[_RECORDED_LOGP] = chosen[_LOGP]
    record[_RECORDED_ENERGY] += chosen[_ENERGY]
    record[_ERROR] = chosen[_ENERGY] - state[_ENERGY]
    for i in range(len(state)):
        state[i] = chosen[i]
