"""The race's density with `st`, from the tables of `likelihood/windows.py` where they will do.

A cell is the trials with one winner and the same accumulators. Its table has a column for the
density, and then one for each partial in an accumulator's input that is wanted.
"""

import math
from collections.abc import Callable

import numpy as np

from ...compiled.elementary import exp, larger, log, smaller
from ...compiled.jit import LANES, Block, inline, padded, record_at, scratch, step
from ...likelihood import windows
from ...likelihood.block import DENSITY, MEMORY, MOST_OWN_INPUTS
from ...likelihood.lapses import guess_of
from ...likelihood.windows import CELLS, COLUMNS, GROUP, PANELS
from ..diffusion.time_average import negligible_exponent
from .adaptive_window import FIRST
from .race_block import EACH, new_trials

type Race = Callable[[Block, int, int, int], None]  # of (block, count, side, accumulators)

_EACH = len(EACH)
_V, _A, _SV, _OWN = range(_EACH)
_MOST_GROUPS = math.ceil(MOST_OWN_INPUTS / COLUMNS)
# The first panel ends where the fastest accumulator is this far from its peak, in log-density.
# Panel j then spans _STEP + j·_WIDENING times the least spread of any one's log time.
_FIRST_EDGE = 4.5
_STEP = 1.6
_WIDENING = 0.3
_BY_START = 1.25  # a ballistic accumulator's start usually widens that spread by at least so much
_MARGIN = 4.0  # on the bound of the error, which can be too low where a large sn makes a slow rise

_TABLE = windows.table_type(_MOST_GROUPS)
_SIZE = _TABLE.itemsize
_TABLES = np.dtype(
    [("cells", np.int64), ("unused", np.int64, (LANES - 1,)), ("keys", float, (CELLS,))]
)
_OFFSET = _TABLES.itemsize  # the tables follow
assert _OFFSET + CELLS * _SIZE <= 8 * MEMORY
_tables_at = record_at(_TABLES)
_table_at = record_at(_TABLE)
_new_masses = scratch(np.dtype([("flat", float, (_MOST_GROUPS * GROUP,))], align=True))


@inline
def _tables_of(b: Block) -> Block:
    return _tables_at(b.memory[0])


@inline
def _table_of(b: Block, number: int) -> Block:
    return _table_at(b.memory[0] + _OFFSET + number * _SIZE)


@inline
def _groups(b: Block) -> int:
    columns = 1
    for k in range(FIRST, FIRST + _EACH * b.responses[0]):
        columns += b.wanted[k] > 0.0
    return (columns + COLUMNS - 1) // COLUMNS


@inline
def _time_of_rise(b: Block, i: int, k: int, noise: float, far: float) -> float:
    """When accumulator k's density has yet to rise by about `far`, in log units.

    That is the first root of (a − v·T)² = 2·far·(noise·T + sv²·T²), with a noise of 1 or 0.
    """
    first = FIRST + _EACH * k
    a = b.inputs[first + _A, i]
    reach = a * larger(b.inputs[first + _V, i], 0.0)
    squares = noise * (far + 2.0 * reach) + 2.0 * (a * b.inputs[first + _SV, i]) ** 2
    return float(a * a / (reach + far * noise + math.sqrt(far * squares)))


@inline
def _spread(b: Block, i: int, k: int, noise: float) -> float:
    """About the SD of the log of accumulator k's time."""
    first = FIRST + _EACH * k
    v = larger(b.inputs[first + _V, i], 0.0)
    sv = b.inputs[first + _SV, i]
    by_drift = sv / (v + sv) if sv > 0.0 else 0.0
    by_noise = noise / (1.0 + b.inputs[first + _A, i] * v)
    return math.sqrt(by_noise + by_drift**2) * (1.0 if noise else _BY_START)


@step
def _set_edges(table: Block, b: Block, i: int, accumulators: int, noise: float) -> None:
    """No panel is much wider than the sharpest accumulator, so none can hide a peak."""
    winner = int(b.response[i]) - 1 if b.response[i] > 0.0 else 1
    sn = noise * b.inputs[FIRST + _EACH * winner + _OWN, i]
    first = _time_of_rise(b, i, winner, noise, negligible_exponent(0.0, sn * sn))
    far = _FIRST_EDGE * (1.0 + 3.0 * sn * sn)  # a varying noise makes the rise begin sooner
    rise = math.inf
    spread = math.inf
    for k in range(accumulators):
        rise = smaller(_time_of_rise(b, i, k, noise, far), rise)
        spread = smaller(_spread(b, i, k, noise), spread)
    table.edges[0] = math.sqrt(first)
    root = math.sqrt(larger(rise, first * exp(spread)))
    for j in range(PANELS):
        table.edges[j + 1] = root * exp(0.5 * spread * j * (_STEP + 0.5 * _WIDENING * (j - 1)))


