"""MATLAB's .mat files: structs of vectors, arrays of structs, matrices and cell arrays."""

import struct
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pandas as pd

from ...errors import InputError, notify
from ..cells import whole_if_possible
from ..columns import free_name, matching, quoted
from ..limits import Size, require_bytes, require_shape
from ..options import Options
from .header import positions
from .packing import File, parsing
from .table import Table, chosen_table, from_frame, numbered

MOST_BYTES = 300_000_000
_HEADER, _COMPRESSED = 128, 15  # from MathWorks' "MAT-File Format"
_WIDE = 20  # a matrix with so many columns, and far fewer rows, has a column for each trial
_LOOSE = "(the vectors)"


@dataclass(frozen=True)
class _Part:
    """Columns of one length, values that hold for all their rows, and the fields of other sizes."""

    rows: int
    columns: dict[str, Any]
    settings: dict[str, Any]
    left_out: tuple[str, ...] = ()
    transposed: bool = False


def measure(file: File) -> Size:
    from scipy.io.matlab import matfile_version

    size = 0
    for block in file.blocks():
        require_bytes(size := size + len(block), str(file), MOST_BYTES)
    with parsing(file, "a MATLAB file"), file.open() as stream:
        version = matfile_version(stream)[0]
        if version == 2:
            raise InputError(
                f"{file} is a MATLAB file of version 7.3, which cannot be read. In MATLAB, load "
                "it and save it again with save(name, '-v7'), or write a table with writetable."
            )
        size = sum(_variable_sizes(stream)) if version == 1 else size
    require_bytes(size, f"{file}, unpacked", MOST_BYTES)
    return Size(size)


def _variable_sizes(stream: IO[bytes]) -> Iterator[int]:
    """Each variable begins with its type and its length, and so does a compressed one inside."""
    stream.seek(_HEADER - 2)
    tag = struct.Struct("<II" if stream.read(2) == b"IM" else ">II")
    while len(start := stream.read(tag.size)) == tag.size:
        kind, length = tag.unpack(start)
        end = stream.tell() + length
        if kind == _COMPRESSED:
            length = tag.unpack(zlib.decompressobj().decompress(stream.read(1024), tag.size))[1]
        yield length
        stream.seek(end)


