"""Choosing rows with a condition that the user typed.

A query is an expression like any other, and is never run as code. It differs in what it meets: a
file as it was written, with empty cells, numbers among words, and codes that have labels. Every row
must be kept or left out, so a comparison with a missing value is false.
"""

import contextlib
import difflib
import operator
import re
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.arithmetic import evaluate
from ..formulas.scope import MISSING, TRUTHS, Scope, is_name
from ..formulas.syntax import AND, NOT, OR, Node, parse, spelt_number
from ..formulas.table_scope import same_labels, share_a_label
from ..formulas.tokens import LABEL, NAME, QUOTED, Unreadable, abridged, tokens_of
from ..support import limits
from ..support.arrays import Floats, Mask
from ..support.columns import find_column, folded, matching, quoted
from ..support.errors import InputError, choices, counted, notify
from ..support.levels import Key, label_key
from ..support.limits import require_within
from .cell_values import NO_VALUE, PUNCTUATION_KEYS, as_text, is_blank, numbers

# For a column with value labels: the label that a code became, or the code that a label stands for
type Synonyms = Mapping[str, Mapping[Key, Key]]

_VALUES = "values"  # a leaf, whose value is a number that the scope gave it
_GROUPED_DIGITS = re.compile(r"\d+(?:_\d+)+")  # as Python writes 1_000
_ESCAPE = re.compile(r"""\\(?:[\\'"abfnrtv]|[0-7]{1,3}|x[\da-fA-F]{2}|u[\da-fA-F]{4})""")
_HELP = (
    "A query compares columns with ==, !=, <, <=, >, >= or in [...], and joins conditions with "
    "and, or, not. Put labels in quotation marks and names with spaces or brackets in "
    "`backticks`, and find empty cells with == None."
)


def select(
    frame: pd.DataFrame, query: str, synonyms: Synonyms | None = None, argument: str = "query"
) -> Mask:
    """Which rows meet the condition. `argument` is the one that it was given as."""
    with _reading(query, argument):
        scope = _QueryScope(frame, synonyms or {}, none_is_any_blank=argument == "unanswered")
        return scope.rows_where(parse([*tokens_of(query)]))


def names_in(query: str) -> list[str]:
    """The words of a query that may name columns."""
    return [token.word.strip("`") for token in tokens_of(query) if token.kind in (NAME, QUOTED)]


def may_keep(frame: pd.DataFrame, query: str) -> Mask:
    """Which rows could meet a condition that also names columns that the table lacks."""
    with _reading(query, "query"):
        scope = _QueryScope(frame, {}, none_is_any_blank=False)
        return _possible(scope, parse([*tokens_of(query)]), True)


@contextlib.contextmanager
def _reading(query: str, argument: str) -> Iterator[None]:
    if not isinstance(query, str):
        raise InputError(f'{argument}= (--{argument}) must be text, such as "block > 1".')
    what = f"{argument}= (--{argument}) has"
    require_within(
        limits.QUERY,
        len(query),
        what,
        "For many values, write in [...], or filter the table first.",
    )
    start = f'Cannot read the query "{abridged(query)}"'
    try:
        yield
    except Unreadable as cause:
        raise InputError(f"{start}: {cause}. {_HELP}") from None
    except RecursionError:
        raise InputError(f"{start}: its arithmetic is too long. Make a column first.") from None


def _possible(scope: "_QueryScope", node: Node, truth: bool) -> Mask:
    """Where a condition could have this truth value, whatever the unknown columns hold."""
    if node.operation in (AND, OR):
        needs_all = (node.operation == AND) == truth
        parts = (_possible(scope, part, truth) for part in node.operands)
        return reduce(operator.and_ if needs_all else operator.or_, parts)
    if node.operation == NOT:
        return _possible(scope, node.operands[0], not truth)
    try:
        return scope.rows_where(node) == truth
    except InputError:
        return np.ones(len(scope.frame), dtype=bool)


