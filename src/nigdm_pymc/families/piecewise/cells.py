"""Lists in the cells of a table, as MATLAB, Python and this package leave them."""

import itertools
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...support.arrays import Indices
from ...support.errors import InputError
from ...trials.cell_values import typed
from .keys import rows_named

_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,;\[\]]+)""")


def holds_lists(column: pd.Series) -> bool:
    """A list of one may be a bare value, so any cell can tell."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return bool(column.dropna().astype("str").str.match(r"\s*[\[(]").any())


def _items(cell: Any) -> list[Any]:
    if isinstance(cell, list | tuple | np.ndarray):
        return np.ravel(np.array(cell, dtype=object)).tolist()
    if not isinstance(cell, str):
        return [] if pd.isna(cell) else [cell]
    try:
        found = json.loads(cell)
    except (ValueError, RecursionError):  # as with Python's quotes, or NumPy's spaces
        return ["".join(groups) for groups in _ITEM.findall(cell.strip().strip("()"))]
    return found if isinstance(found, list) else [found]


def _column(lists: list[list[Any]]) -> pd.Series:
    column = pd.Series([*itertools.chain.from_iterable(lists)])
    return column if column.dtype.kind in "biuf" else typed(column.astype("str"))


def unpacked(table: pd.DataFrame, duration: str, on: Sequence[str]) -> tuple[pd.DataFrame, Indices]:
    """The columns whose lists go with the durations, and how long each row's are."""
    names = [name for name in table if holds_lists(table[name])]
    lists = {name: [*map(_items, table[name].tolist())] for name in names}
    lengths = {name: np.fromiter(map(len, x), np.intp) for name, x in lists.items()}
    counts = lengths[duration]
    columns = {}
    for name in names:
        differs = lengths[name] != counts
        is_of_something_else = differs.mean() > 0.5 or (differs.any() and not np.ptp(lengths[name]))
        if is_of_something_else:
            continue
        if differs.any():
            raise InputError(
                f"The lists in '{name}' and '{duration}' differ in length, in "
                f"{rows_named(table, differs, on)}. Give each stage a value in both."
            )
        columns[name] = _column(lists[name])
    return pd.DataFrame(columns).set_axis(table.index.repeat(counts)), counts
