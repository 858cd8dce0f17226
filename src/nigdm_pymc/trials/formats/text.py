"""From the bytes of a text file to its lines."""

import codecs
import io
from collections.abc import Iterator

import webencodings

from ...support import limits
from ...support.errors import InputError
from ...support.limits import require_within
from ..file_sizes import Size
from ..read_options import OptionNeeded
from .packing import File

_EXAMPLES = (
    "Name the file's encoding with encoding= (--encoding). It depends on the language of the "
    'computer that saved it: "cp1252" (Western European Windows), "shift_jis" (Shift-JIS, '
    'Japanese), "gbk" (Chinese) or "utf-16le". Then check that the labels read right.'
)


def measure(file: File) -> Size:
    """Each line counts as a row, and the first one tells the width."""
    size = Size(rows=-1)  # for the header
    width = 0
    unbroken = 0
    for block in file.blocks():
        if not width:
            first = block.partition(b"\n")[0].partition(b"\r")[0]
            width = 1 + max(map(first.count, (b",", b";", b"\t")))
        breaks = block.count(b"\n") or block.count(b"\r")
        unbroken = 0 if breaks else unbroken + len(block)
        size += Size(len(block), breaks, breaks * width)
        size.require(str(file))
        what = f"A line of {file} has at least"
        require_within(limits.LINE_BYTES, unbroken, what, "A table needs one line for each trial.")
    return size


def decoded(file: File, encoding: str | None) -> Iterator[str]:
    """The text in pieces. A byte-order mark overrules `encoding`."""
    known = codec(encoding or "utf-8")
    if known.codec_info.name.startswith("utf-32"):  # whose mark begins like that of UTF-16
        return codecs.iterdecode(file.blocks(), known.codec_info.name)
    return webencodings.iter_decode(file.blocks(), known, errors="strict")[0]


def lines(file: File, encoding: str | None) -> Iterator[str]:
    """The lines, each ending in a line feed whichever system wrote it."""
    rest = ""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    for piece in decoded(file, encoding):
        *whole, rest = (rest + newlines.decode(piece)).split("\n")
        yield from (line + "\n" for line in whole)
    if rest:
        yield rest


def codec(name: str) -> webencodings.Encoding:
    """People know encodings by the web's names ("shift_jis") or by Python's ("cp932")."""
    try:
        known = webencodings.lookup(name)
        if known is not None:
            return known
        "".encode(name)  # refuses codecs that are not for text, such as "hex"
        return webencodings.Encoding(name, codecs.lookup(name))
    except (LookupError, ValueError):
        raise OptionNeeded(f"There is no encoding '{name}'. {_EXAMPLES}") from None


def undecodable(file: File, encoding: str | None) -> InputError:
    return OptionNeeded(f"{file} is not text in the {encoding or 'UTF-8'} encoding. {_EXAMPLES}")
