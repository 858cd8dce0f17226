"""F, the distribution function of a cell's decision times, as a table in √T.

A cell is the trials that share all but their times and st. With collapse, T is read from the clock
of `clock.py`. Panels are added as slower trials ask for them. Each integrates the polynomial
through its nodes, and keeps a measure of its own error.
"""

import math

import numpy as np
from numpy.polynomial import legendre, polynomial

from ...compiled.elementary import exp, larger, smaller
from ...compiled.jit import BLOCK, Block, inline, linked, padded, scratch, step
from ...compiled.vectors import polynomials, product, store_row
from .clock import drift_on_clock, from_clock
from .passage import ROWS, new_rows, pass_on
from .start_average import cell_average
from .tables import CELL_COLUMNS, CELL_PANEL, CELLS, NODES, PANELS, POINTS, tables_at, to_powers
from .time_average import hastened, peak_time, useful_times

# Panel j ends at √T = √peak·exp(y/√Q), with y = _FIRST_EDGE + j·_STEP + j·(j − 1)·_WIDENING.
# A search on simulated cells found these the cheapest.
_FIRST_EDGE = -0.6
_STEP = 1.3
_WIDENING = 0.05
_NEGLIGIBLE_NODES = 5  # the earliest, which hold too little of F to need a finer rule for the start
_TO_INTEGRAL = np.ascontiguousarray(polynomial.polyint(to_powers(POINTS), lbnd=-1))
_LAST_TERMS = np.linalg.inv(legendre.legvander(POINTS, NODES - 1))[-2:].copy()

_new_values = scratch(np.dtype([("flat", np.float64, (BLOCK * CELL_COLUMNS,))], align=True))
cumulative = polynomials((NODES + 1,), CELL_COLUMNS)
_multiply = product(NODES, CELL_COLUMNS)


@inline
def same_cell(one: Block, i: int, other: Block, j: int | np.uintp) -> bool:
    """Whether row i of one block and row j of another can share a table."""
    first = (one.v[i] == other.v[j]) & (one.a[i] == other.a[j]) & (one.w[i] == other.w[j])
    spreads = (one.sv[i] == other.sv[j]) & (one.sn[i] == other.sn[j]) & (one.sw[i] == other.sw[j])
    pulses = (one.pulse[i] == other.pulse[j]) & (one.pulse_time[i] == other.pulse_time[j])
    return first & spreads & pulses & (one.collapse[i] == other.collapse[j])


@step
def find_table(tables: Block, rows: Block, i: int) -> int:
    """The table of a row's cell, or −1."""
    for table in range(min(tables.cells, CELLS)):
        if tables.v[table] == rows.v[i] and same_cell(tables, table, rows, i):
            return table
    return -1


@step
def new_table(tables: Block, rows: Block, i: int) -> int:
    """An empty table for a row's cell, in place of the oldest."""
    table: int = tables.cells % CELLS
    v = rows.v[i]
    a = rows.a[i]
    w = rows.w[i]
    sv = rows.sv[i]
    sn = rows.sn[i]
    sw = rows.sw[i]
    tables.v[table] = v
    tables.a[table] = a
    tables.w[table] = w
    tables.sv[table] = sv
    tables.sn[table] = sn
    tables.sw[table] = sw
    tables.collapse[table] = rows.collapse[i]
    tables.pulse[table] = rows.pulse[i]
    tables.pulse_time[table] = rows.pulse_time[i]
    v, sv = drift_on_clock(v, sv, a * w, rows.collapse[i])
    tables.cells += 1
    tables.panels[table] = 0
    edges = tables.edges[table * (PANELS + 1) :]
    peak, Q = peak_time(a * w, v, a, sv)
    root = math.sqrt(peak)
    scale = 1.0 / math.sqrt(Q)
    ends = _new_values().flat
    for j in range(padded(PANELS)):  # as whole vectors
        ends[j] = root * exp(scale * (_FIRST_EDGE + j * (_STEP + _WIDENING * (j - 1))))
    for j in range(PANELS):
        edges[j + 1] = ends[j]
    nearest = a * larger(w - 0.5 * sw, 0.01 * w)
    first = useful_times(peak_time(nearest, v, a, sv)[0], nearest, v, a, sv, sn * sn)[0]
    edges[0] = smaller(math.sqrt(first * hastened(nearest, rows.pulse[i])), 0.9 * edges[1])
    return table


