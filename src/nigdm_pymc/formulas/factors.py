"""The factors of a term, each a column or a call, and the columns that they are coded as."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..support.arrays import Floats
from ..support.errors import choices
from ..support.levels import label
from . import transforms
from .scope import LINEAR_ONLY, is_condition, is_name, options_of
from .syntax import BRACKETS, CALL, OPTION, Node, written
from .table_scope import COLUMN, columns_read, is_categorical
from .tokens import NAME, NUMBER, QUOTED, Unreadable, in_formula
from .transforms import LinearScope

# With the name of the option that says which level to leave out
CONTRASTS = {"Treatment": "reference", "Sum": "omit"}

_CODINGS = (
    ". It has sum coding, as in C(condition, Sum). To choose the baseline, quote it, as in "
    "C(condition, Treatment('easy'))"
)
_TRUTHS_IN_R = {"TRUE": "True", "FALSE": "False"}


@dataclass(frozen=True)
class Use:
    """A column in a formula, and whether it is read as categories."""

    column: str
    categorical: bool


@dataclass(frozen=True)
class Factor:
    """`node` is as `tidied` gives it, and `name` is what the coefficients are called.

    `root` computes its values. It is None for a column of categories, or C() of a column.
    """

    node: Node
    name: str
    root: Node | None = field(compare=False)
    uses: tuple[Use, ...] = field(compare=False)

    @property
    def holds_labels(self) -> bool:
        return self.root is None

    @property
    def argument(self) -> Node:
        """What gives its values or its categories."""
        return _argument(self.node)

    @property
    def is_categorical(self) -> bool:
        """As in R, a comparison is a factor with the levels False and True."""
        return self.holds_labels or is_condition(self.argument)

    @property
    def width(self) -> int:
        return transforms.width(self.argument)

    @property
    def contrast(self) -> tuple[str, Any]:
        """Treatment or Sum, and the level that the user chose to leave out, or None."""
        return _contrast(self.node)

    def written(self, quoting: Callable[[str], str] = in_formula) -> str:
        return written(self.node, quoting)

    @property
    def uncentred(self) -> "Factor":
        """A spline with R's own columns, under the same name. Any other factor stays as it is."""
        if self.node.function != "bs" or self.root is None:
            return self
        given = transforms.transform_options(self.node) | {"center": False}
        options = []
        for name, value in given.items():
            if value is not None:
                kind = NAME if isinstance(value, bool) else NUMBER
                options.append(Node(OPTION, (Node(kind, value=str(value)),), name))
        spline = self.root.value
        uncentred = dict(spline.options) | {"center": False}
        return replace(
            self,
            node=Node(CALL, (self.node.operands[0], *options), "bs"),
            root=self.root._replace(value=spline._replace(options=tuple(uncentred.items()))),
        )

    def coding(self, levels: Sequence[str], all_levels: bool) -> tuple[Floats, list[str]]:
        """A matrix of (level, column), and the columns' labels."""
        kind, chosen = self.contrast
        left_out = {"Treatment": 0, "Sum": len(levels) - 1}[kind]
        if chosen is not None:
            if label(chosen) not in levels:
                known = choices(chosen, levels)[:-1]
                raise Unreadable(f"{self.name} has no level '{chosen}'. {known}")
            left_out = levels.index(label(chosen))
        others = [k for k in range(len(levels)) if k != left_out]
        matrix = np.eye(len(levels))[:, others]
        labels = [levels[k] for k in others]
        if kind == "Sum":
            matrix[left_out] = -1
            if all_levels:
                return np.column_stack([np.ones(len(levels)), matrix]), ["mean", *labels]
        elif all_levels:
            return np.eye(len(levels)), list(levels)
        # The one column of I(x > 0) needs no label.
        return matrix, [] if is_condition(self.node) else labels


# A term's factors, each with whether it has a column for every level. The intercept has none.
type Coded = tuple[tuple[Factor, bool], ...]


def _argument(node: Node) -> Node:
    return node.operands[0] if node.function == "C" else node


def _contrast(node: Node) -> tuple[str, Any]:
    given = options_of(node, {"contrast": None})["contrast"] if node.function == "C" else None
    if given is None:
        return "Treatment", None
    if given.operation not in (NAME, CALL) or given.value not in CONTRASTS:
        raise Unreadable(f"C() cannot take {written(given)} as an option{_CODINGS}")
    (level,) = options_of(given, {CONTRASTS[given.value]: None}, skip=0).values()
    return given.value, None if level is None else transforms.plain_value(given, level, _CODINGS)


def _usual_number(spelling: str) -> str:
    if not math.isfinite(float(spelling)):
        raise Unreadable(f"the number {spelling[:20]} is too large")
    return str(int(spelling) if spelling.isdecimal() else float(spelling))


def tidied(node: Node, scope: LinearScope, is_option: bool = False) -> Node:
    """A parsed column or call in one spelling, so that equal factors have equal trees.

    Brackets go, and each column is a quoted name, spelt as in the table.
    """
    if node.operation == BRACKETS:
        return tidied(node.operands[0], scope, is_option)
    if node.operation == NUMBER:
        return node._replace(value=_usual_number(node.value))
    if is_name(node) and is_option:
        return node._replace(value=_TRUTHS_IN_R.get(node.value, node.value))
    if scope.word(node):
        return node._replace(value=node.value.capitalize())
    if is_name(node):
        return Node(QUOTED, value=scope.column(node))
    operands = []
    for k, operand in enumerate(node.operands):
        follows_argument = k > 0 and node.function in (*LINEAR_ONLY, "log")
        operands.append(tidied(operand, scope, is_option or follows_argument))
    return node._replace(operands=tuple(operands))


def short_name(node: Node) -> str:
    """A factor's name. Brackets other than a call's are left out, as in every saved fit."""
    return written(node, quoting=str, brackets=False)


def _uses(argument: Node, root: Node) -> tuple[Use, ...]:
    """In the order written. In arithmetic a column of true and false counts as numbers, as in R."""
    found = set()
    for leaf in transforms.table_leaves(root):
        found |= {Use(name, leaf.operation != COLUMN) for name in columns_read(leaf)}
    order = [node.value for node in argument.leaves(QUOTED)]
    return tuple(sorted(found, key=lambda use: (order.index(use.column), use.categorical)))


def make_factor(node: Node, name: str, trials: pd.DataFrame) -> Factor:
    """Of a tidied column or call, all of which is checked here."""
    _contrast(node)
    argument = _argument(node)
    is_coded = node.function == "C"
    if argument.operation == QUOTED and (is_coded or is_categorical(trials[argument.value])):
        return Factor(node, name, None, (Use(argument.value, True),))
    root = LinearScope(trials, "predictor").resolved(argument)
    factor = Factor(node, name, root, _uses(argument, root))
    if not any(transforms.powers(argument, 0)):
        raise Unreadable(f"{name} uses no column")
    if factor.width > 1 and factor.is_categorical:
        raise Unreadable(f"{name} compares several columns at once")
    if is_coded and not factor.is_categorical:
        raise Unreadable("C() takes a column or a comparison. Make any other column first")
    return factor
