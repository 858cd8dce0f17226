"""A formula that names defined parameters, such as k * sign(c) * abs(c)**g. It is arithmetic."""

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..support.arrays import Floats
from ..support.columns import matching
from ..support.errors import choices
from .arithmetic import PARAMETER, TIME, evaluate, inputs_of
from .formula import BARS, reading
from .scope import is_name
from .syntax import Node, parse
from .table_scope import COLUMN, TableScope, columns_read, is_categorical, values_for_formula
from .tokens import NAME, QUOTED, Token, Unreadable, few_enough, right_side, tokens_of, whole_names

_IN_DEFINE = (
    "it names a defined parameter, time or what is learnt, so it is arithmetic. Put predictors and "
    "random effects in a parameter's own formula, as in define={'k': 'condition + (1|id)'}"
)


@dataclass(frozen=True, eq=False)
class Expression:
    """`columns` has those that it reads, and whether each holds categories.

    `learnt` has the names in it that learning gives, and `behind` the parameters of those.
    """

    parameter: str
    text: str
    root: Node
    columns: dict[str, bool]
    learnt: tuple[str, ...] = ()
    behind: tuple[str, ...] = ()

    @functools.cached_property
    def operands(self) -> tuple[str, ...]:
        """The names whose values it must be given."""
        return tuple(leaf.value for leaf in self.root.leaves(PARAMETER))

    @functools.cached_property
    def estimated(self) -> tuple[str, ...]:
        """The parameters from which it is computed."""
        own = (name for name in self.operands if name not in self.learnt)
        return tuple(dict.fromkeys([*own, *self.behind]))

    @functools.cached_property
    def is_in_time(self) -> bool:
        return TIME in self.root.walk()

    def inputs(self, trials: pd.DataFrame) -> dict[Node, Floats]:
        """What it needs besides the parameters. The time is that at which a decision begins."""
        role = f"the formula of {self.parameter}"
        leaves = filter(columns_read, inputs_of(self.root))
        time = {TIME: np.zeros(len(trials))} if self.is_in_time else {}
        return time | {leaf: values_for_formula(leaf, trials, role) for leaf in leaves}

    def value(self, values: Mapping[str, Any], inputs: Mapping[Node, Any], maths: Any = np) -> Any:
        own = {Node(PARAMETER, value=name): values[name] for name in self.operands}
        return evaluate(self.root, {**inputs, **own}, maths)


class Vocabulary(NamedTuple):
    """The names that learning gives."""

    learnt: Collection[str] = ()
    flags: Collection[str] = ()  # those that are 1 or 0
    misplaced: Collection[str] = ()  # they are refused here, so no error suggests them


_NO_LEARNING = Vocabulary()


def names_in(
    parameter: str, text: str, defined: Collection[str], columns: Collection[str]
) -> list[str]:
    """The defined parameters that a formula names. A tag or an option may look like one."""
    text = right_side(parameter, text)
    with reading(parameter, text):
        tokens = few_enough(tokens_of(text, whole_names([*defined, *columns])))
    words = ["", *(token.word for token in tokens), ""]
    named = []
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        is_tag = before == after == "|"
        is_option = after == "="
        if word in defined and not is_tag and not is_option:
            named.append(word)
    return [*dict.fromkeys(named)]


