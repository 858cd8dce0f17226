"""What a pulse does to the density, from two Volterra equations, with its partials.

With M the pulse, w the start's distance from a boundary and S the sum over images, that boundary's
density without drift is exp(−(w + M)²/(2·T))·S(w)·ratio/√(2π·T³). The solver finds the ratio,
which is 1 without a pulse. `graph.py` is the definition, and this is its fast twin.

Side 0 is the lower boundary and side 1 the upper. Arrays with an axis of COLUMNS hold a value, and
then its partials in pulse, pulse_time, collapse and z.
"""

import math

import numpy as np

from ...compiled.elementary import exp, smaller
from ...compiled.jit import LANES, Block, block_type, inline, padded, scratch, step
from ...compiled.vectors import dot, product
from ..diffusion.shape import new_shape, wiener_shape
from .rules import (
    ELAPSED,
    FIRST_LATE_NODE,
    LARGEST_EXPONENT,
    LOG_FIRST_TIME,
    NODES,
    OWN_WEIGHT,
    STENCIL,
    STEP,
    TIMES,
    TO_POWERS,
    WEIGHTS,
)

COLUMNS = 5
_Z = 4
_SLOPE = 5
PANEL = STENCIL * LANES
_ROOM = NODES + LANES
_ROOT_TWO_PI = math.sqrt(2 * math.pi)
# The ratio is constant before this share of the pulse's time, and of the squared distance.
_BEFORE_PULSE = 1 / 50
_BEFORE_PASSAGE = 1 / 80
_NEGLIGIBLE = 30.0  # an exponent, past which an early density adds nothing to later ones

SOLUTION = np.dtype(
    [
        # For each side and interval, the powers of a polynomial in each column, and of its slope
        ("panels", np.float64, (2 * NODES * PANEL,)),
        ("ratio", np.float64, (2 * NODES * LANES,)),
        ("density", np.float64, (2, COLUMNS, _ROOM)),
        *((name, np.float64, (COLUMNS, _ROOM)) for name in ("mean", "speed", "bend")),
        *((name, np.float64) for name in ("pulse", "pulse_time", "collapse", "z")),
        *((name, np.int64) for name in ("first", "first_felt", "solved")),
    ],
    align=True,
)
_new_terms = scratch(
    block_type(
        *("elapsed", "inverse", "weight", "distance", "offset", "scale", "images", "d_images"),
        *("own", "other", "by_mean", "by_speed", "term"),
    )
)
_new_starts = scratch(
    np.dtype([(name, np.float64, (2, NODES)) for name in ("free", "d_free", "plain", "d_plain")])
)
_to_powers = product(STENCIL, LANES)


@inline
def mean_speed(time: float, pulse_time: float) -> float:
    """A pulse of height 1, divided by the time."""
    return exp(1.0 - time / pulse_time) / pulse_time


@inline
def position(time: float) -> float:
    """Where a time lies among the nodes."""
    return (math.log(time) - LOG_FIRST_TIME) / STEP


