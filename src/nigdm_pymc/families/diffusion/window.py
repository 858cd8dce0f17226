"""The density with `st` as [F(T₂) − F(T₁)]/st, from the cumulative table of each trial's cell.

A trial goes by the direct rule if its cell is small, or if the table's error might be too large a
share of its likelihood. So the step between the two routes is never more than that share.
"""

import math

import numpy as np

from ...compiled.elementary import exp, larger, log, smaller
from ...compiled.jit import Block, block_type, inline, linked, padded, scratch, step
from ...compiled.vectors import difference
from ...likelihood.block import DENSITY, LOG_ZERO
from . import rules
from .clock import gap_at
from .cumulative_table import cumulative, extend, find_table, new_table, same_cell
from .passage import ROWS, new_rows, pass_on
from .start_average import start_average
from .tables import CELL_PANEL, PANELS, tables_at

_TOLERANCE = 1e-4  # of the bound on the error, which is at least twice the error itself
# With P the first Legendre polynomial that a panel lacks, the largest of ∫ P beside that of P
_INTEGRATED = 0.02
_ROUNDING = 1e-13
_NARROWEST = 1e-3  # of st as a share of the time, below which the difference cancels
_LEAST_GAP = 0.02  # past this the clock runs so fast that it would magnify the error of a slope
# A smaller cell gets a table only among many trials that have one, to spare a call of the rule.
_LEAST_TRIALS = 4
_MANY = 16
_MOST_SMALL_CELLS = 4

# Each end is first √T and its slope in T, and then its position in a panel and the slope of that.
_new_ends = scratch(
    block_type(
        *("lo", "hi", "lo_slope", "hi_slope", "error"),
        integers=("row", "untried", "member", "direct", "lo_start", "hi_start"),
    )
)


@inline
def _panel(m: Block, base: int, edge: int, root: float) -> int:
    """The place in `edges` at which the panel of a root begins, searched for from `edge`."""
    while edge < base + PANELS and root > m.edges[np.uintp(edge + 1)]:
        edge += 1
    while edge > base and root <= m.edges[np.uintp(edge)]:
        edge -= 1
    return edge


@step
def _locate(m: Block, k: int, ends: Block, leader: int, members: int, rows: Block) -> int:
    """Find both ends of each member in the table, and list the rows whose ends it reaches."""
    base = k * (PANELS + 1)
    row = leader - 1
    found = 0
    least = m.edges[base]
    first = base
    last = base
    for _ in range(members):
        row += 1
        while not ends.member[np.uintp(row)]:
            row += 1
        i = np.uintp(row)
        lo = larger(ends.lo[i], least)
        hi = larger(ends.hi[i], least)
        last = _panel(m, base, last, hi)
        if last - base >= m.panels[k]:
            if last - base == PANELS:
                continue
            extend(rows, k, last - base + 1)
        first = _panel(m, base, first, lo)
        early = m.inverse_half[np.uintp(first)]
        late = m.inverse_half[np.uintp(last)]
        ends.lo[i] = (lo - m.edges[np.uintp(first)]) * early - 1.0
        ends.hi[i] = (hi - m.edges[np.uintp(last)]) * late - 1.0
        ends.lo_slope[i] *= early if lo > least else 0.0
        ends.hi_slope[i] *= late if hi > least else 0.0
        ends.lo_start[i] = (first - k) * CELL_PANEL
        ends.hi_start[i] = (last - k) * CELL_PANEL
        roughness = m.roughness[np.uintp(last)]
        if lo > least:
            reach = smaller(0.5 * (hi - lo) * early, _INTEGRATED)
            ends.error[i] = (roughness + m.roughness[np.uintp(first)]) * reach
        else:
            ends.error[i] = roughness * _INTEGRATED + m.left_out[k]
        ends.row[np.uintp(found)] = row
        found = found + 1
    return found


