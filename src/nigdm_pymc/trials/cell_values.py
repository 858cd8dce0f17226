"""What the text in a cell stands for: a number, a truth value, a label or nothing."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..support.arrays import Floats, Mask
from ..support.columns import names_subjects, quoted
from ..support.errors import notify

# These mean "no value" among numbers, times and responses, in any letter case.
NO_VALUE = frozenset(
    {"", "na", "n/a", "#n/a", "<na>", "nan", "none", "null", "undefined", ".", "-", "[]"}
)
PUNCTUATION_KEYS = (".", "-")  # among responses, these are keys that people press
# Among other labels fewer do: "none" and "-" are ordinary levels of a cue or a reward.
_NO_LABEL = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "null", "NULL")

_NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|[iI]nf)"
# As numbers, "007" would merge with "7", and long codes would lose their last digits.
_CODE = r"0[0-9]+|[0-9]{16,}"
_DOTTED = r"[1-9][0-9]{0,2}\.[1-9][0-9]{0,2}"  # a group and a number within it
_MAY_BE_NUMBERS = (
    "integer",
    "floating",
    "decimal",
    "mixed-integer-float",
    "mixed-integer",
    "mixed",
)
_COMMA_NUMBER = r"[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?"
_THOUSANDS = r"[+-]?[1-9][0-9]{0,2},[0-9]{3}"


def is_text(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column) == "string"


def as_text(column: pd.Series) -> pd.Series:
    """Any column as text, with whole numbers written without a decimal point."""
    text = column.astype("str")
    return text.str.removesuffix(".0") if column.dtype.kind == "f" else text


def is_blank(column: pd.Series, keep: Collection[str] = ()) -> Mask:
    """Where a column of numbers or responses has no value. Words in `keep` count as values."""
    if column.dtype.kind in "biufm":
        return column.isna().to_numpy()
    words = as_text(column).fillna("").str.strip().str.lower()
    return words.isin(NO_VALUE.difference(keep)).to_numpy()


def numbers(column: pd.Series) -> Floats:
    """A column as floats, with NaN for whatever is not a number."""
    if column.dtype.kind not in "biuf":
        text = as_text(column).str.strip().str.replace("−", "-")
        # Arrow rounds correctly; pandas.to_numeric can be off in the last digit.
        column = text.where(text.str.fullmatch(_NUMBER)).astype("float64[pyarrow]")
    return column.to_numpy(dtype=float, na_value=np.nan)


def typed(column: pd.Series) -> pd.Series:
    """A column of text as numbers or truth values, if every cell is one."""
    codes, cells = pd.factorize(column.fillna(""))
    text = pd.Series(cells).str.strip()
    blank = is_blank(text)
    values = numbers(text)
    truth = text.str.lower().map({"true": True, "false": False}) if len(text) < 50 else None
    levels: pd.Series
    filled = not blank.all()
    if filled and (blank | ~np.isnan(values)).all() and not text.str.fullmatch(_CODE).any():
        levels = whole_if_possible(pd.Series(values))
    elif filled and truth is not None and (blank | truth.notna()).all():
        levels = truth.astype("boolean" if blank.any() else "bool")
    else:
        levels = pd.Series(cells).mask(text.isin(_NO_LABEL))
    return levels.take(codes).set_axis(column.index)


def holds_codes(column: pd.Series, exact_labels: bool) -> bool:
    """Whether a column of text has codes, such as 1.1 and 1.10, that would merge as numbers."""
    subjects = names_subjects(column.name)
    if not subjects and not column.dropna().head(20).str.fullmatch(_DOTTED).all():
        return False
    text = pd.Series(column.dropna().unique(), dtype="str").str.strip()
    text = text[~is_blank(text)].str.replace(r"\.0+$", "", regex=True).drop_duplicates()
    values = pd.Series(numbers(text), text.index)
    twins = text[values.duplicated(keep=False)]
    if twins.empty or values.isna().any() or text.str.fullmatch(_CODE).any():
        return False
    if not subjects and not text.str.fullmatch(_DOTTED).all():
        return False
    first_value = values[twins.index[0]]
    pair = quoted(text[values == first_value], 2)
    if subjects or exact_labels:
        notify(f"'{column.name}' is read as labels, since {pair} would be one number.")
    else:
        notify(
            f"In '{column.name}', {pair} are read as one number. If they are different codes, "
            "keep them apart with exact_labels=True (--exact-labels)."
        )
    return subjects or exact_labels


def with_object_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with a numeric type for columns of dtype `object` that hold numbers."""
    changed = {}
    for name in frame.columns[frame.dtypes == "object"]:
        if pd.api.types.infer_dtype(frame[name]) not in _MAY_BE_NUMBERS:
            continue
        values = typed(frame[name].astype("str"))
        if values.dtype.kind in "if":
            changed[name] = values
    if changed:
        notify(
            f"The numbers in {quoted(changed)} had the dtype object, and are now numeric. If they "
            "are codes of categories, write C(column) in a formula."
        )
    return with_columns(frame, changed)


