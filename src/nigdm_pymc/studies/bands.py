"""Whether ranks are uniform: simultaneous bands for their empirical distribution function.

The test is that of Säilynoja, Bürkner and Vehtari (2022). If n ranks are uniform on 0 … K − 1,
the number that are at most k is binomial with p = (k + 1)/K. A band keeps, at each k, the counts
whose two-sided tail probability exceeds one threshold, chosen to give the joint coverage.
"""

import numpy as np
from scipy import stats

from ..support.arrays import Indices

_BISECTIONS = 40


def cumulative_counts(ranks: Indices, bins: int) -> Indices:
    """How many ranks are at most 0, 1, … `bins` − 2. The last count is always all of them."""
    return np.cumsum(np.bincount(ranks, minlength=bins))[:-1]


def coverage(lower: Indices, upper: Indices, count: int) -> float:
    """The exact probability that `count` uniform ranks stay in a band, ends included.

    The bins' counts are independent Poisson variables, conditioned on their sum. So the
    distribution of the running count is convolved bin by bin, and cut to the band each time.
    """
    in_one_bin = stats.poisson.pmf(np.arange(count + 1), count / (len(lower) + 1))
    first = 0
    mass = np.ones(1)
    for low, high in zip([*lower, count], [*upper, count], strict=True):
        low = max(low, first)
        if low > high:
            return 0.0
        reach = high - first + 1
        mass = np.convolve(mass, in_one_bin[:reach])[low - first : reach]
        first = low
    return float(mass[0] / stats.poisson.pmf(count, count))


class RankTest:
    """The test for `count` ranks that each take one of `bins` values."""

    def __init__(self, count: int, bins: int) -> None:
        self.count = count
        self.bins = bins
        counts = np.arange(count + 1)
        shares = np.arange(1, bins)[:, None] / bins
        at_most = stats.binom.cdf(counts, count, shares)
        self._tails = 2 * np.minimum(at_most, at_most[::-1, ::-1])  # the second is "at least"

    def _band(self, threshold: float) -> tuple[Indices, Indices]:
        kept = self._tails > min(threshold, 1 - 1e-9)  # which always keeps the median
        return kept.argmax(axis=1), self.count - kept[:, ::-1].argmax(axis=1)

    def band(self, prob: float) -> tuple[Indices, Indices]:
        """The narrowest band of this form that holds with at least the probability `prob`."""
        safe = (1 - prob) / self.bins  # by Bonferroni's inequality
        unsafe = 1.0
        for _ in range(_BISECTIONS):
            middle = float(np.sqrt(safe * unsafe))
            if coverage(*self._band(middle), self.count) >= prob:
                safe = middle
            else:
                unsafe = middle
        return self._band(safe)

    def p_value(self, ranks: Indices) -> float:
        """The probability that uniform ranks stray at least this far somewhere."""
        least = self._tails[np.arange(self.bins - 1), cumulative_counts(ranks, self.bins)].min()
        if least >= 1 or least < 1e-12:  # below that, rounding exceeds Bonferroni's bound
            return float(min(1.0, self.bins * least))
        return 1 - coverage(*self._band(least), self.count)
