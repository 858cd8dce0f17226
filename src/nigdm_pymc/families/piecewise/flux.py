"""The rate at which paths with no drift reach the boundary, at a panel's times within a stage.

A path from x does so after a time Δ at the rate x·exp(−x²/2Δ)/√(2πΔ³), less that of its image in
the other boundary. There are three ways to sum that over the paths, by the size of Δ:

    long:       the modes of the density
    middling:   the midpoint rule, or in the first stage the start and its image
    short:      the moments of a polynomial through the nodes near the boundary

Each gives the flux, and its partials in the time and in the stage's source.
"""

import math

from ...compiled import lanes
from ...compiled.jit import LANES, Block, inline, step
from ...compiled.lanes import Lanes, filled, if_below, lane, load, store, total
from . import rules
from .modes import DECAY, find_modes
from .records import D_TILTED, FREE, TILTED, row_of, stage_of

type Flux = tuple[Lanes, Lanes, Lanes]

_NORMAL = 1 / math.sqrt(2 * math.pi)
# An image counts if it lies within this many times Δ of the other boundary. The next is below 1e-9.
_IMAGES = 10.5


@inline
def _short_limit(p: Block, i: int) -> float:
    return (rules.NEAR * p.step) ** 2 if i > p.first else 0.0


@inline
def _of_modes(p: Block, i: int, time: Lanes) -> Flux:
    """Without the first mode's decay."""
    find_modes(p, i)
    modes = stage_of(p, i).modes
    decay = lanes.exp(-DECAY * time)
    term = filled(math.pi)
    ratio = decay * decay * decay
    flux = filled(0.0)
    by_time = filled(0.0)
    for k in range(1, LANES + 1):
        flux += k * modes[k - 1] * term
        by_time -= DECAY * k**3 * modes[k - 1] * term
        term *= ratio
        ratio *= decay * decay
    return flux, by_time, filled(0.0)


@inline
def _pull_back_modes(p: Block, i: int, time: Lanes, adjoint: Lanes) -> None:
    decay = lanes.exp(-DECAY * time)
    term = math.pi * adjoint
    ratio = decay * decay * decay
    for k in range(1, LANES + 1):
        stage_of(p, i).d_modes[k - 1] += k * total(term)
        term *= ratio
        ratio *= decay * decay


@inline
def _of_start(start: float, inverse_root: Lanes) -> Flux:
    """Without the factor exp(−start²/2Δ)."""
    rate = inverse_root * inverse_root
    front = _NORMAL * rate * inverse_root
    image = start - 2.0
    far = lanes.exp((2.0 * start - 2.0) * rate)
    flux = front * (start + image * far)
    by_time = rate * (0.5 * front * rate * (start**3 + image**3 * far) - 1.5 * flux)
    by_start = front * (1.0 + far - rate * (start**2 + image**2 * far))
    return flux, by_time, by_start


@inline
def _normal_steps(p: Block, inverse_root: Lanes) -> tuple[Lanes, Lanes]:
    """step·exp(−x²/2Δ)/√(2πΔ³) at the first node, and the ratio of the second's to it."""
    rate = inverse_root * inverse_root
    first = lanes.exp(-0.125 * p.step**2 * rate)
    square = first * first
    fourth = square * square
    return _NORMAL * p.step * rate * inverse_root * first, fourth * fourth


@inline
def _nodes_in_reach(p: Block, time: Lanes) -> int:
    return int(p.nodes * (1.0 + _IMAGES * min(lane(time, LANES - 1), rules.LONG))) + 1


@inline
def _of_nodes(p: Block, i: int, time: Lanes, inverse_root: Lanes) -> Flux:
    tilted = row_of(p, i, TILTED)
    normal, first_ratio = _normal_steps(p, inverse_root)
    ratio = first_ratio
    flux = filled(0.0)
    third_moment = filled(0.0)
    x = 0.5 * p.step
    for j in range(_nodes_in_reach(p, time)):
        term = tilted[j] * x * normal
        flux += term
        third_moment += x * x * term
        normal *= ratio
        ratio *= first_ratio
        x += p.step
    rate = inverse_root * inverse_root
    return flux, rate * (0.5 * rate * third_moment - 1.5 * flux), filled(0.0)


@inline
def _pull_back_nodes(p: Block, i: int, time: Lanes, inverse_root: Lanes, adjoint: Lanes) -> None:
    d_tilted = row_of(p, i, D_TILTED)
    normal, first_ratio = _normal_steps(p, inverse_root)
    normal *= adjoint
    ratio = first_ratio
    x = 0.5 * p.step
    for j in range(_nodes_in_reach(p, time)):
        d_tilted[j] += x * total(normal)
        normal *= ratio
        ratio *= first_ratio
        x += p.step


