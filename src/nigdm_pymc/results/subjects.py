"""Each subject's parameters, in one row."""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.table_scope import level_codes
from ..specification.people import belongs_to_person, require_subjects
from ..specification.specification import Specification
from ..support.arrays import Floats, batches
from ..support.errors import InputError
from ..support.levels import distinct_rows, label
from .estimates import own_conditions
from .grid import (
    Columns,
    Grid,
    Points,
    axes_of,
    grid_of,
    is_expression,
    occurring,
    sources_of_axes,
    varies_along,
)


def _means(spec: Specification, flat: Floats, grid: Grid, name: str) -> Floats:
    """The posterior means on the grid's axes, a few draws at a time."""
    predictors = spec.predictors(grid.table[grid.exists], grid.factors).only(spec.sources_of(name))
    total = np.zeros(1)
    for batch in batches(flat, len(grid.table)):
        total = total + spec.own_units(predictors.values(batch))[name].sum(axis=0)
    return grid.averaged(total[None] / len(flat), 1)[0]


class People:
    """`who` has a row for each subject, with the model's columns that belong to the person.

    A grid has `cells` combinations of the subjects' `columns`, of which those at `indices` exist.
    """

    def __init__(self, spec: Specification, action: str) -> None:
        self._spec = spec
        trials = spec.rows
        subjects = require_subjects(spec, action)
        self.columns = subjects
        self._axes = axes_of(spec, subjects, None)
        used = dict.fromkeys([*spec.predictor_columns, *spec.factor_columns])
        self.personal = [
            c for c in used if c not in subjects and belongs_to_person(spec, c, subjects)
        ]
        table = trials.iloc[distinct_rows([trials[c] for c in subjects], len(trials))[0]]
        codes = [level_codes(table[c], self._axes[c]) for c in subjects]
        indices = np.ravel_multi_index(codes, [len(x) for x in self._axes.values()])
        self.who = (
            table[[*subjects, *self.personal]].iloc[np.argsort(indices)].reset_index(drop=True)
        )
        self.indices = np.sort(indices)
        self.cells = math.prod(map(len, self._axes.values()))

    def are_levels_of(self, factor: Collection[str]) -> bool:
        return {*self.columns} <= {*factor} <= {*self.who}

    def owns(self, axis: str) -> bool:
        """Whether a column or an expression has one value for each subject."""
        return all(column in self.who for column in sources_of_axes(self._spec, [axis]))

    def require_shared(self, columns: Collection[str]) -> None:
        own = [column for column in columns if self.owns(column)]
        if own:
            raise InputError(f"Each subject has their own {own[0]}, so leave it out of at=.")

    def grid(self, conditions: dict[str, list[Any]]) -> Grid:
        """It counts the effects of factors such as a site, of which each subject has one level."""
        grid = grid_of(self._spec, self._axes | conditions, 1)
        subject = np.zeros(self.cells, dtype=np.intp)
        subject[self.indices] = np.arange(len(self.indices))
        rows = subject.repeat(len(grid.table) // self.cells)
        sites = [column for column in self.personal if column in self._spec.factor_columns]
        own = {name: self.who[name].to_numpy()[rows] for name in sites}
        return replace(grid, table=grid.table.assign(**own), factors=[*grid.factors, *own])


def _columns(
    spec: Specification,
    name: str,
    means: Floats,
    who: pd.DataFrame,
    conditions: dict[str, list[Any]],
) -> Iterator[tuple[str, Floats]]:
    """From means by subject and condition, a named column for each condition that occurs.

    A subject has no value in a condition that nobody of their group had.
    """
    cells = pd.DataFrame(list(itertools.product(*conditions.values())), columns=list(conditions))
    groups = who[[column for column in own_conditions(spec, name) if column in who]]
    occurs = occurring(spec, groups.merge(cells, how="cross")).reshape(means.shape)
    means = np.where(occurs, means, np.nan)
    shown = {axis: f"({axis})" if is_expression(spec, axis) else axis for axis in conditions}
    for k in np.flatnonzero(~np.isnan(means).all(axis=0)):
        where = ", ".join(f"{shown[axis]}={label(cells[axis].iloc[k])}" for axis in conditions)
        yield f"{name}[{where}]" if where else name, means[:, k]


def subject_table(spec: Specification, vectors: Floats, by: Columns, at: Points) -> pd.DataFrame:
    people = People(spec, "subjects")
    flat = vectors.reshape(-1, vectors.shape[-1])
    people.require_shared(axes_of(spec, [], at))
    who = people.who
    columns = dict[str, Floats]()
    axes = {axis: x for axis, x in axes_of(spec, by, at).items() if not people.owns(axis)}
    for name in spec.regressed:
        conditions = {axis: x for axis, x in axes.items() if varies_along(spec, name, axis)}
        means = _means(spec, flat, people.grid(conditions), name).reshape(people.cells, -1)
        columns |= dict(
            _columns(spec, name, means[people.indices], who[people.personal], conditions)
        )
    taken = columns.keys() & {*who}
    if taken:
        raise InputError(f"The column {min(taken)} has the name of a parameter. Rename it.")
    return pd.concat([who, pd.DataFrame(columns)], axis=1)
