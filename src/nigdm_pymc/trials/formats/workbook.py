"""Spreadsheets."""

import zipfile

import pandas as pd

from ..limits import Size, require_columns
from ..options import Options
from .header import HEAD_ROWS, find_header, named_table, positions, report_title, require_header
from .packing import File, parsing
from .table import Table, chosen_table, numbered
from .workbook_size import measure_archive


def measure(file: File) -> Size:
    with parsing(file, "a spreadsheet"):
        if not zipfile.is_zipfile(content := file.seekable()):
            return Size(file.path.stat().st_size)  # .xls, whose own limits are below ours
        with zipfile.ZipFile(content) as archive:
            return measure_archive(archive, str(file))


def read(file: File, options: Options) -> Table:
    with parsing(file, "a spreadsheet"):
        sheets = pd.read_excel(
            file.seekable(), None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    grids = {name: grid for name, grid in sheets.items() if len(grid)}
    source = str(file)
    grid = chosen_table(grids, lambda one: _header(one, options)[1], options, source, "sheet")
    require_columns(grid.shape[1], source)
    start, header = _header(grid, options)
    if options.header:
        rows = _head(grid)
        require_header(header, rows, options, source)
        report_title(rows[: start - 1], source)
    body = numbered(grid.astype("str")).iloc[start:]
    return Table(named_table(header, body, options.needed, source), source, untyped=True)


def _head(grid: pd.DataFrame) -> list[list[str]]:
    return grid.head(HEAD_ROWS).astype("str").to_numpy().tolist()


def _header(grid: pd.DataFrame, options: Options) -> tuple[int, list[str]]:
    """How many rows come before the trials, and the names of the columns."""
    if not options.header:
        return 0, positions(grid.shape[1])
    rows = _head(grid)
    _, place = find_header(rows, options.needed)
    return place + 1, rows[place]