@step
def begin(s: Block, pulse: float, pulse_time: float, collapse: float, z: float) -> None:
    """Make an empty solution."""
    s.pulse = pulse
    s.pulse_time = pulse_time
    s.collapse = collapse
    s.z = z
    early = smaller(_BEFORE_PULSE * pulse_time, _BEFORE_PASSAGE * smaller(z, 1.0 - z) ** 2)
    first = smaller(position(early) - STENCIL // 2, NODES - STENCIL)
    s.first = s.first_felt = s.solved = int(first) if first > 0.0 else 0
    for i in range(_ROOM):  # whole vectors are read, though with weights of 0
        for k in range(COLUMNS):
            s.density[0, k, i] = 0.0
            s.density[1, k, i] = 0.0
            s.mean[k, i] = 0.0


@step
def _trace_pulse(s: Block, first: int, last: int) -> None:
    """The pulse on the clock, which is u times the clock, and its first two derivatives."""
    height = s.pulse
    peak = s.pulse_time
    collapse = s.collapse
    for i in range(first, last):
        gap = 1.0 / (1.0 + collapse * TIMES[i])
        time = TIMES[i] * gap
        x = time / peak
        unit = mean_speed(time, peak)
        cube = gap**3 / peak
        u = height * unit
        for k, part in enumerate((u, unit, u * (x - 1.0) / peak, u * time * x, 0.0)):
            s.mean[k, i] = part * TIMES[i]
            s.speed[k, i] = part * (1.0 - x * gap)
            s.bend[k, i] = part * cube * (x - 2.0)
        s.speed[2, i] += u * x * gap / peak
        s.speed[3, i] += 2.0 * u * time * x * gap
        s.bend[2, i] -= u * cube * (2.0 * x - 2.0) / peak
        s.bend[3, i] += u * cube * time * (6.0 - 4.0 * x)


@step
def _sum_images(t: Block, count: int) -> None:
    """S and its slope at any `offset`, each to be multiplied by exp(`scale`).

    Times exp(−offset²/(2·elapsed)), S is odd and has a period of 2.
    """
    shape = new_shape()
    for j in range(count):
        t.term[j] = t.offset[j] - 2.0 * np.floor(0.5 * t.offset[j] + 0.5)
        shape.x[j] = 0.5 * t.inverse[j]
        shape.w[j] = abs(t.term[j])
    wiener_shape(shape, count)
    for j in range(count):
        y = t.offset[j]
        reduced = t.term[j]
        unit = math.sqrt(shape.unit[j])
        t.scale[j] = shape.log_scale[j] + shape.x[j] * (y * y - reduced * reduced)
        t.images[j] = shape.total[j] * (unit if reduced > 0.0 else -unit)
        t.d_images[j] = shape.d_w[j] * unit + (y - reduced) * t.inverse[j] * t.images[j]


@step
def _from_start(s: Block, starts: Block, t: Block, side: int, first: int, last: int) -> None:
    """S from the start: as it is, and as the tangents to the boundaries at each node see it."""
    sign = 1.0 - 2.0 * side
    count = last - first
    w = 1.0 - s.z if side else s.z
    for j in range(padded(count)):
        t.inverse[j] = 1.0 / TIMES[min(first + j, last - 1)]
        t.offset[j] = w
    _sum_images(t, padded(count))
    for j in range(count):
        i = first + j
        starts.plain[side, i] = exp(t.scale[j]) * t.images[j]
        starts.d_plain[side, i] = t.d_images[j] / t.images[j]
        t.offset[j] = w + sign * (s.mean[0, i] - TIMES[i] * s.speed[0, i])
        starts.free[side, i] = t.offset[j]
        starts.d_free[side, i] = 1.0
    if last > FIRST_LATE_NODE:
        _sum_images(t, padded(count))
    for i in range(max(first, FIRST_LATE_NODE), last):
        scale = exp(t.scale[i - first])
        starts.free[side, i] = scale * t.images[i - first]
        starts.d_free[side, i] = scale * t.d_images[i - first]


@step
def _add_boundary(s: Block, t: Block, i: int, side: int, source: int, count: int) -> None:
    """The kernel from one boundary's earlier nodes to node i of a side, left in `other`.

    Its partials in the pulse's rise and in its speed, times the density, are added to `by_mean`
    and `by_speed`.
    """
    sign = 1.0 - 2.0 * side
    across = 0.0 if side == source else 1.0
    first = np.uintp(s.first_felt)
    mean = s.mean[0, i]
    speed = s.speed[0, i]
    for j in range(np.uintp(count)):
        t.distance[j] = across + sign * (mean - s.mean[0, first + j])
        t.images[j] = t.offset[j] = t.distance[j] - sign * speed * t.elapsed[j]
        t.scale[j] = 0.0
        t.d_images[j] = 1.0
    if i >= FIRST_LATE_NODE:
        _sum_images(t, count)
    for j in range(count):
        t.scale[j] = exp(t.scale[j] - 0.5 * t.distance[j] ** 2 * t.inverse[j])
    for j in range(np.uintp(count)):
        kernel = t.scale[j] * t.images[j]
        slope = t.scale[j] * t.d_images[j]
        density = sign * s.density[source, 0, first + j]
        t.by_mean[j] += density * (slope - kernel * t.distance[j] * t.inverse[j])
        t.by_speed[j] -= density * slope * t.elapsed[j]
        t.other[j] = kernel


@step
def _absorbed(s: Block, t: Block, i: int, side: int, k: int, count: int) -> float:
    """Column k of the sum over the paths that had ended before node i."""
    first = np.uintp(s.first_felt)
    moves = 1.0 if k else 0.0
    mean = s.mean[k, i]
    speed = s.speed[k, i]
    for j in range(np.uintp(count)):
        at = first + j
        term = t.own[j] * s.density[side, k, at] + t.other[j] * s.density[1 - side, k, at]
        t.term[j] = term + moves * (t.by_mean[j] * (mean - s.mean[k, at]) + t.by_speed[j] * speed)
    return dot(t.term, t.weight, 0, count)


@step
def _solve_node(s: Block, starts: Block, t: Block, i: int, side: int, count: int) -> float:
    """Fill in a side's density and ratio at node i, and give the density's exponent."""
    for j in range(count):
        t.by_mean[j] = 0.0
        t.by_speed[j] = 0.0
    _add_boundary(s, t, i, side, side, count)
    for j in range(count):
        t.own[j] = t.other[j]
    _add_boundary(s, t, i, side, 1 - side, count)
    sign = 1.0 - 2.0 * side
    time = TIMES[i]
    distance = (1.0 - s.z if side else s.z) + sign * s.mean[0, i]
    root = math.sqrt(time)
    exponent = 0.5 * distance * distance / time
    growth = time * exp(smaller(exponent, LARGEST_EXPONENT))
    front = exp(-exponent) / (_ROOT_TWO_PI * time * root)
    own = sign * OWN_WEIGHT * time * root
    kept = 1.0 / (1.0 - own * s.bend[0, i])
    plain = 1.0 / starts.plain[side, i]
    absorbed = growth * _absorbed(s, t, i, side, 0, count)
    images = (starts.free[side, i] - absorbed) * kept
    index = (side * NODES + i) * LANES
    s.density[side, 0, i] = front * images
    s.ratio[index] = plain * images
    for k in range(1, COLUMNS):
        d_w = sign if k == _Z else 0.0
        d_distance = d_w + sign * s.mean[k, i]
        d_exponent = distance * d_distance / time
        d_absorbed = growth * _absorbed(s, t, i, side, k, count) + absorbed * d_exponent
        d_free = starts.d_free[side, i] * (d_distance - sign * time * s.speed[k, i])
        d_images = (d_free - d_absorbed + images * own * s.bend[k, i]) * kept
        s.density[side, k, i] = front * (d_images - images * d_exponent)
        s.ratio[index + k] = plain * (d_images - images * starts.d_plain[side, i] * d_w)
    for k in range(COLUMNS, LANES):
        s.ratio[index + k] = 0.0
    return exponent


@step
def _add_panel(s: Block, node: int) -> None:
    """The polynomials from a node to the next. It is counted over both sides."""
    _to_powers(TO_POWERS, s.ratio, (node - (STENCIL // 2 - 1)) * LANES, s.panels, node * PANEL)
    for n in range(1, STENCIL):
        index = node * PANEL + n * LANES
        s.panels[index - LANES + _SLOPE] = n * s.panels[index]


@step
def extend(s: Block, last: int) -> None:
    """Solve as far as the node before `last`."""
    starts = _new_starts()
    t = _new_terms()
    first = s.solved
    _trace_pulse(s, first, last)
    for side in range(2):
        _from_start(s, starts, t, side, first, last)
    for i in range(first, last):
        count = padded(i - s.first_felt)
        lag = np.uintp(NODES - i + s.first_felt)
        for j in range(np.uintp(count)):
            t.elapsed[j] = TIMES[i] * ELAPSED[lag + j]
            t.weight[j] = WEIGHTS[lag + j]
            t.inverse[j] = 1.0 / t.elapsed[j]
        lower = _solve_node(s, starts, t, i, 0, count)
        upper = _solve_node(s, starts, t, i, 1, count)
        s.first_felt += (s.first_felt == i) & (smaller(lower, upper) > _NEGLIGIBLE)
        if i >= s.first + STENCIL - 1:
            for side in range(2):
                _add_panel(s, side * NODES + i - STENCIL // 2)
    s.solved = last
