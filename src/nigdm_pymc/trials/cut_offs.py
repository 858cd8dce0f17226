"""A query on the time is a cut-off, and a model must allow for the trials that it removed."""

import math
from typing import Any, Self

import numpy as np
import pandas as pd

from ..arrays import Floats, Mask
from ..errors import collecting_notices, notify
from .cells import numbers
from .columns import outcome_columns
from .query import select

_FAR = 1e9  # times the slowest or the fastest time, where no cut-off can lie
_PROBES, _ROUNDS, _DIGITS = 200, 6, 9
_SAME = 1e-8


class CutOffs(tuple[float, float]):
    """The shortest and the longest time in seconds, as `attrs["rt_range"]` holds them.

    While the table is still the one that was `kept`, a model also gets the rows that were `cut`.
    Being a tuple, it survives whatever pandas does with `attrs`, if need be without those rows.
    """

    kept: pd.DataFrame | None = None
    cut: pd.DataFrame | None = None

    def __deepcopy__(self, _: Any) -> Self:  # pandas copies `attrs` at every step
        return self


def _kept_at(row: pd.DataFrame, rt: str, query: str, times: Floats) -> Mask:
    """Whether the query would keep one row, if it had each of those times."""
    return select(row.iloc[np.zeros(len(times), dtype=np.intp)].assign(**{rt: times}), query)


def _edge(row: pd.DataFrame, rt: str, query: str, inside: float, outside: float) -> float | None:
    """Where, between two times, the query begins to remove the row."""
    for _ in range(_ROUNDS):
        times = np.geomspace(inside, outside, _PROBES)
        if (kept := _kept_at(row, rt, query, times)).all() or not kept[0]:
            return None
        inside, outside = times[kept.argmin() - 1 : kept.argmin() + 1]
    return float(f"{abs(inside):.{_DIGITS}g}")


def cut_by_time(
    frame: pd.DataFrame, rt: str, query: str, kept: Mask, seconds: Floats
) -> tuple[CutOffs, Mask] | None:
    """The query's cut-offs, and the rows that only their time removed. `seconds` are the kept's.

    A query can be written in many ways, so it is not read, but tried on other times.
    """
    given = numbers(frame[rt])
    if not (timed := np.flatnonzero(np.isfinite(seconds) & np.isfinite(given[kept]))).size:
        return None
    units = seconds[timed] / np.abs(given[kept][timed])
    usual = float(np.quantile(given[kept][timed], 0.5, method="higher"))
    with collecting_notices(show=False):
        cut = select(frame.assign(**{rt: usual}), query) & ~kept
        if not cut.any():
            return None
        row = frame[cut].head(1)
        low, high = (_edge(row, rt, query, usual, usual * x) for x in (1 / _FAR, _FAR))
    if low is None and high is None:  # it removes only codes, or rows with no time
        return None
    low, high, sizes = low or 0.0, high or math.inf, np.abs(given)
    outside = (sizes < low * (1 - _SAME)) | (sizes > high * (1 + _SAME))
    is_one_unit = np.allclose(units, units[0])
    if not is_one_unit or outside[kept][timed].any():
        notify(
            f"The query cuts '{rt}' at different times in different rows. A model cannot allow for "
            "that, and its estimates will be biased. Leave the time out of the query, and give the "
            "model rt_range= (--rt-range), or a column of upper limits as deadline= (--deadline)."
        )
        return None
    ends = (float(f"{x * units[0]:.{_DIGITS}g}") for x in (low, high))
    return CutOffs(ends), cut


def rows_that_were_cut(
    trials: pd.DataFrame, whole: pd.DataFrame, was_cut: Mask, cut_offs: CutOffs
) -> pd.DataFrame | None:
    """The rows of `whole` that were cut, if it reads the other rows as `trials` does."""
    if not {*trials} <= {*whole} or trials.attrs.get("labels") != whole.attrs.get("labels"):
        return None
    design, outcomes = trials.columns.difference(outcome_columns(trials)), ["rt", "response"]
    same_kinds = all(
        trials[x].dtype == whole[x].dtype or {trials[x].dtype.kind, whole[x].dtype.kind} <= {*"iuf"}
        for x in design
    )
    same = whole.loc[~was_cut, outcomes].reset_index(drop=True).equals(trials[outcomes])
    if not (same and same_kinds):
        return None
    cut, (low, high) = whole.loc[was_cut, trials.columns], cut_offs
    # A row of instructions has no time either, but it lacks most of what a trial has.
    filled = design[trials[design].notna().all()]
    cut = cut[2 * cut[filled].notna().sum(axis=1) >= len(filled)]
    # What the query removed at a cut-off itself, such as a timeout, lies beyond it.
    cut = cut[~cut["rt"].between(low, high, inclusive="left")]
    at_end = cut["rt"] == high
    return cut.assign(rt=cut["rt"].mask(at_end), response=cut["response"].mask(at_end, 0))


def before_the_cut(table: pd.DataFrame) -> tuple[pd.DataFrame, tuple[float, float] | None]:
    """The table with any rows that a query cut put back at its end, and that query's cut-offs."""
    cut_offs = table.attrs.get("rt_range")
    table = table.copy(deep=False)
    table.attrs.pop("rt_range", None)
    if cut_offs is None or "rt" not in table:
        return table, None
    low, high = cut_offs
    if (table["rt"] < low * (1 - _SAME)).any() or (table["rt"] > high * (1 + _SAME)).any():
        return table, None  # these are other times by now
    notify(
        f"The query kept only times from {low:g} to {high:g} s, so that is the model's rt_range."
    )
    if getattr(cut_offs, "cut", None) is not None and table.equals(cut_offs.kept):
        attrs, table = table.attrs, pd.concat([table, cut_offs.cut], ignore_index=True)
        table.attrs = attrs
    return table, (low, high)
