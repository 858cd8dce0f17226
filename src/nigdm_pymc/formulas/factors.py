"""The factors of a term, each a column or a call, and the columns that they are coded as."""

import ast
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..support.arrays import Floats
from ..support.errors import choices
from ..support.levels import label
from . import expressions
from .expressions import CONTRASTS, FUNCTIONS, Unreadable, function_of, is_logical, operands


@dataclass(frozen=True)
class Factor:
    """`source` has aliases for the columns, and `name` is what the coefficients are called."""

    source: str
    name: str
    holds_labels: bool  # it is a column of categories, or C() of a column

    @functools.cached_property
    def node(self) -> ast.expr:
        return ast.parse(self.source, mode="eval").body

    @property
    def argument(self) -> ast.expr:
        """What gives its values or its categories."""
        return operands(self.node)[0] if function_of(self.node) == "C" else self.node

    @property
    def is_categorical(self) -> bool:
        """As in R, a comparison is a factor with the levels False and True."""
        return self.holds_labels or is_logical(self.argument)

    @property
    def width(self) -> int:
        return expressions.width(self.argument)

    @property
    def contrast(self) -> tuple[str, Any]:
        """Treatment or Sum, and the level that the user chose to leave out, or None."""
        if function_of(self.node) != "C":
            return "Treatment", None
        match expressions.options(self.node, FUNCTIONS["C"])["contrast"]:
            case None:
                return "Treatment", None
            case ast.Name(name) if name in CONTRASTS:
                return name, None
            case ast.Call(func=ast.Name(name)) as call if name in CONTRASTS:
                (level,) = expressions.options(call, {CONTRASTS[name]: None}, skip=0).values()
                if not isinstance(level, ast.AST):
                    return name, level
        raise Unreadable("C() takes Sum, Treatment, or a baseline as in Treatment('easy')")

    @property
    def uncentred(self) -> "Factor":
        """A spline with R's own columns, under the same name. Any other factor stays as it is."""
        if function_of(self.node) != "bs":
            return self
        given = expressions.options(self.node, FUNCTIONS["bs"]) | {"center": False}
        words = (f"{key}={value}" for key, value in given.items() if value is not None)
        source = f"bs({ast.unparse(operands(self.node)[0])}, {', '.join(words)})"
        return Factor(source, self.name, self.holds_labels)

    def check(self) -> None:
        if not any(expressions.powers(self.argument, 0)):
            raise Unreadable(f"{self.name} uses no column")
        if self.is_categorical and self.width > 1:
            raise Unreadable(f"{self.name} compares several columns at once")
        _ = self.width, self.contrast  # each refuses what it cannot read
        if self.argument != self.node and not self.is_categorical:
            raise Unreadable("C() takes a column or a comparison. Make any other column first")

    def coding(self, levels: Sequence[str], all_levels: bool) -> tuple[Floats, list[str]]:
        """A matrix of (level, column), and the columns' labels."""
        kind, chosen = self.contrast
        left_out = {"Treatment": 0, "Sum": len(levels) - 1}[kind]
        if chosen is not None:
            if label(chosen) not in levels:
                known = choices(chosen, levels).rstrip(".")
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
        return matrix, [] if is_logical(self.node) else labels


# A term's factors, each with whether it has a column for every level. The intercept has none.
type Coded = tuple[tuple[Factor, bool], ...]
