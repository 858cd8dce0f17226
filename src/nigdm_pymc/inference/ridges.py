"""Where each subject's ridge lies, to judge from a mode. `ridge_coordinates.py` uses that."""

import numpy as np
import pandas as pd
from scipy import sparse

from ..compiled.objective import Next, Objective
from ..formulas.links import LINKS, to_own
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from .levels import blocks_of_subjects
from .linear import as_sparse
from .modes import curvature
from .posterior import Posterior
from .ridge_coordinates import NO_RIDGES, STEP, Ridges

_LEAST_SHARE = 0.2  # of the median response time that is taken for the decision's


def _intercepts(spec: Specification, name: str) -> Indices | None:
    """By level, the effects that raise a parameter, if it has its default link."""
    for block in blocks_of_subjects(spec):
        baseline = block.random_term.design.baseline
        if block.parameter == name and baseline:
            is_usual = spec.coefficients.regressions[name].link == spec.parameters[name].link
            return block.effects[:, baseline] if is_usual else None
    return None


def _by_level(matrices: list[sparse.csr_array]) -> sparse.csr_array:
    """Each has a row for each level. In the result, a level's rows lie together."""
    stacked = sparse.vstack(matrices, format="csr")
    return stacked[np.arange(stacked.shape[0]).reshape(len(matrices), -1).T.ravel()]


def _ones_at(indices: Indices, size: int) -> sparse.csr_array:
    starts = np.arange(len(indices) + 1) * indices.shape[1]
    return sparse.csr_array((np.ones(indices.size), indices.ravel(), starts), (len(indices), size))


class _Means:
    """Over each level's rows."""

    def __init__(self, spec: Specification, posterior: Posterior, mode: Floats) -> None:
        self._spec = spec
        self._cells = posterior.cells
        self._levels = posterior.levels
        self._values = self._cells.predictors.values(spec.coefficients.reported(mode))
        self._of_rows = self._levels.of_trials[spec.trial_of_rows]
        self._weights = 1 / np.bincount(self._of_rows)[self._of_rows]

    def predictor(self, name: str) -> sparse.csr_array:
        """From the working vector to the parameter's linear predictor."""
        cells = np.broadcast_to(self._cells.layout.indices[name], len(self._of_rows))
        shape = (self._levels.count, self._cells.matrix.shape[0])
        return sparse.csr_array((self._weights, (self._of_rows, cells)), shape) @ self._cells.matrix

    def size(self, name: str) -> Floats:
        """The absolute value at the mode."""
        return np.bincount(self._of_rows, self._weights * np.abs(self._values[name]))

    def times(self) -> tuple[Floats, Floats]:
        """Of a typical trial's decision, and of the rest."""
        times = pd.Series(self._spec.table["rt"].to_numpy())
        medians = times.groupby(self._levels.of_trials).median().fillna(times.median()).to_numpy()
        others = sum(map(self.size, filter(None, ["t", self._spec.process.delay])))
        return np.maximum(medians - others, _LEAST_SHARE * medians), np.asarray(others)


def _places(place: Objective, links: list[str], predictors: Floats) -> Floats:
    """For each level's row of linear predictors, the origins and the units."""
    values = np.column_stack([*map(to_own, links, predictors.T)])
    return np.array([place(row)[1] for row in values])


def _information(posterior: Posterior, mode: Floats, effects: Indices) -> Floats:
    """Of each level's trials about the rise of its row of effects."""
    each = curvature(posterior.likelihood, mode, [effects.ravel()])
    return np.maximum(each[effects].sum(axis=1), 0.0)


def ridges_at(spec: Specification, posterior: Posterior, mode: Floats) -> Ridges:
    """`mode` is a working vector, or a mean of draws in its place.

    Only the followers in which subjects differ are changed.
    """
    ridge = spec.process.ridge
    levels = posterior.levels.count
    if ridge is None or not levels:
        return NO_RIDGES
    moved = {x: found for x in ridge.followers if (found := _intercepts(spec, x)) is not None}
    if not moved:
        return NO_RIDGES
    means = _Means(spec, posterior, mode)
    regressions = spec.coefficients.regressions
    names = [*ridge.leaders, *ridge.held, "", ""]  # the last are the two times
    leaders = [name for name in ridge.leaders if name in regressions]
    links = [regressions[x].applied_link if x in leaders else "identity" for x in names]
    nothing = sparse.csr_array((levels, len(mode)))
    inputs = _by_level([means.predictor(x) if x in leaders else nothing for x in names])
    offsets = np.column_stack(
        [*(means.size(x) * (x not in leaders) for x in names[:-2]), *means.times()]
    )
    followers = _by_level([*map(means.predictor, moved)])
    kinds = np.array([ridge.followers[name] for name in moved])

    place = Objective(ridge.place, Next(), len(names))
    predictors = (inputs @ mode).reshape(levels, -1) + offsets
    at_mode = _places(place, links, predictors)
    follower_values = (followers @ mode).reshape(levels, -1)
    units = at_mode[:, 2 * kinds + 1]
    standard = (follower_values - at_mode[:, 2 * kinds]) / units
    slopes = np.zeros((levels, len(kinds), len(names)))
    for k in map(names.index, leaders):
        further = _places(place, links, predictors + STEP * np.eye(len(names))[k])
        change = (further - at_mode) / STEP
        slopes[..., k] = change[:, 2 * kinds] + change[:, 2 * kinds + 1] * standard
    intercepts = follower_values - (slopes @ predictors[..., None])[..., 0]
    return Ridges(
        np.arange(levels),
        Next(place.address, 0),
        np.array([*map(LINKS.index, links)]),
        kinds,
        as_sparse(inputs),
        offsets.ravel(),
        as_sparse(followers),
        as_sparse(_by_level([_ones_at(each, len(mode)) for each in moved.values()])),
        np.column_stack([spec.coefficients.sd_indices[x[:, 0]] for x in moved.values()]).ravel(),
        np.column_stack([_information(posterior, mode, x) for x in moved.values()]).ravel(),
        standard.ravel(),
        units.ravel(),
        np.dstack([slopes, intercepts]).ravel(),
    )
