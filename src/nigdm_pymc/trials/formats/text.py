"""From the bytes of a text file to its lines."""

import codecs
import io
from collections.abc import Iterator

import webencodings

from ...support.errors import InputError
from ..file_sizes import Size, too_much
from .packing import File

_LONGEST_LINE = 30_000_000  # jsPsych puts whole images and gaze traces in a cell


def measure(file: File) -> Size:
    """Each line counts as a row, and the first one tells the width."""
    size = Size(0, -1)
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
        if unbroken > _LONGEST_LINE:
            what = f"a line of {file} is longer than the limit of {_LONGEST_LINE / 1e6:g} MB"
            raise too_much(what, "A table needs one line for each trial.")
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
        if (known := webencodings.lookup(name)) is None:
            "".encode(name)  # refuses codecs that are not for text, such as "hex"
        return known or webencodings.Encoding(name, codecs.lookup(name))
    except (LookupError, ValueError):
        raise InputError(f"There is no encoding '{name}'. {_EXAMPLES}") from None


def undecodable(file: File, encoding: str | None) -> InputError:
    return InputError(f"{file} is not text in the {encoding or 'UTF-8'} encoding. {_EXAMPLES}")


_EXAMPLES = (
    "Name the file's encoding with encoding= (--encoding). It depends on the language of the "
    'computer that saved it: "cp1252" (Western European Windows), "shift_jis" (Shift-JIS, '
    'Japanese), "gbk" (Chinese) or "utf-16le". Then check that the labels read right.'
)
