"""Expressions whose names are the columns of a table, and how labels are compared in them."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..support.arrays import Floats, Indices
from ..support.columns import find_column, matching, quoted
from ..support.errors import InputError, choices, notify
from ..support.levels import Key, label, label_key, labels_of, levels_of
from .arithmetic import constant
from .scope import MISSING, TRUTHS, Scope, is_name
from .syntax import COMPARISON, Node, spelt_number
from .tokens import LABEL, NAME, Unreadable

# The leaves that read a table
COLUMN = "column"  # its value is the column's name
FLAG = "flag"  # likewise, for a column of true and false that stands as a condition
LEVEL = "level"  # its value is a `Level`
SAME_LABEL = "same label"  # its value is a `Pair`


class Level(NamedTuple):
    """A column holds this label, which is one of its `known` ones."""

    column: str
    label: str
    known: tuple[str, ...]


class Pair(NamedTuple):
    """Two columns hold the same label. `known` has the labels of both."""

    columns: tuple[str, str]
    by_spelling: bool  # since one has labels, such as a and A, that differ in nothing else
    known: tuple[str, ...]


def is_categorical(column: pd.Series) -> bool:
    return pd.api.types.is_bool_dtype(column) or not pd.api.types.is_numeric_dtype(column)


def level_codes(column: pd.Series, levels: Sequence[Any]) -> Indices:
    """The index of each value among the fitted levels."""
    known = [label(level) for level in levels]
    found = labels_of(column)
    codes = pd.Index(known).get_indexer(pd.Index(found))
    if (codes < 0).any():
        new = found[codes < 0][0]
        raise InputError(
            f"The fitted trials have no {column.name} '{new}', so its effect is not known. "
            f"{choices(new, known)}"
        )
    return codes


def finite_numbers(column: pd.Series, role: str) -> Floats:
    values = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    if not np.isfinite(values).all():
        bad = np.flatnonzero(~np.isfinite(values))[0]
        raise InputError(
            f"Column {column.name} must hold finite numbers for {role}, but row "
            f"{column.index[bad]} has '{column.iloc[bad]}'. Correct it or leave it out."
        )
    return values


def _keys(labels: Sequence[Any], by_spelling: bool) -> list[Key]:
    return [label(x) if by_spelling else label_key(x) for x in labels]


def _labels_in(column: pd.Series) -> list[str]:
    return [label(level) for level in levels_of(column)]


def share_a_label(left: pd.Series, right: pd.Series, by_spelling: bool = False) -> bool:
    return len(labels_lacking(left, right, by_spelling)) < len(_labels_in(left))


def _not_among(column: pd.Series, known: Sequence[str], by_spelling: bool) -> list[str]:
    """The column's labels that equal none of the known ones."""
    known_keys = set(_keys(known, by_spelling))
    labels = _labels_in(column)
    keys = _keys(labels, by_spelling)
    return [text for text, key in zip(labels, keys, strict=True) if key not in known_keys]


def labels_lacking(column: pd.Series, other: pd.Series, by_spelling: bool = False) -> list[str]:
    """Those of a column that the other never has."""
    return _not_among(column, _labels_in(other), by_spelling)


def same_labels(left: pd.Series, right: pd.Series, by_spelling: bool = False) -> Floats:
    """1 where two columns hold the same label, 0 where they differ, and NaN where one has none."""
    codes_of_keys: dict[Key, int] = {}
    sides = []
    for column in (left, right):
        codes, labels = pd.factorize(column)
        keys = _keys(labels.tolist(), by_spelling)
        shared = [codes_of_keys.setdefault(key, len(codes_of_keys)) for key in keys]
        sides.append(np.array([*shared, np.nan])[codes])  # a missing value has the code −1
    return np.where(np.isnan(sides[0] + sides[1]), np.nan, sides[0] == sides[1])


def columns_read(leaf: Node) -> tuple[str, ...]:
    if leaf.operation == SAME_LABEL:
        return leaf.value.columns
    if leaf.operation == LEVEL:
        return (leaf.value.column,)
    return (leaf.value,) if leaf.operation in (COLUMN, FLAG) else ()


def values_with_gaps(leaf: Node, table: pd.DataFrame) -> Floats:
    """A leaf's value in each row, which is NaN where a cell is empty."""
    first, *others = (table[name] for name in columns_read(leaf))
    if leaf.operation == SAME_LABEL:
        return same_labels(first, others[0], leaf.value.by_spelling)
    if leaf.operation == LEVEL:
        return np.where(first.isna(), np.nan, labels_of(first) == leaf.value.label)
    return first.to_numpy(float, na_value=np.nan)


def values_for_formula(leaf: Node, trials: pd.DataFrame, role: str) -> Floats:
    """The same on fitted or new trials, where an empty cell is an error."""
    if leaf.operation == COLUMN:
        return finite_numbers(trials[leaf.value], role)
    for name in columns_read(leaf):
        is_empty = trials[name].isna()
        if is_empty.any():
            raise InputError(
                f"Column {name} has no value in row {is_empty.idxmax()}, and {role} compares it. "
                "Fill it, or drop the row."
            )
        if leaf.operation == LEVEL:
            level_codes(trials[name], leaf.value.known)  # which refuses a new label
        elif leaf.operation == FLAG:
            level_codes(trials[name].astype(float), (0, 1))
        else:
            _note_new_labels(trials[name], leaf.value)
    return values_with_gaps(leaf, trials)


