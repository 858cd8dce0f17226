"""Variation in the start: an outer Gauss–Legendre rule in log(w + offset)."""

import math

from ...compiled.elementary import exp, larger, log1p, smaller
from ...compiled.jit import Block, block_type, inline, linked, padded, scratch, step
from ...likelihood.block import CDF, DENSITY, SURVIVAL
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
from .passage import ROWS, new_rows, pass_on
from .time_average import (
    exponent,
    moving_ends,
    negligible_exponent,
    peak_time,
    tempered,
    time_average,
)

# `half` is half the range of the rule's variable. The upper end "moves" with w and sw unless it
# was cut, and `length` is its distance from the lower one.
_new_span = scratch(block_type(inputs=("lo", "length", "hi_moves", "offset", "half", "width")))


@inline
def _times(rows: Block, i: int, side: int) -> tuple[float, float]:
    """The first and the last decision time that count."""
    first = 0.0 if side == CDF else rows.time[i] - 0.5 * rows.st[i]
    last = rules.LONGEST_TIME if side == SURVIVAL else rows.time[i] + 0.5 * rows.st[i]
    return first, smaller(last, 1.0 / abs(rows.collapse[i]))


@step
def _set_range(rows: Block, span: Block, count: int, side: int) -> None:
    """Cut each range to the starts that matter, and map it to the rule's variable."""
    for i in range(count):
        v = rows.v[i]
        a = rows.a[i]
        w = rows.w[i]
        sv = rows.sv[i]
        e = rows.sn[i] ** 2
        width = larger(rows.sw[i], rules.NARROWEST_RANGE * smaller(w, 1.0 - w))
        lo = larger(w - 0.5 * width, 0.0)
        last = _times(rows, i, side)[1]
        # A start that is too far to arrive by the last time is too far at every earlier time.
        # Summed over such starts, the density falls as if α were smaller by ½.
        C = exponent(last, larger(a * lo, -v * last), v, sv)
        far = negligible_exponent(C, e / (1.0 - 0.5 * e))
        reach = (math.sqrt(2.0 * last * (1.0 + sv * sv * last) * far) - v * last) / a
        length = width if side == SURVIVAL else smaller(width, reach - lo)
        nearest = larger(abs(abs(rows.time[i]) - 0.5 * rows.st[i]), rules.SHORTEST_TIME)
        offset = rules.START_OFFSET / (a * (1.0 / math.sqrt(nearest) + abs(v) + sv))
        offset = smaller(larger(offset, rules.LEAST_START_OFFSET), rules.MOST_START_OFFSET)
        span.lo[i] = lo
        span.length[i] = length
        span.width[i] = width
        span.offset[i] = offset
        span.hi_moves[i] = 1.0 if length == width else 0.0
        span.half[i] = 0.5 * log1p(length / (lo + offset))


@step
def _count_nodes(rows: Block, span: Block, plan: Block, count: int, side: int) -> None:
    """Choose each row's number of nodes, from measures of its integral's difficulty."""
    for i in range(count):
        v = rows.v[i]
        a = rows.a[i]
        sv = rows.sv[i]
        e = rows.sn[i] ** 2
        lo = span.lo[i]
        hi = span.lo[i] + span.length[i]
        offset = span.offset[i]
        extent = 2.0 * span.half[i]
        first, last = _times(rows, i, side)
        # How far the log-density falls from the best start to the two ends,
        time = smaller(larger(peak_time(a * (lo + offset), v, a, sv)[0], first), last)
        best = smaller(larger(-v * time, a * lo), a * hi)
        C = exponent(time, best, v, sv)
        fall = tempered(exponent(time, a * lo, v, sv), e) - 2.0 * tempered(C, e)
        fall += tempered(exponent(time, a * hi, v, sv), e) + math.pi * span.length[i]
        # the squared range, in widths of the peak at the best start,
        variance = time * (1.0 + sv * sv * time) * (1.0 + e * C) / (1.0 + e)
        widths = ((best + a * offset) * extent) ** 2 / variance
        # and the range beside the thin layer in which the other boundary takes the paths.
        time = smaller(larger(peak_time(a * hi, v, a, sv)[0], first), last)
        layers = extent * (hi + offset) / (larger(1.0 - hi, 0.0) + 0.5 * time / (a * a))
        per_fall, per_extent, per_cube, per_width, per_layer = rules.NODES_FOR_START
        demand = per_fall * fall + per_extent * extent + per_cube * extent**3
        demand = demand + per_width * widths + per_layer * layers
        plan.nodes[i] = 0.0 if math.isnan(rows.time[i]) else whole_nodes(demand, 0.0)


