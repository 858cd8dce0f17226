"""Figures of learning: how choices and times change over a block, and what was believed."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ..learning.history import History
from ..models.base import BaseModel, OwnFigure, whole_runs
from ..results.beliefs import learning_in
from ..results.fit import Fit
from ..results.grid import Columns
from ..results.replicates import DRAWS, LEAST_DRAWS
from ..results.simulations import design_of, simulations
from ..specification.specification import Specification
from ..support import limits
from ..support.arrays import Floats, Indices, Seed
from ..support.columns import find_column, quoted
from ..support.errors import InputError, choices, notify, require_count
from ..support.levels import label, labels_of
from .layout import BAND, DOTS, curve
from .predictions import drawable_cells
from .style import COLOURS, legend, panels, plain, title

MOST_CELLS = 12
MOST_BLOCKS = 6
MOST_BINS = 200
_PRIOR_REWARDS = 5  # of average size, which every option is credited with
_OTHER_UNITS = 10  # rewards that are so many times a variable would flatten its curves
_DASHES = ("-", "--", ":")
_MOST_NAMED = 12  # options in a legend
_REWARDS: dict[str, Any] = {"marker": ".", "linestyle": "", "markersize": 3, "alpha": 0.7}


def plot_learning_curves(
    fit: Fit | BaseModel,
    *,
    by: Columns = None,
    best: str | None = None,
    bins: int = 12,
    draws: int = DRAWS,
    random_seed: Seed = 0,
) -> Figure:
    """The share of choices and the mean response time over a block, with 95% predictive bands.

    A fit predicts one step ahead, `whole_runs(fit)` predicts agents that make their own choices,
    and a model shows its prior predictions. `by` names the columns that make the rows of panels.

    `best` is a column that names the option whose choices are counted. By default that is the
    correct response if the model has `stimulus=`, and otherwise the option that paid most in its
    block. If two options keep their sides, or there are no rewards, it is the first response.
    With a `context`, the horizontal axis counts how often that context has come.
    """
    spec = design_of(fit)
    history = learning_in(spec).history
    require_count("bins", bins, 2, MOST_BINS)
    require_count("draws", draws, LEAST_DRAWS, limits.SIMULATED_SETS.most)
    cells = drawable_cells(spec, by, MOST_CELLS)
    positions = _positions(history)
    target, counted = _counted(history) if best is None else _named(history, spec.table, best)
    index = cells.index * bins + _stages(positions, bins)
    shape = (len(cells), bins)
    observed = spec.table.reindex(columns=["rt", "response"])  # NaN for a design
    runs = itertools.chain([observed], simulations(fit, draws, random_seed))
    curves = np.array([_curves(one, history, target, index, shape) for one in runs])
    x = _means(positions, index, shape)

    figure, grid = panels(2 * len(cells), columns=2, height=2.8 if len(cells) == 1 else 1.9)
    y_labels = (f"share of {counted}", "mean RT (s)")
    for k, axes in enumerate(grid):
        cell, kind = divmod(k, 2)
        filled = ~np.isnan(x[cell])
        sets = curves[:, kind, cell, filled]
        curve(axes, np.broadcast_to(x[cell, filled], sets.shape), sets)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
        axes.set_ylabel(y_labels[kind], fontsize=10)
        if kind == 0:
            title(axes, _heading(cells.table.astype(object).iloc[cell]))
        if cell:
            axes.sharey(grid[kind])
            axes.autoscale()
    context = history.bandit.context
    along = f"presentation of each {plain(context, 24)}" if context else "trial in the block"
    figure.supxlabel(along, fontsize=10)
    whole = cast(Specification, spec).whole_runs or spec.trials.is_design
    source = "" if isinstance(fit, Fit) else " by the priors"
    entries = {"observed": Line2D([], [], **DOTS)} if not spec.trials.is_design else {}
    reach = "whole runs" if whole else "one step ahead"
    predicted = f"predicted{source}, {reach} (95%)"
    legend(figure, {**entries, predicted: Patch(**BAND)})
    return figure


def _positions(history: History) -> Indices:
    """Each row's place in its sequence, or among those with its context, counted from 1."""
    earlier = pd.Series(history.runs).groupby([history.runs, history.contexts]).cumcount()
    return np.asarray(earlier + 1, np.intp)[history.steps]


def _named(history: History, table: pd.DataFrame, best: str) -> tuple[Indices, str]:
    column = find_column(table, best, "best")
    offered = history.names[history.steps]
    is_named = offered == labels_of(table[column])[:, None]
    if not is_named.any(axis=1).all():
        row = int(is_named.any(axis=1).argmin())
        raise InputError(
            f"best must name an option on offer, but in row {table.index[row]} {column} is "
            f"'{table[column].iloc[row]}', and the options are {quoted(offered[row])}."
        )
    return np.array(history.task.responses.codes)[is_named.argmax(axis=1)], plain(column, 16)


def _counted(history: History) -> tuple[Indices, str]:
    """For each row the code of the response that the curves count, and what to call it."""
    codes = np.array(history.task.responses.codes)
    if history.task.stimulus:
        return codes[history.match[history.steps].argmax(axis=1)], "correct responses"
    shown = history.shown
    keep_sides = len(np.unique(shown, axis=0)) == len(np.unique(np.sort(shown), axis=0))
    is_plain = len(codes) == 2 and keep_sides and not history.bandit.context
    if is_plain or not history.bandit.rewards:
        return np.full(len(history.steps), codes[0]), plain(history.task.labels[0], 16)
    paid = pd.Series(history.paid.ravel())
    options = paid.groupby(shown.ravel())
    counts = options.count().where(lambda count: count > 0)
    # One lucky reward must not make an option that was hardly tried the best.
    means = (options.sum() + _PRIOR_REWARDS * paid.mean()) / (counts + _PRIOR_REWARDS)
    best = means.fillna(-np.inf).to_numpy()[shown[history.steps]].argmax(axis=1)
    return codes[best], "the better option" if len(codes) == 2 else "the best option"


