"""A rule as trees of arithmetic, and the names that it shares with the rest of a model."""

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from ..formulas.arithmetic import (
    CONSTANT,
    PARAMETER,
    constant,
    evaluate,
    inputs_of,
)
from ..formulas.syntax import Node
from ..formulas.table_scope import columns_read

# What an update may know of the trial. The first are 0 for an option that was not on offer.
OF_THE_OPTION = ("shown", "chosen", "seen", "reward", "match")
OF_THE_TRIAL = ("received", "any_seen", "paused", "response", "rt")
FEEDBACK = (*OF_THE_OPTION, *OF_THE_TRIAL)
FLAGS = ("shown", "chosen", "seen", "match", "any_seen", "paused")  # these are 1 or 0
# These hide a column of the same name. The others give way to one.
HIDING = ("shown", "chosen", "seen", "reward", "received", "response", "rt")
OF_REWARDS = ("seen", "reward", "received", "any_seen", "paused")

UPPER, LOWER, OWN, OTHERS = "_upper", "_lower", "", "_others"


def leaf(name: str) -> Node:
    """A variable, a parameter or a word of `FEEDBACK`, as a tree has it."""
    return Node(PARAMETER, value=name)


def _names_in(roots: Iterable[Node]) -> list[str]:
    return [*dict.fromkeys(x.value for root in roots for x in root.leaves(PARAMETER))]


class Output(NamedTuple):
    """What a name such as Q_upper stands for in a formula."""

    variable: str
    whose: str  # UPPER, LOWER, OWN or OTHERS


def outputs_of(variables: Iterable[str], is_race: bool) -> dict[str, Output]:
    suffixes = (OWN, OTHERS) if is_race else (UPPER, LOWER)
    return {name + whose: Output(name, whose) for name in variables for whose in suffixes}


@dataclass(frozen=True, eq=False)
class Rule:
    """Each variable's first value and its update. `words` are those of `FEEDBACK` in use."""

    start: Mapping[str, Node]
    update: Mapping[str, Node]
    words: Collection[str] = FEEDBACK
    _resting: dict[Any, bool] = field(default_factory=dict, init=False, repr=False)

    @property
    def variables(self) -> list[str]:
        return [*self.update]

    @property
    def roots(self) -> list[Node]:
        return [*self.start.values(), *self.update.values()]

    @functools.cached_property
    def feedback(self) -> list[str]:
        """What its updates use of the trial."""
        return [name for name in _names_in(self.roots) if name in self.words]

    @functools.cached_property
    def parameters(self) -> list[str]:
        return [x for x in _names_in(self.roots) if x not in self.update and x not in self.words]

    @functools.cached_property
    def inputs(self) -> list[Node]:
        """The leaves that read the table."""
        leaves = (x for root in self.roots for x in inputs_of(root))
        return [*dict.fromkeys(filter(columns_read, leaves))]

    @property
    def columns(self) -> list[str]:
        return [*dict.fromkeys(name for x in self.inputs for name in columns_read(x))]

    def only(self, variables: Iterable[str]) -> Self:
        """Those variables, and the ones from which they are computed."""
        needed = {*variables}
        for _ in self.update:
            needed |= {*_names_in(self.update[x] for x in needed)} & self.update.keys()
        kept = [name for name in self.update if name in needed]
        return type(self)(
            {name: self.start[name] for name in kept},
            {name: self.update[name] for name in kept},
            self.words,
        )

    def is_alike_for_all_options(self, variable: str) -> bool:
        return not {*self.only([variable]).feedback} & {*OF_THE_OPTION}

    def given(self, feedback: Mapping[str, float]) -> dict[str, Node]:
        """The updates, simplified for those values."""
        known = {leaf(name): constant(x) for name, x in feedback.items() if name in self.words}
        return {name: simplified(root, known) for name, root in self.update.items()}

    def rests(self, flags: Mapping[str, float]) -> bool:
        """Whether every variable stays as it is where the flags have those values."""
        key = tuple(flags.items())
        if key not in self._resting:
            unseen = {"reward": 0.0} if flags.get("seen") == 0 else {}
            updates = self.given({**flags, **unseen})
            self._resting[key] = all(root == leaf(name) for name, root in updates.items())
        return self._resting[key]

    @functools.cached_property
    def rests_unless_shown(self) -> bool:
        return self.rests(dict.fromkeys(OF_THE_OPTION, 0.0))

    def step(self, values: Mapping[Node, Any], maths: Any = np, is_used: Any = None) -> list[Any]:
        """The definition: each variable's new value, from the values of all leaves."""
        return [evaluate(root, values, maths, is_used) for root in self.update.values()]


_ZERO = constant(0)
_ONE = constant(1)


def simplified(node: Node, known: Mapping[Node, Node]) -> Node:
    """With the `known` leaves replaced, and without the arithmetic that then changes nothing."""
    if not node.operands:
        return known.get(node, node)
    node = node._replace(operands=tuple(simplified(x, known) for x in node.operands))
    operation = node.operation
    first, second = node.operands[0], node.operands[-1]
    if operation == "multiply" and _ZERO in node.operands:
        return _ZERO
    if operation in ("divide", "only if") and first == _ZERO:
        return _ZERO
    if operation == "subtract" and first == second:
        return _ZERO
    if all(x.operation == CONSTANT for x in node.operands):
        return constant(evaluate(node, {}))
    if (operation, first) in (("add", _ZERO), ("multiply", _ONE), ("only if", _ONE)):
        return second
    neutral = {"add": _ZERO, "subtract": _ZERO, "multiply": _ONE, "divide": _ONE}
    return first if neutral.get(operation) == second else node
