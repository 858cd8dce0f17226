"""What the chains need to know of the distribution that they sample."""

import contextlib
from collections.abc import Iterator

import numpy as np

from ..compiled.objective import Objective
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from .initialisation import Initialisation
from .levels import NO_LEVELS
from .odd_levels import other_peaks
from .partial_centring import centring_at
from .posterior import of_some_levels, points_of
from .ridges import ridges_at
from .scalar_coordinates import reflected_indices

_CENTRING_POINTS = 8


class Target:
    """The `reflected` coordinates stay positive. `scales` are a first guess at conditional SDs.

    `effects` has a row for each level, whose log-densities are then the extras of `density`.
    """

    def __init__(
        self,
        density: Objective,
        scales: Floats,
        reflected: Indices,
        effects: Indices = NO_LEVELS.effects,
    ) -> None:
        self.density = density
        self.scales = scales
        self.reflected = reflected
        self.effects = effects
        self.shared = np.delete(np.arange(density.size), effects.ravel())
        self.costs = np.ones(len(effects)) / max(len(effects), 1)  # shares of an evaluation
        self.second_peaks = np.full(effects.shape, np.nan)  # where a level is known to have one
        self.ridge_length = 1.0  # as in `Process`
        self.has_ridges = False  # its coordinates straighten some
        self.most_threads = 1  # that can share an evaluation

    def of_levels(self, levels: Indices) -> Objective:
        """The density, which now need be right only for these levels."""
        return self.density

    @contextlib.contextmanager
    def on_threads(self, count: int) -> Iterator[Objective]:
        """The density for one chain, which has so many threads."""
        yield self.density

    def suit(self, points: Floats) -> Floats:
        """Change to coordinates that suit these points better, and give the points in them."""
        return points

    def search(self, point: Floats) -> None:
        """Add to `second_peaks` what can be found given the shared coordinates of this point."""


class PosteriorTarget(Target):
    def __init__(self, spec: Specification, initial: Initialisation) -> None:
        self._spec = spec
        self._centred = initial.centred
        self._posterior = initial.posterior.by_level()
        levels = self._posterior.levels
        reflected = reflected_indices(self._posterior.parts.scalars)
        super().__init__(self._posterior, initial.scales, reflected, levels.effects)
        self.costs = np.bincount(levels.of_trials, minlength=levels.count) / len(spec.trials)
        self.ridge_length = spec.process.ridge_length
        self.has_ridges = len(self._posterior.parts.ridges.levels) > 0
        self.most_threads = len(self._posterior.likelihood.terms)
        owners = self._posterior.parts.owners
        for indices, move, _ in initial.local_modes:
            level = owners[indices[0]]
            if level < levels.count and np.array_equal(indices, levels.effects[level]):
                self.second_peaks[level] = initial.centre[indices] + move

    def working(self, points: Floats) -> Floats:
        """The working vectors that points stand for."""
        vectors = np.empty(points.shape)
        for index in np.ndindex(points.shape[:-1]):
            vectors[index] = self._posterior.working(points[index])
        return vectors

    def suit(self, points: Floats) -> Floats:
        rows = points.reshape(-1, points.shape[-1])
        chosen = np.linspace(0, len(rows) - 1, _CENTRING_POINTS).astype(int)
        effects = centring_at(self._spec, self._centred, self._posterior, rows[chosen])
        ridges = ridges_at(self._spec, self._posterior, self.working(rows[chosen]).mean(axis=0))
        posterior = self._posterior.with_parts(effects=effects, ridges=ridges)
        has_peak = ~np.isnan(self.second_peaks)
        at_peaks = rows.mean(axis=0)
        at_peaks[self.effects[has_peak]] = self.second_peaks[has_peak]
        working = self.working(np.vstack([rows, at_peaks]))
        changed = points_of(self._spec.coefficients, posterior, working)
        if not np.isfinite(changed[:-1]).all():  # a point lies within rounding of a bound
            return points
        self.density = self._posterior = posterior
        self.second_peaks = np.where(has_peak, changed[-1][self.effects], np.nan)
        self.second_peaks[~np.isfinite(self.second_peaks).all(axis=1)] = np.nan
        return changed[:-1].reshape(points.shape)

    def search(self, point: Floats) -> None:
        found = other_peaks(self._spec, self._posterior, point)
        self.second_peaks = np.where(np.isnan(found), self.second_peaks, found)

    def of_levels(self, levels: Indices) -> Objective:
        return of_some_levels(self._spec, self._posterior, levels)

    @contextlib.contextmanager
    def on_threads(self, count: int) -> Iterator[Objective]:
        own = self._posterior.copy()
        with own.likelihood.on_threads(count):
            yield own
