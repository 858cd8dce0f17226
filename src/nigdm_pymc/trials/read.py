"""`read_trials`: from files or a DataFrame to a checked table of trials."""

from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..errors import InputError, counted, notify
from .cells import is_blank, numbers, report_spoilt_numbers, typed, whole_if_possible
from .columns import folded, free_name
from .formats import Table
from .labels import tidy_labels
from .query import select
from .responses import Label, code_responses
from .sources import Source, join, locate, read_tables
from .times import checked_times, in_seconds, known_as_seconds, slow_times


def read_trials(
    source: Source,
    *,
    rt: str = "rt",
    response: str = "response",
    upper: Label | None = None,
    lower: Label | None = None,
    rt_unit: Literal["s", "ms"] | None = None,
    query: str | None = None,
) -> pd.DataFrame:
    """Read and check a table with one row for each trial.

    Parameters
    ----------
    source
        A DataFrame, a file, a folder, a pattern such as `"data/*.csv"`, or a list of paths.
        Several files add the column `file`.
    rt, response
        The columns that hold the response time and the response.
    upper, lower
        The responses at the two boundaries. One is enough, and neither is needed for the codings
        {0, 1}, {−1, 1} and true or false.
    rt_unit
        `"s"` or `"ms"`. Without it, each file is judged by its median.
    query
        A condition on the source's own names and units, such as `"block != 'practice'"`.

    Returns
    -------
    A new DataFrame with `rt` in seconds, `response` as ±1, and every other column. An unanswered
    trial has `rt` NaN and `response` 0. A column that had to change is kept as `rt_original` or
    `response_original`. If the responses had labels, `attrs["labels"]` is (lower, upper).
    """
    if rt_unit not in (None, "s", "ms"):
        raise InputError(f'rt_unit= (--rt-unit) must be "s" or "ms", not {rt_unit!r}.')
    tables = read_tables(source, (rt, response))
    earlier = tables[0].frame.attrs if len(tables) == 1 else {}
    frame, rt, response, untyped = join(tables, rt, response)
    frame, case_matters = tidy_labels(frame, response, earlier.get("case_matters", ()))
    if query is not None:
        frame = _kept(frame, query, untyped)

    where = partial(locate, tables)
    for name in untyped:
        if name not in (rt, response) and frame[name].dtype == "str":
            report_spoilt_numbers(frame[name], where)
    # "." and "-" are keys that people press, and any word that the user names is a response.
    named = [".", "-", *(folded(label) for label in (upper, lower) if label is not None)]
    answered = ~(is_blank(frame[rt]) | is_blank(frame[response], keep=named))
    column = frame[rt][answered]
    if column.dtype.kind == "m":
        column, rt_unit = column.dt.total_seconds(), "s"
    times = checked_times(column, where)
    if rt_unit is None and known_as_seconds(times, earlier.get("slow_times")):
        rt_unit = "s"
    seconds, signs = np.full(len(frame), np.nan), np.zeros(len(frame), dtype=np.int64)
    signs[answered], labels = code_responses(frame[response][answered], upper, lower, where)
    seconds[answered] = in_seconds(times, rt_unit, _parts(tables, column.index), rt)

    recoded = not _same(frame[response], signs)
    if not answered.all() and not (
        isinstance(source, pd.DataFrame) and not recoded and _same(frame[rt], seconds)
    ):
        notify(
            f"{(~answered).sum():,} of {counted(len(frame), 'trial')} had no time or no response, "
            f"first at {where(frame.index[~answered][0])}. They are kept as unanswered. Leave out "
            "rows that are not trials with query= (--query)."
        )
    if labels is None and response == "response" and not recoded and "labels" in earlier:
        labels = tuple(earlier["labels"])
    trials = _stored(_stored(frame, "rt", rt, seconds), "response", response, signs)
    trials = trials.reset_index(drop=True)
    # `sources` keeps observed columns from passing for predictors, or for predictions.
    sources = [x for x in (rt, response) if x in trials and x not in ("rt", "response")]
    # The last two let a second reading accept, in silence, what this one has settled.
    notes: dict[str, Any] = {"labels": labels, "sources": sources or earlier.get("sources")}
    notes |= {"slow_times": slow_times(seconds), "case_matters": case_matters}
    trials.attrs = {key: value for key, value in earlier.items() if key not in notes}
    trials.attrs |= {key: value for key, value in notes.items() if value}
    return trials


def _kept(frame: pd.DataFrame, query: str, untyped: list[str]) -> pd.DataFrame:
    kept = frame[select(frame, query)]
    if kept.empty:
        raise InputError(
            f'The query "{query}" keeps none of the {counted(len(frame), "row")}. It works on the '
            "names, labels and units of the source, before any conversion."
        )
    notify(f"The query kept {len(kept):,} of {counted(len(frame), 'row')}.")
    # Instruction rows may have hidden that a column holds numbers, or whole ones.
    for name in untyped:
        kept[name] = (typed if kept[name].dtype == "str" else whole_if_possible)(kept[name])
    return kept


def _parts(tables: list[Table], positions: pd.Index) -> dict[str, slice]:
    """For each source, the stretch of `positions`, rows of the joined table, that came from it."""
    edges = np.searchsorted(positions, np.cumsum([0, *(len(table.frame) for table in tables)]))
    return {table.source: slice(*edges[i : i + 2]) for i, table in enumerate(tables)}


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
