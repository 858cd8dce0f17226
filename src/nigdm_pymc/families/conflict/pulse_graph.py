"""A pulse's factor on the density, as a PyTensor graph. docs/evidence/density.md has the equations.

This is the definition, and `solver.py` and `factor.py` are its fast twins. It solves one
triangular system for each element of its parameters, which suits a few of them only.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from ...likelihood.graph import at_least, at_most
from ...support.arrays import Tensor
from ..diffusion.passage_graph import exponent, to_clock, with_node_axis
from ..diffusion.trial_graph import Passage, Pulse, nigdm
from . import solver_grid
from .solver_grid import LEAST_RATIO, NODES, STENCIL, TIMES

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
    first = solver_grid.FIRST_LATE_NODE
    early = (y * pt.exp(scale))[..., :first, :]
    late = _images(y[..., first:, :], elapsed[first:], scale[..., first:, :])
    return pt.concatenate([early, late], axis=-2)


class _Equation(NamedTuple):
    """One boundary's equation at every node, for the densities g of both boundaries:

    kept·g + Σ own_weights·g + Σ other_weights·g_other = front·free
    """

    own: Tensor  # the weighted kernels from this boundary's earlier nodes,
    other: Tensor  # and from the other's
    free: Tensor  # S from the start
    kept: Tensor  # 1, less the newest node's own part
    front: Tensor
    growth: Tensor  # takes the sums over `own` and `other` to the scale of `free`
    own_weights: Tensor
    other_weights: Tensor


def _ratios(pulse: Tensor, peak: Tensor, collapse: Tensor, w: Tensor) -> Tensor:
    """At each node, for the boundary at a distance w, from which a positive pulse leads away."""
    pulse, peak, collapse, w = with_node_axis(*pt.broadcast_arrays(pulse, peak, collapse, w))
    gap = 1 / (1 + collapse * TIMES)
    x = TIMES * gap / peak
    u = pulse * pt.exp(1 - x) / peak
    equations = []
    for sign, start in ((1.0, w), (-1.0, 1 - w)):
        mean = sign * u * TIMES
        speed = pt.shape_padright(sign * u * (1 - x * gap))
        distance = start + mean
        rise = mean[..., :, None] - mean[..., None, :]
        elapsed = TIMES[:, None] * solver_grid.ELAPSED[_LAGS]
        weights = solver_grid.WEIGHTS[_LAGS]
        own = weights * _kernel(rise, speed, elapsed, -(rise**2) / (2 * elapsed))
        across = 1 + rise
        other = weights * _kernel(across, speed, elapsed, -(across**2) / (2 * elapsed))
        column = pt.shape_padright(distance)
        free = _kernel(column, speed, TIMES[:, None], pt.zeros_like(column))[..., 0]
        kept = 1 - sign * solver_grid.OWN_WEIGHT * TIMES**1.5 * u * gap**3 * (x - 2) / peak
        C = distance**2 / (2 * TIMES)
        front = pt.exp(-C) / np.sqrt(2 * math.pi * TIMES**3)
        growth = TIMES * pt.exp(at_most(C, solver_grid.LARGEST_EXPONENT))
        root = np.sqrt(2 * math.pi * TIMES[:, None])
        equations.append(_Equation(own, other, free, kept, front, growth, own / root, other / root))
    near, far = equations

    # The unknowns are the two boundaries' densities at the first node, then at the second, …
    near_diagonal = pt.shape_padright(near.kept) * np.eye(NODES)
    far_diagonal = pt.shape_padright(far.kept) * np.eye(NODES)
    near_rows = pt.stack([near.own_weights + near_diagonal, near.other_weights], axis=-1)
    far_rows = pt.stack([far.other_weights, far.own_weights + far_diagonal], axis=-1)
    batch = near.kept.shape[:-1]
    matrix = pt.stack([near_rows, far_rows], axis=-3).reshape((*batch, 2 * NODES, 2 * NODES))
    sources = pt.stack([near.front * near.free, far.front * far.free], axis=-1)
    sources = sources.reshape((*batch, 2 * NODES))
    g = pt.linalg.solve_triangular(matrix, sources, lower=True, b_ndim=1, check_finite=False)
    absorbed = (near.own * g[..., None, ::2] + near.other * g[..., None, 1::2]).sum(-1)
    plain = _images(w + np.zeros(NODES), TIMES, 0.0)
    return (near.free - near.growth * absorbed) / (near.kept * plain)


def _interpolated(ratios: Tensor, clock: Tensor) -> Tensor:
    """The last axis of `clock` is any number of times."""
    half = STENCIL // 2
    at = (pt.log(clock) - solver_grid.LOG_FIRST_TIME) / solver_grid.STEP
    at = at_most(at_least(at, half - 1.0), NODES - half - 1e-9)
    node = disconnected_grad(pt.floor(at))
    ratios = pt.shape_padaxis(ratios, -2)
    total = 0.0
    for k, powers in enumerate(solver_grid.TO_POWERS.T):
        chosen = pt.eq(pt.shape_padright(node + k - (half - 1)), np.arange(NODES))
        weight = powers[0]  # written apart, since the gradient of 0⁰ is NaN
        for n in range(1, STENCIL):
            weight = weight + powers[n] * (at - node) ** n
        total += weight * (chosen * ratios).sum(-1)
    return total


def conflict(p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
    """The log-probability of a decision with a pulse, and whether one can take that time."""

    def pulse_of(process: Passage) -> Pulse:
        height = -p["response"] * p["pulse"]
        a = process.a
        ratios = _ratios(height / a, p["pulse_time"] / a**2, process.collapse * a**2, process.w)
        pulse, peak, v, a, w, sv, collapse = with_node_axis(
            height, p["pulse_time"], process.v, process.a, process.w, process.sv, process.collapse
        )

        def log_factor(times: Tensor) -> Tensor:
            ratio = _interpolated(ratios, to_clock(times, collapse) / a**2)
            floored = pt.arcsinh(ratio / LEAST_RATIO) + math.log(LEAST_RATIO / 2)
            mean = pulse * times / peak * pt.exp(1 - times / peak)
            return floored + exponent(times, a * w, v, sv) - exponent(times, a * w + mean, v, sv)

        return Pulse(height, log_factor)

    return nigdm(p, side, pulse_of)
