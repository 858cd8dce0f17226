"""The first-passage density at the lower boundary, as a PyTensor graph.

This is the definition, and `passage.py` is its fast twin. docs/evidence/density.md derives

    log f = log a − ½·log(2π·T³·q) + L − p·log1p(e·C) + log S(x, w, η)

with e = sn², p = 1/e + ½ = 1/η, q = 1 + sv²·T and C = (a·w + v·T)²/(2·T·q). Nothing divides
by sn, so the value and the gradient are exact at sn = 0. Both sides of every switch get
inputs from their own range, since a NaN on the unused side would still reach the gradient.
Long sums run along an axis, because PyTensor takes minutes to rewrite them term by term.
"""

import math
from collections.abc import Sequence

import numpy as np
import pytensor.tensor as pt
from numpy.polynomial import polynomial
from pytensor.gradient import disconnected_grad

from ...likelihood.graph import at_least, at_most, is_zero
from ...support.arrays import Tensor
from . import rules

_SERIES_REACH = 1e-3  # log1p(δ)/δ takes its series below this, where its gradient would cancel
_EDGE = 2.0 * rules.IMAGE_PAIRS  # X, where the series' tail begins


def with_node_axis(*tensors: Tensor) -> list[Tensor]:
    """Each tensor with a last axis of length 1, to broadcast against a rule's nodes."""
    return [pt.shape_padright(tensor) for tensor in tensors]


