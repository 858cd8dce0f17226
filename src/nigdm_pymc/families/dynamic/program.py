"""The formulas of the drift and the boundaries, as a list of numbers that compiled code can run.

A part of a formula that does not change in time is an operand. It is computed beforehand, as any
parameter is, and trials with equal operands share a solution.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...formulas.arithmetic import PARAMETER, TIME, apply, constant, evaluate, inputs_of
from ...formulas.syntax import Node
from ...likelihood.tape import DATA, SOURCE, STEPS
from ...support.arrays import Floats
from ...support.limits import Limit, require_within

OPERANDS = Limit(12, "parts that do not change in time")
MOST_OPERANDS = OPERANDS.most
# The list begins with where the steps of the drift and of the boundaries begin and end. Then come
# the resolution, and a flag for each operand that is estimated. A step is three numbers, which are
# those of `likelihood/tape.py`, except that a leaf holds its number, or that of its operand.
DRIFT, BOUNDARY, _, RESOLUTION, ESTIMATED = range(5)
STEP_SIZE = 3
OF_TIME = -1  # a third kind of leaf


class Program(NamedTuple):
    numbers: Floats
    operands: tuple[Node, ...]


def _is_in_time(node: Node) -> bool:
    return TIME in node.walk()


def split_drift(root: Node) -> tuple[Node, Node]:
    """The sum of a formula's terms that do not change in time, and that of the others."""
    if not _is_in_time(root):
        return root, constant(0)
    if root.operation in ("add", "subtract"):
        steady, changing = zip(*map(split_drift, root.operands), strict=True)
        return _joined(root.operation, *steady), _joined(root.operation, *changing)
    if root.operation == "only if":
        test, value = root.operands
        steady_part, changing_part = split_drift(value)
        return _only_if(test, steady_part), _only_if(test, changing_part)
    return constant(0), root


def _joined(operation: str, first: Node, second: Node) -> Node:
    if second == constant(0):
        return first
    is_alone = first == constant(0) and operation == "add"
    return second if is_alone else apply(operation, first, second)


def _only_if(test: Node, value: Node) -> Node:
    return value if value == constant(0) else apply("only if", test, value)


def _steps(root: Node, operands: list[Node]) -> list[tuple[float, float, float]]:
    """The last gives the result. New operands are added to the list."""
    steps: list[tuple[float, float, float]] = []
    done: dict[tuple[float, float, float], int] = {}

    def record(node: Node, tests: Sequence[Node]) -> int:
        """In a branch that where() leaves, an operand need not exist, and is taken as 0."""
        step: tuple[float, float, float]
        if node == TIME:
            step = OF_TIME, 0, 0
        elif _is_in_time(node):
            first = record(node.operands[0], tests)
            inner = [node.operands[0], *tests] if node.operation == "only if" else tests
            second = record(node.operands[1], inner) if len(node.operands) > 1 else first
            step = STEPS[node.operation], first, second
        elif not inputs_of(node):
            step = DATA, float(evaluate(node, {})), 0
        else:
            for test in tests:
                node = _only_if(test, node)
            if node not in operands:
                operands.append(node)
            step = SOURCE, operands.index(node), 0
        if step not in done:
            done[step] = len(steps)
            steps.append(step)
        return done[step]

    record(root, ())
    return steps


def program_of(drift: Node, boundary: Node, resolution: int) -> Program:
    operands: list[Node] = []
    steps = [np.ravel(_steps(root, operands)) for root in (drift, boundary)]
    require_within(
        OPERANDS,
        len(operands),
        "The formulas of v and a have",
        "Put such parts together in brackets, as in (k * coh) * exp(-time / tau).",
    )
    estimated = np.zeros(MOST_OPERANDS)
    estimated[: len(operands)] = [bool(x.leaves(PARAMETER)) for x in operands]
    starts = ESTIMATED + MOST_OPERANDS + np.cumsum([0, *map(len, steps)])
    return Program(np.concatenate([starts, [resolution], estimated, *steps]), tuple(operands))
