"""All of the density that is known in closed form, and what is left for `solver.py`.

Without boundaries the evidence is normal, with a mean M and a variance V. Given where it is at
time T, it came by a bridge. In units of the boundaries' distance, and on the clock, that bridge has
the drift of a plain Wiener bridge, plus `offset` + `slope`·place:

    offset = a·(M/V − v) − (z − ½)/τ,    slope = a²·(leak − 1/V + a'/a) + 1/τ

Both are 0 for a constant drift between straight boundaries. With leak, V may overflow, so `mean` is
M·`shrink`, where `shrink` = √(T/V).
"""

import math

from ...compiled.elementary import exp, larger, log, polynomial, smaller
from ...compiled.jit import (
    BLOCK,
    LANES,
    ROW,
    Block,
    block_type,
    inline,
    linked,
    padded,
    scratch,
    step,
)
from ...compiled.lanes import Lanes, load, store
from ...compiled.vectors import transposer
from ...support.arrays import Floats
from ..diffusion.shape import new_shape, wiener_shape
from .curves import evaluate_curve, new_curve
from .grid import space_of, time_at
from .program import BOUNDARY, DRIFT
from .solution import (
    DISTANCE,
    LEAST_DISTANCE,
    LOG_CLOCK,
    REST,
    SIDE,
    load_curve,
    place_of,
    solution_at,
    with_value,
    with_vectors,
)

# The curves are traced at each node, and halfway between nodes. `speed` is the time's slope in the
# number of the node.
MOST_AT_ONCE = (BLOCK - 3) // 2  # nodes
_new_traced = scratch(
    with_vectors(block_type("time", "speed", "v", "a", "log_a"), "d_v", "d_log_a")
)
# `rate` is the clock's slope in the number of the node, and `log_within` bounds the log of the
# free path's chance to lie between the boundaries.
NODES = with_vectors(
    block_type("clock", "rate", "offset", "slope", "log_within"),
    *("d_log_clock", "d_log_rate", "d_offset", "d_slope"),
)
new_nodes = scratch(NODES)
_to_vectors = transposer(ROW, LANES)

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
# Past these, the density is below exp(−5000). A higher rate would drown the solver's matrix in
# rounding, and a later clock would overflow in `wiener_shape`.
_MOST_RATE = 1e3
_LATEST_SHAPE = 1e4
_LOG_SINH_SERIES = (0.0, 1 / 24, -1 / 2880, 1 / 181440)  # of log(sinh(x/2)/(x/2)), in x²
_ITS_SLOPE = (1 / 12, -1 / 720, 1 / 30240, -1 / 1209600)  # over x


@inline
def _log_mean_exp(x: float) -> tuple[float, float]:
    """log((eˣ − 1)/x), and its slope."""
    size = abs(x)
    if size < 0.2:
        even = polynomial(_LOG_SINH_SERIES, x * x)
        return 0.5 * x + even, 0.5 + x * polynomial(_ITS_SLOPE, x * x)
    rise = 1.0 - exp(-size)
    slope = 1.0 / rise - 1.0 / size
    return larger(x, 0.0) + log(rise / size), slope if x > 0.0 else 1.0 - slope


@inline
def _log_shrink(leak: float, time: float) -> tuple[float, float]:
    """With its partial in the leak."""
    value, slope = _log_mean_exp(-2.0 * leak * time)
    return -0.5 * value, time * slope


@step
def _trace(s: Block, traced: Block, first: int, count: int) -> None:
    """`count` points, from the node before `first` on."""
    curve = new_curve()
    load_curve(s, curve)
    spacing = space_of(s.resolution).step
    for j in range(padded(count)):
        time, slope = time_at(spacing * (first - 1 + 0.5 * j), s.closing)
        curve.time[j] = time
        traced.time[j] = time
        traced.speed[j] = slope * spacing
    evaluate_curve(curve, count, DRIFT, 1)
    for j in range(padded(count)):
        traced.v[j] = curve.value[j]
    for j in range(0, padded(count), LANES):
        _to_vectors(curve.inputs, j, traced.d_v, j * LANES)
    evaluate_curve(curve, count, BOUNDARY, 1)
    for j in range(padded(count)):
        a = smaller(larger(curve.value[j], LEAST_DISTANCE), 1 / LEAST_DISTANCE)
        traced.a[j] = a
        traced.log_a[j] = log(a)
        curve.value[j] = 1.0 / a if a == curve.value[j] else 0.0
    for lane in range(LANES):
        for j in range(padded(count)):
            inverse = curve.value[j]
            curve.inputs[lane, j] = curve.inputs[lane, j] * inverse if inverse > 0.0 else 0.0
    for j in range(0, padded(count), LANES):
        _to_vectors(curve.inputs, j, traced.d_log_a, j * LANES)


@inline
def _store_distances(s: Block, node: int, half: float, d_half: Lanes) -> None:
    middle = with_value(load(s.d_mean, 0), s.mean)
    reach = with_value(d_half, half)
    store(s.table, place_of(node) + DISTANCE, 0.0 - reach - middle)
    store(s.table, place_of(node) + DISTANCE + SIDE, reach - middle)


