"""Which columns of a table say what was on offer and what it paid."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..likelihood.task import Task
from ..support.arrays import Floats, Indices
from ..support.columns import find_column, matching, quoted
from ..support.errors import InputError, choices
from ..support.levels import label, labels_of
from ..trials.cell_values import is_blank, numbers

_FEEDBACK = ("chosen", "all", "both")


def numbers_in(table: pd.DataFrame, name: str, what: str) -> Floats:
    """With NaN for an empty cell."""
    values = numbers(table[name])
    bad = ~np.isfinite(values) & ~is_blank(table[name])
    if bad.any():
        raise InputError(
            f"Column {name} must hold {what}, but row {table.index[bad][0]} has "
            f"'{table[name][bad].iloc[0]}'. Write it as a plain number."
        )
    return values


def choices_in(response: Any, task: Task) -> Indices:
    """The codes of the responses, where a no-go is a choice as any other."""
    codes = np.asarray(response).astype(np.intp)
    return np.where(codes == 0, task.no_go or 0, codes)


@dataclass(frozen=True)
class Bandit:
    """`options` and `rewards` follow the order of the responses' codes.

    A rule gets the rewards measured from `reward_centre`, in units of `reward_scale`.
    """

    subject: str | None
    blocks: tuple[str, ...]
    trial: str
    context: str | None
    options: tuple[str, ...]
    rewards: tuple[str, ...]
    sees_all: bool  # the rewards of the options that were not chosen are shown too
    reward_centre: float = 0.0
    reward_scale: float = 1.0

    @property
    def runs(self) -> list[str]:
        """The columns whose values tell one sequence from another."""
        return [*dict.fromkeys(filter(None, (self.subject, *self.blocks)))]

    @property
    def places(self) -> list[str]:
        """The columns without which a trial has no place in the learning."""
        return [*self.runs, self.trial, *filter(None, [self.context]), *self.options]

    @property
    def columns(self) -> list[str]:
        return [*dict.fromkeys([*self.places, *self.rewards])]

    def found_in(self, table: pd.DataFrame) -> Self:
        """The same, with each column named as the table names it."""
        return dataclasses.replace(
            self,
            subject=self.subject and find_column(table, self.subject, "subject"),
            blocks=tuple(find_column(table, name, "block") for name in self.blocks),
            trial=find_column(table, self.trial, "trial"),
            context=self.context and find_column(table, self.context, "context"),
            options=tuple(find_column(table, name, "option") for name in self.options),
            rewards=tuple(find_column(table, name, "reward") for name in self.rewards),
        )

    def where(self, table: pd.DataFrame, index: int | np.integer) -> str:
        cells = (f"{name} {label(table[name].iloc[index])}" for name in [*self.runs, self.trial])
        return f"row {table.index[int(index)]} ({', '.join(cells)})"

    def trial_numbers(self, table: pd.DataFrame) -> Floats:
        return numbers_in(table, self.trial, "trial numbers")

    def offered(self, table: pd.DataFrame, task: Task) -> np.ndarray:
        """By trial and response, the name of the option."""
        if self.options:
            return np.column_stack([labels_of(table[name]) for name in self.options])
        return np.tile(np.array(task.labels, dtype=object), (len(table), 1))

    def paid(self, table: pd.DataFrame, task: Task) -> Floats:
        """By trial and response, the reward in its own units, or NaN if the table has none."""
        codes = task.responses.codes
        if not self.rewards:
            return np.full((len(table), len(codes)), np.nan)
        paid = np.column_stack([numbers_in(table, name, "rewards") for name in self.rewards])
        if len(self.rewards) > 1:
            return paid
        chosen = choices_in(table.get("response", np.zeros(len(table))), task)[:, None] == codes
        return np.where(chosen, paid, np.nan)

    def seen(self, paid: Floats, choice: Indices, task: Task) -> Floats:
        """With NaN for the rewards that the learner did not see."""
        is_chosen = choice[:, None] == task.responses.codes
        return paid if self.sees_all else np.where(is_chosen, paid, np.nan)

    def standard(self, rewards: Floats) -> Floats:
        return (rewards - self.reward_centre) / self.reward_scale


def _columns(name: str, given: Any, counts: Sequence[int], wanted: str) -> tuple[str, ...]:
    if given is None and 0 in counts:
        return ()
    names = tuple(given) if isinstance(given, tuple | list) else (given,)
    are_names = all(isinstance(x, str) and x for x in names)
    if not are_names or len(names) not in counts or len(set(names)) < len(names):
        raise InputError(f"{name} must name {wanted}, not {given!r}.")
    return names


def _by_response(name: str, given: Any, labels: Sequence[str]) -> Any:
    """A dict that is keyed by response, as a list."""
    if not isinstance(given, Mapping):
        return given
    found = {x: column for key, column in given.items() for x in matching(label(key), labels)}
    if not len(found) == len(given) == len(labels):
        raise InputError(
            f"{name} must have a key for each response, {quoted(labels)}, but has {quoted(given)}."
        )
    return [found[x] for x in labels]


def make_bandit(given: Mapping[str, Any], labels: Sequence[str]) -> Bandit:
    """From the arguments of `Learning` and `subject`, for responses with those labels."""
    count = len(labels)
    each = f"{count} different columns, for the responses {quoted(labels)} in that order"
    options = _by_response("options", given.get("options"), labels)
    rewards = _by_response("rewards", given.get("rewards"), labels)
    options = _columns("options", options, (0, count), each)
    rewards = _columns(
        "rewards", rewards, (0, 1, count), f"one column, the chosen option's, or {each}"
    )
    feedback = given.get("feedback")
    if feedback is not None and feedback not in _FEEDBACK:
        raise InputError(f"feedback cannot be {feedback!r}. {choices(feedback, _FEEDBACK)}")
    if feedback in ("all", "both") and len(rewards) < count:
        raise InputError(f"With feedback='{feedback}', rewards must name {each}.")
    context = _columns("context", given.get("context"), (0, 1), "one column")
    return Bandit(
        subject=given.get("subject"),
        blocks=_columns("block", given.get("block"), range(10), "a column, or several"),
        trial=_columns("trial", given["trial"], (1,), "the column that orders the trials")[0],
        context=next(iter(context), None),
        options=options,
        rewards=rewards,
        sees_all=len(rewards) > 1 and feedback != "chosen",
    )
