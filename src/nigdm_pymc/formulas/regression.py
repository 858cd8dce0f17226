"""One parameter's regression: its common and random effects, and whether data identify them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..support.arrays import Indices
from ..support.errors import InputError, counted, listing, notify
from ..support.levels import distinct_rows, label, labels_of, levels_of, varies_within
from ..support.parameters import Parameter
from .aliasing import aliases, independent_columns
from .design_matrix import Design, SavedTerm, level_codes
from .formula import Formula, GroupTerm

MOST_EFFECTS = 50_000  # in one random-effect term
MOST_CORRELATED = 20
MOST_PARTS = 20  # levels of the column in by=
_MOST_CELLS_SEARCHED = 100_000


@dataclass(frozen=True, eq=False)
class Group:
    """Effects that differ between the levels of a factor.

    `parts` gives each level's place among `by_levels`, which is 0 for all if there is no `by`.
    """

    design: Design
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
    common: Design
    groups: tuple[Group, ...]

    @property
    def is_bare(self) -> bool:
        """Whether it is one value for all trials. That is estimated in its own units."""
        return not self.groups and self.common.names == ["Intercept"]

    @property
    def applied_link(self) -> str:
        return "identity" if self.is_bare else self.link

    @property
    def designs(self) -> list[Design]:
        return [self.common, *(group.design for group in self.groups)]


def shared_by_all(regression: Regression) -> str:
    """The remedy for someone who wants one value of a parameter that has only random effects."""
    if regression.common.names != ["Intercept"] or not regression.groups:
        return ""
    name = regression.parameter.name
    factor = regression.groups[0].name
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
    name: str, groups: Sequence[Group], common: Design, trials: pd.DataFrame
) -> None:
    """Refuse effects of one factor that repeat each other, unless the common ones do so too."""
    designs = [group.design for group in groups]
    columns = [trials[column] for design in designs for column in design.columns]
    rows = trials.iloc[distinct_rows(columns, len(trials))[0]]
    own = [] if common.aliased else [text for design in designs for text in design.aliased]
    found = own or aliases(
        [column for design in designs for column in design.names],
        *independent_columns(np.hstack([design.matrix(rows) for design in designs])),
    )
    if found:
        raise InputError(
            f"The data cannot identify the effects of {groups[0].name} on {name}: {found[0]}. "
            "Leave one of them out of the random-effect terms."
        )


def _group(
    name: str, formula: Formula, design: Design, term: GroupTerm, trials: pd.DataFrame
) -> Group:
    rows = trials.iloc[distinct_rows([trials[f] for f in term.factor], len(trials))[0]]
    ranks = [
        pd.Index([*map(label, levels_of(rows[f]))]).get_indexer(pd.Index(labels_of(rows[f])))
        for f in term.factor
    ]
    levels = dict.fromkeys(_joint_labels(rows.iloc[np.lexsort(ranks[::-1])], term.factor))
    width = len(design.names)
    correlated = term.correlated and width > 1
    parts = np.zeros(len(levels), dtype=np.intp)
    group = Group(design, term.factor, tuple(levels), correlated, term.tag, parts)
    where = f"In the formula of {name}, the grouping factor {group.name}"
    if len(levels) == 1:
        raise InputError(
            f"{where} has the one level '{group.levels[0]}', so there is no spread to estimate. "
            "Leave out that term, and for one participant leave out subject= (--subject)."
        )
    if len(levels) == len(trials):
        raise InputError(f"{where} has one trial in each level. Group by a column that repeats.")
    if not 0 < len(levels) * width <= MOST_EFFECTS or (
        group.correlated and width > MOST_CORRELATED
    ):
        raise InputError(
            f"{where} has {width} effects for each of {len(levels):,} levels. Such a term needs "
            f"from 1 to {MOST_EFFECTS:,} in all, and at most {MOST_CORRELATED} that are correlated."
        )
    within = {column for column in design.columns if varies_within(trials, column, term.factor)}
    for factor in design.factors:
        column, *others = (use.column for use in formula.uses_of([factor]).values())
        if not within & {column, *others}:
            raise InputError(
                f"{where} has a slope for {column}, which does not vary within any {group.name}. "
                f"Keep it outside the brackets: {column} + (1|{group.name})."
            )
    return _divided(where, group, term.by, trials) if term.by else group


def _divided(where: str, group: Group, by: str, trials: pd.DataFrame) -> Group:
    """The group, with its levels divided among those of the column `by`."""
    if varies_within(trials, by, group.factor):
        codes = group.codes(trials)[0]
        mixed = group.levels[int(trials[by].groupby(codes).nunique().argmax())]
        raise InputError(
            f"{where} has by={by}, but {group.name} {mixed} has more than one {by}. For a "
            f"condition within each {group.name}, write (0 + {by}|{group.name}). If the numbers "
            f"restart in each {by}, write gr({by}:{group.name}, by={by})."
        )
    levels = tuple(map(label, levels_of(trials[by])))
    if not 1 < len(levels) <= MOST_PARTS:
        raise InputError(
            f"{where} has by={by}, which has {counted(len(levels), 'value')}. It needs from 2 to "
            f"{MOST_PARTS} groups."
        )
    group, parts = replace(group, by=by, by_levels=levels), np.empty_like(group.parts)
    parts[group.codes(trials)[0]] = group.parts_of(trials)
    if (sizes := np.bincount(parts)).min() == 1:
        raise InputError(
            f"{where} has one level where {by} is {levels[sizes.argmin()]}, so there is no spread "
            "to estimate there. Join that group to another, or leave out by=."
        )
    return replace(group, parts=parts)


def _note_shared_means(name: str, common: Design, groups: Sequence[Group]) -> None:
    for by in dict.fromkeys(g.by for g in groups if g.by and g.by not in common.columns):
        notify(
            f"Each {by} has its own SD of {name}, but all have the same mean, so a difference "
            f"between their means would pass for variability. Add {by} to the formula of {name}."
        )


def _note_dependence_on_zero(name: str, groups: Sequence[Group], trials: pd.DataFrame) -> None:
    """As in lme4, an intercept and a slope are uncorrelated only where the predictor is 0."""
    has_intercept = [group for group in groups if group.design.baseline]
    apart = [g for g in groups if has_intercept and not (g.correlated and g in has_intercept)]
    apart = [g for g in apart if not (g.tag and g.tag == has_intercept[0].tag)]
    for design in (group.design for group in apart):
        for term in design.saved:
            for column in (f.name for f, _ in term.factors if f.name in design.columns):
                if column not in design.levels and far_from_zero(trials[column]):
                    notify(
                        f"For {name}, each {groups[0].name}'s intercept and slope are taken to be "
                        f"uncorrelated where {column} is 0, which lies outside its values. Unless "
                        f"you mean that, write center({column}), or let them correlate with one |."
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
    common, *designs = (
        Design(name, formula, text, trials, given.get(k)) for k, text in enumerate(formula.sums)
    )
    groups = tuple(
        _group(name, formula, *pair, trials) for pair in zip(designs, formula.groups, strict=True)
    )
    if not common.names and not groups:
        raise InputError(f"The formula of {name} has no terms. To fix it, give a number: {name}=0.")
    _note_shared_means(name, common, groups)
    empty = _empty_cells(trials, list(common.levels))
    for factor in dict.fromkeys(group.factor for group in groups):
        own = [group for group in groups if group.factor == factor]
        _require_distinct(name, own, common, trials)
        _note_dependence_on_zero(name, own, trials)
    if common.aliased:
        cells = f" No trial has {listing(empty, 5)}." if empty else ""
        notify(
            f"The data cannot identify all of the formula of {name}: "
            f"{'; '.join(common.aliased[:5])}."
            f"{cells} The fit leaves out {counted(len(common.aliased), 'such coefficient')}, and "
            "the others absorb the effect."
        )
        return Regression(parameter, formula, link, common, groups)
    for group in groups[:1]:
        within = [column for column in common.levels if varies_within(trials, column, group.factor)]
        if within and not empty:
            # In group:id a patient is not missing from the controls, so the pair is one column.
            levels = pd.Categorical.from_codes(group.codes(trials)[0], pd.Index(group.levels))
            cells_of = trials[within].assign(**{group.name: levels})
            empty = _empty_cells(cells_of, [group.name, *within])
    if empty:
        notify(f"No trial has {listing(empty, 5)}. There, {name} is inferred from the other cells.")
    return Regression(parameter, formula, link, common, groups)
