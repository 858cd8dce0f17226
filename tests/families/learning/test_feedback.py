"""Answered trials that show no reward, as in a test phase, or only one of two."""

import numpy as np
import pandas as pd
import pytest
from designs import SHALLOW, quick_fit
from families.learning.tasks import (
    LEARNERS,
    OMISSION,
    PAID,
    VALUES,
    all_free,
    decision_inputs,
    learner_of,
    task,
    working,
)
from pymc.model.transform.conditioning import remove_value_transforms

import nigdm_pymc as nigdm
from nigdm_pymc.families.diffusion.process import NIGDM, TWO_OPTION
from nigdm_pymc.inference.log_likelihood import Likelihood
from nigdm_pymc.likelihood.block import SURVIVAL
from nigdm_pymc.likelihood.pointwise import evaluate
from nigdm_pymc.pymc_backend.variables import initial_values

REWARDS = {"both": {}, "chosen": {"feedback": "chosen"}, "one column": {"rewards": "reward"}}


def is_test(trials):
    return trials["trial"].between(11, 16)


def with_gaps():
    """A test phase, with an unanswered trial in it, and a trial that lacks the upper reward."""
    trials = task()
    trials.loc[is_test(trials), list(PAID)] = np.nan
    trials.loc[trials["trial"] == 13, ["rt", "response"]] = np.nan, 0
    trials.loc[trials["trial"] == 5, "reward_upper"] = np.nan
    chosen = trials["reward_upper"].where(trials["response"] == 1, trials["reward_lower"])
    return trials.assign(reward=chosen)


def two_phases(blocks, **given):
    design = nigdm.bandit_design([52, 46, 40], 5, trials=60, blocks=blocks, random_seed=1, **given)
    design.loc[design["trial"] > 30, list(PAID)] = np.nan
    return design


@pytest.mark.parametrize("rewards", REWARDS)
@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("omits", [False, True])
def test_each_trial_and_the_gradient(omits, learner, rewards):
    trials, values = with_gaps(), VALUES[learner]
    model = all_free(trials, learner, **REWARDS[rewards], omission=None if omits else 0)
    likelihood, point = Likelihood(model.spec, pointwise=True), working(model, values)
    gradient = likelihood(point)[1].copy()
    found = pd.Series(likelihood.each_trial(), model.trials.index)

    inputs = values | decision_inputs(trials, learner, values, model.family.record()["feedback"])
    inputs |= {"rt": trials["rt"].fillna(1), "response": trials["response"].replace(0, 1)}
    process, inputs = TWO_OPTION if learner == "nig" else NIGDM, inputs | {"lapse_max": 4}
    logs, answered = evaluate(process, inputs)[0], trials["response"] != 0
    if omits:
        ends = ({"rt": trials["rt"].max(), "response": response} for response in (1, -1))
        later = sum(np.exp(evaluate(process, inputs | end, side=SURVIVAL)[0]) for end in ends)
        none = np.log(OMISSION + (1 - OMISSION) * later)
        logs = np.where(answered, np.log1p(-OMISSION) + logs, none)
    fitted = trials.index[answered | omits]
    tolerance = 5e-4 if learner == "nig" else 1e-8  # nine nodes against 25
    np.testing.assert_allclose(found[fitted], logs[fitted], atol=tolerance)
    steps = 1e-5 * np.eye(len(point))
    numeric = [(likelihood(point + h)[0] - likelihood(point - h)[0]) / 2e-5 for h in steps]
    np.testing.assert_allclose(gradient, numeric, rtol=1e-5, atol=0.02 if omits else 1e-4)


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("learner", LEARNERS)
def test_the_pymc_model_agrees(learner):
    model = all_free(with_gaps(), learner)
    plain = remove_value_transforms(model.pymc_model)
    function = plain.compile_fn(plain.datalogp, inputs=plain.value_vars, mode="FAST_COMPILE")
    point = working(model, VALUES[learner])
    found = function(initial_values(model.coefficients, point))
    assert found == pytest.approx(Likelihood(model.spec)(point)[0], abs=2e-3)


