"""Which columns of a table say what was shown and what it paid, and the checks on them."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ...support.arrays import Floats
from ...support.columns import find_column
from ...support.errors import InputError, choices, counted, notify
from ...support.levels import label, labels_of
from ...trials.cell_values import is_blank, numbers
from ...trials.trials import Trials
from .sequences import seen_rewards

SIDES = ("upper", "lower")
PAID = ["reward_upper", "reward_lower"]
_FEEDBACK = ("chosen", "both")


def _numbers(table: pd.DataFrame, name: str, what: str) -> Floats:
    values = numbers(table[name])
    bad = ~np.isfinite(values) & ~is_blank(table[name])
    if bad.any():
        raise InputError(
            f"Column {name} must hold {what}, but row {table.index[bad][0]} has "
            f"'{table[name][bad].iloc[0]}'. Write it as a plain number."
        )
    return values


@dataclass(frozen=True)
class Bandit:
    """Learners measure rewards from `reward_centre`, in units of `reward_scale`."""

    subject: str | None
    block: str | None
    trial: str
    options: tuple[str, ...] | None
    rewards: tuple[str, ...]
    feedback: str
    reward_centre: Any  # a number, or None until `scaled` takes it from the rewards
    reward_scale: Any

    @property
    def runs(self) -> list[str]:
        """The columns whose values tell one sequence from another."""
        return [name for name in (self.subject, self.block) if name]

    def found_in(self, table: pd.DataFrame) -> Self:
        """The same, with each column named as the table names it."""
        names: dict[str, Any] = {}
        for role in ("subject", "block", "trial"):
            column = getattr(self, role)
            if column is not None:
                names[role] = find_column(table, column, role)
        if self.options is not None:
            names["options"] = tuple(find_column(table, name, "option") for name in self.options)
        names["rewards"] = tuple(find_column(table, name, "reward") for name in self.rewards)
        return dataclasses.replace(self, **names)

    def records(self, table: pd.DataFrame) -> pd.DataFrame:
        """The table under fixed names. A reward that the table does not give is NaN."""
        named = {"subject": self.subject, "block": self.block}
        named |= dict(zip(SIDES, self.options or (None, None), strict=True))
        labels = {key: labels_of(table[name]) if name else key for key, name in named.items()}
        response = table["response"].to_numpy() if "response" in table else np.zeros(len(table))
        paid = np.column_stack([_numbers(table, name, "rewards") for name in self.rewards])
        if len(self.rewards) == 1:
            paid = seen_rewards(paid, response, "chosen")
        columns = {"trial": _numbers(table, self.trial, "trial numbers"), "response": response}
        return pd.DataFrame(labels | columns | dict(zip(PAID, paid.T, strict=True)), table.index)

    def _where(self, table: pd.DataFrame, index: int | np.integer) -> str:
        cells = (f"{name} {label(table[name].iloc[index])}" for name in [*self.runs, self.trial])
        return f"row {table.index[int(index)]} ({', '.join(cells)})"

    def check(self, trials: Trials) -> None:
        """Refuse a table from which the course of learning cannot be told."""
        table = trials.table
        for name in [*self.runs, self.trial, *(self.options or ())]:
            blank = is_blank(table[name]) if name == self.trial else table[name].isna().to_numpy()
            if blank.any():
                raise InputError(
                    f"Column {name} has no value in {self._where(table, blank.argmax())}, so that "
                    "trial has no place in the learning. Fill it in, or drop the row."
                )
        records = self.records(table)
        same = (records["upper"] == records["lower"]).to_numpy()
        if same.any():
            raise InputError(
                f"Both options are '{records['upper'][same].iloc[0]}' in "
                f"{self._where(table, same.argmax())}. Give each option a name of its own."
            )
        self._check_order(table, records)
        if trials.is_design:
            self._check_design(table, records)
        self._note_missing_rewards(trials, records)

    def _check_order(self, table: pd.DataFrame, records: pd.DataFrame) -> None:
        keys = ["subject", "block", "trial"]
        again = records.duplicated(keys).to_numpy()
        if again.any():
            first = (records[keys] == records[keys][again].iloc[0]).all(axis=1).idxmax()
            unnamed = " or ".join(f"{k}=" for k in keys[:2] if getattr(self, k) is None)
            hint = f" If the numbers start again, name the column that says when, with {unnamed}."
            raise InputError(
                f"A trial is duplicated: {self._where(table, again.argmax())} repeats row {first}. "
                f"Remove one, or renumber the trials.{hint if unnamed else ''}"
            )
        ordered = records.reset_index(drop=True).sort_values("trial")
        jumps = ordered.index[ordered.groupby(keys[:2])["trial"].diff() > 1]
        if len(jumps):
            notify(
                f"{self.trial} has {counted(len(jumps), 'gap')}, as before "
                f"{self._where(table, jumps.min())}. Nothing is learnt or forgotten in a gap. If "
                "trials were shown there, put their rows back, even without a response."
            )

    def _check_design(self, table: pd.DataFrame, records: pd.DataFrame) -> None:
        reason = "A design has no choices yet, so it must say what both options would pay."
        if len(self.rewards) == 1:
            raise InputError(
                f"{reason} Give two columns as rewards=, with feedback='chosen' if only one is to "
                "be seen."
            )
        single = records[PAID].count(axis=1).to_numpy() == 1
        if self.feedback == "chosen" and single.any():
            raise InputError(
                f"{reason} One reward is missing in {self._where(table, single.argmax())}. Fill "
                "it in, or leave both empty for a trial without feedback."
            )

    def _note_missing_rewards(self, trials: Trials, records: pd.DataFrame) -> None:
        table = trials.table
        seen = records[PAID].to_numpy()
        answered = np.full(len(table), True)
        if not trials.is_design:
            seen = seen_rewards(seen, records["response"], self.feedback)
            answered = records["response"].to_numpy() != 0
        count = pd.Series((~np.isnan(seen)).sum(axis=1))
        zeros = "If an empty cell means that nothing was won, write 0 there."
        unrewarded = answered & (count == 0)
        if unrewarded.any():
            notify(
                f"There is no reward on {counted(unrewarded.sum(), 'trial')}, as in "
                f"{self._where(table, unrewarded.argmax())}. Such a trial teaches nothing, as in "
                f"a test phase, but its choice and time count. {zeros}"
            )
        single = answered & (count == 1)
        if self.feedback == "both" and single.any():
            notify(
                f"One of the two rewards is missing on {counted(single.sum(), 'trial')}, as in "
                f"{self._where(table, single.argmax())}. Only the other is learnt from. {zeros}"
            )
        if not self.block:
            return
        runs = [records[name].to_numpy() for name in ("subject", "block")]
        untaught = unrewarded & (count.groupby(runs).transform("sum") == 0)
        if untaught.any():
            notify(
                f"The block of {self._where(table, untaught.argmax())} has no reward at all, and "
                "learning begins afresh in each block. If it tests what was learnt in another, "
                f"give it the same {self.block}, with later numbers in {self.trial}."
            )

    def note_unanswered(self, table: pd.DataFrame) -> None:
        """Say what becomes of a reward on a trial with no response."""
        given = np.isfinite([numbers(table[name]) for name in self.rewards]).any(axis=0)
        count = (given & (table["response"] == 0)).sum()
        if count:
            fate = (
                "They are taken to have been seen. If they were not, leave those cells empty."
                if self.feedback == "both"
                else "They are ignored, since no option was chosen."
            )
            notify(f"There are rewards on {counted(count, 'trial')} with no response. {fate}")

    def all_rewards(self, table: pd.DataFrame) -> Floats:
        """Every reward that the table gives, in one array."""
        paid = self.records(table)[PAID].to_numpy()
        return paid[~np.isnan(paid)]

    def scaled(self, table: pd.DataFrame) -> Self:
        """The same, with the mean and the SD of the rewards where no value was given."""
        centre = self.reward_centre
        scale = self.reward_scale
        for name, value, least in (("centre", centre, -math.inf), ("scale", scale, 0)):
            real = isinstance(value, int | float | np.number) and not isinstance(value, bool)
            if value is not None and not (real and least < value < math.inf):
                above = " above 0" if least == 0 else ""
                raise InputError(f"reward_{name} must be a finite number{above}, not {value!r}.")
        paid = self.all_rewards(table)
        if not len(paid):
            raise InputError("No trial has both a response and a reward, so nothing can be learnt.")
        if scale is None and paid.min() == paid.max():
            raise InputError(
                f"Every reward is {paid[0]:g}, so they have no scale. Check that rewards= names "
                "the right column, with 0 where nothing was won, or give reward_scale=."
            )
        return dataclasses.replace(
            self,
            reward_centre=float(paid.mean() if centre is None else centre),
            reward_scale=float(paid.std() if scale is None else scale),
        )


def _columns(name: str, given: Any, counts: tuple[int, ...], wanted: str) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, tuple | list) else (given,)
    are_names = all(isinstance(x, str) for x in names)
    if not are_names or len(names) not in counts or len(set(names)) < len(names):
        raise InputError(f"{name} must name {wanted}, not {given!r}.")
    return names


def make_bandit(
    subject: str | None,
    block: str | None,
    trial: str,
    options: Any,
    rewards: Any,
    feedback: Any,
    centre: Any,
    scale: Any,
) -> Bandit:
    """A `Bandit` from the arguments of `LearningModel`, once their form is checked."""
    pair = "two different columns, the upper option's and then the lower's"
    options = None if options is None else _columns("options", options, (2,), pair)
    rewards = _columns("rewards", rewards, (1, 2), f"one column, the chosen option's, or {pair}")
    trial = _columns("trial", trial, (1,), "the column that puts the trials in order")[0]
    if feedback is None:
        feedback = "chosen" if len(rewards) == 1 else "both"
    if feedback not in _FEEDBACK:
        raise InputError(f"feedback cannot be {feedback!r}. {choices(feedback, _FEEDBACK)}")
    if feedback == "both" and len(rewards) == 1:
        raise InputError(f"With feedback='both', rewards must name {pair}.")
    return Bandit(subject, block, trial, options, rewards, feedback, centre, scale)
