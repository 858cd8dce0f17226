"""Labels that mean the same, though they differ in case, spaces or the form of their letters."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ..support.columns import quoted
from ..support.errors import listing, notify
from ..support.levels import Key
from .cell_values import is_text

_PLAIN_CODINGS = ({0.0, 1.0}, {-1.0, 1.0})
# In a column with such a name, "ab" and "AB" may be two people.
_IDENTIFIER = re.compile(
    r"subj|particip|pseudonym|worker|observer|initials|file|(?<![a-z])(p?id|pp|vp|sub|code)(?![a-z])",
    re.IGNORECASE,
)


def is_plain(keys: set[Key]) -> bool:
    """Whether these are of a coding that needs no labels."""
    return any(keys <= coding for coding in _PLAIN_CODINGS)


def tidy_labels(
    frame: pd.DataFrame,
    response: str,
    case_matters: Collection[str],
    exact: bool,
    untouched: Collection[str],
) -> tuple[pd.DataFrame, list[str]]:
    """The table with one spelling for each label, and the columns where case may matter."""
    frame = frame.copy(deep=False)
    stripped = []
    composed = []
    apart = []
    for name in frame.columns.difference(list(untouched), sort=False):
        column = frame[name]
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if not is_text(column.cat.categories.to_series() if categorical else column):
            continue
        if categorical:
            codes = column.cat.codes.to_numpy()
            levels = column.cat.categories
        else:
            codes, levels = pd.factorize(column)
        given = pd.Series(levels, dtype="str")
        bare = given.str.strip()
        # A cell of spaces is an empty cell, and not a label that has changed.
        if ((bare != given) & (bare != "")).any():
            stripped.append(name)
        labels = _one_form(bare)
        if (labels != bare).any():
            composed.append(name)
        usual = _usual_spelling(labels, np.bincount(codes[codes >= 0], minlength=len(labels)))
        differs = usual != labels
        if differs.any():
            pairs = dict(zip(labels[differs], usual[differs], strict=True))
            settled = exact or (name != response and name in case_matters)
            if not settled and _merges(name, pairs, is_response=name == response):
                labels = usual
            else:
                apart.append(name)
        if (labels != given).any():
            merged, spellings = pd.factorize(labels.mask(labels == ""))
            tidy = pd.Categorical.from_codes(
                np.append(merged, -1)[codes], spellings, categorical and column.cat.ordered
            )
            frame[name] = tidy if categorical else tidy.astype("str")
    if stripped:
        notify(f"Spaces around the labels in {quoted(stripped)} were removed.")
    if composed:
        notify(
            f"Labels in {quoted(composed)} were brought to one Unicode form (NFC), so that those "
            "that look the same are the same."
        )
    return frame, apart


def _one_form(labels: pd.Series) -> pd.Series:
    """Accents composed, and without invisible characters where another label lacks only them."""
    if labels.str.isascii().all():
        return labels
    labels = labels.str.normalize("NFC")
    plain = labels.str.replace("[\u200b\ufeff]", "", regex=True).str.replace("\xa0", " ")
    return plain.where(plain.isin(labels), labels)


def _merges(name: str, pairs: dict[str, str], is_response: bool) -> bool:
    """Whether labels that differ by case are taken for one. A notice says which was done."""
    shown = listing((f"{quoted([rare])} and {quoted([usual])}" for rare, usual in pairs.items()), 4)
    if is_response or not _may_be_codes(name, pairs):
        notify(
            f"In '{name}', labels that differ only by case were merged: {shown}. If they are "
            "different, keep them apart with read_trials(..., exact_labels=True) (--exact-labels)."
        )
        return True
    notify(
        f"In '{name}', labels that differ only by case were kept apart, as they may be codes: "
        f"{shown}. If they are the same, spell them alike."
    )
    return False


def _usual_spelling(labels: pd.Series, counts: np.ndarray) -> pd.Series:
    """For each label, the most frequent of those that equal it but for case."""
    keys = labels.str.lower()
    if keys.is_unique:
        return labels
    totals = pd.Series(counts).groupby(labels).transform("sum")
    return labels.take(totals.groupby(keys).transform("idxmax").to_numpy()).set_axis(labels.index)


def _may_be_codes(name: str, pairs: dict[str, str]) -> bool:
    """Whether case could carry meaning, as in participants' codes, "a" and "A", or "aB3"."""
    return bool(_IDENTIFIER.search(name)) or any(map(_is_no_word, [*pairs, *pairs.values()]))


def _is_no_word(label: str) -> bool:
    is_cased_as_one = label in (label.lower(), label.upper(), label.title(), label.capitalize())
    return len(label) == 1 or any(map(str.isdigit, label)) or not is_cased_as_one
