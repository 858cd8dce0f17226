"""What a call in a formula computes, such as `I(-x^2)` or `bs(x, df=4)`.

Python parses the call, since its operators bind as R's do, but never runs it. Every value is an
array of (trial, column) in floating point, so comparisons add up as 0 and 1, as in R.
"""

import ast
import functools
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..support import limits
from ..support.arrays import Floats
from ..support.errors import notify

# Each function's options after its first argument, in order, with their defaults
FUNCTIONS: dict[str, dict[str, Any]] = {
    "C": {"contrast": None},
    "I": {},
    "center": {},
    "scale": {},
    "log": {"base": None},
    "exp": {},
    "sqrt": {},
    "poly": {"degree": 1, "raw": False},
    "bs": {"df": None, "degree": 3, "center": True},
}
CONTRASTS = {"Treatment": "reference", "Sum": "omit"}

_ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.UAdd: np.positive,
    ast.USub: np.negative,
}
_COMPARISONS: dict[type, Any] = {
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


class Unreadable(Exception):
    """What is wrong with a formula, to follow "cannot be used:"."""


def function_of(node: ast.expr) -> str:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else ""


def operands(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
            return [left, right]
        case ast.UnaryOp(operator, operand) if type(operator) in _ARITHMETIC:
            return [operand]
        case ast.Compare(left, _, others):
            return [left, *others]
        case ast.Call(args=[first, *_]) if function_of(node) in FUNCTIONS:
            return [first]
        case ast.Name() | ast.Constant(value=int() | float()):
            return []
    raise Unreadable("a function lacks its argument, or an operator its operand")


def options(call: Any, defaults: Mapping[str, Any], skip: int = 1) -> dict[str, Any]:
    """A call's options by name. Numbers and text become values, and anything else stays a node."""
    given = dict(zip(defaults, call.args[skip:], strict=False))
    given |= {keyword.arg: keyword.value for keyword in call.keywords}
    if len(given) < len(call.args[skip:]) + len(call.keywords) or given.keys() - defaults.keys():
        allowed = f"only {' and '.join(defaults)}, once" if defaults else "no options"
        raise Unreadable(f"{function_of(call)}() takes {allowed}")
    return {**defaults, **{name: _value(node) for name, node in given.items()}}


def _value(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return node


def _basis_size(call: ast.expr) -> int:
    """How many columns poly() or bs() gives."""
    name = function_of(call)
    given = options(call, FUNCTIONS[name])
    size = given["degree"] if given.get("df") is None else given["df"]
    for key, number, least in ("degree", given["degree"], int(name == "poly")), ("df", size, 1):
        if not (isinstance(number, int) and least <= number <= limits.BASIS_FUNCTIONS.most):
            raise Unreadable(
                f"{name}() cannot take that {key}. It must be a whole number from {least} to "
                f"{limits.BASIS_FUNCTIONS.most}"
            )
    if size < given["degree"]:
        raise Unreadable(f"bs() needs a df of at least its degree, {given['degree']}")
    return size


def width(node: ast.expr) -> int:
    """The number of columns, found without computing them. This also checks every part."""
    name = function_of(node)
    inner = {width(operand) for operand in operands(node)} - {1}
    if name == "C":
        raise Unreadable("C() gives categories, so no arithmetic can be done on it")
    if len(inner) + (name in ("poly", "bs")) > 1:
        raise Unreadable("it mixes the columns of poly() or bs(). Join them with : or *")
    base = options(node, FUNCTIONS[name]).get("base") if name else None
    if base is not None and not (isinstance(base, int | float) and 0 < base != 1):
        raise Unreadable("the base of log() must be a positive number other than 1")
    return _basis_size(node) if name in ("poly", "bs") else max(inner, default=1)


def is_logical(node: ast.expr) -> bool:
    if function_of(node) == "I":
        return is_logical(operands(node)[0])
    return isinstance(node, ast.Compare)


def evaluate(node: ast.expr, columns: Mapping[str, Floats], fitted: dict[str, Any]) -> Floats:
    """`fitted` keeps the means, knots and so on that the first evaluation takes from its trials."""
    values = [evaluate(operand, columns, fitted) for operand in operands(node)]
    match node:
        case ast.Name(name):
            return columns[name][:, None]
        case ast.Constant(number):
            return np.full((1, 1), number, dtype=float)
        case ast.BinOp() | ast.UnaryOp():
            return _ARITHMETIC[type(node.op)](*values)
        case ast.Compare():  # 0 < x < 1 is both comparisons
            steps = zip(node.ops, values, values[1:], strict=False)
            holds = (_COMPARISONS[type(sign)](left, right) for sign, left, right in steps)
            undefined = functools.reduce(np.logical_or, map(np.isnan, values))
            return np.where(undefined, np.nan, functools.reduce(np.logical_and, holds))
    return _call(node, values[0], fitted.setdefault(ast.unparse(node), {}))


def _call(call: ast.expr, x: Floats, fitted: dict[str, Any]) -> Floats:
    name = function_of(call)
    given = options(call, FUNCTIONS[name])
    if name in ("center", "scale"):
        mean = fitted.setdefault("mean", x.mean(axis=0))
        return (x - mean) / fitted.setdefault("sd", x.std(axis=0) if name == "scale" else 1.0)
    if name == "poly":
        from formulaic.transforms import poly

        return np.asarray(poly(x[:, 0], **given, _state=fitted))
    if name == "bs":
        return _spline(x[:, 0], _basis_size(call), given["degree"], given["center"], fitted)
    if name == "log":
        return np.log(x) / np.log(given["base"] or np.e)
    return x if name == "I" else {"exp": np.exp, "sqrt": np.sqrt}[name](x)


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


def remembers(node: ast.expr) -> bool:
    """Whether it takes constants from all the trials."""
    takes = function_of(node) in ("center", "scale", "poly", "bs")
    return takes or any(map(remembers, operands(node)))


def powers(node: ast.expr, column: int) -> Counter[str]:
    """The highest power of each variable in a column. What is no polynomial is a variable."""
    parts = [powers(x, column if column and width(x) > 1 else 0) for x in operands(node)]
    times = 1
    match node:
        case ast.Constant():
            return Counter()
        case ast.UnaryOp() | ast.BinOp(op=ast.Add() | ast.Sub()):
            return parts[0] | parts[-1]
        case ast.BinOp(op=ast.Mult()):
            return parts[0] + parts[1]
        case ast.BinOp(op=ast.Div()) if not parts[1]:
            return parts[0]
        case ast.BinOp(op=ast.Pow(), right=ast.Constant(int(n) | float(n))) if n == int(n):
            times = int(n)
        case _ if function_of(node) == "poly":
            times = column + 1
        case _ if function_of(node) not in ("I", "center", "scale"):
            return Counter({f"{ast.unparse(node)}[{column}]": 1} if any(parts) or not parts else {})
    return Counter({name: times * power for name, power in parts[0].items()})
