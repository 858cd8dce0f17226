"""How the formulas use the stages' columns."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ...formulas.tokens import LABEL, NUMBER, Token, tokens_of
from ...specification.arguments import as_mapping
from ...support.columns import folded, quoted
from ...support.errors import InputError, notify
from ...support.levels import label, label_key, levels_of
from .keys import rows_named
from .stages import MOST_LABELS, Stages


def tokens_in(arguments: Mapping[str, Any]) -> list[Token]:
    """Those of the formulas that may name the stages' columns."""
    given = [arguments.get("v"), *as_mapping("define", arguments.get("define")).values()]
    return [token for text in given if isinstance(text, str) for token in tokens_of(text)]


def _uses(tokens: Sequence[Token], name: str) -> list[int]:
    return [k for k, token in enumerate(tokens) if folded(token.word.strip("`")) == folded(name)]


def _compared_with(tokens: Sequence[Token], name: str) -> list[Token]:
    """The values that a column is compared with, as in item == 1, unless it has another use."""
    values = []
    for use in _uses(tokens, name):
        after = tokens[use + 1 : use + 3]
        if (
            len(after) < 2
            or after[0].word not in ("==", "!=")
            or after[1].kind not in (NUMBER, LABEL)
        ):
            return []
        values.append(after[1])
    return values


def codes_among(tokens: Sequence[Token], sizes: Mapping[Any, int]) -> tuple[str, ...]:
    """The columns of few values that the formulas only compare with a number.

    Results then give v for each value, and not at a mean that no stage has.
    """
    few = (name for name, size in sizes.items() if size <= MOST_LABELS)
    return tuple(x for x in few if {value.kind for value in _compared_with(tokens, x)} == {NUMBER})


def check_columns(
    stages: Stages, tokens: Sequence[Token], table: pd.DataFrame, on: Sequence[str]
) -> None:
    for name in map(str, stages.rows):
        column = stages.rows[name]
        if _uses(tokens, name) and column.isna().any():
            where = rows_named(table, stages.sums(column.isna()) > 0, on)
            raise InputError(
                f"Some stages have no '{name}', which the drift needs, in the trials of {where}. "
                "Leave out those stages or trials. Or give a gap a value of its own, such as 0, "
                f'and a drift of its own, as in v="({name} != 0) * …".'
            )
        named = {label_key(token.word.strip("'\"")) for token in _compared_with(tokens, name)}
        others = [label(x) for x in levels_of(column) if label_key(x) not in named] if named else []
        if len(others) > 1:
            notify(
                f"The formula of v does not tell apart {quoted(others)} in '{name}', so they get "
                "the same drift. Correct any misspelling. If one is a gap or a blink, give it a "
                f'drift of its own, as in v="({name} != 0) * …".'
            )
