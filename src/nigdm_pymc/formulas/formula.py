"""Reading an lme4-style formula, and checking every word of it before anything is evaluated.

Columns and calls get aliases, so no text of the user's reaches the library that expands it.
"""

import ast
import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from ..support import limits
from ..support.columns import find_column
from ..support.errors import InputError, listing
from .expressions import CONTRASTS, FUNCTIONS, Unreadable
from .factors import Factor
from .tokens import BACKTICKS, BY, TAG, number, right_side, tokens_of, with_groupings

HIGHEST_POWER = 4

_TRUTH = {"True": "True", "TRUE": "True", "False": "False", "FALSE": "False"}
_OPTION_WORDS = {
    **{name: ("=", *options) for name, options in FUNCTIONS.items()},
    **{name: ("=", "-", option, *_TRUTH) for name, option in CONTRASTS.items()},
    "C": ("=", "(", *FUNCTIONS["C"], *CONTRASTS),
    **{name: ("=", *FUNCTIONS[name], *_TRUTH) for name in ("poly", "bs")},
}
_CODINGS = (
    ". It has sum coding, as in C(condition, Sum). To choose the baseline, quote it, as in "
    "C(condition, Treatment('easy'))"
)
_OPTION_HINTS = {
    **dict.fromkeys(("C", *CONTRASTS), _CODINGS),
    "scale": ". To centre a column without scaling it, write center(x)",
}
# What to write for those of R's functions and signs that a formula cannot have
_FOR_R = {
    **dict.fromkeys(("factor", "as.factor"), "Write C(x)"),
    "relevel": "Write C(x, Treatment('easy'))",
    "log10": "Write log(x, 10)",
    "log2": "Write log(x, 2)",
    "%": "For B %in% A write A:B, and make a column for a remainder",
    "&": "Multiply the comparisons, as in I((x > 0)*(y > 0))",
    "~": "Give only its right side",
    ".": "Name each predictor",
    "gr": "gr() belongs after the bar, as in (1|gr(id, by=group))",
}

_TEXT = r"'(?:[^'\\]|\\.)*'|\"(?:[^\"\\]|\\.)*\""  # a level, which may look like anything
_ALIAS = re.compile(rf"{_TEXT}|(column\d+_)")
_BRACKET = re.compile(rf"{_TEXT}|\w*\(|\)")


@dataclass(frozen=True)
class Use:
    """A column in a formula, and whether it is read as categories."""

    column: str
    categorical: bool


@dataclass(frozen=True)
class WrittenRandomTerm:
    """A random-effect term, (effects | factor).

    A factor of several columns has a level for each combination. As in brms, terms with one `tag`
    share their correlations, and each level of the column `by` has its own SDs and correlations.
    """

    effects: str
    factor: tuple[str, ...]
    correlated: bool
    tag: str = ""
    by: str | None = None


@dataclass(frozen=True)
class Formula:
    """`fixed_effects` and each random-effect term's `effects` are sums of the aliases in `factors`.

    A factor's source in turn has the aliases in `uses`.
    """

    text: str
    fixed_effects: str
    random_terms: tuple[WrittenRandomTerm, ...]
    uses: dict[str, Use]
    factors: dict[str, Factor]

    @property
    def sums(self) -> list[str]:
        return [self.fixed_effects, *(random_term.effects for random_term in self.random_terms)]

    def uses_of(self, factors: Iterable[Factor]) -> dict[str, Use]:
        aliases = (alias for factor in factors for alias in _ALIAS.findall(factor.source))
        return {alias: self.uses[alias] for alias in aliases if alias}

    def uses_in(self, aliased: str) -> dict[str, Use]:
        return self.uses_of(self.factors[word] for word in aliased.split() if word in self.factors)

    @property
    def predictors(self) -> dict[str, Use]:
        return self.uses_in(" ".join(self.sums))

    @property
    def columns(self) -> dict[str, bool]:
        """The predictors and any column of by=, and whether each is read as categories."""
        uses = [*self.predictors.values(), *(Use(g.by, True) for g in self.random_terms if g.by)]
        return {use.column: Use(use.column, True) in uses for use in uses}

    def written(self, factor: Factor) -> str:
        """A factor as a formula would have it."""
        return _named(factor.source, self.uses, "`")

    def read(self, text: str, name: str, trials: pd.DataFrame) -> Factor:
        """The inverse of `written`, through the same checks as the formula."""
        uses = dict(self.uses)
        sources = list(_calls_joined(_aliased(text, trials, "predictor", uses)))
        if len(sources) != 1 or uses != self.uses:
            raise Unreadable(f"{text} is not one of its factors")
        return _factor(sources[0], name, uses)


