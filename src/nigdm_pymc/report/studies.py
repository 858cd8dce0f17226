"""Figures of recovery and calibration studies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from ..results.simulations import kind_of
from ..studies.calibration import JOINT_PROB, Calibration
from ..studies.recovery import Recovery
from ..support.errors import InputError, choices, counted, notify
from .style import GUIDE, NAVY, SKY, VERMILION, legend, new_figure, panels, plain, tidy, title

type Names = str | Sequence[str] | None

_MOST_PANELS = 24
_MOST_MATRICES = 12
_SIGNED = LinearSegmentedColormap.from_list("signed", [VERMILION, "white", NAVY])
_FITS: dict[bool, dict[str, Any]] = {
    True: {"color": NAVY, "marker": "o", "markersize": 2.5, "linestyle": ""},
    False: {"color": VERMILION, "marker": "x", "markersize": 3.5, "linestyle": ""},
}


def _require(study: object, kind: type, function: str) -> None:
    if not isinstance(study, kind):
        raise InputError(f"This plot takes what {function}() returns, not a {kind_of(study)}.")


def _chosen(known: pd.Series, parameters: Names, most: int = _MOST_PANELS) -> list[str]:
    every = list(known.unique())
    names = [parameters] if isinstance(parameters, str) else list(parameters or every)
    if unknown := [name for name in names if name not in every]:
        raise InputError(f"The study has no parameter '{unknown[0]}'. {choices(unknown[0], every)}")
    if len(names) > most:
        notify(f"The first {most} of {len(names):,} parameters are drawn. Choose with parameters=.")
    return names[:most]


def _where(table: pd.DataFrame, **wanted: Any) -> pd.DataFrame:
    """The rows of one model and size. None means the first model, and the largest size."""
    for column, value in wanted.items():
        if column not in table:
            if value is None:
                continue
            raise InputError("The study has one model, so leave out model=.")
        known = list(table[column].unique())
        if value is None:
            value = known[0] if column == "model" else max(known)
        if value not in known:
            raise InputError(f"The study has no {column}={value!r}. {choices(value, known)}")
        table = table[table[column] == value]
    return table


def _size(trials: Any, subjects: Any) -> str:
    return f"{subjects:,} subjects × {trials:,} trials" if subjects > 1 else f"{trials:,} trials"


def _caption(table: pd.DataFrame) -> str:
    row = table.iloc[0]
    model = f"{plain(row['model'])}, " if "model" in row else ""
    return model + _size(row["trials"], row["subjects"])


def _estimates(axes: Axes, own: pd.DataFrame) -> None:
    """Against the truth, or in order of size where the truth is one value."""
    varied = own["truth"].nunique() > 1
    if varied:
        own = own.assign(x=own["truth"])
        axes.axline((own["x"].mean(),) * 2, slope=1, **GUIDE)
    else:
        own = own.assign(x=own["mean"].rank(method="first"))
        axes.axhline(own["truth"].iloc[0], **GUIDE)
    axes.vlines(own["x"], own["lower"], own["upper"], color=SKY, linewidth=0.7, alpha=0.6, zorder=1)
    for converged, style in _FITS.items():
        part = own[own["converged"] == converged]
        axes.plot(part["x"], part["mean"], **style)
    axes.set_xlabel("true value" if varied else "replicates, by estimate", fontsize=9)


def plot_recovery(
    study: Recovery,
    parameters: Names = None,
    *,
    trials: int | None = None,
    subjects: int | None = None,
    model: str | None = None,
) -> Figure:
    """Estimates and their 95% intervals against the truth, by default at the largest size.

    `parameters` picks the panels. `trials` and `subjects` pick another size, and `model` one of
    several models.
    """
    _require(study, Recovery, "recover")
    where = {"model": model, "subjects": subjects, "trials": trials}
    table = _where(study.estimates, **where)
    if len(study.effects):
        table = pd.concat([table, _where(study.effects, **where)])
    summary = _where(study.summary(effects=True), **where).set_index("parameter")
    names = _chosen(table["parameter"], parameters)
    figure, grid = panels(len(names), columns=3 if len(names) < 10 else 4, height=2.4)
    for axes, name in zip(grid, names, strict=True):
        _estimates(axes, table[table["parameter"] == name])
        r, coverage = summary.loc[name, ["correlation", "coverage"]].to_numpy(float)
        correlation = "" if np.isnan(r) else f"r = {r:.2f}, "
        title(axes, f"{plain(name)}\n{correlation}{coverage:.0%} covered")
    figure.supylabel(f"estimate from {_caption(table)}", fontsize=10)
    fits = _where(study.fits, **where)
    fits = fits[fits["fitted"] == fits["model"]] if "model" in fits else fits
    converged = fits["converged"].sum()
    failed = fits["failed"].sum()
    entries = {
        f"converged ({converged:,})": Line2D([], [], **_FITS[True]),
        f"not converged ({len(fits) - converged - failed:,})": Line2D([], [], **_FITS[False]),
        "95% interval": Line2D([], [], color=SKY),
        "truth": Line2D([], [], **GUIDE),
    }
    lost = {f"failed ({failed:,})": Line2D([], [], linestyle="")} if failed else {}
    legend(figure, entries | lost, columns=5)
    return figure


def plot_data_needed(
    study: Recovery, parameters: Names = None, *, model: str | None = None
) -> Figure:
    """Each parameter's error against the number of trials, with a line for each of subjects."""
    _require(study, Recovery, "recover")
    table = _where(study.summary(effects=True), model=model)
    along = "trials" if table["trials"].nunique() > 1 else "subjects"
    lines = "subjects" if along == "trials" else "trials"
    if table[along].nunique() < 2:
        raise InputError("The study has one size. Give recover several trials= or subjects=.")
    names = _chosen(table["parameter"], parameters)
    sizes = sorted(table[along].unique())
    counts = sorted(table[lines].unique())
    shades = LinearSegmentedColormap.from_list("", [NAVY, SKY])(np.linspace(0, 1, len(counts)))
    styles: dict[Any, dict[str, Any]] = {
        count: {"color": shade, "marker": "os^vD"[k % 5], "markersize": 4}
        for k, (count, shade) in enumerate(zip(counts, shades[::-1], strict=True))
    }
    figure, grid = panels(len(names), columns=3 if len(names) < 10 else 4, height=2.1)
    for axes, name in zip(grid, names, strict=True):
        own = table[table["parameter"] == name]
        for count, part in own.groupby(lines):
            axes.plot(part[along], part["rmse"], **styles[count])
        axes.set_xscale("log")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_ylim(0, 1.1 * own["rmse"].max())
        title(axes, plain(name))
    figure.supxlabel("trials for each subject" if along == "trials" else along, fontsize=10)
    figure.supylabel("root mean square error", fontsize=10)
    if counts != [1]:
        noun = "subject" if lines == "subjects" else "trial"
        entries = {counted(count, noun): Line2D([], [], **styles[count]) for count in counts}
        legend(figure, entries, columns=6)
    return figure


