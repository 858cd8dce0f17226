"""Kolmogorov–Smirnov distances between signed response times, with bounds and a verdict."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..families.diffusion.density import cdf
from ..support.arrays import Floats

# The exact distribution function is evaluated at this many order statistics, and interpolated.
_KNOTS = 2000


def band(n: int, miss: float = 0.05) -> float:
    """How far the empirical distribution function of `n` draws can be from the true one.

    By the Dvoretzky–Kiefer–Wolfowitz inequality it is further with probability at most `miss`,
    for any `n` and any distribution.
    """
    return math.sqrt(math.log(2 / miss) / (2 * n))


def two_sample(first: ArrayLike, second: ArrayLike, margin: float) -> dict[str, Any]:
    """The KS distance, 95% bounds on its true value, the usual p-value, and the verdict."""
    from scipy.stats import ks_2samp

    test = ks_2samp(first, second, method="asymp")
    # If both samples lie within their bands, the distance is out by at most the sum of the two.
    slack = band(np.size(first), 0.025) + band(np.size(second), 0.025)
    distance = float(test.statistic)
    lower = max(distance - slack, 0.0)
    upper = min(distance + slack, 1.0)
    verdict = "equivalent" if upper < margin else "different" if lower > margin else "undecided"
    return {"verdict": verdict, "ks": distance, "lower": lower, "upper": upper, "p_ks": test.pvalue}


def signed_cdf(signed: Floats, parameters: Mapping[str, float]) -> Floats:
    """The exact distribution function of the time, counted as negative for the lower response."""
    response = np.where(signed < 0, -1, 1)
    return cdf(np.inf, -1, **parameters) + response * cdf(np.abs(signed), response, **parameters)


def gap(signed: ArrayLike, parameters: Mapping[str, float]) -> float:
    """The KS distance from a sample to the exact distribution."""
    ordered = np.sort(np.asarray(signed, dtype=float))
    n = len(ordered)
    # Both sides of 0 are knots, since the distribution function is flat between them.
    middle = np.searchsorted(ordered, 0) + np.array([-1, 0])
    ranks = np.concatenate([np.linspace(0, n - 1, _KNOTS).astype(int), middle.clip(0, n - 1)])
    knots = ordered[np.unique(ranks)]
    exact = np.interp(ordered, knots, signed_cdf(knots, parameters))
    return float(np.abs(exact - (np.arange(n) + 0.5) / n).max() + 0.5 / n)
