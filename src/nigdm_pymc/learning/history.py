"""Trials in the order of learning, with those that teach but are not in the likelihood."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ..formulas.syntax import Node
from ..formulas.table_scope import columns_read, values_for_formula, values_with_gaps
from ..likelihood.task import Task
from ..support.arrays import Floats, Indices, Mask
from ..support.errors import InputError
from ..support.levels import distinct_rows, labels_of
from ..trials.trials import Trials
from .bandit import choices_in
from .feedback import NOT_SHOWN, Feedback, feedback_of, recorded_pauses
from .learner import Learner


def _correct(table: pd.DataFrame, task: Task) -> Indices:
    """The correct response, or 0 on a trial that was left out for lack of a stimulus."""
    correct = np.zeros(len(table), dtype=np.intp)
    if task.stimulus and task.stimulus[0] in table:
        is_known = table[task.stimulus[0]].notna().to_numpy()
        correct[is_known] = task.correct(table[is_known])
    return correct


def _or_else(table: pd.DataFrame, name: str, absent: float) -> Floats:
    return table[name].to_numpy(float) if name in table else np.full(len(table), absent)


class History:
    """A step is a trial's index in the order of learning, in which the sequences lie end to end.

    Options are numbered through all sequences. Arrays with two axes are by step and response.
    """

    def __init__(self, learner: Learner, trials: Trials, task: Task) -> None:
        self.bandit = bandit = learner.bandit
        self.task = task
        self.is_design = trials.is_design
        self._tables = [trials.table, *([learner.left_out] if len(learner.left_out) else [])]
        self._predictors = learner.predictors

        keys = [self._labels(name) for name in bandit.runs]
        trial = self._joined(bandit.trial_numbers)
        run = distinct_rows(keys, len(trial))[1]
        first, places = distinct_rows([run, trial], len(trial))
        first = first[np.isin(run[first], run[: len(trials)])]
        self._records = first[np.lexsort([trial[first], run[first]])]
        self.runs = pd.factorize(run[self._records])[0]
        self.starts = np.r_[0, np.cumsum(np.bincount(self.runs))]
        self.rows = np.where(self._records < len(trials), self._records, -1)  # in the table
        self.steps = np.argsort(self._records)[: len(trials)]  # of the table's rows

        # A trial that counts as an omission may have a second record, of what it taught.
        response = self._joined(lambda table: _or_else(table, "response", 0))
        last = np.zeros(len(trial), dtype=np.intp)
        np.maximum.at(last, places, np.arange(len(trial)))
        outcomes = np.where(
            response[self._records] == 0, last[places[self._records]], self._records
        )
        self.choice = choices_in(response[outcomes], task)
        self.rt = self._joined(lambda table: _or_else(table, "rt", np.nan))[outcomes]
        self.paid = self._joined(lambda table: bandit.paid(table, task))[outcomes]
        self.seen = bandit.seen(self.paid, self.choice, task)
        self.answered = (self.choice != 0) | self.is_design  # an agent has yet to answer a design
        shown_rewards = self.paid if self.is_design else self.seen
        self.paused = recorded_pauses(shown_rewards, self.answered, self.runs)
        correct = self._joined(lambda table: _correct(table, task))[self._records]
        self.match = correct[:, None] == task.responses.codes

        self.names = self._joined(lambda table: bandit.offered(table, task))[self._records]
        self.contexts = np.zeros(len(self), dtype=object)
        if bandit.context:
            self.contexts = self._labels(bandit.context)[self._records]
        sides = self.names.shape[1]
        keys = [self.runs.repeat(sides), self.contexts.repeat(sides), self.names.ravel()]
        first_shown, option = distinct_rows(keys, self.names.size)
        self.shown = option.reshape(-1, sides)
        self.first_steps, self.first_sides = np.divmod(first_shown, sides)  # of each option
        self.options = np.bincount(self.runs[self.first_steps])  # how many each sequence has

    def __len__(self) -> int:
        return len(self._records)

    def _joined(self, read: Callable[[pd.DataFrame], np.ndarray]) -> np.ndarray:
        """Something of the table's rows, and then of those that only teach."""
        return np.concatenate([read(table) for table in self._tables])

    def _labels(self, name: str) -> np.ndarray:
        return self._joined(lambda table: labels_of(table[name]))

    def chosen(self, choice: Indices) -> Mask:
        return choice[:, None] == self.task.responses.codes

    @functools.cached_property
    def feedback(self) -> Feedback:
        seen = self.bandit.standard(self.seen)
        rt = np.where(self.choice == self.task.no_go, np.nan, self.rt)
        return feedback_of(seen, self.chosen(self.choice), self.match, self.choice, rt, self.paused)

    def column(self, leaf: Node) -> Floats:
        """By step, the value of a leaf that reads the table."""
        table, *others = self._tables
        parts = [values_for_formula(leaf, table, "the rule")]
        for rows in others:
            parts.append(values_with_gaps(leaf, rows))
            if not np.isfinite(parts[-1]).all():
                where = self.bandit.where(rows, np.argmin(np.isfinite(parts[-1])))
                raise InputError(
                    f"The rule needs a finite number from {' and '.join(columns_read(leaf))} on "
                    f"every trial, and {where} has none. Fill it in."
                )
        return np.concatenate(parts)[self._records]

    @functools.cached_property
    def sources(self) -> Indices:
        """For each step, the row whose values of the rule's parameters it takes.

        A step with no row takes those of a neighbour, with the same predictors if there is one.
        """
        known = pd.Series(self.rows).where(self.rows >= 0)
        by_run = known.groupby(self.runs).ffill().bfill()
        return self._like_rows.fillna(by_run).to_numpy(np.intp)

    @functools.cached_property
    def _like_rows(self) -> pd.Series:
        known = pd.Series(self.rows).where(self.rows >= 0)
        if len(self._tables) == 1:
            return known
        names = [name for name in self._predictors if all(name in x for x in self._tables)]
        keys = [self.runs, *(self._labels(name)[self._records] for name in names)]
        alike = distinct_rows(keys, len(self))[1]
        return known.groupby(alike).ffill().groupby(alike).bfill()

    @property
    def borrowing(self) -> int:
        """How many steps take the rule's parameters from a row with other predictors."""
        return int(self._like_rows.isna().sum())

    def every_option(self, steps: Indices) -> tuple[Indices, Indices, Indices]:
        """Each option of each step's sequence: the step's index, the option, and its response."""
        counts = self.options[self.runs[steps]]
        first = (np.cumsum(self.options) - self.options)[self.runs[steps]]
        offsets = np.cumsum(counts) - counts - first
        which = np.repeat(np.arange(len(steps)), counts)
        sides = np.full(len(which), NOT_SHOWN)
        sides[offsets[:, None] + self.shown[steps]] = np.arange(self.shown.shape[1])
        return which, np.arange(len(which)) - offsets[which], sides

    def on_offer(self, steps: Indices) -> tuple[Indices, Indices, Indices]:
        """The same for the options that were shown."""
        which, sides = np.divmod(np.arange(len(steps) * self.shown.shape[1]), self.shown.shape[1])
        return which, self.shown[steps].ravel(), sides

    def abreast(self) -> Iterator[Indices]:
        """The first step of every sequence, then the second, and so on."""
        lengths = np.diff(self.starts)
        running = np.arange(len(lengths))
        for position in range(lengths.max()):
            running = running[lengths[running] > position]
            yield self.starts[running] + position

    def option_name(self, option: int) -> str:
        step = self.first_steps[option]
        name = f"'{self.names[step, self.first_sides[option]]}'"
        context = self.bandit.context
        return f"{name} where {context} is {self.contexts[step]}" if context else name

    def where(self, step: int) -> str:
        record = self._records[step]
        count = len(self._tables[0])
        if record < count:
            return self.bandit.where(self._tables[0], record)
        return self.bandit.where(self._tables[1], record - count)
