"""How long to sample: until the verdict holds, or until more of the same would not help."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from ..support.errors import counted, notify
from ..support.interrupts import sampling
from .diagnostics import Diagnostics
from .mixing import LEAST_ESS, has_many_effects, r_hat_limits, unmixed
from .sampler_statistics import tally, thinned
from .verdict import Verdict, divergence_remedy, judge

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
_PATIENCE_WITH_FEW = 1500  # draws, past which a large study does not wait for a few subjects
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


class _Look(NamedTuple):
    verdict: Verdict
    has_mixed: bool  # with the margin that stopping needs
    in_many: bool  # the verdict is on some of hundreds of random effects


def _more_draws_may_help(look: _Look, done: int, length: Length) -> bool:
    verdict = look.verdict
    # They mend no divergences, no low BFMI and no saturated trees.
    if verdict.divergences or look.has_mixed:
        return False
    if look.in_many and verdict.unconverged_levels and done > _PATIENCE_WITH_FEW:
        return False
    projected_ess = verdict.ess * length.most / done
    return verdict.r_hat <= _HOPEFUL_R_HAT and projected_ess >= _HOPEFUL_ESS


def _further(look: _Look, done: int, length: Length) -> list[int]:
    """The lengths of the runs to add, if any."""
    if look.verdict.ok and look.has_mixed:
        return []
    if done >= FULL_DRAWS and not _more_draws_may_help(look, done, length):
        return []
    if length.auto:
        return [min(round(_GROWTH * done), length.most) - done]
    return [length.first] * (min(done, length.most - done) // length.first)


class _Finished(NamedTuple):
    """Whole runs of the same chains. Their draws are large, so they are kept in one array."""

    vectors: Floats
    statistics: list[xr.Dataset]  # of each run
    more: More
    target_accept: float
    held_up_by: str = ""

    @classmethod
    def of(cls, started: Started, target_accept: float) -> Self:
        return cls(started.first[0], [started.first[1]], started.more, target_accept)

    @property
    def draws(self) -> int:
        return self.vectors.shape[1]

    def kept(self, length: Length) -> tuple[Run, dict[str, Any]]:
        """The draws to keep, and what the run's record says of them."""
        thinning = 1 if length.auto else len(self.statistics)
        facts: dict[str, Any] = {
            "target_accept": self.target_accept,
            "draws": self.draws // thinning,
            "thinning": thinning,
        }
        if self.held_up_by:
            facts["held_up_by"] = self.held_up_by
        return (self.vectors[:, ::thinning], thinned(self.statistics, thinning)), facts


def _announce(verdict: Verdict, finished: _Finished, added: int, length: Length) -> None:
    """With draws="auto", only once the run is longer than a usual one, and only what is news."""
    if not length.auto:
        notify(
            f"{verdict.problems[0].cause} Sampling once more, and thinning the "
            f"{len(finished.statistics) + added} runs to the length of one."
        )
    elif finished.draws >= FULL_DRAWS:
        earlier = finished.draws - finished.statistics[-1].sizes["draw"]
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
        self._suspects = np.empty(0, np.intp)
        self._finished = _Finished.of(started, target_accept)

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
            look = self._look(vectors, statistics)
            counts = _further(look, self._finished.draws, self._length)
            if not counts:
                return
            _announce(look.verdict, self._finished, len(counts), self._length)
            del vectors  # which is large, and would outlast the next run
            self._add_runs(counts, look)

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
        self._finished = _Finished.of(started, _CAUTIOUS)
        return True

    def _look_at(self, chosen: Indices, vectors: Floats, statistics: xr.Dataset) -> _Look:
        """At some of the quantities, which include the scalars."""
        coefficients = self._spec.coefficients
        count = len(coefficients.scalars)
        table = self.diagnostics.table(vectors, coefficients.labels, only=chosen)
        failed = unmixed(table, r_hat_limits(coefficients, table, len(vectors)))
        self._suspects = np.union1d(self._suspects, chosen[failed])
        in_many = len(chosen) > count and has_many_effects(coefficients)
        # The least of hundreds of estimates is too low by chance, which is margin enough.
        ess = table[["ess_bulk", "ess_tail"]].to_numpy()[: count if in_many else None]
        has_mixed = not failed.any() and (ess.min() >= AMPLE_ESS or not self._length.auto)
        return _Look(judge(self._spec, vectors, table, statistics), has_mixed, in_many)

    def _look(self, vectors: Floats, statistics: xr.Dataset) -> _Look:
        """Diagnosing many random effects is slow, so they wait until the scalars have mixed, and
        then the effects that failed before.
        """
        coefficients = self._spec.coefficients
        scalars = np.arange(len(coefficients.scalars))
        for chosen in (scalars, np.union1d(scalars, self._suspects), np.arange(coefficients.size)):
            look = self._look_at(chosen, vectors, statistics)
            if not look.has_mixed:
                break
        return look

    def _add_runs(self, counts: list[int], look: _Look) -> None:
        slowest = self._finished.held_up_by
        if not look.has_mixed:
            slowest = look.verdict.slowest
        for count in counts:
            with sampling():
                finished = self._finished
                vectors, statistics = finished.more(count)
                self._finished = finished._replace(
                    vectors=np.concatenate([finished.vectors, vectors], axis=1),
                    statistics=[*finished.statistics, statistics],
                    held_up_by=slowest,
                )
