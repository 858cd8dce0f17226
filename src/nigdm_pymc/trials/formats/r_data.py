"""R's .rds, .rda and .RData files. Only the data frame that is wanted is converted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from rdata.parser import CharFlags, RObject, RObjectType

from ...support.columns import quoted
from ...support.errors import notify
from ..cells import whole_if_possible
from ..file_sizes import require_shape
from ..options import EVERY_TABLE, Options
from .packing import File
from .r_objects import attributes, pairs, parse
from .table import Table, from_frame, numbered, read_chosen
from .text import codec

_VECTORS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)
_TIME_UNITS: dict[str, Any] = {"mins": "min", "weeks": "W"}  # where pandas spells R's differently
_NO_ENCODING = ("ANSI_X3.4-1968", "US-ASCII", "unknown")  # as R says where no locale is set


def read(file: File, options: Options) -> list[Table]:
    parsed = parse(file)
    native = None if parsed.extra.encoding in _NO_ENCODING else parsed.extra.encoding
    encoding = codec(options.encoding or native or "utf-8").codec_info.name
    converter = _Converter(encoding, options.needed)
    objects = {converter.text(name) or "": one for name, one in pairs(parsed.object)}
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
        found = attributes(one).get(name)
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
                labels[name] = dict(zip(codes, self.names(attributes(one)["labels"]), strict=False))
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
