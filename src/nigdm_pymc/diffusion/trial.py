"""From a block of trials and their parameters to log-probabilities, with every partial."""

import math

from ..compiled.elementary import exp, larger, log, smaller
from ..compiled.jit import Block, block_type, inline, linked, padded, scratch, step
from . import rules
from .inputs import SLOTS
from .passage import new_rows
from .rules import LARGEST_LOG_RATIO, LOG_ZERO
from .start_average import start_average

# `valid` is 1 where the inputs are in range. `decides` also needs a time that a decision can take.
# The partial in lapse may be left out unless the first entry of `wants_lapse` is set.
TRIALS = block_type("log_f", "valid", "decides", "wants_lapse", inputs=SLOTS)
new_trials = scratch(TRIALS)


@inline
def shared_valid(b: Block, i: int) -> bool:
    """Whether the inputs that every process has are in range."""
    process = (b.a[i] > 0.0) & (b.a[i] < math.inf) & (b.z[i] > 0.0) & (b.z[i] < 1.0)
    lapse = (b.lapse[i] >= 0.0) & (b.lapse[i] <= 1.0) & (b.lapse_max[i] > 0.0)
    return process & lapse & (b.t[i] >= 0.0) & (abs(b.response[i]) == 1.0)


@inline
def load_time(b: Block, rows: Block, i: int, valid: bool, st: float, side: int) -> None:
    """Set a row's decision time and start. A time of NaN marks no decision, and costs no nodes."""
    time = smaller(b.rt[i] - b.t[i], rules.LONGEST_TIME)
    started = (side == rules.LATER) | (time + 0.5 * st > rules.SHORTEST_TIME)
    finite = (side == rules.EARLIER) | (time < rules.LONGEST_TIME)
    decides = valid & started & finite & (b.rt[i] == b.rt[i])
    b.valid[i], b.decides[i] = 1.0 if valid else 0.0, 1.0 if decides else 0.0
    rows.time[i] = larger(time, -1.0 - st) if decides else math.nan
    rows.w[i] = 1.0 - b.z[i] if b.response[i] > 0.0 else b.z[i]
    rows.st[i] = st if decides else 0.0


@inline
def _guess(rt: float, lapse_max: float, side: int) -> tuple[float, float, float]:
    """A guess's density or tail probability for one response, and its partials in both inputs."""
    density = 0.5 / lapse_max
    inside = density if (rt > 0.0) & (rt <= lapse_max) else 0.0
    share = smaller(larger(rt, 0.0), lapse_max) * density  # the probability of a guess by rt
    tail = share if side == rules.EARLIER else 0.5 - share
    tail = 0.0 if (side == rules.LATER) & (rt >= lapse_max) else tail
    d_rt = -side * inside
    d_max = -2.0 * inside * (density if side == rules.DENSITY else -side * share)
    return inside if side == rules.DENSITY else tail, d_rt, d_max


@step
def mix_with_lapses(b: Block, count: int, side: int, first: int, last: int) -> None:
    """Turn the decision's `log_f` into log((1 − lapse)·f + lapse·guess), and rescale its partials.

    The slots from `first` up to `last` are the process's own.
    """
    plain = True
    for i in range(count):
        plain &= (b.lapse[i] == 0.0) & (b.decides[i] > 0.0) & (b.log_f[i] > LOG_ZERO)
    if plain:  # the same results, with less work
        for i in range(count if b.wants_lapse[0] else 0):
            unit = exp(smaller(-b.log_f[i], LARGEST_LOG_RATIO))
            b.d_lapse[i] = _guess(b.rt[i], b.lapse_max[i], side)[0] * unit - 1.0
        for i in range(count):
            b.d_t[i], b.d_lapse_max[i], b.d_response[i] = -b.d_rt[i], 0.0, 0.0
        return
    for i in range(count):
        lapse, valid = b.lapse[i], b.valid[i] > 0.0
        guess, guess_rt, guess_max = _guess(b.rt[i], b.lapse_max[i], side)
        decides = (b.decides[i] > 0.0) & (b.log_f[i] > LOG_ZERO)
        log_f = b.log_f[i] if decides else LOG_ZERO
        # Where no guess is possible the sum is taken on the scale of f, which may underflow.
        alone = not lapse * guess > 0.0
        scaled = exp(smaller(-log_f, LARGEST_LOG_RATIO) if alone else log_f)
        f, unit = 1.0 if alone else scaled, scaled if alone else 1.0
        total = (1.0 - lapse) * f + (0.0 if alone else lapse * guess)
        possible = valid & (decides | (not alone)) & (total > 0.0)
        inverse = 1.0 / total if possible else 0.0
        b.log_f[i] = log(total) + (log_f if alone else 0.0) if possible else -math.inf
        share = (1.0 - lapse) * f * inverse if decides & possible else 0.0
        d_time = share * b.d_rt[i] if share > 0.0 else 0.0
        b.d_rt[i], b.d_t[i] = d_time + (0.0 if alone else lapse * guess_rt * inverse), -d_time
        b.d_a[i] = share * b.d_a[i] if share > 0.0 else 0.0
        b.d_z[i] = share * b.d_z[i] if share > 0.0 else 0.0
        b.d_lapse[i] = (guess * unit - f) * inverse if possible else 0.0
        b.d_lapse_max[i] = 0.0 if alone else lapse * guess_max * inverse
        b.d_response[i], b.decides[i] = 0.0, share
    for k in range(first, last):
        for i in range(count):
            b.partials[k, i] = b.decides[i] * b.partials[k, i] if b.decides[i] > 0.0 else 0.0


_FIRST, _LAST = SLOTS.index("v"), SLOTS.index("st") + 1


@linked(TRIALS, int, int)
def nigdm(b: Block, count: int, side: int) -> None:
    """The NIGDM. The upper boundary is the lower one of the mirrored process."""
    rows = new_rows()
    for i in range(padded(count)):
        sv, sn, sz, st = b.sv[i], b.sn[i], b.sz[i], b.st[i]
        spreads = (
            (sv >= 0.0) & (sv < math.inf) & (sn >= 0.0) & (sn < 1.0) & (sz >= 0.0) & (st >= 0.0)
        )
        fits = (0.5 * sz <= b.z[i]) & (b.z[i] + 0.5 * sz <= 1.0) & (st <= 2.0 * b.t[i])
        load_time(
            b, rows, i, shared_valid(b, i) & spreads & fits & (abs(b.v[i]) < math.inf), st, side
        )
        rows.v[i], rows.a[i], rows.sv[i], rows.sn[i] = -b.response[i] * b.v[i], b.a[i], sv, sn
        rows.sw[i] = sz if b.decides[i] > 0.0 else 0.0
    start_average(rows, count, side)
    for i in range(padded(count)):
        mirror = -b.response[i]
        b.log_f[i], b.d_rt[i], b.d_a[i] = rows.log_f[i], rows.d_time[i], rows.d_a[i]
        b.d_v[i], b.d_z[i] = mirror * rows.d_v[i], mirror * rows.d_w[i]
        b.d_sv[i], b.d_sn[i] = rows.d_sv[i], rows.d_sn[i]
        b.d_sz[i], b.d_st[i] = rows.d_sw[i], rows.d_st[i]
    mix_with_lapses(b, padded(count), side, _FIRST, _LAST)