@pytest.mark.parametrize("learner", LEARNERS)
def test_beliefs_stand_still_in_a_test_phase(learner):
    beliefs = all_free(with_gaps(), learner).beliefs(VALUES[learner]).query("block == 1")
    means = beliefs.pivot_table("mean", "trial", "option")
    assert (means.loc[11:17].nunique() == 1).all()
    assert (means.loc[20] != means.loc[17]).any()
    assert beliefs.loc[is_test(beliefs), "reward_seen"].isna().all()


@pytest.mark.parametrize("rewards", REWARDS)
def test_an_agent_gets_no_feedback_where_the_person_got_none(rewards):
    model = all_free(with_gaps(), "delta", **REWARDS[rewards], deadline=20)
    drawn = model.simulate(VALUES["delta"], random_seed=1)
    given = drawn[list(model.family.bandit.rewards)].notna()
    assert not given[is_test(drawn)].any(axis=None)
    assert given[~is_test(drawn) & (drawn["trial"] != 5)].all(axis=None)


def test_an_agent_sees_one_reward_where_the_person_saw_one():
    trials = nigdm.bandit_design([50, 45], 5, trials=40, random_seed=1)
    trials = trials.assign(rt=0.8, response=np.tile([1, -1], 20))
    late, values = trials["trial"] > 10, VALUES["delta"] | {"gain": 0.01}

    hidden = late.to_numpy()[:, None] & (trials[["response"]].to_numpy() != (1, -1))
    partial = trials.assign(**trials[list(PAID)].mask(hidden))
    drawn = all_free(partial, "delta").simulate(values, random_seed=1)[late]
    assert (drawn["response"] != trials["response"][late]).any()
    assert (drawn[list(PAID)].notna() == (drawn[["response"]].to_numpy() == (1, -1))).all(axis=None)

    one_sided = trials.assign(reward_lower=trials["reward_lower"].mask(late))
    drawn = all_free(one_sided, "delta").simulate(values, random_seed=1)
    assert drawn[list(PAID)].isna().equals(one_sided[list(PAID)].isna())


@pytest.mark.parametrize("feedback", ["both", "chosen"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_agents_have_a_score_of_zero(learner, feedback):
    """The mean gradient at the truth is 0 only if agents and likelihood are one process."""
    model = all_free(two_phases(200), learner, feedback=feedback, deadline=2.0)
    point = working(model, VALUES[learner])
    model = model.with_outcomes(model.simulate(VALUES[learner], random_seed=1))
    parts = np.split(np.arange(len(model.trials)), 25)  # of whole blocks
    scores = np.array([Likelihood(model.spec, rows)(point)[1] for rows in parts])
    assert np.abs(scores.mean(axis=0) / scores.std(axis=0, ddof=1) * 25**0.5).max() < 4


def test_the_learning_rate_is_recovered_with_a_test_phase():
    given = {"feedback": "chosen", "mu0": 0, "st": 0, "lapse": 0, "reward_centre": 46}
    truth = {"gain": 1.5, "learning_rate": 0.08, "a": 1.8, "t": 0.3}
    trials = learner_of(two_phases(150), **given).simulate(truth, random_seed=1)
    empty, zeros = (
        learner_of(table, **given).optimize(random_seed=1).estimates.set_index("parameter")
        for table in (trials, trials.fillna(dict.fromkeys(PAID, 0)))
    )
    estimate, se = empty.loc["learning_rate", ["estimate", "se"]]
    assert abs(estimate - 0.08) < 3 * se < 0.04
    assert zeros.loc["learning_rate", "estimate"] < 0.04


def test_a_saved_fit_keeps_its_test_phase(tmp_path):
    model = all_free(with_gaps(), "nig", rewards="reward")
    fit = quick_fit(model, draws=10, tune=20, chains=1, **SHALLOW)
    fit.save(tmp_path / "fit.nc")
    loaded = nigdm.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.model.beliefs(loaded), model.beliefs(fit))
    drawn = nigdm.whole_runs(loaded).predict(draws=2, random_seed=1)
    assert drawn.loc[is_test(drawn), "reward"].isna().all()
