"""The trials that enter a model's likelihood, given its arguments."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..families.censoring import with_censoring, with_earlier_deadlines
from ..families.task import Task
from . import arguments

_TRIALS_IN_A_LEVEL = 20  # on average. A column with fewer is continuous, or names items.


def subject_codes(trials: pd.DataFrame, subject: str | None) -> np.ndarray:
    return pd.factorize(trials[subject])[0] if subject else np.zeros(len(trials), dtype=np.intp)


def _has_levels(trials: pd.DataFrame, column: str) -> bool:
    return column in trials and trials[column].nunique() * _TRIALS_IN_A_LEVEL <= len(trials)


def recorded_trials(
    task: Task,
    trials: pd.DataFrame,
    subject: str | None,
    used: Iterable[str],
    given: Mapping[str, Any],
) -> tuple[Task, pd.DataFrame]:
    """The task as the table shows it, and the trials as that records them. `used` names columns."""
    may_omit = given.get("omission") != 0
    if "censored_at" in given:
        task = task.with_censoring_of(given)
    elif "rt" in trials:
        has_latest = given.get("lapse_max") is not None
        latest = arguments.checked_lapse_max(given["lapse_max"]) if has_latest else 0.0
        subjects = subject_codes(trials, subject)
        task, trials = with_censoring(task, trials, subjects, latest, may_omit)
        conditions = [name for name in dict.fromkeys(used) if _has_levels(trials, name)]
        task = with_earlier_deadlines(task, trials, conditions)
    if "rt" not in trials:
        return task, trials
    return task, replace(task, contaminants=("omission",) * may_omit).apply(trials)
