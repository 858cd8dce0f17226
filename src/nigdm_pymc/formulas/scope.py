"""From a parsed expression to the operations of `arithmetic.py`.

Operators and functions mean the same everywhere. What differs from place to place is what a name
stands for, and each place says that in a subclass of `Scope`. For a further kind of name, return
a leaf of your own from `Scope.name`, and give `evaluate` its values.
"""

import difflib
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from ..support import limits
from ..support.errors import listing
from .arithmetic import FUNCTIONS, PARAMETER, apply, constant, negation
from .syntax import (
    AND,
    BINARY,
    CALL,
    COMPARISON,
    LIST,
    NOT,
    OPTION,
    OR,
    UNARY,
    Node,
    spelt_number,
    written,
)
from .tokens import LABEL, NAME, NUMBER, QUOTED, Unreadable, require_size

TRUTHS = {"true": True, "false": False}  # in any letter case, unless a column has the name
MISSING = ("none", "na", "nan", "null")  # likewise

# What only a linear formula may call, and why
LINEAR_ONLY = {
    "C": "makes a factor, with a coefficient for each level",
    "center": "takes its mean from all the fitted trials",
    "scale": "takes its mean and SD from all the fitted trials",
    "poly": "makes several columns, each with a coefficient",
    "bs": "makes several columns, each with a coefficient",
}
# What to write for the functions of R, Stan and Python that have another name here
_ELSEWHERE = {
    **dict.fromkeys(("min", "pmin"), "Write minimum()"),
    **dict.fromkeys(("max", "pmax"), "Write maximum()"),
    **dict.fromkeys(("plogis", "inv_logit", "invlogit", "logistic", "sigmoid"), "Write expit()"),
    **dict.fromkeys(("factor", "as.factor"), "Write C(x)"),
    "ifelse": "Write where()",
    "fabs": "Write abs()",
    "log10": "Write log(x, 10)",
    "log2": "Write log(x, 2)",
    "relevel": "Write C(x, Treatment('easy'))",
    "gr": "gr() belongs after the bar, as in (1|gr(id, by=group))",
}
_SIGNS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "remainder"}


def is_condition(node: Node) -> bool:
    """Whether a parsed expression is true or false by its form, whatever its names hold."""
    if node.function == "I":
        return len(node.operands) == 1 and is_condition(node.operands[0])
    if node.function == "where":
        return all(map(is_condition, node.operands[1:]))
    return node.operation in (COMPARISON, AND, OR, NOT)


def is_name(node: Node) -> bool:
    return node.operation in (NAME, QUOTED)


def options_of(call: Node, defaults: Mapping[str, Any], skip: int = 1) -> dict[str, Any]:
    """A call's arguments after the first `skip`, by name. Those that were given are nodes."""
    unnamed = [node for node in call.operands if node.operation != OPTION]
    if len(unnamed) < skip:
        raise Unreadable(f"{call.value}() lacks its argument")
    given = dict(zip(defaults, unnamed[skip:], strict=False))
    given |= {node.value: node.operands[0] for node in call.operands if node.operation == OPTION}
    is_in_order = list(call.operands[: len(unnamed)]) == unnamed
    if len(given) < len(call.operands) - skip or given.keys() - defaults.keys() or not is_in_order:
        allowed = f"only {' and '.join(defaults)}, once" if defaults else "no options"
        raise Unreadable(f"{call.value}() takes {allowed} after its argument")
    return {**defaults, **given}


def _all_of(conditions: Sequence[Node]) -> Node:
    """Where one is false, those after it need no value. The halves keep a long list shallow."""
    if len(conditions) <= 1:
        return conditions[0] if conditions else constant(1)
    half = len(conditions) // 2
    return apply("only if", _all_of(conditions[:half]), _all_of(conditions[half:]))


def _any_of(conditions: Sequence[Node]) -> Node:
    if len(conditions) == 1:
        return conditions[0]
    return negation(_all_of([negation(condition) for condition in conditions]))


def few_enough_nodes(root: Node) -> list[Node]:
    """where() repeats its test, and formulas name each other, so a short text can grow huge."""
    nodes = [*itertools.islice(root.walk(), limits.OPERATIONS.most + 1)]
    what = "with all that it stands for, it has at least"
    require_size(limits.OPERATIONS, len(nodes), what, "Write a simpler one")
    return nodes


