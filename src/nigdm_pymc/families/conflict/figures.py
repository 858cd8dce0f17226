"""The pulse of a conflict model."""

import functools

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...models.base import OwnFigure
from ...report.curve_plots import accuracy_figure, delta_figure
from ...report.layout import headed_panels, heading_of, same_limits
from ...report.style import GUIDE, NAVY, SKY, legend
from ...results.cells import USUAL_PANELS, columns_named, conditions, with_columns
from ...results.estimates import own_conditions, parameter_draws, where_occurring
from ...results.fit import Fit
from ...results.grid import Columns
from ...results.plotted import Request, curves_of
from ...results.replicates import DRAWS
from ...results.simulations import require_fit
from ...support import limits
from ...support.arrays import interval
from ...support.errors import InputError, listing
from ...support.limits import require_within

_SHAPE = ("pulse", "pulse_time")
_POINTS = 120
_REACH = 5.0  # times the time of the peak


def plot_pulse(fit: Fit, by: Columns = None, *, prob: float = 0.95) -> Figure:
    """What the irrelevant feature adds to the evidence on a congruent trial, over time.

    There is a panel for each combination of `by`, which by default has the conditions on which the
    pulse depends. It is the typical subject's, unless `by` names the subjects.
    """
    require_fit(fit)
    spec = fit.spec
    if "pulse" not in spec.family.parameters:
        raise InputError("plot_pulse needs the fit of a ConflictModel.")
    conditions_of_pulse = [*own_conditions(spec, "pulse"), *own_conditions(spec, "pulse_time")]
    usual = list(dict.fromkeys(conditions_of_pulse))
    columns = usual if by is None else columns_named(spec.trials, by)
    draws = where_occurring(spec, parameter_draws(spec, fit.vectors(), columns, None, names=_SHAPE))
    table = draws.to_dataframe().dropna().reset_index()
    cells = [rows for _, rows in table.groupby(columns, sort=False)] if columns else [table]
    require_within(
        limits.PANELS,
        len(cells),
        f"The combinations of {listing(columns)} would make",
        "Name fewer columns in by=, or read fit.subjects().",
    )
    times = np.linspace(0, _REACH * max(rows["pulse_time"].median() for rows in cells), _POINTS)
    headings = [heading_of(rows[columns].astype(object).iloc[0]) for rows in cells]
    figure, grid = headed_panels(headings, "decision time (s)", "evidence added by the pulse")
    for axes, rows in zip(grid, cells, strict=True):
        height = rows["pulse"].to_numpy()[:, None]
        peak = rows["pulse_time"].to_numpy()[:, None]
        band = interval(height * times / peak * np.exp(1 - times / peak), prob)
        axes.axhline(0, **GUIDE)
        axes.fill_between(times, band["lower"], band["upper"], color=SKY, alpha=0.5, linewidth=0)
        axes.plot(times, band["mean"], color=NAVY, linewidth=1.5)
    same_limits(grid)
    entries: dict[str, Artist] = {f"mean and {100 * prob:g}% interval": Line2D([], [], color=NAVY)}
    legend(figure, entries)
    return figure


def conflict_effect(fit: Fit) -> list[OwnFigure]:
    """The figures with which a report begins."""
    spec = fit.spec
    stimulus_column = spec.task.stimulus[0] if spec.task.stimulus else None
    first, *others = (column for column in conditions(spec) if column != stimulus_column)
    by = with_columns(spec, [first], others, USUAL_PANELS)
    curves = functools.cache(lambda: curves_of(Request(fit, by, None, None, False, DRAWS, 0)))
    heading = "The conflict effect"
    return [
        OwnFigure(
            "The delta plot",
            "Delta plot: the cost of conflict, from the fastest responses to the slowest.",
            lambda: delta_figure(curves()),
            heading,
        ),
        OwnFigure(
            "The figure of accuracy",
            "Conditional accuracy, from the fastest fifth of the responses to the slowest.",
            lambda: accuracy_figure(curves()),
            heading,
        ),
        OwnFigure(
            "The figure of the pulse",
            "The pulse on a congruent trial. On an incongruent one it points the other way.",
            lambda: plot_pulse(fit),
            heading,
        ),
    ]
