"""A model in time, from its fit to its report."""

import functools

import numpy as np
import pymc as pm
import pytest
from designs import crossed, quick_fit, quiet
from helpers import study_module

import nigdm_pymc as nigdm
from nigdm_pymc.inference import refinement
from nigdm_pymc.inference.initialisation import initialise

pytestmark = [
    pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice"),
    pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning"),
    pytest.mark.usefixtures("without_c"),
]
TRUTH = {"k": 8.0, "a0": 2.4, "tau": 1.2, "t": 0.3}
SHORT = {"draws": 30, "tune": 30, "chains": 1, "progressbar": False, "random_seed": 1}


@functools.cache
def falling():
    formulas = study_module("dynamic").EXPONENTIAL
    model = nigdm.DynamicModel(crossed(600, coh=[0.05, 0.3]), **formulas, st=0, lapse=0)
    return quick_fit(model.update(trials=model.simulate(TRUTH, random_seed=1)))


def switching(width):
    v = f"k * (1 - 2 * expit((time - 0.3) / {width}))"
    given = {"define": {"k": "1"}, "priors": {"k": "Normal(0, 5)"}, "a": 2.5, "t": 0.2, "lapse": 0}
    model = nigdm.DynamicModel(crossed(200, block=[1]), v=v, st=0, **given)
    return model.update(trials=model.simulate({"k": 3}, random_seed=1))


def test_an_exponential_boundary_is_recovered_on_the_first_grid():
    table = falling().summary().loc[list(TRUTH)]
    assert (np.abs(table["mean"] - list(TRUTH.values())) < 3 * table["sd"]).all()
    assert (table["sd"] < 0.15 * table["mean"]).all()
    assert falling().spec.family.resolution == 1


@pytest.mark.parametrize("name", ["leak", "spotlight"])
def test_one_subject_is_recovered(name):
    factors, formulas, _ = study_module("dynamic").MODELS[name]
    truth = {"k": 8, "a": 2.2, "leak": 1.5} if name == "leak" else {"p": 3.5, "a": 1.2, "tau": 0.06}
    if name == "spotlight":
        define = formulas["define"] | {"p": "1", "tau": "1", "width": 1.8}
        priors = {x: formulas["priors"][x] for x in ("p", "tau")}
        formulas = {"v": formulas["v"], "define": define, "priors": priors}
    else:
        formulas = formulas | {"leak": "1"}
    model = nigdm.DynamicModel(crossed(1000, **factors), **formulas, t=0.3, st=0, lapse=0)
    best = model.update(trials=model.simulate(truth, random_seed=1)).optimize(random_seed=1)
    table = best.estimates.set_index("parameter").loc[list(truth)]
    assert best.converged
    assert (np.abs(table["estimate"] - list(truth.values())) < 3 * table["se"]).all()
    assert (table["se"] < 0.4 * table["estimate"]).all()


def test_loo_and_the_evidence_prefer_it_to_a_leak():
    rival = quick_fit(falling().model.update(a="1", leak="1"))
    fits = {"falling": falling(), "leak": rival}
    table = nigdm.compare(fits)
    assert table.index[0] == "falling"
    assert nigdm.compare(fits, method="evidence").index[0] == "falling"


def test_the_time_course_is_the_formula_at_each_draw():
    draws = falling().draws()
    table = nigdm.time_course(falling(), times=[0, 0.5])
    a = table.query("parameter == 'a' and time == 0.5").iloc[0]
    expected = draws["a0"] * np.exp(-0.5 / draws["tau"])
    assert [a["mean"], a["lower"]] == pytest.approx([expected.mean(), expected.quantile(0.025)])
    v = table.query("parameter == 'v'")
    np.testing.assert_allclose(v["mean"], draws["k"].mean() * np.array([0.05, 0.05, 0.3, 0.3]))
    assert list(nigdm.time_course(falling(), at={"coh": [1]}, times=0)["coh"].dropna()) == [1]
    with pytest.warns(nigdm.Notice, match="v is at the mean of coh"):
        nigdm.time_course(falling(), by=[])
    with pytest.raises(nigdm.InputError, match="times must be"):
        nigdm.time_course(falling(), times=[-1])


