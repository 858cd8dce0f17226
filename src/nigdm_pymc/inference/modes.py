"""Finding a mode, and looking for others, which NUTS may be unable to reach from the first.

With lapses, a subject's few fastest responses are either guesses or decisions. Each way of
dividing them can be a mode, and the valley between two can be dozens of log units deep.
An expression can have several solutions too, as k**2 * x has for the two signs of k.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..formulas.coefficients import Coefficients
from ..formulas.links import to_link
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices, Mask
from ..support.errors import listing
from .posterior import Posterior, bounded_indices
from .scalar_coordinates import REFLECTED, REFLECTED_BOUNDED

type Function = Callable[[Floats], tuple[float, Floats]]

_STEP = 1e-4
_FIRST_ROUND = 25  # iterations before the coordinates are rescaled
_ROUGHLY = 0.1  # a tolerance, in conditional SDs
_FACTORS = (0.6, 0.85, 1.1, 1.2, 1.35)  # t is tried at these multiples of the first mode's
_APART = 3.0  # conditional SDs of t, within which two peaks count as one
_VALLEY = 10.0  # a dip between two peaks that a chain seldom crosses
NEGLIGIBLE = 3.0  # a peak this much lower holds about 5% of the mass, and hardly moves an interval


def slope_changes(
    function: Function, point: Floats, sets: Sequence[Indices], steps: Floats | float = _STEP
) -> Iterator[Floats]:
    """How fast the gradient falls as each set moves, or 0 where the function is not finite.

    `steps` has one for each coordinate, and those of a set are equal.
    """
    slope = function(point)[1]
    for indices in sets:
        step = np.broadcast_to(steps, point.shape)[indices[0]]
        moved = point.copy()
        moved[indices] += step
        value, gradient = function(moved)
        yield (slope - gradient) / step if np.isfinite(value) else np.zeros(len(point))


def curvature(function: Function, point: Floats, sets: Sequence[Indices]) -> Floats:
    """Minus the Hessian's diagonal. Members of a set do not interact, so they move together."""
    result = np.zeros(len(point))
    for indices, change in zip(sets, slope_changes(function, point, sets), strict=True):
        result[indices] = change[indices]
    return result


def _round(
    function: Function, point: Floats, scale: Floats, iterations: int, tolerance: float
) -> tuple[float, Floats]:
    floor = function(point)[0]

    def loss(move: Floats) -> tuple[float, Floats]:
        value, gradient = function(point + scale * move)
        if np.isfinite(value):
            return floor - value, -gradient * scale
        # The line search cannot use infinity. Any value worse than the start makes it step back.
        return 100.0, np.zeros(len(move))

    options = {"maxiter": iterations, "gtol": tolerance, "ftol": 0.0, "maxcor": 20}
    found = minimize(loss, np.zeros(len(point)), jac=True, method="L-BFGS-B", options=options)
    if found.fun < 0:
        return floor - found.fun, point + scale * found.x
    return floor, point


def maximise(
    function: Function, start: Floats, sets: Sequence[Indices], iterations: int, tolerance: float
) -> tuple[float, Floats]:
    """Move the coordinates in `sets` uphill. The tolerance is in conditional SDs."""
    free = np.zeros(len(start))
    free[np.concatenate(sets)] = 1.0
    point = start
    for count in (_FIRST_ROUND, _FIRST_ROUND, iterations):
        scale = free / np.sqrt(1 + np.abs(curvature(function, point, sets)))
        value, point = _round(function, point, scale, count, tolerance)
    return value, point


class LocalMode(NamedTuple):
    """A lower peak: what to add at `indices` to reach it, and its share of the two heights."""

    indices: Indices
    move: Floats
    share: float


def units_of(coefficients: Coefficients, indices: Indices) -> Indices:
    """A row for each set of indices that changes mode alone: one subject's effects, or all.

    `indices` are those that raise t.
    """
    blocks = coefficients.blocks
    for block in blocks:
        if np.isin(indices, block.effects).any():
            factor = block.random_term.factor
            return np.hstack([own.effects for own in blocks if own.random_term.factor == factor])
    fixed_effects = np.concatenate([*coefficients.fixed_effects.values()])
    return np.concatenate([fixed_effects, *(block.effects.ravel() for block in blocks)])[None]


def moves_of_t(coefficients: Coefficients, typical: float) -> Iterator[Floats]:
    """Changes to the working vector that scale every subject's t."""
    indices = bounded_indices(coefficients)
    if not len(indices):
        return
    link = coefficients.regressions["t"].applied_link
    for factor in _FACTORS:
        move = np.zeros(coefficients.size)
        move[indices] = to_link(link, factor * typical) - to_link(link, typical)
        yield move


