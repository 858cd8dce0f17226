"""Choosing rows with a condition that the user typed.

The text is parsed and then interpreted here, node by node. Nothing is handed to `eval`, so a query
can compare columns and values and can do nothing else.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..support.arrays import Floats, Mask
from ..support.columns import find_column, folded, matching, quoted
from ..support.errors import InputError, choices, counted, notify
from .cells import NO_VALUE, PUNCTUATION_KEYS, as_text, is_blank, numbers
from .labels import Key, label_key

# For a column with value labels: the label that a code became, or the code that a label stands for
type Synonyms = Mapping[str, Mapping[Key, Key]]

_LONGEST = 10_000
_TOKEN = re.compile(
    r"""(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
      | `(?P<ticked>[^`]+)`
      | (?P<name>(?<![\w.])[^\W\d][\w.]*)
      | (?P<sign>&&?|\|\|?|~|!(?!=))""",
    re.VERBOSE,
)
_KEYWORDS = ("and", "or", "not", "in", "is")
_SIGNS = {"&": " and ", "|": " or ", "~": " not ", "!": " not "}
_CONSTANTS = {"true": True, "false": False, "none": None, "na": None, "nan": None, "null": None}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
}
_HELP = (
    "A query compares columns with ==, !=, <, <=, >, >= or in [...], and joins conditions with "
    "and, or, not. It cannot call functions. Put labels in quotation marks and names with spaces "
    "or brackets in `backticks`, and find empty cells with == None."
)


def select(
    frame: pd.DataFrame, query: str, synonyms: Synonyms | None = None, argument: str = "query"
) -> Mask:
    """Which rows meet the condition. `argument` is the one that it was given as."""
    return _interpret(_Interpreter.condition, frame, query, synonyms or {}, argument)


def names_in(query: str) -> list[str]:
    """The words of a query that may name columns."""
    found = (token["ticked"] or token["name"] for token in _TOKEN.finditer(query))
    return [name for name in found if name]


def may_keep(frame: pd.DataFrame, query: str) -> Mask:
    """Which rows could meet a condition that also names columns that the table lacks."""
    return _interpret(_Interpreter.possible, frame, query, {}, "query")


def _interpret(
    method: Callable[..., Mask], frame: pd.DataFrame, query: str, synonyms: Synonyms, argument: str
) -> Mask:
    if not isinstance(query, str) or len(query) > _LONGEST:
        raise InputError(
            f"{argument}= (--{argument}) must be text of at most {_LONGEST:,} characters."
        )
    names: list[str] = []

    def plain(token: re.Match[str]) -> str:
        if token["sign"]:
            return _SIGNS[token["sign"][0]]
        if token["text"]:
            return token[0]
        if token[0].lower() in _KEYWORDS:
            return token[0].lower()
        names.append(token["ticked"] or token["name"])
        return f" _{len(names) - 1} "

    try:
        text = f"({_TOKEN.sub(plain, query)}\n)"
        tree = ast.parse(text, mode="eval")
        with np.errstate(all="ignore"):
            places = {f"_{place}": name for place, name in enumerate(names)}
            interpreter = _Interpreter(frame, text, places, synonyms, argument == "unanswered")
            return method(interpreter, tree.body)
    except InputError:
        raise
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError):
        raise InputError(f'Cannot read the query "{query[:200]}". {_HELP}') from None


class _Decimal(float):
    """A number that keeps its spelling, since among labels 1.10 is not 1.1."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def __str__(self) -> str:
        return self.spelling


@dataclass(frozen=True)
class _Interpreter:
    """Gives each node its value: a column, or a constant. Any other syntax is a SyntaxError."""

    frame: pd.DataFrame
    text: str
    names: Mapping[str, str]  # for each placeholder in the text
    synonyms: Synonyms
    none_is_any_blank: bool  # OpenSesame and PsychoPy write the word None where no key was pressed

    def condition(self, node: ast.expr) -> Mask:
        match node:
            case ast.BoolOp(op, parts):
                join = operator.and_ if isinstance(op, ast.And) else operator.or_
                return reduce(join, map(self.condition, parts))
            case ast.UnaryOp(ast.Not(), part):
                return ~self.condition(part)
            case ast.Compare(first, signs, rest):
                steps = zip(signs, pairwise([first, *rest]), strict=True)
                return reduce(operator.and_, (self.compare(sign, *pair) for sign, pair in steps))
        return _truth(self.column(self.value(node)))

    def possible(self, node: ast.expr, truth: bool = True) -> Mask:
        """Where the condition could have this truth value, whatever the unknown columns hold."""
        match node:
            case ast.BoolOp(op, parts):
                join = operator.and_ if isinstance(op, ast.And) == truth else operator.or_
                return reduce(join, (self.possible(part, truth) for part in parts))
            case ast.UnaryOp(ast.Not(), part):
                return self.possible(part, not truth)
        try:
            return self.condition(node) == truth
        except InputError:
            return np.ones(len(self.frame), dtype=bool)

    def compare(self, sign: ast.cmpop, left_node: ast.expr, right_node: ast.expr) -> Mask:
        left = self.value(left_node)
        if isinstance(sign, ast.In | ast.NotIn):
            items = (
                right_node.elts if isinstance(right_node, ast.List | ast.Tuple) else [right_node]
            )
            found = np.zeros(len(self.frame), dtype=bool)
            for item in items:
                found |= self.equal(left, self.value(item))
            return found ^ isinstance(sign, ast.NotIn)
        right = self.value(right_node)
        if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](self.numeric(left), self.numeric(right))
        return self.equal(left, right) ^ isinstance(sign, ast.NotEq | ast.IsNot)

    def value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(float()):
                return _Decimal(ast.get_source_segment(self.text, node) or "")
            case ast.Constant(str() | int() as constant):
                return constant
            case ast.Name(placeholder) if placeholder in self.names:
                return self.named(self.names[placeholder])
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return -number
            case ast.UnaryOp(ast.USub(), part):
                return pd.Series(-self.numeric(self.value(part)))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                sides = (self.numeric(self.value(side)) for side in (left, right))
                return pd.Series(_OPERATORS[type(sign)](*sides))
            case ast.BoolOp() | ast.Compare() | ast.UnaryOp(ast.Not()):
                return pd.Series(self.condition(node))
        raise SyntaxError

    def named(self, name: str) -> Any:
        if name.lower() in _CONSTANTS and name not in self.frame:
            return _CONSTANTS[name.lower()]
        if not matching(name, list(self.frame.columns)):
            raise InputError(
                f"The query names '{name}', which is not a column. "
                f"{choices(name, self.frame.columns)} A label needs quotation marks."
            )
        return self.frame[find_column(self.frame, name, "query")]

    def column(self, value: Any) -> pd.Series:
        return value if isinstance(value, pd.Series) else pd.Series(value, self.frame.index)

    def numeric(self, value: Any) -> Floats:
        column = self.column(value)
        if column.dtype == "category":  # value labels have the order of their codes
            labels = self.synonyms.get(str(column.name), {})
            column = as_text(column).replace({text: str(code) for code, text in labels.items()})
        values = numbers(column)
        others = column[np.isnan(values)]
        words = others[~is_blank(others)]
        if np.isnan(values).all() and (value is None or len(words)):
            raise InputError(
                f"The query needs numbers in {quoted([column.name or value])}, which has none. "
                "Compare labels with ==, != or in [...]."
            )
        if len(words):
            notify(
                f"The query needs numbers in '{column.name}', and takes "
                f"{quoted(words.unique(), 3)} for a missing value in {counted(len(words), 'row')}."
            )
        return values

    def equal(self, left: Any, right: Any) -> Mask:
        if not isinstance(left, pd.Series):
            left, right = right, left
        if not isinstance(left, pd.Series):
            raise InputError(
                f"The query compares two values, {right!r} and {left!r}. Write the name of a "
                "column without quotation marks, or in `backticks`."
            )
        if right is None:
            is_empty = left.isna().to_numpy()
            return is_blank(left, keep=PUNCTUATION_KEYS) if self.none_is_any_blank else is_empty
        if not isinstance(right, pd.Series):
            return _holds(left, self.synonyms.get(str(left.name), {}).get(label_key(right), right))
        words = (as_text(side).str.lower().to_numpy(na_value=np.nan) for side in (left, right))
        return (numbers(left) == numbers(right)) | operator.eq(*words)


def _holds(column: pd.Series, value: Any) -> Mask:
    """Where a column holds a value: as it is spelt, or failing that, spelt in another way."""
    key = label_key(value)
    if column.dtype.kind in "biuf" and isinstance(key, float):
        return numbers(column) == key
    codes, labels = pd.factorize(as_text(column))
    hits = [label == str(value) for label in labels]
    if not any(hits):
        hits = [label_key(label) == key for label in labels]
    if not any(hits):
        if folded(value) in NO_VALUE:
            return codes < 0
        notify(
            f"The query looks for '{value}' in '{column.name}', which has no such value. "
            f"It holds {quoted(labels)}."
        )
    return np.array([*hits, False])[codes]


def _truth(column: pd.Series) -> Mask:
    """A column that stands alone as a condition. An empty cell is false."""
    codes, labels = pd.factorize(as_text(column))
    keys = [label_key(label) for label in labels]
    if column.name is None and column.dtype != bool:
        raise SyntaxError
    if not set(keys) <= {0, 1}:
        raise InputError(
            f"The query uses '{column.name}' as true or false, but it holds {quoted(labels, 5)}. "
            "Compare it with a value, or find its filled cells with != None."
        )
    return np.array([*(key == 1 for key in keys), False])[codes]
