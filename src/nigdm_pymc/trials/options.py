"""The arguments of `read_trials`, and how a message spells them."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from ..errors import InputError
from .columns import matching

type Label = str | float | bool


@dataclass(frozen=True)
class Options:
    rt: str = "rt"
    response: str = "response"
    upper: Label | None = None
    lower: Label | None = None
    rt_unit: str | None = None
    query: str | None = None
    unanswered: str | None = None
    signed: bool = False
    header: bool = True
    encoding: str | None = None
    table: str | None = None
    exact_labels: bool = False

    def __post_init__(self) -> None:
        if self.rt_unit not in (None, "s", "ms"):
            raise InputError(f'rt_unit= (--rt-unit) must be "s" or "ms", not {self.rt_unit!r}.')
        for name in "signed", "header", "exact_labels":
            # pandas' header=0 means the opposite of False, so no number passes for a truth value.
            if not isinstance(value := getattr(self, name), bool):
                raise InputError(f"{name}= must be True or False, not {value!r}.")
        for name in "rt", "response", "encoding", "table":
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"{name}= (--{name}) must be a name, as text, not {value!r}.")

    @property
    def needed(self) -> tuple[str, ...]:
        """The columns that a table of trials must have. The first is the time."""
        return (self.rt,) if self.signed else (self.rt, self.response)

    @property
    def named(self) -> list[Label]:
        """The responses that the user named."""
        return [label for label in (self.upper, self.lower) if label is not None]

    def found_in(self, columns: Collection[object]) -> bool:
        names = [str(name) for name in columns]
        return all(matching(name, names) for name in self.needed)

    def also_unanswered(self, condition: str) -> str:
        """The argument to type so that these rows are omissions, beside those declared already."""
        whole = condition if self.unanswered is None else f"({self.unanswered}) or {condition}"
        return f"unanswered={_as_typed(whole)} (--unanswered)"

    def unanswered_at(self, column: object, values: Collection[str | float]) -> str:
        """`also_unanswered` for the rows in which a column holds one of these values."""
        return self.also_unanswered(is_among(column, values))

    def also_query(self, condition: str) -> str:
        """The argument to type so that the rows kept so far must meet this condition too."""
        whole = condition if self.query is None else f"({self.query}) and ({condition})"
        return f"query={_as_typed(whole)} (--query)"


def _as_typed(text: str) -> str:
    return repr(text) if '"' in text or "\\" in text else f'"{text}"'


def in_query(column: object) -> str:
    """A column's name as a query spells it."""
    name = str(column)
    return name if name.replace(".", "_").isidentifier() else f"`{name}`"


def as_literal(value: str | float) -> str:
    """A value as a query spells it, with every digit."""
    if isinstance(value, str) or not math.isfinite(value):
        return repr(str(value))
    return repr(float(value)).removesuffix(".0")


def is_among(column: object, values: Collection[str | float], negated: bool = False) -> str:
    """The condition that a column holds one of these values."""
    texts = [as_literal(value) for value in values]
    if len(texts) == 1:
        return f"{in_query(column)} {'!=' if negated else '=='} {texts[0]}"
    return f"{in_query(column)} {'not in' if negated else 'in'} [{', '.join(texts)}]"
