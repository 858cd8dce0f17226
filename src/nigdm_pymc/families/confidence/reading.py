"""From the argument `rating` to the levels of a column, or to the reason why it has none."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from ...support.arrays import Mask
from ...support.columns import find_column, matching, quoted
from ...support.errors import InputError, counted, listing, notify
from ...support.levels import label, label_key, levels_of
from ...trials.cell_values import is_blank, numbers
from ...trials.ratings import Level, Ratings
from ...trials.trials import Trials
from .parameters import MOST_RATINGS

_PLANNED = 4  # ratings, in a design that does not say
_APART = 3.0  # times the usual step, from which a level at an end is taken for a code
_WIDE = 1.5  # and from which a 0 may be one
_RARE = 0.01
_COMMON = 0.25
_TELLING = 0.97
_LEAST_TRIALS = 40  # with which ratings that never meet both responses are no chance


def _level(value: Any) -> Level:
    """A number if it reads as one."""
    key = label_key(label(value))
    if isinstance(key, str) or not np.isfinite(key):
        return label(value)
    return int(key) if key.is_integer() else key


def _naming(column: str, levels: list[Any]) -> str:
    """How to give the levels, in both forms."""
    flag = f"{column}={','.join(map(label, levels))}"
    return f'rating=("{column}", {levels!r}) (--rating "{flag}")'


def _first_row(column: pd.Series, *values: Level) -> Any:
    return next(row for row, x in column.dropna().items() if _level(x) in values)


def _named_levels(column: str, given: Any) -> tuple[Level, ...]:
    if isinstance(given, str) or not np.iterable(given):
        raise InputError(
            f"rating must be a column, or a column and a list of its levels, as in "
            f"{_naming(column, ['low', 'high'])}."
        )
    levels = tuple(map(_level, given))
    if len({label_key(x) for x in levels}) < len(levels):
        raise InputError(f"The levels of {column} are {quoted(levels)}. Name each only once.")
    return levels


def _refuse_too_many(column: str, levels: list[Level] | tuple[Level, ...]) -> None:
    if len(levels) <= MOST_RATINGS:
        return
    if any(isinstance(level, str) for level in levels):
        remedy = f"Join neighbouring ones, as with trials['{column}'].map({{...}})."
    else:
        remedy = (
            f"Cut the scale into bins, as with trials['{column}'] = pd.cut(trials['{column}'], 5, "
            "labels=False) + 1, or pd.qcut for bins of equal counts. In a spreadsheet, round it. "
            "If it runs from sure of one response to sure of the other, first fold it in two."
        )
    raise InputError(
        f"Column {column} has {len(levels):,} different ratings, and the limit is {MOST_RATINGS}. "
        f"{remedy}"
    )


def _refuse_words(column: pd.Series, levels: list[Level]) -> None:
    name = str(column.name)
    words = [level for level in levels if isinstance(level, str)]
    if words and len(levels) - len(words) > 1:
        raise InputError(
            f"Column {name} has {quoted(words, 4)} among its numbers, first in row "
            f"{_first_row(column, words[0])}. Correct it, or leave the cell empty if the trial "
            "has no rating."
        )
    _refuse_too_many(name, levels)
    if words:
        raise InputError(
            f"The ratings in {name} are {quoted(levels)}, which have no order. List them from the "
            f"least sure to the most, as in {_naming(name, levels)} with the order put right. An "
            "ordered pd.Categorical, or an ordered factor from R, will do too."
        )


def _stand_apart(levels: list[Any], first: int, last: int) -> bool:
    """Whether the levels before `first` and after `last` lie apart from those in between."""
    steps = np.diff(levels)
    least = _APART * steps[first:last].max()
    # A scale that goes below 0 is symmetric, so a lone negative value is no part of it.
    is_symmetric = levels[1] == 0 and levels[0] == -levels[last]
    is_negative = first == 1 and levels[0] < 0 <= levels[1] and not is_symmetric
    below = first == 0 or is_negative or steps[first - 1] >= least
    return bool(below and (last == len(steps) or steps[last] >= least))


def _likely_codes(levels: list[Any]) -> list[Any]:
    """Up to two levels at each end, as many as can be, as long as no fewer remain."""
    count = len(levels)
    ends = sorted(itertools.product(range(3), repeat=2), key=sum, reverse=True)
    for low, high in ends:
        if low == 2 and levels[1] >= 0:  # as on a scale of 50, 75, 90, 95 and 100
            continue
        if count - low - high >= max(low + high, 2) and _stand_apart(levels, low, count - high - 1):
            return levels[:low] + levels[count - high :]
    return []


def _check_codes(column: pd.Series, levels: list[Any]) -> None:
    """A missing rating is often written as −1, 0 or 99, and would pass for a level."""
    if len(levels) < 3:
        return
    name = str(column.name)
    if codes := _likely_codes(levels):
        others = listing(label(level) for level in levels if level not in codes)
        lie = "lies" if len(codes) == 1 else "lie"
        raise InputError(
            f"In column {name}, {listing(map(label, codes))} {lie} apart from the other ratings, "
            f"{others}, first in row {_first_row(column, *codes)}. If that means no rating, empty "
            f"those cells, as with trials['{name}'].replace({codes}, np.nan). Or say that all are "
            f"ratings, with {_naming(name, levels)}."
        )
    steps = np.diff(levels)
    zeros = (pd.to_numeric(column, errors="coerce") == 0).sum()
    if levels[0] == 0 and (zeros < _RARE * column.count() or steps[0] > _WIDE * steps[1:].max()):
        notify(
            f"In {counted(zeros, 'trial')} the rating is 0, which is taken for the lowest. If it "
            "means no rating, empty those cells."
        )


def _found_levels(column: pd.Series, fixed: int) -> tuple[Level, ...]:
    """`column` is empty where there was no response. `fixed` criteria need one level more."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return _named_levels(str(column.name), column.cat.categories)
    levels = [*{label_key(x): x for x in map(_level, levels_of(column))}.values()]
    if fixed and {*levels} <= {*range(1, fixed + 2)}:
        return tuple(range(1, fixed + 2))
    _refuse_words(column, levels)
    levels.sort()
    _check_codes(column, levels)
    return tuple(levels)


