"""The log-density at any times, from a solution's table.

Without leak, a solution serves every constant v that is added to the drift, and every sv. They
only move and widen the free path: the exponent becomes (distance − v·T)²/(2·T·q), with
q = 1 + sv²·T.
"""

import math

import numpy as np

from ...compiled.elementary import exp, larger, log, polynomial, smaller
from ...compiled.jit import LANES, Block, block_type, inline, linked, padded, scratch, step
from ...compiled.lanes import Lanes, filled, if_below, lane, load, store
from ...likelihood.block import LOG_ZERO
from ...likelihood.windows import to_powers
from .grid import BEFORE, LAST_POSITION, STENCIL, position_of, space_of, time_at
from .matrices import where_lane
from .solution import DISTANCE, LOG_CLOCK, NODE, REST, SIDE, solution_at, with_vectors
from .solver import extend

# Rows that one solution serves, whose address is the first entry of `solution`. `v` is as that
# solution sees it. A row's result is `log_f`, `d_st`, and its vector of `partials`, which has 1 in
# the first lane and the partial in `time` in the last. `floor` is st times what guesses add.
ROWS = with_vectors(
    block_type("time", "st", "v", "sv", "floor", "log_f", "d_st", integers=("side", "solution")),
    "partials",
)
new_rows = scratch(ROWS)
SLOPE = LANES - 1  # the lane

_WEIGHTS = [f"weight_{k}" for k in range(STENCIL)]
_new_found = scratch(
    with_vectors(
        block_type(
            *("share", "moves", "rest", "distance", "log_clock"),
            *("by_distance", "by_log_clock", "by_v", "by_sv", "by_time"),
            inputs=_WEIGHTS,
            integers=("node",),
        ),
        *("d_distance", "d_log_clock"),
    )
)
# The powers of each node's Lagrange polynomial, and of its derivative
_POWERS = to_powers(np.arange(STENCIL, dtype=float) - BEFORE).T
_LAGRANGE = tuple(map(tuple, _POWERS.tolist()))
_LAGRANGE_SLOPES = tuple(map(tuple, (_POWERS[:, 1:] * np.arange(1, STENCIL)).tolist()))
# Beside a formula that is too sharp for the grid, a polynomial could rise to a false peak.
_MOST_OVERSHOOT = 0.1
_SHORTEST = 1e-60  # seconds


@inline
def in_last_lane(others: Lanes | float, last: Lanes | float) -> Lanes:
    return where_lane(SLOPE, last, others)


@step
def _locate(s: Block, rows: Block, found: Block, count: int) -> None:
    """Find each row among the nodes, and solve that far. `moves` is 0 where there is no density."""
    steps = 1.0 / space_of(s.resolution).step
    closing = s.closing
    for i in range(count):
        position = position_of(larger(rows.time[i], _SHORTEST), closing)
        exists = (rows.time[i] > _SHORTEST) & (position < LAST_POSITION)
        found.share[i] = position if exists else 0.0
    latest = 0
    for i in range(count):
        position = found.share[i]
        node = np.floor(steps * position)
        found.moves[i] = steps / time_at(position, closing)[1] if position > 0.0 else 0.0
        found.share[i] = steps * position - node
        found.node[i] = int(node)
        latest = max(latest, int(node))
    if latest + STENCIL - BEFORE > s.solved:
        extend(s, latest + STENCIL - BEFORE)
    for k in range(STENCIL):
        powers = _LAGRANGE[k]
        slopes = _LAGRANGE_SLOPES[k]
        for i in range(count):
            found.inputs[k, i] = polynomial(powers, found.share[i])
            found.partials[k, i] = found.moves[i] * polynomial(slopes, found.share[i])


@step
def _interpolate(s: Block, rows: Block, found: Block, count: int) -> None:
    """The last lane of each vector becomes its slope in time."""
    for i in range(count):
        rest = distance = log_clock = filled(0.0)
        for k in range(STENCIL):
            weight = in_last_lane(found.inputs[k, i], found.partials[k, i])
            place = (found.node[i] + k) * NODE
            rest += weight * load(s.table, place + REST + rows.side[i] * SIDE)
            distance += weight * load(s.table, place + DISTANCE + rows.side[i] * SIDE)
            log_clock += weight * load(s.table, place + LOG_CLOCK)
        store(rows.partials, LANES * i, rest)
        store(found.d_distance, LANES * i, distance)
        store(found.d_log_clock, LANES * i, log_clock)
        around = np.uintp((found.node[i] + BEFORE) * NODE + REST + rows.side[i] * SIDE)
        highest = larger(s.table[around], s.table[around + np.uintp(NODE)])
        found.rest[i] = smaller(lane(rest, 0), highest + _MOST_OVERSHOOT)
        found.distance[i] = lane(distance, 0)
        found.log_clock[i] = lane(log_clock, 0)


@step
def _combine(rows: Block, found: Block, count: int) -> None:
    for i in range(count):
        time = larger(rows.time[i], _SHORTEST)
        v = rows.v[i]
        sv = rows.sv[i]
        q = 1.0 + sv * sv * time
        inverse = 1.0 / (time * q)
        miss = found.distance[i] - v * time
        pull = miss * inverse
        decay = 0.5 * math.pi**2 * time * exp(found.log_clock[i])
        log_f = found.rest[i] - 0.5 * (miss * pull + log(time**3 * q)) - decay
        rows.log_f[i] = log_f if (found.moves[i] > 0.0) & (log_f > LOG_ZERO) else LOG_ZERO
        by_q = 0.5 * (miss * pull - 1.0) * inverse * time
        found.by_distance[i] = -pull
        found.by_log_clock[i] = -decay
        found.by_v[i] = pull * time
        found.by_sv[i] = 2.0 * by_q * sv * time
        by_log_time = 0.5 * miss * pull - 1.5 - decay
        found.by_time[i] = by_log_time * inverse * q + pull * v + by_q * sv * sv


@linked(ROWS, int)
def log_density(rows: Block, count: int) -> None:
    """Without st. The vector of a row that has no density is 0."""
    s = solution_at(rows.solution[0])
    found = _new_found()
    for i in range(count, padded(count)):
        rows.time[i] = 0.0
    _locate(s, rows, found, padded(count))
    _interpolate(s, rows, found, count)
    _combine(rows, found, padded(count))
    for i in range(count):
        total = load(rows.partials, LANES * i) + in_last_lane(0.0, found.by_time[i])
        total += found.by_distance[i] * load(found.d_distance, LANES * i)
        total += found.by_log_clock[i] * load(found.d_log_clock, LANES * i)
        total += found.by_v[i] * load(s.d_v, 0) + found.by_sv[i] * load(s.d_sv, 0)
        kept = if_below(LOG_ZERO, rows.log_f[i], where_lane(0, 1.0, total), 0.0)
        store(rows.partials, LANES * i, kept)
        rows.d_st[i] = 0.0
