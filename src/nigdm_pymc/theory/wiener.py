"""Proposition 1: which boundary a diffusion with one fixed drift and noise reaches."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from ..support.arrays import Floats
from .validation import arrays

# Past this, 2·drift·a/noise² is as good as infinite, and its reciprocal is still a number.
_HUGE = 1e300
# Below this the series of the Langevin function is more accurate than its closed form.
_SERIES = 0.03


def lower_probability(
    drift: ArrayLike, noise: ArrayLike, a: ArrayLike, z: ArrayLike = 0.5
) -> Floats:
    """Equation 20: the probability of the lower boundary, which falls as the drift grows.

    With x = 2·drift·a/noise², it is (exp(−x·z) − exp(−x)) / (1 − exp(−x)), and 1 − z at x = 0.
    The arguments broadcast. The result keeps its relative accuracy at any drift.
    """
    drift, noise, a, z = arrays(drift=drift, noise=noise, a=a, z=z)
    return reaches_lower(_scaled_drift(drift, noise, a), z)


def lower_probability_gradient(
    drift: ArrayLike, noise: ArrayLike, a: ArrayLike, z: ArrayLike = 0.5
) -> dict[str, Floats]:
    """The partial derivatives of equation 20, keyed "drift", "noise", "a" and "z"."""
    drift, noise, a, z = arrays(drift=drift, noise=noise, a=a, z=z)
    x = _scaled_drift(drift, noise, a)
    # P(x, z) = 1 − P(−x, 1 − z), so both have the same slopes, and x ≥ 0 does not cancel.
    size = np.abs(x)
    w = np.where(x < 0, 1 - z, z)
    by_x = reaches_lower(size, w) * ((1 - w) * _log_slope(size * (1 - w)) - _log_slope(size))
    return {
        "drift": by_x * 2 * a / noise / noise,
        "noise": by_x * x * -2 / noise,
        "a": by_x * x / a,
        "z": -np.exp(-size * w) / exprel(-size),
    }


def reaches_lower(x: Floats, z: Floats | float) -> Floats:
    """Equation 20 in x = 2·drift·a/noise², written so that no exponent is positive."""
    size = np.minimum(np.abs(x), _HUGE)
    ratio = (1 - z) * exprel(-size * (1 - z)) / exprel(-size)
    result: Floats = np.minimum(np.exp(-np.maximum(x, 0) * z) * ratio, 1)
    return result


def _scaled_drift(drift: Floats, noise: Floats, a: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.clip(2 * (drift / noise) * a / noise, -_HUGE, _HUGE)


def _log_slope(y: Floats) -> Floats:
    """The derivative of log(expm1(y)/y) for y ≥ 0, which is (1 + Langevin(y/2))/2."""
    small = np.minimum(y / 2, _SERIES)
    large = np.maximum(y / 2, _SERIES)
    series = small / 3 - small**3 / 45 + 2 * small**5 / 945
    return (1 + np.where(y / 2 < _SERIES, series, 1 / np.tanh(large) - 1 / large)) / 2
