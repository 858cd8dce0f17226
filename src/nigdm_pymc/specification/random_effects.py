"""The random effects that `subject=` adds: the intercepts and slopes that the design calls for.

An effect that differs between people has a falsely narrow interval without its slope (Barr, Levy,
Scheepers & Tily 2013), and so has a difference between groups without an intercept.
"""

import re
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from ..formulas.design_matrix import DesignMatrix
from ..formulas.factors import Factor
from ..formulas.formula import Formula, WrittenRandomTerm, columns_in, parse_formula, reading
from ..formulas.nonlinear import Expression
from ..formulas.syntax import written
from ..formulas.terms import Product, products
from ..formulas.tokens import in_formula, tokens_of
from ..support import limits
from ..support.errors import InputError, listing, notify
from ..support.levels import varies_within
from ..support.parameters import Parameter
from .label_checks import other_people_hint, restarts_within

MOST_CORRELATED_SLOPES = 8  # with the intercept, as in a 2 × 2 × 2 design
MOST_SLOPES = 100
_NO_EFFECTS = "1 + 0"  # those of (0|id), once it is read


def term_for(subject: str, effects: str = "1", bar: str = "|") -> str:
    return f"({effects}{bar}{in_formula(subject)})"


def _own_terms(formula: Formula, subject: str) -> list[WrittenRandomTerm]:
    return [term for term in formula.random_terms if term.factor == (subject,)]


def without_subjects(text: str, subject: str) -> str:
    """A formula without a last term for the subjects, such as the one that `subject=` adds."""
    if not text.endswith(f"|{in_formula(subject)})"):
        return text
    depth = 0
    bars = 0
    for token in reversed([*tokens_of(text)]):
        if token.word == ")":
            depth += 1
        elif token.word == "(":
            depth -= 1
        elif token.word in ("|", "||") and depth == 1:
            bars += 1
        if depth == 0:
            before = text[: token.start]
            has_tag = bars > 1
            return before.removesuffix(" + ") if before.endswith(" + ") and not has_tag else text
    return text


def as_written(formula: Formula, subject: str, varies: bool) -> str:
    """A text to which `subject=` adds nothing."""
    is_open = not _own_terms(formula, subject) and (varies or formula.fixed_columns)
    return f"{formula.text} + {term_for(subject, '0')}" if is_open else formula.text


def varying(
    parameters: Mapping[str, Parameter],
    subject: str,
    formulas: Mapping[str, Formula],
    expressions: Mapping[str, Expression],
) -> set[str]:
    """The parameters that differ between subjects even without a predictor.

    If such a parameter is computed from defined ones, and none of them has a predictor or a term
    for the subjects, all of those do. The same holds, apart, for the parameters of a rule.
    """
    names = {name for name, parameter in parameters.items() if parameter.by_subject}
    settled = {n for n, x in formulas.items() if _own_terms(x, subject) or x.fixed_columns}
    groups = [{*x.operands} - {*x.learnt} for name, x in expressions.items() if name in names]
    groups += [{*x.behind} for x in expressions.values()]
    for sources in groups:
        if not settled & sources:
            names |= sources
    return names


def _slope(factor: Factor, is_balanced: bool) -> str:
    """A factor as a formula has it. `is_balanced` measures it from its mean, not its baseline."""
    if is_balanced and factor.is_categorical:
        return f"C({written(factor.argument)}, Sum)"
    if is_balanced and factor.width == 1:
        return f"center({factor.written()})"
    return factor.written()


def _within_terms(name: str, formula: Formula, subject: str, rows: pd.DataFrame) -> list[Product]:
    """The part of each term that varies within subjects, from the lowest order up."""
    within = {column for column in formula.fixed_columns if varies_within(rows, column, [subject])}

    def is_within(factor: Factor) -> bool:
        return any(use.column in within for use in factor.uses)

    with reading(name, formula.text):
        terms = products(formula.fixed_effects, formula.factors)
    parts = [tuple(filter(is_within, term)) for term in terms]
    return sorted({frozenset(part): part for part in parts if part}.values(), key=len)


