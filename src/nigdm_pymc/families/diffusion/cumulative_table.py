"""F, the distribution function of a cell's decision times, as a table of `likelihood/windows.py`.

With collapse, T is read from the clock of `clock.py`.
"""

import math

from ...compiled.elementary import exp, larger, smaller
from ...compiled.jit import Block, inline, linked, padded, record_at, step
from ...likelihood import windows
from ...likelihood.windows import PANELS, with_input
from .clock import drift_on_clock, from_clock
from .passage import ROWS, new_rows, pass_on
from .start_average import cell_average
from .tables import CUMULATIVE, TABLES, tables_at
from .time_average import peak_time, useful_times

# Panel j ends at √T = √peak·exp(y/√Q), with y = _FIRST_EDGE + j·_STEP + j·(j − 1)·_WIDENING.
# A search on simulated cells found these the cheapest.
_FIRST_EDGE = -1.1
_STEP = 1.28
_WIDENING = 0.02
_NEGLIGIBLE_NODES = 5  # the earliest, which hold too little of F to need a finer rule for the start
_OFFSET = dict(TABLES.fields or {})["cumulative"][1]
_SIZE = CUMULATIVE.itemsize
_table_at = record_at(CUMULATIVE)


@inline
def _tables_of(rows: Block) -> Block:
    return tables_at(rows.memory[0])


@inline
def _table_of(rows: Block, number: int) -> Block:
    return _table_at(rows.memory[0] + _OFFSET + number * _SIZE)


@inline
def key_of(rows: Block, i: int) -> float:
    key = with_input(with_input(rows.v[i], rows.a[i]), rows.w[i])
    key = with_input(with_input(with_input(key, rows.sv[i]), rows.sn[i]), rows.sw[i])
    return with_input(key, rows.collapse[i])


@step
def _set_edges(rows: Block, i: int, number: int) -> None:
    table = _table_of(rows, number)
    a = rows.a[i]
    w = rows.w[i]
    v, sv = drift_on_clock(rows.v[i], rows.sv[i], a * w, rows.collapse[i])
    peak, Q = peak_time(a * w, v, a, sv)
    root = math.sqrt(peak)
    scale = 1.0 / math.sqrt(Q)
    ends = windows.new_vectors().flat
    for j in range(padded(PANELS)):  # as whole vectors
        ends[j] = root * exp(scale * (_FIRST_EDGE + j * (_STEP + _WIDENING * (j - 1))))
    for j in range(PANELS):
        table.edges[j + 1] = ends[j]
    nearest = a * larger(w - 0.5 * rows.sw[i], 0.01 * w)
    earliest_peak = peak_time(nearest, v, a, sv)[0] if rows.sw[i] else peak
    first = useful_times(earliest_peak, nearest, v, a, sv, rows.sn[i] ** 2)[0]
    table.edges[0] = smaller(math.sqrt(first), 0.9 * ends[0])


@linked(ROWS, int, int, int)
def _extend(rows: Block, row: int, number: int, panels: int) -> None:
    """Make the table of a row's cell that many panels long."""
    table = _table_of(rows, number)
    nodes = new_rows()
    columns = windows.new_columns()
    count = windows.place_nodes(table, panels, nodes.time, nodes.node_slope)
    pass_on(rows, nodes)
    v = rows.v[row]
    a = rows.a[row]
    w = rows.w[row]
    sv = rows.sv[row]
    sn = rows.sn[row]
    sw = rows.sw[row]
    collapse = rows.collapse[row]
    for i in range(padded(count)):
        nodes.v[i] = v
        nodes.a[i] = a
        nodes.w[i] = w
        nodes.st[i] = 0.0
        nodes.sv[i] = sv
        nodes.sn[i] = sn
        nodes.sw[i] = sw
        nodes.collapse[i] = collapse
    if collapse:
        for i in range(padded(count)):
            nodes.time[i], slope = from_clock(nodes.time[i], collapse)
            nodes.node_slope[i] *= slope
    cell_average(nodes, count, 0 if table.panels else _NEGLIGIBLE_NODES)
    for i in range(padded(count)):
        f = nodes.node_slope[i] * exp(nodes.log_f[i])
        columns.inputs[0, i] = f
        columns.inputs[1, i] = f * nodes.d_v[i]
        columns.inputs[2, i] = f * nodes.d_collapse[i]
        columns.inputs[3, i] = f * nodes.d_w[i]
        columns.inputs[4, i] = f * nodes.d_sv[i]
        columns.inputs[5, i] = f * nodes.d_sn[i]
        columns.inputs[6, i] = f * nodes.d_sw[i]
        columns.inputs[7, i] = 0.0
    windows.add_panels(table, 0, columns, count)


tabulate = windows.tabulator(_tables_of, _table_of, _set_edges, _extend)
