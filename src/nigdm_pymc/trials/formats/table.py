"""What every format is read into, and the choice among the tables of one file."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from ...errors import InputError, choices, notify
from ..columns import matching, quoted, tidy_names
from ..limits import require_rows
from ..options import Options


@dataclass(frozen=True)
class Table:
    """Rows as they came. The index holds the numbers by which the user knows them."""

    frame: pd.DataFrame
    source: str
    row_word: str = "row"
    untyped: bool = False  # every cell is text, whatever it stands for


def from_frame(
    frame: pd.DataFrame, needed: Sequence[str], source: str, row_word: str = "row"
) -> Table:
    """A table whose columns have types already. Named levels of its index become columns."""
    require_rows(len(frame), source)
    if frame.empty:
        raise InputError(f"There are no trials in {source}.")
    frame = frame.set_axis(tidy_names(frame.columns, needed, source), axis=1)
    levels = [name for name in frame.index.names if isinstance(name, str) and name not in frame]
    if levels:
        frame = frame.copy().assign(**{name: frame.index.get_level_values(name) for name in levels})
    return Table(frame, source, row_word)


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def chosen_table[T](
    tables: Mapping[str, T],
    columns: Callable[[T], Collection[object]],
    options: Options,
    source: str,
    kind: str,
) -> T:
    """The sheet, data frame or variable that `table=` names, or the only one that holds trials."""
    if not tables:
        raise InputError(f"There are no trials in {source}: it has no {kind} with any rows.")
    if options.table is not None:
        return tables[_named(options.table, tables, source, kind)]
    if len(tables) == 1:
        return next(iter(tables.values()))
    names = [name for name, table in tables.items() if options.found_in(columns(table))]
    if not names:
        first, table = next(iter(tables.items()))
        raise InputError(
            f"No {kind} of {source} has the columns {quoted(options.needed)}. It holds "
            f"{quoted(tables)}, and the columns of '{first}' are {quoted(columns(table))}. Choose "
            "one with table= (--table), and name the columns with rt= (--rt) and response= "
            "(--response)."
        )
    if len(names) > 1:
        raise InputError(
            f"More than one {kind} of {source} could hold the trials: {quoted(names)}. Choose "
            f'one with table= (--table), as in table="{names[0]}".'
        )
    notify(f"Read only the {kind} '{names[0]}' of {source}, which has {quoted(tables)}.")
    return tables[names[0]]


def _named(name: str, names: Collection[str], source: str, kind: str) -> str:
    """`study$trials` in R and `study.trials` in MATLAB can also be called `trials`."""
    found = matching(name, names) or [
        one for one in names if re.search(rf"[$.]{re.escape(name)}$", one)
    ]
    if len(found) != 1:
        raise InputError(
            f"table= (--table) is '{name}', which is not one {kind} of {source}. "
            f"{choices(name, found or names)}"
        )
    return found[0]
