"""Statistics of one set of trials, for every cell at once. A side is a response's index, from 0."""

from typing import Any, NamedTuple

import numpy as np

from ..likelihood.task import Task
from ..support.arrays import Floats, Indices

LEVELS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
LEAST_RESPONSES = 5  # fewer have no quantiles
TIME_BINS = 5


class Outcomes(NamedTuple):
    rt: Floats
    side: Indices  # an index among the task's `outcome_names`, of which the last is an omission
    rating: Indices = np.empty(0, np.intp)  # from 1, and 0 for none, where it is checked


def outcomes_of(trials: Any, task: Task, correct: Indices) -> Outcomes:
    side = task.outcomes(np.asarray(trials["response"]), correct)
    return Outcomes(np.asarray(trials["rt"], float), side)


class Timed(NamedTuple):
    """The responses that have a time, by cell and then from the fastest to the slowest."""

    rt: Floats
    side: Indices
    cell: Indices
    rank: Indices  # within the cell, from 0
    counts: Indices  # by cell and side

    @property
    def sides(self) -> int:
        return self.counts.shape[1]

    @property
    def group(self) -> Indices:
        return self.sides * self.cell + self.side


def grouped(keys: Indices, count: int) -> Indices:
    """A stable order. NumPy sorts small integers by radix, in linear time."""
    return np.argsort(keys.astype(np.min_scalar_type(count)), kind="stable")


def fastest_first(rt: Floats) -> Indices:
    answered = np.flatnonzero(~np.isnan(rt))
    return answered[np.argsort(rt[answered])]


def arrange(
    rt: Floats, side: Indices, cell: Indices, cells: int, order: Indices, sides: int
) -> Timed:
    """`order` is `fastest_first(rt)`, which several splits can share."""
    order = order[grouped(cell[order], cells)]
    side = side[order]
    cell = cell[order]
    counts = np.bincount(sides * cell + side, minlength=sides * cells).reshape(cells, sides)
    sizes = counts.sum(axis=1)
    return Timed(
        rt[order], side, cell, np.arange(len(order)) - (sizes.cumsum() - sizes)[cell], counts
    )


def outcome_counts(outcomes: Outcomes, cell: Indices, timed: Timed) -> tuple[Indices, Indices]:
    """By cell: how often each outcome occurs, and the number of trials."""
    cells = len(timed.counts)
    kinds = timed.sides + 1
    counts = np.bincount(kinds * cell + outcomes.side, minlength=kinds * cells).reshape(-1, kinds)
    sizes = counts.sum(axis=1, keepdims=True)
    # A no-go counts twice: as a response, and as a trial with no time.
    counts[:, -1] = sizes[:, 0] - timed.counts.sum(axis=1)
    return counts, sizes


def quantiles(timed: Timed, levels: Floats = LEVELS) -> Floats:
    """By cell, side and level, as `np.quantile` gives them. They are NaN for too few responses."""
    counts = timed.counts.ravel()
    times = timed.rt[grouped(timed.group, len(counts))]
    enough = counts >= LEAST_RESPONSES
    positions = (counts.cumsum() - counts)[enough, None] + levels * (counts[enough, None] - 1)
    below = positions.astype(np.intp)
    result = np.full((len(counts), len(levels)), np.nan)
    result[enough] = times[below] + (positions - below) * (times[below + 1] - times[below])
    return result.reshape(-1, timed.sides, len(levels))


def share_score(count: Floats | Indices, total: Indices, expected: Floats | float = 0.0) -> Floats:
    """A binomial count's distance from an expected share, on Anscombe's scale of SD 1."""
    angle = np.arcsin(np.sqrt((count + 3 / 8) / (total + 3 / 4)))
    return 2 * np.sqrt(total) * (angle - np.arcsin(np.sqrt(expected)))


def quantile_scores(timed: Timed, expected: Floats) -> Floats:
    """How many responses beat each expected quantile, as a score. It is 0 if none is expected."""
    group = timed.group
    size = timed.counts.size
    cuts = expected.reshape(size, -1).T
    faster = np.stack([np.bincount(group, timed.rt <= cut[group], size) for cut in cuts], axis=-1)
    scores = share_score(faster.reshape(expected.shape), timed.counts[..., None], LEVELS)
    return np.where(np.isnan(expected), 0.0, scores)


def speed_score(timed: Timed) -> Floats:
    """Wilcoxon's rank-sum statistic, above 0 where the other sides are slower than side 0."""
    first = timed.counts[:, 0].astype(float)
    second = timed.counts[:, 1:].sum(axis=1, dtype=float)
    ranks = np.bincount(timed.cell, timed.rank * (timed.side > 0), len(first))
    variance = first * second * (first + second + 1) / 12
    return (ranks - second * (first + second - 1) / 2) / np.sqrt(np.maximum(variance, 0.25))


def histogram(timed: Timed, edges: Floats) -> Indices:
    """Counts by cell, side and bin, for equal bins from 0."""
    bins = len(edges) - 1
    index = np.minimum(timed.rt / edges[1], bins).astype(np.intp)
    counts = np.bincount(timed.group * (bins + 1) + index, minlength=timed.counts.size * (bins + 1))
    return counts.reshape(-1, timed.sides, bins + 1)[..., :-1]


def choices_by_time(timed: Timed, bins: int = TIME_BINS) -> Floats:
    """By cell: the mean time, and the share of side 0, in equal parts of its responses."""
    sizes = timed.counts.sum(axis=1)
    index = bins * timed.cell + bins * timed.rank // sizes[timed.cell]
    count, *sums = (
        np.bincount(index, weights, bins * len(sizes)).reshape(-1, bins)
        for weights in (None, timed.rt, timed.side == 0)
    )
    return np.stack(sums, axis=1, dtype=float) / np.where(count, count, np.nan)[:, None]
