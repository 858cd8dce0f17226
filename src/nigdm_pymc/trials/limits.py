"""How much can be read at once. A large study has a few million trials.

A file that is parsed whole costs many times its size, so each such format adds a lower limit.
"""

from dataclasses import dataclass

from ..errors import InputError

MOST_BYTES = 2_000_000_000
MOST_ROWS = 10_000_000
MOST_COLUMNS = 10_000
MOST_CELLS = 200_000_000

_REMEDY = "Keep only the participants and columns that you need."
_OTHER_FORMAT = "Save only the trials, as CSV or Parquet."


@dataclass(frozen=True)
class Size:
    """What a file would expand to, as far as that can be told without parsing it."""

    bytes: int
    rows: int = 0
    cells: int = 0

    def __add__(self, other: "Size") -> "Size":
        return Size(self.bytes + other.bytes, self.rows + other.rows, self.cells + other.cells)

    def require(self, source: str) -> None:
        require_bytes(self.bytes, source)
        require_rows(self.rows, source)
        _require_cells(self.cells, source)


def require_bytes(size: int, source: str, most: int | None = None, remedy: str = "") -> None:
    """`most` is the limit of one format, in place of the general one."""
    limit = most or MOST_BYTES
    if size > limit:
        raise InputError(
            f"Too much to read: at least {size / 1e9:.2f} GB in {source}, and the limit is "
            f"{limit / 1e9:g} GB. {remedy or (_OTHER_FORMAT if most else _REMEDY)}"
        )


def require_rows(rows: int, source: str) -> None:
    if rows > MOST_ROWS:
        raise InputError(
            f"Too much to read: more than the limit of {MOST_ROWS:,} rows in {source}. {_REMEDY}"
        )


def require_columns(columns: int, source: str) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"Too much to read: {columns:,} columns in {source}, and the limit is "
            f"{MOST_COLUMNS:,}. A table needs one row for each trial."
        )


def _require_cells(cells: int, source: str) -> None:
    if cells > MOST_CELLS:
        raise InputError(
            f"Too much to read: more than the limit of {MOST_CELLS:,} cells (rows times columns) "
            f"in {source}. {_REMEDY}"
        )


def require_shape(rows: int, columns: int, source: str) -> None:
    require_rows(rows, source)
    require_columns(columns, source)
    _require_cells(rows * columns, source)


def require_at_most(count: int, most: int, things: str, source: str) -> None:
    """A limit of one format."""
    if count > most:
        raise InputError(
            f"Too much to read: more than the limit of {most:,} {things} in {source}. "
            f"{_OTHER_FORMAT}"
        )
