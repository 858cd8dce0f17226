"""Statistics of one set of ratings, for every cell and side at once."""

from typing import NamedTuple

import numpy as np

from ..support.arrays import Floats, Indices
from .statistics import LEAST_RESPONSES, Outcomes, grouped, share_score

_LEAST_SD = 0.25  # in steps of the scale, so that a cell with nearly one rating has a score too


class Rated(NamedTuple):
    """The trials that have a rating, by cell and side, and then from the fastest to the slowest."""

    rt: Floats
    level: Indices  # from 0
    group: Indices  # which numbers the pairs of a cell and a side
    counts: Indices  # by cell, side and level

    @property
    def sizes(self) -> Indices:
        return self.counts.sum(axis=-1)


def arrange(
    outcomes: Outcomes, cell: Indices, order: Indices, shape: tuple[int, int, int]
) -> Rated:
    """`order` is `fastest_first`, and `shape` counts the cells, the sides and the levels."""
    cells, sides, levels = shape
    order = order[outcomes.rating[order] > 0]
    group = sides * cell[order] + outcomes.side[order]
    by_group = grouped(group, cells * sides)
    order = order[by_group]
    group = group[by_group]
    level = outcomes.rating[order] - 1
    counts = np.bincount(levels * group + level, minlength=cells * sides * levels)
    return Rated(outcomes.rt[order], level, group, counts.reshape(shape))


def _each(totals: Floats | Indices, sizes: Indices) -> Floats:
    """NaN where the trials are too few."""
    return totals / np.where(sizes >= LEAST_RESPONSES, sizes, np.nan)


def mean_rating(rated: Rated, scale: Floats) -> Floats:
    """By cell and side. `scale` has a number for each level."""
    return _each(rated.counts @ scale, rated.sizes)


def slow_less_fast(rated: Rated, scale: Floats) -> Floats:
    """By cell and side: the mean rating of the slower half, less that of the faster half."""
    sizes = rated.sizes.ravel()
    rank = np.arange(len(rated.group)) - (sizes.cumsum() - sizes)[rated.group]
    half = np.sign(2 * rank + 1 - sizes[rated.group])  # which leaves out an odd one in the middle
    totals = np.bincount(rated.group, half * scale[rated.level], len(sizes))
    return _each(totals, sizes // 2).reshape(rated.sizes.shape)


def expected_shares(reference: Rated) -> Floats:
    """By cell, side and level. None is 0."""
    counts = reference.counts + 0.5
    return counts / counts.sum(axis=-1, keepdims=True)


def statistics(rated: Rated, scale: Floats, expected: Floats) -> dict[str, Floats]:
    """Each with its score, as in `Replicates`."""
    sizes = rated.sizes
    usual = expected @ scale
    sd = np.sqrt((expected * (scale - usual[..., None]) ** 2).sum(axis=-1))
    precision = np.sqrt(sizes) / np.maximum(sd, _LEAST_SD * np.diff(scale).mean())
    mean = mean_rating(rated, scale)
    difference = slow_less_fast(rated, scale)
    return {
        "rating": _each(rated.counts, sizes[..., None]),
        "rating_score": share_score(rated.counts, sizes[..., None], expected),
        "mean_rating": mean,
        "mean_rating_score": np.nan_to_num((mean - usual) * precision),
        "slow_less_fast": difference,
        "slow_less_fast_score": np.nan_to_num(0.5 * difference * precision),
    }
