"""A conflict model, from its fit to its report."""

import functools
import re

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from designs import SHALLOW, quick_fit, quiet
from families.dynamic.forward_equation import with_pulse
from helpers import ROOT, study_module
from scipy.interpolate import CubicSpline

import nigdm_pymc as nigdm
from nigdm_pymc.likelihood.input_maps import apply_chain

pytestmark = [
    pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice"),
    pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning"),
    pytest.mark.usefixtures("without_c"),
]
SIMON = {"v": 4.0, "a": 0.9, "t": 0.3, "pulse": 0.16, "pulse_time": 0.03}


@functools.cache
def pair(task):
    return [quick_fit(x) for x in study_module("conflict_tasks").pair_of(101, task, 3, 600)]


@functools.cache
def one_subject():
    design = study_module("common").design(400, sign=[1, 0, -1])
    model = nigdm.ConflictModel(design, congruency="sign", st=0, lapse=0)
    return quick_fit(model.with_outcomes(model.simulate(SIMON, random_seed=1)))


def test_an_early_pulse_is_recovered_and_gives_a_falling_delta_plot():
    table = (fit := one_subject()).summary().loc[list(SIMON)]
    assert (np.abs(table["mean"] - list(SIMON.values())) < 3 * table["sd"]).all()
    assert (table["sd"] < 0.15 * table["mean"]).all()
    times = fit.predict(draws=100, random_seed=1).query("response == 1").groupby("sign")["rt"]
    early, late = (times.quantile(q)[-1] - times.quantile(q)[1] for q in (0.3, 0.9))
    assert early > late + 0.01


@pytest.mark.parametrize("task", ["flanker", "a change in drift"])
def test_loo_picks_the_generating_model(task):
    table = nigdm.compare(dict(zip(["true", "rival"], pair(task), strict=True)))
    lead = (table["elpd"]["true"] - table["elpd"]["rival"]) / table["dse"].max()
    assert lead > (2 if task == "flanker" else -2)


def test_the_optimum_lies_within_the_posterior():
    table, best = one_subject().summary(), one_subject().model.optimize(random_seed=1)
    assert best.converged
    assert (np.abs(best.estimates["estimate"].to_numpy() - table["mean"]) < table["sd"]).all()
    np.testing.assert_allclose(best.estimates["se"], table["sd"], rtol=0.35)


def test_a_released_fit_has_the_likelihood_of_the_forward_equation():
    fit = nigdm.load(ROOT / "tests/saved/c486753/conflict.nc")
    spec, vector = fit.spec, fit.vectors()[0, 0]
    values = apply_chain(spec.input_maps, spec.predictors(spec.rows).values(vector))
    trials = spec.table[["rt", "response"]].assign(**{x: np.resize(values[x], 160) for x in values})
    times = np.linspace(0.05, 2, 1000) ** 2
    expected = 0.0
    for _, rows in trials.groupby(["v", "pulse"]):
        p = rows.iloc[0]
        both = with_pulse(times, **p[["v", "a", "z", "pulse", "pulse_time"]])
        areas = CubicSpline(times, both, axis=1).antiderivative()
        early, late = (
            areas(np.maximum(rows["rt"] - p["t"] + k * p["st"], times[0])) for k in (-0.5, 0.5)
        )
        density = np.where(rows["response"] == 1, *(late - early)) / p["st"]
        expected += np.log((1 - p["lapse"]) * density + p["lapse"] / (2 * p["lapse_max"])).sum()
    assert next(fit.log_likelihoods())[1][0, 0].sum() == pytest.approx(expected, abs=5e-4)


def test_recover_takes_it():
    settings = {"draws": 100, "tune": 150, "chains": 2, "progressbar": False, "random_seed": 1}
    study = nigdm.recover(one_subject().model, replicates=2, values=SIMON, trials=300, **settings)
    assert set(study.summary()["parameter"]) == set(SIMON)


