"""Agents, fits and results of written rules, with a case of each study in validation/rules.py."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from designs import SHALLOW, crossed, quick_fit, quiet, working
from learning.plain_rules import DELTA, columns, quiet_model, task

import nigdm_pymc as nigdm
from nigdm_pymc.inference.log_likelihood import Likelihood

TWO = {"rewards": ("reward_upper", "reward_lower"), "feedback": "chosen"}
FOUR = {"rewards": [f"reward_{k}" for k in range(1, 5)], "feedback": "chosen"}
COUNTERFACTUAL = "Q + speed * shown * (where(chosen, received, 1 - received) - Q)"
NIG = {
    "mu": "mu + seen * (reward - mu) / (kappa + 1)",
    "kappa": "kappa + seen",
    "alpha": "alpha + seen / 2",
    "beta": "beta + seen * kappa * (reward - mu)**2 / (2 * (kappa + 1))",
}


def built(kind, table, start, update, rule, truth, **formulas):
    learning = nigdm.Learning(start=start, update=update, trial="trial", block="block", **rule)
    given = {"st": 0, "lapse": 0.01, "lapse_max": 5, "t": 0.3, "a": 1.6, "sv": 0, "sn": 0}
    given["define"] = dict.fromkeys(truth, "1") | formulas.pop("define", {})
    given["priors"] = {
        name: "Beta(2, 2)" if x < 1 else "LogNormal(0.5, 1)" for name, x in truth.items()
    }
    with quiet():
        return kind(table, learning=learning, **given | formulas), truth


def reversing(means=(0.75, 0.25), **given):
    return nigdm.bandit_design(means, trials=40, blocks=50, reversals=[20], random_seed=1, **given)


def coins(update=DELTA):
    truth = {"w": 2.5, "speed": 0.3}
    formula = "w * (Q_upper - Q_lower)"
    return built(nigdm.Model, reversing(), {"Q": 0.5}, {"Q": update}, TWO, truth, v=formula)


def race():
    table, truth = reversing([0.8, 0.5, 0.3, 0.2], responses=4), {"w": 2.5, "speed": 0.3}
    formula = "1.2 + w * (Q - Q_others)"
    return built(nigdm.RaceModel, table, {"Q": 0.5}, {"Q": DELTA}, FOUR, truth, v=formula)


def rates():
    update = {
        "Q": "Q + seen * where(reward > Q, gain, loss) * (reward - Q)",
        "H": "H + 0.5 * shown * (chosen - H)",
    }
    truth = {"gain": 0.5, "loss": 0.2, "habit": 0.5}
    formula = "3 * (Q_upper - Q_lower) + habit * (H_upper - H_lower)"
    return built(nigdm.Model, reversing(), {"Q": 0.5, "H": 0}, update, TWO, truth, v=formula)


def kalman():
    update = {"M": "M + seen * S / (S + 1) * (reward - M)", "S": "S / (1 + seen * S) + drifting"}
    table, truth = reversing([0.6, -0.6], sd=1), {"w": 1.2, "drifting": 0.15}
    return built(
        nigdm.Model, table, {"M": 0, "S": 2}, update, TWO, truth, v="w * (M_upper - M_lower)"
    )


def memory():
    table = crossed(1, block=range(4), trial=range(250))
    table["side"] = np.random.default_rng(1).choice(["left", "right"], len(table))
    formulas = {"a": "1.3 * exp(-shift * (M - M_others))", "v": "1 + 2 * match + 0 * shift"}
    update, truth = {"M": "M + speed * (match - M)"}, {"shift": 0.4, "speed": 0.3}
    return built(nigdm.RaceModel, table, {"M": 0.5}, update, {}, truth, stimulus="side", **formulas)


def nig_race():
    table = nigdm.bandit_design([3, 2, 1.5, 1], 1, responses=4, trials=20, blocks=20, random_seed=1)
    start, truth = {"mu": 2, "kappa": 2, "alpha": 4, "beta": 4}, {"rate": 2.0, "threshold": 3.0}
    formulas = {"v": "rate * mu / s", "a": "threshold / s", "sv": "sqrt(rate / kappa)"}
    formulas |= {"sn": "1 / sqrt(alpha)", "define": {"s": "sqrt(rate * beta / alpha)"}}
    return built(nigdm.RaceModel, table, start, NIG, FOUR, truth, **formulas)


@pytest.mark.parametrize("study", [race, rates, kalman, memory, nig_race])
def test_a_rule_is_recovered(study):
    agents, truth = study()
    with quiet():
        mode = agents.with_outcomes(agents.simulate(truth, random_seed=1)).optimize(random_seed=1)
    found = mode.estimates.set_index("parameter").loc[list(truth)].assign(truth=truth)
    assert (abs(found["estimate"] - found["truth"]) < 3 * found["se"]).all()
    assert (found["se"] < 0.4 * found["truth"]).all()


@functools.cache
def fitted(update=COUNTERFACTUAL):
    agents, truth = coins(COUNTERFACTUAL)
    model = coins(update)[0].with_outcomes(agents.simulate(truth, random_seed=1))
    return quick_fit(model, draws=100, tune=100)


def test_the_counterfactual_rule_is_picked():
    with quiet():
        table = nigdm.compare({"delta": fitted(DELTA), "counterfactual": fitted()})
    assert table.index[0] == "counterfactual"
    assert -table["elpd_diff"].iloc[1] > 2 * table["dse"].iloc[1]


def test_agents_have_a_score_of_zero():
    """The mean gradient at the truth is 0 only if agents and likelihood are one process."""
    design = nigdm.bandit_design(
        [0.9, 0.6, 0.4, 0.1], responses=3, trials=16, blocks=500, random_seed=1
    )
    design["cue"] = np.random.default_rng(1).integers(2, size=len(design))
    paid = [f"reward_{k}" for k in (1, 2, 3)]
    design.loc[design["trial"].between(10, 12), paid] = np.nan
    update = {
        "Q": f"{DELTA} + (1 - seen) * any_seen * decay * (0.5 - Q)",
        "H": "chosen * rt + 0.2 * (response == 1)",
    }
    rule = {"options": [f"option_{k}" for k in (1, 2, 3)], "rewards": paid, "context": "cue"}
    model, truth = built(
        nigdm.RaceModel,
        design,
        {"Q": 0.5, "H": 0},
        update,
        rule | {"feedback": "chosen"},
        {"w": 2.5, "speed": 0.4, "decay": 0.1, "habit": 0.6},
        v="1.2 + w * (Q - Q_others) + habit * H",
        deadline=1.3,
    )
    point = working(model, truth)
    model = model.with_outcomes(model.simulate(truth, random_seed=1))
    assert 0.03 < (model.trials["response"] == 0).mean() < 0.5
    parts = np.split(np.arange(len(design)), 10)  # of whole blocks
    scores = np.array([Likelihood(model.spec, rows)(point)[1] for rows in parts])
    assert np.abs(scores.mean(axis=0) / scores.std(axis=0, ddof=1) * 10**0.5).max() < 4


def test_agents_that_leave_a_range_are_drawn_again_or_named():
    table = reversing().head(80)
    model, _ = built(
        nigdm.Model,
        table,
        {"Q": 0.5},
        {"Q": DELTA},
        TWO,
        {"speed": 0.5, "m": 2},
        v=1,
        a="2 - m * Q_upper",
    )
    assert model.predict(draws=5, random_seed=1)["rt"].notna().all()
    with pytest.raises(nigdm.InputError, match=r"simulated run, a = .* in row \d+, where"):
        model.simulate({"speed": 0.9, "m": 3}, random_seed=1)


def test_agents_from_the_prior_may_be_new_subjects():
    rule = {"block": None, "rewards": columns("paid", 2)}
    given = {"subject": "block", "rule": rule, "priors": {"speed": "Beta(2, 4)"}}
    model = quiet_model(task(), **given)
    design = task().drop(columns=["rt", "response"]).assign(block=lambda x: x["block"] + 10)
    with quiet():
        drawn = model.predict(design, draws=3, random_seed=1)
    assert len(drawn) == 3 * len(design)
    assert {1, -1} <= {*drawn["response"]}


def test_an_untried_option_pays_as_the_stimulus_says():
    """This person always pressed the correct key, which differs between the blocks."""
    trials = crossed(1, block=range(6), trial=range(10)).assign(rt=0.6, won=1.0, cue="x")
    trials["key"] = trials["response"] = trials["block"] % 3 + 1
    trials.loc[trials["trial"] == 0, ["response", "won"]] = np.c_[
        (np.arange(6) + 1) % 3 + 1, np.zeros(6)
    ]
    given = {"responses": 3, "rule": {"context": "cue"}, "deadline": None}
    values = {"w": 0.1, "speed": 0.3}
    drawn = quiet_model(trials, stimulus="key", **given).simulate(values, random_seed=1)
    assert drawn["won"].equals((drawn["response"] == drawn["key"]).astype(float))
    with pytest.warns(nigdm.Notice, match="fewer than 3 rewards for 12 options"):
        quiet_model(trials, **given).simulate(values, random_seed=1)


def test_beliefs_may_be_those_of_an_optimum():
    model = quiet_model(task())
    with quiet():
        mode = model.optimize(random_seed=1)
    speed = mode.estimates.set_index("parameter").loc["speed", "estimate"]
    pd.testing.assert_frame_equal(model.beliefs(mode), model.beliefs({"speed": speed}))


def test_results_leave_out_what_differs_on_every_trial():
    fit = fitted()
    assert {*fit.parameters()["parameter"]} & {"v", "w", "speed", "a"} == {"w", "speed", "a"}
    for ask in (
        lambda: fit.parameters(form="nig"),
        lambda: fit.contrast("v", "block"),
        lambda: nigdm.plot_effect(fit, "v"),
    ):
        with pytest.raises(nigdm.InputError, match=r"v follows from what was learnt.*w, speed"):
            ask()


def test_trial_estimates_follow_what_was_learnt():
    trials = task(lengths=[12, 12]).dropna(subset="rt")
    model = quiet_model(
        trials, sv=1e-3, priors={"w": "Normal(3, 1e-4)", "speed": "Normal(0.3, 1e-5)"}
    )
    fit = quick_fit(model, draws=20, tune=30, chains=1, **SHALLOW)
    q = model.beliefs(fit).pivot_table("Q", ["block", "trial"], "option")
    found = fit.trial_estimates(draws=200).set_index(["block", "trial"]).sort_index()
    np.testing.assert_allclose(found["drift"], 3 * (q["upper"] - q["lower"]), atol=0.01)


def test_a_saved_fit_keeps_its_rule_and_the_trials_that_only_teach(tmp_path):
    rule = {"options": dict(zip((1, 2, 3), columns("option", 3), strict=True)), "context": "cue"}
    update = {"Q": "Q + speed * size * seen * (reward - Q)"}
    model = quiet_model(task(1, 3, [30, 20]), 3, None, update, rule, rt_range=(0.7, None))
    values = {"w": 2, "speed": 0.6}
    fit = quick_fit(model, draws=10, tune=20, chains=1, **SHALLOW)
    fit.save(tmp_path / "fit.nc")
    loaded = nigdm.load(tmp_path).model
    assert len(loaded.spec.learner.left_out) > 5
    assert str(loaded) == str(model)
    with quiet():
        twins = (loaded, pickle.loads(pickle.dumps(model)), loaded.update(lapse=0.02))
    for twin in twins:
        np.testing.assert_allclose(twin.log_likelihood(values), model.log_likelihood(values))
    other = nigdm.Learning(
        start={"Q": 0},
        update={"Q": DELTA},
        trial="trial",
        block="block",
        rewards=columns("paid", 3),
    )
    with quiet(), pytest.raises(nigdm.InputError, match=r"and not paid_0.*whole table"):
        loaded.update(learning=other)


def test_each_subject_is_optimised_with_their_own_trials_that_only_teach():
    trials = task(2, lengths=[40, 40])
    given = {"rule": {"block": None}, "rt_range": (0.6, None)}
    with quiet():
        both = quiet_model(trials, subject="block", **given).optimize(by="block", random_seed=1)
        alone = quiet_model(trials.query("block == 1"), **given).optimize(random_seed=1)
    second = both.estimates.query("block == 1")["estimate"]
    np.testing.assert_allclose(second, alone.estimates["estimate"], atol=1e-3)


def test_curves_count_the_best_option_by_presentation_and_split_by_a_column():
    trials = crossed(1, block=[2, 3], turn=range(4), cue=range(3)).query("cue < block")
    trials = trials.assign(trial=trials.groupby("block").cumcount(), rt=0.7)
    best = trials["cue"] + 1
    trials["response"] = best.where(trials["turn"] > 0, best % 3 + 1)
    trials["won"] = 1.0 * (trials["response"] == best)
    model = quiet_model(trials, 3, rule={"context": "cue"})
    figure = nigdm.plot_learning_curves(model, by="block", bins=4, draws=40)
    assert figure.get_supxlabel() == "presentation of each cue"
    assert [axes.get_title("left") for axes in figure.axes[::2]] == ["block: 2", "block: 3"]
    assert figure.axes[0].get_ylabel() == "share of the best option"
    assert figure.axes[2].lines[1].get_xydata().tolist() == [[1, 0], [2, 1], [3, 1], [4, 1]]
    beliefs = model.beliefs({"speed": 0.5})
    titles = [axes.get_title("left") for axes in nigdm.plot_beliefs(beliefs).axes]
    assert titles[:2] == ["block: 2, context: 0", "block: 2, context: 1"]
    with pytest.raises(nigdm.InputError, match=r"no variable 'q'. Did you mean 'Q'"):
        nigdm.plot_beliefs(beliefs, "q")


def test_one_lucky_reward_does_not_make_the_better_option():
    trials = crossed(1, block=[0, 1], trial=range(40)).assign(rt=0.7, response=1, good="A")
    trials["won"] = 1.0 * (trials["trial"] % 5 > 3 * trials["block"])
    trials.loc[3, ["response", "won"]] = -1, 1.0
    trials = trials.assign(left="A", right="B", cue="x")
    model = quiet_model(trials, rule={"options": ["left", "right"], "context": "cue"})
    for best, share in ((None, 0.99), ("good", 0.99), ("right", 0.01)):
        with quiet():
            axes = nigdm.plot_learning_curves(model, by=[], best=best, bins=2, draws=40).axes[0]
        assert axes.lines[1].get_ydata().mean() == pytest.approx(share, abs=0.01)
    with pytest.raises(nigdm.InputError, match="best must name an option on offer"):
        nigdm.plot_learning_curves(model, best="cue")


def test_new_trials_go_on_from_the_fitted_ones():
    fit = fitted()
    trials = fit.model.trials.query("block <= 10")
    late = trials.query("21 <= trial <= 22")
    tables = [late, late.drop(columns=["rt", "response"]), late.assign(block=-late["block"])]
    with pytest.warns(nigdm.Notice, match="earlier trials are learnt first"):
        drawn = [fit.predict(x, draws=40, random_seed=1).query("trial == 21") for x in tables]
    whole = fit.predict(trials, draws=40, random_seed=2).query("trial == 21")
    expected = (whole["response"] == 1).mean()
    shares = [(x["response"] == 1).mean() for x in drawn]
    assert expected > 0.7
    np.testing.assert_allclose(shares, [expected, expected, 0.5], atol=0.08)


def test_a_design_shows_any_options_equally_often():
    design = nigdm.bandit_design([1, 2, 3, 4, 5], 0, responses=3, trials=3000, random_seed=1)
    options = design.filter(like="option_").to_numpy()
    assert (np.diff(options) > 0).all()
    np.testing.assert_array_equal(design.filter(like="reward_"), options)
    np.testing.assert_allclose(pd.Series(options.ravel()).value_counts(), 1800, rtol=0.05)
    with pytest.raises(nigdm.InputError, match="responses must be a whole number from 2 to 2"):
        nigdm.bandit_design([0.8, 0.2], responses=3, trials=5)
