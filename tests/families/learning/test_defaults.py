"""The default prior of mu0, and the delta learner's st."""

import numpy as np
import pytest
from designs import quiet
from families.learning.tasks import LEARNERS, PAID, learner_of
from helpers import ROOT

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.draws import prior_scalars

SAVED = ["87477d8/nig_learner.nc", "c486753/delta_learner.nc"]
TRUTH = {"gain": 1.0, "learning_rate": 0.2, "a": 1.4, "t": 0.4}


def coins(blocks=10):
    return nigdm.bandit_design([0.8, 0.4], trials=40, blocks=blocks, random_seed=1)


def in_rewards(model, mu0):
    return model.family.bandit.reward_centre + model.family.bandit.reward_scale * mu0


def prior_of(model):
    return model.coefficients.scalars[model.coefficients.fixed_effects["mu0"][0]].prior


@pytest.mark.parametrize("units", [{}, {"reward_centre": -40, "reward_scale": 1}], ids=str)
@pytest.mark.parametrize("mu0", ["1", "0 + C(block)", "1 + (1|block)"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_the_prior_of_mu0_spans_the_rewards(learner, mu0, units):
    model = learner_of(coins(3), learner, mu0=mu0, **units)
    c = model.coefficients
    drawn = in_rewards(
        model, prior_scalars(c, 500, np.random.default_rng(1))[:, c.fixed_effects["mu0"]]
    )
    assert 0 < drawn.min() < 0.05 < 0.95 < drawn.max() < 1


def test_people_who_repeat_their_choices_do_not_take_mu0_below_the_worst_reward():
    given = {"feedback": "chosen", "st": 0, "lapse": 0}
    trials = learner_of(coins(30), **given).simulate(TRUTH | {"mu0": -2.5}, random_seed=1)

    def mu0_with(**more):
        model = learner_of(trials, **given, **more)
        table = model.optimize(random_seed=1).estimates.set_index("parameter")
        return in_rewards(model, table.loc["mu0", "estimate"])

    assert mu0_with() == pytest.approx(0, abs=1e-3)
    assert mu0_with(priors={"mu0": "Normal(0, 1)"}) < -0.2


def test_an_effect_that_takes_mu0_beyond_the_rewards_is_named_with_a_remedy():
    given = {"feedback": "chosen", "st": 0, "lapse": 0, "mu0": "late"}
    design = coins(30).assign(late=lambda x: np.where(x["block"] > 15, "yes", "no"))
    values = TRUTH | {"mu0_Intercept": 0, "mu0_late[yes]": -3}
    model = learner_of(learner_of(design, **given).simulate(values, random_seed=1), **given)
    with pytest.warns(nigdm.Notice, match="mu0 from -.*lie from 0 to 1"):
        model.optimize(random_seed=1)
    with quiet():
        bounded = model.update(mu0="0 + late")
        estimates = bounded.optimize(random_seed=1).estimates["estimate"]
    assert bounded.spec.advice(estimates.to_numpy()).caution == ""


def test_a_new_table_gives_a_new_range():
    design = coins()
    with quiet():
        model = learner_of(design, reward_centre=0, reward_scale=1)
        wider = model.update(trials=design.assign(**5 * design[list(PAID)]))
    assert [prior_of(x).arguments[2:] for x in (model, wider)] == [(0, 1), (0, 5)]


@pytest.mark.parametrize("name", SAVED)
def test_a_released_fit_keeps_its_prior_and_has_no_st(name):
    with quiet():
        model = nigdm.load(ROOT / "tests/saved" / name).model
        again = model.update(trials=model.trials)
        models = [model, model.update(z="1"), again, again.update(z="1")]
    assert {str(prior_of(x)) for x in models} == {"Normal(0, 1)"}
    assert {x.fixed.get("st", 0) for x in models} == {0}


def test_the_delta_learner_is_not_misled_by_a_varying_non_decision_time():
    given = {"mu0": 0, "lapse": 0}
    trials = learner_of(coins(30), st=0, **given).simulate(TRUTH, random_seed=1)
    trials["rt"] += np.random.default_rng(2).uniform(-0.1, 0.1, len(trials))

    def errors(**more):
        found = learner_of(trials, **given, **more).optimize(random_seed=1).estimates
        found = found.set_index("parameter").loc[list(TRUTH)]
        return (found["estimate"] - list(TRUTH.values())).abs() / found["se"]

    assert errors().max() < 3 < errors(st=0)[["a", "t"]].min()
