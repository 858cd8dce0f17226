"""The coefficients as PyMC variables. This is the definition of the priors.

The free variables are the reported ones, so that PyMC's own functions find them in a fit. Each is
a map of its working form, given the variables that it depends on.
"""

import functools
import graphlib
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from ..formulas import partial_correlations as correlations
from ..formulas.blocks import Block, Covariance, moves
from ..formulas.centring import inverse_of
from ..formulas.coefficients import Coefficients, Variable
from ..formulas.links import to_own
from ..formulas.predictors import Predictors
from ..support.arrays import Floats, Indices, Tensor
from .mapped import Base, Map, add_mapped

# With this many trials in a level, a lone intercept is well informed, and is centred.
_TRIALS_TO_CENTRE = 50


def _is_centred(block: Block, centred: Mapping[str, bool]) -> bool:
    trials = block.random_term.design.counts.sum() / len(block.effects)
    return centred.get(block.name, bool(block.width == 1 and trials >= _TRIALS_TO_CENTRE))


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

    def among(self, indices: Indices) -> list[Variable]:
        return [
            variable
            for variable in self.coefficients.variables
            if np.isin(variable.indices.flat[0], indices)
        ]

    def flat(self, form: Mapping[str, Tensor], variables: Sequence[Variable]) -> Tensor:
        return pt.concatenate([form[variable.name].ravel() for variable in variables])

    def base(self, variable: Variable) -> Base:
        return Base([self.coefficients.scalars[k] for k in variable.indices.flat])

    def add_fixed_effects(self, indices: Indices) -> None:
        variables = self.among(indices)
        to_means = self.coefficients.to_working[indices][:, indices].toarray()
        parts = [variable.indices.ravel() - indices[0] for variable in variables]
        for k in _needed_first(parts, to_means):
            variable = variables[k]
            rows = to_means[parts[k]]
            used = [j for j, part in enumerate(parts) if j != k and rows[:, part].any()]
            offsets = [
                pt.dot(rows[:, parts[j]], self.reported[variables[j].name].ravel()) for j in used
            ]
            own = rows[:, parts[k]]
            offset = sum(offsets, pt.zeros(len(rows)))
            change = _linear(own) if used or np.count_nonzero(own) > len(own) else None
            value = add_mapped(variable, self.base(variable), change, [offset] if change else [])
            self.reported[variable.name] = value
            self.working[variable.name] = pt.dot(own, value.ravel()) + offset

    def add_spread(self, parts: Sequence[Covariance]) -> list[Tensor]:
        """Declare the SDs and correlations. Give each part's covariance, or else its SDs."""
        moved = self.coefficients.spreads_at_means
        size = len(parts[0].sds)
        indices = np.array([[*each.sds, *each.correlations] for each in parts])
        variables = self.among(indices)
        for variable in variables:
            change = _correlations(size, len(parts)) if variable.kind == "corr" else None
            value = add_mapped(moved.get(variable.name, variable), self.base(variable), change, [])
            self.working[variable.name] = value
            self.reported[variable.name] = value
        declared = np.concatenate([variable.indices.ravel() for variable in variables])
        rows = [self.flat(self.working, variables)[_positions(own, declared)] for own in indices]
        if not len(parts[0].correlations):
            return rows
        matrices = [x[:size, None] * _correlation_matrix(x[size:], size) * x[:size] for x in rows]
        back = inverse_of(parts[0].to_means)
        values = []
        for matrix in matrices:
            at_zero = pt.dot(pt.dot(back, matrix), back.T)
            sds = pt.sqrt(pt.diag(at_zero))
            values += [sds, (at_zero / sds / sds[:, None])[np.tril_indices(size, -1)]]
        for variable in variables:
            if variable.name in moved:
                own = pt.concatenate(values)[_positions(variable.indices, indices.ravel())]
                self.reported[variable.name] = pm.Deterministic(
                    variable.name, own, dims=tuple(variable.coords)
                )
        return matrices

    def add_effects(
        self, joint: Covariance, spreads: Sequence[Tensor], centred: Mapping[str, bool]
    ) -> None:
        """Each term's effects are normal, given those of the terms before it."""
        owners = [
            (block, variable) for block in joint.blocks for variable in self.among(block.effects)
        ]
        within = [
            np.atleast_1d(variable.indices[0]) - block.effects[0, 0] for block, variable in owners
        ]
        parts = [
            x + joint.columns_of(block).start for (block, _), x in zip(owners, within, strict=True)
        ]
        order = _needed_first(parts, joint.to_means)
        members = joint.random_term.parts
        columns = np.concatenate([parts[k] for k in order])
        to_means = joint.to_means[np.ix_(columns, columns)]
        levels = len(members)
        correlated = len(joint.correlations) > 0
        if correlated:
            factors = pt.stack([pt.linalg.cholesky(x[columns][:, columns]) for x in spreads])
        effects = list[Tensor]()
        standard = list[Tensor]()
        start = 0
        for k in order:
            block, variable = owners[k]
            own = slice(start, start + len(parts[k]))
            start = own.stop
            scale = factors[:, own, own] if correlated else pt.stack(spreads)[:, parts[k]]
            shift = pt.zeros((levels, len(parts[k])))
            offset = shift
            if correlated and effects:
                shift = pt.concatenate(effects, axis=1) @ to_means[own, : own.start].T
                earlier = pt.concatenate(standard, axis=1)
                offset = shift - _by_part(_times, earlier, factors[:, own, : own.start], members)
            change = _normal(to_means[own, own], correlated, members)
            is_centred = _is_centred(block, centred)
            total = shift + self._fixed_effects_under(block, within[k]) if is_centred else None
            value = add_mapped(variable, None, change, [offset, scale], total)
            self.reported[variable.name] = value
            effects.append(value.reshape((levels, len(parts[k]))))
            standard.append(change.to_base(effects[-1], offset, scale))

    def _fixed_effects_under(self, block: Block, columns: Indices) -> Tensor:
        """The fixed effect, if any, around which each of these random effects varies."""
        coefficients = self.coefficients
        names = block.random_term.design.names
        known = coefficients.regressions[block.parameter].fixed_effects.names
        picks = np.array([[names[k] == name for name in known] for k in columns], dtype=float)
        if not picks.any():
            return pt.zeros(len(columns))
        variables = self.among(coefficients.fixed_effects[block.parameter])
        form = self.working if moves(block.to_means).any() else self.reported
        return pt.dot(picks, self.flat(form, variables))


