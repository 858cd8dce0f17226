"""Figures of the distributions of times, and of a check's table."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..arrays import Seed
from ..checks.cells import MOST_PANELS, Cells, drawable, named_columns, split
from ..checks.replicates import DRAWS, Replicates, band, replicate
from ..checks.sources import experiment_of
from ..models.base import BaseModel
from ..results.fit import Fit
from ..results.grid import Columns
from ..specification.experiment import Experiment
from .layout import BAND, DOTS, band_label, cell_panels, dots, same_limits
from .style import GUIDE, NAVY, VERMILION, legend, panels, plain, title

_OUTLINE: dict[str, Any] = {"color": "black", "linewidth": 1}


def plot_distributions(
    fit: Fit | BaseModel, *, by: Columns = None, draws: int = DRAWS, random_seed: Seed = 0
) -> Figure:
    """The times of each response, with two of them mirrored, and 95% predictive bands.

    A model in place of a fit shows its prior predictions. `by` names the columns that make the
    panels: by default the categorical predictors and the stimulus, with subjects pooled.
    """
    cells = drawable_cells(experiment_of(fit), by, MOST_PANELS, ", or read check_predictions")
    return distributions(replicate(fit, [cells], draws, random_seed, cells)[0])


def drawable_cells(spec: Experiment, by: Columns, most: int, other_remedy: str = "") -> Cells:
    return drawable(split(spec, named_columns(spec, by)), most, other_remedy)


def distributions(one: Replicates) -> Figure:
    names, sides = one.names, one.spec.task.timed_outcomes
    figure, grid = cell_panels(one.cells, "response time (s)", "density")
    density, mirrored = one["density"], len(sides) == 2
    _, lower, upper = band(density)
    for cell, axes in enumerate(grid):
        for side in sides:
            sign = -1 if mirrored and side != sides[0] else 1
            low, high = (sign * np.append(x[cell, side], 0) for x in (lower, upper))
            axes.fill_between(one.edges, low, high, step="post", **BAND)
            steps = sign * np.append(density[0, cell, side], density[0, cell, side, -1])
            colour = dots(side)["color"] if len(sides) > 2 else None
            line = _OUTLINE | {"color": colour or _OUTLINE["color"]}
            axes.plot(one.edges, steps, drawstyle="steps-post", **line)
            axes.annotate(
                plain(names[side], 16),
                (1, 1 if sign > 0 else 0),
                xycoords="axes fraction",
                xytext=(-2, -3 * sign if mirrored else -3 - 11 * sides.index(side)),
                textcoords="offset points",
                ha="right",
                va="top" if sign > 0 else "bottom",
                fontsize=9,
                color=colour or "0.35",
            )
        axes.axhline(0, **GUIDE)
        axes.yaxis.set_major_formatter(lambda y, _: f"{abs(y):g}")
        bottom, top = axes.get_ylim()
        axes.set(xlim=one.edges[[0, -1]], ylim=(min(bottom, -top / 4) if mirrored else 0, top))
    same_limits(grid)
    entries = {"observed": Line2D([], [], **_OUTLINE)} if "rt" in one.spec.trials else {}
    legend(figure, {**entries, band_label(one.from_prior): Patch(**BAND)})
    return figure


def agreement(table: pd.DataFrame) -> Figure:
    """Observed against predicted, a point for each row of `check_predictions` that is drawn."""
    drawn = table[table["statistic"].isin(["share", "rt 10%", "rt 50%", "rt 90%"])]
    drawn = drawn.dropna(subset=["observed", "predicted"])
    groups = drawn.groupby("statistic", sort=False)
    figure, grid = panels(groups.ngroups, columns=4, height=2.1)
    size = {"markersize": 3.5 if len(drawn) < 2000 else 1.5, "markeredgewidth": 0}
    styles: dict[bool, dict[str, Any]] = {
        False: DOTS | size | {"color": NAVY, "alpha": 0.5},
        True: DOTS | {"color": VERMILION, "marker": "x", "markersize": 6},
    }
    for axes, (name, rows) in zip(grid, groups, strict=True):
        for flagged, style in styles.items():
            own = rows[rows["misfit"] == flagged]
            axes.plot(own["predicted"], own["observed"], **style)
        ends = [*axes.get_xlim(), *axes.get_ylim()]
        axes.set(xlim=(min(ends), max(ends)), ylim=(min(ends), max(ends)))
        axes.axline((0, 0), slope=1, **GUIDE)
        axes.locator_params(nbins=4)
        title(axes, "share" if name == "share" else f"{name} (s)")
    figure.supxlabel("predicted", fontsize=10)
    figure.supylabel("observed", fontsize=10)
    kinds = {"within chance": styles[False], "misfit": styles[True]}
    legend(figure, {text: Line2D([], [], **style) for text, style in kinds.items()})
    return figure
