"""Integrals of the density over time: variation in t, and the two tail probabilities.

All use Gauss–Legendre in x, where time = centre·exp(3·sinh(x)/√Q). With collapse, the rule is
laid out on the clock of `clock.py`. docs/evidence/density.md has the details.
"""

import math

from ...compiled.elementary import asinh, exp, larger, log1p, smaller
from ...compiled.jit import Block, block_type, inline, linked, padded, scratch, step
from ...likelihood.block import DENSITY, SURVIVAL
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
from .clock import drift_on_clock, from_clock, to_clock
from .passage import ROWS, new_rows, pass_on, passage_density

# `lo` and `hi` are the ends that are used. An end "moves" with time and st unless it was cut.
SPAN = block_type(
    *("time", "inverse_st", "inverse_length", "after"),
    inputs=("lo", "hi", "lo_moves", "hi_moves", "centre", "stretch", "mid", "half"),
)
new_span = scratch(SPAN)

# With variation in t, a tail is a plain integral beyond the window plus a ramp across it.
_WINDOW = 0
_RAMP = 1
_BEYOND = 2


@inline
def exponent(time: float, distance: float, v: float, sv: float) -> float:
    """C = (d + v·T)²/(2·T·q)."""
    return (distance + v * time) ** 2 / (2.0 * time * (1.0 + sv * sv * time))


@inline
def tempered(C: float, e: float) -> float:
    """p·log1p(e·C): how far C lowers the log-density."""
    e = larger(e, rules.SMALLEST_SN_SQUARED)
    return (1.0 / e + 0.5) * log1p(e * C)


@inline
def negligible_exponent(C: float, e: float) -> float:
    """The exponent at which the density has fallen by NEGLIGIBLE from its value at C."""
    x = rules.NEGLIGIBLE * e
    growth = (exp(x) - 1.0) / x if x > 1e-8 else 1.0  # below that the quotient is 0/0
    return C + (1.0 + e * C) * rules.NEGLIGIBLE * growth


@inline
def peak_time(distance: float, v: float, a: float, sv: float) -> tuple[float, float]:
    """The time at which T·f peaks, and Q, the curvature of its logarithm in log T."""
    Q = math.sqrt(1.0 + 4.0 * distance**2 * (v * v + sv * sv + (math.pi / a) ** 2))
    return 2.0 * distance**2 / (1.0 + Q), Q


@inline
def _width(rows: Block, i: int) -> float:
    return larger(rows.st[i], rules.NARROWEST_RANGE * abs(rows.time[i]))


@step
def _set_ends(rows: Block, span: Block, count: int, side: int, piece: int) -> None:
    """The ends of each row's piece of time, on the clock."""
    for i in range(padded(count)):
        half = 0.5 * _width(rows, i)
        lo = rows.time[i] - half
        hi = rows.time[i] + half
        if piece == _BEYOND:
            lo, hi = (hi, math.inf) if side == SURVIVAL else (0.0, lo)
        span.lo[i] = to_clock(larger(lo, rules.SHORTEST_TIME), rows.collapse[i])
        span.hi[i] = to_clock(hi, rows.collapse[i])


@inline
def useful_times(
    centre: float, distance: float, v: float, a: float, sv: float, e: float
) -> tuple[float, float]:
    """The times outside which the density is negligible, beside its value at `centre`."""
    C = exponent(centre, distance, v, sv)
    tau = 2.0 * (a / math.pi) ** 2
    # C(T) = far is a quadratic in T, whose second root exists only if C grows that large.
    far = negligible_exponent(C, e)
    product = distance * v
    root = far - product + math.sqrt(far * (far - 2.0 * product + 2.0 * (distance * sv) ** 2))
    second = root / larger(v * v - 2.0 * far * sv * sv, rules.SLOWEST_DRIFT**2)
    # Absorption alone thins the survivors, most slowly where C is least.
    turn = distance / larger(larger(-v, v - 2.0 * distance * sv * sv), rules.SLOWEST_DRIFT)
    least = exponent(larger(centre, turn), distance, v, sv)
    spread = math.sqrt(tau * (tau + 4.0 * e * centre * (1.0 + e * C)))
    wait = rules.NEGLIGIBLE * (spread + rules.NEGLIGIBLE * e * tau) / (1.0 + e * least)
    return distance * distance / root, smaller(second, centre + wait)


@inline
def _absorption(early: float, late: float, e: float) -> float:
    """How far absorption lowers the log-density between two values of T·(1 + e·C)/τ."""
    roots = math.sqrt(1.0 + 4.0 * e * early) + math.sqrt(1.0 + 4.0 * e * late)
    return 4.0 * abs(late - early) / (2.0 + roots)


