"""`read_trials`: from files or a DataFrame to a checked table of trials."""

import contextlib
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Literal

import numpy as np
import pandas as pd

from ..support.arrays import Mask
from ..support.columns import folded, free_name
from ..support.errors import InputError, collecting_notices, counted, notify
from . import bids
from .cell_values import (
    is_blank,
    numbers,
    report_spoilt_numbers,
    typed,
    whole_if_possible,
    with_columns,
)
from .cut_offs import CutOffs, cut_by_time, rows_that_were_cut
from .joining import Joined, join
from .notes import Notes, with_attrs, with_notes
from .outcomes import find_outcomes
from .query import select
from .read_options import Label, Options
from .response_codes import recovered_labels
from .sources import Source, read_tables
from .spellings import tidy_labels
from .units import slow_times


def read_trials(
    source: Source,
    *,
    rt: str = "rt",
    response: str = "response",
    upper: Label | Sequence[Label] | None = None,
    lower: Label | Sequence[Label] | None = None,
    rt_unit: Literal["s", "ms"] | None = None,
    query: str | None = None,
    unanswered: str | None = None,
    signed: bool = False,
    header: bool = True,
    encoding: str | None = None,
    table: str | None = None,
    exact_labels: bool = False,
    choices: Sequence[Label] | None = None,
) -> pd.DataFrame:
    """Read and check a table with one row for each trial.

    Parameters
    ----------
    source
        A DataFrame, a file, a folder, a pattern such as `"data/*.csv"`, or a list of paths.
        Several files add the column `file`. A BIDS folder also adds `subject`, `session`, `task`,
        `run` and the columns of `participants.tsv`.
    rt, response
        The columns that hold the response time and the response.
    upper, lower
        The responses at the two boundaries. One is enough, and neither is needed for the codings
        {0, 1}, {−1, 1} and true or false. A list gives one boundary several labels, such as two
        kinds of error. The space bar is `" "` or `"space"`.
    rt_unit
        `"s"` or `"ms"`. Without it, each file is judged by its median.
    query
        A condition on the source's own names and units, such as `"block != 'practice'"`.
        One on the time, such as `"rt < 2"`, becomes the `rt_range` of a model of these trials.
    unanswered
        A condition, such as `"Accuracy == -1"`, for the trials that had no response, whatever
        their time and response cells hold.
    signed
        The sign of the time is the response: negative for the lower boundary.
    header
        With False the first row is a trial, and the columns are `column_1`, `column_2`, …
    encoding
        Of text that is not UTF-8 and has no byte-order mark, such as `"shift_jis"`.
    table
        The sheet, data frame, variable or file in an archive, where there are several. `"*"` stacks
        every sheet, data frame or variable that holds trials, and adds the column `sheet`.
    exact_labels
        Labels that differ only by letter case stay apart.
    choices
        The two to ten responses, as for a `RaceModel`, in place of `upper` and `lower`.

    Returns
    -------
    A new DataFrame with `rt` in seconds, `response` as ±1, and every other column. An unanswered
    trial has `rt` NaN and `response` 0. A column that had to change is kept as `rt_original` or
    `response_original`. If the responses had labels, `attrs["labels"]` is (lower, upper). With
    `choices`, `response` is 1 to K in their order, and `attrs["labels"]` has them in that order.
    """
    arguments = locals()
    options = Options(**{field.name: arguments[field.name] for field in fields(Options)})
    return read_with(source, options)


def read_with(source: Source, options: Options, mixed_is_error: bool = False) -> pd.DataFrame:
    """`read_trials`. With `mixed_is_error`, subjects that differ in unit are not converted."""
    is_frame = isinstance(source, pd.DataFrame)
    if isinstance(source, pd.DataFrame):
        options = _with_earlier_choices(options, Notes.of(source))
    tables, other_tasks = read_tables(source, options)
    joined = join(tables, options)
    response = joined.response or "response"
    earlier = joined.earlier
    frame, case_matters = tidy_labels(
        joined.frame,
        response,
        earlier.case_matters,
        options.exact_labels,
        untouched=untouched_columns(joined.frame, response, earlier) if is_frame else (),
    )
    joined = replace(joined, frame=frame)
    if options.query is None:
        return _as_trials(joined, case_matters, is_frame, mixed_is_error)

    def trials_of(rows: Mask) -> pd.DataFrame:
        part = replace(joined, frame=_retyped(frame[rows], joined.untyped))
        return _as_trials(part, case_matters, is_frame, mixed_is_error)

    kept = _selected(joined, options.query, other_tasks)
    trials = trials_of(kept)
    found = cut_by_time(joined, options.query, kept, trials["rt"].to_numpy())
    if found is None:
        return trials
    cut_offs, cut = found
    if earlier.rt_range:  # the rows that an earlier query cut are gone
        low, high = earlier.rt_range
        return with_notes(trials, rt_range=CutOffs((max(low, cut_offs[0]), min(high, cut_offs[1]))))
    cut_offs.kept = trials
    if cut.any():
        # The query may have been there to keep out what cannot be read.
        with collecting_notices(show=False), contextlib.suppress(InputError):
            whole = trials_of(kept | cut)
            cut_offs.cut = rows_that_were_cut(trials, whole, cut[kept | cut], cut_offs)
    return with_notes(trials, rt_range=cut_offs)


