"""How much can be read at once. A large study has a few million trials.

A file that is parsed whole costs many times its size, so each such format adds a lower limit.
"""

from dataclasses import dataclass

from ..support.errors import InputError

MOST_BYTES = 2_000_000_000
MOST_ROWS = 10_000_000
MOST_COLUMNS = 10_000
MOST_CELLS = 200_000_000

KEEP_LESS = "Keep only the participants and columns that you need."
_OTHER_FORMAT = "Save only the trials, as CSV or Parquet."
_CELLS = "cells (rows times columns)"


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
        require_at_most(self.cells, MOST_CELLS, _CELLS, source, KEEP_LESS)


def too_much(what: str, remedy: str) -> InputError:
    return InputError(f"Too much to read: {what}. {remedy}")


def require_bytes(size: int, source: str, most: int | None = None, remedy: str = "") -> None:
    """`most` is the limit of one format, in place of the general one."""
    limit = most or MOST_BYTES
    if size > limit:
        what = f"at least {size / 1e9:.2f} GB in {source}, and the limit is {limit / 1e9:g} GB"
        raise too_much(what, remedy or (_OTHER_FORMAT if most else KEEP_LESS))


def require_at_most(
    count: int, most: int, things: str, source: str, remedy: str = _OTHER_FORMAT
) -> None:
    """The default remedy is that for a limit of one format."""
    if count > most:
        raise too_much(f"more than the limit of {most:,} {things} in {source}", remedy)


def require_rows(rows: int, source: str) -> None:
    require_at_most(rows, MOST_ROWS, "rows", source, KEEP_LESS)


def require_columns(columns: int, source: str) -> None:
    if columns > MOST_COLUMNS:
        what = f"{columns:,} columns in {source}, and the limit is {MOST_COLUMNS:,}"
        raise too_much(what, "A table needs one row for each trial.")


def require_shape(rows: int, columns: int, source: str, most_cells: int | None = None) -> None:
    """`most_cells` is the lower limit of one format."""
    require_rows(rows, source)
    require_columns(columns, source)
    require_at_most(rows * columns, MOST_CELLS, _CELLS, source, KEEP_LESS)
    if most_cells is not None:
        require_at_most(rows * columns, most_cells, _CELLS, source)
