"""The stages' order in time, and what a column of their onsets says of them."""

import re

import numpy as np
import pandas as pd

from ...support.arrays import Floats, Mask
from ...support.columns import folded, free_name
from ...support.errors import InputError, counted, notify
from ...trials.cell_values import numbers
from .keys import Places
from .stages import STAGE, Stages

_THING = r"(?:current[ _.])?(?:fix(?:ation)?|stage|pulse)"
_ONSET = re.compile(rf"(?:{_THING}[ _.]?)?(?:start|onset|timestamp)(?:[ _.]?(?:time|ms|s))?")
_COUNT = re.compile(rf"order|{_THING}[ _.]?(?:n|nr|no|num|number|index|order)")
_COUNT_OR_ITEM = re.compile(rf"{_THING}(?:[ _.]?id)?")
_NEGLIGIBLE = 0.02  # share of the time, in gaps or overlaps


def _named(stages: Stages, *patterns: re.Pattern[str]) -> list[str]:
    """The columns of numbers that have such names, in the order of the patterns."""
    complete = stages.rows.select_dtypes("number").dropna(axis=1)
    names = [*map(str, complete)]
    return [name for pattern in patterns for name in names if pattern.fullmatch(folded(name))]


def _repeats(stages: Stages, names: list[str]) -> Mask:
    """Where a trial has those columns' values a second time."""
    rows = stages.rows[names].set_index(stages.trial).reset_index(allow_duplicates=True)
    return rows.duplicated().to_numpy()


def _ordering(stages: Stages) -> str | None:
    """A column that is named as a count or an onset is, and repeats no value in a trial."""
    names = _named(stages, re.compile(STAGE), _COUNT, _ONSET)
    names += [x for x in _named(stages, _COUNT_OR_ITEM) if stages.rows[x].nunique() > 2]
    return next((name for name in names if not _repeats(stages, [name]).any()), None)


def _check_repeats(stages: Stages, duration: str, places: Places) -> None:
    for name in _named(stages, _ONSET, _COUNT)[:1]:
        remedy = "If both eyes are listed, keep one. If they are of several trials, add to on=."
        if (twice := _repeats(stages, [*map(str, stages.rows)])).any():
            raise InputError(
                f"Some stages are listed twice, with the same '{name}' and '{duration}', in "
                f"{places.of_stages(stages, twice)}. {remedy}"
            )
        where = places.of_stages(stages, _repeats(stages, [name]))
        notify(f"'{name}' repeats within a trial, in {where}, and each row is a stage. {remedy}")


def _sorted(stages: Stages, name: str, places: Places) -> Stages:
    order = np.lexsort([stages.rows[name].to_numpy(), stages.trial])
    if (moved := order != np.arange(len(order))).any():
        notify(f"The stages were sorted by '{name}', in {places.of_stages(stages, moved)}.")
    return Stages(stages.rows.iloc[order], stages.counts)


def in_order_of_time(stages: Stages, duration: str, places: Places, is_scattered: bool) -> Stages:
    """A column that gives the order overrides that of the rows. `stage` is then only the count."""
    if (name := _ordering(stages)) is not None:
        stages = _sorted(stages, name, places)
    else:
        _check_repeats(stages, duration, places)
        if is_scattered:
            notify(
                f"A trial's rows do not stand together in {places.source}, and no column gives "
                "their order, so they count as they come. If they were sorted or shuffled, call "
                f"the column with their order '{STAGE}'."
            )
    if STAGE not in stages.rows:
        return stages
    if (numbers(stages.rows[STAGE]) == stages.number).all():
        return Stages(stages.rows.drop(columns=STAGE), stages.counts)
    other = free_name(f"{STAGE}_original", [*stages.rows, *places.trials])
    notify(f"In formulas, {STAGE} counts a trial's stages from 1, so your column is now '{other}'.")
    return Stages(stages.rows.rename(columns={STAGE: other}), stages.counts)


def _note_gaps(intervals: Floats, durations: Floats, name: str, duration: str) -> None:
    share = 1 - durations.sum() / intervals.sum()
    if share > _NEGLIGIBLE:
        notify(
            f"By '{name}', {share:.0%} of the time lies in gaps between the stages. Those are left "
            "out, so each stage follows at once. To count them, list them as stages."
        )
    elif share < -_NEGLIGIBLE:
        notify(
            f"By '{name}' the stages overlap, but the model puts them one after another. Check "
            f"that '{duration}' holds their durations, and not their ends."
        )


def _from_zero(stages: Stages, onsets: Floats, name: str, duration: str, places: Places) -> Stages:
    """Without the time before 0, unless that is most of it, as if 0 were the response."""
    durations = stages.rows[duration].to_numpy(float)
    before = np.clip(-onsets, 0, durations)
    if not before.any() or before.sum() > durations[np.isfinite(durations)].sum() / 2:
        return stages
    notify(
        f"By '{name}' the stages of {counted((stages.sums(before) > 0).sum(), 'trial')} begin "
        f"before 0, in {places.of_stages(stages, before > 0)}. That time is left out, since it "
        f"comes before the decision. If 0 is not the start of the stimulus, rename '{name}'."
    )
    kept = (before < durations) | stages.is_last
    changed = {duration: durations - before, name: stages.rows[name].clip(lower=0).array}
    return Stages(stages.rows.assign(**changed)[kept], stages.sums(kept).astype(np.intp))


def by_their_onsets(stages: Stages, duration: str, places: Places) -> Stages:
    """Checked against a column of onsets, if there is one. The durations are in seconds."""
    durations = stages.rows[duration].to_numpy(float)
    followed = ~stages.is_last & (durations > 0)
    for name in _named(stages, _ONSET) if followed.any() else ():
        onsets = stages.rows[name].to_numpy(float)
        intervals = -pd.Series(onsets).diff(-1).to_numpy()[followed]
        if (intervals > 0).all():
            per_second = 1000.0 ** round(np.log10(np.median(intervals / durations[followed])) / 3)
            _note_gaps(intervals / per_second, durations[followed], name, duration)
            return _from_zero(stages, onsets / per_second, name, duration, places)
    return stages
