"""What an expression computes: the table of functions, and the evaluator for NumPy and PyTensor.

This is the definition, and `likelihood/tape.py` is its compiled twin. To add a function, give it a
row in `FUNCTIONS` and a step there. Every value is a float, and true and false are 1 and 0. A
result that does not exist, such as the log of a negative number, is NaN, and so is any comparison
with it.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from .links import to_own
from .syntax import Node

# Two kinds of leaf. A scope may add its own: the caller gives the values of all but constants.
CONSTANT = "constant"
PARAMETER = "parameter"
# The decision time so far, in a family whose formulas may name it
TIME = Node("time", value="time")


def constant(value: float) -> Node:
    return Node(CONSTANT, value=float(value))


def apply(operation: str, *operands: Node) -> Node:
    return Node(operation, operands)


def negation(condition: Node) -> Node:
    return apply("equal", condition, constant(0))


def _unless_undefined(result: Any, maths: Any, *operands: Any) -> Any:
    undefined = functools.reduce(operator.or_, map(maths.isnan, operands))
    return maths.where(undefined, np.nan, result)


def _fixed_power(base: Any, exponent: Any, maths: Any) -> Any:
    """A base of 0 is set apart, so that the gradient there is 0 and not 0 times log 0."""
    zero = maths.equal(base, 0)
    at_zero = maths.where(exponent > 0, 0.0, maths.where(exponent < 0, np.inf, 1.0))
    result = maths.where(zero, at_zero, maths.where(zero, 1.0, base) ** exponent)
    return _unless_undefined(result, maths, base, exponent)


def _power(base: Any, exponent: Any, maths: Any) -> Any:
    """A negative base has a power only at whole exponents, where no estimate can stay."""
    return maths.where(base < 0, np.nan, _fixed_power(base, exponent, maths))


def _normal_cdf(x: Any, maths: Any) -> Any:
    return ndtr(x) if maths is np else maths.erfc(-x / np.sqrt(2)) / 2


def _where(test: Node, yes: Node, no: Node) -> Node:
    return apply("add", apply("only if", test, yes), apply("only if", negation(test), no))


class Function(NamedTuple):
    """It can `compute` its value, given NumPy or PyTensor last, or else `stands_for` a tree."""

    arguments: int
    compute: Callable[..., Any] | None = None
    stands_for: Callable[..., Node] | None = None
    is_step: bool = False  # it is flat between its jumps


# What an expression may call wherever it stands. Each works on one value at a time.
FUNCTIONS = {
    "abs": Function(1, lambda x, maths: maths.abs(x)),
    "sign": Function(1, lambda x, maths: maths.sign(x), is_step=True),
    "exp": Function(1, lambda x, maths: maths.exp(x)),
    "log": Function(1, lambda x, maths: maths.log(x)),
    "sqrt": Function(1, stands_for=lambda x: apply("fixed power", x, constant(0.5))),
    "tanh": Function(1, lambda x, maths: maths.tanh(x)),
    "expit": Function(1, lambda x, maths: to_own("logit", x, maths)),
    "Phi": Function(1, _normal_cdf),
    "minimum": Function(2, lambda x, y, maths: maths.minimum(x, y)),
    "maximum": Function(2, lambda x, y, maths: maths.maximum(x, y)),
    "where": Function(3, stands_for=_where),
    "I": Function(1, stands_for=lambda x: x),
}

# What the evaluator computes: the operators, and those functions that stand for no others
OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": lambda x, y, _: x + y,
    "subtract": lambda x, y, _: x - y,
    "multiply": lambda x, y, _: x * y,
    "divide": lambda x, y, _: x / y,
    "remainder": lambda x, y, _: x % y,
    "power": _power,
    "fixed power": _fixed_power,
    "less": lambda x, y, maths: _unless_undefined(x < y, maths, x, y),
    "equal": lambda x, y, maths: _unless_undefined(maths.equal(x, y), maths, x, y),
    "only if": lambda x, y, maths: _unless_undefined(maths.where(x, y, 0.0), maths, x),
    **{name: function.compute for name, function in FUNCTIONS.items() if function.compute},
}
_STEPS = {"less", "equal", *(name for name, function in FUNCTIONS.items() if function.is_step)}


def has_step_in(leaf: Node, root: Node) -> bool:
    """Whether the result can jump as that leaf changes."""
    for node in root.walk():
        if node.operation in (*_STEPS, "remainder") and leaf in node.walk():
            return True
        if node.operation == "only if" and leaf in node.operands[0].walk():
            return True
    return False


def has_corner_in(leaf: Node, root: Node) -> bool:
    """Whether the result's slope can jump as that leaf changes."""
    return any(
        x.operation in ("abs", "minimum", "maximum") and leaf in x.walk() for x in root.walk()
    )


def smooth_in(node: Node) -> set[Any]:
    """The parameters that reach the result other than through a step."""
    if node.operation == PARAMETER:
        return {node.value}
    if node.operation in _STEPS:
        return set()
    if node.operation == "only if":  # whose first operand is the test
        return smooth_in(node.operands[1])
    return set().union(*map(smooth_in, node.operands))


def inputs_of(root: Node) -> list[Node]:
    """The leaves whose values `evaluate` must be given."""
    leaves = (node for node in root.walk() if not node.operands and node.operation != CONSTANT)
    return [*dict.fromkeys(leaves)]


def evaluate(root: Node, leaves: Mapping[Node, Any], maths: Any = np, is_used: Any = None) -> Any:
    """The value of a tree that a scope resolved. The values of the `leaves` must broadcast.

    In PyTensor, no gradient comes from the elements for which `is_used` is false.
    """

    def value(node: Node, is_used: Any) -> Any:
        if not node.operands:
            own = node.value if node.operation == CONSTANT else leaves[node]
            return np.asarray(own, float) if maths is np else maths.as_tensor(own).astype("float64")
        first, *others = node.operands
        operands = [value(first, is_used)]
        others_are_used = is_used
        if node.operation == "only if" and maths is not np:
            holds = maths.neq(operands[0], 0)
            others_are_used = holds if is_used is None else is_used & holds
        operands += [value(other, others_are_used) for other in others]
        if is_used is not None:  # a NaN in the branch that where() leaves would reach the gradient
            operands = [maths.where(is_used, x, 1.0) for x in operands]
        return OPERATIONS[node.operation](*operands, maths)

    with np.errstate(all="ignore"):
        return value(root, is_used)
