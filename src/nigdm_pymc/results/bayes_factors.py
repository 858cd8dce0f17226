"""The density of some draws at 0, for Savage–Dickey ratios.

A kernel estimate is too low at the end of a range and too high in a tail. So a log-quadratic curve
is fitted to the draws near 0 instead, by local likelihood (Loader, 1996). That has no bias for a
normal or an exponential density, whole or cut, and for others the window shrinks until it fits.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import stats

from ..inference.diagnostics import Diagnostics
from ..support.arrays import Floats

CONFIDENCE = 0.95  # of a bound
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(32)
_FIRST_WINDOW = 1.25  # SDs to each side
_LEAST_IN_WINDOW = 20  # effective draws
_INNER = (1 / 3, 1 / 10, 1 / 30)  # parts of the window in which the curve must give the count
_MISFIT = 3.3  # standard errors
_NEAREST = np.array([1, 3, 10])  # how many draws a bound may rest on


class Draws(NamedTuple):
    """`weights` sum to 1, and all are worth so many `effective` independent draws."""

    values: Floats
    weights: Floats
    effective: float

    def share(self, chosen: np.ndarray) -> float:
        return float(self.weights[chosen].sum())


def most_share(count: Floats | float, effective: float) -> Floats:
    """An upper limit for the probability of what so many effective draws show, by Poisson's law."""
    return stats.gamma.ppf(CONFIDENCE, count + 1) / effective


def _rule(low: float, high: float) -> tuple[Floats, Floats]:
    """The powers 0, 1 and 2 of nodes in that range, and the nodes' weights."""
    half = (high - low) / 2
    return np.vander(low + half * (1 + _NODES), 3, increasing=True), half * _NODE_WEIGHTS


def _fit(u: Floats, weights: Floats, low: float, high: float) -> tuple[Floats, float] | None:
    """The log-density's coefficients in (low, high), and the first's variance for one draw."""
    powers, spans = _rule(low, high)
    kernel = 1 - powers[:, 2]  # Epanechnikov's
    moments = (weights * (1 - u**2)) @ np.vander(u, 3, increasing=True)
    curve = np.array([np.log(moments[0] / (spans @ kernel)), 0, 0])
    for _ in range(100):  # Newton's method, on a concave likelihood
        mass = spans * kernel * np.exp(powers @ curve)
        inverse = np.linalg.pinv(powers.T * mass @ powers)
        step = inverse @ (moments - mass @ powers)
        change = np.abs(powers @ step).max()
        if change < 1e-6:
            return curve, float(mass * kernel @ (powers @ inverse[0]) ** 2)
        curve += step / max(1, change / 2)
    return None


def _fits_the_counts(draws: Draws, width: float, curve: Floats, low: float, high: float) -> bool:
    for part in _INNER:
        powers, spans = _rule(max(low, -part), min(high, part))
        expected = draws.effective * spans @ np.exp(powers @ curve)
        seen = draws.effective * draws.share(np.abs(draws.values) < part * width)
        if 2 * abs(np.sqrt(seen + 3 / 8) - np.sqrt(expected + 3 / 8)) > _MISFIT:
            return False
    return True


def density_at_zero(draws: Draws, support: tuple[float, float], tolerance: float) -> float:
    """NaN unless the draws give its logarithm with a standard error of at most `tolerance`."""
    quartiles = np.quantile(
        draws.values, [0.25, 0.75], weights=draws.weights, method="inverted_cdf"
    )
    width = _FIRST_WINDOW * float(np.ptp(quartiles)) / 1.349
    most = tolerance
    while True:
        near = np.abs(draws.values) < width
        if not draws.effective * draws.share(near) >= _LEAST_IN_WINDOW:
            return np.nan
        low = max(-1, min(support[0], 0) / width)
        high = min(1, max(support[1], 0) / width)
        found = _fit(draws.values[near] / width, draws.weights[near], low, high)
        if found is None or found[1] / draws.effective > most**2:
            return np.nan
        if _fits_the_counts(draws, width, found[0], low, high):
            return float(np.exp(found[0][0]) / width)
        # A density that falls to 0 there, or has a pole, fits no window that has enough draws to
        # show it. So after one misfit, a narrower window must have more.
        width = width / 2
        most = tolerance / 2


