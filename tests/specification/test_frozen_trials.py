"""A model takes what the reader learnt off the table once, and nothing changes it afterwards."""

import dataclasses

import pytest
from designs import experiment, model_of, quiet

import nigdm_pymc as nigdm
from nigdm_pymc.trials.trials import Outcome


@pytest.fixture
def model():
    table = experiment().rename(columns={"rt": "latency", "response": "key"})
    table["key"] = table["key"].map({1: "j", -1: "f"})
    with quiet():
        return model_of(nigdm.read_trials(table, rt="latency", response="key", upper="j"))


def test_the_trials_say_what_their_outcome_is(model):
    trials = model.spec.trials
    assert trials.outcome == Outcome(("f", "j"), False, ("latency", "key"))
    assert (trials.is_design, trials.as_design().is_design) == (False, True)
    assert not {"latency", "key"} & {*trials.as_design().table}
    assert trials.table.attrs == {}
    with pytest.raises(dataclasses.FrozenInstanceError):
        trials.outcome = Outcome()


def test_what_a_user_does_to_the_table_does_not_reach_the_model(model):
    printed = str(model)
    table = model.trials
    assert table.attrs["labels"] == ("f", "j")
    table.attrs.clear()
    table.loc[0, "rt"] = 99.0
    assert str(model) == printed
    assert model.trials["rt"].max() < 99
    assert model.simulate(random_seed=1).attrs["labels"] == ("f", "j")
