"""numba's cache on disk, made so that a fault in it costs only the time to compile.

numba's own raises if it has nowhere to write, if the disk is full or if a file is cut short, and
it runs damaged machine code. It has no public way to change that, so this extends its classes.
"""

import functools
import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numba.core import caching

from ..support.errors import notify
from ..support.files import make_writable_folder

_DIGEST_SIZE = hashlib.sha256().digest_size


@functools.cache  # once is enough
def _note_unsaved(reason: str) -> None:
    notify(
        f"The compiled code cannot be kept on disk ({reason}), so each program compiles it "
        "again, which takes a minute or two. To keep it, set the environment variable "
        "NUMBA_CACHE_DIR to a folder that you can write to."
    )


def _is_intact(path: str) -> bool:
    try:
        content = Path(path).read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-_DIGEST_SIZE]).digest() == content[-_DIGEST_SIZE:]


class _CheckedFiles(caching.IndexDataCacheFile):
    """Each file ends in its checksum, which unpickling ignores. A damaged one counts as absent."""

    @contextmanager
    def _open_for_write(self, filepath: str) -> Iterator[io.BytesIO]:
        yield (content := io.BytesIO())
        with super()._open_for_write(filepath) as file:
            file.write(content.getvalue() + hashlib.sha256(content.getvalue()).digest())

    def _load_index(self) -> dict[Any, str]:
        return super()._load_index() if _is_intact(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if _is_intact(self._data_path(name)) else None

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        # The index is written first, so after a failure it may name another signature's code.
        saved_key, data = super().load(key) or (None, None)
        return data if saved_key == key else None


def _ensure_cache_path(locator: Any) -> None:
    make_writable_folder(Path(locator.get_cache_path()))  # numba's own test can hang on Windows


class _Places(caching.CompileResultCacheImpl):
    _locator_classes = tuple(
        type(locator.__name__, (locator,), {"ensure_cache_path": _ensure_cache_path})
        for locator in (
            caching.UserProvidedCacheLocator,
            caching.InTreeCacheLocator,
            caching.UserWideCacheLocator,
        )
    )


class _Cache(caching.FunctionCache):
    _impl_class = _Places

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        # The file's name has the sources' hash. numba's hash of a closure differs in each process.
        return sig, codegen.magic_tuple()

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            _note_unsaved(error.strerror)


class _NoCache(caching.NullCache):
    def save_overload(self, sig: Any, data: Any) -> None:
        _note_unsaved("neither the package's folder nor the home folder takes files")


def cached[C: Any](compiler: C) -> C:
    """Give a dispatcher or a C function the cache, before it compiles anything."""
    try:
        compiler._cache = _Cache(compiler.__wrapped__)
    except RuntimeError:  # numba found no folder to write to
        compiler._cache = _NoCache()
    return compiler
