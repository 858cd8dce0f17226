"""Looking for other modes, which NUTS may be unable to reach from the first.

With lapses, a subject's few fastest responses are either guesses or decisions. Each way of
dividing them can be a mode, and the valley between two can be dozens of log units deep.
An expression can have several solutions too, as k**2 * x has for the two signs of k.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..formulas.coefficients import Coefficients
from ..formulas.links import to_link
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from ..support.errors import listing
from .maximise import Function
from .posterior import bounded_indices

_FACTORS = (0.6, 0.85, 1.1, 1.2, 1.35)  # t is tried at these multiples of the first mode's
_APART = 3.0  # conditional SDs of t, within which two peaks count as one
_VALLEY = 10.0  # a dip between two peaks that a chain seldom crosses
_NEGLIGIBLE = 3.0  # a peak this much lower holds about 5% of the mass, and hardly moves an interval


class LocalMode(NamedTuple):
    """A lower peak: what to add at `indices` to reach it, and its share of the two heights."""

    indices: Indices
    move: Floats
    share: float


def units_of(coefficients: Coefficients, indices: Indices) -> Indices:
    """A row for each set of places that changes mode alone: one subject's effects, or all.

    `indices` are those that raise t.
    """
    blocks = coefficients.blocks
    for block in blocks:
        if np.isin(indices, block.effects).any():
            return np.hstack(
                [b.effects for b in blocks if b.random_term.factor == block.random_term.factor]
            )
    fixed_effects = np.concatenate([*coefficients.fixed_effects.values()])
    return np.concatenate([fixed_effects, *(block.effects.ravel() for block in blocks)])[None]


def moves_of_t(coefficients: Coefficients, typical: float) -> Iterator[Floats]:
    """Changes to the working vector that scale every subject's t."""
    if not len(indices := bounded_indices(coefficients)):
        return
    link = coefficients.regressions["t"].applied_link
    for factor in _FACTORS:
        move = np.zeros(coefficients.size)
        move[indices] = to_link(link, factor * typical) - to_link(link, typical)
        yield move


def best_of(
    function: Function,
    first: Floats,
    others: Iterable[Floats],
    units: Indices,
    sharpness: Floats,
    working: Callable[[Floats], Floats],
) -> tuple[Floats, list[LocalMode]]:
    """Take each unit from the peak at which it does best, and keep its runner-up as a local mode.

    `sharpness` is 1/SD at the places of t, and 0 elsewhere. The moves are on the working scale.
    """
    best = first.copy()
    value = function(first)[0]
    peaks = list(others)
    local_modes = []
    for unit in units:
        second_value = -np.inf
        second = best
        seen = [best[unit]]
        for peak in peaks:
            if np.max(np.abs(peak[unit] - seen) * sharpness[unit], axis=1).min() < _APART:
                continue
            seen.append(peak[unit])
            tried = best.copy()
            tried[unit] = peak[unit]
            if (height := function(tried)[0]) > value:
                second_value = value
                second = best
                value = height
                best = tried
            elif height > second_value:
                second_value = height
                second = tried
        if (gap := value - second_value) < _NEGLIGIBLE:
            move = (working(second) - working(best))[unit]
            local_modes.append(LocalMode(unit, move, 1 / (1 + np.exp(gap))))
    return best, local_modes


def rivals_of(
    function: Function,
    peaks: Sequence[tuple[float, Floats]],
    working: Callable[[Floats], Floats],
    shift: sparse.csr_array,
) -> list[LocalMode]:
    """The highest other peak, if it matters and a valley parts it from the best."""
    (height, best), *others = sorted(peaks, key=lambda peak: -peak[0])
    for value, point in others:
        if height - value < _NEGLIGIBLE and function((best + point) / 2)[0] < value - _VALLEY:
            move = working(point) - working(best)
            share = 1 / (1 + np.exp(height - value))
            return [LocalMode(np.arange(len(move)), move + shift @ move, share)]
    return []


def rival_notice(spec: Specification, mode: Floats, rivals: Sequence[LocalMode]) -> str:
    if not rivals:
        return ""
    c = spec.coefficients
    one = c.reported(mode)
    other = c.reported(mode + rivals[0].move)
    indices = [k for name in spec.defined for k in c.fixed_effects.get(name, ())]
    indices.sort(key=lambda k: -abs(rivals[0].move[k]) / c.scalars[k].scale)
    pairs = listing(f"{c.labels[k]} = {one[k]:.2g} or {other[k]:.2g}" for k in indices[:3])
    return (
        f"Quite different values of the defined parameters fit about equally well: {pairs}. The "
        "draws may show only one of them. Fix a parameter, or rule one solution out by a prior or "
        "a link."
    )