@step
def _start(s: Block, traced: Block) -> None:
    """The node at T = 0."""
    a = traced.a[0]
    d_log_a = load(traced.d_log_a, 0)
    d_z = load(s.d_z, 0)
    s.clock = 0.0
    s.mean = a * (s.z - 0.5)
    store(s.d_clock, 0, 0.0 * d_z)
    store(s.d_mean, 0, s.mean * d_log_a + a * d_z)
    _store_distances(s, 0, 0.5 * a, 0.5 * a * d_log_a)
    store(s.table, place_of(0) + LOG_CLOCK, -2.0 * with_value(d_log_a, traced.log_a[0]))
    for side in range(2):
        w = 1.0 - s.z if side else s.z
        rest = with_value(d_log_a + (1 - 2 * side) / w * d_z, log(a * w) - _LOG_ROOT_TWO_PI)
        store(s.table, place_of(0) + REST + side * SIDE, rest)
    s.survivors[0] = 0.0


@inline
def _simpson(traced: Block, j: int) -> tuple[float, float, float]:
    """The weights of a node, of the point before it, and of the node before."""
    return traced.speed[j], 4.0 * traced.speed[j - 1], traced.speed[j - 2]


@inline
def _weighted(weights: tuple[float, float, float], vectors: Floats, j: int) -> Lanes:
    near = weights[0] * load(vectors, LANES * j) + weights[1] * load(vectors, LANES * (j - 1))
    return near + weights[2] * load(vectors, LANES * (j - 2))


@inline
def _advance_clock(s: Block, traced: Block, j: int) -> None:
    now, middle, before = _simpson(traced, j)
    scale = (traced.time[j] - traced.time[j - 2]) / (now + middle + before)
    now *= scale / traced.a[j] ** 2
    middle *= scale / traced.a[j - 1] ** 2
    before *= scale / traced.a[j - 2] ** 2
    s.clock += now + middle + before
    change = _weighted((now, middle, before), traced.d_log_a, j)
    store(s.d_clock, 0, load(s.d_clock, 0) - 2.0 * change)


@inline
def _advance_mean(s: Block, traced: Block, j: int, log_shrink: float, by_leak: float) -> None:
    """The step's drift is its mean, weighted by what leak leaves. So a constant one is exact."""
    elapsed = traced.time[j] - traced.time[j - 2]
    late = traced.time[j] - traced.time[j - 1]
    early = late - elapsed
    now, middle, before = _simpson(traced, j)
    earlier, earlier_by_leak = _log_shrink(s.leak, traced.time[j - 2])
    log_gain, slope = _log_mean_exp(-s.leak * elapsed)
    kept = 1.0
    gain = elapsed
    if s.leak:
        now *= exp(smaller(s.leak * late, 300.0))
        before *= exp(smaller(s.leak * early, 300.0))
        kept = exp(log_shrink - earlier - s.leak * elapsed)
        gain *= exp(log_shrink + log_gain)
    scale = 1.0 / (now + middle + before)
    v = scale * (now * traced.v[j] + middle * traced.v[j - 1] + before * traced.v[j - 2])
    v_by_leak = scale * (now * late * (traced.v[j] - v) + before * early * (traced.v[j - 2] - v))
    in_leak = s.mean * kept * (by_leak - earlier_by_leak - elapsed)
    in_leak += gain * (v * (by_leak - elapsed * slope) + v_by_leak)
    d_mean = kept * load(s.d_mean, 0) + in_leak * load(s.d_leak, 0)
    store(s.d_mean, 0, d_mean + gain * scale * _weighted((now, middle, before), traced.d_v, j))
    s.mean = kept * s.mean + gain * v


@inline
def _log_a(traced: Block, j: int) -> Lanes:
    return with_value(load(traced.d_log_a, LANES * j), traced.log_a[j])


@inline
def _widening(traced: Block, j: int) -> tuple[float, Lanes]:
    """a'/a and its partials, by central differences."""
    scale = 1.0 / (6.0 * traced.speed[j])
    near = traced.log_a[j + 1] - traced.log_a[j - 1]
    far = traced.log_a[j + 2] - traced.log_a[j - 2]
    d_near = load(traced.d_log_a, LANES * (j + 1)) - load(traced.d_log_a, LANES * (j - 1))
    d_far = load(traced.d_log_a, LANES * (j + 2)) - load(traced.d_log_a, LANES * (j - 2))
    return scale * (8.0 * near - far), scale * (8.0 * d_near - d_far)


