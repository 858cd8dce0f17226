"""Categories, what their labels mean, and the distinct rows of a table."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Indices
from .columns import folded


def label(value: Any) -> str:
    """A level's name. 3 and 3.0 are one level, since a gap turns a column into floats."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def levels_of(column: pd.Series) -> list[Any]:
    """The values that occur: in their own order if they have one, and otherwise sorted."""
    found = column.dropna().unique().tolist()
    if isinstance(column.dtype, pd.CategoricalDtype):
        occurring = set(found)
        return [level for level in column.dtype.categories if level in occurring]
    distinct = {label(value): value for value in found}.values()
    numbers = [value for value in distinct if _is_number(value)]
    words = [value for value in distinct if not _is_number(value)]
    return [*sorted(numbers, key=float), *sorted(words, key=str)]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and value.isdecimal())


def labels_of(column: pd.Series) -> np.ndarray:
    codes, values = pd.factorize(column, use_na_sentinel=False)
    return np.array([label(value) for value in values.tolist()], dtype=object)[codes]


def distinct_rows(columns: Sequence[Any], count: int) -> tuple[Indices, Indices]:
    """The first row of each combination of values, and the combination of each row."""
    cells = np.zeros(count, dtype=np.intp)
    for column in columns:
        codes, values = pd.factorize(column, use_na_sentinel=False)
        cells = pd.factorize(cells * len(values) + codes)[0]
    first = np.empty(cells.max(initial=-1) + 1, dtype=np.intp)
    first[cells[::-1]] = np.arange(count)[::-1]
    return first, cells


def varies_within(trials: pd.DataFrame, column: str, factor: Sequence[str]) -> bool:
    """Whether any level of the factor meets more than one value of the column."""
    keys = [trials[name] for name in factor]
    levels, _ = distinct_rows(keys, len(trials))
    combinations, _ = distinct_rows([*keys, trials[column]], len(trials))
    return len(combinations) > len(levels)


type Key = str | float


SPACE_BAR = "space"


def label_key(label: object, exact: bool = False) -> Key:
    """What a label means, however it is spelt: 1, "1.0" and "true" are one response."""
    text = SPACE_BAR if isinstance(label, str) and label == " " else str(label)
    plain = folded(text).replace("−", "-")
    if plain == "nan":
        return plain
    try:
        return float({"true": "1", "false": "0"}.get(plain, plain))
    except ValueError:
        return unicodedata.normalize("NFC", text.strip()) if exact else plain