@step
def _share_range(span: Block, count: int, first: int) -> None:
    """Give all rows the whole range, and an offset that other cells are likely to have too."""
    offset = rules.MOST_START_OFFSET
    for i in range(first, count):
        while offset > span.offset[i]:
            offset *= 0.25
    half = 0.5 * log1p(span.width[0] / (span.lo[0] + offset))
    for i in range(padded(count)):
        span.length[i] = span.width[i]
        span.hi_moves[i] = 1.0
        span.offset[i] = offset
        span.half[i] = half


@step
def _share_nodes(plan: Block, count: int, first: int) -> None:
    """Give all rows the most nodes that any row from `first` on needs."""
    most = 0.0
    for i in range(first, count):
        most = larger(most, plan.nodes[i])
    for i in range(count):
        plan.nodes[i] = most


@linked(ROWS, int, int, int)
def _average(rows: Block, count: int, side: int, first: int) -> None:
    """With `first` of −1 each row has its own rule. Otherwise see `cell_average`."""
    spread = False
    for i in range(count):
        spread |= rows.sw[i] > 0.0
    if not spread:
        time_average(rows, count, side)
        for i in range(padded(count)):
            rows.d_sw[i] = 0.0
        return
    plan = new_schedule()
    unsorted = _new_span()
    span = _new_span()
    term = new_rows()
    sums = new_rows()
    pass_on(rows, term)
    _set_range(rows, unsorted, padded(count), side)
    if first >= 0:
        _share_range(unsorted, count, first)
    _count_nodes(rows, unsorted, plan, padded(count), side)
    if first >= 0:
        _share_nodes(plan, count, first)
    sort_rows(plan, count)
    copy_sorted(plan, rows, term, count)
    copy_sorted(plan, unsorted, span, count)
    clear_sums(plan, sums, count)
    for j in range(plan.rule[0]):
        active = load_node(plan, j)
        for i in range(padded(active)):
            base = span.lo[i] + span.offset[i]
            growth = exp(span.half[i] * (1.0 + plan.node[i]))
            term.w[i] = span.lo[i] + base * (growth - 1.0)
            plan.weight[i] *= span.half[i] * base * growth / span.width[i]
        time_average(term, active, side)
        for i in range(padded(active)):
            inverse_length = 1.0 / span.length[i]
            share = (term.w[i] - span.lo[i]) * inverse_length
            term.d_w[i], d_sw = moving_ends(
                share, term.d_w[i], inverse_length, 1.0, span.hi_moves[i]
            )
            term.d_sw[i] = d_sw - 1.0 / span.width[i]
        add_node(plan, sums, term, active)
    finish_sums(plan, sums, count)
    copy_unsorted(plan, sums, rows, count)


@inline
def start_average(rows: Block, count: int, side: int) -> None:
    """`time_average`, with the start spread uniformly over a width of `sw`."""
    _average(rows, count, side, -1)


@inline
def cell_average(rows: Block, count: int, first: int) -> None:
    """The same for densities that differ only in their times.

    All take one rule, which suits the rows from `first` on, so that they can share shape tables.
    """
    _average(rows, count, DENSITY, first)