@contextlib.contextmanager
def reading(parameter: str, text: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as cause:
        raise InputError(
            f"The formula of {parameter}, '{text}', cannot be used: {cause}."
        ) from None


def is_categorical(column: pd.Series) -> bool:
    return pd.api.types.is_bool_dtype(column) or not pd.api.types.is_numeric_dtype(column)


def _option(function: str, kind: str | None, word: str) -> str:
    if kind == "number":
        return number(word)
    if kind == "text" and function in CONTRASTS:
        return repr(word[1:-1])
    if word not in _OPTION_WORDS[function]:
        hint = _OPTION_HINTS.get(function, "")
        raise Unreadable(f"{function}() cannot take {word} as an option{hint}")
    return _TRUTH.get(word, word)


def _check_power(following: list[str], in_call: bool) -> None:
    power, after = following[1:3] if in_call and following[0] == "-" else following[:2]
    digits = power.replace(".", "", 1) if in_call else power
    plain = digits.isdecimal() and after != "**"
    if not (plain and (0 if in_call else 1) <= float(power) <= HIGHEST_POWER):
        raise Unreadable(f"a power must be a number up to {HIGHEST_POWER}")


def _aliased(text: str, trials: pd.DataFrame, role: str, uses: dict[str, Use]) -> Iterator[str]:
    """The formula's tokens, if each is allowed where it stands."""
    tokens = with_groupings(tokens_of(text))
    words = ["", *("**" if word == "^" else word for _, word in tokens), "", "", ""]
    if (
        len(tokens) > limits.SYMBOLS.most
        or words.count("*") + words.count("**") > limits.PRODUCTS.most
    ):
        raise Unreadable(
            f"it has over {limits.SYMBOLS.most} symbols or over {limits.PRODUCTS.most} products"
        )
    calls: list[tuple[str, bool]] = []  # for each open bracket: its function, and past a comma?
    for k, (kind, _) in enumerate(tokens):
        before, word, after = words[k : k + 3]
        function, in_options = calls[-1] if calls else ("", False)
        in_call = any(name for name, _ in calls)
        if kind == "grouping":
            pass
        elif in_options and word not in (",", ")"):
            if (word := _option(function, kind, word)) == "(":
                calls.append((before if before in CONTRASTS else function, True))
        elif kind in ("other", "text"):
            hint = f"{_FOR_R[word]}. " if word in _FOR_R else ""
            raise Unreadable(f"it cannot contain {word[0]}. {hint}{BACKTICKS}")
        elif kind == "name" and after == "(":
            if word not in FUNCTIONS:
                hint = f". {_FOR_R[word]}" if word in _FOR_R else ""
                raise Unreadable(f"it calls {word}(), and may call only {listing(FUNCTIONS)}{hint}")
        elif kind in ("name", "quoted"):
            column = find_column(trials, word.strip("`"), role)

            whole = function == "C" and before == "(" and after in (",", ")")
            counts = in_call and pd.api.types.is_bool_dtype(trials[column])  # as 1 and 0, as in R
            use = Use(column, whole or (is_categorical(trials[column]) and not counts))
            if use.categorical and in_call and not whole:
                raise Unreadable(
                    f"{column} holds categories, so no arithmetic can be done on it. Make a column "
                    "of numbers from it first, or compare it with each level in a formula that "
                    f"has a defined parameter, as in w * ({column} == 'red') * (word == 'red')"
                )
            word = next((a for a in uses if uses[a] == use), f"column{len(uses)}_")
            uses[word] = use
        elif word == "**":
            _check_power(words[k + 2 :], in_call)
        elif word == "(":
            calls.append((before if before in FUNCTIONS else "", False))
        elif word in (",", ")"):
            if not calls or (word == "," and not function):
                raise Unreadable(f"it has a stray '{word}'. Join terms with +")
            calls[-1:] = [(function, True)] if word == "," else []
        elif word in ("|", "||") and (len(calls) != 1 or in_call):
            raise Unreadable("a | belongs in one pair of brackets, as in x + (1|id)")
        elif kind == "number" and (in_call or before == "**"):
            word = number(word)
        elif not in_call and (word[0] in "<>=!" or (kind == "number" and word not in ("0", "1"))):
            raise Unreadable(f"{word} has a meaning only inside I()")
        yield word
    if calls:
        raise Unreadable("a bracket is not closed")


def _calls_joined(tokens: Iterable[str]) -> Iterator[str]:
    """The tokens, with each outermost call as one."""
    call: list[str] = []
    for token in tokens:
        if not call and token not in FUNCTIONS:
            yield token
            continue
        call.append(token)
        if token == ")" and call.count("(") == call.count(")"):
            yield " ".join(call)
            call = []


def _named(source: str, uses: dict[str, Use], quote: str = "") -> str:
    def name(match: re.Match[str]) -> str:
        if match[1]:
            return f"{quote}{uses[match[1]].column}{quote}"
        return f"{match[0][0]}{ast.literal_eval(match[0])}{match[0][0]}"

    return _ALIAS.sub(name, source)


def _tidied(source: str) -> str:
    try:
        return ast.unparse(ast.parse(source, mode="eval"))
    except SyntaxError:
        raise Unreadable("the arithmetic inside a function is not complete") from None


def short_name(source: str, uses: dict[str, Use]) -> str:
    """A factor's name. Brackets other than a call's are left out, as in every saved fit."""
    of_call: list[bool] = []

    def kept(match: re.Match[str]) -> str:
        if match[0] == ")":
            return ")" if of_call.pop() else ""
        if match[0].endswith("("):
            of_call.append(match[0] != "(")
        return "" if match[0] == "(" else match[0]

    return _named(_BRACKET.sub(kept, _tidied(source)), uses)


def _factor(source: str, name: str, uses: dict[str, Use]) -> Factor:
    used = [uses[alias] for alias in _ALIAS.findall(source) if alias]
    factor = Factor(_tidied(source), name, any(use.categorical for use in used))
    factor.check()
    return factor


def _factors(tokens: list[str], uses: dict[str, Use]) -> tuple[list[str], dict[str, Factor]]:
    """The tokens with an alias for each call, and what the aliases stand for."""
    sources = {t: _tidied(t) for t in tokens if t.split()[0] in (*FUNCTIONS, *uses)}
    aliases = {s: s if s in uses else f"call{k}_" for k, s in enumerate(sources.values())}
    names = {source: short_name(source, uses) for source in aliases}
    counts = Counter(names.values())
    factors = {
        aliases[source]: _factor(source, name if counts[name] == 1 else _named(source, uses), uses)
        for source, name in names.items()
    }
    return [aliases[sources[token]] if token in sources else token for token in tokens], factors


def calls_in(formula: Formula, trials: pd.DataFrame) -> list[str]:
    """The source of each call, with every bracket that the user wrote."""
    tokens = _calls_joined(_aliased(formula.text, trials, "predictor", dict(formula.uses)))
    return [token for token in tokens if token.split()[0] in FUNCTIONS]


def _check_neighbours(tokens: list[str], factors: dict[str, Factor]) -> None:
    """Refuse what R would pass over in silence, although the user meant something by it."""
    padded = ["+", *tokens, "+"]
    for before, token, after in zip(padded, padded[1:], padded[2:], strict=False):
        if token == "**" and after != "1" and before in factors:
            if not factors[before].is_categorical:
                name = factors[before].name
                raise Unreadable(f"{name}^{after} is {name} itself. Write I({name}^{after})")
        elif token in ("0", "1") and before != "**" and {before, after} & {"*", ":", "/", "**"}:
            raise Unreadable(f"a {token} can only be added or subtracted, except inside I()")
        elif token == "-" and before in ("*", ":", "/"):
            raise Unreadable("a term is missing")


def _summands(tokens: list[str]) -> Iterator[list[str]]:
    """The parts between the outermost plus and minus signs, each with its sign."""
    depth = 0
    part = ["+"]
    for k, token in enumerate(tokens):
        depth += (token == "(") - (token == ")")
        if depth == 0 and token in ("+", "-"):
            if k and (part, token) != (["+"], "-"):  # R allows x + -1
                yield part
            part = [token]
        else:
            part.append(token)
    yield part


def _joined(parts: list[list[str]]) -> str:
    if any(len(part) == 1 for part in parts):
        raise Unreadable("a term is missing")
    return " ".join(["1", *itertools.chain(*parts)])


def _group_terms(part: list[str], uses: dict[str, Use]) -> list[WrittenRandomTerm]:
    bar = next(k for k, token in enumerate(part) if token in ("|", "||"))
    tag = next((token[1:] for token in part if token.startswith(TAG)), "")
    part = [token for token in part if not token.startswith(TAG)]
    by = None
    if part[-3] == BY and part[-2] in uses:
        part, by = [*part[:-3], part[-1]], uses[part[-2]].column
    effects = part[2:bar]
    names = part[bar + 1 : -1 : 2]
    signs = set(part[bar + 2 : -1 : 2])
    alone = part[:2] == ["+", "("] and part[-1] == ")" and (len(part) - bar) % 2
    if not (alone and all(name in uses for name in names) and signs in (set(), {":"}, {"/"})):
        raise Unreadable("a random-effect term must be added as (x|g), (x||g), (x|g:h) or (x|g/h)")
    columns = tuple(uses[name].column for name in names)
    factors = [columns[: k + 1] for k in range(len(columns))] if signs == {"/"} else [columns]
    return [
        WrittenRandomTerm(_joined([*_summands(effects)]), f, part[bar] == "|", tag, by)
        for f in factors
    ]


def parse_formula(parameter: str, text: str, trials: pd.DataFrame) -> Formula:
    text = right_side(parameter, text)
    uses = dict[str, Use]()
    with reading(parameter, text):
        checked = list(_aliased(text, trials, f"{parameter} predictor", uses))
        tokens, factors = _factors(list(_calls_joined(checked)), uses)
        _check_neighbours(tokens, factors)
        parts = list(_summands(tokens))
        grouped = [part for part in parts if {"|", "||"} & set(part)]
        random_terms = tuple(term for part in grouped for term in _group_terms(part, uses))
        return Formula(
            text, _joined([p for p in parts if p not in grouped]), random_terms, uses, factors
        )
