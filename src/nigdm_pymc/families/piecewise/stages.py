"""The stages of some trials, and the columns in which those trials carry them.

A column `item` of the stages is the trials' column `item_by_stage`, whose cells are lists as JSON
text. So stages stay with their trial wherever it is selected, copied, predicted or saved.
"""

import functools
import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...support.arrays import Floats, Indices, Mask
from ...support.limits import Limit

STAGE = "stage"  # the column that counts them
SUFFIX = "_by_stage"
STAGES = Limit(5_000, "stages")  # in one trial
MOST_LABELS = 5  # in a column that says where someone looked, with gaps and blinks


def listed_names(columns: Iterable[Any]) -> list[str]:
    """The columns of the stages that a table with those columns carries."""
    return [name.removesuffix(SUFFIX) for name in map(str, columns) if name.endswith(SUFFIX)]


def without_lists(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=[name + SUFFIX for name in listed_names(table)])


def ranges(starts: Indices, counts: Indices) -> Indices:
    """So many numbers from each start on, one range after another."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def as_cells(column: Any) -> Any:
    """Each value as JSON, in an Arrow array."""
    if column.dtype == np.float64 and np.isfinite(column).all():
        return pa.array(np.asarray(column)).cast(pa.large_string())
    codes, values = pd.factorize(column)
    texts = [json.dumps(x, ensure_ascii=False, default=str) for x in values.tolist()]
    return pa.array([*texts, "null"], pa.large_string()).take(codes % (len(texts) + 1))


def as_lists(cells: Any, counts: Indices) -> Any:
    """A text for each trial, from so many of the cells."""
    lists = pa.LargeListArray.from_arrays(np.r_[0, np.cumsum(counts)], cells)
    opening, comma, closing, nothing = pa.array(["[", ", ", "]", ""], pa.large_string())
    texts = pc.binary_join_element_wise(opening, pc.binary_join(lists, comma), closing, nothing)
    return texts.to_numpy(zero_copy_only=False)


@dataclass(frozen=True, eq=False)
class Stages:
    rows: pd.DataFrame  # one for each stage, in the order of the trials and then of time
    counts: Indices  # for each trial

    @classmethod
    def of(cls, table: Any, levels: Mapping[str, Sequence[Any]] | None = None) -> Self:
        """Those that a table carries. `levels` has the order of each categorical column's."""
        columns = {}
        counts = np.empty(0, np.intp)
        for name in listed_names(table):
            lists = json.loads(f"[{','.join(table[name + SUFFIX].tolist())}]")
            counts = np.fromiter(map(len, lists), np.intp)
            column = pd.Series([*itertools.chain.from_iterable(lists)])
            if levels and name in levels:
                column = column.astype(pd.CategoricalDtype(pd.Index(levels[name])))
            columns[name] = column
        return cls(pd.DataFrame(columns), counts)

    def as_columns(self) -> dict[str, Any]:
        """The inverse of `of`."""
        return {
            f"{name}{SUFFIX}": as_lists(as_cells(x), self.counts) for name, x in self.rows.items()
        }

    @functools.cached_property
    def trial(self) -> Indices:
        """Of each stage."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @functools.cached_property
    def first(self) -> Indices:
        """Each trial's first stage."""
        return np.cumsum(self.counts) - self.counts

    @property
    def last(self) -> Indices:
        return self.first + self.counts - 1

    @property
    def number(self) -> Indices:
        """Of each stage within its trial, from 1."""
        return np.arange(len(self.trial)) - self.first[self.trial] + 1

    @property
    def is_last(self) -> Mask:
        return self.number == self.counts[self.trial]

    def take(self, trials: Indices) -> Self:
        rows = self.rows.iloc[ranges(self.first[trials], self.counts[trials])]
        return type(self)(rows.reset_index(drop=True), self.counts[trials])

    def sums(self, values: Any) -> Floats:
        """For each trial."""
        return np.bincount(self.trial, values, len(self.counts)).astype(float)

    def onsets(self, duration: str) -> Floats:
        closed: Floats = np.where(self.is_last, 0.0, self.rows[duration])
        return pd.Series(closed).groupby(self.trial).cumsum().to_numpy(np.float64) - closed

    def until(self, onsets: Floats, ends: Floats) -> Indices:
        """How many of each trial's stages begin before its end. The first always does."""
        return np.maximum(self.sums(onsets < ends[self.trial]).astype(np.intp), 1)
