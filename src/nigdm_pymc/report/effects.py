"""A parameter against one of its predictors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..formulas.split_by import split_name
from ..results.cells import columns_named
from ..results.estimates import own_conditions, parameter_draws, tabulate, where_occurring
from ..results.fit import Fit
from ..results.grid import Columns, Points, points_of, sources_of_axes, varies_along
from ..results.simulations import require_fit
from ..specification.specification import Specification
from ..support import limits
from ..support.errors import InputError, listing
from ..support.levels import label
from ..support.limits import Limit, require_within
from .layout import headed_panels, heading_of, same_limits
from .style import COLOURS, legend, plain

MOST_LEVELS = 60
_POINTS = 50  # on a curve
_DODGE = 0.4  # the share of the space between two levels that their points may fill


def plot_effect(
    fit: Fit,
    parameter: str,
    x: str | None = None,
    by: Columns = None,
    *,
    at: Points = None,
    prob: float = 0.95,
) -> Figure:
    """A parameter in its own units against the predictor `x`, with its credible band.

    The first column of `by` makes the curves, and the others the panels. By default they are the
    parameter's other categorical predictors. `at` gives values of `x` or of another predictor.
    `x` and `by` may be expressions of predictors, such as "accumulator == word".
    The values are those of `fit.parameters`, so they are the typical subject's.
    """
    require_fit(fit)
    spec = fit.spec
    points = points_of(fit.spec, at)
    x, columns = _columns(spec, parameter, x, by, list(points))
    is_curve = not spec.predictor_columns.get(x, True) and x not in spec.factor_columns
    if is_curve and x not in points:
        points[x] = np.linspace(spec.rows[x].min(), spec.rows[x].max(), _POINTS)
    draws = parameter_draws(spec, fit.vectors(), [*columns, x], points, names=[parameter])
    table = tabulate(where_occurring(spec, draws), prob)
    curves = table[columns[0]].unique().tolist() if columns else [None]
    levels = draws[x].to_numpy().tolist()
    groups = (
        [rows for _, rows in table.groupby(columns[1:], sort=False)] if columns[1:] else [table]
    )
    _require_room(x, columns, len(curves), len(groups), 0 if is_curve else len(levels))

    own = spec.parameters[parameter]
    headings = [heading_of(rows[columns[1:]].astype(object).iloc[0]) for rows in groups]
    y = f"{parameter}{' (s)' if own.seconds else ''}"
    y += "" if own.is_defined else f": {own.meaning.removesuffix(' in seconds')}"
    figure, grid = headed_panels(headings, plain(x), y)
    for axes, rows in zip(grid, groups, strict=True):
        for k, level in enumerate(curves):
            line = rows[rows[columns[0]] == level] if columns else rows
            if is_curve:
                _curve(axes, line.sort_values(x), x, COLOURS[k])
            else:
                dodge = _DODGE * (k - (len(curves) - 1) / 2) / len(curves)
                _intervals(
                    axes, line, pd.Index(levels).get_indexer(pd.Index(line[x])) + dodge, COLOURS[k]
                )
        if not is_curve:
            _name_levels(axes, levels, len(grid))
    same_limits(grid)
    remark = _remark(spec, parameter, [x, *columns], prob)
    names = []
    if columns:
        names = [f"{plain(columns[0], 20)}: {plain(label(level), 24)}" for level in curves]
    lines = (Line2D([], [], color=colour) for colour in COLOURS)
    entries: dict[str, Artist] = dict(zip(names or [remark], lines, strict=False))
    legend(figure, entries, heading=remark if names else None)
    return figure


def _columns(
    spec: Specification, parameter: str, x: str | None, by: Columns, placed: Sequence[str]
) -> tuple[str, list[str]]:
    """The column along the axis, and those that make the curves and the panels."""
    spec.require_parameter(parameter)
    spec.require_one_value(parameter)
    uses = spec.depends_on(parameter)
    own = [name for name in spec.predictor_columns if name in uses]
    if x is None and len(own) > 1:
        raise InputError(f"{parameter} has several predictors. Name one as x=: {listing(own)}.")
    x = split_name(spec.columns, x, "x") if x is not None else next(iter(own), None)
    remedy = f"Choose from: {listing(own)}." if own else "Give it a formula, and fit again."
    if x is None:
        raise InputError(f"In this model {parameter} does not depend on any predictor. {remedy}")
    named: Sequence[str] = own_conditions(spec, parameter)
    if by is not None:
        named = columns_named(spec.trials.with_table(spec.columns), by)
    columns = [name for name in dict.fromkeys([*named, *placed]) if name != x]
    if by is None:  # the columns that an expression names are not split by unasked
        columns = [
            name for name in columns if name in placed or name not in sources_of_axes(spec, [x])
        ]
    for name in (x, *columns):
        if not varies_along(spec, parameter, name):
            raise InputError(f"In this model {parameter} does not depend on {name}. {remedy}")
    return x, columns


def _require_room(x: str, columns: list[str], curves: int, panels: int, levels: int) -> None:
    counts = (
        (curves, len(COLOURS), columns[:1], "curves in a panel"),
        (panels, limits.PANELS.most, columns[1:], "panels"),
        (levels, MOST_LEVELS, [x], "levels along the axis"),
    )
    for count, most, names, what in counts:
        require_within(
            Limit(most, what),
            count,
            f"{listing(names)} would make",
            "Pick some levels with at=, or change the order of by=, whose first column makes the "
            "curves.",
        )


def _remark(spec: Specification, parameter: str, shown: list[str], prob: float) -> str:
    """What the reader cannot see: the interval, and what became of the other predictors."""
    uses = spec.depends_on(parameter)
    kinds = spec.predictor_columns
    others = [name for name in kinds if name in uses and name not in sources_of_axes(spec, shown)]
    averaged = [plain(name, 20) for name in others if kinds[name]]
    held = [plain(name, 20) for name in others if not kinds[name]]
    parts = [f"mean and {100 * prob:g}% interval"]
    if averaged:
        parts.append(f"averaged over {listing(averaged, 3)}")
    if held:
        parts.append(f"at the mean of {listing(held, 3)}")
    return ", ".join(parts)


def _curve(axes: Axes, rows: pd.DataFrame, x: str, colour: str) -> None:
    axes.fill_between(rows[x], rows["lower"], rows["upper"], color=colour, alpha=0.2, linewidth=0)
    axes.plot(rows[x], rows["mean"], color=colour, linewidth=1.5)
    if len(rows) == 1:
        _intervals(axes, rows, rows[x], colour)


def _intervals(axes: Axes, rows: pd.DataFrame, indices: Any, colour: str) -> None:
    axes.vlines(indices, rows["lower"], rows["upper"], color=colour, linewidth=1.6)
    axes.plot(indices, rows["mean"], color=colour, marker="o", markersize=5, linewidth=0.8)


def _name_levels(axes: Axes, levels: list[Any], panels: int) -> None:
    names = [plain(label(level), 16) for level in levels]
    crowded = sum(len(name) + 2 for name in names) > (50 if panels == 1 else 28)
    axes.set_xticks(range(len(names)), names, rotation=90 if crowded else 0)
    axes.set_xlim(-0.5, len(names) - 0.5)
