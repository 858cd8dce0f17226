"""The statistics of the observed trials and of many simulated sets, one set at a time."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..specification.design import Design
from ..support import limits
from ..support.arrays import Floats, Indices, Seed, Values
from ..support.errors import listing, require_count
from ..support.limits import require_within
from . import rating_statistics, statistics
from .base_fit import BaseFit
from .cells import Cells
from .fit import Specified
from .simulations import design_of, simulations
from .statistics import Outcomes

DRAWS = 200
LEAST_DRAWS = 40  # fewer cannot locate the ends of a 95% interval
_REFERENCE_DRAWS = 10
_LEAST_PRIOR_SPREAD = 0.05  # of the logarithm of a quantile


@dataclass(frozen=True)
class Replicates:
    """Arrays by set of trials and by cell. Set 0 is observed, and NaN for a bare design.

    Each statistic has a score: its distance from a fixed expectation, on a scale that is about
    standard normal however few the responses and however long the tail of their times.
    """

    spec: Design
    cells: Cells
    arrays: dict[str, Any]
    edges: Floats  # of the histograms
    from_prior: bool

    @property
    def names(self) -> list[str]:
        return self.spec.task.outcome_names

    def __getitem__(self, name: str) -> Floats:
        return self.arrays[name]


def band(values: Floats) -> Floats:
    """The median and the 95% interval of the simulated sets. NaN where most have no value."""
    ordered = np.sort(values[1:], axis=0)  # NaN goes last; `np.nanquantile` is far slower
    count = (~np.isnan(ordered)).sum(axis=0)
    indices = np.multiply.outer([0.5, 0.025, 0.975], np.maximum(count - 1, 0))
    below = np.take_along_axis(ordered, np.floor(indices).astype(np.intp), axis=0)
    above = np.take_along_axis(ordered, np.ceil(indices).astype(np.intp), axis=0)
    return np.where(2 * count >= len(ordered), below + indices % 1 * (above - below), np.nan)


def rated_outcomes(design: Design) -> Callable[[Values], Outcomes]:
    """A trial whose rating is missing lacks it in every set, so that like is compared with like."""
    task = design.task
    correct = task.correct(design.table)
    unrated = design.trials.unrated

    def outcomes_of(drawn: Values) -> Outcomes:
        outcomes = statistics.outcomes_of(drawn, task, correct)
        if not task.responses.ratings:
            return outcomes
        return outcomes._replace(rating=np.where(unrated, 0, drawn["rating"]))

    return outcomes_of


def replicate(
    source: BaseFit | Specified,
    splits: Sequence[Cells],
    draws: int,
    random_seed: Seed,
    plotted: Cells | None = None,
    watch: Callable[[Outcomes, Indices], None] | None = None,
) -> list[Replicates]:
    """One set of simulations serves every split and `watch`. `plotted` also gets histograms."""
    design = design_of(source)
    require_count("draws", draws, LEAST_DRAWS, limits.SIMULATED_SETS.most)
    finest = max(splits, key=len)
    require_within(
        limits.CELL_DRAWS,
        draws * len(finest),
        f"{draws:,} draws of {len(finest):,} combinations of {listing(finest.columns)} make",
        "Name fewer columns in by=, or ask for fewer draws.",
    )
    from_prior = not isinstance(source, BaseFit)
    sides = design.task.sides
    outcomes_of = rated_outcomes(design)
    sets = map(outcomes_of, simulations(source, draws + _REFERENCE_DRAWS, random_seed))
    # The expectations come from sets of their own, so that they favour none of those compared.
    reference_sets = list(itertools.islice(sets, _REFERENCE_DRAWS))
    reference = Outcomes(*map(np.concatenate, zip(*reference_sets, strict=True)))
    expected = [_expected_quantiles(reference, cells, sides) for cells in splits]
    of_ratings = [_rating_check(design, reference, cells) for cells in splits]
    numbered: Iterable[tuple[int, Outcomes]] = enumerate(sets, 1)
    times = reference.rt
    if not design.trials.is_design:
        observed = outcomes_of(design.trials.observed())
        numbered = itertools.chain([(0, observed)], numbered)
        times = observed.rt
    edges = _edges(times, plotted or splits[0])
    stores: list[dict[str, Any]] = [{} for _ in splits]
    for row, outcomes in numbered:
        order = statistics.fastest_first(outcomes.rt)
        if watch and row > 0:
            watch(outcomes, order)
        for cells, cuts, of_rating, store in zip(splits, expected, of_ratings, stores, strict=True):
            timed = statistics.arrange(*outcomes[:2], cells.index, len(cells), order, sides)
            found = _statistics(outcomes, timed, cells, cuts) | of_rating(outcomes, order)
            if from_prior:  # its sets differ so much that counts would mostly be all or none
                ratios = np.log(found["quantile"] / cuts)
                found["quantile_score"] = np.nan_to_num(ratios) / _LEAST_PRIOR_SPREAD
            if cells is plotted:
                counts = statistics.histogram(timed, edges)
                found["density"] = counts / (cells.sizes[:, None, None] * edges[1])
            for name, values in found.items():
                if name not in store:
                    store[name] = np.full((draws + 1, *values.shape), np.nan, np.float32)
                store[name][row] = values
    return [
        Replicates(design, *pair, edges, from_prior) for pair in zip(splits, stores, strict=True)
    ]


def _expected_quantiles(reference: Outcomes, cells: Cells, sides: int) -> Floats:
    index = np.tile(cells.index, _REFERENCE_DRAWS)
    order = statistics.fastest_first(reference.rt)
    return statistics.quantiles(statistics.arrange(*reference[:2], index, len(cells), order, sides))


def _rating_check(
    design: Design, reference: Outcomes, cells: Cells
) -> Callable[[Outcomes, Indices], dict[str, Floats]]:
    """From a set and its order in time to the statistics of its ratings, if it has any."""
    ratings = design.trials.outcome.ratings
    if ratings is None:
        return lambda *_: {}
    shape = (len(cells), design.task.sides, len(ratings.levels))
    index = np.tile(cells.index, _REFERENCE_DRAWS)
    rated = rating_statistics.arrange(reference, index, np.arange(len(index)), shape)
    expected = rating_statistics.expected_shares(rated)
    return lambda outcomes, order: rating_statistics.statistics(
        rating_statistics.arrange(outcomes, cells.index, order, shape), ratings.scale, expected
    )


def _edges(rt: Floats, cells: Cells) -> Floats:
    bins = int(np.clip(1.5 * np.sqrt(np.median(cells.sizes)), 10, 40))
    return np.linspace(0, np.nanquantile(rt, 0.99), bins + 1)


def _statistics(
    outcomes: Outcomes, timed: statistics.Timed, cells: Cells, expected: Floats
) -> dict[str, Floats]:
    counts, sizes = statistics.outcome_counts(outcomes, cells.index, timed)
    return {
        "share": counts / sizes,
        "share_score": statistics.share_score(counts, sizes),
        "quantile": statistics.quantiles(timed),
        "quantile_score": statistics.quantile_scores(timed, expected),
        "speed_score": statistics.speed_score(timed),
    }
