"""`Learning`: a rule and the columns of its task, as the user writes them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ..support import limits
from ..support.errors import InputError, choices
from ..support.limits import require_within

_EXAMPLE = {"start": "{'Q': 0.5}", "update": "{'Q': 'Q + speed * seen * (reward - Q)'}"}


@dataclass(frozen=True, kw_only=True)
class Learning:
    """A learning rule, for `learning=` of `Model`, `RaceModel` or `ConflictModel`.

    Each option has its own value of each variable. The model's formulas may use the values before
    the trial. For a variable `Q` they are `Q_upper` and `Q_lower` with two boundaries. In a race
    they are `Q`, the accumulator's own, and `Q_others`, the mean of the other options on offer.

    Parameters
    ----------
    start
        Each variable's value before learning: a number, or a parameter in the model's `define`.
    update
        Each variable's new value. After a trial, all are computed from the old values, for every
        option of the block. An update may name the variables, defined parameters, columns, and:

        - `shown`, `chosen`, `seen`: 1 if this option was on offer, was chosen, or had its reward
          shown, and else 0.
        - `reward`, `received`: this option's reward and the chosen option's, or 0 if not shown.
        - `any_seen`: 1 if the trial showed any reward.
        - `match`: 1 for the option of the correct response, if the model has `stimulus=`.
        - `response`, `rt`: the response's code and its time, or 0 if there was none.
    trial
        The column of numbers that puts a block's trials in order.
    block
        A column, or several. Learning begins afresh in each block of each of the model's subjects.
    context
        A column, such as the stimulus, in each level of which the options are learnt apart.
    options
        For each response, the column that names its option. By default the responses themselves
        are the options. Give a dict keyed by response, or a list that has the upper response first
        or follows a race's `choices`.
    rewards
        The column of the chosen option's reward, or a column for each response as in `options`,
        or nothing. An empty cell means that no reward was shown. Rewards keep their own units.
    feedback
        "chosen" says that, of several columns of rewards, only the chosen option's was seen.
    """

    start: Mapping[str, float | str]
    update: Mapping[str, str]
    trial: str = ""
    block: str | Sequence[str] | None = None
    context: str | None = None
    options: Sequence[str] | Mapping[Any, str] | None = None
    rewards: str | Sequence[str] | Mapping[Any, str] | None = None
    feedback: str | None = None

    def __post_init__(self) -> None:
        for name, example in _EXAMPLE.items():
            given = getattr(self, name)
            if not isinstance(given, Mapping) or not given:
                raise InputError(
                    f"{name} must be a dict with an entry for each variable, such as {example}, "
                    f"not {given!r}."
                )
        if not self.trial:
            raise InputError(
                "Learning needs trial=, the column of numbers that puts a block's trials in order. "
                "If the rows are in order, make one with trials['trial'] = range(len(trials))."
            )
        require_within(limits.VARIABLES, len(self.update), "The rule has", "Use fewer.")
        _require_same_variables(self.start, self.update)
        # A model keeps this object, so it must not change with the caller's dicts and lists.
        start = {name: _start(name, self.start[name]) for name in self.update}
        object.__setattr__(self, "start", start)
        object.__setattr__(self, "update", {n: _update(n, x) for n, x in self.update.items()})
        for name in ("block", "options", "rewards"):
            if isinstance(given := getattr(self, name), Mapping):
                object.__setattr__(self, name, dict(given))
            elif isinstance(given, list):
                object.__setattr__(self, name, tuple(given))

    def record(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


def _require_same_variables(start: Mapping[str, Any], update: Mapping[str, Any]) -> None:
    for name in (*update, *start):
        if not (isinstance(name, str) and name.isidentifier()):
            raise InputError(
                f"A rule cannot have the variable {name!r}. Use letters, digits and _, with a "
                "letter first."
            )
        if name not in start:
            raise InputError(f"update has {name}, but start does not. {choices(name, start)}")
        if name not in update:
            raise InputError(
                f"start has {name}, but update does not. Give it an update, or move it to the "
                "model's define if it never changes."
            )


def _start(name: str, value: Any) -> float | str:
    if isinstance(value, str) and value.strip() == "1":
        raise InputError(
            f"The start of {name} is the text '1'. To estimate it, name a defined parameter, as in "
            f"start={{'{name}': 'first'}} with define={{'first': '1'}}. To fix it, give the number."
        )
    if isinstance(value, str):
        return value
    if not isinstance(value, int | float | np.number) or not math.isfinite(value):
        raise InputError(
            f"The start of {name} must be a finite number or a defined parameter, not {value!r}."
        )
    return float(value)


def _update(name: str, text: Any) -> str:
    if not isinstance(text, str):
        raise InputError(
            f"The update of {name} must be a formula in quotation marks, such as "
            f"'{name} + speed * seen * (reward - {name})', not {text!r}."
        )
    if re.match(rf"\s*{name}\s*(\+=|-=|<-|=(?!=))", text):
        raise InputError(
            f"The update of {name}, '{text}', assigns a value. Write only the new value, as in "
            f"'{name} + speed * seen * (reward - {name})'."
        )
    if re.search(r"\bif\b.*\belse\b", text):
        raise InputError(
            f"The update of {name} cannot contain 'if'. Choose with where(test, yes, no)."
        )
    if re.search(rf"\b{name}\[", text):
        raise InputError(
            f"The update of {name} takes no index, since it is computed for each option. To change "
            f"only the chosen one, write '{name} + chosen * (...)'."
        )
    return text
