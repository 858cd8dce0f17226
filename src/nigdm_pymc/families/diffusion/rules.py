"""The numerical rules that the graph and the kernel share: orders, switches and constants.

docs/evidence/density.md derives the formulas, and gives the measured error of these choices.
"""

import math
from fractions import Fraction

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ...support.arrays import Floats

# A decision time below this counts as 0, because its cube would leave the range of a double.
SHORTEST_TIME = 1e-60
# A probability "by" a later time than this, infinity included, is taken at this time.
LONGEST_TIME = 1e12
# Collapsing boundaries count as having met when this share of their distance is left. Within a
# range of times that begins before then, a smaller share is raised to the second number.
MET = 1e-6
LEAST_GAP = 1e-12
# sn² is raised to this where formulas divide by it. The change is far below rounding error.
SMALLEST_SN_SQUARED = 1e-60

# The Wiener function h(x, w) takes its small-time series above this x, its large-time one below.
WIENER_SWITCH = 1.0
# With sn > 0 the series cancels beyond a normalised time u = 1/(2x) of 1.5; quadrature takes over.
SERIES_SWITCH = 1 / (2 * 1.5)

IMAGE_PAIRS = 5  # K: the series sums k = −K … K − 1 directly
TAIL_ORDER = 11  # M: the Euler–Maclaurin tail uses the odd orders up to this

PRECISION_NODES = 16
PRECISION_REACH = 6.0  # standard deviations of the integrand, each side of its mode

TAYLOR_REACH = 0.3  # exp(y) − 1 − y − y²/2 cancels below this |y|, so its series is used
EXP_REMAINDER = tuple(1 / math.factorial(n) for n in range(3, 13))

# Integrals over time and over the start leave out what lies this far below the peak, in log units.
NEGLIGIBLE = 18.0
TIME_STRETCH = 3.0  # time = centre·exp(TIME_STRETCH·sinh(x)/√Q), with Gauss–Legendre in x
MOST_NODES = 64
# The graph cannot choose for each trial, so it takes what nearly every trial can do with.
GRAPH_WINDOW_NODES = 32
GRAPH_TAIL_NODES = 48
GRAPH_START_NODES = 16
# The kernel takes just over 1 + √demand nodes. The demand is a sum of measures of an integral's
# difficulty, each times one of these. They are the weights that gave the fewest nodes for an
# error of about 5e-6 on a wide random sample, raised by about a tenth. validation/density.py
# checks them on other samples.
NODES_FOR_TIME = (3.1, 10.5, 38.0, 5.0)
NODES_FOR_START = (3.8, 21.0, 23.0, 2.6, 8.5)
# A far tail with a small sv is a peak beside a long shelf, which those measures underrate.
TAIL_DEMAND = 1.5
# A slower drift counts as this where the limits of an integral divide by it.
SLOWEST_DRIFT = 1e-12
# A narrower range of t or z is widened to this share of its centre, which changes nothing
# above rounding error, so that its two ends remain distinct numbers.
NARROWEST_RANGE = 1e-7
# The rule for the start works in log(w + offset). The offset is this many times the shortest
# length on which the integrand changes near w = 0, and lies between the two bounds.
START_OFFSET = 4.0
LEAST_START_OFFSET = 1e-9
MOST_START_OFFSET = 1.0

# Two options: nodes of the trapezoid rule over their share of the variance, and its stretch.
SHARE_NODES = 25
QUICK_SHARE_NODES = 9
SHARE_STRETCH = 2.2


def _legendre_tables() -> tuple[Floats, Floats]:
    """Row n holds the n Gauss–Legendre nodes on [−1, 1], and their weights."""
    nodes, weights = np.zeros((2, MOST_NODES + 1, MOST_NODES))
    for n in range(1, MOST_NODES + 1):
        nodes[n, :n], weights[n, :n] = np.polynomial.legendre.leggauss(n)
    return nodes, weights


LEGENDRE_NODES, LEGENDRE_WEIGHTS = _legendre_tables()


def share_rule(count: int) -> tuple[Floats, Floats]:
    """Nodes, in standard deviations of logit b, and their spacings up to a constant."""
    x = np.linspace(-1, 1, count) * (1.0 + 1.05 * math.log(count))
    return SHARE_STRETCH * np.sinh(x / SHARE_STRETCH), np.cosh(x / SHARE_STRETCH)


def _bernoulli_numbers(count: int) -> list[Fraction]:
    """As exact fractions, since the sums that they enter cancel. SciPy's are rounded."""
    numbers = [Fraction(1)]
    for m in range(1, count):
        earlier = sum(math.comb(m + 1, k) * number for k, number in enumerate(numbers))
        numbers.append(-earlier / Fraction(m + 1))
    return numbers


_BERNOULLI = _bernoulli_numbers(TAIL_ORDER + 2)


def _tail_weight(m: int) -> tuple[float, ...]:
    """2ᵐ·B_m(w/2)/m is odd in y = w − 1. These are its coefficients of y, y³, y⁵, …"""
    coefficients = [0.0] * (TAIL_ORDER // 2 + 1)
    for k in range(0, m, 2):  # 2ᵏ·B_k(½) = (2 − 2ᵏ)·B_k
        coefficients[(m - k) // 2] = float(math.comb(m, k) * (2 - 2**k) * _BERNOULLI[k] / m)
    return tuple(coefficients)


def _odd_slope(coefficients: tuple[float, ...]) -> tuple[float, ...]:
    """From the coefficients of y, y³, y⁵, … to those of 1, y², y⁴, … in the derivative."""
    return tuple((2 * n + 1) * coefficient for n, coefficient in enumerate(coefficients))


TAIL_WEIGHTS = tuple(_tail_weight(m) for m in range(1, TAIL_ORDER + 1, 2))
TAIL_WEIGHT_SLOPES = tuple(_odd_slope(weight) for weight in TAIL_WEIGHTS)


def stirling_remainder(p: float) -> float:
    """R(p) = log Γ(p) − (p − ½)·log p + p − ½·log 2π, by Stirling's series where that cancels."""
    if p < 15:
        return math.lgamma(p) - (p - 0.5) * math.log(p) + p - 0.5 * math.log(2 * math.pi)
    return sum(float(_BERNOULLI[k]) / (k * (k - 1) * p ** (k - 1)) for k in range(2, 12, 2))


def log_gamma_ratio(e: float) -> float:
    """L = log Γ(α + ½) − log Γ(α) − ½·log α at α = 1/e, written so that it does not cancel."""
    alpha = 1 / e
    remainders = stirling_remainder(alpha + 0.5) - stirling_remainder(alpha)
    return alpha * math.log1p(e / 2) - 0.5 + remainders


def _interpolate(values: Floats) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The polynomial through `values` at _NODES, and its derivative, in powers of 2e − 1."""
    series = Chebyshev.fit(2 * _NODES - 1, values, len(_NODES) - 1, domain=(-1, 1))
    power = series.convert(kind=Polynomial)
    return tuple(power.coef.tolist()), tuple((2 * power.deriv().coef).tolist())


# L and R(α + ½) are smooth in e = sn² on [0, 1], so one polynomial each replaces log Γ and its
# derivative, which cancel as sn → 0.
_NODES = (np.polynomial.chebyshev.chebpts1(18) + 1) / 2
GAMMA_RATIO, GAMMA_RATIO_SLOPE = _interpolate(np.array([log_gamma_ratio(e) for e in _NODES]))
STIRLING, STIRLING_SLOPE = _interpolate(np.array([stirling_remainder(1 / e + 0.5) for e in _NODES]))
