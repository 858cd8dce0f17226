"""Parquet and Feather, the two formats of Arrow."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..file_sizes import Size, require_shape
from ..read_options import Options
from .packing import File, parsing
from .table import Table, from_frame, numbered


def measure_parquet(file: File) -> Size:
    from pyarrow import parquet, types

    unpacked = f"{file} (unpacked)"
    with parsing(file, "Parquet"):
        content = file.seekable()
        about = parquet.read_metadata(content)
        require_shape(about.num_rows, about.num_columns, str(file))
        size = Size(rows=about.num_rows)
        repeated = set()
        for group in map(about.row_group, range(about.num_row_groups)):
            for index in range(about.num_columns):
                chunk = group.column(index)
                fixed = about.schema.column(index).length
                stored = max(chunk.total_uncompressed_size, fixed * chunk.num_values)
                size += Size(stored, cells=chunk.num_values)
                if chunk.physical_type == "BYTE_ARRAY" and chunk.has_dictionary_page:
                    repeated.add(chunk.path_in_schema)
        size.require(unpacked)
        # A label is stored once however often it occurs, so the file's own figures leave it out.
        # It stays so in a categorical column.
        schema = parquet.read_schema(content)
        repeated -= {field.name for field in schema if types.is_dictionary(field.type)}
        labels = parquet.ParquetFile(content, read_dictionary=sorted(repeated))
        text = 0
        for name in sorted(repeated):
            for batch in labels.iter_batches(columns=[name]):
                text += sum(_text_bytes(batch.column(0)))
                Size(text).require(unpacked)
    return Size(max(size.bytes, text), size.rows, size.cells)


def _text_bytes(array: Any) -> Iterator[int]:
    """The length of the labels in an Arrow array, at any depth, once each is written out."""
    from pyarrow import compute, types

    if types.is_dictionary(array.type):
        lengths = compute.binary_length(array.dictionary).take(array.indices)
        yield compute.sum(lengths).as_py() or 0
    elif types.is_struct(array.type):
        for field in array.flatten():
            yield from _text_bytes(field)
    elif types.is_nested(array.type):
        yield from _text_bytes(array.values)


def measure_feather(file: File) -> Size:
    from pyarrow import ipc

    size = Size()
    with parsing(file, "Feather of version 2"), ipc.open_file(file.seekable()) as stored:
        require_shape(stored.count_rows(), len(stored.schema), str(file))
        for batch in map(stored.get_batch, range(stored.num_record_batches)):
            size += Size(batch.nbytes, batch.num_rows, batch.num_rows * batch.num_columns)
            size.require(f"{file} (unpacked)")
    return size


def read_parquet(file: File, options: Options) -> list[Table]:
    with parsing(file, "Parquet"):
        return [_table(pd.read_parquet(file.seekable()), file, options)]


def read_feather(file: File, options: Options) -> list[Table]:
    with parsing(file, "Feather"):
        return [_table(pd.read_feather(file.seekable()), file, options)]


def _table(frame: pd.DataFrame, file: File, options: Options) -> Table:
    return Table(numbered(from_frame(frame, options.needed, str(file)).frame), str(file))
