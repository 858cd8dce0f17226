"""A simulated trial goes on beyond the stages that were recorded, and has its own."""

import functools

import numpy as np
import pandas as pd
import pytest
from designs import quiet
from families.piecewise.tasks import ON, TRUTH, gaze_task, model_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.families.piecewise.continuation import continued
from nigdm_pymc.families.piecewise.gaze import gaze_of
from nigdm_pymc.families.piecewise.stages import Stages
from nigdm_pymc.inference.log_likelihood import Likelihood

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


@functools.cache
def large_model():
    """Its priors leave no room, so it predicts as the truth does."""
    priors = {name: f"Normal({x}, 0.0001)" for name, x in TRUTH.items()}
    shared = {"a": "1 + (0|id)", "t": "1 + (0|id)", "define": {"d": "1 + (0|id)", "theta": "1"}}
    return model_of(*gaze_task(6000), subject="id", priors=priors, **shared)


def test_the_checks_of_the_true_model_match_trials_that_were_simulated_apart():
    found = gaze_of(large_model(), None, 6, 1)
    for item in 0, 1:
        observed = found.upper[0][found.last[0] == item]
        predicted = found.upper[1:][found.last[1:] == item]
        assert stats.ttest_ind(observed, predicted).pvalue > 1e-3
    towards_choice = found.advantage * (2 * found.upper - 1)
    assert towards_choice[0].mean() > 0.1
    assert stats.ks_2samp(towards_choice[0], towards_choice[1]).pvalue > 1e-3
    assert (found.last[0] != found.last[1]).mean() > 0.3


def test_only_a_sequence_that_goes_on_gives_the_slow_responses():
    model = large_model()
    design = model.update(trials=gaze_task(6000)[0].drop(columns=["rt", "response"]))
    going_on, repeating = (x.simulate(TRUTH, random_seed=1)["rt"] for x in (model, design))
    assert stats.ks_2samp(model.trials["rt"], going_on).pvalue > 1e-3
    slow = [(rt > 4).sum() for rt in (model.trials["rt"], going_on, repeating)]
    assert abs(slow[1] - slow[0]) < 3 * (2 * slow[0]) ** 0.5 < slow[0] - slow[2]


def test_each_subject_goes_on_with_their_own_durations_whole():
    spec = large_model().spec
    longer = spec.family.to_simulate(spec, np.random.default_rng(1))
    stages = large_model().stages_of(longer.table)
    assert (stages.groupby(level=0)["item"].diff().dropna() != 0).all()
    for subject, durations in stages.query("stage == 6").groupby("id")["duration"]:
        assert durations.mean() == pytest.approx(0.28 * subject, rel=0.06)


def test_a_simulated_table_carries_the_stages_that_its_decisions_saw():
    model = large_model()
    trials = model.simulate(TRUTH, random_seed=2)
    totals = model.stages_of(trials).groupby(level=0)["duration"].sum()
    np.testing.assert_allclose(totals, trials["rt"], atol=2e-3)
    again = model.update(trials=trials)
    assert "stages= is not used" in " ".join(again.notices)
    point = again.coefficients.working(np.array([*trials.attrs["truth"].values()]))
    scores = [Likelihood(again.spec, x)(point)[1] for x in np.split(np.arange(6000), 20)]
    assert stats.ttest_1samp(scores, 0).pvalue.min() > 1e-3


@pytest.mark.parametrize("ends_at_response", [True, False])
def test_a_stimulus_that_changes_once_never_changes_back(ends_at_response):
    trials = gaze_task(400)[0].assign(sign=lambda x: np.resize([1, -1], len(x)))
    first = trials[ON].assign(c=trials["sign"], duration=0.8)
    second = trials[ON].assign(c=-trials["sign"], duration=0.1)
    if ends_at_response:
        first["duration"] = trials["rt"].clip(upper=0.8)
        second = second.assign(duration=trials["rt"] - 0.8).query("duration > 0")
    model = model_of(trials, pd.concat([first, second]), v="0 + c", define=None, priors=None)
    stages = model.stages_of(model.simulate({"v_c": 0.5, "a": 3, "t": 0.3}, random_seed=1))
    assert stages["stage"].max() == 2
    assert (stages["c"] == stages["sign"] * np.where(stages["stage"] == 1, 1, -1)).all()
    assert (stages.query("stage == 1 and rt > 0.8")["duration"] == 0.8).all()


@settings(max_examples=40)
@given(seed=st.integers(0, 2**31), values=st.sampled_from([2, 1000]))
def test_going_on_keeps_what_was_recorded(seed, values):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 6, rng.integers(1, 30))
    rows = {"x": rng.integers(values, size=counts.sum()), "d": rng.random(counts.sum()).round(1)}
    stages = Stages(pd.DataFrame(rows), counts)
    longer = continued(stages, "d", rng.integers(3, size=len(counts)), ["x"], 0.0 * counts, rng)
    kept = longer.rows[longer.number <= counts[longer.trial]].reset_index(drop=True)
    assert kept["x"].equals(stages.rows["x"])
    assert (np.where(stages.is_last, kept["d"] >= rows["d"], kept["d"] == rows["d"])).all()
    assert Stages.of(longer.as_columns()).rows.astype(float).equals(longer.rows.astype(float))


def test_new_trials_bring_their_stages_or_are_known_by_name():
    trials, fixations = gaze_task()
    model = model_of(trials, fixations)
    for new in trials[3:9], fixations.merge(trials[3:9], on=ON), model.trials[3:9]:
        predicted = model.stages_of(model.predict(new, draws=1, random_seed=1))
        expected = model.stages_of(model.trials[3:9])
        assert [*predicted.query("stage == 1")["item"]] == [*expected.query("stage == 1")["item"]]
    alone = pd.DataFrame({"left": [3], "right": 3, "item": [[1]], "duration": [[np.inf]]})
    assert model.predict(alone, draws=20, random_seed=1)["rt"].notna().all()
    with pytest.raises(nigdm.InputError, match=r"No stages are known .*trial 31"):
        model.predict(trials.assign(trial=trials["trial"] + 1))


def test_a_design_takes_its_stages_as_they_are_given():
    """The second stage is listed as short, and goes on. So the drift is 1 throughout."""
    design = pd.DataFrame({"cue": ["early"] * 2000})
    stages = pd.DataFrame({"cue": "early", "on": [0, 1], "duration": [0.0, 0.1]})
    with quiet():
        model = nigdm.PiecewiseModel(design, stages=stages, on="cue", v="0 + on", st=0, lapse=0)
    trials = model.simulate({"v_on": 1.0, "a": 2.0, "t": 0.3}, random_seed=1)
    upper = stats.binomtest((trials["response"] == 1).sum(), 2000, 1 / (1 + np.exp(-2)))
    assert upper.pvalue > 1e-3