def most_density_at_zero(draws: Draws) -> float:
    """An upper limit, for a density that rises from 0 towards the draws.

    It is then at most its own mean over the stretch from 0 to one of the nearest draws.
    """
    side = np.sign(draws.weights @ np.sign(draws.values)) or 1
    beyond = np.flatnonzero((side * draws.values > 0) & (draws.weights > 0))
    order = beyond[np.argsort(side * draws.values[beyond])]
    ranks = _NEAREST[: np.searchsorted(_NEAREST, len(order), "right")]
    # With weights, each of the nearest draws stands for more or less than its share.
    relative_weight = np.cumsum(draws.weights[order])[ranks - 1] / ranks * len(draws.values)
    counts = (ranks - 1) * draws.effective / len(draws.values)
    shares = relative_weight * most_share(counts, draws.effective)
    return float(np.min(shares / np.abs(draws.values[order[ranks - 1]])))


AT_MOST = "at most"
AT_LEAST = "at least"
# The greatest standard errors of a log-density. The first is reached about three SDs from the mean.
_POSTERIOR_ERROR = 0.3
_PRIOR_ERROR = 0.1
_LEAST_PRIOR_DRAWS = 25  # on each side of an inequality


class Factor(NamedTuple):
    """`value` is NaN if the prior gives nothing to divide by."""

    value: float
    bound: str = ""


def equally_weighted(values: Floats) -> Draws:
    return Draws(values, np.full(len(values), 1 / len(values)), len(values))


def posterior_draws(values: Floats) -> Draws:
    """From values by chain and draw."""
    sizes = Diagnostics().table(values[..., None], statistics=["ess_bulk", "ess_tail"])
    effective = float(np.fmin(sizes.to_numpy().min(), values.size))
    return equally_weighted(values.ravel())._replace(effective=effective)


def probability(relation: str, draws: Draws) -> float:
    """Of an inequality."""
    holds = draws.values > 0 if relation == ">" else draws.values < 0
    return draws.share(holds) / (draws.share(holds) + draws.share(~holds))


class PriorSide:
    """What a Bayes factor needs of the prior: its density at the point, or the odds."""

    def __init__(self, relation: str, values: Floats) -> None:
        self.relation = relation
        self.support = (float(values.min()), float(values.max()))
        draws = equally_weighted(values)
        if relation == "=":
            self.value = density_at_zero(draws, self.support, _PRIOR_ERROR)
            return
        share = probability(relation, draws)
        rare = min(share, 1 - share) * len(values) < _LEAST_PRIOR_DRAWS
        self.value = math.nan if rare else share / (1 - share)

    def factor(self, posterior: Draws) -> Factor:
        if math.isnan(self.value):
            return Factor(math.nan)
        value, bound = self._point(posterior) if self.relation == "=" else self._odds(posterior)
        return Factor(value / self.value, bound)

    def _point(self, posterior: Draws) -> Factor:
        ends = (*self.support, posterior.values.min(), posterior.values.max())
        density = density_at_zero(posterior, (min(ends), max(ends)), _POSTERIOR_ERROR)
        if math.isnan(density):
            return Factor(most_density_at_zero(posterior), AT_MOST)
        return Factor(density)

    def _odds(self, posterior: Draws) -> Factor:
        share = probability(self.relation, posterior)
        if 0 < share < 1:
            return Factor(share / (1 - share))
        rare = min(float(most_share(0, posterior.effective)), 0.5)
        if share == 0:
            return Factor(rare / (1 - rare), AT_MOST)
        return Factor((1 - rare) / rare, AT_LEAST)
