"""ArviZ's diagnostics of bare draws: R-hat, effective sample sizes, BFMI and power scaling.

Vectors are by chain, draw and quantity. What ArviZ refuses or warns of is settled here, since the
verdict and the notices say it in the user's terms.
"""

import contextlib
import hashlib
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from ..support.arrays import Floats, Indices

CONVERGENCE = ("r_hat", "ess_bulk", "ess_tail")
_TAILS = (0.05, 0.95)  # as in Vehtari et al. (2021) and Stan
_POWERS = (0.99, 1.01)  # as in `az.psense`


@contextlib.contextmanager
def quiet_arviz() -> Iterator[Any]:
    """ArviZ's functions of arrays, without their warnings of constant draws and the like."""
    # It takes over a second to import, and building or optimising a model does not need it.
    from arviz_stats.base import array_stats

    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield array_stats


def _compute(arviz: Any, statistic: str, draws: Floats) -> float:
    if statistic == "r_hat":
        return float(arviz.rhat(draws))
    if statistic == "ess_tail":
        return float(arviz.ess(draws, method="tail", prob=_TAILS))
    method = {"ess_bulk": "bulk", "ess_mean": "mean"}[statistic]
    return float(arviz.ess(draws, method=method))


class Diagnostics:
    """R-hat and effective sample sizes, each computed once for the same draws.

    They take milliseconds for each quantity, and a fit may have thousands. A result is kept under a
    digest of its draws, so it stays right if a user thins or edits `idata`.
    """

    def __init__(self) -> None:
        self._known: dict[tuple[str, tuple[int, ...], bytes], float] = {}

    def table(
        self,
        vectors: Floats,
        labels: Sequence[str] | None = None,
        statistics: Sequence[str] = CONVERGENCE,
        only: Indices | None = None,
    ) -> pd.DataFrame:
        """A row for each quantity, or `only` for some. `statistics` may also name "ess_mean".

        One chain has no R-hat. All are NaN if a chain has under four draws, or if a draw is NaN.
        """
        chosen = np.arange(vectors.shape[-1]) if only is None else only
        values = np.empty((len(chosen), len(statistics)))
        with quiet_arviz() as arviz:
            for row, k in enumerate(chosen):
                draws = np.ascontiguousarray(vectors[..., k], dtype=float)
                digest = hashlib.sha256(draws.tobytes()).digest()
                for column, statistic in enumerate(statistics):
                    key = (statistic, draws.shape, digest)
                    if key not in self._known:
                        self._known[key] = _compute(arviz, statistic, draws)
                    values[row, column] = self._known[key]
        index = None if labels is None else [labels[k] for k in chosen]
        return pd.DataFrame(values, index, list(statistics))


def bfmi(energy: Floats) -> Floats:
    """Each chain's, from the energy by chain and draw."""
    with quiet_arviz() as arviz:
        return arviz.bfmi(energy)


def power_sensitivity(vectors: Floats, log_density: Floats) -> Floats:
    """How far each quantity moves as a part of the density is raised to a power near 1.

    `log_density` is that part, by chain and draw. The distance is that of Kallioinen et al. (2024).
    """
    count = vectors.shape[-1]
    if not np.isfinite(log_density).all():
        return np.full(count, np.nan)
    if np.ptp(log_density) == 0:  # no power changes a flat prior
        return np.zeros(count)
    with quiet_arviz() as arviz:
        weights = [_power_weights(arviz, log_density, power) for power in _POWERS]
        each = [arviz.power_scale_sense(vectors[..., k], *weights, *_POWERS) for k in range(count)]
    return np.array(each)


def _power_weights(arviz: Any, log_density: Floats, power: float) -> Floats:
    try:
        log_weights = arviz.power_scale_lw(log_density, power, axis=(0, 1))
    except ValueError:  # the largest weights are equal, as in a stuck chain, and need no smoothing
        log_weights = (power - 1) * log_density
    return np.exp(log_weights - logsumexp(log_weights))
