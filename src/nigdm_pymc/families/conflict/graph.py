"""What a pulse does to the density, as a PyTensor graph. docs/density.md has the equations.

This is the definition, and `solver.py` and `factor.py` are its fast twins. It solves one
triangular system for each element of its parameters, which suits a few of them only.
"""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from ...likelihood.graph import at_least, at_most
from ...support.arrays import Tensor
from ..diffusion.graph import exponent, to_clock, with_node_axis
from ..diffusion.trial_graph import Passage, Pulse, nigdm
from . import rules
from .rules import NODES, STENCIL, TIMES

_LAGS = NODES - np.arange(NODES)[:, None] + np.arange(NODES)


def _images(y: Tensor, time: np.ndarray, scale: Tensor) -> Tensor:
    """exp(scale)·S at any y. S·exp(−y²/(2·time)) is odd, and has a period of 2."""
    reduced = y - 2 * disconnected_grad(pt.floor(y / 2 + 0.5))
    reduced, scale = with_node_axis(reduced, scale + y**2 / (2 * time))
    time = time[..., None]
    k = np.arange(1.0, 6.0)
    copies = reduced + 2 * (k - 3)
    sines = math.pi * np.sqrt(2 * math.pi * time**3) * k * pt.sin(math.pi * k * reduced)
    falls = pt.switch(time < 0.5, copies**2 / (2 * time), (k * math.pi) ** 2 * time / 2)
    return (pt.switch(time < 0.5, copies, sines) * pt.exp(scale - falls)).sum(-1)


def _kernel(distance: Tensor, speed: Tensor, elapsed: np.ndarray, scale: Tensor) -> Tensor:
    """exp(scale)·S, for boundaries that move at a constant speed. The nodes are the axis −2."""
    y = distance - speed * elapsed
    first = rules.FIRST_LATE_NODE
    early = (y * pt.exp(scale))[..., :first, :]
    late = _images(y[..., first:, :], elapsed[first:], scale[..., first:, :])
    return pt.concatenate([early, late], axis=-2)


def _ratios(pulse: Tensor, peak: Tensor, collapse: Tensor, w: Tensor) -> Tensor:
    """At each node, for the boundary at a distance w, from which a positive pulse leads away."""
    pulse, peak, collapse, w = with_node_axis(*pt.broadcast_arrays(pulse, peak, collapse, w))
    gap = 1 / (1 + collapse * TIMES)
    x = TIMES * gap / peak
    u = pulse * pt.exp(1 - x) / peak
    sides = []
    for sign, start in ((1.0, w), (-1.0, 1 - w)):
        mean = sign * u * TIMES
        speed = pt.shape_padright(sign * u * (1 - x * gap))
        distance = start + mean
        rise = mean[..., :, None] - mean[..., None, :]
        elapsed = TIMES[:, None] * rules.ELAPSED[_LAGS]
        weights = rules.WEIGHTS[_LAGS]
        own, other = (
            weights * _kernel(d, speed, elapsed, -(d**2) / (2 * elapsed)) for d in (rise, 1 + rise)
        )
        column = pt.shape_padright(distance)
        free = _kernel(column, speed, TIMES[:, None], pt.zeros_like(column))[..., 0]
        kept = 1 - sign * rules.OWN_WEIGHT * TIMES**1.5 * u * gap**3 * (x - 2) / peak
        C = distance**2 / (2 * TIMES)
        front = pt.exp(-C) / np.sqrt(2 * math.pi * TIMES**3)
        growth = TIMES * pt.exp(at_most(C, rules.LARGEST_EXPONENT))
        scaled = (x / np.sqrt(2 * math.pi * TIMES[:, None]) for x in (own, other))
        sides.append((own, other, free, kept, front, growth, *scaled))
    own, other, free, kept, _, growth, _, _ = sides[0]
    near, far = sides

    # The unknowns are the two boundaries' densities at the first node, then at the second, …
    diagonals = [pt.shape_padright(side[3]) * np.eye(NODES) for side in sides]
    pairs = [(near[6] + diagonals[0], near[7]), (far[7], far[6] + diagonals[1])]
    matrix = pt.stack([pt.stack(pair, axis=-1) for pair in pairs], axis=-3)
    matrix = matrix.reshape((*kept.shape[:-1], 2 * NODES, 2 * NODES))
    sources = pt.stack([side[4] * side[2] for side in sides], axis=-1)
    sources = sources.reshape((*kept.shape[:-1], 2 * NODES))
    g = pt.linalg.solve_triangular(matrix, sources, lower=True, b_ndim=1, check_finite=False)
    absorbed = (own * g[..., None, ::2] + other * g[..., None, 1::2]).sum(-1)
    plain = _images(w + 0 * TIMES, TIMES, 0.0)
    return (free - growth * absorbed) / (kept * plain)


def _interpolated(ratios: Tensor, clock: Tensor) -> Tensor:
    """The last axis of `clock` is any number of times."""
    half = STENCIL // 2
    at = (pt.log(clock) - rules.LOG_FIRST_TIME) / rules.STEP
    at = at_most(at_least(at, half - 1.0), NODES - half - 1e-9)
    node = disconnected_grad(pt.floor(at))
    ratios = pt.shape_padaxis(ratios, -2)
    total = 0.0
    for k, powers in enumerate(rules.TO_POWERS.T):
        chosen = pt.eq(pt.shape_padright(node + k - (half - 1)), np.arange(NODES))
        weight = sum(c * (at - node) ** n if n else c for n, c in enumerate(powers))
        total += weight * (chosen * ratios).sum(-1)
    return total


def conflict(p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
    def pulse_of(process: Passage) -> Pulse:
        height = -p["response"] * p["pulse"]
        a = process.a
        ratios = _ratios(height / a, p["pulse_time"] / a**2, process.collapse * a**2, process.w)
        pulse, peak, v, a, w, sv, collapse = with_node_axis(
            height, p["pulse_time"], *process[:4], process.collapse
        )

        def log_factor(times: Tensor) -> Tensor:
            ratio = _interpolated(ratios, to_clock(times, collapse) / a**2)
            floored = pt.arcsinh(ratio / rules.LEAST_RATIO) + math.log(rules.LEAST_RATIO / 2)
            mean = pulse * times / peak * pt.exp(1 - times / peak)
            return floored + exponent(times, a * w, v, sv) - exponent(times, a * w + mean, v, sv)

        return Pulse(height, log_factor)

    return nigdm(p, side, pulse_of)
