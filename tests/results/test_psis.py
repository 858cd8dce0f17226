import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from nigdm_pymc.results.psis import loo_terms


def by_arviz(logs, efficiency):
    weights, k = array_stats.psislw(logs.T.copy(), r_eff=efficiency)
    elpd = logsumexp(weights + logs.T, axis=1)
    return np.column_stack([elpd, logsumexp(logs, axis=0, b=1 / len(logs)) - elpd, k])


@pytest.mark.parametrize(("draws", "efficiency"), [(100, 1), (400, 0.1), (4000, 0.3), (4000, 1.6)])
def test_the_terms_are_those_of_arviz(draws, efficiency):
    rng = np.random.default_rng(draws)
    light = rng.normal(size=(draws, 30)) * np.geomspace(1e-3, 3, 30)
    heavy = -rng.exponential(size=(draws, 30)) * np.geomspace(0.1, 10, 30)
    logs = np.hstack([light, heavy, rng.random((draws, 5)) - 800])
    logs = logs[:, rng.integers(65, size=150)]  # so that some trials are equal
    expected = by_arviz(logs, efficiency)
    assert expected[:, 2].min() < 0
    assert expected[:, 2].max() > 2
    np.testing.assert_allclose(loo_terms(logs, efficiency), expected, rtol=1e-8, atol=1e-10)


def test_a_tail_with_many_ties_is_left_as_it_is():
    logs = np.random.default_rng(1).random((400, 3))
    logs[:70], logs[70:80] = -1, np.linspace(-3, -2, 10)[:, None]
    terms = loo_terms(logs, 1)
    assert np.isnan(terms[:, 2]).all()
    np.testing.assert_allclose(terms, by_arviz(logs, 1))


def test_bounded_weights_give_plain_importance_sampling():
    logs = np.maximum(np.random.default_rng(1).normal(size=(400, 2)), [0, 10])
    elpd, _, k = loo_terms(logs, 1).T
    np.testing.assert_allclose(elpd, -logsumexp(-logs, axis=0, b=1 / 400))
    assert (k == -np.inf).all()


def test_trials_that_agree_only_in_some_draws_are_kept_apart():
    logs = np.repeat(np.random.default_rng(1).normal(size=(400, 1)), 2, axis=1)
    logs[100, 1] -= 3
    np.testing.assert_allclose(loo_terms(logs, 1), by_arviz(logs, 1))