@step
def _look_up(m: Block, rows: Block, ends: Block, count: int) -> None:
    """Leave F(T₂) − F(T₁) in `log_f`, with its partials, and mark the rows where it will do."""
    for j in range(count):
        i = np.uintp(ends.row[j])
        before = cumulative(m.cumulative, ends.lo_start[i], (ends.lo[i],))
        after = cumulative(m.cumulative, ends.hi_start[i], (ends.hi[i],))
        change = difference(after, before)
        early = before[7] * ends.lo_slope[i]
        late = after[7] * ends.hi_slope[i]
        rows.log_f[i], rows.d_v[i], rows.d_collapse[i], rows.d_w[i] = change[:4]
        rows.d_sv[i], rows.d_sn[i], rows.d_sw[i] = change[4:7]
        rows.d_time[i] = late - early
        rows.d_st[i] = late + early
        error = ends.error[i] + _ROUNDING * after[0]
        ends.direct[i] = not error < _TOLERANCE * (change[0] + rows.floor[i])


@step
def _tabulate(rows: Block, ends: Block, count: int) -> None:
    m = tables_at(rows.memory[0])
    leader = 0
    small = 0
    served = 0
    while small < _MOST_SMALL_CELLS:
        while leader < count and not ends.untried[np.uintp(leader)]:
            leader += 1
        if leader == count:
            break
        members = 0
        first = np.uintp(leader)
        for i in range(first & ~np.uintp(7), np.uintp(padded(count))):
            ends.member[i] = member = ends.untried[i] & same_cell(rows, i, rows, first)
            ends.untried[i] -= member
            members += member
        k = find_table(m, rows, leader)
        small = small + 1 if k < 0 and members < _LEAST_TRIALS else 0
        if k < 0 and (members >= _LEAST_TRIALS or served >= _MANY):
            k = new_table(m, rows, leader)
        if k >= 0:
            _look_up(m, rows, ends, _locate(m, k, ends, leader, members, rows))
            served += members


@step
def _others_directly(rows: Block, ends: Block, count: int) -> None:
    rest = new_rows()
    left = 0
    for i in range(count):
        ends.row[left] = i
        left += ends.direct[i]
    pass_on(rows, rest)
    for k in range(len(rows.inputs)):
        for j in range(padded(left)):
            rest.inputs[k, j] = rows.inputs[k, ends.row[j if j < left else 0]]
    start_average(rest, left, DENSITY)
    for j in range(left):
        rows.log_f[ends.row[j]] = rest.log_f[j]
        for k in range(len(rows.partials)):
            rows.partials[k, ends.row[j]] = rest.partials[k, j]


@step
def _onto_clock(rows: Block, ends: Block, count: int) -> None:
    for i in range(count):
        collapse = rows.collapse[i]
        early = gap_at(ends.lo[i] ** 2, collapse)
        late = gap_at(ends.hi[i] ** 2, collapse)
        ends.untried[i] &= late > _LEAST_GAP
        early = 1.0 / math.sqrt(early)
        late = 1.0 / math.sqrt(late)
        ends.lo[i] = ends.lo[i] * early
        ends.lo_slope[i] = ends.lo_slope[i] * early**3
        ends.hi[i] = ends.hi[i] * late
        ends.hi_slope[i] = ends.hi_slope[i] * late**3


@inline
def _most_undecided(clock: float, a: float, sn: float) -> float:
    """A bound on the share of paths still between the boundaries, whatever their drift and start.

    At precision λ it is (4/π)·exp(−b/λ), by Anderson's inequality. For any k, b/λ ≥ 2√(bk) − kλ,
    and the mean of exp(kλ) is at most 4ᵏ while k ≤ α/2.
    """
    b = 0.5 * (math.pi / a) ** 2 * clock
    k = 0.5 * b / larger(b * sn * sn, 1.0)
    return 4.0 / math.pi * exp(k * math.log(4.0) - 2.0 * math.sqrt(b * k))


