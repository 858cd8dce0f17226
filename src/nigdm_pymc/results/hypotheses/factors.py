"""The Bayes factor for a hypothesis, from draws of its left side minus its right side."""

import math
from typing import NamedTuple

import numpy as np

from ...arrays import Floats
from ..mixing import mixing
from .density import Draws, density_at_zero, most_density_at_zero, most_share

AT_MOST, AT_LEAST = "at most", "at least"
# The greatest standard errors of a log-density. The first is reached about three SDs from the mean.
_POSTERIOR_ERROR, _PRIOR_ERROR = 0.3, 0.1
_LEAST_PRIOR_DRAWS = 25  # on each side of an inequality


class Factor(NamedTuple):
    """`value` is NaN if the prior gives nothing to divide by."""

    value: float
    bound: str = ""


def equally_weighted(values: Floats) -> Draws:
    return Draws(values, np.full(len(values), 1 / len(values)), len(values))


def posterior_draws(values: Floats) -> Draws:
    """From values by chain and draw."""
    effective = mixing(values[..., None], [""])[["ess_bulk", "ess_tail"]].to_numpy().min()
    return equally_weighted(values.ravel())._replace(
        effective=float(np.fmin(effective, values.size))
    )


def probability(relation: str, draws: Draws) -> float:
    """Of an inequality."""
    holds = draws.values > 0 if relation == ">" else draws.values < 0
    return draws.share(holds) / (draws.share(holds) + draws.share(~holds))


class PriorSide:
    """What a Bayes factor needs of the prior: its density at the point, or the odds."""

    def __init__(self, relation: str, values: Floats) -> None:
        self.relation, self.support = relation, (float(values.min()), float(values.max()))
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
        if 0 < (share := probability(self.relation, posterior)) < 1:
            return Factor(share / (1 - share))
        rare = min(float(most_share(0, posterior.effective)), 0.5)
        return Factor((1 - rare) / rare, AT_LEAST) if share else Factor(rare / (1 - rare), AT_MOST)
