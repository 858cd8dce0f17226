"""Figures of the equivalence experiment."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..report.style import GUIDE, NAVY, SKY, VERMILION, WIDTH, new_figure, tidy
from . import Equivalence
from .setting import GRIDDED

# Lines and markers differ as well as colours, for grey print.
STYLES: dict[str, dict[str, Any]] = {
    "between": {"color": SKY, "linestyle": "-", "linewidth": 3, "marker": "o"},
    "conditioned": {"color": NAVY, "linestyle": "--", "linewidth": 1.3, "marker": "x"},
    "independent": {"color": VERMILION, "linestyle": "-", "linewidth": 1.3, "marker": "^"},
}
_LABELS = {
    "between": "between trials",
    "conditioned": "within trials, conditioned",
    "independent": "within trials, independent",
}
_NO_GRID: dict[str, Any] = {"color": "0.55", "marker": "s"}
_NO_LINE: dict[str, Any] = {"linestyle": ""}
_NOTE: dict[str, Any] = {"fontsize": 9, "color": "0.35"}
_SIGNED_TIME = "decision time (s), negative for the lower boundary"


def plot_equivalence(result: Equivalence) -> Figure:
    """The schemes' distributions, their differences, and the limits in step and threshold.

    `result` is what `theory.equivalence` returns.
    """
    figure = new_figure(WIDTH, 6.8)
    panels = (_densities, _differences, _steps, _thresholds)
    grid = figure.subplots(2, 2, gridspec_kw={"hspace": 0.06})
    for letter, axes, draw in zip("ABCD", grid.flat, panels, strict=True):
        heading = draw(axes, result)
        axes.set_title(f"{letter}  {heading}", loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
    _legend(figure, result)
    return figure


def plot_laplace(result: Equivalence) -> Figure:
    """Equation 21: each scheme's Laplace transform less the NIGDM's on that grid, ± 2 SE.

    `result` is what `theory.equivalence` returns.
    """
    figure = new_figure(WIDTH, 3.6)
    both = figure.subplots(1, 2, sharey=True)
    for axes, response, title in zip(both, (1, -1), ("Upper", "Lower"), strict=True):
        table = result.laplace[result.laplace["response"] == response]
        axes.axhline(0, **GUIDE)
        for shift, scheme in zip((-0.15, 0, 0.15), GRIDDED, strict=True):
            own = table[table["scheme"] == scheme]
            indices = np.arange(len(own))
            style = STYLES[scheme] | {"linestyle": "", "linewidth": 1}
            axes.errorbar(indices + shift, own["estimate"] - own["on_grid"], 2 * own["se"], **style)
        axes.set_xticks(indices, [f"{s:g}" for s in own["s"]])
        axes.set_xlabel("s (per second)")
        axes.set_title(f"{title} boundary", loc="left", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
    both[0].set_ylabel("E[exp(−sT); response],\nsimulated less closed form")
    _legend(figure, result)
    return figure


def plot_inference(result: Equivalence) -> Figure:
    """Each scheme's posterior beside the truth, and the predictive check of its fit.

    `result` is what `theory.equivalence` returns.
    """
    figure = new_figure(WIDTH, 6.2)
    grid = figure.add_gridspec(2, 1, hspace=0.06)
    parameters = result.posteriors.groupby("parameter", sort=False)
    above = grid[0].subgridspec(1, len(parameters))
    for index, (name, table) in enumerate(parameters):
        axes = tidy(figure.add_subplot(above[index]))
        axes.axhline(table["truth"].iloc[0], linestyle=":", **GUIDE)
        for k, (scheme, row) in enumerate(table.set_index("scheme").iterrows()):
            style = STYLES.get(str(scheme), _NO_GRID)
            axes.vlines(k, row["lower"], row["upper"], color=style["color"])
            axes.plot(k, row["mean"], style["marker"], color=style["color"])
        axes.set(xticks=[], xlim=(-0.7, len(table) - 0.3))
        axes.set_title(str(name), fontsize=11)
    figure.axes[0].set_ylabel("posterior mean and 95% interval")
    _residuals(tidy(figure.add_subplot(grid[1])), result)

    styles = {"between, no grid": _NO_GRID} | {_LABELS[name]: STYLES[name] for name in GRIDDED}
    handles = [Line2D([], [], label=name, **(style | _NO_LINE)) for name, style in styles.items()]
    handles.append(Line2D([], [], label="truth", linestyle=":", **GUIDE))
    figure.legend(handles=handles, loc="outside upper center", ncols=5, frameon=False, fontsize=9)
    states = result.diagnostics
    failed = ", ".join(states["scheme"][~states["converged"]])
    note = f"{result.setting}; {states['n'].iloc[0]:,} trials each"
    figure.supxlabel(f"{note}\nNot converged: {failed}" if failed else note, **_NOTE)
    return figure


FIGURES = {"equivalence": plot_equivalence, "laplace": plot_laplace, "inference": plot_inference}


def _residuals(axes: Axes, result: Equivalence) -> None:
    """Each statistic's error, as a share of the way to the end of its predictive interval."""
    axes.axhspan(-1, 1, color="0.92")
    axes.axhline(0, **GUIDE)
    for k, (scheme, own) in enumerate(result.predictions.groupby("scheme", sort=False)):
        error = own["observed"] - own["predicted"]
        style = STYLES.get(str(scheme), _NO_GRID)
        room = (own["upper"].where(error > 0, own["lower"]) - own["predicted"]).abs()
        indices = np.arange(len(own)) + 0.15 * (k - 1.5)
        flagged = own["misfit"].to_numpy()
        axes.plot(indices, error / room, style["marker"], color=style["color"], markersize=5)
        axes.scatter(indices[flagged], (error / room)[flagged], 150, "none", edgecolors="black")
    names = (own["response"] + "\n" + own["statistic"]).str.replace("median difference", "median")
    axes.set_xticks(range(len(own)), names.str.replace(" − ", " −\n"))
    axes.set_ylabel("observed less predicted\n(±1 bounds the 95% interval)")
    axes.set_title("Predictive checks. A ring marks a misfit.", loc="left", fontsize=11)


