"""A mass matrix from draws and their gradients, after nutpie's low-rank adaptation.

The estimate of the covariance is the geometric mean of the draws' covariance and the inverse of
the gradients'. For a normal posterior that is exact as soon as the draws span it, however badly
they have mixed, so the warm-up can be short.
"""

import math
from typing import NamedTuple

import numpy as np

from ..support.arrays import Floats
from .walnuts import LowRank

_RIDGE = 1e-3
_CUTOFF = 1.5  # directions whose variance is within this factor of the diagonal's are left to it
_MOST_RANK = 128
_MOST_DRAWS = 400  # the cost grows with their cube


class Covariance(NamedTuple):
    """S·(I + U·(Λ − I)·Uᵀ)·S, where S holds `scales`, U `directions` and Λ `variances`."""

    scales: Floats
    directions: Floats
    variances: Floats

    def matrix(self) -> LowRank:
        scaled = self.scales[:, None] * self.directions
        return _low_rank(self.scales**2, scaled, scaled * (self.variances - 1))

    def inverse_root(self) -> LowRank:
        """R, such that R·Rᵀ is the inverse."""
        stretched = self.directions * (self.variances**-0.5 - 1) / self.scales[:, None]
        return _low_rank(1 / self.scales, self.directions, stretched)

    def diagonal(self) -> Floats:
        return self.scales**2 * (1 + self.directions**2 @ (self.variances - 1))


def _low_rank(diagonal: Floats, left: Floats, right: Floats) -> LowRank:
    return LowRank(diagonal, np.ascontiguousarray(left), np.ascontiguousarray(right.T))


def uncorrelated(scales: Floats) -> Covariance:
    return Covariance(scales, np.empty((len(scales), 0)), np.empty(0))


def _power(matrix: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, _RIDGE**2) ** exponent @ vectors.T


def _deviations(x: Floats) -> Floats:
    """From each chain's own mean, since the chains may be at different peaks."""
    thinning = math.ceil(x.shape[0] * x.shape[1] / _MOST_DRAWS)
    thinned = x[:, ::thinning]
    rows = (thinned - x.mean(axis=1, keepdims=True)).reshape(-1, x.shape[2])
    return rows / np.sqrt(len(rows))


def _covariance_in(basis: Floats, deviations: Floats) -> Floats:
    return (deviations @ basis).T @ (deviations @ basis) + _RIDGE * np.eye(basis.shape[1])


def estimate(points: Floats, gradients: Floats, before: Covariance) -> Covariance:
    """From arrays by chain and draw. If the chains have not moved, `before` stays."""
    x = _deviations(points)
    g = _deviations(gradients)
    with np.errstate(all="ignore"):
        scales = (np.sum(x**2, axis=0) / np.sum(g**2, axis=0)) ** 0.25
    if not (np.isfinite(scales) & (scales > 0)).all():
        return before
    x = x / scales
    g = g * scales
    basis = np.linalg.qr(np.vstack([x, g]).T)[0]
    of_x = _covariance_in(basis, x)
    of_g = _covariance_in(basis, g)
    root = _power(of_g, 0.5)
    inverse_root = _power(of_g, -0.5)
    mean = inverse_root @ _power(root @ of_x @ root, 0.5) @ inverse_root
    variances, vectors = np.linalg.eigh(mean)
    distance = np.abs(np.log(variances))
    rank = min(_MOST_RANK, np.sum(distance > np.log(_CUTOFF)))
    kept = np.argsort(-distance)[:rank]
    return Covariance(scales, basis @ vectors[:, kept], variances[kept])
