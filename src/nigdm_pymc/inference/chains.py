"""Chains of WALNUTS that warm up together, and can be asked for more draws at any time."""

import contextlib
import functools
import itertools
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from ..compiled.objective import Objective
from ..support.arrays import Floats, Indices
from . import mass_matrix, walnuts
from .initialisation import Initialisation
from .posterior import Posterior
from .retry import More, Run
from .sampler_statistics import with_arviz_names
from .scalar_coordinates import reflected_indices
from .tree import SAMPLE_DIMS

type Progress = Callable[[int], None]  # any thread may tell it of further draws

_INTERVAL = 0.3  # seconds between two updates of the line of progress
# The shares of the warm-up after which the mass matrix is estimated. The rest tunes the step alone.
_WINDOWS = (0.04, 0.1, 0.2, 0.4, 0.8)
_MOST_KEPT = 500  # of a chain's warm-up, so that a long one takes no more memory
_FIRST_STEP = 0.25
_LONGEST_STEP = 1.5
_BATCH_SECONDS = 0.1  # compiled code cannot be interrupted, so it returns about this often
_KINDS: dict[str, type] = dict.fromkeys(("depth", "n_steps", "divided_steps"), int)
_KINDS |= dict.fromkeys(("diverging", "maxdepth_reached"), bool)
_ACCEPT = walnuts.STATISTICS.index("mean_tree_accept")


@contextlib.contextmanager
def progress(label: str, total: int, show: bool) -> Iterator[Progress]:
    """A line for a terminal or a notebook. It is wiped at the end, and a log never gets it."""
    show = show and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    began = time.monotonic()
    shown = began
    lock = threading.Lock()
    done = 0
    line = ""

    def advance(count: int) -> None:
        nonlocal done, shown, line
        with lock:
            done += count
            now = time.monotonic()
            if show and now - shown > _INTERVAL:
                left = (now - began) * (total - done) / done
                text = f"{label}: {done / total:.0%} done, about {left:,.0f} s left"
                shown = now
                line = text.ljust(len(line))
                print(f"\r{line}", end="", file=sys.stderr, flush=True)

    try:
        yield advance
    finally:
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=sys.stderr, flush=True)


class _Chain:
    def __init__(self, posterior: Objective, start: Floats, rng: np.random.Generator) -> None:
        self.orbit = walnuts.new_orbit(len(start))
        self.rng = rng
        self.size = len(start)
        walnuts.place_chain(self.orbit, start, *posterior(start))

    def draw(self, dynamics: walnuts.Dynamics, step: float, count: int) -> tuple[Floats, Floats]:
        points = np.empty((count, self.size))
        records = np.zeros((count, len(walnuts.STATISTICS)))
        walnuts.draw(dynamics, self.orbit, self.rng, step, points, records)
        return points, records


