"""Presentation's log: a table of all events, and then one of the stimuli with their responses."""

import re
from collections.abc import Iterable

import pandas as pd

from ...support.columns import matching
from ..file_sizes import require_shape
from ..options import OptionNeeded, Options
from .header import named_table
from .table import Table

FIRST_LINES = re.compile(r"Scenario -.*\nLogfile written[^,;]*")
_TABLES = {"Subject": "events", "Trial": "events", "Event Type": "stimuli"}  # by the first heading
_IN_TENTHS = ("RT", "TTime", "Time", "Duration")  # of a millisecond

type Rows = dict[int, list[str]]  # by the number of the line. The first is the header.


def read_log(lines: Iterable[str], options: Options, source: str) -> Table:
    """The table of stimuli, unless only that of events has the columns that are asked for."""
    tables = _tables(lines)
    events = list(tables.get("events", {}).values())
    headings = events.pop(0) if events else []
    rows = tables.get("events" if options.found_in(headings) else "stimuli")
    if not rows:
        raise OptionNeeded(
            f"Presentation's log {source} has no table of stimuli, which holds 'RT'. If each trial "
            'begins with its stimulus, use rt="TTime", response="Code" and '
            "query=\"`Event Type` == 'Response'\", which leaves out unanswered trials."
        )
    width = max(map(len, rows.values()))
    require_shape(len(rows), width, source)
    padded = [cells + [""] * (width - len(cells)) for cells in rows.values()]
    body = pd.DataFrame(padded, list(rows), dtype="str").iloc[1:]
    frame = named_table(_header(padded[0]), body, options.needed, source)
    if "Subject" not in frame and "Subject" in headings and events:
        frame.insert(0, "Subject", events[0][0])
    per_second = 10_000 if matching(options.rt, _IN_TENTHS) else None
    return Table(frame, source, "line", untyped=True, per_second=per_second)


def _tables(lines: Iterable[str]) -> dict[str, Rows]:
    """An empty line follows each header, and another one ends the table."""
    tables: dict[str, Rows] = {}
    rows: Rows | None = None
    for number, line in enumerate(lines, 1):
        cells = line.rstrip().split("\t")
        if "Event Type" in cells and cells[0] in _TABLES:
            rows = tables.setdefault(_TABLES[cells[0]], {})
        if rows is not None and line.strip():
            rows[number] = cells
        elif rows and len(rows) > 1:
            rows = None
    return tables


def _header(names: list[str]) -> list[str]:
    """Several columns are called Uncertainty, each after the time that it belongs to."""
    pairs = zip(["", *names], names, strict=False)
    return [f"{before} {name}" if name == "Uncertainty" else name for before, name in pairs]
