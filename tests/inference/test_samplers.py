"""Every route through `Model.pymc_model` must reach the posterior of the compiled one."""

import contextlib
import signal

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from designs import crossed, model_of, quick_fit
from scipy import stats

import nigdm_pymc as nigdm

LONG = {"draws": 2000, "tune": 300}
pytestmark = pytest.mark.usefixtures("without_c")


def sided(n):
    design = crossed(n // 6, subject=[1, 2, 3], side=["left", "right"])
    v = np.where(design["side"] == "right", 1.2, -1.2)
    drawn = nigdm.simulate(n, v=v, a=1.5, t=0.3, sv=1, sn=0.4, random_seed=5)
    return design.join(drawn[["rt", "response"]])


def assert_same_posterior(fit, reference):
    one, other = (x.summary(effects=True) for x in (fit, reference))
    assert list(fit.idata["posterior"]) == list(reference.idata["posterior"])
    assert one["ess_bulk"].min() > 80
    errors = np.hypot(*(x["sd"] / np.sqrt(x["ess_bulk"]) for x in (one, other)))
    assert ((one["mean"] - other["mean"]).abs() < 4 * errors).all()
    assert one["sd"].to_numpy() == pytest.approx(other["sd"], rel=0.3)


def assert_same_predictions(fit):
    """PyMC draws each trial's drift and noise anew, as we do."""
    thinned = fit.idata["posterior"].to_dataset().isel(draw=slice(None, None, 10))
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        drawn = pm.sample_posterior_predictive(
            thinned, model=fit.model.pymc_model, random_seed=1, progressbar=False
        )["posterior_predictive"]["trials"].to_numpy()
    ours = fit.predict(draws=400, random_seed=2)
    signed = (drawn[..., 0] * drawn[..., 1]).ravel()
    assert stats.ks_2samp(signed, ours["rt"] * ours["response"]).statistic < 0.03


def saved_and_loaded(fit, folder):
    fit.save(folder / "fit.nc")
    return nigdm.load(folder / "fit.nc")


@pytest.mark.parametrize("sampler", [pytest.param("pymc", marks=pytest.mark.slow), "numpyro"])
def test_another_sampler_agrees_even_when_set_to_single_precision(sampler, tmp_path):
    jax = pytest.importorskip("jax")
    options = {"v": "1 + (1|subject)", "sn": 0, "sv": 1, "st": 0, "stimulus": ("side", "right")}
    model = model_of(sided(120), **options)
    with pytensor.config.change_flags(floatX="float32"), jax.enable_x64(False):
        fit = quick_fit(model, draws=400, sampler=sampler)
        assert pytensor.config.floatX == "float32"
        assert not jax.config.jax_enable_x64
    assert_same_posterior(fit, quick_fit(model, **LONG))
    energy = fit.idata["sample_stats"]["energy"].to_numpy()
    kinetic = energy + fit.idata["sample_stats"]["lp"].to_numpy()
    assert kinetic.mean() == pytest.approx(len(fit.labels()) / 2, rel=0.2)
    assert {"tree_depth", "reached_max_treedepth"} <= {*fit.idata["sample_stats"]}
    assert (energy != energy.astype("float32")).any()
    assert {x.dtype for x in model.pymc_model.value_vars} == {"float64"}
    loaded = saved_and_loaded(fit, tmp_path)
    assert loaded.run["sampler"] == sampler
    assert loaded.diagnose() == fit.diagnose()


@pytest.mark.filterwarnings("ignore:Loop fusion failed")  # without C it fuses only 32 operands
def test_sampled_effects_give_the_marginal_posterior(tmp_path):
    trials = sided(42)
    trials.loc[3, "rt"] = np.nan  # a row that is left out must not shift the others
    options = {
        "a": 1.5,
        "t": 0.3,
        "st": 0,
        "lapse": 0,
        "omission": 0,
        "stimulus": ("side", "right"),
    }
    options["priors"] = {"sn": "Beta(2, 4)"}  # the default is truncated, and slower to compile
    marginal, sampled = (
        quick_fit(model_of(trials, **options, trial_effects=kind), **LONG)
        for kind in ("marginal", "sampled")
    )
    assert_same_posterior(sampled, marginal)
    one, other = sampled.trial_estimates(), marginal.trial_estimates(draws=1000)
    assert one.columns.equals(other.columns)
    assert one.index.equals(other.index)
    for name in ("drift", "noise"):
        for column in (name, f"{name}_sd"):
            assert ((one[column] - other[column]).abs() / other[f"{name}_sd"]).mean() < 0.1
    loaded = saved_and_loaded(sampled, tmp_path)
    assert loaded.spec.samples_trial_effects
    assert_same_predictions(loaded)
    pd.testing.assert_frame_equal(loaded.trial_estimates(), one)


def test_ctrl_c_gives_no_half_fit(monkeypatch):
    """`pm.sample` swallows the interrupt, and returns the draws that it has."""

    def swallowing(**options):
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(pm, "sample", swallowing)
    with pytest.raises(KeyboardInterrupt):
        quick_fit(model_of(sided(42), lapse=0, trial_effects="sampled"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lapse": "1"}, "needs lapse=0"),
        ({"st": "1", "sz": 0.1}, "needs sz=0 and st=0"),
        ({"sv": 0}, "needs sv above 0"),
        ({"sn": 0}, "needs sn above 0"),
        ({"deadline": 2}, "needs no deadline"),
        ({"no_go": "lower"}, "needs no deadline, no_go"),
        ({"trial_effects": "sample"}, "Did you mean 'sampled'"),
    ],
)
def test_what_sampled_effects_cannot_do(changes, message):
    with pytest.raises(nigdm.InputError, match=message):
        model_of(**{"lapse": 0, "trial_effects": "sampled"} | changes)


def test_too_many_draws_of_trials_are_refused_before_sampling():
    with pytest.raises(nigdm.InputError, match="240 trials make 240,000,000 effects"):
        quick_fit(model_of(lapse=0, trial_effects="sampled"), draws=500_000)
