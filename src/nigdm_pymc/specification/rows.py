"""The rows on which formulas are computed: the trials, or those that an input map gives them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..likelihood.input_maps import Rows
from ..support import limits
from ..support.columns import matching
from ..support.errors import InputError
from ..support.limits import require_within
from ..trials.trials import Trials


def _require_size_and_free_names(rows: Rows, table: pd.DataFrame) -> None:
    what = f"The {rows.noun}s of {len(table):,} trials make"
    require_within(limits.FORMULA_ROWS, int(rows.counts.sum()), what, "Take fewer trials.")
    for name in rows.columns.keys() - {"response"}:  # rows may stand for the possible responses
        if taken := matching(name, list(table.columns)):
            raise InputError(
                f"The trials have a column '{taken[0]}', and this model makes its own {name} for "
                f"its formulas. Rename yours, as with trials.rename(columns={{'{taken[0]}': "
                f"'{taken[0]}_'}})."
            )


def with_added_columns(rows: Rows | None, table: pd.DataFrame) -> pd.DataFrame:
    """A table with every column and level that a formula may name. Its rows mean nothing."""
    if rows is None:
        return table
    _require_size_and_free_names(rows, table)
    added = {}
    for name, column in rows.columns.items():
        values = pd.Series(column).drop_duplicates().array
        added[name] = values.take(np.arange(len(table)) % len(values))
    return table.assign(**added)


def table_of_rows(rows: Rows | None, trials: Trials, used: Iterable[str]) -> pd.DataFrame:
    """A trial's rows keep its index. Only the `used` columns and the time are repeated."""
    table = trials.table
    if rows is None:
        return table
    _require_size_and_free_names(rows, table)
    own = table[[name for name in dict.fromkeys([*used, "rt"]) if name in table]]
    return own.iloc[rows.trial].assign(**rows.columns)
