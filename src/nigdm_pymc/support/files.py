"""Writing results: whole or not at all, never over earlier ones unasked, and text as text."""

import errno
import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import InputError, listing
from .interrupts import postponed

if TYPE_CHECKING:
    import pandas as pd

type Location = str | os.PathLike[str]

# The names of files that are not results. Only a killed program leaves one behind.
UNFINISHED = ".writing-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# A spreadsheet runs a cell that begins with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class WriteError(InputError, OSError):
    """A file or a folder cannot be written. `errno` is the system's reason."""


@contextmanager
def explaining(what: str, remedy: str = "Choose another place.") -> Iterator[None]:
    """Turn the system's refusal to write into a `WriteError`."""
    try:
        yield
    except OSError as cause:
        advice = "Make room, or choose another place." if cause.errno in _NO_ROOM else remedy
        error = WriteError(f"Cannot write {what}: {cause.strerror}. {advice}")
        error.errno = cause.errno
        raise error from None


def _unfinished(folder: Path) -> Path:
    # Not by `tempfile`: what it makes is private to its owner, even once moved, and on Windows
    # it tries billions of names in a folder where it may not write.
    return folder / f"{UNFINISHED}{secrets.token_hex(8)}"


def make_writable_folder(folder: Path) -> None:
    """Make the folder if need be. An OSError says that it takes no new file."""
    folder.mkdir(parents=True, exist_ok=True)
    probe = _unfinished(folder)
    with postponed():
        probe.touch(exist_ok=False)
        probe.unlink()


def _already_there(paths: list[Path]) -> InputError:
    return InputError(
        f"{listing(paths)} already {'exists' if len(paths) == 1 else 'exist'}. Choose another "
        "place, or allow it with overwrite=True (--overwrite on the command line)."
    )


def prepare_folder(folder: Location, names: Iterable[str], overwrite: bool) -> Path:
    """Make sure that these files can be written there, before the work that they will hold."""
    place = Path(folder).expanduser()
    with explaining(f"to the folder {place}", "Choose another folder."):
        make_writable_folder(place)
        taken = [place / name for name in names if (place / name).exists()]
    if folders := [path for path in taken if path.is_dir()]:
        raise InputError(f"{folders[0]} is a folder. Give the name of a file.")
    if taken and not overwrite:
        raise _already_there(taken)
    return place


def prepare_file(path: Location, overwrite: bool) -> Path:
    target = Path(path).expanduser()
    return prepare_folder(target.parent, [target.name], overwrite) / target.name


def require_same_kind(path: Path, kind: str, suffixes: tuple[str, ...], start: bytes) -> None:
    """Even with `overwrite`, a result must not take the place of another kind of file."""
    if path.suffix.lower() in suffixes or path.is_dir() or not path.exists():
        return
    if path.is_file():
        with suppress(OSError), path.open("rb") as file:
            if file.read(len(start)) in (start, b""):
                return
    raise InputError(
        f"{path} already exists and is not {kind}, so even overwrite=True does not replace it. "
        "Choose another name, or delete it first."
    )


def numbered(path: Path) -> Iterator[Path]:
    """The path itself, and then its name with -2, -3 and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def set_aside(path: Path) -> Path:
    """Free a name without losing its file, and give the file's new path."""
    names = numbered(path.with_stem(f"{path.stem}-earlier"))
    target = next(name for name in names if not os.path.lexists(name))
    with explaining(str(target)), postponed():
        _move(path, target, overwrite=False)
    return target


def _store(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # a network disk or a quota may refuse only now


def _move(source: Path, target: Path, overwrite: bool) -> None:
    if not overwrite:
        try:
            target.touch(exist_ok=False)  # of two programs that race, only one can make the name
        except FileExistsError:
            raise _already_there([target]) from None
    try:
        source.replace(target)
    except OSError:
        if not overwrite:
            target.unlink()
        raise


def write_files(
    folder: Location, contents: Mapping[str, bytes | None], overwrite: bool | Callable[[Path], bool]
) -> None:
    """Write files that belong together: none appears until all of them are on the disk.

    None stands for a file that is not among these results, and must not stay from earlier ones.
    A function as `overwrite` is asked about each file just before it would go.
    """
    may_go = overwrite if callable(overwrite) else lambda _: overwrite
    place = prepare_folder(folder, contents, bool(overwrite))
    new = {name: content for name, content in contents.items() if content is not None}
    waiting = {name: _unfinished(place) for name in new}
    first = next(iter(new), None)
    rest = sorted(name for name in contents if name != first)
    try:
        with explaining(listing(place / name for name in new)):
            for name, content in new.items():
                _store(waiting[name], content)
            with postponed():
                # The rest go first, so that no failure leaves old ones beside new.
                for name in rest:
                    if may_go(place / name):
                        (place / name).unlink(missing_ok=True)
                for name, source in waiting.items():
                    _move(source, place / name, may_go(place / name))
    finally:
        for source in waiting.values():
            with suppress(OSError):
                source.unlink()


def write_file(path: Location, content: bytes, overwrite: bool = False) -> None:
    target = Path(path).expanduser()
    write_files(target.parent, {target.name: content}, overwrite)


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
