"""Spreadsheets."""

import re
import zipfile
from datetime import date, datetime
from functools import partial
from typing import IO

import pandas as pd

from ...support import limits
from ...support.limits import require_within
from ..file_sizes import OTHER_FORMAT, Size, at_least, require_columns
from ..read_options import Options
from .header import HEAD_ROWS, find_header, named_table, positions, report_title, require_header
from .packing import File, blocks_of, parsing, unpacks_to
from .table import Table, numbered, read_chosen

_XLSX_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_DECLARED_CORNER = re.compile(rb'dimension ref="[A-Z]+[0-9]+:([A-Z]+)([0-9]+)"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]+)([0-9]+)"[^>/]*>')
_PREAMBLE = 4096  # bytes at the start of a sheet, in which it declares its corner


def measure(file: File) -> Size:
    with parsing(file, "a spreadsheet"):
        content = file.seekable()
        if not zipfile.is_zipfile(content):
            return Size(file.path.stat().st_size)  # .xls, which is not compressed
        with zipfile.ZipFile(content) as archive:
            size = sum(part.file_size for part in archive.filelist)
            require_within(limits.WORKBOOK_BYTES, size, unpacks_to(file), OTHER_FORMAT)
            for name in filter(_XLSX_SHEET.fullmatch, archive.namelist()):
                with archive.open(name) as sheet:
                    _refuse_far_off_value(sheet, file)
    return Size(size)


def _refuse_far_off_value(sheet: IO[bytes], file: File) -> None:
    """One stray value costs calamine 32 bytes for each cell of the rectangle up to it.

    It tells a sheet's size only after that, and itself refuses none below 100,000,000 cells. A
    sheet declares its corner, so an ordinary one need not be searched. But the declared corner
    takes in cells that are only formatted, and those cost nothing.
    """
    declared = _DECLARED_CORNER.search(sheet.read(_PREAMBLE))
    if not declared:
        return
    last_column, last_row = declared.groups()
    if int(last_row) * _column_number(last_column) <= limits.WORKBOOK_CELLS.most:
        return
    sheet.seek(0)
    columns = 0
    for block in blocks_of(sheet):
        if cells := _FILLED_CELL.findall(block):
            column_names = {letters for letters, _ in cells}
            columns = max(columns, *map(_column_number, column_names))
            _, last_row = cells[-1]
            _require_cells(int(last_row) * columns, file)


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _require_cells(cells: int, file: File) -> None:
    remedy = f"Delete any value that lies far from the trials. {OTHER_FORMAT}"
    require_within(limits.WORKBOOK_CELLS, cells, at_least(file), remedy)


def read(file: File, options: Options) -> list[Table]:
    with parsing(file, "a spreadsheet"):
        sheets = _sheets(file)
    grids = {name: grid for name, grid in sheets.items() if len(grid)}

    def columns(grid: pd.DataFrame) -> list[str]:
        return _header(grid, options)[1]

    table = partial(_table, options=options)
    return read_chosen(grids, columns, table, options, str(file), "sheet")


def _table(grid: pd.DataFrame, source: str, options: Options) -> Table:
    require_columns(grid.shape[1], source)
    start, header = _header(grid, options)
    if options.header:
        rows = _head(grid)
        require_header(header, rows, options, source)
        report_title(rows[: start - 1], source)
    body = numbered(grid.astype("str")).iloc[start:]
    return Table(named_table(header, body, options.needed, source), source, untyped=True)


def _sheets(file: File) -> dict[str, pd.DataFrame]:
    """Not by `pandas.read_excel`, which calls python-calamine in a way that it has deprecated."""
    from python_calamine import SheetTypeEnum, load_workbook

    sheets = {}
    cells = 0
    with load_workbook(file.seekable()) as book:
        for about in book.sheets_metadata:
            if about.typ != SheetTypeEnum.WorkSheet:
                continue
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            last_row, last_column = sheet.end or (0, 0)
            cells += (last_row + 1) * (last_column + 1)
            _require_cells(cells, file)
            rows = sheet.to_python(skip_empty_area=False)  # so that rows keep their numbers
            sheets[about.name] = pd.DataFrame([list(map(_cell, row)) for row in rows], dtype=object)
    return sheets


def _cell(value: object) -> object:
    """A sheet stores the label 1 as 1.0, and a moment at midnight comes as a bare date."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if type(value) is date:
        return datetime(value.year, value.month, value.day)
    return value


def _head(grid: pd.DataFrame) -> list[list[str]]:
    return grid.head(HEAD_ROWS).astype("str").to_numpy().tolist()


def _header(grid: pd.DataFrame, options: Options) -> tuple[int, list[str]]:
    """How many rows come before the trials, and the names of the columns."""
    if not options.header:
        return 0, positions(grid.shape[1])
    rows = _head(grid)
    _, index = find_header(rows, options.needed)
    return index + 1, rows[index]
