"""Reading an lme4-style formula, and checking every word of it before anything is evaluated.

Between its factors, signs such as + and * join terms. Inside a call is an expression, as anywhere
else. Each factor gets an alias, so no text of the user's reaches the library that expands terms.
"""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from ..support import limits
from ..support.columns import find_column, folded, matching
from ..support.errors import InputError
from .factors import Factor, Use, make_factor, short_name, tidied
from .syntax import Node, Parser, parse, without_brackets, written
from .tokens import (
    BACKTICKS,
    KEYWORD,
    LABEL,
    NAME,
    NUMBER,
    OTHER,
    QUOTED,
    Token,
    Unreadable,
    abridged,
    few_enough,
    in_formula,
    require_size,
    right_side,
    tokens_of,
    whole_names,
)
from .transforms import LinearScope

HIGHEST_POWER = 4  # of a sum of terms
BARS = ("|", "||")

# Tokens for brms's additions to a random-effect term: what begins a tag, and what precedes by=
_GROUPING = "grouping"
_TAG = "#"
_BY = "@"

_JOINING = ("+", "-", "*", ":", "/", "**", "(", ")", "0", "1", *BARS)
# What to write for those of R's signs that a formula cannot have
_FOR_R = {
    "%": "For B %in% A write A:B, and for a remainder I(x % 2)",
    "~": "Give only its right side",
    ".": "Name each predictor",
}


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


def uses_of(factors: Iterable[Factor]) -> list[Use]:
    return [*dict.fromkeys(use for factor in factors for use in factor.uses)]


def columns_in(factors: Iterable[Factor]) -> list[str]:
    return [*dict.fromkeys(use.column for use in uses_of(factors))]


@dataclass(frozen=True)
class Formula:
    """`fixed_effects` and each random-effect term's `effects` are sums of the aliases in `factors`.

    `as_parsed` has each factor with the brackets that the user last wrote it with.
    """

    text: str
    fixed_effects: str
    random_terms: tuple[WrittenRandomTerm, ...]
    factors: dict[str, Factor]
    as_parsed: dict[str, Node]

    @property
    def sums(self) -> list[str]:
        return [self.fixed_effects, *(random_term.effects for random_term in self.random_terms)]

    def factors_in(self, aliased: str) -> list[Factor]:
        return [self.factors[word] for word in aliased.split() if word in self.factors]

    @property
    def fixed_columns(self) -> list[str]:
        return columns_in(self.factors_in(self.fixed_effects))

    @property
    def columns(self) -> dict[str, bool]:
        """The predictors and any column of by=, and whether each is read as categories."""
        uses = uses_of(self.factors_in(" ".join(self.sums)))
        uses += [Use(term.by, True) for term in self.random_terms if term.by]
        return {use.column: Use(use.column, True) in uses for use in uses}

    def written(self, aliased: str) -> str:
        """One of its sums, as a user would write it."""
        words = aliased.split()
        while words[:2] == ["1", "+"]:
            words = words[2:]
        texts = {alias: factor.written() for alias, factor in self.factors.items()}
        texts |= {sign: f" {sign} " for sign in "+-*"}
        return "".join(texts.get(word, word) for word in words)

    def written_term(self, term: WrittenRandomTerm) -> str:
        factor = ":".join(map(in_formula, term.factor))
        if term.by:
            factor = f"gr({factor}, by={in_formula(term.by)})"
        bar = "|" if term.correlated else "||"
        if term.tag:
            bar = f"|{term.tag}|"
        return f"({self.written(term.effects)}{bar}{factor})"

    def read(self, text: str, name: str, trials: pd.DataFrame) -> Factor:
        """The inverse of `Factor.written`, through the same checks as the formula."""
        node = tidied(parse(few_enough(tokens_of(text))), LinearScope(trials, "predictor"))
        factor = make_factor(node, name, trials)
        is_factor = node.function or node.operation == QUOTED
        if not is_factor or not {*factor.uses} <= {*uses_of(self.factors.values())}:
            raise Unreadable(f"{text} is not one of its factors")
        return factor


@contextlib.contextmanager
def reading(parameter: str, text: str) -> Iterator[None]:
    try:
        yield
    except Unreadable as cause:
        raise InputError(
            f"The formula of {parameter}, '{abridged(text)}', cannot be used: {cause}."
        ) from None


