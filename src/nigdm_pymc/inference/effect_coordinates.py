"""Compiled: random effects, centred to the degree that their data inform them.

An effect is u = m + τ·z, where z is standard normal, and m and τ are its mean and SD given the
level's earlier effects. Suppose that the log-likelihood of the level's total y = u + shift is
about A·y − ½·I·y², where `shift` is the part of the fixed effects that u can mimic. Then

    z = τ·(A − I·(m + shift))/D + θ/√D,    with D = c + τ²·I and c = 1,

makes θ about standard normal whatever τ is. I = 0 is the non-centred form, and c = 0 the centred
one. Any I and A give the same posterior; good ones only make it easier to sample. So does any
`shift`, which may also hold effects that come earlier.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..compiled.jit import step
from ..formulas.blocks import Covariance
from ..support.arrays import Floats, Indices
from .linear import Sparse, add_row, as_sparse, row_product


class Effects(NamedTuple):
    """Each covariance has one entry in the first five, which point into the next two.

    The rest have one for each place in the vector.
    """

    first: Indices
    last: Indices
    width: Indices
    sds: Indices
    correlations: Indices  # the place of the first partial correlation, or −1
    indices: Indices  # of the effects, level by level
    sd_places: Indices
    prior_weight: Floats  # c
    information: Floats  # I
    score: Floats  # A
    shift: Sparse

    def shift_matrix(self) -> sparse.csr_array:
        return sparse.csr_array(self.shift[::-1], shape=(len(self.score), len(self.score)))

    def beginning_with(self, indices: Sequence[int]) -> "Effects":
        """The same covariances, with those that hold these places moved to the front."""
        positions = np.argsort(self.indices)[np.asarray(indices) - self.indices.min()]
        owners = ((self.first <= positions[:, None]) & (positions[:, None] < self.last)).argmax(1)
        order = [*dict.fromkeys([*owners, *range(len(self.first))])]
        terms = (self.first, self.last, self.width, self.sds, self.correlations)
        first, last, width, sds, correlations = (x[order] for x in terms)
        return self._replace(
            first=first, last=last, width=width, sds=sds, correlations=correlations
        )


def pack_effects(
    covariances: Sequence[Covariance], information: Floats, shift: sparse.csr_array
) -> Effects:
    """Every effect is centred, and scaled by its `information`."""
    sizes = np.array([each.effects.size for each in covariances], dtype=np.intp)
    widths = np.array([len(each.sds) for each in covariances], dtype=np.intp)
    none = np.empty(0, dtype=np.intp)
    zeros = np.zeros(len(information))
    return Effects(
        np.cumsum(sizes) - sizes,
        np.cumsum(sizes),
        widths,
        np.cumsum(widths) - widths,
        np.array([[*each.correlations, -1][0] for each in covariances], dtype=np.intp),
        np.concatenate([none, *(each.effects.ravel() for each in covariances)]),
        np.concatenate([none, *(each.sds for each in covariances)]),
        zeros,
        information,
        zeros,
        as_sparse(shift),
    )


@step
def _cholesky(e: Effects, block: int, x: Floats) -> Floats:
    width = e.width[block]
    factor = np.empty((width, width))
    for k in range(width):
        left = x[e.sd_places[e.sds[block] + k]]
        row = e.correlations[block] + k * (k - 1) // 2
        for j in range(k):
            partial = x[row + j] if e.correlations[block] >= 0 else 0.0
            factor[k, j] = partial * left
            left *= math.sqrt(1.0 - partial * partial)
        factor[k, k] = left
    return factor


@step
def _pull_back_cholesky(
    e: Effects, block: int, x: Floats, factor: Floats, by_factor: Floats, gradient: Floats
) -> None:
    for k in range(e.width[block]):
        left = factor[k, k]
        later = by_factor[k, k] * factor[k, k]
        for j in range(k - 1 if e.correlations[block] >= 0 else -1, -1, -1):
            index = e.correlations[block] + k * (k - 1) // 2 + j
            rest = 1.0 - x[index] ** 2
            left /= math.sqrt(rest)
            gradient[index] += by_factor[k, j] * left - later * x[index] / rest
            later += by_factor[k, j] * factor[k, j]
        sd = e.sd_places[e.sds[block] + k]
        gradient[sd] += later / x[sd]


@step
def _mean(factor: Floats, k: int, z: Floats, level: int) -> float:
    total = 0.0
    for j in range(k):
        total += factor[k, j] * z[level + j]
    return total


@step
def constrain_effects(e: Effects, theta: Floats, x: Floats, z: Floats, spread: Floats) -> float:
    """Fill `x`, `z` (in the order of `indices`) and `spread` (du/dθ). Return the log Jacobian."""
    log_jacobian = 0.0
    for block in range(len(e.first)):
        factor = _cholesky(e, block, x)
        for level in range(e.first[block], e.last[block], e.width[block]):
            for k in range(e.width[block]):
                i = e.indices[level + k]
                m = _mean(factor, k, z, level)
                tau = factor[k, k]
                D = e.prior_weight[i] + tau * tau * e.information[i]
                residual = e.score[i] - e.information[i] * (m + row_product(e.shift, i, x))
                z[level + k] = tau * residual / D + theta[i] / math.sqrt(D)
                x[i] = m + tau * z[level + k]
                spread[i] = tau / math.sqrt(D)
                log_jacobian += math.log(spread[i])
    return log_jacobian


@step
def pull_back_effects(
    e: Effects, theta: Floats, x: Floats, z: Floats, by_log_spread: Floats, gradient: Floats
) -> None:
    """Turn the effects' gradient into one in θ, and add their share to the scalars'."""
    for block in range(len(e.first) - 1, -1, -1):
        factor = _cholesky(e, block, x)
        width = e.width[block]
        by_factor = np.zeros((width, width))
        by_z = np.zeros(width)
        for level in range(e.first[block], e.last[block], width):
            for k in range(width - 1, -1, -1):
                i = e.indices[level + k]
                m = _mean(factor, k, z, level)
                tau = factor[k, k]
                information = e.information[i]
                by_u = gradient[i]
                D = e.prior_weight[i] + tau * tau * information
                residual = e.score[i] - information * (m + row_product(e.shift, i, x))
                own = by_z[k] + by_u * tau
                by_z[k] = 0.0
                gradient[i] = own / math.sqrt(D)
                by_log_D = -own * tau * residual / D - 0.5 * (
                    gradient[i] * theta[i] + by_log_spread[i]
                )
                by_factor[k, k] += by_u * z[level + k] + own * residual / D + by_log_spread[i] / tau
                by_factor[k, k] += by_log_D * 2.0 * tau * information / D
                by_shift = -information * own * tau / D
                add_row(e.shift, i, by_shift, gradient)
                for j in range(k):
                    by_factor[k, j] += (by_u + by_shift) * z[level + j]
                    by_z[j] += (by_u + by_shift) * factor[k, j]
        _pull_back_cholesky(e, block, x, factor, by_factor, gradient)


@step
def add_effect_priors(e: Effects, x: Floats, gradient: Floats) -> float:
    """The multivariate normal log-density of each level's effects, up to a constant."""
    total = 0.0
    for block in range(len(e.first)):
        factor = _cholesky(e, block, x)
        width = e.width[block]
        by_factor = np.zeros((width, width))
        z = np.zeros(width)
        y = np.zeros(width)
        for level in range(e.first[block], e.last[block], width):
            for k in range(width):  # z = L⁻¹·u
                z[k] = (x[e.indices[level + k]] - _mean(factor, k, z, 0)) / factor[k, k]
                total -= 0.5 * z[k] * z[k]
            for k in range(width - 1, -1, -1):  # y = L⁻ᵀ·z
                y[k] = z[k]
                for j in range(k + 1, width):
                    y[k] -= factor[j, k] * y[j]
                y[k] /= factor[k, k]
                gradient[e.indices[level + k]] -= y[k]
                for j in range(k + 1):
                    by_factor[k, j] += y[k] * z[j]
        levels = (e.last[block] - e.first[block]) // width
        for k in range(width):
            total -= levels * math.log(factor[k, k])
            by_factor[k, k] -= levels / factor[k, k]
        _pull_back_cholesky(e, block, x, factor, by_factor, gradient)
    return total
