"""Chains that warm up together, and can be asked for more draws at any time."""

import functools
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..compiled.objective import Objective
from ..specification.specification import Specification
from ..support.arrays import Floats
from ..support.cores import share_out
from . import sweep, walnuts
from .initialisation import Initialisation
from .progress import Progress, progress
from .retry import More, Run
from .sampler_statistics import with_arviz_names
from .slow_levels import have_settled
from .target import PosteriorTarget, Target
from .tree import SAMPLE_DIMS
from .tuning import Tuning

# The shares of the warm-up after which the mass matrix is estimated. The rest tunes the step alone.
_WINDOWS = (0.04, 0.1, 0.2, 0.4, 0.8)
_MOST_REPEATS = 5  # of the last of those windows, while some level has not found its place
_MOST_KEPT = 500  # of a chain's warm-up, so that a long one takes no more memory
_LONGEST_STEP = 1.5
_MOST_RECENT = 250  # draws of each chain, from which the jumps are learnt
_FIRST_REVIEW = 125  # draws, after which they are learnt again. The gaps then double.
_BATCH_SECONDS = 0.1  # compiled code cannot be interrupted, so it returns about this often
_KINDS: dict[str, type] = dict.fromkeys(("depth", "n_steps", "divided_steps"), int)
_KINDS |= dict.fromkeys(("diverging", "maxdepth_reached"), bool)
_ACCEPT = walnuts.STATISTICS.index("mean_tree_accept")
_NO_START = np.empty(0)


class _Chain:
    """A chain while it runs under one tuning."""

    def __init__(
        self, tuning: Tuning, density: Objective, start: Floats, rng: np.random.Generator
    ) -> None:
        self.sweep, self._moved = tuning.sweep(density)
        self._orbit = walnuts.new_orbit(self._moved.size, self._moved.extras)
        self._start = np.ascontiguousarray(start)
        self._rng = rng
        self._size = density.size

    def draw(self, step: float, points: Floats, records: Floats) -> None:
        """Fill `points` and the zeroed `records`."""
        sweep.draw(self.sweep, self._orbit, self._start, self._rng, step, points, records)
        self._start = _NO_START

    @property
    def gradient(self) -> Floats:
        """Where it stands."""
        return self._orbit[0, self.sweep.gradient_at :][: self._size].copy()


class _Window(NamedTuple):
    """What tuning has seen. The arrays go by chain first."""

    points: Floats
    gradients: Floats
    log_steps: Floats
    level_acceptance: Floats


def _unseen(_count: int) -> None:
    """Progress that the total did not foresee."""


