"""The variables of a MATLAB file, in one plain form for every version of the format.

A struct is a dict, and an array of structs is a dict of cell arrays, so `people(s).rt` becomes
`people["rt"][s]`. A cell array has the dtype object, and [] is None. No axis has the length 1.

pymatreader is not used, since it keeps only a part of a matrix of structs.
"""

import shutil
import struct
import tempfile
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from ...support import limits
from ...support.limits import require_within
from ..file_sizes import OTHER_FORMAT, Size, at_least
from .packing import File, parsing, unpacks_to

OBJECT = object()  # stands for a table, a string, a function, or anything else that is no array
OBJECT_REMEDY = (
    "Only MATLAB can read an object such as a table, a string or a categorical. Write a table "
    "with writetable, or convert text with cellstr."
)

# From MathWorks' "MAT-File Format"
_HEADER = 128
_COMPRESSED = 15
_OBJECT_MARK = 0xDD000000  # the first of the numbers that version 7.3 stores for an object


def measure(file: File) -> Size:
    from scipy.io.matlab import matfile_version

    size = 0
    for block in file.blocks():
        size += len(block)
        require_within(limits.MATLAB_BYTES, size, at_least(file), OTHER_FORMAT)
    with parsing(file, "a MATLAB file"), file.open() as stream:
        version = matfile_version(stream)[0]
        if version == 1:
            size = sum(_variable_sizes(stream))
        elif version == 2:
            size = _dataset_bytes(file)
    require_within(limits.MATLAB_BYTES, size, unpacks_to(file), OTHER_FORMAT)
    return Size(size)


def _variable_sizes(stream: IO[bytes]) -> Iterator[int]:
    """Each variable begins with its type and its length, and so does a compressed one inside."""
    stream.seek(_HEADER - 2)
    tag = struct.Struct("<II" if stream.read(2) == b"IM" else ">II")
    while len(start := stream.read(tag.size)) == tag.size:
        kind, length = tag.unpack(start)
        end = stream.tell() + length
        if kind == _COMPRESSED:
            inner = zlib.decompressobj().decompress(stream.read(1024), tag.size)
            _, length = tag.unpack(inner)
        yield length
        stream.seek(end)


def _dataset_bytes(file: File) -> int:
    import h5py

    sizes: list[int] = []
    with h5py.File(file.seekable()) as stored:
        cells = len(stored.get("#refs#", ()))
        require_within(limits.MATLAB_CELLS, cells, at_least(file), OTHER_FORMAT)
        stored.visititems(lambda _, one: sizes.append(getattr(one, "nbytes", 0)))
    return sum(sizes)


def variables(file: File) -> dict[str, Any]:
    with parsing(file, "a MATLAB file"), tempfile.TemporaryDirectory() as folder:
        path = file.path
        if file.packing:  # the library takes only a path
            path = Path(folder, "unpacked.mat")
            with file.open() as stream, path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        loaded = _loader()(str(path))
        return {name: _plain(one) for name, one in loaded.items() if name[0] not in "_#"}


def _loader() -> Callable[[str], dict[str, Any]]:
    with warnings.catch_warnings():
        # The library's own code uses a type that NumPy has deprecated. No file is open yet.
        warnings.simplefilter("ignore", DeprecationWarning)
        import hdf5storage

        class Arrays(hdf5storage.marshallers.NumpyScalarArrayMarshaller):
            def read(self, file: Any, stored: Any, attributes: Any) -> Any:
                try:
                    value: Any = super().read(file, stored, attributes)
                except (TypeError, ValueError):  # on which the library drops a field in silence
                    return OBJECT
                if attributes["MATLAB_class"] is None:  # a field of an array of structs
                    return np.transpose(value)  # which it leaves in HDF5's order
                return value if attributes["MATLAB_sparse"] is None else OBJECT

        readers = hdf5storage.MarshallerCollection(
            priority=("user", "builtin", "plugin"), mrshllrs=[Arrays()]
        )
    options = hdf5storage.Options(structs_as_dicts=True, marshaller_collection=readers)
    return partial(hdf5storage.loadmat, appendmat=False, options=options, spmatrix=False)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(one) for name, one in value.items()}
    if type(value) is not np.ndarray and not np.isscalar(value):
        return OBJECT
    array = np.asarray(value).squeeze()
    if array.size == 0:
        return None
    if array.dtype.names:
        return {name: _plain(array[name]) for name in array.dtype.names}
    if array.dtype == object:
        cells = [_plain(one) for one in array.flat]
        return joined(cells, array.shape) if array.ndim else cells[0]
    if array.dtype.kind not in "biufU" or array.flat[0].item() == _OBJECT_MARK:
        return OBJECT
    if array.dtype == bool:
        array = array.astype(int)  # as version 5 stores it
    return array if array.ndim else array.item()


def joined(cells: list[Any], shape: tuple[int, ...]) -> Any:
    """A cell array of that shape, or a struct of such arrays if the cells hold structs."""
    structs = [one if isinstance(one, dict) else {} for one in cells]
    if any(structs):
        names = dict.fromkeys(name for one in structs for name in one)
        fields = {name: joined([one.get(name) for one in structs], shape) for name in names}
        others = [None if isinstance(one, dict) else one for one in cells]
        if any(one is not None for one in others):
            fields["other_cells"] = joined(others, shape)
        return fields
    return np.fromiter(cells, dtype=object, count=len(cells)).reshape(shape)


def is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray)
