"""The table that a model takes. The reader judges a table once, and never again."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from ..support import limits
from ..support.columns import matching, quoted
from ..support.errors import InputError, listing
from ..support.limits import require_within
from ..support.parameters import SECONDS_BELOW
from .choices import codes_of, with_choices, with_numbers_named
from .column_types import with_plain_numbers
from .formats.table import from_frame
from .labels import tidy_labels
from .options import Options
from .read import read_with, untouched_columns
from .trials import Trials
from .units import known_as_seconds

_OUTCOMES = ("rt", "response")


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
    if not (table.attrs.get("checked") and _is_coded(table, codes_of(table.attrs))):
        return False
    times = table["rt"].dropna().to_numpy()
    in_seconds = bool((times < SECONDS_BELOW).all())
    return in_seconds or known_as_seconds(times, table.attrs.get("slow_times"))


def _read(source: Any, choices: Sequence[str] | None) -> pd.DataFrame:
    try:
        return read_with(source, Options(choices=choices), isinstance(source, pd.DataFrame))
    except InputError as error:
        if any(f" {option.name}=" in str(error) for option in fields(Options)):
            error.args = (
                f"{error} Give that argument to read_trials, and its result to the model.",
            )
        raise


def _with_later_columns_tidied(table: pd.DataFrame) -> pd.DataFrame:
    """A column may have been added or edited since. The others stay as they are."""
    frame = from_frame(table, _OUTCOMES, "the table", "index").frame.reset_index(drop=True)
    frame = with_plain_numbers(frame)
    settled = table.attrs.get("case_matters", ())
    frame, apart = tidy_labels(
        frame, "response", settled, False, untouched_columns(frame, "response", table.attrs)
    )
    if apart:
        frame.attrs["case_matters"] = apart
    return frame


def is_design(source: Any) -> bool:
    if not isinstance(source, pd.DataFrame):
        return False
    return not any(matching(name, list(source.columns)) for name in _OUTCOMES)


def knows_its_responses(frame: pd.DataFrame) -> bool:
    """Whether the reader has said what they are. It need not have any, if it is a design."""
    return bool(frame.attrs.get("labels") or frame.attrs.get("checked"))


def _require_codes(table: pd.DataFrame, codes: Collection[int]) -> None:
    if "rt" not in table or (_is_coded(table, codes) and len(codes) == len(codes_of(table.attrs))):
        return
    if -1 not in codes:
        raise InputError(
            f"This model's responses are {listing(codes)}, and 0 for none. Code them so, as "
            "read_trials does with choices=."
        )
    labels = table.attrs["choices"]
    remedy = f" For this model, read them with upper={labels[-1]!r} (--upper) instead."
    raise InputError(
        f"These trials were read with choices=, and have the {len(labels)} responses "
        f"{quoted(labels)}, but this model has two boundaries. Fit them with RaceModel."
        f"{remedy if len(labels) == 2 else ''}"
    )


def checked_trials(
    source: Any, codes: Collection[int] | None, choices: Sequence[str] | None = None
) -> Trials:
    """A table of trials, or a design: a table with neither `rt` nor `response`.

    `codes` are those of the model's responses, or None if it takes the table's, or else `choices`.
    """
    if isinstance(source, pd.DataFrame):
        require_within(limits.TRIALS, len(source), "The table has", "Fit a part of it at a time.")
    may_be_numbered = isinstance(source, pd.DataFrame) and -1 not in (codes or ())
    if may_be_numbered and len(source) and _is_coded(source, range(1, limits.RESPONSES.most + 1)):
        source = with_numbers_named(source, len(codes or ()), choices)
    if not isinstance(source, pd.DataFrame):
        table = _read(source, choices)
    elif not len(source):
        raise InputError("The table has no rows. Give one with a row for each trial.")
    elif is_design(source):
        table = with_plain_numbers(source.rename(columns=str).reset_index(drop=True))
        table = with_choices(table, choices) if choices else table
    elif _was_read(source) and choices in (None, tuple(source.attrs.get("choices", ()))):
        table = _with_later_columns_tidied(source)
    else:
        table = _read(source, choices)
    if codes is not None:
        _require_codes(table, codes)
    # A copy joins the columns into a few blocks, without which pandas warns of a wide table.
    table = table.copy()
    table.attrs.pop("truth", None)
    return Trials.of(table)
