"""The mean and the SD of each parameter among all the people from whom the subjects were drawn."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..formulas.blocks import Block
from ..formulas.links import to_own
from ..specification.people import belongs_to_person, require_subjects
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices, batches, interval
from ..support.errors import InputError, listing, notify
from ..support.levels import distinct_rows
from .estimates import own_conditions, with_condition
from .grid import Columns, Points, axes_of, grid_of, occurring, sources_of_axes

_NODES = {0: 1, 1: 24, 2: 12, 3: 7}  # of Gauss and Hermite's rule, for so many effects
_POINTS = 1024  # of Sobol's sequence, for more effects
_STATISTICS = ("mean", "sd")


@functools.cache
def normal_rule(size: int) -> tuple[Floats, Floats]:
    """Points and weights that average a smooth function of so many standard normal numbers."""
    if size in _NODES:
        nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES[size])
        chosen = np.array([*itertools.product(range(len(nodes)), repeat=size)], dtype=int)
        return nodes[chosen], np.prod(weights[chosen] / weights.sum(), axis=1)
    from scipy.stats import qmc

    count = max(_POINTS, 1 << (4 * size).bit_length())
    half = ndtri(qmc.Sobol(size, rng=0).random(count))
    # With its mirror image and a covariance of exactly 1, it has no error under the identity link.
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / count)).T
    return np.vstack([half, -half]), np.full(2 * count, 0.5 / count)


class _Person:
    """One parameter in its own units, on some rows, as a function of a person's random effects."""

    def __init__(
        self, spec: Specification, name: str, blocks: list[Block], rows: pd.DataFrame
    ) -> None:
        self._spec = spec
        self._name = name
        self._rows = rows
        names = spec.sources_of(name)
        self._predictors = spec.predictors(rows, []).only(names)
        self.blocks = [block for block in blocks if block.parameter in names]
        self._designs = {block: block.random_term.design.matrix(rows) for block in self.blocks}
        self._varying = [*dict.fromkeys(block.parameter for block in self.blocks)]

    def _loadings(self, vectors: Floats, rows: Indices, size: int) -> Floats:
        """By draw, each parameter's rows in terms of `size` independent normal numbers."""
        shape = (len(vectors), len(self._varying), len(rows))
        parts = [np.empty((*shape, 0))]
        for each in self._spec.coefficients.covariances:
            own = [block for block in each.blocks if block in self._designs]
            if own and each.random_term.parts_of(self._rows.iloc[rows[:1]])[0] == each.part:
                factor = each.cholesky(vectors)
                parts.append(np.zeros((*shape, len(each.sds))))
                for block in own:
                    loadings = self._designs[block][rows] @ factor[:, each.columns_of(block)]
                    parts[-1][:, self._varying.index(block.parameter)] += loadings
        whole = np.concatenate(parts, axis=3)
        whole = whole.reshape(len(vectors), shape[1] * shape[2], whole.shape[3])
        directions, sizes, _ = np.linalg.svd(whole, full_matrices=False)
        return (directions * sizes[:, None])[..., :size].reshape(*shape, size)

    def _values(self, vectors: Floats, rows: Indices, points: Floats) -> Floats:
        """By draw, point and row."""
        loadings = self._loadings(vectors, rows, points.shape[1])
        predictors = self._predictors.on_rows(rows)
        effects = dict(zip(self._varying, np.moveaxis(points @ loadings.mT, 1, 0), strict=True))
        own = {
            name: to_own(p.link, (p.matrix[p.cells] @ vectors.T).T[:, None] + effects.get(name, 0))
            for name, p in predictors.estimated.items()
        }
        return self._spec.own_units(predictors.completed(own))[self._name]

    def _moments(self, vectors: Floats, rows: Indices) -> Floats:
        """By draw, the mean and the variance of a person's average over those rows."""
        effects = sum(block.width for block in self.blocks)
        points, weights = normal_rule(min(effects, len(self._varying) * len(rows)))
        parts = []
        for batch in batches(vectors, len(weights) * len(rows)):
            people = self._values(batch, rows, points).mean(axis=2)
            mean = people @ weights
            parts.append([mean, (people - mean[:, None]) ** 2 @ weights])
        return np.concatenate(parts, axis=1)

    def statistics(self, vectors: Floats, kinds: Iterable[Sequence[int]]) -> Floats:
        """The mean and the SD by draw. Each kind of person is equally common, and has its rows."""
        means, variances = np.stack([self._moments(vectors, np.array(x)) for x in kinds], axis=-1)
        return np.column_stack(
            [means.mean(axis=1), np.sqrt(variances.mean(axis=1) + means.var(axis=1))]
        )


