"""A BIDS data set, whose file names say whose trials a file holds, and of which task and run."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path

import pandas as pd

from ..support.columns import folded, free_name, quoted
from ..support.errors import InputError, counted, notify
from .formats.extensions import measure_file, read_file
from .formats.table import Table
from .query import may_keep, names_in
from .read_options import OptionNeeded, Options

_NAME = re.compile(r"sub-[^_]+(?:_[^_-]+-[^_]+)*_(?:events|beh)\.tsv")
_COLUMNS = {"sub": "subject", "ses": "session", "task": "task", "run": "run"}
_PERSON = "participant_id"


def entities(path: Path) -> dict[str, str]:
    """What the name of an events file says. That of any other file says nothing."""
    pairs = re.findall(r"([^_-]+)-([^_]+)_", path.name) if _NAME.fullmatch(path.name) else []
    return {_COLUMNS[key]: value for key, value in pairs if key in _COLUMNS}


def events_in(folder: Path) -> list[Path]:
    """The events files of a data set, a subject or a session, and none of `derivatives`."""
    is_inner = folder.resolve().name.startswith(("sub-", "ses-"))
    found = sorted(filter(entities, folder.glob("**/*.tsv" if is_inner else "sub-*/**/*.tsv")))
    runs = {path.stem.removesuffix("_events") for path in found if path.stem.endswith("_events")}
    twins = {path for path in found if path.stem.removesuffix("_beh") in runs}
    if twins:
        notify(
            f"Passed over {counted(len(twins), '_beh.tsv file')} whose run has events too. "
            f"If those hold the trials, give the pattern {folder / 'sub-*/**/*_beh.tsv'}."
        )
    return [path for path in found if path not in twins]


def of_chosen_tasks(paths: list[Path], options: Options) -> tuple[list[Path], list[str]]:
    """The files to read, and the other tasks. Those have other columns, and so are not read."""
    tasks = pd.Series([entities(path).get("task") for path in paths], dtype="str")
    if tasks.nunique() < 2:
        return paths, []
    query = options.query if isinstance(options.query, str) else ""
    named = [name for name in names_in(query) if folded(name) in ("task", "bids_task")]
    kept = may_keep(tasks.to_frame(max(named, key=len)), query) if named else None
    if kept is None or not kept.any():
        first = f"task == '{tasks.dropna().iloc[0]}'"
        advice = (Options() if named else options).also_query(first)
        raise OptionNeeded(
            f"The files are of the tasks {quoted(tasks.dropna().unique())}. Choose among them "
            f"with a query, as in {advice}."
        )
    others = list(tasks[~kept].unique())
    if others:
        count = counted((~kept).sum(), "file")
        notify(f"Passed over {count} of the other tasks: {quoted(others)}.")
    return [path for path, keep in zip(paths, kept, strict=True) if keep], others


def with_rows_for(other_tasks: list[str], frame: pd.DataFrame) -> pd.DataFrame:
    """The table with a last row for each task that was passed over.

    A query that names such a task would otherwise report that there is none, as of a slip.
    """
    name = "bids_task" if "bids_task" in frame else "task"
    if not other_tasks or name not in frame or frame[name].dtype != "str":
        return frame
    # Their labels are empty. They borrow their numbers, so that each column keeps its type.
    rows: pd.DataFrame = frame.take([0] * len(other_tasks)).select_dtypes(exclude="str")
    return pd.concat([frame, rows.assign(**{name: other_tasks})], ignore_index=True)


def columns_of(tables: list[Table], taken: Collection[str], options: Options) -> pd.DataFrame:
    """A row of text for each table, from the name of its file and from `participants.tsv`."""
    participants = cache(lambda path: _participants(path, options))
    rows = []
    unlisted = set()
    for table in tables:
        row = entities(table.path) if table.path else {}
        listed_in = _participants_file(table.path) if row and table.path else None
        if listed_in:
            people = participants(listed_in)
            if row["subject"] not in people:
                unlisted.add(row["subject"])
            for name, value in people.get(row["subject"], {}).items():
                row.setdefault(name, value)
        rows.append(row)
    frame = pd.DataFrame(rows, dtype="str")
    names = {
        name: free_name(f"bids_{name}", taken) if name in taken else name for name in frame.columns
    }
    if names:
        notify(
            f"The BIDS layout gave the columns {quoted(names.values())}, of which "
            f"'{names['subject']}' tells the people apart."
        )
    if unlisted:
        notify(f"participants.tsv has no row, and so no values, for {quoted(sorted(unlisted))}.")
    return frame.rename(columns=names)


def _participants_file(events: Path) -> Path | None:
    for folder in events.absolute().parents[:4]:  # at the deepest, it lies in sub-01/ses-1/func
        if (folder / "participants.tsv").is_file():
            return folder / "participants.tsv"
    return None


def _participants(path: Path, options: Options) -> dict[str, dict[str, str]]:
    """Each subject's row."""
    own = Options(rt=_PERSON, signed=True, encoding=options.encoding)  # so it needs that one column
    frame = read_file(measure_file(path, own), own)[0].frame
    if _PERSON not in frame:
        raise InputError(f"{path} has no column '{_PERSON}', which BIDS requires. Add it.")
    frame = frame.drop_duplicates()
    subjects = frame[_PERSON].str.strip().str.removeprefix("sub-")
    twice = subjects[subjects.duplicated()]
    if len(twice):
        raise InputError(
            f"{path} has another row for subject '{twice.iloc[0]}' at row {twice.index[0]}. Keep "
            "one row for each person."
        )
    return {
        subject: dict(row) for subject, (_, row) in zip(subjects, frame.iterrows(), strict=True)
    }
