"""A table of scores, matched to a fit's subjects by their labels."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..support import limits
from ..support.columns import find_column, folded, matching, quoted
from ..support.errors import InputError, choices, counted, listing, notify
from ..support.levels import labels_of
from ..support.limits import require_within

LEAST_SUBJECTS = 5
_FAR_OUT = 5  # interquartile ranges beyond a quartile
_NAMED = 40  # subjects in a notice

type SubjectKey = tuple[str, ...]


def _with_ids(scores: Any, on: Any, subjects: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    if isinstance(scores, pd.Series):
        scores = scores.to_frame("score" if scores.name is None else scores.name)
    if not isinstance(scores, pd.DataFrame):
        raise InputError(
            "scores must be a DataFrame with a row for each subject, such as pandas.read_csv "
            f"gives, not this {type(scores).__name__}."
        )
    if on is None:
        on = subjects
    names = [on] if isinstance(on, str) else list(on)
    if len(names) != len(subjects):
        raise InputError(f"on must name the columns of scores that match {listing(subjects)}.")
    table = scores.rename(columns=str)
    if not table.columns.is_unique:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"scores has two columns named '{twice}'. Rename or remove one.")
    for level in table.index.names:
        if isinstance(level, str) and level not in table:
            table.insert(0, level, table.index.get_level_values(level))
    for name in names:
        if not matching(name, list(table.columns)):
            raise InputError(
                f"scores has no column '{name}'. Subjects are matched by their labels and never by "
                f"their order, so name the column of those with on=. {choices(name, table.columns)}"
            )
    return table.reset_index(drop=True), [find_column(table, name, "on") for name in names]


def _keys(table: pd.DataFrame) -> list[SubjectKey]:
    return list(zip(*(labels_of(table[name]) for name in table), strict=True))


def _loosely(key: SubjectKey) -> SubjectKey:
    """Without what a spreadsheet changes: case, spaces, and the zeros around a whole number."""
    return tuple(re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", folded(part)) for part in key)


def _rows(fitted: list[SubjectKey], given: list[SubjectKey]) -> list[int]:
    """Each fitted subject's row among the given, or −1."""
    indices = {key: k for k, key in enumerate(given)}
    exact = {*fitted}
    rows = [indices.get(key, -1) for key in fitted]
    spare = dict[SubjectKey, list[int]]()
    for k, key in enumerate(given):
        if key not in exact:
            spare.setdefault(_loosely(key), []).append(k)
    unmatched = {k: _loosely(fitted[k]) for k, row in enumerate(rows) if row < 0}
    alike = []
    counts = Counter(unmatched.values())
    for k, key in unmatched.items():
        if counts[key] == len(spare.get(key, ())) == 1:
            rows[k] = spare[key][0]
            alike.append(f"'{':'.join(given[rows[k]])}' as '{':'.join(fitted[k])}'")
    if alike:
        notify(f"Some labels in scores are written differently. Took {listing(alike, 3)}.")
    return rows


def _named(keys: Sequence[SubjectKey], most: int = _NAMED) -> str:
    return listing(map(":".join, keys), most)


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    numeric = [name for name in table if pd.api.types.is_numeric_dtype(table[name])]
    if others := [name for name in table if name not in numeric]:
        notify(f"Left out the text in scores: {quoted(others)}.")
    for name in others:
        texts = table[name].dropna().astype(str)
        strays = texts[pd.to_numeric(texts, errors="coerce").isna()]
        if len(strays) <= len(texts) / 2:
            cause = f"{quoted(strays.unique(), 3)} among its" if len(strays) else "text for"
            notify(
                f"{name} has {cause} numbers. To use it, convert it with "
                f"pandas.to_numeric(scores['{name}'], errors='coerce')."
            )
    if not len(numeric):
        raise InputError(
            "scores needs a column of numbers besides the subjects' labels, and has none."
        )
    require_within(limits.SCORES, len(numeric), "scores has", "Give fewer at a time.")
    return pd.DataFrame({x: table[x].to_numpy(float, na_value=np.nan) for x in numeric})


def _note_far_out(column: pd.Series, fitted: list[SubjectKey]) -> None:
    low, high = column.quantile([0.25, 0.75])
    reach = _FAR_OUT * (high - low)
    far = np.flatnonzero((column < low - reach) | (column > high + reach))
    if reach > 0 and len(far):
        cases = listing(f"{column.iloc[k]:g} for {':'.join(fitted[k])}" for k in far)
        notify(
            f"{column.name} is {cases}, which is far from the other subjects, and can decide the "
            "correlation. If that is a code for a missing value, replace it with NaN."
        )


def matched_scores(scores: Any, on: Any, who: pd.DataFrame) -> pd.DataFrame:
    """The scores in the order of `who`, the fit's subjects, with NaN where there is none."""
    table, ids = _with_ids(scores, on, list(who.columns))
    table = table.dropna(how="all")
    nameless = table[ids].isna().any(axis=1)
    if nameless.any():
        notify(f"Left out {counted(nameless.sum(), 'row')} of scores with no {listing(ids)}.")
    table = table[~nameless]
    fitted = _keys(who)
    given = _keys(table[ids])
    if twice := [key for key, count in Counter(given).items() if count > 1]:
        raise InputError(
            f"scores has more than one row for {listing(ids)} {_named(twice, 12)}. Keep one row "
            "for each subject."
        )
    rows = _rows(fitted, given)
    if len(fitted) < LEAST_SUBJECTS:
        raise InputError(
            f"A correlation needs at least {LEAST_SUBJECTS} subjects. The fit has {len(fitted)}."
        )
    count = sum(row >= 0 for row in rows)
    if count < LEAST_SUBJECTS:
        raise InputError(
            f"A correlation needs at least {LEAST_SUBJECTS} subjects, and the fit and scores have "
            f"{count} in common. The fit has {_named(fitted, 5)}, and scores has "
            f"{_named(given, 5) or 'none'}. Check on=, and how the labels are written."
        )
    if lacking := [key for key, row in zip(fitted, rows, strict=True) if row < 0]:
        notify(
            f"Left out {counted(len(lacking), 'subject')} with no row in scores: {_named(lacking)}."
        )
    if unfitted := [given[k] for k in np.setdiff1d(np.arange(len(given)), rows)]:
        notify(
            f"Left out {counted(len(unfitted), 'subject')} of scores with no trials in the fit: "
            f"{_named(unfitted)}."
        )
    result = _numbers(table.drop(columns=ids)).reindex(rows)
    has_row = np.array(rows) >= 0
    for name, column in result.items():
        if np.isinf(column).any():
            subject = ":".join(fitted[int(np.argmax(np.isinf(column)))])
            raise InputError(f"{name} is infinite for subject {subject}. Correct it, or clear it.")
        if gaps := [fitted[k] for k in np.flatnonzero(column.isna() & has_row)]:
            notify(f"{name} has no value for {counted(len(gaps), 'subject')}: {_named(gaps)}.")
        _note_far_out(column, fitted)
    return result.reset_index(drop=True)