@step
def _load_nodes(table: Block, b: Block, i: int, nodes: Block, panels: int, inputs: int) -> int:
    """Give the new nodes the inputs of row i, and count them."""
    count = windows.place_nodes(table, panels, nodes.rt, nodes.node_slope)
    response = b.response[i]
    for j in range(padded(count)):
        nodes.t[j] = 0.0
        nodes.valid[j] = 1.0
        nodes.response[j] = response
    for k in range(np.uintp(FIRST), np.uintp(inputs)):
        value = b.inputs[k, i]
        for j in range(padded(count)):
            nodes.inputs[k, j] = value
    return count


@step
def _add_nodes(table: Block, b: Block, nodes: Block, count: int) -> None:
    """An input that is out of range makes the table NaN, which leaves it to the direct rule."""
    columns = windows.new_columns()
    for j in range(padded(count)):
        nodes.height[j] = nodes.node_slope[j] * exp(nodes.log_f[j]) if nodes.valid[j] else math.nan
        columns.inputs[0, j] = nodes.height[j]
    for column in range(1, LANES):
        for j in range(padded(count)):
            columns.inputs[column, j] = 0.0
    group = 0
    column = 1
    for k in range(FIRST, FIRST + _EACH * b.responses[0]):
        if not b.wanted[k]:
            continue
        if column == COLUMNS:
            windows.add_panels(table, group, columns, count)
            group += 1
            column = 0
        for j in range(padded(count)):
            columns.inputs[np.uintp(column), j] = nodes.height[j] * nodes.partials[np.uintp(k), j]
        column += 1
    windows.add_panels(table, group, columns, count)


@step
def _set_ends(b: Block, ends: Block, count: int, inputs: int) -> None:
    for i in range(padded(count)):
        time = b.rt[i] - b.t[i]
        windows.set_ends(ends, i, time, b.st[i], i < count)
        ends.untried[i] &= b.valid[i] > 0.0
        ends.key[i] = b.response[i]
    for k in range(np.uintp(FIRST), np.uintp(inputs)):
        for i in range(padded(count)):
            ends.key[i] = windows.with_input(ends.key[i], b.inputs[k, i])


@step
def _store(b: Block, ends: Block, masses: Block, count: int, accumulators: int) -> None:
    """Give every row the table's results, and mark those for which they will not do."""
    columns = windows.new_columns()
    windows.as_columns(masses, columns, count)
    for i in range(count):
        guess, _, _ = guess_of(b.rt[i], b.lapse_max[i], DENSITY, accumulators)
        floor = b.st[i] * b.lapse[i] * guess
        ends.error[i] *= _MARGIN
        ends.direct[i] &= not windows.is_accurate(ends, i, columns.inputs[0, i], floor)
    for i in range(count):
        density, ends.inverse_mass[i], b.d_rt[i], b.d_st[i] = windows.mean_density(
            ends, columns, i, b.st[i]
        )
        b.log_f[i] = density
    for i in range(count):
        b.log_f[i] = log(b.log_f[i]) if b.log_f[i] > 0.0 else -math.inf
    taken = 1
    for k in range(np.uintp(FIRST), np.uintp(FIRST + _EACH * accumulators)):
        if not b.wanted[k]:
            for i in range(count):
                b.partials[k, i] = 0.0
            continue
        group, column = divmod(taken, COLUMNS)
        if column == 0:
            windows.as_columns(masses[group * GROUP :], columns, count)
        for i in range(count):
            b.partials[k, i] = columns.inputs[np.uintp(column), i] * ends.inverse_mass[i]
        taken += 1


def tabulator(race: Race, noise: float) -> Callable[[Block, Block, int, int], int]:
    """The step for one kind of accumulator, which has a `noise` of 1 if it diffuses, or else 0."""

    @step
    def set_edges(b: Block, i: int, number: int) -> None:
        _set_edges(_table_of(b, number), b, i, b.responses[0], noise)

    @step
    def extend(b: Block, i: int, number: int, panels: int) -> None:
        accumulators = b.responses[0]
        table = _table_of(b, number)
        nodes = new_trials()
        count = _load_nodes(table, b, i, nodes, panels, FIRST + _EACH * accumulators)
        race(nodes, padded(count), DENSITY, accumulators)
        _add_nodes(table, b, nodes, count)

    look_up = windows.tabulator(_tables_of, _table_of, set_edges, extend)

    @step
    def tabulate(b: Block, ends: Block, count: int, accumulators: int) -> int:
        """Count the rows that had a table. If there are any, `ends.direct` marks what is left."""
        masses = _new_masses().flat
        _set_ends(b, ends, count, FIRST + _EACH * accumulators)
        served = look_up(b, ends, count, masses, _groups(b))
        if served:
            _store(b, ends, masses, padded(count), accumulators)
        return served

    return tabulate
