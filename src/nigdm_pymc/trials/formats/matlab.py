"""Finding the trials in a MATLAB file: in structs, cell arrays and matrices, at any depth."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from ...support.columns import free_name, matching, quoted
from ...support.errors import InputError, notify
from ..read_options import Options
from .header import positions
from .matlab_rows import Fields, Transposed, as_table, is_nested
from .matlab_values import OBJECT, OBJECT_REMEDY, is_array, joined, variables
from .packing import File
from .table import Table, read_chosen

_LOOSE = "(the vectors)"
_WIDE = 20  # a matrix with so many columns, and far fewer rows, has a column for each trial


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
        tables = {
            name: fields
            for name, fields in tables.items()
            if options.found_in(fields) or "column_1" not in fields
        }
        used = set(map(_outermost, tables)) | set(tables.get(_LOOSE, ()))
        if unused := [name for name in found if name not in used]:
            notify(f"Left out the other variables of {file}: {quoted(unused)}.")
    elif objects:
        problem = f"Cannot read {quoted(objects)} in the MATLAB file {file}. {OBJECT_REMEDY}"
        if not tables:
            raise InputError(problem)
        notify(problem)
    table = partial(as_table, options=options)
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
    if not is_struct:
        return
    # A struct with times of its own, such as another person's, says nothing of these trials.
    timed = {_outermost(path) for path in fields if matching(options.rt, [path.rpartition(".")[2]])}
    for key, inner in value.items():
        apart = {key, *timed}
        others = {path: one for path, one in fields.items() if _outermost(path) not in apart}
        yield from _tables(f"{name}.{key}", inner, others, options)


def _outermost(path: str) -> str:
    return path.partition(".")[0]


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
    if is_nested(value):
        inner = joined([_matrix_columns(one, options) or None for one in value.flat], value.shape)
        if isinstance(inner, dict):
            return inner
    if value.ndim != 2:
        return {}
    if value.dtype == object and options.header and all(isinstance(x, str) for x in value[0]):
        return dict(zip(value[0], value[1:].T, strict=True))
    if value.shape[1] >= max(_WIDE, 3 * len(value)):
        return dict(zip(positions(len(value)), value.view(Transposed), strict=True))
    return dict(zip(positions(value.shape[1]), value.T, strict=True))
