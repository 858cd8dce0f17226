"""A density between the boundaries as a sum of sines, which serves long times.

Without drift, the mode sin(kπx) decays as exp(−k²π²·time/2). The first one's decay is kept apart.
"""

import math

from ...compiled import lanes
from ...compiled.elementary import sin_cos_pi
from ...compiled.jit import LANES, Block, constant, inline, step
from ...compiled.lanes import Lanes, Memory, add_to, counting, filled, load, store, total
from . import rules
from .records import D_TILTED, TILTED, row_of, stage_of

DECAY = math.pi**2 / 2  # of the first mode

_sines = constant(rules.sines, rules.SINES)


@inline
def _sine(p: Block, k: int, j: int) -> Lanes:
    """Mode k + 1, from node j on."""
    return load(_sines().values, p.nodes * (p.nodes - LANES) // 2 + k * p.nodes + j)


@step
def project(p: Block, values: Memory, scale: float, modes: Memory) -> None:
    """modes[k] = scale·Σ values·sin((k + 1)πx)."""
    for k in range(LANES):
        sums = filled(0.0)
        for j in range(0, p.nodes, LANES):
            sums += load(values, j) * _sine(p, k, j)
        modes[k] = scale * total(sums)


@inline
def synthesised(p: Block, modes: Lanes, j: int) -> Lanes:
    """Σ modes[k]·sin((k + 1)πx), from node j on."""
    values = filled(0.0)
    for k in range(LANES):
        values += lanes.lane(modes, k) * _sine(p, k, j)
    return values


@inline
def rates() -> Lanes:
    order = counting(1.0)
    return DECAY * order * order


@inline
def decays(duration: float) -> Lanes:
    """Each mode's, over that of the first."""
    return lanes.exp((DECAY - rates()) * duration)


@step
def find_modes(p: Block, i: int) -> None:
    """Fill a stage's `modes`, unless it has them."""
    stage = stage_of(p, i)
    if stage.has_modes:
        return
    stage.has_modes = 1
    store(stage.d_modes, 0, filled(0.0))
    if i > p.first:
        project(p, row_of(p, i, TILTED), p.step, stage.modes)
        return
    sine, cosine = sin_cos_pi(stage.intercept)
    before = 0.0
    for k in range(LANES):
        stage.modes[k] = sine
        before, sine = sine, 2.0 * cosine * sine - before


@step
def pull_back_modes(p: Block, i: int) -> None:
    stage = stage_of(p, i)
    if i > p.first:
        adjoints = p.step * load(stage.d_modes, 0)
        for j in range(0, p.nodes, LANES):
            add_to(row_of(p, i, D_TILTED), j, synthesised(p, adjoints, j))
        return
    _, first = sin_cos_pi(stage.intercept)
    before = 1.0
    cosine = first
    for k in range(LANES):
        stage.d_intercept += stage.d_modes[k] * (k + 1) * math.pi * cosine
        before, cosine = cosine, 2.0 * first * cosine - before
