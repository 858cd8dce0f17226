"""The calls that only a linear formula has, since they take constants from all its trials.

Their values are arrays of (trial, column), and so are those of the arithmetic around them.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..support import limits
from ..support.arrays import Floats
from ..support.errors import notify
from .arithmetic import FUNCTIONS, evaluate, inputs_of
from .scope import LINEAR_ONLY, options_of
from .syntax import BINARY, OPTION, UNARY, Node, spelt_number, written
from .table_scope import TableScope
from .tokens import LABEL, NAME, NUMBER, QUOTED, Unreadable, require_size

TRANSFORM = "transform"  # a leaf, whose value is a `Transform`

# Each one's options after its first argument, in order, with their defaults
OPTIONS: dict[str, dict[str, Any]] = {
    "center": {},
    "scale": {},
    "poly": {"degree": 1, "raw": False},
    "bs": {"df": None, "degree": 3, "center": True},
}
_BASES = ("poly", "bs")


class Transform(NamedTuple):
    name: str
    argument: Node  # resolved
    options: tuple[tuple[str, Any], ...]


def plain_value(call: Node, option: Node, hint: str = "") -> Any:
    """The number, label, True or False that an option was given."""
    number = spelt_number(option)
    if number is not None:
        return int(number) if number.lstrip("-").isdecimal() else float(number)
    if option.operation == NAME and option.value in ("True", "False"):
        return option.value == "True"
    if option.operation == LABEL and call.value not in OPTIONS:
        return option.value
    raise Unreadable(f"{call.value}() cannot take {written(option)} as an option{hint}")


def transform_options(call: Node) -> dict[str, Any]:
    if call.value == "scale" and len(call.operands) > 1:
        raise Unreadable(
            "scale() takes no options. To centre a column without scaling it, write center(x)"
        )
    given = options_of(call, OPTIONS[call.value])
    return {name: plain_value(call, x) if isinstance(x, Node) else x for name, x in given.items()}


def _basis_size(call: Node) -> int:
    """How many columns poly() or bs() gives."""
    name = call.value
    given = transform_options(call)
    degree = given["degree"]
    size = degree if given.get("df") is None else given["df"]
    least_degree = 1 if name == "poly" else 0
    for key, number, least in (("degree", degree, least_degree), ("df", size, 1)):
        refusal = f"{name}() cannot take that {key}"
        if not isinstance(number, int) or number < least:
            raise Unreadable(f"{refusal}. It must be a whole number, and at least {least}")
        require_size(limits.BASIS_FUNCTIONS, number, f"{refusal}: it makes", "Give a smaller one")
    if size < degree:
        raise Unreadable(f"bs() needs a df of at least its degree, {degree}")
    return size


def arguments_of(node: Node) -> tuple[Node, ...]:
    """The operands that are values, and not options."""
    if node.function in (*LINEAR_ONLY, "log"):
        return node.operands[:1]
    return tuple(operand for operand in node.operands if operand.operation != OPTION)


def width(node: Node) -> int:
    """The number of columns of a parsed expression, found without computing them."""
    inner = {width(operand) for operand in arguments_of(node)} - {1}
    is_basis = node.function in _BASES
    if len(inner) > 1 or (inner and is_basis):
        raise Unreadable("it mixes the columns of poly() or bs(). Join them with : or *")
    return _basis_size(node) if is_basis else max(inner, default=1)


class LinearScope(TableScope):
    """Inside a call of a linear formula."""

    callable_names = (*FUNCTIONS, *LINEAR_ONLY)

    def call(self, node: Node) -> Node:
        if node.value == "C":
            raise Unreadable("C() gives categories, so no arithmetic can be done on it")
        if node.value not in OPTIONS:
            return super().call(node)
        options = transform_options(node)
        if node.value == "bs":
            options["df"] = _basis_size(node)
        argument = self.resolved(node.operands[0])
        return Node(TRANSFORM, value=Transform(node.value, argument, tuple(options.items())))


def table_leaves(root: Node) -> list[Node]:
    """Those that read the table, inside the transforms too."""
    found = []
    for leaf in inputs_of(root):
        found += table_leaves(leaf.value.argument) if leaf.operation == TRANSFORM else [leaf]
    return found


def columns_of(root: Node, read: Callable[[Node], Floats], fitted: dict[Node, Any]) -> Floats:
    """The values of a resolved expression. `read` gives those of a leaf that reads the table.

    `fitted` keeps the means, knots and so on that the first evaluation takes from its trials.
    """
    leaves = {}
    for leaf in inputs_of(root):
        if leaf.operation == TRANSFORM:
            argument = columns_of(leaf.value.argument, read, fitted)
            with np.errstate(all="ignore"):
                leaves[leaf] = _transformed(leaf.value, argument, fitted.setdefault(leaf, {}))
        else:
            leaves[leaf] = read(leaf)[:, None]
    return np.atleast_2d(evaluate(root, leaves))


def _transformed(transform: Transform, x: Floats, fitted: dict[str, Any]) -> Floats:
    options = dict(transform.options)
    if transform.name == "poly":
        from formulaic.transforms import poly

        return np.asarray(poly(x[:, 0], **options, _state=fitted))
    if transform.name == "bs":
        return _spline(x[:, 0], **options, fitted=fitted)
    centred = x - fitted.setdefault("mean", x.mean(axis=0))
    if transform.name == "center":
        return centred
    return centred / fitted.setdefault("sd", x.std(axis=0))


def _spline(x: Floats, df: int, degree: int, center: bool, fitted: dict[str, Any]) -> Floats:
    """B-splines with R's knots. The df + 1 of them sum to 1, and R leaves out the first.

    With `center`, each column has a mean of 0 on the fitted trials instead: a Householder
    reflection takes the splines' means onto the first axis, and the other axes are the columns.
    """
    from scipy.interpolate import BSpline

    if not np.isfinite(x).all():
        return np.repeat(0 * x[:, None], df, axis=1)  # which is NaN where x is at fault
    if not fitted:
        inner = np.quantile(x, np.linspace(0, 1, df - degree + 2))
        if inner[0] == inner[-1]:
            return np.zeros((len(x), df))
        fitted["knots"] = np.pad(inner, degree, "edge")
    low, high = fitted["knots"][[0, -1]]
    if ((x < low) | (x > high)).any():
        notify(
            f"bs() was fitted to values from {low:.4g} to {high:.4g}. Outside them the curve is "
            "extrapolated, and can be far off."
        )
    splines = BSpline(fitted["knots"], np.eye(df + 1), degree)(x)
    if not center:
        return splines[:, 1:]
    if "turn" not in fitted:
        means = splines.mean(axis=0)
        normal = means / np.linalg.norm(means) + np.eye(df + 1)[0]
        fitted["turn"] = (np.eye(df + 1) - 2 * np.outer(normal, normal) / (normal @ normal))[:, 1:]
    return splines @ fitted["turn"]


def _whole_exponent(node: Node) -> int | None:
    """Of a parsed power such as x^2."""
    if (node.operation, node.value) != (BINARY, "**") or node.operands[1].operation != NUMBER:
        return None
    exponent = float(node.operands[1].value)
    return int(exponent) if exponent.is_integer() else None


def powers(node: Node, column: int) -> Counter[str]:
    """The highest power of each variable in a column. What is no polynomial is a variable."""
    parts = [powers(x, column if width(x) > 1 else 0) for x in arguments_of(node)]
    sign = node.value if node.operation in (UNARY, BINARY) else ""
    if sign in ("+", "-"):
        return parts[0] | parts[-1]
    if sign == "*":
        return parts[0] + parts[1]
    if (sign == "/" and not parts[1]) or node.function in ("I", "center", "scale"):
        return parts[0]
    exponent = column + 1 if node.function == "poly" else _whole_exponent(node)
    if exponent is not None:
        return Counter({name: exponent * power for name, power in parts[0].items()})
    if node.operation == QUOTED or any(parts):
        return Counter({f"{written(node)}[{column}]": 1})
    return Counter()
