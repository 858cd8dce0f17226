"""The table that a model takes. The reader judges a table once, and never again."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..support import limits
from ..support.columns import matching, quoted
from ..support.errors import InputError, listing
from ..support.limits import require_within
from ..support.parameters import SECONDS_BELOW
from .choices import with_choices, with_numbers_named
from .column_types import with_plain_numbers
from .formats.table import from_frame
from .notes import Notes, with_notes
from .read import read_with, untouched_columns
from .read_options import OptionNeeded, Options
from .spellings import tidy_labels
from .trials import Trials
from .units import known_as_seconds

_OUTCOMES = ("rt", "response")


def _is_coded(table: pd.DataFrame, codes: Collection[int]) -> bool:
    """Whether its times and responses have the form that the reader gives them."""
    if not (table.columns.is_unique and {*_OUTCOMES} <= {*table}):
        return False
    if table["rt"].dtype != np.float64 or table["response"].dtype != np.int64:
        return False
    rt = table["rt"].to_numpy()
    response = table["response"].to_numpy()
    answered = np.isin(response, list(codes)) & (rt > 0) & (rt < np.inf)
    return bool((answered | ((response == 0) & np.isnan(rt))).all())


def _was_read(table: pd.DataFrame) -> bool:
    """Whether `read_trials` gave it, and its times and responses were not recoded since."""
    notes = Notes.of(table)
    if not (notes.checked and _is_coded(table, notes.codes)):
        return False
    times = table["rt"].dropna().to_numpy()
    in_seconds = bool((times < SECONDS_BELOW).all())
    return in_seconds or known_as_seconds(times, notes.slow_times)


def _read(source: Any, choices: Sequence[str] | None) -> pd.DataFrame:
    is_frame = isinstance(source, pd.DataFrame)
    try:
        return read_with(source, Options(choices=choices), mixed_is_error=is_frame)
    except OptionNeeded as error:
        advice = "Give that argument to read_trials, and its result to the model."
        raise InputError(f"{error} {advice}") from None


def _with_later_columns_tidied(table: pd.DataFrame) -> pd.DataFrame:
    """A column may have been added or edited since. The others stay as they are."""
    notes = Notes.of(table)
    frame = from_frame(table, _OUTCOMES, "the table", "index").frame.reset_index(drop=True)
    frame = with_plain_numbers(frame)
    untouched = untouched_columns(frame, "response", notes)
    frame, apart = tidy_labels(frame, "response", notes.case_matters, False, untouched)
    return with_notes(frame, case_matters=apart or notes.case_matters)


def is_design(source: Any) -> bool:
    """Whether it is a table with neither `rt` nor `response`."""
    if not isinstance(source, pd.DataFrame):
        return False
    return not any(matching(name, list(source.columns)) for name in _OUTCOMES)


def knows_its_responses(frame: pd.DataFrame) -> bool:
    """Whether the reader has said what they are. It need not have any, if it is a design."""
    notes = Notes.of(frame)
    return bool(notes.labels) or notes.checked


def _require_codes(table: pd.DataFrame, codes: Collection[int]) -> None:
    notes = Notes.of(table)
    if "rt" not in table or (_is_coded(table, codes) and len(codes) == len(notes.codes)):
        return
    if -1 not in codes:
        raise InputError(
            f"This model's responses are {listing(codes)}, and 0 for none. Code them so, as "
            "read_trials does with choices=."
        )
    labels = notes.choices
    remedy = "Fit them with RaceModel, which can also take learning=."
    if len(labels) == 2:
        remedy += f" For this model, read them with upper={labels[-1]!r} (--upper) instead."
    raise InputError(
        f"These trials were read with choices=, and have the {len(labels)} responses "
        f"{quoted(labels)}, but this model has two boundaries. {remedy}"
    )


def _checked_frame(
    frame: pd.DataFrame, codes: Collection[int], choices: Sequence[str] | None
) -> pd.DataFrame:
    require_within(limits.TRIALS, len(frame), "The table has", "Fit a part of it at a time.")
    if not len(frame):
        raise InputError("The table has no rows. Give one with a row for each trial.")
    if is_design(frame):
        design = with_plain_numbers(frame.rename(columns=str).reset_index(drop=True))
        return with_choices(design, choices) if choices else design
    if -1 not in codes and _is_coded(frame, range(1, limits.RESPONSES.most + 1)):
        frame = with_numbers_named(frame, len(codes), choices)
    if _was_read(frame) and choices in (None, Notes.of(frame).choices):
        return _with_later_columns_tidied(frame)
    return _read(frame, choices)


def checked_trials(
    source: Any, codes: Collection[int] | None, choices: Sequence[str] | None = None
) -> Trials:
    """A table of trials, or a design: a table with neither `rt` nor `response`.

    `codes` are those of the model's responses, or None if it takes the table's, or else `choices`.
    """
    if isinstance(source, pd.DataFrame):
        table = _checked_frame(source, codes or (), choices)
    else:
        table = _read(source, choices)
    if codes is not None:
        _require_codes(table, codes)
    # A copy joins the columns into a few blocks, without which pandas warns of a wide table.
    table = table.copy()
    table.attrs.pop("truth", None)
    return Trials.of(table)
