"""The one solver, for any drift, boundaries and leak. docs/evidence/density.md has the method.

Let q be the chance that the bridge of `free_path.py` touched no boundary, and q₀ that for a plain
Wiener bridge, which is known. The solver finds r = log(q/q₀), whose value at a boundary is what the
closed form lacks of log f. With δ = offset + slope·place, and primes for derivatives in the place,

    ∂r/∂τ = ½·r'' + ½·r'² + (pull + δ)·r' + δ·repulsion,    r' = −δ at both boundaries,

where `repulsion` is (log q₀)', and `pull` is that less (place − start)/τ. Each step is implicit,
and is linearised about an extrapolation of the steps before. Its matrix then serves the partials.
"""

import math

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from ...compiled import lanes
from ...compiled.elementary import exp, larger, log, sin_cos_pi
from ...compiled.jit import LANES, Block, address_of, inline, linked, scratch, step
from ...compiled.lanes import Lanes, Memory, add_to, doubles_at, filled, load, store
from ...support.arrays import Floats
from .free_path import MOST_AT_ONCE, follow_free_path, new_nodes
from .grid import BEFORE, MODES, MOST_POINTS, space_of
from .matrices import invert, times_vector, times_vectors, where_lane
from .solution import KEPT_STATES, NODE, REST, SIDE, SOLUTION, place_of, with_value

ORDER = 5  # of the backward differences in time


def _weights(order: int) -> Floats:
    """For the newest node and those before it: of the derivative there, and of a guess at it."""
    derivative = np.linalg.inv(np.vander(-np.arange(order + 1.0), increasing=True))[1]
    guess = [0, *((-1) ** k * math.comb(order, k + 1) for k in range(order))]
    return np.pad([derivative, guess], [(0, 0), (0, ORDER - order)])


# Where a formula is too sharp for the grid, a step's result lies far from its guess, and steps of a
# high order could run away. That step is then taken again at the first order, by Newton's method.
# It stays inaccurate, which a finer grid shows, but gives no false peak in the likelihood.
_DIFFERENCES, _EXTRAPOLATION = np.stack([_weights(ORDER), _weights(1)], axis=1).copy()
_TERMS = ORDER + 1
_CAUTIOUS = 1  # the row of the first order
_MOST_CORRECTION = 0.3  # of the difference in r between any two points
_MOST_ATTEMPTS = 12
_LATE = 0.2  # on the clock, from when q₀ is a sum of sines, and not of images
_MOST_LOG_CHANCE = 0.2  # of q, which only an error can raise above 0

# The first line of fields has a vector for each point, and the others a number.
_new_work = scratch(
    np.dtype(
        [
            *((x, np.float64, (MOST_POINTS * LANES,)) for x in ("earlier", "guesses", "sides")),
            *(
                (name, np.float64, (MOST_POINTS,))
                for name in (
                    *("plain", "pull", "pull_by_z", "pull_by_clock", "values", "drift", "side"),
                    *("first", "by_offset", "by_slope", "by_z", "by_clock", "by_first", "known"),
                )
            ),
            ("matrix", np.float64, (MOST_POINTS**2,)),
            ("newest", np.float64),  # the weight of r in its derivative
        ],
        align=True,
    )
)

type _Sums = tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]


@inline
def _add_image(
    sums: _Sums, sign: float, exponent: Lanes, by_y: float, by_z: Lanes, by_both: float
) -> _Sums:
    """Add sign·exp(−exponent) to q₀ and to its derivatives in y, z and log τ.

    The exponent is linear in y, in z and in 1/τ, and has those derivatives.
    """
    term = sign * lanes.exp(0.0 - exponent)
    q, q_y, q_z, q_clock, q_yz, q_y_clock = sums
    return (
        q + term,
        q_y - term * by_y,
        q_z - term * by_z,
        q_clock + term * exponent,
        q_yz + term * (by_y * by_z - by_both),
        q_y_clock + term * by_y * (1.0 - exponent),
    )