def _inside_gr(tokens: list[Token]) -> list[Token]:
    """What gr(id, by=group) holds, as id @ group."""
    words = [token.word for token in tokens]
    if not {*words} & {",", "(", "="}:
        return tokens
    comma = words.index(",") if "," in words else len(words)
    by = words[comma + 3 :]
    has_by = words[comma : comma + 3] == [",", "by", "="] and not {*words[:comma]} & {"(", "="}
    if has_by and len(by) == 1:
        return [*tokens[:comma], Token(_GROUPING, _BY, tokens[comma].start), tokens[-1]]
    if has_by and by and "=" not in by:
        raise Unreadable(
            "the by= of gr() must be a column, since its levels name the SDs and new trials must "
            'have it too. Make one first, as with trials["older"] = trials["age"] > 40, and write '
            "gr(id, by=older)"
        )
    raise Unreadable(
        "gr() takes a grouping factor and one column as by=, as in (1|gr(id, by=group)). "
        "For its other options in brms, write a tag as (1|p|id), and cor=FALSE as ||"
    )


def _with_grouping(tokens: list[Token], bar: int) -> list[Token]:
    """The tokens, with a tag after that bar as one token, and gr() opened. Neither is a column."""
    words = [*(token.word for token in tokens), "", ""]
    before = tokens[: bar + 1]
    start = bar + 1
    if words[start + 1] in BARS and tokens[start].kind in (NAME, NUMBER, KEYWORD):
        if "||" in (words[bar], words[start + 1]):
            raise Unreadable(
                "a tag makes effects correlated, and || makes them uncorrelated. Write "
                f"|{words[start]}|, and put any uncorrelated effect in a term of its own"
            )
        before.append(Token(_GROUPING, _TAG + words[start], tokens[start].start))
        start += 2
    if words[start : start + 2] == ["gr", "("] and ")" in words[start:]:
        end = words.index(")", start)
        return [*before, *_inside_gr(tokens[start + 2 : end]), *tokens[end + 1 :]]
    return [*before, *tokens[start:]]


def _check_power(following: list[Token]) -> None:
    power, after, *_ = [*(token.word for token in following), "", ""]
    if not (power.isdecimal() and after != "**" and 1 <= int(power) <= HIGHEST_POWER):
        raise Unreadable(f"outside I(), a power must be a whole number up to {HIGHEST_POWER}")


def _misplaced(token: Token) -> Unreadable:
    """For a token that cannot stand between factors."""
    word = token.word
    if word in _FOR_R:
        return Unreadable(f"it cannot contain {word}. {_FOR_R[word]}. {BACKTICKS}")
    if token.kind in (OTHER, LABEL) or word in ("[", "]"):
        return Unreadable(f"it cannot contain {word[0]}. {BACKTICKS}")
    if word in (",", ")"):
        return Unreadable(f"it has a stray '{word}'. Join terms with +")
    return Unreadable(f"{word} has a meaning only inside I()")


def _items(tokens: list[Token]) -> list[str | Node]:
    """Each column or call as its tree, and the signs between them, if each may stand there."""
    items: list[str | Node] = []
    depth = 0
    position = 0
    while position < len(tokens):
        token = tokens[position]
        if token.kind in (NAME, QUOTED):
            parser = Parser(tokens, position)
            items.append(parser.atom())
            position = parser.position
            continue
        word = token.word
        if items[-1:] == ["**"]:
            word = str(int(word))
        elif (word not in _JOINING and token.kind != _GROUPING) or (word == ")" and not depth):
            raise _misplaced(token)
        if word == "(":
            depth += 1
        elif word == ")":
            depth -= 1
        elif word == "**":
            _check_power(tokens[position + 1 :])
        elif word in BARS:
            if depth != 1:
                raise Unreadable("a | belongs in one pair of brackets, as in x + (1|id)")
            tokens = _with_grouping(tokens, position)
        items.append(word)
        position += 1
    if depth:
        raise Unreadable("a bracket is not closed")
    count = items.count("*") + items.count("**")
    require_size(limits.PRODUCTS, count, "it has", "Write out the terms that you need")
    return items


def _refuse_brms_intercept(parameter: str, parsed: Node, trials: pd.DataFrame) -> None:
    is_named_so = parsed.operation == NAME and folded(parsed.value) == "intercept"
    if is_named_so and not matching(parsed.value, list(trials.columns)):
        raise Unreadable(
            f"there is no column {parsed.value}. brms writes 0 + Intercept to put the intercept's "
            "prior where the predictors are 0, and here the prior's key decides that. Write 1 in "
            f"place of 0 + Intercept, and give the prior under the key '{parameter}_Intercept'. "
            f"Under '{parameter}_Intercept_at_means' it stands at the predictors' means, as brms "
            "has it by default"
        )


