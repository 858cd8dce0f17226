"""How a check splits the trials."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Indices
from ..errors import InputError, listing
from ..results.grid import Columns
from ..specification.experiment import Experiment
from ..trials.columns import find_column, outcome_columns
from ..trials.levels import distinct_rows, label, labels_of, levels_of

MOST_PANELS = 48
_MOST_CELLS = 24  # to which a check splits by the columns of nonlinear formulas, unasked
_MOST_NUMBERS = 20  # a column of fractions with more values than this is continuous


@dataclass(frozen=True)
class Cells:
    """`table` has a row for each combination that occurs, and `index` gives each trial's row."""

    table: pd.DataFrame
    index: Indices

    def __len__(self) -> int:
        return len(self.table)

    @property
    def columns(self) -> list[str]:
        return list(self.table.columns)

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.index)


def conditions(spec: Experiment) -> list[str]:
    """The categorical predictors, and the stimulus, without which a bias would cancel out."""
    names = [*(spec.task.baseline or ())[:1]]
    names += [name for name, categorical in spec.predictor_columns.items() if categorical]
    names += (spec.task.stimulus or ())[:1]
    return [name for name in dict.fromkeys(names) if name != spec.subject and name in spec.trials]


def with_columns(spec: Experiment, columns: list[str], more: list[str], most: int) -> list[str]:
    """`columns`, and each of `more` in turn that leaves at most `most` cells."""
    for name in more:
        if len(split(spec, [*columns, name])) <= most:
            columns = [*columns, name]
    return columns


def checked_columns(spec: Experiment) -> list[str]:
    """The conditions, and as many columns of nonlinear formulas as leave the cells few."""
    columns = conditions(spec)
    more = [name for name in spec.theory_columns if name not in {*columns, spec.subject}]
    return with_columns(spec, columns, more, _MOST_CELLS)


def unchecked(spec: Experiment) -> str:
    """What a default check cannot see, in words, or nothing."""
    checked = {*checked_columns(spec), spec.subject}
    if not (left := [name for name in spec.theory_columns if name not in checked]):
        return ""
    return (
        f"The check is not split by {listing(left)}, so it can pass a formula that is wrong "
        f"about that. Also run check_predictions(fit, by='{left[0]}')."
    )


def named_columns(spec: Experiment, by: Columns) -> list[str]:
    return conditions(spec) if by is None else columns_named(spec.trials, by)


def columns_named(trials: pd.DataFrame, by: Columns) -> list[str]:
    names = [by] if isinstance(by, str) else by
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise InputError(f"by must be a column's name or a list of names, not {by!r}.")
    found = [find_column(trials, name, "by") for name in names]
    if outcome := {*found} & {*outcome_columns(trials)}:
        raise InputError(
            f"A check cannot be split by {min(outcome)}, which is what the model predicts. "
            "Name a column of the design."
        )
    return list(dict.fromkeys(found))


def split(spec: Experiment, columns: Sequence[str]) -> Cells:
    return cells_of(spec.trials, columns, {spec.subject, *spec.factor_columns, *conditions(spec)})


def drawable(cells: Cells, most: int, other_remedy: str = "") -> Cells:
    if len(cells) > most:
        raise InputError(
            f"{len(cells):,} combinations of {listing(cells.columns)} are too many to draw; the "
            f"limit is {most}. Name fewer columns in by={other_remedy}."
        )
    return cells


def cells_of(
    trials: pd.DataFrame, columns: Sequence[str], grouping: Collection[str | None]
) -> Cells:
    """In the order of their levels. A continuous column not in `grouping` is cut at quartiles."""
    coded = {name: _coded(trials[name], name in grouping) for name in columns}
    codes = [code for code, _ in coded.values()]
    first, index = distinct_rows(codes, len(trials))
    order = np.lexsort([first, *(code[first] for code in codes[::-1])])
    table = {name: levels[code[first[order]]] for name, (code, levels) in coded.items()}
    return Cells(pd.DataFrame(table, range(len(first))), np.argsort(order)[index])


def _coded(column: pd.Series, categorical: bool) -> tuple[Indices, pd.Index]:
    is_continuous = column.dtype.kind == "f" and (column.dropna() % 1 != 0).any()
    if is_continuous and not categorical and column.nunique() > _MOST_NUMBERS:
        quarters = pd.qcut(column, 4, duplicates="drop")
        column = quarters.cat.rename_categories(str)
    levels = levels_of(column)
    codes = pd.Index([label(level) for level in levels]).get_indexer(pd.Index(labels_of(column)))
    if (codes < 0).any():
        return np.where(codes < 0, len(levels), codes), pd.Index([*levels, "missing"])
    return codes, pd.Index(levels)
