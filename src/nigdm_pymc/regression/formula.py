"""Reading an lme4-style formula, and checking every word of it before anything is evaluated.

Columns are renamed to aliases, so no text of the user's reaches the library that evaluates it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from ..errors import InputError, listing
from ..trials.columns import find_column, outcome_columns

FUNCTIONS = ("C", "I", "center", "scale", "log", "exp", "sqrt", "poly", "bs")
_CONSTANTS = {"C": ("Sum", "Treatment"), "poly": ("True", "False"), "bs": ()}
_KEYWORDS = ("contrast", "degree", "df", "raw")
MOST_TOKENS, MOST_PRODUCTS, HIGHEST_POWER, MOST_BASIS_FUNCTIONS = 300, 10, 4, 30

_BASELINE = (
    ". To choose the baseline, make the column a pandas Categorical that lists it first. Or write "
    "0 + column, for an estimate of each level"
)

_TOKEN = re.compile(
    r"\s*(?:(?P<quoted>`[^`]+`)|(?P<number>(?:\d+\.?\d*|\.\d+)(?![\w.]))"
    r"|(?P<name>\w[\w.]*(?: +\w[\w.]*)*)|(?P<sign>\|\||\*\*|[<>=!]=|[-+*/:()|,=<>^])|(?P<other>\S))"
)
_ALIAS = re.compile(r"column\d+_")


@dataclass(frozen=True)
class Use:
    """A column in a formula, and whether it is read as categories."""

    column: str
    categorical: bool


@dataclass(frozen=True)
class GroupTerm:
    """(effects | factor). A factor of several columns has a level for each combination."""

    effects: str
    factor: tuple[str, ...]
    correlated: bool


@dataclass(frozen=True)
class Formula:
    """`common` and each group's `effects` are in terms of the aliases in `uses`."""

    text: str
    common: str
    groups: tuple[GroupTerm, ...]
    uses: dict[str, Use]

    def named(self, aliased: str) -> str:
        return _ALIAS.sub(lambda match: self.uses[match[0]].column, aliased)

    def uses_in(self, aliased: str) -> dict[str, Use]:
        return {alias: self.uses[alias] for alias in _ALIAS.findall(aliased)}

    @property
    def predictors(self) -> dict[str, Use]:
        return self.uses_in(" ".join([self.common, *(group.effects for group in self.groups)]))


class _Unreadable(Exception):
    pass


def is_categorical(column: pd.Series) -> bool:
    return pd.api.types.is_bool_dtype(column) or not pd.api.types.is_numeric_dtype(column)


