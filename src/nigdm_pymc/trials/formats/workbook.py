"""Spreadsheets."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, datetime
from functools import partial

import numpy as np
import pandas as pd

from ..file_sizes import Size, require_at_most, require_bytes, require_columns
from ..options import Options
from .header import HEAD_ROWS, find_header, named_table, positions, report_title, require_header
from .packing import File, blocks_of, parsing
from .table import Table, numbered, read_chosen

MOST_BYTES = 600_000_000
MOST_CELLS = 10_000_000
_SHORT_TEXT = 200  # so many bytes in every cell are still within the general limit

_FILLED = re.compile(rb'c r="([A-Z]+)([0-9]+)"[^>/]*>')
_SHARED = re.compile(rb' t="s"[^>]*><(?:\w+:)?v>([0-9]+)')
_ODS_PART = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)[ >/][^>]*")
_REPEATED = re.compile(rb'-repeated="([0-9]+)"')


def measure(file: File) -> Size:
    with parsing(file, "a spreadsheet"):
        if not zipfile.is_zipfile(content := file.seekable()):
            return Size(file.path.stat().st_size)  # .xls, whose own limits are below ours
        with zipfile.ZipFile(content) as archive:
            return _measure_archive(archive, str(file))


def read(file: File, options: Options) -> list[Table]:
    with parsing(file, "a spreadsheet"):
        sheets = _sheets(file)
    grids = {name: grid for name, grid in sheets.items() if len(grid)}
    table = partial(_table, options=options)
    return read_chosen(grids, lambda x: _header(x, options)[1], table, options, str(file), "sheet")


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
    with load_workbook(file.seekable()) as book:
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
                rows = sheet.to_python(skip_empty_area=False)  # so that rows keep their numbers
                sheets[about.name] = pd.DataFrame([[*map(_cell, x)] for x in rows], dtype=object)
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
    _, place = find_header(rows, options.needed)
    return place + 1, rows[place]


def _measure_archive(archive: zipfile.ZipFile, source: str) -> Size:
    """How large the sheets would be in memory, told from their XML.

    The parser fills the whole rectangle around a sheet's values, and copies a shared text into each
    cell that uses it. It cannot be stopped once it has begun.
    """
    size = sum(part.file_size for part in archive.filelist)
    require_bytes(size, f"{source}, unpacked", MOST_BYTES)
    names = archive.namelist()
    sheets = [name for name in names if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)]
    cells = 0
    for name in sheets:  # counting is much quicker than finding where each cell lies
        for piece in _pieces(archive, name):
            _require_cells(cells := cells + piece.count(b"c>"), source)
    cells = _ods_cells(archive, source) if "content.xml" in names else 0
    for name in sheets:
        cells += _xlsx_cells(archive, name, cells, source)
    if "xl/sharedStrings.xml" in names:
        _require_little_text(archive, sheets, source)
    return Size(size, cells=cells)


def _require_cells(cells: int, source: str) -> None:
    require_at_most(cells, MOST_CELLS, "cells (rows times columns, over all sheets)", source)


def _pieces(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """The XML in pieces that end with a row, where a piece has one."""
    rest = b""
    with archive.open(name) as stream:
        for block in blocks_of(stream):
            end = block.rfind(b"row>") + 4 if b"row>" in block else len(block)
            yield rest + block[:end]
            rest = block[end:]
    yield rest


def _xlsx_cells(archive: zipfile.ZipFile, name: str, before: int, source: str) -> int:
    rows = columns = 0
    for piece in _pieces(archive, name):
        if found := _FILLED.findall(piece):
            rows = max(rows, int(found[-1][1]))
            columns = max(columns, *map(_column_number, {letters for letters, _ in found}))
            require_columns(columns, source)
            _require_cells(before + rows * columns, source)
    return rows * columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _require_little_text(archive: zipfile.ZipFile, sheets: list[str], source: str) -> None:
    shared = archive.read("xl/sharedStrings.xml")
    _require_cells(shared.count(b"si>") // 2, source)
    ends = np.fromiter((end.end() for end in re.finditer(rb"</(?:\w+:)?si>", shared)), np.int64)
    lengths = np.diff(ends, prepend=shared.find(b"si>"))
    text = 0
    if lengths.max(initial=0) <= _SHORT_TEXT:
        return
    for name in sheets:
        for piece in _pieces(archive, name):
            text += int(lengths.take([*map(int, _SHARED.findall(piece))], mode="clip").sum())
            require_bytes(text, f"{source}, unpacked")


def _ods_cells(archive: zipfile.ZipFile, source: str) -> int:
    """Rows and cells that are alike are written once, with the number of their repeats."""
    before = row = column = rows = columns = 0
    for piece in _pieces(archive, "content.xml"):
        for tag in _ODS_PART.finditer(piece):
            repeats = int(found[1]) if (found := _REPEATED.search(tag[0])) else 1
            if tag[1] == b"table":
                before = before + rows * columns
                row = 0
                rows = 0
                columns = 0
            elif tag[1] == b"table-row":
                row = row + repeats
                column = 0
            else:
                column += repeats
                if b"value-type=" in tag[0]:
                    rows = row
                    columns = max(columns, column)
        _require_cells(before + rows * columns, source)
    return before + rows * columns
