"""Trials, laid out as the rows that the compiled likelihood sums."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..compiled.objective import Objective
from ..support.arrays import Floats, Indices
from ..support.errors import listing
from ..support.levels import distinct_rows
from ..trials.trials import Trials
from . import chebyshev, interpolated, summed
from .evaluation import Kernel
from .events import Events, Grouping, best_grouping, joined
from .input_maps import IndexOf, Layout
from .process import Process
from .ranges import Width
from .task import Task

_SHARED = 4  # trials for each value, below which a parameter counts as differing on every trial


def _distinct(chosen: Indices, columns: Sequence[np.ndarray]) -> tuple[Indices, Indices]:
    """One trial for each distinct row among the chosen, and the row of each chosen trial."""
    first, rows = distinct_rows([column[chosen] for column in columns], len(chosen))
    return chosen[first], rows


def _counts(rows: Indices) -> Floats:
    return np.bincount(rows).astype(float)


def _varying(indices: IndexOf) -> dict[str, Indices]:
    return {name: index for name, index in indices.items() if not isinstance(index, int)}


def _order(
    process: Process, layout: Layout, rt: Floats, response: Floats, directions: Floats
) -> Indices:
    """Trials that can share a table come together, and otherwise those of like times.

    The trials of a block then need the same series, and about as many nodes. The slowest come
    first, so that a table is filled in one go. Reversing both the drift and the response gives
    the same table, so the drift counts as it was before stimulus coding. The trials of rare cells,
    such as a subject's few errors, come last, where they fill whole blocks.
    """
    unsigned = {name: x for name, x in layout.unsigned.items() if name == process.signed}
    varying = _varying({**layout.indices, **unsigned})
    own = (varying[name] for name in process.own if name in varying)
    shared = [indices for indices in own if _SHARED * len(np.unique(indices)) <= len(rt)]
    keys = [response * directions, *reversed(shared)]
    cells = distinct_rows(keys, len(rt))[1]
    is_rare = np.bincount(cells)[cells] < process.least_cell
    return np.lexsort([-rt, response, *(np.where(is_rare, 0, key) for key in keys), is_rare])


def _levels(layout: Layout, trials: Indices) -> Indices:
    return np.empty(0, np.intp) if layout.levels is None else layout.levels[trials]


def _kernel(process: Process, inputs: list[str], share: Width | None) -> Kernel:
    width, centre = process.input_indices(share.constraint.names) if share else (-1, -1)
    omission = inputs.index("omission") if "omission" in inputs else -1
    fast_guess = inputs.index("fast_guess") if "fast_guess" in inputs else -1
    special = (width, centre, len(inputs), omission, fast_guess)
    return Kernel(*process.for_fitting().compiled(), *special, process.has_lists)


class _Densities(NamedTuple):
    trials: Indices
    weight: Floats
    rt: Floats
    response: Floats
    rating: Floats = np.empty(0)


def _rows(
    kernel: Kernel,
    inputs: list[str],
    layout: Layout,
    densities: _Densities,
    events: Events,
    log_probabilities: Floats,
) -> summed.Rows:
    timed = len(densities.trials)
    terms = events.tails.sign.shape[1]
    source = np.concatenate([densities.trials, np.repeat(events.trials, terms)])
    varying = _varying(layout.indices)
    shared = [name for name in layout.indices if name not in varying]
    estimated = [name for name in shared if layout.indices[name] not in layout.constants]
    shared = [*estimated, *(name for name in shared if name not in estimated)]
    by_input = {inputs.index(name): indices[source] for name, indices in varying.items()}
    return summed.Rows(
        kernel,
        timed,
        terms,
        np.concatenate([densities.rt, events.tails.time.ravel()]),
        np.concatenate([densities.response, events.tails.response.ravel()]),
        densities.rating,
        np.concatenate([densities.weight, events.weight]),
        events.tails.sign.ravel(),
        np.array([inputs.index(name) for name in shared], dtype=np.intp),
        np.array([layout.indices[name] for name in shared], dtype=np.intp),
        len(estimated),
        *summed.in_runs(by_input, timed, len(source)),
        log_probabilities,
        _levels(layout, np.concatenate([densities.trials, events.trials])),
        summed.run_ends(_levels(layout, densities.trials)),
    )


def _groups(
    kernel: Kernel,
    inputs: list[str],
    layout: Layout,
    indices: Mapping[str, Indices],
    grouping: Grouping,
    events: Events,
    log_probabilities: Floats,
    others: Objective,
) -> interpolated.Groups:
    members = events.take(grouping.members)
    leaders = members.take(grouping.starts[:-1])
    # No tail reads a rating, so any value may stand for it.
    known = {"rating": indices["t"], **indices}
    parameters = [known[name][leaders.trials] for name in inputs[interpolated.FIRST_PARAMETER :]]
    return interpolated.Groups(
        kernel,
        events.tails.sign.shape[1],
        inputs.index(grouping.name),
        leaders.tails.time.ravel(),
        leaders.tails.response.ravel(),
        leaders.tails.sign.ravel(),
        np.column_stack(parameters).ravel(),
        grouping.starts,
        indices[grouping.name][members.trials],
        members.weight,
        log_probabilities,
        _levels(layout, leaders.trials),
        np.abs(members.weight).sum(),
        chebyshev.rules(),
        others.address,
        others.data_address,
    )


class TrialLikelihood(Objective):
    """The log-likelihood of trials, as a function of the values that `layout` lays out.

    `share` is a width whose values are shares of its widest. Equal trials are evaluated once.
    With `pointwise`, each call also fills `each_trial()`, and the objective must then stay in
    one thread.
    """

    def __init__(
        self,
        process: Process,
        trials: Trials,
        task: Task,
        layout: Layout,
        share: Width | None,
        pointwise: bool,
    ) -> None:
        if missing := [name for name in process.parameters if name not in layout.indices]:
            raise ValueError(f"The family gives its process no value for {listing(missing)}.")
        used = (*process.parameters, *task.contaminants)
        layout = replace(layout, indices={name: layout.indices[name] for name in used})
        table = trials.table
        observed = [column.astype(float) for column in trials.observed().values()]
        rt, response = observed[:2]
        deadlines = task.deadlines(table)
        directions = task.directions(table)
        varying = _varying(layout.indices)
        levels = [] if layout.levels is None else [layout.levels]
        cell = [*varying.values(), *levels]

        order = _order(process, layout, rt, response, directions)
        self._answered = order[response[order] != 0]
        self._omitted = np.flatnonzero(response == 0)
        self._cut = np.flatnonzero(task.cuts(deadlines))
        timed, timed_rows = _distinct(self._answered, [*cell, *observed])
        untimed, untimed_rows = _distinct(self._omitted, [*cell, deadlines])
        kept, kept_rows = _distinct(self._cut, [*cell, deadlines])
        densities = _Densities(timed, _counts(timed_rows), *(x[timed] for x in observed))
        events = joined(
            Events(untimed, _counts(untimed_rows), task.unanswered(deadlines[untimed])),
            Events(kept, -_counts(kept_rows), task.kept(deadlines[kept])),
        )

        # The results are stored as the densities, the events that stand alone, and the grouped.
        grouping = best_grouping(events, varying, [directions, *levels])
        grouped = grouping.members if grouping else np.empty(0, np.intp)
        alone = np.delete(np.arange(len(events.trials)), grouped)
        stored = len(timed) + np.argsort(np.concatenate([alone, grouped]))
        self._rows = (timed_rows, stored[untimed_rows], stored[len(untimed) + kept_rows])
        self._log_probabilities = np.zeros(len(timed) + len(stored) if pointwise else 0)

        inputs = [*process.inputs, *task.contaminants]
        kernel = _kernel(process, inputs, share)
        rows = _rows(kernel, inputs, layout, densities, events.take(alone), self._log_probabilities)
        if grouping is None:
            super().__init__(summed.log_likelihood, rows, layout.size)
            return
        others = Objective(summed.log_likelihood, rows, layout.size)
        indices = {name: np.broadcast_to(x, len(table)) for name, x in layout.indices.items()}
        rest = self._log_probabilities[len(timed) + len(alone) :]
        groups = _groups(kernel, inputs, layout, indices, grouping, events, rest, others)
        super().__init__(interpolated.log_likelihood, groups, layout.size, others)

    def each_trial(self) -> Floats:
        """Each trial's log-likelihood at the last point that was evaluated."""
        result = np.empty(len(self._answered) + len(self._omitted))
        result[self._answered] = self._log_probabilities[self._rows[0]]
        result[self._omitted] = self._log_probabilities[self._rows[1]]
        result[self._cut] -= self._log_probabilities[self._rows[2]]
        return result