@step
def _integrate(tables: Block, table: int, heights: Block, values: Block, first: int) -> None:
    """Add the panel whose nodes begin at row `first` of the values."""
    start = (table * PANELS + tables.panels[table]) * CELL_PANEL
    powers = tables.cumulative
    _multiply(_TO_INTEGRAL, values, first * CELL_COLUMNS, powers, start)
    for n in range(1, NODES + 1):  # the last column is the first one's slope
        index = np.uintp(start + n * CELL_COLUMNS)
        powers[index - np.uintp(1)] = n * powers[index]
    if tables.panels[table]:
        before = cumulative(powers, start - CELL_PANEL, (1.0,))
        for column in range(CELL_COLUMNS - 1):
            powers[start + column] += before[column]
    # The two highest Legendre coefficients of the integrand measure the panel's error.
    last = 0.0
    second_last = 0.0
    for j in range(NODES):
        second_last += _LAST_TERMS[0, j] * heights[j]
        last += _LAST_TERMS[1, j] * heights[j]
    tables.roughness[table * (PANELS + 1) + tables.panels[table]] = abs(last) + abs(second_last)
    tables.panels[table] += 1


@linked(ROWS, int, int)
def extend(rows: Block, table: int, panels: int) -> None:
    """Make a table in the rows' memory that many panels long."""
    tables = tables_at(rows.memory[0])
    nodes = new_rows()
    values = _new_values()
    done = tables.panels[table]
    count = NODES * (panels - done)
    heights = nodes.height  # first dT/du on the panel's [−1, 1], and then that times the density
    base = table * (PANELS + 1)
    for panel in range(panels - done):
        edge = base + done + panel
        times = nodes.time[panel * NODES :]
        slopes = heights[panel * NODES :]
        least = tables.edges[edge]
        half = 0.5 * (tables.edges[edge + 1] - tables.edges[edge])
        tables.inverse_half[edge] = 1.0 / half
        for j in range(NODES):
            root = least + half * (1.0 + POINTS[j])
            times[j] = root * root
            slopes[j] = 2.0 * half * root
    for i in range(count, padded(count)):
        nodes.time[i] = nodes.time[0]
        heights[i] = 0.0
    pass_on(rows, nodes)
    v = tables.v[table]
    a = tables.a[table]
    w = tables.w[table]
    sv = tables.sv[table]
    sn = tables.sn[table]
    sw = tables.sw[table]
    collapse = tables.collapse[table]
    pulse = tables.pulse[table]
    pulse_time = tables.pulse_time[table]
    for i in range(padded(count)):
        nodes.v[i] = v
        nodes.a[i] = a
        nodes.w[i] = w
        nodes.st[i] = 0.0
        nodes.sv[i] = sv
        nodes.sn[i] = sn
        nodes.sw[i] = sw
        nodes.collapse[i] = collapse
        nodes.pulse[i] = pulse
        nodes.pulse_time[i] = pulse_time
    if collapse:
        for i in range(padded(count)):
            nodes.time[i], slope = from_clock(nodes.time[i], collapse)
            heights[i] *= slope
    negligible = 0 if done else _NEGLIGIBLE_NODES
    cell_average(nodes, count, negligible)
    for i in range(padded(count)):
        heights[i] *= exp(nodes.log_f[i])
    if rows.factor[0]:
        for i in range(padded(count)):
            nodes.d_sn_or_pulse[i] = nodes.d_pulse[i]
            nodes.d_sw_or_pulse_time[i] = nodes.d_pulse_time[i]
    for i in range(count):
        f = heights[i]
        columns = (
            f,
            f * nodes.d_v[i],
            f * nodes.d_collapse[i],
            f * nodes.d_w[i],
            f * nodes.d_sv[i],
            f * nodes.d_sn_or_pulse[i],
            f * nodes.d_sw_or_pulse_time[i],
            0.0,  # `_integrate` puts the slope here
        )
        store_row(values.flat, CELL_COLUMNS * i, columns)
    if not done:
        before_first_edge = smaller(tables.edges[base] * tables.inverse_half[base], 1.0)
        tables.left_out[table] = heights[0] * before_first_edge
    for row in range(0, count, NODES):
        _integrate(tables, table, heights[row:], values.flat, row)
