"""Trials, laid out as the rows that the compiled likelihood sums."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..compiled.objective import Objective
from ..support.arrays import Floats, Indices
from ..support.errors import listing
from ..support.levels import distinct_rows
from ..support.parameters import CONTAMINANTS
from . import chebyshev, interpolated, summed
from .evaluation import Kernel
from .events import Events, Grouping, best_grouping, joined
from .process import Process
from .ranges import Width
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

    def after(self, places: Places, count: int) -> "Point":
        """The layout with `count` more estimated values in front, among which are the `places`."""
        moved = {name: x + count for name, x in self.places.items()}
        return Point({**places, **moved}, self.estimated + count, self.size + count, self.share)


def _distinct(chosen: Indices, columns: Sequence[np.ndarray]) -> tuple[Indices, Indices]:
    """One trial for each distinct row among the chosen, and the row of each chosen trial."""
    first, rows = distinct_rows([column[chosen] for column in columns], len(chosen))
    return chosen[first], rows


def _counts(rows: Indices) -> Floats:
    return np.bincount(rows).astype(float)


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


def _varying(places: Places) -> dict[str, Indices]:
    return {name: place for name, place in places.items() if not isinstance(place, int)}


def _inputs(process: Process, point: Point) -> list[str]:
    """What each slot of a block holds."""
    return [*process.inputs, *(name for name in CONTAMINANTS if name in point.places)]


def _kernel(process: Process, point: Point) -> Kernel:
    inputs = _inputs(process, point)
    signed = inputs.index(process.signed or "t")  # unused without stimulus coding
    share = process.slots(point.share.limit.names) if point.share else (-1, -1)
    omission, guess = (inputs.index(x) if x in inputs else -1 for x in ("omission", "fast_guess"))
    compiled = process.for_fitting().compiled()
    (width, centre) = share
    return Kernel(*compiled, signed, width, centre, len(inputs), omission, guess)


class _Densities(NamedTuple):
    trials: Indices
    weight: Floats
    rt: Floats
    response: Floats


def _rows(
    process: Process,
    point: Point,
    densities: _Densities,
    events: Events,
    directions: Floats | None,
    log_probabilities: Floats,
) -> summed.Rows:
    timed = len(densities.trials)
    terms = events.tails.sign.shape[1]
    source = np.concatenate([densities.trials, np.repeat(events.trials, terms)])
    shared = sorted((x, name) for name, x in point.places.items() if isinstance(x, int))
    inputs = _inputs(process, point)
    by_slot = {inputs.index(name): x[source] for name, x in _varying(point.places).items()}
    return summed.Rows(
        _kernel(process, point),
        timed,
        terms,
        np.concatenate([densities.rt, events.tails.time.ravel()]),
        np.concatenate([densities.response, events.tails.response.ravel()]),
        np.empty(0) if directions is None else directions[source],
        np.concatenate([densities.weight, events.weight]),
        events.tails.sign.ravel(),
        np.array([inputs.index(name) for _, name in shared], dtype=np.intp),
        np.array([place for place, _ in shared], dtype=np.intp),
        sum(place < point.estimated for place, _ in shared),
        *summed.in_runs(by_slot, timed, len(source)),
        log_probabilities,
    )


def _groups(
    process: Process,
    point: Point,
    grouping: Grouping,
    events: Events,
    directions: Floats,
    log_probabilities: Floats,
    others: Objective,
) -> interpolated.Groups:
    members = events.take(grouping.members)
    leaders = members.take(grouping.starts[:-1])
    places = {name: np.broadcast_to(x, len(directions)) for name, x in point.places.items()}
    inputs = _inputs(process, point)
    parameters = inputs[interpolated.FIRST_PARAMETER :]
    return interpolated.Groups(
        _kernel(process, point),
        events.tails.sign.shape[1],
        inputs.index(grouping.name),
        leaders.tails.time.ravel(),
        leaders.tails.response.ravel(),
        leaders.tails.sign.ravel(),
        directions[leaders.trials],
        np.column_stack([places[name][leaders.trials] for name in parameters]).ravel(),
        grouping.starts,
        places[grouping.name][members.trials],
        members.weight,
        log_probabilities,
        np.abs(members.weight).sum(),
        chebyshev.rules(),
        others.address,
        others.data_address,
    )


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
        if missing := [name for name in process.parameters if name not in point.places]:
            raise ValueError(f"The family gives its process no value for {listing(missing)}.")
        used = (*process.parameters, *task.contaminants)
        point = point._replace(places={name: point.places[name] for name in used})
        rt = trials["rt"].to_numpy()
        response = trials["response"].to_numpy(float)
        deadlines = task.deadlines(trials)
        directions = task.directions(trials)
        varying = _varying(point.places)
        cell = [*varying.values(), directions]

        order = _order(process, varying, rt, response, directions)
        self._answered = order[response[order] != 0]
        self._omitted = np.flatnonzero(response == 0)
        self._cut = np.flatnonzero(task.cuts(deadlines))
        timed, timed_rows = _distinct(self._answered, [*cell, rt, response])
        untimed, untimed_rows = _distinct(self._omitted, [*cell, deadlines])
        kept, kept_rows = _distinct(self._cut, [*cell, deadlines])
        densities = _Densities(timed, _counts(timed_rows), rt[timed], response[timed])
        events = joined(
            Events(untimed, _counts(untimed_rows), task.unanswered(deadlines[untimed])),
            Events(kept, -_counts(kept_rows), task.kept(deadlines[kept])),
        )

        # The results are stored as the densities, the events that stand alone, and the grouped.
        grouping = best_grouping(events, varying, directions)
        grouped = grouping.members if grouping else np.empty(0, np.intp)
        alone = np.delete(np.arange(len(events.trials)), grouped)
        stored = len(timed) + np.argsort(np.concatenate([alone, grouped]))
        self._rows = (timed_rows, stored[untimed_rows], stored[len(untimed) + kept_rows])
        self._log_probabilities = results = np.zeros(len(timed) + len(stored) if pointwise else 0)

        coding = directions if task.stimulus and process.signed else None
        rows = _rows(process, point, densities, events.take(alone), coding, results)
        if grouping is None:
            super().__init__(summed.log_likelihood, rows, point.size)
            return
        others = Objective(summed.log_likelihood, rows, point.size)
        rest = results[len(timed) + len(alone) :]
        groups = _groups(process, point, grouping, events, directions, rest, others)
        super().__init__(interpolated.log_likelihood, groups, point.size, others)

    def each_trial(self) -> Floats:
        """Each trial's log-likelihood at the last point that was evaluated."""
        result = np.empty(len(self._answered) + len(self._omitted))
        result[self._answered] = self._log_probabilities[self._rows[0]]
        result[self._omitted] = self._log_probabilities[self._rows[1]]
        result[self._cut] -= self._log_probabilities[self._rows[2]]
        return result
