"""How far to centre each random effect, from the likelihood's curvature at a mode or at draws."""

import numpy as np

from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from .effect_coordinates import Effects
from .modes import Function, curvature
from .posterior import Posterior
from .trade_offs import with_trade_offs


def partial_centring(
    spec: Specification, centred: Effects, likelihood: Function, mode: Floats, sets: list[Indices]
) -> tuple[Effects, Floats]:
    """How far to centre each effect, and the scalars at the mode with a guess at each SD.

    `centred` are the effects of `plain_posterior`. The symbols are those of effect_coordinates.py.
    """
    coefficients = spec.coefficients
    information = np.maximum(curvature(likelihood, mode, sets), 0.0)
    total = mode + centred.shift_matrix() @ mode
    score = information * total + likelihood(mode)[1]
    scalars = mode[: len(coefficients.scalars)].copy()
    variance = np.zeros(coefficients.size)
    for covariance in coefficients.covariances:
        indices = covariance.effects
        variance[indices] = 1 / (information[indices] + mode[covariance.sds] ** -2.0)
        sds = np.sqrt(np.mean(mode[indices] ** 2 + variance[indices], axis=0))
        lower, upper = np.transpose([coefficients.scalars[k].bounds for k in covariance.sds])
        is_allowed = (lower < sds) & (sds < upper)
        scalars[covariance.sds] = np.where(is_allowed, sds, mode[covariance.sds])
    prior_weight = np.ones(coefficients.size)
    free = []
    for block in coefficients.blocks:
        indices = block.effects
        if block.name not in spec.centred:
            free.append(block)
        elif spec.centred[block.name] is True:
            prior_weight[indices] = 0.0
            information[indices] = 1 / variance[indices]
            score[indices] = total[indices] / variance[indices]
        else:
            information[indices] = 0.0
            score[indices] = 0.0
    effects = centred._replace(prior_weight=prior_weight, information=information, score=score)
    effects = with_trade_offs(
        effects, likelihood, mode, coefficients, free, scalars, spec.process.trading
    )
    return effects, scalars


def centring_at(
    spec: Specification, centred: Effects, posterior: Posterior, points: Floats
) -> Effects:
    """The same from the mean curvature at some of the posterior's points.

    A mode can be far from them, as when most people never guess and a few guess a lot.
    """
    vectors = np.array([posterior.working(point) for point in points])
    middle = vectors.mean(axis=0)

    def mean_likelihood(x: Floats) -> tuple[float, Floats]:
        values, gradients = zip(*map(posterior.likelihood, vectors + (x - middle)), strict=True)
        return float(np.mean(values)), np.mean(gradients, axis=0)

    columns = [column for block in spec.coefficients.blocks for column in block.effects.T]
    return partial_centring(spec, centred, mean_likelihood, middle, columns)[0]
