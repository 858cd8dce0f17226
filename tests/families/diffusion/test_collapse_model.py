"""`collapse` as a parameter of a model."""

import functools

import numpy as np
import pytest
from designs import SHALLOW, crossed, experiment, model_of, quick_fit, quiet
from families.learning.tasks import UNITS, VALUES, all_free
from helpers import ROOT, study_module

import nigdm_pymc as nigdm
from nigdm_pymc.studies.sizes import resized

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


@functools.cache
def fits(collapse):
    """Of the generating model, and of its rival. Both estimate sv."""
    shared = {"collapse": "1 + (0|id)", "sn": 0, "st": 0, "lapse_max": 4}
    plan = model_of(crossed(400, id=range(4)), subject="id", **shared)
    truth = study_module("collapse").GROUP | {"collapse": collapse}
    model = plan.update(trials=plan.simulate(truth, random_seed=101))
    return [quick_fit(x) for x in (model, model.update(collapse=0))[:: 1 if collapse else -1]]


def test_it_is_recovered_beside_sv():
    table = fits(0.4)[0].summary().loc[["collapse", "sv"]]
    assert (table["lower"] < [0.4, 0.8]).all()
    assert (table["upper"] > [0.4, 0.8]).all()
    assert table["sd"]["collapse"] < 0.05


@pytest.mark.parametrize("collapse", [0.4, 0.0])
def test_loo_picks_the_generating_model(collapse):
    with quiet():
        table = nigdm.compare(dict(zip(["true", "rival"], fits(collapse), strict=True)))
    lead = (table["elpd"]["true"] - table["elpd"]["rival"]) / table["dse"].max()
    assert lead > (2 if collapse else -2)


def test_the_prior_has_density_at_zero_so_that_zero_can_be_tested():
    with quiet():
        present, absent = (
            fit.hypothesis("collapse = 0")["bayes_factor"].iloc[0]
            for fit in (fits(0.4)[0], fits(0.0)[1])
        )
    assert present < 0.1
    assert absent > 10


def test_without_guesses_the_boundaries_outlast_the_slowest_trial():
    trials = experiment()
    trials.loc[0, "rt"] = 9.0
    # Without lapse_max, so slow a trial is taken for a pause.
    draws = quick_fit(model_of(trials, collapse="1", lapse=0, sv=0, sn=0, lapse_max=9)).draws()
    assert (draws["collapse"] * (9.0 - draws["t"]) < 1).all()


def test_a_fixed_collapse_that_makes_a_trial_impossible_is_named():
    with pytest.raises(nigdm.InputError, match="collapse"):
        quick_fit(model_of(collapse=2, lapse=0, sv=0, sn=0))


def test_it_can_vary_by_condition_and_subject():
    fit = quick_fit(model_of(collapse="cond + (1|subject)"), draws=20, tune=40, **SHALLOW)
    assert (fit.parameters().query("parameter == 'collapse'")["mean"] > 0).sum() == 3


def test_the_optimum_is_near_the_truth():
    values = {"v": 1.0, "a": 2.2, "t": 0.3, "collapse": 0.4}
    trials = nigdm.simulate(3000, **values, random_seed=1)
    model = model_of(trials, collapse="1", sv=0, sn=0, lapse=0)
    table = model.optimize(random_seed=1).estimates
    assert (np.abs(table["estimate"] - list(values.values())) < 3 * table["se"]).all()


@pytest.mark.parametrize("file", ["model_1.nc", "model_2.nc"])
def test_an_older_fit_has_fixed_boundaries_and_can_be_given_moving_ones(file):
    model = nigdm.load(ROOT / "tests/saved" / file).model
    assert model.fixed["collapse"] == 0
    assert "collapse" not in model.update(collapse="1").fixed


def test_sampled_trial_effects_are_refused():
    with pytest.raises(nigdm.InputError, match="collapse"):
        model_of(collapse="1", trial_effects="sampled")


def test_while_it_is_fixed_a_condition_may_have_its_name():
    trials = nigdm.simulate(100, v=1, a=1.5, t=0.3, random_seed=1)
    model = model_of(trials.assign(collapse=["fast", "slow"] * 50), v="collapse")
    table = quick_fit(model, draws=50, tune=30, **SHALLOW).parameters()
    assert "collapse" not in set(table["parameter"])
    assert set(table["collapse"]) == {"fast", "slow"}


def test_the_delta_learner_takes_it_and_the_nig_learner_refuses_it():
    design = nigdm.bandit_design([54, 46], 5, trials=100, blocks=20, random_seed=1)
    fixed = VALUES["delta"] | UNITS
    plan = all_free(design, "delta", **fixed, collapse="1")
    trials = plan.simulate({"collapse": 0.5}, random_seed=1)
    (row,) = plan.update(trials=trials).optimize(random_seed=1).estimates.itertuples()
    assert abs(row.estimate - 0.5) < 3 * row.se < 0.1
    with pytest.raises(nigdm.InputError, match="collapse"):
        all_free(design, "nig", collapse="1")


def test_the_bayes_factor_for_a_weak_collapse_is_that_of_bridge_sampling():
    trials = nigdm.simulate(600, v=1, a=1.8, t=0.3, sv=0.5, collapse=0.1, random_seed=2)
    model = model_of(trials, collapse="1", sn=0)
    free, fixed = (quick_fit(x, draws=2000) for x in (model, model.update(collapse=0)))
    (row,) = free.hypothesis("collapse = 0").itertuples()
    expected = fixed.marginal_likelihood(1).log - free.marginal_likelihood(1).log
    assert not row.bound
    assert np.log(row.bayes_factor) == pytest.approx(expected, abs=0.4)


def test_a_study_can_resize_a_table_of_nothing_but_outcomes():
    model = nigdm.Model(nigdm.simulate(50, v=1, a=1.5, t=0.3, random_seed=1)[["rt", "response"]])
    assert len(resized([model], (80, None))[0].trials) == 80
