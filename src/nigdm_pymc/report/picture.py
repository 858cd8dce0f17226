"""A finished figure as a PNG, with less work than `savefig` does."""

import io

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


def as_png(figure: Figure, dpi: int) -> bytes:
    """The figure is not for further use, since labels that are added later would be misplaced."""
    figure.set_dpi(dpi)
    for axes in figure.axes:
        _spare_measuring(axes)
    # `savefig` would go through the whole figure once for its layout, and again to draw it.
    FigureCanvasAgg(figure).print_png(png := io.BytesIO(), metadata={"Software": None})
    return png.getvalue()


def _spare_measuring(axes: Axes) -> None:
    """Matplotlib works out all the ticks again for each thing that it measures or places."""
    for spine in axes.spines.values():
        spine.set_in_layout(False)  # the ticks' labels reach further
    for axis in (axes.xaxis, axes.yaxis):
        if not axis.get_label_text():
            axis.set_label_coords(0.5, 0.5)
