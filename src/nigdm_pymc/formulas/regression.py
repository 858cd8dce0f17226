"""One parameter's regression: its fixed and random effects, and whether data identify them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..support import limits
from ..support.arrays import Indices
from ..support.errors import InputError, counted, listing, notify
from ..support.levels import distinct_rows, label, labels_of, levels_of, varies_within
from ..support.limits import require_within
from ..support.parameters import Parameter
from .aliasing import aliases, independent_columns
from .design_matrix import DesignMatrix, SavedTerm
from .formula import Formula, WrittenRandomTerm, columns_in
from .table_scope import level_codes
from .tokens import in_formula

_MOST_CELLS_SEARCHED = 100_000


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """Effects that differ between the levels of a factor.

    `parts` gives each level's index among `by_levels`, which is 0 for all if there is no `by`.
    """

    design: DesignMatrix
    factor: tuple[str, ...]
    levels: tuple[str, ...]
    correlated: bool
    tag: str
    parts: Indices
    by: str | None = None
    by_levels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return ":".join(self.factor)

    @property
    def written(self) -> str:
        return f"gr({self.name}, by={self.by})" if self.by else self.name

    def parts_of(self, trials: pd.DataFrame) -> Indices:
        """Each trial's index among `by_levels`."""
        if not self.by:
            return np.zeros(len(trials), dtype=np.intp)
        return level_codes(trials[self.by], self.by_levels)

    def codes(self, trials: pd.DataFrame) -> tuple[Indices, list[str]]:
        """Each trial's level, and the levels that are new. They are numbered after the known."""
        first, cells = distinct_rows([trials[name] for name in self.factor], len(trials))
        found = _joint_labels(trials.iloc[first], self.factor)
        new = sorted(set(found) - set(self.levels))
        return pd.Index([*self.levels, *new]).get_indexer(pd.Index(found))[cells], new


@dataclass(frozen=True)
class Regression:
    parameter: Parameter
    formula: Formula
    link: str
    fixed_effects: DesignMatrix
    random_terms: tuple[RandomTerm, ...]

    @property
    def is_bare(self) -> bool:
        """Whether it is one value for all trials. That is estimated in its own units."""
        return not self.random_terms and self.fixed_effects.names == ["Intercept"]

    @property
    def applied_link(self) -> str:
        return "identity" if self.is_bare else self.link

    @property
    def designs(self) -> list[DesignMatrix]:
        return [self.fixed_effects, *(random_term.design for random_term in self.random_terms)]


def shared_by_all(regression: Regression) -> str:
    """The remedy for someone who wants one value of a parameter that has only random effects."""
    if regression.fixed_effects.names != ["Intercept"] or not regression.random_terms:
        return ""
    name = regression.parameter.name
    factor = regression.random_terms[0].name
    formula = f"'1 + (0|{factor})'"
    given = (
        f"define={{'{name}': {formula}}}"
        if regression.parameter.is_defined
        else f"{name}={formula}"
    )
    return f" For one value that all subjects share, give {given}."


def _joint_labels(rows: pd.DataFrame, factor: Sequence[str]) -> list[str]:
    return [":".join(parts) for parts in zip(*(labels_of(rows[f]) for f in factor), strict=True)]


