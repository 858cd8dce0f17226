"""The compiled likelihood against learners that are written out trial by trial."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from families.diffusion.routes import INTERPRETED
from families.learning.tasks import (
    FREE,
    LEARNERS,
    OMISSION,
    PAID,
    UNITS,
    VALUES,
    all_free,
    decision_inputs,
    learner_of,
    task,
    working,
)
from pymc.model.transform.conditioning import remove_value_transforms
from scipy.special import expit, logit

import nigdm_pymc as nigdm
from nigdm_pymc.families.diffusion.process import NIGDM, TWO_OPTION
from nigdm_pymc.inference.log_likelihood import Likelihood
from nigdm_pymc.likelihood.block import DENSITY, SURVIVAL
from nigdm_pymc.likelihood.pointwise import evaluate
from nigdm_pymc.pymc_backend.variables import initial_values
from nigdm_pymc.results import trial_log_likelihoods as pointwise

CASES = {
    "both": {},
    "chosen, of two columns": {"feedback": "chosen"},
    "chosen, in one column": {"rewards": "reward"},
    "deadline": {"deadline": 1.2},
    "rt_range": {"rt_range": (0.5, 1.4), "feedback": "chosen"},
}
SHARES = {"nig": "forgetting", "delta": "learning_rate"}


def expected(model, learner, values):
    """Each fitted trial's log-likelihood. Two options take the fine rule, not the model's own."""
    trials, (low, high) = model.trials, model.task.rt_range or (0, np.inf)
    learnt = decision_inputs(task(), learner, values, model.family.record()["feedback"])
    p = {k: np.broadcast_to(x, len(task()))[trials.index] for k, x in (values | learnt).items()}
    process = TWO_OPTION if learner == "nig" else NIGDM

    def log_p(rt, response, side):
        return evaluate(process, p | {"rt": rt, "response": response, "lapse_max": 4}, side=side)[0]

    def later(time):
        return sum(np.exp(log_p(time, response, SURVIVAL)) for response in (1, -1))

    result = log_p(trials["rt"], trials["response"], DENSITY)
    if "omission" not in model.fixed:
        end = model.task.deadline or min(high, task()["rt"].max())
        none_by_end, kept = (OMISSION + (1 - OMISSION) * later(time) for time in (end, low))
        result = np.where(
            trials["response"] == 0, np.log(none_by_end), result + np.log1p(-OMISSION)
        )
        return result - np.log(kept) if low else result
    if model.task.deadline:
        result = np.where(trials["response"] == 0, np.log(later(model.task.deadline)), result)
    return result - np.log(later(low) - later(high)) if low else result


def check(model, learner, point, values):
    likelihood = Likelihood(model.spec, pointwise=True)
    total, gradient = likelihood(point)
    each = likelihood.each_trial()
    tolerance = 5e-4 if learner == "nig" else 1e-8  # nine nodes against 25
    np.testing.assert_allclose(each, expected(model, learner, values), atol=tolerance)
    assert total == pytest.approx(each.sum())
    steps = 1e-5 * np.eye(len(point))
    numeric = [(likelihood(point + h)[0] - likelihood(point - h)[0]) / 2e-5 for h in steps]
    has_tails = model.task.has_omissions or model.task.rt_range  # whose own error is about 1e-5
    np.testing.assert_allclose(gradient, numeric, rtol=1e-5, atol=0.02 if has_tails else 1e-5)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("learner", LEARNERS)
def test_each_trial_and_the_gradient(learner, case):
    model = all_free(task(), learner, **CASES[case], omission=0)
    assert len(model.trials) == 51 if case == "deadline" else 20 < len(model.trials) <= 48
    check(model, learner, working(model, VALUES[learner]), VALUES[learner])


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("learner", LEARNERS)
def test_so_it_is_with_omission_and_st_as_by_default(learner, case):
    model, values = all_free(task(), learner, **CASES[case], st="1"), VALUES[learner] | {"st": 0.2}
    too_fast = task()["rt"] < CASES[case].get("rt_range", [0])[0]
    assert model.trials.index.equals(task().index[~too_fast])
    check(model, learner, working(model, values), values)


@pytest.mark.parametrize("learner", LEARNERS)
def test_formulas_and_group_effects_reach_the_learning(learner):
    name, trials, effects = SHARES[learner], task(), np.array([0.5, -0.4, 0.1, 0.9])
    model = all_free(trials, learner, **{name: "x + (1|block)"}, deadline=1.2)
    given = {f"{name}_x": 0.7, f"{name}_sd_block": 1.0, f"{name}_block": effects}
    own = expit(logit(VALUES[learner][name]) + 0.7 * trials["x"] + effects[trials["block"] - 1])
    check(model, learner, working(model, VALUES[learner] | given), VALUES[learner] | {name: own})


def test_one_learning_rate_is_two_equal_ones():
    one = all_free(task(), "delta", learning_rate_loss=None, omission=0)
    values = {k: x for k, x in VALUES["delta"].items() if k != "learning_rate_loss"}
    check(one, "delta", working(one, values), values | {"learning_rate_loss": 0.35})


@pytest.mark.parametrize("learner", LEARNERS)
def test_points_and_euros_give_the_same_likelihood(learner):
    points = task()
    euros = points.assign(**{name: 0.02 * points[name] - 3 for name in PAID})
    models = [learner_of(trials, learner, **FREE[learner]) for trials in (points, euros)]
    first, second = (Likelihood(m.spec)(working(m, VALUES[learner])) for m in models)
    np.testing.assert_allclose(np.hstack(first), np.hstack(second), rtol=1e-9)
    first, second = (model.beliefs(VALUES[learner]) for model in models)
    np.testing.assert_allclose(0.02 * first["mean"] - 3, second["mean"])


@pytest.mark.parametrize("learner", LEARNERS)
def test_subjects_and_blocks_learn_apart(learner):
    trials = task()
    split = trials.assign(person=trials["block"] % 2, block=(trials["block"] + 1) // 2)
    nested = all_free(split, learner, subject="person")
    values = VALUES[learner] | {k: 0 for k in nested.coefficients.labels if "person" in k}
    plain = all_free(trials, learner)
    totals = [
        Likelihood(m.spec)(working(m, x))[0]
        for m, x in ((nested, values), (plain, VALUES[learner]))
    ]
    assert totals[0] == pytest.approx(totals[1])


@pytest.mark.parametrize("learner", LEARNERS)
def test_chunks_of_whole_blocks_give_the_same_terms(learner):
    model = all_free(task(), learner)
    point, found = working(model, VALUES[learner]), np.full(51, np.nan)
    chunks = pointwise.chunks(model.spec, 10)
    for rows in chunks:
        likelihood = Likelihood(model.spec, rows, pointwise=True)
        likelihood(point)
        found[rows] = likelihood.each_trial()
    assert len(chunks) > 1
    np.testing.assert_allclose(found, expected(model, learner, VALUES[learner]), atol=5e-4)


@pytest.mark.parametrize("learner", LEARNERS)
def test_an_option_whose_reward_never_varies(learner):
    design = nigdm.bandit_design([1, 0], trials=2000, random_seed=1)
    settings = {"feedback": "chosen", "reward_centre": None, "reward_scale": None}
    values = VALUES[learner] | {SHARES[learner]: 1e-9 if learner == "nig" else 0.9}
    model = all_free(design.head(50), learner, **settings)
    outcomes = model.simulate(values, random_seed=1)[["rt", "response"]]
    model = all_free(
        design.join(outcomes.iloc[np.arange(2000) % 50].reset_index(drop=True)), learner, **settings
    )
    assert np.isfinite(np.hstack(Likelihood(model.spec)(working(model, values)))).all()


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_share_outside_its_range_is_impossible(learner):
    name = SHARES[learner]
    model = all_free(task(), learner, **{name: "x"}, links={name: "identity"})
    totals = [
        Likelihood(model.spec)(working(model, VALUES[learner] | {f"{name}_x": slope}))[0]
        for slope in (0.01, 0.3)
    ]
    assert totals[0] > totals[1] == -np.inf


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize(("learner", "case"), [("nig", "both"), ("delta", "rt_range")])
def test_it_is_the_likelihood_of_the_pymc_model(learner, case):
    name = SHARES[learner]
    model = all_free(task(), learner, **{name: "0 + x"}, **CASES[case])
    values = {k: x for k, x in VALUES[learner].items() if k != name} | {f"{name}_x": 0.4}
    plain = remove_value_transforms(model.pymc_model)
    function = plain.compile_fn(plain.datalogp, inputs=plain.value_vars, mode="FAST_COMPILE")
    point = working(model, values)
    found = function(initial_values(model.coefficients, point))
    assert found == pytest.approx(Likelihood(model.spec)(point)[0], abs=2e-3)


@pytest.mark.parametrize("feedback", ["both", "chosen"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_agents_have_a_score_of_zero(learner, feedback):
    """The mean gradient at the truth is 0 only if agents and likelihood are one process."""
    design = nigdm.bandit_design([54, 45, 36], [3, 9, 5], trials=15, blocks=1500, random_seed=1)
    model = all_free(design, learner, feedback=feedback, deadline=2.0)
    point = working(model, VALUES[learner])
    model = model.with_outcomes(model.simulate(VALUES[learner], random_seed=1))
    parts = np.split(np.arange(len(model.trials)), 25)  # of whole blocks
    scores = np.array([Likelihood(model.spec, rows)(point)[1] for rows in parts])
    assert np.abs(scores.mean(axis=0) / scores.std(axis=0, ddof=1) * 25**0.5).max() < 4


@pytest.mark.usefixtures("uncompiled")
def test_a_tied_parameter_has_a_pymc_model_too():
    model = learner_of(task(), "delta", st=0, **UNITS)  # whose two learning rates are tied
    known = VALUES["delta"] | {"omission": OMISSION}
    values = {name: known[name] for name in model.coefficients.labels}
    graph = model.pymc_model
    logp = pm.logp(graph["trials"], graph.rvs_to_values[graph["trials"]], warn_rvs=False).sum()
    givens = [(graph[name], np.array(value)) for name, value in values.items()]
    found = pytensor.function([], logp, givens=givens, mode=INTERPRETED)()
    assert found == pytest.approx(Likelihood(model.spec)(working(model, values))[0], abs=1e-6)