def _heights(posterior: Posterior, peaks: Floats, units: Indices, wanted: Mask) -> Floats:
    """By peak and unit: the density at the first peak with that unit moved, up to a constant.

    Where the units are independent, one evaluation serves them all.
    """
    heights = np.full(wanted.shape, -np.inf)
    first = peaks[0]
    are_levels = np.array_equal(units, posterior.levels.effects)
    by_level = posterior.by_level()
    for row, peak in enumerate(peaks):
        chosen = np.flatnonzero(wanted[row])
        if are_levels:
            moved = _with_units(first, units[chosen], peak[units[chosen]])
            heights[row, chosen] = by_level.with_extras(moved)[1][posterior.size + chosen]
        elif row == 0:
            heights[row] = posterior(first)[0]
        else:
            moves = (_with_units(first, unit, peak[unit]) for unit in units[chosen])
            heights[row, chosen] = [posterior(moved)[0] for moved in moves]
    return np.where(np.isnan(heights), -np.inf, heights)


def _with_units(point: Floats, units: Indices, values: Floats) -> Floats:
    moved = point.copy()
    moved[units] = values
    return moved


def best_of(
    posterior: Posterior, first: Floats, others: Iterable[Floats], units: Indices, sharpness: Floats
) -> tuple[Floats, list[LocalMode]]:
    """Take each unit from the peak at which it does best, and keep its runner-up as a local mode.

    `sharpness` is 1/SD at the indices of t, and 0 elsewhere. The moves are on the working scale.
    """
    peaks = np.array([first, *others, first])  # so that there are at least two
    places = peaks[:, units]
    is_new = np.ones(places.shape[:2], dtype=bool)
    for row in range(1, len(peaks)):
        distances = np.max(np.abs(places[:row] - places[row]) * sharpness[units], axis=-1)
        is_new[row] = ((distances >= _APART) | ~is_new[:row]).all(axis=0)
    heights = _heights(posterior, peaks, units, is_new)
    every = np.arange(len(units))
    highest, next_highest = np.argsort(-heights, axis=0, kind="stable")[:2]
    best = _with_units(first, units, places[highest, every])
    if not posterior(best)[0] >= posterior(first)[0]:  # the units were not independent
        return first, []
    gaps = heights[highest, every] - heights[next_highest, every]
    close = np.flatnonzero(gaps < NEGLIGIBLE)
    second = _with_units(best, units[close], places[next_highest[close], close])
    move = posterior.working(second) - posterior.working(best)
    return best, [LocalMode(units[k], move[units[k]], 1 / (1 + np.exp(gaps[k]))) for k in close]


def _height_between(
    function: Function, one: Floats, other: Floats, sets: Sequence[Indices]
) -> float:
    """The highest that is found halfway between two points, which a curved ridge may join."""
    middle = (one + other) / 2
    if not np.isfinite(function(middle)[0]):
        return -np.inf
    along = (other - one) / max(np.linalg.norm(other - one), _STEP)

    def across(point: Floats) -> tuple[float, Floats]:
        value, gradient = function(point - along * (along @ (point - middle)))
        return value, gradient - along * (along @ gradient)

    return maximise(across, middle, sets, _FIRST_ROUND, _ROUGHLY)[0]


def second_modes_of(
    posterior: Posterior, peaks: Sequence[tuple[float, Floats]], sets: Sequence[Indices]
) -> list[LocalMode]:
    """The highest other peak, if it matters and a valley parts it from the best."""
    (height, best), *others = sorted(peaks, key=lambda peak: -peak[0])
    shift = posterior.parts.effects.shift_matrix()
    signless = np.flatnonzero(
        np.isin(posterior.parts.scalars.kinds, (REFLECTED, REFLECTED_BOUNDED))
    )
    for value, peak in others:
        point = peak.copy()
        point[signless] = np.copysign(peak[signless], best[signless])
        floor = value - _VALLEY
        if height - value >= NEGLIGIBLE or posterior((best + point) / 2)[0] >= floor:
            continue
        if _height_between(posterior, best, point, sets) < floor:
            move = posterior.working(point) - posterior.working(best)
            share = 1 / (1 + np.exp(height - value))
            return [LocalMode(np.arange(len(move)), move + shift @ move, share)]
    return []


def second_mode_notice(spec: Specification, mode: Floats, second_modes: Sequence[LocalMode]) -> str:
    """What to say of a second solution for the defined parameters, or nothing."""
    if not second_modes:
        return ""
    coefficients = spec.coefficients
    one = coefficients.reported(mode)
    other = coefficients.reported(mode + second_modes[0].move)
    indices = [k for name in spec.defined for k in coefficients.fixed_effects.get(name, ())]
    indices.sort(key=lambda k: -abs(second_modes[0].move[k]) / coefficients.scalars[k].scale)
    pairs = listing(
        f"{coefficients.labels[k]} = {one[k]:.2g} or {other[k]:.2g}" for k in indices[:3]
    )
    return (
        f"Quite different values of the defined parameters fit about equally well: {pairs}. The "
        "draws may show only one of them. Fix a parameter, or rule one solution out by a prior or "
        "a link."
    )
