"""Text files whose cells are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import batched, chain, islice

import pandas as pd

from ...support import limits
from ...support.errors import InputError, counted, listing, notify
from ..file_sizes import require_columns, require_shape
from ..read_options import Options
from .header import (
    HEAD_ROWS,
    filled_width,
    find_header,
    named_table,
    positions,
    report_skipped,
    report_title,
    require_header,
)
from .table import NoTrials

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_BATCH = 400_000  # cells held as Python objects at one time
_LONGEST_HEAD = 10_000_000  # characters in which the header is looked for


@dataclass(frozen=True)
class _Layout:
    separator: str
    above: list[list[str]]
    header: list[str]


def read_delimited(
    lines: Iterator[str], line_count: int, options: Options, source: str
) -> pd.DataFrame:
    """A table of text, indexed by the row numbers that a spreadsheet would show."""
    usual_limit = csv.field_size_limit(limits.CELL_CHARACTERS.most)
    try:
        head = _head(lines, source)
        if options.header:
            layout = _with_header(head, options, source)
        else:
            layout = _by_position(head, source)
        separator = layout.separator
        header = layout.header
        skip = len(layout.above)
        require_shape(line_count, len(header), source)
        report_title(layout.above, source)
        if options.header and _has_row_names(head[skip:], separator):
            header = ["", *header]
        padded = _is_padded(head, skip, separator)
        if options.header:
            skip += 1
        rows = _records(chain(head, lines), separator, padded, skip, source)
        body = _body(rows, len(header), filled_width(header), separator, source)
    finally:
        csv.field_size_limit(usual_limit)
    return named_table(header, body, options.needed, source, semicolons=separator == ";")


def _head(lines: Iterator[str], source: str) -> list[str]:
    head = []
    length = 0
    for line in islice(lines, HEAD_ROWS):
        head.append(line)
        length += len(line)
        if length > _LONGEST_HEAD:
            break
    if not any(line.strip() for line in head):
        raise NoTrials(f"{source}: it is empty")
    if any("\0" in line for line in head):
        raise UnicodeError
    return head


def _is_padded(head: list[str], header: int, separator: str) -> bool:
    """Whether spaces follow the separator for looks. Otherwise one may be the space bar."""
    gap = f"{separator} "
    return (
        separator == " "
        or gap in head[min(header, len(head) - 1)]
        or any(re.search(f'{re.escape(gap)}+"', line) for line in head)
    )


def _split(lines: Iterable[str], separator: str, padded: bool = True) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=padded)


def _splittings(head: list[str], source: str) -> dict[str, list[list[str]]]:
    """The first rows, as each separator would divide them."""
    splittings = {}
    for separator in _SEPARATORS:
        rows: list[list[str]] = []
        with suppress(csv.Error):  # a wrong separator can run the whole file into one cell
            rows.extend(_split(head, separator))
        if not rows:
            continue
        if separator != " ":
            require_columns(len(rows[0]), source)
        splittings[separator] = [row[: limits.READ_COLUMNS.most + 1] for row in rows]
    if not splittings:
        raise InputError(f"{source} is not a table: its first line is too long.")
    return splittings


def _with_header(head: list[str], options: Options, source: str) -> _Layout:
    """The separator and the row that give the best header."""
    # fast-dm and NumPy put a # before the header. Where that mark names a column, it stays.
    unmarked = [re.sub(r"^\s*#+ *", "", line) for line in head]
    plain = _splittings(head, source)
    candidates = list(plain.items())
    if unmarked != head:
        candidates += _splittings(unmarked, source).items()
    layouts = []
    for separator, rows in candidates:
        fit, index = find_header(rows, options.needed)
        layouts.append((fit, _Layout(separator, rows[:index], rows[index])))
    layout = max(layouts, key=lambda scored: scored[0])[1]
    require_columns(len(layout.header), source)
    require_header(layout.header, plain[_evenest(plain)], options, source)
    return layout


def _by_position(head: list[str], source: str) -> _Layout:
    splittings = _splittings(head, source)
    separator = _evenest(splittings)
    return _Layout(separator, [], positions(max(_widths(splittings[separator]), default=1)))


def _widths(rows: list[list[str]]) -> list[int]:
    return [filled_width(row) for row in rows if filled_width(row) and not row[0].startswith("#")]


def _evenest(splittings: dict[str, list[list[str]]]) -> str:
    """The separator that divides most rows. A comma or a space may also stand inside a cell."""

    def score(separator: str) -> tuple[bool, bool, int]:
        widths = sorted(_widths(splittings[separator]))
        usual = widths[len(widths) // 2] if widths else 0
        return usual > 1, separator not in ", ", usual

    return max(splittings, key=score)


def _has_row_names(lines: list[str], separator: str) -> bool:
    """Whether R's write.table wrote this: rows begin with a quoted number that has no heading."""
    filled = [row for row in _split(lines, separator) if row]
    if len(filled) < 2:
        return False
    header, *rows = filled
    return (
        all(len(row) == len(header) + 1 and row[0].isdigit() and row[-1] for row in rows)
        and len({row[0] for row in rows}) == len(rows)
        and lines[1].startswith('"')
    )


def _records(
    lines: Iterable[str], separator: str, padded: bool, skip: int, source: str
) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows after the first `skip`."""
    # A quote that never closes swallows the rest of the file, and with it this last row.
    end = ["\0"]
    rows = islice(enumerate(_split(chain(lines, end), separator, padded), 1), skip, None)
    number = skip
    row = list[str]()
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
        require_columns(len(row), source)
        filled = filled_width(row)
        start = "".join(row[:1]).lstrip()[:1]
        if filled and (start == "#" or (len(row) == 1 and not start.isdigit())):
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
    for batch in batched(rows, max(_BATCH // width, 2_000)):
        grid = {}
        for number, row in batch:
            cells = row if len(row) == width else fitted(number, row)
            if cells is not None:
                grid[number] = cells
        if grid:
            parts.append(pd.DataFrame(list(grid.values()), list(grid), range(width), dtype="str"))
    report_skipped(notes, "note", source)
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
