"""From the vector of coefficients to each parameter's value on each row of a table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..arrays import Floats, Indices
from ..trials.levels import distinct_rows
from .coefficients import Block, Coefficients
from .links import to_own


@dataclass(frozen=True)
class Predictor:
    """One parameter. Rows with equal predictors share a cell, which is a row of `matrix`."""

    matrix: sparse.csr_array
    link: str
    cells: Indices


@dataclass(frozen=True)
class Predictors:
    """Every parameter on one table. Effects of `new_levels` follow the fitted vector."""

    estimated: dict[str, Predictor]
    fixed: Mapping[str, float]
    new_levels: list[tuple[Block, list[str]]]

    def only(self, names: Collection[str]) -> Self:
        """Without the other estimated parameters."""
        return replace(self, estimated={n: p for n, p in self.estimated.items() if n in names})

    def extended(self, vector: Floats, rng: np.random.Generator) -> Floats:
        """A vector, with effects drawn for the levels that were not fitted."""
        drawn = [
            rng.standard_normal((len(new), len(block.sds))) @ block.cholesky(vector).T
            for block, new in self.new_levels
        ]
        return np.concatenate([vector, *(effects.ravel() for effects in drawn)])

    def values(self, vectors: Floats) -> dict[str, Floats]:
        """Arrays that broadcast to (rows,) for one vector, and to (vectors, rows) for several."""
        values = {name: np.array(value) for name, value in self.fixed.items()}
        for name, p in self.estimated.items():
            own = to_own(p.link, (p.matrix @ vectors.T).T)
            values[name] = own if own.shape[-1] == 1 else own[..., p.cells]
        return values


def build_predictors(
    coefficients: Coefficients,
    fixed: Mapping[str, float],
    trials: pd.DataFrame,
    factors: Collection[str] | None = None,
) -> Predictors:
    """`factors` names the columns whose random effects count. By default all do."""
    size, new_levels, parts = coefficients.size, [], {}
    for name, regression in coefficients.regressions.items():
        blocks = [
            block
            for block in coefficients.blocks
            if block.parameter == name
            and (factors is None or set(block.group.factor) <= {*factors})
        ]
        columns = regression.common.columns.copy()
        for block in blocks:
            columns += [*block.group.factor, *block.group.design.columns]
        first, cells = distinct_rows([trials[c] for c in dict.fromkeys(columns)], len(trials))
        rows = trials.iloc[first]
        weights = [regression.common.matrix(rows)]
        places = [np.broadcast_to(coefficients.common[name], weights[0].shape)]
        for block in blocks:
            codes, new = block.group.codes(rows)
            added = size + np.arange(len(new) * len(block.sds)).reshape(-1, len(block.sds))
            size += added.size
            new_levels += [(block, new)] if new else []
            weights.append(block.group.design.matrix(rows))
            places.append(np.vstack([block.effects, added])[codes])
        parts[name] = (np.hstack(weights), np.hstack(places), cells)

    estimated = {}
    for name, (weight, place, cells) in parts.items():
        used, regression = weight != 0, coefficients.regressions[name]
        starts = np.concatenate([[0], np.cumsum(used.sum(axis=1))])
        matrix = sparse.csr_array((weight[used], place[used], starts), shape=(len(weight), size))
        estimated[name] = Predictor(matrix, regression.applied_link, cells)
    return Predictors(estimated, fixed, new_levels)
