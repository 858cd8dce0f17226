"""What the figures of observed and predicted trials share: their panels, points and bands."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..results.cells import Cells
from ..results.replicates import band
from ..support.arrays import Floats
from ..support.levels import label
from .style import COLOURS, NAVY, SKY, panels, plain, shortened, title

DOTS: dict[str, Any] = {"color": "black", "marker": "o", "markersize": 3.5, "linestyle": ""}
BAND: dict[str, Any] = {"color": SKY, "alpha": 0.5, "linewidth": 0}
_MARKERS = "os^DvPX<>*"


def changed(style: dict[str, Any], **changes: Any) -> dict[str, Any]:
    return style | changes


def dots(side: int) -> dict[str, Any]:
    colours = [colour for colour in COLOURS if colour != BAND["color"]]
    return DOTS | {"color": colours[side % len(colours)], "marker": _MARKERS[side % len(_MARKERS)]}


def heading_of(cell: pd.Series) -> str:
    return "\n".join(
        f"{shortened(name, 20)}: {shortened(label(x), 24)}" for name, x in cell.items()
    )


def _wrapped(heading: str, letters: int) -> str:
    """Long lines break after their colon, or else wherever they can."""
    parts = []
    for line in heading.split("\n"):
        name, colon, value = line.partition(": ")
        parts += [f"{name}:", value] if colon and len(line) > letters else [line]
    return "\n".join(plain(line) for part in parts for line in textwrap.wrap(part, letters))


def headed_panels(
    headings: list[str], x: str, y: str, least_height: float = 0
) -> tuple[Figure, list[Axes]]:
    count = len(headings)
    columns, letters = (3, 30) if count <= 9 else (4, 23)
    headings = [_wrapped(text, letters) for text in headings]
    lines = max(text.count("\n") for text in headings)
    height = 2.3 if count <= 6 else 1.7
    if count == 1:
        height = 3.0
    height = max(height, least_height) + 0.17 * lines
    figure, grid = panels(count, columns=columns, height=height)
    for axes, heading in zip(grid, headings, strict=True):
        title(axes, heading)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    figure.supxlabel(x, fontsize=10)
    figure.supylabel(textwrap.fill(y, int(11 * figure.get_figheight())), fontsize=10)
    return figure, grid


def cell_panels(cells: Cells, x: str, y: str, least_height: float = 0) -> tuple[Figure, list[Axes]]:
    table = cells.table.astype(object)
    return headed_panels([heading_of(cell) for _, cell in table.iterrows()], x, y, least_height)


def same_limits(grid: list[Axes]) -> None:
    """Shared axes would do it too, but take time that grows with the square of their number."""
    x, y = np.array([(axes.get_xlim(), axes.get_ylim()) for axes in grid]).transpose(1, 0, 2)
    for axes in grid:
        axes.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))


def predicted_band(
    axes: Axes, x: Floats, y: Floats, style: dict[str, Any] = BAND, colour: str = NAVY
) -> tuple[Floats, Floats, Floats]:
    """Both arrays are by set and point. It gives the positions and the two edges that it drew."""
    middle = band(x)[0]
    median, lower, upper = band(y)
    axes.fill_between(middle, lower, upper, **style)
    axes.plot(middle, median, color=colour, linewidth=1)
    return middle, lower, upper


def curve(axes: Axes, x: Floats, y: Floats) -> None:
    """Observed points over a predicted band."""
    predicted_band(axes, x, y)
    axes.plot(x[0], y[0], **DOTS)


def band_label(from_prior: bool) -> str:
    return f"predicted{' by the priors' if from_prior else ''} (95%)"
