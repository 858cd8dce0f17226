"""The conditions at which results are given."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..inference.tree import SAMPLE_DIMS
from ..specification.specification import Specification
from ..support import limits
from ..support.arrays import Floats, Mask, as_numbers
from ..support.columns import find_column, matching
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
    others: dict[str, list[Any]]  # the categories that are averaged over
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


def points_of(spec: Specification, at: Points) -> dict[str, Any]:
    if at is not None and not isinstance(at, Mapping):
        raise InputError(f"at must be a dict such as {{'theta': [-1, 1]}}, not {at!r}.")
    return {find_column(spec.columns, name, "at"): values for name, values in (at or {}).items()}


def axes_of(spec: Specification, by: Columns, at: Points) -> dict[str, Any]:
    """The values of each column that results are split by."""
    predictors = spec.predictor_columns
    trials = spec.rows
    categorical = [name for name, kind in predictors.items() if kind]
    points = points_of(spec, at)
    for name, values in points.items():
        # A range is counted without being turned into an array.
        count = getattr(values, "size", len(values) if isinstance(values, Sized) else 1)
        require_within(
            limits.POINTS_AT, count, f"For {name}, at gives", "Name fewer: 50 draw a smooth curve."
        )
    names = categorical if by is None else [by] if isinstance(by, str) else by
    axes: dict[str, Any] = {}
    for name in [*(find_column(spec.columns, name, "by") for name in names), *points]:
        if name not in (known := [*predictors, *spec.factor_columns]):
            remedy = f"Choose from: {listing(known)}." if known else "Leave it out."
            raise InputError(f"No parameter depends on {name}. {remedy}")
        is_number = name not in categorical and name not in spec.factor_columns
        if name in points and (given := np.ravel(points[name])).dtype.kind == "f":
            points[name] = like_fitted(pd.Series(given), trials[name])
        if is_number and name in points:
            axes[name] = pd.unique(as_numbers(f"at['{name}']", points[name]).ravel())
            continue
        axes[name] = levels_of(trials[name])
        if is_number and len(axes[name]) > MOST_NUMBERS:
            raise InputError(
                f"{name} is continuous. Name its values, as in at={{'{name}': [0, 1]}}."
            )
        if name in points:
            axes[name] = [find_level(name, x, axes[name]) for x in np.ravel(points[name]).tolist()]
    varying = [name for name in spec.names if name not in spec.fixed]
    if reserved := {*axes} & {*SAMPLE_DIMS, *varying, *_COLUMNS}:
        raise InputError(f"Results cannot be split by a column named {min(reserved)}. Rename it.")
    return axes


def find_level(column: str, value: Any, levels: Sequence[Any]) -> Any:
    labels = [label(level) for level in levels]
    if len(found := matching(label(value), labels)) != 1:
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
    return 0.0 if abs(mean := column.mean()) < 1e-13 * column.abs().mean() else mean


def grid_of(spec: Specification, axes: dict[str, list[Any]], draws: int) -> Grid:
    """For so many draws at a time."""
    trials = spec.rows
    predictors = spec.predictor_columns
    named = _named_factors(spec, axes)
    factors = dict.fromkeys(named.values())
    # A predictor that is constant within a subject takes that subject's own value.
    own = {
        c: f for f in factors for c in predictors if c not in f and not varies_within(trials, c, f)
    }
    own |= {c: key for factor, key in named.items() for c in factor if c not in key}
    others = {
        c: levels_of(trials[c]) for c, kind in predictors.items() if kind and c not in {*axes, *own}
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
        grid = pd.MultiIndex.from_product(list(levels.values()), names=list(levels)).to_frame(
            index=False
        )
    exists = np.ones(cells, dtype=bool)
    for factor in factors:
        known = trials.iloc[distinct_rows([trials[f] for f in factor], len(trials))[0]]
        keys = [pd.MultiIndex.from_arrays([labels_of(t[f]) for f in factor]) for t in (known, grid)]
        rows = keys[0].get_indexer(keys[1])
        exists &= rows >= 0
        for column in own:
            if own[column] == factor:
                if column not in axes:
                    grid[column] = known[column].to_numpy()[rows]
                elif predictors[column]:
                    exists &= labels_of(known[column])[rows] == labels_of(grid[column])
    grid = grid.assign(**{c: mean_of(trials[c]) for c in predictors if c not in grid})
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
    seen, asked = (
        pd.MultiIndex.from_arrays([labels_of(t[c]) for c in columns]) for t in (known, cells)
    )
    return asked.isin(seen)
