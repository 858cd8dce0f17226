"""The first-passage density at the lower boundary and its gradient, for a block of trials.

    log f = log a − ½·log(2π·T³·q) + L − p·log1p(e·C) + log S

with e = sn², p = 1/e + ½, q = 1 + sv²·T and C = (a·w + v·T)²/(2·T·q).
`graph.py` is the definition; this is its fast twin.
"""

import math

from ..compiled.elementary import larger, log, log1p_parts, polynomial
from ..compiled.jit import Block, block_type, inline, linked, padded, scratch, step
from . import rules
from .shape import new_shape, noisy_shape, wiener_shape

# Rows of inputs and results. `time` is the decision time, and `v` and `w` are as seen from the
# boundary that was hit. `st` and `sw` are the widths of uniform variation in `time` and `w`.
ROWS = block_type("log_f", inputs=("time", "v", "a", "w", "sv", "sn", "st", "sw"))
new_rows = scratch(ROWS)


@step
def _geometry(b: Block, s: Block, count: int) -> None:
    """1/T, 1/q and 1/a from one division, then C, and x as it is at sn = 0."""
    for i in range(count):
        time, a = b.time[i], b.a[i]
        q = 1.0 + b.sv[i] ** 2 * time
        shared = 1.0 / (time * q * a)
        inverse_time, inverse_a = shared * q * a, shared * time * q
        s.inverse_time[i], s.inverse_a[i] = inverse_time, inverse_a
        s.inverse_q[i] = shared * time * a
        s.C[i] = 0.5 * (a * b.w[i] + b.v[i] * time) ** 2 * shared * a
        s.x[i], s.w[i] = 0.5 * a * a * inverse_time, b.w[i]
        s.decay[i] = 0.5 * time * (math.pi * inverse_a) ** 2


@inline
def _chain(b: Block, s: Block, i: int, d_x: float, d_w: float, d_C: float) -> None:
    """The partials of log f, from those through log x, through S's w, and through C."""
    inverse_time, inverse_q, C = s.inverse_time[i], s.inverse_q[i], s.C[i]
    time, v, a, w, sv = b.time[i], b.v[i], b.a[i], b.w[i], b.sv[i]
    d_miss = d_C * (a * w + v * time) * inverse_time * inverse_q  # in a·w + v·T
    d_q = -(0.5 + d_C * C) * inverse_q
    b.d_time[i] = d_miss * v + d_q * sv * sv - (1.5 + d_x + d_C * C) * inverse_time
    b.d_v[i] = d_miss * time
    b.d_a[i] = d_miss * w + (1.0 + 2.0 * d_x) * s.inverse_a[i]
    b.d_w[i] = d_miss * a + d_w
    b.d_sv[i] = 2.0 * d_q * sv * time


@step
def _fixed_noise(b: Block, s: Block, count: int) -> None:
    wiener_shape(s, count)
    for i in range(count):
        inverse_total = 1.0 / s.total[i]
        _chain(b, s, i, s.d_x[i] * inverse_total, s.d_w[i] * inverse_total, -1.0)
        s.penalty[i], b.d_sn[i] = s.C[i], 0.0


@step
def _varying_noise(b: Block, s: Block, count: int) -> None:
    for i in range(padded(count)):
        C, e = s.C[i], larger(b.sn[i] ** 2, rules.SMALLEST_SN_SQUARED)
        alpha = 1.0 / e
        logarithm, shrink, n = log1p_parts(e * C)
        s.e[i], s.p[i], s.eta[i], s.shrink[i] = e, alpha + 0.5, e / (1.0 + 0.5 * e), shrink
        s.x[i] *= (1.0 + 0.5 * e) * shrink
        s.penalty[i] = s.p[i] * logarithm
        s.penalty_e[i] = 0.5 * C * shrink - n * alpha * alpha
    for i in range(padded(count)):  # penalty = p·log1p(e·C) − L
        s.penalty[i] -= polynomial(rules.GAMMA_RATIO, 2.0 * s.e[i] - 1.0)
        s.penalty_e[i] -= polynomial(rules.GAMMA_RATIO_SLOPE, 2.0 * s.e[i] - 1.0)
    noisy_shape(s, count)
    for i in range(padded(count)):
        e, shrink, total = s.e[i], s.shrink[i], s.total[i]
        inverse_total = 1.0 / total
        d_x = s.d_x[i] * inverse_total
        _chain(b, s, i, d_x, s.d_w[i] * inverse_total, -(1.0 + 0.5 * e + e * d_x) * shrink)
        alpha_share = 1.0 - 0.5 * s.eta[i]  # α/p, whose square is dη/de
        through_x = d_x * (0.5 * alpha_share - s.C[i] * shrink)
        through_eta = s.d_eta[i] * inverse_total * alpha_share**2
        b.d_sn[i] = 2.0 * b.sn[i] * (through_x + through_eta - s.penalty_e[i])
        s.square[i] = total * total


@linked(ROWS, int)
def passage_density(b: Block, count: int) -> None:
    """Fill `log_f` and its partials, apart from `d_st` and `d_sw`. Every time must be positive."""
    s, varying = new_shape(), False
    for i in range(count):
        varying |= b.sn[i] != 0.0
    _geometry(b, s, padded(count))
    if varying:
        _varying_noise(b, s, count)
    else:
        _fixed_noise(b, s, padded(count))
    for i in range(padded(count)):
        front = b.a[i] ** 2 * s.inverse_time[i] ** 3 * s.inverse_q[i] * (0.5 / math.pi)
        b.log_f[i] = s.log_scale[i] - s.penalty[i] + 0.5 * log(s.square[i] * front)
