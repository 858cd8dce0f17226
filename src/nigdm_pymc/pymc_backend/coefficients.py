"""The coefficients as PyMC variables. This is the definition of the priors.

The free variables are the reported ones, so that PyMC's own functions find them in a fit. Each is
a map of its working form, given the variables that it depends on.
"""

import graphlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..arrays import Floats, Indices, Tensor
from ..regression import correlations
from ..regression.centring import inverse_of
from ..regression.coefficients import Block, Coefficients, Variable
from ..regression.links import to_own
from ..regression.predictors import Predictors
from .mapped import Base, Map, add_mapped

# With this many trials in a level, a lone intercept is well informed, and is centred.
_TRIALS_TO_CENTRE = 50


def _is_centred(block: Block, centred: Mapping[str, bool]) -> bool:
    trials = block.group.design.counts.sum() / len(block.effects)
    return centred.get(block.name, bool(len(block.sds) == 1 and trials >= _TRIALS_TO_CENTRE))


def _needed_first(parts: Sequence[Indices], matrix: Floats) -> list[int]:
    """An order of sets of rows, in which each comes after those whose columns it uses."""
    needs = {
        k: [j for j, other in enumerate(parts) if j != k and matrix[np.ix_(own, other)].any()]
        for k, own in enumerate(parts)
    }
    return list(graphlib.TopologicalSorter(needs).static_order())


class _Graph:
    """The variables declared so far. `working` has whole correlations, like `at_means`."""

    def __init__(self, coefficients: Coefficients) -> None:
        self.coefficients = coefficients
        self.reported: dict[str, Tensor] = {}
        self.working: dict[str, Tensor] = {}

    def among(self, places: Indices) -> list[Variable]:
        return [v for v in self.coefficients.variables if np.isin(v.places.flat[0], places)]

    def flat(self, form: Mapping[str, Tensor], variables: Sequence[Variable]) -> Tensor:
        return pt.concatenate([form[variable.name].ravel() for variable in variables])

    def base(self, variable: Variable) -> Base:
        return Base([self.coefficients.scalars[k] for k in variable.places.flat])

    def add_common(self, places: Indices) -> None:
        variables = self.among(places)
        to_means = self.coefficients.to_working[places][:, places].toarray()
        parts = [variable.places.ravel() - places[0] for variable in variables]
        for k in _needed_first(parts, to_means):
            variable, rows = variables[k], to_means[parts[k]]
            used = [j for j, part in enumerate(parts) if j != k and rows[:, part].any()]
            offsets = [
                pt.dot(rows[:, parts[j]], self.reported[variables[j].name].ravel()) for j in used
            ]
            own, offset = rows[:, parts[k]], sum(offsets, pt.zeros(len(rows)))
            change = _linear(own) if used or np.count_nonzero(own) > len(own) else None
            value = add_mapped(variable, self.base(variable), change, [offset] if change else [])
            self.reported[variable.name] = value
            self.working[variable.name] = pt.dot(own, value.ravel()) + offset

    def add_spread(self, block: Block) -> Tensor:
        """Declare the SDs and correlations, and give the covariance or, without one, the SDs."""
        moved, size = self.coefficients.spreads_at_means, len(block.sds)
        sd_variables, pair_variables = self.among(block.sds), self.among(block.correlations)
        for variable in [*sd_variables, *pair_variables]:
            change = _correlations(size) if variable.kind == "corr" else None
            value = add_mapped(moved.get(variable.name, variable), self.base(variable), change, [])
            self.working[variable.name] = self.reported[variable.name] = value
        sds = self.flat(self.working, sd_variables)
        if not block.group.correlated:
            return sds
        pairs = self.flat(self.working, pair_variables)
        covariance = sds[:, None] * _correlation_matrix(pairs, size) * sds
        back = inverse_of(block.to_means)
        at_zero = pt.dot(pt.dot(back, covariance), back.T)
        sds = pt.sqrt(pt.diag(at_zero))
        values = pt.concatenate([sds, (at_zero / sds / sds[:, None])[np.tril_indices(size, -1)]])
        for v in (v for v in [*sd_variables, *pair_variables] if v.name in moved):
            own = values[v.places - block.sds[0]]
            self.reported[v.name] = pm.Deterministic(v.name, own, dims=tuple(v.coords))
        return covariance

    def add_effects(self, block: Block, spread: Tensor, centred: bool) -> None:
        """Each term's effects are normal, given those of the terms before it."""
        variables, levels = self.among(block.effects), len(block.effects)
        parts = [np.atleast_1d(v.places[0]) - block.effects[0, 0] for v in variables]
        order = _needed_first(parts, block.to_means)
        columns = np.concatenate([parts[k] for k in order])
        to_means = block.to_means[np.ix_(columns, columns)]
        if correlated := block.group.correlated:
            factor = pt.linalg.cholesky(spread[columns][:, columns])
        effects, standard, start = list[Tensor](), list[Tensor](), 0
        for k in order:
            own = slice(start, start := start + len(parts[k]))
            scale = factor[own, own] if correlated else spread[parts[k]]
            offset = shift = pt.zeros((levels, len(parts[k])))
            if correlated and effects:
                shift = pt.concatenate(effects, axis=1) @ to_means[own, : own.start].T
                offset = shift - pt.concatenate(standard, axis=1) @ factor[own, : own.start].T
            change = _normal(to_means[own, own], correlated)
            total = shift + self._common_effects(block, parts[k]) if centred else None
            value = add_mapped(variables[k], None, change, [offset, scale], total)
            self.reported[variables[k].name] = value
            effects.append(value.reshape((levels, len(parts[k]))))
            standard.append(change.to_base(effects[-1], offset, scale))

    def _common_effects(self, block: Block, columns: Indices) -> Tensor:
        """The common effect, if any, around which each of these random effects varies."""
        c, names = self.coefficients, block.group.design.names
        known = c.regressions[block.parameter].common.names
        picks = np.array([[names[k] == name for name in known] for k in columns], dtype=float)
        if not picks.any():
            return pt.zeros(len(columns))
        variables = self.among(c.common[block.parameter])
        return pt.dot(
            picks, self.flat(self.working if len(block.moved) else self.reported, variables)
        )


