"""The density of the paths that have not ended, from one switch of the drift to the next.

By Girsanov's theorem that density is exp(drift·x − drift²·time/2) times one of paths with no
drift. So within a stage it only spreads, and at a switch it is tilted by exp(D·x), where D is the
fall in drift. It is held at the midpoints of equal steps. Spreading is then a convolution with a
normal density, once the values are mirrored with the opposite sign in both boundaries. No large
terms cancel, so the result keeps its relative accuracy however far the tilts favour rare paths.

Each function that goes forwards has one beside it that takes the partials back.
"""

import math

from ...compiled import lanes
from ...compiled.elementary import log
from ...compiled.jit import LANES, Block, inline, step
from ...compiled.lanes import (
    Lanes,
    Memory,
    add_to,
    counting,
    filled,
    flipped,
    lane,
    load,
    store,
    total,
)
from . import rules
from .modes import DECAY, decays, find_modes, project, pull_back_modes, rates, synthesised
from .records import (
    BY_DURATION,
    BY_START,
    D_TILTED,
    FREE,
    TAP_SLOPES,
    TAPS,
    TILT,
    TILT_SLOPE,
    TILTED,
    row_of,
    stage_of,
)

_USUAL_SIZE = 1e6  # A density that grows or shrinks beyond this is scaled back to 1.


@inline
def _duration(p: Block, i: int) -> float:
    return stage_of(p, i + 1).onset - stage_of(p, i).onset


@inline
def _normal(x: Lanes, variance: float) -> tuple[Lanes, Lanes, Lanes]:
    """The density, and its slopes in the mean and in the variance."""
    precision = 1.0 / variance
    pull = x * precision
    density = lanes.exp(-0.5 * x * pull) * math.sqrt(precision / (2.0 * math.pi))
    return density, density * pull, 0.5 * density * (pull * pull - precision)


@inline
def _store_mirrored(p: Block, row: Memory, j: int, values: Lanes) -> None:
    image = -1.0 * flipped(values)
    store(row, j, values)
    store(row, -j - LANES, image)
    store(row, 2 * p.nodes - j - LANES, image)


@step
def _spread_start(p: Block, i: int, duration: float) -> None:
    """From the starting point and its nearest images."""
    start = stage_of(p, i).intercept
    for j in range(0, p.nodes, LANES):
        x = counting(j + 0.5) * p.step
        side = lanes.if_below(x, start, 1.0, -1.0)
        own = _normal(x - start, duration)
        below = _normal(x + start, duration)
        above = _normal(x + start - 2.0, duration)
        twice = _normal(x - start + 2.0 * side, duration)
        store(row_of(p, i + 1, FREE), j, own[0] - below[0] - above[0] + twice[0])
        store(row_of(p, i, BY_START), j, own[1] + below[1] + above[1] + twice[1])
        store(row_of(p, i, BY_DURATION), j, own[2] - below[2] - above[2] + twice[2])


@step
def _pull_back_start(p: Block, i: int, adjoints: Memory) -> float:
    by_start = filled(0.0)
    by_duration = filled(0.0)
    for j in range(0, p.nodes, LANES):
        by_start += load(adjoints, j) * load(row_of(p, i, BY_START), j)
        by_duration += load(adjoints, j) * load(row_of(p, i, BY_DURATION), j)
    stage_of(p, i).d_intercept += total(by_start)
    return total(by_duration)


@step
def _find_taps(p: Block, i: int, duration: float) -> None:
    """The weights of the convolution. The mirrored values repeat after two rows."""
    stage = stage_of(p, i)
    taps = row_of(p, i, TAPS)
    slopes = row_of(p, i, TAP_SLOPES)
    sd = math.sqrt(duration)
    if sd < rules.BRIEF * p.step:
        stage.taps = 1
        slopes[0] = 0.5 * p.nodes**2
        taps[0] = slopes[0] * duration
        stage.middle_tap = 1.0 - 2.0 * taps[0]
        stage.d_middle_tap = -2.0 * slopes[0]
        return
    reach = rules.REACH * sd + p.speed * duration
    stage.taps = int(reach * p.nodes) + 1 if reach < 1.0 else p.nodes
    stage.middle_tap = p.step / (math.sqrt(2.0 * math.pi) * sd)
    stage.d_middle_tap = -0.5 * stage.middle_tap / duration
    for m in range(0, stage.taps, LANES):
        x = counting(m + 1.0) * p.step
        own = _normal(x, duration)
        around = _normal(2.0 - x, duration)
        scale = p.step * lanes.if_below(counting(m + 1.0), p.nodes, 1.0, 0.5)
        store(taps, m, scale * (own[0] + around[0]))
        store(slopes, m, scale * (own[2] + around[2]))


@step
def _spread_briefly(p: Block, i: int, duration: float) -> None:
    _find_taps(p, i, duration)
    stage = stage_of(p, i)
    taps = row_of(p, i, TAPS)
    tilted = row_of(p, i, TILTED)
    for j in range(0, p.nodes, LANES):
        values = stage.middle_tap * load(tilted, j)
        for m in range(stage.taps):
            values += taps[m] * (load(tilted, j - m - 1) + load(tilted, j + m + 1))
        store(row_of(p, i + 1, FREE), j, values)


@step
def _pull_back_briefly(p: Block, i: int, adjoints: Memory) -> float:
    """The convolution is its own transpose."""
    stage = stage_of(p, i)
    taps = row_of(p, i, TAPS)
    slopes = row_of(p, i, TAP_SLOPES)
    by_duration = filled(0.0)
    for j in range(0, p.nodes, LANES):
        spread = stage.middle_tap * load(adjoints, j)
        change = stage.d_middle_tap * load(adjoints, j)
        for m in range(stage.taps):
            pair = load(adjoints, j - m - 1) + load(adjoints, j + m + 1)
            spread += taps[m] * pair
            change += slopes[m] * pair
        add_to(row_of(p, i, D_TILTED), j, spread)
        by_duration += change * load(row_of(p, i, TILTED), j)
    return total(by_duration)


