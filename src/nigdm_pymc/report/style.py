"""What the figures share. Nothing here changes Matplotlib's global settings."""

import io
import math
from collections.abc import Mapping
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

# Blues and vermilion stay apart in colour blindness.
NAVY = "#003F6B"
SKY = "#56B4E9"
VERMILION = "#D55E00"
COLOURS = (NAVY, VERMILION, "#009E73", SKY, "#CC79A7", "#E69F00")  # from Okabe and Ito
GUIDE: dict[str, Any] = {"color": "0.35", "linewidth": 0.9}
WIDTH = 9.0  # inches
# Inches that a legend's key takes, and each letter of its label
_KEY_WIDTH = 0.55
_LETTER_WIDTH = 0.065


class ShownFigure(Figure):
    """A figure that a notebook shows, although pyplot knows nothing of it."""

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=100)
        return picture.getvalue()


def new_figure(width: float, height: float) -> Figure:
    """An empty figure of that size in inches, whose layout follows its labels."""
    layout = ConstrainedLayoutEngine(h_pad=0.06, w_pad=0.07)
    return ShownFigure(figsize=(width, height), layout=layout)


def panels(count: int, *, columns: int = 3, height: float = 2.6) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels in rows of about equal length, each `height` inches high."""
    rows = math.ceil(count / columns)
    columns = math.ceil(count / rows)
    figure = new_figure(min(WIDTH, 2 + 3 * columns), 0.8 + height * rows)
    grid = figure.add_gridspec(rows, columns)
    return figure, [tidy(figure.add_subplot(grid[divmod(k, columns)])) for k in range(count)]


def tidy(axes: Axes) -> Axes:
    """The same axes, with small tick labels and no frame at the top or the right."""
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return axes


def shortened(label: object, longest: int) -> str:
    """Labels often differ only at their start or their end, so the middle goes."""
    text = " ".join(str(label).split())
    if len(text) <= longest:
        return text
    half = longest // 2
    return f"{text[:half]}…{text[1 - half :]}"


def plain(label: object, longest: int = 40) -> str:
    """A user's label, cut to a length that fits, and never read as mathematics."""
    return shortened(label, longest).replace("$", r"\$")


def title(axes: Axes, text: str) -> None:
    """Head a panel, at its left."""
    axes.set_title(text, loc="left", fontsize=10)


def legend(
    figure: Figure, entries: Mapping[str, Artist], columns: int = 4, heading: str | None = None
) -> None:
    """A legend above the panels. Labels are given outright, so that one may begin with `_`."""
    widths = sorted((_KEY_WIDTH + _LETTER_WIDTH * len(text) for text in entries), reverse=True)
    while columns > 1 and sum(widths[:columns]) > figure.get_figwidth():
        columns -= 1
    figure.legend(
        [*entries.values()],
        [*entries],
        loc="outside upper center",
        ncols=columns,
        frameon=False,
        fontsize=9,
        title=heading,
        title_fontsize=9,
    )


def as_png(figure: Figure, dpi: int) -> bytes:
    """A finished figure as a PNG, with less work than `savefig` does.

    The figure is not for further use, since labels that are added later would be misplaced.
    """
    figure.set_dpi(dpi)
    for axes in figure.axes:
        _spare_measuring(axes)
    png = io.BytesIO()
    # `savefig` would go through the whole figure once for its layout, and again to draw it.
    FigureCanvasAgg(figure).print_png(png, metadata={"Software": None})
    return png.getvalue()


def _spare_measuring(axes: Axes) -> None:
    """Matplotlib works out all the ticks again for each thing that it measures or places."""
    for spine in axes.spines.values():
        spine.set_in_layout(False)  # the ticks' labels reach further
    for axis in (axes.xaxis, axes.yaxis):
        if not axis.get_label_text():
            axis.set_label_coords(0.5, 0.5)
