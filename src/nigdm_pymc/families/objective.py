"""Trials, laid out as the rows that the compiled likelihood sums."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..arrays import Floats, Indices
from ..compiled.objective import Objective
from ..errors import listing
from ..likelihood import summed
from ..likelihood.limits import Width
from ..likelihood.process import Process
from ..likelihood.recording import Tails
from ..trials.levels import distinct_rows
from .task import Task

# Where each parameter stands in a vector of values: one place for all trials, or one for each
type Places = Mapping[str, int | Indices]
_SHARED = 4  # trials for each value, below which a parameter counts as differing on every trial


class Point(NamedTuple):
    """The layout of the values that a likelihood takes. The first `estimated` need a gradient."""

    places: Places
    estimated: int
    size: int
    share: Width | None  # a width whose values are shares of its widest


def _distinct(chosen: Indices, columns: Sequence[np.ndarray]) -> tuple[Indices, Indices]:
    """One trial for each distinct row among the chosen, and the row of each chosen trial."""
    first, rows = distinct_rows([column[chosen] for column in columns], len(chosen))
    return chosen[first], rows


def _order(
    process: Process, varying: Mapping[str, Indices], rt: Floats, response: Floats, sign: Floats
) -> Indices:
    """Trials that can share a table come together, and otherwise those of like times.

    The trials of a block then need the same series, and about as many nodes. The slowest
    come first, so that a table is filled in one go.
    """
    own = (varying[name] for name in process.own if name in varying)
    shared = [places for places in own if _SHARED * len(np.unique(places)) <= len(rt)]
    return np.lexsort([-rt, response, response * sign, *reversed(shared)])


def _padded(tails: Sequence[Tails], field: str, terms: int) -> Floats:
    arrays = [getattr(part, field) for part in tails]
    return np.concatenate([np.pad(x, ((0, 0), (0, terms - x.shape[1]))).ravel() for x in arrays])


class TrialLikelihood(Objective):
    """The log-likelihood of trials, as a function of the values that `point` lays out.

    Equal trials are evaluated once. With `pointwise`, each call also fills `each_trial()`,
    and the objective must then stay in one thread.
    """

    def __init__(
        self,
        process: Process,
        trials: pd.DataFrame,
        task: Task,
        point: Point,
        pointwise: bool,
    ) -> None:
        places, estimated, size, share = point
        if missing := [name for name in process.parameters if name not in places]:
            raise ValueError(f"The family gives its process no value for {listing(missing)}.")
        rt, response = trials["rt"].to_numpy(), trials["response"].to_numpy(float)
        deadlines, directions = task.deadlines(trials), task.directions(trials)
        varying = {name: place for name, place in places.items() if not isinstance(place, int)}
        shared = sorted((place, name) for name, place in places.items() if isinstance(place, int))
        cell = [*varying.values(), directions]

        order = _order(process, varying, rt, response, directions)
        self._answered = order[response[order] != 0]
        self._omitted = np.flatnonzero(response == 0)
        self._cut = np.arange(len(trials) if task.rt_range else 0)
        timed, timed_rows = _distinct(self._answered, [*cell, rt, response])
        untimed, untimed_rows = _distinct(self._omitted, [*cell, deadlines])
        kept, kept_rows = _distinct(self._cut, [*cell, deadlines])
        self._rows = (timed_rows, len(timed) + untimed_rows, len(timed) + len(untimed) + kept_rows)
        weight: Any = np.concatenate(
            [np.bincount(timed_rows), np.bincount(untimed_rows), -np.bincount(kept_rows)]
        )

        tails = (task.unanswered(deadlines[untimed]), task.kept(deadlines[kept]))
        terms = 1 << (max(1, *(part.sign.shape[1] for part in tails)) - 1).bit_length()
        source = np.concatenate([timed, np.repeat(untimed, terms), np.repeat(kept, terms)])
        self._log_probabilities = np.zeros(len(weight) if pointwise else 0)
        share_slot, centre_slot = process.slots(share.limit.names) if share else (-1, -1)
        by_slot = {process.inputs.index(name): x[source] for name, x in varying.items()}
        rows = summed.Rows(
            *process.for_fitting().compiled(),
            len(timed),
            terms,
            process.inputs.index(process.signed or "t"),  # unused without stimulus coding
            share_slot,
            centre_slot,
            np.concatenate([rt[timed], _padded(tails, "time", terms)]),
            np.concatenate([response[timed], _padded(tails, "response", terms)]),
            directions[source] if task.stimulus else np.empty(0),
            weight,
            _padded(tails, "sign", terms),
            process.slots([name for _, name in shared]),
            np.array([place for place, _ in shared], dtype=np.intp),
            sum(place < estimated for place, _ in shared),
            *summed.in_runs(by_slot, len(timed), len(source)),
            self._log_probabilities,
        )
        super().__init__(summed.log_likelihood, rows, size)

    def each_trial(self) -> Floats:
        """Each trial's log-likelihood at the last point that was evaluated."""
        result = np.empty(len(self._answered) + len(self._omitted))
        result[self._answered] = self._log_probabilities[self._rows[0]]
        result[self._omitted] = self._log_probabilities[self._rows[1]]
        result[self._cut] -= self._log_probabilities[self._rows[2]]
        return result
