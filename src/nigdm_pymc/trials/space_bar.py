"""The space bar as a response. jsPsych records it as " ", which elsewhere is an empty cell."""

import pandas as pd

from ..errors import InputError, counted, notify
from .cells import as_text, is_blank, numbers, with_columns
from .columns import names_keys
from .labels import SPACE_BAR, label_key
from .options import Options


def with_space_bar(frame: pd.DataFrame, rt: str, response: str, options: Options) -> pd.DataFrame:
    """The table with "space" for " " in its columns of keys, if the user named that response."""
    if SPACE_BAR not in map(label_key, options.named):
        _report_unnamed(frame[response], frame[rt], options)
        return frame
    names = [name for name in frame.columns if name == response or names_keys(name)]
    spaced = [name for name in names if _is_space(frame[name]).any()]
    return with_columns(
        frame, {name: as_text(frame[name]).replace(" ", SPACE_BAR) for name in spaced}
    )


def _is_space(column: pd.Series) -> pd.Series:
    return column.isin([" "] if column.dtype.kind in "OU" else [])


def _report_unnamed(answers: pd.Series, times: pd.Series, options: Options) -> None:
    """A space that has a time is probably a key. SPSS also writes one for a missing value."""
    if not (spaces := _is_space(answers)).any():
        return
    if not (count := int((numbers(times[spaces]) > 0).sum())):
        return
    found = f"'{answers.name}' holds a single space in {counted(count, 'trial')} with a time"
    if is_blank(answers).all():
        raise InputError(
            f'{found}, and no other response. If that is the space bar, say so with upper=" " '
            "(--upper space)."
        )
    if options.choices:
        notify(
            f'{found}, which counts as no response. If it is the space bar, add " " to choices= '
            "(--choices space)."
        )
    elif len(options.named) < 2:
        side = "upper" if options.upper is None else "lower"
        notify(
            f"{found}, which counts as no response. If it is the space bar, say so with "
            f'{side}=" " (--{side} space).'
        )
