"""Reading a formula that names defined parameters, such as k * sign(c) * abs(c)**g.

Its names become placeholders before Python parses it, and nothing in it is run as code.
"""

import ast
import functools
import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..support import limits
from ..support.arrays import Floats
from ..support.columns import find_column, matching
from ..support.errors import choices, listing
from ..support.levels import label, labels_of, levels_of
from .arithmetic import COLUMN, LEVEL, NUMBER, PARAMETER, Node, evaluate
from .design_matrix import finite_numbers, level_codes
from .expressions import Unreadable
from .formula import is_categorical, reading
from .tokens import BACKTICKS, number, right_side, tokens_of

# With the number of arguments that each takes
FUNCTIONS = dict.fromkeys(("abs", "sign", "exp", "log", "sqrt", "tanh", "expit"), 1)
FUNCTIONS |= {"minimum": 2, "maximum": 2, "where": 3}
_ELSEWHERE = {"min": "minimum", "pmin": "minimum", "max": "maximum", "pmax": "maximum"}
_ELSEWHERE |= dict.fromkeys(("plogis", "inv_logit", "invlogit", "logistic", "sigmoid"), "expit")
_ELSEWHERE |= {"ifelse": "where", "fabs": "abs"}
_SIGNS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_IN_DEFINE = (
    "it names a defined parameter, so it is arithmetic. Put predictors and random effects in that "
    "parameter's own formula, as in define={'k': 'condition + (1|id)'}"
)
_HINTS = {
    **dict.fromkeys(("|", "||", ":"), _IN_DEFINE),
    "&": "it cannot contain &. Multiply the comparisons, as in (x > 0) * (y > 0)",
    "=": "it cannot contain =. Compare with ==, and give a function's arguments without names",
}
_TEXT = "text"  # a leaf that may only be compared with a column


@dataclass(frozen=True, eq=False)
class Expression:
    """`names` has the defined parameters that the text names, and `levels` each factor's."""

    parameter: str
    text: str
    root: Node
    names: tuple[str, ...]
    levels: Mapping[str, list[Any]]

    @functools.cached_property
    def estimated(self) -> tuple[str, ...]:
        return tuple(leaf.value for leaf in self.root.leaves(PARAMETER))

    @functools.cached_property
    def columns(self) -> dict[str, bool]:
        """And whether each holds categories."""
        leaves = self.root.leaves(COLUMN, LEVEL)
        names = (x.value if x.operation == COLUMN else x.value[0] for x in leaves)
        return {name: name in self.levels for name in names}

    def inputs(self, trials: pd.DataFrame) -> dict[Node, Floats]:
        found = {}
        for leaf in self.root.leaves(COLUMN, LEVEL):
            if leaf.operation == COLUMN:
                found[leaf] = finite_numbers(trials[leaf.value], f"the formula of {self.parameter}")
            else:
                level_codes(column := trials[leaf.value[0]], self.levels[leaf.value[0]])
                found[leaf] = (labels_of(column) == leaf.value[1]).astype(float)
        return found

    def value(self, values: Mapping[str, Any], inputs: Mapping[Node, Any], maths: Any = np) -> Any:
        own = {Node(PARAMETER, value=name): values[name] for name in self.estimated}
        return evaluate(self.root, {**inputs, **own}, maths)


def names_in(parameter: str, text: str, defined: Collection[str]) -> list[str]:
    """The defined parameters that a formula names. A tag or an option may look like one."""
    words = ["", *(token.word for token in tokens_of(right_side(parameter, text))), ""]
    triples = zip(words, words[1:], words[2:], strict=False)
    named = (x for before, x, after in triples if after != "=" and (before, after) != ("|", "|"))
    return [*dict.fromkeys(word for word in named if word in defined)]


def constant(value: float) -> Node:
    return Node(NUMBER, value=float(value))


def _apply(operation: str, *operands: Node) -> Node:
    return Node(operation, operands)


def _not(condition: Node) -> Node:
    return _apply("equal", condition, constant(0))


