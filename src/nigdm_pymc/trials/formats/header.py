"""From a grid of text, as in a spreadsheet, to a table with named columns."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...support.columns import folded, matching, tidy_names
from ...support.errors import InputError, counted, listing, notify
from ..cell_values import NO_VALUE, with_decimal_points
from ..read_options import OptionNeeded, Options
from .table import NoTrials

HEAD_ROWS = 200  # how far down a header is looked for
_ROWS_BELOW = 20  # with which its width is compared
_NUMBER = re.compile(r"\s*[+-]?[0-9]*[.,]?[0-9]+(?:[eE][+-]?[0-9]+)?\s*")


def filled_width(row: Sequence[str]) -> int:
    """The length of a row without the empty cells at its end."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


class HeaderFit(NamedTuple):
    """How well a row would do as the header. Of two, the greater does better."""

    named: int  # how many of the needed columns it names
    is_as_wide: bool  # as most of the rows below it


def find_header(rows: Sequence[Sequence[str]], needed: Collection[str]) -> tuple[HeaderFit, int]:
    """How well the likeliest header fits, and its index.

    A header names the needed columns and is as wide as the rows below it. A title may do either.
    """
    wanted = {folded(name) for name in needed}
    widths = [(filled_width(row), len(row)) for row in rows]
    best = HeaderFit(0, False)
    best_filled = 0
    best_index = 0
    for index, row in enumerate(rows):
        named = len(wanted.intersection(map(folded, row)))
        filled = len([cell for cell in row if cell.strip()])
        if filled < 2 or named < best.named:
            continue
        if not row[0].strip():
            filled += 1  # an unnamed first column holds row numbers
        least, most = widths[index]
        below = widths[index + 1 : index + 1 + _ROWS_BELOW]
        overlaps = [low <= most and least <= high for low, high in below if low]
        fit = HeaderFit(named, is_as_wide=2 * sum(overlaps) > len(overlaps))
        is_far_fuller = not named and fit == best and filled > 2 * best_filled
        if fit > best or is_far_fuller:
            best = fit
            best_filled = filled
            best_index = index
    return best, best_index


def positions(width: int) -> list[str]:
    """The names of columns that have no header."""
    return [f"column_{number}" for number in range(1, width + 1)]


def require_header(
    header: Sequence[str], rows: Sequence[Sequence[str]], options: Options, source: str
) -> None:
    """Refuse a file whose first row is a trial, which would be lost as the header."""
    # pandas heads the columns of an array 0, 1, 2, …
    numerals = [str(number) for number in range(len(header) + 1)]
    counting = list(header) in (numerals[:-1], numerals[1:])
    if options.found_in(header) and (not _NUMBER.fullmatch(options.rt) or counting):
        return
    filled = [row for row in rows if filled_width(row) and not row[0].startswith("#")]
    if len(filled) < 2 or not any(map(_NUMBER.fullmatch, filled[0])):
        return
    if all(
        _NUMBER.fullmatch(cell) or folded(cell) in NO_VALUE
        for cell, below in zip(*filled[:2], strict=False)
        if _NUMBER.fullmatch(below)
    ):
        cells = zip(positions(len(filled[0])), filled[0], strict=True)
        shown = listing(f"{name} = {cell[:20]}" for name, cell in cells)
        raise OptionNeeded(
            f"{source} seems to have no header: its first row looks like a trial. Say so with "
            "header=False (--no-header), and name the columns by position in rt= (--rt) and "
            f"response= (--response). That row has {shown}."
        )


def report_title(rows: Sequence[Sequence[str]], source: str) -> None:
    if lines := sum(filled_width(row) > 0 for row in rows):
        notify(f"Skipped {counted(lines, 'row')} of text above the header of {source}.")


def report_skipped(rows: Collection[int], what: str, source: str) -> None:
    if len(rows):
        notify(f"Skipped {counted(len(rows), what)} in {source} (row {listing(rows, 3)}).")


def _refuse_repeats_in_columns(header: Sequence[str], source: str) -> None:
    for name, following in pairwise(header):
        if name.endswith("_raw") and not following:
            raise InputError(
                f"{source} is PsychoPy's summary, with a row for each condition and its repeats "
                f"in the unnamed columns after '{name}'. Give the .csv file with a row for each "
                "trial, which PsychoPy wrote beside it."
            )


def named_table(
    header: Sequence[str],
    body: pd.DataFrame,
    needed: Sequence[str],
    source: str,
    semicolons: bool = False,
) -> pd.DataFrame:
    """The rows under a header, without empty rows, repeated headers and empty unnamed columns."""
    filled = np.zeros(body.shape, dtype=bool)
    repeated = np.ones(len(body), dtype=bool)
    for index, name in enumerate(header):
        text = body[index].str.strip()
        filled[:, index] = text != ""
        repeated &= (text.str.lstrip("\ufeff") == name.strip()).to_numpy()
    used = filled.any(axis=1)
    if not (used & ~repeated).any():
        raise NoTrials(f"{source}: no rows follow its header")
    gaps = ~used & (body.index < body.index[used][-1])
    report_skipped(body.index[gaps], "empty row", source)
    report_skipped(body.index[repeated], "repeated header", source)
    kept = [index for index, name in enumerate(header) if name.strip() or filled[:, index].any()]
    _refuse_repeats_in_columns([header[index].strip() for index in kept], source)
    table = body.loc[used & ~repeated, kept]
    table = table.set_axis(tidy_names([header[index] for index in kept], needed, source), axis=1)
    # Where the times have decimal points, "1,2" in another column is a pair and not a number.
    times = matching(needed[0], list(table.columns))
    if times and not semicolons and table[times[0]].str.contains(r"[0-9]\.[0-9]").any():
        return table
    return with_decimal_points(table, semicolons, source)
