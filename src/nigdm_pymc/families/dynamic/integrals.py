"""Integrals of the density over time, a row at a time: the window of `st`, and both tails.

A formula can put the density's peaks anywhere, so the rule is adaptive. It is Gauss–Legendre in
the position, and halves a panel until its highest terms are negligible.
"""

import math

import numpy as np
from numpy.polynomial import legendre

from ...compiled import lanes
from ...compiled.elementary import exp, larger, log, smaller
from ...compiled.jit import BLOCK, LANES, Block, inline, linked, padded, scratch, step
from ...compiled.lanes import add_to, filled, load, store
from ...likelihood.block import DENSITY, LOG_ZERO, SURVIVAL
from ..diffusion.rules import LONGEST_TIME, NARROWEST_RANGE, SHORTEST_TIME
from .density import ROWS, SLOPE, in_last_lane, log_density, new_rows
from .grid import LAST_POSITION, LONGEST_DECISION, position_of, space_of, time_at
from .solution import DISTANCE, SIDE, place_of, solution_at

_POINTS, _WEIGHTS = legendre.leggauss(LANES)
# From a panel's weighted values to its two highest Legendre coefficients, on the scale of its mass
_HIGHEST = (legendre.legvander(_POINTS, LANES - 1) * (2 * np.arange(LANES) + 1)).T[-2:].ravel()
_TOLERANCE = 1e-5  # of a panel's error, as a share of the whole integral
_WIDEST = 16  # steps of the solver, in a first panel
_MOST_HALVINGS = 12
_AT_ONCE = BLOCK // LANES  # panels
_MOST_WAITING = 512
_STRETCH = 0.35  # in position, after which a tail asks whether enough paths are left to go on
_NEGLIGIBLE = 12.0  # in log units
_UNFINISHED = math.log(1e-4)

# `sums` is ∫ f·(the vector of partials)/exp(`scale`). `moments` is the same with a factor of
# (T − `centre`)/`width`. The positions `lo` and `hi` are the ends of what is added next.
_INTEGRAL = np.dtype(
    [
        *((name, np.float64, (LANES,)) for name in ("sums", "moments")),
        *((name, np.float64) for name in ("scale", "lo", "hi", "centre", "width", "v", "sv")),
        *((name, np.int64) for name in ("side", "solution")),
    ],
    align=True,
)
_new_integral = scratch(_INTEGRAL)
_new_panels = scratch(
    np.dtype(
        [
            ("terms", np.float64, (BLOCK,)),
            *((name, np.float64, (_MOST_WAITING,)) for name in ("waiting_lo", "waiting_half")),
            *((name, np.float64, (_AT_ONCE,)) for name in ("lo", "half")),
        ],
        align=True,
    )
)


@inline
def _rescale(total: Block, scale: float) -> None:
    if scale > total.scale:
        factor = exp(total.scale - scale)
        store(total.sums, 0, factor * load(total.sums, 0))
        store(total.moments, 0, factor * load(total.moments, 0))
        total.scale = scale


@step
def _evaluate(total: Block, panels: Block, nodes: Block, count: int) -> float:
    """Fill in the `terms` of the rule on so many panels, on the scale of `total`, and sum them."""
    closing = solution_at(total.solution).closing
    for p in range(count):
        store(nodes.time, LANES * p, panels.lo[p] + panels.half[p] * (1.0 + load(_POINTS, 0)))
        store(panels.terms, LANES * p, panels.half[p] * load(_WEIGHTS, 0))
    for i in range(padded(LANES * count)):
        nodes.time[i], slope = time_at(nodes.time[i], closing)
        panels.terms[i] *= slope
        nodes.v[i] = total.v
        nodes.sv[i] = total.sv
        nodes.side[i] = total.side
    log_density(nodes, LANES * count)
    for p in range(count):
        _rescale(total, lanes.largest(load(nodes.log_f, LANES * p)))
    mass = filled(0.0)
    for p in range(count):
        log_f = load(nodes.log_f, LANES * p)
        terms = load(panels.terms, LANES * p) * lanes.exp(log_f - total.scale)
        terms = lanes.if_below(LOG_ZERO, log_f, terms, 0.0)
        store(panels.terms, LANES * p, terms)
        mass += terms
    return lanes.total(mass)


@inline
def _error(terms: lanes.Lanes) -> float:
    """The rule is exact to twice the degree that it shows, so their share counts twice."""
    mass = lanes.total(terms)
    highest = abs(lanes.total(terms * load(_HIGHEST, 0)))
    highest += abs(lanes.total(terms * load(_HIGHEST, LANES)))
    return 0.0 if highest == 0.0 else highest * smaller(highest / mass, 1.0)


@inline
def _accept(total: Block, panels: Block, nodes: Block, p: int) -> None:
    sums = moments = filled(0.0)
    inverse_width = 1.0 / total.width
    for i in range(LANES * p, LANES * (p + 1)):
        term = panels.terms[i] * load(nodes.partials, LANES * i)
        sums += term
        moments += (nodes.time[i] - total.centre) * inverse_width * term
    add_to(total.sums, 0, sums)
    add_to(total.moments, 0, moments)


