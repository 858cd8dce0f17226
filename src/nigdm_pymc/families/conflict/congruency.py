"""Which trials are congruent, neutral and incongruent."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ...support.arrays import Floats
from ...support.columns import find_column, folded, matching, quoted
from ...support.errors import InputError, choices, notify
from ...support.levels import label, labels_of, levels_of
from ...trials.trials import Trials

KINDS = {1: "congruent", 0: "neutral", -1: "incongruent"}
_AS_NUMBERS = {"1": 1, "0": 0, "-1": -1}
# How levels that are not congruent usually begin
_INCONGRUENT = ("inc", "ink", "mismatch", "non")
_NEUTRAL = ("neut",)


def _find_level(column: str, level: Any, levels: list[str]) -> str:
    found = matching(label(level), levels)
    if len(found) != 1:
        raise InputError(f"No trial has {column} = '{level}'. {choices(level, levels)}")
    return found[0]


def _require_named(column: str, neutral: str, levels: list[str]) -> None:
    if not matching(neutral, levels):
        raise InputError(
            f"No trial has {column} = '{neutral}', but some have no {column}: blanks and NA are "
            "read as missing. If those are the neutral trials, label them, as with 'neutral'."
        )


@dataclass(frozen=True)
class Congruency:
    """Without a `congruent` level, the column holds 1, 0 and −1. `found_in` sets `incongruent`."""

    column: str
    congruent: str | None = None
    neutral: str | None = None
    incongruent: str | None = None

    @classmethod
    def given(cls, congruency: Any, neutral: Any, incongruent: str | None = None) -> Self:
        """From the arguments `congruency` and `neutral` of `ConflictModel`."""
        if isinstance(congruency, str) and neutral is None:
            return cls(congruency)
        if not isinstance(congruency, tuple | list) or len(congruency) != 2:
            alone = ", or the name of a column of 1, 0 and -1"
            raise InputError(
                'congruency must be a column and its congruent level, such as ("Comp", "comp")'
                f"{alone if neutral is None else ', if you give neutral='}, not {congruency!r}. "
                "In a column that is named alone, 0 is neutral."
            )
        column, level = congruency
        return cls(column, label(level), None if neutral is None else label(neutral), incongruent)

    def record(self) -> dict[str, Any]:
        """The arguments from which `given` makes it again, for a saved fit."""
        named = self.column if self.congruent is None else (self.column, self.congruent)
        return {"congruency": named, "neutral": self.neutral, "incongruent": self.incongruent}

    @property
    def levels(self) -> dict[str, int]:
        """The pulse's sign for each level."""
        if self.congruent is None:
            return _AS_NUMBERS
        named = ((self.congruent, 1), (self.neutral, 0), (self.incongruent, -1))
        return {level: sign for level, sign in named if level is not None}

    def signs(self, trials: pd.DataFrame) -> Floats:
        """Each trial's sign: 1 if it is congruent, 0 if neutral and −1 if incongruent."""
        labels = pd.Series(labels_of(trials[self.column]), trials.index)
        signs = labels.map(self.levels)
        unknown = signs.isna().to_numpy()
        if unknown.any():
            row = int(np.argmax(unknown))
            raise InputError(
                f"Row {trials.index[row]} has the congruency {self.column} = '{labels.iloc[row]}', "
                f"which the model does not know. Use one of {quoted(self.levels)}."
            )
        return np.asarray(signs, dtype=float)

    def found_in(self, trials: Trials) -> Self:
        """With the column and its levels as those trials spell them."""
        table = trials.table
        column = find_column(table, self.column, "congruency")
        if column in trials.outcome_columns:
            raise InputError(f"congruency cannot be {column}, which is what the model predicts.")
        levels = [label(level) for level in levels_of(table[column])]
        if self.congruent is None:
            _check_numbers(column, levels)
            return replace(self, column=column)
        congruent = _find_level(column, self.congruent, levels)
        if self.neutral is not None and table[column].isna().any():
            _require_named(column, self.neutral, levels)
        neutral = None if self.neutral is None else _find_level(column, self.neutral, levels)
        if neutral == congruent:
            raise InputError(f"'{neutral}' cannot be both congruent and neutral.")
        others = [level for level in levels if level not in (congruent, neutral)]
        if len(others) > 1:
            labels = labels_of(table[column])
            rarest = pd.Series(labels).value_counts()[others].idxmin()
            raise InputError(
                f"Besides the congruent '{congruent}', the congruency column {column} may have one "
                f"level, which is incongruent, but it has {quoted(others)}. The rarest is "
                f"'{rarest}', first in row {table.index[labels == rarest][0]}. "
                "Name a neutral level with "
                "neutral= (--neutral), correct a misspelt one, or make a column of 1 (congruent), "
                "0 (neutral) and -1 (incongruent)."
            )
        _note_names(column, congruent, others, len(levels))
        incongruent = others[0] if others else None
        return type(self)(column, congruent, neutral, incongruent)


def _check_numbers(column: str, levels: list[str]) -> None:
    unknown = [level for level in levels if level not in _AS_NUMBERS]
    if unknown:
        raise InputError(
            f"The congruency column {column} has {quoted(unknown)}. Named alone, it must hold 1 "
            "(congruent), 0 (neutral) and -1 (incongruent). Or name its congruent level too, "
            f"as in congruency=('{column}', LEVEL) (--congruency {column}=LEVEL)."
        )
    if all(level == "0" for level in levels):
        raise InputError(f"Every trial is neutral, since {column} is always 0. Use Model instead.")
    if set(levels) == {"0", "1"}:
        raise InputError(
            f"The congruency column {column} has only 1 and 0, which may mean several things. Name "
            f"the congruent level, as in congruency=('{column}', 1) (--congruency {column}=1). If "
            "the other is neutral, and not incongruent, add neutral=0 (--neutral 0)."
        )


def _note_names(column: str, congruent: str, others: list[str], count: int) -> None:
    if count == 1:
        notify(
            f"Every trial has {column} = '{congruent}'. With nothing to compare them with, the "
            "pulse is hard to tell from the drift."
        )
    if folded(congruent).startswith(_INCONGRUENT + _NEUTRAL):
        notify(
            f"{column} = '{congruent}' is taken to be congruent, although its name suggests "
            "otherwise. congruency= must name the congruent level."
        )
    for level in others:
        if folded(level).startswith(_NEUTRAL):
            notify(
                f"{column} = '{level}' is taken to be incongruent. If it is neutral, give "
                f"neutral='{level}' (--neutral)."
            )