def _empty_cells(trials: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    levels = [[label(level) for level in levels_of(trials[name])] for name in columns]
    if len(columns) < 2 or math.prod(map(len, levels)) > _MOST_CELLS_SEARCHED:
        return []
    rows = trials.iloc[distinct_rows([trials[name] for name in columns], len(trials))[0]]
    seen = set(zip(*(labels_of(rows[name]) for name in columns), strict=True))
    return [
        " with ".join(f"{name} = {level}" for name, level in zip(columns, cell, strict=True))
        for cell in itertools.product(*levels)
        if cell not in seen
    ]


def _refuse_second_intercept(
    name: str, formula: Formula, written: Sequence[tuple[WrittenRandomTerm, RandomTerm]]
) -> None:
    """Among the terms of one grouping factor. lme4 fits both, and cannot tell their SDs apart."""
    with_intercept = [pair for pair in written if pair[1].design.baseline]
    if len(with_intercept) < 2:
        return
    (first, random_term), (second, other) = with_intercept[:2]
    factor = ":".join(map(in_formula, random_term.factor))
    slopes = [formula.written(term.effects).removeprefix("0 + ") for term in (first, second)]
    both = " + ".join(dict.fromkeys(x for x in slopes if x != "1")) or "1"
    remedy = f"Write one term, ({both}|{factor}), or without correlations ({both}||{factor})."
    if other.design.factors and not any(x.is_categorical for x in other.design.factors):
        remedy += f" Or take the intercept out of the second: (0 + {slopes[1]}|{factor})."
    elif other.design.factors:
        remedy += " A 0 + does not help here: a factor's levels then add up to the intercept."
    raise InputError(
        f"The data cannot identify the effects of {random_term.name} on {name}: "
        f"{formula.written_term(first)} and {formula.written_term(second)} each give every "
        f"{random_term.name} an intercept, so it has two. {remedy}"
    )


def _require_distinct(
    name: str, random_terms: Sequence[RandomTerm], fixed_effects: DesignMatrix, trials: pd.DataFrame
) -> None:
    """Refuse effects of one factor that repeat each other, unless the fixed effects do so too."""
    designs = [random_term.design for random_term in random_terms]
    columns = [trials[column] for design in designs for column in design.columns]
    rows = trials.iloc[distinct_rows(columns, len(trials))[0]]
    own = [] if fixed_effects.aliased else [text for design in designs for text in design.aliased]
    found = own or aliases(
        [column for design in designs for column in design.names],
        *independent_columns(np.hstack([design.matrix(rows) for design in designs])),
    )
    if found:
        raise InputError(
            f"The data cannot identify the effects of {random_terms[0].name} on {name}: "
            f"{found[0]}. Leave one of them out of the random-effect terms."
        )


def _random_term(
    name: str, design: DesignMatrix, term: WrittenRandomTerm, trials: pd.DataFrame
) -> RandomTerm:
    rows = trials.iloc[distinct_rows([trials[f] for f in term.factor], len(trials))[0]]
    ranks = [
        pd.Index([*map(label, levels_of(rows[f]))]).get_indexer(pd.Index(labels_of(rows[f])))
        for f in term.factor
    ]
    levels = dict.fromkeys(_joint_labels(rows.iloc[np.lexsort(ranks[::-1])], term.factor))
    width = len(design.names)
    correlated = term.correlated and width > 1
    parts = np.zeros(len(levels), dtype=np.intp)
    random_term = RandomTerm(design, term.factor, tuple(levels), correlated, term.tag, parts)
    where = f"In the formula of {name}, the grouping factor {random_term.name}"
    if len(levels) == 1:
        raise InputError(
            f"{where} has the one level '{random_term.levels[0]}', so there is no spread to "
            "estimate. Leave out that term, and for one participant leave out subject= (--subject)."
        )
    if len(levels) == len(trials):
        raise InputError(f"{where} has one trial in each level. Group by a column that repeats.")
    if not width:
        raise InputError(f"{where} has no effects. Give it one, such as the intercept 1.")
    what = f"{where}, with {width} for each of {len(levels):,} levels, has"
    require_within(limits.RANDOM_EFFECTS, len(levels) * width, what, "Give it fewer effects.")
    if random_term.correlated:
        remedy = "Give it fewer, or write || for no correlations."
        require_within(limits.CORRELATED, width, f"{where} has", remedy)
    within = {column for column in design.columns if varies_within(trials, column, term.factor)}
    for factor in design.factors:
        column, *others = columns_in([factor])
        if not within & {column, *others}:
            raise InputError(
                f"{where} has a slope for {column}, which does not vary within any "
                f"{random_term.name}. Keep it outside the brackets: {column} + "
                f"(1|{random_term.name})."
            )
    return _divided(where, random_term, term.by, trials) if term.by else random_term


def _divided(where: str, random_term: RandomTerm, by: str, trials: pd.DataFrame) -> RandomTerm:
    """The term, with its levels divided among those of the column `by`."""
    if varies_within(trials, by, random_term.factor):
        codes = random_term.codes(trials)[0]
        mixed = random_term.levels[int(trials[by].groupby(codes).nunique().argmax())]
        raise InputError(
            f"{where} has by={by}, but {random_term.name} {mixed} has more than one {by}. For a "
            f"condition within each {random_term.name}, write (0 + {by}|{random_term.name}). If "
            f"the numbers restart in each {by}, write gr({by}:{random_term.name}, by={by})."
        )
    levels = tuple(map(label, levels_of(trials[by])))
    if len(levels) < 2:
        raise InputError(f"{where} has by={by}, which has one value. It needs two or more groups.")
    what = f"{where} has by={by}, which makes"
    require_within(limits.GROUPS_WITH_OWN_SDS, len(levels), what, "Name a column of groups.")
    random_term = replace(random_term, by=by, by_levels=levels)
    parts = np.empty_like(random_term.parts)
    parts[random_term.codes(trials)[0]] = random_term.parts_of(trials)
    sizes = np.bincount(parts)
    if sizes.min() == 1:
        raise InputError(
            f"{where} has one level where {by} is {levels[sizes.argmin()]}, so there is no spread "
            "to estimate there. Join that group to another, or leave out by=."
        )
    return replace(random_term, parts=parts)


def _note_shared_means(
    name: str, fixed_effects: DesignMatrix, random_terms: Sequence[RandomTerm]
) -> None:
    for by in dict.fromkeys(term.by for term in random_terms):
        if by is None or by in fixed_effects.columns:
            continue
        notify(
            f"Each {by} has its own SD of {name}, but all have the same mean, so a difference "
            f"between their means would pass for variability. Add {by} to the formula of {name}."
        )


def _note_dependence_on_zero(
    name: str, random_terms: Sequence[RandomTerm], trials: pd.DataFrame
) -> None:
    """As in lme4, an intercept and a slope are uncorrelated only where the predictor is 0."""
    with_intercept = [term for term in random_terms if term.design.baseline]
    if not with_intercept:
        return
    for term in random_terms:
        shares_term = term.correlated and term in with_intercept
        shares_tag = term.tag and term.tag == with_intercept[0].tag
        if shares_term or shares_tag:
            continue
        design = term.design
        for column in (factor.name for factor in design.factors):
            is_number = column in design.columns and column not in design.levels
            if is_number and far_from_zero(trials[column]):
                notify(
                    f"For {name}, each {term.name}'s intercept and slope are taken to be "
                    f"uncorrelated where {column} is 0, which lies outside its values. Unless you "
                    f"mean that, write center({column}), or let them correlate with one |."
                )
                return


def far_from_zero(column: pd.Series) -> bool:
    """Whether 0 lies outside the values, and over two SDs from their mean."""
    outside = column.min() > 0 or column.max() < 0
    return bool(outside and abs(column.mean()) > 2 * column.std())


def _note_empty_cells(regression: Regression, trials: pd.DataFrame) -> None:
    name = regression.parameter.name
    design = regression.fixed_effects
    empty = _empty_cells(trials, list(design.levels))
    if design.aliased:
        cells = f" No trial has {listing(empty, 5)}." if empty else ""
        notify(
            f"The data cannot identify all of the formula of {name}: "
            f"{'; '.join(design.aliased[:5])}.{cells} The fit leaves out "
            f"{counted(len(design.aliased), 'such coefficient')}, and the others absorb the effect."
        )
        return
    if regression.random_terms and not empty:
        empty = _cells_that_a_level_lacks(regression.random_terms[0], design, trials)
    if empty:
        notify(f"No trial has {listing(empty, 5)}. There, {name} is inferred from the other cells.")


def _cells_that_a_level_lacks(
    term: RandomTerm, fixed_effects: DesignMatrix, trials: pd.DataFrame
) -> list[str]:
    within = [x for x in fixed_effects.levels if varies_within(trials, x, term.factor)]
    if not within:
        return []
    # In group:id a patient is not missing from the controls, so the pair is one column.
    levels = pd.Categorical.from_codes(term.codes(trials)[0], pd.Index(term.levels))
    return _empty_cells(trials[within].assign(**{term.name: levels}), [term.name, *within])


def build_regression(
    parameter: Parameter,
    formula: Formula,
    link: str,
    trials: pd.DataFrame,
    saved: Sequence[Sequence[SavedTerm]] = (),
) -> Regression:
    """`saved` has the terms of each design, if they come from a saved fit."""
    name = parameter.name
    given = dict(enumerate(saved))
    fixed_effects, *designs = (
        DesignMatrix(name, formula, text, trials, given.get(k))
        for k, text in enumerate(formula.sums)
    )
    random_terms = tuple(
        _random_term(name, design, term, trials)
        for design, term in zip(designs, formula.random_terms, strict=True)
    )
    if not fixed_effects.names and not random_terms:
        raise InputError(f"The formula of {name} has no terms. To fix it, give a number: {name}=0.")
    _note_shared_means(name, fixed_effects, random_terms)
    for factor in dict.fromkeys(term.factor for term in random_terms):
        pairs = zip(formula.random_terms, random_terms, strict=True)
        _refuse_second_intercept(name, formula, [x for x in pairs if x[0].factor == factor])
        own = [term for term in random_terms if term.factor == factor]
        _require_distinct(name, own, fixed_effects, trials)
        _note_dependence_on_zero(name, own, trials)
    regression = Regression(parameter, formula, link, fixed_effects, random_terms)
    _note_empty_cells(regression, trials)
    return regression
