"""R's serialised objects ("R Internals", 1.8), parsed by `rdata` but not converted."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from rdata.parser import DEFAULT_ALTREP_MAP, RData, RObject, RObjectType, parse_data
from rdata.parser._parser import BYTECODE_SPECIAL_SET
from rdata.parser._xdr import ParserXDR

from ..file_sizes import require_at_most, require_rows

MOST_IN_SEQUENCES = 30_000_000  # R stores 1:n as three numbers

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
        place = self.file.tell() + 3  # of the type, among the object's flags
        if (kind := self.content[place]) in _STORED_ALIKE:
            self.file.seek(place)
            self.file.write(bytes([_STORED_ALIKE[kind]]))
            self.file.seek(place - 3)
        # The parser would take a function within byte code for more byte code, as in an lmer fit.
        return super().parse_R_object(reference_list)


def parse(content: bytes, source: str, most_strings: int) -> RData:
    """The unpacked content of a file from `save` or `saveRDS`."""
    is_workspace = content.startswith(b"RD")
    expanders = _expanders(source, most_strings)
    start = len(b"RDX3\n") if is_workspace else 0
    if not content.startswith(b"X\n", start):  # as from ascii=TRUE
        extension = ".rda" if is_workspace else ".rds"
        return parse_data(content, altrep_constructor_dict=expanders, extension=extension)
    return _Parser(memoryview(content)[start + 2 :], expanders).parse_all()


def _expanders(source: str, most_strings: int) -> dict[bytes, Callable[[Any], Any]]:
    """The parser's ways to write out R's compact vectors, each behind a count of its length."""
    totals = {"numbers in sequences": 0, "cells of text": 0}

    def expand(kind: bytes, state: Any) -> Any:
        if kind == b"deferred_string":
            things = "cells of text"
            length = len(state.value[0].value)
            most = most_strings
        else:
            things = "numbers in sequences"
            length = int(state.value[0])
            most = MOST_IN_SEQUENCES
        totals[things] += length
        require_rows(length, source)
        require_at_most(totals[things], most, things, source)
        if kind != b"deferred_string":
            return DEFAULT_ALTREP_MAP[kind](state)
        numbers = state.value[0].value = np.ma.filled(state.value[0].value.astype(float), np.nan)
        info, strings = DEFAULT_ALTREP_MAP[kind](state)
        for place in np.flatnonzero(np.isnan(numbers)):  # NA, which the parser spells "nan"
            strings[place].value = None
        return info, strings

    return {
        **DEFAULT_ALTREP_MAP,
        b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
        b"deferred_string": partial(expand, b"deferred_string"),
        b"compact_realseq": partial(expand, b"compact_realseq"),
        # The parser's own way with integers loses the end of a falling sequence, such as 10:1.
        b"compact_intseq": partial(expand, b"compact_realseq"),
    }


def pairs(pairlist: RObject | None) -> Iterator[tuple[RObject, RObject]]:
    """The names and values of a workspace, or of an object's attributes."""
    while pairlist is not None and pairlist.tag is not None:
        symbol = pairlist.tag.referenced_object or pairlist.tag
        yield symbol.value, pairlist.value[0]
        pairlist = pairlist.value[1]


def attributes(one: RObject) -> dict[str, RObject]:
    return {name.value.decode("latin-1"): value for name, value in pairs(one.attributes)}