def _linear(own: Floats) -> Map:
    """working = own·reported + offset, where `own` has a determinant of 1."""
    back = inverse_of(own)
    return Map(
        to_value=lambda base, offset: pt.dot(back, base - offset),
        to_base=lambda value, offset: pt.dot(own, value) + offset,
        log_slope=lambda base, offset: pt.zeros(()),
    )


def _positions(wanted: Indices, among: Indices) -> Indices:
    order = np.argsort(among)
    return order[np.searchsorted(among, wanted, sorter=order)]


def _times(rows: Tensor, matrix: Tensor) -> Tensor:
    return rows @ matrix.T


def _over(rows: Tensor, matrix: Tensor) -> Tensor:
    return pt.linalg.solve_triangular(matrix, rows.T, lower=True).T


def _by_part(
    function: Callable[[Tensor, Tensor], Tensor], rows: Tensor, matrices: Tensor, members: Indices
) -> Tensor:
    """Each level's row, with the matrix of the part to which it belongs."""
    if not members.any():
        return function(rows, matrices[0])
    each = (function(rows, matrices[k]) * (members == k)[:, None] for k in range(members.max() + 1))
    return functools.reduce(operator.add, each)


def _normal(own: Floats, correlated: bool, members: Indices) -> Map:
    """standard·scaleᵀ = reported·ownᵀ + offset, with a row for each level, and a scale by part."""
    back = inverse_of(own)
    diagonal = np.arange(len(own))

    def to_value(standard: Tensor, offset: Tensor, scale: Tensor) -> Tensor:
        if not correlated:
            return standard * scale[members]
        return (_by_part(_times, standard, scale, members) - offset) @ back.T

    def to_base(value: Tensor, offset: Tensor, scale: Tensor) -> Tensor:
        if not correlated:
            return value / scale[members]
        return _by_part(_over, value @ own.T + offset, scale, members)

    def log_slope(standard: Tensor, offset: Tensor, scale: Tensor) -> Tensor:
        sds = scale[:, diagonal, diagonal] if correlated else scale
        return (np.bincount(members)[:, None] * pt.log(sds)).sum()

    return Map(to_value, to_base, log_slope)


