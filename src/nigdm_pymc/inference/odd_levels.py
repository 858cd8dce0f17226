"""A second search for the peaks of the levels that lie far from the rest.

The first search holds the SDs between levels at a guess. Under those, someone who guesses on most
trials is better taken for a person with a very short t, and no chain would ever leave that peak.
Once the warm-up has found the SDs, such levels are started again as typical ones.
"""

from collections.abc import Iterator

import numpy as np

from ..formulas.links import to_link
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from .modes import NEGLIGIBLE, maximise
from .posterior import Posterior, of_some_levels, points_of

_ODD = 2.0  # SDs between levels, in any effect
_GUESSES = ("fast_guess", "lapse")
_MANY_GUESSES = 0.4
_ITERATIONS = 50
_TOLERANCE = 0.1
_APART = 4.0  # conditional SDs, within which two peaks count as one


def _odd_levels(spec: Specification, working: Floats, effects: Indices) -> Indices:
    sds = working[spec.coefficients.sd_indices[effects]]
    return np.flatnonzero((np.abs(working[effects]) > _ODD * sds).any(axis=1))


def _typical(spec: Specification, working: Floats, effects: Indices) -> Iterator[Floats]:
    """The vector with those effects at 0, and then with many guesses if levels differ in that."""
    coefficients = spec.coefficients
    typical = working.copy()
    typical[effects] = 0.0
    yield typical
    for block in coefficients.blocks:
        own = block.effects[:, block.random_term.design.baseline]
        own = own[np.isin(own, effects)]
        if block.parameter in _GUESSES and len(own):
            regression = coefficients.regressions[block.parameter]
            baseline = coefficients.fixed_effects[block.parameter][
                regression.fixed_effects.baseline
            ]
            usual = working[baseline].mean() if len(baseline) else 0.0
            guessing = typical.copy()
            guessing[own] = to_link(regression.link, _MANY_GUESSES) - usual
            yield guessing


def other_peaks(spec: Specification, posterior: Posterior, point: Floats) -> Floats:
    """A row for each level, with its best peak apart from the one at the point, or NaN.

    Only a peak that is higher, or nearly as high, counts.
    """
    every = posterior.levels.effects
    found = np.full(every.shape, np.nan)
    working = posterior.working(point)
    odd = _odd_levels(spec, working, every)
    if not len(odd):
        return found
    effects = every[odd]
    density = of_some_levels(spec, posterior, odd)

    def climbed(start: Floats) -> tuple[Floats, Floats]:
        peak = maximise(density, start, [*effects.T], _ITERATIONS, _TOLERANCE)[1]
        return peak[effects], density.with_extras(peak)[1][density.size + odd]

    if not np.isfinite(density(point)[0]):
        return found
    here, heights = climbed(point)
    least = heights - NEGLIGIBLE
    for start in points_of(
        spec.coefficients, posterior, np.array([*_typical(spec, working, effects)])
    ):
        moved = point.copy()
        moved[effects] = start[effects]
        impossible = effects[~np.isfinite(density.with_extras(moved)[1][density.size + odd])]
        moved[impossible] = point[impossible]
        there, heights = climbed(moved)
        is_better = (heights > least) & (np.abs(there - here).max(axis=1) > _APART)
        found[odd[is_better]] = there[is_better]
        least = np.where(is_better, heights, least)
    return found
