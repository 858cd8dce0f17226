"""The input map from a rule's parameters to what was learnt before each trial."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from ..compiled.jit import LANES
from ..compiled.objective import Next, Objective
from ..likelihood.input_maps import EVERY, Compiled, Decide, InputMap, Layout, Named, Selection
from ..likelihood.task import Task
from ..support.arrays import Floats, Indices, Values
from ..support.errors import InputError
from ..trials.trials import Trials
from .agents import Agents, overflow
from .history import History
from .learner import Learner
from .program import program_of
from .recursion import Recursion, rule_log_likelihood
from .rule import LOWER, OTHERS, OWN, UPPER, outputs_of
from .updates import Updates


class LearningMap(InputMap):
    """It works on whole sequences. In a race its values are by trial and accumulator."""

    def __init__(self, learner: Learner, trials: Trials, task: Task, is_race: bool) -> None:
        self.learner = learner
        self.rule = learner.used
        self.trials = trials
        self._task = task
        self.is_race = is_race
        self.rows_in_a_trial = len(task.responses.codes) if is_race else 1

    @functools.cached_property
    def history(self) -> History:
        return History(self.learner, self.trials, self._task)

    @functools.cached_property
    def updates(self) -> Updates:
        return Updates(self.rule, self.history)

    def with_every_variable(self) -> "LearningMap":
        """Also with those that no formula uses."""
        outputs = outputs_of(self.learner.rule.update, self.is_race)
        learner = replace(self.learner, outputs=outputs)
        return LearningMap(learner, self.trials, self._task, self.is_race)

    @property
    def needs_choices(self) -> bool:
        """Whether what a trial teaches, or what it pays, follows from the response."""
        return bool(self.learner.bandit.rewards or {*self.rule.feedback} - {"shown", "match"})

    def require_choices(self) -> None:
        of_choices = {*self.learner.rule.feedback} - {"shown", "match"}
        if self.learner.bandit.sees_all:
            of_choices -= {"seen", "reward", "any_seen", "paused"}
        if of_choices and self.trials.is_design:
            raise InputError(
                "A design has no choices to learn from. Use simulate(), and build a model on the "
                "trials that it gives."
            )

    def by_step(self, value: Any) -> np.ndarray:
        """From one value, or one for each row."""
        rows = np.broadcast_to(value, len(self.trials) * self.rows_in_a_trial)
        return rows[self.history.sources * self.rows_in_a_trial]

    def compiled(self, layout: Layout) -> Compiled:
        """The variables are written after the point's values, and formulas read them in place."""
        if not self.learner.outputs:
            return Compiled(layout)
        history = self.history
        updates = self.updates
        sources = {name: self.by_step(layout.indices[name]) for name in self.rule.parameters}
        program = program_of(self.rule, history, updates, sources, layout.size)
        cells = updates.before(history.steps[:, None], history.shown[history.steps])
        size = updates.cells * len(self.rule.update)
        first_mean = layout.size + size
        offsets = {}
        offered = [np.empty(0, np.intp)]
        for name, (variable, whose) in self.learner.outputs.items():
            own = cells + updates.cells * self.rule.variables.index(variable)
            if whose == OTHERS and own.shape[1] > 2:
                offsets[name] = size + np.arange(own.size)
                offered.append(layout.size + own.ravel())
                size += own.size
            else:
                picked = {UPPER: own[:, 0], LOWER: own[:, 1], OWN: own, OTHERS: own[:, ::-1]}
                offsets[name] = picked[whose].ravel()
        recursion = Recursion(
            program,
            updates.width > LANES,
            updates.group_starts,
            updates.lengths.astype(float),
            np.concatenate(offered),
            cells.shape[1],
            first_mean,
            *self._bounds(layout),
            Next(),
        )
        return Compiled(layout.with_outputs(offsets, size), rule_log_likelihood, recursion)

    def _bounds(self, layout: Layout) -> tuple[Indices, Floats, Floats]:
        """A link need not keep a parameter in its range."""
        parts = [np.empty((3, 0))]
        for name in self.learner.ranges.keys() & layout.indices.keys():
            own = self.learner.ranges[name]
            indices = np.unique(layout.indices[name])
            parts.append(np.stack(np.broadcast_arrays(indices, own.lower, own.upper)))
        indices, lower, upper = np.hstack(parts)
        return indices.astype(np.intp), lower, upper

    @functools.cached_property
    def _forwards(self) -> tuple[Objective, Layout, Indices]:
        """The compiled form alone, for parameters that have a value on every row."""
        count = len(self.trials) * self.rows_in_a_trial
        names = self.rule.parameters
        indices = {name: k * count + np.arange(count) for k, name in enumerate(names)}
        layout, _, recursion = self.compiled(Layout(indices, count * len(names), range(0)))
        objective = Objective(rule_log_likelihood, recursion, layout.size)
        return objective, layout, recursion.program.variables

    def _filled(self, values: Named) -> tuple[Floats, bool]:
        """The point of `_forwards`, and whether all that was learnt is finite."""
        objective, layout, _ = self._forwards
        point = np.zeros(layout.size)
        for name in self.rule.parameters:
            point[layout.indices[name]] = values[name]
        return point, bool(np.isfinite(objective(point)[0]))

    def learnt(self, values: Named) -> dict[str, Floats]:
        """What the recorded trials led to, or NaN if anything overflowed. Rows come last."""
        if not self.learner.outputs:
            return {}
        own = {name: np.asarray(values[name]) for name in self.rule.parameters}
        if any(x.ndim > 1 for x in own.values()):
            count = max(len(x) for x in own.values() if x.ndim > 1)
            each = [
                self.learnt({name: x[k] if x.ndim > 1 else x for name, x in own.items()})
                for k in range(count)
            ]
            return {name: np.array([x[name] for x in each]) for name in self.learner.outputs}
        point, is_finite = self._filled(own)
        if not is_finite:
            point[:] = np.nan
        return {name: point[self._forwards[1].indices[name]] for name in self.learner.outputs}

    def variables(self, values: Named) -> dict[str, Floats]:
        """Each variable in each cell of `updates`."""
        point, _ = self._filled(values)
        cells = self.updates.cells
        firsts = zip(self.rule.update, self._forwards[2], strict=True)
        return {name: point[first : first + cells] for name, first in firsts}

    def apply(self, values: Named, rows: Selection = EVERY) -> dict[str, Any]:
        """One step ahead of the person, on the whole table."""
        return {**values, **self.learnt(values)}

    def graph(self, values: Named) -> dict[str, Any]:
        """`apply` in PyTensor, which is imported only now."""
        from .graph import learnt_graph

        self.require_choices()
        if not self.learner.outputs:
            return dict(values)
        rows = self.history.sources * self.rows_in_a_trial
        return {**values, **learnt_graph(self.learner, self.history, self.updates, rows, values)}

    @functools.cached_property
    def _agents(self) -> Agents:
        return Agents(self.rule, self.history, self.learner.outputs, self.rows_in_a_trial)

    def simulate(
        self, values: Named, rows: Selection, decide: Decide, rng: np.random.Generator
    ) -> Values:
        if not self.needs_choices:
            return decide(self.apply(values), rows)
        return self._agents.play(values, decide, rng)

    def fault(self, values: Named) -> str:
        """Where a variable is first not finite, in words, or nothing."""
        if not self.learner.outputs or self._filled(values)[1]:
            return ""
        updates = self.updates
        is_start = np.zeros(updates.cells, dtype=bool)
        is_start.reshape(-1, updates.width)[updates.group_starts[:-1]] = True
        is_real = is_start | np.roll(updates.is_updated, updates.width)
        first_shown = self.history.first_steps[updates.options]
        made_at = np.where(is_start, -1, np.roll(updates.steps, updates.width))
        variables = self.variables(values)
        is_bad = ~np.isfinite([*variables.values()]) & is_real
        which, cell = divmod(int(np.argmin(np.where(is_bad, made_at, np.inf))), updates.cells)
        name = self.rule.variables[which]
        step = first_shown[cell] if is_start[cell] else made_at[cell]
        parameters = {x: self.by_step(values[x])[step] for x in self.rule.parameters}
        value = variables[name][cell]
        option = updates.options[cell]
        return overflow(self.history, name, value, option, step, is_start[cell], parameters)
