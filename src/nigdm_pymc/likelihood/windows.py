"""Compiled: a density's integral over the window that `st` allows, as F(T₂) − F(T₁).

A cell is the trials that share all but their times and st. Its F is a table in √T, with a column
for each partial. The table is made of panels, which are added as slower trials ask for them. Each
integrates the polynomial through its nodes, and keeps a measure of its own error.

A process says where the panels end, and what the density is at their nodes. A trial goes by the
process's direct rule if its cell is small, or if the table's error might be too large a share of
its likelihood. So the step between the two routes is never more than that share.
"""

import math
from collections.abc import Callable

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.polynomial import legendre

from ..compiled.elementary import larger, smaller
from ..compiled.jit import BLOCK, LANES, ROW, Block, block_type, inline, padded, scratch, step
from ..compiled.vectors import antiderivatives, difference, polynomials, store_row, transposer
from ..support.arrays import Floats
from .block import with_aliases

NODES = 12
POINTS = legendre.leggauss(NODES)[0]
PANELS = 10
CELLS = 16  # whose tables are kept
# The columns come in groups of one vector. The last of each is the slope of its first.
COLUMNS = LANES - 1
GROUP = BLOCK * LANES  # the numbers in a group's columns, for a whole block
LEAST_CELL = 8
TOLERANCE = 1e-4  # of the bound on the error, which is at least twice the error itself
_LEAST_MASS = 1e-280  # a smaller one counts as 0, since its reciprocal could overflow
_PANEL = (NODES + 1) * LANES
# With P the first Legendre polynomial that a panel lacks, the largest of ∫ P beside that of P
_INTEGRATED = 0.02
_ROUNDING = 1e-13
_NARROWEST = 1e-3  # of st as a share of the time, below which the difference cancels
_EARLIEST = 1e-60
# A smaller cell gets a table only among many trials that have one, to spare a call of the rule.
_MANY = 16
_MOST_SMALL_CELLS = 4  # in a row, after which a block is taken to have no others


def to_powers(points: Floats) -> Floats:
    """The matrix from a polynomial's values at these points to its coefficients."""
    return np.ascontiguousarray(np.linalg.inv(np.vander(points, increasing=True)))


def table_type(groups: int) -> np.dtype[np.void]:
    """`left_out` is about F at the first edge, where it is taken as 0."""
    return np.dtype(
        [
            ("powers", np.float64, (groups * PANELS * _PANEL,)),
            ("so_far", np.float64, (groups * LANES,)),  # F at the last edge yet
            ("edges", np.float64, (PANELS + 1,)),
            ("inverse_half", np.float64, (PANELS,)),  # these two take √T to a panel's [−1, 1]
            ("offset", np.float64, (PANELS,)),
            ("roughness", np.float64, (PANELS,)),
            ("left_out", np.float64),
            ("panels", np.int64),
            ("unused", np.int64, (-(4 * PANELS + 3) % LANES,)),  # so that tables are whole vectors
        ],
        align=True,
    )


# The two ends of each row's window, as √T and its slope in T. A row is `untried` until its cell has
# been looked for, a `member` of the cell in hand, and `direct` while it needs the direct rule.
# `early` is F's slope in √T at the first end, and `error` the bound on the error of the difference.
# The second line of fields, and the panels, hold only for the cell in hand.
_ENDS = block_type(
    *("lo_root", "hi_root", "lo_root_slope", "hi_root_slope", "key", "early", "error"),
    *("lo_scale", "lo_roughness", "hi_roughness"),
    integers=("untried", "member", "direct", "lo_panel", "hi_panel"),
)
# Once all cells are done, `row` lists the rows that are left to the direct rule.
new_ends = scratch(with_aliases(_ENDS, inverse_mass="key", row="lo_panel"))
# One group of columns, with a field for each, or a vector for each row
new_columns = scratch(block_type(inputs=[f"column_{k}" for k in range(LANES)]))
new_vectors = scratch(np.dtype([("flat", np.float64, (GROUP,))], align=True))

_to_columns = transposer(LANES, ROW)
_to_vectors = transposer(ROW, LANES)
_cumulative = polynomials((NODES + 1,), LANES)
# The two highest Legendre coefficients of the integrand measure a panel's error.
_LAST_TERMS = np.linalg.inv(legendre.legvander(POINTS, NODES - 1))[-2:].astype(float)
_integrate = antiderivatives(to_powers(POINTS), _LAST_TERMS)


@inline
def with_input(key: float, value: float) -> float:
    """A cell's key, with one more input. Cells that differ by over rounding get different keys."""
    return 1.1557273497909217 * key + value  # π/e, which no round numbers cancel


