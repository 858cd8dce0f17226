"""How far draws move when a part of their density is raised to a power near 1.

This is the twin of ArviZ's `power_scale_sense`, which takes a second to import.
"""

import numpy as np
from scipy.special import xlogy

from ..inference.convergence import ess_of_tails
from ..support.arrays import Floats
from .psis import smoothed_weights

POWERS = (0.99, 1.01)  # ArviZ's


def sensitivity(vectors: Floats, log_density: Floats) -> Floats:
    """Each quantity's distance for a doubling of the power. Both arrays are by chain and draw."""
    if np.ptp(log_density) == 0:  # no power changes a flat prior
        return np.zeros(vectors.shape[-1])
    logs = log_density.ravel()
    efficiency = ess_of_tails(logs[None, :, None])[0] / len(logs)
    weights = smoothed_weights(np.outer(np.subtract(POWERS, 1), logs), efficiency)
    distances = [_distances(x.ravel(), weights) for x in np.moveaxis(vectors, -1, 0)]
    return np.mean(distances / np.abs(np.log2(POWERS)), axis=1)


def _distances(draws: Floats, weights: Floats) -> Floats:
    """For each row of weights, the larger of the distances from below and from above."""
    order = np.argsort(draws)
    gaps = np.diff(draws[order])
    rising = weights[:, order]
    return np.maximum(_jensen_shannon(gaps, rising), _jensen_shannon(gaps[::-1], rising[:, ::-1]))


def _jensen_shannon(gaps: Floats, weights: Floats) -> Floats:
    """The cumulative Jensen-Shannon distance of weighted draws from the plain ones."""
    plain = np.arange(1, len(gaps) + 1) / (len(gaps) + 1)
    weighted = weights.cumsum(axis=1)[:, :-1]
    middle = (plain + weighted) / 2
    divergence = (xlogy(plain, plain / middle) + xlogy(weighted, weighted / middle)) * gaps
    bound = 2 * np.log(2) * (middle * gaps).sum(axis=1)
    return np.sqrt(np.maximum(divergence.sum(axis=1), 0) / bound)
