"""The integral of a density, from its draws, by bridge sampling (Meng & Wong, 1996)."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from ..support.arrays import Floats, Indices
from .proposal import Proposal

RUNS = 13  # odd, so that of any two runs just one is fitted to the other's draws
_LEAST_PROPOSED = 300  # in each run
_MARGIN = 50.0  # beyond the extreme log ratios, the equation has its limiting sign


class Bridge(NamedTuple):
    log: float
    se: float
    overlap: float  # about how many of the draws could have come from either density


class _Ratios(NamedTuple):
    """The log of the density over the proposal's, at the draws of each."""

    posterior: Floats
    proposal: Floats


def _solve(ratios: _Ratios) -> tuple[float, float]:
    """The log of the integral and the overlap, under the optimal bridge.

    As many draws of the posterior must then look like the proposal's as the other way round.
    """
    offset = np.log(len(ratios.posterior) / len(ratios.proposal))
    own, other = (x + offset for x in ratios)
    finite = np.concatenate([x[np.isfinite(x)] for x in (own, other)])

    def excess(log: float) -> float:
        return float(expit(other - log).sum() - expit(log - own).sum())

    if not excess(low := finite.min() - _MARGIN) > 0:  # every proposed point was impossible
        return np.nan, 0.0
    log = brentq(excess, low, finite.max() + _MARGIN, xtol=1e-6)
    return log, float(expit(log - own).sum())


def bridge(
    log_density: Callable[[Floats], Floats],
    draws: Floats,
    factors: Sequence[Indices],
    rng: np.random.Generator,
) -> Bridge:
    """`draws` has the chains end to end, and `factors` is as for `Proposal`.

    Each run has a stretch of the draws to itself, and a proposal that is fitted to the next half of
    the stretches, round in a circle. If two runs were each fitted to the other's draws they would
    err alike, and the spread between runs would understate the error. The estimate pools all runs.
    """
    runs = []
    stretches = np.array_split(np.arange(len(draws)), RUNS)
    for k, rows in enumerate(stretches):
        following = [stretches[(k + step) % RUNS] for step in range(1, RUNS // 2 + 1)]
        proposal = Proposal(draws[np.concatenate(following)], factors)
        proposed = proposal.draw(max(len(rows), _LEAST_PROPOSED), rng)
        ratios = (log_density(x) - proposal.log_density(x) for x in (draws[rows], proposed))
        runs.append(_Ratios(*(np.where(np.isnan(x), -np.inf, x) for x in ratios)))
    log, overlap = _solve(_Ratios(*map(np.concatenate, zip(*runs, strict=True))))
    each = [_solve(run)[0] for run in runs]
    return Bridge(log, float(np.std(each, ddof=1) / np.sqrt(RUNS)), overlap)
