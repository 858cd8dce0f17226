"""The first-passage density at the lower boundary and its gradient, for a block of trials.

    log f = log a − ½·log(2π·T³·q) + L − p·log1p(e·C) + log S

with e = sn², p = 1/e + ½, q = 1 + sv²·T and C = (a·w + v·T)²/(2·T·q).
`graph.py` is the definition; this is its fast twin.
"""

import math

from . import rules
from .elementary import larger, log, log1p_parts, polynomial
from .jit import Block, block_type, inline, linked, padded, scratch, step
from .shape import new_shape, noisy_shape, wiener_shape

# Rows of inputs and results. `time` is the decision time, and `v` and `w` are as seen from the
# boundary that was hit. `st` and `sw` are the widths of uniform variation in `time` and `w`.
ROWS = block_type("log_f", inputs=("time", "v", "a", "w", "sv", "sn", "st", "sw"))
new_rows = scratch(ROWS)


@inline
def _geometry(b: Block, i: int) -> tuple[float, float, float, float, float]:
    """1/T, 1/q and 1/a from one division, then the miss a·w + v·T and C."""
    time, a = b.time[i], b.a[i]
    q = 1.0 + b.sv[i] ** 2 * time
    shared = 1.0 / (time * q * a)
    miss = a * b.w[i] + b.v[i] * time
    return shared * q * a, shared * time * a, shared * time * q, miss, 0.5 * miss * miss * shared * a


@inline
def _finish(b: Block, i: int, offset: float, square: float, d_x: float, d_w: float, d_C: float) -> None:
    """Store log f = offset + ½·log(square·a²/(2π·T³·q)), and its partials by the chain rule.

    d_x, d_w and d_C are the partials of log f through log x, through S's w, and through C.
    """
    inverse_time, inverse_q, inverse_a, miss, C = _geometry(b, i)
    a, sv = b.a[i], b.sv[i]
    prefactor = a * a * inverse_time**3 * inverse_q * (0.5 / math.pi)
    d_miss = d_C * miss * inverse_time * inverse_q
    d_q = -(0.5 + d_C * C) * inverse_q
    b.log_f[i] = offset + 0.5 * log(square * prefactor)
    b.d_time[i] = d_miss * b.v[i] + d_q * sv * sv - (1.5 + d_x + d_C * C) * inverse_time
    b.d_v[i] = d_miss * b.time[i]
    b.d_a[i] = d_miss * b.w[i] + (1.0 + 2.0 * d_x) * inverse_a
    b.d_w[i] = d_miss * a + d_w
    b.d_sv[i] = 2.0 * d_q * sv * b.time[i]


@step
def _fixed_noise(b: Block, s: Block, count: int) -> None:
    for i in range(count):
        inverse_time, _, inverse_a, _, C = _geometry(b, i)
        x, inverse_x = 0.5 * b.a[i] ** 2 * inverse_time, 2.0 * b.time[i] * inverse_a**2
        log_scale, factor, total, d_x, d_w = wiener_shape(x, inverse_x, b.w[i])
        inverse_total = 1.0 / total
        s.log_scale[i], s.total[i] = log_scale - C, factor * total * total
        s.d_x[i], s.d_w[i] = d_x * inverse_total, d_w * inverse_total
    for i in range(count):
        _finish(b, i, s.log_scale[i], s.total[i], s.d_x[i], s.d_w[i], -1.0)
        b.d_sn[i] = 0.0


@step
def _varying_noise(b: Block, s: Block, count: int) -> None:
    for i in range(padded(count)):
        inverse_time, _, _, _, C = _geometry(b, i)
        e = larger(b.sn[i] ** 2, rules.SMALLEST_SN_SQUARED)
        alpha = 1.0 / e
        logarithm, shrink, n = log1p_parts(e * C)
        s.e[i], s.p[i], s.eta[i], s.w[i] = e, alpha + 0.5, e / (1.0 + 0.5 * e), b.w[i]
        s.x[i] = 0.5 * b.a[i] ** 2 * inverse_time * (1.0 + 0.5 * e) * shrink
        # penalty = p·log1p(e·C) − L
        s.penalty[i] = s.p[i] * logarithm - polynomial(rules.GAMMA_RATIO, 2.0 * e - 1.0)
        d_gamma_ratio = polynomial(rules.GAMMA_RATIO_SLOPE, 2.0 * e - 1.0)
        s.penalty_e[i] = 0.5 * C * shrink - n * alpha * alpha - d_gamma_ratio
        s.shrink[i] = shrink
    noisy_shape(s, count)
    for i in range(padded(count)):
        e, shrink, total = s.e[i], s.shrink[i], s.total[i]
        inverse_total = 1.0 / total
        d_x = s.d_x[i] * inverse_total
        d_C = -(1.0 + 0.5 * e + e * d_x) * shrink
        offset = s.log_scale[i] - s.penalty[i]
        _finish(b, i, offset, total * total, d_x, s.d_w[i] * inverse_total, d_C)
        C = _geometry(b, i)[4]
        alpha_share = 1.0 - 0.5 * s.eta[i]  # α/p, whose square is dη/de
        through_x = d_x * (0.5 * alpha_share - C * shrink)
        through_eta = s.d_eta[i] * inverse_total * alpha_share**2
        b.d_sn[i] = 2.0 * b.sn[i] * (through_x + through_eta - s.penalty_e[i])


@linked(ROWS, int)
def passage_density(b: Block, count: int) -> None:
    """Fill `log_f` and its partials, apart from `d_st` and `d_sw`. Every time must be positive."""
    varying = False
    for i in range(count):
        varying |= b.sn[i] != 0.0
    if varying:
        _varying_noise(b, new_shape(), count)
    else:
        _fixed_noise(b, new_shape(), padded(count))
