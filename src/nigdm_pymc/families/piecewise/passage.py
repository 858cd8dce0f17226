"""One trial's first passage through its stages, on boundaries at 0 and 1, with every partial."""

import math

from ...compiled.elementary import larger, log, smaller
from ...compiled.jit import LANES, Block, inline, step
from ...likelihood.block import CDF, LOG_ZERO, SURVIVAL
from . import rules
from .modes import pull_back_modes
from .panels import HIGH, LOW, integral, pull_back_integral
from .records import stage_of
from .switches import cross_switch, pull_back_switch

_SDS_OF_DRIFT = 3.0
_LEAST_MASS = 1e-290  # so that its inverse leaves room for the partials
_EARLY = 20.0  # over the start: how much faster than the usual paths those are that still matter


@step
def drift_range(p: Block) -> tuple[float, float]:
    """How far the stages' drifts lie apart, and the largest size of a trial's."""
    least = math.inf
    most = -math.inf
    for i in range(p.last + 1):
        least = smaller(stage_of(p, i).drift, least)
        most = larger(stage_of(p, i).drift, most)
    return most - least, larger(most, -least) + _SDS_OF_DRIFT * math.sqrt(p.variance)


@inline
def _first_to_follow(p: Block) -> int:
    """Until paths can meet a boundary, the drifts so far only move their start."""
    start = stage_of(p, 0).intercept
    room = smaller(start, 1.0 - start)
    for i in range(p.last):
        onset = stage_of(p, i + 1).onset
        if rules.CLEAR * math.sqrt(onset) + p.speed * onset > room:
            return i
    return p.last


@inline
def _nodes(p: Block, spread: float, fastest_needed: float) -> int:
    """The size of a grid that resolves every stage and tilt, and the paths near the boundary."""
    start = stage_of(p, p.first).intercept
    needed = larger(rules.NODES_PER_RATE * spread, 1.0)
    for i in range(p.first + 1, p.last + 1):
        onset = stage_of(p, i).onset
        sd = math.sqrt(onset - stage_of(p, i - 1).onset)
        needed = larger(rules.NODES_PER_SD / sd, needed)
        if p.side == CDF or onset + (rules.NEAR / larger(needed, LANES)) ** 2 > p.edges[LOW]:
            growth = smaller(start / onset, fastest_needed) + spread
            needed = larger(rules.NODES_PER_SD_NEAR / sd, needed)
            needed = larger(rules.NODES_PER_RATE * growth, needed)
    return LANES * math.ceil(smaller(needed, rules.MOST_NODES) / LANES)


@inline
def _plan(p: Block) -> bool:
    """Choose the first stage and the grid. It fails without room, or for absurd drifts."""
    start = stage_of(p, 0).intercept
    spread, fastest = drift_range(p)
    to_arrive = start / p.edges[HIGH] if p.edges[HIGH] > 0.0 else math.inf
    if p.side == SURVIVAL:
        to_arrive = smaller(to_arrive, fastest)
    p.speed = to_arrive + spread + fastest
    # So early, paths run straight to the boundary, and the mean path's tangent there tells all.
    p.first = p.last if to_arrive > rules.MOST_SPEED else _first_to_follow(p)
    first = stage_of(p, p.first)
    first.onset = 0.0
    first.log_scale = -first.drift * first.intercept
    p.nodes = _nodes(p, spread, larger(to_arrive, fastest) + _EARLY / start)
    p.step = 1.0 / p.nodes
    if p.nodes * (p.last + 1) > p.room:
        p.room = 0
    return p.room > 0 and spread < rules.MOST_RANGE and 0.0 < first.intercept < 1.0


@step
def log_passage(p: Block) -> float:
    """The log of the density or of its integral, or LOG_ZERO. It fills every `d_` of p's stages."""
    for i in range(p.last + 1):
        stage = stage_of(p, i)
        stage.d_onset = 0.0
        stage.d_drift = 0.0
        stage.d_intercept = 0.0
        stage.d_log_scale = 0.0
        stage.has_modes = 0
        stage.has_powers = 0
    if not _plan(p):
        return LOG_ZERO
    for i in range(p.first + 1, p.last + 1):
        cross_switch(p, i)
    mass, log_unit = integral(p)
    if not (_LEAST_MASS < mass < math.inf and log_unit > LOG_ZERO):
        return LOG_ZERO
    pull_back_integral(p, mass)
    for i in range(p.last, p.first, -1):
        pull_back_switch(p, i)
    first = stage_of(p, p.first)
    if first.has_modes:
        pull_back_modes(p, p.first)
    first.d_onset = 0.0
    first.d_drift -= first.intercept
    first.d_intercept -= first.drift
    return log_unit + log(mass)
