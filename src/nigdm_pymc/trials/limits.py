"""How much can be read at once. A large study has a few million trials."""

from ..errors import InputError

MOST_BYTES = 2_000_000_000
MOST_ROWS = 10_000_000
MOST_COLUMNS = 10_000

_REMEDY = "Keep only the participants and columns that you need."


def require_bytes(size: int, source: str) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"Too much to read: {size / 1e9:.2f} GB in {source}, and the limit is "
            f"{MOST_BYTES / 1e9:g} GB. {_REMEDY}"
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