class _NonlinearScope(TableScope):
    instead_of_linear = (
        "Put it in the formula of a defined parameter, as in define={'k': 'scale(x)'}, or make "
        "such a column first"
    )

    def __init__(
        self,
        trials: pd.DataFrame,
        known: Mapping[str, Node],
        others: Collection[str],
        vocabulary: Vocabulary,
    ) -> None:
        super().__init__(trials, "predictor")
        self._known = known
        self._others = others
        self._vocabulary = vocabulary

    def _is_known(self, node: Node) -> bool:
        return node.operation == NAME and node.value in self._known

    def word(self, node: Node) -> str:
        return "" if self._is_known(node) else super().word(node)

    def is_unknown(self, node: Node) -> bool:
        return not self._is_known(node) and super().is_unknown(node)

    def column(self, node: Node) -> str | None:
        if self._is_known(node) or self.word(node) or not is_name(node):
            return None
        name = node.value
        columns = list(self.table.columns)
        if name in ("t", "T") and TIME in self._known.values() and not matching(name, columns):
            raise Unreadable(f"it names {name}. For the time within a decision, write time")
        if node.operation == NAME and name in self._others and name not in columns:
            raise Unreadable(
                f"it names {name}, and may name only columns and defined parameters. To use "
                f"{name} here, define a parameter such as {name}0, and write {name}='{name}0'"
            )
        if matching(name, columns):
            return super().column(node)
        branching = {"if", "else"} & {*name.split()}
        if branching:
            raise Unreadable(
                f"it cannot contain '{min(branching)}'. Choose with where(test, yes, no)"
            )
        if name == TIME.value:
            raise Unreadable(
                "time is not a column. For the time within a decision, use DynamicModel, whose v "
                "and a may name it"
            )
        names = dict.fromkeys([*self._known, *columns])
        known = choices(name, (x for x in names if x not in self._vocabulary.misplaced))[:-1]
        raise Unreadable(
            f"{name} is neither a column nor a defined parameter. {known}. To estimate it, add it "
            f"to define= (--define), as in define={{'{name}': '1'}}"
        )

    def name(self, node: Node) -> Node:
        return self._known[node.value] if self._is_known(node) else super().name(node)

    def name_as_condition(self, node: Node) -> Node:
        if self._is_known(node) and node.value in self._vocabulary.flags:
            return self._known[node.value]
        if self._is_known(node):
            raise Unreadable(
                f"{node.value} is a defined parameter, and not true or false. Compare it, as in "
                f"{node.value} > 0"
            )
        return super().name_as_condition(node)

    def call(self, node: Node) -> Node:
        if node.value in self._known:
            raise Unreadable(
                f"it calls {node.value}(), which is a defined parameter. For a product, write "
                f"{node.value} * (...)"
            )
        return super().call(node)


def _refuse_terms(tokens: list[Token]) -> None:
    """(x|id) would otherwise be read as "x or id"."""
    words = [*(token.word for token in tokens), ""]
    if ":" in words:
        raise Unreadable(_IN_DEFINE)
    for before, token, after in zip(words, tokens[1:], words[2:], strict=False):
        ends_a_term = token.kind in (NAME, QUOTED) and after in (")", "/", *BARS)
        if before in BARS and (ends_a_term or token.word == "gr"):
            raise Unreadable(f"{_IN_DEFINE}. If {before} is to join two conditions, write or")


def parse_expression(
    parameter: str,
    text: str,
    trials: pd.DataFrame,
    known: Mapping[str, Node],
    others: Collection[str],
    vocabulary: Vocabulary = _NO_LEARNING,
) -> Expression:
    """`known` has what each name stands for, and `others` the family's parameters."""
    text = right_side(parameter, text)
    with reading(parameter, text):
        tokens = few_enough(tokens_of(text, whole_names([*known, *trials.columns])))
        _refuse_terms(tokens)
        parsed = parse(tokens)
        scope = _NonlinearScope(trials, known, others, vocabulary)
        scope.refuse_unquoted_labels(parsed)
        root = scope.resolved(parsed)
    columns: dict[str, bool] = {}
    for leaf in inputs_of(root):
        for name in columns_read(leaf):
            is_read_as_labels = leaf.operation != COLUMN or is_categorical(trials[name])
            columns[name] = columns.get(name, False) or is_read_as_labels
    own = tuple(leaf.value for leaf in root.leaves(PARAMETER) if leaf.value in vocabulary.learnt)
    return Expression(parameter, text, root, columns, own)