@inline
def _store_pull(work: Block, i: int, sums: _Sums, less: tuple[Lanes, float, Lanes]) -> None:
    """The slope in y of the sum's logarithm with its two partials, each less a term."""
    q, q_y, q_z, q_clock, q_yz, q_y_clock = sums
    inverse = 1.0 / q
    slope = q_y * inverse
    store(work.plain, i, q)
    store(work.pull, i, slope - less[0])
    store(work.pull_by_z, i, (q_yz - slope * q_z) * inverse - less[1])
    store(work.pull_by_clock, i, (q_y_clock - slope * q_clock) * inverse - less[2])


@step
def _early_pull(space: Block, work: Block, z: float, clock: float) -> float:
    """With y from 0 to 1, q₀ = Σ exp(−2k·(k + y − z)/τ) − exp(−2·(k + y)·(k + z)/τ)."""
    u = 2.0 / clock
    zero = filled(0.0)
    for i in range(0, space.points, LANES):
        y = load(space.place, i) + 0.5
        sums = (filled(1.0), zero, zero, zero, zero, zero)
        for k in (-1.0, 1.0):
            sums = _add_image(sums, 1.0, u * k * (k + y - z), u * k, filled(-u * k), 0.0)
        for k in (-2.0, -1.0, 0.0, 1.0):
            sums = _add_image(sums, -1.0, u * (k + z) * (k + y), u * (k + z), u * (k + y), u)
        away = 0.5 * u * (y - z)
        _store_pull(work, i, sums, (away, -0.5 * u, 0.0 - away))
    return 0.0


@step
def _late_pull(space: Block, work: Block, z: float, clock: float) -> float:
    """From Σ sin(kπy)·sin(kπz)·exp(−k²π²τ/2). The result is about the log of q₀ over `plain`."""
    n = space.points
    decay = 0.5 * math.pi**2 * clock
    first_sine, first_cosine = sin_cos_pi(z)
    zero = filled(0.0)
    for i in range(0, n, LANES):
        q = q_y = q_z = q_clock = q_yz = q_y_clock = zero
        sine = first_sine
        cosine = first_cosine
        for k in range(1, MODES + 1):
            weight = exp((1 - k * k) * decay)
            wave = weight * load(space.sines, (k - 1) * n + i)
            slope = weight * load(space.sine_slopes, (k - 1) * n + i)
            q += sine * wave
            q_y += sine * slope
            q_z += k * math.pi * cosine * wave
            q_yz += k * math.pi * cosine * slope
            q_clock -= (k * k - 1) * decay * sine * wave
            q_y_clock -= (k * k - 1) * decay * sine * slope
            sine, cosine = (
                sine * first_cosine + cosine * first_sine,
                cosine * first_cosine - sine * first_sine,
            )
        _store_pull(work, i, (q, q_y, q_z, q_clock, q_yz, q_y_clock), (zero, 0.0, zero))
    return 0.5 * log(8.0 * math.pi * clock) - decay


@inline
def _state(s: Block, n: int, node: int) -> Memory:
    """A vector of r for each point, at one of the last nodes."""
    return doubles_at(s.history.ctypes.data + 8 * LANES * n * (node & KEPT_STATES - 1))


@inline
def _memory(array: Floats) -> Memory:
    """Which is indexed with no care for negative numbers."""
    return doubles_at(array.ctypes.data)


@step
def _extrapolate(s: Block, work: Block, n: int, node: int, rule: int) -> None:
    """Guess r, and sum the earlier nodes' part of its derivative in time."""
    differences = to_fixed_tuple(_DIFFERENCES[rule], _TERMS)
    extrapolation = to_fixed_tuple(_EXTRAPOLATION[rule], _TERMS)
    work.newest = differences[0]
    for point in range(np.uintp(n)):
        earlier = guess = filled(0.0)
        for k in range(ORDER):
            state = load(_state(s, n, node - 1 - k), LANES * np.int64(point))
            earlier += differences[k + 1] * state
            guess += extrapolation[k + 1] * state
        store(work.earlier, LANES * np.int64(point), earlier)
        store(work.guesses, LANES * np.int64(point), guess)
        work.values[point] = lanes.lane(guess, 0)
        work.known[point] = lanes.lane(earlier, 0)


