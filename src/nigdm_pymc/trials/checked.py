"""The table that a model takes. The reader judges a table once, and never again."""

from collections.abc import Collection
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, listing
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
_READER_CODES = frozenset({1, -1})


def _is_coded(table: pd.DataFrame, codes: Collection[int]) -> bool:
    """Whether its times and responses have the form that the reader gives them."""
    if not (table.columns.is_unique and {*_OUTCOMES} <= {*table}):
        return False
    if table["rt"].dtype != np.float64 or table["response"].dtype != np.int64:
        return False
    rt, response = (table[name].to_numpy() for name in _OUTCOMES)
    answered = np.isin(response, list(codes)) & (rt > 0) & (rt < np.inf)
    return bool((answered | ((response == 0) & np.isnan(rt))).all())


def _was_read(table: pd.DataFrame) -> bool:
    """Whether `read_trials` gave it, and its times and responses were not recoded since."""
    if not (table.attrs.get("checked") and _is_coded(table, _READER_CODES)):
        return False
    times = table["rt"].dropna().to_numpy()
    in_seconds = bool((times < SECONDS_BELOW).all())
    return in_seconds or known_as_seconds(times, table.attrs.get("slow_times"))


def _read(source: Any) -> pd.DataFrame:
    try:
        return read_with(source, Options(), mixed_is_error=isinstance(source, pd.DataFrame))
    except InputError as error:
        if any(f" {option.name}=" in str(error) for option in fields(Options)):
            error.args = (
                f"{error} Give that argument to read_trials, and its result to the model.",
            )
        raise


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


def checked_trials(source: Any, codes: Collection[int]) -> pd.DataFrame:
    """A table of trials, or a design: a table with neither `rt` nor `response`.

    `codes` are those of the model's responses.
    """
    if not isinstance(source, pd.DataFrame):
        table = _read(source)
    elif not 0 < len(source) <= MOST_TRIALS:
        raise InputError(
            f"A model takes from 1 to {MOST_TRIALS:,} trials, and the table has {len(source):,}."
        )
    elif not any(matching(name, list(source.columns)) for name in _OUTCOMES):
        table = with_object_numbers(source.rename(columns=str).reset_index(drop=True))
    elif _was_read(source) or ({*codes} != _READER_CODES and _is_coded(source, codes)):
        table = _with_later_columns_tidied(source)
    else:
        table = _read(source)
    if "rt" in table and not _is_coded(table, codes):
        raise InputError(
            f"This model's responses are {listing(codes)}, and 0 for none. Code them so."
        )
    # A copy joins the columns into a few blocks, without which pandas warns of a wide table.
    table = table.copy()
    table.attrs.pop("truth", None)
    return table
