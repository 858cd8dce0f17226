from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from families.learning.tasks import LEARNERS, PAID, VALUES, all_free, decision_inputs, task
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.learning.stand_ins import stand_ins


def test_a_bandit_pays_what_was_stated():
    design = nigdm.bandit_design(
        [10, 20, 40], [1, 2, 3], trials=60, subjects=20, blocks=2, reversals=[30], random_seed=1
    )
    assert set(design.groupby(["subject", "block", "upper", "lower"]).size()) == {20}
    paid = design.groupby([design["trial"] > 30, "upper"])["reward_upper"]
    np.testing.assert_allclose(paid.mean(), [10, 20, 40, 20], atol=0.35)
    np.testing.assert_allclose(paid.std(), [1, 2, 3, 2], rtol=0.12)
    coins = nigdm.bandit_design([0.8, 0.3], trials=4000, random_seed=1)[list(PAID)]
    assert set(coins.to_numpy().flat) == {0, 1}
    np.testing.assert_allclose(coins.mean(), [0.8, 0.3], atol=0.025)


@pytest.mark.parametrize("learner", LEARNERS)
def test_agents_learn_and_follow_a_reversal(learner):
    design = nigdm.bandit_design([55, 35], 4, trials=60, blocks=100, reversals=[30], random_seed=1)
    model = all_free(design, learner, feedback="chosen")
    trials = model.simulate(VALUES[learner], random_seed=1)
    upper = (trials["response"] == 1).groupby(trials["trial"]).mean()
    assert 0.3 < upper[1] < 0.6
    assert upper.loc[21:31].mean() > 0.75 > 0.3 > upper.loc[51:].mean()
    pd.testing.assert_frame_equal(trials, model.simulate(VALUES[learner], random_seed=1))


def test_a_high_threshold_makes_a_thompson_sampler():
    """After one trial of the same rewards, each belief about a mean is a known Student t."""
    design = nigdm.bandit_design([53, 45], 0, trials=2, blocks=8000, random_seed=1)
    values = VALUES["nig"] | {"mu0": 0, "kappa0": 1, "sigma0": 1, "lapse": 0, "z": 0.5}
    rng, shares = np.random.default_rng(1), {}
    for a in (0.5, 500):
        trials = all_free(design, "nig").simulate(values | {"a": a}, random_seed=rng)
        shares[a] = (trials.query("trial == 2")["response"] == 1).mean()
    first, second = (
        stats.t(9, mu, np.sqrt(beta / (4.5 * 2))).rvs(200_000, random_state=rng)
        for mu, beta in ((0.5, 4.25), (0, 4))
    )
    assert shares[500] == pytest.approx((first > second).mean(), abs=0.016)
    assert shares[0.5] < 0.56


def test_beliefs_are_those_before_each_trial_in_the_units_of_reward():
    trials = task()
    table = all_free(trials, "nig", feedback="chosen").beliefs(VALUES["nig"])
    expected = trials.assign(**decision_inputs(trials, "nig", VALUES["nig"], "chosen")).dropna()
    rows = expected.assign(option=expected["upper"].astype(str)).merge(table)
    variance = 64 * rows["beta_1"] / (rows["alpha_1"] - 1)
    assert len(rows) == 48
    np.testing.assert_allclose(rows["mean"], 45 + 8 * rows["mu_1"])
    np.testing.assert_allclose(rows["spread"] ** 2, variance)
    np.testing.assert_allclose(rows["uncertainty"] ** 2, variance / rows["kappa_1"])
    np.testing.assert_allclose(rows["reward_seen"], rows["reward"].where(rows["response"] == 1))


def test_one_step_ahead_follows_the_person_and_a_whole_run_does_not():
    """This person never tried the upper option, which pays far more."""
    trials = nigdm.bandit_design([70, 45], 0, trials=30, blocks=10).assign(rt=0.8, response=-1)
    fixed = {"mu0": 0, "gain": 2, "learning_rate": 0.5, "learning_rate_loss": None, "z": 0.5}
    model = all_free(trials, "delta", feedback="chosen", **fixed, a=2, sv=0, lapse=0)
    ahead, whole = (
        (one.predict(draws=10, random_seed=1).query("trial > 15")["response"] == 1).mean()
        for one in (model, model.of(replace(model.spec, whole_runs=True)))
    )
    assert ahead == pytest.approx(0.5, abs=0.04)
    assert whole > 0.98


def test_an_agent_is_paid_what_its_own_choice_has_paid():
    trials = nigdm.bandit_design([70, 20], 1, trials=40, blocks=3, random_seed=1)
    trials = trials.assign(rt=0.8, response=np.tile([1, -1], 60))
    trials["reward"] = trials["reward_upper"].where(trials["response"] == 1, trials["reward_lower"])
    model = all_free(trials, "delta", rewards="reward", options=None, deadline=0.9)
    drawn = model.simulate(VALUES["delta"] | {"gain": 0.05}, random_seed=1)
    assert set(drawn["response"]) == {-1, 0, 1}
    np.testing.assert_allclose(drawn["reward"], drawn["response"].map({1: 70, -1: 20}), atol=5)


def test_a_stand_in_comes_from_near_in_time_or_else_from_another_block():
    shown = np.tile([0, 1], 102)
    own = shown + 2 * (np.arange(204) >= 200)  # the last two trials are a block of their own
    recorded = np.column_stack([np.arange(102.0), np.full(102, -1.0)])
    recorded[[50, 100, 101], 0] = np.nan
    fill = stand_ins(recorded.ravel(), own, shown)
    rng = np.random.default_rng(1)
    drawn = np.array([fill(rng)[::2] for _ in range(200)])
    assert set(drawn[:, 50]) == set(range(45, 56)) - {50}
    assert 0 <= drawn[:, 100:].min() < 5 < 95 < drawn[:, 100:].max()
    assert (drawn[:, :50] == np.arange(50)).all()
