"""What we add to ArviZ: its edge cases, its warnings kept back, and nothing computed twice."""

import warnings

import arviz as az
import numpy as np
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from designs import WIENER, model_of, quick_fit, quiet
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.special import logsumexp

import nigdm_pymc as nigdm
from nigdm_pymc.inference import psis
from nigdm_pymc.inference.diagnostics import Diagnostics, power_sensitivity
from nigdm_pymc.inference.psis import loo_terms

pytestmark = pytest.mark.filterwarnings("error")


def awkward_draws(chains, length):
    rng = np.random.default_rng(length)
    noise = rng.normal(size=(8, chains, length))
    slopes = np.linspace(-0.9, 0.999, len(noise))
    correlated = [lfilter([1], [1, -slope], x) for slope, x in zip(slopes, noise, strict=True)]
    chain = np.arange(chains)[:, None]
    apart = noise[0] + chain
    unequal = noise[1] * (1 + chain)
    constant = np.zeros((chains, length))
    stuck = constant + chain
    gap = np.where(np.arange(length) == 1, np.nan, noise[4])
    return np.stack([*correlated, apart, unequal, noise[2].round(), constant, stuck, gap], axis=-1)


@pytest.mark.parametrize("chains", [1, 2, 4])
@pytest.mark.parametrize("length", [1, 3, 4, 7, 101])
def test_the_table_is_what_arviz_gives_however_awkward_the_draws(chains, length):
    vectors = awkward_draws(chains, length)
    table = Diagnostics().table(vectors, statistics=["r_hat", "ess_bulk", "ess_tail", "ess_mean"])
    labelled = xr.DataArray(vectors, dims=("chain", "draw", "quantity"))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(table["r_hat"], az.rhat(labelled))
        np.testing.assert_allclose(table["ess_bulk"], az.ess(labelled))
        tails = az.ess(labelled, method="tail", prob=(0.05, 0.95))
        np.testing.assert_allclose(table["ess_tail"], tails)
        np.testing.assert_allclose(table["ess_mean"], az.ess(labelled, method="mean"))


def test_chains_that_never_move_are_not_converged():
    fit = quick_fit(model_of(st=0, **WIENER))
    for kept in ({"draw": [0] * 200}, {"draw": [0] * 200, "chain": [0, 0]}, {"draw": [0]}):
        stuck = nigdm.Fit(fit.model, fit.idata.isel(kept, missing_dims="ignore"))
        assert "R-hat is above" in stuck.diagnose().problems[0].cause
        assert len(stuck.summary()) == 3


@pytest.fixture
def computed(monkeypatch):
    """Each R-hat or effective sample size that ArviZ is asked for, with its draws."""
    calls = []

    def watched(real):
        def function(draws, **options):
            calls.append((real.__name__, options.get("method"), draws.tobytes()))
            return real(draws, **options)

        return function

    for name in ("rhat", "ess"):
        monkeypatch.setattr(array_stats, name, watched(getattr(array_stats, name)))
    return calls


def test_no_diagnostic_of_the_same_draws_is_computed_twice(computed):
    fit = quick_fit(model_of(subject="subject", st=0, **WIENER), draws="auto", chains=4)
    after_sampling = len(computed)
    assert after_sampling >= 3 * len(fit.labels())
    repr(fit)
    fit.summary(effects=True)
    assert len(computed) == after_sampling
    with quiet():
        nigdm.compare({"one": fit, "same": fit})
    assert len(computed) == after_sampling + len(fit.labels())
    assert len(set(computed)) == len(computed)


def test_the_summary_of_a_copy_waits_with_the_random_effects_and_follows_an_edit(computed):
    fit = quick_fit(model_of(subject="subject", st=0, **WIENER))
    copy = nigdm.Fit(fit.model, fit.idata.copy(deep=True))
    computed.clear()
    assert copy.summary().loc["v_Intercept", "r_hat"] < 1.2
    assert len(computed) == 3 * len(fit.labels(effects=False))
    copy.idata["posterior"]["v_Intercept"][0] += 10
    assert copy.summary().loc["v_Intercept", "r_hat"] > 1.5


