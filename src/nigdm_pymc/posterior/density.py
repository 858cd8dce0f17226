"""The compiled log-posterior on the real line. It is the fast twin of `Model.pymc_model`.

It is compiled once for all models, so that a fit spends no time on compiling.
"""

import ctypes
from typing import NamedTuple

import numpy as np
from numba import types

from ..arrays import Floats
from ..compiled.jit import Entry, step
from ..compiled.objective import DOUBLES, Objective, Pointer, report, unpacker, view
from .effects import Effects, add_effect_priors, constrain_effects, pull_back_effects
from .linear import Likelihood, Linear, add_likelihood
from .scalars import Scalars, add_scalar_priors, constrain_scalars, pull_back_scalars
from .t_bounds import TimeBounds, apply_bounds, pull_back_bounds

# (size, size, point, result, data) → status: how nutpie asks what a point stands for
_EXPAND = types.int64(types.uint64, types.uint64, DOUBLES, DOUBLES, types.voidptr)


class Parts(NamedTuple):
    scalars: Scalars
    effects: Effects
    wall: TimeBounds
    softness: Floats  # for each scalar. An effect's wall is as wide as its conditional SD.
    jacobian: int  # 0 gives the density of the parameters in their own units, for optimising
    linear: Linear


_unpack = unpacker(Parts)


@step
def _constrain(p: Parts, theta: Floats, work: Floats, y: Floats) -> float:
    """Fill `y` with the working vector. `work` gets it before the wall, then z, then widths."""
    x, z, width = work[0], work[1], work[2]
    log_jacobian = constrain_scalars(p.scalars, theta, x)
    log_jacobian += constrain_effects(p.effects, theta, x, z, width)
    for k in range(len(p.softness)):
        width[k] = p.softness[k]
    for k in range(len(y)):
        y[k] = x[k]
    return log_jacobian + apply_bounds(p.wall, p.linear, x, width, y)


@Entry
def _log_posterior(
    size: int, point_at: Pointer, gradient_at: Pointer, value_at: Pointer, data: Pointer
) -> int:
    p, theta, gradient = _unpack(data), view(point_at, size), view(gradient_at, size)
    work = np.empty((5, len(theta)))
    x, z, width, y, by_log_width = work[0], work[1], work[2], work[3], work[4]
    for k in range(len(theta)):
        gradient[k], by_log_width[k] = 0.0, p.jacobian
    log_jacobian = _constrain(p, theta, work, y)
    total = add_scalar_priors(p.scalars, y, p.jacobian, gradient)
    total += add_effect_priors(p.effects, y, gradient) + add_likelihood(p.linear, y, gradient)
    pull_back_bounds(p.wall, p.linear, x, width, p.jacobian, by_log_width, gradient)
    pull_back_effects(p.effects, theta, x, z, by_log_width, gradient)
    pull_back_scalars(p.scalars, theta, p.jacobian, gradient)
    for k in range(len(theta)):
        total += 0.0 * gradient[k]  # a gradient that is not finite must fail the point too
    return report(total + log_jacobian if p.jacobian else total, value_at)


@Entry
def _expand(size: int, _: int, point_at: Pointer, result_at: Pointer, data: Pointer) -> int:
    theta = view(point_at, size)
    _constrain(_unpack(data), theta, np.empty((3, len(theta))), view(result_at, size))
    return 0


class Posterior(Objective):
    def __init__(self, parts: Parts, likelihood: Likelihood) -> None:
        super().__init__(_log_posterior, parts, likelihood.size, likelihood)
        self.parts, self.likelihood, self.expander = parts, likelihood, _expand.for_c(_EXPAND)

    def working(self, theta: Floats) -> Floats:
        """The working vector that a point stands for."""
        theta, result = np.ascontiguousarray(theta, dtype=float), np.empty(self.size)
        expand = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_size_t] * 5)(self.expander.address)
        expand(self.size, self.size, theta.ctypes.data, result.ctypes.data, self.data_address)
        return result
