"""How long to sample: until the verdict holds, or until more of the same would not help."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import xarray as xr

from ..support.arrays import Floats
from ..support.errors import ConvergenceWarning, counted, notify, warn
from ..support.interrupts import sampling
from .diagnosis import HIGHEST_R_HAT, LEAST_ESS, Verdict
from .sampler_statistics import thinned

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


class Judged(Protocol):
    """What sampling needs of a fit."""

    @property
    def run(self) -> dict[str, Any]: ...

    def diagnose(self) -> Verdict: ...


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
    return verdict.r_hat <= HIGHEST_R_HAT and verdict.ess >= (
        AMPLE_ESS if length.auto else LEAST_ESS
    )


def _further(verdict: Verdict, done: int, length: Length) -> list[int]:
    """The lengths of the runs to add, if any."""
    if done >= length.most or (verdict.ok and (verdict.ess >= AMPLE_ESS or not length.auto)):
        return []
    projected = verdict.ess * length.most / done
    hopeful = verdict.r_hat <= _HOPEFUL_R_HAT and projected >= _HOPEFUL_ESS
    # More draws mend neither a low BFMI nor saturated trees.
    hopeful = hopeful and not _has_mixed(verdict, length)
    if done >= FULL_DRAWS and (verdict.divergences or not hopeful):
        return []
    if length.auto:
        return [min(round(_GROWTH * done), length.most) - done]
    return [length.first] * (min(done, length.most - done) // length.first)


class _Finished(NamedTuple):
    """Whole runs of the same chains."""

    runs: list[Run]
    target_accept: float
    held_up_by: str = ""

    @property
    def draws(self) -> int:
        return sum(run[0].shape[1] for run in self.runs)

    def kept(self, length: Length) -> tuple[Run, dict[str, Any]]:
        """The draws that a fit gets, and what it records of them."""
        thinning = 1 if length.auto else len(self.runs)
        facts: dict[str, Any] = {
            "target_accept": self.target_accept,
            "draws": self.draws // thinning,
            "thinning": thinning,
        }
        if self.held_up_by:
            facts["held_up_by"] = self.held_up_by
        return pooled(self.runs, thinning), facts


def _afresh(start: Callable[[float], More], count: int, target: float) -> tuple[More, _Finished]:
    with sampling():
        more = start(target)
        return more, _Finished([more(count)], target)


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


def warned[F: Judged](fit: F) -> F:
    """The fit, after a warning if it did not converge."""
    if not (verdict := fit.diagnose()).ok:
        warn(ConvergenceWarning(str(verdict)))
    return fit


def uninterrupted[F: Judged](fit: F) -> F:
    """For one fit among many, where Ctrl-C is meant to stop them all."""
    if fit.run.get("interrupted"):
        raise KeyboardInterrupt
    return fit


def with_retries[F: Judged](
    start: Callable[[float], More],
    as_fit: Callable[[Run, dict[str, Any]], F],
    length: Length,
    target_accept: float,
    may_raise_target: Callable[[Run], bool],
) -> F:
    """`start` gives new chains with a target_accept. Once a run is finished, Ctrl-C returns it."""
    more, finished = _afresh(start, length.first, target_accept)
    try:
        while True:
            kept, facts = finished.kept(length)
            fit = as_fit(kept, facts)
            verdict = fit.diagnose()
            # A chain that diverges often is stuck, so its R-hat says nothing of smaller steps.
            bold = finished.target_accept < _CAUTIOUS
            if verdict.divergences and bold and may_raise_target(kept):
                notify(
                    f"The run had {counted(verdict.divergences, 'divergence')}. Sampling afresh "
                    f"with smaller steps (target_accept={_CAUTIOUS})."
                )
                more, finished = _afresh(start, length.first, _CAUTIOUS)
                continue
            if not (counts := _further(verdict, finished.draws, length)):
                return warned(fit)
            _announce(verdict, finished, len(counts), length)
            slowest = finished.held_up_by if _has_mixed(verdict, length) else verdict.slowest
            for count in counts:
                with sampling():
                    runs = [*finished.runs, more(count)]
                    finished = finished._replace(runs=runs, held_up_by=slowest)
    except KeyboardInterrupt:
        kept, facts = finished.kept(length)
        notify(STOPPED)
        return warned(as_fit(kept, facts | {"interrupted": True}))
