"""Multiply the densities without a pulse by what the pulse does to them.

The solver's ratio serves every v and sv. Those enter in closed form, by Girsanov's theorem: the
pulse m adds to the distance in C = (a·w + v·T)²/(2·T·q).
"""

import math

from ...compiled.elementary import larger, log, smaller
from ...compiled.jit import LANES, Block, Symbol, block_type, padded, record_at, scratch, step
from ...compiled.vectors import polynomials
from ..diffusion.clock import gap_at
from ..diffusion.passage import ROWS
from .rules import LEAST_RATIO, LOG_FIRST_TIME, NODES, STENCIL, STEP
from .solver import PANEL, SOLUTION, extend, mean_speed

_LAST_POSITION = NODES - STENCIL // 2 - 1e-9
_new_found = scratch(
    block_type(
        *("position", "moves", "inverse_gap"),
        *("ratio", "d_pulse", "d_pulse_time", "d_collapse", "d_z", "slope"),
    )
)
solution_at = record_at(SOLUTION)
_at_position = polynomials((STENCIL,), LANES)


@step
def _locate(s: Block, b: Block, f: Block, count: int) -> None:
    """Find each row among the nodes, and solve that far. Beyond the ends the ratio is constant."""
    least = s.first + STENCIL // 2 - 1.0
    latest = 0
    for i in range(count):
        f.inverse_gap[i] = 1.0 / gap_at(b.time[i], b.collapse[i])
        at = (log(b.time[i] * f.inverse_gap[i] / b.a[i] ** 2) - LOG_FIRST_TIME) * (1 / STEP)
        f.position[i] = smaller(larger(at if b.time[i] > 0.0 else 0.0, least), _LAST_POSITION)
        f.moves[i] = 1 / STEP if f.position[i] == at else 0.0
    for i in range(count):
        latest = max(latest, int(f.position[i]))
    if latest + STENCIL // 2 >= s.solved:
        extend(s, latest + STENCIL // 2 + 1)


@step
def _apply_ratio(b: Block, f: Block, count: int, sign: float) -> None:
    """The partials go from the solver's units, and its side, to those of the rows."""
    for i in range(count):
        ratio = f.ratio[i]
        root = math.sqrt(ratio * ratio + LEAST_RATIO**2)
        floored = 0.5 * (root + ratio) if ratio > 0.0 else 0.5 * LEAST_RATIO**2 / (root - ratio)
        b.log_f[i] += log(floored)
        f.ratio[i] = 1.0 / root  # the slope of that logarithm
    for i in range(count):
        a = b.a[i]
        inverse_a = 1.0 / b.a[i]
        time = b.time[i]
        share = f.ratio[i]
        by_log_clock = share * f.slope[i] * f.moves[i]
        b.d_pulse[i] = d_pulse = sign * share * f.d_pulse[i] * inverse_a
        b.d_pulse_time[i] = d_peak = share * f.d_pulse_time[i] * inverse_a**2
        d_collapse = share * f.d_collapse[i] * a * a
        by_log_a = 2.0 * (b.collapse[i] * d_collapse - b.pulse_time[i] * d_peak - by_log_clock)
        b.d_a[i] += (by_log_a - b.pulse[i] * d_pulse) * inverse_a
        b.d_time[i] += by_log_clock * f.inverse_gap[i] / time
        b.d_collapse[i] += d_collapse + by_log_clock * f.inverse_gap[i] * time
        b.d_w[i] += sign * share * f.d_z[i]


@step
def _apply_drift(b: Block, count: int) -> None:
    """With y = a·w + v·T and u = m/T, the pulse lowers log f by u·(y + m/2)/q."""
    for i in range(count):
        time = b.time[i]
        v = b.v[i]
        sv = b.sv[i]
        peak = b.pulse_time[i]
        unit = mean_speed(time, peak)
        inverse_q = 1.0 / (1.0 + sv * sv * time)
        rate = 1.0 / peak
        u = b.pulse[i] * unit
        y = b.a[i] * b.w[i] + v * time
        d_y = -u * inverse_q
        d_u = -(y + u * time) * inverse_q
        change = d_y * (y + 0.5 * u * time)
        b.log_f[i] += change
        b.d_time[i] += d_y * (v + 0.5 * u) - change * sv * sv * inverse_q - d_u * u * rate
        b.d_v[i] += d_y * time
        b.d_a[i] += d_y * b.w[i]
        b.d_w[i] += d_y * b.a[i]
        b.d_sv[i] -= 2.0 * change * sv * time * inverse_q
        b.d_pulse[i] += d_u * unit
        b.d_pulse_time[i] += d_u * u * (time * rate - 1.0) * rate


def _factor(b: Block, count: int, index: int) -> None:
    """`index` is the address of the rows' solution, plus their side of it."""
    side = index & 1
    f = _new_found()
    s = solution_at(index - side)
    _locate(s, b, f, padded(count))
    for i in range(padded(count)):
        node = int(f.position[i])
        values = _at_position(s.panels, (side * NODES + node) * PANEL, (f.position[i] - node,))
        f.ratio[i], f.d_pulse[i], f.d_pulse_time[i], f.d_collapse[i] = values[:4]
        f.d_z[i], f.slope[i] = values[4:6]
    _apply_ratio(b, f, padded(count), 1.0 - 2.0 * side)
    _apply_drift(b, padded(count))


FACTOR = Symbol(_factor, ROWS, int, int)
