"""The arguments of `read_trials`, and how a message spells them."""

import itertools
import math
import reprlib
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from ..support import limits
from ..support.columns import matching, quoted
from ..support.errors import InputError, counted
from ..support.levels import label, label_key
from ..support.limits import Limit, require_within

type Label = str | float | bool

EVERY_TABLE = "*"


class OptionNeeded(InputError):
    """The remedy is an argument of `read_trials`, which a model that reads for itself lacks."""


@dataclass(frozen=True)
class Options:
    rt: str = "rt"
    response: str = "response"
    upper: Sequence[Label] = ()
    lower: Sequence[Label] = ()
    rt_unit: str | None = None
    query: str | None = None
    unanswered: str | None = None
    signed: bool = False
    header: bool = True
    encoding: str | None = None
    table: str | None = None
    exact_labels: bool = False
    choices: Sequence[Label] | None = None

    def __post_init__(self) -> None:
        for name in "upper", "lower":
            object.__setattr__(self, name, _at_boundary(name, getattr(self, name)))
        if self.choices is not None:
            object.__setattr__(self, "choices", checked_choices(self.choices, self.exact_labels))
            if self.signed or self.upper or self.lower:
                raise InputError(
                    "choices= (--choices) numbers the responses, which then have no upper or lower "
                    "boundary. Leave out either it, or upper=, lower= and signed=."
                )
        if self.rt_unit not in (None, "s", "ms"):
            raise InputError(f'rt_unit= (--rt-unit) must be "s" or "ms", not {self.rt_unit!r}.')
        for name in "signed", "header", "exact_labels":
            # pandas' header=0 means the opposite of False, so no number passes for a truth value.
            value = getattr(self, name)
            if not isinstance(value, bool):
                raise InputError(f"{name}= must be True or False, not {value!r}.")
        for name in "rt", "response", "encoding", "table":
            value = getattr(self, name)
            if not isinstance(value, str | None):
                raise InputError(f"{name}= (--{name}) must be a name, as text, not {value!r}.")

    @property
    def needed(self) -> tuple[str, ...]:
        """The columns that a table of trials must have. The first is the time."""
        return (self.rt,) if self.signed else (self.rt, self.response)

    @property
    def named(self) -> list[Label]:
        """The responses that the user named."""
        return [*self.upper, *self.lower, *(self.choices or ())]

    @property
    def unnamed_boundaries(self) -> int:
        return len([side for side in (self.upper, self.lower) if not side])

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


def _is_list(given: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping)


def _listed(given: Iterable[Any], limit: Limit, name: str, remedy: str) -> list[Any]:
    """The items of an argument, which may be an endless iterator."""
    items = list(itertools.islice(given, limit.most + 1))
    require_within(limit, len(items), f"{name}= (--{name}) has at least", remedy)
    return items


def _at_boundary(name: str, given: object) -> tuple[Label, ...]:
    """One response, several or none."""
    if given is None:
        return ()
    items: list[Any] = [given]
    if _is_list(given):
        items = _listed(given, limits.NAMED_RESPONSES, name, "Name each response once.")
    if not all(map(np.isscalar, items)):
        raise InputError(f"{name}= (--{name}) must be a response or a list of them, not {given!r}.")
    if isinstance(given, Set):
        items.sort(key=str)
    return tuple(items)


def checked_choices(given: object, exact: bool = True) -> tuple[str, ...]:
    """The labels of numbered responses, in their order."""
    not_a_list = InputError(
        f'choices= (--choices) must be a list of the responses, such as ["left", "up", '
        f'"right"], not {reprlib.repr(given)}.'
    )
    if not _is_list(given) or isinstance(given, Set):
        raise not_a_list
    remedy = f"Give from 2 to {limits.RESPONSES.most}."
    items = _listed(given, limits.RESPONSES, "choices", remedy)
    if not all(np.isscalar(item) and not pd.isna(item) for item in items):
        raise not_a_list
    labels = tuple(map(label, items))
    if len(labels) < 2:
        raise InputError(
            f"choices= (--choices) has {counted(len(labels), 'response')}: {quoted(labels)}. "
            f"{remedy} On the command line, put commas between them."
        )
    keys = [label_key(text, exact) for text in labels]
    twice = [text for text, key in zip(labels, keys, strict=True) if keys.count(key) > 1]
    if twice:
        raise OptionNeeded(
            f"choices= (--choices) names one response twice: {quoted(twice)}. Keep one, or give "
            "exact_labels=True (--exact-labels) if letter case tells them apart."
        )
    return labels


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
