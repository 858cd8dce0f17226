"""From working vectors back to the sampler's coordinates: the inverse of `Posterior.working`."""

import numpy as np

from ..formulas.coefficients import Coefficients
from ..formulas.links import LINKS, to_link, to_own
from ..support.arrays import Floats, batches
from .posterior import Posterior
from .scalar_coordinates import coordinates
from .t_bounds import FAR


def points_of(coefficients: Coefficients, posterior: Posterior, working: Floats) -> Floats:
    """A row for each row of `working`. Folded coordinates are positive, and impossible ones NaN."""
    width = max(posterior.size, len(posterior.parts.bounds.t))
    with np.errstate(all="ignore"):
        return np.concatenate(
            [_points(coefficients, posterior, batch) for batch in batches(working, width)]
        )


def _points(c: Coefficients, posterior: Posterior, y: Floats) -> Floats:
    """The symbols are those of effects.py and t_bounds.py."""
    parts = posterior.parts
    count = len(c.scalars)
    e = parts.effects
    indices = parts.bounds.indices
    factors = [own.working_cholesky(y) for own in c.covariances]
    tau = np.ones(y.shape)
    for own, factor in zip(c.covariances, factors, strict=True):
        tau[:, own.effects] = np.diagonal(factor, axis1=1, axis2=2)[:, None]
    D = e.prior_weight + tau**2 * e.information
    spread = tau / np.sqrt(D)
    spread[:, :count] = parts.softness

    x = y.copy()
    w = spread[:, indices]
    below, above = _room(posterior, y)
    x[:, indices] += w * (np.log(-np.expm1(below / w)) - np.log(-np.expm1(above / w)))

    z = np.zeros(y.shape)
    for own, factor in zip(c.covariances, factors, strict=True):
        z[:, own.effects] = np.linalg.solve(factor, x[:, own.effects].mT).mT
    residual = e.score - e.information * (x - tau * z + (e.shift_matrix() @ x.T).T)
    theta = (z - tau * residual / D) * np.sqrt(D)
    theta[:, :count] = coordinates(parts.scalars, x[:, :count])
    return theta


def _room(posterior: Posterior, y: Floats) -> tuple[Floats, Floats]:
    """The distances lo − y and y − hi of each bounded place."""
    bounds = posterior.parts.bounds
    likelihood = posterior.likelihood
    below = bounds.lower - y[:, bounds.indices]
    above = y[:, bounds.indices] - bounds.upper
    if not len(bounds.indices):
        return below, above
    links = likelihood.linear.links
    constants = likelihood.linear.constants
    if 0 <= bounds.st[0] < len(links):
        st = to_own(LINKS[links[bounds.st[0]]], (likelihood.matrix[bounds.st] @ y.T).T)
    else:
        st = constants[bounds.st[0] - len(links)] if bounds.st[0] >= 0 else 0.0
    t = (likelihood.matrix[bounds.t] @ y.T).T
    link = LINKS[links[bounds.t[0]]]
    filled = np.flatnonzero(np.diff(bounds.starts))
    for distance, limit, sign in ((below, st / 2, 1), (above, st / 2 + bounds.fastest, -1)):
        each = np.where((limit > 0) & (limit < FAR), sign * (to_link(link, limit) - t), -np.inf)
        nearest = np.maximum.reduceat(each, bounds.starts[filled], axis=1)
        distance[:, filled] = np.maximum(distance[:, filled], nearest)
    return below, above
