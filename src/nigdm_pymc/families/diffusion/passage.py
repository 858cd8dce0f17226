"""The first-passage density at the lower boundary and its gradient, for a block of trials.

    log f = log a − ½·log(2π·T³·q) + L − p·log1p(e·C) + log S

with e = sn², p = 1/e + ½, q = 1 + sv²·T and C = (a·w + v·T)²/(2·T·q).
Collapse changes only x, the argument of S. `s` is the block of `shape.py`, which also holds what
the steps here hand on. `passage_graph.py` is the definition, and this is its fast twin.
"""

import math

from ...compiled.elementary import larger, log, log1p_parts, polynomial
from ...compiled.jit import Block, block_type, inline, linked, padded, scratch, step
from ...likelihood.block import with_aliases
from . import rules
from .clock import gap_at
from .shape import new_shape
from .shape_table import tabulated_shape

# Rows of inputs and results. `time` is the decision time, and `v` and `w` are as seen from the
# boundary that was hit. `st` and `sw` are the widths of uniform variation in `time` and `w`.
# `memory` is that of the block of trials.
_ROW_FIELDS = block_type(
    "log_f",
    "floor",
    inputs=("time", "v", "a", "w", "sv", "sn", "st", "sw", "collapse"),
    integers=("memory",),
)
ROWS = with_aliases(
    _ROW_FIELDS,
    # While `time_average.py` places a node x: exp(x), and then log(time/centre)
    exp_x="time",
    log_time_ratio="time",
    # dT/du at a node of `cumulative_table.py`
    node_slope="floor",
    # The mean over a window, before `window.py` takes its logarithm
    density="log_f",
)
new_rows = scratch(ROWS)


@inline
def pass_on(source: Block, target: Block) -> None:
    """Let other rows use the same tables."""
    target.memory[0] = source.memory[0]


@step
def _geometry(rows: Block, s: Block, count: int) -> None:
    """1/T, 1/q, 1/a and 1/gap from one division, then C, and x as it is at sn = 0."""
    for i in range(count):
        time = rows.time[i]
        a = rows.a[i]
        q = 1.0 + rows.sv[i] ** 2 * time
        gap = gap_at(time, rows.collapse[i])
        shared = 1.0 / (time * q * a * gap)
        s.inverse_gap[i] = shared * (time * q * a)
        shared *= gap
        inverse_time = shared * q * a
        inverse_a = shared * time * q
        s.inverse_time[i] = inverse_time
        s.inverse_a[i] = inverse_a
        s.inverse_q[i] = shared * time * a
        s.C[i] = 0.5 * (a * rows.w[i] + rows.v[i] * time) ** 2 * shared * a
        s.x[i] = 0.5 * a * a * inverse_time * gap
        s.w[i] = rows.w[i]


@inline
def _chain(rows: Block, s: Block, i: int, d_x: float, d_w: float, d_C: float) -> None:
    """The partials of log f, from those through log x, through S's w, and through C."""
    inverse_time = s.inverse_time[i]
    inverse_q = s.inverse_q[i]
    C = s.C[i]
    time = rows.time[i]
    v = rows.v[i]
    a = rows.a[i]
    w = rows.w[i]
    sv = rows.sv[i]
    d_miss = d_C * (a * w + v * time) * inverse_time * inverse_q  # in a·w + v·T
    d_q = -(0.5 + d_C * C) * inverse_q
    d_gap = d_x * s.inverse_gap[i]
    d_time = d_miss * v + d_q * sv * sv - (1.5 + d_x + d_C * C) * inverse_time
    rows.d_time[i] = d_time - d_gap * rows.collapse[i]
    rows.d_collapse[i] = -d_gap * time
    rows.d_v[i] = d_miss * time
    rows.d_a[i] = d_miss * w + (1.0 + 2.0 * d_x) * s.inverse_a[i]
    rows.d_w[i] = d_miss * a + d_w
    rows.d_sv[i] = 2.0 * d_q * sv * time


@step
def _fixed_noise(rows: Block, s: Block, count: int) -> None:
    for i in range(padded(count)):
        s.e[i] = 0.0
    tabulated_shape(s, count, rows.memory[0])
    for i in range(padded(count)):
        _chain(rows, s, i, s.d_x[i], s.d_w[i], -1.0)
        s.penalty[i] = s.C[i]
        rows.d_sn[i] = 0.0


@inline
def _of_noise(sn: float) -> tuple[float, float, float, float, float]:
    """e, α, α/p, L and dL/de."""
    e = larger(sn * sn, rules.SMALLEST_SN_SQUARED)
    shared = 1.0 / (e * (1.0 + 0.5 * e))
    u = 2.0 * e - 1.0
    L = polynomial(rules.GAMMA_RATIO, u)
    slope = polynomial(rules.GAMMA_RATIO_SLOPE, u)
    return e, shared * (1.0 + 0.5 * e), shared * e, L, slope


@inline
def _temper(s: Block, i: int, noise: tuple[float, float, float, float, float]) -> None:
    """x, and penalty = p·log1p(e·C) − L with its slope in e."""
    e, alpha, alpha_share, L, slope = noise
    C = s.C[i]
    logarithm, shrink, n = log1p_parts(e * C)
    s.e[i] = e
    s.shrink[i] = shrink
    s.alpha_share[i] = alpha_share
    s.x[i] *= (1.0 + 0.5 * e) * shrink
    s.penalty[i] = (alpha + 0.5) * logarithm - L
    s.penalty_e[i] = 0.5 * C * shrink - n * alpha * alpha - slope


@step
def _varying_noise(rows: Block, s: Block, count: int, alike: bool) -> None:
    if alike:
        noise = _of_noise(rows.sn[0])
        for i in range(padded(count)):
            _temper(s, i, noise)
    else:
        for i in range(padded(count)):
            _temper(s, i, _of_noise(rows.sn[i]))
    tabulated_shape(s, count, rows.memory[0])
    for i in range(padded(count)):
        e = s.e[i]
        shrink = s.shrink[i]
        d_x = s.d_x[i]
        alpha_share = s.alpha_share[i]
        _chain(rows, s, i, d_x, s.d_w[i], -(1.0 + 0.5 * e + e * d_x) * shrink)
        through_x = d_x * (0.5 * alpha_share - s.C[i] * shrink)
        through_eta = s.d_eta[i] * alpha_share**2  # dη/de = (α/p)²
        rows.d_sn[i] = 2.0 * rows.sn[i] * (through_x + through_eta - s.penalty_e[i])


@linked(ROWS, int)
def passage_density(rows: Block, count: int) -> None:
    """Fill `log_f` and its partials, apart from `d_st` and `d_sw`. Every time must be positive."""
    s = new_shape()
    differing = 0
    for i in range(padded(count)):
        differing += rows.sn[i] != rows.sn[0]
    _geometry(rows, s, padded(count))
    if differing or rows.sn[0] != 0.0:
        _varying_noise(rows, s, count, not differing)
    else:
        _fixed_noise(rows, s, count)
    for i in range(padded(count)):
        front = rows.a[i] ** 2 * s.inverse_time[i] ** 3 * s.inverse_q[i] * (0.5 / math.pi)
        rows.log_f[i] = s.log_scale[i] - s.penalty[i] + 0.5 * log(s.square[i] * front)
