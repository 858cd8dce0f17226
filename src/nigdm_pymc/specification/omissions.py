"""After what time a table's trials count as omissions, if no deadline says so.

A trial with no response by a time T has the probability omission + (1 − omission)·P(slower than
T). That holds whether a deadline, inattention or a pause kept the response away, so one rule serves
unanswered trials, those beyond a cut-off, and stray times. Leaving such trials out would let the
model expect any number of them.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..likelihood.task import Task
from ..support.arrays import Floats, Mask
from ..support.errors import counted, notify
from ..support.levels import labels_of
from ..trials.trials import Trials
from . import arguments

# At most this share of the times can be stray, or so many of them, but never over a tenth.
_STRAY_SHARE = 0.02
_STRAY_COUNT = 5
# A stray time is this many times the slowest of the others, and as far beyond that quantile of its
# own subject, who may be slow. Decisions with much variation in drift or noise stay within that.
_FAR = 4.0
_OWN_QUANTILE = 0.9
# Slow lapses can reach further, but they leave no such gap, and do not go on twice as far.
_GAP = 1.5
_MUCH_FURTHER = 2.0
_BEFORE_A_PAUSE = 0.9
_EDGE_TIMES = 10
# An exponential tail crowds so much about one time in 3,000.
_CROWDED = 0.6
_WELL_BEFORE = 0.9
_LEAST_TIMES = 40
_LEAST_MISSED = 5


def slowest_ordinary(times: Floats, subjects: np.ndarray) -> float:
    """The slowest time that is not far beyond the rest."""
    ordered = np.sort(times)[::-1]
    count = len(times)
    few = min(max(math.ceil(_STRAY_SHARE * count), _STRAY_COUNT), count // 10)
    far = _FAR * ordered[few]
    gaps = np.flatnonzero(ordered[:few] > np.maximum(far, _GAP * ordered[1 : few + 1]))
    limit = ordered[gaps[-1] + 1] if len(gaps) else ordered[0]
    limit = far if limit > _MUCH_FURTHER * far else limit
    own = pd.Series(times).groupby(subjects).transform("quantile", _OWN_QUANTILE, "lower")
    return float(times[times <= np.maximum(limit, _FAR * own.to_numpy())].max())


def _runs_up_to(times: Floats, end: float) -> bool:
    """Whether the times come as close to the end as those of a table that was trimmed there."""
    slowest = np.sort(times)[-_EDGE_TIMES:]
    return bool(end - slowest[-1] <= slowest[-1] - slowest[0])


def _note_strays(trials: pd.DataFrame, stray: Mask, fate: str) -> None:
    longest = trials["rt"][stray].max()
    notify(
        f"{counted(stray.sum(), 'trial')} took far longer than the rest, up to {longest:g} s, "
        f"first in row {trials.index[stray][0]}. Such a time is taken for a pause, and {fate}. To "
        f"fit it as a response, give lapse_max={math.ceil(longest)} (--lapse-max)."
    )


def _limit_without_strays(task: Task, given: Floats, inside: Floats, is_open: bool) -> float | None:
    """`inside` has the `given` times that are fitted. `is_open` says a deadline may be unstated."""
    high = task.window[1]
    if (given > high).any():
        return high
    if high < math.inf and _runs_up_to(inside, high):
        return None  # The slower trials are gone, so the distribution is truncated instead.
    if is_open:
        return float(inside.max())
    return high if high < math.inf else None


def with_censoring(
    task: Task, trials: pd.DataFrame, subjects: np.ndarray, latest_guess: float, may_omit: bool
) -> tuple[Task, pd.DataFrame]:
    """The task as this table shows it, and the table. A time up to `latest_guess` is never stray.

    Censoring is right only with `omission`, so without `may_omit` stray times are left out.
    """
    given = trials["rt"].to_numpy()
    deadlines = task.deadlines(trials)
    rt = task.recorded(given, trials["response"].to_numpy(), deadlines)[0]
    if not (inside := ~np.isnan(rt) & ~task.outside(rt)).any():
        return task, trials
    ordinary = max(slowest_ordinary(rt[inside], subjects[inside]), latest_guess)
    if (stray := inside & (rt > ordinary)).any():
        _note_strays(trials, stray, "counts as an omission" if may_omit else "is left out")
    if not may_omit:
        return task, trials[~stray]

    is_open = bool((np.isnan(rt) & np.isinf(deadlines)).any())
    times = rt[inside & ~stray]
    if stray.any():
        # That no response came in the gap before the pauses is evidence too, unless time ran out.
        gap_end = 0.0 if is_open else _BEFORE_A_PAUSE * rt[stray].min()
        return replace(task, censored_at=float(max(times.max(), gap_end))), trials
    limit = _limit_without_strays(task, given, times, is_open)
    comes_first = limit is not None and limit < deadlines.max()
    return replace(task, censored_at=limit if comes_first else None), trials


def _ends_abruptly(times: Floats, latest: float) -> bool:
    """Whether the slowest times crowd together well before `latest`, as a deadline makes them.

    In a tail that goes on, the last ten span about three of its time constants.
    """
    if len(times) < _LEAST_TIMES:
        return False
    first, last = np.sort(times)[[-_EDGE_TIMES - 1, -1]]
    constant = np.subtract(*np.quantile(times, [0.9, 0.5])) / math.log(5)
    return bool(last - first < _CROWDED * constant and last < _WELL_BEFORE * latest)


def with_earlier_deadlines(task: Task, trials: pd.DataFrame, columns: Iterable[str]) -> Task:
    """A condition or a subject may have had a deadline of its own, which nobody stated.

    Of the `columns`, that one counts whose deadlines explain the most unanswered trials.
    """
    if task.censored_at is None:
        return task
    given = trials["rt"].to_numpy()
    deadlines = task.deadlines(trials)
    rt = task.recorded(given, trials["response"].to_numpy(), deadlines)[0]
    unexplained = np.isnan(given) & np.isinf(task.stated_deadlines(trials))
    found = None
    most = 0
    for column in columns:
        limits = []
        explained = 0
        for level, rows in trials.groupby(labels_of(trials[column])).indices.items():
            times = rt[rows][~np.isnan(rt[rows])]
            missed = int(unexplained[rows].sum())
            # A time that was recorded, though censored, shows that there was no such deadline.
            is_possible = missed >= _LEAST_MISSED and not (given[rows] > task.censored_at).any()
            if is_possible and _ends_abruptly(times, task.censored_at):
                limits.append((str(level), float(times.max())))
                explained += missed
        if explained > most:
            found = (column, tuple(limits))
            most = explained
    if found is not None:
        task = replace(task, censored_by=found)
        notify(
            f"The responses end abruptly at {task.earlier_limits}, which is taken for a deadline. "
            "To state the deadlines, give a column of them as deadline= (--deadline)."
        )
    return task


_TRIALS_IN_A_LEVEL = 20  # on average. A column with fewer is continuous, or names items.


def subject_codes(trials: pd.DataFrame, subject: str | None) -> np.ndarray:
    return pd.factorize(trials[subject])[0] if subject else np.zeros(len(trials), dtype=np.intp)


def _has_levels(trials: pd.DataFrame, column: str) -> bool:
    return column in trials and trials[column].nunique() * _TRIALS_IN_A_LEVEL <= len(trials)


def recorded_trials(
    task: Task,
    trials: Trials,
    subject: str | None,
    used: Iterable[str],
    given: Mapping[str, Any],
) -> tuple[Task, Trials]:
    """The task as the table shows it, and the trials as that records them. `used` names columns."""
    may_omit = given.get("omission") != 0
    table = trials.table
    if "censored_at" in given:
        task = task.with_censoring_of(given)
    elif not trials.is_design:
        has_latest = given.get("lapse_max") is not None
        latest = arguments.checked_lapse_max(given["lapse_max"]) if has_latest else 0.0
        task, table = with_censoring(task, table, subject_codes(table, subject), latest, may_omit)
        conditions = [name for name in dict.fromkeys(used) if _has_levels(table, name)]
        task = with_earlier_deadlines(task, table, conditions)
    if trials.is_design:
        return task, trials
    omitting = replace(task, contaminants=("omission",) if may_omit else ())
    return task, trials.with_table(omitting.apply(table))