def _matrix(axes: Axes, table: pd.DataFrame, form: str) -> None:
    """Numbers from −1 to 1, as shaded and labelled cells. NaN leaves a cell empty."""
    values = table.to_numpy(float)
    axes.imshow(values, cmap=_SIGNED, vmin=-1, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(values):
        if not np.isnan(value):
            text = format(value, form).replace("-", "−")
            colour = "white" if value > 0.55 else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=9)
    labels = [plain(name) for name in table.columns]
    slant: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(labels)), labels, **(slant if max(map(len, labels)) > 6 else {}))
    axes.set_yticks(range(len(table)), [plain(name) for name in table.index])
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def plot_tradeoffs(
    study: Recovery,
    parameters: Names = None,
    *,
    trials: int | None = None,
    subjects: int | None = None,
    model: str | None = None,
) -> Figure:
    """The correlations between the parameters' errors, by default at the largest size.

    The arguments are those of `plot_recovery`.
    """
    _require(study, Recovery, "recover")
    where = {"model": model, "subjects": subjects, "trials": trials}
    estimates = _where(study.estimates, **where)
    names = _chosen(estimates["parameter"], parameters, most=16)
    if len(names) < 2:
        raise InputError("A trade-off needs at least two parameters.")
    pairs = _where(study.tradeoffs(), **where).set_index(["first", "second"])["correlation"]
    half = pairs.unstack().reindex(index=names, columns=names)
    matrix = half.fillna(half.T).where(np.tri(len(names), k=-1, dtype=bool))
    figure = new_figure(min(9, 3 + 0.55 * len(names)), 2 + 0.4 * len(names))
    axes = tidy(figure.add_subplot())
    _matrix(axes, matrix.iloc[1:, :-1], ".2f")
    title(axes, f"Rank correlations of the errors\n{_caption(estimates)}")
    return figure