@inline
def _of_drift(parts: Floats, n: int, i: int, nodes: Block, k: int) -> Lanes:
    """The part of a derivative that comes from the condition at the boundaries."""
    return nodes.offset[k] * load(parts, i) + nodes.slope[k] * load(parts, n + i)


@step
def _find_values(space: Block, work: Block, nodes: Block, k: int, z: float) -> float:
    """From the guess in `values` to r itself, with the inverse of the step's `matrix`.

    The result is the range of that correction.
    """
    n = space.points
    rate = nodes.rate[k]
    newest = work.newest
    for i in range(0, n, LANES):
        of_drift = _of_drift(space.first_drift, n, i, nodes, k)
        first = times_vector(space.first, n, _memory(work.values), i) + of_drift
        place = load(space.place, i)
        delta = nodes.offset[k] + nodes.slope[k] * place
        repulsion = load(work.pull, i) + (place - (z - 0.5)) * (1.0 / nodes.clock[k])
        drift = first + load(work.pull, i) + delta
        source = _of_drift(space.second_drift, n, i, nodes, k) + drift * of_drift
        source += delta * repulsion - 0.5 * first * first
        store(work.side, i, rate * source - load(work.known, i))
        store(work.first, i, first)
        store(work.drift, i, drift)
        for column in range(n):
            at = column * n + i
            own = load(space.half_second, at) + drift * load(space.first, at)
            store(work.matrix, at, where_lane(column - i, newest, 0.0) - rate * own)
    invert(_memory(work.matrix), n)
    most_up = most_down = -math.inf
    for i in range(0, n, LANES):
        values = times_vector(work.matrix, n, _memory(work.side), i)
        most_up = larger(most_up, lanes.largest(values - load(work.values, i)))
        most_down = larger(most_down, lanes.largest(load(work.values, i) - values))
        store(work.values, i, values)
    return most_up + most_down


@step
def _differentiate(space: Block, work: Block, nodes: Block, k: int, z: float) -> None:
    """The linearised right-hand side's partials, with r held. `by_first` is in the guess's r'."""
    n = space.points
    inverse = 1.0 / nodes.clock[k]
    for i in range(0, n, LANES):
        first = times_vector(space.first, n, _memory(work.values), i)
        first += _of_drift(space.first_drift, n, i, nodes, k)
        place = load(space.place, i)
        delta = nodes.offset[k] + nodes.slope[k] * place
        away = inverse * (place - (z - 0.5))
        by_first = first - load(work.first, i)
        by_delta = first + load(work.pull, i) + away
        drift = load(work.drift, i) + by_first
        by_offset = load(space.second_drift, i) + drift * load(space.first_drift, i)
        by_slope = load(space.second_drift, n + i) + drift * load(space.first_drift, n + i)
        store(work.by_first, i, by_first)
        store(work.by_offset, i, by_offset + by_delta)
        store(work.by_slope, i, by_slope + by_delta * place)
        store(work.by_z, i, load(work.pull_by_z, i) * (first + delta) - delta * inverse)
        store(work.by_clock, i, load(work.pull_by_clock, i) * (first + delta) - delta * away)


