"""What an entry of `by=` stands for: a column, or else an expression of columns.

An expression acts as a column whose name is its text.
"""

import contextlib
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from ..support.columns import find_column, matching
from ..support.errors import InputError, choices
from .arithmetic import evaluate, inputs_of
from .scope import MISSING, is_condition, is_name
from .syntax import Node, parse
from .table_scope import TableScope, values_with_gaps
from .tokens import NAME, QUOTED, Unreadable, abridged, few_enough, tokens_of, whole_names

_IS_EMPTY = "is empty"  # a leaf, whose value is a column's name


class _SplitScope(TableScope):
    """Unlike a formula, a split may meet empty cells, and find them with == None."""

    def _is_none(self, node: Node) -> bool:
        return self.word(node) in MISSING

    def name(self, node: Node) -> Node:
        if self._is_none(node):
            raise Unreadable(f"{node.value} can only be compared with a column, by == or !=")
        return super().name(node)

    def equal(self, left: Node, right: Node) -> Node:
        for node, other in ((left, right), (right, left)):
            if self._is_none(other) and self.column(node) is not None:
                return Node(_IS_EMPTY, value=self.column(node))
        return super().equal(left, right)


@contextlib.contextmanager
def _reading(text: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as cause:
        raise InputError(f"The trials cannot be split by '{abridged(text)}': {cause}.") from None


def _parsed(table: pd.DataFrame, text: str) -> Node:
    return parse(few_enough(tokens_of(text, whole_names(list(table.columns)))))


def split_name(table: pd.DataFrame, text: str, role: str = "by") -> str:
    """The column that the text names, or the text if it is an expression. No value is read."""
    if not isinstance(text, str) or matching(text, list(table.columns)):
        return find_column(table, text, role)
    try:
        root = _parsed(table, text)
    except Unreadable as cause:
        raise InputError(
            f"There is no {role} column '{abridged(text)}', and that cannot be read as an "
            f"expression: {cause}. {choices(text, table.columns)}"
        ) from None
    return find_column(table, root.value, role) if is_name(root) else text.strip()


def columns_behind(table: pd.DataFrame, name: str) -> list[str]:
    """The columns from which a `split_name` takes its values."""
    if name in table:
        return [name]
    scope = _SplitScope(table, "by")
    with _reading(name):
        root = _parsed(table, name)
        scope.refuse_unquoted_labels(root)
        columns = [scope.column(node) for node in root.leaves(NAME, QUOTED)]
        if not any(columns):
            raise Unreadable("it uses no column")
    return [*dict.fromkeys(filter(None, columns))]


def split_values(table: pd.DataFrame, name: str, like: pd.DataFrame | None = None) -> pd.Series:
    """Those of a `split_name`. They are missing where an expression has no answer.

    `like` is the table whose labels the expression is checked against, if that is another.
    """
    known = table if like is None else like
    if name in known:
        return table[name]
    with _reading(name):
        parsed = _parsed(known, name)
        root = _SplitScope(known, "by").resolved(parsed)
    leaves = {
        leaf: table[leaf.value].isna()
        if leaf.operation == _IS_EMPTY
        else values_with_gaps(leaf, table)
        for leaf in inputs_of(root)
    }
    values = pd.Series(np.array(evaluate(root, leaves)), table.index, name=name)
    if not is_condition(parsed):
        return values
    return values.astype("boolean" if values.isna().any() else bool)


def refuse_outcomes(table: pd.DataFrame, name: str, outcomes: Collection[str]) -> None:
    for column in columns_behind(table, name):
        if column in outcomes:
            raise InputError(
                f"The trials cannot be split by {column}, which is what the model predicts. Name "
                "a column of the design."
            )


def split_column(table: pd.DataFrame, text: str, outcomes: Collection[str]) -> pd.Series:
    """What one entry of `by=` gives each row, under the name that results call it by."""
    name = split_name(table, text)
    refuse_outcomes(table, name, outcomes)
    return split_values(table, name)
