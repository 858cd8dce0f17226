"""How a rule is written out as the steps of `recursion.py`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..formulas.arithmetic import evaluate, inputs_of
from ..formulas.syntax import Node
from ..likelihood.tape import DATA, SOURCE, STEPS
from ..support.arrays import Floats, Indices
from .feedback import told
from .history import History
from .recursion import ROOM, VARIABLE, Program
from .rule import Rule, leaf
from .updates import Updates


class _Step(NamedTuple):
    is_repeated: bool
    operation: int
    first: int  # an earlier step, or where a leaf's cells begin
    second: int = 0


class _Recorder:
    """`sources` are by step of the history. `data` are by option of each group, and by cell."""

    def __init__(
        self,
        history: History,
        updates: Updates,
        variables: Mapping[Node, int],
        sources: Mapping[Node, Indices],
        data: Mapping[Node, tuple[Floats, Floats]],
    ) -> None:
        self.steps: list[_Step] = []
        self.data = [np.empty(0)]
        self.sources = [np.empty(0, np.intp)]
        self._variables = variables
        self._data = data
        self._lanes = len(updates.lanes)
        self._done: dict[tuple[Node, bool], int] = {}
        first_steps = history.first_steps
        self._sources = {
            node: (x[first_steps[updates.lanes]], x[updates.steps]) for node, x in sources.items()
        }
        steady = (
            node
            for node, x in sources.items()
            if (x[updates.steps] == x[first_steps[updates.options]]).all()
        )
        self._steady = {*steady}

    def record(self, node: Node, is_repeated: bool) -> int:
        """The node's step. What occurs twice is computed once."""
        leaves = {*inputs_of(node)}
        is_repeated = is_repeated and not leaves <= self._steady
        if (node, is_repeated) in self._done:
            return self._done[node, is_repeated]
        if node in self._variables:
            step = _Step(True, VARIABLE, self._variables[node])
        elif node in self._sources:
            step = _Step(is_repeated, SOURCE, sum(map(len, self.sources)))
            self.sources.append(self._sources[node][is_repeated])
        elif leaves <= self._data.keys():
            step = _Step(is_repeated, DATA, sum(map(len, self.data)))
            values = evaluate(node, {x: self._data[x][is_repeated] for x in leaves})
            self.data.append(values if leaves else np.full(self._lanes, values))
        else:
            operands = [self.record(x, is_repeated) for x in node.operands]
            step = _Step(is_repeated, STEPS[node.operation], operands[0], operands[-1])
        self._done[node, is_repeated] = len(self.steps)
        self.steps.append(step)
        return len(self.steps) - 1


def _needs_gradient(step: _Step, steps: list[_Step]) -> int:
    if step.operation <= SOURCE or step.operation in (STEPS["less"], STEPS["equal"]):
        return 0
    first = steps[step.first].operation != DATA and step.operation != STEPS["only if"]
    second = steps[step.second].operation != DATA and step.operation < STEPS["abs"]
    return first + 2 * second


def program_of(
    rule: Rule, history: History, updates: Updates, sources: Mapping[str, Indices], first: int
) -> Program:
    """`sources` has each parameter's index in the point by step. The variables follow `first`."""
    words = {x: told(history.feedback, x, updates.steps, updates.sides) for x in rule.feedback}
    # If every update that is made has seen a reward, say, the program need not ask.
    made = {word: x[updates.is_updated] for word, x in words.items()}
    settled = {word: x[0] for word, x in made.items() if len(x) and np.ptp(x) == 0}
    # A start names no word, and reads a column where the option is first shown.
    data = {leaf(word): (np.empty(0), x) for word, x in words.items()}
    for node in rule.inputs:
        column = history.column(node)
        data[node] = column[history.first_steps[updates.lanes]], column[updates.steps]
    variables = first + updates.cells * np.arange(len(rule.update))
    recorder = _Recorder(
        history,
        updates,
        dict(zip(map(leaf, rule.update), variables.tolist(), strict=True)),
        {leaf(name): x for name, x in sources.items()},
        data,
    )
    starts = [recorder.record(root, False) for root in rule.start.values()]
    results = [recorder.record(root, True) for root in rule.given(settled).values()]

    steps = recorder.steps
    is_repeated, operations, operand, second = np.transpose(steps)
    order = np.argsort(is_repeated, kind="stable")
    room = ROOM * np.argsort(order)
    has_operands = operations > SOURCE
    operand[has_operands] = room[operand[has_operands]]
    return Program(
        repeated=len(steps) - is_repeated.sum(),
        operations=operations[order],
        first=operand[order],
        second=room[second][order],
        needs_gradient=np.array([_needs_gradient(step, steps) for step in steps])[order],
        data=np.concatenate(recorder.data),
        sources=np.concatenate(recorder.sources),
        variables=variables,
        starts=room[starts],
        results=room[results],
    )
