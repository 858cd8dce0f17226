"""The size of what is read, which is held to the same limits whatever its format."""

from dataclasses import dataclass

from ..support import limits
from ..support.limits import require_within

KEEP_LESS = "Keep only the participants and columns that you need."
OTHER_FORMAT = "Save only the trials, as CSV or Parquet."  # for a limit of one format


@dataclass(frozen=True)
class Size:
    """What a file would expand to, as far as that can be told without parsing it."""

    bytes: int = 0
    rows: int = 0
    cells: int = 0

    def __add__(self, other: "Size") -> "Size":
        return Size(self.bytes + other.bytes, self.rows + other.rows, self.cells + other.cells)

    def require(self, source: str) -> None:
        what = at_least(source)
        require_within(limits.READ_BYTES, self.bytes, what, KEEP_LESS)
        require_within(limits.READ_ROWS, self.rows, what, KEEP_LESS)
        require_within(limits.READ_CELLS, self.cells, what, KEEP_LESS)


def at_least(source: object) -> str:
    """How a refusal begins. Counting stops at the limit, so the whole may be larger."""
    return f"In {source} there are at least"


def require_columns(columns: int, source: str) -> None:
    remedy = "A table needs one row for each trial."
    require_within(limits.READ_COLUMNS, columns, at_least(source), remedy)


def require_shape(rows: int, columns: int, source: str) -> None:
    require_columns(columns, source)
    Size(rows=rows, cells=rows * columns).require(source)
