"""Variation in the start: an outer Gauss–Legendre rule in log w."""

import math

from . import rules
from .averaging import (
    add_node,
    clear_sums,
    copy_sorted,
    copy_unsorted,
    finish_sums,
    load_node,
    new_schedule,
    sort_rows,
    whole_nodes,
)
from .elementary import exp, larger, log1p, smaller
from .jit import Block, block_type, inline, linked, padded, scratch, step
from .passage import ROWS, new_rows
from .time_average import (
    exponent,
    moving_ends,
    negligible_exponent,
    peak_time,
    tempered,
    time_average,
)

# `half` is half of log(hi/lo). The upper end "moves" with w and sw unless it was cut.
_new_span = scratch(block_type(inputs=("lo", "hi", "hi_moves", "half", "width")))


@inline
def _fall(time: float, lo: float, hi: float, v: float, a: float, sv: float, e: float) -> float:
    """How far the exponent lowers the log-density at the two ends, from the best start between."""
    best = tempered(exponent(time, smaller(larger(-v * time, a * lo), a * hi), v, sv), e)
    at_lo, at_hi = exponent(time, a * lo, v, sv), exponent(time, a * hi, v, sv)
    return tempered(at_lo, e) + tempered(at_hi, e) - 2.0 * best


@step
def _plan(rows: Block, span: Block, plan: Block, count: int, side: int) -> None:
    """Cut each range to the starts that matter, and choose its number of nodes."""
    for i in range(count):
        v, a, w, sv, e = rows.v[i], rows.a[i], rows.w[i], rows.sv[i], rows.sn[i] ** 2
        width = larger(rows.sw[i], rules.NARROWEST_RANGE * smaller(w, 1.0 - w))
        end = w + 0.5 * width
        lo = larger(w - 0.5 * width, rules.LOWEST_START * end)
        first = 0.0 if side == rules.EARLIER else rows.time[i] - 0.5 * rows.st[i]
        last = rules.LONGEST_TIME if side == rules.LATER else rows.time[i] + 0.5 * rows.st[i]
        # A start that is too far to arrive by the last time is too far at every earlier time.
        far = negligible_exponent(exponent(last, larger(a * lo, -v * last), v, sv), e)
        reach = (math.sqrt(2.0 * last * (1.0 + sv * sv * last) * far) - v * last) / a
        hi = end if side == rules.LATER else smaller(end, reach)
        log_range = log1p((hi - lo) / lo)
        span.lo[i], span.hi[i], span.half[i], span.width[i] = lo, hi, 0.5 * log_range, width
        span.hi_moves[i] = 1.0 if hi == end else 0.0
        time = smaller(larger(peak_time(a * lo, v, a, sv)[0], first), last)
        nodes = rules.NODES_FOR_START
        fall = _fall(time, lo, hi, v, a, sv, e) + math.pi * (hi - lo)
        estimate = nodes[0] + nodes[1] * math.sqrt(fall + log_range) + nodes[2] * span.half[i]
        plan.nodes[i] = whole_nodes(estimate)


@linked(ROWS, int, int)
def start_average(rows: Block, count: int, side: int) -> None:
    """`time_average`, with the start spread uniformly over a width of `sw`."""
    spread = False
    for i in range(count):
        spread |= rows.sw[i] > 0.0
    if not spread:
        time_average(rows, count, side)
        for i in range(padded(count)):
            rows.d_sw[i] = 0.0
        return
    plan, unsorted, span = new_schedule(), _new_span(), _new_span()
    term, sums = new_rows(), new_rows()
    _plan(rows, unsorted, plan, padded(count), side)
    sort_rows(plan, count)
    copy_sorted(plan, rows, term, count)
    copy_sorted(plan, unsorted, span, count)
    clear_sums(plan, sums, count)
    for j in range(plan.rule[0]):
        active = load_node(plan, j)
        for i in range(padded(active)):
            term.w[i] = span.lo[i] * exp(span.half[i] * (1.0 + plan.node[i]))
            plan.weight[i] *= span.half[i] * term.w[i] / span.width[i]
        time_average(term, active, side)
        for i in range(padded(active)):
            whole = span.hi_moves[i] > 0.0  # then hi − lo is the width, up to rounding
            inverse_length = 1.0 / (span.width[i] if whole else span.hi[i] - span.lo[i])
            share = (term.w[i] - span.lo[i]) * inverse_length
            term.d_w[i], d_sw = moving_ends(
                share, term.d_w[i], inverse_length, 1.0, span.hi_moves[i]
            )
            term.d_sw[i] = d_sw - 1.0 / span.width[i]
        add_node(plan, sums, term, active)
    finish_sums(plan, sums, count)
    copy_unsorted(plan, sums, rows, count)
