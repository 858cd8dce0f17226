"""What all chains share of the sampler's settings, and how their draws improve it."""

import functools
import itertools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from ..compiled.objective import Objective
from ..support.arrays import Floats, Indices, batches
from . import arrowhead, following, mass_matrix, walnuts
from .jumps import Jumps, Mixtures
from .level_trajectories import Trajectories
from .slow_levels import LEAST_DRAWS, mixtures_of, mobility
from .sweep import Sweep
from .target import Target

_FIRST_STEP = 0.25
# With fewer levels one joint trajectory does as well. With more shared coordinates, as under
# crossed random effects, following them costs more than it saves.
_LEAST_LEVELS = 16
_MOST_SHARED = 300
_CURVATURE_GRADIENTS = 600  # at most about so many are spent on the curvature after a window,
_DRAWS_FOR_A_CURVATURE = 5  # at one of so many of its points,
_CURVATURE_WINDOWS = 3  # and those of so many windows are averaged
_FIRST_LEVEL_STEP = 0.5
_LONGEST_LEVEL_STEP = 1.6
# A trajectory is then about a quarter of a period long on average. After half a period an effect
# would be as far from its mean as before, and the SDs between levels would mix slowly.
_LEVEL_TIME = 1.9
_MOST_LEVEL_STEPS = 6
_LEVEL_ACCEPT = 0.8
_SLOW = 0.58  # the mobility below which a level jumps
_JUMPS_COST = 1.0  # in gradients, for each draw
_FEWEST_ROUNDS = 3
_MOST_ROUNDS = 10

# The draws must not depend on how many threads the linear algebra has.
_same_rounding = functools.partial(threadpool_limits, 1)


