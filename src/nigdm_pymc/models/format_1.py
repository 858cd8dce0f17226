"""The terms that a formula stood for in fits of format 1, mistakes included.

Such a fit stores only its formulas, so opening it takes the rules by which they were then built.
Nothing else may use them. They differ from R's in these ways:

- `A:B` and `B:A` were two terms, and `(A + B)/(K + D)` crossed single factors.
- A term that needed several codings got only the first, so `A:B:K` lacked columns.
- Terms that shared a factor, as in `A/B`, all got the coding of the last, under the old names.
- `-x^2` was (−x)², comparisons added as a logical or, and `0 < x < 1` was `(0 < x) < 1`.
- Of two calls that differed only in brackets, the last stood for both.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..formulas.design_matrix import SavedTerm
from ..formulas.factors import Factor, make_factor, short_name, tidied
from ..formulas.formula import Formula
from ..formulas.syntax import BINARY, BRACKETS, CALL, COMPARISON, UNARY, Node, parse
from ..formulas.table_scope import values_with_gaps
from ..formulas.tokens import NAME, NUMBER, tokens_of
from ..formulas.transforms import LinearScope, columns_of
from ..support.levels import levels_of


@dataclass(eq=False)
class _Mention:
    """One mention of a factor. Every term that holds it has the same coding of it."""

    factor: Factor
    all_levels: bool = False


type _Term = tuple[_Mention, ...]
type _Coding = dict[str, bool]

_ZERO = Node(NUMBER, value="0")


def _is_categorical(mention: _Mention) -> bool:
    return mention.factor.holds_labels or mention.factor.node.function == "C"


def _name(term: Iterable[_Mention]) -> str:
    return ":".join(mention.factor.name for mention in term)


def _key(term: _Term) -> tuple[Factor, ...]:
    return tuple(mention.factor for mention in term)


def _distinct[T](items: Iterable[T], key: Callable[[T], object]) -> list[T]:
    found: dict[object, T] = {}
    for item in items:
        found.setdefault(key(item), item)
    return list(found.values())


def _product(*terms: _Term, copied: bool = False) -> _Term:
    mentions = _distinct(itertools.chain(*terms), lambda mention: mention.factor)
    return tuple(_Mention(mention.factor) if copied else mention for mention in mentions)


def _expanded(node: Node, factors: Mapping[str, Factor]) -> tuple[list[_Term], bool]:
    """The terms, and whether they were still one term and not yet a sum. `**` stands for `:`."""
    if node.operation == UNARY:
        return _expanded(node.operands[0], factors)
    if node.operation != BINARY:
        return [(_Mention(factors[node.value]),) if node.operation == NAME else ()], True
    left, single = _expanded(node.operands[0], factors)
    right, also = _expanded(node.operands[1], factors)
    sign = node.value
    pairs = list(itertools.product(left, right))
    if sign == "-" or node.operands[1] == _ZERO:
        rest = [term for term in left if _key(term) not in map(_key, right)]
        return rest, single and bool(rest)
    if single == also and {*map(_key, left)} == {*map(_key, right)} and (single or sign == "*"):
        return left, single
    if sign == "**":
        return [_product(*pair) for pair in pairs], single and also
    if sign == "*":
        right = right + [_product(*pair, copied=single) for pair in pairs]
    elif sign == "/":
        parts = right if single or also else [(mention,) for mention in itertools.chain(*right)]
        right = [_product(*left, part) for part in parts]
    return _distinct(left + right, _key), False


def _nested_pair(codings: list[_Coding]) -> tuple[_Coding, _Coding] | None:
    """The first two of which one has a further factor, and they are otherwise the same."""
    for short, long in itertools.combinations(codings, 2):
        if len(long) == len(short) + 1 and short.items() <= long.items():
            return short, long
    return None


def _codings(names: list[str], spanned: set[frozenset[str]]) -> list[_Coding]:
    """The codings that complete a term of these categorical factors, given what is spanned."""
    subsets = [c for size in range(len(names) + 1) for c in itertools.combinations(names, size)]
    parts = [dict.fromkeys(subset, False) for subset in subsets if frozenset(subset) not in spanned]
    spanned.update(map(frozenset, subsets))
    while pair := _nested_pair(parts):
        short, long = pair
        long.update(dict.fromkeys(long.keys() - short.keys(), True))
        parts.remove(short)
    return parts


def _all_codings(terms: list[_Term]) -> dict[str, list[_Coding]]:
    named = {_name(term): term for term in sorted(terms, key=bool)}
    spanned: dict[frozenset[str], set[frozenset[str]]] = {}
    found = {}
    for name, term in named.items():
        numbers = [mention for mention in term if not _is_categorical(mention)]
        if numbers and len(numbers) == len(term):
            continue
        own = spanned.setdefault(frozenset(mention.factor.name for mention in numbers), set())
        if numbers and _name(numbers) in named and not own:
            own.add(frozenset())
        found[name] = _codings([s.factor.name for s in term if _is_categorical(s)], own)
    return found


def _then_meant(node: Node) -> tuple[Node, bool]:
    """The expression that gives the old values today, and whether they were truth values.

    `node` still has its brackets, since -(x^2) was right where -x^2 was not.
    """
    operation, operands, value = node
    if operation == BRACKETS:
        return _then_meant(operands[0])
    if operation == UNARY:
        inner = operands[0]
        if value == "-" and (inner.operation, inner.value) == (BINARY, "**"):
            base = Node(UNARY, (_then_meant(inner.operands[0])[0],), "-")
            return Node(BINARY, (base, inner.operands[1]), "**"), False
        meant, is_truth = _then_meant(inner)
        if is_truth and value == "-":
            return Node(COMPARISON, (meant, _ZERO), ("==",)), True
        return Node(UNARY, (meant,), value), is_truth
    if operation == BINARY:
        left, left_is_truth = _then_meant(operands[0])
        right, right_is_truth = _then_meant(operands[1])
        meant = Node(BINARY, (left, right), value)
        if left_is_truth and right_is_truth and value in ("+", "*"):
            return Node(COMPARISON, (meant, _ZERO), (">",)), True
        return meant, False
    if operation == COMPARISON:
        meant = _then_meant(operands[0])[0]
        for sign, other in zip(value, operands[1:], strict=True):
            meant = Node(COMPARISON, (meant, _then_meant(other)[0]), (sign,))
        return meant, True
    if operation == CALL:
        meant, is_truth = _then_meant(operands[0])
        return Node(CALL, (meant, *operands[1:]), value), is_truth and value == "I"
    return node, False


def _old_factor(factor: Factor, as_parsed: Node, trials: pd.DataFrame) -> Factor:
    """Today's factor under its old name, unless its values were others."""
    factor = replace(factor, name=short_name(factor.node))
    if factor.root is None or not factor.node.function:
        return factor
    meant = tidied(_then_meant(as_parsed)[0], LinearScope(trials, "predictor"))
    old = make_factor(meant, factor.name, trials)
    if old == factor or old.root is None:
        return factor
    read = functools.partial(values_with_gaps, table=trials)
    then = columns_of(old.root, read, {})
    now = columns_of(factor.root, read, {})
    return factor if np.array_equal(then, now) else old


