import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from designs import SHALLOW, quick_fit, quiet
from families.learning.tasks import LEARNERS, UNITS, VALUES, all_free, learner_of, task, working

import nigdm_pymc as nigdm
from nigdm_pymc.inference.log_likelihood import Likelihood
from nigdm_pymc.report.learning_plots import plot_beliefs, plot_learning_curves

TRUTH = {
    "nig": {"rate": 3.0, "forgetting": 0.3, "a": 4.0, "t": 0.3},
    "delta": {"gain": 1.2, "learning_rate": 0.5, "a": 1.8, "t": 0.3},
}
FIXED = {"nig": {"kappa0": 0.3, "sigma0": 0.7, "alpha0": 3}, "delta": {}}


def model_for(trials, learner):
    return learner_of(trials, learner, feedback="chosen", mu0=0, st=0, lapse=0, **FIXED[learner])


@functools.cache
def fitted(source, learner):
    design = nigdm.bandit_design([55, 45], 5, trials=40, blocks=12, reversals=[20], random_seed=1)
    trials = model_for(design, source).simulate(TRUTH[source], random_seed=2)
    return quick_fit(model_for(trials, learner), draws=100, tune=100)


@pytest.mark.parametrize("source", LEARNERS)
def test_a_learner_is_recovered_and_picked(source):
    fits = {learner: fitted(source, learner) for learner in LEARNERS}
    summary = fits[source].summary().assign(truth=pd.Series(TRUTH[source]))
    assert (abs(summary["mean"] - summary["truth"]) < 3 * summary["sd"]).all()
    # On the log scale, under half as wide as the narrowest prior, which is a's
    assert (np.log(summary["upper"] / summary["lower"]) < 1.96 * 0.6).all()
    with quiet():
        table = nigdm.compare(fits)
    assert table.index[0] == source
    assert -table["elpd_diff"].iloc[1] > 2 * table["dse"].iloc[1]


def test_each_subject_is_optimised_alone_with_their_own_unanswered_trials():
    design = nigdm.bandit_design([55, 45], 5, trials=60, blocks=2, subjects=2, random_seed=1)
    shared = {"mu0": 0, "lapse": 0, "st": 0, **UNITS}
    agents = learner_of(design, subject="subject", **shared)
    spreads = {f"{name}_sd_subject": 0.2 for name in TRUTH["delta"]}
    trials = agents.simulate(TRUTH["delta"] | spreads, random_seed=2)
    trials.loc[[3, 125, 130], ["rt", "response"]] = np.nan, 0
    both = learner_of(trials, subject="subject", **shared).optimize(by="subject", random_seed=1)
    alone = learner_of(trials.query("subject == 2"), **shared).optimize(random_seed=1)
    second = both.estimates.query("subject == 2")
    np.testing.assert_allclose(second["estimate"], alone.estimates["estimate"], atol=1e-4)


def test_the_mode_lies_within_the_posterior():
    fit = fitted("delta", "delta")
    mode = fit.model.optimize(random_seed=1).estimates.set_index("parameter")["estimate"]
    summary = fit.summary()
    assert (abs(mode - summary["mean"]) < summary["sd"]).all()


def test_both_kinds_of_check_pass_the_right_model_and_catch_a_wrong_one():
    fit = fitted("delta", "delta")
    trials = fit.model.trials
    slow = nigdm.Fit(fit.model.with_outcomes(trials.assign(rt=trials["rt"] + 0.2)), fit.idata)
    for kind in (lambda x: x, nigdm.whole_runs):
        assert not nigdm.check_predictions(kind(fit), draws=40)["misfit"].any()
        assert nigdm.check_predictions(kind(slow), draws=40)["misfit"].any()
    assert not fit.spec.whole_runs
    with pytest.raises(nigdm.InputError, match="needs the fit of a model that learns"):
        nigdm.whole_runs(fit.model)


@pytest.mark.parametrize("learner", LEARNERS)
def test_the_nig_form_is_refused_with_its_reason(learner):
    with pytest.raises(nigdm.InputError, match="form cannot be 'nig'"):
        fitted(learner, learner).parameters(form="nig")