def _tidied_factor(parameter: str, parsed: Node, trials: pd.DataFrame) -> Node:
    _refuse_brms_intercept(parameter, parsed, trials)
    role = f"{parameter} predictor"
    if not parsed.function:
        return Node(QUOTED, value=find_column(trials, parsed.value, role))
    scope = LinearScope(trials, role)
    scope.refuse_unquoted_labels(without_brackets(parsed))
    if parsed.function not in scope.callable_names:
        raise scope.unknown_function(parsed.function)
    return tidied(parsed, scope)


def _factors(aliases: dict[Node, str], trials: pd.DataFrame) -> dict[str, Factor]:
    """Brackets stay in the names of two factors that differ in nothing else."""
    counts = Counter(map(short_name, aliases))
    factors = {}
    for node, alias in aliases.items():
        name = short_name(node)
        factors[alias] = make_factor(
            node, name if counts[name] == 1 else written(node, str), trials
        )
    return factors


def _check_neighbours(words: list[str], factors: dict[str, Factor]) -> None:
    """Refuse what R would pass over in silence, although the user meant something by it."""
    padded = ["+", *words, "+"]
    for before, word, after in zip(padded, padded[1:], padded[2:], strict=False):
        if word == "**" and after != "1" and before in factors:
            if not factors[before].is_categorical:
                name = factors[before].name
                raise Unreadable(f"{name}^{after} is {name} itself. Write I({name}^{after})")
        elif word in ("0", "1") and before != "**" and {before, after} & {"*", ":", "/", "**"}:
            raise Unreadable(f"a {word} can only be added or subtracted, except inside I()")
        elif word == "-" and before in ("*", ":", "/"):
            raise Unreadable("a term is missing")


def _summands(words: list[str]) -> Iterator[list[str]]:
    """The parts between the outermost plus and minus signs, each with its sign."""
    depth = 0
    part = ["+"]
    for k, word in enumerate(words):
        if word == "(":
            depth += 1
        elif word == ")":
            depth -= 1
        if depth == 0 and word in ("+", "-"):
            if k and (part, word) != (["+"], "-"):  # R allows x + -1
                yield part
            part = [word]
        else:
            part.append(word)
    yield part


def _joined(parts: list[list[str]]) -> str:
    if any(len(part) == 1 for part in parts):
        raise Unreadable("a term is missing")
    return " ".join(["1", *itertools.chain(*parts)])


def _random_terms(part: list[str], columns: dict[str, str]) -> list[WrittenRandomTerm]:
    """`columns` has the aliases that stand for a column alone. (1|g/h) is two terms."""
    bar = next(k for k, word in enumerate(part) if word in BARS)
    tag = next((word.removeprefix(_TAG) for word in part if word.startswith(_TAG)), "")
    part = [word for word in part if not word.startswith(_TAG)]
    by = None
    if part[-3] == _BY and part[-2] in columns:
        by = columns[part[-2]]
        part = [*part[:-3], part[-1]]
    grouping = part[bar + 1 : -1]
    aliases = grouping[::2]
    signs = set(grouping[1::2])
    is_added = part[:2] == ["+", "("] and part[-1] == ")"
    is_grouping = len(grouping) % 2 == 1 and signs in (set(), {":"}, {"/"})
    if not (is_added and is_grouping and all(alias in columns for alias in aliases)):
        raise Unreadable("a random-effect term must be added as (x|g), (x||g), (x|g:h) or (x|g/h)")
    names = tuple(columns[alias] for alias in aliases)
    factors = [names[: k + 1] for k in range(len(names))] if signs == {"/"} else [names]
    effects = _joined([*_summands(part[2:bar])])
    return [WrittenRandomTerm(effects, factor, part[bar] == "|", tag, by) for factor in factors]


def parse_formula(parameter: str, text: str, trials: pd.DataFrame) -> Formula:
    text = right_side(parameter, text)
    with reading(parameter, text):
        aliases: dict[Node, str] = {}
        as_parsed = {}
        words = []
        for item in _items(few_enough(tokens_of(text, whole_names(list(trials.columns))))):
            if isinstance(item, str):
                words.append(item)
                continue
            node = _tidied_factor(parameter, item, trials)
            alias = aliases.setdefault(node, f"factor{len(aliases)}_")
            as_parsed[alias] = item
            words.append(alias)
        factors = _factors(aliases, trials)
        _check_neighbours(words, factors)
        columns = {alias: node.value for node, alias in aliases.items() if not node.function}
        fixed_parts = []
        random_terms = []
        for part in _summands(words):
            if {*BARS} & {*part}:
                random_terms += _random_terms(part, columns)
            else:
                fixed_parts.append(part)
        return Formula(text, _joined(fixed_parts), tuple(random_terms), factors, as_parsed)
