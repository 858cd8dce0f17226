"""What a user may get wrong in a rule, or in the formulas that use it."""

import numpy as np
import pytest
from designs import quiet, working
from learning.plain_rules import DELTA, columns, model_of, quiet_model, task

import nigdm_pymc as nigdm
from nigdm_pymc.inference.log_likelihood import Likelihood

BAD_RULES = [
    ({"start": 0.5}, "start must be a dict"),
    ({"update": {"q": DELTA}}, "update has q, but start does not. Did you mean 'Q'"),
    ({"start": {"Q": 0, "H": 0}}, "start has H, but update does not"),
    ({"start": {"Q": np.nan}}, "start of Q must be a finite number"),
    ({"start": {"Q": "1"}}, "To estimate it, name a defined parameter"),
    ({"update": {"Q": 0.5}}, "must be a formula in quotation marks"),
    ({"update": {"Q": "Q += reward"}}, "Write only the new value"),
    ({"update": {"Q": "reward if chosen else Q"}}, r"Choose with where\("),
    ({"update": {"Q": "Q[chosen] + reward"}}, "takes no index"),
    ({"trial": None}, "Learning needs trial="),
    ({"update": {"a b": "1"}}, "cannot have the variable 'a b'"),
    ({"update": {f"Q{k}": "1" for k in range(21)}}, "21 variables"),
]
BAD_MODELS = [
    ({"update": {"Q": "Q + sped * seen * (reward - Q)"}}, "Did you mean 'speed'"),
    ({"update": {"Q": "Q + speed * seen * (rewrd - Q)"}}, "Did you mean 'reward'"),
    ({"update": {"Q": "speed * __import__('os').getpid()"}}, "formula of Q.*cannot be used"),
    ({"update": {"Q": "speed * Q_lower"}}, "only the option's own variables"),
    ({"update": {"Q": "Q + speed * (won - Q)"}}, "a reward that was not seen"),
    ({"update": {"Q": "Q + speed * (match - Q)"}}, "Give the model stimulus="),
    ({"update": {"Q": "Q + (reward > speed)"}}, "speed acts only through a comparison"),
    ({"start": {"Q": "reward"}}, "no value before the first trial"),
    ({"start": {"Q": 0, "size": 0}, "update": {"Q": DELTA, "size": "1"}}, "learnt and a column"),
    ({"start": {"Q": 0, "t": 0}, "update": {"Q": DELTA, "t": "1"}}, "name that the model uses"),
    ({"define": {"seen": 1.0}}, "define cannot have seen"),
    ({"rule": {"rewards": None}}, "names seen, but the task has no rewards"),
    ({"rule": {"context": "cu"}}, "no context column 'cu'"),
    ({"rule": {"options": {"upper": "option_0", "left": "option_1"}}}, "a key for each response"),
    ({"v": "w * Q"}, "Write Q_upper or Q_lower"),
    ({"v": "w * (Q_uper - Q_lower)"}, "Did you mean 'Q_upper'"),
    ({"v": "w * Q_upper * chosen"}, "known only after the trial"),
    ({"v": "w * Q_upper + won"}, "a reward is seen only after the choice"),
    ({"v": "w * Q_upper + (1|block)"}, "it is arithmetic"),
    ({"learning": DELTA}, "learning must be a rule"),
    ({"responses": 3, "v": "w * Q_upper"}, "a race has no boundaries"),
    ({"responses": 3, "t": "0.2 + Q"}, r"the sum over the options, which is Q \+ 2 \* Q_others"),
    ({"responses": 3, "define": {"speed": "accumulator"}}, "A rule is the same for all options"),
    ({"responses": 3, "rule": {"rewards": columns("paid", 2)}}, "or 3 different columns"),
]


@pytest.mark.parametrize(("changes", "message"), BAD_RULES, ids=lambda x: str(x)[:40])
def test_a_bad_rule_is_refused(changes, message):
    with pytest.raises(nigdm.InputError, match=message):
        nigdm.Learning(**{"start": {"Q": 0.5}, "update": {"Q": DELTA}, "trial": "trial"} | changes)


@pytest.mark.parametrize(("given", "message"), BAD_MODELS, ids=lambda x: str(x)[:40])
def test_a_bad_model_is_refused(given, message):
    with pytest.raises(nigdm.InputError, match=message):
        quiet_model(task(responses=given.get("responses", 2)), **given)


def test_a_rule_does_not_follow_the_dicts_that_made_it():
    start = {"Q": 0.5}
    rule = nigdm.Learning(start=start, update={"Q": DELTA}, trial="trial")
    start["Q"] = 9
    assert rule.start == {"Q": 0.5}


