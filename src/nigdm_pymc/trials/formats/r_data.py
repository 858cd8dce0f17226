"""R's .rds, .rda and .RData files. Only the data frame that is wanted is converted."""

from collections.abc import Iterator

from ..file_sizes import Size, require_at_most, require_bytes
from ..options import EVERY_TABLE, Options
from .packing import MOST_UNPACKED, OPENERS, File, blocks_of, parsing
from .table import Table, read_chosen
from .text import codec

MOST_BYTES = 400_000_000
MOST_STRINGS = 5_000_000  # the parser makes two Python objects of each

_PACKINGS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}
_NO_ENCODING = ("ANSI_X3.4-1968", "US-ASCII", "unknown")  # as R says where no locale is set
# In R's serialisation ("R Internals", 1.8), these begin a string that is ASCII, UTF-8 or NA.
_STRINGS = (b"\0\4\0\x09", b"\0\0\x80\x09\0\0", b"\0\0\0\x09\xff\xff\xff\xff")


def _blocks(file: File) -> Iterator[bytes]:
    """R compresses what it saves, whatever the extension."""
    size = 0
    with parsing(file, "R data"), file.open() as stored:
        packing = _PACKINGS.get(stored.read(2))
        stored.seek(0)
        most = min(MOST_BYTES, MOST_UNPACKED.get(packing or "", MOST_BYTES))
        for block in blocks_of(OPENERS[packing](stored) if packing else stored):
            require_bytes(size := size + len(block), f"{file}, unpacked", most)
            yield block


def measure(file: File) -> Size:
    size = 0
    strings = 0
    for block in _blocks(file):
        size += len(block)
        # Counting is slow in a run of zeros, and one byte is quickly found.
        strings += sum(map(block.count, _STRINGS)) if b"\x09" in block else 0
        require_at_most(strings, MOST_STRINGS, "cells of text (factors aside)", str(file))
    return Size(size)


def read(file: File, options: Options) -> list[Table]:
    from .r_frames import Converter
    from .r_objects import pairs, parse

    with parsing(file, "R data"):
        parsed = parse(b"".join(_blocks(file)), str(file), MOST_STRINGS)
    native = None if parsed.extra.encoding in _NO_ENCODING else parsed.extra.encoding
    encoding = codec(options.encoding or native or "utf-8").codec_info.name
    converter = Converter(encoding, options.needed)
    objects = {converter.text(name) or "": one for name, one in pairs(parsed.object)}
    objects = objects or {file.path.stem: parsed.object}
    frames = {name: one for name, one in objects.items() if converter.is_frame(one)}
    # A fitted model carries a copy of its data, so lists are searched only if they must be.
    has_trials = any(options.found_in(converter.names(one)) for one in frames.values())
    if not has_trials or options.table not in (None, EVERY_TABLE):
        frames = dict(pair for name, one in objects.items() for pair in converter.frames(name, one))
    return read_chosen(frames, converter.names, converter.table, options, str(file), "data frame")
