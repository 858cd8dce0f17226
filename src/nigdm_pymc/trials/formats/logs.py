"""The text logs of E-Prime and Presentation, which their first lines give away.

E-Prime writes a frame of `name: value` lines for each trial, block and session. Presentation writes
a table of all events, and then one of the stimuli with their responses.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from ...support.columns import matching
from ...support.errors import counted, notify
from ..file_sizes import require_shape
from ..read_options import OptionNeeded, Options
from .header import named_table
from .table import NoTrials, Table

EPRIME_START = "*** Header Start ***"
_LEVEL_NAMES = {1: "Session", 2: "Block", 3: "Trial", 4: "SubTrial"}

PRESENTATION_START = re.compile(r"Scenario -.*\nLogfile written[^,;]*")
_TABLES = {"Subject": "events", "Trial": "events", "Event Type": "stimuli"}  # by the first heading
_IN_TENTHS = ("RT", "TTime", "Time", "Duration")  # of a millisecond

type Rows = dict[int, list[str]]  # by the number of the line. The first is the header.


@dataclass(frozen=True)
class _Frame:
    line: int
    level: int  # 0 is the header
    values: dict[str, str]


def read_eprime(lines: Iterable[str], rt: str, source: str) -> Table:
    """A row for each frame that logs the time, with the values of its block and its session."""
    frames = list(_frames(lines, source))
    names = dict.fromkeys(name for frame in frames for name in frame.values)
    require_shape(len(frames), len(names), source)
    times = matching(rt, names)
    logged = [frame for frame in frames if frame.level]
    # Without the time, every frame is kept so that the error can list the names to choose from.
    trials = [frame for frame in logged if any(time in frame.values for time in times)] or logged
    if not trials:
        raise NoTrials(f"{source}: the log has no frames")
    if others := len(logged) - len(trials):
        notify(
            f"{counted(others, 'frame')} in {source}, such as those of blocks and pauses, "
            f"had no '{rt}' and did not count as trials."
        )
    enclosing = _enclosing(frames)
    rows = [_row(frame, enclosing[frame.line]) for frame in trials]
    table = pd.DataFrame(rows, [frame.line for frame in trials], dtype="str")
    return Table(table, source, "line", untyped=True)


def _frames(lines: Iterable[str], source: str) -> Iterator[_Frame]:
    level = 1
    frame = None
    for number, line in enumerate(map(str.strip, lines), 1):
        name, colon, value = line.partition(":")
        if line in (EPRIME_START, "*** LogFrame Start ***"):
            frame = _Frame(number, 0 if line == EPRIME_START else level, {})
        elif frame is None:
            if name == "Level" and value.strip().isdecimal():
                level = int(value)
        elif line in ("*** Header End ***", "*** LogFrame End ***"):
            yield frame
            frame = None
        elif colon and name not in ("LevelName", "VersionPersist"):
            frame.values[name] = value.strip()
    if frame is not None:
        notify(f"{source} ends inside the frame that begins at line {frame.line}. It was skipped.")


def _enclosing(frames: list[_Frame]) -> dict[int, list[_Frame]]:
    """For each frame's line, the frames around it, nearest first.

    E-Prime writes a frame when it ends, so a block comes after its trials. The header comes first.
    """
    around: dict[int, list[_Frame]] = {}
    later: list[_Frame] = []
    for frame in reversed(frames):
        later = [outer for outer in later if outer.level < frame.level]
        around[frame.line] = later
        later = [frame, *later] if frame.level else []
    header: list[_Frame] = []
    for frame in frames:
        if frame.level == 0:
            header = [frame]
        around[frame.line] = around[frame.line] + header
    return around


def _row(frame: _Frame, enclosing: list[_Frame]) -> dict[str, str]:
    """A name that an outer frame uses too gets that frame's level, as in `Procedure[Block]`."""
    row = dict(frame.values)
    for outer in enclosing:
        level = _LEVEL_NAMES.get(outer.level, f"LogLevel{outer.level}")
        for name, value in outer.values.items():
            if name not in row:
                row[name] = value
            elif outer.level:
                row[f"{name}[{level}]"] = value
    return row


def read_presentation(lines: Iterable[str], options: Options, source: str) -> Table:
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
