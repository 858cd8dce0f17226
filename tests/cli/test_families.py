"""Collapsing boundaries and conflict tasks on the command line."""

import io

import pandas as pd
import pytest
from designs import crossed

import nigdm_pymc as nigdm
from nigdm_pymc.report import page

SHORT = "--draws 40 --tune 60 --chains 2 --seed 1"
FLANKERS = "flankers.csv --congruency flankers=same --neutral none"


@pytest.fixture
def run(nigdm_command, monkeypatch):
    monkeypatch.setattr(page, "write_report", lambda fit, path, hypotheses: None)
    trials = crossed(40, flankers=["same", "none", "other"])
    drawn = nigdm.simulate(120, v=3, a=1, t=0.3, random_seed=1)
    trials.join(drawn[["rt", "response"]]).to_csv("flankers.csv", index=False)
    return nigdm_command


def test_collapse_is_simulated_and_fitted(run):
    out = run("simulate --v 0 --a 9 --t 0.3 --collapse 1 --seed 1").out
    assert pd.read_csv(io.StringIO(out))["rt"].between(0.5, 1.3).all()
    assert run(f"fit flankers.csv --collapse 1 --fix sn=0 {SHORT}").status in (0, 3)
    assert "collapse" in nigdm.load("results").summary().index


def test_a_congruency_makes_a_conflict_model(run):
    status, out, _ = run(f"fit {FLANKERS} --fix pulse_time=0.1 --fix st=0 {SHORT}")
    assert (status in (0, 3), "'none' neutral" in out) == (True, True)
    model = nigdm.load("results").model
    assert (type(model), model.fixed["pulse_time"]) == (nigdm.ConflictModel, 0.1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("flankers.csv --congruency flankers=same", "--neutral"),
        ("flankers.csv --congruency flankers", "--congruency flankers=LEVEL"),
        (f"{FLANKERS} --sn 1", "A conflict model has no parameter 'sn'"),
        ("flankers.csv --pulse 1", "--congruency"),
        ("flankers.csv --fix pulse=0.1", "--congruency"),
        ("flankers.csv --neutral none", "--congruency"),
    ],
)
def test_bad_flags_are_explained(run, flags, message):
    status, _, err = run(f"fit {flags}")
    assert (status, message in " ".join(err.split())) == (2, True)


def test_choices_make_a_race(run):
    arrows = "data/arrows.csv --query 'id == 1' --choices left,up,right,down --stimulus target"
    assert run(f"fit {arrows} --accumulators ballistic --start instruction {SHORT}").status in (
        0,
        3,
    )
    fit = nigdm.load("results")
    assert type(fit.model) is nigdm.RaceModel
    assert {"v_match[True]", "start_instruction[speed]"} <= {*fit.summary().index}
    two_choices = run("fit flankers.csv --accumulators diffusion --method map")
    assert "v_accumulator[upper]" in two_choices.out
    for flags, message in [
        (f"{arrows} --accumulators ballistic --sv 1", "--fix sv=1"),
        (f"{arrows} --z 1", "A race has no parameter 'z'"),
        (f"{arrows} --congruency instruction=speed", "takes no --congruency"),
        ("data/arrows.csv", "--choices"),
        ("flankers.csv --start 1", "--accumulators ballistic"),
    ]:
        status, _, error = run(f"fit {flags}")
        assert (status, message in " ".join(error.split())) == (2, True)


@pytest.mark.parametrize(
    "flags",
    [
        "--leak 1",
        "--fix leak=2",
        "--a '2 * exp(-time / tau)' --define tau=1 --prior 'tau=Gamma(2, 2)'",
    ],
)
def test_time_or_leak_makes_a_dynamic_model(run, flags):
    assert run(f"fit flankers.csv {flags} --fix st=0 {SHORT}").status in (0, 3)
    assert type(nigdm.load("results").model) is nigdm.DynamicModel


def test_a_column_named_time_stays_a_predictor(run):
    pd.read_csv("flankers.csv").assign(time=range(120)).to_csv("timed.csv", index=False)
    assert run(f"fit timed.csv --v time --fix sn=0 --fix st=0 {SHORT}").status in (0, 3)
    assert "v_time" in nigdm.load("results").summary().index