def test_the_checks_split_the_trials_by_congruency():
    assert set(nigdm.check_predictions(one_subject(), draws=40)["sign"].dropna()) == {1, 0, -1}


@pytest.mark.usefixtures("uncompiled")
def test_the_distribution_in_a_pymc_model_has_the_same_loo():
    trials, posterior = one_subject().model.trials, one_subject().idata["posterior"].to_dataset()
    with pm.Model() as model:
        p = {name: pm.HalfNormal(name, 5) for name in SIMON}
        p["pulse"] = p["pulse"] * trials["sign"].to_numpy()
        nigdm.Conflict("y", **p, observed=trials[["rt", "response"]].to_numpy())
    stats = one_subject().idata["sample_stats"].to_dataset()[["diverging", "energy"]]
    idata = xr.DataTree.from_dict({"posterior": posterior[list(SIMON)], "sample_stats": stats})
    fit = nigdm.from_pymc(model, idata, trials, by="sign")
    assert nigdm.compare({"theirs": fit, "ours": one_subject()})["elpd_diff"].abs().max() < 1e-3
    checks = nigdm.check_predictions(fit, draws=40, random_seed=1)
    assert checks["observed"].between(checks["lower"], checks["upper"]).mean() > 0.7


def test_jax_has_the_same_value_and_gradient():
    jax = pytest.importorskip("jax")
    from pymc.sampling.jax import get_jaxified_logp

    model = one_subject().model.update(trials=one_subject().model.trials.iloc[::40]).pymc_model
    point = model.initial_point(1)
    with jax.enable_x64(True):
        logp = get_jaxified_logp(model, negative_logp=True)
        value, slopes = jax.value_and_grad(logp)([point[x.name] for x in model.value_vars])
    assert value == pytest.approx(model.compile_logp(mode="FAST_COMPILE")(point))
    np.testing.assert_allclose(slopes, model.compile_dlogp(mode="FAST_COMPILE")(point), rtol=1e-6)


def test_the_pulse_that_is_drawn_peaks_at_its_height_and_time():
    means = one_subject().summary()["mean"]
    times, heights = nigdm.plot_pulse(one_subject()).axes[0].lines[-1].get_data()
    assert heights.max() == pytest.approx(means["pulse"], rel=0.03)
    assert times[heights.argmax()] == pytest.approx(means["pulse_time"], rel=0.1)
    assert sum(bool(x.lines) for x in nigdm.plot_pulse(pair("flanker")[0], by="id").axes) == 3
    with pytest.raises(nigdm.InputError, match="needs the fit of a ConflictModel"):
        nigdm.plot_pulse(pair("flanker")[1])


def test_the_report_leads_with_the_conflict(tmp_path):
    with quiet():
        nigdm.write_report(one_subject(), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    pictures = " | ".join(re.findall(r'<img [^>]*alt="([^"]*)"', page)[:3]).lower()
    assert re.fullmatch(r".*delta.* \| .*accuracy.* \| .*pulse.*", pictures)
    assert "could not be made" not in page
    assert "Ulrich" in page


def test_new_trials_keep_the_congruency_of_the_fit():
    fit = one_subject()
    assert len(fit.predict(trials=fit.model.trials.head(2), draws=3, random_seed=1)) == 6
    with pytest.raises(nigdm.InputError, match="sign = '2'"):
        fit.predict(trials=fit.model.trials.head(2).assign(sign=2), draws=3)


def test_what_it_lacks_is_refused_with_a_reason():
    with pytest.raises(nigdm.InputError, match="drift changes within each trial"):
        one_subject().trial_estimates()


def test_a_pulse_that_reaches_a_boundary_gets_a_note():
    fit = quick_fit(one_subject().model.update(pulse=0.5, a=1), draws=20, tune=30, **SHALLOW)
    assert "nearly reaches a boundary" in str(fit.diagnose())
    assert "nearly reaches" not in str(one_subject().diagnose())