class _Reader:
    def __init__(self, trials: pd.DataFrame, known: Mapping[str, Node], others: Collection[str]):
        self._trials = trials
        self._known = known
        self._others = others
        self.leaves = list[Node]()

    def _leaf(self, kind: str | None, word: str) -> Node:
        if kind == "number":
            return constant(float(number(word)))
        if kind == "text":
            return Node(_TEXT, value=word[1:-1])
        if word in self._known:
            return self._known[word]
        name = word.strip("`")
        columns = list(self._trials.columns)
        if word in self._others and word not in columns:
            raise Unreadable(
                f"it names {word}, and may name only columns and defined parameters. To use "
                f"{word} here, define a parameter such as {word}0, and write {word}='{word}0'"
            )
        if not matching(name, columns):
            if joins := {"and", "or", "not", "if", "else"} & {*name.split()}:
                raise Unreadable(
                    f"it cannot contain '{min(joins)}'. Multiply comparisons, as in "
                    "(x > 0) * (y > 0), and choose with where(test, yes, no)"
                )
            known = choices(name, [*self._known, *columns]).rstrip(".")
            raise Unreadable(f"{name} is neither a column nor a defined parameter. {known}")
        return Node(COLUMN, value=find_column(self._trials, name, "predictor"))

    def words(self, text: str) -> Iterator[str]:
        """The tokens as Python writes them, with x0, x1, … for the `leaves`."""
        if len(tokens := tokens_of(text.replace("−", "-"))) > limits.SYMBOLS.most:
            raise Unreadable(f"it has over {limits.SYMBOLS.most} symbols")
        for word in (token.word for token in tokens if token.word in _HINTS):
            raise Unreadable(_HINTS[word])
        for (kind, word), after in zip(tokens, [*(x.word for x in tokens[1:]), ""], strict=True):
            if kind == "other":
                raise Unreadable(f"it cannot contain {word}. {BACKTICKS}")
            if kind == "name" and after == "(":
                if word not in FUNCTIONS:
                    hint = f". Write {_ELSEWHERE[word]}()" if word in _ELSEWHERE else ""
                    hint = f". For a product, write {word} * (...)" if word in self._known else hint
                    raise Unreadable(
                        f"it calls {word}(), and may call only {listing(FUNCTIONS)}{hint}"
                    )
                yield word
            elif kind == "sign":
                yield "**" if word == "^" else word
            else:
                self.leaves.append(self._leaf(kind, word))
                yield f"x{len(self.leaves) - 1}"

    def _as_leaf(self, node: ast.expr) -> Node | None:
        return self.leaves[int(node.id[1:])] if isinstance(node, ast.Name) else None

    def _level(self, left: ast.expr, right: ast.expr) -> Node | None:
        """Of a comparison such as condition == 'easy'."""
        for column, level in itertools.permutations(map(self._as_leaf, (left, right))):
            if not (column and level and column.operation == COLUMN):
                continue
            values = self._trials[column.value]
            is_label = level.operation == NUMBER and not pd.api.types.is_numeric_dtype(values)
            if level.operation == _TEXT or is_label:
                labels = [*map(label, levels_of(values))]
                wanted = label(level.value)
                if len(found := matching(wanted, labels)) != 1:
                    known = choices(wanted, labels).rstrip(".")
                    raise Unreadable(f"{column.value} has no level '{wanted}'. {known}")
                return Node(LEVEL, value=(column.value, found[0]))
        return None

    def _compared(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Node:
        if isinstance(sign, ast.Eq | ast.NotEq):
            same = self._level(left, right) or _apply("equal", self.node(left), self.node(right))
            return same if isinstance(sign, ast.Eq) else _not(same)
        sides = [self.node(left), self.node(right)]
        less = _apply("less", *(sides if isinstance(sign, ast.Lt | ast.GtE) else sides[::-1]))
        return less if isinstance(sign, ast.Lt | ast.Gt) else _not(less)

    def _number(self, leaf: Node) -> Node:
        if leaf.operation == _TEXT:
            raise Unreadable(f"'{leaf.value}' can only be compared with a column, by == or !=")
        if leaf.operation == COLUMN and not pd.api.types.is_numeric_dtype(self._trials[leaf.value]):
            first = label(levels_of(self._trials[leaf.value])[0])
            if first.lstrip("-").replace(".", "", 1).isdecimal():
                raise Unreadable(
                    f"{leaf.value} holds its numbers as text or categories. Convert it with "
                    f"trials['{leaf.value}'].astype(float)"
                )
            raise Unreadable(
                f"{leaf.value} holds categories, so no arithmetic can be done on it. Put it in "
                f"the formula of a defined parameter, or compare it: ({leaf.value} == '{first}')"
            )
        return leaf

    def node(self, parsed: ast.expr) -> Node:
        if leaf := self._as_leaf(parsed):
            return self._number(leaf)
        match parsed:
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.node(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return _apply("subtract", constant(0), self.node(operand))
            case ast.BinOp(left, ast.Pow(), right):
                base = self.node(left)
                exponent = self.node(right)
                estimated = any(node.operation == PARAMETER for node in _nodes(exponent))
                return _apply("power" if estimated else "fixed power", base, exponent)
            case ast.BinOp(left, sign, right) if type(sign) in _SIGNS:
                return _apply(_SIGNS[type(sign)], self.node(left), self.node(right))
            case ast.Compare(left, signs, others):  # 0 < x < 1 is both comparisons
                each = map(self._compared, [left, *others], signs, others)
                return functools.reduce(functools.partial(_apply, "multiply"), each)
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                return _call(name, [*map(self.node, arguments)])
        raise SyntaxError


def _nodes(root: Node) -> list[Node]:
    """Formulas that name each other could have astronomically many."""
    if (
        len(nodes := [*itertools.islice(root.walk(), limits.OPERATIONS.most + 1)])
        > limits.OPERATIONS.most
    ):
        raise Unreadable(
            f"with the formulas that it names, it has over {limits.OPERATIONS.most} operations and "
            "names"
        )
    return nodes


def _call(name: str, arguments: list[Node]) -> Node:
    if len(arguments) != FUNCTIONS[name]:
        raise Unreadable(f"{name}() takes {FUNCTIONS[name]} argument(s), not {len(arguments)}")
    if name == "sqrt":
        return _apply("fixed power", *arguments, constant(0.5))
    if name == "where":
        holds, yes, no = arguments
        return _apply("add", _apply("only if", holds, yes), _apply("only if", _not(holds), no))
    return _apply(name, *arguments)


def parse_expression(
    parameter: str,
    text: str,
    trials: pd.DataFrame,
    known: Mapping[str, Node],
    others: Collection[str],
) -> Expression:
    """`known` has what each defined parameter stands for, and `others` the family's parameters."""
    text = right_side(parameter, text)
    reader = _Reader(trials, known, others)
    with reading(parameter, text):
        try:
            root = reader.node(ast.parse(" ".join(reader.words(text)), mode="eval").body)
        except SyntaxError:
            raise Unreadable(
                "its arithmetic is not complete. Check that the brackets pair up, and that a sign "
                "stands between any two names or numbers"
            ) from None
        nodes = _nodes(root)
    compared = [node.value[0] for node in nodes if node.operation == LEVEL]
    compared += [
        x.value for x in nodes if x.operation == COLUMN and is_categorical(trials[x.value])
    ]
    levels = {name: levels_of(trials[name]) for name in dict.fromkeys(compared)}
    return Expression(parameter, text, root, tuple(names_in(parameter, text, known)), levels)
