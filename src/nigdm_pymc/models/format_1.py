"""The terms that a formula stood for in fits of format 1, mistakes included.

Such a fit stores only its formulas, so opening it takes the rules by which they were then built.
Nothing else may use them. They differ from R's in these ways:

- `A:B` and `B:A` were two terms, and `(A + B)/(K + D)` crossed single factors.
- A term that needed several codings got only the first, so `A:B:K` lacked columns.
- Terms that shared a factor, as in `A/B`, all got the coding of the last, under the old names.
- `-x^2` was (−x)², comparisons added as a logical or, and `0 < x < 1` was `(0 < x) < 1`.
- Of two calls that differed only in brackets, the last stood for both.
"""

import ast
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..formulas.design_matrix import SavedTerm
from ..formulas.expressions import evaluate, function_of
from ..formulas.factors import Factor
from ..formulas.formula import Formula, calls_in, short_name
from ..support.levels import levels_of


@dataclass(eq=False)
class _Slot:
    """One mention of a factor. Every term that holds it has the same coding of it."""

    factor: Factor
    all_levels: bool = False


type _Term = tuple[_Slot, ...]
type _Coding = dict[str, bool]


def _is_categorical(input_index: _Slot) -> bool:
    return input_index.factor.holds_labels or function_of(input_index.factor.node) == "C"


def _name(term: Iterable[_Slot]) -> str:
    return ":".join(input_index.factor.name for input_index in term)


def _key(term: _Term) -> tuple[Factor, ...]:
    return tuple(input_index.factor for input_index in term)


def _distinct[T](items: Iterable[T], key: Callable[[T], object]) -> list[T]:
    found: dict[object, T] = {}
    for item in items:
        found.setdefault(key(item), item)
    return list(found.values())


def _product(*terms: _Term, copied: bool = False) -> _Term:
    input_indices = _distinct(itertools.chain(*terms), lambda input_index: input_index.factor)
    return tuple(
        _Slot(input_index.factor) if copied else input_index for input_index in input_indices
    )


def _expanded(node: ast.expr, factors: Mapping[str, Factor]) -> tuple[list[_Term], bool]:
    """The terms, and whether they were still one term and not yet a sum. `**` stands for `:`."""
    if isinstance(node, ast.UnaryOp):
        return _expanded(node.operand, factors)
    if not isinstance(node, ast.BinOp):
        return [(_Slot(factors[node.id]),) if isinstance(node, ast.Name) else ()], True
    (left, single), (right, also) = (_expanded(x, factors) for x in (node.left, node.right))
    sign = type(node.op)
    pairs = list(itertools.product(left, right))
    if sign is ast.Sub or ast.unparse(node.right) == "0":
        rest = [term for term in left if _key(term) not in map(_key, right)]
        return rest, single and bool(rest)
    if (
        single == also
        and {*map(_key, left)} == {*map(_key, right)}
        and (single or sign is ast.Mult)
    ):
        return left, single
    if sign is ast.Pow:
        return [_product(*pair) for pair in pairs], single and also
    if sign is ast.Mult:
        right = right + [_product(*pair, copied=single) for pair in pairs]
    elif sign is ast.Div:
        parts = (
            right if single or also else [(input_index,) for input_index in itertools.chain(*right)]
        )
        right = [_product(*left, part) for part in parts]
    return _distinct(left + right, _key), False


def _codings(names: list[str], spanned: set[frozenset[str]]) -> list[_Coding]:
    """The codings that complete a term of these categorical factors, given what is spanned."""
    subsets = [c for size in range(len(names) + 1) for c in itertools.combinations(names, size)]
    parts = [dict.fromkeys(subset, False) for subset in subsets if frozenset(subset) not in spanned]
    spanned.update(map(frozenset, subsets))
    while pair := next(
        (
            (short, long)
            for short, long in itertools.combinations(parts, 2)
            if len(long) == len(short) + 1 and short.items() <= long.items()
        ),
        None,
    ):
        pair[1].update(dict.fromkeys(pair[1].keys() - pair[0].keys(), True))
        parts.remove(pair[0])
    return parts


def _all_codings(terms: list[_Term]) -> dict[str, list[_Coding]]:
    named = {_name(term): term for term in sorted(terms, key=bool)}
    spanned: dict[frozenset[str], set[frozenset[str]]] = {}
    found = {}
    for name, term in named.items():
        numbers = [input_index for input_index in term if not _is_categorical(input_index)]
        if numbers and len(numbers) == len(term):
            continue
        own = spanned.setdefault(
            frozenset(input_index.factor.name for input_index in numbers), set()
        )
        if numbers and _name(numbers) in named and not own:
            own.add(frozenset())
        found[name] = _codings([s.factor.name for s in term if _is_categorical(s)], own)
    return found