def test_an_empty_cell_that_the_rule_needs_is_named():
    trials = task()
    trials.loc[5, "size"] = np.nan
    for given in ({}, {"a": "size"}):  # with which the row is left out, and only teaches
        with pytest.raises(nigdm.InputError, match=r"size.*row 5"):
            quiet_model(trials, update={"Q": "Q + speed * (size - Q)"}, **given)


def test_an_overflow_is_impossible_even_where_a_formula_would_hide_it():
    given = {"update": {"Q": "Q * exp(speed * shown)"}, "v": "w * tanh(Q_upper)"}
    model = quiet_model(task(), **given)
    totals = [Likelihood(model.spec)(working(model, {"w": 1, "speed": x}))[0] for x in (1, 400)]
    assert totals[0] > totals[1] == -np.inf
    where = r"update of Q gives inf for the option 'upper' in row \d+ \(block \d, trial 1\)"
    for action in (model.log_likelihood, model.beliefs, model.simulate):
        with pytest.raises(nigdm.InputError, match=where):
            action({"w": 1, "speed": 400})
    hopeless = quiet_model(task(), **given, priors={"speed": "Uniform(400, 500)"})
    with pytest.raises(nigdm.InputError, match=f"No values were found.*{where}"):
        hopeless.optimize()


def notices(trials, **given):
    with pytest.warns(nigdm.Notice) as caught:
        model_of(trials, **given)
    return " ".join(str(warning.message) for warning in caught)


def test_what_is_probably_a_mistake_gets_a_notice():
    two = {"start": {"Q": 0, "H": 0}, "update": {"Q": DELTA, "H": "chosen"}}
    assert "No formula uses what is learnt in H" in notices(task(), **two)
    two["update"]["Q"] += " + H"
    assert "No formula uses" not in notices(task(), **two)

    assert "takes the reward for 0" in notices(task(), update={"Q": "Q + speed * (reward - Q)"})
    assert "cancels out" in notices(task(), update={"Q": "Q + speed * (size - Q)"})
    assert "-999 is learnt as a reward" in notices(task().fillna({"won": -999}))
    assert "trial begins at 4" in notices(task().query("trial > 3"))
    assert "your column reward" in notices(task().assign(reward=task()["size"]), a="reward")
    usual = ("reward for 0", "cancels", "is learnt as", "begins at", "your column")
    assert not any(text in notices(task()) for text in usual)

    crossed = task().rename(columns={"option_0": "lower one", "option_1": "upper one"})
    assert "wrong order" in notices(crossed, rule={"options": ["lower one", "upper one"]})
    assert "wrong order" not in notices(crossed, rule={"options": ["upper one", "lower one"]})

    assert "pulls towards the lower one" in notices(task(), stimulus=("cue", "x"))
    signed = "w * (Q_upper - Q_lower) * where(cue == 'x', 1, -1)"
    assert "pulls towards" not in notices(task(), stimulus=("cue", "x"), v=signed)

    through = task(lengths=[9, 9]).assign(trial=lambda x: x["trial"] + 9 * x["block"])
    text = notices(through, rule={"block": None}, a="1 + (1|block)")
    assert "carried from one block to the next" in text


def test_columns_may_be_keyed_by_response():
    keyed = {"lower": "option_1", "upper": "option_0"}
    models = (quiet_model(task(), rule={"options": x}) for x in (keyed, columns("option", 2)))
    np.testing.assert_array_equal(*(x.log_likelihood({"w": 1, "speed": 0.3}) for x in models))


def test_in_a_race_the_time_may_follow_what_all_options_share():
    for t in ("0.1 + 0.01 * (Q + 2 * Q_others)", "0.1 + 0.1 * R"):
        start, update = {"Q": 0.5, "R": 0}, {"Q": DELTA, "R": "received"}
        model = quiet_model(task(responses=3), 3, start, update, t=t)
        assert np.isfinite(model.log_likelihood({"w": 1, "speed": 0.3})).all()


def test_subject_lets_the_rule_differ_whatever_the_formulas_do():
    model = quiet_model(
        task(), subject="block", define={"w": "cue"}, priors={"speed": "Beta(2, 4)"}
    )
    assert model.spec.given("speed") == "1 + (1|block)"
    assert model.coefficients.regressions["speed"].link == "logit"


def test_the_families_that_cannot_say_why():
    rule = nigdm.Learning(start={"Q": 0}, update={"Q": "chosen"}, trial="trial", block="block")
    with pytest.raises(nigdm.InputError, match="PiecewiseModel cannot learn"):
        nigdm.PiecewiseModel(task(), stages=2, learning=rule)
    with quiet(), pytest.raises(nigdm.InputError, match="What is learnt differs on every trial"):
        nigdm.ConflictModel(
            task(lengths=[600]), congruency=("cue", "x"), learning=rule, a="1 + Q_upper"
        )
