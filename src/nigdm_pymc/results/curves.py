"""Quantiles, their differences, and choices by time: for each subject, and then averaged.

Pooling subjects who differ in speed would set one person's fast trials beside another's slow ones.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..likelihood.task import Task
from ..support.arrays import Floats, Indices, Mask
from ..support.errors import counted
from ..support.levels import distinct_rows, labels_of
from ..trials.trials import Trials
from . import statistics
from .cells import Cells
from .statistics import LEAST_RESPONSES, Outcomes, outcomes_of


def across_first_column(cells: Cells) -> list[Indices]:
    """The cells of each combination of the columns after the first."""
    table = cells.table
    index = distinct_rows([table[name] for name in cells.columns[1:]], len(table))[1]
    return [np.flatnonzero(index == k) for k in range(index.max() + 1)]


def _is_baseline(cells: Cells, task: Task) -> Mask:
    if task.baseline is None or cells.columns[:1] != [task.baseline[0]]:
        return np.zeros(len(cells), dtype=bool)
    return labels_of(cells.table.iloc[:, 0]) == task.baseline[1]


class Averaging:
    """How a set of the `trials`' outcomes becomes curves. Without `subjects`, all are pooled.

    A delta plot shows the responses of `side`, and sets each cell against its `reference`.
    """

    def __init__(
        self,
        trials: Trials,
        task: Task,
        cells: Cells,
        subjects: Iterable[str],
        levels: Floats = statistics.LEVELS,
        bins: int = statistics.TIME_BINS,
    ) -> None:
        self.trials = trials
        self.task = task
        self.cells = cells
        self.levels = levels
        self.bins = bins
        self.correct = task.correct(trials.table)
        self._sides = task.sides
        self._divide(subjects)
        self.side = max(task.timed_outcomes, key=lambda k: self.counts[:, k].sum())
        possible = self._members @ self.counts[:, self.side] >= LEAST_RESPONSES
        self._had_to_pool = bool((possible & (self._members @ self._enough == 0)).any())
        if self._had_to_pool:
            self._divide(())
        self.reference = np.arange(len(cells))
        is_baseline = possible & _is_baseline(cells, task)
        for group in across_first_column(cells):
            candidates = is_baseline[group] if is_baseline[group].any() else possible[group]
            self.reference[group] = group[np.argmax(candidates)]
        units = pd.MultiIndex.from_arrays([self._cell, self._person])
        wanted = pd.MultiIndex.from_arrays([self.reference[self._cell], self._person])
        self._partner = units.get_indexer(wanted)  # the same subject in the reference, or −1
        in_both = (self._partner >= 0) & self._enough & self._enough[self._partner]
        self._within = self._members @ in_both > 0

    def _divide(self, subjects: Iterable[str]) -> None:
        """Into units, each of which is one subject in one cell, and count their responses."""
        trials = self.trials
        person = distinct_rows([trials.table[name] for name in subjects], len(trials))[1]
        first, self._units = distinct_rows([self.cells.index, person], len(trials))
        self._cell = self.cells.index[first]
        self._person = person[first]
        self._members = sparse.csr_array((np.ones(len(first)), (self._cell, np.arange(len(first)))))
        self.averaged = len(first) > len(self.cells)
        if trials.is_design:  # any response may be made on every trial
            self.counts = np.bincount(self._units)[:, None].repeat(self._sides, axis=1)
        else:
            self.counts = self._timed(outcomes_of(trials.table, self.task, self.correct)).counts

    @property
    def _enough(self) -> Mask:
        return self.counts[:, self.side] >= LEAST_RESPONSES

    @property
    def names(self) -> list[str]:
        return self.task.outcome_names

    def _timed(self, outcomes: Outcomes, order: Indices | None = None) -> statistics.Timed:
        order = statistics.fastest_first(outcomes.rt) if order is None else order
        return statistics.arrange(*outcomes[:2], self._units, len(self._cell), order, self._sides)

    def _mean(self, values: Floats) -> Floats:
        """From units to cells, over the subjects who have a value."""
        flat = values.reshape(len(values), -1)
        with np.errstate(invalid="ignore"):
            means = (self._members @ np.nan_to_num(flat)) / (self._members @ ~np.isnan(flat))
        return means.reshape(-1, *values.shape[1:])

    def _pair(self, own: Floats) -> Floats:
        """By cell: its reference's quantiles and its own. Within subjects, both are of the same."""
        partners = np.where(self._partner[:, None] >= 0, own[self._partner], np.nan)
        lacks_one = np.isnan(partners) | np.isnan(own)
        paired = np.where(lacks_one[:, None], np.nan, np.stack([partners, own], axis=1))
        means = self._mean(own)
        apart = np.stack([means[self.reference], means], axis=1)
        return np.where(self._within[:, None, None], self._mean(paired), apart)

    def __call__(self, outcomes: Outcomes, order: Indices | None) -> dict[str, Floats]:
        timed = self._timed(outcomes, order)
        counts, sizes = statistics.outcome_counts(outcomes, self._units, timed)
        quantiles = statistics.quantiles(timed, self.levels)
        by_time = statistics.choices_by_time(timed, self.bins)
        by_time[timed.counts.sum(axis=1) < self.bins] = np.nan
        return {
            "share": self._mean(counts / sizes),
            "quantile": self._mean(quantiles),
            "pair": self._pair(quantiles[:, self.side]),
            "by_time": self._mean(by_time),
        }

    def _lacking(self, few: Mask, what: str) -> Iterator[str]:
        if self.averaged and few.any():
            people = counted(len(np.unique(self._person[few])), "subject")
            yield (
                f"For {people} of {self._person.max() + 1:,}, some condition has fewer than "
                f"{what}. A subject is left out of the average where that is so."
            )

    def lacking_quantiles(self, sides: Iterable[int]) -> Iterator[str]:
        """What to tell of the subjects whom the averages leave out."""
        yield from self._pooling()
        for side in sides:
            what = f"{LEAST_RESPONSES} '{self.names[side]}' responses"
            yield from self._lacking(self.counts[:, side] < LEAST_RESPONSES, what)

    def lacking_bins(self) -> Iterator[str]:
        few = self.counts.sum(axis=1) < (0 if self.trials.is_design else self.bins)
        yield from self._pooling()
        yield from self._lacking(few, f"{self.bins} responses")

    def _pooling(self) -> Iterator[str]:
        if self._had_to_pool:
            yield (
                f"In some condition no subject has {LEAST_RESPONSES} '{self.names[self.side]}' "
                "responses, so the subjects' trials are pooled and not averaged."
            )


class Sets:
    """The curves of simulations, after those of the observed trials, or NaN for a design."""

    def __init__(self, averaging: Averaging, from_prior: bool = False) -> None:
        self.averaging = averaging
        self.from_prior = from_prior
        self._sets: list[dict[str, Floats]] = []
        if not averaging.trials.is_design:
            self.add(outcomes_of(averaging.trials.table, averaging.task, averaging.correct))

    def add(self, outcomes: Outcomes, order: Indices | None = None) -> None:
        """`order` is `fastest_first`, if the caller has it already."""
        found = self.averaging(outcomes, order)
        if not self._sets and self.averaging.trials.is_design:
            self._sets.append({name: np.nan * x for name, x in found.items()})
        self._sets.append(found)

    def __getitem__(self, name: str) -> Floats:
        return np.array([one[name] for one in self._sets])


@dataclass(frozen=True)
class Curves:
    """`predicted` has each fit by name, and is empty for trials alone."""

    averaging: Averaging
    predicted: dict[Any, Sets]

    @property
    def from_prior(self) -> bool:
        return any(sets.from_prior for sets in self.predicted.values())

    def observed(self, name: str) -> Floats:
        return (next(iter(self.predicted.values()), None) or Sets(self.averaging))[name][0]
