"""A command's folder: one run has it at a time, and finished results are never given up."""

import io
import secrets
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import typer

from ..support.errors import InputError
from ..support.files import UNFINISHED, explaining, numbered, prepare_folder
from ..support.interrupts import postponed
from .outputs import Outputs
from .terminal import NO_REPORT, say


def _new_folder() -> Path:
    names = numbered(Path("results"))
    with explaining("to the current folder", "Choose another with --out."):
        while True:
            folder = next(names)
            with suppress(FileExistsError):  # of two runs that race, only one can make it
                folder.mkdir()
                return folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system holds the lock, and so frees it however the process ends."""
    import filelock

    path = folder / f"{UNFINISHED}lock"
    lock = filelock.FileLock(path, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(
            f"Another run of nigdm is writing to {folder}. Wait for it to end, or choose another "
            "folder with --out."
        ) from None
    except OSError:
        pass  # some network disks have no locks, and even there nothing is overwritten unasked
    try:
        yield
    finally:
        with postponed():
            if lock.is_locked:
                with suppress(OSError):  # on Windows it is `release` that removes the file
                    path.unlink()
            lock.release()


@contextmanager
def claimed(out: Path | None, overwrite: bool) -> Iterator[Path]:
    """The folder of `--out`, or the first free one, for this run alone."""
    named = Path("results") if overwrite and out is None else out
    is_new = named is None or not named.expanduser().exists()
    folder = prepare_folder(named or _new_folder(), [], overwrite)
    with _locked(folder):
        try:
            yield folder
            return
        except InputError as error:
            refusal = error
    if is_new:
        with suppress(OSError):  # unless it is empty, it stays
            folder.rmdir()
    raise refusal


def _other_folders() -> Iterator[Path]:
    name = f"nigdm-rescued-{secrets.token_hex(4)}"
    for place in (Path.cwd, Path.home, tempfile.gettempdir):
        with suppress(OSError, RuntimeError):  # there may be no such folder
            yield Path(place(), name)
    while sys.stdin is not None and sys.stdin.isatty():
        say("No disk took the results. Make room, and type a folder (or nothing, to give them up):")
        answer = sys.stdin.readline().strip()
        if not answer:
            return
        yield Path(answer, name).expanduser()


def keep(what: str, write: Callable[[Outputs], None], outputs: Outputs) -> None:
    """Write to the folder. Failing that write anywhere else, say where, and end the command."""
    with postponed():
        try:
            return write(outputs)
        except InputError as error:
            say(f"Error: {error}")
        for other in _other_folders():
            try:
                write(Outputs(other, outputs.kind))
            except InputError:
                with suppress(OSError):
                    other.rmdir()
                continue
            say(f"{what} saved in {other} instead.")
            raise typer.Exit(NO_REPORT)
        raise InputError(
            f"{what} lost: the current, home and temporary folders could not be written to either."
        )


def png(figure: Any) -> bytes:
    """The content of a figure's file."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=150)
    return picture.getvalue()
