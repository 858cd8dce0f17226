"""The density at one time, or its integral over a window of times or a tail.

Just after a switch the density goes as the root of the time since. So a span of times is cut into a
piece for each stage, and each piece is integrated over that root, by Gauss–Legendre panels that are
halved where they are not accurate. One time alone is a panel whose nodes coincide.

A drift that varies between trials with the variance V multiplies the density by
exp(V·B²/2q)/√q, where B is the mean path's distance from the boundary and q = 1 + V·time.
"""

import math

from ...compiled import lanes
from ...compiled.elementary import exp, larger, smaller
from ...compiled.jit import LANES, Block, inline, step
from ...compiled.lanes import Lanes, filled, load, store, total
from ...likelihood.block import CDF, DENSITY, LOG_ZERO, SURVIVAL
from . import rules
from .flux import find_flux, pull_back_flux
from .records import panel_of, stage_of

BEFORE, WINDOW, AFTER = range(3)  # the spans, each from that of `edges` to the next
LOW = WINDOW
HIGH = AFTER

_TINY = 1e-300
# An error is about this times the square of the last Legendre coefficients, over the panel's mass.
_ERROR = 1e-3
_GAP = 0.1  # half the widest between two nodes, in which a steep density could hide a peak


@inline
def _is_point(p: Block) -> bool:
    return p.side == DENSITY and p.edges[LOW] == p.edges[HIGH]


@inline
def _shares(panel: Block) -> Lanes:
    """How far along the piece each node lies."""
    return panel.begin + (panel.end - panel.begin) * load(rules.GAUSS_NODES, 0)


@inline
def _times(p: Block, panel: Block) -> tuple[Lanes, Lanes, Lanes]:
    """At each node: the time, 1/q and B/q."""
    stage = stage_of(p, panel.stage)
    root = load(panel.root, 0)
    time = stage.onset + root * root
    inverse_q = 1.0 / (1.0 + p.variance * time)
    return time, inverse_q, (stage.intercept + stage.drift * time) * inverse_q


@inline
def _log_slope(p: Block, drift: float, inverse_q: Lanes, miss: Lanes) -> Lanes:
    """That in the time, of all but the flux. `miss` is B/q."""
    steered = drift - p.variance * miss
    return -0.5 * (steered * steered + p.variance * inverse_q)


@inline
def _judge(panel: Block, terms: Lanes, slopes: Lanes) -> None:
    """From the sum's terms and their slopes in time: its error, and what it may miss besides."""
    size = larger(total(lanes.absolute(terms)), _TINY)
    rough = abs(total(terms * load(rules.LAST_COEFFICIENTS, 0)))
    rough += abs(total(terms * load(rules.LAST_COEFFICIENTS, LANES)))
    width = (panel.end - panel.begin) * (panel.high - panel.low)
    steepness = 2.0 * width * total(lanes.absolute(slopes) * load(panel.root, 0)) / size
    panel.error = _ERROR * rough * (rough / size)
    panel.log_hidden = _GAP * steepness


@step
def _evaluate(p: Block, panel: Block) -> None:
    stage = stage_of(p, panel.stage)
    root = panel.low + (panel.high - panel.low) * _shares(panel)
    store(panel.root, 0, root)
    find_flux(p, panel)
    time, inverse_q, miss = _times(p, panel)
    varied = p.variance * miss * (stage.intercept + stage.drift * time)
    exponent = load(panel.exponent, 0) + 0.5 * (varied - stage.drift**2 * time)
    largest = lanes.largest(exponent)
    factor = load(rules.GAUSS_WEIGHTS, 0) * lanes.exp(exponent - largest) * lanes.sqrt(inverse_q)
    if not _is_point(p):
        factor *= 2.0 * (panel.end - panel.begin) * (panel.high - panel.low) * root
    weight = filled(1.0)
    if p.side != DENSITY and panel.span == WINDOW:
        weight = p.level + p.slope * time / (1.0 + p.bend * time)
    store(panel.factor, 0, factor)
    store(panel.weight, 0, weight)
    terms = factor * weight * load(panel.flux, 0)
    panel.mass = total(terms)
    panel.log_scale = stage.log_scale + largest
    if not _is_point(p):
        slopes = terms * _log_slope(p, stage.drift, inverse_q, miss)
        _judge(panel, terms, slopes + factor * weight * load(panel.by_time, 0))


@step
def _add_panel(
    p: Block, i: int, span: int, low: float, high: float, begin: float, end: float
) -> None:
    panel = panel_of(p, p.panel_count)
    p.panel_count += 1
    panel.stage = i
    panel.span = span
    panel.low = low
    panel.high = high
    panel.begin = begin
    panel.end = end
    _evaluate(p, panel)


@inline
def _piece(p: Block, i: int, span: int) -> tuple[float, float]:
    """The times since a stage's onset between which it lies in a span."""
    onset = stage_of(p, i).onset
    end = smaller(p.edges[span + 1], stage_of(p, i + 1).onset if i < p.last else math.inf)
    return larger(p.edges[span] - onset, 0.0), end - onset


