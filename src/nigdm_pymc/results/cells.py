"""How a check splits the trials."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..formulas.split_by import refuse_outcomes, split_name, split_values
from ..specification.design import Design
from ..specification.people import subject_columns
from ..support.arrays import Indices
from ..support.errors import listing
from ..support.levels import distinct_rows, label, labels_of, levels_of
from ..support.limits import Limit, require_within
from ..trials.trials import Trials
from .grid import Columns, texts_in

QUARTERS = 4
MOST_BINS = 8
MOST_NUMBERS = 20  # a column with more values than this is continuous
_TRIALS_PER_BIN = 100
_TRIALS_PER_NUMBER = 10
_LEAST_DIGITS = 3
_MOST_DIGITS = 17


def in_bins(column: pd.Series, count: int) -> pd.Series:
    """Each value's range, of up to `count` that hold about equally many.

    Equal values share their middle rank. Quantiles would leave a single bin if most were equal.
    """
    indices = (count * (column.rank() - 0.5) / column.count()) // 1
    ends = column.groupby(indices).agg(["min", "max"])
    codes = ends.index.get_indexer(pd.Index(indices))
    ranges = pd.Categorical.from_codes(codes, pd.Index(_range_names(ends.to_numpy(float))))
    return pd.Series(ranges, column.index)


def _range_names(ends: np.ndarray) -> list[str]:
    """With as few digits as tell the ranges apart."""
    for digits in range(_LEAST_DIGITS, _MOST_DIGITS + 1):
        names = [" to ".join(dict.fromkeys(_rounded(x, digits) for x in pair)) for pair in ends]
        if len({*names}) == len(names):
            break
    return names


def _rounded(value: float, digits: int) -> str:
    """To so many significant digits, but with every digit before the point."""
    return f"{value:.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"


def in_steps(column: pd.Series) -> pd.Series:
    """As finely as the trials allow: the values themselves if they are few, and else ranges."""
    count = int(np.clip(len(column) // _TRIALS_PER_BIN, QUARTERS, MOST_BINS))
    few = np.clip(len(column) // _TRIALS_PER_NUMBER, count, MOST_NUMBERS)
    return column if column.nunique() <= few else in_bins(column, count)


USUAL_PANELS = 24  # up to which a figure is split unasked
_USUAL_ROWS = 6  # likewise, for a figure against a numeric column
_TRIALS_PER_POINT = 20  # the least on average, in a figure that is split unasked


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


def conditions(spec: Design) -> list[str]:
    """The categorical predictors, and the stimulus, without which a bias would cancel out."""
    names = [*(spec.task.baseline or ())[:1]]
    names += [name for name, categorical in spec.predictor_columns.items() if categorical]
    names += (spec.task.stimulus or ())[:1]
    return [x for x in dict.fromkeys(names) if x != spec.subject and spec.is_of_the_design(x)]


def numbers(spec: Design) -> list[str]:
    """The other predictors, which are numeric."""
    taken = {spec.subject, *conditions(spec)}
    trials = spec.table
    names = (name for name in spec.predictor_columns if name in trials and name not in taken)
    return [name for name in names if trials[name].nunique() > 1]


def with_columns(spec: Design, columns: list[str], more: list[str], most: int) -> list[str]:
    """`columns`, and each of `more` in turn that leaves at most `most` cells."""
    for name in more:
        if name not in columns and len(split(spec, [*columns, name])) <= most:
            columns = [*columns, name]
    return columns


def with_numbers(
    spec: Design, columns: list[str], more: list[str], room: int = USUAL_PANELS
) -> list[str]:
    """The same for a figure, in which each subject must keep enough trials to have quantiles."""
    for name in more:
        wider = with_columns(spec, columns, [name], room)
        units = split(spec, [*subject_columns(spec), *wider])
        if _TRIALS_PER_POINT * len(units) <= len(spec.trials):
            columns = wider
    return columns


def beside(spec: Design, x: str, usual: list[str]) -> list[str]:
    """Those of the `usual` conditions that make the rows of a figure against `x`."""
    points = in_steps(spec.table[x]).nunique()
    rows = min(_USUAL_ROWS, len(spec.trials) // (_TRIALS_PER_POINT * points))
    stimulus = (spec.task.stimulus or ())[:1]
    return with_columns(spec, [], [name for name in usual if name not in (x, *stimulus)], rows)


def named_columns(spec: Design, by: Columns) -> list[str]:
    return conditions(spec) if by is None else columns_named(spec.trials, by)


def columns_named(trials: Trials, by: Columns) -> list[str]:
    """Each is a column's name, or the text of an expression, which splits as a column does."""
    names = [split_name(trials.table, text) for text in texts_in(by)]
    for name in names:
        refuse_outcomes(trials.table, name, trials.outcome_columns)
    return list(dict.fromkeys(names))


def grouping_columns(spec: Design) -> set[str | None]:
    """Those whose values are names, however many they are."""
    return {spec.subject, *spec.factor_columns, *conditions(spec)}


def split(spec: Design, columns: Sequence[str]) -> Cells:
    return cells_of(spec.table, columns, grouping_columns(spec), spec.predictor_columns)


def along(spec: Design, name: str) -> Cells:
    """By one predictor alone, for which a numeric one can be cut more finely."""
    return cells_against(spec.table, name, [], ()) if name in numbers(spec) else split(spec, [name])


def cells_against(
    trials: pd.DataFrame,
    x: str,
    others: Sequence[str],
    grouping: Collection[str | None],
    predictors: Collection[str] = (),
) -> Cells:
    """By the steps of the numeric column `x`, and then by the others."""
    table = pd.DataFrame({name: split_values(trials, name) for name in others}, trials.index)
    table[x] = in_steps(trials[x])
    return cells_of(table, [x, *others], {x, *grouping}, predictors)


def drawable(cells: Cells, most: int, other_remedy: str = "") -> Cells:
    require_within(
        Limit(most, "panels"),
        len(cells),
        f"The combinations of {listing(cells.columns)} would make",
        f"Name fewer columns in by={other_remedy}.",
    )
    return cells


def cells_of(
    trials: pd.DataFrame,
    columns: Sequence[str],
    grouping: Collection[str | None],
    predictors: Collection[str] = (),
) -> Cells:
    """In the order of their levels. A continuous column not in `grouping` is cut at quartiles."""
    coded = {}
    for name in columns:
        column = split_values(trials, name)
        is_cut = name not in grouping and _is_continuous(column, name in predictors)
        coded[name] = _coded(in_bins(column, QUARTERS) if is_cut else column)
    codes = [code for code, _ in coded.values()]
    first, index = distinct_rows(codes, len(trials))
    order = np.lexsort([first, *(code[first] for code in codes[::-1])])
    table = {name: levels[code[first[order]]] for name, (code, levels) in coded.items()}
    return Cells(pd.DataFrame(table, range(len(first))), np.argsort(order)[index])


def _is_continuous(column: pd.Series, is_predictor: bool) -> bool:
    """Whole numbers may be names, as of items, unless a formula takes them for amounts."""
    if column.dtype.kind not in "iuf" or column.nunique() <= MOST_NUMBERS:
        return False
    return is_predictor or bool((column.dropna() % 1 != 0).any())


def _coded(column: pd.Series) -> tuple[Indices, pd.Index]:
    levels = levels_of(column)
    codes = pd.Index([label(level) for level in levels]).get_indexer(pd.Index(labels_of(column)))
    if (codes < 0).any():
        return np.where(codes < 0, len(levels), codes), pd.Index([*levels, "missing"])
    return codes, pd.Index(levels)
