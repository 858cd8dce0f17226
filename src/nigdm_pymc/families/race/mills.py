"""Mills' ratio R(x) = Φ(−x)/φ(x) for x ≥ 0, and its mean over a trial's precision.

A normal tail that is written as φ(x)·R(x) keeps its digits however far out it lies. Both functions
are polynomials in a map of x, so that loops over trials are vectorised.
"""

import math

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.polynomial import chebyshev
from scipy.special import erfcx

from ...compiled.elementary import polynomial
from ...compiled.jit import inline, step
from ...support.arrays import Floats

ROOT_TWO_PI = math.sqrt(2 * math.pi)
# (x + 4)·R(x) in (x − 4)/(x + 4), after Shepherd & Laframboise (1981). Its error is 3e-13.
_CENTRE = 4.0
_TERMS = 18
# The mean falls as 1/x plus a term in x^(−2/sn²), which a fourth root makes smooth enough for an
# error of 2e-10.
_MEAN_CENTRE = 2.0
_MEAN_TERMS = 28
_NOISE_TERMS = 16
# Even steps in x, where log λ = 2·sn·sinh(x), for a mean over λ ~ Gamma(1/sn², rate 1/sn²)
PRECISION_STEPS = np.linspace(-3.2, 2.1, 64)

type Series = tuple[float, ...]


def _ratio(x: Floats) -> Floats:
    return 0.5 * ROOT_TWO_PI * erfcx(x / math.sqrt(2))


def _mean_ratio(x: Floats, e: Floats) -> Floats:
    """The mean of R(x·√λ), for λ with mean 1 and variance e."""
    logs = 2 * np.sqrt(e)[..., None] * np.sinh(PRECISION_STEPS)
    weights = np.cosh(PRECISION_STEPS) * np.exp((logs - np.expm1(logs)) / e[..., None])
    return (weights * _ratio(x[..., None] * np.exp(logs / 2))).sum(axis=-1) / weights.sum(axis=-1)


def _ratio_series() -> Series:
    u = chebyshev.chebpts1(_TERMS)
    x = _CENTRE * (1 + u) / (1 - u)
    terms = chebyshev.chebfit(u, (x + _CENTRE) * _ratio(x), _TERMS - 1)
    return tuple(chebyshev.cheb2poly(terms).tolist())


def _mean_ratio_table() -> Floats:
    """By Chebyshev polynomial in 2e − 1: the powers of the mean, and of its slopes in u and e."""
    u = chebyshev.chebpts1(_MEAN_TERMS)
    noise = chebyshev.chebpts1(_NOISE_TERMS)
    x = _MEAN_CENTRE * ((2 / (1 + u)) ** 4 - 1)
    values = (x + _MEAN_CENTRE) * _mean_ratio(x, (1 + noise[:, None]) / 2)
    by_noise = chebyshev.chebfit(noise, values, _NOISE_TERMS - 1)
    terms = chebyshev.chebfit(u, by_noise.T, _MEAN_TERMS - 1).T
    parts = terms, chebyshev.chebder(terms, axis=1), 2 * chebyshev.chebder(terms, axis=0)
    table = np.zeros((_NOISE_TERMS, len(parts), _MEAN_TERMS))
    for k, part in enumerate(parts):
        for n, powers in enumerate(map(chebyshev.cheb2poly, part)):
            table[n, k, : len(powers)] = powers
    return table.reshape(_NOISE_TERMS, -1)


_RATIO = _ratio_series()
_MEAN_RATIO = _mean_ratio_table()


@inline
def ratio(x: float) -> float:
    """R(x), for x ≥ 0."""
    inverse = 1.0 / (x + _CENTRE)
    return inverse * polynomial(_RATIO, 1.0 - 2.0 * _CENTRE * inverse)


@step
def mean_series(e: float) -> tuple[Series, Series, Series]:
    """What `mean_ratio` needs for one variance e of the precision."""
    total = np.zeros(3 * _MEAN_TERMS)
    # Chebyshev's recurrence, from T₀ = 1 and T₋₁ = T₁
    before = 2.0 * e - 1.0
    term = 1.0
    for n in range(_NOISE_TERMS):
        for k in range(3 * _MEAN_TERMS):
            total[k] += term * _MEAN_RATIO[n, k]
        before, term = term, 2.0 * (2.0 * e - 1.0) * term - before
    return (
        to_fixed_tuple(total, _MEAN_TERMS),
        to_fixed_tuple(total[_MEAN_TERMS:], _MEAN_TERMS),
        to_fixed_tuple(total[2 * _MEAN_TERMS :], _MEAN_TERMS),
    )


@inline
def mean_ratio(x: float, series: tuple[Series, Series, Series]) -> tuple[float, float, float]:
    """The mean of R(x·√λ), and its partials in x and in e."""
    inverse = 1.0 / (x + _MEAN_CENTRE)
    root = math.sqrt(math.sqrt(_MEAN_CENTRE * inverse))
    u = 2.0 * root - 1.0
    value = inverse * polynomial(series[0], u)
    d_u = inverse * polynomial(series[1], u)
    d_x = -(value + 0.5 * root * d_u) * inverse
    d_e = inverse * polynomial(series[2], u)
    return value, d_x, d_e
