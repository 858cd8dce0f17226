"""A linear ballistic accumulator (Brown & Heathcote 2008). `race_graph.py` is the definition.

In SDs from its mean, the drift is cut at x₀ = −v/sv. To finish at T it must be x₀ + gap + width·s,
where gap = a/(T·sv), width = start/(T·sv), and s is uniform on (0, 1). With means over s,

    f·T·P = mean (x − x₀)·φ(x)        S·P = mean Φ(x) − Φ(x₀)        P = Φ(−x₀)

Each φ is taken relative to its largest value on the range, so that no tail underflows.
"""

import math

import numpy as np

from ...compiled.elementary import exp, larger, log, smaller
from ...compiled.jit import Block, block_type, inline, scratch, step
from ...likelihood.block import with_aliases
from .mills import ROOT_TWO_PI, ratio

# `mean` and `moment` are the means of φ and of s·φ. `d_gap` and `d_width` are partials of f·T·P.
_WORK = block_type(
    *("x0", "x1", "gap", "width", "per_distance", "inverse_sv", "nearest"),
    *("phi_0", "phi_1", "phi_2", "ratio_0", "tail_1", "positive", "hazard"),
    *("mean", "moment", "d_gap", "d_width"),
)
_new_work = scratch(with_aliases(_WORK, mass="mean"))  # Φ(x₂) − Φ(x₁), which is width·mean
# The closed forms cancel where φ changes less than this over a range. Quadrature then takes over.
NARROW = 0.1
NARROW_GAP = 0.01
NODES = tuple((0.5 + 0.5 * x, 0.5 * w) for x, w in np.transpose(np.polynomial.legendre.leggauss(3)))
_LEAST = 1e-300


@inline
def _relative(x: float, nearest: float) -> float:
    """φ(x)/φ(nearest)."""
    return exp(0.5 * (nearest - x) * (nearest + x))


@inline
def _tail(x: float, phi: float, mills: float) -> float:
    """Φ(−x), less 1 where x is negative."""
    return -phi * mills if x < 0.0 else phi * mills


@inline
def _between(low: float, high: float, low_tail: float, high_tail: float) -> float:
    """Φ(high) − Φ(low), from their `_tail`s."""
    return low_tail - high_tail + (ROOT_TWO_PI if (low < 0.0) & (high >= 0.0) else 0.0)


@inline
def _cut(x0: float) -> tuple[float, float, float, float]:
    """φ(x₀), R(|x₀|) and P, relative to the largest φ past x₀, and the hazard φ(x₀)/P."""
    phi = _relative(x0, larger(x0, 0.0))
    mills = ratio(abs(x0))
    positive = _between(x0, math.inf, _tail(x0, phi, mills), 0.0)
    return phi, mills, positive, phi / positive


@step
def _geometry(rows: Block, s: Block, count: int) -> None:
    differing = 0
    for i in range(count):
        time = rows.time[i]
        v = rows.v[i]
        a = rows.a[i]
        sv = rows.sv[i]
        start = rows.start[i]
        finite = (abs(v) < math.inf) & (a < math.inf) & (sv < math.inf) & (start < math.inf)
        rows.valid[i] = rows.valid[i] if finite & (a > 0.0) & (sv > 0.0) & (start >= 0.0) else 0.0
        unit = 1.0 / (time * sv)
        s.per_distance[i] = unit
        inverse_sv = 1.0 / sv
        s.inverse_sv[i] = inverse_sv
        x0 = -v * inverse_sv
        gap = a * unit
        width = start * unit
        s.x0[i] = x0
        s.x1[i] = x0 + gap
        s.gap[i] = gap
        s.width[i] = width
        lowest = x0 + gap if rows.wins[i] > 0.0 else x0
        s.nearest[i] = smaller(larger(lowest, 0.0), x0 + gap + width)
    for i in range(count):
        differing += s.x0[i] != s.x0[0]
    if differing:
        for i in range(count):
            s.phi_0[i], s.ratio_0[i], s.positive[i], s.hazard[i] = _cut(s.x0[i])
    else:
        shared = _cut(s.x0[0])
        for i in range(count):
            s.phi_0[i], s.ratio_0[i], s.positive[i], s.hazard[i] = shared


