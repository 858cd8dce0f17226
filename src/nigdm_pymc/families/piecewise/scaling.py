"""From a trial's own inputs to boundaries that stand still at 0 and 1, and its partials back.

Evidence is measured in units of a, from the boundary that is hit. Collapsing boundaries are fixed
ones on the clock T/(1 − c·T), as in the diffusion's `clock.py`. There a stage whose mean path is
intercept + v·T has the drift v + c·(intercept − a/2), and sv² gains c.

A trial's list has each stage's drift and then its duration.
"""

import math

from ...compiled.elementary import log, smaller
from ...compiled.jit import LANES, Block, inline, step
from ...compiled.lanes import Memory, filled, store
from ...likelihood.block import CDF, DENSITY, LOG_ZERO, SURVIVAL
from ...likelihood.lists import list_length, list_values
from ..diffusion.clock import gap_at, to_clock
from ..diffusion.rules import LONGEST_TIME, MET
from . import rules
from .panels import HIGH, LOW
from .passage import log_passage
from .records import stage_of

PER_STAGE = 2  # numbers in a list
# The partials of one passage are these, and then those of the list.
TIME, A, Z, SV, ST, COLLAPSE, OWN = range(7)

_SHORTEST = 1e-30  # of a decision's time since a switch, and of a stage


@inline
def _window(b: Block, i: int) -> tuple[float, float, float]:
    """The middle and the width of the decision times, and when the boundaries have met."""
    width = b.st[i] if b.st[i] > rules.LEAST_ST else 0.0
    return smaller(b.rt[i] - b.t[i], LONGEST_TIME), width, (1.0 - MET) / b.collapse[i]


@step
def load_passage(b: Block, i: int, p: Block, response: float, side: int) -> None:
    """With the stages that begin before the window's end. The last of them goes on."""
    a = b.a[i]
    collapse = b.collapse[i]
    time, width, met = _window(b, i)
    unit = 1.0 / (a * a)
    p.side = side
    p.variance = a * a * (b.sv[i] ** 2 + collapse)
    p.bend = a * a * collapse
    p.edges[0] = 0.0
    p.edges[LOW] = unit * to_clock(smaller(time - 0.5 * width, met), collapse)
    p.edges[HIGH] = unit * to_clock(smaller(time + 0.5 * width, met), collapse)
    p.edges[HIGH + 1] = math.inf
    p.level = 0.5 - side * time / width
    p.slope = side * a * a / width
    values = list_values(b, i)
    count = list_length(b, i) // PER_STAGE
    intercept = 1.0 - b.z[i] if response > 0.0 else b.z[i]
    seconds = 0.0
    before = 0.0
    p.last = -1
    for k in range(count):
        duration = values[PER_STAGE * k + 1]
        if k < count - 1 and not duration > _SHORTEST:
            continue
        onset = unit * to_clock(seconds, collapse)
        if p.last >= 0 and not onset + _SHORTEST < p.edges[HIGH]:
            break
        drift = -response * values[PER_STAGE * k]
        intercept += (before - drift) * seconds / a
        p.last += 1
        stage = stage_of(p, p.last)
        stage.entry = PER_STAGE * k
        stage.seconds = seconds
        stage.onset = onset
        stage.intercept = intercept
        stage.drift = a * drift + p.bend * (intercept - 0.5)
        seconds += duration
        before = drift


@inline
def _pull_back_clock(b: Block, i: int, seconds: float, adjoint: float, partials: Memory) -> float:
    """Of a time on the clock. The result is the partial in its seconds."""
    a = b.a[i]
    gap = gap_at(seconds, b.collapse[i])
    by_seconds = adjoint / (a * gap) ** 2
    partials[A] -= 2.0 * by_seconds * seconds * gap / a
    partials[COLLAPSE] += by_seconds * seconds * seconds
    return by_seconds


@inline
def _pull_back_stages(b: Block, i: int, p: Block, response: float, partials: Memory) -> None:
    """A duration moves every later onset, and a change of drift every later intercept."""
    a = b.a[i]
    values = list_values(b, i)
    by_intercepts = 0.0
    by_onsets = 0.0
    by_drift = 0.0
    for k in range(p.last, -1, -1):
        stage = stage_of(p, k)
        drift = -response * values[stage.entry]
        before = -response * values[stage_of(p, k - 1).entry] if k else 0.0
        by_intercepts += stage.d_intercept + p.bend * stage.d_drift
        by_fall = by_intercepts * stage.seconds / a
        p.d_bend += stage.d_drift * (stage.intercept - 0.5)
        partials[A] += stage.d_drift * drift - by_fall * (before - drift) / a
        partials[OWN + stage.entry] = -response * (by_drift + a * stage.d_drift - by_fall)
        partials[OWN + stage.entry + 1] = by_onsets
        by_onsets += by_intercepts * (before - drift) / a
        by_onsets += _pull_back_clock(b, i, stage.seconds, stage.d_onset, partials)
        by_drift = by_fall
    partials[Z] = -response * by_intercepts


@inline
def _pull_back_window(b: Block, i: int, p: Block, partials: Memory) -> None:
    time, width, met = _window(b, i)
    for edge, half in ((LOW, -0.5), (HIGH, 0.5)):
        if time + half * width < met:
            by_seconds = _pull_back_clock(b, i, time + half * width, p.d_edges[edge], partials)
            partials[TIME] += by_seconds
            partials[ST] += half * by_seconds if width else 0.0
    if p.side != DENSITY and width:
        partials[TIME] -= p.side * p.d_level / width
        partials[ST] -= (p.d_level * (p.level - 0.5) + p.d_slope * p.slope) / width
        partials[A] += 2.0 * p.d_slope * p.slope / b.a[i]


@inline
def _in_seconds(b: Block, i: int, partials: Memory) -> float:
    """The log of what turns the density on the clock, or its integral, into that of the trial."""
    time, width, _ = _window(b, i)
    if width:
        partials[ST] -= 1.0 / width
        return -log(width)
    gap = gap_at(time, b.collapse[i])
    partials[TIME] += 2.0 * b.collapse[i] / gap
    partials[COLLAPSE] += 2.0 * time / gap
    partials[A] -= 2.0 / b.a[i]
    return -2.0 * log(b.a[i] * gap)


@step
def log_probability(b: Block, i: int, p: Block, response: float, partials: Memory) -> float:
    """Of the passage that was loaded, or LOG_ZERO. A survival lets the last stage go on."""
    for k in range(0, OWN + list_length(b, i), LANES):
        store(partials, k, filled(0.0))
    time, width, met = _window(b, i)
    has_begun = p.edges[HIGH] > _SHORTEST
    has_ended = time - 0.5 * width >= met or time == LONGEST_TIME
    if not (has_begun or p.side == SURVIVAL) or (has_ended and p.side != CDF):
        return LOG_ZERO
    found = log_passage(p)
    if found == LOG_ZERO:
        return LOG_ZERO
    a = b.a[i]
    _pull_back_stages(b, i, p, response, partials)
    _pull_back_window(b, i, p, partials)
    partials[A] += 2.0 * (p.d_variance * p.variance + p.d_bend * p.bend) / a
    partials[SV] = 2.0 * a * a * b.sv[i] * p.d_variance
    partials[COLLAPSE] += a * a * (p.d_variance + p.d_bend)
    return found + _in_seconds(b, i, partials) if p.side == DENSITY else found
