"""The density with `st` as [F(T₂) − F(T₁)]/st, from the cumulative table of each trial's cell.

A trial goes by the direct rule if its cell is small, or if the table's error might be too large a
share of its likelihood. So the step between the two routes is never more than that share.
"""

import math

import numpy as np

from ..compiled.elementary import larger, log, smaller
from ..compiled.jit import Block, block_type, inline, linked, padded, scratch, step
from ..likelihood.block import DENSITY, LOG_ZERO
from . import rules
from .cumulative_table import cumulative, extend, find_table, new_table, same_cell
from .passage import ROWS, new_rows
from .start_average import start_average
from .tables import CELL_PANEL, PANELS, tables_at

_TOLERANCE = 1e-4  # of the bound on the error, which is at least twice the error itself
# With P the first Legendre polynomial that a panel lacks, the largest of ∫ P beside that of P
_INTEGRATED = 0.02
_ROUNDING = 1e-13
_NARROWEST = 1e-3  # of st as a share of the time, below which the difference cancels
# A smaller cell gets a table only among many trials that have one, to spare a call of the rule.
_LEAST_TRIALS, _MANY, _MOST_SMALL_CELLS = 4, 16, 4

# The square roots of both ends, and their slopes
_new_ends = scratch(
    block_type("lo", "hi", "lo_slope", "hi_slope", integers=("row", "untried", "member", "direct"))
)


@inline
def _panel(m: Block, first: int, root: float) -> int:
    """The place in `edges` at which the panel of a root begins."""
    edge = first
    while edge < first + PANELS and root > m.edges[np.uintp(edge + 1)]:
        edge += 1
    return edge


@inline
def _at(m: Block, k: int, edge: int, root: float) -> tuple[tuple[float, ...], float]:
    """F and its partials, and du/d√T."""
    place = np.uintp(edge)
    u = (root - m.edges[place]) * m.inverse_half[place] - 1.0
    return cumulative(m.cumulative, (edge - k) * CELL_PANEL, (u,)), m.inverse_half[place]


@step
def _look_up(m: Block, k: int, rows: Block, ends: Block, leader: int, members: int) -> None:
    """Leave F(T₂) − F(T₁) in `log_f`, with its partials, and mark the rows where it will do."""
    base, row = k * (PANELS + 1), leader - 1
    least = m.edges[base]
    for _ in range(members):
        row += 1
        while not ends.member[np.uintp(row)]:
            row += 1
        i = np.uintp(row)
        lo, hi = ends.lo[i], larger(ends.hi[i], least)
        last = _panel(m, base, hi)
        if last - base >= m.panels[k]:
            if last - base == PANELS:
                continue
            extend(m, k, last - base + 1, rows.memory[0])
        after, late = _at(m, k, last, hi)
        roughness, late = m.roughness[np.uintp(last)], after[7] * late * ends.hi_slope[i]
        if lo > least:
            first = _panel(m, base, lo)
            before, early = _at(m, k, first, lo)
            reach = smaller(0.5 * (hi - lo) * early, _INTEGRATED)
            error = (roughness + m.roughness[np.uintp(first)]) * reach
            early *= before[7] * ends.lo_slope[i]
        else:
            before, early = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0), 0.0
            error, late = roughness * _INTEGRATED + m.left_out[k], late if hi > least else 0.0
        rows.log_f[i] = mass = after[0] - before[0]
        rows.d_v[i], rows.d_a[i] = after[1] - before[1], after[2] - before[2]
        rows.d_w[i], rows.d_sv[i] = after[3] - before[3], after[4] - before[4]
        rows.d_sn[i], rows.d_sw[i] = after[5] - before[5], after[6] - before[6]
        rows.d_time[i], rows.d_st[i] = late - early, late + early
        ends.direct[i] = not error + _ROUNDING * after[0] < _TOLERANCE * (mass + rows.floor[i])


@step
def _tabulate(rows: Block, ends: Block, count: int) -> None:
    m, leader, small, served = tables_at(rows.memory[0]), 0, 0, 0
    while small < _MOST_SMALL_CELLS:
        while leader < count and not ends.untried[np.uintp(leader)]:
            leader += 1
        if leader == count:
            break
        members, first = 0, np.uintp(leader)
        for i in range(first & ~np.uintp(7), np.uintp(padded(count))):
            ends.member[i] = member = ends.untried[i] & same_cell(rows, i, rows, first)
            ends.untried[i] -= member
            members += member
        k = find_table(m, rows, leader)
        small = small + 1 if k < 0 and members < _LEAST_TRIALS else 0
        if k < 0 and (members >= _LEAST_TRIALS or served >= _MANY):
            k = new_table(m, rows, leader)
        if k >= 0:
            _look_up(m, k, rows, ends, leader, members)
            served += members


@step
def _others_directly(rows: Block, ends: Block, count: int) -> None:
    rest, left = new_rows(), 0
    for i in range(count):
        ends.row[left] = i
        left += ends.direct[i]
    rest.memory[0] = rows.memory[0]
    for k in range(len(rows.inputs)):
        for j in range(padded(left)):
            rest.inputs[k, j] = rows.inputs[k, ends.row[j if j < left else 0]]
    start_average(rest, left, DENSITY)
    for j in range(left):
        rows.log_f[ends.row[j]] = rest.log_f[j]
        for k in range(len(rows.partials)):
            rows.partials[k, ends.row[j]] = rest.partials[k, j]


@linked(ROWS, int)
def window_density(rows: Block, count: int) -> None:
    """`start_average` of the density, from tables. `floor` is st times what guesses add to it."""
    ends, needed, left = _new_ends(), 0, 0
    for i in range(padded(count)):
        time, st = rows.time[i], rows.st[i]
        ends.direct[i] = wanted = (time == time) & (i < count)
        ends.untried[i] = wanted & (st > _NARROWEST * abs(time))
        needed += wanted
        lo, hi = math.sqrt(larger(time - 0.5 * st, rules.SHORTEST_TIME)), math.sqrt(time + 0.5 * st)
        shared = 0.5 / (lo * hi)
        ends.lo[i], ends.hi[i], ends.lo_slope[i], ends.hi_slope[i] = lo, hi, shared * hi, shared * lo
    _tabulate(rows, ends, count)
    for i in range(padded(count)):
        left += ends.direct[i]
    if left == needed:
        start_average(rows, count, DENSITY)
        return
    for i in range(padded(count)):
        mass, st = rows.log_f[i], rows.st[i]
        shared = 1.0 / (mass * st)
        inverse, inverse_st = shared * st, shared * mass
        rows.log_f[i] = mass * inverse_st if mass > 1e-280 else 0.0
        rows.d_st[i] = 0.5 * rows.d_st[i] * inverse - inverse_st
        rows.d_time[i] *= inverse
        rows.d_v[i] *= inverse
        rows.d_a[i] *= inverse
        rows.d_w[i] *= inverse
        rows.d_sv[i] *= inverse
        rows.d_sn[i] *= inverse
        rows.d_sw[i] *= inverse
    for i in range(padded(count)):
        rows.log_f[i] = log(rows.log_f[i]) if rows.log_f[i] > 0.0 else LOG_ZERO
    if left:
        _others_directly(rows, ends, count)