@step
def _closed_forms(s: Block, count: int) -> None:
    for i in range(count):
        s.phi_1[i] = _relative(s.x1[i], s.nearest[i])
    for i in range(count):  # if the whole range is negative, its top has the largest φ
        x2 = s.x1[i] + s.width[i]
        phi = _relative(s.x0[i] if x2 < 0.0 else x2, s.nearest[i])
        phi_0 = s.phi_0[i]
        s.phi_0[i] = phi if x2 < 0.0 else phi_0
        s.phi_2[i] = 1.0 if x2 < 0.0 else phi
    for i in range(count):
        s.tail_1[i] = _tail(s.x1[i], s.phi_1[i], ratio(abs(s.x1[i])))
    for i in range(count):
        x2 = s.x1[i] + s.width[i]
        s.mass[i] = _between(s.x1[i], x2, s.tail_1[i], _tail(x2, s.phi_2[i], ratio(abs(x2))))
    for i in range(count):
        gap = s.gap[i]
        width = s.width[i]
        phi_1 = s.phi_1[i]
        phi_2 = s.phi_2[i]
        inverse = 1.0 / width
        mean = s.mass[i] * inverse
        s.mean[i] = mean
        moment = larger(((phi_1 - phi_2) * inverse - s.x1[i] * mean) * inverse, 0.0)
        s.moment[i] = moment
        top = (gap + width) * phi_2
        s.d_gap[i] = (top - gap * phi_1) * inverse
        s.d_width[i] = (top - gap * mean) * inverse - moment


@inline
def _is_narrow(s: Block, i: int) -> bool:
    return s.width[i] * (1.0 + abs(s.x1[i])) < NARROW


@step
def _narrow_starts(s: Block, count: int) -> None:
    """The same by quadrature, which also gives the limit at start = 0."""
    for i in range(count):
        if _is_narrow(s, i):
            s.mean[i] = 0.0
            s.moment[i] = 0.0
            s.d_gap[i] = 0.0
            s.d_width[i] = 0.0
    for node, weight in NODES:
        for i in range(count):
            x = s.x1[i] + node * s.width[i]
            distance = s.gap[i] + node * s.width[i]
            phi = weight * _relative(x, s.nearest[i]) if _is_narrow(s, i) else 0.0
            slope = phi * (1.0 - distance * x)
            s.mean[i] += phi
            s.moment[i] += node * phi
            s.d_gap[i] += slope
            s.d_width[i] += node * slope


@inline
def _slower_than_all(s: Block, i: int) -> float:
    """Φ(x₁) − Φ(x₀), over a short gap by the trapezoid rule with its end correction."""
    x0 = s.x0[i]
    x1 = s.x1[i]
    gap = s.gap[i]
    phi_0 = s.phi_0[i]
    phi_1 = s.phi_1[i]
    short = gap * (0.5 * (phi_0 + phi_1) + (1 / 12) * gap * (x1 * phi_1 - x0 * phi_0))
    closed = _between(x0, x1, _tail(x0, phi_0, s.ratio_0[i]), s.tail_1[i])
    return short if gap * (1.0 + abs(x0)) < NARROW_GAP else closed


@step
def accumulate(rows: Block, count: int) -> None:
    """The step of a ballistic accumulator, which `race_block.ROWS` describes."""
    s = _new_work()
    narrow = 0
    _geometry(rows, s, count)
    _closed_forms(s, count)
    for i in range(count):
        narrow += _is_narrow(s, i)
    if narrow:
        _narrow_starts(s, count)
    for i in range(count):
        gap = s.gap[i]
        width = s.width[i]
        mean = s.mean[i]
        moment = s.moment[i]
        wins = rows.wins[i] > 0.0
        unit = s.per_distance[i]
        survival = _slower_than_all(s, i) + width * (mean - moment)
        total = larger(gap * mean + width * moment if wins else survival, _LEAST)
        inverse = 1.0 / total
        inverse_time = unit * rows.sv[i]
        d_gap = (s.d_gap[i] if wins else mean) * inverse
        d_width = (s.d_width[i] if wins else moment) * inverse
        d_x0 = d_gap - (mean if wins else s.phi_0[i]) * inverse + s.hazard[i]
        d_log_scale = gap * d_gap + width * d_width
        # The gap and the width go as 1/T, and a density has one more such factor.
        rows.d_time[i] = -(d_log_scale + rows.wins[i]) * inverse_time
        rows.d_a[i] = d_gap * unit
        rows.d_start[i] = d_width * unit
        rows.d_v[i] = -d_x0 * s.inverse_sv[i]
        rows.d_sv[i] = -(d_log_scale + s.x0[i] * d_x0) * s.inverse_sv[i]
        rows.scaled_f[i] = total * (inverse_time if wins else 1.0) / s.positive[i]
    for i in range(count):
        nearest = s.nearest[i]
        cut = larger(s.x0[i], 0.0)
        rows.log_f[i] = log(rows.scaled_f[i]) + 0.5 * (cut - nearest) * (cut + nearest)
