"""What a pulse does to the density, from two Volterra equations, with its partials.

With M the pulse, w the start's distance from a boundary and S the sum over images, that boundary's
density without drift is exp(−(w + M)²/(2·T))·S(w)·ratio/√(2π·T³). The solver finds the ratio,
which is 1 without a pulse. `pulse_graph.py` is the definition, and this is its fast twin.

Side 0 is the lower boundary and side 1 the upper. Arrays with an axis of COLUMNS hold a value, and
then its partials in pulse, pulse_time, collapse and z. `s` is the solution, a record of SOLUTION.
"""

import math

import numpy as np

from ...compiled.elementary import exp, smaller
from ...compiled.jit import LANES, Block, block_type, inline, padded, scratch, step
from ...compiled.vectors import dot, product
from ...likelihood.block import with_aliases
from ..diffusion.shape import new_shape, wiener_shape
from .solver_grid import (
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
_PULSE_TIME = 2
_COLLAPSE = 3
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
# One number for each earlier node, in the sums of one equation
_TERMS = block_type(
    *("elapsed", "inverse", "weight", "distance", "offset", "scale", "images", "d_images"),
    *("own", "other", "d_mean", "d_speed", "term"),
)
_new_terms = scratch(
    with_aliases(
        _TERMS,
        reduced="term",  # `offset`, less the nearest even number
        factor="scale",  # what multiplies `images` in the kernel, in place of its logarithm
        kernel="other",  # from the boundary that was added last
    )
)
_new_starts = scratch(
    np.dtype([(name, np.float64, (2, NODES)) for name in ("free", "d_free", "plain", "d_plain")])
)
_to_powers = product(STENCIL, LANES)


@inline
def sign_of(side: int) -> float:
    """1 for the lower boundary, from which a positive pulse leads away, and −1 for the upper."""
    return 1.0 - 2.0 * side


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
    first_node = int(first) if first > 0.0 else 0
    s.first = first_node
    s.first_felt = first_node
    s.solved = first_node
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
        s.speed[_PULSE_TIME, i] += u * x * gap / peak
        s.speed[_COLLAPSE, i] += 2.0 * u * time * x * gap
        s.bend[_PULSE_TIME, i] -= u * cube * (2.0 * x - 2.0) / peak
        s.bend[_COLLAPSE, i] += u * cube * time * (6.0 - 4.0 * x)


@step
def _sum_images(terms: Block, count: int) -> None:
    """S and its slope at any `offset`, each to be multiplied by exp(`scale`).

    Times exp(−offset²/(2·elapsed)), S is odd and has a period of 2.
    """
    shape = new_shape()
    for j in range(count):
        terms.reduced[j] = terms.offset[j] - 2.0 * np.floor(0.5 * terms.offset[j] + 0.5)
        shape.x[j] = 0.5 * terms.inverse[j]
        shape.w[j] = abs(terms.reduced[j])
    wiener_shape(shape, count)
    for j in range(count):
        y = terms.offset[j]
        reduced = terms.reduced[j]
        unit = math.sqrt(shape.unit[j])
        terms.scale[j] = shape.log_scale[j] + shape.x[j] * (y * y - reduced * reduced)
        terms.images[j] = shape.total[j] * (unit if reduced > 0.0 else -unit)
        terms.d_images[j] = shape.d_w[j] * unit + (y - reduced) * terms.inverse[j] * terms.images[j]


@step
def _from_start(s: Block, starts: Block, terms: Block, side: int, first: int, last: int) -> None:
    """S from the start: as it is, and as the tangents to the boundaries at each node see it."""
    sign = sign_of(side)
    count = last - first
    w = 1.0 - s.z if side else s.z
    for j in range(padded(count)):
        terms.inverse[j] = 1.0 / TIMES[min(first + j, last - 1)]
        terms.offset[j] = w
    _sum_images(terms, padded(count))
    for j in range(count):
        i = first + j
        starts.plain[side, i] = exp(terms.scale[j]) * terms.images[j]
        starts.d_plain[side, i] = terms.d_images[j] / terms.images[j]
        terms.offset[j] = w + sign * (s.mean[0, i] - TIMES[i] * s.speed[0, i])
        starts.free[side, i] = terms.offset[j]
        starts.d_free[side, i] = 1.0
    if last > FIRST_LATE_NODE:
        _sum_images(terms, padded(count))
    for i in range(max(first, FIRST_LATE_NODE), last):
        scale = exp(terms.scale[i - first])
        starts.free[side, i] = scale * terms.images[i - first]
        starts.d_free[side, i] = scale * terms.d_images[i - first]


@step
def _add_boundary(s: Block, terms: Block, i: int, side: int, source: int, count: int) -> None:
    """The kernel from one boundary's earlier nodes to node i of a side, left in `kernel`.

    Its partials in the pulse's rise and in its speed, times the density, are added to `d_mean`
    and `d_speed`.
    """
    sign = sign_of(side)
    across = 0.0 if side == source else 1.0
    first = np.uintp(s.first_felt)
    mean = s.mean[0, i]
    speed = s.speed[0, i]
    for j in range(np.uintp(count)):
        terms.distance[j] = across + sign * (mean - s.mean[0, first + j])
        offset = terms.distance[j] - sign * speed * terms.elapsed[j]
        terms.images[j] = offset
        terms.offset[j] = offset
        terms.scale[j] = 0.0
        terms.d_images[j] = 1.0
    if i >= FIRST_LATE_NODE:
        _sum_images(terms, count)
    for j in range(count):
        terms.factor[j] = exp(terms.scale[j] - 0.5 * terms.distance[j] ** 2 * terms.inverse[j])
    for j in range(np.uintp(count)):
        kernel = terms.factor[j] * terms.images[j]
        slope = terms.factor[j] * terms.d_images[j]
        density = sign * s.density[source, 0, first + j]
        terms.d_mean[j] += density * (slope - kernel * terms.distance[j] * terms.inverse[j])
        terms.d_speed[j] -= density * slope * terms.elapsed[j]
        terms.kernel[j] = kernel


@step
def _absorbed(s: Block, terms: Block, i: int, side: int, k: int, count: int) -> float:
    """Column k of the sum over the paths that had ended before node i."""
    first = np.uintp(s.first_felt)
    moves = 1.0 if k else 0.0  # the kernel's own partials count in every column but the value's
    mean = s.mean[k, i]
    speed = s.speed[k, i]
    for j in range(np.uintp(count)):
        at = first + j
        term = terms.own[j] * s.density[side, k, at] + terms.other[j] * s.density[1 - side, k, at]
        through_kernel = terms.d_mean[j] * (mean - s.mean[k, at]) + terms.d_speed[j] * speed
        terms.term[j] = term + moves * through_kernel
    return dot(terms.term, terms.weight, 0, count)


@step
def _solve_node(s: Block, starts: Block, terms: Block, i: int, side: int, count: int) -> float:
    """Fill in a side's density and ratio at node i, and give the density's exponent."""
    for j in range(count):
        terms.d_mean[j] = 0.0
        terms.d_speed[j] = 0.0
    _add_boundary(s, terms, i, side, side, count)
    for j in range(count):
        terms.own[j] = terms.kernel[j]
    _add_boundary(s, terms, i, side, 1 - side, count)  # its kernel stays, as `other`
    sign = sign_of(side)
    time = TIMES[i]
    distance = (1.0 - s.z if side else s.z) + sign * s.mean[0, i]
    root = math.sqrt(time)
    exponent = 0.5 * distance * distance / time
    growth = time * exp(smaller(exponent, LARGEST_EXPONENT))
    front = exp(-exponent) / (_ROOT_TWO_PI * time * root)
    own = sign * OWN_WEIGHT * time * root
    kept = 1.0 / (1.0 - own * s.bend[0, i])
    plain = 1.0 / starts.plain[side, i]
    absorbed = growth * _absorbed(s, terms, i, side, 0, count)
    images = (starts.free[side, i] - absorbed) * kept
    index = (side * NODES + i) * LANES
    s.density[side, 0, i] = front * images
    s.ratio[index] = plain * images
    for k in range(1, COLUMNS):
        d_w = sign if k == _Z else 0.0
        d_distance = d_w + sign * s.mean[k, i]
        d_exponent = distance * d_distance / time
        d_absorbed = growth * _absorbed(s, terms, i, side, k, count) + absorbed * d_exponent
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
    terms = _new_terms()
    first = s.solved
    _trace_pulse(s, first, last)
    for side in range(2):
        _from_start(s, starts, terms, side, first, last)
    for i in range(first, last):
        count = padded(i - s.first_felt)
        lag = np.uintp(NODES - i + s.first_felt)
        for j in range(np.uintp(count)):
            terms.elapsed[j] = TIMES[i] * ELAPSED[lag + j]
            terms.weight[j] = WEIGHTS[lag + j]
            terms.inverse[j] = 1.0 / terms.elapsed[j]
        lower = _solve_node(s, starts, terms, i, 0, count)
        upper = _solve_node(s, starts, terms, i, 1, count)
        if s.first_felt == i and smaller(lower, upper) > _NEGLIGIBLE:
            s.first_felt += 1
        if i >= s.first + STENCIL - 1:
            for side in range(2):
                _add_panel(s, side * NODES + i - STENCIL // 2)
    s.solved = last
