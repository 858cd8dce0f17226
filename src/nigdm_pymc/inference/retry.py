"""How long to sample: until the verdict holds, or until more of the same would not help."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..specification.specification import Specification
from ..support.arrays import Floats
from ..support.errors import counted, notify
from ..support.interrupts import sampling
from .diagnostics import Diagnostics
from .sampler_statistics import tally, thinned
from .verdict import HIGHEST_R_HAT, LEAST_ESS, Verdict, divergence_remedy, judge

type Run = tuple[Floats, xr.Dataset]  # vectors by chain and draw, and the sampler's statistics
type More = Callable[[int], Run]  # it gives so many further draws in each chain

MOST_RUNS = 16
FULL_DRAWS = 1000  # a shorter run was asked for to save time
# Stopping on a diagnostic could bias a short run, so draws="auto" has a floor and a margin.
_LEAST_IN_ALL = 2000
_LEAST_IN_EACH = 250
AMPLE_ESS = 1.5 * LEAST_ESS
_GROWTH = 1.5
_CAUTIOUS = 0.97  # target_accept after divergences
# Past these, more of the same would only delay the news that the model needs a change.
_HOPEFUL_R_HAT = 1.1
_HOPEFUL_ESS = LEAST_ESS / 2  # projected to the greatest length, from a rough estimate
STOPPED = "Ctrl-C stopped the sampler. The fit has the draws that were finished."


class Started(NamedTuple):
    """New chains: their first run, and the way to further ones."""

    first: Run
    more: More


class Length(NamedTuple):
    """A chain's draws at first and at most. Unless `auto`, it is thinned to the first."""

    first: int
    most: int
    auto: bool


def first_round(chains: int) -> int:
    """The draws in each chain that draws="auto" begins with."""
    return max(_LEAST_IN_EACH, math.ceil(_LEAST_IN_ALL / chains))


def pooled(runs: list[Run], thinning: int) -> Run:
    """Several runs, end to end and thinned."""
    vectors = np.concatenate([run[0] for run in runs], axis=1)[:, ::thinning]
    return vectors, thinned([run[1] for run in runs], thinning)


def _has_mixed(verdict: Verdict, length: Length) -> bool:
    wanted = AMPLE_ESS if length.auto else LEAST_ESS
    return verdict.r_hat <= HIGHEST_R_HAT and verdict.ess >= wanted


def _more_draws_may_help(verdict: Verdict, done: int, length: Length) -> bool:
    # They mend no divergences, no low BFMI and no saturated trees.
    if verdict.divergences or _has_mixed(verdict, length):
        return False
    projected_ess = verdict.ess * length.most / done
    return verdict.r_hat <= _HOPEFUL_R_HAT and projected_ess >= _HOPEFUL_ESS


def _further(verdict: Verdict, done: int, length: Length) -> list[int]:
    """The lengths of the runs to add, if any."""
    if verdict.ok and _has_mixed(verdict, length):
        return []
    if done >= FULL_DRAWS and not _more_draws_may_help(verdict, done, length):
        return []
    if length.auto:
        return [min(round(_GROWTH * done), length.most) - done]
    return [length.first] * (min(done, length.most - done) // length.first)


class _Finished(NamedTuple):
    """Whole runs of the same chains."""

    runs: list[Run]
    more: More
    target_accept: float
    held_up_by: str = ""

    @property
    def draws(self) -> int:
        return sum(run[0].shape[1] for run in self.runs)

    def kept(self, length: Length) -> tuple[Run, dict[str, Any]]:
        """The draws to keep, and what the run's record says of them."""
        thinning = 1 if length.auto else len(self.runs)
        facts: dict[str, Any] = {
            "target_accept": self.target_accept,
            "draws": self.draws // thinning,
            "thinning": thinning,
        }
        if self.held_up_by:
            facts["held_up_by"] = self.held_up_by
        return pooled(self.runs, thinning), facts


def _announce(verdict: Verdict, finished: _Finished, added: int, length: Length) -> None:
    """With draws="auto", only once the run is longer than a usual one, and only what is news."""
    if not length.auto:
        notify(
            f"{verdict.problems[0].cause} Sampling once more, and thinning the "
            f"{len(finished.runs) + added} runs to the length of one."
        )
    elif finished.draws >= FULL_DRAWS:
        earlier = finished.draws - finished.runs[-1][0].shape[1]
        if earlier < FULL_DRAWS or verdict.slowest != finished.held_up_by:
            notify(
                f"After {finished.draws:,} draws a chain, sampling goes on because "
                f"{verdict.slowest} mixes slowly. Ctrl-C keeps the draws so far."
            )


class Rounds:
    """Runs of the same chains, with a look at the diagnostics after each.

    Whenever Ctrl-C ends `go_on`, `kept` gives the runs that were finished. If divergences may
    bring smaller steps, `restart` gives new chains for a target_accept.
    """

    def __init__(
        self,
        spec: Specification,
        length: Length,
        started: Started,
        target_accept: float,
        restart: Callable[[float], Started] | None = None,
    ) -> None:
        self.diagnostics = Diagnostics()
        self._spec = spec
        self._length = length
        self._restart = restart
        self._finished = _Finished([started.first], started.more, target_accept)

    def kept(self) -> tuple[Run, dict[str, Any]]:
        """The draws so far, and what the run's record says of them."""
        return self._finished.kept(self._length)

    def go_on(self) -> None:
        """Sample until the verdict holds, or until more of the same would not help."""
        while True:
            vectors, statistics = self.kept()[0]
            if self._restarted(vectors, statistics):
                continue
            if self._finished.draws >= self._length.most:
                return
            verdict = self._look(vectors, statistics)
            counts = _further(verdict, self._finished.draws, self._length)
            if not counts:
                return
            _announce(verdict, self._finished, len(counts), self._length)
            self._add_runs(counts, verdict)

    def _restarted(self, vectors: Floats, statistics: xr.Dataset) -> bool:
        """A chain that diverges often is stuck, so its R-hat says nothing of smaller steps."""
        divergences = tally(statistics, "diverging").flagged
        if not divergences or self._restart is None or self._finished.target_accept >= _CAUTIOUS:
            return False
        # Where the family has a remedy, the step would shrink without end and the run crawl.
        if divergence_remedy(self._spec, vectors):
            return False
        notify(
            f"The run had {counted(divergences, 'divergence')}. Sampling afresh with smaller steps "
            f"(target_accept={_CAUTIOUS})."
        )
        started = self._restart(_CAUTIOUS)
        self._finished = _Finished([started.first], started.more, _CAUTIOUS)
        return True

    def _look(self, vectors: Floats, statistics: xr.Dataset) -> Verdict:
        """Diagnosing many random effects is slow, so they wait until the scalars have mixed."""
        labels = self._spec.coefficients.labels
        count = len(self._spec.coefficients.scalars)
        table = self.diagnostics.table(vectors[..., :count], labels[:count])
        verdict = judge(self._spec, vectors, table, statistics)
        if count == len(labels) or not _has_mixed(verdict, self._length):
            return verdict
        return judge(self._spec, vectors, self.diagnostics.table(vectors, labels), statistics)

    def _add_runs(self, counts: list[int], verdict: Verdict) -> None:
        slowest = self._finished.held_up_by
        if not _has_mixed(verdict, self._length):
            slowest = verdict.slowest
        for count in counts:
            with sampling():
                runs = [*self._finished.runs, self._finished.more(count)]
                self._finished = self._finished._replace(runs=runs, held_up_by=slowest)