def _stages(positions: Indices, bins: int) -> Indices:
    """Bins with about equal numbers of trials, so that late ones are wider if few blocks last."""
    return np.searchsorted(np.sort(positions), positions) * bins // len(positions)


def _means(values: Any, index: Indices, shape: tuple[int, int]) -> Floats:
    """The mean of each cell and bin, without the NaNs."""
    known = ~np.isnan(values)
    size = shape[0] * shape[1]
    total = np.bincount(index[known], weights=values[known], minlength=size)
    count = np.bincount(index[known], minlength=size)
    return np.reshape(total / np.where(count > 0, count, np.nan), shape)


def _curves(
    trials: Any, history: History, target: Indices, index: Indices, shape: tuple[int, int]
) -> Floats:
    """The share of the answered trials that went to the counted option, and their mean time."""
    response = np.asarray(trials["response"], float)
    response = np.where(response == 0, history.task.no_go or np.nan, response)
    chosen = np.where(np.isnan(response), np.nan, response == target)
    rt = np.asarray(trials["rt"], float)
    return np.array([_means(chosen, index, shape), _means(rt, index, shape)])


def _heading(cell: pd.Series) -> str:
    rounded = {name: round(x, 10) if isinstance(x, float) else x for name, x in cell.items()}
    return plain(", ".join(f"{name}: {label(x)}" for name, x in rounded.items()), 44)


def plot_beliefs(beliefs: pd.DataFrame, variable: str | None = None) -> Figure:
    """What was learnt of each option over a block.

    `beliefs` is the table that a model's `beliefs` gives, or some of its rows. Each block gets a
    panel, or each context in it. `variable` is by default the first, and the rewards
    that were seen are drawn with it if they are on its scale. For the NIG learner, a band spans two
    SDs on each side.
    """
    columns = [*beliefs.columns] if isinstance(beliefs, pd.DataFrame) and len(beliefs) else []
    if "option" not in columns[1:] or "reward_seen" not in columns[:-1]:
        raise InputError("Give the table that model.beliefs(fit) makes, with at least one row.")
    variables = columns[columns.index("reward_seen") + 1 :]
    variable = variable or variables[0]
    if variable not in variables:
        raise InputError(f"There is no variable '{variable}'. {choices(variable, variables)}")
    # The columns before `option` name the sequence, the trial, and then any context.
    leading = columns[: columns.index("option")]
    context = [leading.pop()] if leading[1:] and leading[-1] == "context" else []
    *runs, trial = leading
    runs += context
    blocks = [rows for _, rows in beliefs.groupby(runs, sort=False)] if runs else [beliefs]
    if len(blocks) > MOST_BLOCKS:
        noun = "contexts" if context else "blocks"
        notify(
            f"Only the first {MOST_BLOCKS} of {len(blocks):,} {noun} are drawn. Select rows for "
            "others."
        )
    blocks = blocks[:MOST_BLOCKS]
    options = pd.concat(blocks)["option"].drop_duplicates().sort_values()
    kinds: Iterable[dict[str, Any]] = (
        {"color": x, "linestyle": dashes} for dashes in _DASHES for x in COLOURS
    )
    styles = dict(zip(options, itertools.cycle(kinds), strict=False))
    largest = beliefs[["reward_seen", variable]].abs().max()
    has_rewards = variable == variables[0] and largest.iloc[0] <= _OTHER_UNITS * largest.iloc[1]
    figure, grid = panels(len(blocks), height=3.2 if len(blocks) == 1 else 2.5)
    for axes, rows in zip(grid, blocks, strict=True):
        title(axes, _heading(rows[runs].astype(object).iloc[0]))
        for option, own in rows.groupby("option"):
            trials = pd.to_numeric(own[trial])
            _draw_belief(axes, trials, own, variable, styles[option])
            if has_rewards:
                axes.plot(trials, own["reward_seen"], **styles[option] | _REWARDS)
    figure.supxlabel(plain(trial), fontsize=10)
    figure.supylabel("expected reward" if variable == "mean" else plain(variable), fontsize=10)
    if len(styles) <= _MOST_NAMED:
        lines = {f"option {plain(k, 16)}": Line2D([], [], **x) for k, x in styles.items()}
        legend(figure, lines)
    return figure


def _draw_belief(
    axes: Axes, trial: pd.Series, rows: pd.DataFrame, name: str, style: dict[str, Any]
) -> None:
    if name == "mean" and "uncertainty" in rows:
        lower = rows["mean"] - 2 * rows["uncertainty"]
        upper = rows["mean"] + 2 * rows["uncertainty"]
        axes.fill_between(trial, lower, upper, color=style["color"], alpha=0.18, linewidth=0)
    axes.plot(trial, rows[name], linewidth=1.4, **style)


def learning_curves(fit: Fit) -> list[OwnFigure]:
    """The report's two figures of learning: one step ahead, and over whole runs."""
    if fit.spec.learning is None:
        return []
    kinds = {"one step ahead": fit, "by agents that make their own choices": whole_runs(fit)}
    return [
        OwnFigure(
            "The learning curves",
            f"Choices and times over a block, predicted {kind}.",
            functools.partial(plot_learning_curves, source, by=[], draws=100),
        )
        for kind, source in kinds.items()
    ]
