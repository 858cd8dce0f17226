"""Multiply the densities without a pulse by what the pulse does to them.

The solver's ratio serves every v and sv. Those enter in closed form, by Girsanov's theorem: the
pulse m adds to the distance in C = (a·w + v·T)²/(2·T·q).
"""

import math

from ...compiled.elementary import larger, log, smaller
from ...compiled.jit import LANES, Block, Symbol, block_type, padded, record_at, scratch, step
from ...compiled.vectors import polynomials
from ...likelihood.block import with_aliases
from ..diffusion.clock import gap_at
from ..diffusion.passage import ROWS
from .solver import PANEL, SOLUTION, extend, mean_speed, sign_of
from .solver_grid import LEAST_RATIO, LOG_FIRST_TIME, NODES, STENCIL, STEP

_LAST_POSITION = NODES - STENCIL // 2 - 1e-9
# What each row finds in the solution. `moves` is the slope of `position` in the log of the clock.
_FOUND = block_type(
    *("position", "moves", "inverse_gap"),
    *("ratio", "d_pulse", "d_pulse_time", "d_collapse", "d_z", "slope"),
)
_new_found = scratch(with_aliases(_FOUND, d_ratio="ratio"))
solution_at = record_at(SOLUTION)
_at_position = polynomials((STENCIL,), LANES)


@step
def _locate(solution: Block, rows: Block, found: Block, count: int) -> None:
    """Find each row among the nodes, and solve that far. Beyond the ends the ratio is constant."""
    least = solution.first + STENCIL // 2 - 1.0
    latest = 0
    for i in range(count):
        found.inverse_gap[i] = 1.0 / gap_at(rows.time[i], rows.collapse[i])
        log_clock = log(rows.time[i] * found.inverse_gap[i] / rows.a[i] ** 2)
        at = (log_clock - LOG_FIRST_TIME) * (1 / STEP)
        defined = at if rows.time[i] > 0.0 else 0.0
        found.position[i] = smaller(larger(defined, least), _LAST_POSITION)
        found.moves[i] = 1 / STEP if found.position[i] == at else 0.0
    for i in range(count):
        latest = max(latest, int(found.position[i]))
    if latest + STENCIL // 2 >= solution.solved:
        extend(solution, latest + STENCIL // 2 + 1)


@step
def _apply_ratio(rows: Block, found: Block, count: int, sign: float) -> None:
    """Add the log of the floored ratio, (ratio + √(ratio² + LEAST_RATIO²))/2, to `log_f`.

    The partials go from the solver's units, and its side, to those of the rows.
    """
    for i in range(count):
        ratio = found.ratio[i]
        root = math.sqrt(ratio * ratio + LEAST_RATIO**2)
        floored = 0.5 * (root + ratio) if ratio > 0.0 else 0.5 * LEAST_RATIO**2 / (root - ratio)
        rows.log_f[i] += log(floored)
        found.d_ratio[i] = 1.0 / root
    for i in range(count):
        a = rows.a[i]
        inverse_a = 1.0 / rows.a[i]
        time = rows.time[i]
        d_ratio = found.d_ratio[i]
        d_log_clock = d_ratio * found.slope[i] * found.moves[i]
        d_pulse = sign * d_ratio * found.d_pulse[i] * inverse_a
        rows.d_pulse[i] = d_pulse
        d_peak = d_ratio * found.d_pulse_time[i] * inverse_a**2
        rows.d_pulse_time[i] = d_peak
        d_collapse = d_ratio * found.d_collapse[i] * a * a
        d_log_a = 2.0 * (rows.collapse[i] * d_collapse - rows.pulse_time[i] * d_peak - d_log_clock)
        rows.d_a[i] += (d_log_a - rows.pulse[i] * d_pulse) * inverse_a
        rows.d_time[i] += d_log_clock * found.inverse_gap[i] / time
        rows.d_collapse[i] += d_collapse + d_log_clock * found.inverse_gap[i] * time
        rows.d_w[i] += sign * d_ratio * found.d_z[i]


@step
def _apply_drift(rows: Block, count: int) -> None:
    """With y = a·w + v·T and u = m/T, the pulse lowers log f by u·(y + m/2)/q."""
    for i in range(count):
        time = rows.time[i]
        v = rows.v[i]
        sv = rows.sv[i]
        peak = rows.pulse_time[i]
        unit = mean_speed(time, peak)
        inverse_q = 1.0 / (1.0 + sv * sv * time)
        rate = 1.0 / peak
        u = rows.pulse[i] * unit
        y = rows.a[i] * rows.w[i] + v * time
        d_y = -u * inverse_q
        d_u = -(y + u * time) * inverse_q
        change = d_y * (y + 0.5 * u * time)
        rows.log_f[i] += change
        rows.d_time[i] += d_y * (v + 0.5 * u) - change * sv * sv * inverse_q - d_u * u * rate
        rows.d_v[i] += d_y * time
        rows.d_a[i] += d_y * rows.w[i]
        rows.d_w[i] += d_y * rows.a[i]
        rows.d_sv[i] -= 2.0 * change * sv * time * inverse_q
        rows.d_pulse[i] += d_u * unit
        rows.d_pulse_time[i] += d_u * u * (time * rate - 1.0) * rate


def _factor(rows: Block, count: int, address_and_side: int) -> None:
    """The last argument is the address of the rows' solution, which is even, plus their side."""
    side = address_and_side & 1
    found = _new_found()
    solution = solution_at(address_and_side - side)
    _locate(solution, rows, found, padded(count))
    for i in range(padded(count)):
        node = int(found.position[i])
        start = (side * NODES + node) * PANEL
        values = _at_position(solution.panels, start, (found.position[i] - node,))
        found.ratio[i], found.d_pulse[i], found.d_pulse_time[i], found.d_collapse[i] = values[:4]
        found.d_z[i], found.slope[i] = values[4:6]
    _apply_ratio(rows, found, padded(count), sign_of(side))
    _apply_drift(rows, padded(count))


FACTOR = Symbol(_factor, ROWS, int, int)