def by_arviz(logs, efficiency):
    """Each trial's elpd, p and k from `az.loo`, which takes the draws as one chain."""
    groups = {"posterior": {"x": logs[None, :, 0]}, "log_likelihood": {"y": logs[None]}}
    with warnings.catch_warnings(action="ignore"):
        found = az.loo(az.from_dict(groups), pointwise=True, reff=efficiency)
    within_sample = logsumexp(logs, axis=0, b=1 / len(logs))
    return np.column_stack([found.elpd_i, within_sample - found.elpd_i, found.pareto_k])


@pytest.mark.parametrize(("draws", "efficiency"), [(100, 1), (400, 0.1), (4000, 0.3), (4000, 1.6)])
def test_the_terms_are_those_of_arviz_in_any_batches(monkeypatch, draws, efficiency):
    monkeypatch.setattr(psis, "_BATCH_VALUES", 7 * draws)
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
    logs[:70] = -1
    logs[70:80] = np.linspace(-3, -2, 10)[:, None]
    elpd, _, k = loo_terms(logs, 1).T
    assert np.isnan(k).all()
    np.testing.assert_allclose(elpd, -logsumexp(-logs, axis=0, b=1 / 400))


def test_bounded_weights_give_plain_importance_sampling():
    logs = np.maximum(np.random.default_rng(1).normal(size=(400, 2)), [0, 10])
    elpd, _, k = loo_terms(logs, 1).T
    np.testing.assert_allclose(elpd, -logsumexp(-logs, axis=0, b=1 / 400))
    assert (k == -np.inf).all()


@given(st.integers(100, 1500), st.floats(0.01, 3), st.integers(-2, 2))
def test_no_number_of_tied_draws_is_refused(draws, efficiency, offset):
    logs = np.random.default_rng(draws).random((draws, 1))
    logs[: int(min(draws / 5, 3 * np.sqrt(draws / efficiency))) + offset] = -1
    elpd, _, k = loo_terms(logs, efficiency)[0]
    assert (k == -np.inf) == (offset >= 0)
    if offset >= 0:
        assert elpd == pytest.approx(-logsumexp(-logs, b=1 / draws))
    else:
        assert elpd == pytest.approx(by_arviz(logs, efficiency)[0, 0])


def test_a_trial_that_some_draw_makes_impossible_is_flagged_and_spoils_no_other():
    logs = np.random.default_rng(1).normal(size=(400, 3))
    logs[5, 0] = -np.inf
    logs[:, 1] = -np.inf
    terms = loo_terms(logs, 1)
    assert terms[:2, [0, 2]].tolist() == [[-np.inf, np.inf]] * 2
    np.testing.assert_allclose(terms[2:], loo_terms(logs[:, 2:], 1))


def test_trials_that_agree_only_in_some_draws_are_kept_apart():
    logs = np.random.default_rng(1).normal(size=(400, 1)).repeat(2, axis=1)
    logs[100, 1] -= 3
    np.testing.assert_allclose(loo_terms(logs, 1), by_arviz(logs, 1))


@pytest.mark.parametrize("shape", [(1, 100), (4, 500)])
@pytest.mark.parametrize("strength", [0.1, 3, 100])
def test_the_sensitivities_are_those_of_arviz(shape, strength):
    vectors = np.random.default_rng(1).standard_t(5, (*shape, 3))
    logs = -strength * (vectors[..., 0] - 1) ** 2 + vectors[..., 1]
    tree = az.from_dict({"posterior": {"x": vectors}, "log_prior": {"x": logs[..., None]}})
    with warnings.catch_warnings(action="ignore"):
        expected = az.psense(tree)["x"]
    np.testing.assert_allclose(power_sensitivity(vectors, logs), expected, rtol=1e-6)


def test_power_scaling_takes_flat_tied_and_impossible_densities():
    vectors = np.random.default_rng(1).normal(size=(2, 200, 2))
    assert power_sensitivity(vectors, np.zeros((2, 200))).tolist() == [0, 0]
    moved, unmoved = power_sensitivity(vectors, -3.0 * (vectors[..., 0] > 0))
    assert moved > 0.05 > unmoved
    assert np.isnan(power_sensitivity(vectors, np.where(vectors[..., 0] > 2, -np.inf, 0))).all()
