"""From the vector of coefficients to each parameter's value on each row of a table."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..support.arrays import Floats, Indices
from ..support.errors import InputError
from ..support.levels import distinct_rows
from .blocks import Block, Covariance
from .coefficients import Coefficients
from .links import to_own
from .nonlinear import Expression
from .syntax import Node


@dataclass(frozen=True)
class Predictor:
    """One parameter. Rows with equal predictors share a cell, which is a row of `matrix`."""

    matrix: sparse.csr_array
    link: str
    cells: Indices

    def values(self, vectors: Floats) -> Floats:
        own = to_own(self.link, (self.matrix @ vectors.T).T)
        return own if own.shape[-1] == 1 else own[..., self.cells]


class NewLevels(NamedTuple):
    """Levels that were not fitted, with a row of `indices` for the effects of each."""

    covariance: Covariance
    labels: list[str]
    indices: Indices


class Learnt(NamedTuple):
    """What is learnt on some `rows` of a table, which follows from the parameters on all of it."""

    compute: Callable[[Mapping[str, Floats]], dict[str, Floats]]
    parameters: dict[str, Predictor]
    rows: Indices

    def values(self, vectors: Floats) -> dict[str, Floats]:
        learnt = self.compute({name: p.values(vectors) for name, p in self.parameters.items()})
        return {name: x[..., self.rows] for name, x in learnt.items()}


@dataclass(frozen=True)
class Predictors:
    """Every parameter on one table. Effects of `new_levels` follow the fitted vector.

    `inputs` has the columns that the `expressions` use. Without `learnt`, an expression that
    names what is learnt has no value.
    """

    estimated: dict[str, Predictor]
    fixed: Mapping[str, float]
    new_levels: list[NewLevels]
    expressions: Mapping[str, Expression]
    inputs: Mapping[Node, Floats]
    learnt: Learnt | None = None

    def only(self, names: Collection[str]) -> Self:
        """Without the other parameters that vary, except those that these are computed from."""
        expressions = {name: x for name, x in self.expressions.items() if name in names}
        needed = {*names, *(name for x in expressions.values() for name in x.estimated)}
        leaves = {node for x in expressions.values() for node in x.root.walk() if not node.operands}
        return replace(
            self,
            estimated={name: p for name, p in self.estimated.items() if name in needed},
            expressions=expressions,
            inputs={leaf: x for leaf, x in self.inputs.items() if leaf in leaves},
            learnt=self.learnt if any(x.learnt for x in expressions.values()) else None,
        )

    def distinct_rows(self, count: int) -> tuple[Indices, Indices]:
        """Of the table's `count` rows, as far as its parameters can tell them apart."""
        columns = [*(p.cells for p in self.estimated.values()), *self.inputs.values()]
        if self.learnt is not None:
            columns.append(self.learnt.rows)
        return distinct_rows(columns, count)

    def on_rows(self, rows: Indices | slice) -> Self:
        estimated = {name: replace(p, cells=p.cells[rows]) for name, p in self.estimated.items()}
        inputs = {leaf: x[rows] for leaf, x in self.inputs.items()}
        learnt = self.learnt and self.learnt._replace(rows=self.learnt.rows[rows])
        return replace(self, estimated=estimated, inputs=inputs, learnt=learnt)

    def extended(self, vector: Floats, rng: np.random.Generator) -> Floats:
        """A vector, with effects drawn for the levels that were not fitted."""
        result = np.pad(vector, (0, sum(new.indices.size for new in self.new_levels)))
        for covariance, _, indices in self.new_levels:
            result[indices] = rng.standard_normal(indices.shape) @ covariance.cholesky(vector).T
        return result

    def completed(self, estimated: Mapping[str, Any], maths: Any = np) -> dict[str, Any]:
        """The estimated parameters' values, with the others'. Rows lie along the last axis."""
        fixed = {name: np.array(x) if maths is np else x for name, x in self.fixed.items()}
        computed = {
            name: x.value(estimated, self.inputs, maths)
            for name, x in self.expressions.items()
            if {*x.learnt} <= estimated.keys()
        }
        return {**fixed, **estimated, **computed}

    def values(self, vectors: Floats) -> dict[str, Floats]:
        """Arrays that broadcast to (rows,) for one vector, and to (vectors, rows) for several."""
        values = {name: p.values(vectors) for name, p in self.estimated.items()}
        return self.completed(values | (self.learnt.values(vectors) if self.learnt else {}))


def _new_levels(
    covariance: Covariance, labels: list[str], added: Mapping[Block, Indices], trials: pd.DataFrame
) -> NewLevels:
    """Those of the new levels that have this covariance."""
    random_term = covariance.random_term
    indices = np.hstack([added[block] for block in covariance.blocks])
    if not random_term.by:
        return NewLevels(covariance, labels, indices)
    codes = random_term.codes(trials)[0] - len(random_term.levels)
    is_new = codes >= 0
    codes = codes[is_new]
    parts = random_term.parts_of(trials)[is_new]
    own = np.unique(codes[parts == covariance.part])
    both = np.intersect1d(own, codes[parts != covariance.part])
    if len(both):
        raise InputError(
            f"The new {random_term.name} '{labels[both[0]]}' has more than one {random_term.by}, "
            f"and each {random_term.by} has its own SDs. Give it another label in each."
        )
    return NewLevels(covariance, [labels[k] for k in own], indices[own])


def build_predictors(
    coefficients: Coefficients,
    fixed: Mapping[str, float],
    expressions: Mapping[str, Expression],
    trials: pd.DataFrame,
    factors: Collection[str] | None = None,
) -> Predictors:
    """`factors` names the columns whose random effects count. By default all do."""
    size = coefficients.size
    parts = {}
    added = dict[Block, Indices]()
    labels = dict[Block, list[str]]()
    for name, regression in coefficients.regressions.items():
        blocks = [
            block
            for block in coefficients.blocks
            if block.parameter == name
            and (factors is None or set(block.random_term.factor) <= {*factors})
        ]
        columns = regression.fixed_effects.columns.copy()
        for block in blocks:
            columns += [*block.random_term.factor, *block.random_term.design.columns]
        first, cells = distinct_rows([trials[c] for c in dict.fromkeys(columns)], len(trials))
        rows = trials.iloc[first]
        weights = [regression.fixed_effects.matrix(rows)]
        indices = [np.broadcast_to(coefficients.fixed_effects[name], weights[0].shape)]
        for block in blocks:
            codes, labels[block] = block.random_term.codes(rows)
            count = len(labels[block]) * block.width
            added[block] = size + np.arange(count).reshape(-1, block.width)
            size = size + count
            weights.append(block.random_term.design.matrix(rows))
            indices.append(np.vstack([block.effects, added[block]])[codes])
        parts[name] = (np.hstack(weights), np.hstack(indices), cells)

    estimated = {}
    for name, (weight, index, cells) in parts.items():
        used = weight != 0
        regression = coefficients.regressions[name]
        starts = np.concatenate([[0], np.cumsum(used.sum(axis=1))])
        matrix = sparse.csr_array((weight[used], index[used], starts), shape=(len(weight), size))
        estimated[name] = Predictor(matrix, regression.applied_link, cells)
    new_levels = []
    for covariance in coefficients.covariances:
        new = labels.get(covariance.blocks[0])
        if new:
            new_levels.append(_new_levels(covariance, new, added, trials))
    inputs: dict[Node, Floats] = {}
    for expression in expressions.values():
        inputs |= expression.inputs(trials)
    return Predictors(estimated, fixed, new_levels, expressions, inputs)