@step
def _plan(rows: Block, span: Block, plan: Block, count: int, piece: int) -> None:
    """Cut each range to where the density matters, map it to x, and choose its number of nodes."""
    for i in range(padded(count)):
        a = rows.a[i]
        distance = rows.a[i] * rows.w[i]
        v, sv = drift_on_clock(rows.v[i], rows.sv[i], distance, rows.collapse[i])
        peak, Q = peak_time(distance, v, a, sv)
        empty = not span.hi[i] > span.lo[i]
        centre = peak if empty else smaller(larger(peak, span.lo[i]), span.hi[i])
        first, last = useful_times(centre, distance, v, a, sv, rows.sn[i] ** 2)
        span.lo_moves[i] = 1.0 if span.lo[i] >= first else 0.0
        span.hi_moves[i] = 1.0 if span.hi[i] <= last else 0.0
        span.lo[i] = centre if empty else larger(span.lo[i], first)
        span.hi[i] = centre if empty else smaller(span.hi[i], last)
        span.centre[i] = centre
        span.stretch[i] = rules.TIME_STRETCH / math.sqrt(Q)
    for i in range(padded(count)):
        lo = span.lo[i]
        centre = span.centre[i]
        hi = span.hi[i]
        before = log1p((centre - lo) / lo)
        after = log1p((hi - centre) / centre)
        sharpness = 1.0 / span.stretch[i]
        x_before = asinh(before * sharpness)
        x_after = asinh(after * sharpness)
        span.mid[i] = 0.5 * (x_after - x_before)
        span.half[i] = 0.5 * (x_after + x_before)
        span.after[i] = after
    for i in range(padded(count)):
        a = rows.a[i]
        e = rows.sn[i] ** 2
        distance = a * rows.w[i]
        lo = span.lo[i]
        centre = span.centre[i]
        hi = span.hi[i]
        v, sv = drift_on_clock(rows.v[i], rows.sv[i], distance, rows.collapse[i])
        C = exponent(centre, distance, v, sv)
        C_hi = exponent(hi, distance, v, sv)
        rate = 0.5 * (math.pi / a) ** 2
        at_centre = tempered(C, e)
        fall = abs(tempered(exponent(lo, distance, v, sv), e) - at_centre)
        fall += abs(tempered(C_hi, e) - at_centre)
        fall += _absorption(rate * centre * (1.0 + e * C), rate * hi * (1.0 + e * C_hi), e)
        # The rule must follow that fall, and the curvature of the maps from x and from log T.
        per_fall, per_half, per_cube, per_square = rules.NODES_FOR_TIME
        half = span.half[i]
        after = span.after[i]
        demand = per_fall * fall + per_half * half + per_cube * half**3 + per_square * after**2
        demand *= rules.TAIL_DEMAND if piece == _BEYOND else 1.0
        spare = 1.0 if piece == _RAMP else 0.0  # the ramp raises the integrand's degree
        plan.nodes[i] = whole_nodes(demand, spare) if hi > lo else 0.0


@step
def place_nodes(plan: Block, span: Block, term: Block, count: int, collapses: bool) -> None:
    """Set each node's time, and multiply its weight by dT/dx.

    The loops are short, so that the processor overlaps their rounds.
    """
    for i in range(padded(count)):
        term.exp_x[i] = exp(span.mid[i] + span.half[i] * plan.node[i])
    for i in range(padded(count)):
        growth = term.exp_x[i]
        inverse = 1.0 / term.exp_x[i]
        scale = 0.5 * span.stretch[i]
        term.log_time_ratio[i] = scale * (growth - inverse)  # stretch·sinh(x)
        plan.weight[i] *= span.half[i] * scale * (growth + inverse)
    for i in range(padded(count)):
        term.time[i] = span.centre[i] * exp(term.log_time_ratio[i])
        plan.weight[i] *= term.time[i]
    if collapses:
        for i in range(padded(count)):
            term.time[i], slope = from_clock(term.time[i], term.collapse[i])
            plan.weight[i] *= slope


@inline
def plan_window(rows: Block, span: Block, plan: Block, count: int) -> None:
    """For another integrand that holds the density: each row's range, and its number of nodes."""
    _set_ends(rows, span, count, DENSITY, _WINDOW)
    _plan(rows, span, plan, count, _WINDOW)


