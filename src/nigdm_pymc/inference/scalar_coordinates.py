"""Compiled: the scalars' change of variables from the real line, and their priors."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ..compiled.jit import inline, kernel, step
from ..formulas.coefficients import Scalar
from ..formulas.links import LINKS, to_link
from ..formulas.priors import FLAT, GAMMA, LOG_NORMAL, NORMAL, SIGNED_BETA, STUDENT
from ..support.arrays import Floats, Indices
from .linear import inverse, sigmoid, softplus

# A spread that enters only through its square is the absolute value of its coordinate. The
# posterior is then smooth through 0, where on a log scale it would have a long tail and a cliff.
# `collapse` is treated alike. Its posterior has a corner at 0, which still mixes far better.
FREE, ONE_SIDED, BETWEEN, REFLECTED, REFLECTED_BOUNDED = range(5)


class Scalars(NamedTuple):
    kinds: Indices
    origins: Floats
    scales: Floats
    shapes: Indices  # of the priors,
    arguments: Floats  # three for each,
    links: Indices  # and the links under which they hold


def _change(scalar: Scalar) -> tuple[int, float, float]:
    """The kind, origin and scale of a scalar's change of variables."""
    lower, upper = scalar.bounds
    if scalar.even and scalar.density.smooth_at_zero:
        if upper == math.inf:
            return REFLECTED, 0.0, scalar.scale
        return REFLECTED_BOUNDED, 0.0, upper
    if math.isfinite(upper - lower):
        return BETWEEN, lower, upper - lower
    if math.isfinite(lower):
        return ONE_SIDED, lower, scalar.scale
    if math.isfinite(upper):
        return ONE_SIDED, upper, -scalar.scale
    return FREE, 0.0, scalar.scale


def pack_scalars(scalars: Sequence[Scalar], bounded_indices: Indices) -> Scalars:
    """Those that are `bounded_indices` stay free here, since t_bounds.py keeps them in range."""
    changes = [
        (FREE, 0.0, s.scale) if k in bounded_indices else _change(s) for k, s in enumerate(scalars)
    ]
    kinds, origins, scales = map(np.array, zip(*changes, strict=True))
    shapes = np.array([s.density.shape for s in scalars])
    arguments = np.ravel([s.density.arguments for s in scalars])
    links = np.array([LINKS.index(s.link) for s in scalars])
    return Scalars(kinds, origins, scales, shapes, arguments, links)


def reflected_indices(packed: Scalars) -> Indices:
    """The coordinates whose sign makes no difference, so that 0 is a reflecting boundary."""
    return np.flatnonzero(np.isin(packed.kinds, (REFLECTED, REFLECTED_BOUNDED)))


def coordinates(packed: Scalars, values: Floats) -> Floats:
    """The inverse of `constrain_scalars`."""
    shares = (values - packed.origins) / packed.scales
    with np.errstate(all="ignore"):
        one_sided = to_link("softplus", shares)
        between = to_link("logit", shares)
        return np.choose(packed.kinds, [shares, one_sided, between, shares, np.arctanh(shares)])


@inline
def log_density(
    shape: int, first: float, second: float, third: float, x: float
) -> tuple[float, float]:
    """The compiled twin of `Density`: its logarithm up to a constant, and the slope of that."""
    if shape == FLAT:
        return 0.0, 0.0
    if shape in (NORMAL, STUDENT):
        y = (x - first) / second
        if shape == NORMAL:
            return -0.5 * y * y, -y / second
        value = -0.5 * (third + 1.0) * math.log1p(y * y / third)
        return value, -(third + 1.0) * y / ((third + y * y) * second)
    if shape == LOG_NORMAL:
        y = (math.log(x) - first) / second
        return -0.5 * y * y - math.log(x), -(y / second + 1.0) / x
    # A power of 0 is left out, so that the density is defined at the end of its range.
    left = x + 1.0 if shape == SIGNED_BETA else x
    value = 0.0
    slope = 0.0
    if first != 1.0:
        value = (first - 1.0) * math.log(left)
        slope = (first - 1.0) / left
    if shape == GAMMA:
        return value - second * x, slope - second
    if second == 1.0:
        return value, slope
    return value + (second - 1.0) * math.log1p(-x), slope - (second - 1.0) / (1.0 - x)


@inline
def _unit(kind: int, theta: float) -> tuple[float, float, float]:
    """The value before its origin and scale, its slope, and the derivative of the slope's log."""
    if kind == FREE:
        return theta, 1.0, 0.0
    if kind == ONE_SIDED:
        return softplus(theta), sigmoid(theta), sigmoid(-theta)
    if kind == BETWEEN:
        return sigmoid(theta), sigmoid(theta) * sigmoid(-theta), 1.0 - 2.0 * sigmoid(theta)
    sign = 1.0 if theta >= 0.0 else -1.0
    if kind == REFLECTED:
        return abs(theta), sign, 0.0
    return abs(math.tanh(theta)), sign / math.cosh(theta) ** 2, -2.0 * math.tanh(theta)


@step
def constrain_scalars(packed: Scalars, theta: Floats, x: Floats) -> float:
    """Fill the start of `x`, and return the log of the Jacobian up to a constant."""
    log_jacobian = 0.0
    for k in range(len(packed.kinds)):
        value, slope, _ = _unit(packed.kinds[k], theta[k])
        x[k] = packed.origins[k] + packed.scales[k] * value
        log_jacobian += math.log(abs(slope))
    return log_jacobian


@step
def pull_back_scalars(packed: Scalars, theta: Floats, jacobian: int, gradient: Floats) -> None:
    for k in range(len(packed.kinds)):
        _, slope, d_log_slope = _unit(packed.kinds[k], theta[k])
        gradient[k] = gradient[k] * packed.scales[k] * slope + jacobian * d_log_slope


@step
def add_scalar_priors(packed: Scalars, x: Floats, jacobian: int, gradient: Floats) -> float:
    total = 0.0
    for k in range(len(packed.kinds)):
        first = packed.arguments[3 * k]
        second = packed.arguments[3 * k + 1]
        third = packed.arguments[3 * k + 2]
        own, slope, d_log_slope = inverse(packed.links[k], x[k])
        value, own_adjoint = log_density(packed.shapes[k], first, second, third, own)
        total += value + (math.log(slope) if jacobian else 0.0)
        gradient[k] += own_adjoint * slope + jacobian * d_log_slope
    return total


def missing_constant(scalars: Sequence[Scalar], packed: Scalars) -> float:
    """What the compiled priors and Jacobians leave out. With it, each prior integrates to 1."""
    compiled = cast(Any, log_density).py_func
    total = float(np.log(np.abs(packed.scales)).sum())
    for scalar in scalars:
        prior = scalar.density
        median = float(prior.quantile(0.5))
        normalised = prior.log_density(median) - math.log(prior.mass)
        total += normalised - compiled(prior.shape, *prior.arguments, median)[0]
    return total


@kernel
def add_priors_of(packed: Scalars, x: Floats, gradient: Floats) -> float:
    """`add_scalar_priors` for Python, in the parameters' own units."""
    return add_scalar_priors(packed, x, 0, gradient)
