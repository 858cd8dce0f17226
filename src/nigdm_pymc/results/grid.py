"""The conditions at which results are given."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.split_by import columns_behind, split_name, split_values
from ..inference.tree import SAMPLE_DIMS
from ..specification.specification import Specification
from ..support import limits
from ..support.arrays import Floats, Mask, as_numbers
from ..support.columns import matching
from ..support.errors import InputError, choices, listing
from ..support.levels import distinct_rows, label, labels_of, levels_of, varies_within
from ..support.limits import require_within
from ..trials.singles import like_fitted

type Columns = str | Sequence[str] | None
type Names = tuple[str, ...]
type Points = Mapping[str, Any] | None

MOST_NUMBERS = 20  # a column with more is continuous
_COLUMNS = ("parameter", "mean", "median", "sd", "lower", "upper")


@dataclass(frozen=True)
class Grid:
    """`table` has every combination of the `axes`, and within it of the `others`."""

    axes: dict[str, list[Any]]
    others: dict[str, list[Any]]  # the values that are averaged over
    table: pd.DataFrame
    exists: Mask  # a patient among the controls does not
    factors: list[str]  # the columns whose random effects count

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes.values()))

    def averaged(self, values: Floats, draws: int) -> Floats:
        """From values by draw and existing row, to means by draw and by each axis, or NaN."""
        counts = self.exists.reshape(*self.shape, -1).sum(axis=-1)
        if not values.ndim:  # a sum of equal numbers would round
            return np.tile(np.where(counts, values, np.nan), (draws, *[1] * counts.ndim))
        full = np.zeros((draws, len(self.table)))
        full[:, self.exists] = values
        with np.errstate(invalid="ignore"):
            return full.reshape(draws, *self.shape, -1).sum(axis=-1) / counts


def texts_in(by: Columns) -> list[str]:
    """The entries of a `by` that was given."""
    texts = list(by) if isinstance(by, Iterable) and not isinstance(by, str) else [by]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(
            f"by must be a column's name or a list of names, not {by!r}. An expression, such as "
            "'block > 2', may stand for a name."
        )
    return [str(text) for text in texts]


def points_of(spec: Specification, at: Points) -> dict[str, Any]:
    if at is not None and not isinstance(at, Mapping):
        raise InputError(f"at must be a dict such as {{'theta': [-1, 1]}}, not {at!r}.")
    return {split_name(spec.columns, name, "at"): values for name, values in (at or {}).items()}


def is_expression(spec: Specification, axis: str) -> bool:
    return axis not in spec.columns


def sources_of_axes(spec: Specification, axes: Iterable[str]) -> list[str]:
    """The columns among them, and those that the expressions among them name."""
    return [*dict.fromkeys(x for axis in axes for x in columns_behind(spec.columns, axis))]


def varies_along(spec: Specification, parameter: str, axis: str) -> bool:
    columns = spec.depends_on(parameter)
    if is_expression(spec, axis):
        columns = {*spec.with_sources(columns)}
    return not columns.isdisjoint(sources_of_axes(spec, [axis]))


def _require_in_model(spec: Specification, axis: str) -> None:
    predictors = [*spec.predictor_columns]
    if is_expression(spec, axis):
        predictors = spec.with_sources(predictors)
    known = [*predictors, *spec.factor_columns]
    for column in sources_of_axes(spec, [axis]):
        if column not in known:
            remedy = f"Choose from: {listing(known)}." if known else "Leave it out."
            raise InputError(f"No parameter depends on {column}. {remedy}")
        if is_expression(spec, axis) and column not in predictors:
            raise InputError(
                f"Results cannot be split by '{axis}', since {column} has only random effects, and "
                f"the model says nothing of a set of its levels. Give by='{column}' for each one, "
                "or put such a column in a formula."
            )


def _axis(spec: Specification, name: str, points: Mapping[str, Any]) -> Any:
    """Its values: those of `points`, or all that occur."""
    _require_in_model(spec, name)
    column = split_values(spec.rows, name) if is_expression(spec, name) else spec.rows[name]
    is_number = not spec.predictor_columns.get(name, True) and name not in spec.factor_columns
    if name not in points:
        levels = levels_of(column)
        if len(levels) > MOST_NUMBERS and is_number:
            raise InputError(
                f"{name} is continuous. Name its values, as in at={{'{name}': [0, 1]}}."
            )
        if len(levels) > MOST_NUMBERS and is_expression(spec, name):
            raise InputError(f"{name} is continuous. Compare it with a value, as in '{name} > 1'.")
        return levels
    given = points[name]
    if np.ravel(given).dtype.kind == "f":
        given = like_fitted(pd.Series(np.ravel(given)), column)
    if is_number:
        return pd.unique(as_numbers(f"at['{name}']", given).ravel())
    levels = levels_of(column)
    return [find_level(name, x, levels) for x in np.ravel(given).tolist()]


def axes_of(spec: Specification, by: Columns, at: Points) -> dict[str, Any]:
    """The values of each column or expression that results are split by."""
    points = points_of(spec, at)
    for name, values in points.items():
        # A range is counted without being turned into an array.
        count = getattr(values, "size", len(values) if isinstance(values, Sized) else 1)
        require_within(
            limits.POINTS_AT, count, f"For {name}, at gives", "Name fewer: 50 draw a smooth curve."
        )
    names = [name for name, is_categorical in spec.predictor_columns.items() if is_categorical]
    if by is not None:
        names = [split_name(spec.columns, text) for text in texts_in(by)]
    axes = {name: _axis(spec, name, points) for name in dict.fromkeys([*names, *points])}
    varying = [name for name in spec.names if name not in spec.fixed]
    reserved = {*axes} & {*SAMPLE_DIMS, *varying, *_COLUMNS}
    if reserved:
        raise InputError(f"Results cannot be split by a column named {min(reserved)}. Rename it.")
    return axes


def find_level(column: str, value: Any, levels: Sequence[Any]) -> Any:
    labels = [label(level) for level in levels]
    found = matching(label(value), labels)
    if len(found) != 1:
        raise InputError(f"{column} has no level '{value}'. {choices(value, labels)}")
    return levels[labels.index(found[0])]


def _named_factors(spec: Specification, axes: Collection[str]) -> dict[Names, Names]:
    """The grouping factors whose level the axes tell, each with the axes that tell it.

    If no two groups share an id, then id alone tells the level of group:id.
    """
    every = spec.factors
    found = {}
    for factor in every:
        key = tuple(column for column in factor if column in axes)
        if key and not any(varies_within(spec.rows, c, key) for c in factor if c not in key):
            found[factor] = key
    for name in axes:
        if name not in {*spec.predictor_columns, *itertools.chain(*found)}:
            whole = next(factor for factor in every if name in factor)
            raise InputError(
                f"{name} has effects only as part of {':'.join(whole)}, so it cannot split the "
                f"results alone. Give by={list(whole)}."
            )
    return found


def mean_of(column: pd.Series) -> float:
    """That of a balanced column is 0, since sign(x) would magnify an error of rounding."""
    mean = column.mean()
    return 0.0 if abs(mean) < 1e-13 * column.abs().mean() else mean


def _combinations(table: pd.DataFrame, columns: Sequence[str]) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([labels_of(table[name]) for name in columns])


def _determined(spec: Specification, named: Mapping[Names, Names]) -> dict[str, Names]:
    """The columns whose value a named level tells, such as a subject's age, with its axes."""
    found = {}
    for key in named.values():
        for column in spec.predictor_columns:
            if column not in key and not varies_within(spec.rows, column, key):
                found[column] = key
    for factor, key in named.items():
        found |= {column: key for column in factor if column not in key}
    return found