class _QueryScope(Scope):
    """Names are the columns of one table, so each comparison is worked out as it is met.

    `none_is_any_blank` is for OpenSesame and PsychoPy, which write None where no key was pressed.
    """

    def __init__(self, frame: pd.DataFrame, synonyms: Synonyms, none_is_any_blank: bool) -> None:
        self.frame = frame
        self._synonyms = synonyms
        self._none_is_any_blank = none_is_any_blank
        self._leaves: dict[Node, Any] = {}

    def rows_where(self, node: Node) -> Mask:
        return self._values(self.condition(node)) == 1

    def _leaf(self, values: Floats | Mask) -> Node:
        leaf = Node(_VALUES, value=len(self._leaves))
        self._leaves[leaf] = values
        return leaf

    def _values(self, resolved: Node) -> Floats:
        return np.broadcast_to(evaluate(resolved, self._leaves), len(self.frame))

    def settled(self, condition: Node) -> Node:
        return self._leaf(np.nan_to_num(self._values(condition)) != 0)

    def name(self, node: Node) -> Node:
        return self._leaf(self._numbers(self._operand(node)))

    def label(self, node: Node) -> Node:
        return self._leaf(self._numbers(self._operand(node)))

    def name_as_condition(self, node: Node) -> Node:
        value = self._operand(node)
        if isinstance(value, pd.Series):
            return self._leaf(_truth(value))
        return self.name(node) if isinstance(value, bool) else super().name_as_condition(node)

    def _operand(self, node: Node) -> Any:
        """A column, or one value. A number keeps its spelling, as among labels 1.10 is not 1.1."""
        if node.operation == LABEL:
            return _ESCAPE.sub(lambda match: match[0].encode().decode("unicode_escape"), node.value)
        if is_name(node):
            return self._named(node.value)
        return spelt_number(node) or pd.Series(self._values(self.number(node)), self.frame.index)

    def _named(self, name: str) -> Any:
        if name.lower() in (*TRUTHS, *MISSING) and name not in self.frame:
            return TRUTHS.get(name.lower())
        if matching(name, list(self.frame.columns)):
            return self.frame[find_column(self.frame, name, "query")]
        if _GROUPED_DIGITS.fullmatch(name):
            return name.replace("_", "")
        raise InputError(
            f"The query names '{name}', which is not a column. "
            f"{choices(name, self.frame.columns)} A label needs quotation marks."
        )

    def _numbers(self, value: Any) -> Floats:
        column = value if isinstance(value, pd.Series) else pd.Series(value, self.frame.index)
        if column.dtype == "category":  # value labels have the order of their codes
            labels = self._synonyms.get(str(column.name), {})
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

    def equal(self, left: Node, right: Node) -> Node:
        column = self._operand(left)
        other = self._operand(right)
        if not isinstance(column, pd.Series):
            column, other = other, column
        if not isinstance(column, pd.Series):
            raise InputError(
                f"The query compares two values, {other!r} and {column!r}. Write the name of a "
                "column without quotation marks, or in `backticks`."
            )
        if isinstance(other, pd.Series):
            return self._leaf(_same(column, other))
        if other is None and self._none_is_any_blank:
            return self._leaf(is_blank(column, keep=PUNCTUATION_KEYS))
        if other is None:
            return self._leaf(column.isna().to_numpy())
        synonyms = self._synonyms.get(str(column.name), {})
        return self._leaf(_holds(column, synonyms.get(label_key(other), other)))


def _same(left: pd.Series, right: pd.Series) -> Mask:
    """Where two columns hold the same number or label."""
    if left.dtype.kind in "biuf" and right.dtype.kind in "biuf":
        return numbers(left) == numbers(right)
    are_columns = left.name is not None and right.name is not None
    if are_columns and not share_a_label(left, right):
        notify(
            f"The query compares '{left.name}' with '{right.name}', which share no label.",
            f"They hold {quoted(left.dropna().unique(), 5)}, and "
            f"{quoted(right.dropna().unique(), 5)}.",
        )
    return same_labels(left, right) == 1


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
        close = difflib.get_close_matches(str(value), list(labels), n=1)
        nearest = f" Did you mean '{close[0]}'?" if close else ""
        notify(
            f"The query looks for '{value}' in '{column.name}', which has no such value. "
            f"It holds {quoted(labels)}.{nearest}"
        )
    return np.array([*hits, False])[codes]


def _truth(column: pd.Series) -> Mask:
    """A column that stands alone as a condition. An empty cell is false."""
    codes, labels = pd.factorize(as_text(column))
    keys = [label_key(label) for label in labels]
    if not set(keys) <= {0, 1}:
        raise InputError(
            f"The query uses '{column.name}' as true or false, but it holds {quoted(labels, 5)}. "
            "Compare it with a value, or find its filled cells with != None."
        )
    return np.array([*(key == 1 for key in keys), False])[codes]
