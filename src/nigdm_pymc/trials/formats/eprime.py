"""E-Prime's text log: a frame of `name: value` lines for each trial, block and session."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from ...support.columns import matching
from ...support.errors import counted, notify
from ..file_sizes import require_shape
from .table import NoTrials

FIRST_LINE = "*** Header Start ***"
_LEVEL_NAMES = {1: "Session", 2: "Block", 3: "Trial", 4: "SubTrial"}


@dataclass(frozen=True)
class _Frame:
    line: int
    level: int  # 0 is the header
    values: dict[str, str]


def read_log(lines: Iterable[str], rt: str, source: str) -> pd.DataFrame:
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
    return pd.DataFrame(rows, [frame.line for frame in trials], dtype="str")


def _frames(lines: Iterable[str], source: str) -> Iterator[_Frame]:
    level = 1
    frame = None
    for number, line in enumerate(map(str.strip, lines), 1):
        name, colon, value = line.partition(":")
        if line in (FIRST_LINE, "*** LogFrame Start ***"):
            frame = _Frame(number, 0 if line == FIRST_LINE else level, {})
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
