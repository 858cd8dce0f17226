"""Choice against value and against gaze, as Krajbich, Armel and Rangel (2010) drew them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ...models.base import BaseModel, OwnFigure
from ...report.layout import BAND, DOTS, band_label, changed, curve, dots, predicted_band
from ...report.style import legend, panels, plain, title
from ...results.cells import MOST_BINS, in_bins, in_steps
from ...results.fit import Fit
from ...results.replicates import DRAWS, LEAST_DRAWS
from ...support import limits
from ...support.arrays import Floats, Indices, Mask, Seed
from ...support.errors import InputError, notify, require_count
from ...support.limits import require_within
from .gaze import Gaze, gaze_columns, gaze_of, staged_spec, value_difference

_LEAST_TRIALS = 5  # behind a point


def plot_gaze(
    fit: Fit | BaseModel,
    *,
    gaze: str | None = None,
    value: str | None = None,
    draws: int = DRAWS,
    random_seed: Seed = 0,
) -> Figure:
    """Choice against the difference in value by the last fixation, and against the gaze advantage.

    The bands hold 95% of the simulated sets, in which each trial has its own last fixation. A model
    shows its prior predictions. `gaze` names the stages' column that says where someone looked, and
    `value` a column or an expression such as "left - right". By default both come from the formula
    of `v`. Stages on neither of the two items that were seen longest count as gaps.
    """
    spec, _ = staged_spec(fit)
    require_count("draws", draws, LEAST_DRAWS, limits.SIMULATED_SETS.most)
    what = f"{draws:,} draws of {len(spec.trials):,} trials make"
    require_within(limits.SIMULATED_TRIALS, draws * len(spec.trials), what, "Ask for fewer draws.")
    try:
        values = value_difference(spec, value)
    except InputError as error:
        if value is not None:
            raise
        notify("All values are pooled.", str(error))
        values = pd.Series(0.0, spec.table.index, name="all trials")
    found = gaze_of(fit, gaze, draws, random_seed)
    figure, (left, right) = panels(2, height=3.2)
    entries = _by_last_fixation(left, found, values)
    _by_advantage(right, found)
    left.set_ylabel(f"share of '{plain(spec.task.labels[0], 16)}'", fontsize=10)
    for axes in left, right:
        axes.set_ylim(-0.03, 1.03)
    if not spec.trials.is_design:
        entries["observed"] = Line2D([], [], **DOTS)
    legend(figure, entries | {band_label(not isinstance(fit, Fit)): Patch(**BAND)}, columns=2)
    return figure


def _means(values: Floats, bins: Indices, counted: Mask) -> Floats:
    """By set and bin, and NaN where the trials are too few."""
    width = bins.max() + 1
    cells = (np.arange(len(counted))[:, None] * width + bins)[counted]
    sizes = np.bincount(cells, minlength=len(counted) * width)
    sums = np.bincount(cells, np.broadcast_to(values, counted.shape)[counted], len(sizes))
    return (sums / np.where(sizes >= _LEAST_TRIALS, sizes, np.nan)).reshape(-1, width)


def _by_last_fixation(axes: Axes, found: Gaze, values: pd.Series) -> dict[str, Artist]:
    bins = pd.factorize(in_steps(values), sort=True)[0]
    entries: dict[str, Artist] = {}
    for index, item in enumerate(found.items):
        counted = (found.last == index) & ~np.isnan(found.upper)
        x = _means(values.to_numpy(float), bins, counted)
        y = _means(found.upper, bins, counted)
        style: dict[str, Any] = dots(index)
        colour = style["color"]
        _, lower, upper = predicted_band(axes, x, y, changed(BAND, color=colour, alpha=0.2), colour)
        if len(lower) == 1:  # a band of one point has no width
            axes.vlines(x[-1], lower, upper, colour, linewidth=12, alpha=0.2)
        axes.plot(x[0], y[0], **style)
        shares = _means(found.upper, np.zeros_like(bins), counted)[:, 0]
        observed = "" if np.isnan(shares[0]) else f"{shares[0]:.2f} observed, "
        text = f"last {plain(found.column, 14)} {plain(item, 14)}"
        entries[f"{text}: {observed}{pd.Series(shares[1:]).mean():.2f} predicted"] = Line2D(
            [], [], **style
        )
    title(axes, "By the last fixation")
    axes.set_xlabel(plain(values.name), fontsize=10)
    return entries


def _by_advantage(axes: Axes, found: Gaze) -> None:
    counted = ~np.isnan(found.upper)
    reference = 0 if counted[0].any() else 1
    advantages = pd.Series(found.advantage[reference, counted[reference]], dtype=float)
    edges = advantages.groupby(in_bins(advantages, MOST_BINS), observed=True).min().to_numpy()[1:]
    bins = np.searchsorted(edges, np.nan_to_num(found.advantage), "right")
    curve(axes, _means(found.advantage, bins, counted), _means(found.upper, bins, counted))
    first, second = (plain(item, 12) for item in found.items)
    title(axes, "By the advantage in gaze")
    column = plain(found.column, 14)
    axes.set_xlabel(f"time on {column} {first} − time on {second} (s)", fontsize=10)
    axes.locator_params(axis="x", nbins=6)


def gaze_figures(fit: Fit) -> list[OwnFigure]:
    """The figure with which a report begins, if the stages could be fixations."""
    if fit.spec.family.count or not gaze_columns(*staged_spec(fit)):  # type: ignore[attr-defined]
        return []
    caption = (
        "Choice against the difference in value, split by the last fixation, and against the "
        "advantage in gaze. Each simulated trial has its own fixations, up to its own response."
    )
    return [OwnFigure("The figure of gaze", caption, lambda: plot_gaze(fit), "Gaze and choice")]