def read(file: File, options: Options) -> Table:
    from scipy.io import loadmat
    from scipy.io.matlab import MatlabOpaque

    with parsing(file, "a MATLAB file"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about variables that hold no trials, such as functions
        loaded = loadmat(file.seekable(), simplify_cells=True)
    variables = {name: value for name, value in loaded.items() if not name.startswith("__")}
    tables = dict(pair for name, one in variables.items() for pair in _tables(name, one, options))
    if (loose := _struct(variables, options)) and len(loose.columns) > 1:
        tables[_LOOSE] = [loose]
    holds_trials = any(options.found_in(_names(parts)) for parts in tables.values())
    if not holds_trials and any(isinstance(one, MatlabOpaque) for one in variables.values()):
        raise InputError(
            f"The MATLAB file {file} holds an object, such as a table, that only MATLAB can read. "
            "Write it with writetable, or save table2struct of it."
            + (f" What can be read is {quoted(tables)}." if tables else "")
        )
    parts = chosen_table(tables, _names, options, f"the MATLAB file {file}", "variable")
    require_shape(sum(part.rows for part in parts), len(_names(parts)), str(file))
    if left_out := dict.fromkeys(name for part in parts for name in part.left_out):
        notify(f"Left out {quoted(left_out)} in {file}, for want of one value for each trial.")
    if any(part.transposed for part in parts):
        notify(f"The matrix in {file} is wide, so its rows were read as column_1, column_2, …")
    return from_frame(numbered(_frame(parts)), options.needed, str(file))


def _names(parts: list[_Part]) -> list[str]:
    return list(dict.fromkeys(name for part in parts for name in part.columns | part.settings))


def _tables(name: str, value: Any, options: Options) -> Iterator[tuple[str, list[_Part]]]:
    """Everything in a variable that could be a table, named as MATLAB would reach it."""
    if isinstance(value, dict):
        if part := _struct(value, options):
            yield name, [part]
        for field, inner in value.items():
            yield from _tables(f"{name}.{field}", inner, options)
    elif isinstance(value, list | np.ndarray) and (records := _records(value)):
        yield name, _struct_array(records, options)
    elif _is_array(value) and value.ndim == 2:
        yield name, [_matrix(value, options)]


def _records(array: list[Any] | np.ndarray) -> list[dict[str, Any]]:
    """The structs of an array. SciPy turns only those of a vector into dicts."""
    if isinstance(array, list):
        return [one for one in array if isinstance(one, dict)]
    if array.dtype != object or not all(hasattr(one, "_fieldnames") for one in array.flat):
        return []
    return [{field: getattr(one, field) for field in one._fieldnames} for one in array.flat]


def _is_array(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in "biufUO" and value.size > 1


def _is_single(value: Any) -> bool:
    return isinstance(value, str | int | float | np.number)


def _cell(value: Any) -> Any:
    """A number or a text. MATLAB's [] is no value, and neither is anything larger."""
    return value if _is_single(value) else None


def _struct(fields: Mapping[str, Any], options: Options) -> _Part | None:
    """The fields that have the shape of the times, or else the most common length."""
    arrays = {name: value for name, value in fields.items() if _is_array(value)}
    shapes = [arrays[name].shape for name in matching(options.rt, arrays)]
    lengths = Counter(array.shape for array in arrays.values() if array.ndim == 1)
    if not shapes and max(lengths.values(), default=0) < 2:
        return None
    shape = shapes[0] if shapes else lengths.most_common(1)[0][0]
    rows = int(np.prod(shape))
    columns = {name: array.ravel() for name, array in arrays.items() if array.shape == shape}
    for name in matching(options.response, fields):
        if isinstance(fields[name], str) and len(fields[name]) == rows:  # a char for each key
            columns[name] = np.array(list(fields[name]))
    settings = {name: one for name, one in fields.items() if _is_single(one)}
    settings = {name: one for name, one in settings.items() if name not in columns}
    left_out = tuple(name for name in fields if name not in columns and name not in settings)
    return _Part(rows, columns, settings, left_out)


def _struct_array(records: list[dict[str, Any]], options: Options) -> list[_Part]:
    """One struct for each trial, or one with vectors for each subject or block."""
    names = list(dict.fromkeys(name for record in records for name in record))
    times = matching(options.rt, names)
    if not any(_is_array(record.get(time)) for record in records for time in times):
        columns = {name: [_cell(record.get(name)) for record in records] for name in names}
        larger = tuple(name for name in names if any(_is_array(one.get(name)) for one in records))
        return [_Part(len(records), columns, {}, larger)]
    parts, element = [], free_name("element", names)
    for place, record in enumerate(records, 1):
        fields = {**record, element: place}
        if _is_array(record.get(times[0])) and (part := _struct(fields, options)):
            parts.append(part)
        elif _is_single(record.get(times[0])):  # a vector of one trial is loaded as a number
            parts.append(_Part(1, {name: [_cell(one)] for name, one in fields.items()}, {}))
    return parts


def _matrix(matrix: np.ndarray, options: Options) -> _Part:
    """Columns by position, unless the first row of a cell array names them."""
    if matrix.dtype == object and options.header and all(isinstance(x, str) for x in matrix[0]):
        return _Part(len(matrix) - 1, dict(zip(matrix[0], matrix[1:].T, strict=True)), {})
    transposed = matrix.shape[1] >= max(_WIDE, 3 * len(matrix))
    columns = matrix if transposed else matrix.T
    named = dict(zip(positions(len(columns)), columns, strict=True))
    return _Part(columns.shape[1], named, {}, transposed=transposed)


def _frame(parts: list[_Part]) -> pd.DataFrame:
    frames = [
        pd.DataFrame({name: _column(one) for name, one in part.columns.items()} | part.settings)
        for part in parts
    ]
    frame = pd.concat(frames, ignore_index=True)
    return pd.DataFrame({name: whole_if_possible(frame[name]) for name in frame})


def _column(values: Any) -> pd.Series:
    if isinstance(values, list) or values.dtype == object:
        return pd.Series([_cell(value) for value in values])
    if values.dtype.kind == "U":  # the rows of a char matrix are padded with spaces
        return pd.Series(values, dtype="str").str.replace(r"(\S) +$", r"\1", regex=True)
    # MATLAB stores whole numbers in the smallest type that holds them, and 0 may be stored as −0.
    return pd.Series(values.astype(float) + 0.0)
