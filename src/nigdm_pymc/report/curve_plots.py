"""Figures of quantiles, their differences, and choices by time."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy.optimize import isotonic_regression

from ..results.curves import Averaging, Curves, Sets, across_first_column
from ..results.grid import Columns
from ..results.plotted import Plotted, Request, curves_of
from ..results.replicates import DRAWS, band
from ..results.statistics import LEVELS, TIME_BINS
from ..support.arrays import Floats, Indices, Seed
from ..support.errors import InputError, notify
from ..support.levels import label
from .layout import (
    BAND,
    DOTS,
    band_label,
    cell_panels,
    changed,
    dots,
    headed_panels,
    heading_of,
    predicted_band,
    same_limits,
)
from .psychometric import psychometric_figure
from .style import COLOURS, GUIDE, NAVY, SKY, legend, plain, shortened

_OVERLAID = (SKY, "#E69F00", "#009E73", "#CC79A7", "0.55")  # none is that of the observed points
_QUANTILES = tuple(LEVELS.tolist())
_CHANCE = 0.6  # a share of responses that is too low to pass for an accuracy


def plot_quantiles(
    fit: Plotted,
    *,
    by: Columns = None,
    quantiles: Sequence[float] = _QUANTILES,
    subject: str | None = None,
    stimulus: str | tuple[str, Any] | None = None,
    pooled: bool = False,
    draws: int = DRAWS,
    random_seed: Seed = 0,
) -> Figure:
    """A quantile-probability plot: each response's RT quantiles against its share.

    `fit` may also be a dict of fits to overlay, a model for its prior predictions, or a table of
    trials. The first column of `by` varies within a panel, and the others make the panels. The
    entries of `by` may be expressions, such as "word == colour". The subjects' quantiles are
    averaged, unless `pooled`. `subject` and `stimulus` are as in `Model`, and by default those of
    the fit.
    """
    found = curves_of(Request(fit, by, subject, stimulus, pooled, draws, random_seed), quantiles)
    return quantile_figure(found)


def plot_delta(
    fit: Plotted,
    *,
    by: Columns = None,
    quantiles: Sequence[float] = _QUANTILES,
    subject: str | None = None,
    stimulus: str | tuple[str, Any] | None = None,
    pooled: bool = False,
    draws: int = DRAWS,
    random_seed: Seed = 0,
) -> Figure:
    """Differences between conditions in the commoner response's RT quantiles, against their mean.

    The arguments are those of `plot_quantiles`. Each level of the first column of `by` is set
    against its first level, or a conflict model's congruent one, for each combination of the
    other columns.
    """
    request = Request(fit, by, subject, stimulus, pooled, draws, random_seed)
    return delta_figure(curves_of(request, quantiles))


def plot_choices(
    fit: Plotted,
    *,
    x: str | None = None,
    by: Columns = None,
    bins: int = TIME_BINS,
    subject: str | None = None,
    stimulus: str | tuple[str, Any] | None = None,
    pooled: bool = False,
    draws: int = DRAWS,
    random_seed: Seed = 0,
) -> Figure:
    """The share of upper or correct responses from fast to slow, in a panel for each condition.

    Each subject's responses are sorted into `bins` equal parts. With `x`, a numeric column, the
    shares and the median times are drawn against that instead: the psychometric and chronometric
    functions. They pool the subjects, unless `subject` is given. The other arguments are those of
    `plot_quantiles`.
    """
    request = Request(fit, by, subject, stimulus, pooled, draws, random_seed, x)
    found = curves_of(request, bins=bins)
    if x is None:
        return choice_figure(found)
    _tell(found.averaging, found.averaging.lacking_quantiles(found.averaging.task.timed_outcomes))
    return psychometric_figure(found)


def plot_conditional_accuracy(
    fit: Plotted,
    *,
    by: Columns = None,
    bins: int = TIME_BINS,
    subject: str | None = None,
    stimulus: str | tuple[str, Any] | None = None,
    pooled: bool = False,
    draws: int = DRAWS,
    random_seed: Seed = 0,
) -> Figure:
    """Accuracy from fast to slow responses, with a curve for each level of `by`'s first column.

    Without a stimulus, the upper boundary is taken to be the correct response. The arguments are
    those of `plot_choices`.
    """
    request = Request(fit, by, subject, stimulus, pooled, draws, random_seed)
    return accuracy_figure(curves_of(request, bins=bins, by_stimulus=False, room=len(COLOURS)))


def _tell(averaging: Averaging, lacking: Iterable[str]) -> None:
    text = " ".join(lacking)
    if text:
        notify(text, "pooled=True uses every trial." if averaging.averaged else "")


def _predictions(one: Curves) -> Iterator[tuple[dict[str, Any], str, Sets]]:
    """For each fit: the style of its band, the colour of its line, and its sets."""
    for colour, sets in zip(_OVERLAID, one.predicted.values(), strict=False):
        if len(one.predicted) == 1:
            yield BAND, NAVY, sets
        else:
            yield BAND | {"color": colour, "alpha": 0.35}, colour, sets


def _finish(figure: Figure, one: Curves, entries: Mapping[str, Artist]) -> Figure:
    same_limits(figure.axes)
    legend(figure, entries, heading="averaged over subjects" if one.averaging.averaged else None)
    return figure


def _entries(one: Curves, observed: Mapping[str, dict[str, Any]]) -> dict[str, Artist]:
    shown = observed if not one.averaging.trials.is_design else {}
    entries: dict[str, Artist] = {text: Line2D([], [], **style) for text, style in shown.items()}
    for name, (style, _, sets) in zip(one.predicted, _predictions(one), strict=True):
        text = band_label(sets.from_prior) if name is None else f"{plain(name, 24)} (95%)"
        entries[text] = Patch(**style)
    return entries


def _band(axes: Axes, x: Floats, y: Floats, style: dict[str, Any], colour: str) -> None:
    middle, lower, upper = predicted_band(axes, x, y, style, colour)
    if len(middle) == 1:  # which has no area
        axes.vlines(middle, lower, upper, **changed(style, linewidth=5))


def _points(one: Curves, style: dict[str, Any] = DOTS) -> dict[str, Any]:
    """Observed points are joined if no prediction guides the eye."""
    return style if one.predicted else style | {"linestyle": "-", "linewidth": 1}


def _groups(averaging: Averaging) -> list[tuple[str, Indices]]:
    """Each combination of the columns after the first: its heading, and its cells."""
    others = averaging.cells.table.astype(object).iloc[:, 1:]
    return [
        (heading_of(others.iloc[cells[0]]), cells) for cells in across_first_column(averaging.cells)
    ]


def _first_levels(averaging: Averaging) -> list[str]:
    table = averaging.cells.table
    return [label(level) for level in table.iloc[:, 0].tolist()] if len(table.columns) else [""]


def _times_label(averaging: Averaging) -> str:
    task = averaging.task
    if len(task.timed) == 1 and (not task.stimulus or task.stimulus[0] in averaging.cells.columns):
        raise InputError(
            "Only one response has a time in each panel, so its share cannot vary with time. "
            "Use plot_distributions, or with stimulus coding leave the stimulus out of by=."
        )
    _tell(averaging, averaging.lacking_bins())
    part = "fifth" if averaging.bins == 5 else f"of {averaging.bins} bins"
    return f"mean response time in each {part} (s)"


def choice_figure(one: Curves) -> Figure:
    x = _times_label(one.averaging)
    name = plain(one.averaging.names[0], 16)
    figure, grid = cell_panels(one.averaging.cells, x, f"share of {name}")
    for style, colour, sets in _predictions(one):
        by_time = sets["by_time"]
        for cell, axes in enumerate(grid):
            _band(axes, by_time[:, cell, 0], by_time[:, cell, 1], style, colour)
    for axes, points in zip(grid, one.observed("by_time"), strict=True):
        axes.plot(*points, **_points(one))
    return _finish(figure, one, _entries(one, {"observed": DOTS}))


def accuracy_figure(one: Curves) -> Figure:
    """Colours tell the conditions apart, so each fit has panels of its own."""
    averaging = one.averaging
    observed = one.observed("by_time")
    levels = _first_levels(one.averaging)
    x = _times_label(averaging)
    name = averaging.names[0]
    distinct = list(dict.fromkeys(levels))
    if len(distinct) > len(COLOURS):
        raise InputError(
            f"{averaging.cells.columns[0]} has {len(distinct)} levels, and a panel has room for "
            f"{len(COLOURS)}. Name another column first in by=, or use plot_choices."
        )
    counts = averaging.counts.sum(axis=0)
    if (
        not averaging.trials.is_design
        and not averaging.task.stimulus
        and counts[0] < _CHANCE * counts.sum()
    ):
        remedy = ", with the column of correct responses"
        if len(counts) == 2:
            remedy = (
                "(column, level). If it is the other response, name that as upper= in read_trials"
            )
        notify(
            f"'{name}' is taken to be the correct response, but its share is only "
            f"{counts[0] / counts.sum():.0%}. If what is correct depends on the stimulus, give "
            f"stimulus={remedy}."
        )
    fits: dict[Any, Any] = {key: sets["by_time"] for key, sets in one.predicted.items()}
    fits = fits or {None: None}
    shown = [(key, *group) for group in _groups(averaging) for key in fits]
    headings = [
        f"{'' if key is None else shortened(key, 30)}\n{text}".strip() for key, text, _ in shown
    ]
    y = "accuracy" if averaging.task.stimulus else f"accuracy (share of {plain(name, 16)})"
    figure, grid = headed_panels(headings, x, y)
    for axes, (key, _, cells) in zip(grid, shown, strict=True):
        for cell in cells:
            colour = COLOURS[distinct.index(levels[cell])]
            sets = fits[key]
            if sets is not None:
                style = BAND | {"color": colour, "alpha": 0.2}
                _band(axes, sets[:, cell, 0], sets[:, cell, 1], style, colour)
            axes.plot(*observed[cell], **_points(one, DOTS | {"color": colour}))
    column = plain(averaging.cells.columns[0], 20) if averaging.cells.columns else ""
    entries: dict[str, Artist] = {
        f"{column}: {plain(level, 24)}" if column else "observed": Line2D(
            [], [], **changed(DOTS, color=colour)
        )
        for level, colour in zip(distinct, COLOURS, strict=False)
    }
    if one.predicted:
        entries[band_label(one.from_prior)] = Patch(**changed(BAND, color="0.5", alpha=0.3))
    return _finish(figure, one, entries)


def quantile_figure(one: Curves) -> Figure:
    averaging = one.averaging
    sides = one.averaging.task.timed_outcomes
    _tell(averaging, averaging.lacking_quantiles(sides))
    headings, groups = zip(*_groups(averaging), strict=True)
    ends = " to ".join(dict.fromkeys(f"{100 * x:g}%" for x in averaging.levels[[0, -1]]))
    axis = "share of trials"
    if averaging.cells.columns and averaging.cells.table.iloc[:, 0].dtype == bool:
        axis += f", where {plain(averaging.cells.columns[0], 30)} is true or false"
    figure, grid = headed_panels([*headings], axis, f"RT quantiles, {ends} (s)")
    if len(grid) == 1:
        figure.set_size_inches(7.5, 4.6)
    shares = one.observed("share")
    times = one.observed("quantile")
    named = shares if not averaging.trials.is_design else None
    for k, (style, _, sets) in enumerate(_predictions(one)):
        share = band(sets["share"])[0]
        median, lower, upper = band(sets["quantile"])
        named = share if named is None else named
        for (axes, cells), side in itertools.product(zip(grid, groups, strict=True), sides):
            order = cells[np.argsort(share[cells, side])]
            x = np.broadcast_to(share[order, side, None], median[order, side].shape)
            # Later fits have thinner bars, so that none hides another.
            width = 3 + 2 * (len(one.predicted) - k)
            axes.vlines(x, lower[order, side], upper[order, side], **style | {"linewidth": width})
            axes.plot(x, median[order, side], color=style["color"], linewidth=0.9)
    levels = _first_levels(averaging)
    widest = 1.0
    if len(sides) > 2:  # then every share may be small
        shown = [shares, *(band(sets["share"])[0] for sets in one.predicted.values())]
        widest = min(np.ceil(11 * np.nanmax(np.array(shown)[..., sides])) / 10, 1.0)
    for axes, cells in zip(grid, groups, strict=True):
        for side in sides:
            order = cells[np.argsort(shares[cells, side])]
            if not one.predicted:
                axes.plot(shares[order, side], times[order, side], color="0.7", linewidth=0.9)
            seen = np.repeat(shares[order, side], len(averaging.levels)), times[order, side].ravel()
            axes.plot(*seen, **dots(side))
        axes.set(xlim=(-0.03 * widest, 1.03 * widest))
        axes.set_xticks(np.linspace(0, widest, 6 if len(grid) < 3 else 3))
        if named is not None and averaging.cells.columns and len(grid) <= 3:
            _name_shares(axes, [(named[k, sides[0]], levels[k]) for k in cells])
    return _finish(
        figure, one, _entries(one, {plain(averaging.names[k], 16): dots(k) for k in sides})
    )


def _name_shares(axes: Axes, levels: list[tuple[float, str]]) -> None:
    """Name each level above its share, moved aside where two names would overlap."""
    shares, names = zip(*sorted(levels), strict=True)
    gap = 0.16 * axes.figure.dpi / axes.bbox.width * axes.get_xticks()[-1]
    steps = gap * np.arange(len(shares))
    positions = isotonic_regression(shares - steps).x + steps
    positions -= max(0, positions[-1] - axes.get_xticks()[-1])
    if positions[0] < 0:
        return
    heading = axes.get_title("left")
    if heading:
        longest = max(len(shortened(name, 12)) for name in names)
        axes.set_title(heading, loc="left", fontsize=10, pad=14 + 5 * longest)
    for share, name, position in zip(shares, names, positions, strict=True):
        axes.annotate(
            plain(name, 12),
            (share, 0.98),
            (position, 1.05),
            xycoords=axes.get_xaxis_transform(),
            arrowprops={"arrowstyle": "-", "relpos": (0.5, 0), "shrinkA": 0, **GUIDE},
            rotation=90,
            ha="center",
            va="bottom",
            fontsize=8,
        )


def delta_figure(one: Curves) -> Figure:
    averaging = one.averaging
    observed = one.observed("pair")
    if not averaging.cells.columns:
        raise InputError("A delta plot compares two conditions. Name their column with by=.")
    predictions = [(style, colour, sets["pair"]) for style, colour, sets in _predictions(one)]
    known = ~np.isnan([observed, *(band(sets)[0] for *_, sets in predictions)]).any(axis=(2, 3))
    drawn = known.any(axis=0) & (averaging.reference != np.arange(len(observed)))
    pairs = [(text, k) for text, cells in _groups(averaging) for k in cells if drawn[k]]
    if not pairs:
        raise InputError(
            "A delta plot needs two conditions with five or more responses. Name their column "
            "first in by=."
        )
    _tell(averaging, averaging.lacking_quantiles([averaging.side]))
    column = shortened(averaging.cells.columns[0], 20)
    levels = [shortened(x, 20) for x in _first_levels(averaging)]
    headings = [
        f"{column}: {levels[k]} − {levels[averaging.reference[k]]}\n{text}".strip()
        for text, k in pairs
    ]
    x = f"mean of the RT quantiles, for {plain(averaging.names[averaging.side], 16)} (s)"
    figure, grid = headed_panels(headings, x, "difference (s)")
    for axes, (_, k) in zip(grid, pairs, strict=True):
        axes.axhline(0, **GUIDE)
        for style, colour, sets in predictions:
            _band(axes, sets[:, k].mean(axis=1), sets[:, k, 1] - sets[:, k, 0], style, colour)
        axes.plot(observed[k].mean(axis=0), observed[k, 1] - observed[k, 0], **_points(one))
    return _finish(figure, one, _entries(one, {"observed": DOTS}))