@inline
def set_ends(ends: Block, i: int, time: float, st: float, wanted: bool) -> None:
    """`time` is the middle of the row's window."""
    ends.direct[i] = wanted
    ends.untried[i] = wanted & (st > _NARROWEST * abs(time))
    ends.error[i] = math.inf
    lo = math.sqrt(larger(time - 0.5 * st, _EARLIEST))
    hi = math.sqrt(larger(time + 0.5 * st, _EARLIEST))
    shared = 0.5 / (lo * hi)
    ends.lo_root[i] = lo
    ends.hi_root[i] = hi
    ends.lo_root_slope[i] = shared * hi
    ends.hi_root_slope[i] = shared * lo


@inline
def _vector_start(row: int) -> np.uintp:
    return np.uintp(row) & ~np.uintp(LANES - 1)


@step
def _next_cell(ends: Block, leader: int, count: int) -> tuple[int, int, int]:
    """Mark the members of the first untried row's cell, from `leader` on.

    Give that row, which is `count` if there is none, the end of the members, and their number.
    """
    while leader < count and not ends.untried[np.uintp(leader)]:
        leader += 1
    if leader == count:
        return count, count, 0
    key = ends.key[np.uintp(leader)]
    members = 0
    last = 0
    for i in range(_vector_start(leader), np.uintp(padded(count))):
        member = ends.untried[i] & (ends.key[i] == key)
        ends.member[i] = member
        ends.untried[i] -= member
        members += member
        last = max(last, member * np.int64(i))
    ends.untried[np.uintp(leader)] = 0  # even if its key is NaN
    return leader, last + 1, members


@inline
def _find_table(tables: Block, key: float) -> int:
    """The number of a cell's table, or −1."""
    found = -1
    for number in range(min(tables.cells, CELLS)):
        found = number if tables.keys[number] == key else found
    return found


@step
def _find_panels(table: Block, ends: Block, leader: int, end: int) -> int:
    """Find both ends of each member, and say how many panels they need.

    Those that lie beyond the last edge are no longer members.
    """
    edges = to_fixed_tuple(table.edges, PANELS)
    last_edge = table.edges[PANELS]
    most = 0
    for i in range(_vector_start(leader), np.uintp(padded(end))):
        lo = ends.lo_root[i]
        hi = ends.hi_root[i]
        member = ends.member[i] & (hi <= last_edge)
        first = 0
        last = 0
        for j in range(1, PANELS):
            first += lo > edges[j]
            last += hi > edges[j]
        ends.member[i] = member
        ends.lo_panel[i] = first
        ends.hi_panel[i] = last
        most = max(most, member * (last + 1))
    least = edges[0]
    for i in range(_vector_start(leader), np.uintp(padded(end))):  # F is flat before its first edge
        if ends.member[i] & (ends.lo_root[i] < least):
            ends.lo_root[i] = least
            ends.lo_root_slope[i] = 0.0
        if ends.member[i] & (ends.hi_root[i] < least):
            ends.hi_root[i] = least
            ends.hi_root_slope[i] = 0.0
    return most


@step
def place_nodes(table: Block, panels: int, times: Floats, slopes: Floats) -> int:
    """Count the nodes that make a table that long, and give each its T and dT/du on [−1, 1]."""
    count = 0
    for panel in range(table.panels, panels):
        least = table.edges[panel]
        half = 0.5 * (table.edges[panel + 1] - least)
        table.inverse_half[panel] = 1.0 / half
        table.offset[panel] = -least * table.inverse_half[panel] - 1.0
        for j in range(NODES):
            root = least + half * (1.0 + POINTS[j])
            times[np.uintp(count + j)] = root * root
            slopes[np.uintp(count + j)] = 2.0 * half * root
        count += NODES
    for i in range(count, padded(count)):
        times[i] = times[0]
        slopes[i] = 0.0
    return count


@step
def add_panels(table: Block, group: int, columns: Block, count: int) -> None:
    """Integrate one group of columns at the new nodes. Each is an integrand times dT/du."""
    values = new_vectors().flat
    for row in range(0, padded(count), LANES):
        _to_vectors(columns.inputs, row, values, row * LANES)
    so_far = table.so_far[group * LANES :]
    panel = table.panels
    if group == 0 and panel == 0:
        table.left_out = values[0] * smaller(table.edges[0] * table.inverse_half[0], 1.0)
    for row in range(0, count, NODES):
        place = (group * PANELS + panel) * _PANEL
        second_last, last = _integrate(
            values, row * LANES, table.powers, place, so_far, table.inverse_half[panel]
        )
        if group == 0:
            table.roughness[panel] = abs(last) + abs(second_last)
        panel += 1


