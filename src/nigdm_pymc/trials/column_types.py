"""Which columns are numbers, once the rows of all files are together."""

import re

import numpy as np
import pandas as pd

from ..support.columns import matching, names_subjects, quoted
from ..support.errors import counted, listing, notify
from ..support.levels import label_key
from .cell_values import NO_VALUE, holds_codes, is_blank, numbers, typed, with_object_numbers
from .read_options import Options
from .singles import with_singles_as_typed

_COUNTER = re.compile(r"(?:trial|block|run)s?[ _.-]?(?:n|nr|no|num|number|id|idx|index)?", re.I)
# Excel's errors end so in every language, and LibreOffice numbers its own.
_SPREADSHEET_ERROR = r"#[\p{Lu}¡¿][\p{Lu}0-9/_]{2,}[!?]|#NV|Err:5[0-9]{2}"


def with_plain_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    return with_singles_as_typed(with_object_numbers(frame))


def typed_columns(
    frame: pd.DataFrame, texts: list[str], rt: str, options: Options
) -> tuple[dict[str, pd.Series], list[str]]:
    """These columns of text with their types, and those whose type a query could still change."""
    columns = {}
    untyped = []
    counters = []
    for name in texts:
        column = frame[name]
        if name != rt and _holds_na_as_label(column, options):
            columns[name] = column.mask(column == "")
        elif name == rt or not holds_codes(column, options.exact_labels):
            if not matching(options.response, [name]) and _is_padded_counter(column):
                column = column.str.replace(r"^0+([0-9])", r"\1", regex=True)
                counters.append(name)
            columns[name] = typed(column)
            untyped.append(name)
    if counters:
        notify(
            f"The counts with leading zeros in {quoted(counters)} were read as numbers. For a "
            "factor, write C(column) in a formula."
        )
    return columns, untyped


def _holds_na_as_label(column: pd.Series, options: Options) -> bool:
    """Whether a response is called NA or the like, and this is its column or that of the target."""
    named = set(map(label_key, options.named))
    words = named & NO_VALUE
    if not words:
        return False
    found = set(map(label_key, column.dropna().unique())) - {""}
    is_response = bool(matching(options.response, [str(column.name)]))
    most = max(len(named), 2)  # with one response named, a second is implied
    is_target = len(found) > 1 and len(found | named) <= most
    return bool(found & words) and (is_response or is_target)


def _is_padded_counter(column: pd.Series) -> bool:
    """Whether text such as 00, 01, 02 counts trials or blocks, and is no code as 007 is."""
    if names_subjects(column.name) or not column.str.match("0[0-9]").any():
        return False
    text = column[~is_blank(column)]
    if not text.str.fullmatch("[0-9]{1,9}").all():
        return False
    steps = np.diff(numbers(text))
    counts_up = text.nunique() >= 10 and (steps == 1).mean() > 0.8
    return counts_up or bool(_COUNTER.fullmatch(str(column.name)))


def without_spreadsheet_errors(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns of text that hold an error such as #DIV/0!, with empty cells instead."""
    columns = {}
    counts = []
    for name, column in frame.items():
        if column.dtype.kind != "O" or column.dtype == "category":
            continue
        text = column.astype("str")
        errors = text.str.fullmatch(_SPREADSHEET_ERROR)
        if errors.any():
            columns[str(name)] = text.mask(errors)
            counts.append(f"'{name}' ({counted(errors.sum(), 'cell')}: {text[errors].iloc[0]})")
    if columns:
        notify(f"A spreadsheet's errors are read as missing values in {listing(counts)}.")
    return columns