def _then_meant(node: ast.expr, source: str) -> tuple[ast.expr, bool]:
    """The expression that gives the old values today, and whether they were truth values."""

    def above_zero(value: ast.expr) -> ast.expr:
        return ast.Compare(value, [ast.Gt()], [ast.Constant(0)])

    match node:
        case ast.UnaryOp(ast.USub(), ast.BinOp(base, ast.Pow(), power) as inner) if (
            "(" not in source[node.col_offset : inner.col_offset]
        ):
            return ast.BinOp(
                ast.UnaryOp(ast.USub(), _then_meant(base, source)[0]), ast.Pow(), power
            ), False
        case ast.UnaryOp(sign, operand):
            value, truth = _then_meant(operand, source)
            if truth and isinstance(sign, ast.USub):
                return ast.Compare(value, [ast.Eq()], [ast.Constant(0)]), True
            return ast.UnaryOp(sign, value), truth
        case ast.BinOp(left, sign, right):
            (left, first), (right, second) = (_then_meant(x, source) for x in (left, right))
            truth = first and second and isinstance(sign, ast.Add | ast.Mult)
            value = ast.BinOp(left, sign, right)
            return above_zero(value) if truth else value, truth
        case ast.Compare(left, signs, others):
            value = _then_meant(left, source)[0]
            for compared, other in zip(signs, others, strict=True):
                value = ast.Compare(value, [compared], [_then_meant(other, source)[0]])
            return value, True
        case ast.Call(function, [first_argument, *rest], keywords):
            value, truth = _then_meant(first_argument, source)
            return ast.Call(function, [value, *rest], keywords), truth and function_of(node) == "I"
    return node, False


def _old_factors(formula: Formula, trials: pd.DataFrame) -> dict[str, Factor]:
    numbers = {
        a: trials[u.column].to_numpy(float) for a, u in formula.uses.items() if not u.categorical
    }
    written = {ast.unparse(ast.parse(source)): source for source in calls_in(formula, trials)}
    factors = {}
    for alias, factor in formula.factors.items():
        old = factor = dataclasses.replace(factor, name=short_name(factor.source, formula.uses))
        if not factor.holds_labels and (source := written.get(factor.source)):
            meant, _ = _then_meant(ast.parse(source, mode="eval").body, source)
            old = dataclasses.replace(factor, source=ast.unparse(meant))
        if old != factor:
            with np.errstate(all="ignore"):
                then, now = (evaluate(f.argument, numbers, {}) for f in (old, factor))
            old = factor if np.array_equal(then, now) else old
        factors[alias] = old
    return factors


def _width(term: _Term, formula: Formula, trials: pd.DataFrame) -> int:
    def columns(input_index: _Slot) -> int:
        if not input_index.factor.holds_labels:
            return input_index.factor.width + input_index.all_levels
        (use,) = formula.uses_of([input_index.factor]).values()
        return len(levels_of(trials[use.column])) - (not input_index.all_levels)

    return math.prod(map(columns, term))


def _sum_as_built(
    text: str, factors: Mapping[str, Factor], width: Callable[[_Term], int]
) -> list[SavedTerm]:
    tree = ast.parse(text.replace("** 1", "").replace(":", "**"), mode="eval")
    written = _expanded(tree.body, factors)[0]
    terms = []
    codings = _all_codings(written)
    for term in written:
        numbers = tuple(input_index for input_index in term if not _is_categorical(input_index))
        for coding in codings.get(_name(term), [])[:-1]:
            lower = tuple(input_index for input_index in term if input_index.factor.name in coding)
            terms.append(_product(lower, numbers, copied=True))
        terms.append(term)
    codings = _all_codings(terms)
    named = {}
    for term in terms:
        for input_index in term:
            input_index.all_levels = codings.get(_name(term), [{}])[0].get(
                input_index.factor.name, False
            )
        named[_name(term)] = term, width(term)
    return [
        SavedTerm(
            tuple((s.factor, s.all_levels) for s in term), then if then != width(term) else None
        )
        for term, then in named.values()
    ]


def terms_as_built(formula: Formula, trials: pd.DataFrame) -> list[list[SavedTerm]]:
    """The fixed effects, and then those of each random-effect term."""
    factors = _old_factors(formula, trials)
    width = functools.partial(_width, formula=formula, trials=trials)
    return [_sum_as_built(text, factors, width) for text in formula.sums]