def test_results_give_no_single_value_for_what_changes_in_time():
    assert "a" not in {*falling().parameters()["parameter"]}
    with pytest.raises(nigdm.InputError, match=r"within each decision.*a0, tau.*time_course"):
        nigdm.plot_effect(falling(), "a")


def test_the_report_draws_the_boundaries_and_the_drift(tmp_path):
    boundaries, drift = nigdm.plot_time_course(falling()).axes
    assert (len(boundaries.collections), len(drift.collections)) == (2, 2)
    with quiet():
        nigdm.write_report(falling(), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Within a decision" in page
    assert "boundaries that change in time" in page
    assert "could not be made" not in page


def test_a_boundary_with_a_corner_has_an_optimum_with_standard_errors():
    model = falling().model.update(a="maximum(a0 - tau * time, 1)")
    assert model.update(trials=model.trials[::4]).optimize(random_seed=1).converged


def test_a_curved_ridge_is_not_taken_for_a_second_mode():
    """The spotlight's width and tau trade off, and the searches end at different places on it."""
    assert not initialise(study_module("dynamic").model_of("spotlight", 101).spec).second_mode


def test_a_report_averages_conditions_that_are_too_many_to_draw():
    given = {"v": "C(item)", "a": "2 * exp(-time)", "t": 0.3, "st": 0, "lapse": 0}
    model = nigdm.DynamicModel(crossed(4, item=range(25)), **given)
    fit = model.update(trials=model.simulate(random_seed=1)).fit(**SHORT)
    with pytest.raises(nigdm.InputError, match="25 curves"):
        nigdm.plot_time_course(fit)
    assert "v is averaged over item" in fit.model.figures(fit)[0].draw().get_supxlabel()


def test_recover_takes_it():
    settings = SHORT | {"chains": 2, "draws": 60, "tune": 100}
    study = nigdm.recover(falling().model, replicates=2, values=TRUTH, trials=300, **settings)
    assert {*TRUTH} <= {*study.summary()["parameter"]}


@pytest.mark.usefixtures("uncompiled")
def test_pymc_draws_its_trials():
    graph = pm.do(falling().model.pymc_model, TRUTH)
    rt = pm.draw(graph["trials"], random_seed=1)[:, 0]
    assert rt.mean() == pytest.approx(falling().model.trials["rt"].mean(), abs=0.03)


def test_a_sharp_formula_gets_a_finer_grid_which_a_saved_fit_keeps(tmp_path):
    with pytest.warns(nigdm.Notice, match="too sharp.*finer grid"):
        fit = switching(0.012).fit(**SHORT)
    assert fit.spec.family.resolution > 1
    assert "too sharp" not in str(fit.diagnose())
    fit.save(tmp_path / "fit.nc")
    assert nigdm.load(tmp_path / "fit.nc").spec.family == fit.spec.family


def test_a_fit_is_repeated_if_only_its_draws_show_the_error(monkeypatch):
    monkeypatch.setattr(
        "nigdm_pymc.inference.sampling.accuracy_at", lambda *_: refinement.Accuracy()
    )
    with pytest.warns(nigdm.Notice, match="repeated on the finer grid"):
        assert switching(0.012).fit(**SHORT).spec.family.resolution > 1


def test_a_formula_too_sharp_for_any_grid_fails_the_verdict(tmp_path):
    model = switching(1e-6).update(v="k * (1 - 4 * expit((time - 0.3) / 1e-6))")
    model.fit(**SHORT).save(tmp_path / "fit.nc")
    problems = nigdm.load(tmp_path / "fit.nc").diagnose().problems
    assert any("too sharp" in x.cause and "PiecewiseModel" in x.remedy for x in problems)
    with pytest.warns(nigdm.Notice, match="too sharp"):
        model.optimize(random_seed=1)
