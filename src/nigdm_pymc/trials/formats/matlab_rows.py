"""The fields of a MATLAB struct as rows of trials, down through any people and blocks."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...support.columns import free_name, matching, quoted
from ...support.errors import counted, notify
from ...support.levels import label
from ..cell_values import whole_if_possible
from ..file_sizes import require_shape
from ..read_options import Options
from .matlab_values import OBJECT, OBJECT_REMEDY, is_array
from .table import NoTrials, Table, from_frame, numbered

type Fields = Mapping[str, Any]

_FEW_VALUES = 100  # in one cell. More are a recording, such as of gaze.
_FEW_COLUMNS = 10  # in a field with a row for each trial, such as the values of the options
_LONGEST_SETTING = 1000  # characters. Experiments save their own script, which no trial needs.
_REPEATS = 4  # of each letter, on average, which no name has


class Transposed(np.ndarray):
    """A row of a matrix, which is read as a column."""


def is_nested(value: Any) -> bool:
    """Whether it is a cell array of arrays, as for people or blocks, and not one of trials."""
    if not is_array(value) or value.dtype != object:
        return False
    filled = [is_array(one) for one in value.flat if one is not None]
    return any(filled) and 2 * sum(filled) >= len(filled)


def as_table(fields: Fields, source: str, options: Options) -> Table:
    times = matching(options.rt, fields)
    if not times:
        # No trial is needed for the error that lists the names to choose from.
        return Table(pd.DataFrame(columns=list(fields)), source)
    reader = _Reader(times[0], options.response, list(fields), source)
    parts = list(reader.parts(fields, {}))
    if not parts:
        raise NoTrials(f"{source}: '{times[0]}' holds no times")
    frame = pd.concat(parts, ignore_index=True).fillna(dict.fromkeys(reader.added, 1))
    for name in frame.columns[frame.isna().all() & (frame.dtypes == "object")]:
        reader.left_out.setdefault(name, False)  # [] throughout, or a field of other elements
    frame = frame.drop(columns=list(reader.left_out))
    reader.report()
    frame = pd.DataFrame({name: _with_one_type(column) for name, column in frame.items()})
    return from_frame(numbered(frame), options.needed, source)


def _with_one_type(column: pd.Series) -> pd.Series:
    """Numbers that share a column with text become text."""
    if column.dtype != object:
        return whole_if_possible(column)
    if any(isinstance(value, str) for value in column):
        return column.map(label, na_action="ignore").astype("str")
    return whole_if_possible(column.astype(float))


@dataclass
class _Reader:
    """Follows the times down through the cell arrays, and keeps what the user must be told."""

    time: str
    response: str
    taken: list[str]
    source: str
    rows: int = 0
    added: dict[str, None] = field(default_factory=dict)  # the columns of indices
    left_out: dict[str, bool] = field(default_factory=dict)  # and whether each is an object
    ragged: dict[str, None] = field(default_factory=dict)
    empty: int = 0
    transposed: bool = False

    def parts(self, fields: Fields, outer: dict[str, Any]) -> Iterator[pd.DataFrame]:
        """`outer` says where these fields are among the people, blocks and so on."""
        times = fields[self.time]
        if not is_array(times) and not isinstance(times, int | float):
            self.empty += 1
            return
        shape = np.shape(times)
        if isinstance(times, Transposed):
            self.transposed = True
        fields = {name: _spread(one, shape) for name, one in fields.items()}
        if not is_nested(times):
            yield self._trials(fields, shape, outer)
            return
        require_shape(self.rows, len(fields), self.source)
        indices = self._indices(shape, outer)
        for count, backwards in enumerate(np.ndindex(shape[::-1])):  # down the columns
            element = backwards[::-1]
            inner = {
                name: one[element] if np.shape(one) == shape else one
                for name, one in fields.items()
            }
            where = {name: index[count] for name, index in indices.items()}
            yield from self.parts(inner, outer | where)

    def _trials(
        self, fields: Fields, shape: tuple[int, ...], outer: dict[str, Any]
    ) -> pd.DataFrame:
        """The rows of fields whose times are an array of this shape."""
        count = math.prod(shape)
        self.rows += count
        require_shape(self.rows, len(fields), self.source)
        indices = self._indices(shape, outer) if len(shape) > 1 else {}
        columns = {}
        for field_name in fields:
            for name, value in _split(field_name, fields, shape):
                columns[name] = self._column(name, value, shape)
        return pd.DataFrame(outer | indices | columns, pd.RangeIndex(count))

    def _indices(self, shape: tuple[int, ...], outer: Fields) -> dict[str, np.ndarray]:
        """For each axis, every element's index on it. MATLAB counts from 1, down the columns."""
        axes = ["element"] if len(shape) == 1 else ["row", "column", *["page"] * (len(shape) - 2)]
        columns: dict[str, np.ndarray] = {}
        for axis, indices in zip(axes, np.indices(shape), strict=True):
            columns[free_name(axis, [*self.taken, *outer, *columns])] = indices.ravel("F") + 1
        self.added |= dict.fromkeys(columns)
        return columns

    def _column(self, name: str, value: Any, shape: tuple[int, ...]) -> Any:
        """One value for each trial, or one for them all."""
        if isinstance(value, str) and (len(value),) == shape:  # a name, or a char for each trial
            repeats = len(value) >= _REPEATS * len(set(value))
            return list(value) if repeats or matching(self.response, [name]) else value
        if not is_array(value) or value.shape != shape:
            return self._cell(name, value, few=0 if shape else _FEW_VALUES)
        values = np.asarray(value).ravel("F")
        if values.dtype == object:
            return pd.Series([self._cell(name, one, _FEW_VALUES) for one in values])
        if values.dtype.kind == "U":  # the rows of a char matrix are padded with spaces
            return pd.Series(values, dtype="str").str.replace(r"(\S) +$", r"\1", regex=True)
        # MATLAB stores whole numbers in the smallest type that holds them, and 0 may be −0.
        return values + 0.0 if values.dtype.kind == "f" else values.astype(np.int64)

    def _cell(self, name: str, value: Any, few: int) -> Any:
        if value is None or (np.isscalar(value) and len(str(value)) <= _LONGEST_SETTING):
            return value
        if is_array(value) and value.size <= few and all(map(np.isscalar, value.tolist())):
            self.ragged[name] = None
            return str(value.tolist())
        self.left_out[name] = self.left_out.get(name, False) or value is OBJECT
        return None

    def report(self) -> None:
        source = self.source
        if self.added:
            notify(
                f"In {source}, a trial's place in '{self.time}' is given by {quoted(self.added)}, "
                "from the outside in. One of these may be the subject or the block."
            )
        if self.empty:
            notify(f"Skipped {counted(self.empty, 'element')} with no '{self.time}' in {source}.")
        if self.transposed:
            notify(f"The matrix in {source} is wide, so its rows are column_1, column_2, …")
        if ragged := [name for name in self.ragged if name not in self.left_out]:
            notify(f"Some trials have several values in {quoted(ragged)}, which are kept as text.")
        if self.left_out:
            remedy = f" {OBJECT_REMEDY}" if any(self.left_out.values()) else ""
            notify(
                f"Left out {quoted(self.left_out)} in {source}, for want of one number or label "
                f"for each trial.{remedy}"
            )


def _split(name: str, fields: Fields, shape: tuple[int, ...]) -> list[tuple[str, Any]]:
    """A matrix with a row for each trial gives name_1, name_2 and so on, as MATLAB's splitvars."""
    value = fields[name]
    if not (is_array(value) and value.ndim == 2 and value.shape[:1] == shape):
        return [(name, value)]
    columns = [(free_name(f"{name}_{k}", fields), one) for k, one in enumerate(value.T, 1)]
    return columns if len(columns) <= _FEW_COLUMNS else [(name, value)]


def _spread(value: Any, shape: tuple[int, ...]) -> Any:
    """A vector with a value for each row of a matrix, or for each column, as a whole matrix."""
    if is_array(value) and value.ndim == 1 and len(shape) == 2 and shape.count(len(value)) == 1:
        return np.broadcast_to(value[:, None] if len(value) == shape[0] else value, shape)
    return value
