"""Whether one fit lacks both an effect of another and the random slope for it.

Their comparison then tests the two at once, and people who differ in an effect that is 0 on
average pass for evidence of it. Terms are compared by the space that their columns span, which
does not depend on how they were written or coded.
"""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import orth

from ..formulas.design_matrix import DesignMatrix
from ..formulas.regression import RandomTerm, Regression
from ..specification.design import Design
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from ..support.errors import counted, listing, notify
from ..support.levels import distinct_rows, varies_within

type Terms = list[tuple[str, Floats]]  # each term's name and columns

_MOST_ROWS = 2_000  # only a continuous predictor gives more, and some of its values will do
_MOST_NAMED = 4  # pairs of fits in a notice
_ROUNDING = 1e-8
_WHY = (
    "Against a null without the slope, a model can win merely because the effect varies, even if "
    'it is 0 on average. Use method="evidence" with the right null, which LOO can hardly tell from '
    "the full model."
)


class _Side(NamedTuple):
    """One fit's regression of a parameter, if it has one, and the rows of its design."""

    regression: Regression | None
    rows: pd.DataFrame


def note_wrong_nulls(specs: Mapping[str, Design], orders: Mapping[str, Indices]) -> None:
    """`orders` brings the fits' trials into one order."""
    known = {name: spec for name, spec in specs.items() if isinstance(spec, Specification)}
    remarks = []
    for (name, full), (other, null) in itertools.permutations(known.items(), 2):
        if full.process != null.process:  # another kind of model is a rival, and no null
            continue
        rows = _rows(full, orders[name]), _rows(null, orders[other])
        remarks += [
            f"'{other}' lacks both {lack} that '{name}' has. To test the effect alone, the null "
            f"is {formula}."
            for lack, formula in _lacks(full, null, *rows)
        ]
    if not remarks:
        return
    more = len(remarks) - _MOST_NAMED
    rest = [f"The same holds in {counted(more, 'more case')}."] if more > 0 else []
    notify(" ".join([*remarks[:_MOST_NAMED], *rest, _WHY]))


def _rows(spec: Specification, order: Indices) -> pd.DataFrame:
    """With the trials in that order."""
    ranks = np.argsort(order)[spec.trial_of_rows]
    return spec.rows.iloc[np.argsort(ranks, kind="stable")].reset_index(drop=True)


def _lacks(
    full: Specification, null: Specification, own_rows: pd.DataFrame, null_rows: pd.DataFrame
) -> Iterator[tuple[str, str]]:
    """For each parameter: what the null lacks, in words, and the argument of the right null."""
    for name, own in full.coefficients.regressions.items():
        other = null.coefficients.regressions.get(name)
        if not own.random_terms or (other is None and name not in null.fixed):
            continue
        lost = _lost(own, own_rows, _Side(other, null_rows))
        if not lost:
            continue
        effects = listing(dict.fromkeys(itertools.chain(*lost.values())), 4)
        formula = _right_null(own, other)
        argument = f'{name}="{formula}"'
        if name in full.defined:
            argument = f'define={{"{name}": "{formula}"}}'
        yield f"the effect of {effects} on {name} and its slope by {listing(lost)}", argument


def _lost(own: Regression, rows: pd.DataFrame, null: _Side) -> dict[str, list[str]]:
    """By grouping factor: the terms that are both effect and slope, and in the null neither."""
    groupings = {term: _grouping(term, own, rows) for term in own.random_terms}
    null_terms = null.regression.random_terms if null.regression else ()
    theirs = {term: _grouping(term, own, null.rows) for term in null_terms}
    some = _telling_rows([_Side(own, rows), null])
    rows = rows.iloc[some]
    null_rows = null.rows.iloc[some]
    effects = _terms(own.fixed_effects, rows)
    lost = {}
    null_effects = _terms(null.regression.fixed_effects, null_rows) if null.regression else []
    for factor in dict.fromkeys(groupings.values()):
        slopes = _slopes([term for term in groupings if groupings[term] == factor], factor, rows)
        kept = _slopes([term for term in theirs if theirs[term] == factor], factor, null_rows)
        for terms, counterparts in ((slopes, effects), (effects, slopes)):
            both = _spanned(terms, counterparts, len(some))
            either = _spanned(terms, [*null_effects, *kept], len(some))
            names = [name for name in both if name not in either]
            if names:
                lost[":".join(factor)] = names
                break
    return lost


def _telling_rows(sides: list[_Side]) -> Indices:
    """One for each combination of the predictors, or some of those."""
    columns = [
        side.rows[name]
        for side in sides
        if side.regression
        for name in side.regression.formula.columns
    ]
    first = distinct_rows(columns, len(sides[0].rows))[0]
    return np.random.default_rng(0).permutation(first)[:_MOST_ROWS]


def _grouping(random_term: RandomTerm, own: Regression, rows: pd.DataFrame) -> tuple[str, ...]:
    """Its factor without any condition, since (1|id:cue) is a way to write a slope for cue."""
    rest = tuple(name for name in random_term.factor if name not in own.fixed_effects.columns)
    if rest and any(varies_within(rows, name, rest) for name in random_term.factor):
        return rest
    return random_term.factor


def _terms(design: DesignMatrix, rows: pd.DataFrame) -> Terms:
    matrix = design.matrix(rows)
    return [(term.name, matrix[:, term.columns]) for term in design.terms]


def _slopes(
    random_terms: Iterable[RandomTerm], factor: tuple[str, ...], rows: pd.DataFrame
) -> Terms:
    found = []
    for random_term in random_terms:
        found += _terms(random_term.design, rows)
        within = [name for name in random_term.factor if name not in factor]
        if within:
            cell = distinct_rows([rows[name] for name in within], len(rows))[1]
            found.append((":".join(within), np.eye(cell.max() + 1)[cell]))
    return found


def _spanned(terms: Terms, by: Terms, rows: int) -> list[str]:
    """Those terms whose columns are combinations of the others' and a constant."""
    columns = np.column_stack([np.ones(rows), *(x for _, x in by)])
    basis = orth(columns / np.maximum(np.linalg.norm(columns, axis=0), _ROUNDING**2))
    return [
        name
        for name, x in terms
        if np.linalg.norm(x - basis @ (basis.T @ x)) <= _ROUNDING * np.linalg.norm(x)
    ]


def _right_null(own: Regression, null: Regression | None) -> str:
    """The null's fixed effects, with the fuller model's random effects."""
    fixed_effects = null.formula.written(null.formula.fixed_effects) if null else "1"
    return " + ".join([fixed_effects, *map(own.formula.written_term, own.formula.random_terms)])
