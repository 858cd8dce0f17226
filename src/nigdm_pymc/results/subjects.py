"""Each subject's parameters, in one row."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats, Indices, batches
from ..errors import InputError
from ..specification.people import belongs_to_person, require_subjects
from ..specification.specification import Specification
from ..trials.levels import distinct_rows, label, labels_of
from .estimates import own_conditions
from .grid import Columns, Grid, Points, axes_of, grid_of, occurring, predictors_of


def _means(spec: Specification, flat: Floats, grid: Grid, name: str) -> Floats:
    """The posterior means on the grid's axes, a few draws at a time."""
    predictors = spec.predictors(grid.table[grid.exists], grid.factors).only(spec.sources_of(name))
    total = np.zeros(1)
    for batch in batches(flat, len(grid.table)):
        total = total + spec.own_units(predictors.values(batch))[name].sum(axis=0)
    return grid.averaged(total[None] / len(flat), 1)[0]


def _with_own_levels(grid: Grid, levels: pd.DataFrame, places: Indices, count: int) -> Grid:
    """Count the effects of factors such as a site, of which each subject has one level."""
    subject = np.zeros(count, dtype=np.intp)
    subject[places] = np.arange(len(places))
    rows = subject.repeat(len(grid.table) // count)
    own = {name: levels[name].to_numpy()[rows] for name in levels.columns}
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
    for k in np.flatnonzero(~np.isnan(means).all(axis=0)):
        where = ", ".join(f"{column}={label(cells[column].iloc[k])}" for column in conditions)
        yield f"{name}[{where}]" if where else name, means[:, k]


def subject_table(spec: Specification, vectors: Floats, by: Columns, at: Points) -> pd.DataFrame:
    subjects, trials = require_subjects(spec, "subjects"), spec.trials
    flat, people = vectors.reshape(-1, vectors.shape[-1]), axes_of(spec, subjects, None)
    used = dict.fromkeys([*spec.predictor_columns, *spec.factor_columns])
    personal = [c for c in used if c not in subjects and belongs_to_person(spec, c, subjects)]
    if fixed := [c for c in axes_of(spec, [], at) if c in {*personal, *subjects}]:
        raise InputError(f"Each subject has their own {fixed[0]}, so leave it out of at=.")
    axes = {c: x for c, x in axes_of(spec, by, at).items() if c not in {*subjects, *personal}}
    table = trials.iloc[distinct_rows([trials[c] for c in subjects], len(trials))[0]]
    codes = [
        pd.Index([*map(label, people[c])]).get_indexer(pd.Index(labels_of(table[c])))
        for c in subjects
    ]
    places = np.ravel_multi_index(codes, [len(x) for x in people.values()])
    who = table[[*subjects, *personal]].iloc[np.argsort(places)].reset_index(drop=True)
    places, sites = np.sort(places), [c for c in personal if c in spec.factor_columns]
    columns: dict[str, Floats] = {}
    count = math.prod(map(len, people.values()))  # of which `places` are subjects
    for name in spec.coefficients.regressions:
        conditions = {c: x for c, x in axes.items() if c in predictors_of(spec, name)}
        grid = grid_of(spec, people | conditions, 1)
        grid = _with_own_levels(grid, who[sites], places, count)
        means = _means(spec, flat, grid, name).reshape(count, -1)
        columns |= dict(_columns(spec, name, means[places], who[personal], conditions))
    if taken := columns.keys() & {*who}:
        raise InputError(f"The column {min(taken)} has the name of a parameter. Rename it.")
    who.attrs = {}
    return pd.concat([who, pd.DataFrame(columns)], axis=1)
