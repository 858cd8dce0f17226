"""What every format is read into, and the choice among the tables of one file."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from ...support.columns import matching, quoted, tidy_names
from ...support.errors import InputError, choices, notify
from ..file_sizes import Size
from ..read_options import EVERY_TABLE, OptionNeeded, Options

type ValueLabels = Mapping[float | str, str]


class NoTrials(InputError):
    def __init__(self, message: str) -> None:
        super().__init__(f"There are no trials in {message}.")


@dataclass(frozen=True)
class Table:
    """Rows as they came. The index holds the numbers by which the user knows them."""

    frame: pd.DataFrame
    source: str
    row_word: str = "row"
    untyped: bool = False  # every cell is text, whatever it stands for
    value_labels: Mapping[str, ValueLabels] = field(default_factory=dict)  # for each column
    per_second: int | None = None  # units of its times in a second, if the format fixes them
    path: Path | None = None  # a DataFrame has none
    sheet: str | None = None  # if every sheet of the file is read


def from_frame(
    frame: pd.DataFrame, needed: Sequence[str], source: str, row_word: str = "row"
) -> Table:
    """A table whose columns have types already. Named levels of its index become columns."""
    Size(rows=len(frame)).require(source)
    if frame.empty:
        raise NoTrials(source)
    frame = frame.set_axis(tidy_names(frame.columns, needed, source), axis=1)
    levels = [name for name in frame.index.names if isinstance(name, str) and name not in frame]
    if levels:
        frame = frame.copy().assign(**{name: frame.index.get_level_values(name) for name in levels})
    return Table(frame, source, row_word)


def numbered(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def read_chosen[T](
    tables: Mapping[str, T],
    columns: Callable[[T], Collection[object]],
    read: Callable[[T, str], Table],
    options: Options,
    source: str,
    kind: str,
) -> list[Table]:
    """The sheets, data frames or variables that `table=` names, or the only one with trials."""
    if not tables:
        raise NoTrials(f"{source}: it has no {kind} with any rows")
    if options.table not in (None, EVERY_TABLE):
        return [read(tables[_named(str(options.table), tables, source, kind)], source)]
    names = list(tables)
    if len(names) > 1:
        names = [name for name in names if options.found_in(columns(tables[name]))]
    if not names:
        first, table = next(iter(tables.items()))
        raise OptionNeeded(
            f"No {kind} of {source} has the columns {quoted(options.needed)}. It holds "
            f"{quoted(tables)}, and the columns of '{first}' are {quoted(columns(table))}. Choose "
            "one with table= (--table), and name the columns with rt= (--rt) and response= "
            "(--response)."
        )
    if len(names) > 1 and options.table is None:
        raise OptionNeeded(
            f"More than one {kind} of {source} could hold the trials: {quoted(names)}. Choose "
            f'one with table= (--table), as in table="{names[0]}". If each holds other trials, '
            f'such as those of one person, table="{EVERY_TABLE}" stacks them.'
        )
    if others := [name for name in tables if name not in names]:
        notify(
            f"Read only the {kind} {quoted(names, 3)} of {source}, since the columns "
            f"{quoted(options.needed)} are not in {quoted(others)}."
        )
    if options.table is None:
        return [read(tables[names[0]], source)]
    return [
        replace(read(tables[name], f"the {kind} '{name}' of {source}"), sheet=name)
        for name in names
    ]


def _named(name: str, names: Collection[str], source: str, kind: str) -> str:
    """`study$trials` in R and `study.trials` in MATLAB can also be called `trials`."""
    found = matching(name, names)
    if not found:
        found = [one for one in names if one.endswith((f"${name}", f".{name}"))]
    if len(found) != 1:
        raise OptionNeeded(
            f"table= (--table) is '{name}', which is not one {kind} of {source}. "
            f"{choices(name, found or names)}"
        )
    return found[0]
