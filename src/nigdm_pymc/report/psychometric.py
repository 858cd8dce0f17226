"""Choice and time against a numeric predictor: the psychometric and chronometric functions."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..results.curves import Averaging, Curves, across_first_column
from ..results.replicates import band
from ..support.arrays import Floats
from ..support.levels import label
from .layout import BAND, band_label, changed, dots, same_limits
from .style import legend, panels, plain, title

_ROW_HEIGHTS = (3.0, 2.0)  # of a single row, and of each of several


def psychometric_figure(one: Curves) -> Figure:
    """The first column of the cells runs along the axis. The others, and the fits, make rows."""
    averaging = one.averaging
    task = one.averaging.task
    cells = averaging.cells
    middle = [*averaging.levels].index(0.5)
    x = (
        np.bincount(cells.index, averaging.trials.table[cells.columns[0]].to_numpy(float))
        / cells.sizes
    )
    observed = one.observed("share"), one.observed("quantile")[..., middle]
    fits: dict[Any, Any] = {
        name: (band(sets["share"]), band(sets["quantile"][..., middle]))
        for name, sets in one.predicted.items()
    }
    rows = [(name, own) for own in across_first_column(cells) for name in fits or [None]]
    figure, grid = panels(2 * len(rows), columns=2, height=_ROW_HEIGHTS[len(rows) > 1])
    sides = _shares(averaging), task.timed_outcomes
    for kind, quantity in enumerate((_share_label(averaging), "median RT (s)")):
        for axes, (name, own) in zip(grid[kind::2], rows, strict=True):
            for side in sides[kind]:
                predicted = fits[name][kind][:, own, side] if fits else None
                _draw(axes, x[own], observed[kind][own, side], predicted, dots(side))
            axes.set_ylabel(quantity, fontsize=10)
            if kind == 0:
                title(axes, _heading(averaging, own[0], name))
        same_limits(grid[kind::2])
    for axes in grid:
        axes.set_xlim(grid[0].get_xlim())  # the times may lack a point at either end
    figure.supxlabel(plain(cells.columns[0]), fontsize=10)
    heading = "averaged over subjects" if averaging.averaged else None
    legend(figure, _entries(one, sorted({*sides[0], *sides[1]})), 5, heading)
    return figure


def _shares(averaging: Averaging) -> list[int]:
    """The outcomes whose shares are drawn. Of two, one tells the other."""
    task = averaging.task
    if task.has_omissions and not task.no_go:
        return [*task.timed_outcomes, len(averaging.names) - 1]
    return task.timed_outcomes[:1] if task.sides == 2 else task.timed_outcomes


def _share_label(averaging: Averaging) -> str:
    first, *others = _shares(averaging)
    return "share of trials" if others else f"share of {plain(averaging.names[first], 16)}"


def _heading(averaging: Averaging, cell: int, fit: Any) -> str:
    levels = averaging.cells.table.astype(object).iloc[cell, 1:]
    parts = [] if fit is None else [str(fit)]
    return plain(", ".join([*parts, *(f"{name}: {label(x)}" for name, x in levels.items())]), 48)


def _draw(
    axes: Axes, x: Floats, observed: Floats, predicted: Floats | None, style: dict[str, Any]
) -> None:
    """`predicted` has the median and the ends of the band."""
    if predicted is None:
        axes.plot(x, observed, **changed(style, linestyle="-", linewidth=1))
        return
    median, lower, upper = predicted
    shade = changed(BAND, color=style["color"], alpha=0.2)
    axes.fill_between(x, lower, upper, **shade)
    known = np.pad(~np.isnan(median), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]  # where a band has no area
    axes.vlines(x[alone], lower[alone], upper[alone], **changed(shade, linewidth=5))
    axes.plot(x, median, color=style["color"], linewidth=1)
    axes.plot(x, observed, **style)


def _entries(one: Curves, sides: list[int]) -> dict[str, Artist]:
    entries: dict[str, Artist] = {
        plain(one.averaging.names[side], 16): Line2D([], [], **dots(side)) for side in sides
    }
    if one.predicted:
        entries[band_label(one.from_prior)] = Patch(**changed(BAND, color="0.5", alpha=0.3))
    return entries
