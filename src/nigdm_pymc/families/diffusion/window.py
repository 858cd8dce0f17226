"""The density with `st` as [F(T₂) − F(T₁)]/st, from the cumulative table of each trial's cell.

A trial goes by the direct rule if its cell is small, or if the table's error might be too large a
share of its likelihood. So the step between the two routes is never more than that share.
"""

import math

import numpy as np

from ...compiled.elementary import exp, larger, log, smaller
from ...compiled.jit import LANES, Block, block_type, inline, linked, padded, scratch, step
from ...compiled.vectors import difference
from ...likelihood.block import DENSITY, LOG_ZERO, with_aliases
from . import rules
from .clock import gap_at
from .cumulative_table import cumulative, extend, find_table, new_table, same_cell
from .passage import ROWS, new_rows, pass_on
from .start_average import start_average
from .tables import CELL_COLUMNS, CELL_PANEL, PANELS, tables_at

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
_SLOPE = CELL_COLUMNS - 1  # the column of a table that has the slope of F
_LEAST_MASS = 1e-280  # a smaller one counts as 0, since its reciprocal could overflow

# The two ends of each row's window, as √T and its slope in T. A row is `untried` until its cell has
# been looked for, a `member` of the cell in hand, and `direct` while it needs the direct rule.
_ENDS = block_type(
    *("lo_root", "hi_root", "lo_root_slope", "hi_root_slope", "error"),
    integers=("row", "untried", "member", "direct", "lo_start", "hi_start"),
)
# Once an end is found in a table, its position in its panel and the slope of that replace them.
_new_ends = scratch(
    with_aliases(
        _ENDS,
        lo_position="lo_root",
        hi_position="hi_root",
        lo_position_slope="lo_root_slope",
        hi_position_slope="hi_root_slope",
    )
)


@inline
def _panel(tables: Block, base: int, edge: int, root: float) -> int:
    """The index in `edges` at which the panel of a root begins, searched for from `edge`."""
    while edge < base + PANELS and root > tables.edges[np.uintp(edge + 1)]:
        edge += 1
    while edge > base and root <= tables.edges[np.uintp(edge)]:
        edge -= 1
    return edge


@step
def _locate(tables: Block, table: int, ends: Block, leader: int, members: int, rows: Block) -> int:
    """Find both ends of each member in the table, and list the rows whose ends it reaches."""
    base = table * (PANELS + 1)
    row = leader - 1
    found = 0
    least = tables.edges[base]
    first = base
    last = base
    for _ in range(members):
        row += 1
        while not ends.member[np.uintp(row)]:
            row += 1
        i = np.uintp(row)
        lo = larger(ends.lo_root[i], least)
        hi = larger(ends.hi_root[i], least)
        last = _panel(tables, base, last, hi)
        if last - base >= tables.panels[table]:
            if last - base == PANELS:
                continue
            extend(rows, table, last - base + 1)
        first = _panel(tables, base, first, lo)
        early = tables.inverse_half[np.uintp(first)]
        late = tables.inverse_half[np.uintp(last)]
        ends.lo_position[i] = (lo - tables.edges[np.uintp(first)]) * early - 1.0
        ends.hi_position[i] = (hi - tables.edges[np.uintp(last)]) * late - 1.0
        ends.lo_position_slope[i] = ends.lo_root_slope[i] * (early if lo > least else 0.0)
        ends.hi_position_slope[i] = ends.hi_root_slope[i] * (late if hi > least else 0.0)
        ends.lo_start[i] = (first - table) * CELL_PANEL
        ends.hi_start[i] = (last - table) * CELL_PANEL
        roughness = tables.roughness[np.uintp(last)]
        if lo > least:
            reach = smaller(0.5 * (hi - lo) * early, _INTEGRATED)
            ends.error[i] = (roughness + tables.roughness[np.uintp(first)]) * reach
        else:
            ends.error[i] = roughness * _INTEGRATED + tables.left_out[table]
        ends.row[np.uintp(found)] = row
        found += 1
    return found


@step
def _look_up(tables: Block, rows: Block, ends: Block, count: int) -> None:
    """Set `mass` to F(T₂) − F(T₁), with its partials, and mark the rows where it will do."""
    for j in range(count):
        i = np.uintp(ends.row[j])
        before = cumulative(tables.cumulative, ends.lo_start[i], (ends.lo_position[i],))
        after = cumulative(tables.cumulative, ends.hi_start[i], (ends.hi_position[i],))
        mass, in_v, in_collapse, in_w, in_sv, in_sn, in_sw, _ = difference(after, before)
        early_density = before[_SLOPE] * ends.lo_position_slope[i]
        late_density = after[_SLOPE] * ends.hi_position_slope[i]
        rows.mass[i] = mass
        rows.mass_v[i] = in_v
        rows.mass_collapse[i] = in_collapse
        rows.mass_w[i] = in_w
        rows.mass_sv[i] = in_sv
        rows.mass_sn_or_pulse[i] = in_sn
        rows.mass_sw_or_pulse_time[i] = in_sw
        rows.mass_time[i] = late_density - early_density
        rows.end_densities[i] = late_density + early_density
        error = ends.error[i] + _ROUNDING * after[0]
        ends.direct[i] = not error < _TOLERANCE * (mass + rows.floor[i])


