"""A DataTree as a netCDF file that ends in the checksum of all its bytes.

HDF5 ignores what follows its own data, so other programs open the file as usual. The checksum is
tested before HDF5 reads anything, since a damaged header can crash it.
"""

import hashlib
import io
import os
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xarray as xr

from .errors import InputError, notify
from .files import Location, require_same_kind, write_file

_MARK = b"\nnigdm-pymc sha256 "
_ENDING_SIZE = len(_MARK) + 2 * hashlib.sha256().digest_size
# A program that edits the file drops the ending, and keeps this attribute.
_HAD_CHECKSUM = "nigdm_checksum"
_HDF5_START = b"\x89HDF\r\n\x1a\n"
# Bytes
_BLOCK = 2**20
_HEADERS = 2**25


def _ending(file: BinaryIO, size: int) -> bytes:
    """What should follow the first `size` bytes."""
    digest = hashlib.sha256()
    file.seek(0)
    for start in range(0, size, _BLOCK):
        digest.update(file.read(min(_BLOCK, size - start)))
    return _MARK + digest.hexdigest().encode()


def _require_memory(tree: xr.DataTree) -> None:
    needed = tree.nbytes + tree.nbytes // 8 + _HEADERS  # a buffer grows by an eighth at a time
    try:
        np.empty(needed, np.uint8)
    except MemoryError:
        raise MemoryError(
            f"Saving this fit needs {needed:,} bytes of free memory. Free some, or delete a large "
            "group of fit.idata, such as log_likelihood, which can be added again."
        ) from None


def tree_content(tree: xr.DataTree) -> bytes:
    marked = tree.copy()
    marked.attrs[_HAD_CHECKSUM] = "sha256"
    # HDF5 crashes the interpreter if a write fails. So it gets memory that is there, and no disk.
    _require_memory(tree)
    content = io.BytesIO()
    marked.to_netcdf(content, engine="h5netcdf")
    size = content.seek(0, os.SEEK_END)
    content.write(_ending(content, size))
    # This copies nothing, and a view from `getbuffer` can crash Python 3.12's garbage collector.
    return content.getvalue()


def write_tree(tree: xr.DataTree, path: Location, overwrite: bool) -> None:
    require_same_kind(Path(path).expanduser(), "a saved fit", (".nc",), _HDF5_START)
    write_file(path, tree_content(tree), overwrite)


def _has_checksum(file: BinaryIO, path: Path) -> bool:
    """Whether the file ends in a checksum. One that does not match is an error."""
    whole = file.seek(0, os.SEEK_END)
    size = max(whole - _ENDING_SIZE, 0)
    file.seek(size)
    found = file.read()
    if not found.startswith(_MARK):
        return False
    if found != _ending(file, size):
        raise InputError(
            f"{path} is damaged: it does not match its checksum. Use another copy, or fit again."
        )
    return True


def _parsed(file: BinaryIO, path: Path, intact: bool) -> xr.DataTree:
    file.seek(0)
    try:
        return xr.load_datatree(file, engine="h5netcdf")
    except MemoryError:
        raise
    except Exception as error:  # HDF5 fails in many ways
        if intact or isinstance(error, ImportError):
            raise InputError(
                f"The library that reads netCDF failed on {path} ({error}), by no fault of the "
                "file. Check that memory is free, and that h5netcdf and h5py are up to date."
            ) from error
        raise InputError(
            f"{path} cannot be opened: it is cut short, damaged, or not a saved fit ({error}). "
            "Copy it again, or give the file that Fit.save or nigdm fit wrote."
        ) from None


def read_tree(path: Path) -> tuple[xr.DataTree, bool]:
    """The file's tree, and whether a checksum shows that it is as it was saved."""
    try:
        with path.open("rb") as file:
            intact = _has_checksum(file, path)
            tree = _parsed(file, path, intact)
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"There is no file {path}. Give the path of a saved fit.") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check that it is a file that you may read."
        ) from None
    except MemoryError:
        raise MemoryError(
            f"There is too little memory to open {path}, which has {path.stat().st_size:,} bytes. "
            "Close other programs, or use a machine with more."
        ) from None
    if tree.attrs.pop(_HAD_CHECKSUM, None) and not intact:
        notify(
            f"{path} was changed after it was saved, and has lost its checksum. If you did not "
            "edit it, use another copy."
        )
    return tree, intact
