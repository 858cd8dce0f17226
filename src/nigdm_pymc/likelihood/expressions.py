"""The input map of nonlinear formulas, and how they are written out as the steps of `tape.py`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compiled.objective import Next
from ..formulas.arithmetic import PARAMETER, evaluate
from ..formulas.predictors import Predictors
from ..formulas.syntax import Node
from ..support.arrays import Floats, Indices
from ..support.levels import distinct_rows
from .input_maps import EVERY, Compiled, IndexOf, InputMap, Layout, Named, Selection
from .tape import DATA, POWER_OF_DATA, SOURCE, STEPS, Tape, tape_log_likelihood


def _is_power_of_data(power: Node) -> bool:
    """Then the log of the base can be taken once, beforehand."""
    base, exponent = power.operands
    return bool(exponent.leaves(PARAMETER)) and not base.leaves(PARAMETER)


class _Recorder:
    """`indices` says where each trial finds an expression's result, among `size` of them."""

    def __init__(self, predictors: Predictors, indices: IndexOf, trials: int) -> None:
        self.indices: dict[str, int | Indices] = {}
        self._steps: list[tuple[int, int, int]] = []
        self._data = [np.empty(0)]
        self._sources = [np.empty(0, np.intp)]
        self._step_starts = [0]
        self._cell_starts = [0]
        for name, expression in predictors.expressions.items():
            own = predictors.only([name])
            by_row = {x: np.broadcast_to(indices[x], trials) for x in expression.operands}
            first, cells = distinct_rows([*by_row.values(), *own.inputs.values()], trials)
            sources = {x: index[first] for x, index in by_row.items()}
            self._record(expression.root, own.on_rows(first).inputs, sources, {})
            self.indices[name] = self.size if len(first) == 1 else self.size + cells
            self._step_starts.append(len(self._steps))
            self._cell_starts.append(self.size + len(first))

    @property
    def size(self) -> int:
        return self._cell_starts[-1]

    def _record(
        self,
        node: Node,
        inputs: Mapping[Node, Floats],
        sources: Mapping[str, Indices],
        done: dict[Node, int],
    ) -> int:
        """The node's step within its expression. What occurs twice is computed once."""
        if node in done:
            return done[node]
        if node.operation == PARAMETER:
            own = sources[node.value]
            step = SOURCE, sum(map(len, self._sources)), int(np.ptp(own) > 0)
            self._sources.append(own)
        elif node.operation == "power" and _is_power_of_data(node):
            base, exponent = node.operands
            first = self._record(exponent, inputs, sources, done)
            step = POWER_OF_DATA, first, self._record(Node("log", (base,)), inputs, sources, done)
        elif node.leaves(PARAMETER):
            operands = [self._record(x, inputs, sources, done) for x in node.operands]
            step = STEPS[node.operation], operands[0], operands[-1]
        else:
            values = np.atleast_1d(evaluate(node, inputs))
            step = DATA, sum(map(len, self._data)), int(len(values) > 1)
            self._data.append(values)
        done[node] = len(self._steps) - self._step_starts[-1]
        self._steps.append(step)
        return done[node]

    def tape(self, first_result: int) -> Tape:
        operations, first, second = np.transpose(self._steps)
        return Tape(
            np.array(self._step_starts),
            np.array(self._cell_starts),
            operations,
            first,
            second,
            np.concatenate(self._data),
            np.concatenate(self._sources),
            first_result,
            Next(),
        )


@dataclass(frozen=True, eq=False)
class NonlinearFormulas(InputMap):
    """It computes the `expressions` of the predictors, on their `count` rows."""

    predictors: Predictors
    count: int

    def apply(self, values: Named, rows: Selection = EVERY) -> dict[str, Any]:
        return self.predictors.on_rows(rows).completed(values)

    def graph(self, values: Named) -> dict[str, Any]:
        import pytensor.tensor as pt

        return self.predictors.completed(values, pt)

    def compiled(self, layout: Layout) -> Compiled:
        recorder = _Recorder(self.predictors, layout.indices, self.count)
        after = layout.with_outputs(recorder.indices, recorder.size)
        return Compiled(after, tape_log_likelihood, recorder.tape(layout.size))