def _refuse_ratings_of_both_sides(ratings: Ratings, trials: Trials) -> None:
    """On a scale from "surely left" to "surely right", confidence is highest at both ends."""
    observed = trials.with_ratings(ratings).observed()
    is_rated = observed["rating"] > 0
    size = len(ratings.levels) + 1
    upper, lower = (
        np.bincount(observed["rating"][is_rated & (observed["response"] == code)], minlength=size)
        for code in (1, -1)
    )
    if is_rated.sum() < _LEAST_TRIALS or min(map(np.count_nonzero, (upper, lower))) < 2:
        return
    # The area under the ROC curve by which the rating tells the response.
    area = upper @ (lower.cumsum() - lower / 2) / (upper.sum() * lower.sum())
    # Rare responses may be errors, which a good judge does tell from the others.
    are_common = min(upper.sum(), lower.sum()) >= _COMMON * is_rated.sum()
    if max(area, 1 - area) >= (_TELLING if are_common else 1):
        raise InputError(
            f"Nearly every rating in {ratings.column} goes with only one response, so its scale "
            "seems to run from sure of the one to sure of the other. Fold it at its middle, so "
            f"that higher means surer for both, as with (trials['{ratings.column}'] - 3.5).abs() "
            "for 1 to 6."
        )


def with_blanks_emptied(trials: Trials, rating: Any) -> Trials:
    """Among numbers, "NA" and "none" mean no rating. Among labels, "none" may well be one."""
    found = matching(column_of(rating), list(trials.table.columns))
    if len(found) != 1:
        return trials
    column = trials.table[found[0]]
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return trials
    blank = is_blank(column)
    if np.isnan(numbers(column)[~blank]).any():
        blank = is_blank(column, keep=["none"])
    return trials.with_table(trials.table.assign(**{found[0]: column.mask(blank)}))


def column_of(rating: Any) -> str:
    is_pair = isinstance(rating, tuple | list) and len(rating) == 2
    if not isinstance(name := rating[0] if is_pair else rating, str):
        raise InputError(
            f"rating must name the column of ratings, not {rating!r}. It may also list their "
            f"levels, as in {_naming('confidence', ['low', 'high'])}."
        )
    return name


def _answered(trials: Trials) -> Mask:
    if trials.is_design:
        return np.ones(len(trials), dtype=bool)
    return trials.table["response"].to_numpy() != 0


def ratings_of(trials: Trials, rating: Any, fixed: int) -> Ratings:
    """`fixed` is the number of criteria that are given as a list, or 0."""
    table = trials.table
    name = column_of(rating)
    is_planned = trials.is_design and not matching(name, list(table.columns))
    if not is_planned:
        name = find_column(table, name, "rating")
    if name in trials.outcome_columns or name in trials.outcome.columns:
        raise InputError(
            f"The rating cannot be {name}, which holds the time or the response. If one key gave "
            "both the choice and the rating, make a column for each."
        )
    if not isinstance(rating, str):
        levels = _named_levels(name, rating[1])
    elif is_planned:
        levels = tuple(range(1, (fixed + 1 if fixed else _PLANNED) + 1))
        if not fixed:
            notify(
                f"The design has no column {name}, so the ratings are 1 to {_PLANNED}. For others, "
                f"give {_naming(name, [1, 2, 3])}."
            )
    else:
        levels = _found_levels(table[name].where(_answered(trials)), fixed)
    _refuse_too_many(name, levels)
    if len(levels) < 2:
        found = f"only the rating {label(levels[0])}" if levels else "no rating with a response"
        raise InputError(f"Column {name} has {found}. It needs two levels or more, or use Model.")
    if fixed and len(levels) != fixed + 1:
        raise InputError(
            f"criteria has {counted(fixed, 'number')}, for ratings of 1 to {fixed + 1}, but {name} "
            f"has the ratings {quoted(map(label, levels))}. Give {len(levels) - 1} criteria."
        )
    ratings = Ratings(name, levels)
    if not trials.is_design:
        _refuse_ratings_of_both_sides(ratings, trials)
    return ratings
