"""After what time a table's trials count as omissions, if no deadline says so.

A trial with no response by a time T has the probability omission + (1 − omission)·P(slower than
T). That holds whether a deadline, inattention or a pause kept the response away, so one rule serves
unanswered trials, those beyond a cut-off, and stray times. Leaving such trials out would let the
model expect any number of them.
"""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import Floats, Mask
from ..errors import counted, notify
from .task import Task

# At most this share of the times can be stray, or so many of them, but never a tenth.
_STRAY_SHARE, _STRAY_COUNT = 0.02, 5
# A stray time is this many times the slowest of the others, or the next faster time.
_BEYOND_THE_OTHERS, _BEYOND_THE_NEXT = 3.0, 2.0
_OWN_QUANTILE = 0.9  # It is as far beyond that of its own subject, who may be slow.
_BEFORE_A_PAUSE = 0.9
_EDGE_TIMES = 10


def slowest_ordinary(times: Floats, subjects: np.ndarray) -> float:
    """The slowest time that is not far beyond the rest."""
    ordered, count = np.sort(times)[::-1], len(times)
    few = min(max(math.ceil(_STRAY_SHARE * count), _STRAY_COUNT), count // 10)
    gaps = np.flatnonzero(ordered[:few] > _BEYOND_THE_NEXT * ordered[1 : few + 1])
    limit = _BEYOND_THE_OTHERS * ordered[few]
    limit = min(limit, ordered[gaps[-1] + 1]) if len(gaps) else limit
    own = pd.Series(times).groupby(subjects).transform("quantile", _OWN_QUANTILE, "lower")
    return float(times[times <= np.maximum(limit, _BEYOND_THE_OTHERS * own.to_numpy())].max())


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


def with_censoring(
    task: Task, trials: pd.DataFrame, subjects: np.ndarray, latest_guess: float, may_omit: bool
) -> Task:
    """The task as this table shows it. A time up to `latest_guess` is never stray.

    Censoring is right only with `omission`, so without `may_omit` nothing more is censored.
    """
    (low, high), deadlines = task.window, task.deadlines(trials)
    rt = task.recorded(trials["rt"].to_numpy(), trials["response"].to_numpy(), deadlines)[0]
    if not (inside := (low <= rt) & (rt <= high)).any():
        return task
    ordinary = max(slowest_ordinary(rt[inside], subjects[inside]), latest_guess)
    slowest = float(rt[inside & (rt <= ordinary)].max())
    may_have_deadline = (np.isnan(rt) & np.isinf(deadlines)).any()
    if (stray := inside & (rt > ordinary)).any():
        _note_strays(trials, stray, "counts as an omission" if may_omit else "is left out")
        # That no response came in the gap before the pauses is evidence too, unless time ran out.
        end = slowest if may_have_deadline else max(slowest, _BEFORE_A_PAUSE * rt[stray].min())
        return replace(task, censored_at=end) if may_omit else replace(task, rt_range=(low, end))
    if not may_omit:
        return task
    has_cut_off = high < deadlines.max()
    if has_cut_off and (trials["rt"] > high).any():
        return replace(task, censored_at=high)
    if has_cut_off and _runs_up_to(rt[inside], high):
        return task  # The slower trials are gone, so the distribution is truncated.
    if may_have_deadline:
        return replace(task, censored_at=slowest)
    return replace(task, censored_at=high) if has_cut_off else task
