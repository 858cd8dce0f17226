"""The rows on which formulas are computed: the trials, or one for each trial and accumulator."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..likelihood.task import Task
from ..support.errors import InputError
from ..trials.checked import MOST_TRIALS
from .family import Family

MOST_ROWS = 2 * MOST_TRIALS


def with_added_columns(family: Family, task: Task, trials: pd.DataFrame) -> pd.DataFrame:
    """A table with every column and level that a formula may name. Its rows mean nothing."""
    if (count := len(trials) * family.rows_per_trial) > MOST_ROWS:
        raise InputError(
            f"{len(trials):,} trials of {family.rows_per_trial} accumulators make {count:,} rows, "
            f"and the limit is {MOST_ROWS:,}. Take fewer trials."
        )
    added = family.added_columns(trials, task)
    return (
        trials.assign(**{name: x[: len(trials)] for name, x in added.items()}) if added else trials
    )


def rows_of(family: Family, task: Task, trials: pd.DataFrame, used: Iterable[str]) -> pd.DataFrame:
    """A trial's rows lie together, and keep its index. Only the `used` columns are repeated."""
    if family.rows_per_trial == 1:
        return trials
    own = trials[[name for name in dict.fromkeys([*used, "rt"]) if name in trials]]
    repeated = own.iloc[np.arange(len(trials)).repeat(family.rows_per_trial)]
    return repeated.assign(**family.added_columns(trials, task))
