"""The fitted boundaries and drift, as a decision goes on."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...formulas.arithmetic import TIME
from ...results.fit import Fit
from ...results.grid import (
    Columns,
    Points,
    axes_of,
    grid_of,
    occurring,
    sources_of_axes,
    varies_along,
)
from ...results.simulations import require_fit
from ...specification.specification import Specification
from ...support import limits
from ...support.arrays import Floats, as_numbers, interval
from ...support.errors import InputError, notify
from ...support.levels import varies_within
from ...support.limits import require_within
from .family import DynamicFamily

_POINTS = 60
_DRAWS = 1000
_SLOWEST = 0.99  # the quantile of the decision times that the default times reach
_MOST_VALUES = 12  # a numeric predictor with more is held at its mean


def _usual_columns(spec: Specification, name: str) -> list[str]:
    """The predictors of a parameter that have a few values."""
    uses = spec.depends_on(name)
    kinds = spec.predictor_columns.items()
    return [
        x for x, kind in kinds if x in uses and (kind or spec.rows[x].nunique() <= _MOST_VALUES)
    ]


def _usual_times(spec: Specification, vectors: Floats) -> Floats:
    t = spec.predictors(spec.rows).only(["t"]).values(vectors.mean(axis=0))["t"]
    slow = float(np.nanquantile(spec.table["rt"].to_numpy() - t, _SLOWEST))
    return np.linspace(0, max(slow, 0.01), _POINTS)


def _given_times(times: ArrayLike) -> Floats:
    given = as_numbers("times", times).ravel()
    require_within(limits.POINTS_AT, len(given), "times has", "Name fewer.")
    if not (len(given) and np.isfinite(given).all() and given.min() >= 0):
        raise InputError("times must be decision times in seconds, of at least 0.")
    return given


def _course(
    spec: Specification,
    vectors: Floats,
    name: str,
    axes: dict[str, Any],
    times: Floats,
    prob: float,
) -> pd.DataFrame:
    grid = grid_of(spec, axes, len(vectors))
    rows = grid.table[grid.exists]
    predictors = spec.predictors(rows, grid.factors).only([name])
    estimated = {x: predictor.values(vectors) for x, predictor in predictors.estimated.items()}
    cells = pd.DataFrame(index=[0])
    if axes:
        cells = pd.MultiIndex.from_product([*axes.values()], names=[*axes]).to_frame(index=False)
    occurs = occurring(spec, cells)
    tables = []
    for time in times:
        now = replace(predictors, inputs={**predictors.inputs, TIME: np.array(time)})
        values = now.completed(estimated)[name]
        values = np.fmax(values, 0.0) if name == "a" else values  # the boundaries have met
        means = grid.averaged(np.asarray(values), len(vectors)).reshape(len(vectors), -1)
        exists = occurs & grid.exists.reshape(len(cells), -1).any(axis=1)
        tables.append(cells[exists].assign(time=time, **interval(means[:, exists], prob)))
    table = pd.concat(tables).sort_index(kind="stable")
    table.insert(0, "parameter", name)
    return table


def _remarks(spec: Specification, name: str, axes: Collection[str]) -> Iterator[str]:
    """What became of the predictors by which a course is not split."""
    shown = sources_of_axes(spec, axes)
    levels = [x for x in axes if x in spec.factor_columns]
    for column, is_categorical in spec.predictor_columns.items():
        is_left = column in spec.depends_on(name) and column not in shown
        if is_left and varies_within(spec.rows, column, levels):
            yield f"{name} is {'averaged over' if is_categorical else 'at the mean of'} {column}"


def course_with_remarks(
    fit: Fit, by: Columns, at: Points, times: ArrayLike | None, prob: float
) -> tuple[pd.DataFrame, list[str]]:
    require_fit(fit)
    spec = fit.spec
    if not isinstance(spec.family, DynamicFamily):
        raise InputError("A time course needs the fit of a DynamicModel.")
    names = [name for name in DynamicFamily.in_time if not spec.is_learnt(name)]
    if not names:
        spec.require_one_value("v")
    if isinstance(at, Mapping) and TIME.value in at:
        raise InputError("at takes predictors. Give the decision times as times=[0, 0.5].")
    vectors = fit.vectors().reshape(-1, spec.coefficients.size)
    vectors = vectors[:: -(-len(vectors) // _DRAWS)]
    when = _usual_times(spec, vectors) if times is None else _given_times(times)
    tables = []
    remarks: list[str] = []
    for name in names:
        asked = axes_of(spec, _usual_columns(spec, name) if by is None else by, at)
        if TIME.value in asked:
            raise InputError("A time course cannot be split by a column named time. Rename it.")
        axes = {x: levels for x, levels in asked.items() if varies_along(spec, name, x)}
        remarks += _remarks(spec, name, axes)
        tables.append(_course(spec, vectors, name, axes, when, prob))
    table = pd.concat(tables, ignore_index=True)
    last = ["time", "mean", "median", "sd", "lower", "upper"]
    return table[[*table.columns.drop(last), *last]], remarks


def time_course(
    fit: Fit,
    by: Columns = None,
    *,
    at: Points = None,
    times: ArrayLike | None = None,
    prob: float = 0.95,
) -> pd.DataFrame:
    """The drift `v` and the distance `a` between the boundaries, at each of some decision `times`.

    `by` and `at` are as in `Fit.parameters`. By default each of the two is split by those of its
    predictors that have at most 12 values, and the times reach to the slow end of the decisions.
    `v` does not include the leak's pull, and `a` is 0 once the boundaries have met. A formula that
    names what is learnt is left out.
    """
    table, remarks = course_with_remarks(fit, by, at, times, prob)
    if remarks:
        notify(f"{'; '.join(remarks)}. Name those columns in by= or at=.")
    return table