def _horner(coefficients: Sequence[float], x: Tensor) -> Tensor:
    total = np.float64(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + np.float64(coefficient)
    return total


def fitted(coefficients: Sequence[float], e: Tensor) -> Tensor:
    """One of the polynomials in 2e − 1 that stand in for log Γ."""
    powers = pt.shape_padright(2 * e - 1) ** np.arange(1.0, len(coefficients))
    return np.float64(coefficients[0]) + pt.sum(np.array(coefficients[1:]) * powers, axis=-1)


def _log1p_over(delta: Tensor) -> Tensor:
    """log1p(δ)/δ."""
    series = _horner([(-1) ** n / (n + 1) for n in range(5)], at_most(delta, _SERIES_REACH))
    large = at_least(delta, _SERIES_REACH)
    return pt.switch(delta < _SERIES_REACH, series, pt.log1p(large) / large)


def log_power(y: Tensor, eta: Tensor) -> Tensor:
    """log (1 + η·y)^(−1/η), which is −y at η = 0."""
    return -y * _log1p_over(eta * y)


def _log_sines(x: Tensor, w: Tensor, terms: int) -> Tensor:
    """log h at large times: h = ½·(π/x)^(3/2)·exp(x·w²)·Σ k·sin(kπw)·exp(−k²π²/(4x))."""
    decay = math.pi**2 / (4 * x)
    sines = pt.sin(math.pi * w)
    for k in range(2, terms + 1):
        sines += k * pt.sin(k * math.pi * w) * pt.exp(-(k * k - 1) * decay)
    return math.log(0.5) + 1.5 * pt.log(math.pi / x) + x * w**2 - decay + pt.log(sines)


def _log_wiener_shape(x: Tensor, w: Tensor) -> Tensor:
    """log h(x, w), which is log S at sn = 0."""
    k = np.arange(-3.0, 3.0)
    early, start = with_node_axis(at_least(x, rules.WIENER_SWITCH), w)
    images = pt.sum((start + 2 * k) * pt.exp(-4 * early * k * (k + start)), axis=-1)
    late = _log_sines(at_most(x, rules.WIENER_SWITCH), w, 3)
    return pt.switch(x > rules.WIENER_SWITCH, pt.log(images), late)


def _tail_table() -> np.ndarray:
    """What (−1)ʲ·(2X·h + h²)ʲ/j! adds to the tail, in column j. Row n multiplies (w − 1)^(2n+1)."""
    table = np.zeros((len(rules.TAIL_WEIGHTS), rules.TAIL_ORDER))
    for j in range(rules.TAIL_ORDER):
        term = polynomial.polymul([_EDGE, 1], polynomial.polypow([0, -2 * _EDGE, -1], j))
        for weights, coefficient in zip(rules.TAIL_WEIGHTS, term[::2], strict=False):
            table[:, j] += np.array(weights) * coefficient / math.factorial(j)
    return table


def _tail(x: Tensor, w: Tensor, eta: Tensor) -> Tensor:
    """The Euler–Maclaurin sum for the terms beyond X, from their Taylor series in h at X + h.

    There the power is c₀·(1 + η·ρ·(2X·h + h²))^(−p), whose binomial series has the
    coefficients ρʲ·(1 + η)···(1 + (j − 1)·η), apart from the factors in the table.
    """
    table = _tail_table()
    j = np.arange(float(rules.TAIL_ORDER))
    y = x * (_EDGE**2 - w**2)
    log_c0, log_rho, eta = with_node_axis(log_power(y, eta), pt.log(x / (1 + eta * y)), eta)
    rising = pt.cumsum(pt.log1p(eta * np.maximum(j - 1, 0)), axis=-1)
    powers = pt.shape_padright(w - 1, 2) ** np.arange(1.0, 2 * len(table), 2)[:, None]
    return pt.sum(pt.sum(table * powers, axis=-2) * pt.exp(log_c0 + j * log_rho + rising), axis=-1)


def _log_series(x: Tensor, w: Tensor, eta: Tensor) -> Tensor:
    """S = Σ (w + 2k)·(1 + η·x·4k·(k + w))^(−p): the first terms, then the tail."""
    k = np.array([k for k in range(-rules.IMAGE_PAIRS, rules.IMAGE_PAIRS) if k], dtype=float)
    xs, ws, etas = with_node_axis(x, w, eta)
    images = (ws + 2 * k) * pt.exp(log_power(4 * xs * k * (k + ws), etas))
    return pt.log(w + pt.sum(images, axis=-1) - _tail(x, w, eta))


def _log_quadrature(x: Tensor, w: Tensor, sn: Tensor) -> Tensor:
    """S = E[h(x·exp(y), w)] with p·exp(y) ~ Gamma(p, 1), by the trapezoid rule in u = y·√p."""
    root_eta = sn / pt.sqrt(1 + sn**2 / 2)
    eta = root_eta**2
    decay = math.pi**2 / (4 * x)
    beta = decay * eta
    kappa = 1.5 * decay * eta / (decay + 1)
    slope = 2 * decay * (1 - 1.5 / (decay + 1)) / (1 + kappa + pt.sqrt((1 - kappa) ** 2 + 4 * beta))
    rise = eta * slope  # the integrand's mode is at exp(y) = 1 + rise
    centre = root_eta * slope * _log1p_over(rise)
    reach = rules.PRECISION_REACH / pt.sqrt(1 + rise + beta / (1 + rise))
    step = 2 * reach / (rules.PRECISION_NODES - 1)

    xs, ws, centres, reaches, root_etas = with_node_axis(x, w, centre, reach, root_eta)
    u = centres + reaches * np.linspace(-1, 1, rules.PRECISION_NODES)
    y = root_etas * u
    near = abs(y) < rules.TAYLOR_REACH
    far = pt.switch(near, 1.0, y)
    series = _horner((0.5, *rules.EXP_REMAINDER), y)
    excess = pt.switch(near, series, (pt.expm1(far) - far) / far**2)  # (exp(y) − 1 − y)/y²
    terms = _log_sines(xs * pt.exp(y), ws, 5) - u**2 * excess
    constant = pt.log(step) - 0.5 * math.log(2 * math.pi) - fitted(rules.STIRLING, sn**2)
    return constant + log_sum(terms)


def log_sum(terms: Tensor, weights: Tensor = 1.0) -> Tensor:
    """log Σ weights·exp(terms) over the last axis."""
    largest = disconnected_grad(pt.max(terms, axis=-1))  # it cancels
    return largest + pt.log(pt.sum(weights * pt.exp(terms - pt.shape_padright(largest)), axis=-1))


def exponent(time: Tensor, distance: Tensor, v: Tensor, sv: Tensor) -> Tensor:
    """C = (d + v·T)²/(2·T·q), for a start at the distance d."""
    return (distance + v * time) ** 2 / (2 * time * (1 + sv**2 * time))


def to_clock(time: Tensor, collapse: Tensor) -> Tensor:
    """The time on the clock that keeps the boundaries fixed."""
    return time if is_zero(collapse) else time / at_least(1 - collapse * time, rules.LEAST_GAP)


def log_passage(
    time: Tensor, v: Tensor, a: Tensor, w: Tensor, sv: Tensor, sn: Tensor, collapse: Tensor
) -> Tensor:
    """The log-density of reaching the lower boundary at a decision time above 0.

    `v` is the drift relative to that boundary, which collapse moves at a speed of collapse·a/2.
    """
    C = exponent(time, a * w, v, sv)
    x = a**2 / (2 * to_clock(time, collapse))
    front = pt.log(a) - 0.5 * (math.log(2 * math.pi) + 3 * pt.log(time) + pt.log1p(sv**2 * time))
    if is_zero(sn):
        return front - C + _log_wiener_shape(x, w)
    e = sn**2
    x = x * (1 + e / 2) / (1 + e * C)
    series = _log_series(at_least(x, rules.SERIES_SWITCH), w, e / (1 + e / 2))
    quadrature = _log_quadrature(at_most(x, rules.SERIES_SWITCH), w, sn)
    over_precision = fitted(rules.GAMMA_RATIO, e) - (1 + e / 2) * C * _log1p_over(e * C)
    return front + over_precision + pt.switch(x < rules.SERIES_SWITCH, quadrature, series)