def test_a_new_design_is_played_by_agents():
    design = nigdm.bandit_design([40, 60], 1, trials=30, blocks=5, random_seed=1)
    drawn = fitted("delta", "delta").predict(design, draws=4, random_seed=1)
    assert len(drawn) == 600
    assert (drawn.query("trial > 10")["response"] == -1).mean() > 0.9


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_saved_fit_keeps_the_trials_that_only_teach(learner, tmp_path):
    cut = (0.5, 1.4) if learner == "delta" else None  # which takes long with two beliefs
    model = all_free(task(), learner, rt_range=cut, feedback="chosen")
    fit = quick_fit(model, draws=10, tune=20, chains=1, **SHALLOW)
    nigdm.whole_runs(fit).save(tmp_path / "agent.nc")
    fit.save(tmp_path / "fit.nc")
    loaded, point = nigdm.load(tmp_path), working(model, VALUES[learner])
    assert str(loaded.model) == str(model)
    for twin in (loaded.model, pickle.loads(pickle.dumps(model))):
        assert Likelihood(twin.spec)(point)[0] == pytest.approx(Likelihood(model.spec)(point)[0])
    pd.testing.assert_frame_equal(loaded.model.beliefs(loaded), model.beliefs(fit))
    for pair in ((loaded, fit), (nigdm.load(tmp_path / "agent.nc"), nigdm.whole_runs(fit))):
        pd.testing.assert_frame_equal(*(x.predict(draws=2, random_seed=1) for x in pair))


def test_the_report_describes_the_learner(tmp_path):
    fit = fitted("nig", "nig")
    nigdm.write_report(fit, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<li>the nig learner sees the chosen reward, in 12 sequences</li>" in page
    assert f"{fit.summary().loc['forgetting', 'mean']:.3f}" in page
    assert "could not be made" not in page


def test_learning_curves_show_the_data_inside_their_bands():
    fit = fitted("delta", "delta")
    trials = fit.model.trials
    stages = trials.assign(upper=trials["response"] == 1).groupby((trials["trial"] - 1) // 5)
    for source, kind in ((fit, "one step ahead"), (nigdm.whole_runs(fit), "whole runs")):
        figure = plot_learning_curves(source, bins=8, draws=40)
        assert kind in figure.legends[0].get_texts()[1].get_text()
        for axes, column, gap in zip(figure.axes, ("upper", "rt"), (0.2, 0.25), strict=True):
            predicted, observed = axes.lines
            np.testing.assert_allclose(observed.get_xydata(), stages[["trial", column]].mean())
            np.testing.assert_allclose(predicted.get_ydata(), observed.get_ydata(), atol=gap)


def test_options_that_change_sides_are_counted_by_what_they_paid():
    left = np.arange(40) % 3 == 0
    trials = pd.DataFrame({"trial": range(40), "block": 1, "rt": 1.0, "response": 2 * left - 1})
    trials["upper"], trials["lower"] = np.where(left, "good", "bad"), np.where(left, "bad", "good")
    model = learner_of(trials.assign(reward_upper=1 * left, reward_lower=1 - left))
    choices = plot_learning_curves(model, bins=4, draws=40).axes[0]
    assert choices.get_ylabel() == "share of the better option"
    assert choices.lines[1].get_ydata().tolist() == [1, 1, 1, 1]


def test_curves_by_condition_and_for_a_design():
    design = nigdm.bandit_design([50, 45, 40], 5, trials=6, blocks=4, random_seed=1)
    figure = plot_learning_curves(learner_of(design), by=["upper", "lower"], draws=40)
    assert [axes.get_title("left") for axes in figure.axes[::2]] == [
        f"upper: {upper}, lower: {lower}" for upper, lower in ((1, 2), (1, 3), (2, 3))
    ]
    with pytest.raises(nigdm.InputError, match="24 panels, and the limit is 12"):
        plot_learning_curves(learner_of(design), by=["block", "trial"])
    with pytest.raises(nigdm.InputError, match="need a LearningModel"):
        plot_learning_curves(nigdm.Model(design, lapse=0))


@pytest.mark.parametrize("learner", LEARNERS)
def test_beliefs_are_drawn_for_each_block_and_option(learner):
    fit = fitted(learner, learner)
    table = fit.model.beliefs(fit)
    with pytest.warns(nigdm.Notice, match="first 6 of 12 blocks"):
        figure = plot_beliefs(table)
    second = figure.axes[1]
    assert (second.get_title("left"), len(second.collections)) == (
        "block: 2",
        2 * (learner == "nig"),
    )
    own = table.query("block == 2 and option == '2'")
    np.testing.assert_allclose(second.lines[2].get_xydata(), own[["trial", "mean"]])
    with pytest.raises(nigdm.InputError, match=r"model\.beliefs"):
        plot_beliefs(fit)
