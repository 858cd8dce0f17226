"""The fitted boundaries and drift over time."""

import textwrap

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ...report.style import COLOURS, GUIDE, panels, plain, title
from ...results.fit import Fit
from ...results.grid import Columns, Points
from ...support.errors import InputError, listing
from ...support.levels import label
from ...support.limits import Limit, require_within
from .curve_map import has_leak
from .time_course import course_with_remarks

_CURVES = Limit(24, "curves")
_LETTERS = 65  # of the remark, under each panel
_TITLES = {"a": "Boundaries", "v": "Drift"}
_UNITS = {"a": "evidence (±a/2)", "v": "evidence per second (v)"}


def _draw(axes: Axes, name: str, table: pd.DataFrame) -> None:
    columns = [
        x for x in table.columns[1 : table.columns.get_loc("time")] if table[x].notna().any()
    ]
    curves = [rows for _, rows in table.groupby(columns, sort=False)] if columns else [table]
    what = f"For {name}, the combinations of {listing(columns)} would make"
    require_within(_CURVES, len(curves), what, "Name fewer columns in by=, or values in at=.")
    colours = list(COLOURS)
    is_ordered = len(columns) == 1 and pd.api.types.is_numeric_dtype(table[columns[0]])
    if len(curves) > (2 if is_ordered else len(colours)):
        colours = [*mpl.colormaps["viridis"](np.linspace(0, 0.85, len(curves)))]
    axes.axhline(0, **GUIDE)
    for rows, colour in zip(curves, colours, strict=False):
        text = plain(", ".join(label(rows[x].iloc[0]) for x in columns), 30)
        for scale in (0.5, -0.5) if name == "a" else (1.0,):
            band = scale * rows["lower"], scale * rows["upper"]
            axes.fill_between(rows["time"], *band, color=colour, alpha=0.2, linewidth=0)
            (line,) = axes.plot(rows["time"], scale * rows["mean"], color=colour, linewidth=1.5)
        line.set_label(f" {text}")  # since Matplotlib hides a label that begins with _
    title(axes, _TITLES[name])
    axes.set(xlabel="decision time (s)", ylabel=_UNITS[name])
    if columns:
        axes.legend(
            title=plain(", ".join(columns), 30),
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=1 + (len(curves) > _CURVES.most // 2),
            frameon=False,
            fontsize=8,
            title_fontsize=9,
        )


def plot_time_course(
    fit: Fit,
    by: Columns = None,
    *,
    at: Points = None,
    times: ArrayLike | None = None,
    prob: float = 0.95,
) -> Figure:
    """The boundaries and the drift of a `DynamicModel` over time, with their credible bands.

    The arguments and the values are those of `time_course`. So they are the typical subject's,
    unless `by` names the subjects.
    """
    table, remarks = course_with_remarks(fit, by, at, times, prob)
    names = [name for name in _TITLES if (table["parameter"] == name).any()]
    figure, grid = panels(len(names), height=2.9)
    figure.set_figwidth(4.5 * len(names))
    for axes, name in zip(grid, names, strict=True):
        _draw(axes, name, table[table["parameter"] == name])
    remarks += ["the drift is shown without the leak's pull"] if has_leak(fit.spec) else []
    text = "; ".join([f"mean and {100 * prob:g}% interval", *remarks])
    lines = textwrap.wrap(text, _LETTERS * len(names))
    figure.supxlabel("\n".join(plain(line, len(line)) for line in lines), fontsize=9)
    return figure


def for_the_report(fit: Fit) -> Figure:
    """Where the conditions are too many to draw, their average."""
    try:
        return plot_time_course(fit)
    except InputError:
        return plot_time_course(fit, by=[])
