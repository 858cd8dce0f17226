"""Compiled: random effects, centred to the degree that their data inform them.

An effect is u = m + τ·z, where z is standard normal, and m and τ are its mean and SD given the
level's earlier effects. Suppose that the log-likelihood of the level's total y = u + shift is
about A·y − ½·I·y², where `shift` is the part of the fixed effects that u can mimic. Then

    z = τ·(A − I·(m + shift))/D + θ/√D,    with D = c + τ²·I and c = 1,

makes θ about standard normal whatever τ is. I = 0 is the non-centred form, and c = 0 the centred
one. Any I and A give the same posterior; good ones only make it easier to sample. So does any
`shift`, which may also hold effects that come earlier.

A quantity's adjoint is the derivative of the log-posterior with respect to it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..compiled.jit import inline, step
from ..formulas.blocks import Covariance
from ..support.arrays import Floats, Indices
from .linear import Sparse, add_row, as_sparse, row_product


class Effects(NamedTuple):
    """Each covariance has one entry in the first five, which point into the next two.

    The rest have one for each entry of the vector.
    """

    first: Indices
    last: Indices
    width: Indices
    sds: Indices
    correlations: Indices  # the index of the first partial correlation, or −1
    indices: Indices  # of the effects, level by level
    sd_indices: Indices
    prior_weight: Floats  # c
    information: Floats  # I
    score: Floats  # A
    shift: Sparse

    def shift_matrix(self) -> sparse.csr_array:
        return sparse.csr_array(self.shift[::-1], shape=(len(self.score), len(self.score)))

    def without(self, indices: Indices) -> "Effects":
        """The same covariances, without the levels that have these effects."""
        is_kept = ~np.isin(self.indices, indices)
        before = np.r_[0, np.cumsum(is_kept)]
        return self._replace(
            first=before[self.first], last=before[self.last], indices=self.indices[is_kept]
        )

    def beginning_with(self, indices: Sequence[int]) -> "Effects":
        """The same covariances, with those that hold these effects moved to the front."""
        positions = np.argsort(self.indices)[np.asarray(indices) - self.indices.min()]
        is_within = (self.first <= positions[:, None]) & (positions[:, None] < self.last)
        owners = is_within.argmax(axis=1)
        order = list(dict.fromkeys([*owners, *range(len(self.first))]))
        return self._replace(
            first=self.first[order],
            last=self.last[order],
            width=self.width[order],
            sds=self.sds[order],
            correlations=self.correlations[order],
        )


def pack_effects(
    covariances: Sequence[Covariance], information: Floats, shift: sparse.csr_array
) -> Effects:
    """Every effect is centred, and scaled by its `information`."""
    sizes = np.array([each.effects.size for each in covariances], dtype=np.intp)
    widths = np.array([len(each.sds) for each in covariances], dtype=np.intp)
    none = np.empty(0, dtype=np.intp)
    zeros = np.zeros(len(information))
    first_correlations = [
        each.correlations[0] if len(each.correlations) else -1 for each in covariances
    ]
    return Effects(
        first=np.cumsum(sizes) - sizes,
        last=np.cumsum(sizes),
        width=widths,
        sds=np.cumsum(widths) - widths,
        correlations=np.array(first_correlations, dtype=np.intp),
        indices=np.concatenate([none, *(each.effects.ravel() for each in covariances)]),
        sd_indices=np.concatenate([none, *(each.sds for each in covariances)]),
        prior_weight=zeros,
        information=information,
        score=zeros,
        shift=as_sparse(shift),
    )


@step
def _cholesky(effects: Effects, block: int, x: Floats) -> Floats:
    width = effects.width[block]
    factor = np.empty((width, width))
    for k in range(width):
        left = x[effects.sd_indices[effects.sds[block] + k]]
        row = effects.correlations[block] + k * (k - 1) // 2
        for j in range(k):
            partial = x[row + j] if effects.correlations[block] >= 0 else 0.0
            factor[k, j] = partial * left
            left *= math.sqrt(1.0 - partial * partial)
        factor[k, k] = left
    return factor


@step
def _pull_back_cholesky(
    effects: Effects,
    block: int,
    x: Floats,
    factor: Floats,
    factor_adjoint: Floats,
    gradient: Floats,
) -> None:
    for k in range(effects.width[block]):
        left = factor[k, k]
        later = factor_adjoint[k, k] * factor[k, k]
        partials = k if effects.correlations[block] >= 0 else 0
        for j in range(partials - 1, -1, -1):
            index = effects.correlations[block] + k * (k - 1) // 2 + j
            rest = 1.0 - x[index] ** 2
            left /= math.sqrt(rest)
            gradient[index] += factor_adjoint[k, j] * left - later * x[index] / rest
            later += factor_adjoint[k, j] * factor[k, j]
        sd = effects.sd_indices[effects.sds[block] + k]
        gradient[sd] += later / x[sd]


@inline
def _mean(factor: Floats, k: int, z: Floats, level: int) -> float:
    total = 0.0
    for j in range(k):
        total += factor[k, j] * z[level + j]
    return total


@step
def constrain_effects(
    effects: Effects, theta: Floats, x: Floats, z: Floats, spread: Floats
) -> float:
    """Fill `x`, `z` (in the order of `indices`) and `spread` (du/dθ). Return the log Jacobian."""
    log_jacobian = 0.0
    for block in range(len(effects.first)):
        factor = _cholesky(effects, block, x)
        for level in range(effects.first[block], effects.last[block], effects.width[block]):
            for k in range(effects.width[block]):
                i = effects.indices[level + k]
                m = _mean(factor, k, z, level)
                tau = factor[k, k]
                D = effects.prior_weight[i] + tau * tau * effects.information[i]
                residual = effects.score[i] - effects.information[i] * (
                    m + row_product(effects.shift, i, x)
                )
                inverse_root = 1.0 / math.sqrt(D)
                z[level + k] = (tau * residual * inverse_root + theta[i]) * inverse_root
                x[i] = m + tau * z[level + k]
                spread[i] = tau * inverse_root
                log_jacobian += math.log(spread[i])
    return log_jacobian


@step
def pull_back_effects(
    effects: Effects,
    theta: Floats,
    x: Floats,
    z: Floats,
    log_spread_adjoint: Floats,
    gradient: Floats,
) -> None:
    """Turn the effects' gradient into one in θ, and add their share to the scalars'."""
    for block in range(len(effects.first) - 1, -1, -1):
        factor = _cholesky(effects, block, x)
        width = effects.width[block]
        factor_adjoint = np.zeros((width, width))
        z_adjoint = np.zeros(width)
        for level in range(effects.first[block], effects.last[block], width):
            for k in range(width - 1, -1, -1):
                i = effects.indices[level + k]
                m = _mean(factor, k, z, level)
                tau = factor[k, k]
                information = effects.information[i]
                u_adjoint = gradient[i]
                D = effects.prior_weight[i] + tau * tau * information
                residual = effects.score[i] - information * (m + row_product(effects.shift, i, x))
                own = z_adjoint[k] + u_adjoint * tau  # the whole adjoint of this z
                z_adjoint[k] = 0.0
                inverse_D = 1.0 / D
                gradient[i] = own * math.sqrt(inverse_D)
                pull = own * residual * inverse_D
                log_D_adjoint = -tau * pull - 0.5 * (gradient[i] * theta[i] + log_spread_adjoint[i])
                factor_adjoint[k, k] += (
                    u_adjoint * z[level + k] + pull + log_spread_adjoint[i] / tau
                )
                factor_adjoint[k, k] += log_D_adjoint * 2.0 * tau * information * inverse_D
                shift_adjoint = -information * own * tau * inverse_D
                add_row(effects.shift, i, shift_adjoint, gradient)
                for j in range(k):
                    factor_adjoint[k, j] += (u_adjoint + shift_adjoint) * z[level + j]
                    z_adjoint[j] += (u_adjoint + shift_adjoint) * factor[k, j]
        _pull_back_cholesky(effects, block, x, factor, factor_adjoint, gradient)


@step
def add_effect_priors(effects: Effects, x: Floats, gradient: Floats, own: Floats) -> float:
    """The multivariate normal log-density of each level's effects, up to a constant.

    Each effect's part of it is added to `own`.
    """
    total = 0.0
    for block in range(len(effects.first)):
        factor = _cholesky(effects, block, x)
        width = effects.width[block]
        factor_adjoint = np.zeros((width, width))
        z = np.zeros(width)
        y = np.zeros(width)
        for level in range(effects.first[block], effects.last[block], width):
            for k in range(width):  # z = L⁻¹·u
                z[k] = (x[effects.indices[level + k]] - _mean(factor, k, z, 0)) / factor[k, k]
                total -= 0.5 * z[k] * z[k]
                own[effects.indices[level + k]] -= 0.5 * z[k] * z[k]
            for k in range(width - 1, -1, -1):  # y = L⁻ᵀ·z
                y[k] = z[k]
                for j in range(k + 1, width):
                    y[k] -= factor[j, k] * y[j]
                y[k] /= factor[k, k]
                gradient[effects.indices[level + k]] -= y[k]
                for j in range(k + 1):
                    factor_adjoint[k, j] += y[k] * z[j]
        levels = (effects.last[block] - effects.first[block]) // width
        for k in range(width):
            total -= levels * math.log(factor[k, k])
            factor_adjoint[k, k] -= levels / factor[k, k]
        _pull_back_cholesky(effects, block, x, factor, factor_adjoint, gradient)
    return total