def plot_confusion(study: Recovery, *, clear: bool = False) -> Figure:
    """At each size, how often each model won by LOO on the data of each.

    With `clear=True` a win needs a lead of two standard errors over every other model.
    """
    _require(study, Recovery, "recover")
    matrices = list(study.confusion(clear=clear).groupby(level=["trials", "subjects"]))
    if len(matrices) > _MOST_MATRICES:
        notify(f"The largest {_MOST_MATRICES} of {len(matrices)} sizes are drawn.")
        matrices = matrices[-_MOST_MATRICES:]
    models = len(matrices[0][1])
    figure, grid = panels(len(matrices), columns=3 if models < 4 else 2, height=1.2 + 0.5 * models)
    for axes, (size, matrix) in zip(grid, matrices, strict=True):
        _matrix(axes, matrix.droplevel(["trials", "subjects"]), ".0%")
        title(axes, _size(*size))
    doubtful = f" ({(~study.fits['converged']).sum():,} of {len(study.fits):,} fits not converged)"
    figure.supxlabel(f"winner by LOO{doubtful}", fontsize=10)
    figure.supylabel("generating model", fontsize=10)
    return figure


def plot_calibration(study: Calibration, parameters: Names = None) -> Figure:
    """Each quantity's rank ECDF less the uniform's, in bands that hold jointly for them all."""
    _require(study, Calibration, "calibrate")
    names = _chosen(study.ecdf["parameter"], parameters)
    summary = study.summary()
    verdicts = dict(zip(summary["parameter"], summary["posterior"], strict=True))
    figure, grid = panels(len(names), columns=4, height=1.9)
    for axes, name in zip(grid, names, strict=True):
        own = study.ecdf[study.ecdf["parameter"] == name]
        fault = verdicts[name]
        x = np.pad(own["expected"].to_numpy(), 1, constant_values=(0, 1))
        lower, upper, observed = (
            np.pad((own[column] - own["expected"]).to_numpy(), 1)
            for column in ("lower", "upper", "observed")
        )
        axes.fill_between(x, lower, upper, color=SKY, alpha=0.3, linewidth=0)
        axes.axhline(0, **GUIDE)
        axes.plot(x, observed, color=VERMILION if fault else NAVY, linewidth=1.3)
        axes.set_xticks([0, 0.5, 1], ["0", "0.5", "1"])
        title(axes, f"{plain(name)}: {fault}" if fault else plain(name))
    converged = f"{study.fits['converged'].sum():,} of {len(study.fits):,} fits converged"
    figure.supxlabel(f"rank of the true value, as a share of the draws ({converged})", fontsize=10)
    figure.supylabel("ECDF − uniform", fontsize=10)
    entries = {
        f"{JOINT_PROB:.0%} band, jointly for all quantities": Patch(color=SKY, alpha=0.3),
        "inside": Line2D([], [], color=NAVY),
        "outside": Line2D([], [], color=VERMILION),
    }
    legend(figure, entries)
    return figure