def _aliased(text: str, trials: pd.DataFrame, role: str, uses: dict[str, Use]) -> Iterator[str]:
    """The formula's tokens, if each is allowed where it stands."""
    tokens = [(match.lastgroup, match[0].strip()) for match in _TOKEN.finditer(text)]
    words = ["", *(word.replace("^", "**") for _, word in tokens), "", ""]
    if len(tokens) > MOST_TOKENS or words.count("*") + words.count("**") > MOST_PRODUCTS:
        raise _Unreadable(f"it has over {MOST_TOKENS} symbols or over {MOST_PRODUCTS} products")
    calls: list[tuple[str, bool]] = []  # for each open bracket: its function, and past a comma?
    for k, (kind, word) in enumerate(tokens):
        before, after = words[k], words[k + 2]
        function, in_options = calls[-1] if calls else ("", False)
        in_call = any(name for name, _ in calls)
        if kind == "other":
            raise _Unreadable(
                f"it cannot contain {word}. Put an unusual column name in `backticks`"
            )
        if in_options and word not in ",)":
            small = kind == "number" and float(word) <= MOST_BASIS_FUNCTIONS
            if not (small or word in ("=", *_KEYWORDS, *_CONSTANTS.get(function, ()))):
                raise _Unreadable(
                    f"{function}() cannot take {word} as an option" + _BASELINE * (function == "C")
                )
        elif kind == "name" and after == "(":
            if word not in FUNCTIONS:
                raise _Unreadable(f"it calls {word}(), and may call only {listing(FUNCTIONS)}")
        elif kind in ("name", "quoted"):
            column = find_column(trials, word.strip("`"), role)
            if column in outcome_columns(trials):
                raise _Unreadable(f"{column} is what the model explains, so it cannot predict")
            whole = function == "C" and before == "(" and after in (",", ")")
            use = Use(column, whole or is_categorical(trials[column]))
            if use.categorical and in_call and not whole:
                raise _Unreadable(f"{column} holds categories, so no arithmetic can be done on it")
            word = next((a for a in uses if uses[a] == use), f"column{len(uses)}_")
            uses[word] = use
        elif word in ("**", "^"):
            word = "**"
            plain = after.replace(".", "").isdigit() and words[k + 3] != "**"
            if not plain or float(after) > HIGHEST_POWER:
                raise _Unreadable(f"a power must be a number up to {HIGHEST_POWER}")
        elif word == "(":
            calls.append((before if before in FUNCTIONS else "", False))
        elif word in (",", ")"):
            if not calls or (word == "," and not function):
                raise _Unreadable(f"it has a stray '{word}'. Join terms with +")
            calls[-1:] = [(function, True)] if word == "," else []
        elif word in ("|", "||") and (len(calls) != 1 or in_call):
            raise _Unreadable("a | belongs in one pair of brackets, as in x + (1|id)")
        elif not in_call and (word[0] in "<>=!" or (kind == "number" and word not in ("0", "1"))):
            raise _Unreadable(f"{word} has a meaning only inside I()")
        yield word
    if calls:
        raise _Unreadable("a bracket is not closed")


def _summands(tokens: list[str]) -> Iterator[list[str]]:
    """The parts between the outermost plus and minus signs, each with its sign."""
    depth, part = 0, ["+"]
    for k, token in enumerate(tokens):
        depth += (token == "(") - (token == ")")
        if depth == 0 and token in ("+", "-"):
            if k:
                yield part
            part = [token]
        else:
            part.append(token)
    yield part


def _joined(parts: list[list[str]]) -> str:
    if any(len(part) == 1 for part in parts):
        raise _Unreadable("a term is missing")
    return " ".join(["1", *(token for part in parts for token in part)])


def _group_terms(part: list[str], uses: dict[str, Use]) -> list[GroupTerm]:
    bar = next(k for k, token in enumerate(part) if token in ("|", "||"))
    effects, names, signs = part[2:bar], part[bar + 1 : -1 : 2], set(part[bar + 2 : -1 : 2])
    alone = part[:2] == ["+", "("] and part[-1] == ")" and (len(part) - bar) % 2
    if not (alone and all(name in uses for name in names) and signs in (set(), {":"}, {"/"})):
        raise _Unreadable("a group term must be added as (x|g), (x||g), (x|g:h) or (x|g/h)")
    columns = tuple(uses[name].column for name in names)
    factors = [columns[: k + 1] for k in range(len(columns))] if signs == {"/"} else [columns]
    return [GroupTerm(_joined([*_summands(effects)]), f, part[bar] == "|") for f in factors]


def parse_formula(parameter: str, text: str, trials: pd.DataFrame) -> Formula:
    left, tilde, right = text.partition("~")
    text = (right if tilde and left.strip() in ("", parameter) else text).strip()
    uses: dict[str, Use] = {}
    try:
        parts = list(_summands([*_aliased(text, trials, f"{parameter} predictor", uses)]))
        grouped = [part for part in parts if {"|", "||"} & set(part)]
        groups = tuple(term for part in grouped for term in _group_terms(part, uses))
        return Formula(text, _joined([p for p in parts if p not in grouped]), groups, uses)
    except _Unreadable as cause:
        raise InputError(
            f"The formula of {parameter}, '{text}', cannot be used: {cause}."
        ) from None
