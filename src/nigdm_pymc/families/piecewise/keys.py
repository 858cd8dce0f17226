"""The columns that name a trial, and so tie its stages to it and show where it is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...support.arrays import Indices, Mask
from ...support.columns import matching, quoted
from ...support.errors import InputError, listing
from ...support.levels import distinct_rows, label, label_key, labels_of
from .stages import Stages

SHOWN_ROWS = 5


def names_in(on: Any) -> list[str]:
    names = [on] if isinstance(on, str) else on or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise InputError(f"on must be a column's name or a list of names, not {on!r}.")
    return list(dict.fromkeys(names))


def require_names(on: Sequence[str], candidates: Sequence[str]) -> None:
    if not on:
        hint = f" Choose from: {quoted(candidates)}." if candidates else ""
        raise InputError(
            "Name the columns that tell which trial a stage belongs to, as in on=['id', 'trial'] "
            f"(--on id,trial).{hint}"
        )


def shared_names(one: pd.DataFrame, other: pd.DataFrame) -> list[str]:
    return [name for name in map(str, one) if matching(name, [*map(str, other)])]


def _codes(own: pd.Series, other: pd.Series) -> Indices:
    """Of both columns' values in turn. 1 and "01" are one, unless a table has them both."""
    codes, labels = pd.factorize(np.r_[labels_of(own), labels_of(other)])
    meanings = pd.factorize(pd.Series([*map(label_key, labels)], dtype=object))[0]
    parts = (np.unique(part) for part in np.split(codes, [len(own)]))
    are_distinct = all(len(np.unique(meanings[part])) == len(part) for part in parts)
    return meanings[codes] if are_distinct else codes


def joint_codes(own: pd.DataFrame, other: pd.DataFrame) -> tuple[Indices, Indices]:
    """A number for each row of two tables of keys, which is equal where the keys are.

    A row that lacks a key has a number of its own.
    """
    count = len(own) + len(other)
    columns = [_codes(own[x], other[y]) for x, y in zip(own, other, strict=True)]
    has_gap = np.r_[own.isna().any(axis=1), other.isna().any(axis=1)]
    codes = distinct_rows([*columns, np.where(has_gap, np.arange(count), -1)], count)[1]
    return codes[: len(own)], codes[len(own) :]


def rows_named(table: pd.DataFrame, which: Mask, on: Sequence[str]) -> str:
    """Where the user finds some rows of a table, with the keys of the first."""
    found = table[which]
    numbers = found.index.unique()
    rows = f"row{'s' if len(numbers) > 1 else ''} {listing(numbers, SHOWN_ROWS)}"
    keys = ", ".join(f"{name} {label(found[name].tolist()[0])}" for name in on)
    return f"{rows} ({'the first has ' if len(numbers) > 1 else ''}{keys})" if on else rows


class Places(NamedTuple):
    """What a message needs to say where a trial or a stage is."""

    trials: pd.DataFrame
    on: Sequence[str]
    source: str  # of the stages

    def of_trials(self, which: Mask) -> str:
        return rows_named(self.trials, which, self.on)

    def of_stages(self, stages: Stages, which: Mask) -> str:
        keys = self.trials[list(self.on)].iloc[stages.trial].set_axis(stages.rows.index)
        return f"{rows_named(keys, which, self.on)} of {self.source}"
