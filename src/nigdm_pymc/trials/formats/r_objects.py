"""R's serialised objects ("R Internals", 1.8), parsed by `rdata` but not converted."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectType, parse_data
from rdata.parser._parser import BYTECODE_SPECIAL_SET
from rdata.parser._xdr import ParserXDR

from ...support import limits
from ...support.limits import require_within
from ..file_sizes import OTHER_FORMAT, Size, at_least
from .packing import OPENERS, File, blocks_of, parsing, unpacks_to

_PACKINGS = {b"\x1f\x8b": ".gz", b"BZ": ".bz2", b"\xfd7": ".xz"}  # by the first two bytes
# These begin a string that is ASCII, UTF-8 or NA.
_STRINGS = (b"\0\4\0\x09", b"\0\0\x80\x09\0\0", b"\0\0\0\x09\xff\xff\xff\xff")
# Types that the parser lacks and that hold no trials, each with a type that is stored alike: a raw
# vector, a package, the namespace of base, and the value of a promise that was never evaluated.
_STORED_ALIKE = {
    24: RObjectType.CHAR.value,
    248: RObjectType.NAMESPACE.value,
    250: RObjectType.BASEENV.value,
    252: RObjectType.NILVALUE.value,
}
_BYTE_CODE = {kind.value for kind in BYTECODE_SPECIAL_SET}


class _Parser(ParserXDR):
    """A file has no index, so every object before a table must be parsed to reach it."""

    def __init__(self, content: memoryview, expanders: Any) -> None:
        super().__init__(content, expand_altrep=True, altrep_constructor_dict=expanders)
        self.content = content

    def parse_R_object(
        self, reference_list: Any = None, bytecode_rep_list: Any = None, info_int: Any = None
    ) -> RObject:
        if info_int in _BYTE_CODE:
            return super().parse_R_object(reference_list, bytecode_rep_list, info_int)
        start = self.file.tell()
        type_at = start + 3  # the last byte of the object's flags
        kind = self.content[type_at]
        if kind in _STORED_ALIKE:
            self.file.seek(type_at)
            self.file.write(bytes([_STORED_ALIKE[kind]]))
            self.file.seek(start)
        # The parser would take a function within byte code for more byte code, as in an lmer fit.
        return super().parse_R_object(reference_list)


def parse(file: File) -> RData:
    """What `save` or `saveRDS` wrote."""
    with parsing(file, "R data"):
        content = _unpacked(file)
        strings = sum(map(content.count, _STRINGS))
        require_within(limits.R_STRINGS, strings, at_least(file), OTHER_FORMAT)
        is_workspace = content.startswith(b"RD")
        expanders = _CompactVectors(str(file)).expanders()
        start = len(b"RDX3\n") if is_workspace else 0
        if not content.startswith(b"X\n", start):  # as from ascii=TRUE
            extension = ".rda" if is_workspace else ".rds"
            return parse_data(content, altrep_constructor_dict=expanders, extension=extension)
        return _Parser(memoryview(content)[start + 2 :], expanders).parse_all()


def _unpacked(file: File) -> bytes:
    """R compresses what it saves, whatever the extension."""
    content = io.BytesIO()
    with file.open() as stored:
        packing = _PACKINGS.get(stored.read(2))
        stored.seek(0)
        for block in blocks_of(OPENERS[packing](stored) if packing else stored):
            content.write(block)
            require_within(limits.R_BYTES, content.tell(), unpacks_to(file), OTHER_FORMAT)
    return content.getvalue()


@dataclass
class _CompactVectors:
    """The parser's ways to write out R's compact vectors, each behind a count of its length."""

    source: str
    numbers: int = 0
    strings: int = 0

    def expanders(self) -> dict[bytes, Callable[[Any], Any]]:
        return {
            **DEFAULT_ALTREP_MAP,
            b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
            b"deferred_string": self.printed_numbers,
            b"compact_realseq": self.sequence,
            # The parser's own way with integers loses the end of a falling sequence, such as 10:1.
            b"compact_intseq": self.sequence,
        }

    def sequence(self, state: Any) -> Any:
        length = int(state.value[0])
        self.numbers += length
        Size(rows=length).require(self.source)
        require_within(limits.R_SEQUENCES, self.numbers, at_least(self.source), OTHER_FORMAT)
        return DEFAULT_ALTREP_MAP[b"compact_realseq"](state)

    def printed_numbers(self, state: Any) -> Any:
        vector = state.value[0]
        self.strings += len(vector.value)
        require_within(limits.R_STRINGS, self.strings, at_least(self.source), OTHER_FORMAT)
        vector.value = np.ma.filled(vector.value.astype(float), np.nan)
        info, strings = DEFAULT_ALTREP_MAP[b"deferred_string"](state)
        for index in np.flatnonzero(np.isnan(vector.value)):  # NA, which the parser spells "nan"
            strings[index].value = None
        return info, strings


def pairs(pairlist: RObject | None) -> Iterator[tuple[RObject, RObject]]:
    """The names and values of a workspace, or of an object's attributes."""
    while pairlist is not None and pairlist.tag is not None:
        symbol = pairlist.tag.referenced_object or pairlist.tag
        yield symbol.value, pairlist.value[0]
        pairlist = pairlist.value[1]


def attributes(one: RObject) -> dict[str, RObject]:
    return {name.value.decode("latin-1"): value for name, value in pairs(one.attributes)}
