"""The correlations between random effects, with the subjects behind them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..results.correlations import NONE_ESTIMATED, Pair, pairs_of
from ..results.fit import Fit
from ..results.simulations import require_fit
from ..specification.specification import Specification
from ..support.arrays import Floats
from ..support.errors import InputError, choices, notify
from .style import COLOURS, NAVY, legend, panels, plain, title

MOST_PANELS = 21  # all the pairs of seven effects
_RADIUS = np.sqrt(-2 * np.log(0.05))  # in SDs, of the ellipse that holds 95% of a population
_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 100))
_MARKERS = "os^D"


def plot_correlations(fit: Fit, names: Sequence[str] | None = None) -> Figure:
    """Each pair of correlated random effects, with the correlation and its 95% interval.

    A dot is one subject's posterior mean, and the ellipse holds 95% of the population. `names`
    picks the effects, as `fit.correlations()` calls them.
    """
    require_fit(fit)
    spec = fit.spec
    by_names = dict[tuple[str, ...], list[Pair]]()
    pairs = list(pairs_of(spec))
    if not pairs:
        raise InputError(NONE_ESTIMATED)
    known = [*dict.fromkeys(name for pair in pairs for name in pair.names[1:])]
    names = [names] if isinstance(names, str) else names or known
    for name in names:
        if name not in known:
            raise InputError(f"No correlation involves '{name}'. {choices(name, known)}")
    for pair in pairs:
        if len({*pair.names[1:]} & {*names}) >= min(2, len(names)):
            by_names.setdefault(pair.names, []).append(pair)
    if not by_names:
        raise InputError("No correlation between those effects is estimated. See correlations().")
    if len(by_names) > MOST_PANELS:
        notify(
            f"Only the first {MOST_PANELS} of {len(by_names):,} pairs are drawn.",
            "Choose others with names=.",
        )
    shown = [*by_names.values()][:MOST_PANELS]
    flat = fit.vectors().reshape(-1, spec.coefficients.size)
    parts = [*dict.fromkeys(pair.part for own in shown for pair in own)]
    figure, grid = panels(len(shown), height=2.5 + 0.15 * max(map(len, shown)))
    for axes, own in zip(grid, shown, strict=True):
        lines = [_draw(axes, pair, flat, parts.index(pair.part)) for pair in own]
        title(axes, "\n".join(lines))
        axes.set_xlabel(_axis(spec, own[0], own[0].first), fontsize=9)
        axes.set_ylabel(_axis(spec, own[0], own[0].second), fontsize=9)
        axes.locator_params(nbins=4)
    factors = " or ".join(dict.fromkeys(plain(own[0].names[0], 16) for own in shown))
    entries: dict[str, Artist] = {
        plain(part) or f"each {factors}": Line2D([], [], **_dots(k)) for k, part in enumerate(parts)
    }
    colour = NAVY if len(parts) == 1 else "0.35"
    legend(figure, entries | {"95% of the population": Line2D([], [], color=colour, linewidth=1)})
    return figure


def _dots(part: int) -> dict[str, Any]:
    marker = _MARKERS[part % len(_MARKERS)]
    style = {"markersize": 4, "linestyle": "", "alpha": 0.7, "markeredgewidth": 0}
    return {"color": COLOURS[part % len(COLOURS)], "marker": marker, **style}


def _axis(spec: Specification, pair: Pair, column: int) -> str:
    each = pair.covariance
    owners = [block.parameter for block in each.blocks for _ in range(block.width)]
    link = spec.coefficients.regressions[owners[column]].link
    scale = "" if link == "identity" else f", {link} scale"
    return f"{plain(each.names[column], 24)} (deviation{scale})"


def _draw(axes: Axes, pair: Pair, flat: Floats, part: int) -> str:
    """It gives the line of the title."""
    each = pair.covariance
    columns = [pair.first, pair.second]
    style = _dots(part)
    axes.plot(*flat[:, each.effects[:, columns]].mean(axis=0).T, **style)
    x_sd, y_sd = np.median(flat[:, each.sds[columns]], axis=0)
    r = flat[:, pair.position].mean()
    across = r * _CIRCLE.real + np.sqrt(1 - r**2) * _CIRCLE.imag
    axes.plot(
        _RADIUS * x_sd * _CIRCLE.real, _RADIUS * y_sd * across, color=style["color"], linewidth=1
    )
    lower, upper = np.quantile(flat[:, pair.position], [0.025, 0.975])
    level = f"{plain(each.random_term.by_levels[each.part], 12)}: " if each.random_term.by else ""
    return level + f"r = {r:.2f} [{lower:.2f}, {upper:.2f}]".replace("-", "−")