@step
def _leave_to_guesses(rows: Block, ends: Block, count: int) -> None:
    """Just before the boundaries meet the direct rule is dearest, and only guesses are left."""
    for i in range(count):
        most = _most_undecided(ends.lo[i] ** 2, rows.a[i], rows.sn[i])
        matters = not most < _TOLERANCE * rows.floor[i]
        ends.untried[i] &= matters
        ends.direct[i] &= matters
        rows.log_f[i] = 0.0


@step
def _leave_out_sharp_pulses(rows: Block, ends: Block, count: int) -> None:
    for i in range(count):
        sharp = -rows.pulse[i] > rules.SHARP_PULSE * math.sqrt(rows.pulse_time[i])
        tall = -rows.pulse[i] > rules.TALL_PULSE * rows.a[i] * rows.w[i]
        ends.untried[i] &= not (sharp & tall)


@step
def _partial_in_a(rows: Block, count: int) -> None:
    """The table has no room for it. It follows from the others, as the unit of time is arbitrary.

    With times k times as long, a and a pulse grow by √k, v and sv fall by √k, and collapse and the
    density fall by k.
    """
    for i in range(count):
        times = 1.0 + rows.time[i] * rows.d_time[i] + rows.st[i] * rows.d_st[i]
        drifts = rows.v[i] * rows.d_v[i] + rows.sv[i] * rows.d_sv[i]
        rows.d_a[i] = drifts + 2.0 * (rows.collapse[i] * rows.d_collapse[i] - times)
    if rows.factor[0]:
        for i in range(count):
            rows.d_pulse[i] = rows.d_sn[i]
            rows.d_pulse_time[i] = rows.d_sw[i]
            rows.d_a[i] -= rows.pulse[i] * rows.d_sn[i] + 2.0 * rows.pulse_time[i] * rows.d_sw[i]
    for i in range(count):
        rows.d_a[i] /= rows.a[i]


@linked(ROWS, int)
def window_density(rows: Block, count: int) -> None:
    """`start_average` of the density, from tables. `floor` is st times what guesses add to it."""
    ends = _new_ends()
    needed = 0
    left = 0
    collapsing = 0
    for i in range(padded(count)):
        time = rows.time[i]
        st = rows.st[i]
        ends.direct[i] = wanted = (time == time) & (i < count)
        ends.untried[i] = wanted & (st > _NARROWEST * abs(time))
        needed = needed + wanted
        collapsing = collapsing + (rows.collapse[i] > 0.0)
        lo = math.sqrt(larger(time - 0.5 * st, rules.SHORTEST_TIME))
        hi = math.sqrt(time + 0.5 * st)
        shared = 0.5 / (lo * hi)
        ends.lo[i] = lo
        ends.hi[i] = hi
        ends.lo_slope[i] = shared * hi
        ends.hi_slope[i] = shared * lo
    if collapsing:
        _onto_clock(rows, ends, padded(count))
        _leave_to_guesses(rows, ends, padded(count))
    if rows.factor[0]:
        _leave_out_sharp_pulses(rows, ends, padded(count))
    _tabulate(rows, ends, count)
    for i in range(padded(count)):
        left += ends.direct[i]
    if left == needed:
        start_average(rows, count, DENSITY)
        return
    for i in range(padded(count)):
        mass = rows.log_f[i]
        st = rows.st[i]
        shared = 1.0 / (mass * st)
        inverse = shared * st
        inverse_st = shared * mass
        rows.log_f[i] = mass * inverse_st if mass > 1e-280 else 0.0
        rows.d_st[i] = 0.5 * rows.d_st[i] * inverse - inverse_st
        rows.d_time[i] *= inverse
        rows.d_v[i] *= inverse
        rows.d_collapse[i] *= inverse
        rows.d_w[i] *= inverse
        rows.d_sv[i] *= inverse
        rows.d_sn[i] *= inverse
        rows.d_sw[i] *= inverse
    _partial_in_a(rows, padded(count))
    for i in range(padded(count)):
        rows.log_f[i] = log(rows.log_f[i]) if rows.log_f[i] > 0.0 else LOG_ZERO
    if left:
        _others_directly(rows, ends, count)