def _consistent(spec: Specification, grid: pd.DataFrame, split_by: Collection[str]) -> Mask:
    """Where each derived column has the value that its sources give it.

    That matters once results are split by two of them. With fewer, every level of the derived
    column keeps its equal weight, as any other predictor's does.
    """
    holds = np.ones(len(grid), dtype=bool)
    for name, sources in spec.derived_columns.items():
        columns = [name, *sources]
        if {*columns} <= {*grid} and sum(column in split_by for column in columns) > 1:
            first, _ = distinct_rows([spec.rows[column] for column in columns], len(spec.rows))
            holds &= _combinations(grid, columns).isin(
                _combinations(spec.rows.iloc[first], columns)
            )
    return holds


def grid_of(spec: Specification, axes: dict[str, list[Any]], draws: int) -> Grid:
    """For so many draws at a time.

    An expression's value averages the combinations of its columns' values that give it.
    """
    trials = spec.rows
    predictors = spec.predictor_columns
    expressions = [axis for axis in axes if is_expression(spec, axis)]
    in_expressions = sources_of_axes(spec, expressions)
    named = _named_factors(spec, [axis for axis in axes if axis not in expressions])
    factors = dict.fromkeys(named.values())
    own = _determined(spec, named)
    others = {
        column: levels_of(trials[column])
        for column in spec.with_sources(predictors)
        if (predictors.get(column) or column in in_expressions) and column not in {*axes, *own}
    }
    levels = {**axes, **others}
    cells = math.prod(map(len, levels.values()))
    require_within(
        limits.GRID_VALUES,
        cells * draws,
        f"{cells:,} combinations of {listing(levels)} over {draws:,} draws make",
        "Split by fewer columns, or pick levels with at=.",
    )
    grid = pd.DataFrame(index=range(cells))
    if levels:
        product = pd.MultiIndex.from_product(list(levels.values()), names=list(levels))
        grid = product.to_frame(index=False)
    exists = np.ones(cells, dtype=bool)
    for factor in factors:
        known = trials.iloc[distinct_rows([trials[f] for f in factor], len(trials))[0]]
        rows = _combinations(known, factor).get_indexer(_combinations(grid, factor))
        exists &= rows >= 0
        for column in (column for column in own if own[column] == factor):
            if column not in axes:
                grid[column] = known[column].to_numpy()[rows]
            elif predictors[column]:
                exists &= labels_of(known[column])[rows] == labels_of(grid[column])
    grid = grid.assign(**{c: mean_of(trials[c]) for c in predictors if c not in grid})
    for axis in expressions:
        exists &= labels_of(split_values(grid, axis, like=trials)) == labels_of(grid[axis])
    exists &= _consistent(spec, grid, sources_of_axes(spec, axes))
    for regression in spec.coefficients.regressions.values():
        exists &= regression.fixed_effects.estimable(grid)
    if not exists.any():
        raise InputError(f"No trial has those values of {listing(axes)} together.")
    return Grid(axes, others, grid, exists, list(itertools.chain(*named)))


def occurring(spec: Specification, cells: pd.DataFrame) -> Mask:
    """Whether some trial has each row's combination of levels. Continuous values do not count."""
    trials = spec.rows
    kinds = spec.predictor_columns

    def has_levels(name: str) -> bool:
        """A few numbers, such as 0 and 1 for a treatment, count if the rows have no others."""
        found = trials[name].unique()
        return kinds[name] or (len(found) <= MOST_NUMBERS and bool(cells[name].isin(found).all()))

    columns = [name for name in map(str, cells) if name in kinds and has_levels(name)]
    if len(columns) < 2:
        return np.ones(len(cells), dtype=bool)
    known = trials.iloc[distinct_rows([trials[c] for c in columns], len(trials))[0]]
    return _combinations(cells, columns).isin(_combinations(known, columns))
