"""A race's density and survival as PyTensor graphs. These are the definitions.

`diffusing.py` and `ballistic.py` have the formulas, and are the fast twins. Both sides of every
switch get inputs from their own range, since a NaN on the unused side would reach the gradient.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pytensor.tensor as pt

from ...likelihood.block import DENSITY, SURVIVAL
from ...likelihood.graph import at_least, at_most, is_zero
from ...support.arrays import Tensor
from ..diffusion import rules
from ..diffusion.passage_graph import fitted, log_power, log_sum, with_node_axis
from .ballistic import NARROW, NODES
from .mills import PRECISION_STEPS, ROOT_TWO_PI

type Accumulator = Callable[..., tuple[Tensor, Tensor]]  # (time, v, a, sv, own) → log f, log S

_WINDOW_NODES = 64
_LEAST_SN = 1e-5
_LEAST = 1e-300
_SHORTEST = 1e-12


def _signed_ratio(x: Tensor) -> Tensor:
    """Mills' ratio of |x|, with the sign of x."""
    sign = pt.switch(x < 0, -1.0, 1.0)
    return sign * 0.5 * ROOT_TWO_PI * pt.erfcx(sign * x / math.sqrt(2))


def _mean_ratios(x1: Tensor, x2: Tensor, sn: Tensor) -> Tensor:
    """The mean over the precision λ of the signed ratio at x₁·√λ less that at x₂·√λ."""
    if is_zero(sn):
        return _signed_ratio(x1) - _signed_ratio(x2)
    x1, x2, sn = with_node_axis(x1, x2, at_least(sn, _LEAST_SN))
    logs = 2 * sn * np.sinh(PRECISION_STEPS)
    weights = np.cosh(PRECISION_STEPS) * pt.exp((logs - pt.expm1(logs)) / sn**2)
    ratios = _signed_ratio(x1 * pt.exp(logs / 2)) - _signed_ratio(x2 * pt.exp(logs / 2))
    return (weights * ratios).sum(axis=-1) / weights.sum(axis=-1)


def diffusing(time: Tensor, v: Tensor, a: Tensor, sv: Tensor, sn: Tensor) -> tuple[Tensor, Tensor]:
    """The log-density and the log-survival of a diffusing accumulator."""
    q = 1 + sv**2 * time
    e = sn**2
    x1 = (v * time - a) / pt.sqrt(time * q)
    x2 = x1 + 2 * a * pt.sqrt(q / time)
    C = x1**2 / 2
    decay = log_power(C, e)
    root = 1 / pt.sqrt(1 + e * C)
    log_f = pt.log(a * root / (ROOT_TWO_PI * pt.sqrt(time**3 * q))) + decay
    ratios = _mean_ratios(x1 * root, x2 * root, sn) / ROOT_TWO_PI
    never = pt.switch(x2 < 0, pt.exp(log_power(at_least(-2 * a * (v + a * sv**2), 0.0), e)), 0.0)
    survival = pt.switch(x1 < 0, 1 - never + pt.exp(decay) * ratios, ratios)
    log_survival = pt.log(at_least(survival, _LEAST)) + pt.switch(x1 < 0, 0.0, decay)
    return log_f + fitted(rules.GAMMA_RATIO, e), log_survival


def _relative(x: Tensor, nearest: Tensor) -> Tensor:
    return pt.exp((nearest - x) * (nearest + x) / 2)


def _between(low: Tensor, high: Tensor, nearest: Tensor) -> Tensor:
    """(Φ(high) − Φ(low))/φ(nearest)."""
    first, second = (_relative(x, nearest) * _signed_ratio(x) for x in (low, high))
    return first - second + pt.switch((low < 0) & (high >= 0), ROOT_TWO_PI, 0.0)