@step
def _tabulate(rows: Block, ends: Block, count: int) -> None:
    """Serve one cell after another, each led by the first untried row, until many are small."""
    tables = tables_at(rows.memory[0])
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
        vector_start = first & ~np.uintp(LANES - 1)
        for i in range(vector_start, np.uintp(padded(count))):
            member = ends.untried[i] & same_cell(rows, i, rows, first)
            ends.member[i] = member
            ends.untried[i] -= member
            members += member
        table = find_table(tables, rows, leader)
        small = small + 1 if table < 0 and members < _LEAST_TRIALS else 0
        if table < 0 and (members >= _LEAST_TRIALS or served >= _MANY):
            table = new_table(tables, rows, leader)
        if table >= 0:
            reached = _locate(tables, table, ends, leader, members, rows)
            _look_up(tables, rows, ends, reached)
            served += members


@step
def _others_directly(rows: Block, ends: Block, count: int) -> None:
    """Gather the rows that no table served, and give them the direct rule's results."""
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
    """Move both ends to the clock: √T is divided by √gap, and its slope by gap^(3/2)."""
    for i in range(count):
        collapse = rows.collapse[i]
        early_gap = gap_at(ends.lo_root[i] ** 2, collapse)
        late_gap = gap_at(ends.hi_root[i] ** 2, collapse)
        ends.untried[i] &= late_gap > _LEAST_GAP
        early = 1.0 / math.sqrt(early_gap)
        late = 1.0 / math.sqrt(late_gap)
        ends.lo_root[i] *= early
        ends.lo_root_slope[i] *= early**3
        ends.hi_root[i] *= late
        ends.hi_root_slope[i] *= late**3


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
        most = _most_undecided(ends.lo_root[i] ** 2, rows.a[i], rows.sn[i])
        matters = not most < _TOLERANCE * rows.floor[i]
        ends.untried[i] &= matters
        ends.direct[i] &= matters
        rows.mass[i] = 0.0


@step
def _leave_out_sharp_pulses(rows: Block, ends: Block, count: int) -> None:
    """Such a pulse gives the density a narrow peak, which a table would miss."""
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
            d_pulse = rows.d_sn_or_pulse[i]
            d_pulse_time = rows.d_sw_or_pulse_time[i]
            rows.d_pulse[i] = d_pulse
            rows.d_pulse_time[i] = d_pulse_time
            rows.d_a[i] -= rows.pulse[i] * d_pulse + 2.0 * rows.pulse_time[i] * d_pulse_time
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
        wanted = (not math.isnan(time)) & (i < count)
        ends.direct[i] = wanted
        ends.untried[i] = wanted & (st > _NARROWEST * abs(time))
        needed += wanted
        collapsing += rows.collapse[i] > 0.0
        lo = math.sqrt(larger(time - 0.5 * st, rules.SHORTEST_TIME))
        hi = math.sqrt(time + 0.5 * st)
        shared = 0.5 / (lo * hi)
        ends.lo_root[i] = lo
        ends.hi_root[i] = hi
        ends.lo_root_slope[i] = shared * hi
        ends.hi_root_slope[i] = shared * lo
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
        mass = rows.mass[i]
        st = rows.st[i]
        shared = 1.0 / (mass * st)  # one division serves both reciprocals
        inverse = shared * st
        inverse_st = shared * mass
        rows.density[i] = mass * inverse_st if mass > _LEAST_MASS else 0.0
        rows.d_st[i] = 0.5 * rows.end_densities[i] * inverse - inverse_st
        rows.d_time[i] = rows.mass_time[i] * inverse
        rows.d_v[i] = rows.mass_v[i] * inverse
        rows.d_collapse[i] = rows.mass_collapse[i] * inverse
        rows.d_w[i] = rows.mass_w[i] * inverse
        rows.d_sv[i] = rows.mass_sv[i] * inverse
        rows.d_sn_or_pulse[i] = rows.mass_sn_or_pulse[i] * inverse
        rows.d_sw_or_pulse_time[i] = rows.mass_sw_or_pulse_time[i] * inverse
    _partial_in_a(rows, padded(count))
    for i in range(padded(count)):
        rows.log_f[i] = log(rows.density[i]) if rows.density[i] > 0.0 else LOG_ZERO
    if left:
        _others_directly(rows, ends, count)
