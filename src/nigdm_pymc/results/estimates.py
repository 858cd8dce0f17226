"""Parameters in their own units, on a grid of conditions."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from ..formulas.priors import BETA, GAMMA, LOG_NORMAL, NORMAL
from ..inference.tree import SAMPLE_DIMS
from ..specification.specification import Specification
from ..support.arrays import Floats, interval
from ..support.errors import InputError, listing, notify
from ..support.levels import label
from .grid import Columns, Points, axes_of, grid_of, mean_of, occurring, sources_of_axes


def _where_possible(spec: Specification, name: str, values: Floats, rows: pd.DataFrame) -> Floats:
    """An expression is in range on the fitted trials, but need not be between or beyond them."""
    if name not in spec.expressions:
        return values
    possible = np.atleast_2d(spec.parameters[name].allows(values)).all(axis=0)
    if possible.all():
        return values
    row = rows.iloc[int(np.argmin(possible))]
    where = listing(f"{x} is {label(row[x])[:12]}" for x in spec.expressions[name].columns)
    notify(
        f"{name} is left out where {where or 'the random effects are 0'}, since "
        f"'{spec.expressions[name].text}' is not always in its range there. Choose other values "
        "with at=."
    )
    return np.where(possible, values, np.nan)


def _note_held(spec: Specification, name: str, rows: pd.DataFrame, axes: Collection[str]) -> None:
    numbers = [x for x, kind in spec.expressions[name].columns.items() if not kind]
    varying = [x for x in numbers if x not in axes and spec.rows[x].nunique() > 1]
    held = [x for x in varying if rows[x].nunique() == 1]
    if held:
        means = listing(f"{x} ({rows[x].iloc[0]:.3g})" for x in held)
        notify(
            f"{name} is given at the mean of {means}. Unless its formula is linear, its value and "
            "its differences there can be quite unlike their averages. "
            f"Choose values with at={{'{held[0]}': [...]}}."
        )


def parameter_draws(
    spec: Specification,
    vectors: Floats,
    by: Columns,
    at: Points,
    form: str = "ddm",
    names: Sequence[str] | None = None,
) -> xr.Dataset:
    """Of those parameters, or of all.

    A combination that does not exist, such as a patient among the controls, is NaN.
    """
    convert = spec.form(form).convert
    flat = vectors.reshape(-1, vectors.shape[-1])
    grid = grid_of(spec, axes_of(spec, by, at), len(flat))
    rows = grid.table[grid.exists]
    for name in spec.family.parameters if form != "ddm" else ():
        spec.require_one_value(name)
    names = names or [name for name in spec.in_results if spec.has_one_value(name)]
    for name in names:
        spec.require_one_value(name)
        if name in spec.expressions:
            _note_held(spec, name, rows, sources_of_axes(spec, grid.axes))
    needed = [source for name in names for source in spec.sources_of(name)]
    values = spec.own_units(spec.predictors(rows, grid.factors).only(needed).values(flat))
    values = {name: _where_possible(spec, name, values[name], rows) for name in names}
    own = convert({name: x for name, x in values.items() if name not in spec.defined})
    taken = own.keys() & {*spec.defined}
    if taken:
        raise InputError(
            f"form='{form}' has its own {min(taken)}, and so has define. Give yours another name."
        )
    values = values if form == "ddm" else own | {x: values[x] for x in names if x in spec.defined}
    for name in spec.fixed.keys() & grid.axes:  # it gives way to a column of its name
        values.pop(name, None)
    shape = (*vectors.shape[:2], *grid.shape)
    dims = (*SAMPLE_DIMS, *grid.axes)
    arrays = {
        name: (dims, grid.averaged(x, len(flat)).reshape(shape)) for name, x in values.items()
    }
    coords = {dim: np.arange(size) for dim, size in zip(SAMPLE_DIMS, shape, strict=False)}
    return xr.Dataset(arrays, coords | grid.axes)


def where_occurring(spec: Specification, draws: xr.Dataset) -> xr.Dataset:
    """With NaN for the combinations of levels that no trial has, unless that is all of them."""
    dims = [dim for dim in next(iter(draws.values())).dims if dim not in SAMPLE_DIMS]
    if len(dims) < 2:
        return draws
    cells = pd.MultiIndex.from_product([draws[dim].to_numpy() for dim in dims], names=dims)
    occurs = occurring(spec, cells.to_frame(index=False)).reshape(
        [draws.sizes[dim] for dim in dims]
    )
    return draws.where(xr.DataArray(occurs, dims=dims)) if occurs.any() else draws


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
            table["p_positive"] = (values[:, exists] > 0).mean(axis=0)
            table["p_negative"] = (values[:, exists] < 0).mean(axis=0)
        table.insert(0, "parameter", name)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def own_conditions(spec: Specification, parameter: str) -> tuple[str, ...]:
    """The categorical predictors on which a parameter depends."""
    uses = spec.depends_on(parameter)
    return tuple(name for name, kind in spec.predictor_columns.items() if kind and name in uses)


def held_at(spec: Specification, parameter: str, but: Collection[str] = ()) -> list[str]:
    """In words, where each numeric predictor of a parameter stands when no value is asked for."""
    shown = sources_of_axes(spec, (axis for axis in but if axis not in SAMPLE_DIMS))
    uses = spec.depends_on(parameter) - {*shown}
    held = (x for x, kind in spec.predictor_columns.items() if not kind and x in uses)
    return [f"at mean {x} = {mean_of(spec.rows[x]):.4g}" for x in held]


def with_condition(
    table: pd.DataFrame, by: Sequence[str], held: Sequence[str] = ()
) -> pd.DataFrame:
    """Those columns as one, in words, so that parameters with other conditions can share it."""
    levels = ([f"{c}: {label(row[c])}" for c in by] for row in table.to_dict("records"))
    cells = [", ".join([*own, *held]) for own in levels]
    table = table.drop(columns=list(by))
    table.insert(1, "condition", cells)
    return table


def by_own_conditions(spec: Specification, vectors: Floats, names: Sequence[str]) -> pd.DataFrame:
    """Each of those parameters, in each `condition` that occurs among those that it depends on."""
    tables = []
    for name in names:
        by = own_conditions(spec, name)
        draws = parameter_draws(spec, vectors, by, None, names=[name])
        table = tabulate(where_occurring(spec, draws), 0.95)
        tables.append(with_condition(table, by, held_at(spec, name)))
    return pd.concat(tables).drop(columns="median")


def _can_be_near_zero(spec: Specification, name: str) -> bool:
    """The likelihood is positive at 0, so the prior alone decides whether 1/x⁴ has a mean."""
    coefficients = spec.coefficients
    regression = coefficients.regressions.get(name)
    if regression is None:
        return name in spec.expressions
    for k in coefficients.fixed_effects[name]:
        scalar = coefficients.scalars[k]
        d = scalar.density
        if scalar.prior.own_units:
            vanishes = d.shape == LOG_NORMAL or (d.shape in (GAMMA, BETA) and d.arguments[0] > 4)
            if d.lower <= 0 and not vanishes:
                return True
        elif d.shape != NORMAL or regression.link == "identity":
            return True
    return bool(regression.random_terms)  # whose SDs have priors with tails that are too heavy


def without_infinite_moments(spec: Specification, table: pd.DataFrame, form: str) -> pd.DataFrame:
    """The mean of the draws would only reflect the one that lay nearest to 0."""
    spreads = spec.form(form).inverse_squares
    names = [name for name, spread in spreads.items() if _can_be_near_zero(spec, spread)]
    if not names:
        return table
    notify(
        f"The mean and SD of {listing(names)} are left out, since they do not exist where "
        f"{' or '.join(dict.fromkeys(spreads[n] for n in names))} may be 0. Report the median."
    )
    table.loc[table["parameter"].isin(names), ["mean", "sd"]] = np.nan
    return table