def _width(term: _Term, trials: pd.DataFrame) -> int:
    def columns(mention: _Mention) -> int:
        factor = mention.factor
        if factor.holds_labels:
            contrasts = len(levels_of(trials[factor.argument.value])) - 1
        else:
            contrasts = factor.width
        return contrasts + 1 if mention.all_levels else contrasts

    return math.prod(map(columns, term))


def _sum_as_built(
    text: str, factors: Mapping[str, Factor], width: Callable[[_Term], int]
) -> list[SavedTerm]:
    tree = parse([*tokens_of(text.replace("** 1", "").replace(":", "**"))])
    written = _expanded(tree, factors)[0]
    terms = []
    codings = _all_codings(written)
    for term in written:
        numbers = tuple(mention for mention in term if not _is_categorical(mention))
        for coding in codings.get(_name(term), [])[:-1]:
            lower = tuple(mention for mention in term if mention.factor.name in coding)
            terms.append(_product(lower, numbers, copied=True))
        terms.append(term)
    codings = _all_codings(terms)
    named = {}
    for term in terms:
        first_coding = codings.get(_name(term), [{}])[0]
        for mention in term:
            mention.all_levels = first_coding.get(mention.factor.name, False)
        named[_name(term)] = term, width(term)
    saved = []
    for term, width_then in named.values():
        coded = tuple((mention.factor, mention.all_levels) for mention in term)
        saved.append(SavedTerm(coded, width_then if width_then != width(term) else None))
    return saved


def terms_as_built(formula: Formula, trials: pd.DataFrame) -> list[list[SavedTerm]]:
    """The fixed effects, and then those of each random-effect term."""
    factors = {
        alias: _old_factor(factor, formula.as_parsed[alias], trials)
        for alias, factor in formula.factors.items()
    }
    width = functools.partial(_width, trials=trials)
    return [_sum_as_built(text, factors, width) for text in formula.sums]
