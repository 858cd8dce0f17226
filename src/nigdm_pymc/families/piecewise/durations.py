"""Checking the stages' order and durations, and whether their records end with the responses."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...support.arrays import Floats, Mask
from ...support.columns import folded, free_name
from ...support.errors import InputError, counted, notify
from ...support.parameters import MILLISECONDS_ABOVE, SECONDS_BELOW
from ...trials.cell_values import is_blank, numbers
from .keys import rows_named
from .stages import STAGE, SUFFIX, Stages

_ORDERING = re.compile(
    r"stage|onset|(?:fix(?:ation)?[ _.]?)?(?:start|onset)(?:[ _.]?time)?"
    r"|(?:current[ _.])?(?:fix(?:ation)?|stage|pulse)(?:[ _.]?(?:n|nr|no|num|number|index))?"
)
# A trial's stages over its response time. Past the first they are in another unit.
_OTHER_UNIT = 100.0
_FAR_LONGER = 2.0
_FAR_SHORTER = 0.6
_SLACK = 0.5  # seconds by which a record may run on after the response
# Records end with the responses if their lengths leave at most this share of the times' spread.
_FOLLOWS = 0.7
_MOST = 0.9


class Places(NamedTuple):
    """What a message needs to say where a trial or a stage is."""

    trials: pd.DataFrame
    on: Sequence[str]
    source: str  # of the stages

    def of_trials(self, which: Mask) -> str:
        return rows_named(self.trials, which, self.on)

    def of_stages(self, stages: Stages, which: Mask) -> str:
        keys = self.trials[list(self.on)].iloc[stages.trial].set_axis(stages.rows.index)
        return f"{rows_named(keys, which, self.on)} of {self.source}"


def _gives_order(stages: Stages, name: str) -> bool:
    """Whether a column is named as a count or an onset is, and repeats no value in a trial."""
    column = stages.rows[name]
    if not _ORDERING.fullmatch(folded(name)) or column.dtype.kind not in "iuf":
        return False
    pairs = pd.DataFrame({"trial": stages.trial, "value": column.to_numpy()})
    may_be_items = folded(name) != STAGE and column.nunique() <= 2
    return not (may_be_items or column.isna().any() or pairs.duplicated().any())


def in_order_of_time(stages: Stages, places: Places) -> Stages:
    """A column that gives the order overrides that of the rows. `stage` is then only the count."""
    name = next((name for name in map(str, stages.rows) if _gives_order(stages, name)), None)
    if name is not None:
        order = np.lexsort([stages.rows[name].to_numpy(), stages.trial])
        if (moved := order != np.arange(len(order))).any():
            notify(f"The stages were sorted by '{name}', in {places.of_stages(stages, moved)}.")
            stages = Stages(stages.rows.iloc[order], stages.counts)
    if STAGE not in stages.rows:
        return stages
    if (numbers(stages.rows[STAGE]) == stages.number).all():
        return Stages(stages.rows.drop(columns=STAGE), stages.counts)
    other = free_name(f"{STAGE}_original", [*stages.rows, *places.trials])
    notify(f"In formulas, {STAGE} counts a trial's stages from 1, so your column is now '{other}'.")
    return Stages(stages.rows.rename(columns={STAGE: other}), stages.counts)


def _as_numbers(stages: Stages, name: str, places: Places) -> Floats:
    column = stages.rows[name]
    is_timedelta = column.dtype.kind == "m"
    values = numbers(column.dt.total_seconds() if is_timedelta else column)
    is_open = is_blank(column) & stages.is_last
    values = np.where(is_open, math.inf, values)
    faults = {
        "is negative": values < 0,
        "is not a number": np.isnan(values),
        "is infinite before a trial's last stage": np.isinf(values) & ~stages.is_last,
    }
    for fault, which in faults.items():
        if which.any():
            raise InputError(
                f"The duration '{name}' {fault} in {places.of_stages(stages, which)}, where it is "
                f"'{column[which].iloc[0]}'. Correct it, or leave out the whole trial."
            )
    if is_open.any():
        notify(
            f"In {counted(is_open.sum(), 'trial')} the last stage has no duration, so it goes on "
            f"until the response, as in {places.of_stages(stages, is_open)}."
        )
    return values


def _are_milliseconds(totals: Floats, rt: Floats, name: str) -> bool:
    usual = float(np.median(totals[totals > 0])) if totals.any() else 0.0
    if usual < SECONDS_BELOW or usual > MILLISECONDS_ABOVE:
        return usual > MILLISECONDS_ABOVE
    if np.isnan(rt).all():
        raise InputError(
            f"By '{name}' a trial's stages last about {usual:.4g}, which could be seconds or "
            "milliseconds. Give them in seconds, and with inf for a last stage that goes on."
        )
    return bool(usual > SECONDS_BELOW * np.nanmedian(rt))


def _check_against_responses(totals: Floats, rt: Floats, name: str, places: Places) -> None:
    usual = np.nanmedian(totals / rt)
    ratios = np.where(totals > 0, totals / rt / usual, np.nan) if usual else totals * np.nan
    too_long = (ratios > _OTHER_UNIT) & (totals > MILLISECONDS_ABOVE)
    too_short = (ratios < 1 / _OTHER_UNIT) & (totals < 1 / MILLISECONDS_ABOVE)
    if too_long.any() or too_short.mean() > 1 / _OTHER_UNIT:
        raise InputError(
            f"The durations in '{name}' seem to have two units, since the stages are far "
            f"{'longer' if too_long.any() else 'shorter'} than the response time of the trials in "
            f"{places.of_trials(too_long if too_long.any() else too_short)}. Give them all in one."
        )
    if (outlast := totals > _FAR_LONGER * rt + _SLACK).any():
        notify(
            f"The stages of {counted(outlast.sum(), 'trial')} far outlast the response, in "
            f"{places.of_trials(outlast)}. What follows a decision has no effect, so that is right "
            "for a planned stimulus. Otherwise check on=, and the unit of the durations."
        )
    elif usual < _FAR_SHORTER and _lag(totals, rt) is not None:
        notify(
            f"The stages cover only {usual:.0%} of a usual response time, and the last is taken to "
            f"go on. Check that '{name}' is in seconds or milliseconds, and not in samples."
        )


def checked_seconds(stages: Stages, name: str, places: Places) -> Stages:
    """With the durations in seconds. Only the last of a trial may be infinite."""
    values = _as_numbers(stages, name, places)
    totals = stages.sums(np.where(np.isinf(values), 0.0, values))
    rt = places.trials.reindex(columns=["rt"])["rt"].to_numpy()
    if _are_milliseconds(totals, rt, name):
        notify(f"The durations in '{name}' were read as milliseconds and converted to seconds.")
        values = values / 1000
        totals = totals / 1000
    if not np.isnan(rt).all():
        _check_against_responses(totals, rt, name, places)
    return Stages(stages.rows.assign(**{name: values}), stages.counts)


def _spread(values: Floats) -> float:
    return float(np.abs(values - np.median(values)).mean())


def _lag(totals: Floats, rt: Floats) -> float | None:
    known = ~np.isnan(rt) & np.isfinite(totals)
    if known.sum() < max(2, (~np.isnan(rt)).sum() / 2):
        return None
    lags = (rt - totals)[known]
    low, high = np.quantile(lags, [1 - _MOST, _MOST])  # a few wrong records must not decide
    follows = _spread(lags.clip(low, high)) < _FOLLOWS * _spread(rt[known])
    return float(np.median(lags)) if follows and low > -_SLACK else None


def total_durations(table: pd.DataFrame, name: str) -> Floats:
    """Of each trial of a table that carries its stages."""
    stages = Stages.of(table[[name + SUFFIX]])
    return stages.sums(stages.rows[name].to_numpy(float))


def recording_lag(table: pd.DataFrame, name: str) -> float | None:
    """The usual time from the end of the stages to the response, or None if they were planned."""
    return _lag(total_durations(table, name), table["rt"].to_numpy()) if "rt" in table else None