def _linear(own: Floats) -> Map:
    """working = own·reported + offset, where `own` has a determinant of 1."""
    back = inverse_of(own)
    return Map(
        to_value=lambda base, offset: pt.dot(back, base - offset),
        to_base=lambda value, offset: pt.dot(own, value) + offset,
        log_slope=lambda base, offset: pt.zeros(()),
    )


def _normal(own: Floats, correlated: bool) -> Map:
    """standard·scaleᵀ = reported·ownᵀ + offset, with a row for each level."""
    back = inverse_of(own)

    def to_value(standard: Tensor, offset: Tensor, scale: Tensor) -> Tensor:
        return (standard @ scale.T - offset) @ back.T if correlated else standard * scale

    def to_base(value: Tensor, offset: Tensor, scale: Tensor) -> Tensor:
        if not correlated:
            return value / scale
        return pt.linalg.solve_triangular(scale, (value @ own.T + offset).T, lower=True).T

    def log_slope(standard: Tensor, offset: Tensor, scale: Tensor) -> Tensor:
        return standard.shape[0] * pt.log(pt.diag(scale) if correlated else scale).sum()

    return Map(to_value, to_base, log_slope)


def _correlation_matrix(pairs: Tensor, size: int) -> Tensor:
    lower = pt.zeros((size, size))[np.tril_indices(size, -1)].set(pairs)
    return lower + lower.T + np.eye(size)


def _correlations(size: int) -> Map | None:
    """From partial correlations, with the Jacobian of Lewandowski, Kurowicka & Joe (2009)."""
    if size == 2:
        return None
    below = np.tril_indices(size, -1)

    def to_value(partial: Tensor) -> Tensor:
        factor = correlations.cholesky_of_partial(partial, size, pt)
        return (factor @ factor.T)[below]

    def to_base(pairs: Tensor) -> Tensor:
        factor = pt.linalg.cholesky(_correlation_matrix(pairs, size))
        return correlations.partial_of_cholesky(factor, size, pt)

    powers = correlations.partial_shape(0.0, size, below[1])
    return Map(to_value, to_base, lambda partial: pt.dot(powers, pt.log1p(-(partial**2))))


def add_coefficients(coefficients: Coefficients, centred: Mapping[str, bool]) -> Tensor:
    """Declare every variable in the current PyMC model, and return the reported vector."""
    graph, model = _Graph(coefficients), pm.modelcontext(None)
    for variable in coefficients.variables:
        model.add_coords({dim: v for dim, v in variable.coords.items() if dim not in model.coords})
    for places in filter(len, coefficients.common.values()):
        graph.add_common(places)
    for block in coefficients.blocks:
        graph.add_effects(block, graph.add_spread(block), _is_centred(block, centred))
    places = np.concatenate([variable.places.ravel() for variable in coefficients.variables])
    return graph.flat(graph.reported, coefficients.variables)[np.argsort(places)]


def initial_values(coefficients: Coefficients, working: Floats) -> dict[str, Any]:
    """The values of the free variables that give this working vector."""
    reported, moved = coefficients.reported(working), coefficients.spreads_at_means
    values = {v.name: reported[v.places] for v in coefficients.variables if v.name not in moved}
    return values | {v.name: coefficients.at_means(reported)[v.places] for v in moved.values()}


def trial_values(predictors: Predictors, vector: Tensor) -> dict[str, Tensor]:
    """The graph of `Predictors.values`."""
    values: dict[str, Tensor] = dict(predictors.fixed)
    for name, p in predictors.estimated.items():
        lengths = np.diff(p.matrix.indptr)
        used = np.arange(max(lengths.max(), 1)) < lengths[:, None]
        places, weights = np.zeros(used.shape, dtype=int), np.zeros(used.shape)
        places[used], weights[used] = p.matrix.indices, p.matrix.data
        own = to_own(p.link, (vector[places] * weights).sum(axis=1), pt)
        values[name] = own[0] if len(lengths) == 1 else own[p.cells]
    return values