def with_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """The table with these columns replaced or added. One by one, pandas warns of a wide table."""
    if not columns:
        return frame
    table = pd.DataFrame({**{name: frame[name] for name in frame.columns}, **columns}, frame.index)
    table.attrs = frame.attrs
    return table


def whole_if_possible(column: pd.Series) -> pd.Series:
    """Floats as integers if all are whole, so that subject 1.0 is subject 1."""
    whole = column.dtype.kind == "f" and ((column.abs() < 2**53) & (column % 1 == 0)).all()
    return column.astype(np.int64) if whole else column


def report_spoilt_numbers(column: pd.Series, locate: Callable[[int], str]) -> None:
    """Say so if a few cells keep a column from being numbers: a model would take it as labels."""
    labels = pd.Series(column.dropna().unique())
    spoilt = labels[np.isnan(numbers(labels)) & ~is_blank(labels)]
    alike = labels.str.fullmatch("[(+−-]?[0-9]+(?:[., \xa0][0-9]+){0,2}[)%-]?").sum()
    if len(spoilt) and alike > max(2, len(labels) / 2):
        row = column.index[column == spoilt.iloc[0]][0]
        notify(
            f"'{column.name}' looks like numbers but is read as labels, because of "
            f"{quoted(spoilt[:1])} at {locate(row)}. If it is a quantity, write plain numbers."
        )


def with_decimal_points(table: pd.DataFrame, semicolons: bool, source: str) -> pd.DataFrame:
    """A table of text with its decimal commas as points. "1,234" needs other evidence."""
    table = table.copy()
    changed = []
    unclear = []
    for name in table:
        if not table[name].str.contains(",", regex=False).any():
            continue
        text = table[name].str.strip()
        commas = text.str.fullmatch(_COMMA_NUMBER)
        digits = text.str.fullmatch(r"[+-]?[0-9][0-9.,]*")
        if not commas.any() or (commas | digits).sum() < (~is_blank(text)).sum() / 2:
            continue
        hundreds = text.str.fullmatch(r"[+-]?[0-9]{3}").any()
        grouped = text[commas].str.fullmatch(_THOUSANDS).all() and (hundreds or not semicolons)
        if grouped or text[digits].str.contains(".", regex=False).any():
            unclear.append(f"'{name}' ({text[commas].iloc[0]})")
        else:
            table[name] = text.mask(commas, text.str.replace(",", "."))
            changed.append(name)
    if changed:
        notify(f"Commas in {quoted(changed)} were read as decimal marks.")
    if unclear:
        notify(
            f"In {source}, a comma could mark decimals or thousands in {', '.join(unclear)}, so "
            "the values stay text. Save numbers with decimal points and no thousands separators."
        )
    return table