def _over_starts(x1: Tensor, width: Tensor, nearest: Tensor) -> tuple[Tensor, Tensor]:
    """The means of φ(x₁ + width·s) and of s times that, over φ(nearest)."""
    narrow = width * (1 + abs(x1)) < NARROW
    nodes, weights = np.transpose(NODES)
    wide = pt.switch(narrow, 1.0, width)
    mean = _between(x1, x1 + width, nearest) / wide
    fall = _relative(x1, nearest) - _relative(x1 + width, nearest)
    first, step, peak = with_node_axis(x1, width, nearest)
    terms = weights * _relative(first + step * nodes, peak)
    return (
        pt.switch(narrow, terms.sum(axis=-1), mean),
        pt.switch(narrow, (nodes * terms).sum(axis=-1), (fall / wide - x1 * mean) / wide),
    )


def ballistic(
    time: Tensor, v: Tensor, a: Tensor, sv: Tensor, start: Tensor
) -> tuple[Tensor, Tensor]:
    """The log-density and the log-survival of a ballistic accumulator."""
    x0 = -v / sv
    gap = a / (time * sv)
    width = start / (time * sv)
    x1 = x0 + gap
    cut = at_least(x0, 0.0)
    positive = _relative(x0, cut) * _signed_ratio(x0) + pt.switch(x0 < 0, ROOT_TWO_PI, 0.0)

    def logarithm(total: Tensor, nearest: Tensor) -> Tensor:
        return pt.log(at_least(total, _LEAST) / positive) + (cut - nearest) * (cut + nearest) / 2

    nearest = at_most(at_least(x1, 0.0), x1 + width)
    mean, moment = _over_starts(x1, width, nearest)
    log_f = logarithm((gap * mean + width * moment) / time, nearest)
    nearest = at_most(cut, x1 + width)
    mean, moment = _over_starts(x1, width, nearest)
    return log_f, logarithm(_between(x0, x1, nearest) + width * (mean - moment), nearest)


def _stacked(values: Sequence[Tensor]) -> Tensor:
    """With the accumulators on a last axis. If all are the constant 0, so is the result."""
    if all(is_zero(value) for value in values):
        return pt.zeros(())
    return pt.stack(pt.broadcast_arrays(*values), axis=-1)


def race(
    accumulator: Accumulator,
    each: Sequence[Sequence[Tensor]],
    codes: Sequence[int],
    p: Mapping[str, Tensor],
    side: int,
) -> tuple[Tensor, Tensor]:
    """`each` has v, a, sv and the kind's own parameter, each as a list over the accumulators."""
    centre = at_most(p["rt"] - p["t"], rules.LONGEST_TIME)
    st = p["st"]
    started = centre + st / 2 > rules.SHORTEST_TIME
    own = [_stacked(values) for values in each]
    wins = pt.eq(p["response"][..., None], np.array(codes)) & np.array(side == DENSITY)

    # The nodes crowd towards the window's first time, where a density can rise steeply.
    nodes, weights = np.polynomial.legendre.leggauss(1 if is_zero(st) else _WINDOW_NODES)
    shares = ((1 + nodes) / 2) ** 2
    weights = weights * (1 + nodes) / 2
    last = pt.switch(started, centre + st / 2, 1.0)
    is_cut = started & (last < st)
    inside = pt.switch(is_cut, last / pt.switch(is_cut, st, 1.0), 1.0)
    times = last[..., None] - at_most(st, last)[..., None] * (1 - shares)
    by_node = (x if is_zero(x) else x[..., None, :] for x in own)
    log_f, log_survival = accumulator(at_least(times, _SHORTEST)[..., None], *by_node)
    mean = log_sum(pt.switch(wins[..., None, :], log_f, log_survival).sum(axis=-1), weights)

    if side == DENSITY:
        return mean + pt.log(inside), started & (centre < rules.LONGEST_TIME)
    log_unfinished = pt.switch(is_cut, pt.log1p(inside * pt.expm1(at_least(mean, -30.0))), mean)
    if side == SURVIVAL:
        return pt.switch(started, log_unfinished, 0.0) - math.log(len(codes)), pt.ones_like(started)
    decides = started & (log_unfinished < 0)
    return pt.log1mexp(pt.switch(decides, log_unfinished, -1.0)) - math.log(len(codes)), decides
