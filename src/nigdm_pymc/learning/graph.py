"""What is learnt, in PyMC: the plain definition of its rule, in a scan."""

from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt

from ..formulas.arithmetic import evaluate
from ..formulas.syntax import Node
from ..likelihood.input_maps import Named
from ..likelihood.ranges import Ranges
from ..support.arrays import Indices
from .agents import for_formulas
from .feedback import told
from .history import History
from .learner import Learner
from .rule import Rule, leaf
from .updates import Updates


def _scanned(
    rule: Rule, start: list[Any], by_update: dict[Node, Any], shared: dict[Node, Any], is_made: Any
) -> list[Any]:
    """Each variable by the number of updates and by option."""
    variables = [*map(leaf, rule.update)]

    def update(is_made: Any, *values: Any) -> list[Any]:
        leaves = dict(zip([*by_update, *variables, *shared], values, strict=True))
        new = rule.step(leaves, pt, is_made)
        return [pt.switch(is_made, x, leaves[old]) for old, x in zip(variables, new, strict=True)]

    after = pytensor.scan(
        update,
        sequences=[pt.as_tensor(x) for x in (is_made, *by_update.values())],
        outputs_info=start,
        non_sequences=[*shared.values()],
        return_updates=False,
    )
    after = after if isinstance(after, list) else [after]
    return [pt.concatenate([first[None], x]) for first, x in zip(start, after, strict=True)]


def _offered(
    rule: Rule, history: History, updates: Updates, rows: Indices, values: Named
) -> tuple[dict[str, Any], Any]:
    """Each variable by trial and response, and whether all values were finite.

    All options advance together, padded to one number of updates. `rows` are those of the steps.
    """
    options = np.arange(len(history.first_steps))
    counts = np.bincount(updates.options, updates.is_updated).astype(int)
    made = np.arange(max(counts.max(), 1))[:, None]
    cells = updates.after(np.minimum(made, counts), options)
    steps = updates.steps[cells]
    parameters = {leaf(name): values[name] for name in rule.parameters}
    shared = {node: x for node, x in parameters.items() if not x.ndim}

    def known(steps: Indices) -> dict[Node, Any]:
        columns = {node: history.column(node)[steps] for node in rule.inputs}
        return columns | {node: x[rows[steps]] for node, x in parameters.items() if x.ndim}

    at_first = known(history.first_steps) | shared
    start = [pt.zeros(len(options)) + evaluate(x, at_first, pt) for x in rule.start.values()]
    words = {leaf(x): told(history.feedback, x, steps, updates.sides[cells]) for x in rule.feedback}
    states = _scanned(rule, start, known(steps) | words, shared, made < counts)
    shown = history.shown[history.steps]
    before = updates.made_before(history.steps[:, None], shown)
    is_finite = pt.all([pt.all(pt.abs(x) < np.inf) for x in states])
    return {n: x[before, shown] for n, x in zip(rule.update, states, strict=True)}, is_finite


def learnt_graph(
    learner: Learner, history: History, updates: Updates, rows: Indices, values: Named
) -> dict[str, Any]:
    """The outputs. An impossible `lapse_max` marks an overflow, or a parameter out of range."""
    own = {name: pt.as_tensor(x) for name, x in values.items()}
    own = {name: x.squeeze() if x.type.shape == (1,) else x for name, x in own.items()}
    offered, is_finite = _offered(learner.used, history, updates, rows, own)
    in_range = [pt.all(each.holds) for each in Ranges(learner.ranges).requirements(own)]
    is_possible = pt.all([is_finite, *in_range])
    learnt = {
        name: pt.switch(is_finite, for_formulas(offered[variable], whose), 1.0)
        for name, (variable, whose) in learner.outputs.items()
    }
    return learnt | {"lapse_max": pt.switch(is_possible, own["lapse_max"], -1.0)}
