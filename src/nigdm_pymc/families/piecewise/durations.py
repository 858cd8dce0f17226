"""The stages' durations as checked numbers of seconds."""

import math

import numpy as np
import pandas as pd

from ...support.arrays import Floats
from ...support.errors import InputError, counted, notify
from ...support.parameters import MILLISECONDS_ABOVE, SECONDS_BELOW
from ...trials.cell_values import is_blank, numbers
from ...trials.units import grouped_thousands
from .keys import Places
from .lengths import response_times
from .stages import Stages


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
            cell = column[which].iloc[0]
            shown = "missing" if pd.isna(cell) else f"'{cell}'"
            raise InputError(
                f"The duration '{name}' {fault} in {places.of_stages(stages, which)}, where it is "
                f"{shown}. Correct it, or leave out the whole trial."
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


def in_seconds(stages: Stages, name: str, places: Places) -> Stages:
    """Only the last duration of a trial may be infinite."""
    values = _as_numbers(stages, name, places)
    closed = np.where(np.isinf(values), 0.0, values)
    if closed.any() and (pair := grouped_thousands(closed[closed > 0])):
        raise InputError(
            f"'{name}' holds both {pair[0]:g} and {pair[1]:.3f}, in "
            f"{places.of_stages(stages, values == pair[1])}, so the point may separate thousands. "
            "Save the durations without thousands separators."
        )
    if _are_milliseconds(stages.sums(closed), response_times(places.trials), name):
        notify(f"The durations in '{name}' were read as milliseconds and converted to seconds.")
        values = values / 1000
    return Stages(stages.rows.assign(**{name: values}), stages.counts)
