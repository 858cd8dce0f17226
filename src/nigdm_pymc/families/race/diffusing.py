"""A diffusing accumulator: the NIGDM with one boundary. `race_graph.py` is the definition.

With q = 1 + sv²·T, the gap x₁ = (v·T − a)/√(T·q) and its image x₂ = x₁ + 2a·√(q/T),

    f = a·φ(x₁)/√(T³·q)        S = φ(x₁)·(R(x₁) − R(x₂))

where R is Mills' ratio. A trial's precision λ multiplies both x by √λ. In the mean over λ the
factor φ(x₁·√λ) joins the Gamma density, which leaves the mean ratio of `mills.py`.
"""

import math

import numpy as np

from ...compiled.elementary import exp, larger, log, log1p_parts, polynomial
from ...compiled.jit import Block, block_type, inline, scratch, step
from ..diffusion import rules
from .mills import ROOT_TWO_PI, mean_ratio, mean_series, ratio

# `decay` is the log of the mean of exp(−λ·x₁²/2), `shrink` is 1/(1 + e·x₁²/2), and e is sn².
# `never` is exp(λ·(x₂² − x₁²)/2) on average where x₂ < 0, and otherwise 0.
_WORK = block_type(
    *("x1", "width", "rho", "inverse_time", "inverse_q", "shrink", "root"),
    *("decay", "decay_e", "front", "front_e", "never", "never_c", "never_e", "unit"),
    *("ratios", "slope_1", "slope_2", "ratios_e", "d_x1", "d_width", "d_c", "d_e"),
)
_new_work = scratch(_WORK)
_ROUNDING = 1e-17  # a survival that cancels to less than this share of its terms stops there


@step
def _geometry(rows: Block, s: Block, count: int) -> None:
    for i in range(count):
        time = rows.time[i]
        v = rows.v[i]
        a = rows.a[i]
        sv = rows.sv[i]
        sn = rows.sn[i]
        finite = (abs(v) < math.inf) & (a < math.inf) & (sv < math.inf)
        fits = finite & (a > 0.0) & (sv >= 0.0) & (sn >= 0.0) & (sn < 1.0)
        rows.valid[i] = rows.valid[i] if fits else 0.0
        q = 1.0 + sv * sv * time
        shared = 1.0 / (time * q)
        rho = math.sqrt(shared)
        s.rho[i] = rho
        s.inverse_time[i] = shared * q
        s.inverse_q[i] = shared * time
        s.x1[i] = (v * time - a) * rho
        s.width[i] = 2.0 * a * q * rho


@inline
def _sign(x: float) -> float:
    return -1.0 if x < 0.0 else 1.0


@inline
def _tempered(C: float, e: float) -> tuple[float, float, float]:
    """log (1 + e·C)^(−1/e), which is the log of the mean of exp(−λ·C), 1/(1 + e·C), and ∂/∂e."""
    logarithm, shrink, n = log1p_parts(e * C)
    alpha = 1.0 / e
    return -alpha * logarithm, shrink, n * alpha * alpha


@inline
def _variance(sn: float) -> float:
    return larger(sn * sn, rules.SMALLEST_SN_SQUARED)


@step
def _fixed_noise(s: Block, count: int) -> None:
    for i in range(count):
        x1 = s.x1[i]
        x2 = s.x1[i] + s.width[i]
        first = _sign(x1) * ratio(abs(x1))
        second = _sign(x2) * ratio(abs(x2))
        s.ratios[i] = first - second
        s.slope_1[i] = x1 * first - 1.0
        s.slope_2[i] = x2 * second - 1.0
    for i in range(count):
        s.decay[i] = -0.5 * s.x1[i] ** 2
        s.shrink[i] = 1.0
        s.root[i] = 1.0
        s.front[i] = 0.0
        s.front_e[i] = 0.0
        s.decay_e[i] = 0.0
        s.ratios_e[i] = 0.0


@step
def _varying_noise(rows: Block, s: Block, count: int) -> None:
    for i in range(count):
        e = _variance(rows.sn[i])
        s.decay[i], s.shrink[i], s.decay_e[i] = _tempered(0.5 * s.x1[i] ** 2, e)
        s.root[i] = math.sqrt(s.shrink[i])
    for i in range(count):
        u = 2.0 * rows.sn[i] ** 2 - 1.0
        s.front[i] = polynomial(rules.GAMMA_RATIO, u)
        s.front_e[i] = polynomial(rules.GAMMA_RATIO_SLOPE, u)
    first = 0
    while first < count:  # rows with one sn share their series
        last = first + 1
        while last < count and rows.sn[last] == rows.sn[first]:
            last += 1
        series = mean_series(rows.sn[first] ** 2)
        for i in range(np.uintp(first), np.uintp(last)):
            x1 = s.x1[i] * s.root[i]
            x2 = (s.x1[i] + s.width[i]) * s.root[i]
            one, s.slope_1[i], one_e = mean_ratio(abs(x1), series)
            two, s.slope_2[i], two_e = mean_ratio(abs(x2), series)
            s.ratios[i] = _sign(x1) * one - _sign(x2) * two
            s.ratios_e[i] = _sign(x1) * one_e - _sign(x2) * two_e
        first = last


