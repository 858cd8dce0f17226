"""What a `DynamicModel` makes of its arguments, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
from designs import crossed, experiment, working
from families.dynamic.formulas_in_time import function_of
from families.dynamic.forward_equation import densities

import nigdm_pymc as nigdm
from nigdm_pymc.inference.log_likelihood import Likelihood

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
PRIORS = {"k": "Normal(0, 5)", "a0": "LogNormal(0.7, 0.5)", "tau": "LogNormal(0, 1)"}
FALLING = "a0 * exp(-time / tau)"
VALUES = {"v": 0.5, "k": 1.5, "a0": 2.0, "tau": 0.9, "t": 0.2}


def table(count=600):
    rng = np.random.default_rng(1)
    trials = nigdm.simulate(count, v=0.5, a=1.4, t=0.25, random_seed=1)[["rt", "response"]]
    columns = {"side": rng.choice(["left", "right"], count), "level": rng.choice([0, 1, 2], count)}
    return trials.assign(x=rng.normal(size=count), **columns)


def model(trials=None, define=None, **given):
    texts = " ".join(map(str, [*given.values(), *(define or {}).values()]))
    priors = {name: prior for name, prior in PRIORS.items() if name in texts}
    defined = dict.fromkeys(priors, "1") | (define or {})
    trials = table() if trials is None else trials
    return nigdm.DynamicModel(
        trials, define=defined, priors=priors, **{"st": 0, "lapse": 0} | given
    )


def log_likelihood(of):
    return of.log_likelihood({name: VALUES[name] for name in of.coefficients.labels})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"t": "time"}, "formula of t, 'time', cannot depend on time.*only v, a"),
        ({"leak": "time + (1|side)"}, "formula of leak.*cannot depend on time"),
        ({"z": "w", "define": {"w": "expit(k * time)"}}, "formula of z.*cannot depend on time"),
        ({"omission": "time"}, "formula of omission.*cannot depend on time"),
        ({"v": "k * (time > 0.3)"}, "step in time.*expit.*PiecewiseModel"),
        ({"a": "where(time < 1, a0, 1)"}, "formula of a.*step in time"),
        ({"v": "k * sign(time - 1)"}, "step in time"),
        ({"v": "k * (time % 0.2)"}, "step in time"),
        ({"v": "k * (time > tau)"}, "step in time"),
        ({"a": "2 * time"}, "a = '2 \\* time' is 0.*above 0"),
        ({"a": "time - 1"}, "is -1.*above 0"),
        ({"a": "a0 * time"}, "is 0.*above 0"),
        ({"v": "k / time"}, "is inf at time 0.*finite number"),
        ({"v": "k", "define": {"time": "1"}}, "define cannot have time"),
        ({"v": "time + (1|side)"}, "names a defined parameter, time"),
        ({"leak": "1", "sv": "1"}, "both leak and sv"),
        ({"leak": 2, "sv": 0.5}, "both leak and sv"),
        ({"v": "x", "leak": "1"}, "600 combinations.*limit is 500.*With leak.*qcut"),
        ({"v": "k * x * time"}, "formulas of v give 600.*PiecewiseModel"),
        ({"a": "a0 * exp(x - time)"}, "formulas of a give 600"),
        ({"a": "a0 * exp(-t / tau)"}, "names t. For the time within a decision, write time"),
        ({"a": "b0 * exp(-time)"}, "b0 is neither.*add it to define="),
        ({"resolution": 4}, "resolution must be a whole number from 1 to 3"),
        ({"v": " + ".join(f"(k + {n}) * time" for n in range(13))}, "limit is 12"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_reason(given, message):
    with pytest.raises(nigdm.InputError, match=message):
        model(**given)


@pytest.mark.parametrize("column", ["time", "Time"])
def test_a_column_named_time_is_never_taken_for_the_time_or_the_reverse(column):
    trials = table().assign(**{column: 1.0 * table()["level"]})
    for given in ({"a": FALLING}, {"v": "time"}, {"v": f"`{column}`"}):
        with pytest.raises(nigdm.InputError, match=f"column '{column}'.*Rename"):
            model(trials, **given)
    assert "leak" in model(trials, leak="1").coefficients.labels


def test_other_models_say_where_time_belongs():
    with pytest.raises(nigdm.InputError, match="use DynamicModel"):
        nigdm.Model(table(), a=FALLING, define={"a0": "1", "tau": "1"})


def test_an_lme4_formula_in_time_gets_a_notice():
    with pytest.warns(nigdm.Notice, match="nothing to estimate"):
        model(v="level * time")


def test_without_time_or_leak_it_is_the_plain_model():
    given = {"v": "x", "a": "side", "z": 0.45, "sv": 0.7, "st": 0.1, "deadline": 1.0}
    ours, plain = nigdm.DynamicModel(table(), **given), nigdm.Model(table(), sn=0, **given)
    point = np.array([0.5, 0.3, 0.3, 0.1, 0.2, 0.02, 0.02])
    assert ours.coefficients.labels == plain.coefficients.labels
    for found, expected in zip(
        Likelihood(ours.spec)(point), Likelihood(plain.spec)(point), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize("leak", [0, 1.5])
def test_each_trial_has_the_density_of_its_own_formulas_and_stimulus(leak):
    v = "0.3 * level + where(level > 0, k / level * exp(-time / 0.3), time)"
    found = model(v=v, a=FALLING, z=0.4, leak=leak, stimulus=("side", "right"))
    trials = found.trials.assign(found=log_likelihood(found)).query("0.25 < rt < 1.5")
    for (level, side), rows in trials.sort_values("rt").groupby(["level", "side"]):
        own = f"{0.3 * level} + " + (f"k / {level} * exp(-time / 0.3)" if level else "time")
        drift = function_of(own if side == "right" else f"-({own})", VALUES)
        times = rows["rt"].to_numpy() - VALUES["t"]
        upper, lower = densities(
            times, v=drift, a=function_of(FALLING, VALUES), z=0.4, leak=leak, points=60
        )
        expected = np.log(np.where(rows["response"] == 1, upper, lower))
        np.testing.assert_allclose(rows["found"], expected, atol=2e-3)


def test_a_continuous_predictor_that_is_added_needs_no_solutions_even_with_cut_offs():
    """The chances of being kept are then interpolated between a few drifts."""
    given = {"v": "k * x + exp(-time)", "a": FALLING, "rt_range": (0.3, 1.2), "omission": 0}
    whole = model(table(3000), **given)
    part = model(whole.trials.iloc[:5], **given)
    np.testing.assert_allclose(log_likelihood(whole)[:5], log_likelihood(part), atol=1e-4)


def test_a_defined_parameter_may_name_time():
    apart = model(a="a0 * left", define={"left": "exp(-time / tau)"})
    np.testing.assert_array_equal(log_likelihood(apart), log_likelihood(model(a=FALLING)))


def test_a_parameter_may_be_named_phi():
    priors = {"Phi": "Normal(0, 1)"}
    assert "Phi" in nigdm.Model(experiment(), v="2 * Phi", define={"Phi": "1"}, priors=priors).names


def learner(**given):
    design = nigdm.bandit_design([0.8, 0.2], trials=30, blocks=20, random_seed=1)
    columns = {"options": ["upper", "lower"], "rewards": [x for x in design if "reward" in x]}
    update = {"Q": given.pop("update", "Q + 0.3 * seen * (reward - Q)")}
    rule = nigdm.Learning(start={"Q": 0.5}, update=update, trial="trial", block="block", **columns)
    return model(design, learning=rule, **given)


def test_what_is_learnt_may_be_added_to_the_drift():
    plan = learner(v="k * (Q_upper - Q_lower)", a="a0 * (1 - 0.3 * time)")
    values = {name: VALUES[name] for name in plan.coefficients.labels}
    ours = plan.update(trials=plan.simulate(values, random_seed=1))
    given = {
        "define": {"k": "1"},
        "priors": {"k": PRIORS["k"]},
        "learning": ours.spec.learner.written,
    }
    fixed = {"a": 2.0, "collapse": 0.3, "sv": 0, "sn": 0, "lapse": 0}
    plain = nigdm.Model(ours.trials, v="k * (Q_upper - Q_lower)", **given, **fixed)
    np.testing.assert_allclose(log_likelihood(ours), log_likelihood(plain), atol=1e-4)


def test_learning_that_needs_too_many_solutions_or_names_time_is_refused():
    with pytest.raises(nigdm.InputError, match="what is learnt elsewhere"):
        learner(v="k * (Q_upper - Q_lower) * time")
    with pytest.raises(nigdm.InputError, match="learning rule cannot depend on time"):
        learner(v="k * (Q_upper - Q_lower)", update="Q + 0.1 * time * (reward - Q)")


def test_log_likelihood_refines_a_sharp_formula_or_says_that_it_cannot():
    v = "2 - 4 * expit((time - 0.4) / {})"
    times = np.linspace(0.3, 0.7, 30)
    trials = pd.DataFrame({"rt": times + VALUES["t"], "response": 1})
    sharp = model(trials, v=v.format(0.015), a=2)
    expected = np.log(densities(times, v=function_of(v.format(0.015)), a=function_of(2))[0])
    np.testing.assert_allclose(log_likelihood(sharp), expected, atol=1e-3)
    coarse = Likelihood(sharp.spec, pointwise=True)
    coarse(working(sharp, {"t": VALUES["t"]}))
    assert np.abs(coarse.each_trial() - expected).max() > 5e-3
    with pytest.warns(nigdm.Notice, match="too sharp"):
        log_likelihood(model(trials, v=v.format(1e-5), a=2))


def test_a_design_is_simulated_from_the_default_prior_of_leak():
    drawn = nigdm.DynamicModel(crossed(20, block=[1]), leak="1", lapse_max=3).predict(
        draws=30, random_seed=1
    )
    assert drawn["rt"].between(0, 205).all()


def test_decisions_that_never_end_get_a_notice():
    with pytest.warns(nigdm.Notice, match="had not ended after 200 s"):
        model(table(20), a="a0 * exp(time)").simulate({"a0": 2, "v": 0, "t": 0.2}, random_seed=1)