def _with_term(
    name: str,
    formula: Formula,
    subject: str,
    effects: Sequence[str],
    bar: str,
    rows: pd.DataFrame,
) -> tuple[Formula, DesignMatrix]:
    term = term_for(subject, " + ".join(effects) or "1", bar)
    longer = parse_formula(name, f"{formula.text} + {term}", rows)
    return longer, DesignMatrix(name, longer, longer.random_terms[-1].effects, rows)


def _with_slopes(
    name: str, formula: Formula, subject: str, varies: bool, rows: pd.DataFrame
) -> Formula:
    """With all the slopes that the data can carry. Those of the highest order go first."""
    terms = _within_terms(name, formula, subject, rows)
    fixed_effects = DesignMatrix(name, formula, formula.fixed_effects, rows)
    # An intercept would undo what the formula fixes by having none, such as the scale of an LBA.
    start = [] if varies or fixed_effects.baseline else ["0"]
    sizes = rows[subject].value_counts()
    most = min(MOST_SLOPES, limits.RANDOM_EFFECTS.most // (sizes > 0).sum(), sizes.max())

    def effects(count: int, is_balanced: bool) -> list[str]:
        slopes = list(start)
        for term in terms[:count]:
            slopes.append(":".join(_slope(factor, is_balanced) for factor in term))
        return slopes

    for count in range(len(terms), 0, -1):
        try:
            longer, design = _with_term(name, formula, subject, effects(count, False), "|", rows)
            if len(design.names) > MOST_CORRELATED_SLOPES:
                # Uncorrelated slopes of treatment contrasts would depend on the baseline.
                balanced = effects(count, not start)
                longer, design = _with_term(name, formula, subject, balanced, "||", rows)
        except InputError:  # it passes a limit on formulas
            continue
        if len(design.names) <= most and (fixed_effects.aliased or not design.aliased):
            break
    else:
        count = 0
        own = "" if start else f" + {term_for(subject)}"
        longer = parse_formula(name, formula.text + own, rows)
    left = [":".join(factor.name for factor in term) for term in terms[count:]]
    if left:
        notify(
            f"These trials cannot give each {subject} its own effect of {listing(left, 4)} on "
            f"{name}, which can make an interval too narrow. If it is a factor with many levels, "
            "make it a random effect, as in (1|item)."
        )
    return longer


def _without_empty_term(name: str, formula: Formula, subject: str, rows: pd.DataFrame) -> Formula:
    """(0|id) says that the subjects share a parameter."""
    empty = [x for x in _own_terms(formula, subject) if x.effects == _NO_EFFECTS]
    if not empty:
        return formula
    text = re.sub(r"\+?\s*\(\s*0\s*\|\|?[^()]*\)", "", formula.text).strip().removeprefix("+")
    return parse_formula(name, text.strip() or "1", rows)


def with_subject(
    formulas: Mapping[str, Formula], subject: str, varying: Collection[str], rows: pd.DataFrame
) -> dict[str, Formula]:
    """A formula that has its own term for the subjects is left as it is written."""
    result = dict(formulas)
    for name, formula in formulas.items():
        if _own_terms(formula, subject):
            result[name] = _without_empty_term(name, formula, subject, rows)
        elif name in varying or formula.fixed_columns:
            result[name] = _with_slopes(name, formula, subject, name in varying, rows)
    return result


def note_slopes(formulas: Mapping[str, Formula], subject: str, rows: pd.DataFrame) -> None:
    """Of a term for the subjects that lacks a slope, and of a slope that may join two people."""
    within = dict[str, None]()
    missing = []
    for name, formula in formulas.items():
        effects = " ".join(term.effects for term in formula.random_terms if subject in term.factor)
        has_own_effects = any(x.effects != _NO_EFFECTS for x in _own_terms(formula, subject))
        sloped = columns_in(formula.factors_in(effects))
        for column in formula.fixed_columns:
            # Where subjects' numbers restart in each group, `check_labels` gives the advice.
            if not varies_within(rows, column, [subject]) or restarts_within(rows, subject, column):
                continue
            within[column] = None
            if has_own_effects and column not in sloped:
                missing.append(f"{column} on {name}")
    if missing:
        notify(
            f"As written, every {subject} has the same effect of {listing(missing)}, which can "
            f"make its interval too narrow. Leave out the formula's own term for {subject}, and "
            "subject= adds the slopes."
        )
    for column in within:
        doubt = other_people_hint(rows, subject, column)
        if doubt:
            notify(doubt)
            return
