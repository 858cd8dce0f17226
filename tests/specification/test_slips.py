"""Mistakes that would otherwise give a wrong result without a word."""

import numpy as np
import pandas as pd
import pytest
from designs import WIENER, experiment, model_of, quick_fit, quiet

import nigdm_pymc as nigdm


@pytest.mark.parametrize(
    ("slip", "meant", "message"),
    [
        ({"st": 1}, {"st": 1.0}, "st is fixed at 1"),
        (
            {"subject": "subject", "priors": {"t_Intercept": "LogNormal(-1, 0.7)"}},
            {"subject": "subject", "priors": {"t": "LogNormal(-1, 0.7)"}},
            "keeps t above 1",
        ),
        ({"stimulus": ("correct", "lower")}, {"stimulus": ("correct", "upper")}, "Only 30%"),
    ],
)
def test_a_likely_slip_gets_a_notice(slip, meant, message):
    trials = experiment().assign(correct=["lower"] + ["upper"] * 239)
    with pytest.warns(nigdm.Notice, match=message):
        nigdm.Model(trials, **{"subject": "subject"} | slip)
    assert model_of(trials, **{"subject": "subject"} | meant).notices == []


def test_milliseconds_in_a_model_are_caught():
    trials = experiment()
    for arguments in ({"t": 300}, {"priors": {"t": "Uniform(100, 500)"}}):
        with pytest.raises(nigdm.InputError, match="in seconds"):
            model_of(**arguments)
    with pytest.raises(nigdm.InputError, match="subject 3 is"):
        model_of(
            trials.assign(rt=trials["rt"] * np.where(trials["subject"] == 3, 1000, 1)),
            subject="subject",
        )
    with pytest.warns(nigdm.Notice, match="t is 300 seconds"):
        model_of(**WIENER).simulate({"v": 1, "a": 1, "t": 300}, random_seed=1)


def test_many_guesses_get_a_note():
    trials = nigdm.simulate(400, v=2, a=1, t=0.4, lapse=0.5, lapse_max=3, random_seed=1)
    assert "taken for guesses" in str(quick_fit(model_of(trials, sv=0, sn=0)).diagnose())
    assert "taken for guesses" not in str(quick_fit(model_of(sv=0, sn=0)).diagnose())


def test_the_observed_columns_neither_predict_nor_pass_for_predictions():
    table = experiment().rename(columns={"rt": "time"})
    table["Error"] = (table.pop("response") < 0) * 1
    with pytest.warns(nigdm.Notice, match="1 in 'Error' is the upper boundary"):
        trials = nigdm.read_trials(table, rt="time", response="Error")
    with pytest.raises(nigdm.InputError, match="Error is what the model explains"):
        model_of(trials, v="Error")
    model = model_of(trials.query("subject < 10"), **WIENER)
    for simulated in (model.predict(draws=1, random_seed=1), model.simulate(random_seed=1)):
        assert not {"time", "Error"} & set(simulated)


@pytest.fixture(scope="module")
def fit():
    trials = experiment()
    trials["cond"] = pd.Categorical(trials["cond"], ["c", "a", "b"])
    trials["item"] = pd.Categorical(trials["item"] % 2, [1, 0])
    trials["bin"] = pd.qcut(trials["x"] * 2, 3)
    return quick_fit(model_of(trials, v="cond + item + bin + (1|subject)", **WIENER), draws=20)


def test_categories_keep_their_order_and_survive_saving(fit, tmp_path):
    assert [*fit.summary().index[1:4]] == ["v_cond[a]", "v_cond[b]", "v_item[0]"]
    with quiet():
        fit.save(tmp_path / "fit.nc")
    assert str(nigdm.load(tmp_path / "fit.nc")) == str(fit)


def test_estimates_can_be_simulated_from(fit):
    means = fit.summary()["mean"]
    assert fit.model.simulate(means, random_seed=1).attrs["truth"]["a"] == means["a"]


def test_questions_that_the_model_cannot_answer(fit):
    with pytest.raises(nigdm.InputError, match="a does not depend on cond"):
        fit.contrast("a", "cond")
    with pytest.raises(nigdm.InputError, match="For a new subject"):
        fit.predict(fit.model.trials.drop(columns="subject"))