@step
def _look_up(table: Block, group: int, ends: Block, leader: int, end: int, masses: Floats) -> None:
    """Give each member a vector in `masses`: that group's columns at T₂, less those at T₁."""
    powers = table.powers[group * PANELS * _PANEL :]
    for i in range(np.uintp(leader), np.uintp(end)):
        if not ends.member[i]:
            continue
        first = np.uintp(ends.lo_panel[i])
        last = np.uintp(ends.hi_panel[i])
        lo = ends.lo_root[i] * table.inverse_half[first] + table.offset[first]
        hi = ends.hi_root[i] * table.inverse_half[last] + table.offset[last]
        before = _cumulative(powers, ends.lo_panel[i] * _PANEL, (lo,))
        after = _cumulative(powers, ends.hi_panel[i] * _PANEL, (hi,))
        store_row(masses, LANES * np.int64(i), difference(after, before))
        if group == 0:
            ends.early[i] = before[COLUMNS]
            ends.lo_scale[i] = table.inverse_half[first]
            ends.lo_roughness[i] = table.roughness[first]
            ends.hi_roughness[i] = table.roughness[last]


@step
def _bound_errors(table: Block, ends: Block, leader: int, end: int) -> None:
    least = table.edges[0]
    left_out = table.left_out
    rounding = _ROUNDING * table.so_far[0] + _LEAST_MASS / TOLERANCE
    for i in range(_vector_start(leader), np.uintp(padded(end))):
        lo = ends.lo_root[i]
        length = (ends.hi_root[i] - lo) * ends.lo_scale[i]  # on a panel's [−1, 1]
        within = (ends.hi_roughness[i] + ends.lo_roughness[i]) * smaller(0.5 * length, _INTEGRATED)
        from_start = ends.hi_roughness[i] * smaller(length, _INTEGRATED) + left_out
        if ends.member[i]:
            ends.error[i] = rounding + (within if lo > least else from_start)


def tabulator(
    tables_of: Callable[[Block], Block],
    table_of: Callable[[Block, int], Block],
    set_edges: Callable[[Block, int, int], None],
    extend: Callable[[Block, int, int, int], None],
) -> Callable[[Block, Block, int, Floats, int], int]:
    """The step that serves a block of rows, from a process's compiled parts, which take those rows.

    `tables_of` gives a record that has CELLS `keys` and counts the `cells` that were begun, and
    `table_of` the table with a number. `set_edges` also takes a row of the cell and that number.
    So does `extend`, and then how many panels the table needs.
    """

    @step
    def tabulate(rows: Block, ends: Block, count: int, masses: Floats, groups: int) -> int:
        """Fill `masses`, with GROUP numbers for each group, and count the rows that had a table."""
        tables = tables_of(rows)
        for k in range(groups * GROUP):
            masses[k] = 0.0
        leader = 0
        small = 0
        served = 0
        while small < _MOST_SMALL_CELLS:
            leader, end, members = _next_cell(ends, leader, count)
            if leader == count:
                break
            number = _find_table(tables, ends.key[leader])
            is_new = number < 0
            if members == 0 or (is_new and members < LEAST_CELL and served < _MANY):
                small += 1
                continue
            if is_new:  # it takes the place of the oldest
                number = tables.cells % CELLS
                tables.cells += 1
                tables.keys[number] = ends.key[leader]
            table = table_of(rows, number)
            if is_new:
                table.panels = 0
                for k in range(groups * LANES):
                    table.so_far[k] = 0.0
                set_edges(rows, leader, number)
            panels = _find_panels(table, ends, leader, end)
            if panels > table.panels:
                extend(rows, leader, number, panels)
                table.panels = panels
            for group in range(groups):
                _look_up(table, group, ends, leader, end, masses[group * GROUP :])
            _bound_errors(table, ends, leader, end)
            small = 0
            served += members
        return served

    return tabulate


@inline
def as_columns(masses: Floats, columns: Block, count: int) -> None:
    for row in range(0, count, LANES):
        _to_columns(masses, row * LANES, columns.inputs, row)


@inline
def mean_density(
    ends: Block, columns: Block, i: int, st: float
) -> tuple[float, float, float, float]:
    """From the first group: the mean density, 1/mass, and the partials of its log in T and st."""
    mass = columns.inputs[0, i]
    early = ends.early[i] * ends.lo_root_slope[i]
    late = (ends.early[i] + columns.inputs[COLUMNS, i]) * ends.hi_root_slope[i]
    shared = 1.0 / (mass * st)  # one division serves both reciprocals
    inverse = shared * st
    inverse_st = shared * mass
    density = mass * inverse_st if mass > _LEAST_MASS else 0.0
    return density, inverse, (late - early) * inverse, 0.5 * (late + early) * inverse - inverse_st


@inline
def is_accurate(ends: Block, i: int, mass: float, floor: float) -> bool:
    """`floor` is st times what guesses add to the row's density."""
    return bool(ends.error[i] < TOLERANCE * (mass + floor))
