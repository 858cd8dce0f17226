"""Finding the files that a user means, and joining their tables."""

import glob
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from ..errors import InputError, choices, counted, listing, notify
from ..files import Location
from .cells import as_text, typed
from .columns import find_column, folded, free_name, matching, quoted
from .formats import READERS, Table, from_frame, read_file
from .limits import require_bytes, require_rows

type Source = pd.DataFrame | Location | Iterable[Location]


def read_tables(source: Source, needed: Sequence[str]) -> list[Table]:
    if isinstance(source, pd.DataFrame):
        return [from_frame(source, needed, "the table", "index")]
    several = isinstance(source, Iterable) and not isinstance(source, str | dict)
    places = list(source) if several else [source]  # type: ignore[arg-type]
    if not places or not all(isinstance(place, str | os.PathLike) for place in places):
        raise InputError(
            "Give the trials as a path, a list of paths or one DataFrame. "
            "Join several DataFrames with pandas.concat first."
        )
    paths = _distinct([path for place in places for path in _expand(str(place))])
    whole = str(paths[0]) if len(paths) == 1 else f"these {len(paths):,} files"
    require_bytes(sum(path.stat().st_size for path in paths), whole)
    tables, rows = [], 0
    for path in paths:
        tables.append(read_file(path, needed))
        rows += len(tables[-1].frame)
        require_rows(rows, whole)
    return tables


def _expand(place: str) -> list[Path]:
    """The files that a path, a folder or a pattern stands for."""
    place = os.path.expanduser(place)
    if os.path.isfile(place):
        return [Path(place)]
    folder = os.path.isdir(place)
    if not folder and not any(sign in place for sign in "*?["):
        raise InputError(_absent(place))
    pattern = os.path.join(glob.escape(place), "*") if folder else place
    # Excel leaves a file named "~$…" beside a workbook that is open.
    found = [Path(one) for one in sorted(glob.glob(pattern, recursive=True))]
    files = [path for path in found if path.is_file() and not path.name.startswith("~$")]
    tables = [path for path in files if not folder or path.suffix.lower() in READERS]
    if not tables:
        raise InputError(
            f"The folder {place} has no file that ends in {listing(READERS, 20)}."
            if folder
            else f"No file matches {place}. Check the folder and the extension."
        )
    if others := sorted({path.name for path in files} - {path.name for path in tables}):
        notify(
            f"Passed over {counted(len(others), 'other file')} in {place}: {listing(others, 3)}."
        )
    return tables


def _absent(place: str) -> str:
    if "://" in place:
        return f"{place} is an address. Download the file, and give its path."
    if os.path.exists(place):
        return f"{place} is not an ordinary file. Save the trials to a file, and give its path."
    beside = glob.glob(os.path.join(glob.escape(os.path.dirname(place)), "*"))
    names = sorted(Path(one).name for one in beside if Path(one).suffix.lower() in READERS)
    hint = choices(Path(place).name, names) if names else "Check the path."
    return f"There is no file {place}. {hint}"


def _distinct(paths: list[Path]) -> list[Path]:
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice, which would double its trials. Give it once.")
        seen.add(path.resolve())
    return paths


def _file_labels(paths: list[Path]) -> list[str]:
    """Stems, or as much more of each path as it takes to tell the files apart."""
    paths = [Path(os.path.abspath(path)) for path in paths]
    root = os.path.commonpath([path.parent for path in paths])
    relative = [path.relative_to(root) for path in paths]
    stems = [path.stem for path in relative]
    for labels in stems, [path.with_suffix("").as_posix() for path in relative]:
        if len(set(labels)) == len(paths):
            return labels
    return [path.as_posix() for path in relative]


def _needed_column(table: Table, name: str, role: str, option: str) -> str:
    try:
        return find_column(table.frame, name, role)
    except InputError as error:
        where = "" if table.row_word == "index" else f"{table.source}: "
        raise InputError(f"{where}{error} Name it with {option}= (--{option}).") from None


def join(tables: list[Table], rt: str, response: str) -> tuple[pd.DataFrame, str, str, list[str]]:
    """All rows in order, the names of the time and the response, and the columns that were text.

    Types are settled after joining, so that a code means the same in every file.
    """
    found = [
        (
            _needed_column(table, rt, "response time", "rt"),
            _needed_column(table, response, "response", "response"),
        )
        for table in tables
    ]
    rt, response = found[0]
    if rt == response:
        raise InputError(f"The column '{rt}' cannot be both the time and the response.")
    if len(tables) == 1:
        frame = tables[0].frame.reset_index(drop=True)
        untyped = list(frame.columns) if tables[0].untyped else []
    else:
        frame, untyped = _stack(tables)
        for spellings in map(set, zip(*found, strict=True)):
            if len(spellings.intersection(frame.columns)) > 1:
                raise InputError(
                    f"The files differ in which of the columns {quoted(sorted(spellings))} they "
                    "have, and some have both. Give the column one name in all of them."
                )
    for name in untyped:
        frame[name] = typed(frame[name])
    if len(tables) > 1:
        name = free_name("source_file" if "file" in frame else "file", list(frame.columns))
        labels = _file_labels([Path(table.source) for table in tables])
        frame[name] = pd.Index(labels).repeat([len(table.frame) for table in tables])
        notify(f"Read {len(tables):,} files. The column '{name}' says which one a trial is from.")
    return frame, rt, response, untyped


def _stack(tables: list[Table]) -> tuple[pd.DataFrame, list[str]]:
    """Tables one under another, with each column under the spelling that came first."""
    kinds: dict[str, list[str]] = {}
    frames = []
    for table in tables:
        own = list(table.frame.columns)
        spare = {folded(name): name for name in kinds if name not in own}
        renamed = {
            name: spare[folded(name)]
            for name in own
            if name not in kinds and len(matching(spare.get(folded(name), "\0"), own)) == 1
        }
        frames.append(table.frame.rename(columns=renamed))
        for name, dtype in frames[-1].dtypes.items():
            kind = "text" if table.untyped else "number" if dtype.kind in "iuf" else str(dtype)
            kinds.setdefault(str(name), []).append(kind)
    if partial := [name for name, found in kinds.items() if len(found) < len(frames)]:
        notify(f"Some files lack {quoted(partial)}. Their trials have no value there.")
    untyped = [name for name, found in kinds.items() if "text" in found or len(set(found)) > 1]
    for frame in frames:
        for name in frame.columns.intersection(untyped):
            frame[name] = as_text(frame[name])
    joined = pd.concat(frames, ignore_index=True)
    return joined.astype(dict.fromkeys(untyped, "str")), untyped


def locate(tables: list[Table], position: int) -> str:
    """Where the user finds a row of the joined table."""
    for table in tables:
        if position < len(table.frame):
            break
        position -= len(table.frame)
    return f"{table.row_word} {table.frame.index[position]} of {table.source}"