def _line(scheme: str) -> dict[str, Any]:
    return STYLES[scheme] | {"marker": ""}


def _legend(figure: Figure, result: Equivalence) -> None:
    handles = [Line2D([], [], label=_LABELS[scheme], **STYLES[scheme]) for scheme in GRIDDED]
    figure.legend(handles=handles, loc="outside upper center", ncols=3, frameon=False)
    figure.supxlabel(str(result.setting), **_NOTE)


def _densities(axes: Axes, result: Equivalence) -> str:
    for scheme in GRIDDED:
        own = result.histogram[result.histogram["scheme"] == scheme]
        middles = (own["start"] + own["end"]) / 2
        axes.plot(middles, own["density"], **_line(scheme))
    axes.set(xlabel=_SIGNED_TIME, ylabel="density", ylim=(0, None))
    return f"Choices and times, {result.n:,} trials each"


def _differences(axes: Axes, result: Equivalence) -> str:
    curves = result.histogram.pivot(index="end", columns="scheme", values="cdf")
    axes.axhspan(-result.margin, result.margin, color="0.92", label=f"margin, ±{result.margin:g}")
    axes.axhline(0, **_line("between"))
    for scheme, verdict in result.verdicts.items():
        difference = curves[scheme] - curves["between"]
        style = _line(scheme)
        axes.plot(curves.index, difference, label=f"{scheme}: {verdict}", **style)
    reach = max(np.abs(axes.get_ylim()))
    axes.set(xlabel=_SIGNED_TIME, ylabel="difference in CDF")
    axes.set_ylim(-1.1 * reach, 1.5 * reach)
    axes.legend(frameon=False, fontsize=9, loc="upper left")
    return "Difference from sampling between trials"


def _steps(axes: Axes, result: Equivalence) -> str:
    for scheme in GRIDDED:
        own = result.steps[result.steps["scheme"] == scheme]
        axes.plot(own["dt"], own["to_exact"], **STYLES[scheme])
    own = result.steps[result.steps["scheme"] == "independent"]
    style: dict[str, Any] = STYLES["independent"] | {"linestyle": ":", "markerfacecolor": "white"}
    axes.plot(own["dt"], own["to_wiener"], label="independent, to its Wiener limit", **style)
    axes.axhspan(0, own["error"].iloc[0], color="0.92", label="sampling error")
    axes.set(xscale="log", xlabel="step dt (s)", ylabel="KS distance", ylim=(0, None))
    _ticks(axes, own["dt"])
    axes.legend(frameon=False, fontsize=9)
    return "Distance to the exact NIGDM"


def _thresholds(axes: Axes, result: Equivalence) -> str:
    for scheme in GRIDDED:
        own = result.thresholds[result.thresholds["scheme"] == scheme]
        axes.plot(own["a"], own["share"], **STYLES[scheme])
    axes.axhline(own["thompson"].iloc[0], linestyle=":", label="Thompson sampling", **GUIDE)
    axes.set(xscale="log", xlabel="threshold a", ylabel="share of upper responses")
    _ticks(axes, own["a"])
    axes.legend(frameon=False, fontsize=9)
    return "Choices as the threshold grows"


def _ticks(axes: Axes, values: Any) -> None:
    axes.set_xticks(list(values), [f"{value:.3g}" for value in values])
    axes.set_xticks([], minor=True)