def _correlation_matrix(pairs: Tensor, size: int) -> Tensor:
    lower = pt.zeros((size, size))[np.tril_indices(size, -1)].set(pairs)
    return lower + lower.T + np.eye(size)


def _correlations(size: int, parts: int) -> Map | None:
    """From partial correlations, with the Jacobian of Lewandowski, Kurowicka & Joe (2009)."""
    if size == 2:
        return None
    below = np.tril_indices(size, -1)
    pairs = np.arange(parts * len(below[0])).reshape(parts, -1)

    def to_value(partial: Tensor) -> Tensor:
        factors = (correlations.cholesky_of_partial(partial[own], size, pt) for own in pairs)
        return pt.concatenate([(factor @ factor.T)[below] for factor in factors])

    def to_base(whole: Tensor) -> Tensor:
        factors = (pt.linalg.cholesky(_correlation_matrix(whole[own], size)) for own in pairs)
        return pt.concatenate([correlations.partial_of_cholesky(x, size, pt) for x in factors])

    powers = np.tile(correlations.partial_shape(0.0, size, below[1]), parts)
    return Map(to_value, to_base, lambda partial: pt.dot(powers, pt.log1p(-(partial**2))))


def add_coefficients(coefficients: Coefficients, centred: Mapping[str, bool]) -> Tensor:
    """Declare every variable in the current PyMC model, and return the reported vector."""
    graph = _Graph(coefficients)
    model = pm.modelcontext(None)
    for variable in coefficients.variables:
        model.add_coords(
            {dim: variable for dim, variable in variable.coords.items() if dim not in model.coords}
        )
    for indices in filter(len, coefficients.fixed_effects.values()):
        graph.add_fixed_effects(indices)
    for _, (first, *others) in itertools.groupby(coefficients.covariances, lambda x: x.blocks):
        graph.add_effects(first, graph.add_spread([first, *others]), centred)
    indices = np.concatenate([variable.indices.ravel() for variable in coefficients.variables])
    return graph.flat(graph.reported, coefficients.variables)[np.argsort(indices)]


def initial_values(coefficients: Coefficients, working: Floats) -> dict[str, Any]:
    """The values of the free variables that give this working vector."""
    reported = coefficients.reported(working)
    moved = coefficients.spreads_at_means
    values = {
        variable.name: reported[variable.indices]
        for variable in coefficients.variables
        if variable.name not in moved
    }
    return values | {
        variable.name: coefficients.at_means(reported)[variable.indices]
        for variable in moved.values()
    }


def trial_values(predictors: Predictors, vector: Tensor) -> dict[str, Tensor]:
    """The graph of `Predictors.values`, before any nonlinear formula."""
    values: dict[str, Tensor] = {}
    for name, p in predictors.estimated.items():
        lengths = np.diff(p.matrix.indptr)
        used = np.arange(max(lengths.max(), 1)) < lengths[:, None]
        indices = np.zeros(used.shape, dtype=int)
        weights = np.zeros(used.shape)
        indices[used] = p.matrix.indices
        weights[used] = p.matrix.data
        own = to_own(p.link, (vector[indices] * weights).sum(axis=1), pt)
        values[name] = own[0] if len(lengths) == 1 else own[p.cells]
    return {**predictors.fixed, **values}
