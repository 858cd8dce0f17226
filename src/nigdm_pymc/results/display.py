"""How a fit shows itself: as text, and in a notebook as HTML."""

import contextlib

import pandas as pd

from ..inference.verdict import Verdict
from ..specification.specification import Specification
from ..support import html
from ..support.arrays import Floats
from ..support.console import printable
from ..support.errors import InputError
from .estimates import by_own_conditions

_SIZES = ("ess_bulk", "ess_tail")
_MOST_ROWS = 60


def in_own_units(spec: Specification, vectors: Floats) -> pd.DataFrame | None:
    """The parameters that have a formula. The others are in their own units already."""
    regressions = spec.coefficients.regressions
    if regressed := [name for name in spec.regressed if not regressions[name].is_bare]:
        with contextlib.suppress(InputError):  # the grid of conditions may be too large
            return by_own_conditions(spec, vectors, regressed).drop(columns="sd")
    return None


def as_text(summary: pd.DataFrame, table: pd.DataFrame | None, verdict: Verdict) -> str:
    whole = dict.fromkeys(_SIZES, "{:.0f}".format)
    three = "{:.3f}".format
    parts = [summary.rename_axis(None).to_string(float_format=three, formatters=whole)]
    if table is not None:
        cells = zip(table.pop("parameter"), table.pop("condition"), strict=True)
        table.index = pd.Index([f"{name}  ({where})" if where else name for name, where in cells])
        with pd.option_context("display.max_colwidth", None):  # which would cut a long condition
            text = table.to_string(float_format=three, max_rows=_MOST_ROWS)
        parts.append(f"In their own units:\n{text}")
    return printable("\n\n".join([*parts, str(verdict)]))


def as_html(title: str, summary: pd.DataFrame, table: pd.DataFrame | None, verdict: Verdict) -> str:
    summary = summary.round(dict.fromkeys(_SIZES, 0)).astype(dict.fromkeys(_SIZES, "Int64"))
    parts = [html.heading(f"Fit of a {title}"), verdict.as_html()]
    parts += [html.heading("Coefficients"), html.table(summary.reset_index())]
    if table is not None:
        parts += [html.heading("In their own units"), html.table(table)]
    return html.whole(*parts)