@step
def _spread_long(p: Block, i: int, duration: float) -> None:
    find_modes(p, i)
    modes = 2.0 * load(stage_of(p, i).modes, 0) * decays(duration)
    for j in range(0, p.nodes, LANES):
        store(row_of(p, i + 1, FREE), j, synthesised(p, modes, j))


@step
def _pull_back_long(p: Block, i: int, adjoints: Memory, duration: float) -> float:
    stage = stage_of(p, i)
    spent = stage_of(p, i + 1).modes
    project(p, adjoints, 2.0, spent)
    by_modes = load(spent, 0) * decays(duration)
    add_to(stage.d_modes, 0, by_modes)
    return -total(by_modes * load(stage.modes, 0) * rates())


@step
def _find_tilt(p: Block, i: int) -> None:
    """exp(D·x), with the midpoint rule's corrections at both ends.

    All else in the integrals over x is even about a boundary, where that rule is exact. So only the
    odd part of the tilt needs them, which is sinh(D·x).
    """
    fall = stage_of(p, i - 1).drift - stage_of(p, i).drift
    tilts = row_of(p, i, TILT)
    slopes = row_of(p, i, TILT_SLOPE)
    x = counting(0.5) * p.step
    tilt = lanes.exp(fall * x)
    inverse = 1.0 / tilt
    odd = 0.5 * load(rules.END_WEIGHTS, 0) * (tilt - inverse)
    odd_slope = 0.5 * load(rules.END_WEIGHTS, 0) * (tilt + inverse) * x
    growth = lane(tilt, 0) * lane(tilt, LANES - 1)  # over LANES steps
    at_end = 1.0
    for j in range(0, p.nodes, LANES):
        store(tilts, j, tilt * at_end)
        store(slopes, j, tilt * at_end * counting(j + 0.5) * p.step)
        at_end *= growth
    add_to(tilts, 0, odd)
    add_to(slopes, 0, odd_slope)
    add_to(tilts, p.nodes - LANES, -at_end * flipped(odd))
    add_to(slopes, p.nodes - LANES, -at_end * flipped(odd + odd_slope))


@step
def cross_switch(p: Block, i: int) -> None:
    """From the onset of stage i − 1 to that of stage i."""
    before = stage_of(p, i - 1)
    stage = stage_of(p, i)
    duration = _duration(p, i - 1)
    _find_tilt(p, i)
    stage.log_scale = before.log_scale - 0.5 * (before.drift**2 - stage.drift**2) * stage.onset
    if duration >= rules.LONG:
        _spread_long(p, i - 1, duration)
        stage.log_scale -= DECAY * duration
    elif i - 1 == p.first:
        _spread_start(p, i - 1, duration)
    else:
        _spread_briefly(p, i - 1, duration)
    free = row_of(p, i, FREE)
    sizes = filled(0.0)
    for j in range(0, p.nodes, LANES):
        sizes += lanes.absolute(load(free, j))
    size = total(sizes)
    stage.shrink = 1.0
    if not 1.0 / _USUAL_SIZE < size < _USUAL_SIZE:
        stage.shrink = 1.0 / size
        stage.log_scale += log(size)
    for j in range(0, p.nodes, LANES):
        values = load(free, j) * stage.shrink
        store(free, j, values)
        _store_mirrored(p, row_of(p, i, TILTED), j, values * load(row_of(p, i, TILT), j))
        store(row_of(p, i, D_TILTED), j, filled(0.0))
        store(row_of(p, i, D_TILTED + 1), j, filled(0.0))


@step
def _pull_back_tilt(p: Block, i: int, adjoints: Memory) -> float:
    """The partial in D. `adjoints` gets those of the density before it was shrunk and tilted."""
    stage = stage_of(p, i)
    d_tilted = row_of(p, i, D_TILTED)
    near = filled(0.0)
    if stage.has_powers:
        for m in range(LANES):
            near += stage.d_powers[m] * load(rules.FROM_POWERS, LANES * m)
    by_fall = filled(0.0)
    for j in range(0, p.nodes, LANES):
        own = load(d_tilted, j) - flipped(load(d_tilted, 2 * p.nodes - j - LANES))
        by_fall += own * load(row_of(p, i, FREE), j) * load(row_of(p, i, TILT_SLOPE), j)
        _store_mirrored(p, adjoints, j, stage.shrink * (own * load(row_of(p, i, TILT), j) + near))
        near = filled(0.0)
    return total(by_fall)


@step
def pull_back_switch(p: Block, i: int) -> None:
    """All that follows the onset of stage i has been taken back already."""
    before = stage_of(p, i - 1)
    stage = stage_of(p, i)
    duration = _duration(p, i - 1)
    if stage.has_modes:
        pull_back_modes(p, i)
    adjoints = row_of(p, i, TILTED)  # which is no longer needed
    by_fall = _pull_back_tilt(p, i, adjoints)
    if duration >= rules.LONG:
        by_duration = _pull_back_long(p, i - 1, adjoints, duration)
    elif i - 1 == p.first:
        by_duration = _pull_back_start(p, i - 1, adjoints)
    else:
        by_duration = _pull_back_briefly(p, i - 1, adjoints)
    later = stage.d_log_scale
    before.d_log_scale += later
    before.d_drift += by_fall - later * before.drift * stage.onset
    stage.d_drift -= by_fall - later * stage.drift * stage.onset
    before.d_onset -= by_duration
    stage.d_onset += by_duration - 0.5 * later * (before.drift**2 - stage.drift**2)