@step
def sort_ranges(
    plan: Block, rows: Block, unsorted: Block, term: Block, span: Block, count: int
) -> bool:
    """Fill `term` and `span` in the plan's order, and say whether any boundaries collapse."""
    sort_rows(plan, count)
    copy_sorted(plan, rows, term, count)
    copy_sorted(plan, unsorted, span, count)
    collapsing = 0
    for i in range(padded(count)):
        span.lo[i] = from_clock(span.lo[i], term.collapse[i])[0]
        span.hi[i] = from_clock(span.hi[i], term.collapse[i])[0]
        collapsing += term.collapse[i] > 0.0
    for i in range(padded(count)):
        span.time[i] = term.time[i]
        span.inverse_st[i] = 1.0 / _width(term, i)
        # If neither end was cut, hi − lo is st, up to rounding.
        whole = (span.lo_moves[i] > 0.0) & (span.hi_moves[i] > 0.0)
        span.inverse_length[i] = span.inverse_st[i] if whole else 1.0 / (span.hi[i] - span.lo[i])
        term.d_sw[i] = 0.0
    return collapsing > 0


@linked(ROWS, int, int, int)
def _integrate(rows: Block, count: int, side: int, piece: int) -> None:
    """Fill in the log of the integral over one piece of time, with its partials."""
    plan = new_schedule()
    unsorted = new_span()
    span = new_span()
    term = new_rows()
    sums = new_rows()
    pass_on(rows, term)
    _set_ends(rows, unsorted, count, side, piece)
    _plan(rows, unsorted, plan, count, piece)
    collapses = sort_ranges(plan, rows, unsorted, term, span, count)
    clear_sums(plan, sums, count)
    for j in range(plan.rule[0]):
        active = load_node(plan, j)
        place_nodes(plan, span, term, active, collapses)
        passage_density(term, active)
        if piece == _WINDOW:
            weigh_window(plan, span, term, active)
        else:
            _weigh_tail(plan, span, term, padded(active), side, piece)
        add_node(plan, sums, term, active)
    finish_sums(plan, sums, count)
    copy_unsorted(plan, sums, rows, count)


@inline
def moving_ends(
    share: float, slope: float, inverse_length: float, lo_moves: float, hi_moves: float
) -> tuple[float, float]:
    """One node's part in the partials of log ∫ f, in the centre and the width of its range.

    The node stays at its `share` of the way from one end to the other as they move, and
    `slope` is the derivative of log f there.
    """
    d_lo = lo_moves * ((1.0 - share) * slope - inverse_length)
    d_hi = hi_moves * (share * slope + inverse_length)
    return d_lo + d_hi, 0.5 * (d_hi - d_lo)


@step
def weigh_window(plan: Block, span: Block, term: Block, count: int) -> None:
    """Divide each weight by st, and find each node's part in the partials in time and st."""
    for i in range(padded(count)):
        inverse_st = span.inverse_st[i]
        inverse_length = span.inverse_length[i]
        share = (term.time[i] - span.lo[i]) * inverse_length
        term.d_time[i], d_st = moving_ends(
            share, term.d_time[i], inverse_length, span.lo_moves[i], span.hi_moves[i]
        )
        term.d_st[i] = d_st - inverse_st
        plan.weight[i] *= inverse_st


@step
def _weigh_tail(plan: Block, span: Block, term: Block, count: int, side: int, piece: int) -> None:
    """The two pieces meet where the ramp is 1, so only the ramp's own slope enters the partials."""
    for i in range(count):
        inverse_st = span.inverse_st[i]
        offset = (term.time[i] - span.time[i]) * inverse_st
        ramp = 0.5 + side * offset if piece == _RAMP else 1.0
        term.d_time[i] = -side * inverse_st / ramp if piece == _RAMP else 0.0
        term.d_st[i] = term.d_time[i] * offset
        plan.weight[i] *= ramp


@linked(ROWS, int, int)
def time_average(rows: Block, count: int, side: int) -> None:
    """The density or a tail probability, with the time spread uniformly over a width of `st`."""
    if side != DENSITY:  # the sum of two pieces, each with a weight of 1
        plan = new_schedule()
        sums = new_rows()
        clear_sums(plan, sums, count)
        for i in range(padded(count)):
            plan.weight[i] = 1.0 if i < count else 0.0
        for piece in (_RAMP, _BEYOND):
            _integrate(rows, count, side, piece)
            add_node(plan, sums, rows, count)
        finish_sums(plan, sums, count)
        for i in range(count):
            plan.row[i] = i
        copy_unsorted(plan, sums, rows, count)
        return
    spread = False
    for i in range(count):
        spread |= rows.st[i] > 0.0
    if spread:
        _integrate(rows, count, side, _WINDOW)
    else:
        passage_density(rows, count)
        for i in range(padded(count)):
            rows.d_st[i] = 0.0
