"""Figures of the distributions of times, and of a check's table."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..models.base import BaseModel
from ..results.base_fit import BaseFit
from ..results.cells import Cells, conditions, drawable, named_columns, numbers, split, with_numbers
from ..results.grid import Columns
from ..results.replicates import DRAWS, Replicates, band, replicate
from ..results.simulations import design_of
from ..specification.design import Design
from ..support import limits
from ..support.arrays import Floats, Seed
from .layout import BAND, DOTS, band_label, cell_panels, same_limits
from .style import GUIDE, NAVY, VERMILION, legend, panels, plain, title

_OUTLINE: dict[str, Any] = {"color": "black", "linewidth": 1}


def plot_distributions(
    fit: BaseFit | BaseModel, *, by: Columns = None, draws: int = DRAWS, random_seed: Seed = 0
) -> Figure:
    """The times of each response, mirrored or else stacked, with 95% predictive bands.

    A model in place of a fit shows its prior predictions. `by` names the columns, or gives the
    expressions, that make the panels: by default the stimulus and the predictors, with subjects
    pooled.
    """
    spec = design_of(fit)
    if by is None:
        by = with_numbers(spec, conditions(spec), numbers(spec))
    cells = drawable_cells(spec, by, limits.PANELS.most, ", or read check_predictions")
    return distributions(replicate(fit, [cells], draws, random_seed, cells)[0])


def drawable_cells(spec: Design, by: Columns, most: int, other_remedy: str = "") -> Cells:
    return drawable(split(spec, named_columns(spec, by)), most, other_remedy)


def _histogram(axes: Axes, edges: Floats, observed: Floats, ends: Floats, base: float = 0) -> None:
    """`ends` are those of the predicted band."""
    low, high = base + np.pad(ends, [(0, 0), (0, 1)])
    axes.fill_between(edges, low, high, step="post", **BAND)
    axes.plot(edges, base + np.append(observed, observed[-1]), drawstyle="steps-post", **_OUTLINE)


def _mirrored(axes: Axes, edges: Floats, observed: Floats, ends: Floats, names: list[str]) -> None:
    """One or two responses. The arrays' last axes are the response and the bin."""
    for k, (name, sign) in enumerate(zip(names, (1, -1), strict=False)):
        _histogram(axes, edges, sign * observed[k], sign * ends[:, k])
        axes.annotate(
            name,
            (1, 1 if sign > 0 else 0),
            xycoords="axes fraction",
            xytext=(-2, -3 * sign),
            textcoords="offset points",
            ha="right",
            va="top" if sign > 0 else "bottom",
            fontsize=9,
            color="0.35",
        )
    axes.axhline(0, **GUIDE)
    axes.yaxis.set_major_formatter(lambda y, _: f"{abs(y):g}")
    bottom, top = axes.get_ylim()
    axes.set_ylim(min(bottom, -top / 4) if len(names) == 2 else 0, top)


def _stacked(
    axes: Axes, edges: Floats, observed: Floats, ends: Floats, names: list[str], step: float
) -> None:
    """More responses, each on a line of its own, with the first at the top."""
    bases = step * np.arange(len(names))[::-1]
    for k, base in enumerate(bases):
        _histogram(axes, edges, observed[k], ends[:, k], base)
        axes.axhline(base, **GUIDE)
    axes.set_yticks(bases, names, verticalalignment="bottom")
    axes.set_ylim(0, step * len(names))


def distributions(one: Replicates) -> Figure:
    sides = one.spec.task.timed_outcomes
    names = [plain(one.names[k], 16) for k in sides]
    density = one["density"][:, :, sides]
    ends = band(density)[1:]
    is_stacked = len(sides) > 2
    step = 1.05 * float(np.nanmax([density[0], ends[1]]))
    y = f"density, from 0 to {step:.2g} for each response" if is_stacked else "density"
    figure, grid = cell_panels(one.cells, "response time (s)", y, 0.5 + 0.45 * len(sides))
    for cell, axes in enumerate(grid):
        shown = axes, one.edges, density[0, cell], ends[:, cell], names
        if is_stacked:
            _stacked(*shown, step)
        else:
            _mirrored(*shown)
        axes.set_xlim(*one.edges[[0, -1]])
    same_limits(grid)
    entries = {"observed": Line2D([], [], **_OUTLINE)} if not one.spec.trials.is_design else {}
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
