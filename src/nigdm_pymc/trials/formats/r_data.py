"""R's .rds, .rda and .RData files ("R Internals", 1.8).

`rdata` parses all their objects, and only the data frame that is wanted is converted.
"""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RData, RObject, RObjectType, parse_data
from rdata.parser._parser import BYTECODE_SPECIAL_SET
from rdata.parser._xdr import ParserXDR

from ...support import limits
from ...support.columns import quoted
from ...support.errors import notify
from ...support.limits import require_within
from ..cell_values import whole_if_possible
from ..file_sizes import OTHER_FORMAT, Size, at_least, require_shape
from ..read_options import EVERY_TABLE, Options
from .packing import OPENERS, File, blocks_of, parsing, unpacks_to
from .table import Table, from_frame, numbered, read_chosen
from .text import codec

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
_VECTORS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)
_TIME_UNITS: dict[str, Any] = {"mins": "min", "weeks": "W"}  # where pandas spells R's differently
_NO_ENCODING = ("ANSI_X3.4-1968", "US-ASCII", "unknown")  # as R says where no locale is set


def read(file: File, options: Options) -> list[Table]:
    parsed = _parse(file)
    native = None if parsed.extra.encoding in _NO_ENCODING else parsed.extra.encoding
    encoding = codec(options.encoding or native or "utf-8").codec_info.name
    converter = _Converter(encoding, options.needed)
    objects = {converter.text(name) or "": one for name, one in _pairs(parsed.object)}
    if not objects:  # saveRDS stores one object, with no name
        objects = {file.path.stem: parsed.object}
    frames = {name: one for name, one in objects.items() if converter.is_frame(one)}
    # A fitted model carries a copy of its data, so lists are searched only if they must be.
    has_trials = any(options.found_in(converter.names(one)) for one in frames.values())
    if not has_trials or options.table not in (None, EVERY_TABLE):
        frames = {}
        for name, one in objects.items():
            frames.update(converter.frames(name, one))
    return read_chosen(frames, converter.names, converter.table, options, str(file), "data frame")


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


def _parse(file: File) -> RData:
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


def _pairs(pairlist: RObject | None) -> Iterator[tuple[RObject, RObject]]:
    """The names and values of a workspace, or of an object's attributes."""
    while pairlist is not None and pairlist.tag is not None:
        symbol = pairlist.tag.referenced_object or pairlist.tag
        yield symbol.value, pairlist.value[0]
        pairlist = pairlist.value[1]


def _attributes(one: RObject) -> dict[str, RObject]:
    return {name.value.decode("latin-1"): value for name, value in _pairs(one.attributes)}


@dataclass(frozen=True)
class _Converter:
    """From parsed objects to a table, with the classes that a column of trials may have."""

    encoding: str  # of text that has no mark of its own
    needed: tuple[str, ...]

    def text(self, string: RObject) -> str | None:
        if string.value is None:
            return None
        if string.info.gp & CharFlags.LATIN1:
            return string.value.decode("latin-1")
        return string.value.decode("utf-8" if string.info.gp & CharFlags.UTF8 else self.encoding)

    def values(self, vector: RObject) -> pd.Series:
        if vector.info.type is RObjectType.STR:
            return pd.Series(map(self.text, vector.value), dtype="str")
        values = pd.Series(vector.value)
        if vector.info.type is RObjectType.LGL and values.hasnans:
            return values.astype("boolean")
        return values.astype(np.int64) if values.dtype.kind == "i" else values

    def attribute(self, one: RObject, name: str) -> list[Any]:
        found = _attributes(one).get(name)
        return self.values(found).tolist() if found and found.info.type in _VECTORS else []

    def names(self, one: RObject) -> list[str]:
        return [name if isinstance(name, str) else "" for name in self.attribute(one, "names")]

    def is_frame(self, one: RObject) -> bool:
        return one.info.type is RObjectType.VEC and "data.frame" in self.attribute(one, "class")

    def frames(self, name: str, one: RObject) -> Iterator[tuple[str, RObject]]:
        """The data frames at any depth of a list, named as R would reach them."""
        if self.is_frame(one):
            yield name, one
        elif one.info.type is RObjectType.VEC:
            keys = self.names(one)
            is_named = all(keys) and len(set(keys)) == len(one.value)
            for index, inner in enumerate(one.value):
                step = f"${keys[index]}" if is_named else f"[[{index + 1}]]"
                yield from self.frames(name + step, inner)

    def table(self, frame: RObject, source: str) -> Table:
        columns = []
        labels = {}
        left_out = []
        for name, one in zip(self.names(frame), frame.value, strict=False):
            # scale() gives a matrix of one column.
            if one.info.type not in _VECTORS or np.prod(self.attribute(one, "dim")[1:]) > 1:
                left_out.append(name)
                continue
            require_shape(len(one.value), len(frame.value), source)
            columns.append(self.column(one).rename(name))
            if codes := self.attribute(one, "labels"):  # as haven keeps those of SPSS and Stata
                labels[name] = dict(
                    zip(codes, self.names(_attributes(one)["labels"]), strict=False)
                )
        if left_out:
            notify(
                f"Left out {quoted(left_out)} in {source}, since a list, a matrix or a POSIXlt is "
                "not one value for each trial. To keep one, make plain columns of it in R."
            )
        joined = numbered(pd.concat(columns, axis=1)) if columns else pd.DataFrame()
        return replace(from_frame(joined, self.needed, source), value_labels=labels)

    def column(self, vector: RObject) -> pd.Series:
        values = self.values(vector)
        classes = self.attribute(vector, "class")
        if "factor" in classes:
            levels = pd.Series(self.attribute(vector, "levels"))
            dtype = pd.CategoricalDtype(levels.dropna().drop_duplicates(), "ordered" in classes)
            return (values - 1).map(levels).astype(dtype)
        if "integer64" in classes:  # stored in the bits of doubles, with the lowest one for NA
            whole = vector.value.view(np.int64)
            missing = whole == np.iinfo(np.int64).min
            return pd.Series(pd.arrays.IntegerArray(whole, missing) if missing.any() else whole)
        if "Date" in classes or "POSIXct" in classes:  # days and seconds since 1970
            return pd.to_datetime(values, unit="D" if "Date" in classes else "s", errors="coerce")
        if "difftime" in classes:
            unit = self.attribute(vector, "units")[0]
            if unit != "secs":
                return pd.to_timedelta(values, unit=_TIME_UNITS.get(unit, unit))
        missing = values.isin(self.attribute(vector, "na_values"))
        if span := self.attribute(vector, "na_range"):
            missing |= values.between(*span)
        return whole_if_possible(values.mask(missing))