@step
def _never(rows: Block, s: Block, count: int) -> None:
    """What a negative x₂ adds to R(x₂), as a function of c = (x₁² − x₂²)/2."""
    negative = 0
    for i in range(count):
        negative += s.x1[i] + s.width[i] < 0.0
        s.never[i] = 0.0
        s.never_c[i] = 0.0
        s.never_e[i] = 0.0
    if negative:
        for i in range(count):
            c = larger(-2.0 * rows.a[i] * (rows.v[i] + rows.a[i] * rows.sv[i] ** 2), 0.0)
            logarithm, shrink, d_e = _tempered(c, _variance(rows.sn[i]))
            never = exp(logarithm) if s.x1[i] + s.width[i] < 0.0 else 0.0
            s.never[i] = never
            s.never_c[i] = -never * shrink
            s.never_e[i] = never * d_e


@step
def _in_own_terms(rows: Block, s: Block, count: int) -> None:
    """`log_f`, and its partials in x₁, the width x₂ − x₁, c and e."""
    for i in range(count):  # past x₁ = 0 the survival is taken on the scale of φ(x₁)
        s.unit[i] = (exp(s.decay[i]) if s.x1[i] < 0.0 else 1.0) * (1.0 / ROOT_TWO_PI)
    for i in range(count):
        x1 = s.x1[i]
        width = s.width[i]
        shrink = s.shrink[i]
        root = s.root[i]
        unit = s.unit[i]
        e = rows.sn[i] ** 2
        wins = rows.wins[i] > 0.0
        ratios = s.ratios[i]
        whole = 1.0 - s.never[i] if x1 < 0.0 else 0.0
        survival = larger(whole + unit * ratios, _ROUNDING / (1.0 + abs(x1)))
        density = rows.a[i] * s.rho[i] * s.inverse_time[i] * root * (1.0 / ROOT_TWO_PI)
        rows.scaled_f[i] = density if wins else survival
        inverse = 0.0 if wins else 1.0 / survival
        ratios_x1 = root * (s.slope_1[i] - s.slope_2[i])
        ratios_width = -root * s.slope_2[i]
        share = unit * inverse
        d_decay = 1.0 if wins else share * ratios
        d_log_root = 1.0 if wins else share * (x1 * ratios_x1 + width * ratios_width)
        s.d_x1[i] = share * ratios_x1 - (d_decay + 0.5 * e * d_log_root) * x1 * shrink
        s.d_width[i] = share * ratios_width
        s.d_c[i] = -s.never_c[i] * inverse
        rest = s.front_e[i] if wins else share * s.ratios_e[i] - s.never_e[i] * inverse
        s.d_e[i] = d_decay * s.decay_e[i] - 0.25 * d_log_root * x1 * x1 * shrink + rest
    for i in range(count):
        of_survival = s.decay[i] if s.x1[i] >= 0.0 else 0.0
        log_scale = s.decay[i] + s.front[i] if rows.wins[i] > 0.0 else of_survival
        rows.log_f[i] = log(rows.scaled_f[i]) + log_scale


@step
def diffuse(rows: Block, count: int) -> None:
    """The step of a diffusing accumulator, which `race_block.ROWS` describes.

    Beside its dependence on x₁, a density has the factor a·T^(−3/2)·q^(−½), which a survival
    lacks. So in the partials, `wins` (1 or 0) multiplies those three powers.
    """
    s = _new_work()
    varying = 0
    for i in range(count):
        varying += rows.sn[i] != 0.0
    _geometry(rows, s, count)
    if varying:
        _varying_noise(rows, s, count)
    else:
        _fixed_noise(s, count)
    _never(rows, s, count)
    _in_own_terms(rows, s, count)
    for i in range(count):
        time = rows.time[i]
        v = rows.v[i]
        a = rows.a[i]
        sv = rows.sv[i]
        wins = rows.wins[i]
        d_miss = s.d_x1[i] * s.rho[i]  # in v·T − a
        d_c = s.d_c[i]
        d_log_x1 = s.d_x1[i] * s.x1[i]
        d_log_width = s.d_width[i] * s.width[i]
        d_q = 0.5 * (d_log_width - d_log_x1 - wins) * s.inverse_q[i]
        d_log_time = -0.5 * (d_log_width + d_log_x1 + 3.0 * wins)
        rows.d_time[i] = d_miss * v + d_q * sv * sv + d_log_time * s.inverse_time[i]
        rows.d_v[i] = d_miss * time - 2.0 * a * d_c
        rows.d_a[i] = (d_log_width + wins) / a - d_miss - 2.0 * d_c * (v + 2.0 * a * sv * sv)
        rows.d_sv[i] = 2.0 * sv * (d_q * time - 2.0 * a * a * d_c)
        rows.d_sn[i] = 2.0 * rows.sn[i] * s.d_e[i]
