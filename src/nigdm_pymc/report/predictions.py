"""Figures of observed against predicted trials."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from scipy.optimize import isotonic_regression

from ..arrays import Floats, Seed
from ..checks.cells import Cells, conditions, named_columns, split
from ..checks.replicates import DRAWS, Replicates, band, replicate
from ..checks.sources import spec_of
from ..errors import InputError, listing
from ..models.base import BaseModel
from ..results.estimates import Columns
from ..results.fit import Fit
from ..specification.specification import Specification
from ..trials.levels import label
from .style import COLOURS, GUIDE, NAVY, SKY, VERMILION, legend, panels, plain, shortened, title

MOST_PANELS = 48
DOTS: dict[str, Any] = {"color": "black", "marker": "o", "markersize": 3.5, "linestyle": ""}
BAND: dict[str, Any] = {"color": SKY, "alpha": 0.5, "linewidth": 0}
_BAR: dict[str, Any] = BAND | {"linewidth": 5}
_OUTLINE: dict[str, Any] = {"color": "black", "linewidth": 1}
_MARKERS = "os^Dv"


def plot_distributions(
    fit: Fit | BaseModel, *, by: Columns = None, draws: int = DRAWS, random_seed: Seed = 0
) -> Figure:
    """The times of each response, with two of them mirrored, and 95% predictive bands.

    A model in place of a fit shows its prior predictions. `by` names the columns that make the
    panels: by default the categorical predictors and the stimulus, with subjects pooled.
    """
    return distributions(_replicates(fit, by, draws, random_seed))


def plot_quantiles(
    fit: Fit | BaseModel, *, by: Columns = None, draws: int = DRAWS, random_seed: Seed = 0
) -> Figure:
    """A quantile-probability plot: each response's RT quantiles against its share.

    The arguments are those of `plot_distributions`. The first column of `by` varies within a
    panel, and the others make the panels.
    """
    return quantiles(_replicates(fit, by, draws, random_seed))


def plot_choices(
    fit: Fit | BaseModel, *, by: Columns = None, draws: int = DRAWS, random_seed: Seed = 0
) -> Figure:
    """The share of upper or correct responses in each fifth of the response times.

    The arguments are those of `plot_distributions`.
    """
    return choices(_replicates(fit, by, draws, random_seed))


def plot_delta(
    fit: Fit | BaseModel, *, by: Columns = None, draws: int = DRAWS, random_seed: Seed = 0
) -> Figure:
    """Differences between conditions in the commoner response's RT quantiles, against their mean.

    The arguments are those of `plot_distributions`. Each level of the first column of `by` is
    set against its first level, for each combination of the other columns.
    """
    return delta(_replicates(fit, by, draws, random_seed))


def _replicates(fit: Fit | BaseModel, by: Columns, draws: int, random_seed: Seed) -> Replicates:
    cells = drawable_cells(spec_of(fit), by, MOST_PANELS, ", or read check_predictions")
    return replicate(fit, [cells], draws, random_seed, cells)[0]


def drawable_cells(spec: Specification, by: Columns, most: int, other_remedy: str = "") -> Cells:
    if len(cells := split(spec, named_columns(spec, by))) > most:
        raise InputError(
            f"{len(cells):,} combinations of {listing(cells.columns)} are too many to draw; the "
            f"limit is {most}. Name fewer columns in by={other_remedy}."
        )
    return cells


def drawable_columns(spec: Specification, most: int) -> list[str]:
    """As many of the conditions as make at most `most` cells."""
    columns: list[str] = []
    for name in conditions(spec):
        columns += [name] if len(split(spec, [*columns, name])) <= most else []
    return columns


def _dots(side: int) -> dict[str, Any]:
    colours = [colour for colour in COLOURS if colour != BAND["color"]]
    return DOTS | {"color": colours[side % len(colours)], "marker": _MARKERS[side % len(_MARKERS)]}


def _heading(cell: pd.Series) -> str:
    return "\n".join(
        f"{shortened(name, 20)}: {shortened(label(x), 24)}" for name, x in cell.items()
    )


def _wrapped(heading: str, letters: int) -> str:
    """Long lines break after their colon, or else wherever they can."""
    whole = [line.split(": ", 1) if len(line) > letters else [line] for line in heading.split("\n")]
    parts = [text for *name, value in whole for text in [*(f"{x}:" for x in name), value]]
    return "\n".join(plain(line) for part in parts for line in textwrap.wrap(part, letters))


def _panels(headings: list[str], x: str, y: str) -> tuple[Figure, list[Axes]]:
    count = len(headings)
    columns, letters = (3, 30) if count <= 9 else (4, 23)
    headings = [_wrapped(text, letters) for text in headings]
    lines = max(text.count("\n") for text in headings)
    height = (3 if count == 1 else 2.3 if count <= 6 else 1.7) + 0.17 * lines
    figure, grid = panels(count, columns=columns, height=height)
    for axes, heading in zip(grid, headings, strict=True):
        title(axes, heading)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    figure.supxlabel(x, fontsize=10)
    figure.supylabel(textwrap.fill(y, int(11 * figure.get_figheight())), fontsize=10)
    return figure, grid


def _cell_panels(one: Replicates, x: str, y: str) -> tuple[Figure, list[Axes]]:
    table = one.cells.table.astype(object)
    return _panels([_heading(cell) for _, cell in table.iterrows()], x, y)


def _same_limits(grid: list[Axes]) -> None:
    """Shared axes would do it too, but take time that grows with the square of their number."""
    x, y = np.array([(axes.get_xlim(), axes.get_ylim()) for axes in grid]).transpose(1, 0, 2)
    for axes in grid:
        axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))


def _predicted(one: Replicates) -> str:
    return f"predicted{' by the priors' if one.from_prior else ''} (95%)"


def _finish(figure: Figure, one: Replicates, observed: dict[str, Any] = DOTS) -> Figure:
    _same_limits(figure.axes)
    entries = {"observed": Line2D([], [], **observed)} if "rt" in one.spec.trials else {}
    legend(figure, {**entries, _predicted(one): Patch(**BAND)})
    return figure


def curve(axes: Axes, x: Floats, y: Floats) -> None:
    """Observed points over a predicted band. Both arrays are by set and point."""
    middle, (median, lower, upper) = band(x)[0], band(y)
    axes.fill_between(middle, lower, upper, **BAND)
    axes.plot(middle, median, color=NAVY, linewidth=1)
    axes.plot(x[0], y[0], **DOTS)


def distributions(one: Replicates) -> Figure:
    names, sides = one.names, one.spec.task.timed_outcomes
    figure, grid = _cell_panels(one, "response time (s)", "density")
    density, mirrored = one["density"], len(sides) == 2
    _, lower, upper = band(density)
    for cell, axes in enumerate(grid):
        for side in sides:
            sign = -1 if mirrored and side != sides[0] else 1
            low, high = (sign * np.append(x[cell, side], 0) for x in (lower, upper))
            axes.fill_between(one.edges, low, high, step="post", **BAND)
            steps = sign * np.append(density[0, cell, side], density[0, cell, side, -1])
            colour = _dots(side)["color"] if len(sides) > 2 else None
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
    return _finish(figure, one, _OUTLINE)


def choices(one: Replicates) -> Figure:
    task = one.spec.task
    if len(task.timed) == 1 and (task.stimulus is None or task.stimulus[0] in one.cells.columns):
        raise InputError(
            "Only one response has a time in each panel, so its share cannot vary with time. "
            "Use plot_distributions, or with stimulus coding leave the stimulus out of by=."
        )
    name = plain(one.names[0], 16)
    figure, grid = _cell_panels(one, "mean response time in each fifth (s)", f"share of {name}")
    for cell, axes in enumerate(grid):
        curve(axes, one["by_time"][:, cell, 0], one["by_time"][:, cell, 1])
    return _finish(figure, one)


def _across_first_column(one: Replicates) -> Iterator[tuple[str, list[int]]]:
    """Each combination of the other columns: its heading, and its cells."""
    others, found = one.cells.table.astype(object).iloc[:, 1:], dict[Any, tuple[str, list[int]]]()
    for cell, (_, row) in enumerate(others.iterrows()):
        found.setdefault(tuple(row), (_heading(row), []))[1].append(cell)
    return iter(found.values())


def quantiles(one: Replicates) -> Figure:
    headings, groups = zip(*_across_first_column(one), strict=True)
    figure, grid = _panels([*headings], "share of trials", "RT quantiles, 10% to 90% (s)")
    if len(grid) == 1:
        figure.set_size_inches(7.5, 4.6)
    names, sides = one.names, one.spec.task.timed_outcomes
    shares, times = one["share"], one["quantile"]
    share, (median, lower, upper) = band(shares)[0], band(times)
    for axes, cells in zip(grid, groups, strict=True):
        for side in sides:
            order = np.array(cells)[np.argsort(share[cells, side])]
            x = np.broadcast_to(share[order, side, None], median[order, side].shape)
            axes.vlines(x, lower[order, side], upper[order, side], **_BAR)
            axes.plot(x, median[order, side], color=SKY, linewidth=0.9)
            seen = np.repeat(shares[0, order, side], x.shape[1]), times[0, order, side].ravel()
            axes.plot(*seen, **_dots(side))
        axes.set(xlim=(-0.03, 1.03), xticks=np.linspace(0, 1, 6 if len(grid) < 3 else 3))
    _same_limits(grid)
    if one.cells.columns and len(grid) <= 3:
        levels = one.cells.table.iloc[:, 0].tolist()
        for axes, cells in zip(grid, groups, strict=True):
            _name_shares(axes, {share[k, sides[0]]: label(levels[k]) for k in cells})
    observed = sides if "rt" in one.spec.trials else []
    entries = {plain(names[k], 16): Line2D([], [], **_dots(k)) for k in observed}
    legend(figure, {**entries, _predicted(one): Patch(**BAND)})
    return figure


def _name_shares(axes: Axes, levels: dict[float, str]) -> None:
    """Name each level above its share, moved aside where two names would overlap."""
    shares, gap = sorted(levels), 0.16 * axes.figure.dpi / axes.bbox.width
    steps = gap * np.arange(len(shares))
    places = isotonic_regression(shares - steps).x + steps
    places -= max(0, places[-1] - 1)
    if places[0] < 0:
        return
    if heading := axes.get_title("left"):
        longest = max(len(shortened(name, 12)) for name in levels.values())
        axes.set_title(heading, loc="left", fontsize=10, pad=14 + 5 * longest)
    for share, place in zip(shares, places, strict=True):
        axes.annotate(
            plain(levels[share], 12),
            (share, 0.98),
            (place, 1.05),
            xycoords=axes.get_xaxis_transform(),
            arrowprops={"arrowstyle": "-", "relpos": (0.5, 0), "shrinkA": 0, **GUIDE},
            rotation=90,
            ha="center",
            va="bottom",
            fontsize=8,
        )


def delta(one: Replicates) -> Figure:
    side = max(one.spec.task.timed_outcomes, key=lambda k: np.nanmean(one["share"][..., k]))
    known = ~np.isnan(band(one["quantile"])[0, :, side, 0])
    groups = [(text, [k for k in cells if known[k]]) for text, cells in _across_first_column(one)]
    if not (pairs := [(text, cells[0], k) for text, cells in groups for k in cells[1:]]):
        raise InputError(
            "A delta plot needs two conditions with five or more responses. Name their column "
            "first in by=."
        )
    column, times = one.cells.table.iloc[:, 0], one["quantile"]
    levels = [shortened(label(level), 20) for level in column.tolist()]
    headings = [
        f"{shortened(column.name, 20)}: {levels[k]} − {levels[first]}\n{text}".strip()
        for text, first, k in pairs
    ]
    x = f"mean of the RT quantiles, for {plain(one.names[side], 16)} (s)"
    figure, grid = _panels(headings, x, "difference (s)")
    for axes, (_, first, k) in zip(grid, pairs, strict=True):
        reference, other = times[:, first, side], times[:, k, side]
        axes.axhline(0, **GUIDE)
        curve(axes, (reference + other) / 2, other - reference)
    return _finish(figure, one)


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
