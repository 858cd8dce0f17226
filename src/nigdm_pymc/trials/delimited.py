"""Text files whose cells are separated by commas, semicolons, tabs, bars or spaces."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import batched, chain, islice
from pathlib import Path

import pandas as pd

from ..errors import InputError, counted, listing, notify
from .header import HEAD_ROWS, filled_width, find_header, named_table, report_title
from .limits import require_columns, require_rows

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_BATCH = 20_000  # rows held as Python objects at one time
_LONGEST_CELL = 10_000_000  # jsPsych puts whole images and gaze traces in a cell


def read_delimited(path: Path, needed: Sequence[str]) -> pd.DataFrame:
    """A table of text, indexed by the row numbers that a spreadsheet would show."""
    _require_few_lines(path)
    usual_limit = csv.field_size_limit(_LONGEST_CELL)
    try:
        with path.open(encoding="utf-8-sig") as file:
            head = list(islice(file, HEAD_ROWS))
            separator, above, header = _layout(head, needed, str(path))
            rows = _records(chain(head, file), separator, len(above) + 1, str(path))
            report_title(above, str(path))
            if _has_row_names(head[len(above) :], separator):
                header = ["", *header]
            body = _body(rows, len(header), filled_width(header), separator, str(path))
    finally:
        csv.field_size_limit(usual_limit)
    return named_table(header, body, needed, str(path), semicolons=separator == ";")


def _require_few_lines(path: Path) -> None:
    lines = -1  # the header is not a trial
    with path.open("rb") as file:
        while block := file.read(1 << 24):
            lines += block.count(b"\n") or block.count(b"\r")
            require_rows(lines, str(path))


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _layout(
    head: list[str], needed: Sequence[str], source: str
) -> tuple[str, list[list[str]], list[str]]:
    """The separator that gives the best header, the rows above that header, and the header."""
    if not any(line.strip() for line in head):
        raise InputError(f"There are no trials in {source}: it is empty.")
    if any("\0" in line for line in head):
        raise UnicodeError
    layouts = []
    for separator in _SEPARATORS:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # a wrong separator can run the whole file into one cell
            rows.extend(_split(head, separator))
        if rows:
            require_columns(len(rows[0]) * (separator != " "), source)
            score, place = find_header(rows, needed)
            layouts.append((score, separator, rows[:place], rows[place]))
    if not layouts:
        raise InputError(f"{source} is not a table: its first line is too long.")
    _, separator, above, header = max(layouts, key=lambda layout: layout[0])
    require_columns(len(header), source)
    return separator, above, header


def _has_row_names(lines: list[str], separator: str) -> bool:
    """Whether R's write.table wrote this: rows begin with a quoted number that has no heading."""
    header, *rows = (row for row in _split(lines, separator) if row)
    return (
        bool(rows)
        and all(len(row) == len(header) + 1 and row[0].isdigit() and row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
        and lines[1].startswith('"')
    )


def _records(
    lines: Iterable[str], separator: str, skip: int, source: str
) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows after the first `skip`."""
    # A quote that never closes swallows the rest of the file, and with it this last row.
    end = ["\0"]
    rows = islice(enumerate(_split(chain(lines, end), separator), 1), skip, None)
    number, row = skip, list[str]()
    try:
        for number, row in rows:
            if row and row[-1].endswith("\0"):
                break
            yield number, row
    except csv.Error:
        number += 1
    if row != end or next(rows, None):
        raise InputError(
            f"Row {number} of {source} opens a quotation mark that is never closed, or is "
            "damaged. Correct that row."
        )


def _body(
    rows: Iterator[tuple[int, list[str]]], width: int, named: int, separator: str, source: str
) -> pd.DataFrame:
    """Rows as a grid of one width. One whose cells may have moved is refused or reported."""
    short: list[int] = []
    notes: list[int] = []

    def fitted(number: int, row: list[str]) -> list[str] | None:
        filled = filled_width(row)
        if filled and (row[0].startswith("#") or (len(row) == 1 and not row[0][0].isdigit())):
            notes.append(number)
            return None
        if filled > width or (separator == " " and 0 < filled < width):
            remedy = (
                "Write NA in empty cells, and put quotation marks around labels with spaces."
                if separator == " "
                else "Put quotation marks around a cell that holds the separator."
            )
            raise InputError(
                f"Row {number} of {source} has {counted(filled, 'cell')}, but the header has "
                f"{width}, separated by {_SEPARATORS[separator]}. {remedy}"
            )
        if filled and len(row) < named:
            short.append(number)
        return (row + [""] * width)[:width]

    parts = [pd.DataFrame(columns=range(width), dtype="str")]
    for batch in batched(rows, _BATCH):
        grid = {
            number: cells
            for number, row in batch
            if (cells := row if len(row) == width else fitted(number, row)) is not None
        }
        parts.append(pd.DataFrame(list(grid.values()), list(grid), range(width), dtype="str"))
    if notes:
        notify(f"Skipped {counted(len(notes), 'note')} in {source} (row {listing(notes, 3)}).")
    if short:
        notify(
            f"The header of {source} has more cells than {counted(len(short), 'row')} "
            f"(row {listing(short, 3)}). The missing cells were taken to be the last ones."
        )
    return pd.concat(parts).apply(_unguarded)


def _unguarded(column: pd.Series) -> pd.Series:
    """Without the apostrophe that keeps a spreadsheet from running a label such as "=1+1"."""
    if not column.str.startswith("'").any():
        return column
    return column.str.replace(r"^'( *[=+@-])", r"\1", regex=True)
