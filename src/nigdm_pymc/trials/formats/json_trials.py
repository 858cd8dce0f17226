"""JSON: a list of trials as jsPsych writes it, or one such list or trial on each line."""

import json
from typing import Any

import pandas as pd

from ...support import limits
from ...support.errors import InputError
from ...support.limits import require_within
from ..file_sizes import OTHER_FORMAT, Size, at_least, require_shape
from ..read_options import Options
from .packing import File, parsing
from .table import Table, from_frame, numbered
from .text import decoded


def measure(file: File) -> Size:
    """Commas and brackets are counted as they come, since parsing is what costs the memory."""
    size = 0
    values = 0
    nested = 0
    for block in file.blocks():
        size += len(block)
        values += block.count(b",")
        nested += block.count(b"{") + block.count(b"[")
        require_within(limits.JSON_BYTES, size, at_least(file), OTHER_FORMAT)
        require_within(limits.JSON_VALUES, values, at_least(file), OTHER_FORMAT)
        require_within(limits.JSON_NESTED, nested - 1, at_least(file), OTHER_FORMAT)
    return Size(size, cells=values)


def read(file: File, options: Options) -> list[Table]:
    text = "".join(decoded(file, options.encoding)).strip()
    source = str(file)
    with parsing(file, "JSON"):
        documents = _documents(text)
    parts = [_unwrapped(document) for document in documents]
    rows = 0
    repeated = 0  # bytes of what stands beside a list, once it is copied to each trial
    names: set[str] = set()
    for shared, records in parts:
        if not all(isinstance(record, dict) for record in records):
            raise InputError(
                f"{file} must hold a list of trials, each an object of names and values."
            )
        rows += len(records)
        repeated += len(json.dumps(shared)) * len(records)
        names.update(shared, *records)
    require_shape(rows, len(names), source)
    require_within(limits.JSON_VALUES, rows * len(names), at_least(file), OTHER_FORMAT)
    Size(repeated).require(f"{file} (as a table)")
    cells = [shared | _cells(record) for shared, records in parts for record in records]
    with parsing(file, "JSON"):
        frame = numbered(pd.DataFrame(cells, dtype="str"))
    return [Table(from_frame(frame, options.needed, source).frame, source, "record", untyped=True)]


def _documents(text: str) -> list[Any]:
    """The one document that is the whole text, or else that of each line."""
    first, end = json.JSONDecoder().raw_decode(text)
    if end == len(text):
        return [first]
    return [json.loads(line) for line in text.split("\n") if line.strip()]


def _unwrapped(document: Any) -> tuple[dict[str, str | None], list[Any]]:
    """What stands beside a wrapped list, which is true of each trial, and the trials."""
    if isinstance(document, dict):
        for key in "trials", "data":
            if isinstance(document.get(key), list):
                beside = {name: one for name, one in document.items() if name != key}
                return _cells(beside), document[key]
    return {}, document if isinstance(document, list) else [document]


def _cells(record: dict[str, Any]) -> dict[str, str | None]:
    return {
        name: value if value is None or isinstance(value, str) else json.dumps(value)
        for name, value in record.items()
    }
