"""Pareto smoothed importance sampling (Vehtari et al., 2024), for many trials at once.

This is the fast twin of ArviZ's `psislw`, which takes one trial at a time and sorts all its draws.
That would make LOO for a large study take about as long as its fit.
"""

import math

import numpy as np

from ..support.arrays import Floats
from ..support.levels import distinct_rows

_TIED = 1e-9  # log-likelihoods this close differ by rounding alone
# k is shrunk towards this value, as if by so many draws
_PRIOR_K = 0.5
_PRIOR_DRAWS = 10
# Zhang and Stephens (2009), with ArviZ's finer grid
_LEAST_GRID = 30
_GRID_SCALE = 3
_BATCH_VALUES = 100_000  # so that the arrays stay in the processor's cache


def loo_terms(log_likelihoods: Floats, efficiency: float) -> Floats:
    """Each trial's elpd, p and Pareto k, from log-likelihoods by draw and trial.

    `efficiency` is the effective sample size, as a share of the draws.
    """
    draws, trials = log_likelihoods.shape
    tail = _tail_length(draws, efficiency)
    # Equal trials are smoothed once. No others agree in all three of these.
    marks = [log_likelihoods[0], log_likelihoods[-1], log_likelihoods.sum(axis=0)]
    first, kinds = distinct_rows(marks, trials)
    batches = np.array_split(first, math.ceil(len(first) / math.ceil(_BATCH_VALUES / draws)))
    with np.errstate(all="ignore"):
        terms = [_terms(log_likelihoods.take(batch, axis=1).T, tail) for batch in batches]
    return np.concatenate(terms)[kinds]


def _tail_length(draws: int, efficiency: float) -> int:
    return int(min(draws / 5, 3 * np.sqrt(draws / efficiency)))


def _terms(log_likelihoods: Floats, tail: int) -> Floats:
    """Here and below, arrays have a row for each trial."""
    logs = np.array(log_likelihoods, order="C")
    logs.partition(tail)
    logs[:, :tail].sort()
    draws = logs.shape[1]
    least = logs[:, :1]
    most = logs.max(axis=1, keepdims=True)
    log_weights = least - logs  # the largest are first, and the first is 0
    weights = np.exp(log_weights)
    raw = log_weights[:, :tail][:, ::-1]
    smoothed, k = _smoothed(raw, weights[:, tail : tail + 1])
    # A raw weight times its likelihood is the same in every draw.
    weighted = np.logaddexp(np.log(draws - tail), _log_sum(smoothed - raw))
    total = weights[:, tail:].sum(axis=1) + np.exp(smoothed).sum(axis=1)
    elpd = least[:, 0] + weighted - np.log(total)
    within = most[:, 0] + np.log(np.exp(logs - most).mean(axis=1))
    # A draw under which the trial is impossible takes all the weight.
    is_impossible = np.isneginf(least[:, 0])
    elpd[is_impossible] = -np.inf
    k[is_impossible] = np.inf
    return np.column_stack([elpd, within - elpd, k])


def _smoothed(raw: Floats, cutoff: Floats) -> tuple[Floats, Floats]:
    """Rising log-weights that end in 0, as quantiles of the Pareto that fits them, and its k."""
    k, scale = _fit_pareto(np.exp(raw) - cutoff)
    # A trial that only a guess explains has one likelihood in many draws. Its weights are
    # bounded and have no tail to smooth.
    k[raw[:, 0] >= -_TIED] = -np.inf
    exponential = -np.log1p(-np.arange(0.5, raw.shape[1]) / raw.shape[1])
    shape = k[:, None]
    excess = np.where(shape == 0, exponential, np.expm1(shape * exponential) / shape)
    smoothed = np.minimum(np.log(cutoff + scale[:, None] * excess), 0)
    return np.where(np.isfinite(shape), smoothed, raw), k


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """The generalised Pareto's k and scale, for rising values. k is NaN if a quarter are tied."""
    count = excess.shape[1]
    points = _LEAST_GRID + int(np.sqrt(count))
    quartile = excess[:, [int(count / 4 - 0.5)]]
    spread = 1 - np.sqrt(points / np.arange(0.5, points))
    grid = spread / (_GRID_SCALE * quartile) + 1 / excess[:, -1:]  # of −k / scale
    products = -grid[:, :, None] * excess[:, None]
    ks = np.log1p(products, out=products).mean(axis=2)
    profile = count * (np.log(-grid / ks) - ks - 1)
    ratio = (grid * np.exp(profile - _log_sum(profile)[:, None])).sum(axis=1)
    k = np.log1p(-ratio[:, None] * excess).mean(axis=1)
    shrunk = (count * k + _PRIOR_DRAWS * _PRIOR_K) / (count + _PRIOR_DRAWS)
    shrunk[np.isnan(shrunk)] = np.inf
    return np.where(quartile[:, 0] <= excess[:, 0], np.nan, shrunk), -k / ratio


def _log_sum(logs: Floats) -> Floats:
    top = logs.max(axis=1)
    return top + np.log(np.exp(logs - top[:, None]).sum(axis=1))
