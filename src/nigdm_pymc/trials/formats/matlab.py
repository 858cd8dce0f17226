"""The trials in a MATLAB file: in structs, cell arrays and matrices, nested to any depth."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError, counted, notify
from ..cells import whole_if_possible
from ..columns import free_name, matching, quoted
from ..levels import label
from ..limits import require_shape
from ..options import Options
from .header import positions
from .matlab_values import OBJECT, is_array, is_single, joined, variables
from .packing import File
from .table import NoTrials, Table, from_frame, numbered, read_chosen

_LOOSE = "(the vectors)"
_WIDE = 20  # a matrix with so many columns, and far fewer rows, has a column for each trial
_FEW_VALUES = 100  # in one cell. More are a recording, such as of gaze.
_FEW_COLUMNS = 10  # in a field with a row for each trial, such as the values of the options
_REPEATS = 4  # of each letter, on average, which no name has
_REMEDY = (
    "Only MATLAB can read an object such as a table, a string or a categorical. Write a table "
    "with writetable, or convert text with cellstr."
)

type Fields = Mapping[str, Any]


def read(file: File, options: Options) -> list[Table]:
    found = variables(file)
    loose = {name: one for name, one in found.items() if not isinstance(one, dict)}
    tables: dict[str, Fields] = {}
    for name, value in found.items():
        tables |= dict(_tables(name, value, {}, options))
    if _may_be_table(loose, options):
        tables[_LOOSE] = loose
    objects = [name for name, one in _dotted(found).items() if one is OBJECT]
    if any(map(options.found_in, tables.values())):
        # A matrix of times is a field of the trials, and no other table that was passed over.
        tables = {x: f for x, f in tables.items() if options.found_in(f) or "column_1" not in f}
    elif objects:
        problem = f"Cannot read {quoted(objects)} in the MATLAB file {file}. {_REMEDY}"
        if not tables:
            raise InputError(problem)
        notify(problem)
    table = partial(_table, options=options)
    return read_chosen(tables, list, table, options, f"the MATLAB file {file}", "variable")


def _tables(
    name: str, value: Any, around: Fields, options: Options
) -> Iterator[tuple[str, Fields]]:
    """All in a variable that could be a table. Each gets the fields of the structs around it."""
    is_struct = isinstance(value, dict)
    own = _dotted(value) if is_struct else _matrix_columns(value, options)
    fields = {free_name(key, own): one for key, one in around.items()} | own
    if _may_be_table(own, options):
        yield name, fields
    for key, inner in value.items() if is_struct else ():
        others = {
            other: one
            for other, one in fields.items()
            if other.partition(".")[0] != key and not matching(options.rt, [other])
        }
        yield from _tables(f"{name}.{key}", inner, others, options)


def _may_be_table(fields: Fields, options: Options) -> bool:
    """Whether it has several times, or two vectors of one length."""
    vectors = [one for name, one in fields.items() if is_array(one) and "." not in name]
    lengths = [len(one) for one in vectors if one.ndim == 1]
    has_times = any(is_array(fields[name]) for name in matching(options.rt, fields))
    return has_times or len(set(lengths)) < len(lengths)


def _dotted(struct: Fields) -> dict[str, Any]:
    """The fields at every depth, with names such as stimulus.side."""
    fields: dict[str, Any] = {}
    for name, value in struct.items():
        if isinstance(value, dict):
            fields |= {f"{name}.{key}": one for key, one in _dotted(value).items()}
        else:
            fields[name] = value
    return fields


def _matrix_columns(value: Any, options: Options) -> dict[str, Any]:
    """Those of a matrix, or of each in a cell array. A first row of text names them."""
    if not is_array(value):
        return {}
    if _is_nested(value):
        inner = joined([_matrix_columns(one, options) or None for one in value.flat], value.shape)
        if isinstance(inner, dict):
            return inner
    if value.ndim != 2:
        return {}
    if value.dtype == object and options.header and all(isinstance(x, str) for x in value[0]):
        return dict(zip(value[0], value[1:].T, strict=True))
    if value.shape[1] >= max(_WIDE, 3 * len(value)):
        return dict(zip(positions(len(value)), value.view(_Transposed), strict=True))
    return dict(zip(positions(value.shape[1]), value.T, strict=True))


class _Transposed(np.ndarray):
    """A row of a matrix, which is read as a column."""


def _is_nested(value: Any) -> bool:
    """Whether it is a cell array of arrays, as for people or blocks, and not one of trials."""
    if not is_array(value) or value.dtype != object:
        return False
    filled = [is_array(one) for one in value.flat if one is not None]
    return any(filled) and 2 * sum(filled) >= len(filled)


def _table(fields: Fields, source: str, options: Options) -> Table:
    if not (times := matching(options.rt, fields)):
        # No trial is needed for the error that lists the names to choose from.
        return Table(pd.DataFrame(columns=list(fields)), source)
    reader = _Reader(times[0], options.response, list(fields))
    parts = list(reader.parts(fields, {}))
    if not parts:
        raise NoTrials(f"{source}: '{times[0]}' holds no times")
    require_shape(sum(map(len, parts)), len(fields), source)
    frame = pd.concat(parts, ignore_index=True).fillna(dict.fromkeys(reader.places, 1))
    for name in frame.columns[frame.isna().all() & (frame.dtypes == "object")]:
        reader.left_out.setdefault(name, False)  # [] throughout, or a field of other elements
    frame = frame.drop(columns=list(reader.left_out))
    reader.report(source)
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
    places: dict[str, None] = field(default_factory=dict)  # the columns that it added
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
        self.transposed |= isinstance(times, _Transposed)
        fields = {name: _spread(one, shape) for name, one in fields.items()}
        is_nested = _is_nested(times)
        places = self._places(shape, outer) if is_nested or len(shape) > 1 else {}
        if not is_nested:
            fields = dict(pair for name in fields for pair in _split(name, fields, shape))
            columns = {name: self._column(name, one, shape) for name, one in fields.items()}
            yield pd.DataFrame(outer | places | columns, pd.RangeIndex(np.size(times)))
            return
        for count, reverse in enumerate(np.ndindex(shape[::-1])):
            inner = {
                name: one[reverse[::-1]] if np.shape(one) == shape else one
                for name, one in fields.items()
            }
            yield from self.parts(inner, outer | {name: x[count] for name, x in places.items()})

    def _places(self, shape: tuple[int, ...], outer: Fields) -> dict[str, np.ndarray]:
        """For each axis, every element's place on it. MATLAB counts from 1, down the columns."""
        axes = ["element"] if len(shape) == 1 else ["row", "column", *["page"] * (len(shape) - 2)]
        places: dict[str, np.ndarray] = {}
        for axis, indices in zip(axes, np.indices(shape), strict=True):
            places[free_name(axis, [*self.taken, *outer, *places])] = indices.ravel("F") + 1
        self.places |= dict.fromkeys(places)
        return places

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
        if is_single(value) or isinstance(value, np.generic):
            return value
        if is_array(value) and value.size <= few and all(map(is_single, value.tolist())):
            self.ragged[name] = None
            return str(value.tolist())
        self.left_out[name] = self.left_out.get(name, False) or value is OBJECT
        return None

    def report(self, source: str) -> None:
        if self.places:
            notify(
                f"In {source}, a trial's place in '{self.time}' is given by {quoted(self.places)}, "
                "from the outside in. One of these may be the subject or the block."
            )
        if self.empty:
            notify(f"Skipped {counted(self.empty, 'element')} with no '{self.time}' in {source}.")
        if self.transposed:
            notify(f"The matrix in {source} is wide, so its rows are column_1, column_2, …")
        if ragged := [name for name in self.ragged if name not in self.left_out]:
            notify(f"Some trials have several values in {quoted(ragged)}, which are kept as text.")
        if self.left_out:
            remedy = f" {_REMEDY}" if any(self.left_out.values()) else ""
            notify(
                f"Left out {quoted(self.left_out)} in {source}, for want of one number or text "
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