class Chains:
    """Each chain has its own random numbers, so the draws do not depend on `cores`.

    The `reflected` coordinates stay positive. `scales` are a first guess at the posterior's SDs.
    """

    def __init__(
        self,
        posterior: Objective,
        starts: Floats,
        scales: Floats,
        reflected: Indices,
        seed: int,
        cores: int = 1,
    ) -> None:
        rngs = np.random.default_rng(seed).spawn(len(starts))
        self._chains = [_Chain(posterior, *pair) for pair in zip(starts, rngs, strict=True)]
        self._posterior = posterior
        self._reflected = reflected
        self._cores = cores
        self._stopped = threading.Event()
        self._step = _FIRST_STEP
        self._use(mass_matrix.uncorrelated(scales))

    def _use(self, covariance: mass_matrix.Covariance) -> None:
        self._covariance = covariance
        self._dynamics = walnuts.Dynamics(
            self._posterior.address,
            self._posterior.data_address,
            covariance.matrix(),
            covariance.inverse_root(),
            self._reflected,
            covariance.diagonal()[self._reflected],
        )

    def _each(self, work: Callable[[_Chain], tuple[Floats, ...]]) -> list[Floats]:
        """Do the work for every chain, and stack each of its results by chain."""
        with ThreadPoolExecutor(self._cores) as pool:
            try:
                return [np.stack(x) for x in zip(*pool.map(work, self._chains), strict=True)]
            except BaseException:  # such as Ctrl-C, which only this thread hears
                self._stopped.set()
                raise

    def _tune(
        self, count: int, thinning: int, target: float, advance: Progress, chain: _Chain
    ) -> tuple[Floats, ...]:
        """Points, gradients and log step sizes, while Robbins and Monro's rule steers the step."""
        log_step = math.log(self._step)
        rows = []
        for done in range(count):
            if self._stopped.is_set():
                break
            points, records = chain.draw(self._dynamics, math.exp(log_step), 1)
            # The chance of rejection grows as a power of the step, so this suits any target.
            excess = min((1 - records[0, _ACCEPT]) / (1 - target) - 1, 3.0)
            log_step -= 0.3 * excess / math.sqrt(1 + done)
            log_step = min(log_step, math.log(_LONGEST_STEP))
            if done % thinning == 0:
                rows.append((points[0], walnuts.gradient_in(chain.orbit), log_step))
            advance(1)
        return tuple(map(np.array, zip(*rows, strict=True)))

    def warm_up(self, tune: int, target_accept: float, advance: Progress) -> None:
        """Learn one mass matrix and one step size from all the chains."""
        points = gradients = np.empty((len(self._chains), 0, self._posterior.size))
        ends = sorted({0, tune} | {max(4, round(share * tune)) for share in _WINDOWS})
        thinning = math.ceil(tune / _MOST_KEPT)
        for begin, end in itertools.pairwise(ends):
            work = functools.partial(self._tune, end - begin, thinning, target_accept, advance)
            new_points, new_gradients, log_steps = self._each(work)
            points = np.hstack([points, new_points])
            gradients = np.hstack([gradients, new_gradients])
            self._step = math.exp(log_steps[:, log_steps.shape[1] // 2 :].mean())
            if end < tune:
                settled = slice(points.shape[1] // 4, None)
                self._adapt_to(points[:, settled], gradients[:, settled])

    def _adapt_to(self, points: Floats, gradients: Floats) -> None:
        with threadpool_limits(1):  # the rounding must not depend on the threads
            self._use(mass_matrix.estimate(points, gradients, self._covariance))

    def resume(
        self, points: Floats, gradients: Floats, tune: int, target_accept: float, advance: Progress
    ) -> None:
        """Take the mass matrix from earlier draws, by chain and draw, and tune the step alone."""
        self._adapt_to(points, gradients)
        log_steps = self._each(functools.partial(self._tune, tune, 1, target_accept, advance))[2]
        self._step = math.exp(log_steps[:, tune // 2 :].mean())

    def _sample(self, chain: _Chain, count: int, advance: Progress) -> tuple[Floats, ...]:
        batches = []
        batch = 1
        while count and not self._stopped.is_set():
            began = time.perf_counter()
            batches.append(chain.draw(self._dynamics, self._step, batch))
            advance(batch)
            quick = time.perf_counter() - began < _BATCH_SECONDS
            count -= batch
            batch = min(count, 2 * batch if quick else math.ceil(batch / 2))
        return tuple(map(np.concatenate, zip(*batches, strict=True)))

    def sample(self, count: int, advance: Progress) -> tuple[Floats, xr.Dataset]:
        """The next points by chain and draw, and the sampler's statistics."""
        points, records = self._each(lambda chain: self._sample(chain, count, advance))
        statistics: dict[str, Any] = {
            name: (SAMPLE_DIMS, records[:, :, k].astype(_KINDS.get(name, float)))
            for k, name in enumerate(walnuts.STATISTICS)
        }
        coords = dict(zip(SAMPLE_DIMS, map(np.arange, points.shape), strict=False))
        return points, with_arviz_names(xr.Dataset(statistics, coords))


def start_walnuts(
    initial: Initialisation,
    chains: int,
    tune: int,
    target_accept: float,
    seed: int,
    cores: int,
    progressbar: bool,
) -> More:
    """Warm chains up. The result gives their next working vectors."""
    posterior = initial.posterior
    reflected = reflected_indices(posterior.parts.scalars)
    seeds = np.random.SeedSequence(seed).generate_state(chains).tolist()
    starts = np.array([initial.start(each) for each in seeds])
    # A mass matrix can suit only one of a reflected coordinate's two mirror images.
    starts[:, reflected] = np.abs(starts[:, reflected])
    running = Chains(posterior, starts, initial.scales, reflected, seed, cores)
    with progress("Warming up", chains * tune, progressbar) as advance:
        running.warm_up(tune, target_accept, advance)
    return continuing(running, posterior, chains, progressbar)


def continuing(running: Chains, posterior: Posterior, chains: int, progressbar: bool) -> More:
    """The way to the next working vectors of chains that are warmed up."""
    drawn = 0

    def more(count: int) -> Run:
        nonlocal drawn
        label = f"Going on to {drawn + count:,} draws a chain" if drawn else "Sampling"
        drawn += count
        with progress(label, chains * count, progressbar) as advance:
            points, statistics = running.sample(count, advance)
        return np.apply_along_axis(posterior.working, 2, points), statistics

    return more