class Chains:
    """Each chain has its own random numbers, so the draws do not depend on `cores`."""

    def __init__(self, target: Target, starts: Floats, seed: int, cores: int = 1) -> None:
        self.target = target
        self._points = starts.copy()
        self._rngs = np.random.default_rng(seed).spawn(len(starts))
        self._at_once, self._threads = share_out(cores, len(starts), target.most_threads)
        self._stopped = threading.Event()
        self.tuning = Tuning(target, cores)
        self._recent = np.empty((len(starts), 0, target.density.size))
        self._next_review = _FIRST_REVIEW
        self._drawn = 0

    def _each[T](self, work: Callable[..., T], *by_chain: Floats) -> list[T]:
        """Do the work for every chain, which also gets its row of each array."""

        def run(start: Floats, rng: np.random.Generator, *own: Floats) -> T:
            with self.target.on_threads(self._threads) as density:
                return work(_Chain(self.tuning, density, start, rng), *own)

        with ThreadPoolExecutor(self._at_once) as pool:
            try:
                return [*pool.map(run, self._points, self._rngs, *by_chain)]
            except BaseException:  # such as Ctrl-C, which only this thread hears
                self._stopped.set()
                raise

    def _tune(
        self, count: int, thinning: int, target: float, advance: Progress, chain: _Chain
    ) -> tuple[Floats, ...]:
        """A chain's part of a window, while Robbins and Monro's rule steers the step."""
        log_step = math.log(self.tuning.step_size)
        rows = []
        for done in range(count):
            if self._stopped.is_set():
                break
            points = np.empty((1, self.target.density.size))
            records = np.zeros((1, len(walnuts.STATISTICS)))
            chain.draw(math.exp(log_step), points, records)
            # The chance of rejection grows as a power of the step, so this suits any target.
            excess = min((1 - records[0, _ACCEPT]) / (1 - target) - 1, 3.0)
            log_step -= 0.3 * excess / math.sqrt(1 + done)
            log_step = min(log_step, math.log(_LONGEST_STEP))
            if (count - 1 - done) % thinning == 0:
                rows.append((points[0], chain.gradient, log_step))
            advance(1)
        return *map(np.array, zip(*rows, strict=True)), chain.sweep.trajectories.acceptance / count

    def _window(self, count: int, thinning: int, target: float, advance: Progress) -> _Window:
        """Run the chains, and learn the sizes of their steps."""
        results = self._each(functools.partial(self._tune, count, thinning, target, advance))
        window = _Window(*map(np.stack, zip(*results, strict=True)))
        self._points = window.points[:, -1].copy()
        later = window.log_steps[:, window.log_steps.shape[1] // 2 :]
        self.tuning.step_size = math.exp(later.mean())
        self.tuning.learn_level_steps(window.level_acceptance.mean(axis=0))
        return window

    def _learn(self, points: Floats, gradients: Floats) -> tuple[Floats, Floats]:
        """From arrays that end where the chains stand. Give them in any new coordinates."""
        points, gradients = self.tuning.learn(points, gradients)
        self._points = points[:, -1].copy()
        self._recent = points[:, -_MOST_RECENT:]
        return points, gradients

    def _remember(self, points: Floats) -> None:
        dropped = max(self._recent.shape[1] + points.shape[1] - _MOST_RECENT, 0)
        self._recent = np.hstack([self._recent[:, dropped:], points[:, -_MOST_RECENT:]])

    def warm_up(self, tune: int, target_accept: float, advance: Progress) -> None:
        """Learn one tuning from all the chains."""
        ends = sorted({0} | {max(4, round(share * tune)) for share in _WINDOWS})
        lengths = np.diff(ends).tolist()
        thinning = math.ceil(tune / _MOST_KEPT)
        points = gradients = self._recent

        def learn_from(length: int, kept: int, advance: Progress) -> tuple[Floats, Floats]:
            window = self._window(length, thinning, target_accept, advance)
            last = slice(-math.ceil(kept / thinning), None)
            return self._learn(
                np.hstack([points, window.points])[:, last],
                np.hstack([gradients, window.gradients])[:, last],
            )

        self.tuning.learn_at_starts(self._points)
        for length, end in zip(lengths, ends[1:], strict=True):
            kept = end - end // 4  # the first quarter may still be on its way
            points, gradients = learn_from(length, kept, advance)
        for _ in range(_MOST_REPEATS if self.tuning.by_level else 0):
            if have_settled(points, self.target.shared):
                break
            points, gradients = learn_from(length, kept, _unseen)
        self._remember(self._window(tune - ends[-1], thinning, target_accept, advance).points)
        self.tuning.learn_jumps(self._recent)

    def resume(
        self, points: Floats, gradients: Floats, tune: int, target_accept: float, advance: Progress
    ) -> None:
        """Learn from earlier draws, by chain and draw, and then tune the steps alone."""
        self._learn(points, gradients)
        short = tune // 5  # the levels' steps change only between windows
        for count in (short, short, tune - 2 * short):
            self._window(count, 1, target_accept, advance)

    def _sample(self, advance: Progress, chain: _Chain, points: Floats, records: Floats) -> None:
        done = 0
        batch = 1
        while done < len(points) and not self._stopped.is_set():
            began = time.perf_counter()
            part = slice(done, done + batch)
            chain.draw(self.tuning.step_size, points[part], records[part])
            advance(batch)
            quick = time.perf_counter() - began < _BATCH_SECONDS
            done += batch
            batch = min(len(points) - done, 2 * batch if quick else math.ceil(batch / 2))

    def sample(self, count: int, advance: Progress) -> tuple[Floats, xr.Dataset]:
        """The next points by chain and draw, and the sampler's statistics.

        A level's rare peak may turn up only now, so the jumps are learnt again, ever more seldom.
        That keeps the chains' limit (Chimisov, Łatuszyński & Roberts 2018).
        """
        points = np.empty((len(self._points), count, self.target.density.size))
        records = np.zeros((len(self._points), count, len(walnuts.STATISTICS)))
        done = 0
        while done < count:
            length = min(count - done, self._next_review - self._drawn)
            part = slice(done, done + length)
            self._each(functools.partial(self._sample, advance), points[:, part], records[:, part])
            self._points = points[:, part.stop - 1].copy()
            self._remember(points[:, part])
            done += length
            self._drawn += length
            if self._drawn == self._next_review:
                self.tuning.learn_jumps(self._recent)
                self._next_review *= 2
        return points, _statistics(records)


def _statistics(records: Floats) -> xr.Dataset:
    statistics: dict[str, Any] = {}
    for name, column in zip(walnuts.STATISTICS, np.moveaxis(records, -1, 0), strict=True):
        kind = _KINDS.get(name, float)
        statistics[name] = (SAMPLE_DIMS, (column if kind is float else column.round()).astype(kind))
    coords = dict(zip(SAMPLE_DIMS, map(np.arange, records.shape), strict=False))
    return with_arviz_names(xr.Dataset(statistics, coords))


def start_walnuts(
    spec: Specification,
    initial: Initialisation,
    chains: int,
    tune: int,
    target_accept: float,
    seed: int,
    cores: int,
    progressbar: bool,
) -> tuple[More, Chains]:
    """Warm chains up. Give the way to their next working vectors, and the chains."""
    target = PosteriorTarget(spec, initial)
    seeds = np.random.SeedSequence(seed).generate_state(chains).tolist()
    starts = np.array([initial.start(each) for each in seeds])
    # A mass matrix can suit only one of a reflected coordinate's two mirror images.
    starts[:, target.reflected] = np.abs(starts[:, target.reflected])
    running = Chains(target, starts, seed, cores)
    with progress("Warming up", chains * tune, progressbar) as advance:
        running.warm_up(tune, target_accept, advance)
    return continuing(running, target, chains, progressbar), running


def continuing(running: Chains, target: PosteriorTarget, chains: int, progressbar: bool) -> More:
    """The way to the next working vectors of chains that are warmed up."""
    drawn = 0

    def more(count: int) -> Run:
        nonlocal drawn
        label = f"Going on to {drawn + count:,} draws a chain" if drawn else "Sampling"
        drawn += count
        with progress(label, chains * count, progressbar) as advance:
            points, statistics = running.sample(count, advance)
        return target.working(points), statistics

    return more
