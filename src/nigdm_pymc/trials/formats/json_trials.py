"""JSON: a list of trials as jsPsych writes it, or one such list or trial on each line."""

import json
from typing import Any

import pandas as pd

from ...support.errors import InputError
from ..file_sizes import Size, require_at_most, require_bytes, require_rows, require_shape
from ..options import Options
from .packing import File, parsing
from .table import Table, from_frame, numbered
from .text import decoded

MOST_BYTES = 600_000_000
MOST_VALUES = 50_000_000
MOST_NESTED = 10_000_000


def measure(file: File) -> Size:
    """Commas and brackets are counted as they come, since parsing is what costs the memory."""
    size = 0
    values = 0
    nested = 0
    for block in file.blocks():
        size += len(block)
        values += block.count(b",")
        nested += block.count(b"{") + block.count(b"[")
        require_bytes(size, str(file), MOST_BYTES)
        require_at_most(values, MOST_VALUES, "values", str(file))
        require_at_most(nested - 1, MOST_NESTED, "rows or other objects and lists", str(file))
    return Size(size, cells=values)


def read(file: File, options: Options) -> list[Table]:
    text = "".join(decoded(file, options.encoding)).strip()
    source = str(file)
    with parsing(file, "JSON"):
        try:
            documents = [json.loads(text)]
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            documents = [json.loads(line) for line in text.split("\n") if line.strip()]
    parts = [_unwrapped(document) for document in documents]
    rows = sum(len(records) for _, records in parts)
    require_rows(rows, source)
    if not all(isinstance(record, dict) for _, records in parts for record in records):
        raise InputError(f"{file} must hold a list of trials, each an object of names and values.")
    names = {name for shared, records in parts for one in (shared, *records) for name in one}
    require_shape(rows, len(names), source, MOST_VALUES)
    repeated = sum(len(json.dumps(shared)) * len(records) for shared, records in parts if shared)
    require_bytes(repeated, f"{file}, as a table")
    cells = [shared | _cells(record) for shared, records in parts for record in records]
    with parsing(file, "JSON"):
        frame = numbered(pd.DataFrame(cells, dtype="str"))
    return [Table(from_frame(frame, options.needed, source).frame, source, "record", untyped=True)]


def _unwrapped(document: Any) -> tuple[dict[str, str | None], list[Any]]:
    """What stands beside a wrapped list, which is true of each trial, and the trials."""
    if isinstance(document, dict):
        for key in "trials", "data":
            if isinstance(trials := document.get(key), list):
                return _cells({name: one for name, one in document.items() if name != key}), trials
    return {}, document if isinstance(document, list) else [document]


def _cells(record: dict[str, Any]) -> dict[str, str | None]:
    return {
        name: value if value is None or isinstance(value, str) else json.dumps(value)
        for name, value in record.items()
    }
