"""Differences in a parameter between conditions, and differences of those differences."""

import math
from typing import Any

import xarray as xr

from ..formulas.formula import columns_in
from ..formulas.split_by import split_name
from ..inference.tree import SAMPLE_DIMS
from ..specification.specification import Specification
from ..support import limits
from ..support.arrays import Floats
from ..support.errors import InputError, listing, notify
from ..support.levels import label
from ..support.limits import require_within
from .estimates import parameter_draws
from .grid import Columns, Points, axes_of, is_expression, points_of, sources_of_axes, texts_in


def _predictors(spec: Specification, parameter: str) -> set[str]:
    """Without a column that only divides the SDs, as in gr(id, by=group)."""
    regressions = spec.coefficients.regressions
    found = set[str]()
    for name in spec.sources_of(parameter) if parameter in spec.expressions else [parameter]:
        if name not in regressions:
            found.update(spec.columns_of(name))
            continue
        for design in regressions[name].designs:
            found.update(design.columns)
        for random_term in regressions[name].random_terms:
            found.update(random_term.factor)
    return found


def _column_and_levels(
    spec: Specification, parameter: str, role: str, given: Any
) -> tuple[str, list[Any]]:
    if not isinstance(given, str) and not (isinstance(given, tuple | list) and len(given) == 3):
        raise InputError(f"{role} must be a column, or (column, first, second), not {given!r}.")
    spec.require_one_value(parameter)
    name, *chosen = [given] if isinstance(given, str) else given
    column = split_name(spec.columns, name, "contrast")
    if _predictors(spec, parameter).isdisjoint(sources_of_axes(spec, [column])):
        raise InputError(
            f"In this model {parameter} does not depend on {column}, so there is no difference to "
            f"estimate. Put {column} in the formula of {parameter}, and fit again."
        )
    return column, chosen


def _check_interaction(spec: Specification, parameter: str, first: str, second: str) -> None:
    """Without a term that has both columns, the data have no say in their interaction."""
    if first == second:
        raise InputError(f"between and across both name {first}. Give across another predictor.")
    if parameter in spec.expressions:  # whose form is the user's theory of the interaction
        return
    regression = spec.coefficients.regressions[parameter]
    factors = [(), *(term.factor for term in regression.random_terms)]
    sides = [sources_of_axes(spec, [axis]) for axis in (first, second)]
    for name, sources in spec.derived_columns.items():  # each is an interaction of its sources
        is_joined = all({name, *sources}.intersection(side) for side in sides)
        if is_joined and name in _predictors(spec, parameter):
            return
    for design, grouping in zip(regression.designs, factors, strict=True):
        for term in design.saved:
            joined = {*grouping, *columns_in(factor for factor, _ in term.factors)}
            if all(joined.intersection(side) for side in sides):
                return
    lack = f"The formula of {parameter} has no interaction of {first} with {second}"
    terms = [f"I({x})" if is_expression(spec, x) else x for x in (first, second)]
    slope, factor = sorted(terms, key=lambda name: name in spec.factor_columns)
    term_text = f"({slope}|{factor})" if factor in spec.factor_columns else "*".join(terms)
    remedy = f"To estimate one, put {term_text} in the formula, and fit again."
    if regression.link == "identity":
        raise InputError(f"{lack}, so this difference is 0 by assumption. {remedy}")
    notify(f"{lack}, so this difference comes from its {regression.link} link alone. {remedy}")


def _differences(values: xr.DataArray, column: str, dim: str) -> xr.DataArray:
    """Each later level of the column minus each earlier one, along a new dimension."""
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
    return xr.concat(parts, dim).assign_coords({dim: list(pairs)})


def contrast_draws(
    spec: Specification,
    vectors: Floats,
    parameter: str,
    between: Any,
    across: Any,
    by: Columns,
    at: Points,
) -> xr.Dataset:
    """Differences along a dimension `contrast`, and with `across` one of that name too."""
    spec.require_parameter(parameter)
    asked = {"contrast": _column_and_levels(spec, parameter, "between", between)}
    others = [] if by is None else texts_in(by)
    if across is not None:
        asked["across"] = _column_and_levels(spec, parameter, "across", across)
        _check_interaction(spec, parameter, asked["contrast"][0], asked["across"][0])
    columns = [column for column, _ in asked.values()]
    points = {**points_of(spec, at), **{c: chosen[::-1] for c, chosen in asked.values() if chosen}}
    sizes = {name: len(x) for name, x in axes_of(spec, [*columns, *others], points).items()}
    taken = (sizes.keys() - {*columns}) & asked.keys()
    if taken:
        raise InputError(f"A contrast cannot be split by a column named {min(taken)}. Rename it.")
    count = math.prod(
        math.comb(size, 2) if name in columns else size for name, size in sizes.items()
    )
    draws = math.prod(vectors.shape[:2])
    require_within(
        limits.GRID_VALUES,
        count * draws,
        f"{count:,} differences over {draws:,} draws make",
        f"Name two values, as in between=('{columns[0]}', first, second), or split by less.",
    )
    at_levels = parameter_draws(spec, vectors, [*columns, *others], points, names=[parameter])
    values = at_levels[parameter]
    for dim, column in zip(asked, columns, strict=True):  # a column may itself be named contrast
        values = _differences(values, column, f"{dim} of {column}")
    if values.isnull().all():
        if not others:
            raise InputError(f"The trials lack a cell of {' by '.join(columns)}, which this needs.")
        raise InputError(
            f"{' or '.join(columns)} does not vary within {listing(others)}. Leave out by=."
        )
    values = values.rename({f"{dim} of {c}": dim for dim, c in zip(asked, columns, strict=True)})
    return values.transpose(*SAMPLE_DIMS, *asked, ...).to_dataset(name=parameter)
