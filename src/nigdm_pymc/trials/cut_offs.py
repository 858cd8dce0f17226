"""A query on the time is a cut-off, and a model must allow for the trials that it removed."""

import math
from collections.abc import Collection
from typing import Any, Self

import numpy as np
import pandas as pd

from ..support.arrays import Floats, Mask
from ..support.errors import collecting_notices, counted, notify
from .cell_values import numbers
from .joining import Joined
from .notes import Notes, with_notes
from .query import select
from .times import negative_codes
from .trials import Trials, outcome_of

_FAR = 1e9  # times the slowest or the fastest time, where no cut-off can lie
_PROBES = 200
_ROUNDS = 6
_DIGITS = 9
_SAME = 1e-8


class CutOffs(tuple[float, float]):
    """`attrs["rt_range"]`: the shortest and the longest time in seconds that a table can hold.

    If a query removed unanswered trials, time may have run out on them, so the range ends at the
    slowest response. While the table is still the one that was `kept`, a model gets the rows that
    were `cut` too, and the range that was `asked` for. Being a tuple, this survives whatever pandas
    does with `attrs`, if need be without those.
    """

    asked: tuple[float, float]
    kept: pd.DataFrame | None = None
    cut: pd.DataFrame | None = None

    def __deepcopy__(self, _: Any) -> Self:  # pandas copies `attrs` at every step
        return self

    def can_restore(self, table: pd.DataFrame) -> bool:
        """Whether the rows that were cut are known, and still belong with this table."""
        return self.cut is not None and self.kept is not None and table.equals(self.kept)


def _kept_at(row: pd.DataFrame, joined: Joined, query: str, times: Floats) -> Mask:
    """Whether the query would keep one row, if it had each of those times."""
    rows = row.iloc[np.zeros(len(times), dtype=np.intp)].assign(**{joined.rt: times})
    return select(rows, query, joined.synonyms)


def _edge(
    row: pd.DataFrame, joined: Joined, query: str, inside: float, outside: float
) -> float | None:
    """Where, between two times, the query begins to remove the row."""
    for _ in range(_ROUNDS):
        times = np.geomspace(inside, outside, _PROBES)
        kept = _kept_at(row, joined, query, times)
        if kept.all() or not kept[0]:
            return None
        first_removed = kept.argmin()
        inside = times[first_removed - 1]
        outside = times[first_removed]
    return _rounded(abs(inside))


def _rounded(time: float) -> float:
    return float(f"{time:.{_DIGITS}g}")


def _look_like_trials(frame: pd.DataFrame, kept: Mask, outcomes: Collection[str | None]) -> Mask:
    """A row of instructions has no time either, but it lacks most of what the kept rows have."""
    filled = frame.drop(columns=[name for name in outcomes if name]).notna()
    filled = filled.loc[:, filled[kept].all()]
    return (2 * filled.sum(axis=1) >= filled.shape[1]).to_numpy()


def _too_early(times: Floats) -> Mask:
    """The negative times that are no code for a timeout, and so say nothing of slow trials."""
    return (times < 0) & ~np.isin(times, negative_codes(times))


