"""The table that a model takes. The reader judges a table once, and never again."""

from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..parameters import SECONDS_BELOW
from .cells import with_object_numbers
from .columns import matching
from .formats.table import from_frame
from .labels import tidy_labels
from .options import Options
from .read import read_with, untouched_columns
from .units import known_as_seconds

MOST_TRIALS = 5_000_000
_OUTCOMES = ("rt", "response")


def _was_read(table: pd.DataFrame) -> bool:
    """Whether `read_trials` gave it, and its times and responses still have that form."""
    if not (table.attrs.get("checked") and table.columns.is_unique and {*_OUTCOMES} <= {*table}):
        return False
    if table["rt"].dtype != np.float64 or table["response"].dtype != np.int64:
        return False
    rt, response = (table[name].to_numpy() for name in _OUTCOMES)
    times = rt[response != 0]
    if not (np.isnan(rt[response == 0]).all() and (abs(response) <= 1).all() and (times > 0).all()):
        return False
    return (times < SECONDS_BELOW).all() or known_as_seconds(times, table.attrs.get("slow_times"))


def _with_later_columns_tidied(table: pd.DataFrame) -> pd.DataFrame:
    """A column may have been added or edited since. The others stay as they are."""
    frame = from_frame(table, _OUTCOMES, "the table", "index").frame.reset_index(drop=True)
    frame, settled = with_object_numbers(frame), table.attrs.get("case_matters", ())
    frame, apart = tidy_labels(
        frame, "response", settled, False, untouched_columns(frame, "response", table.attrs)
    )
    if apart:
        frame.attrs["case_matters"] = apart
    return frame


def checked_trials(source: Any) -> pd.DataFrame:
    """A table of trials, or a design: a table with neither `rt` nor `response`."""
    if not isinstance(source, pd.DataFrame):
        table = read_with(source, Options())
    elif not 0 < len(source) <= MOST_TRIALS:
        raise InputError(
            f"A model takes from 1 to {MOST_TRIALS:,} trials, and the table has {len(source):,}."
        )
    elif not any(matching(name, list(source.columns)) for name in _OUTCOMES):
        table = with_object_numbers(source.rename(columns=str).reset_index(drop=True))
    elif _was_read(source):
        table = _with_later_columns_tidied(source)
    else:
        table = read_with(source, Options(), mixed_is_error=True)
    # A copy joins the columns into a few blocks, without which pandas warns of a wide table.
    table = table.copy()
    table.attrs.pop("truth", None)
    return table
