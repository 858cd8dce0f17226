"""Figures of what a fit estimated."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ..inference.diagnostics import quiet_arviz
from ..inference.tree import SAMPLE_DIMS
from ..results.base_fit import BaseFit
from ..results.cells import columns_named
from ..results.estimates import held_at, parameter_draws, where_occurring
from ..results.fit import Fit
from ..results.grid import Columns, Points, points_of, sources_of_axes, varies_along
from ..results.pymc_fit import PymcFit
from ..results.simulations import require_any_fit, require_fit
from ..specification.prior import JointPrior
from ..support.arrays import Floats
from ..support.errors import InputError, choices, notify
from ..support.levels import label
from .style import NAVY, SKY, VERMILION, WIDTH, legend, new_figure, panels, plain, tidy, title

MOST_PRIOR_PANELS = 24
_MOST_LABELLED_ROWS = 40
_MOST_VARIABLES = 24
_SUBJECT_DRAWS = 200
_PRIOR_DRAWS = 20_000
_LEAST_PRIOR_DRAWS = 100
_PRIOR_VALUES = 20_000_000  # past which a PyMC model's prior gets fewer draws
_BANDWIDTH = 1 / 32  # of a density estimate, as a share of its range
_CURVE_POINTS = 100
_ROUNDING = 1e-12
_ESTIMATE: dict[str, Any] = {"color": NAVY, "marker": "o", "markersize": 5}
_SUBJECT: dict[str, Any] = {"color": SKY, "marker": "o", "markeredgewidth": 0, "linestyle": ""}
_PRIOR: dict[str, Any] = {"color": VERMILION, "linewidth": 1.3}
_POSTERIOR: dict[str, Any] = {"color": NAVY, "alpha": 0.8, "linewidth": 0.5}


class _Panel(NamedTuple):
    draws: xr.DataArray  # by chain, draw and the columns that split the panel
    subject_means: Floats | None = None
    unit: str = ""
    footnote: str = ""


def _variable_panels(fit: PymcFit) -> dict[str, _Panel]:
    variables = fit.variables()
    if len(variables) > _MOST_VARIABLES:
        notify(
            f"Only the first {_MOST_VARIABLES} variables are drawn. az.plot_forest draws others."
        )
    return {str(draws.name): _Panel(draws) for draws in variables[:_MOST_VARIABLES]}


def _parameter_panels(fit: Fit, by: Columns, at: Points) -> dict[str, _Panel]:
    points = points_of(fit.spec, at)
    found = {}
    for name, draws in _own_draws(fit, by, points).items():
        held = held_at(fit.spec, name, [*map(str, draws.dims)])
        found[name] = _Panel(
            draws,
            _subject_means(fit, draws, points),
            unit=" (s)" if fit.spec.parameters[name].seconds else "",
            footnote="\n".join(plain(text, 36) for text in held),
        )
    return found


def plot_parameters(fit: BaseFit, *, by: Columns = None, at: Points = None) -> Figure:
    """Each estimated parameter in its own units, with 95% intervals and a dot for each subject.

    A parameter is split by those columns of `by` on which it depends: by default, by its
    categorical predictors. Name the subjects' column to give each subject an interval. `at`
    gives values of a continuous predictor, or picks levels, as in `Fit.parameters`. A fit from
    `from_pymc` takes neither, and gets a panel for each of its variables.
    """
    if isinstance(fit, PymcFit) and by is None and at is None:
        shown = _variable_panels(fit)
    else:
        shown = _parameter_panels(require_fit(fit), by, at)
    # Tall panels go together, so that short ones are not stretched.
    heights = {name: _height(panel.draws[0, 0].size) for name, panel in shown.items()}
    names = sorted(shown, key=lambda name: -heights[name])
    across = min(len(names), 3)
    ratios = [heights[name] for name in names[::across]]
    figure = new_figure(min(WIDTH, 2 + 3 * across), 0.4 + sum(ratios) + 0.6 * len(ratios))
    grid = figure.add_gridspec(math.ceil(len(names) / across), across, height_ratios=ratios)
    for k, name in enumerate(names):
        axes = tidy(figure.add_subplot(grid[divmod(k, across)]))
        panel = shown[name]
        _intervals(axes, panel.draws, panel.subject_means, panel.unit)
        axes.set_xlabel(panel.footnote, fontsize=9)
    entries = {"mean and 95% interval": Line2D([], [], **_ESTIMATE)}
    if any(panel.subject_means is not None for panel in shown.values()):
        entries["each subject's mean"] = Line2D([], [], markersize=4, **_SUBJECT)
    legend(figure, entries)
    return figure


def _among(points: Points, columns: Sequence[str]) -> dict[str, Any]:
    return {name: values for name, values in (points or {}).items() if name in columns}


def _own_draws(fit: Fit, by: Columns, points: Points = None) -> dict[str, xr.DataArray]:
    """Each estimated parameter, split by those columns of `by` and `points` on which it depends."""
    spec = fit.spec
    categorical = [name for name, kind in spec.predictor_columns.items() if kind]
    named = categorical if by is None else columns_named(spec.trials.with_table(spec.columns), by)
    columns = list(dict.fromkeys([*named, *(points or {})]))
    known = [*spec.predictor_columns, *spec.factor_columns]
    if unused := [name for name in sources_of_axes(spec, columns) if name not in known]:
        remedy = choices(unused[0], known) if known else "Leave out by= and at=."
        raise InputError(f"No parameter depends on {unused[0]}. {remedy}")

    def split(name: str) -> xr.DataArray:
        own = [column for column in columns if varies_along(spec, name, column)]
        draws = parameter_draws(spec, vectors, own, _among(points, own), names=[name])
        return where_occurring(spec, draws)[name]

    vectors = fit.vectors()
    return {name: split(name) for name in spec.regressed}


def _subject_means(fit: Fit, values: xr.DataArray, points: Points) -> Floats | None:
    """By cell of `values` and by subject, if the parameter has subjects that are not yet shown."""
    spec = fit.spec
    name = str(values.name)
    columns = [*map(str, values.dims[2:])]
    if spec.subject is None or spec.subject not in spec.depends_on(name) - {*columns}:
        return None
    few = fit.some_vectors(_SUBJECT_DRAWS, np.random.default_rng(0))[None]
    split = [*columns, spec.subject]
    by_subject = parameter_draws(spec, few, split, _among(points, columns), names=[name])
    draws = by_subject[name].to_numpy()
    return draws.mean(axis=(0, 1)).reshape(-1, draws.shape[-1])


def _height(rows: int) -> float:
    return 4.0 if rows > _MOST_LABELLED_ROWS else 0.25 + min(0.4 * rows, 1 + 0.15 * rows)


def _tick(level: Any) -> str:
    return f"{level:g}" if isinstance(level, float) and level % 1 else label(level)


def _intervals(axes: Axes, values: xr.DataArray, dots: Floats | None, unit: str) -> None:
    dims = [str(dim) for dim in values.dims if dim not in SAMPLE_DIMS]
    flat = values.to_numpy().reshape(-1, values[0, 0].size)
    rows = np.flatnonzero(~np.isnan(flat[0]))
    crowded = len(rows) > _MOST_LABELLED_ROWS
    if crowded:
        rows = rows[np.argsort(flat[:, rows].mean(axis=0))]
    indices = np.arange(len(rows))
    flat = flat[:, rows]
    if dots is not None:
        many = dots.shape[1] > 50
        spread = indices[:, None] + np.linspace(-0.3, 0.3, dots.shape[1] + 2)[1:-1]
        axes.plot(dots[rows].ravel(), spread.ravel(), markersize=2 if many else 4, **_SUBJECT)
    ends = np.quantile(flat, [0.025, 0.975], axis=0)
    axes.hlines(indices, *ends, color=NAVY, linewidth=0.5 if crowded else 1.6, zorder=3)
    marks: dict[str, Any] = _ESTIMATE | {"markersize": 1.5 if crowded else 5, "linestyle": ""}
    axes.plot(flat.mean(axis=0), indices, zorder=3, **marks)
    axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=[])
    if dims and not crowded:
        levels = [values[dim].to_numpy().tolist() for dim in dims]
        cells = zip(*np.unravel_index(rows, values.shape[2:]), strict=True)
        texts = (
            ", ".join(_tick(x[k]) for x, k in zip(levels, cell, strict=True)) for cell in cells
        )
        axes.set_yticks(indices, [plain(text, 24) for text in texts])
    axes.locator_params("x", nbins=4)
    split = ""
    if dims:
        split = f" by {plain(', '.join(dims), 24)}{', sorted' if crowded else ''}"
    title(axes, f"{plain(values.name)}{unit}{split}")


def plot_priors(fit: BaseFit, names: str | Sequence[str] | None = None) -> Figure:
    """Prior against posterior for rows of `summary()`, each curve scaled to its own peak.

    The priors are as the model has them: cut by any limit, such as st ≤ 2·t.
    `names` picks the rows. Without it the first 24 are drawn.
    """
    require_any_fit(fit)
    known = fit.labels(effects=False)
    names = [names] if isinstance(names, str) else list(names or known)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no coefficient '{unknown[0]}'. {choices(unknown[0], known)}")
    if len(names) > MOST_PRIOR_PANELS:
        notify(
            f"Only the first {MOST_PRIOR_PANELS} of {len(names):,} coefficients are drawn.",
            "Choose others with names=.",
        )
    indices = [known.index(name) for name in names[:MOST_PRIOR_PANELS]]
    priors = _prior_draws(fit, indices)
    posteriors = fit.vectors()[..., indices].reshape(-1, len(indices))
    figure, grid = panels(len(indices), columns=4, height=1.25)
    for axes, name, prior, posterior in zip(grid, names, priors.T, posteriors.T, strict=False):
        ends = [*np.quantile(prior, [0.025, 0.975]), posterior.min(), posterior.max()]
        axes.plot(*_density(prior, min(ends), max(ends)), **_PRIOR)
        axes.fill_between(*_density(posterior, posterior.min(), posterior.max()), **_POSTERIOR)
        axes.set(ylim=(0, 1.05), yticks=[])
        axes.spines["left"].set_visible(False)
        axes.locator_params("x", nbins=4)
        title(axes, "\n".join(plain(x, 24) for x in _split_name(name)))
    legend(figure, {"prior": Line2D([], [], **_PRIOR), "posterior": Patch(**_POSTERIOR)})
    return figure


def _prior_draws(fit: BaseFit, indices: list[int]) -> Floats:
    if isinstance(fit, PymcFit):
        return _pymc_prior_draws(fit)[:, indices]
    prior = JointPrior(require_fit(fit).spec)
    return prior.sample(min(_PRIOR_DRAWS, prior.affordable), indices, np.random.default_rng(0))


def _pymc_prior_draws(fit: PymcFit) -> Floats:
    from ..pymc_backend.foreign import prior_draws

    size = len(fit.labels()) + len(fit.design.table)
    count = int(np.clip(_PRIOR_VALUES // size, 10 * _LEAST_PRIOR_DRAWS, _PRIOR_DRAWS))
    vectors = prior_draws(fit.model, [str(x.name) for x in fit.variables()], count)
    allowed = vectors[fit.within_limits(vectors)]
    if len(allowed) < _LEAST_PRIOR_DRAWS:
        raise InputError(
            f"Only {len(allowed):,} of {count:,} draws from the priors keep the parameters within "
            "their limits on every trial. Choose priors that keep them in range."
        )
    return allowed


def _split_name(name: str) -> list[str]:
    """A long name has its level on a line of its own."""
    term, bracket, level = name.partition("[")
    return [term, bracket + level] if level and len(name) > 24 else [name]


def _density(draws: Floats, low: float, high: float) -> tuple[Floats, Floats]:
    """ArviZ's kernel estimate. It is reflected at the ends, which may be a parameter's bounds."""
    shown = draws[(low <= draws) & (draws <= high)]
    width = float(np.ptp(shown))
    if width <= _ROUNDING * np.abs(shown).max():  # as for the diagonal of a correlation matrix
        return np.full(2, shown[0]), np.array([0.0, 1.0])
    with quiet_arviz() as arviz:
        grid, density, _ = arviz.kde(shown, grid_len=_CURVE_POINTS, bw=_BANDWIDTH * width)
    return grid, density / density.max()
