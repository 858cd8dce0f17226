"""Which levels mix slowly, and the mixtures of normals from which their jumps are proposed."""

import numpy as np
from scipy.special import softmax

from ..support.arrays import Floats, Indices
from .jumps import Mixtures

LEAST_DRAWS = 20  # successive ones of each chain, from which to tell the slow levels
_SETTLED = 1.25  # an R-hat
_SHARED_SETTLED = 1.6  # a shared coordinate can be slow for good, which no warm-up would mend
_COMPONENTS = 3
_ITERATIONS = 15
_PRIOR_DRAWS = 4.0  # each component's covariance leans to the pooled one as if by so many draws
_WIDENING = 1.15  # of each component, since too narrow a proposal leaves chains stuck
_WIDE_WEIGHT = 0.1  # of one more component, which spans all the draws
_WIDE = 2.0  # times over
_EVEN = 0.25  # the share of the weight that the components get equally, so that rare ones are tried


def have_settled(points: Floats, shared: Indices) -> bool:
    """Whether the halves of all chains roughly agree. ArviZ's R-hat would be too slow here."""
    half = points.shape[1] // 2
    if half < LEAST_DRAWS:  # so short a warm-up was asked for to save time
        return True
    halves = np.vstack([points[:, :half], points[:, -half:]])
    limits = np.full(points.shape[-1], _SETTLED)
    limits[shared] = _SHARED_SETTLED
    return bool((halves.var(axis=(0, 1)) <= limits**2 * halves.var(axis=1).mean(axis=0)).all())


def mobility(residuals: Floats) -> Floats:
    """1 − the autocorrelation of each level's slowest effect. The draws go by chain, draw, level
    and effect. Chains that stay apart count as slow.
    """
    changes = np.mean(np.diff(residuals, axis=1) ** 2, axis=(0, 1))
    variances = np.maximum(residuals.var(axis=(0, 1)), np.finfo(float).tiny)
    return (0.5 * changes / variances).min(axis=-1)


def _standard(draws: Floats, means: Floats, roots: Floats) -> Floats:
    """By level, component, draw and effect."""
    return (draws[:, None] - means[:, :, None]) @ np.linalg.inv(roots).mT


def _first_shares(draws: Floats, means: Floats, roots: Floats) -> Floats:
    """Each draw goes to the nearest of a few that lie far apart, so a rare peak gets its own."""
    z = _standard(draws, means, roots)[:, 0]
    distances = [np.sum(z**2, axis=-1)]
    for _ in range(_COMPONENTS - 1):
        farthest = np.min(distances, axis=0).argmax(axis=1)
        centres = z[np.arange(len(z)), farthest]
        distances.append(np.sum((z - centres[:, None]) ** 2, axis=-1))
    nearest = np.argmin(distances, axis=0)
    return (nearest[:, None] == np.arange(_COMPONENTS)[:, None]).astype(float)


def _fitted(draws: Floats, shares: Floats, fallback: Floats) -> Mixtures:
    """EM's second step. `shares` goes by level, component and draw."""
    shares = shares + 1e-9
    counts = shares.sum(axis=-1)
    means = shares @ draws / counts[..., None]
    deviations = draws[:, None] - means[:, :, None]
    squares = (shares[..., None] * deviations).mT @ deviations
    pooled = (squares.sum(axis=1) + _PRIOR_DRAWS * fallback) / (draws.shape[1] + _PRIOR_DRAWS)
    covariances = (squares + _PRIOR_DRAWS * pooled[:, None]) / (counts + _PRIOR_DRAWS)[
        ..., None, None
    ]
    return Mixtures(counts / draws.shape[1], means, np.linalg.cholesky(covariances))


def _shares(draws: Floats, mixtures: Mixtures) -> Floats:
    """EM's first step."""
    squares = np.sum(_standard(draws, mixtures.means, mixtures.roots) ** 2, axis=-1)
    volumes = np.log(np.diagonal(mixtures.roots, axis1=-2, axis2=-1)).sum(axis=-1)
    return softmax((np.log(mixtures.weights) - volumes)[..., None] - 0.5 * squares, axis=1)


def mixtures_of(draws: Floats, fallback: Floats, peaks: Floats) -> Mixtures:
    """From draws by level, draw and effect. `fallback` is a rough covariance for each level.

    `peaks` has a place for each level that the draws may have missed, or NaN.
    """
    whole = _fitted(draws, np.ones((len(draws), 1, draws.shape[1])), fallback)
    found = _fitted(draws, _first_shares(draws, whole.means, whole.roots), fallback)
    for _ in range(_ITERATIONS):
        found = _fitted(draws, _shares(draws, found), fallback)
    weights = (1 - _EVEN) * found.weights + _EVEN / _COMPONENTS
    largest = found.roots[np.arange(len(draws)), found.weights.argmax(axis=1)]
    has_peak = ~np.isnan(peaks[:, :1])
    return Mixtures(
        np.hstack([weights, np.full_like(whole.weights, _WIDE_WEIGHT), _WIDE_WEIGHT * has_peak]),
        np.hstack([found.means, whole.means, np.nan_to_num(peaks)[:, None]]),
        _WIDENING * np.hstack([found.roots, _WIDE * whole.roots, largest[:, None]]),
    )
