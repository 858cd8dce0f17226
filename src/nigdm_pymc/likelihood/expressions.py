"""A model's expressions, written out as the steps that `tape.py` takes."""

from collections.abc import Mapping

import numpy as np

from ..compiled.objective import Objective
from ..formulas.arithmetic import OPERATIONS, PARAMETER, Node, evaluate
from ..formulas.predictors import Predictors
from ..support.arrays import Floats, Indices
from .tape import ADD, DATA, POWER_OF_DATA, SOURCE, Tape, tape_log_likelihood
from .trial_likelihood import Places

_CODES = {name: code for code, name in enumerate(OPERATIONS, ADD)}


def _is_power_of_data(power: Node) -> bool:
    """Then the log of the base can be taken once, beforehand."""
    return [bool(x.leaves(PARAMETER)) for x in power.operands] == [False, True]


class Recorder:
    """`places` says where each trial finds an expression's result, among `size` of them."""

    def __init__(self, predictors: Predictors, places: Places, trials: int) -> None:
        self.places: dict[str, int | Indices] = {}
        self._steps: list[tuple[int, int, int]] = []
        self._data = [np.empty(0)]
        self._sources = [np.empty(0, np.intp)]
        self._step_starts = [0]
        self._cell_starts = [0]
        for name, expression in predictors.expressions.items():
            own = predictors.only([name])
            first, cells = own.distinct_rows(trials)
            sources = {x: np.broadcast_to(places[x], trials)[first] for x in expression.estimated}
            self._record(expression.root, own.on_rows(first).inputs, sources, {})
            self.places[name] = self.size if len(first) == 1 else self.size + cells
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
            step = _CODES[node.operation], operands[0], operands[-1]
        else:
            values = np.atleast_1d(evaluate(node, inputs))
            step = DATA, sum(map(len, self._data)), int(len(values) > 1)
            self._data.append(values)
        done[node] = len(self._steps) - self._step_starts[-1]
        self._steps.append(step)
        return done[node]

    def around(self, likelihood: Objective) -> Objective:
        """The likelihood as a function of all its point but the results."""
        operations, first, second = np.transpose(self._steps)
        tape = Tape(
            np.array(self._step_starts),
            np.array(self._cell_starts),
            operations,
            first,
            second,
            np.concatenate(self._data),
            np.concatenate(self._sources),
            likelihood.address,
            likelihood.data_address,
        )
        return Objective(tape_log_likelihood, tape, likelihood.size - self.size, likelihood)
