"""R's .rds, .rda and .RData files."""

import re
import struct
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pandas as pd

from ..limits import Size, require_at_most, require_bytes, require_rows, require_shape
from ..options import Options
from .packing import MOST_UNPACKED, OPENERS, File, blocks_of, parsing
from .table import Table, chosen_table, from_frame, numbered

MOST_BYTES = 400_000_000
MOST_STRINGS = 5_000_000  # the parser makes two Python objects of each
MOST_IN_SEQUENCES = 30_000_000  # R stores 1:n as three numbers

_PACKINGS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}
# In R's serialisation ("R Internals", 1.8), these begin a string that is ASCII, UTF-8 or NA.
_STRINGS = (b"\0\4\0\x09", b"\0\0\x80\x09\0\0", b"\0\0\0\x09\xff\xff\xff\xff")
# Row names give the number of rows: as the integers NA and ±n, as a vector, or as a sequence.
_ROW_COUNTS = (
    (re.compile(rb"\x0d\0\0\0\x02\x80\0\0\0(.{4})", re.DOTALL), ">i"),
    (re.compile(rb"row\.names\0\0\0[\x0d\x10](.{4})", re.DOTALL), ">i"),
    (re.compile(rb"compact_intseq.{,80}?\x0e\0\0\0\x03(.{8})", re.DOTALL), ">d"),
)


def measure(file: File) -> Size:
    """R compresses what it saves, and the parser unpacks all of it before it counts anything."""
    size, strings = 0, 0
    with parsing(file, "R data"), file.open() as stored:
        packing = _PACKINGS.get(stored.read(2))
        stored.seek(0)
        most = min(MOST_BYTES, MOST_UNPACKED.get(packing or "", MOST_BYTES))
        for block in blocks_of(OPENERS[packing](stored) if packing else stored):
            size += len(block)
            # Counting is slow in a run of zeros, and one byte is quickly found.
            strings += sum(map(block.count, _STRINGS)) if b"\x09" in block else 0
            require_bytes(size, f"{file}, unpacked", most)
            require_at_most(strings, MOST_STRINGS, "cells of text (factors aside)", str(file))
            require_rows(max(_row_counts(block), default=0), str(file))
    return Size(size)


def _row_counts(block: bytes) -> Iterator[int]:
    for pattern, layout in _ROW_COUNTS:
        yield from (abs(int(struct.unpack(layout, n)[0])) for n in pattern.findall(block))


def read(file: File, options: Options) -> Table:
    import rdata

    with parsing(file, "R data"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about R classes with no Python twin, such as tibbles
        found = rdata.read_rda(file.seekable(), altrep_constructor_dict=_expanders(str(file)))
    objects = found if isinstance(found, dict) else {file.path.stem: found}
    frames = {name: one for name, one in objects.items() if isinstance(one, pd.DataFrame)}
    # A fitted model carries a copy of its data, so lists are searched only if they must be.
    if options.table is not None or not any(options.found_in(one) for one in frames.values()):
        frames = dict(pair for name, one in objects.items() for pair in _frames_in(str(name), one))
    frame = chosen_table(frames, lambda one: one.columns, options, str(file), "data frame")
    require_shape(*frame.shape, str(file))
    return from_frame(numbered(frame), options.needed, str(file))


def _frames_in(name: str, value: Any) -> Iterator[tuple[str, pd.DataFrame]]:
    """The data frames at any depth of a list, named as R would reach them."""
    if isinstance(value, pd.DataFrame):
        yield name, value
    elif isinstance(value, dict):
        for key, one in value.items():
            yield from _frames_in(f"{name}${key}", one)
    elif isinstance(value, list):
        for place, one in enumerate(value, 1):
            yield from _frames_in(f"{name}[[{place}]]", one)


def _expanders(source: str) -> dict[bytes, Callable[[Any], Any]]:
    """The parser's ways to write out R's compact vectors, each behind a count of its length."""
    from rdata.parser import DEFAULT_ALTREP_MAP

    totals = {"numbers in sequences": 0, "cells of text": 0}

    def expand(kind: bytes, state: Any) -> Any:
        if kind == b"deferred_string":
            things, length, most = "cells of text", len(state.value[0].value), MOST_STRINGS
        else:
            things, length, most = "numbers in sequences", int(state.value[0]), MOST_IN_SEQUENCES
        totals[things] += length
        require_rows(length, source)
        require_at_most(totals[things], most, things, source)
        return DEFAULT_ALTREP_MAP[kind](state)

    compact = (b"compact_intseq", b"compact_realseq", b"deferred_string")
    return {**DEFAULT_ALTREP_MAP, **{kind: partial(expand, kind) for kind in compact}}
