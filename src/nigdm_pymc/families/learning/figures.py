"""Figures of learning: how choices and times change over a block, and what was believed."""

import functools
import itertools
from typing import Any, cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ...models.base import BaseModel, OwnFigure, whole_runs
from ...report.layout import BAND, DOTS, curve
from ...report.predictions import drawable_cells
from ...report.style import COLOURS, legend, panels, plain, title
from ...results.fit import Fit
from ...results.grid import Columns
from ...results.replicates import DRAWS, LEAST_DRAWS
from ...results.simulations import design_of, simulations
from ...specification.specification import Specification
from ...support import limits
from ...support.arrays import Floats, Indices, Seed
from ...support.errors import InputError, notify, require_count
from ...support.levels import label
from .learning_map import learning_in

MOST_CELLS = 12
MOST_BLOCKS = 6
MOST_BINS = 200
_MOST_NAMED = 12  # options in a legend


def plot_learning_curves(
    fit: Fit | BaseModel,
    *,
    by: Columns = None,
    bins: int = 12,
    draws: int = DRAWS,
    random_seed: Seed = 0,
) -> Figure:
    """The share of choices and the mean response time over a block, with 95% predictive bands.

    A fit predicts one step ahead, `whole_runs(fit)` predicts agents that make their own choices,
    and a model shows its prior predictions. `by` names the columns that make the rows of panels.
    Choices of the upper option are counted. If a pair changes sides within a block, those of
    the option that paid more in that block are counted instead.
    """
    spec = design_of(fit)
    history = learning_in(spec).history
    require_count("bins", bins, 2, MOST_BINS)
    require_count("draws", draws, LEAST_DRAWS, limits.SIMULATED_SETS.most)
    cells = drawable_cells(spec, by, MOST_CELLS)
    positions = history.positions()
    better = history.better_sides()
    index = cells.index * bins + _stages(positions, bins)
    shape = (len(cells), bins)
    observed = spec.table.reindex(columns=["rt", "response"])  # NaN for a design
    runs = itertools.chain([observed], simulations(fit, draws, random_seed))
    curves = np.array([_curves(one, better, index, shape) for one in runs])
    x = _means(positions, index, shape)

    figure, grid = panels(2 * len(cells), columns=2, height=2.8 if len(cells) == 1 else 1.9)
    counted = "the better option" if better is not None else plain(spec.task.labels[0], 16)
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
    figure.supxlabel("trial in the block", fontsize=10)
    whole = cast(Specification, spec).whole_runs or spec.trials.is_design
    source = "" if isinstance(fit, Fit) else " by the priors"
    entries = {"observed": Line2D([], [], **DOTS)} if not spec.trials.is_design else {}
    reach = "whole runs" if whole else "one step ahead"
    predicted = f"predicted{source}, {reach} (95%)"
    legend(figure, {**entries, predicted: Patch(**BAND)})
    return figure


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


def _curves(trials: Any, better: Indices | None, index: Indices, shape: tuple[int, int]) -> Floats:
    """The share of the answered trials that went to the counted option, and their mean time."""
    response = np.asarray(trials["response"], float) * (1 if better is None else better)
    chosen = np.where(response == 0, np.nan, (response + 1) / 2)
    rt = np.asarray(trials["rt"], float)
    return np.array([_means(chosen, index, shape), _means(rt, index, shape)])


def _heading(cell: pd.Series) -> str:
    return plain(", ".join(f"{name}: {label(x)}" for name, x in cell.items()), 44)


def plot_beliefs(beliefs: pd.DataFrame) -> Figure:
    """Each option's expected reward over a block, with the rewards that were seen as dots.

    `beliefs` is the table that `LearningModel.beliefs` gives, or some of its rows. Each block
    gets a panel. For the NIG learner, a band spans two SDs of the belief on each side.
    """
    needed = {"option", "reward_seen", "mean"}
    if not isinstance(beliefs, pd.DataFrame) or not needed < {*beliefs.columns} or beliefs.empty:
        raise InputError("Give the table that model.beliefs(fit) makes, with at least one row.")
    # The columns before `option` name the sequence, and then the trial.
    leading = max(1, list(beliefs.columns).index("option"))
    *runs, trial = beliefs.columns[:leading]
    blocks = [rows for _, rows in beliefs.groupby(runs, sort=False)] if runs else [beliefs]
    if len(blocks) > MOST_BLOCKS:
        notify(
            f"Only the first {MOST_BLOCKS} of {len(blocks):,} blocks are drawn. Select rows for "
            "others."
        )
    blocks = blocks[:MOST_BLOCKS]
    options = pd.concat(blocks)["option"].drop_duplicates().sort_values()
    colours = dict(zip(options, itertools.cycle(COLOURS), strict=False))
    figure, grid = panels(len(blocks), height=3.2 if len(blocks) == 1 else 2.5)
    for axes, rows in zip(grid, blocks, strict=True):
        title(axes, _heading(rows[runs].astype(object).iloc[0]))
        for option, own in rows.groupby("option"):
            _draw_belief(axes, pd.to_numeric(own[trial]), own, colours[option])
    figure.supxlabel(plain(trial), fontsize=10)
    figure.supylabel("expected reward", fontsize=10)
    if len(colours) <= _MOST_NAMED:
        lines = {f"option {plain(k, 16)}": Line2D([], [], color=x) for k, x in colours.items()}
        legend(figure, lines)
    return figure


def _draw_belief(axes: Axes, trial: pd.Series, rows: pd.DataFrame, colour: str) -> None:
    if "uncertainty" in rows:
        lower = rows["mean"] - 2 * rows["uncertainty"]
        upper = rows["mean"] + 2 * rows["uncertainty"]
        axes.fill_between(trial, lower, upper, color=colour, alpha=0.18, linewidth=0)
    axes.plot(trial, rows["mean"], color=colour, linewidth=1.4)
    axes.plot(trial, rows["reward_seen"], ".", color=colour, markersize=3, alpha=0.7)


def learning_curves(fit: Fit) -> list[OwnFigure]:
    """The report's two figures of learning: one step ahead, and over whole runs."""
    kinds = {"one step ahead": fit, "by agents that make their own choices": whole_runs(fit)}
    return [
        OwnFigure(
            "The learning curves",
            f"Choices and times over a block, predicted {kind}.",
            functools.partial(plot_learning_curves, source, by=[], draws=100),
        )
        for kind, source in kinds.items()
    ]
