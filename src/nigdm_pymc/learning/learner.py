"""`Learner`: all that a model knows of learning, and the trials that teach but are not fitted."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ..formulas.nonlinear import Expression
from ..likelihood.task import Task
from ..support.arrays import Mask
from ..support.errors import InputError, counted, listing, notify
from ..support.levels import distinct_rows, labels_of
from ..support.parameters import Parameter
from ..trials.trials import Trials
from .arguments import Learning
from .bandit import Bandit
from .checks import check_table, note_unanswered
from .rule import Output, Rule


@dataclass(frozen=True, eq=False)
class Learner:
    """A rule in a task. It was `written` by the user, or is a family's own.

    A family's rule has parameters with `ranges`, and the formulas of its `decision`, in stages
    that each may name the ones before.
    """

    bandit: Bandit
    rule: Rule
    outputs: Mapping[str, Output]  # those that some formula names
    written: Learning | None = None
    decision: Sequence[Mapping[str, Expression]] = ()
    ranges: Mapping[str, Parameter] = field(default_factory=dict)
    # The rows of the trials that teach, but whose responses are not in the likelihood
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)
    predictors: tuple[str, ...] = ()  # the columns on which the rule's parameters depend

    @property
    def used(self) -> Rule:
        """Without the variables that have no effect on any formula."""
        return self.rule.only(output.variable for output in self.outputs.values())

    def fitting(
        self, fitted: Trials, whole: Trials, task: Task, used: Iterable[str], saved: Any
    ) -> Self:
        """With the rows that only teach. A model that is made again has `saved` those it had.

        Their `used` columns are kept too, so that another rule can be given them.
        """
        check_table(self.bandit, whole, task)
        if whole.is_design:
            others = whole.table.drop(index=fitted.table.index)
            return self._with_rows(others, "left out", used, None)
        own = fitted.table
        # A pause, or a time past a cut-off, is an omission to the likelihood alone.
        in_time = whole.table["rt"][own.index] <= task.stated_deadlines(own)
        is_censored = in_time & (own["response"] == 0)
        if task.no_go:
            is_censored &= whole.table["response"][own.index] != task.no_go
        own = own[~is_censored]
        others = whole.table.drop(index=own.index)
        note_unanswered(self.bandit, pd.concat([own, others]), task)
        fate = "left out or censored" if is_censored.any() else "left out"
        return self._with_rows(others, fate, used, saved)

    def _with_rows(self, others: pd.DataFrame, fate: str, used: Iterable[str], saved: Any) -> Self:
        needed = [*self.bandit.columns, *self.rule.columns]
        kept = [x for x in dict.fromkeys([*needed, *used, "rt", "response"]) if x in others]
        parts = [others[kept]] if len(others) else []
        if parts:
            notify(f"The learning still goes through the {counted(len(others), 'trial')} {fate}.")
        if len(earlier := pd.DataFrame(saved)):
            if lacking := [name for name in needed if name not in earlier]:
                raise InputError(
                    "This model has only some columns of the rows that teach but were not fitted, "
                    f"and not {listing(lacking)}. Give the whole table too, as in "
                    "update(trials=trials, ...)."
                )
            parts.insert(0, earlier)
        return replace(self, left_out=pd.concat(parts)) if parts else self

    def left_out_record(self) -> dict[Any, list[Any]]:
        """In a form fit for JSON."""
        cells = self.left_out.astype(object)
        return cells.where(cells.notna(), None).to_dict("list")

    def for_new_trials(self, fitted: Trials, new: Trials, task: Task) -> Self:
        """Where those go on with a fitted sequence, its earlier trials teach first."""
        bandit = self.bandit.found_in(new.table)
        earlier = pd.DataFrame()
        if not fitted.is_design:
            names = dict(zip(self.bandit.columns, bandit.columns, strict=True))
            known = pd.concat([fitted.table, self.left_out]).rename(columns=names)
            earlier = known[_come_before(bandit, known, new.table)]
        check_table(bandit, new, task, is_continued=len(earlier) > 0)
        if len(earlier):
            notify("These trials go on with fitted blocks, whose earlier trials are learnt first.")
        return replace(self, bandit=bandit, left_out=earlier)


def _come_before(bandit: Bandit, known: pd.DataFrame, new: pd.DataFrame) -> Mask:
    """The known trials that precede all new ones of their sequence."""
    keys = [np.r_[labels_of(known[name]), labels_of(new[name])] for name in bandit.runs]
    runs = distinct_rows(keys, len(known) + len(new))[1]
    firsts = pd.Series(bandit.trial_numbers(new)).groupby(runs[len(known) :]).min()
    return bandit.trial_numbers(known) < firsts.reindex(runs[: len(known)]).to_numpy()
