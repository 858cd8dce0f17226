"""Compiled: the posterior in its shared coordinates alone, while the levels follow them.

Each level's effects are a residual, which is held still, plus a linear function of the shared
coordinates. If that function is their conditional mean, the residuals say little about the shared
coordinates, which can then move almost as if the levels had been integrated out.
"""

from typing import NamedTuple

from ..compiled.jit import Entry, inline, step
from ..compiled.objective import Next, Pointer, call, report, unpacker, view
from ..support.arrays import Floats, Indices


class Following(NamedTuple):
    shared: Indices
    effects: Indices  # of all levels, end to end
    slopes: Floats  # for each shared coordinate, one for each of `effects`
    residuals: Floats  # for each of `effects`. They belong to one chain.
    posterior: Next
    levels: int  # whose log-densities are the posterior's extras


_unpack = unpacker(Following)


@step
def add_means(following: Following, point: Floats, sign: float, target: Floats) -> None:
    """Add to `target` what the point's shared coordinates give the effects, times a sign."""
    for j in range(len(following.shared)):
        slopes = following.slopes[j * len(target) :]
        factor = sign * point[following.shared[j]]
        for i in range(len(target)):
            target[i] += factor * slopes[i]


@inline
def set_residuals(following: Following, point: Floats) -> None:
    for i in range(len(following.effects)):
        following.residuals[i] = point[following.effects[i]]
    add_means(following, point, -1.0, following.residuals)


@Entry
def log_density(
    size: int, point_at: Pointer, outputs_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    """Its extras are the whole point, and the posterior's gradient and extras there."""
    following = _unpack(data)
    shared = view(point_at, size)
    count = len(following.effects)
    whole = len(shared) + count
    outputs = view(outputs_at, len(shared) + 2 * whole + following.levels)
    point = outputs[len(shared) : len(shared) + whole]
    gradient = outputs[len(shared) + whole :]
    effects = following.residuals.copy()
    for j in range(len(shared)):
        point[following.shared[j]] = shared[j]
    add_means(following, point, 1.0, effects)
    for i in range(count):
        point[following.effects[i]] = effects[i]
    value = call(following.posterior.address, following.posterior.data, point, gradient)
    for i in range(count):
        effects[i] = gradient[following.effects[i]]
    for j in range(len(shared)):
        slopes = following.slopes[j * count :]
        total = gradient[following.shared[j]]
        for i in range(count):
            total += slopes[i] * effects[i]
        outputs[j] = total
    return report(value, value_at)
