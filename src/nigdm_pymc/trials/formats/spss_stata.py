"""The data files of SPSS and Stata, whose numbers may have value labels."""

from dataclasses import replace
from typing import Any

import pandas as pd

from ...support import limits
from ...support.columns import quoted
from ...support.errors import notify
from ...support.limits import require_within
from ..cell_values import whole_if_possible
from ..file_sizes import OTHER_FORMAT, Size, at_least, require_shape
from ..read_options import Options
from .packing import File, parsing
from .table import Table, from_frame, numbered

_POINTER = 7  # bytes that a row takes at least, to point at a long text


def _load(file: File, **arguments: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat

    if file.suffix == ".dta":
        with parsing(file, "a Stata file"):
            return pyreadstat.read_dta(file.seekable(), **arguments)
    with parsing(file, "an SPSS file"):
        return pyreadstat.read_sav(file.seekable(), **arguments)


def _require_shape(rows: int, columns: int, file: File) -> None:
    require_shape(rows, columns, str(file))
    require_within(limits.SPSS_STATA_CELLS, rows * columns, at_least(file), OTHER_FORMAT)


def measure(file: File) -> Size:
    # Every byte is valid Latin-1, so names in any encoding can be counted.
    about = _load(file, metadataonly=True, encoding="latin1")[1]
    rows = about.number_rows or 0
    columns = about.number_columns
    _require_shape(rows, columns, file)
    return Size(rows * sum(about.variable_storage_width.values()), rows, rows * columns)


def read(file: File, options: Options) -> list[Table]:
    about = _load(file, metadataonly=True, encoding=options.encoding)[1]
    # Some programs do not write the number of rows, so one row past the limit is the last read.
    most = min(limits.READ_ROWS.most, limits.SPSS_STATA_CELLS.most // max(about.number_columns, 1))
    names = _affordable(file, about)
    frame, about = _load(file, encoding=options.encoding, row_limit=most + 1, usecols=names)
    _require_shape(len(frame), frame.shape[1], file)
    columns = {}
    for name, column in frame.items():
        if about.readstat_variable_types[name] == "float":  # which the library has widened
            column = column.astype("float32")
        columns[name] = whole_if_possible(column.mask(column == ""))
    table = from_frame(numbered(pd.DataFrame(columns)), options.needed, str(file))
    return [replace(table, value_labels=about.variable_value_labels)]


def _affordable(file: File, about: Any) -> list[str]:
    """The columns to read. Stata stores a long text (strL) once, and each row could repeat it."""
    rows = about.number_rows or 0
    widths = about.variable_storage_width
    kinds = about.original_variable_types
    long = [name for name in widths if file.suffix == ".dta" and not widths[name] and kinds[name]]
    if not long:
        return list(widths)
    pool = sum(map(len, file.blocks())) - rows * (sum(widths.values()) + _POINTER * len(long))
    if pool * rows * len(long) <= limits.READ_BYTES.most:
        return list(widths)
    notify(
        f"Left out the long texts (strL) in {quoted(long)} of {file}, which could expand past "
        "the limit. To keep one, recast it in Stata as a string of fixed length."
    )
    return [name for name in widths if name not in long]