@linked(_INTEGRAL, int)
def _add_range(total: Block, first_panels: int) -> None:
    panels = _new_panels()
    nodes = new_rows()
    nodes.solution[0] = total.solution
    half = 0.5 * (total.hi - total.lo) / first_panels
    narrowest = 1.5 * half / 2**_MOST_HALVINGS
    waiting = first_panels
    for p in range(waiting):
        panels.waiting_lo[p] = total.lo + 2.0 * half * p
        panels.waiting_half[p] = half
    while waiting:
        count = min(waiting, _AT_ONCE)
        waiting -= count
        for p in range(count):
            panels.lo[p] = panels.waiting_lo[waiting + p]
            panels.half[p] = panels.waiting_half[waiting + p]
        whole = _evaluate(total, panels, nodes, count) + total.sums[0]
        for p in range(count):
            is_rough = _error(load(panels.terms, LANES * p)) > _TOLERANCE * whole
            if is_rough and panels.half[p] > narrowest and waiting + 2 <= _MOST_WAITING:
                for k in range(2):
                    panels.waiting_lo[waiting] = panels.lo[p] + k * panels.half[p]
                    panels.waiting_half[waiting] = 0.5 * panels.half[p]
                    waiting += 1
            else:
                _accept(total, panels, nodes, p)


@inline
def _add(total: Block, lo: float, hi: float) -> None:
    """The integral between two positions."""
    if hi > lo:
        total.lo = lo
        total.hi = hi
        widest = _WIDEST * space_of(solution_at(total.solution).resolution).step
        _add_range(total, 1 + int((hi - lo) / widest))


@inline
def _begin(total: Block, rows: Block, i: int, side: int) -> None:
    store(total.sums, 0, filled(0.0))
    store(total.moments, 0, filled(0.0))
    total.scale = LOG_ZERO
    total.centre = smaller(larger(rows.time[i], -LONGEST_TIME), LONGEST_TIME)
    total.width = larger(rows.st[i], NARROWEST_RANGE * abs(total.centre) + SHORTEST_TIME)
    total.v = rows.v[i]
    total.sv = rows.sv[i]
    total.side = side
    total.solution = rows.solution[0]


@inline
def _log_mass(total: Block) -> float:
    return total.scale + log(total.sums[0]) if total.sums[0] > 1e-300 else LOG_ZERO


@step
def _log_survivors(total: Block, position: float) -> float:
    """About the most that can be left at the node before a position, or NaN if that is unknown."""
    s = solution_at(total.solution)
    spacing = space_of(s.resolution).step
    node = min(int(position / spacing), s.solved - 1)
    if node < 1:
        return 0.0
    time = time_at(node * spacing, s.closing)[0]
    lower = s.table[place_of(node) + DISTANCE] - total.v * time
    upper = s.table[place_of(node) + DISTANCE + SIDE] - total.v * time
    outside = larger(larger(lower, -upper), 0.0)
    return float(s.survivors[node] - outside**2 / (2.0 * time * (1.0 + total.sv**2 * time)))


@step
def _add_while_any_are_left(total: Block, lo: float, hi: float) -> bool:
    """Whether a share that counts may still be undecided at the end."""
    left = -math.inf
    while lo < hi:
        _add(total, lo, smaller(lo + _STRETCH, hi))
        lo = smaller(lo + _STRETCH, hi)
        left = _log_survivors(total, lo)
        if left < _log_mass(total) - _NEGLIGIBLE:
            return False
    return not left < _UNFINISHED


@inline
def _add_other(total: Block, other: Block, factor: float) -> None:
    """Its partials in time and st do not count."""
    _rescale(total, other.scale)
    own = factor * exp(other.scale - total.scale) * load(other.sums, 0)
    add_to(total.sums, 0, in_last_lane(own, 0.0))


@step
def _add_unfinished(total: Block, rows: Block, i: int, end: float) -> None:
    """Half of all decisions that have not ended by then, which is 1 less those that have."""
    left = _new_integral()
    _begin(left, rows, i, 0)
    left.scale = 0.0
    left.sums[0] = 1.0
    for side in range(2):
        ended = _new_integral()
        _begin(ended, rows, i, side)
        _add(ended, 0.0, end)
        _add_other(left, ended, -1.0)
    if left.sums[0] > 0.0:
        _add_other(total, left, 0.5)


@step
def _tail(total: Block, rows: Block, i: int, which: int, lo: float, hi: float) -> None:
    """From the window's integral: a ramp across the window, and all that lies beyond it."""
    inside = load(total.sums, 0)
    moments = load(total.moments, 0)
    by_time = -which * total.sums[0] / total.width
    by_st = -which * total.moments[0] / total.width
    store(total.sums, 0, in_last_lane(0.5 * inside + which * moments, by_time))
    store(total.moments, 0, in_last_lane(0.0, by_st))
    beyond = _new_integral()
    _begin(beyond, rows, i, total.side)
    if which == SURVIVAL:
        longest = position_of(LONGEST_DECISION, solution_at(total.solution).closing)
        end = smaller(larger(longest, hi + _STRETCH), LAST_POSITION)
        if _add_while_any_are_left(beyond, hi, end):
            _add_unfinished(total, rows, i, end)
    else:
        _add_while_any_are_left(beyond, 0.0, lo)
    _add_other(total, beyond, 1.0)


@linked(ROWS, int, int)
def integrate_row(rows: Block, i: int, which: int) -> None:
    """Its result, for the DENSITY with st, the CDF or the SURVIVAL."""
    total = _new_integral()
    _begin(total, rows, i, rows.side[i])
    closing = solution_at(total.solution).closing
    lo = position_of(larger(total.centre - 0.5 * total.width, 0.0), closing)
    hi = position_of(larger(total.centre + 0.5 * total.width, 0.0), closing)
    _add(total, lo, hi)
    if which == DENSITY:
        total.scale -= log(total.width)
    else:
        _tail(total, rows, i, which, lo, hi)
    rows.log_f[i] = _log_mass(total)
    inverse = 1.0 / total.sums[0] if rows.log_f[i] > LOG_ZERO else 0.0
    store(rows.partials, LANES * i, inverse * load(total.sums, 0))
    rows.d_st[i] = inverse * total.moments[SLOPE]