class Tuning:
    """`by_level` says whether the levels have their own trajectories."""

    def __init__(self, target: Target, cores: int) -> None:
        self._target = target
        self._cores = cores
        self._curvatures: list[list[arrowhead.Curvature]] = []  # of the last few windows
        levels, width = target.effects.shape
        shared = len(target.shared)
        self.by_level = levels >= _LEAST_LEVELS and shared <= _MOST_SHARED
        self.step_size = _FIRST_STEP
        self._moved = target.shared if self.by_level else np.arange(target.density.size)
        self._covariance = mass_matrix.uncorrelated(target.scales[self._moved])
        self.conditional = arrowhead.Conditional(
            np.zeros((shared if self.by_level else 0, levels, width)),
            target.scales[target.effects][..., None] * np.eye(width),
        )
        self._level_step_sizes = np.full(levels, _FIRST_LEVEL_STEP)
        self._slow = np.empty(0, np.intp)
        self._of_slow = target.density
        self._mixtures = Mixtures(np.empty((0, 0)), np.empty((0, 0, 0)), np.empty((0, 0, 0, 0)))
        self._mobility = np.full(levels, np.inf)

    @property
    def has_jumps(self) -> bool:
        return len(self._slow) > 0

    @property
    def _followed(self) -> Indices:
        return self._target.shared[: len(self.conditional.slopes)]

    @property
    def _level_steps(self) -> int:
        if not self.by_level:
            return 0
        steps = min(_LEVEL_TIME / np.median(self._level_step_sizes), _MOST_LEVEL_STEPS)
        return math.ceil(self._target.ridge_length * steps)

    def sweep(self, density: Objective) -> tuple[Sweep, Objective]:
        """For one chain, with the objective that WALNUTS calls, which must outlive it."""
        target = self._target
        effects = target.effects
        size = len(self._moved)
        follows = following.Following(
            self._followed,
            effects.ravel(),
            self.conditional.slopes.ravel(),
            np.empty(effects.size),
            density.addresses,
            density.extras,
        )
        moved = density
        places = (0, 2 * size)
        if self.by_level:
            extras = 2 * density.size + density.extras
            moved = Objective(following.log_density, follows, size, density, extras=extras)
            places = (3 * size, 3 * size + density.size)
        reflected = np.searchsorted(self._moved, target.reflected)
        dynamics = walnuts.Dynamics(
            moved.addresses,
            self._covariance.matrix(),
            self._covariance.inverse_root(),
            reflected,
            self._covariance.diagonal()[reflected],
        )
        trajectories = Trajectories(
            density.addresses,
            effects,
            np.ascontiguousarray(self.conditional.roots),
            self._level_step_sizes,
            self._level_steps,
            np.zeros(len(effects)),
        )
        return Sweep(dynamics, follows, trajectories, self._jumps(), *places), moved

    def _jumps(self) -> Jumps:
        cost = float(self._target.costs[self._slow].sum())
        rounds = int(np.clip(_JUMPS_COST / cost, _FEWEST_ROUNDS, _MOST_ROUNDS)) if cost else 0
        return Jumps(
            self._of_slow.addresses,
            self._of_slow.size + self._of_slow.extras,
            self._slow,
            self._target.effects[self._slow],
            self._mixtures,
            rounds,
            cost,
        )

    def _in_parallel[T](self, work: Callable[[Floats], T], points: Floats) -> list[T]:
        with ThreadPoolExecutor(self._cores) as pool:
            return [*pool.map(work, points)]

    def _curvatures_at(self, points: Floats) -> list[arrowhead.Curvature]:
        """At a few of the points, which go by chain and draw."""
        target = self._target
        each = len(target.shared) + target.effects.shape[1]
        latest_first = np.concatenate(points[:, ::-1])
        wanted = max(len(latest_first) // _DRAWS_FOR_A_CURVATURE, len(points))
        count = min(max(_CURVATURE_GRADIENTS // each, 1), wanted)
        chosen = np.unique(np.linspace(0, len(latest_first), count, endpoint=False).astype(int))

        def at(point: Floats) -> arrowhead.Curvature:
            return arrowhead.curvature_at(
                target.density, point, target.effects, target.shared, target.scales
            )

        return self._in_parallel(at, latest_first[chosen])

    def _suited(self, points: Floats) -> tuple[Floats, Floats]:
        """Change the coordinates, and give the points and their gradients in the new ones."""
        points = self._target.suit(points)
        results = self._in_parallel(self._target.density, np.concatenate(points))
        return points, np.reshape([gradient for _, gradient in results], points.shape)

    def _learn_levels(self, points: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        """Their curvature, and better coordinates if it shows a need. Give both arrays in those."""
        middle = points.shape[1] // 2
        found = self._curvatures_at(points[:, middle:])
        if not arrowhead.are_standard(found):
            points, gradients = self._suited(points)
            self._curvatures = [self._curvatures_at(points[:, : middle + 1])]
            found = self._curvatures_at(points[:, middle:])
        self._curvatures = [*self._curvatures, found][-_CURVATURE_WINDOWS:]
        self.conditional = arrowhead.conditional(
            [*itertools.chain(*self._curvatures)],
            np.concatenate(gradients)[:, self._target.effects],
        )
        return points, gradients

    def learn_at_starts(self, starts: Floats) -> None:
        """The levels' curvature, before there are any draws."""
        if self.by_level:
            with _same_rounding():
                self.conditional = arrowhead.conditional(self._curvatures_at(starts[:, None]))

    def learn(self, points: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        """All but the sizes of the steps, from arrays by chain and draw.

        The target's coordinates may change, so this gives both arrays in those that now hold.
        """
        with _same_rounding():
            if self.by_level:
                points, gradients = self._learn_levels(points, gradients)
            elif self._target.has_ridges:  # placed at a mode, from which the draws may lie far
                found = self._curvatures_at(points[:, points.shape[1] // 2 :])
                if not arrowhead.are_standard(found):
                    points, gradients = self._suited(points)
            self._learn_mass_matrix(points, gradients)
            if len(self._target.effects) and points.shape[1] >= LEAST_DRAWS:
                self._search(points)
        self.learn_jumps(points)
        return points, gradients

    def _learn_mass_matrix(self, points: Floats, gradients: Floats) -> None:
        moved = gradients[..., self._moved]
        if self.by_level:
            slopes = self.conditional.slopes.reshape(len(self._moved), -1)
            moved = moved + gradients[..., self._target.effects.ravel()] @ slopes.T
        self._covariance = mass_matrix.estimate(points[..., self._moved], moved, self._covariance)

    def learn_level_steps(self, acceptance: Floats) -> None:
        """From each level's mean chance of acceptance. Rejection grows as the step's square."""
        factors = np.sqrt((1 - _LEVEL_ACCEPT) / np.maximum(1 - acceptance, 1e-3))
        self._level_step_sizes = np.minimum(
            self._level_step_sizes * np.minimum(factors, 1.5), _LONGEST_LEVEL_STEP
        )

    def _search(self, points: Floats) -> None:
        """From the mean of the shared coordinates, and where one chain has the levels."""
        point = points[0, -1].copy()
        point[self._target.shared] = points[..., self._target.shared].mean(axis=(0, 1))
        self._target.search(point)

    def _slow_levels(self) -> Indices:
        """The slowest, as far as their jumps are affordable. A known second peak comes first."""
        target = self._target
        scores = np.where(np.isnan(target.second_peaks[:, 0]), self._mobility, 0.0)
        order = np.argsort(scores, kind="stable")
        affordable = np.cumsum(target.costs[order]) <= _JUMPS_COST / _FEWEST_ROUNDS
        affordable[0] = True
        return np.sort(order[affordable & (scores[order] < _SLOW)])

    def learn_jumps(self, points: Floats) -> None:
        """From successive points, by chain and draw. A level that has been slow goes on jumping."""
        if len(self._target.effects) and points.shape[1] >= LEAST_DRAWS:
            with _same_rounding():
                self._learn_jumps(points)

    def _learn_jumps(self, points: Floats) -> None:
        target = self._target
        shared = points[..., self._followed]
        slopes = self.conditional.slopes

        def residuals(levels: Indices) -> Floats:
            return points[..., target.effects[levels]] - np.tensordot(shared, slopes[:, levels], 1)

        every_level = np.arange(len(target.effects))
        parts = batches(every_level, points[..., 0].size * target.effects.shape[1])
        found = np.concatenate([mobility(residuals(levels)) for levels in parts])
        self._mobility = np.minimum(self._mobility, found)
        slow = self._slow = self._slow_levels()
        if not len(slow):
            return
        self._of_slow = target.of_levels(slow)
        roots = self.conditional.roots[slow]
        peaks = target.second_peaks[slow] - np.tensordot(shared.mean((0, 1)), slopes[:, slow], 1)
        draws = np.concatenate(residuals(slow)).swapaxes(0, 1)
        self._mixtures = mixtures_of(draws, roots @ roots.mT, peaks)
