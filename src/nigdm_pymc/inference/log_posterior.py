"""The compiled log-posterior on the real line. It is the fast twin of `Model.pymc_model`.

It is compiled once for all models, so that a fit spends no time on compiling.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled.jit import Entry, step
from ..compiled.objective import Next, Pointer, call, report, unpacker, view
from ..support.arrays import Floats, Indices
from .effect_coordinates import Effects, add_effect_priors, constrain_effects, pull_back_effects
from .linear import Linear
from .ridge_coordinates import Ridges, bend, pull_back_ridges
from .scalar_coordinates import Scalars, add_scalar_priors, constrain_scalars, pull_back_scalars
from .t_bounds import TimeBounds, apply_bounds, pull_back_bounds


class Parts(NamedTuple):
    scalars: Scalars
    effects: Effects
    ridges: Ridges
    bounds: TimeBounds
    softness: Floats  # for each scalar. An effect's bound is as soft as its conditional SD.
    jacobian: int  # 0 gives the density of the parameters in their own units, for optimising
    linear: Linear
    likelihood: Next
    levels: int  # how many the likelihood has,
    owners: Indices  # the level of each coordinate, or `levels` if they share it,
    extras: int  # and how many log-densities of levels follow the gradient: all, or none


_unpack = unpacker(Parts)


@step
def _constrain(parts: Parts, theta: Floats, work: Floats, y: Floats) -> float:
    """Fill `y` with the working vector. Return the log of the Jacobian.

    The rows of `work` get the vector before the ridges, z, the widths, each coordinate's own part
    of the log-density, which bounds are near, and the vector before the bounds.
    """
    x = work[0]
    z = work[1]
    width = work[2]
    own = work[3]
    bent = work[5]
    log_jacobian = constrain_scalars(parts.scalars, theta, x)
    log_jacobian += constrain_effects(parts.effects, theta, x, z, width)
    for k in range(len(parts.softness)):
        width[k] = parts.softness[k]
    for k in range(len(y)):
        bent[k] = x[k]
        own[k] = 0.0
    log_jacobian += bend(parts.ridges, x, bent, own)
    for k in range(len(y)):
        y[k] = bent[k]
    return log_jacobian + apply_bounds(parts.bounds, parts.linear, bent, width, y, own, work[4])


@Entry
def log_posterior(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    """Its extras are the levels' log-densities, given all that they share and up to constants.

    One level may be impossible, and the others' densities and gradients are still right or NaN.
    """
    parts = _unpack(data)
    theta = view(point_at, size)
    count = len(theta)
    work = np.empty((8, count))
    x = work[0]
    z = work[1]
    width = work[2]
    own = work[3]
    is_near = work[4]
    bent = work[5]
    y = work[6]
    log_width_adjoint = work[7]
    for k in range(count):
        log_width_adjoint[k] = parts.jacobian
    log_jacobian = _constrain(parts, theta, work, y)
    gradient = np.empty(count + parts.levels + 1)
    total = call(parts.likelihood.address, parts.likelihood.data, y, gradient)
    total += add_scalar_priors(parts.scalars, y, parts.jacobian, gradient)
    total += add_effect_priors(parts.effects, y, gradient, own)
    pull_back_bounds(
        parts.bounds,
        parts.linear,
        bent,
        width,
        parts.jacobian,
        is_near,
        log_width_adjoint,
        gradient,
    )
    pull_back_ridges(parts.ridges, x, parts.jacobian, gradient)
    pull_back_effects(parts.effects, theta, x, z, log_width_adjoint, gradient)
    pull_back_scalars(parts.scalars, theta, parts.jacobian, gradient)
    if parts.extras:
        for k in range(count):
            gradient[count + parts.owners[k]] += own[k]
    outputs = view(gradient_at, count + parts.extras)
    for k in range(len(outputs)):
        outputs[k] = gradient[k]
    for k in range(count):
        if not math.isfinite(gradient[k]):  # that must fail the point too
            total = math.nan
    if parts.jacobian:
        total += log_jacobian
    return report(total, value_at)


@Entry
def expand(size: int, _: int, point_at: Pointer, result_at: Pointer, data: Pointer) -> int:
    theta = view(point_at, size)
    _constrain(_unpack(data), theta, np.empty((6, len(theta))), view(result_at, size))
    return 0
