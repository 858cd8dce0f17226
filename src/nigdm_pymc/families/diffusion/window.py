"""The density with `st`, from the cumulative table of each trial's cell where that will do."""

import math

from ...compiled.elementary import exp, larger, log
from ...compiled.jit import Block, inline, linked, padded, step
from ...likelihood import windows
from ...likelihood.block import DENSITY, LOG_ZERO
from .clock import gap_at
from .cumulative_table import key_of, tabulate
from .passage import ROWS, new_rows, pass_on
from .start_average import start_average

_LEAST_GAP = 0.02  # past this the clock runs so fast that it would magnify the error of a slope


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
        matters = not most < windows.TOLERANCE * rows.floor[i]
        ends.untried[i] &= matters
        ends.direct[i] &= matters


@step
def _partial_in_a(rows: Block, count: int) -> None:
    """The table has no room for it. It follows from the others, as the unit of time is arbitrary.

    With times k times as long, a grows by √k, v and sv fall by √k, and collapse and the density
    fall by k.
    """
    for i in range(count):
        times = 1.0 + rows.time[i] * rows.d_time[i] + rows.st[i] * rows.d_st[i]
        drifts = rows.v[i] * rows.d_v[i] + rows.sv[i] * rows.d_sv[i]
        rows.d_a[i] = drifts + 2.0 * (rows.collapse[i] * rows.d_collapse[i] - times)
    for i in range(count):
        rows.d_a[i] /= rows.a[i]


@linked(ROWS, int)
def window_density(rows: Block, count: int) -> None:
    """`start_average` of the density, from tables. `floor` is st times what guesses add to it."""
    ends = windows.new_ends()
    masses = windows.new_vectors().flat
    columns = windows.new_columns()
    collapsing = 0
    for i in range(padded(count)):
        time = rows.time[i]
        windows.set_ends(ends, i, time, rows.st[i], (not math.isnan(time)) & (i < count))
        collapsing += rows.collapse[i] > 0.0
    for i in range(padded(count)):
        ends.key[i] = key_of(rows, i)
    if collapsing:
        _onto_clock(rows, ends, padded(count))
        _leave_to_guesses(rows, ends, padded(count))
    if not (tabulate(rows, ends, count, masses, 1) or collapsing):
        start_average(rows, count, DENSITY)
        return
    windows.as_columns(masses, columns, padded(count))
    left = 0
    for i in range(padded(count)):
        ends.direct[i] &= not windows.is_accurate(ends, i, columns.inputs[0, i], rows.floor[i])
        left += ends.direct[i]
    for i in range(padded(count)):
        density, inverse, d_time, d_st = windows.mean_density(ends, columns, i, rows.st[i])
        rows.density[i] = density
        rows.d_time[i] = d_time
        rows.d_st[i] = d_st
        rows.d_v[i] = columns.inputs[1, i] * inverse
        rows.d_collapse[i] = columns.inputs[2, i] * inverse
        rows.d_w[i] = columns.inputs[3, i] * inverse
        rows.d_sv[i] = columns.inputs[4, i] * inverse
        rows.d_sn[i] = columns.inputs[5, i] * inverse
        rows.d_sw[i] = columns.inputs[6, i] * inverse
    _partial_in_a(rows, padded(count))
    for i in range(padded(count)):
        rows.log_f[i] = log(rows.density[i]) if rows.density[i] > 0.0 else LOG_ZERO
    if left:
        _others_directly(rows, ends, count)