def _with_earlier_choices(options: Options, earlier: Notes) -> Options:
    """A table that was read with `choices` keeps them, unless its responses are named anew."""
    if not earlier.choices or options.response != "response" or options.named or options.signed:
        return options
    exact_labels = options.exact_labels or "response" in earlier.case_matters
    return replace(options, choices=earlier.choices, exact_labels=exact_labels)


def _as_trials(
    joined: Joined, case_matters: Sequence[str], is_frame: bool, mixed_is_error: bool
) -> pd.DataFrame:
    frame = joined.frame
    rt = joined.rt
    response = joined.response or "response"
    earlier = joined.earlier
    options = joined.options
    for name in joined.untyped:
        if name not in (rt, response) and frame[name].dtype == "str":
            report_spoilt_numbers(frame[name], joined.locate)
    found = find_outcomes(joined, mixed_is_error)

    recoded = joined.response is None or not _same(frame[response], found.codes)
    if found.blank.any() and (not is_frame or recoded or not _same(frame[rt], found.seconds)):
        notify(
            f"{found.blank.sum():,} of {counted(len(frame), 'trial')} had no time or no response, "
            f"first at {joined.locate(frame.index[found.blank][0])}. They are kept as unanswered. "
            "Leave out rows that are not trials with query= (--query)."
        )
    # A copy joins the columns into a few blocks, without which pandas warns of a wide table.
    trials = _stored(frame.copy(), "rt", rt, found.seconds)
    trials = _stored(trials, "response", response, found.codes).reset_index(drop=True)
    if options.exact_labels:
        # Unlike `attrs`, a categorical dtype outlasts a merge, and Model takes it as it is.
        apart = [name for name in case_matters if name in trials and name != response]
        trials = with_columns(trials, {name: trials[name].astype("category") for name in apart})
    labels = found.labels
    if not labels and response == "response" and not recoded:
        labels = earlier.labels
        if not labels and is_frame and not earlier.checked:
            labels = recovered_labels(trials)
    sources = [name for name in (rt, response) if name in trials and name not in ("rt", "response")]
    notes = Notes(
        labels=labels,
        sources=tuple(sources) or earlier.sources,
        slow_times=slow_times(found.seconds),
        case_matters=tuple(case_matters),
        checked=True,
        choices=labels if options.choices else (),
        rt_range=earlier.rt_range,
    )
    if len(joined.tables) == 1:
        return notes.on(with_attrs(trials, joined.tables[0].frame.attrs))
    return notes.on(with_attrs(trials, {}))


def untouched_columns(frame: pd.DataFrame, response: str, earlier: Notes) -> set[str]:
    """A DataFrame's categorical columns, and those that earlier responses came from."""
    categorical = frame.columns[[isinstance(kind, pd.CategoricalDtype) for kind in frame.dtypes]]
    return {*categorical, "response_original", *earlier.sources} - {response}


def _selected(joined: Joined, query: str, other_tasks: list[str]) -> Mask:
    count = len(joined.frame)
    kept = select(bids.with_rows_for(other_tasks, joined.frame), query, joined.synonyms)[:count]
    if not kept.any():
        raise InputError(
            f'The query "{query}" keeps none of the {counted(count, "row")}. It works on the '
            "names, labels and units of the source, before any conversion."
        )
    notify(f"The query kept {kept.sum():,} of {counted(count, 'row')}.")
    return kept


def _retyped(kept: pd.DataFrame, untyped: list[str]) -> pd.DataFrame:
    """Instruction rows may have hidden that a column holds numbers, or whole ones."""
    for name in untyped:
        column = kept[name]
        kept[name] = typed(column) if column.dtype == "str" else whole_if_possible(column)
    return kept


def _same(column: pd.Series, values: np.ndarray) -> bool:
    """Whether a column says just what these numbers say."""
    given = numbers(column)
    return bool(((given == values) | (np.isnan(values) & is_blank(column))).all())


def _stored(frame: pd.DataFrame, name: str, source: str, values: np.ndarray) -> pd.DataFrame:
    """The table with `values` as the column `name`, and with nothing lost."""
    if folded(source) == name and name not in frame:
        frame = frame.rename(columns={source: name})
    if name in frame and not _same(frame[name], values):
        frame = frame.assign(**{free_name(f"{name}_original", list(frame.columns)): frame[name]})
    return frame.assign(**{name: values})
