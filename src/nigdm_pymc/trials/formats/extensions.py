"""One file as a table, in the format that its extension names."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from ...support.errors import InputError
from ..file_sizes import KEEP_LESS, Size
from ..read_options import EVERY_TABLE, OptionNeeded, Options
from . import arrow, json_trials, logs, matlab, matlab_values, spss_stata, text, workbook
from .delimited import read_delimited
from .packing import File, file_in_archive, member_names
from .table import Table


@dataclass(frozen=True)
class Format:
    measure: Callable[[File], Size]  # refuses what is past a limit, in little time and memory
    read: Callable[[File, Options], list[Table]]
    several_tables: bool = False


def _read_text(file: File, options: Options) -> list[Table]:
    lines = text.lines(file, options.encoding)
    first = next(lines, "").removeprefix("\ufeff")
    second = next(lines, "")
    lines = chain([first, second] if second else [first], lines)
    source = str(file)
    if first.strip() == logs.EPRIME_START:
        return [logs.read_eprime(lines, options.rt, source)]
    if logs.PRESENTATION_START.fullmatch(first + second):
        return [logs.read_presentation(lines, options, source)]
    return [Table(read_delimited(lines, file.size.rows, options, source), source, untyped=True)]


def _stored_size(file: File) -> Size:
    """For a format whose reader holds it to its limits while it unpacks it."""
    return Size(file.path.stat().st_size)


def _read_r(file: File, options: Options) -> list[Table]:
    from . import r_data  # which imports rdata, and with it xarray

    return r_data.read(file, options)


_TEXT = Format(text.measure, _read_text)
_WORKBOOK = Format(workbook.measure, workbook.read, several_tables=True)
FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), _TEXT),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _WORKBOOK),
    **dict.fromkeys((".parquet", ".pq"), Format(arrow.measure_parquet, arrow.read_parquet)),
    **dict.fromkeys((".feather", ".arrow"), Format(arrow.measure_feather, arrow.read_feather)),
    **dict.fromkeys((".json", ".jsonl"), Format(json_trials.measure, json_trials.read)),
    **dict.fromkeys((".rdata", ".rda", ".rds"), Format(_stored_size, _read_r, several_tables=True)),
    **dict.fromkeys((".sav", ".zsav", ".dta"), Format(spss_stata.measure, spss_stata.read)),
    ".mat": Format(matlab_values.measure, matlab.read, several_tables=True),
}
_FOREIGN = {
    ".psydat": ("PsychoPy's own format", "Give the .csv file that PsychoPy wrote beside it."),
    **dict.fromkeys(
        (".edat", ".edat2", ".edat3", ".emrg", ".emrg2", ".emrg3"),
        ("E-Prime's own format", "Give the .txt log beside it, or export it from E-DataAid."),
    ),
    **dict.fromkeys((".pkl", ".pickle"), ("a pickle", "Save the trials as CSV.")),
    **dict.fromkeys(
        (".tar", ".tgz", ".7z", ".rar", ".zst", ".zip", ".gz", ".bz2", ".xz"),
        ("an archive of another kind, or inside an archive", "Unpack it, and give the folder."),
    ),
}


def measure_file(path: Path, options: Options) -> File:
    with _reading(File(path), options):
        file = file_in_archive(path, options.table) if path.suffix.lower() == ".zip" else File(path)
        if file.suffix in _FOREIGN:
            kind, remedy = _FOREIGN[file.suffix]
            raise InputError(f"{path} is {kind}, which cannot be read. {remedy}")
        return replace(file, size=FORMATS.get(file.suffix, _TEXT).measure(file))


def read_file(file: File, options: Options) -> list[Table]:
    """Read a file that has been measured, by its extension."""
    format = FORMATS.get(file.suffix, _TEXT)
    if file.member and options.table in member_names(file.member):
        options = replace(options, table=None)
    if options.table not in (None, EVERY_TABLE) and not format.several_tables:
        raise OptionNeeded(f"{file} holds only one table. Leave out table= (--table).")
    with _reading(file, options):
        return [replace(table, path=file.path) for table in format.read(file, options)]


@contextmanager
def _reading(file: File, options: Options) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise text.undecodable(file, options.encoding) from None
    except MemoryError:
        raise InputError(f"There is not enough memory to read {file}. {KEEP_LESS}") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
