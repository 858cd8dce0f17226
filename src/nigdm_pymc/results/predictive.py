"""Observed against predicted choices and times, with a flag that is honest about its many tests."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..specification.design import Design
from ..support.arrays import Floats, Seed
from ..support.columns import free_name
from ..support.errors import InputError, notify
from ..support.levels import labels_of
from .base_fit import BaseFit
from .cells import columns_named, split
from .fit import Specified
from .grid import Columns
from .replicates import DRAWS, Replicates, band, replicate
from .simulations import design_of
from .splits import Splits, default_splits
from .statistics import LEVELS

FALSE_ALARMS = 0.05  # the chance that a set of trials from the model itself gets any flag
RESULTS = ("statistic", "response", "n", "observed", "predicted", "lower", "upper", "misfit")


def check_predictions(
    fit: BaseFit | Specified, *, by: Columns = None, draws: int = DRAWS, random_seed: Seed = 0
) -> pd.DataFrame:
    """Observed against predicted choice shares, RT quantiles, and one response's lag on the other.

    With ratings it also has each one's share, their mean, and its fall from fast responses to slow.

    A model in place of a fit checks the priors. `by` names the columns to split by, or gives
    expressions of them, as in `by=["block > 2", "cue"]`. By default the trials are split by the
    stimulus and by every predictor, with a numeric one in bins, first for all subjects together and
    then for each. A row has "all" in a column that it pools.

    `lower` and `upper` bound 95% of the `draws` simulated sets, so about one row in twenty may lie
    outside by chance. `misfit` allows for the size of the table: trials from the model itself get
    any flag at most one time in twenty.
    """
    splits = _splits_for(design_of(fit), by)
    return tabulate(replicate(fit, splits.every, draws, random_seed), len(splits.pooled))


def _splits_for(spec: Design, by: Columns) -> Splits:
    if by is None:
        return default_splits(spec)
    columns = columns_named(spec.trials, by)
    taken = {*columns} & {*RESULTS}
    if taken:
        raise InputError(f"A check cannot be split by a column named {min(taken)}. Rename it.")
    return Splits([split(spec, columns)], [])


def tabulate(splits: Sequence[Replicates], pooled: int) -> pd.DataFrame:
    """So many of the splits pool the subjects, and the rest are of each subject.

    The two kinds share the false alarms equally, so many subjects cannot drown the pooled rows.
    """
    kinds = [kind for kind in (splits[:pooled], splits[pooled:]) if kind]
    results = pd.concat([_results(kind, FALSE_ALARMS / len(kinds)) for kind in kinds])
    cells = _cell_columns(splits, splits[0].spec.subject if splits[pooled:] else None)
    cells = cells.iloc[np.arange(len(cells)).repeat(len(results) // len(cells))]
    return pd.concat([x.reset_index(drop=True) for x in (cells, results)], axis=1)


def _cell_columns(splits: Sequence[Replicates], subject: str | None) -> pd.DataFrame:
    """A row for each cell of each split, with "all" in the columns that the split pools."""
    tables = [one.cells.table for one in splits]
    names = dict.fromkeys([*filter(None, [subject]), *(str(x) for table in tables for x in table)])
    cells = pd.DataFrame(index=range(sum(map(len, tables))))
    for name in names:
        everything = free_name("all", {x for t in tables if name in t for x in labels_of(t[name])})
        parts = [t[name] if name in t else pd.Series([everything] * len(t)) for t in tables]
        if not all(name in table for table in tables):
            parts = [part.astype(object) for part in parts]
        column = pd.concat(parts, ignore_index=True).infer_objects()
        heading = free_name(name, {*names, *RESULTS}) if name in RESULTS else name
        if heading != name:
            notify(f"The check has a column {name} of its own, so it calls yours {heading}.")
        cells[heading] = labels_of(column) if name == subject else column
    return cells


def beyond_chance(scores: Floats, chance: float) -> np.ndarray:
    """Which scores of set 0 pass the largest score of nearly every other set.

    This is Westfall and Young's maximum statistic. All sets are treated alike, so if they are
    exchangeable, set 0 has any flag with at most that chance.
    """
    spread = np.maximum(scores.std(axis=0), 1)  # a rare event must not look precise
    distances = np.abs(scores - scores.mean(axis=0)) / spread
    largest = np.sort(distances[1:].max(axis=1))
    return distances[0] > largest[-int(chance * len(scores))]


def _statistics(one: Replicates) -> Iterator[tuple[str, str, Floats, Floats]]:
    """Each statistic's name, its response, and its values and scores by set and cell."""
    task = one.spec.task
    names = one.names
    timed = task.timed_outcomes
    untimed = len(names) - 1
    if task.has_omissions and not task.no_go:
        shares = [*timed, untimed]
    else:  # of two shares, one tells the other
        shares = timed[:1] if task.sides == 2 else timed.copy()
        if task.no_go and task.stimulus:
            shares.append(untimed)
    for side in shares:
        yield "share", names[side], one["share"][..., side], one["share_score"][..., side]
    for side in timed:
        for k, level in enumerate(LEVELS):
            values = one["quantile"][:, :, side, k]
            scores = one["quantile_score"][:, :, side, k]
            yield f"rt {level:.0%}", names[side], values, scores
    if len(timed) == task.sides == 2:
        medians = one["quantile"][..., len(LEVELS) // 2]
        lag = medians[..., 1] - medians[..., 0]
        yield "median difference", f"{names[1]} − {names[0]}", lag, one["speed_score"]
    if ratings := one.spec.trials.outcome.ratings:
        for side in timed:
            yield from _of_ratings(one, ratings.labels, side)


def _of_ratings(
    one: Replicates, levels: list[str], side: int
) -> Iterator[tuple[str, str, Floats, Floats]]:
    response = one.names[side]
    for k, level in enumerate(levels):
        shares = one["rating"][:, :, side, k]
        yield f"rated {level}", response, shares, one["rating_score"][:, :, side, k]
    for name, key in ("mean rating", "mean_rating"), ("rating, slow − fast", "slow_less_fast"):
        yield name, response, one[key][..., side], one[f"{key}_score"][..., side]


def _results(splits: Sequence[Replicates], chance: float) -> pd.DataFrame:
    """A row for each cell and statistic. The splits are tested as one table."""
    tables, scores = zip(*map(_compared, splits), strict=True)
    table = pd.concat(tables, ignore_index=True)
    # A flag must also be plain to see in its row.
    is_outside = (table["observed"] < table["lower"]) | (table["observed"] > table["upper"])
    return table.assign(misfit=beyond_chance(np.hstack(scores), chance) & is_outside)


def _compared(one: Replicates) -> tuple[pd.DataFrame, Floats]:
    """The rows of one split, and their scores by set."""
    names, responses, *arrays = zip(*_statistics(one), strict=True)
    values, scores = (np.stack(x, axis=-1).reshape(len(x[0]), -1) for x in arrays)
    labels = (np.tile(x, len(one.cells)) for x in (names, responses))
    sizes = one.cells.sizes.repeat(len(names))
    columns = (*labels, sizes, values[0].astype(float), *band(values))
    return pd.DataFrame(dict(zip(RESULTS[:-1], columns, strict=True))), scores
