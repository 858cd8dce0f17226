"""Observed against predicted choices and times, with a flag that is honest about its many tests."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..arrays import Floats, Seed
from ..errors import InputError, notify
from ..models.base import BaseModel
from ..results.fit import Fit
from ..results.grid import Columns
from ..specification.experiment import Experiment
from ..trials.columns import free_name
from ..trials.levels import labels_of
from .cells import Cells, checked_columns, columns_named, split, unchecked
from .replicates import DRAWS, Replicates, band, replicate
from .sources import experiment_of
from .statistics import LEVELS

FALSE_ALARMS = 0.05  # the chance that a set of trials from the model itself gets any flag
RESULTS = ("statistic", "response", "n", "observed", "predicted", "lower", "upper", "misfit")


def check_predictions(
    fit: Fit | BaseModel, *, by: Columns = None, draws: int = DRAWS, random_seed: Seed = 0
) -> pd.DataFrame:
    """Observed against predicted choice shares, RT quantiles, and one response's lag on the other.

    A model in place of a fit checks the priors. `by` names the columns to split by. By default
    they are the categorical predictors, the stimulus and the columns of nonlinear formulas, first
    for all subjects together and then for each. `lower` and `upper` bound 95% of the `draws`
    simulated sets, so about one row in twenty may lie outside by chance. `misfit` allows for the
    size of the table: trials from the model itself get any flag at most one time in twenty.
    """
    splits = splits_for(spec := experiment_of(fit), by)
    if by is None and (gap := unchecked(spec)):
        notify(gap)
    return tabulate(replicate(fit, splits, draws, random_seed))


def splits_for(spec: Experiment, by: Columns) -> list[Cells]:
    columns = checked_columns(spec) if by is None else columns_named(spec.trials, by)
    splits = [split(spec, columns)]
    if by is None and spec.subject and spec.trials[spec.subject].nunique() > 1:
        splits.append(split(spec, [spec.subject, *columns]))
    if taken := {*splits[-1].columns} & {*RESULTS}:
        raise InputError(f"A check cannot be split by a column named {min(taken)}. Rename it.")
    return splits


def tabulate(splits: Sequence[Replicates]) -> pd.DataFrame:
    """The splits share the false alarms equally, so many subjects cannot drown the pooled rows."""
    tables = [_table(one, FALSE_ALARMS / len(splits)) for one in splits]
    if len(tables) == 1:
        return tables[0]
    pooled, each = tables
    subject = each.columns[0]
    each[subject] = labels_of(each[subject])
    pooled.insert(0, subject, free_name("all", set(each[subject])))
    return pd.concat([pooled, each], ignore_index=True).astype({subject: str})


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
    task, names, timed = one.spec.task, one.names, one.spec.task.timed_outcomes
    untimed = len(names) - 1
    if task.deadline is not None and not task.no_go:
        shares = [*timed, untimed]
    else:  # of two shares, one tells the other
        shares = timed[:1] if task.sides == 2 else timed.copy()
        shares += [untimed] if task.no_go and task.stimulus else []
    for side in shares:
        yield "share", names[side], one["share"][..., side], one["share_score"][..., side]
    for side in timed:
        for k, level in enumerate(LEVELS):
            values, scores = (one[name][:, :, side, k] for name in ("quantile", "quantile_score"))
            yield f"rt {level:.0%}", names[side], values, scores
    if len(timed) == task.sides == 2:
        medians = one["quantile"][..., len(LEVELS) // 2]
        lag = medians[..., 1] - medians[..., 0]
        yield "median difference", f"{names[1]} − {names[0]}", lag, one["speed_score"]


def _table(one: Replicates, chance: float) -> pd.DataFrame:
    names, responses, *arrays = zip(*_statistics(one), strict=True)
    values, scores = (np.stack(x, axis=-1).reshape(len(x[0]), -1) for x in arrays)
    observed, (predicted, lower, upper) = values[0].astype(float), band(values)
    # A flag must also be plain to see in its row.
    misfit = beyond_chance(scores, chance) & ((observed < lower) | (observed > upper))
    cell = np.repeat(np.arange(len(one.cells)), len(names))
    labels = (np.tile(x, len(one.cells)) for x in (names, responses))
    columns = (*labels, one.cells.sizes[cell], observed, predicted, lower, upper, misfit)
    table = one.cells.table.iloc[cell].assign(**dict(zip(RESULTS, columns, strict=True)))
    return table.reset_index(drop=True)
