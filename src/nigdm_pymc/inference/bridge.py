"""The integral of a density, from its draws, by bridge sampling (Meng & Wong, 1996)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from ..support.arrays import Floats, Indices

_SHARES = (np.arange(100) + 0.5) / 100
# The shapes to choose from. The first is the normal's.
_SKEW_GRID, _TAIL_GRID = np.meshgrid(
    [0, *np.linspace(-1.2, 1.2, 40)], [1, *np.geomspace(0.5, 1.5, 16)]
)
_SKEWS = _SKEW_GRID.ravel()
_TAILS = _TAIL_GRID.ravel()
_CHANCE_GAIN = 10  # divided by the draws, about the most that a shape gains on normal draws
_RIDGE = 1e-9
RUNS = 13  # odd, so that of any two runs just one is fitted to the other's draws
_LEAST_PROPOSED = 300  # in each run
_MARGIN = 50.0  # beyond the extreme log ratios, the equation has its limiting sign


def _shaped(z: Floats, skew: Floats, tail: Floats) -> Floats:
    return np.sinh((np.arcsinh(z) + skew) / tail)


@dataclass(frozen=True)
class _Margins:
    """x = location + scale·sinh((asinh(z) + skew) / tail), for each coordinate."""

    location: Floats
    scale: Floats
    skew: Floats
    tail: Floats

    def values(self, z: Floats) -> Floats:
        return self.location + self.scale * _shaped(z, self.skew, self.tail)

    def scores(self, x: Floats) -> tuple[Floats, Floats]:
        """z, and for each row the log of the Jacobian dz/dx."""
        y = (x - self.location) / self.scale
        z = np.sinh(self.tail * np.arcsinh(y) - self.skew)
        slopes = self.tail / self.scale * np.sqrt((1 + z**2) / (1 + y**2))
        return z, np.log(slopes).sum(axis=1)


def _standardised(x: Floats) -> Floats:
    return (x - x.mean(axis=0)) / x.std(axis=0)


def _margins(x: Floats) -> _Margins:
    """The shape whose quantiles correlate best with the draws'."""
    seen = np.sort(x, axis=0)[(_SHARES * len(x)).astype(int)]
    shapes = _shaped(ndtri(_SHARES)[:, None], _SKEWS, _TAILS)
    fits = _standardised(seen).T @ _standardised(shapes) / len(_SHARES)
    fits[:, 0] += _CHANCE_GAIN / (2 * len(x))
    best = fits.argmax(axis=1)
    scale = seen.std(axis=0) / shapes.std(axis=0)[best]
    location = seen.mean(axis=0) - scale * shapes.mean(axis=0)[best]
    return _Margins(location, scale, _SKEWS[best], _TAILS[best])


def _root(deviations: Floats) -> Floats:
    """The Cholesky factor of the covariance, for arrays by draw and coordinate."""
    covariance = deviations.mT @ deviations / deviations.shape[-2]
    return np.linalg.cholesky(covariance + _RIDGE * np.eye(deviations.shape[-1]))


class Proposal:
    """Bridge sampling's other end: a density that is close to the posterior, and integrates to 1.

    Each coordinate is first made about normal by a sinh-arcsinh map (Jones & Pewsey, 2009). These
    normal scores are then taken to be jointly normal, with the levels of a factor independent given
    the scalars. So the numbers to estimate grow with the subjects, and not with their square.

    It is fitted to the rows of `x`. Each of `factors` has a row of coordinates for each level, and
    the coordinates before the first of those are the scalars.
    """

    def __init__(self, x: Floats, factors: Sequence[Indices]) -> None:
        self._margins = _margins(x)
        self._factors = factors
        count = x.shape[1] - sum(indices.size for indices in factors)
        self._count = count
        z = self._margins.scores(x)[0]
        self._mean = z.mean(axis=0)
        z -= self._mean
        self._root = _root(z[:, :count])
        white = z[:, :count] @ np.linalg.inv(self._root).T
        slopes = white.T @ z / len(z)
        # Most effects hardly depend on most scalars, so slopes that chance can explain are dropped.
        noise = np.maximum(z.var(axis=0) - (slopes**2).sum(axis=0), _RIDGE) / len(z)
        self._slopes = slopes * np.maximum(1 - 4 * noise / (slopes**2 + _RIDGE * noise), 0)
        self._slopes[:, :count] = self._root.T
        rest = z - white @ self._slopes
        self._roots = [_root(rest[:, indices].swapaxes(0, 1)) for indices in factors]

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        normal = rng.standard_normal((count, len(self._mean)))
        z = self._mean + normal[:, : self._count] @ self._slopes
        for indices, roots in zip(self._factors, self._roots, strict=True):
            z[:, indices] += (normal[:, indices].swapaxes(0, 1) @ roots.mT).swapaxes(0, 1)
        return self._margins.values(z)

    def log_density(self, x: Floats) -> Floats:
        z, total = self._margins.scores(x)
        z -= self._mean
        white = z[:, : self._count] @ np.linalg.inv(self._root).T
        rest = z - white @ self._slopes
        total -= 0.5 * (white**2).sum(axis=1) + np.log(np.diag(self._root)).sum()
        for indices, roots in zip(self._factors, self._roots, strict=True):
            normal = rest[:, indices].swapaxes(0, 1) @ np.linalg.inv(roots).mT
            total -= 0.5 * (normal**2).sum(axis=(0, 2))
            total -= np.log(np.diagonal(roots, axis1=1, axis2=2)).sum()
        return total - 0.5 * x.shape[1] * np.log(2 * np.pi)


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
    own = ratios.posterior + offset
    other = ratios.proposal + offset
    finite = np.concatenate([x[np.isfinite(x)] for x in (own, other)])

    def excess(log: float) -> float:
        return float(expit(other - log).sum() - expit(log - own).sum())

    low = finite.min() - _MARGIN
    if not excess(low) > 0:  # every proposed point was impossible
        return np.nan, 0.0
    log = brentq(excess, low, finite.max() + _MARGIN, xtol=1e-6)
    return log, float(expit(log - own).sum())


def _log_ratio(log_density: Callable[[Floats], Floats], proposal: Proposal, x: Floats) -> Floats:
    ratio = log_density(x) - proposal.log_density(x)
    return np.where(np.isnan(ratio), -np.inf, ratio)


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
        at_draws = _log_ratio(log_density, proposal, draws[rows])
        runs.append(_Ratios(at_draws, _log_ratio(log_density, proposal, proposed)))
    pooled = _Ratios(
        np.concatenate([run.posterior for run in runs]),
        np.concatenate([run.proposal for run in runs]),
    )
    log, overlap = _solve(pooled)
    each = [_solve(run)[0] for run in runs]
    return Bridge(log, float(np.std(each, ddof=1) / np.sqrt(RUNS)), overlap)
