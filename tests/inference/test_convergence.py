import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from nigdm_pymc.inference.convergence import ess_of_mean, ess_of_tails, mixing

AXES = {"chain_axis": 0, "draw_axis": 1}


def awkward_draws(chains, length):
    rng = np.random.default_rng(length)
    noise = rng.normal(size=(30, chains, length))
    slopes = np.linspace(-0.9, 0.999, len(noise))
    correlated = [lfilter([1], [1, -slope], x) for slope, x in zip(slopes, noise, strict=True)]
    index = np.arange(chains)[:, None]
    gap = np.where(np.arange(length) == 1, np.nan, noise[4])
    others = [noise[0] + index, noise[1] * (1 + index), noise[2].round(), noise[3] * 0, gap]
    return np.stack([*correlated, *others], axis=-1)


@pytest.mark.parametrize("chains", [1, 2, 4])
@pytest.mark.parametrize("length", [1, 3, 4, 7, 10, 13, 101, 1000])
def test_the_statistics_are_those_of_arviz(chains, length):
    vectors = awkward_draws(chains, length)
    table = mixing(vectors, list(map(str, range(vectors.shape[-1]))))
    with np.errstate(all="ignore"):
        tails = array_stats.ess(vectors, method="tail", prob=(0.05, 0.95), **AXES)
        pairs = [
            (table["r_hat"], array_stats.rhat(vectors, **AXES)),
            (table["ess_bulk"], array_stats.ess(vectors, method="bulk", **AXES)),
            (table["ess_tail"], tails),
            (ess_of_tails(vectors), tails),
            (ess_of_mean(vectors), array_stats.ess(vectors, method="mean", **AXES)),
        ]
    for ours, theirs in pairs:
        np.testing.assert_allclose(ours, theirs, rtol=1e-9)