def _note_new_labels(column: pd.Series, pair: Pair) -> None:
    """A new label can be compared as well as any, but it may be mistyped."""
    new = _not_among(column, pair.known, pair.by_spelling)
    if new:
        notify(
            f"The fitted trials have no {column.name} {quoted(new, 4)}, so in "
            f"{' == '.join(pair.columns)} it equals none of their labels.",
            f"They have {quoted(pair.known)}.",
        )


class TableScope(Scope):
    """Names are columns. `role` says, in an error, what a column was wanted for."""

    def __init__(self, table: pd.DataFrame, role: str) -> None:
        self.table = table
        self.role = role

    def word(self, node: Node) -> str:
        """A name such as True or None in lower case, unless a column has it. Otherwise ""."""
        word = node.value.lower() if node.operation == NAME else ""
        is_word = word in (*TRUTHS, *MISSING) and not matching(word, list(self.table.columns))
        return word if is_word else ""

    def column(self, node: Node) -> str | None:
        """The column that a node names, or None if it is something else."""
        if not is_name(node) or self.word(node):
            return None
        return find_column(self.table, node.value, self.role)

    def name(self, node: Node) -> Node:
        name = self.column(node)
        if name is not None:
            self._require_numbers(self.table[name])
            return Node(COLUMN, value=name)
        if self.word(node) in TRUTHS:
            return constant(TRUTHS[self.word(node)])
        raise Unreadable(
            f"it names {node.value}, but a model leaves out the trials on which a predictor is "
            "missing. Fill the empty cells with a label of their own first"
        )

    def _require_numbers(self, column: pd.Series) -> None:
        if pd.api.types.is_numeric_dtype(column):
            return
        first = next(iter(_labels_in(column)), "")
        if first.lstrip("-").replace(".", "", 1).isdecimal():
            raise Unreadable(
                f"{column.name} holds its numbers as text or categories. Convert it with "
                f"trials['{column.name}'].astype(float)"
            )
        raise Unreadable(
            f"{column.name} holds categories, so no arithmetic can be done on it. Compare it with "
            f"a label, as in {column.name} == '{first}', or with another column"
        )

    def name_as_condition(self, node: Node) -> Node:
        value = self.name(node)
        name = self.column(node)
        if name is None:
            return value
        if not self.table[name].dropna().astype(float).isin((0, 1)).all():
            raise Unreadable(
                f"it uses {name} as true or false, but that holds "
                f"{quoted(_labels_in(self.table[name]), 5)}. Compare it with a value"
            )
        return Node(FLAG, value=name)

    def _holds_labels(self, name: str) -> bool:
        return not pd.api.types.is_numeric_dtype(self.table[name])

    def equal(self, left: Node, right: Node) -> Node:
        first = self.column(left)
        second = self.column(right)
        if first and second and (self._holds_labels(first) or self._holds_labels(second)):
            return self._same_label(first, second)
        for name, other in ((first, right), (second, left)):
            if name is None:
                continue
            if other.operation == LABEL:
                return self._level(name, other.value)
            if self._holds_labels(name) and self.word(other) in TRUTHS:
                return self._level(name, other.value)
            number = spelt_number(other)
            if self._holds_labels(name) and number is not None:
                return self._level(name, label(float(number)))
        return super().equal(left, right)

    def is_unknown(self, node: Node) -> bool:
        is_column = is_name(node) and matching(node.value, list(self.table.columns))
        return is_name(node) and not is_column and not self.word(node)

    def refuse_unquoted_labels(self, root: Node) -> None:
        """A name that is no column may be a label of the column that it is compared with."""
        pairs = []
        for comparison in root.leaves(COMPARISON):
            for left, right in itertools.pairwise(comparison.operands):
                pairs += [(left, right), (right, left)]
        for node, other in pairs:
            if not self.is_unknown(node) or not is_name(other):
                continue
            for name in matching(other.value, list(self.table.columns)):
                if matching(node.value, _labels_in(self.table[name])):
                    raise Unreadable(
                        f"{node.value} is not a column. A label needs quotation marks, as in "
                        f"{name} == '{node.value}'"
                    )

    def _level(self, name: str, wanted: str) -> Node:
        labels = _labels_in(self.table[name])
        found = matching(wanted, labels)
        if not found:
            found = [text for text in labels if label_key(text) == label_key(wanted)]
        if len(found) != 1:
            raise Unreadable(f"{name} has no level '{wanted}'. {choices(wanted, labels)[:-1]}")
        return Node(LEVEL, value=Level(name, found[0], tuple(labels)))

    def _same_label(self, first: str, second: str) -> Node:
        labels = {name: _labels_in(self.table[name]) for name in (first, second)}
        by_spelling = any(len(set(_keys(own, False))) < len(own) for own in labels.values())
        if not share_a_label(self.table[first], self.table[second], by_spelling):
            raise Unreadable(
                f"{first} and {second} share no label, so they are never equal. {first} holds "
                f"{quoted(labels[first], 5)}, and {second} holds {quoted(labels[second], 5)}. Give "
                "them the same labels, as with Series.map"
            )
        known = tuple(dict.fromkeys([*labels[first], *labels[second]]))
        return Node(SAME_LABEL, value=Pair((first, second), by_spelling, known))
