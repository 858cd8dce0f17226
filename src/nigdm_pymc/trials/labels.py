"""Labels that differ only by letter case or stray spaces."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ..errors import listing, notify
from .cells import is_text
from .columns import quoted

# In a column with such a name, "ab" and "AB" may be two people.
_IDENTIFIER = re.compile(
    r"subj|particip|pseudonym|worker|observer|initials|file|(?<![a-z])(p?id|pp|vp|sub|code)(?![a-z])",
    re.IGNORECASE,
)


def tidy_labels(
    frame: pd.DataFrame, response: str, case_matters: Collection[str]
) -> tuple[pd.DataFrame, list[str]]:
    """The table with one spelling for each label, and the columns where case may matter."""
    frame, stripped, apart = frame.copy(deep=False), [], []
    for name in frame.columns:
        column = frame[name]
        categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if not is_text(column.cat.categories.to_series() if categorical else column):
            continue
        codes, levels = (
            (column.cat.codes.to_numpy(), column.cat.categories)
            if categorical
            else pd.factorize(column)
        )
        given = pd.Series(levels, dtype="str")
        labels = given.str.strip()
        if (labels != given).any():
            stripped.append(name)
        usual = _usual_spelling(labels, np.bincount(codes[codes >= 0], minlength=len(labels)))
        if (differs := usual != labels).any():
            pairs = dict(zip(labels[differs], usual[differs], strict=True))
            shown = listing((f"{quoted([a])} and {quoted([b])}" for a, b in pairs.items()), 4)
            if name == response or not (name in case_matters or _may_be_codes(name, pairs)):
                notify(f"In '{name}', labels that differ only by case were merged: {shown}.")
                labels = usual
            else:
                apart.append(name)
                if name not in case_matters:
                    notify(
                        f"In '{name}', labels that differ only by case were kept apart, as they "
                        f"may be codes: {shown}. If they are the same, spell them alike."
                    )
        if (labels != given).any():
            merged, spellings = pd.factorize(labels.mask(labels == ""))
            tidy = pd.Categorical.from_codes(
                np.append(merged, -1)[codes], spellings, categorical and column.cat.ordered
            )
            frame[name] = tidy if categorical else tidy.astype("str")
    if stripped:
        notify(f"Spaces around the labels in {quoted(stripped)} were removed.")
    return frame, apart


def _usual_spelling(labels: pd.Series, counts: np.ndarray) -> pd.Series:
    """For each label, the most frequent of those that equal it but for case."""
    keys = labels.str.lower()
    if keys.is_unique:
        return labels
    totals = pd.Series(counts).groupby(labels).transform("sum")
    return labels.take(totals.groupby(keys).transform("idxmax").to_numpy()).set_axis(labels.index)


def _may_be_codes(name: str, pairs: dict[str, str]) -> bool:
    """Whether case could carry meaning, as in participants' codes, "a" and "A", or "aB3"."""
    return bool(_IDENTIFIER.search(name)) or any(
        len(label) == 1
        or any(letter.isdigit() for letter in label)
        or label not in (label.lower(), label.upper(), label.title(), label.capitalize())
        for pair in pairs.items()
        for label in pair
    )
