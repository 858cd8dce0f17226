"""R-hat and effective sample sizes (Vehtari et al., 2021), for many quantities at once.

These are the fast twins of ArviZ's, which take one quantity at a time and a second to import.
Vectors are by chain, draw and quantity. All other arrays are by quantity, chain and draw.
"""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..support.arrays import Floats

_LEAST_DRAWS = 4  # in a chain, so that each half has a variance
_TAILS = (0.05, 0.95)
_BLOM = 3 / 8  # the offset that turns ranks into normal scores
_BATCH_VALUES = 100_000  # so that the arrays stay in the processor's cache


def mixing(vectors: Floats, labels: list[str]) -> pd.DataFrame:
    """Each quantity's `r_hat`, `ess_bulk` and `ess_tail`. One chain has no R-hat."""
    return pd.DataFrame(_in_batches(_mixing, vectors), labels, ["r_hat", "ess_bulk", "ess_tail"])


def ess_of_mean(vectors: Floats) -> Floats:
    return _in_batches(lambda draws: _ess(_halves(draws))[:, None], vectors)[:, 0]


def ess_of_tails(vectors: Floats) -> Floats:
    return _in_batches(lambda draws: _tail_ess(draws)[:, None], vectors)[:, 0]


def _in_batches(statistics: Callable[[Floats], Floats], vectors: Floats) -> Floats:
    """A row for each quantity. It is NaN if the chains are too short, or if a draw is NaN."""
    chains, length, count = vectors.shape
    if length < _LEAST_DRAWS:
        vectors = np.full((chains, _LEAST_DRAWS, count), np.nan)
    size = math.ceil(_BATCH_VALUES / vectors[..., 0].size)
    each = np.moveaxis(vectors, -1, 0)
    with np.errstate(all="ignore"):
        parts = [statistics(each[first : first + size].copy()) for first in range(0, count, size)]
    return np.where(np.isnan(vectors).any(axis=(0, 1))[:, None], np.nan, np.concatenate(parts))


def _mixing(draws: Floats) -> Floats:
    halves = _halves(draws)
    scores = _normal_scores(halves)
    r_hat = np.full(len(draws), np.nan)
    if draws.shape[1] > 1:
        folded = np.abs(halves - np.median(halves, axis=(1, 2), keepdims=True))
        r_hat = np.fmax(_r_hat(scores), _r_hat(_normal_scores(folded)))
    return np.column_stack([r_hat, _ess(scores), _tail_ess(draws)])


def _halves(draws: Floats) -> Floats:
    half = draws.shape[-1] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1, dtype=float)


def _normal_scores(draws: Floats) -> Floats:
    """Of the ranks among all chains. Equal draws share their mean rank."""
    flat = draws.reshape(len(draws), -1)
    order = np.argsort(flat)
    size = flat.shape[1]
    ordered = np.take_along_axis(flat, order, axis=1)
    is_first = np.ones(flat.shape, dtype=bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    firsts = np.flatnonzero(is_first)
    counts = np.diff(firsts, append=flat.size)
    ranks = np.arange(1, size + 0.5, 0.5)  # all that can occur
    table = ndtri((ranks - _BLOM) / (size + 1 - 2 * _BLOM))
    rising = np.repeat(table[2 * (firsts % size) + counts - 1], counts).reshape(flat.shape)
    np.put_along_axis(scores := np.empty_like(flat), order, rising, axis=1)
    return scores.reshape(draws.shape)


def _r_hat(draws: Floats) -> Floats:
    between = draws.mean(axis=2).var(axis=1, ddof=1)
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt(between / within + 1 - 1 / draws.shape[2])


def _tail_ess(draws: Floats) -> Floats:
    ends = np.quantile(draws, _TAILS, axis=(1, 2), keepdims=True)
    return np.minimum(*(_ess(_halves(draws <= end)) for end in ends))


def _autocorrelations(draws: Floats) -> Floats:
    """By quantity and lag, for the chains together."""
    length = draws.shape[2]
    means = draws.mean(axis=2, keepdims=True)
    padded = 1 << (2 * length - 1).bit_length()
    spectra = np.fft.rfft(draws - means, padded)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=1)
    covariances = np.fft.irfft(power, padded)[:, :length] / length
    within = covariances[:, :1]
    total = within + means.var(axis=1, ddof=1)
    correlations = 1 - (within * length / (length - 1) - covariances) / total
    correlations[:, 0] = 1
    return correlations


def _ess(draws: Floats) -> Floats:
    """By Geyer's initial monotone sequence: lags count in pairs, until a pair is not positive."""
    correlations = _autocorrelations(draws)
    size = draws[0].size
    count = max(1, (draws.shape[2] - 1) // 2)
    rows = np.arange(len(draws))
    even = correlations[:, : 2 * count : 2]
    pairs = even + correlations[:, 1 : 2 * count : 2]
    counted = np.logical_and.accumulate(pairs[:, :-1] > 0, axis=1)
    total = np.minimum.accumulate(pairs[:, :-1], axis=1).sum(axis=1, where=counted)
    # The first lag of the pair that ends the sum steadies the estimate for antithetic chains.
    last = rows, counted.sum(axis=1)
    extra = np.where(pairs[last] >= 0, even[last], np.maximum(even[last], 0))
    time = np.maximum(2 * total + extra - 1, 1 / np.log10(size))
    return np.where(np.ptp(draws, axis=(1, 2)) < np.finfo(float).resolution, size, size / time)
