"""A model with stages, from its fit to its report, its file and the command line."""

import functools

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from designs import QUICK, crossed, quick_fit, quiet
from families.piecewise.tasks import ATTENTION, TRUTH, gaze_task, model_of
from pytensor.graph.replace import graph_replace
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.cli.app import main
from nigdm_pymc.formulas.draws import given_vector
from nigdm_pymc.inference.log_likelihood import Likelihood

pytestmark = [
    pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice"),
    pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning"),
]


@functools.cache
def attention_fit():
    return quick_fit(model_of(*gaze_task(400)))


def test_attention_is_recovered_and_picked():
    fit = attention_fit()
    summary = fit.summary().loc[list(TRUTH)]
    assert (abs(summary["mean"] - pd.Series(TRUTH)) < 3 * summary["sd"]).all()
    assert summary.loc["theta", "sd"] < 0.1
    table = nigdm.compare({"attention": fit, "none": quick_fit(fit.model.update(theta=1.0))})
    assert table.loc["none", "elpd_diff"] < -2 * table.loc["none", "dse"]
    optimum = fit.model.optimize(random_seed=1).estimates.set_index("parameter")["estimate"]
    assert (abs(optimum - summary["mean"]) < summary["sd"]).all()


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_optimize_does_not_take_a_corner_for_the_peak(seed):
    """One standard error from the maximum, the best log-likelihood is lower by about a half."""
    model = model_of(*gaze_task(200, seed))
    best = model.optimize(prior=False, random_seed=1)
    t, se = best.estimates.set_index("parameter").loc["t", ["estimate", "se"]]
    beside = [model.update(t=t + x).optimize(prior=False, random_seed=1) for x in (-se, se)]
    assert best.converged
    assert 0.25 < best.log_likelihood - np.mean([x.log_likelihood for x in beside]) < 1


def test_an_onset_delay_is_recovered():
    truth = {"k": 1.5, "duration": 0.3, "a": 2.0, "t": 0.3}
    with quiet():
        plan = nigdm.PiecewiseModel(
            crossed(150, taste=[-1, 1], health=[-1, 1]),
            stages=2,
            v="k * (taste + (stage == 2) * health)",
            define={"k": "1"},
            priors={"k": "Normal(0, 2)"},
            st=0,
            lapse=0,
        )
    summary = quick_fit(plan.update(trials=plan.simulate(truth, random_seed=1))).summary()
    assert (abs(summary["mean"] - pd.Series(truth)) < 3 * summary["sd"]).all()
    assert summary.loc["duration", "sd"] < 0.06


def test_a_saved_fit_keeps_its_stages(tmp_path):
    (fit := attention_fit()).save(tmp_path / "fit.nc")
    loaded = nigdm.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(*(x.predict(draws=2, random_seed=1) for x in (loaded, fit)))
    expected = fit.model.log_likelihood(TRUTH)
    np.testing.assert_array_equal(loaded.model.update().log_likelihood(TRUTH), expected)
    longer = gaze_task(400)[1].eval("duration = 1.1 * duration")
    assert (loaded.model.update(stages=longer).log_likelihood(TRUTH) != expected).any()


def test_the_report_begins_with_gaze(tmp_path):
    nigdm.write_report(attention_fit(), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Gaze and choice" in page
    assert "could not be made" not in page


def test_the_figure_shows_the_observed_shares():
    trials, fixations = gaze_task(400)
    trials = trials.merge(fixations.drop_duplicates(["id", "trial"], keep="last"))
    trials["upper"] = trials["response"] == 1
    cells = trials.query("item == 1").groupby(trials["left"] - trials["right"])["upper"]
    axes = nigdm.plot_gaze(attention_fit(), draws=40).axes[0]
    x, y = next(line for line in axes.lines if line.get_marker() == "o").get_data()
    shown = pd.Series(y, x).dropna()
    assert axes.get_xlabel() == "left − right"
    np.testing.assert_allclose(shown, cells.mean()[cells.size() >= 5])
    with pytest.raises(nigdm.InputError, match="Choose from: 'item'"):
        nigdm.plot_gaze(attention_fit(), gaze="duration")


def test_recover_refits_the_stages_that_it_simulated():
    with nigdm.workers(1) as executor:
        study = nigdm.recover(
            attention_fit().model,
            values=TRUTH,
            trials=300,
            replicates=2,
            **{name: x for name, x in QUICK.items() if name != "cores"},
            executor=executor,
        )
    estimates = study.estimates
    assert (abs(estimates["mean"] - estimates["truth"]) < 3.5 * estimates["sd"]).all()


@pytest.mark.parametrize("mode", ["NUMBA", "JAX"])
def test_pymc_has_the_compiled_gradient(mode):
    model = model_of(*gaze_task(), st=0.1, deadline=1.5, omission=0)
    graph = model.pymc_model
    working = model.coefficients.working(given_vector(model.coefficients, TRUTH))
    value, gradient = Likelihood(model.spec)(working)
    inputs = [graph[name].type() for name in TRUTH]
    logp = pm.logp(graph["trials"], graph.rvs_to_values[graph["trials"]], warn_rvs=False).sum()
    logp = graph_replace(logp, {graph[name]: x for name, x in zip(TRUTH, inputs, strict=True)})
    function = pytensor.function(inputs, [logp, *pytensor.grad(logp, inputs)], mode=mode)
    np.testing.assert_allclose(function(*TRUTH.values()), [value, *gradient], rtol=1e-6)


@pytest.mark.usefixtures("uncompiled")
def test_pymc_draws_go_on_beyond_the_recorded_stages():
    model = model_of(*gaze_task(6000))
    drawn = pm.draw(pm.do(model.pymc_model, TRUTH)["trials"], random_seed=1)
    assert stats.ks_2samp(model.trials["rt"], drawn[:, 0]).pvalue > 1e-3


@pytest.mark.parametrize("form", ["two files", "long", "number"])
def test_the_command_line_takes_every_form(form, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trials, fixations = gaze_task(200)
    trials.to_csv("trials.csv", index=False)
    fixations.to_csv("looks.csv", index=False)
    fixations.merge(trials).rename(columns={"duration": "ms"}).to_csv("long.csv", index=False)
    attention = ["--v", ATTENTION["v"], "--define", "d=1", "--define", "theta=1"]
    attention += [x for pair in ATTENTION["priors"].items() for x in ("--prior", "=".join(pair))]
    given = {
        "two files": ["trials.csv", "--stages", "looks.csv", "--on", "id,trial", *attention],
        "long": ["long.csv", "--on", "id", "--on", "trial", "--duration", "ms", *attention],
        "number": ["trials.csv", "--stages", "2", "--fix", "duration=0.3"],
    }
    with pytest.raises(SystemExit) as ending:
        main(["fit", *given[form], "--fix", "st=0.1", "--method", "map", "--out", "out"])
    assert ending.value.code == 0
    estimates = pd.read_csv("out/estimates.csv").set_index("parameter")["estimate"]
    if form == "number":
        assert {"v_C(stage)[1]", "v_C(stage)[2]"} < {*estimates.index}
    else:
        assert estimates["theta"] == pytest.approx(0.3, abs=0.2)
