"""What a nonlinear formula computes. This is its definition, for NumPy and PyTensor alike.

A result that does not exist, such as the log of a negative number, is NaN.
"""

import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from .links import to_own

NUMBER = "number"
COLUMN = "column"
LEVEL = "level"
PARAMETER = "parameter"


class Node(NamedTuple):
    """An operation, or a leaf whose `value` is a number, a name, or a column and its level."""

    operation: str
    operands: tuple["Node", ...] = ()
    value: Any = None

    def walk(self) -> Iterator["Node"]:
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.operands[::-1]

    def leaves(self, *kinds: str) -> list["Node"]:
        return [*dict.fromkeys(node for node in self.walk() if node.operation in kinds)]


def smooth_in(node: Node) -> set[str]:
    """The parameters that reach the result other than through a step."""
    if node.operation == PARAMETER:
        return {node.value}
    if node.operation in ("less", "equal", "sign"):
        return set()
    if node.operation == "only if":  # whose first operand is the test
        return smooth_in(node.operands[1])
    return set().union(*map(smooth_in, node.operands))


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


OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": lambda x, y, _: x + y,
    "subtract": lambda x, y, _: x - y,
    "multiply": lambda x, y, _: x * y,
    "divide": lambda x, y, _: x / y,
    "power": _power,
    "fixed power": _fixed_power,
    "minimum": lambda x, y, maths: maths.minimum(x, y),
    "maximum": lambda x, y, maths: maths.maximum(x, y),
    "less": lambda x, y, maths: _unless_undefined(x < y, maths, x, y),
    "equal": lambda x, y, maths: _unless_undefined(maths.equal(x, y), maths, x, y),
    "only if": lambda x, y, maths: _unless_undefined(maths.where(x, y, 0.0), maths, x),
    "abs": lambda x, maths: maths.abs(x),
    "sign": lambda x, maths: maths.sign(x),
    "exp": lambda x, maths: maths.exp(x),
    "log": lambda x, maths: maths.log(x),
    "tanh": lambda x, maths: maths.tanh(x),
    "expit": lambda x, maths: to_own("logit", x, maths),
}


def evaluate(root: Node, leaves: Mapping[Node, Any], maths: Any = np) -> Any:
    """`leaves` has the values of the columns, levels and parameters, which must broadcast."""

    def value(node: Node, used: Any) -> Any:
        if not node.operands:
            own = node.value if node.operation == NUMBER else leaves[node]
            return np.asarray(own, float) if maths is np else maths.as_tensor(own).astype("float64")
        operands = [value(node.operands[0], used)]
        if node.operation == "only if" and maths is not np:
            holds = maths.neq(operands[0], 0)
            operands.append(value(node.operands[1], holds if used is None else used & holds))
        else:
            operands += [value(other, used) for other in node.operands[1:]]
        if used is not None:  # a NaN in the branch that where() leaves would reach the gradient
            operands = [maths.where(used, x, 1.0) for x in operands]
        return OPERATIONS[node.operation](*operands, maths)

    with np.errstate(all="ignore"):
        return value(root, None)
