"""HTML for a notebook. All text that goes in is escaped."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS = 60
_GOOD = "#0072B2"
_BAD = "#D55E00"


def whole(*parts: str) -> str:
    """The classes keep Jupyter from typesetting a label that has dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{"\n".join(filter(None, parts))}\n</div>'


def heading(text: str) -> str:
    return f'<p style="margin: 0.8em 0 0.2em"><strong>{escape(text)}</strong></p>'


def bullets(lines: Iterable[object]) -> str:
    items = "".join(f"<li>{escape(str(line))}</li>" for line in lines)
    return f'<ul style="margin: 0.2em 0">{items}</ul>' if items else ""


def box(good: bool, *parts: str) -> str:
    style = f"border-left: 4px solid {_GOOD if good else _BAD}; padding-left: 0.8em"
    return f'<div style="{style}">{"".join(parts)}</div>'


def _row(tag: str, texts: Iterable[Any], sides: list[str]) -> str:
    cells = (
        f'<{tag} style="text-align: {side}; padding: 0.15em 0.6em">{escape(str(text))}</{tag}>'
        for text, side in zip(texts, sides, strict=True)
    )
    return f"<tr>{''.join(cells)}</tr>"


def _rounded(cell: object) -> object:
    return f"{cell:.3f}" if isinstance(cell, float) else cell


def table(frame: "pd.DataFrame") -> str:
    """Fractions get three decimals, and the index is left out."""
    sides = ["right" if kind.kind in "iuf" else "left" for kind in frame.dtypes]
    shown = frame.head(_MOST_ROWS).itertuples(index=False)
    rows = [_row("td", map(_rounded, row), sides) for row in shown]
    head = _row("th", frame.columns, sides)
    rest = len(frame) - _MOST_ROWS
    more = f"<p>Rows not shown: {rest:,}.</p>" if rest > 0 else ""
    return f"<table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>{more}"
