"""How long to sample: until the verdict holds, or until more of the same would not help."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import xarray as xr

from ..arrays import Floats
from ..errors import counted, notify
from .diagnosis import LEAST_ESS, Verdict

type Run = tuple[Floats, xr.Dataset]  # vectors by chain and draw, and the sampler's statistics
type More = Callable[[int], Run]  # it gives so many further draws in each chain

MOST_RUNS = 16
FULL_DRAWS = 1000  # a shorter run was asked for to save time
# Stopping on a diagnostic could bias a short run, so draws="auto" has a floor and a margin.
_LEAST_IN_ALL, _LEAST_IN_EACH, AMPLE_ESS = 2000, 250, 1.5 * LEAST_ESS
_GROWTH = 1.5
_CAUTIOUS = 0.97  # target_accept after divergences
# Past these, more of the same would only delay the news that the model needs a change.
_HOPEFUL_R_HAT = 1.1
_HOPEFUL_ESS = LEAST_ESS / 2  # projected to the greatest length, from a rough estimate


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
    """Several runs, end to end and thinned. Every divergence still shows."""
    vectors = np.concatenate([run[0] for run in runs], axis=1)[:, ::thinning]
    whole = xr.concat([run[1] for run in runs], "draw")
    kept = whole.isel(draw=slice(None, None, thinning))
    diverging = whole["diverging"].to_numpy().reshape(len(vectors), -1, thinning).any(axis=2)
    kept = kept.assign_coords(draw=np.arange(vectors.shape[1]))
    return vectors, kept.assign(diverging=(("chain", "draw"), diverging))


def _further(verdict: Verdict, done: int, length: Length, sharp_edge: bool) -> list[int]:
    """The lengths of the runs to add, if any."""
    if done >= length.most or (verdict.ok and (verdict.ess >= AMPLE_ESS or not length.auto)):
        return []
    projected = verdict.ess * length.most / done
    hopeful = verdict.r_hat <= _HOPEFUL_R_HAT and projected >= _HOPEFUL_ESS
    if done >= FULL_DRAWS and (verdict.divergences or sharp_edge or not hopeful):
        return []
    if length.auto:
        return [min(round(_GROWTH * done), length.most) - done]
    return [length.first] * (min(done, length.most - done) // length.first)


def with_retries[F: Judged](
    start: Callable[[float], More],
    as_fit: Callable[[Run, dict[str, Any]], F],
    length: Length,
    target_accept: float,
    may_raise_target: Callable[[Run], bool],
) -> F:
    """`start` gives new chains with a target_accept."""
    more = start(target_accept)
    runs = [more(length.first)]
    while True:
        done, thinning = sum(run[0].shape[1] for run in runs), 1 if length.auto else len(runs)
        facts = {"target_accept": target_accept, "draws": done // thinning, "thinning": thinning}
        fit = as_fit(kept := pooled(runs, thinning), facts)
        verdict, edge = fit.diagnose(), bool(fit.run["sharp_edge"])
        # A chain that diverges often is stuck, so its R-hat says nothing of what smaller steps do.
        bold = target_accept < _CAUTIOUS
        if verdict.divergences and bold and not edge and may_raise_target(kept):
            notify(
                f"The run had {counted(verdict.divergences, 'divergence')}. Sampling afresh with "
                f"smaller steps (target_accept={_CAUTIOUS})."
            )
            more = start(target_accept := _CAUTIOUS)
            runs = [more(length.first)]
            continue
        if not (counts := _further(verdict, done, length, edge)):
            return fit
        if not length.auto:
            notify(
                f"{verdict.problems[0].cause} Sampling once more, and thinning the "
                f"{len(runs) + len(counts)} runs to the length of one."
            )
        runs += map(more, counts)
