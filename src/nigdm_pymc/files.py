"""Writing results: whole or not at all, never over earlier ones unasked, and text as text."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

type Location = str | os.PathLike[str]

# A spreadsheet runs a cell that begins with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def prepare_folder(folder: Location, names: Iterable[str], overwrite: bool) -> Path:
    """Make sure that these files can be written there, before the work that they will hold."""
    place = Path(folder).expanduser()
    try:
        place.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=place).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to the folder {place}: {error.strerror}. Choose another folder."
        ) from None
    taken = [place / name for name in names if (place / name).exists()]
    if folders := [path for path in taken if path.is_dir()]:
        raise InputError(f"{folders[0]} is a folder. Give the name of a file.")
    if taken and not overwrite:
        raise InputError(
            f"{listing(taken)} already exist{'s' * (len(taken) == 1)}. Choose another place, "
            "or allow it with overwrite=True (--overwrite on the command line)."
        )
    return place


@contextmanager
def replacing(path: Location, overwrite: bool = True) -> Iterator[Path]:
    """A temporary path, which takes the place of `path` if the block ends without an error."""
    target = Path(path).expanduser()
    folder = prepare_folder(target.parent, [target.name], overwrite)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".writing-") as scratch:
        yield Path(scratch, target.name)
        Path(scratch, target.name).replace(target)


def _inert(cell: Any) -> Any:
    if not (isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS)):
        return cell
    try:
        float(cell)
    except ValueError:
        return f"'{cell}"
    return cell


def csv_text(table: "pd.DataFrame") -> str:
    """A table's columns as CSV. Text that a spreadsheet would run gets a leading apostrophe."""
    words = table.select_dtypes(exclude=["number", "bool"])
    safe = table.copy()
    for name in words:
        safe[name] = words[name].astype(object).map(_inert)
    return safe.rename(columns=_inert).to_csv(index=False, lineterminator="\n")


def write_csv(table: "pd.DataFrame", path: Location, overwrite: bool = True) -> None:
    with replacing(path, overwrite) as temporary:
        temporary.write_text(csv_text(table), encoding="utf-8")
