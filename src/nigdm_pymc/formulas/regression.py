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
from .design_matrix import DesignMatrix, SavedTerm, level_codes
from .formula import Formula, WrittenRandomTerm

_MOST_CELLS_SEARCHED = 100_000


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """Effects that differ between the levels of a factor.

    `parts` gives each level's place among `by_levels`, which is 0 for all if there is no `by`.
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
        """Each trial's place among `by_levels`."""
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
    return f" For one value that all subjects share, give {name}='1 + (0|{factor})'."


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


def _group(
    name: str, formula: Formula, design: DesignMatrix, term: WrittenRandomTerm, trials: pd.DataFrame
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
    what = f"With {width} for each of {len(levels):,} levels, {where} has"
    require_within(limits.RANDOM_EFFECTS, len(levels) * width, what, "Give it fewer effects.")
    if random_term.correlated:
        remedy = "Give it fewer, or write || for no correlations."
        require_within(limits.CORRELATED, width, f"{where} has", remedy)
    within = {column for column in design.columns if varies_within(trials, column, term.factor)}
    for factor in design.factors:
        column, *others = (use.column for use in formula.uses_of([factor]).values())
        if not within & {column, *others}:
            raise InputError(
                f"{where} has a slope for {column}, which does not vary within any "
                f"{random_term.name}. Keep it outside the brackets: {column} + "
                f"(1|{random_term.name})."
            )
    return _divided(where, random_term, term.by, trials) if term.by else random_term


def _divided(where: str, random_term: RandomTerm, by: str, trials: pd.DataFrame) -> RandomTerm:
    """The group, with its levels divided among those of the column `by`."""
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
    random_term, parts = (
        replace(random_term, by=by, by_levels=levels),
        np.empty_like(random_term.parts),
    )
    parts[random_term.codes(trials)[0]] = random_term.parts_of(trials)
    if (sizes := np.bincount(parts)).min() == 1:
        raise InputError(
            f"{where} has one level where {by} is {levels[sizes.argmin()]}, so there is no spread "
            "to estimate there. Join that group to another, or leave out by=."
        )
    return replace(random_term, parts=parts)


def _note_shared_means(
    name: str, fixed_effects: DesignMatrix, random_terms: Sequence[RandomTerm]
) -> None:
    for by in dict.fromkeys(
        g.by for g in random_terms if g.by and g.by not in fixed_effects.columns
    ):
        notify(
            f"Each {by} has its own SD of {name}, but all have the same mean, so a difference "
            f"between their means would pass for variability. Add {by} to the formula of {name}."
        )


def _note_dependence_on_zero(
    name: str, random_terms: Sequence[RandomTerm], trials: pd.DataFrame
) -> None:
    """As in lme4, an intercept and a slope are uncorrelated only where the predictor is 0."""
    has_intercept = [random_term for random_term in random_terms if random_term.design.baseline]
    apart = [g for g in random_terms if has_intercept and not (g.correlated and g in has_intercept)]
    apart = [g for g in apart if not (g.tag and g.tag == has_intercept[0].tag)]
    for design in (random_term.design for random_term in apart):
        for term in design.saved:
            for column in (f.name for f, _ in term.factors if f.name in design.columns):
                if column not in design.levels and far_from_zero(trials[column]):
                    notify(
                        f"For {name}, each {random_terms[0].name}'s intercept and slope are taken "
                        f"to be uncorrelated where {column} is 0, which lies outside its values. "
                        f"Unless you mean that, write center({column}), or let them correlate with "
                        "one |."
                    )
                    return


def far_from_zero(column: pd.Series) -> bool:
    """Whether 0 lies outside the values, and over two SDs from their mean."""
    outside = column.min() > 0 or column.max() < 0
    return bool(outside and abs(column.mean()) > 2 * column.std())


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
        _group(name, formula, *pair, trials)
        for pair in zip(designs, formula.random_terms, strict=True)
    )
    if not fixed_effects.names and not random_terms:
        raise InputError(f"The formula of {name} has no terms. To fix it, give a number: {name}=0.")
    _note_shared_means(name, fixed_effects, random_terms)
    empty = _empty_cells(trials, list(fixed_effects.levels))
    for factor in dict.fromkeys(random_term.factor for random_term in random_terms):
        own = [random_term for random_term in random_terms if random_term.factor == factor]
        _require_distinct(name, own, fixed_effects, trials)
        _note_dependence_on_zero(name, own, trials)
    if fixed_effects.aliased:
        cells = f" No trial has {listing(empty, 5)}." if empty else ""
        notify(
            f"The data cannot identify all of the formula of {name}: "
            f"{'; '.join(fixed_effects.aliased[:5])}."
            f"{cells} The fit leaves out "
            f"{counted(len(fixed_effects.aliased), 'such coefficient')}, and the others absorb the "
            "effect."
        )
        return Regression(parameter, formula, link, fixed_effects, random_terms)
    for random_term in random_terms[:1]:
        within = [
            column
            for column in fixed_effects.levels
            if varies_within(trials, column, random_term.factor)
        ]
        if within and not empty:
            # In group:id a patient is not missing from the controls, so the pair is one column.
            levels = pd.Categorical.from_codes(
                random_term.codes(trials)[0], pd.Index(random_term.levels)
            )
            cells_of = trials[within].assign(**{random_term.name: levels})
            empty = _empty_cells(cells_of, [random_term.name, *within])
    if empty:
        notify(f"No trial has {listing(empty, 5)}. There, {name} is inferred from the other cells.")
    return Regression(parameter, formula, link, fixed_effects, random_terms)
