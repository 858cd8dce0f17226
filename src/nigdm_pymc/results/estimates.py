"""Parameters in their own units, on a grid of conditions."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..arrays import Floats, as_numbers, interval
from ..errors import InputError, choices, listing
from ..inference.tree import SAMPLE_DIMS
from ..specification.specification import Specification
from ..trials.columns import find_column, matching
from ..trials.levels import distinct_rows, label, labels_of, levels_of, varies_within

type Columns = str | Sequence[str] | None
type Names = tuple[str, ...]
type Points = Mapping[str, Any] | None

MOST_GRID_VALUES = 100_000_000  # draws × cells
MOST_POINTS = 5_000_000  # for one column of at=, repeats included
_COLUMNS = ("parameter", "mean", "median", "sd", "lower", "upper")


def points_of(spec: Specification, at: Points) -> dict[str, Any]:
    if at is not None and not isinstance(at, Mapping):
        raise InputError(f"at must be a dict such as {{'theta': [-1, 1]}}, not {at!r}.")
    return {find_column(spec.trials, name, "at"): values for name, values in (at or {}).items()}


def _axes(spec: Specification, by: Columns, at: Points) -> dict[str, Any]:
    """The values of each column that results are split by."""
    predictors, trials = spec.predictor_columns, spec.trials
    categorical = [name for name, kind in predictors.items() if kind]
    points = points_of(spec, at)
    for name, values in points.items():
        # A range is counted without being turned into an array.
        count = getattr(values, "size", len(values) if isinstance(values, Sized) else 1)
        if count > MOST_POINTS:
            raise InputError(
                f"at gives {count:,} values of {name}, and the limit is {MOST_POINTS:,}. "
                "Name fewer: 50 draw a smooth curve."
            )
    names = categorical if by is None else [by] if isinstance(by, str) else by
    axes: dict[str, Any] = {}
    for name in [*(find_column(trials, name, "by") for name in names), *points]:
        if name not in (known := [*predictors, *spec.factor_columns]):
            raise InputError(
                f"No parameter depends on {name}. Choose from: {listing(known) or 'nothing'}."
            )
        is_number = name not in categorical and name not in spec.factor_columns
        if is_number and name in points:
            axes[name] = pd.unique(as_numbers(f"at['{name}']", points[name]).ravel())
            continue
        axes[name] = levels_of(trials[name])
        if is_number and len(axes[name]) > 20:
            raise InputError(
                f"{name} is continuous. Name its values, as in at={{'{name}': [0, 1]}}."
            )
        if name in points:
            axes[name] = [find_level(name, x, axes[name]) for x in np.ravel(points[name]).tolist()]
    if reserved := {*axes} & {*SAMPLE_DIMS, *spec.names, *_COLUMNS}:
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
    every, found = [block.group.factor for block in spec.coefficients.blocks], {}
    for factor in every:
        key = tuple(column for column in factor if column in axes)
        if key and not any(varies_within(spec.trials, c, key) for c in factor if c not in key):
            found[factor] = key
    for name in axes:
        if name not in {*spec.predictor_columns, *itertools.chain(*found)}:
            whole = next(factor for factor in every if name in factor)
            raise InputError(
                f"{name} has effects only as part of {':'.join(whole)}, so it cannot split the "
                f"results alone. Give by={list(whole)}."
            )
    return found


def _grid(
    spec: Specification, axes: Mapping[str, list[Any]], draws: int
) -> tuple[pd.DataFrame, Any]:
    """Every combination of the axes and then of the other categories, and which ones exist."""
    trials, predictors = spec.trials, spec.predictor_columns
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
    if (cells := math.prod(map(len, levels.values()))) * draws > MOST_GRID_VALUES:
        raise InputError(
            f"{cells:,} combinations of {listing(levels)} over {draws:,} draws pass the limit of "
            f"{MOST_GRID_VALUES:,} values. Split by fewer columns, or pick levels with at=."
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
        for column in (c for c in own if own[c] == factor):
            if column not in axes:
                grid[column] = known[column].to_numpy()[rows]
            elif predictors[column]:
                exists &= labels_of(known[column])[rows] == labels_of(grid[column])
    grid = grid.assign(**{c: trials[c].mean() for c in predictors if c not in grid})
    for regression in spec.coefficients.regressions.values():
        exists &= regression.common.estimable(grid)
    return grid, exists


def parameter_draws(
    spec: Specification, vectors: Floats, by: Columns, at: Points, form: str
) -> xr.Dataset:
    """A combination that does not exist, such as a patient among the controls, is NaN."""
    convert = spec.family.form(form).convert
    axes, flat = _axes(spec, by, at), vectors.reshape(-1, vectors.shape[-1])
    grid, exists = _grid(spec, axes, len(flat))
    if not exists.any():
        raise InputError(f"No trial has those values of {listing(axes)} together.")
    grouped = list(itertools.chain(*_named_factors(spec, axes)))
    values = spec.own_units(spec.predictors(grid[exists], grouped).values(flat))
    values = convert({name: values[name] for name in spec.names})
    shape = (*vectors.shape[:2], *map(len, axes.values()))
    arrays, counts = {}, exists.reshape(*shape[2:], -1).sum(axis=-1)
    for name, value in values.items():
        full = np.zeros((len(flat), len(grid)))
        full[:, exists] = value
        with np.errstate(invalid="ignore"):
            averaged = full.reshape(*shape, -1).sum(axis=-1) / counts
        if not value.ndim:  # a sum of equal numbers would round
            averaged[:] = np.where(counts, value, np.nan)
        arrays[name] = ((*SAMPLE_DIMS, *axes), averaged)
    coords = {dim: np.arange(size) for dim, size in zip(SAMPLE_DIMS, shape, strict=False)}
    return xr.Dataset(arrays, coords | axes)


def tabulate(draws: xr.Dataset, prob: float, signs: bool = False) -> pd.DataFrame:
    """A row for each variable and cell. `signs` adds the probability of each sign."""
    tables = []
    for name, array in draws.items():
        dims = [dim for dim in array.dims if dim not in SAMPLE_DIMS]
        values = array.to_numpy().reshape(array.sizes["chain"] * array.sizes["draw"], -1)
        cells = pd.DataFrame(index=[0])
        if dims:
            cells = pd.MultiIndex.from_product(
                [array[d].to_numpy() for d in dims], names=dims
            ).to_frame(index=False)
        exists = ~np.isnan(values[0])
        table = cells[exists].assign(**interval(values[:, exists], prob))
        if signs:
            table["p_positive"], table["p_negative"] = (
                (s * values[:, exists] > 0).mean(axis=0) for s in (1, -1)
            )
        table.insert(0, "parameter", name)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def contrast_draws(
    spec: Specification, vectors: Floats, parameter: str, between: Any, by: Columns, at: Points
) -> xr.Dataset:
    """Differences along a dimension `contrast`. See `Fit.contrast`."""
    if parameter not in spec.names:
        raise InputError(f"There is no parameter '{parameter}'. {choices(parameter, spec.names)}")
    if not isinstance(between, str) and not (
        isinstance(between, tuple | list) and len(between) == 3
    ):
        raise InputError(f"between must be a column, or (column, first, second), not {between!r}.")
    name, *chosen = [between] if isinstance(between, str) else between
    column = find_column(spec.trials, name, "contrast")
    formula = getattr(spec.coefficients.regressions.get(parameter), "formula", None)
    if formula is None or column not in {use.column for use in formula.uses.values()}:
        raise InputError(
            f"In this model {parameter} does not depend on {column}, so there is no difference to "
            f"estimate. Put {column} in the formula of {parameter}, and fit again."
        )
    split = [column, *([by] if isinstance(by, str) else by or [])]
    points = {**(at or {}), **({column: chosen[::-1]} if chosen else {})}
    sizes = {name: len(levels) for name, levels in _axes(spec, split, points).items()}
    count = math.comb(sizes.pop(column), 2) * math.prod(sizes.values())
    if count * (draws := math.prod(vectors.shape[:2])) > MOST_GRID_VALUES:
        raise InputError(
            f"{count:,} differences over {draws:,} draws pass the limit of {MOST_GRID_VALUES:,} "
            f"values. Name two values, as in between=('{column}', first, second), or split by less."
        )
    values = parameter_draws(spec, vectors, split, points, "ddm")[parameter]
    levels = values[column].to_numpy().tolist()
    pairs = {
        f"{label(levels[k])} − {label(levels[j])}": (k, j)
        for k in range(len(levels))
        for j in range(k)
    }
    if not pairs:
        raise InputError(f"A contrast needs two different values of {column}.")
    parts = [
        values.isel({column: k}, drop=True) - values.isel({column: j}, drop=True)
        for k, j in pairs.values()
    ]
    differences = xr.concat(parts, "contrast").assign_coords(contrast=list(pairs))
    if differences.isnull().all():
        raise InputError(f"{column} does not vary within {listing(split[1:])}. Leave out by=.")
    return differences.transpose(*SAMPLE_DIMS, ...).to_dataset(name=parameter)


def brief(spec: Specification, vectors: Floats, names: Sequence[str]) -> str:
    """Each parameter's mean and 95% interval, by the categories that it depends on."""
    rows = {}
    for name in names:
        uses = spec.coefficients.regressions[name].formula.predictors.values()
        by = list(dict.fromkeys(use.column for use in uses if use.categorical))
        table = tabulate(parameter_draws(spec, vectors, by, None, "ddm")[[name]], 0.95)
        for row in table.to_dict("records"):
            cell = ", ".join(f"{column} {label(row[column])}" for column in by)
            rows[f"{name}  ({cell})" if by else name] = {
                k: row[k] for k in ("mean", "lower", "upper")
            }
    return pd.DataFrame(rows).T.to_string(float_format="{:.3f}".format, max_rows=60)
