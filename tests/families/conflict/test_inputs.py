"""What a conflict model makes of its arguments, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
from designs import crossed

import nigdm_pymc as nigdm
from nigdm_pymc.families.conflict.process import CONFLICT
from nigdm_pymc.likelihood.pointwise import evaluate

pytestmark = pytest.mark.filterwarnings("error")

VALUES = {"v": 3.0, "a": 1.0, "t": 0.3, "pulse": 0.15, "pulse_time": 0.08}
SIGNS = {"same": 1, "none": 0, "other": -1}
NAMED = {"congruency": ("flankers", "same"), "neutral": "none"}


def table(repeats=20):
    trials = crossed(repeats, block=[1, 2], flankers=SIGNS, side=["left", "right"])
    drawn = nigdm.simulate(len(trials), v=3, a=1, t=0.3, random_seed=1)
    return trials.join(drawn[["rt", "response"]]).assign(sign=trials["flankers"].map(SIGNS))


def model_of(trials=None, **arguments):
    trials = table() if trials is None else trials
    return nigdm.ConflictModel(trials, **{"st": 0, "lapse": 0} | arguments)


def log_likelihood(model):
    return model.log_likelihood(VALUES).sum()


def expected(trials, pulses, drifts=1):
    p = VALUES | {name: trials[name].to_numpy() for name in ("rt", "response")}
    return evaluate(CONFLICT, p | {"pulse": 0.15 * pulses, "v": 3.0 * drifts})[0].sum()


@pytest.mark.parametrize(
    "given",
    [NAMED, {"congruency": "sign"}, {"congruency": ("FLANKERS", "Same"), "neutral": "NONE"}],
)
def test_the_pulse_helps_congruent_trials_and_spares_neutral_ones(given):
    trials = table()
    found = log_likelihood(model_of(**given))
    assert found == pytest.approx(expected(trials, trials["sign"].to_numpy()))


def test_with_a_stimulus_the_pulse_turns_with_the_drift():
    trials = table()
    sides = np.where(trials["side"] == "right", 1, -1)
    trials["response"] *= sides
    found = log_likelihood(model_of(trials, **NAMED, stimulus=("side", "right")))
    assert found == pytest.approx(expected(trials, trials["sign"].to_numpy() * sides, sides))


def test_a_column_of_true_and_false():
    trials = table().query("sign != 0").assign(fits=lambda x: x["sign"] > 0)
    found = log_likelihood(model_of(trials, congruency=("fits", True)))
    assert found == pytest.approx(expected(trials, trials["sign"].to_numpy()))


def test_simulated_neutral_trials_lie_between_the_others():
    drawn = model_of(table(500), **NAMED).simulate(VALUES, random_seed=1)
    means = drawn.groupby("flankers")[["rt", "response"]].mean().loc[list(SIGNS)]
    assert means["rt"].is_monotonic_increasing
    assert means["response"].is_monotonic_decreasing


def test_subjects_differ_in_the_pulse_but_not_in_its_time():
    names = [
        x.name
        for x in model_of(
            table().rename(columns={"block": "id"}), **NAMED, subject="id"
        ).coefficients.variables
    ]
    assert [x for x in names if "_sd_" in x] == ["v_sd_id", "a_sd_id", "t_sd_id", "pulse_sd_id"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"congruency": ("flankers", "same")}, r"has 'none', 'other'.*neutral="),
        ({"congruency": ("flankers", "sme")}, r"No trial has flankers = 'sme'.*same"),
        ({"congruency": "flankers"}, r"must hold 1 \(congruent\).*LEVEL"),
        ({"congruency": "block"}, r"has '2'"),
        ({"congruency": ("flanker", "same")}, "flankers"),
        ({"congruency": ("response", 1)}, "what the model predicts"),
        ({"congruency": 3}, "a column and its congruent level"),
        ({"congruency": "sign", "neutral": 0}, "a column and its congruent level"),
        (NAMED | {"neutral": "same"}, "both congruent and neutral"),
        (NAMED | {"pulse_time": 0}, "pulse_time"),
        (NAMED | {"pulse": 0.6, "pulse_time": 0.005}, "pulse must be within"),
    ],
    ids=str,
)
def test_bad_arguments_are_explained(given, message):
    with pytest.raises(nigdm.InputError, match=message):
        model_of(**given)


def test_a_stray_level_is_named_with_its_row():
    trials = table()
    trials.loc[17, "flankers"] = "sane"
    with pytest.raises(nigdm.InputError, match="rarest is 'sane', first in row 17"):
        model_of(trials, **NAMED)


def test_a_column_of_ones_and_zeros_needs_its_levels_named():
    trials = table().assign(sign=lambda x: x["sign"].abs())
    with pytest.raises(nigdm.InputError, match="only 1 and 0"):
        model_of(trials, congruency="sign")
    assert "'0' incongruent" in str(model_of(trials, congruency=("sign", 1)))
    assert "'0' neutral" in str(model_of(trials, congruency=("sign", 1), neutral=0))


def test_neutral_trials_that_were_read_as_missing_are_explained():
    with pytest.raises(nigdm.InputError, match="read as missing"):
        model_of(table().replace({"flankers": {"none": None}}), **NAMED | {"neutral": "NA"})


@pytest.mark.parametrize(
    ("given", "message"), [({"pulse": 0}, "nothing of pulse_time"), ({"pulse_time": 50}, "1000")]
)
def test_a_fixed_pulse_that_is_probably_a_slip_gets_a_notice(given, message):
    with pytest.warns(nigdm.Notice, match=message):
        model_of(**NAMED, **given)


@pytest.mark.parametrize(
    ("pulse", "message"), [(0.1, ""), (-0.01, ""), (-0.1, "is negative"), (0.45, "nearly reaches")]
)
def test_the_verdict_notes_a_reversed_or_a_huge_pulse(pulse, message):
    spec = model_of(**NAMED).spec
    notes = spec.family.advise(spec, {"z": 0.5, "a": 1.0, "pulse": pulse}).notes
    assert [message in note for note in notes] == [True] * bool(message)


def test_a_missing_congruency_is_left_out_with_a_notice():
    trials = table()
    trials.loc[17, "flankers"] = None
    with pytest.warns(nigdm.Notice, match="Left out 1 trial .* flankers"):
        model_of(trials, **NAMED)


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        (lambda x: x.query("sign == 1"), ("flankers", "same"), "nothing to compare"),
        (lambda x: x.assign(c=np.where(x["sign"], "con", "inc")), ("c", "inc"), "name suggests"),
        (lambda x: x.assign(c=np.where(x["sign"], "con", "neutral")), ("c", "con"), "neutral="),
        (lambda x: x.assign(response=-x["response"]), "sign", "taken to be the correct response"),
    ],
)
def test_a_likely_slip_gets_a_notice(change, given, message):
    with pytest.warns(nigdm.Notice, match=message):
        model_of(change(table()), congruency=given)


@pytest.mark.parametrize("name", ["a", "pulse", "pulse_time", "z", "collapse"])
def test_a_solution_for_every_trial_is_refused_with_the_remedy(name):
    trials = table(50).assign(x=np.linspace(-1, 1, 600))
    with pytest.raises(nigdm.InputError, match=rf"formulas of {name} give 600 .* 500\. .*qcut"):
        model_of(trials, **NAMED, **{name: "x"})
    binned = model_of(
        trials.assign(x=pd.qcut(trials["x"], 4, labels=False)), **NAMED, **{name: "x"}
    )
    assert f"{name}_x" in str(binned)


def test_the_drift_may_differ_on_every_trial():
    trials = table(50).assign(x=np.linspace(-1, 1, 600))
    assert "v_x" in str(model_of(trials, **NAMED, v="x", t="x"))


def test_the_distribution_refuses_sn():
    with pytest.raises(nigdm.InputError, match="no parameter 'sn'"):
        nigdm.Conflict.dist(**VALUES, sn=0.3)
