"""The bytes of a file, which may be compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO, Any

from ...support import limits
from ...support.columns import quoted
from ...support.errors import InputError, notify
from ...support.limits import require_within
from ..file_sizes import Size
from ..read_options import OptionNeeded

OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BLOCK = 1 << 22  # bytes
_PACKINGS = {
    ".gz": limits.ZIPPED_BYTES,
    ".zip": limits.ZIPPED_BYTES,
    ".xz": limits.XZ_BYTES,
    ".bz2": limits.BZ2_BYTES,
}


@dataclass(frozen=True)
class File:
    path: Path
    member: str | None = None  # in a zip archive
    size: Size = field(default_factory=Size)  # once it is measured

    def __str__(self) -> str:
        return str(self.path)

    @property
    def packing(self) -> str | None:
        suffix = self.path.suffix.lower()
        return suffix if suffix in _PACKINGS else None

    @property
    def suffix(self) -> str:
        """The extension of what the file holds."""
        return PurePath(self.member or unpacked_name(self.path)).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.member is None:
            with OPENERS.get(self.packing or "", open)(self.path, "rb") as stream:
                yield stream
        else:
            with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as stream:
                yield stream

    def blocks(self) -> Iterator[bytes]:
        """The content in pieces, up to the limit of its packing."""
        if self.packing is None:
            with self.open() as stream:
                yield from blocks_of(stream)
            return
        size = 0
        limit = _PACKINGS[self.packing]
        with parsing(self, f"a {self.packing} file"), self.open() as stream:
            for block in blocks_of(stream):
                size += len(block)
                require_within(limit, size, unpacks_to(self), "Unpack it, or keep less of it.")
                yield block

    def seekable(self) -> Path | io.BytesIO:
        """The content, for a library that jumps about in it."""
        if self.packing is None:
            return self.path
        for _ in self.blocks():  # the limit must be met before anything is kept
            pass
        with self.open() as stream:
            return io.BytesIO(stream.read())


def blocks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(_BLOCK), b"")


def unpacks_to(file: File) -> str:
    """How a refusal of unpacked bytes begins."""
    return f"{file} unpacks to at least"


def unpacked_name[P: PurePath](path: P) -> P:
    """The path without the extension of its packing."""
    return path.with_suffix("") if path.suffix.lower() in _PACKINGS else path


def file_in_archive(path: Path, table: str | None) -> File:
    """The one file of a zip archive, or the one that `table` names."""
    with parsing(path, "a .zip file"), zipfile.ZipFile(path) as archive:
        files = [part.filename for part in archive.filelist if not part.is_dir()]
    # macOS adds hidden files to every archive that it makes.
    names = [name for name in files if not PurePath(name).name.startswith(".")]
    if not names:
        raise InputError(f"There are no trials in {path}: the archive is empty.")
    if len(names) == 1:
        return File(path, names[0])
    chosen = [name for name in names if table in member_names(name)]
    if len(chosen) != 1:
        raise OptionNeeded(
            f"The archive {path} holds {quoted(names)}. Choose one with table= (--table), or "
            "unpack it and give the folder to read them all."
        )
    notify(f"Read only '{chosen[0]}' of the {len(names):,} files in {path}.")
    return File(path, chosen[0])


def member_names(member: str) -> tuple[str, str, str]:
    """What `table=` may call a file in an archive."""
    return member, PurePath(member).name, PurePath(member).stem


@contextmanager
def parsing(file: File | Path, kind: str) -> Iterator[None]:
    """Each library raises errors of many types, also on a sound file that is beyond it."""
    try:
        yield
    except (InputError, MemoryError, PermissionError, Warning):
        raise
    except Exception as error:
        reason = str(error)[:160].rstrip(".") or type(error).__name__
        raise InputError(
            f"Cannot read {file} as {kind} ({reason}). Check that it is complete and has the right "
            "extension. If it is, save only the trials, as CSV."
        ) from None