@step
def _add_pieces(p: Block, span: int) -> None:
    for i in range(p.first, p.last + 1):
        begin, end = _piece(p, i, span)
        if end > begin:
            low = math.sqrt(begin)
            high = math.sqrt(smaller(end, begin + rules.LONGEST_PIECE))
            if high > low:
                _add_panel(p, i, span, low, high, 0.0, 1.0)


@inline
def _sum(p: Block) -> tuple[float, float]:
    """The panels' mass, and the log of its unit."""
    log_unit = LOG_ZERO
    for k in range(p.panel_count):
        log_unit = larger(panel_of(p, k).log_scale, log_unit)
    mass = 0.0
    for k in range(p.panel_count):
        panel = panel_of(p, k)
        panel.units = exp(panel.log_scale - log_unit)
        mass += panel.mass * panel.units
    return mass, log_unit


@inline
def _halve_rough_panels(p: Block, most: int) -> tuple[float, float]:
    """The result is that of `_sum`."""
    while True:
        mass, log_unit = _sum(p)
        count = p.panel_count
        for k in range(count):
            panel = panel_of(p, k)
            error = panel.error * exp(panel.log_scale - log_unit + panel.log_hidden)
            if error > rules.TOLERANCE * mass and p.panel_count < most:
                middle = 0.5 * (panel.begin + panel.end)
                _add_panel(p, panel.stage, panel.span, panel.low, panel.high, middle, panel.end)
                panel.end = middle
                _evaluate(p, panel)
        if p.panel_count == count:
            return mass, log_unit


@step
def integral(p: Block) -> tuple[float, float]:
    """That over its side's spans, or the density if the window is a point, and its unit's log."""
    p.panel_count = 0
    if _is_point(p):
        root = math.sqrt(p.edges[HIGH] - stage_of(p, p.last).onset)
        _add_panel(p, p.last, WINDOW, root, root, 0.0, 1.0)
        panel_of(p, 0).units = 1.0
        return panel_of(p, 0).mass, panel_of(p, 0).log_scale
    first = BEFORE if p.side == CDF else WINDOW
    last = AFTER if p.side == SURVIVAL else WINDOW
    for span in range(first, last + 1):
        _add_pieces(p, span)
    return _halve_rough_panels(p, p.panel_count + rules.MOST_HALVINGS)


@inline
def _pull_back_weight(p: Block, time: Lanes, adjoint: Lanes) -> Lanes:
    """Of a tail's weight. The result is the partial in the time."""
    gap = 1.0 / (1.0 + p.bend * time)
    seconds = time * gap
    p.d_level += total(adjoint)
    p.d_slope += total(adjoint * seconds)
    p.d_bend -= p.slope * total(adjoint * seconds * seconds)
    return p.slope * adjoint * gap * gap


@inline
def _pull_back_piece(p: Block, panel: Block, by_root: Lanes, share: float) -> None:
    """The nodes move with the piece's ends, and their weights grow with its length."""
    i = panel.stage
    stage = stage_of(p, i)
    stretch = share / (panel.high - panel.low)
    by_high = total(by_root * _shares(panel))
    begin, end = _piece(p, i, panel.span)
    if begin > 0.0:
        by_begin = (total(by_root) - by_high - stretch) / (2.0 * panel.low)
        p.d_edges[panel.span] += by_begin
        stage.d_onset -= by_begin
    if end < begin + rules.LONGEST_PIECE:
        by_end = (by_high + stretch) / (2.0 * panel.high)
        stage.d_onset -= by_end
        if i < p.last and stage_of(p, i + 1).onset < p.edges[panel.span + 1]:
            stage_of(p, i + 1).d_onset += by_end
        else:
            p.d_edges[panel.span + 1] += by_end


@step
def _pull_back_panel(p: Block, panel: Block, inverse: float) -> None:
    stage = stage_of(p, panel.stage)
    factor = panel.units * inverse * load(panel.factor, 0)
    adjoint = factor * load(panel.weight, 0)
    pull_back_flux(p, panel, adjoint)
    terms = adjoint * load(panel.flux, 0)
    share = total(terms)
    time, inverse_q, miss = _times(p, panel)
    stage.d_log_scale += share
    stage.d_drift += total(terms * time * (p.variance * miss - stage.drift))
    stage.d_intercept += p.variance * total(terms * miss)
    p.d_variance += 0.5 * total(terms * (miss * miss - time * inverse_q))
    by_time = terms * _log_slope(p, stage.drift, inverse_q, miss)
    if p.side != DENSITY and panel.span == WINDOW:
        by_time += _pull_back_weight(p, time, factor * load(panel.flux, 0))
    by_elapsed = by_time + adjoint * load(panel.by_time, 0)
    stage.d_onset += total(by_time)
    if _is_point(p):
        p.d_edges[HIGH] += total(by_elapsed)
        stage.d_onset -= total(by_elapsed)
    else:
        root = load(panel.root, 0)
        _pull_back_piece(p, panel, 2.0 * root * by_elapsed + terms / root, share)


@step
def pull_back_integral(p: Block, mass: float) -> None:
    """The partials are those of its logarithm."""
    store(p.d_edges, 0, filled(0.0))
    p.d_variance = 0.0
    p.d_level = 0.0
    p.d_slope = 0.0
    p.d_bend = 0.0
    for k in range(p.panel_count):
        _pull_back_panel(p, panel_of(p, k), 1.0 / mass)
