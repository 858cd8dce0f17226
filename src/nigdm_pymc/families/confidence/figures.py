"""The field's three checks of a model of confidence."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ...models.base import BaseModel, OwnFigure
from ...report.layout import BAND, band_label, changed, dots, heading_of, same_limits
from ...report.style import legend, panels, plain, title
from ...results import rating_statistics, statistics
from ...results.cells import (
    Cells,
    along,
    columns_named,
    conditions,
    drawable,
    numbers,
    split,
    with_columns,
)
from ...results.fit import Fit
from ...results.grid import Columns
from ...results.replicates import DRAWS, LEAST_DRAWS, band, rated_outcomes
from ...results.simulations import design_of, simulations
from ...specification.specification import Specification
from ...support import limits
from ...support.arrays import Floats, Seed
from ...support.errors import InputError, require_count
from ...support.levels import label
from ...support.limits import require_within
from ...trials.ratings import Ratings
from .parameters import DECISION

_MOST_ROWS = 16
_USUAL_ROWS = 6
_STEPS = limits.Limit(24, "levels")  # of x
_APART = 0.06  # the two sides' points, as a share of the step between them


@dataclass(frozen=True)
class _Checks:
    """Arrays by set, row of the figure, side and point. Set 0 is observed, or NaN for a design."""

    spec: Specification
    ratings: Ratings
    rows: Cells
    steps: Cells  # of difficulty
    from_prior: bool
    shares: Floats
    means: Floats
    medians: Floats


def _difficulty(spec: Specification, x: str | None) -> Cells:
    """Unasked, by the first predictor of the drift. A numeric one comes before any other."""
    if x is None:
        of_drift = [name for name in spec.predictor_columns if name in spec.depends_on("v")]
        of_drift.sort(key=lambda name: name not in numbers(spec))
        usable = (along(spec, name) for name in of_drift if spec.is_of_the_design(name))
        return next((cells for cells in usable if len(cells) <= _STEPS.most), split(spec, []))
    if len(names := columns_named(spec.trials, x)) != 1:
        raise InputError(f"x must name one column, not {x!r}.")
    steps = along(spec, names[0])
    require_within(_STEPS, len(steps), f"{names[0]} has", "Name another x.")
    return steps


def _checks(source: Any, x: str | None, by: Columns, draws: int, random_seed: Seed) -> _Checks:
    spec = design_of(source)
    if not isinstance(spec, Specification) or (ratings := spec.trials.outcome.ratings) is None:
        raise InputError("plot_confidence needs a ConfidenceModel, or the fit of one.")
    require_count("draws", draws, LEAST_DRAWS, limits.SIMULATED_SETS.most)
    rows = drawable(split(spec, [] if by is None else columns_named(spec.trials, by)), _MOST_ROWS)
    steps = _difficulty(spec, x)
    levels = len(ratings.levels)
    outcomes_of = rated_outcomes(spec)
    observed = [] if spec.trials.is_design else [spec.trials.observed()]
    found: list[list[Floats]] = []
    for drawn in itertools.chain(observed, simulations(source, draws, random_seed)):
        outcomes = outcomes_of(drawn)
        order = statistics.fastest_first(outcomes.rt)
        rated = rating_statistics.arrange(outcomes, rows.index, order, (len(rows), 2, levels))
        cell = len(steps) * rows.index + steps.index
        shape = (len(rows) * len(steps), 2, levels)
        means = rating_statistics.mean_rating(
            rating_statistics.arrange(outcomes, cell, order, shape), ratings.scale
        )
        shares = rated.counts / np.maximum(rated.counts.sum(axis=(1, 2), keepdims=True), 1)
        found.append([shares, means.reshape(len(rows), -1, 2).mT, _median_times(rated)])
    if not observed:
        found.insert(0, [np.full_like(each, np.nan) for each in found[0]])
    arrays = map(np.array, zip(*found, strict=True))
    return _Checks(spec, ratings, rows, steps, not isinstance(source, Fit), *arrays)


def _median_times(rated: rating_statistics.Rated) -> Floats:
    """By cell, side and level."""
    cells, sides, levels = rated.counts.shape
    every = np.arange(len(rated.rt))
    timed = statistics.arrange(rated.rt, rated.level, rated.group, cells * sides, every, levels)
    return statistics.quantiles(timed, np.array([0.5])).reshape(rated.counts.shape)


def _draw(axes: Axes, x: Floats, values: Floats) -> None:
    """`values` go by set, side and point."""
    step = np.ptp(x) / (len(x) - 1) if len(x) > 1 else 1.0
    for side, (median, lower, upper) in enumerate(band(values).swapaxes(0, 1)):
        style = dots(side)
        at = x + (2 * side - 1) * _APART * step
        axes.vlines(at, lower, upper, color=style["color"], alpha=0.3, linewidth=6)
        axes.plot(at, median, color=style["color"], linewidth=1)
        axes.plot(at, values[0, side], **style)


def _name_ticks(axes: Axes, names: list[str]) -> Floats:
    places = np.arange(len(names), dtype=float)
    is_crowded = len(names) * max(map(len, names)) > 28
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if is_crowded else {}
    axes.set_xticks(places, [plain(name, 16) for name in names], **slant)
    axes.set_xlim(-0.5, len(names) - 0.5)
    return places


def _shares(axes: Axes, checks: _Checks, row: int) -> None:
    _draw(axes, _name_ticks(axes, checks.ratings.labels), checks.shares[:, row])
    axes.set(xlabel="rating", ylabel="share of all ratings")
    axes.set_ylim(bottom=0)


def _means(axes: Axes, checks: _Checks, row: int) -> None:
    steps = checks.steps
    name = next(iter(steps.columns), "")
    if name in numbers(checks.spec):
        x = np.bincount(steps.index, checks.spec.table[name].to_numpy(float)) / steps.sizes
    else:
        x = _name_ticks(axes, [*map(label, steps.table[name])] if name else ["all trials"])
    _draw(axes, x, checks.means[:, row])
    ratings = checks.ratings
    unit = "" if ratings.are_rising_numbers else f" (1 to {len(ratings.levels)}, the surest)"
    axes.set(xlabel=plain(name), ylabel=f"mean rating{unit}")


def _medians(axes: Axes, checks: _Checks, row: int) -> None:
    _draw(axes, _name_ticks(axes, checks.ratings.labels), checks.medians[:, row])
    axes.set(xlabel="rating", ylabel="median RT (s)")


def _figure(checks: _Checks) -> Figure:
    count = len(checks.rows)
    figure, grid = panels(3 * count, columns=3, height=2.8 if count == 1 else 2.3)
    for column, draw in enumerate((_shares, _means, _medians)):
        for row, axes in enumerate(grid[column::3]):
            draw(axes, checks, row)
        same_limits(grid[column::3])
    for axes, (_, cell) in zip(grid[::3], checks.rows.table.astype(object).iterrows(), strict=True):
        title(axes, "\n".join(plain(line, 48) for line in heading_of(cell).splitlines()))
    names = checks.spec.task.outcome_names[:2]
    entries: dict[str, Artist] = {
        plain(name, 16): Line2D([], [], **dots(side)) for side, name in enumerate(names)
    }
    entries[band_label(checks.from_prior)] = Patch(**changed(BAND, color="0.5", alpha=0.3))
    legend(figure, entries)
    return figure


def plot_confidence(
    fit: Fit | BaseModel,
    by: Columns = None,
    *,
    x: str | None = None,
    draws: int = DRAWS,
    random_seed: Seed = 0,
) -> Figure:
    """Observed and predicted: the share of each rating, its mean against `x`, and its median time.

    Correct responses and errors are drawn apart, or without `stimulus=` the two responses. `x` is
    the difficulty, by default the first predictor of `v`. Each combination of `by` gets a row, in
    which the subjects' trials are pooled. A model in place of a fit checks the priors.
    """
    return _figure(_checks(fit, x, by, draws, random_seed))


def checks_of_confidence(fit: Fit) -> list[OwnFigure]:
    """The figure with which a report begins. Conditions that bear on ratings get a row."""
    spec = fit.spec
    own = [name for name in spec.family.parameters if name not in DECISION]
    columns = [name for name in conditions(spec) if any(name in spec.depends_on(x) for x in own)]
    draw = functools.partial(plot_confidence, fit, with_columns(spec, [], columns, _USUAL_ROWS))
    caption = (
        "The share of each rating, the mean rating against difficulty, and the response time "
        "against the rating. Points are observed, and the subjects' trials are pooled."
    )
    return [OwnFigure("The figure of confidence", caption, draw, "Confidence")]
