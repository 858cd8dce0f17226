import math

import numpy as np
import pytest
from scipy import stats

from nigdm_pymc.families.diffusion.density import cdf
from nigdm_pymc.families.diffusion.gridded import SAMPLINGS, walk_trials
from nigdm_pymc.families.diffusion.process import NIGDM

V, SV, SN, DT = 0.7, 1.5, 0.5, 0.2


def walk(sampling, n, seed, dt, steps, paths, **parameters):
    rows = NIGDM.rows({"t": 0.0} | parameters, n, "deadline")
    return walk_trials(
        np.random.default_rng(seed), rows, SAMPLINGS.index(sampling), dt, steps, paths
    )


def free_steps(sampling, seed, sv=SV, sn=SN, n=10_000, steps=6):
    """Changes in evidence, drifts and noises, by trial and step, with no boundary in reach."""
    paths = np.empty((n * (steps + 1), 3))
    walk(sampling, n, seed, DT, steps, paths, v=V, a=1e4, sv=sv, sn=sn)
    evidence, drift, noise = paths.T.reshape(3, n, steps + 1)
    return np.diff(evidence), drift[:, 1:], noise[:, 1:]


def assert_nig(drift, noise, mu, kappa, alpha, beta):
    assert stats.kstest(np.ravel(beta / noise**2), stats.gamma(alpha).cdf).pvalue > 1e-3
    assert stats.kstest(np.ravel((drift - mu) * kappa**0.5 / noise), "norm").pvalue > 1e-3


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_each_step_uses_its_own_drift_and_noise(sampling):
    change, drift, noise = free_steps(sampling, 1)
    assert stats.kstest(np.ravel((change - drift * DT) / noise / DT**0.5), "norm").pvalue > 1e-3
    for drawn in (drift, noise):
        assert ((np.diff(drawn) == 0) == (sampling == "between")).all()


def test_conditioned_draws_from_the_posterior_of_the_steps_so_far():
    change, drift, noise = free_steps("conditioned", 2)
    kappa, alpha = SV**-2, SN**-2
    for k in (0, 1, 5):  # the posterior in one go, from sums, where the kernel updates it
        seen, weight = change[:, :k], kappa + k * DT
        mu = (kappa * V + seen.sum(axis=1)) / weight
        beta = alpha + ((seen**2).sum(axis=1) / DT + kappa * V**2 - weight * mu**2) / 2
        assert_nig(drift[:, k], noise[:, k], mu, weight, alpha + k / 2, beta)


def test_independent_draws_from_the_unchanged_nig():
    change, drift, noise = free_steps("independent", 3)
    assert_nig(drift, noise, V, SV**-2, SN**-2, SN**-2)
    assert stats.spearmanr(change[:, 0], drift[:, 1]).pvalue > 1e-3


@pytest.mark.parametrize(("sv", "sn"), [(SV, SN), (0, SN), (SV, 0), (0, 0)])
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_the_distance_travelled_has_the_once_a_trial_law_unless_independent(sampling, sv, sn):
    change, drift, noise = free_steps(sampling, 4, sv, sn)
    time = 6 * DT
    standard = (change.sum(axis=1) - V * time) / math.sqrt(time * (1 + sv**2 * time))
    law = stats.t(2 / sn**2) if sn else stats.norm()
    differs = sampling == "independent" and (sv > 0 or sn > 0)
    assert (stats.kstest(standard, law.cdf).pvalue < 1e-3) == differs
    assert (drift == V).all() == (sv == 0)
    assert (noise == 1).all() == (sn == 0)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_the_plain_walk_is_a_wiener_process_with_wider_boundaries(sampling):
    dt, n = 0.004, 20_000
    rt, response = walk(sampling, n, 5, dt, 10**6, np.empty((0, 3)), v=V, a=1.2, z=0.4).T[:2]
    shift = 0.5826 * math.sqrt(dt)
    wider = {"v": V, "a": 1.2 + 2 * shift, "z": (0.48 + shift) / (1.2 + 2 * shift), "t": 0}
    for side in (1, -1):
        for time in (0.102, 0.302, 0.802, math.inf):
            count = np.sum((response == side) & (rt < time))
            assert stats.binomtest(count, n, cdf(time, side, **wider)).pvalue > 1e-3


def test_the_start_and_the_non_decision_time_vary_and_lapses_replace_decisions():
    n, paths = 4000, np.empty((8000, 3))
    rt = walk("conditioned", n, 6, DT, 1, paths, v=1e3, a=2, sz=0.4, t=0.5, st=0.2)[:, 0]
    assert stats.kstest(paths[::2, 0], stats.uniform(0.6, 0.8).cdf).pvalue > 1e-3
    assert stats.kstest(rt - DT, stats.uniform(0.4, 0.2).cdf).pvalue > 1e-3
    guesses = walk("independent", n, 7, DT, 1, paths, v=1e3, a=2, lapse=1, lapse_max=3)
    assert stats.kstest(guesses[:, 0] * guesses[:, 1], stats.uniform(-3, 6).cdf).pvalue > 1e-3
