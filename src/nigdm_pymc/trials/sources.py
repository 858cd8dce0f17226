"""Finding the files that a user means, and reading each."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path, PurePath

import pandas as pd

from ..support.errors import InputError, choices, collecting_notices, counted, listing, notify
from ..support.files import Location
from . import bids
from .file_sizes import Size, require_shape
from .formats.extensions import FORMATS, measure_file, read_file
from .formats.packing import OPENERS, File, unpacked_name
from .formats.table import NoTrials, Table, from_frame
from .read_options import OptionNeeded, Options

type Source = pd.DataFrame | Location | Iterable[Location]

# Beside other files of trials, these are more often a backup, a workspace or a summary.
_LAST_RESORT = (".zip", ".mat", ".sav", ".zsav", ".dta")


def read_tables(source: Source, options: Options) -> tuple[list[Table], list[str]]:
    """The tables, and the tasks of a BIDS data set whose files were passed over."""
    if isinstance(source, pd.DataFrame):
        if not options.header or options.encoding is not None or options.table is not None:
            raise OptionNeeded("header=, encoding= and table= are for files, not for a DataFrame.")
        return [from_frame(source, options.needed, "the table", "index")], []
    several = isinstance(source, Iterable) and not isinstance(source, str | dict)
    places = list(source) if several else [source]  # type: ignore[arg-type]
    if not places or not all(isinstance(place, str | os.PathLike) for place in places):
        raise InputError(
            "Give the trials as a path, a list of paths or one DataFrame. "
            "Join several DataFrames with pandas.concat first."
        )
    paths = [path for place in places for path in _expand(str(place))]
    _require_distinct(paths)
    paths, other_tasks = bids.of_chosen_tasks(paths, options)
    return _read_files(paths, options), other_tasks


def _read_files(paths: list[Path], options: Options) -> list[Table]:
    """All are measured before any is read, so that too much is refused at once."""
    whole = str(paths[0]) if len(paths) == 1 else f"these {len(paths):,} files"
    Size(sum(path.stat().st_size for path in paths if path.exists())).require(whole)
    files = []
    total = Size()
    for path in paths:
        file = measure_file(path, options)
        files.append(file)
        total += file.size
        total.require(whole)
    tables = []
    rows = 0
    columns = set[str]()
    for table in _tables_of(files, options):
        tables.append(table)
        rows += len(table.frame)
        columns.update(table.frame.columns)
        require_shape(rows, len(columns), whole)
    if not tables:
        raise NoTrials(whole)
    return tables


def _tables_of(files: list[File], options: Options) -> Iterator[Table]:
    for file in files:
        try:
            yield from read_file(file, options)
        except NoTrials as error:
            if not bids.entities(file.path):  # BIDS asks for an events file, even of a failed run
                raise
            notify(f"{error} It was passed over.")


def files_read(places: Iterable[str]) -> list[Path]:
    """The files that reading these places opens. Its notices are left to the reading."""
    with collecting_notices(show=False):
        return [path for place in places for path in _expand(place)]


def _expand(place: str) -> list[Path]:
    """The files that a path, a folder or a pattern stands for."""
    place = os.path.expanduser(place)
    if os.path.isfile(place):
        return [Path(place)]
    folder = os.path.isdir(place)
    if folder and (events := bids.events_in(Path(place))):
        return events
    if folder and os.path.exists(os.path.join(place, "dataset_description.json")):
        raise NoTrials(f"the BIDS folder {place}: no subject has an _events.tsv or _beh.tsv")
    if not folder and not any(sign in place for sign in "*?["):
        raise InputError(_absent(place))
    pattern = os.path.join(glob.escape(place), "*") if folder else place
    # Excel leaves a file named "~$…" beside a workbook that is open.
    found = [Path(one) for one in sorted(glob.glob(pattern, recursive=True))]
    files = [path for path in found if path.is_file() and not path.name.startswith("~$")]
    tables = _of_trials(files) if folder else files
    if not tables and folder:
        raise InputError(f"The folder {place} has no file that ends in {listing(FORMATS, 20)}.")
    if not tables:
        raise InputError(f"No file matches {place}. Check the folder and the extension.")
    if others := sorted({path.name for path in files} - {path.name for path in tables}):
        notify(
            f"Passed over {counted(len(others), 'other file')} in {place}: {listing(others, 3)}."
        )
    return tables


def _is_readable(path: Path) -> bool:
    return unpacked_name(path).suffix.lower() in FORMATS or path.suffix.lower() == ".zip"


def _of_trials(files: list[Path]) -> list[Path]:
    """The files of a folder to read. A compressed copy of one would double its trials."""
    present = set(files)
    readable = [
        path
        for path in filter(_is_readable, files)
        if path.suffix.lower() not in OPENERS or unpacked_name(path) not in present
    ]
    usual = [path for path in readable if path.suffix.lower() not in _LAST_RESORT]
    # Presentation's trials are in its logs, but other programs write theirs beside the trials.
    return usual or readable or [path for path in files if path.suffix.lower() == ".log"]


def _absent(place: str) -> str:
    if "://" in place:
        return f"{place} is an address. Download the file, and give its path."
    if os.path.exists(place):
        return f"{place} is not an ordinary file. Save the trials to a file, and give its path."
    beside = glob.glob(os.path.join(glob.escape(os.path.dirname(place)), "*"))
    names = sorted(Path(one).name for one in beside if _is_readable(Path(one)))
    hint = choices(Path(place).name, names) if names else "Check the path."
    return f"There is no file {place}. {hint}"


def _require_distinct(paths: list[Path]) -> None:
    seen = set()
    for path in paths:
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice, which would double its trials. Give it once.")
        seen.add(path.resolve())


def file_labels(paths: Sequence[PurePath]) -> list[str]:
    """Stems, or as much more of each absolute path as it takes to tell the files apart."""
    # Paths on two Windows drives share nothing, for which os.path.commonpath raises an error.
    folders = zip(*(path.parent.parts for path in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, folders)))
    relative = [type(path)(*path.parts[shared:]) for path in paths]
    bare = [unpacked_name(path).with_suffix("") for path in relative]
    for labels in [path.name for path in bare], [path.as_posix() for path in bare]:
        if len(set(labels)) == len(paths):
            return labels
    return [path.as_posix() for path in relative]
