import warnings

import numpy as np
import pytest
from families.learning.tasks import COLUMNS, PAID, VALUES, all_free, learner_of, task

import nigdm_pymc as nigdm
from nigdm_pymc.support import limits
from nigdm_pymc.support.limits import Limit


def ordered():
    """Answered trials alone, numbered without gaps."""
    trials = task().dropna().sort_values(["block", "trial"], ignore_index=True)
    return trials.assign(trial=trials.groupby("block").cumcount() + 1)


def changed(column, value, row=2):
    trials = ordered()
    trials[column] = trials[column].astype(object).mask(trials.index == row, value)
    return trials


def design():
    return ordered().drop(columns=["rt", "response"])


def notices(trials, **arguments):
    with pytest.warns(nigdm.Notice) as caught:
        nigdm.LearningModel(trials, **COLUMNS | arguments)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("reward_lower", "5 ct", "reward_lower must hold rewards, but row 2 has '5 ct'"),
        ("reward_lower", np.inf, "must hold rewards, but row 2"),
        ("trial", 2, r"duplicated: row 2 \(block 1, trial 2\) repeats row 1"),
        ("trial", "third", "must hold trial numbers, but row 2"),
        ("trial", np.nan, "trial has no value in row 2"),
        ("block", np.nan, "block has no value in row 2"),
        ("upper", np.nan, "upper has no value in row 2"),
    ],
)
def test_a_bad_cell_is_named(column, value, message):
    with pytest.raises(nigdm.InputError, match=message):
        learner_of(changed(column, value))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learner": "NIG"}, "no learner 'NIG'.*delta, nig"),
        ({"learner": "nig", "gain": "1"}, "nig learner has no parameter 'gain'"),
        ({"learning_rat": "1"}, "Did you mean 'learning_rate'"),
        ({"learning_rate": 1.5}, "at most 1, not 1.5"),
        ({"learner": "nig", "alpha0": 1}, "above 1"),
        ({"gain": None}, "gain must be a number"),
        ({"block": None}, "duplicated.*with subject= or block="),
        ({"block": "session"}, "session"),
        ({"subject": "person"}, "person"),
        ({"trial": None}, "trial must name the column"),
        ({"options": "upper"}, "options must name 2 different columns"),
        ({"options": ("upper", "upper")}, "options must name 2 different columns"),
        ({"rewards": (*PAID, "reward")}, "rewards must name one column"),
        ({"rewards": "points"}, "points"),
        ({"feedback": "full"}, "feedback cannot be 'full'"),
        ({"feedback": "both", "rewards": "reward"}, "rewards must name 2"),
        ({"reward_scale": 0}, "reward_scale must be a finite number above 0"),
        ({"reward_centre": "5"}, "reward_centre must be a finite number"),
    ],
    ids=str,
)
def test_a_bad_argument_is_named(arguments, message):
    with pytest.raises(nigdm.InputError, match=message):
        learner_of(ordered(), **arguments)


def test_an_option_cannot_face_itself():
    with pytest.raises(nigdm.InputError, match=r"Two options are '4' in row \d"):
        learner_of(ordered().assign(upper=4))


def test_missing_rewards_are_counted():
    trials = ordered()
    upper = trials["response"] == 1
    trials.loc[upper, "reward_lower"] = np.nan
    assert f"Some of the rewards are missing on {upper.sum()} trials" in notices(trials)
    with warnings.catch_warnings():
        warnings.simplefilter("error", nigdm.Notice)
        nigdm.LearningModel(trials, feedback="chosen", lapse_max=9, **COLUMNS)
    text = notices(changed("reward", np.nan), rewards="reward")
    assert "no reward on 1 trial, as in row 2 (block 1, trial 3)" in text
    assert "no reward at all" not in text


def test_a_test_phase_in_a_block_of_its_own_gets_a_notice():
    trials = ordered()
    trials.loc[trials["block"] == 2, list(PAID)] = np.nan
    assert "(block 2, trial 1) has no reward at all" in notices(trials)


def test_rewards_need_a_scale():
    constant = ordered().assign(reward=1)
    with pytest.raises(nigdm.InputError, match="Every reward is 1"):
        learner_of(constant, rewards="reward")
    assert "from 1, in units of 2" in str(learner_of(constant, rewards="reward", reward_scale=2))
    with pytest.raises(nigdm.InputError, match="nothing can be learnt"):
        learner_of(constant.assign(rt=np.nan, response=0), rewards="reward")


def test_a_design_has_nothing_to_learn_from():
    with pytest.raises(nigdm.InputError, match="what every option would pay"):
        learner_of(design(), rewards="reward")
    with pytest.raises(nigdm.InputError, match="A reward is missing in row 0"):
        learner_of(design().assign(reward_lower=np.nan), feedback="chosen")
    model = all_free(design(), "delta", feedback="chosen")
    with pytest.raises(nigdm.InputError, match="no choices to learn from"):
        model.beliefs(VALUES["delta"])
    with pytest.raises(nigdm.InputError, match="nothing to fit"):
        model.fit()


def test_too_many_options_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "LEARNT_VALUES", Limit(100, "learnt values"))
    learner_of(ordered(), "delta")  # which touches only the options that are shown
    with pytest.raises(nigdm.InputError, match="up to 4 options in a block"):
        learner_of(ordered(), "nig")


def test_beliefs_need_every_value_that_shapes_them():
    with pytest.raises(nigdm.InputError, match="need a value for mu0"):
        learner_of(ordered()).beliefs({"gain": 1, "learning_rate": 0.2})


def test_a_block_cannot_be_fitted_in_parts():
    with pytest.raises(nigdm.InputError, match="upper changes within a block"):
        learner_of(ordered()).optimize(by="upper")


def test_what_is_assumed_gets_a_notice():
    assert "1 gap, as before row 2 (block 1, trial 4)" in notices(ordered().drop(index=2))
    assert "still goes through the 3 trials left out" in notices(task(), omission=0)
    assert "3 unanswered trials count as omissions" in notices(task())
    assert "still goes through the 1 trial" in notices(changed("x", np.nan), a="x")
    paid = task().fillna(dict.fromkeys(PAID, 40))
    assert "3 trials with no response. They are taken to have been seen" in notices(paid)
    assert "3 trials with no response. They are ignored" in notices(paid, feedback="chosen")
    assert "nothing to learn" in notices(ordered().assign(block=lambda x: x.index))


@pytest.mark.parametrize("learner", ["nig", "delta"])
def test_a_model_prints_its_learner_once(learner):
    text = str(all_free(ordered(), learner, rewards="reward"))
    assert text.count(f"the {learner} learner sees the chosen reward, in 4 sequences") == 1
    assert "rewards are measured from 45, in units of 8" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"means": [1]}, "from 2 to 100"),
        ({"means": [0.5, np.nan]}, "finite"),
        ({"means": [50, 40]}, "means are probabilities"),
        ({"sd": [1, 2, 3]}, "one for each option"),
        ({"sd": -1}, "at least 0"),
        ({"trials": 0}, "trials must be a whole number"),
        ({"subjects": 10**6}, "subjects × blocks × trials"),
        ({"reversals": [10]}, "A reversal must be a whole number from 1 to 9"),
    ],
    ids=str,
)
def test_a_bad_bandit_is_refused(arguments, message):
    with pytest.raises(nigdm.InputError, match=message):
        nigdm.bandit_design(**{"means": [0.8, 0.2], "trials": 10} | arguments)
