"""The compiled log-posterior on the real line. It is the fast twin of `Model.pymc_model`.

It is compiled once for all models, so that a fit spends no time on compiling.
"""

import math
from typing import NamedTuple

import numpy as np

from ..compiled.jit import Entry, step
from ..compiled.objective import Pointer, report, unpacker, view
from ..support.arrays import Floats
from .effect_coordinates import Effects, add_effect_priors, constrain_effects, pull_back_effects
from .linear import Linear, add_likelihood
from .scalar_coordinates import Scalars, add_scalar_priors, constrain_scalars, pull_back_scalars
from .t_bounds import TimeBounds, apply_bounds, pull_back_bounds


class Parts(NamedTuple):
    scalars: Scalars
    effects: Effects
    bounds: TimeBounds
    softness: Floats  # for each scalar. An effect's bound is as soft as its conditional SD.
    jacobian: int  # 0 gives the density of the parameters in their own units, for optimising
    linear: Linear


_unpack = unpacker(Parts)


@step
def _constrain(parts: Parts, theta: Floats, work: Floats, y: Floats) -> float:
    """Fill `y` with the working vector. `work` gets it before the bounds, then z, then widths."""
    x = work[0]
    z = work[1]
    width = work[2]
    log_jacobian = constrain_scalars(parts.scalars, theta, x)
    log_jacobian += constrain_effects(parts.effects, theta, x, z, width)
    for k in range(len(parts.softness)):
        width[k] = parts.softness[k]
    for k in range(len(y)):
        y[k] = x[k]
    return log_jacobian + apply_bounds(parts.bounds, parts.linear, x, width, y)


@Entry
def log_posterior(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    parts = _unpack(data)
    theta = view(point_at, size)
    gradient = view(gradient_at, size)
    work = np.empty((5, len(theta)))
    x = work[0]
    z = work[1]
    width = work[2]
    y = work[3]
    log_width_adjoint = work[4]
    for k in range(len(theta)):
        gradient[k] = 0.0
        log_width_adjoint[k] = parts.jacobian
    log_jacobian = _constrain(parts, theta, work, y)
    total = add_scalar_priors(parts.scalars, y, parts.jacobian, gradient)
    total += add_effect_priors(parts.effects, y, gradient) + add_likelihood(
        parts.linear, y, gradient
    )
    pull_back_bounds(
        parts.bounds, parts.linear, x, width, parts.jacobian, log_width_adjoint, gradient
    )
    pull_back_effects(parts.effects, theta, x, z, log_width_adjoint, gradient)
    pull_back_scalars(parts.scalars, theta, parts.jacobian, gradient)
    for k in range(len(theta)):
        if not math.isfinite(gradient[k]):  # that must fail the point too
            total = math.nan
    if parts.jacobian:
        total += log_jacobian
    return report(total, value_at)


@Entry
def expand(size: int, _: int, point_at: Pointer, result_at: Pointer, data: Pointer) -> int:
    theta = view(point_at, size)
    _constrain(_unpack(data), theta, np.empty((3, len(theta))), view(result_at, size))
    return 0
