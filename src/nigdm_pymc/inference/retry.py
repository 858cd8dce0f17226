"""When a run diverges or narrowly misses convergence, do what its verdict would advise."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import xarray as xr

from ..arrays import Floats
from ..errors import counted, notify
from .diagnosis import LEAST_ESS, Verdict

type Run = tuple[Floats, xr.Dataset]  # vectors by chain and draw, and the sampler's statistics

MOST_RUNS = 3
_LEAST_DRAWS = 1000  # a shorter run was asked for to save time
_CAUTIOUS = 0.97  # target_accept after divergences
# Past this, more of the same would only delay the news that the model needs a change.
_HOPEFUL_R_HAT = 1.05


class Judged(Protocol):
    """What sampling needs of a fit."""

    @property
    def run(self) -> dict[str, Any]: ...

    def diagnose(self) -> Verdict: ...


def pooled(runs: list[Run]) -> Run:
    """Several runs, end to end and thinned to the length of one. Every divergence still shows."""
    count = len(runs)
    vectors = np.concatenate([run[0] for run in runs], axis=1)[:, ::count]
    whole = xr.concat([run[1] for run in runs], "draw")
    kept = whole.isel(draw=slice(None, None, count)).assign_coords(draw=runs[0][1]["draw"])
    diverging = whole["diverging"].to_numpy().reshape(len(vectors), -1, count).any(axis=2)
    return vectors, kept.assign(diverging=(("chain", "draw"), diverging))


def _hopeful(verdict: Verdict, run: dict[str, Any]) -> bool:
    if verdict.ok or run["sharp_edge"] or run["draws"] < _LEAST_DRAWS:
        return False
    # A chain that diverges often is stuck, so its R-hat says nothing of what smaller steps will do.
    return verdict.divergences > 0 or (
        verdict.r_hat <= _HOPEFUL_R_HAT and verdict.ess >= LEAST_ESS / (MOST_RUNS + 1)
    )


def with_retries[F: Judged](
    sample: Callable[[int, float], Run],
    as_fit: Callable[[Run, dict[str, Any]], F],
    target_accept: float,
    most_runs: int,
    may_raise_target: Callable[[Run], bool],
) -> F:
    """`sample` takes a run's number and its target_accept."""
    runs: list[Run] = []
    for attempt in range(most_runs):
        runs.append(sample(attempt, target_accept))
        facts = {"target_accept": target_accept, "thinning": len(runs)}
        fit = as_fit(kept := pooled(runs) if len(runs) > 1 else runs[0], facts)
        if attempt == most_runs - 1 or not _hopeful(verdict := fit.diagnose(), fit.run):
            break
        if not verdict.divergences:
            notify(
                f"{verdict.problems[0].cause} Sampling once more, and thinning the "
                f"{len(runs) + 1} runs to the length of one."
            )
        elif target_accept < _CAUTIOUS and may_raise_target(kept):
            notify(
                f"The run had {counted(verdict.divergences, 'divergence')}. Sampling afresh with "
                f"smaller steps (target_accept={_CAUTIOUS})."
            )
            runs, target_accept = [], _CAUTIOUS
        else:
            break
    return fit
