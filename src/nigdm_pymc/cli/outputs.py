"""The files that a command writes. It replaces or deletes only what it wrote in an earlier run.

Each folder has a record of what was written there: a line for each file, with the hash of its
content, the kind of result and its name. So a file that has been edited since is the user's.
"""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from ..support.errors import InputError
from ..support.files import numbered, prepare_folder, write_files
from ..support.interrupts import postponed
from .terminal import say

RECORD = ".nigdm-written"
REPORT = "report.html"


class _Entry(NamedTuple):
    digest: str
    kind: str
    name: str


def _digest(path: Path) -> str | None:
    """None for what no command writes, such as a link, a folder or a device."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _recorded(folder: Path) -> set[_Entry]:
    try:
        lines = (folder / RECORD).read_bytes().splitlines()
    except OSError:
        return set()
    rows = (line.decode(errors="surrogateescape").split(" ", 2) for line in lines)
    return {_Entry(*row) for row in rows if len(row) == len(_Entry._fields)}


def _record(folder: Path, entries: Iterable[_Entry]) -> None:
    """Lines are only ever added, so that runs which share a folder lose none of each other's."""
    text = "".join(f"{' '.join(entry)}\n" for entry in entries)
    path = folder / RECORD
    if path.is_symlink():
        return
    # Without the record the results are still whole, and a later run only refuses to replace them.
    with suppress(OSError), path.open("ab") as file:
        file.write(text.encode(errors="surrogateescape"))


def _is_same(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except OSError:
        return False


class Outputs:
    """One run's files in one folder. `kind` keeps a report, say, from replacing a fit."""

    def __init__(
        self, folder: Path, kind: str, overwrite: bool = False, inputs: Iterable[Path] = ()
    ) -> None:
        self.folder = folder.expanduser()
        self.kind = kind
        self.overwrite = overwrite
        self.written: list[str] = []
        self._inputs = list(inputs)
        self._adopted: set[_Entry] = set()

    @classmethod
    def of_file(cls, path: Path, kind: str, overwrite: bool, inputs: Iterable[Path] = ()) -> Self:
        """For a command that writes one file, which is checked at once."""
        path = path.expanduser()
        outputs = cls(path.parent, kind, overwrite, inputs)
        outputs.require([path.name])
        return outputs

    def require(self, names: Iterable[str], others: Sequence[str] = ()) -> None:
        """Refuse before the work if a name is taken. Earlier results among `others` count too."""
        names = list(names)
        prepare_folder(self.folder, names, overwrite=True)
        for name in names:
            path = self.folder / name
            if self._is_input(path):
                raise InputError(
                    f"{path} is an input of this command, so no result may take its place. "
                    "Choose another place with --out."
                )
            if os.path.lexists(path) and not self._is_earlier(path):
                raise InputError(
                    f"{path} already exists, and is not known to be an earlier, unchanged result "
                    "of this command, so even --overwrite does not replace it. Move or delete it, "
                    "or choose another place with --out."
                )
        earlier = [name for name in others if self._is_earlier(self.folder / name)]
        prepare_folder(self.folder, dict.fromkeys([*names, *earlier]), self.overwrite)
        for name in others:
            path = self.folder / name
            if name not in earlier and path.exists() and not self._is_input(path):
                say(f"Notice: {path} is left as it is, and will not be a result of this run.")

    def place(self, name: str) -> Path:
        """Where that result goes. If its name has been taken, it gets a number."""
        wanted = self.folder / name
        found = next(path for path in numbered(wanted) if self._is_free(path))
        if found != wanted:
            say(f"Notice: {wanted} is taken, and is left as it is. This run's goes to {found}.")
        return found

    def write(
        self, contents: Mapping[str, bytes], *, afresh: bool = False, renaming: bool = True
    ) -> None:
        """Write files that belong together. With `afresh`, all earlier results of this kind go.

        Without `renaming`, a name that has been taken is an error.
        """
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
        # To replace a file by the same bytes loses nothing, whoever wrote it.
        for name, digest in digests.items():
            self._adopted.add(_Entry(digest, self._kind_of(name), name))
        if not renaming:
            self.require(contents)
        names = {name: self.place(name).name for name in contents}
        files: dict[str, bytes | None] = {names[name]: x for name, x in contents.items()}
        if afresh:
            known = {entry.name for entry in self._known()} - files.keys()
            # The names come from the folder, so that no record can lead outside it.
            paths = [path for path in self.folder.glob("*") if path.name in known]
            files |= {path.name: None for path in paths if self._may_replace(path)}
        with postponed():
            write_files(self.folder, files, self._may_replace)
            entries = [
                _Entry(digests[wanted], self._kind_of(given), given)
                for wanted, given in names.items()
            ]
            _record(self.folder, entries)
            self.written += names.values()

    def record(self, path: Path) -> None:
        """Count a file that has just been written to a `place` among these results."""
        entry = self._entry(path.name)
        if entry is not None:
            _record(self.folder, [entry])
            self.written.append(path.name)

    def _kind_of(self, name: str) -> str:
        """`nigdm fit` and `nigdm report` replace each other's report."""
        return "report" if (self.kind, name) == ("fit", REPORT) else self.kind

    def _entry(self, name: str) -> _Entry | None:
        digest = _digest(self.folder / name)
        return None if digest is None else _Entry(digest, self._kind_of(name), name)

    def _known(self) -> set[_Entry]:
        return _recorded(self.folder) | self._adopted

    def _is_input(self, path: Path) -> bool:
        return any(_is_same(path, one) for one in self._inputs)

    def _is_earlier(self, path: Path) -> bool:
        return not self._is_input(path) and self._entry(path.name) in self._known()

    def _may_replace(self, path: Path) -> bool:
        return self.overwrite and self._is_earlier(path)

    def _is_free(self, path: Path) -> bool:
        return not os.path.lexists(path) or self._may_replace(path)