@inline
def _find_powers(p: Block, i: int) -> None:
    """Of the odd polynomial through the density before its tilt, with x counted in steps."""
    stage = stage_of(p, i)
    if stage.has_powers:
        return
    stage.has_powers = 1
    powers = filled(0.0)
    for j in range(LANES):
        powers += row_of(p, i, FREE)[j] * load(rules.TO_POWERS, LANES * j)
    store(stage.powers, 0, powers)
    store(stage.d_powers, 0, filled(0.0))


@inline
def _of_powers(p: Block, panel: Block, root: Lanes, inverse_root: Lanes) -> Flux:
    """With δ = D·√Δ and Iₙ = ∫₀^∞ uⁿ·exp(δ·u − u²/2) du, the power x²ᵐ⁺¹ gives Δᵐ·I₂ₘ₊₂/√(2π).

    By parts, Iₙ₊₁ = δ·Iₙ + n·Iₙ₋₁, and the slope of Iₙ in δ is Iₙ₊₁.
    """
    _find_powers(p, panel.stage)
    stage = stage_of(p, panel.stage)
    delta = (stage_of(p, panel.stage - 1).drift - stage.drift) * root
    square = delta * delta
    even = lanes.polynomial(rules.EVEN_MOMENT, square)
    even += delta * lanes.polynomial(rules.ODD_MOMENT, square)
    odd = 1.0 + delta * even
    scale = filled(_NORMAL * p.nodes)
    flux = filled(0.0)
    by_log_time = filled(0.0)
    by_delta = filled(0.0)
    for m in range(LANES):
        even = delta * odd + (2 * m + 1) * even
        odd = delta * even + (2 * m + 2) * odd
        moment = scale * even
        store(panel.moments, LANES * m, moment)
        flux += stage.powers[m] * moment
        by_log_time += m * stage.powers[m] * moment
        by_delta += stage.powers[m] * scale * odd
        scale *= root * root * p.nodes**2
    by_time = (by_log_time + 0.5 * delta * by_delta) * inverse_root * inverse_root
    return flux, by_time, root * by_delta


@inline
def _before(time: Lanes, limit: float, early: Flux, late: Flux) -> Flux:
    return (
        if_below(time, limit, early[0], late[0]),
        if_below(time, limit, early[1], late[1]),
        if_below(time, limit, early[2], late[2]),
    )


@step
def find_flux(p: Block, panel: Block) -> None:
    """At the panel's times, which rise from lane to lane."""
    i = panel.stage
    root = load(panel.root, 0)
    time = root * root
    inverse_root = 1.0 / root
    earliest = lane(time, 0)
    latest = lane(time, LANES - 1)
    short = _short_limit(p, i)
    exponent = filled(0.0)
    found = (filled(0.0), filled(0.0), filled(0.0))
    if latest >= rules.LONG:
        found = _of_modes(p, i, time)
    if earliest < rules.LONG and i == p.first:
        start = stage_of(p, i).intercept
        exponent = -0.5 * start**2 * inverse_root * inverse_root
        found = _before(time, rules.LONG, _of_start(start, inverse_root), found)
    elif earliest < rules.LONG and latest >= short:
        found = _before(time, rules.LONG, _of_nodes(p, i, time, inverse_root), found)
    if earliest < short:
        near = _of_powers(p, panel, if_below(time, short, root, 0.0), inverse_root)
        found = _before(time, short, near, found)
    store(panel.flux, 0, found[0])
    store(panel.by_time, 0, found[1])
    store(panel.by_source, 0, found[2])
    store(panel.exponent, 0, if_below(time, rules.LONG, exponent, -DECAY * time))


@step
def pull_back_flux(p: Block, panel: Block, adjoint: Lanes) -> None:
    """To all but the time."""
    i = panel.stage
    stage = stage_of(p, i)
    root = load(panel.root, 0)
    time = root * root
    earliest = lane(time, 0)
    latest = lane(time, LANES - 1)
    short = _short_limit(p, i)
    if latest >= rules.LONG:
        _pull_back_modes(p, i, time, if_below(time, rules.LONG, 0.0, adjoint))
    by_source = total(adjoint * load(panel.by_source, 0))
    if i == p.first:
        stage.d_intercept += by_source
        return
    if earliest < rules.LONG and latest >= short:
        middling = if_below(time, short, 0.0, if_below(time, rules.LONG, adjoint, 0.0))
        _pull_back_nodes(p, i, time, 1.0 / root, middling)
    if earliest < short:
        near = if_below(time, short, adjoint, 0.0)
        for m in range(LANES):
            stage.d_powers[m] += total(near * load(panel.moments, LANES * m))
        stage_of(p, i - 1).d_drift += by_source
        stage.d_drift -= by_source