@step
def _find_partials(s: Block, work: Block, nodes: Block, k: int, node: int) -> None:
    """With the same matrix. The node's state gets them, and r."""
    space = space_of(s.resolution)
    n = space.points
    rate = nodes.rate[k]
    d_offset = load(nodes.d_offset, LANES * k)
    d_slope = load(nodes.d_slope, LANES * k)
    d_log_clock = load(nodes.d_log_clock, LANES * k)
    d_log_rate = load(nodes.d_log_rate, LANES * k)
    times_vectors(_memory(space.first), n, _memory(work.guesses), _memory(work.sides))
    for point in range(np.uintp(n)):
        at = LANES * np.int64(point)
        earlier = load(work.earlier, at)
        own = work.by_first[point] * load(work.sides, at) + work.by_z[point] * load(s.d_z, 0)
        own += work.by_offset[point] * d_offset + work.by_slope[point] * d_slope
        own += work.by_clock[point] * d_log_clock
        change = work.newest * work.values[point] + work.known[point]
        side = rate * own + change * d_log_rate - earlier
        store(work.sides, at, with_value(side, work.side[point]))
    times_vectors(_memory(work.matrix), n, _memory(work.sides), _state(s, n, node))


@step
def _log_most_untouched(work: Block, n: int) -> float:
    """The log of the largest `plain`·exp(r) at any point."""
    top = -math.inf
    for i in range(0, n, LANES):
        top = larger(top, lanes.largest(load(work.values, i)))
    most = 1e-300
    for i in range(0, n, LANES):
        each = load(work.plain, i) * lanes.exp(load(work.values, i) - top)
        most = larger(most, lanes.largest(each))
    return top + log(most)


@step
def _add_to_table(s: Block, space: Block, nodes: Block, k: int, node: int) -> None:
    """r at both boundaries."""
    n = space.points
    state = _state(s, n, node)
    offset = with_value(load(nodes.d_offset, LANES * k), nodes.offset[k])
    slope = with_value(load(nodes.d_slope, LANES * k), nodes.slope[k])
    for side in range(2):
        total = space.walls_drift[2 * side] * offset + space.walls_drift[2 * side + 1] * slope
        for point in range(n):
            total += _memory(space.walls)[side * n + point] * load(state, LANES * point)
        add_to(s.table, place_of(node) + REST + side * SIDE, total)


@step
def _take_step(s: Block, space: Block, work: Block, nodes: Block, k: int, node: int) -> None:
    n = space.points
    if nodes.clock[k] < _LATE:
        log_scale = _early_pull(space, work, s.z, nodes.clock[k])
    else:
        log_scale = _late_pull(space, work, s.z, nodes.clock[k])
    for attempt in range(_MOST_ATTEMPTS):
        if attempt <= _CAUTIOUS:
            _extrapolate(s, work, n, node, attempt)
        if _find_values(space, work, nodes, k, s.z) < _MOST_CORRECTION:
            break
    _differentiate(space, work, nodes, k, s.z)
    _find_partials(s, work, nodes, k, node)
    log_untouched = log_scale + _log_most_untouched(work, n)
    for point in range(n if log_untouched > _MOST_LOG_CHANCE else 0):
        excess = with_value(filled(0.0), log_untouched - _MOST_LOG_CHANCE)
        add_to(_state(s, n, node), LANES * point, 0.0 - excess)
    s.survivors[node] = log_untouched + nodes.log_within[k]
    _add_to_table(s, space, nodes, k, node)


@linked(SOLUTION, int)
def extend(s: Block, last: int) -> None:
    """Solve as far as the node before `last`, which must be above BEFORE."""
    space = space_of(s.resolution)
    nodes = new_nodes()
    work = _new_work()
    is_new = s.solved == 0
    if is_new:
        for i in range(KEPT_STATES * space.points * LANES):
            s.history[i] = 0.0
    while s.solved < last:
        first = max(s.solved, 1)
        count = min(last - first, MOST_AT_ONCE)
        follow_free_path(nodes, address_of(s), count)
        for k in range(count):
            _take_step(s, space, work, nodes, k, first + k)
        s.solved = first + count
    for node in range(1, BEFORE + 1 if is_new else 0):  # the time is even in the position
        for i in range(0, NODE, LANES):
            store(s.table, place_of(-node) + i, load(s.table, place_of(node) + i))