class Scope(ABC):
    """What the names mean in one place where expressions are written."""

    callable_names: tuple[str, ...] = tuple(FUNCTIONS)
    instead_of_linear = "Make such a column first"  # the remedy for a call of `LINEAR_ONLY`
    estimated_power = "power"  # the operation for an exponent that holds a parameter

    @abstractmethod
    def name(self, node: Node) -> Node:
        """The number that a name stands for."""

    def name_as_condition(self, node: Node) -> Node:
        """The 1 or 0 of a name that stands alone beside `and`, `or` or `not`."""
        raise Unreadable(
            f"{written(node)} is not true or false. Compare it, as in {written(node)} > 0"
        )

    def label(self, node: Node) -> Node:
        """The number that a label stands for."""
        raise Unreadable(f"{written(node)} can only be compared with a column, by ==, != or in")

    def equal(self, left: Node, right: Node) -> Node:
        """Of two parsed expressions. A scope that has labels compares those here."""
        return self.settled(apply("equal", self.number(left), self.number(right)))

    def settled(self, condition: Node) -> Node:
        """A comparison with a missing value has no answer, unless the scope gives it one."""
        return condition

    def resolved(self, root: Node) -> Node:
        """The tree that `evaluate` takes."""
        result = self.number(root)
        few_enough_nodes(result)
        return result

    def number(self, node: Node) -> Node:
        operation, operands, value = node
        if operation == NUMBER:
            return constant(float(value))
        if operation == LABEL:
            return self.label(node)
        if is_name(node):
            return self.name(node)
        if operation == CALL:
            return self.call(node)
        if operation == UNARY:
            operand = self.number(operands[0])
            return operand if value == "+" else apply("subtract", constant(0), operand)
        if operation == BINARY:
            left = self.number(operands[0])
            right = self.number(operands[1])
            if value != "**":
                return apply(_SIGNS[value], left, right)
            is_estimated = any(x.operation == PARAMETER for x in few_enough_nodes(right))
            return apply(self.estimated_power if is_estimated else "fixed power", left, right)
        if operation == LIST:
            raise Unreadable("a list can only follow in, as in block in [1, 2]")
        return self.condition(node)

    def condition(self, node: Node) -> Node:
        if node.operation == COMPARISON:
            return self._comparisons(node)
        if node.operation == NOT:
            return negation(self.condition(node.operands[0]))
        if node.operation in (AND, OR):
            parts = [self.condition(operand) for operand in node.operands]
            return _all_of(parts) if node.operation == AND else _any_of(parts)
        if is_name(node):
            return self.name_as_condition(node)
        if node.function == "I" and len(node.operands) == 1:
            return self.condition(node.operands[0])
        if node.operation == OPTION:
            raise Unreadable("it cannot contain = there. Compare with ==")
        value = self.number(node)
        if not is_condition(node):
            raise Unreadable(f"{written(node)} is not true or false. Compare it with a value")
        return value

    def _comparisons(self, node: Node) -> Node:
        """0 < x < 1 is both comparisons."""
        result, *others = map(self._compared, node.operands, node.value, node.operands[1:])
        for other in others:
            result = self.settled(apply("multiply", result, other))
        return result

    def _compared(self, left: Node, sign: str, right: Node) -> Node:
        if sign == "!=":
            return negation(self.equal(left, right))
        if sign == "==":
            return self.equal(left, right)
        if sign in ("in", "not in"):
            items = right.operands if right.operation == LIST else (right,)
            found = _any_of([self.equal(left, item) for item in items])
            return found if sign == "in" else negation(found)
        sides = [self.number(left), self.number(right)]
        if sign in (">", "<="):
            sides.reverse()
        less = apply("less", *sides)
        return self.settled(less if sign in ("<", ">") else negation(less))

    def call(self, node: Node) -> Node:
        name = node.value
        if name in LINEAR_ONLY:
            raise Unreadable(
                f"{name}() {LINEAR_ONLY[name]}, so it belongs in a linear formula. "
                f"{self.instead_of_linear}"
            )
        if name not in FUNCTIONS:
            raise self.unknown_function(name)
        if name == "log":
            return self._logarithm(node)
        function = FUNCTIONS[name]
        if any(operand.operation == OPTION for operand in node.operands):
            raise Unreadable(f"{name}() takes its arguments without names. Compare with ==")
        if len(node.operands) != function.arguments:
            raise Unreadable(
                f"{name}() takes {function.arguments} argument(s), not {len(node.operands)}"
            )
        arguments = [self.number(operand) for operand in node.operands]
        if name == "where":
            arguments[0] = self.settled(arguments[0])
        return function.stands_for(*arguments) if function.stands_for else apply(name, *arguments)

    def _logarithm(self, call: Node) -> Node:
        given = options_of(call, {"base": None})["base"]
        natural = apply("log", self.number(call.operands[0]))
        if given is None:
            return natural
        base = float(spelt_number(given) or 0)
        if base <= 0 or base == 1:
            raise Unreadable("the base of log() must be a positive number other than 1")
        return apply("divide", natural, constant(math.log(base)))

    def unknown_function(self, name: str) -> Unreadable:
        message = f"it cannot call {name}(), and may call only {listing(self.callable_names, 40)}"
        if name in _ELSEWHERE:
            return Unreadable(f"{message}. {_ELSEWHERE[name]}")
        nearest = difflib.get_close_matches(name, self.callable_names, n=1)
        return Unreadable(f"{message}. The nearest is {nearest[0]}()" if nearest else message)