@inline
def _set_drift(
    s: Block, traced: Block, nodes: Block, k: int, shrink: float, d_log_shrink: Lanes
) -> None:
    """`offset` and `slope`, faded out while the points cannot resolve what they do."""
    j = 2 * k + 2
    a = traced.a[j]
    d_log_a = load(traced.d_log_a, LANES * j)
    d_log_clock = load(nodes.d_log_clock, LANES * k)
    inverse = 1.0 / s.clock
    per_mean = shrink / traced.time[j]
    start = (s.z - 0.5) * inverse
    lag = a * (s.mean * per_mean - traced.v[j])
    d_pull = per_mean * (load(s.d_mean, 0) + s.mean * d_log_shrink)
    d_offset = lag * d_log_a + a * (d_pull - load(traced.d_v, LANES * j))
    d_offset += start * d_log_clock - inverse * load(s.d_z, 0)
    widening, d_widening = _widening(traced, j)
    precision = shrink * per_mean
    own = a * a * (s.leak - precision + widening)
    d_own = load(s.d_leak, 0) - 2.0 * precision * d_log_shrink + d_widening
    d_slope = 2.0 * own * d_log_a + a * a * d_own - inverse * d_log_clock
    fade = 1.0 / (1.0 + (space_of(s.resolution).resolved * inverse) ** 4)
    d_log_fade = 4.0 * (1.0 - fade) * d_log_clock
    nodes.offset[k] = fade * (lag - start)
    nodes.slope[k] = fade * (own + inverse)
    store(nodes.d_offset, LANES * k, fade * d_offset + nodes.offset[k] * d_log_fade)
    store(nodes.d_slope, LANES * k, fade * d_slope + nodes.slope[k] * d_log_fade)


@step
def _advance(s: Block, traced: Block, nodes: Block, first: int, count: int) -> None:
    for k in range(count):
        j = 2 * k + 2
        time = traced.time[j]
        log_shrink, by_leak = _log_shrink(s.leak, time)
        _advance_clock(s, traced, j)
        _advance_mean(s, traced, j, log_shrink, by_leak)
        shrink = exp(log_shrink) if s.leak else 1.0
        d_log_shrink = by_leak * load(s.d_leak, 0)
        d_log_a = load(traced.d_log_a, LANES * j)
        d_log_clock = load(s.d_clock, 0) * (1.0 / s.clock)
        rate = traced.speed[j] / traced.a[j] ** 2
        nodes.clock[k] = s.clock
        nodes.rate[k] = smaller(rate, _MOST_RATE)
        store(nodes.d_log_clock, LANES * k, d_log_clock)
        store(nodes.d_log_rate, LANES * k, (-2.0 if rate < _MOST_RATE else 0.0) * d_log_a)
        _set_drift(s, traced, nodes, k, shrink, d_log_shrink)

        half = 0.5 * traced.a[j] * shrink
        _store_distances(s, first + k, half, half * (d_log_a + d_log_shrink))
        log_clock = with_value(d_log_clock, log(s.clock / time))
        rest = with_value(d_log_shrink, log_shrink - _LOG_ROOT_TWO_PI) - _log_a(traced, j)
        place = place_of(first + k)
        store(s.table, place + LOG_CLOCK, log_clock)
        store(s.table, place + REST, rest - log_clock)
        store(s.table, place + REST + SIDE, rest - log_clock)
        nodes.log_within[k] = traced.log_a[j] + log_shrink
    for k in range(count):
        log_root = _LOG_ROOT_TWO_PI + 0.5 * log(traced.time[2 * k + 2])
        nodes.log_within[k] = smaller(nodes.log_within[k] - log_root, 0.0)


@step
def _add_images(s: Block, nodes: Block, first: int, count: int, side: int) -> None:
    """Add to `rest` the log of the Wiener process's sum over images, less its decay."""
    shape = new_shape()
    for k in range(count, padded(count)):
        nodes.clock[k] = 1.0
    for k in range(padded(count)):
        shape.x[k] = 0.5 / smaller(nodes.clock[k], _LATEST_SHAPE)
        shape.w[k] = 1.0 - s.z if side else s.z
    wiener_shape(shape, padded(count))
    for k in range(padded(count)):
        beyond = 1.5 * log(2.0 * shape.x[k] * nodes.clock[k])
        shape.log_scale[k] += shape.decay[k] + 0.5 * log(shape.square[k]) + beyond
        inverse = 1.0 / shape.total[k]
        shape.d_x[k] = shape.decay[k] - shape.d_x[k] * inverse
        shape.d_w[k] *= (1 - 2 * side) * inverse
    for k in range(count):
        place = place_of(first + k) + REST + side * SIDE
        partials = shape.d_x[k] * load(nodes.d_log_clock, LANES * k) + shape.d_w[k] * load(s.d_z, 0)
        store(s.table, place, load(s.table, place) + with_value(partials, shape.log_scale[k]))


@linked(NODES, int, int)
def follow_free_path(nodes: Block, address: int, count: int) -> None:
    """Fill in `nodes`, and the closed form's part of the table, for a solution's next nodes."""
    s = solution_at(address)
    first = max(s.solved, 1)
    traced = _new_traced()
    _trace(s, traced, first, 2 * count + 3)
    if first == 1:
        _start(s, traced)
    _advance(s, traced, nodes, first, count)
    for side in range(2):
        _add_images(s, nodes, first, count, side)
