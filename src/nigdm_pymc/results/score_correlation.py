"""The posterior of the correlation between a trait and a score, in the population.

Let a subject's components x have the identity as their covariance in the population, and let r be
their correlations with the score s. Then s = α + σ·(r·x + √(1 − r·r)·e), with e standard normal.
The trials leave x about normal with a mean m and a covariance C, and integrating it out gives

    s ~ Normal(α + σ·r·m, σ²·(1 − r·r + r·C·r)).

So an uncertain subject widens the interval, and does not pull the correlation towards 0.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.partial_correlations import partial_shape
from ..specification.specification import Specification
from ..support.arrays import Floats, interval
from ..support.errors import InputError, listing, notify
from .grid import Points
from .score_matching import LEAST_SUBJECTS, matched_scores
from .subjects import People
from .traits import Trait, trait_of

# The steps are for each dimension
_CHAINS = 200
_STEPS = 120
_KEPT = 30  # states of each chain
_LEAST_VARIANCE = 1e-5  # a score that is a predictor of the model is otherwise fitted exactly


def differential_evolution(
    log_density: Callable[[Floats], Floats], points: Floats, rng: np.random.Generator
) -> Floats:
    """Draws by ter Braak's (2006) Metropolis rule: chains step by the gaps between other chains."""
    count, size = points.shape
    heights = log_density(points)
    kept = []
    halves = np.split(np.arange(count), 2)
    steps = _STEPS * size
    for step in range(steps):
        for own, others in (halves, halves[::-1]):
            one, other = points[rng.choice(others, (2, len(own)))]
            tried = points[own] + 2.38 / np.sqrt(2 * size) * (one - other)
            found = log_density(tried)
            moves = -rng.exponential(size=len(own)) < found - heights[own]
            points[own[moves]] = tried[moves]
            heights[own[moves]] = found[moves]
        if 2 * step >= steps and step % (steps // (2 * _KEPT)) == 0:
            kept.append(points.copy())
    return np.concatenate(kept)


def _correlations(points: Floats) -> tuple[Floats, Floats]:
    """r, and each log(1 − p²). A point is α, log σ, and the partial correlations p as atanh p."""
    x = points[:, 2:]
    logs = 2 * (np.log(2) - np.logaddexp(x, -x))
    return np.tanh(x) * np.exp(0.5 * (np.cumsum(logs, axis=1) - logs)), logs


def correlation_draws(trait: Trait, score: Floats, rng: np.random.Generator) -> Floats:
    """Its prior is about uniform. Subjects whose `score` is NaN are left out."""
    has = ~np.isnan(score)
    size = trait.means.shape[1]
    s = (score[has] - score[has].mean()) / score[has].std()
    # Axes in which the components are independent, of which the first lies along the trait
    root = np.linalg.cholesky(trait.covariances.mean(axis=0))
    turn = np.linalg.qr((trait.weights.mean(axis=0) @ root)[:, None], mode="complete")[0]
    to_axes = turn.T @ np.linalg.inv(root)
    means = trait.means[has] @ to_axes.T
    errors = (to_axes @ trait.errors[has] @ to_axes.T).reshape(len(s), -1)
    shapes = np.append(1.0, partial_shape(2.0, size + 1, np.arange(1, size)))

    def log_density(points: Floats) -> Floats:
        r, logs = _correlations(points)
        sigma = np.exp(points[:, 1:2])
        variances = (r[:, :, None] * r[:, None]).reshape(len(r), -1) @ errors.T
        variances += np.exp(logs.sum(axis=1))[:, None] + _LEAST_VARIANCE
        residuals = (s - points[:, :1]) / sigma - r @ means.T
        terms = residuals**2 / variances + np.log(variances)
        return logs @ shapes - 0.5 * terms.sum(axis=1) - len(s) * points[:, 1]

    starts = rng.normal(0, len(s) ** -0.5, (_CHAINS, size + 2))
    starts[:, 2:] += s @ means / len(s)
    r = _correlations(differential_evolution(log_density, starts, rng))[0]
    # The population's own covariance and the trait's weights are uncertain too.
    chosen = rng.integers(len(trait.weights), size=len(r))
    slopes = r @ to_axes
    weights = trait.weights[chosen]
    covariances = trait.covariances[chosen]

    def product(one: Floats, other: Floats) -> Floats:
        return np.einsum("dj,djk,dk->d", one, covariances, other)

    of_score = product(slopes, slopes) + 1 - (r**2).sum(axis=1)
    return product(weights, slopes) / np.sqrt(product(weights, weights) * of_score)


def score_table(
    spec: Specification,
    vectors: Floats,
    parameter: str,
    scores: Any,
    on: Any,
    between: Any,
    at: Points,
    prob: float,
    seed: int,
) -> pd.DataFrame:
    """Each score has the same random numbers, so its row does not depend on the other columns."""
    people = People(spec, "correlate")
    trait = trait_of(spec, vectors, people, parameter, between, at)
    table = matched_scores(scores, on, people.who[list(people.columns)])
    rows = []
    unusable = []
    for name, column in table.items():
        if column.count() < LEAST_SUBJECTS or column.nunique() < 2:
            unusable.append(name)
            continue
        draws = correlation_draws(trait, column.to_numpy(), np.random.default_rng(seed))
        statistics = interval(draws, prob)
        found = {key: float(statistics[key]) for key in ("mean", "lower", "upper")}
        rows.append({"score": name, **found, "n": column.count()})
    cause = f"A score must vary, and be known for at least {LEAST_SUBJECTS} of the fit's subjects."
    if not rows:
        raise InputError(f"There is nothing to correlate in {listing(unusable)}. {cause}")
    if unusable:
        notify(f"Left out {listing(unusable)}. {cause}")
    return pd.DataFrame(rows)