def cut_by_time(
    joined: Joined, query: str, kept: Mask, seconds: Floats
) -> tuple[CutOffs, Mask] | None:
    """The query's cut-offs, and the trials that only their time removed. `seconds` are the kept's.

    A query can be written in many ways, so it is not read, but tried on other times.
    """
    frame = joined.frame
    rt = joined.rt
    given = numbers(frame[rt])
    timed = np.isfinite(seconds) & np.isfinite(given[kept])
    if not timed.any():
        return None
    units = seconds[timed] / np.abs(given[kept][timed])
    usual = float(np.quantile(given[kept][timed], 0.5, method="higher"))
    with collecting_notices(show=False):
        cut = select(frame.assign(**{rt: usual}), query, joined.synonyms) & ~kept
        if cut.any():
            cut &= _look_like_trials(frame, kept, (rt, joined.response))
        if not cut.any():
            return None
        row = frame[cut].head(1)
        low = _edge(row, joined, query, usual, usual / _FAR)
        high = _edge(row, joined, query, usual, usual * _FAR)
    slowest = float(seconds[timed].max())
    early = np.zeros(cut.sum(), dtype=bool) if joined.options.signed else _too_early(given[cut])
    if low is None and high is None:  # it removes only codes, or rows with no time
        return None if early.all() else (CutOffs((0.0, slowest)), np.zeros_like(cut))
    low = low or 0.0
    high = high or math.inf
    sizes = np.abs(given)
    outside = (sizes < low * (1 - _SAME)) | (sizes > high * (1 + _SAME))
    if not np.allclose(units, units[0]) or outside[kept][timed].any():
        notify(
            f"The query cuts '{rt}' at different times in different rows. A model cannot allow for "
            "that, and its estimates will be biased. Leave the time out of the query, and give the "
            "model rt_range= (--rt-range), or a column of upper limits as deadline= (--deadline)."
        )
        return None
    low = _rounded(low * units[0])
    high = _rounded(high * units[0])
    removed = sizes[cut] if joined.options.signed else given[cut]
    had_no_time = ~(removed > 0) & ~early
    cut_offs = CutOffs((low, slowest if had_no_time.any() else high))
    cut_offs.asked = (low, high)
    return cut_offs, cut


def rows_that_were_cut(
    trials: pd.DataFrame, whole: pd.DataFrame, was_cut: Mask, cut_offs: CutOffs
) -> pd.DataFrame | None:
    """The rows of `whole` that were cut, if it reads the other rows as `trials` does."""
    if not {*trials} <= {*whole} or Notes.of(trials).labels != Notes.of(whole).labels:
        return None
    design = trials.columns.difference(outcome_of(trials).columns_in(trials))
    outcomes = ["rt", "response"]
    same_kinds = all(_same_kind(trials[name], whole[name]) for name in design)
    same = whole.loc[~was_cut, outcomes].reset_index(drop=True).equals(trials[outcomes])
    if not (same and same_kinds):
        return None
    cut = whole.loc[was_cut, trials.columns]
    low, high = cut_offs.asked
    # What the query removed at a cut-off itself, such as a timeout, lies beyond it.
    cut = cut[~cut["rt"].between(low, high, inclusive="left")]
    at_end = cut["rt"] == high
    return cut.assign(rt=cut["rt"].mask(at_end), response=cut["response"].mask(at_end, 0))


def _same_kind(first: pd.Series, second: pd.Series) -> bool:
    are_numbers = first.dtype.kind in "iuf" and second.dtype.kind in "iuf"
    return are_numbers or first.dtype == second.dtype


def _in_words(low: float, high: float) -> str:
    return f"from {low:g} to {high:g} s" if high < math.inf else f"from {low:g} s on"


def before_the_cut(trials: Trials) -> tuple[Trials, tuple[float, float] | None]:
    """The trials with any that a query cut put back at their end, and that query's cut-offs."""
    table = trials.frame()
    cut_offs = Notes.of(table).rt_range
    table = with_notes(table, rt_range=None)
    trials = Trials.of(table)
    if cut_offs is None or trials.is_design:
        return trials, None
    low, high = cut_offs
    if (table["rt"] < low * (1 - _SAME)).any() or (table["rt"] > high * (1 + _SAME)).any():
        return trials, None  # these are other times by now
    if not (isinstance(cut_offs, CutOffs) and cut_offs.can_restore(table)):
        notify(
            f"The query removed trials by their time, so the model describes only times "
            f"{_in_words(low, high)}. That is its rt_range."
        )
        return trials, (low, high)
    whole = pd.concat([table, cut_offs.cut], ignore_index=True)
    notify(
        f"The query kept only times {_in_words(*cut_offs.asked)}, so that is the model's rt_range, "
        f"and it takes back the {counted(len(whole) - len(table), 'trial')} that the query removed."
    )
    return trials.with_table(whole), cut_offs.asked