def population(
    spec: Specification,
    vectors: Floats,
    by: Columns,
    at: Points,
    prob: float,
    names: Iterable[str] | None = None,
) -> pd.DataFrame:
    """Of those parameters, or by default of all that are estimated."""
    coefficients = spec.coefficients
    subjects = require_subjects(spec, "population")
    axes = axes_of(spec, by, at)
    flat = vectors.reshape(-1, coefficients.size)
    predictors = spec.with_sources(spec.predictor_columns)
    named = [name for name in sources_of_axes(spec, axes) if name not in predictors]
    if named:
        raise InputError(
            f"population describes people in general, so it cannot be split by {named[0]}. "
            "Use subjects(), or parameters(by=...)."
        )
    if "statistic" in axes:
        raise InputError("Results cannot be split by a column named statistic. Rename it.")
    grid = grid_of(spec, axes, len(flat))
    rows = grid.table[grid.exists]
    each = math.prod(map(len, grid.others.values()))
    rows = rows[occurring(spec, rows[list(axes)])]
    if not len(rows):
        raise InputError(f"No trial has those values of {listing(axes)} together.")
    cells = np.split(np.arange(len(rows)), 1 + np.flatnonzero(np.diff(rows.index // each)))
    personal = [name for name in grid.others if belongs_to_person(spec, name, subjects)]
    kinds = distinct_rows([rows[name] for name in personal], len(rows))[1]
    blocks = [
        block
        for block in coefficients.blocks
        if all(belongs_to_person(spec, column, subjects) for column in block.random_term.factor)
    ]
    tables = []
    for name in names or spec.regressed:
        person = _Person(spec, name, blocks, rows)
        uses = spec.depends_on(name)
        first, alike = distinct_rows([rows[x] for x in rows if x in uses], len(rows))
        # Cells that differ only in what this parameter ignores have the same statistics.
        found: dict[tuple[tuple[int, ...], ...], dict[str, Floats]] = {}
        for cell in cells:
            rows_of_kinds = [cell[kinds[cell] == kind] for kind in np.unique(kinds[cell])]
            key = tuple(tuple(first[alike[own]]) for own in rows_of_kinds)
            if key not in found:
                found[key] = interval(person.statistics(flat, key), prob)
            for k, statistic in enumerate(_STATISTICS if person.blocks else _STATISTICS[:1]):
                ends = {x: found[key][x][k] for x in ("mean", "lower", "upper")}
                levels = {x: rows[x].iloc[cell[0]] for x in axes}
                tables.append({"parameter": name, **levels, "statistic": statistic, **ends})
    table = pd.DataFrame(tables)
    skewed = table["parameter"][~(table["mean"] <= table["upper"])].unique()
    if len(skewed):
        notify(
            f"A few draws with a huge SD between subjects dominate the mean for {listing(skewed)}. "
            "Report its interval, or give that SD a prior with a lighter tail."
        )
    return table


def population_by_own_conditions(spec: Specification, vectors: Floats) -> pd.DataFrame:
    """Each parameter in each `condition` that it depends on, so that no row repeats another."""
    splits = {name: own_conditions(spec, name) for name in spec.regressed}
    tables = (
        with_condition(population(spec, vectors, by, None, 0.95, [name]), by)
        for name, by in splits.items()
    )
    return pd.concat(tables, ignore_index=True)
