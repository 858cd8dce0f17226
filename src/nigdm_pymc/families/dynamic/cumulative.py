"""The density with `st`, from a table of `likelihood/windows.py` for each cell where that will do.

A cell is the rows of one solution that share their side, v and sv.
"""

import math

from ...compiled.elementary import exp, larger, log, smaller
from ...compiled.jit import LANES, Block, inline, linked, padded, record_at, step
from ...compiled.lanes import load, store
from ...likelihood import windows
from ...likelihood.block import DENSITY, LOG_ZERO
from ...likelihood.windows import COLUMNS, PANELS, with_input
from .density import ROWS, in_last_lane, log_density, new_rows
from .grid import LAST_POSITION, space_of, time_at
from .integrals import integrate_row
from .solution import CUMULATIVE, DISTANCE, SIDE, place_of, solution_at
from .solver import extend

# The free path's exponent at the boundary falls until about the density's peak. The table begins
# where it is _RISE above that, and each panel is longer than the last by a factor that is a
# _SHARE of that rise's own, on a log scale.
_AT_PEAK = 2.0
_RISE = 16.0
_SHARE = 0.36
_LEAST_FACTOR = 1.1
_MOST_FACTOR = 1.6
# A panel whose roughness is this share of the mass has a wrong sum, which the later ones inherit.
_UNRESOLVED = 3e-3
_SIZE = CUMULATIVE.itemsize
_table_at = record_at(CUMULATIVE)


@inline
def _solution_of(rows: Block) -> Block:
    return solution_at(rows.solution[0])


@inline
def _table_of(rows: Block, number: int) -> Block:
    return _table_at(_solution_of(rows).cumulative.ctypes.data + number * _SIZE)


@step
def _exponent(rows: Block, i: int, node: int) -> tuple[float, float]:
    """With √T at that node."""
    s = _solution_of(rows)
    if node >= s.solved:
        extend(s, node + LANES // 2)
    time = time_at(node * space_of(s.resolution).step, s.closing)[0]
    miss = s.table[place_of(node) + DISTANCE + rows.side[i] * SIDE] - rows.v[i] * time
    return miss * miss / (2.0 * time * (1.0 + rows.sv[i] ** 2 * time)), math.sqrt(time)


@step
def _set_edges(rows: Block, i: int, number: int) -> None:
    last = int(0.5 * LAST_POSITION / space_of(_solution_of(rows).resolution).step)
    node = 1
    least, peak = _exponent(rows, i, node)
    while least > _AT_PEAK and node < last:
        exponent, root = _exponent(rows, i, node + 1)
        if not exponent < least:
            break
        node += 1
        least = exponent
        peak = root
    while node and _exponent(rows, i, node)[0] < least + _RISE:
        node -= 1
    edge = _exponent(rows, i, node)[1] if node else 0.25 * peak
    factor = smaller(larger((peak / edge) ** _SHARE, _LEAST_FACTOR), _MOST_FACTOR)
    table = _table_of(rows, number)
    for j in range(PANELS + 1):
        table.edges[j] = edge
        edge *= factor


@linked(ROWS, int, int, int)
def _extend_table(rows: Block, row: int, number: int, panels: int) -> None:
    table = _table_of(rows, number)
    nodes = new_rows()
    columns = windows.new_columns()
    count = windows.place_nodes(table, panels, nodes.time, nodes.floor)  # which gets dT/du
    nodes.solution[0] = rows.solution[0]
    for i in range(padded(count)):
        nodes.v[i] = rows.v[row]
        nodes.sv[i] = rows.sv[row]
        nodes.side[i] = rows.side[row]
    log_density(nodes, count)
    windows.as_columns(nodes.partials, columns, padded(count))
    for i in range(padded(count)):
        nodes.floor[i] *= exp(nodes.log_f[i])
    for k in range(COLUMNS):
        for i in range(padded(count)):
            columns.inputs[k, i] *= nodes.floor[i]
    windows.add_panels(table, 0, columns, count)
    for panel in range(max(table.panels, 1), panels):
        before = table.roughness[panel - 1]
        if before > _UNRESOLVED * table.so_far[0]:
            table.roughness[panel] = larger(table.roughness[panel], before)


_tabulate = windows.tabulator(_solution_of, _table_of, _set_edges, _extend_table)


@linked(ROWS, int)
def window_density(rows: Block, count: int) -> None:
    """The result of every row."""
    ends = windows.new_ends()
    masses = windows.new_vectors().flat
    columns = windows.new_columns()
    for i in range(padded(count)):
        windows.set_ends(ends, i, rows.time[i], rows.st[i], i < count)
        ends.key[i] = with_input(with_input(rows.v[i], rows.sv[i]), rows.side[i])
    if _tabulate(rows, ends, count, masses, 1):
        windows.as_columns(masses, columns, padded(count))
        for i in range(padded(count)):
            ends.direct[i] &= not windows.is_accurate(ends, i, columns.inputs[0, i], rows.floor[i])
        for i in range(padded(count)):
            density, inverse, d_time, d_st = windows.mean_density(ends, columns, i, rows.st[i])
            rows.log_f[i] = log(density) if density > 0.0 else LOG_ZERO
            rows.d_st[i] = d_st
            ends.inverse_mass[i] = inverse
            ends.early[i] = d_time
        for i in range(count):
            partials = ends.inverse_mass[i] * load(masses, LANES * i)
            store(rows.partials, LANES * i, in_last_lane(partials, ends.early[i]))
    for i in range(count):
        if ends.direct[i]:
            integrate_row(rows, i, DENSITY)
