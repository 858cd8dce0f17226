"""Keys as programs record them: all the presses of a trial as a list, and the space bar as " "."""

import pandas as pd

from ..support.columns import free_name, names_keys, quoted
from ..support.errors import counted, notify
from ..support.levels import SPACE_BAR, label_key
from .cell_values import NO_VALUE, PUNCTUATION_KEYS, as_text, is_blank, numbers, with_columns
from .read_options import OptionNeeded, Options

# The first item of ['j', 'f'], [0.5,1.9], [0.5 1.9] or [np.float64(0.5)]
_FIRST = r"""^\[\s*(?:np\.\w+\()?u?(?:'([^']*)'|"([^"]*)"|([^\s,)\]]*)).*\]$"""
_MOST_PRESSES = 3  # on a usual trial. Longer lists are samples, such as those of a mouse.


def first_presses(frame: pd.DataFrame, rt: str, response: str | None) -> dict[str, pd.Series]:
    """The first item of each list, if the times are lists, as when PsychoPy stores all keys."""
    if frame[rt].dtype.kind != "O":
        return {}
    times = as_text(frame[rt])
    presses = times[times.str.startswith("[")].str.count(r"[^\s,\[\]]+")
    if not presses.any() or presses[presses > 0].median() > _MOST_PRESSES:
        return {}
    columns = {}
    several = (presses > 1).sum()
    for name in filter(None, (rt, response)):
        text = as_text(frame[name])
        is_list = text.str.fullmatch(r"\[.*\]")
        if is_list.any():
            columns[name] = text.mask(is_list, text.str.replace(_FIRST, r"\1\2\3", regex=True))
    whole = {}
    notice = f"The first press is used of the lists in {quoted(columns)}."
    if several:
        for name in columns:
            whole[free_name(f"{name}_original", list(frame.columns))] = as_text(frame[name])
        notice += (
            f" There are several in {counted(several, 'trial')}, so the lists are kept as "
            f"{quoted(whole)}. Any column of accuracy must judge the first press too."
        )
    notify(notice)
    return columns | whole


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


def require_second_response(answers: pd.Series, times: pd.Series, options: Options) -> None:
    """Refuse to take a word such as NA for no response, if it seems to be one of the two."""
    if answers.dtype.kind != "O" or len(options.named) != 1 or options.unanswered is not None:
        return
    seconds = pd.Series(numbers(times), times.index)
    text = as_text(answers)
    timed = text[seconds > 0].dropna()
    named = label_key(options.named[0])
    words = [word for word in timed.unique() if word.strip() and label_key(word) != named]
    if len(words) != 1 or label_key(words[0]) not in NO_VALUE.difference(PUNCTUATION_KEYS):
        return
    own = seconds[text == words[0]]
    if own.nunique() > 2 and own.median() < seconds[text != words[0]].quantile(0.9):  # no timeouts
        side = "lower" if options.upper else "upper"
        raise OptionNeeded(
            f"'{words[0]}' in '{answers.name}' has ordinary times, on {own.count():,} trials. "
            f'If it is the other response, say so with {side}="{words[0]}" (--{side}). If it means '
            f"that none came, use {options.unanswered_at(answers.name, words)}."
        )


def _is_space(column: pd.Series) -> pd.Series:
    return column.isin([" "] if column.dtype.kind in "OU" else [])


def _report_unnamed(answers: pd.Series, times: pd.Series, options: Options) -> None:
    """A space that has a time is probably a key. SPSS also writes one for a missing value."""
    count = (numbers(times[_is_space(answers)]) > 0).sum()
    if not count:
        return
    found = f"'{answers.name}' holds a single space in {counted(count, 'trial')} with a time"
    if is_blank(answers).all():
        raise OptionNeeded(
            f'{found}, and no other response. If that is the space bar, say so with upper=" " '
            "(--upper space)."
        )
    if options.choices:
        notify(
            f'{found}, which counts as no response. If it is the space bar, add " " to choices= '
            "(--choices space)."
        )
    elif options.unnamed_boundaries:
        side = "lower" if options.upper else "upper"
        notify(
            f"{found}, which counts as no response. If it is the space bar, say so with "
            f'{side}=" " (--{side} space).'
        )
