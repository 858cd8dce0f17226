"""From a sum such as `A*B - B:A` to its terms, and which of their factors keep every level.

formulaic decides both. It is given only aliases and operators, and no trials.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd
from formulaic import Formula, model_matrix
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import OrderedSet

from ..support import limits
from .factors import Coded, Factor
from .tokens import Unreadable, require_size

type Product = tuple[Factor, ...]


def _counted(operation: Callable[..., Any]) -> Callable[..., Any]:
    """An operator that refuses a huge product before forming it, and ignores a 1 as R does."""

    def apply(*sides: Any) -> Any:
        sides = tuple(OrderedSet(term for term in side if term.degree) for side in sides)
        pairs = math.prod(map(len, sides))
        require_size(limits.TERMS_OF_A_PRODUCT, pairs, "it expands to", "Use fewer products")
        terms = operation(*sides)
        require_size(limits.TERMS, len(terms), "it expands to", "Use fewer products")
        return terms

    return apply


@_counted
def _crossed(left: Any, right: Any) -> Any:
    return left | OrderedSet(one * other for one, other in itertools.product(left, right))


def _power(terms: Any, power: Any) -> Any:
    """One product at a time, where formulaic would form all n⁴ at once."""
    result = terms
    for _ in range(int(str(next(iter(power)))) - 1):
        result = _crossed(result, terms)
    return result


class _Operators(DefaultOperatorResolver):
    @property
    def operators(self) -> list[Any]:
        operators = super().operators
        for operator in operators:
            if operator.symbol == "**":
                operator._to_terms = _power
            elif operator.symbol in ("*", ":", "/"):
                operator._to_terms = _counted(operator._to_terms)
        return operators


def _intercept_index(tokens: Sequence[str]) -> int | None:
    """The token that gives the intercept. As in R, the last 0 or 1 decides, in brackets too."""
    index = None
    subtracted = [False]
    for k, (before, token) in enumerate(itertools.pairwise(["", *tokens])):
        minus = subtracted[-1] != (before == "-")
        if token == "(":
            subtracted.append(minus)
        elif token == ")":
            subtracted.pop()
        elif token in ("0", "1") and before != "**":
            adds_intercept = (token == "1") != minus
            if not adds_intercept:
                index = None
            elif index is None:
                index = k
    return index


def _expanded(tokens: Sequence[str]) -> list[tuple[str, ...]]:
    parser = DefaultFormulaParser(_Operators(), include_intercept=False)
    try:
        terms: Any = Formula(" ".join(tokens), _parser=parser, _ordering="none")
    except (FormulaicError, TypeError):
        raise Unreadable("its terms are not joined by +, -, *, : or /") from None
    return [tuple(factor.expr for factor in term.factors) for term in terms if term.degree]


def products(text: str, factors: Mapping[str, Factor]) -> list[Product]:
    """The terms in the order written. `text` has an alias for each factor, and begins with 1."""
    tokens = text.split()
    index = _intercept_index(tokens)
    tokens = ["1" if token == "0" else token for token in tokens]
    found = _expanded(tokens)
    if index is not None:
        earlier = tokens[: index - 1] if index and "(" not in tokens[:index] else ["1"]
        found.insert(len(_expanded(earlier)), ())
    return [tuple(factors[alias] for alias in term) for term in found]


def column_count(terms: Sequence[Product], sizes: Mapping[Factor, int]) -> int:
    """The columns that `coded` will give, or a smaller number that is already past the limit."""
    largest = max((math.prod(sizes[factor] for factor in term) for term in terms), default=0)
    if largest > limits.DESIGN_COLUMNS.most:
        return largest
    # A term spans each subset of its categorical factors, and a subset counts once.
    subsets: set[frozenset[Factor]] = set()
    for term in terms:
        ways = [[(factor,), ()] if factor.is_categorical else [(factor,)] for factor in term]
        subsets.update(frozenset(itertools.chain(*way)) for way in itertools.product(*ways))
    contrasts = {f: size - 1 if f.is_categorical else size for f, size in sizes.items()}
    return sum(math.prod(contrasts[factor] for factor in subset) for subset in subsets)


def _contained_first(terms: Sequence[Product]) -> list[Product]:
    """The order in which terms claim their columns: as written, but `A` before `A:B`."""
    order: dict[Product, None] = {}
    for term in terms:
        order |= dict.fromkeys(sorted((t for t in terms if {*t} <= {*term}), key=len))
    return list(order)


def coded(terms: Sequence[Product]) -> list[Coded]:
    """Contrasts wherever other terms give the rest. A term may need lower ones beside it."""
    aliases = {f: f"f{k}" for k, f in enumerate(dict.fromkeys(itertools.chain(*terms)))}
    kinds: dict[bool, Any] = {True: pd.CategoricalDtype([0, 1]), False: float}
    empty = pd.DataFrame({a: pd.Series(dtype=kinds[f.is_categorical]) for f, a in aliases.items()})
    order = _contained_first(sorted(terms, key=bool))
    # The intercept and terms with numbers are shown where they were written.
    plain = [term for term in terms if not (term and all(f.is_categorical for f in term))]
    moved = iter(_contained_first([term for term in terms if term not in plain]))
    shown: list[Product] = []
    for term in terms:
        while term not in shown:
            shown.append(term if term in plain else next(moved))
    texts = [":".join(aliases[factor] for factor in term) or "1" for term in order]
    spec = model_matrix(Formula(texts, _ordering="none"), empty, context={}).model_spec
    parts = {term: s.scoped_terms for term, s in zip(order, spec.structure, strict=True)}
    result = []
    for term in shown:
        for part in parts[term]:
            full = {each.factor.expr: not each.reduced for each in part.factors}
            own = [factor for factor in term if aliases[factor] in full]
            if len(own) < len(term):  # saved fits name such a term with its categories first
                own.sort(key=lambda factor: not factor.is_categorical)
            result.append(tuple((f, f.is_categorical and full[aliases[f]]) for f in own))
    return [_with_r_splines(term, terms) for term in result]


def _with_r_splines(term: Coded, terms: Sequence[Product]) -> Coded:
    """Centred splines give R's curves only if other terms give the constant that they lack."""

    def has_margin(factor: Factor) -> bool:
        rest = {other for other, _ in term} - {factor}
        return any(rest <= {*t} and all(f.is_categorical for f in {*t} - rest) for t in terms)

    return tuple((f if has_margin(f) else f.uncentred, full) for f, full in term)
