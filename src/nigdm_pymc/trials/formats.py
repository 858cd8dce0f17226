"""One file, of any format, as a table."""

import json
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError, notify
from .columns import matching, quoted, tidy_names
from .delimited import read_delimited
from .header import HEAD_ROWS, find_header, named_table, report_title
from .limits import require_bytes, require_columns, require_rows


@dataclass(frozen=True)
class Table:
    """Rows as they came. The index holds the numbers by which the user knows them."""

    frame: pd.DataFrame
    source: str
    row_word: str = "row"
    untyped: bool = False  # every cell is text, whatever it stands for


def from_frame(
    frame: pd.DataFrame, needed: Sequence[str], source: str, row_word: str = "row"
) -> Table:
    """A table whose columns have types already. Named levels of its index become columns."""
    require_rows(len(frame), source)
    if frame.empty:
        raise InputError(f"There are no trials in {source}.")
    frame = frame.set_axis(tidy_names(frame.columns, needed, source), axis=1)
    levels = [name for name in frame.index.names if isinstance(name, str) and name not in frame]
    frame = frame.assign(**{name: frame.index.get_level_values(name) for name in levels})
    return Table(frame, source, row_word)


def read_file(path: Path, needed: Sequence[str]) -> Table:
    """Read by the file's extension. `needed` names the time and the response."""
    if program := _FOREIGN.get(path.suffix.lower()):
        raise InputError(f"{path} is {program}, which cannot be read. Save the trials as CSV.")
    try:
        return READERS.get(path.suffix.lower(), _text)(path, needed)
    except UnicodeError:
        raise InputError(
            f"{path} is not text in the UTF-8 encoding. Save it again as UTF-8 (in Excel, "
            "'CSV UTF-8') or as .xlsx."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def _parsing(path: Path, kind: str) -> Iterator[None]:
    """Each library raises errors of many types on a damaged file."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"Cannot read {path} as {kind}: it is damaged, or of another format than its "
            f"extension says ({str(error)[:120] or type(error).__name__}). Save it again."
        ) from None


def _only[T](tables: Mapping[str, T], fits: Callable[[T], bool], path: Path, kind: str) -> T:
    """The one sheet or data frame of a file that holds trials."""
    if not tables:
        raise InputError(f"There are no trials in {path}: it has no {kind} with any rows.")
    names = [name for name, table in tables.items() if fits(table)] or list(tables)[:1]
    if len(names) > 1:
        raise InputError(
            f"More than one {kind} of {path} holds trials: {quoted(names)}. Save each one that "
            "you want as a file of its own, or load it yourself and pass the DataFrame."
        )
    if len(tables) > 1:
        notify(f"Read only the {kind} '{names[0]}' of {path}, which has {quoted(tables)}.")
    return tables[names[0]]


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _text(path: Path, needed: Sequence[str]) -> Table:
    return Table(read_delimited(path, needed), str(path), untyped=True)


def _spreadsheet(path: Path, needed: Sequence[str]) -> Table:
    with _parsing(path, "a spreadsheet"):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                require_bytes(sum(part.file_size for part in archive.filelist), f"{path}, unpacked")
        sheets = pd.read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    grids = {name: _numbered(grid.astype("str")) for name, grid in sheets.items() if len(grid)}

    def head(grid: pd.DataFrame) -> list[list[str]]:
        return grid.head(HEAD_ROWS).to_numpy().tolist()

    grid = _only(grids, lambda one: find_header(head(one), needed)[0][0] == 2, path, "sheet")
    require_columns(grid.shape[1], str(path))
    rows = head(grid)
    _, place = find_header(rows, needed)
    report_title(rows[:place], str(path))
    table = named_table(rows[place], grid.iloc[place + 1 :], needed, str(path))
    return Table(table, str(path), untyped=True)


def _parquet(path: Path, needed: Sequence[str]) -> Table:
    from pyarrow import parquet

    with _parsing(path, "Parquet"):
        require_rows(parquet.read_metadata(path).num_rows, str(path))
        frame = pd.read_parquet(path)
    return Table(_numbered(from_frame(frame, needed, str(path)).frame), str(path))


def _r_data(path: Path, needed: Sequence[str]) -> Table:
    import rdata

    with _parsing(path, "R data"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about R classes with no Python twin, such as tibbles
        found = rdata.read_rds(path) if path.suffix.lower() == ".rds" else rdata.read_rda(path)
    objects = found if isinstance(found, dict) else {path.stem: found}
    frames = {name: one for name, one in objects.items() if isinstance(one, pd.DataFrame)}

    def fits(frame: pd.DataFrame) -> bool:
        return all(matching(name, list(frame.columns)) for name in needed)

    return from_frame(_numbered(_only(frames, fits, path, "data frame")), needed, str(path))


def _json(path: Path, needed: Sequence[str]) -> Table:
    """A list of trials as jsPsych writes it, or one such list or trial on each line."""
    text = path.read_text(encoding="utf-8-sig").strip()
    with _parsing(path, "JSON"):
        try:
            documents = [json.loads(text)]
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            documents = [json.loads(line) for line in text.split("\n") if line.strip()]
    records = [record for document in documents for record in _json_records(document)]
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"{path} must hold a list of trials, each an object of names and values.")
    require_rows(len(records), str(path))
    require_columns(len({name for record in records for name in record}), str(path))
    cells = [{name: _json_cell(value) for name, value in record.items()} for record in records]
    with _parsing(path, "JSON"):
        frame = _numbered(pd.DataFrame(cells, dtype="str"))
    return Table(from_frame(frame, needed, str(path)).frame, str(path), "record", untyped=True)


def _json_records(document: Any) -> list[Any]:
    """The trials of a document. What stands beside a wrapped list is true of each trial."""
    if isinstance(document, dict):
        for key in "trials", "data":
            if isinstance(trials := document.get(key), list):
                rest = {name: value for name, value in document.items() if name != key}
                return [rest | one if isinstance(one, dict) else one for one in trials]
    return document if isinstance(document, list) else [document]


def _json_cell(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


READERS: dict[str, Callable[[Path, Sequence[str]], Table]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), _text),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _spreadsheet),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
    **dict.fromkeys((".json", ".jsonl"), _json),
    **dict.fromkeys((".rdata", ".rda", ".rds"), _r_data),
}
_FOREIGN = {
    ".mat": "a MATLAB file",
    ".sav": "an SPSS file",
    ".dta": "a Stata file",
    ".psydat": "PsychoPy's own format",
    **dict.fromkeys((".edat", ".edat2", ".edat3"), "an E-Prime file"),
    **dict.fromkeys((".pkl", ".pickle"), "a pickle"),
    **dict.fromkeys((".zip", ".gz"), "a compressed archive"),
}
