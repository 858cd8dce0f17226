"""A model is settled once, and the reader judges a table once."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from designs import WIENER, experiment, model_of, quiet

import nigdm_pymc as nigdm
from nigdm_pymc.trials import checked


def read(table):
    with quiet():
        return nigdm.read_trials(table)


def test_a_model_cannot_be_changed_after_it_is_made():
    model = model_of(**WIENER)
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.spec.lapse_max = 9
    with pytest.raises(AttributeError):
        model.trials = experiment()
    with pytest.raises(TypeError):
        model.spec.fixed["sv"] = 1


def test_trials_that_were_read_are_not_read_again(monkeypatch):
    trials = read(experiment().assign(rt=lambda t: 1000 * t["rt"]))
    monkeypatch.setattr(checked, "read_with", lambda *_, **__: pytest.fail("read again"))
    for table in (trials, trials[trials["cond"] == "b"], trials.assign(y=1.0)):
        model = pickle.loads(pickle.dumps(model_of(table)))
        pd.testing.assert_frame_equal(model.trials, table.reset_index(drop=True))


EDITS = {
    "none": lambda t: t,
    "milliseconds": lambda t: t.assign(rt=1000 * t["rt"]),
    "zero for lower": lambda t: t.assign(response=(t["response"] + 1) // 2),
    "float responses": lambda t: t.assign(response=t["response"] * 1.0),
    "a time removed": lambda t: t.assign(rt=t["rt"].mask(t.index == 3)),
    "a code for none": lambda t: t.assign(rt=t["rt"].mask(t.index == 3, 999)),
    "labels in two cases": lambda t: t.assign(side=t["side"].mask(t.index < 4, " Left")),
    "numbers as objects": lambda t: t.assign(x=t["x"].astype(object)),
    "a named index": lambda t: t.set_index("subject"),
    "spaces in a name": lambda t: t.rename(columns={"side": "side "}),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_table_that_was_edited_since_gives_what_the_reader_would(edit):
    table = EDITS[edit](read(experiment()))
    direct, through = (model_of(x, v="side + x", subject="subject") for x in (table, read(table)))
    pd.testing.assert_frame_equal(direct.trials, through.trials)
    assert (str(direct), direct.trials.attrs) == (str(through), through.trials.attrs)
    assert np.nanmax(direct.trials["rt"]) < 20


def test_mistakes_with_a_table_name_their_remedy():
    trials = read(experiment())
    with pytest.raises(nigdm.InputError, match=r"upper=.*Give that argument to read_trials"):
        nigdm.Model(trials.assign(response=trials["response"].map({1: "w", -1: "n"})))
    with pytest.warns(nigdm.Notice, match="divided by 1000"):
        nigdm.Model(trials.assign(rt=trials["rt"] / 1000))
    with pytest.raises(nigdm.InputError, match="z='1'"):
        nigdm.Model(trials, z=1)
