"""A family from outside the package, with no change to it. test_every_family.py has the rest."""

import dataclasses
import inspect

import numpy as np
import pandas as pd
import pytest
from designs import crossed, quick_fit, quiet
from families.votes.model import REGISTRATION, VoteModel

import nigdm_pymc as nigdm
from nigdm_pymc.cli.app import main
from nigdm_pymc.families.registry import FAMILIES
from nigdm_pymc.specification.specification import Family

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
VOTES = ["+", "-+", "++-", "--+-+", "-"]
TRUTH = {"speed": 2.0, "pull_Intercept": 0.9, "pull_position": -0.3, "t": 0.3}


@pytest.fixture(scope="module", autouse=True)
def registered():
    FAMILIES.append(REGISTRATION)
    yield
    FAMILIES.remove(REGISTRATION)


def model_of(trials, **arguments):
    return VoteModel(trials, **{"votes": "advice", "pull": "position", "lapse": 0} | arguments)


@pytest.fixture(scope="module")
def trials():
    with quiet():
        design = crossed(30, subject=[1, 2, 3, 4], advice=VOTES).sample(frac=1, random_state=1)
        return model_of(design).simulate(TRUTH, random_seed=1)


@pytest.fixture(scope="module")
def fit(trials):
    with quiet():
        return quick_fit(model_of(trials))


def by_hand(trials, pull):
    """The log-density in process.py's docstring, with a loop over each trial's votes."""
    bias = np.array(
        [
            sum(pull(k) * (1 if vote == "+" else -1) for k, vote in enumerate(votes))
            for votes in trials["advice"]
        ]
    )
    time = trials["rt"].to_numpy() - TRUTH["t"]
    hazard = TRUTH["speed"] * np.exp((2 - trials["response"].to_numpy()) * bias)
    return np.log(hazard * time) - TRUTH["speed"] * (1 + 2 * np.cosh(bias)) * time**2 / 2


def test_a_family_has_at_most_14_members():
    members = {*vars(Family), *inspect.get_annotations(Family)}
    assert len([name for name in members if not name.startswith("_")]) <= 14


def test_each_trial_has_its_own_number_of_rows(trials):
    model = model_of(trials)
    assert len(model.spec.rows) == trials["advice"].str.len().sum()
    expected = by_hand(trials, lambda k: 0.9 - 0.3 * k)
    np.testing.assert_allclose(model.log_likelihood(TRUTH), expected, rtol=1e-10)


def test_a_nonlinear_formula_comes_before_the_family_s_maps(trials):
    priors = {"first": "Normal(0, 1)", "decay": "Beta(2, 2)"}
    define = dict.fromkeys(priors, "1")
    model = model_of(trials, pull="first * decay**position", define=define, priors=priors)
    found = model.log_likelihood({"speed": 2.0, "t": 0.3, "first": 0.8, "decay": 0.5})
    np.testing.assert_allclose(found, by_hand(trials, lambda k: 0.8 * 0.5**k), rtol=1e-10)


def test_a_fit_finds_the_true_values(fit):
    summary = fit.summary().loc[list(TRUTH)]
    assert (abs(summary["mean"] - pd.Series(TRUTH)) < 3 * summary["sd"]).all()
    assert summary.loc["pull_Intercept", "sd"] < 0.15


def test_results_can_be_given_for_its_rows(fit):
    table = fit.parameters(at={"position": [0, 2]}).query("parameter == 'pull'")
    means = fit.summary()["mean"]
    expected = means["pull_Intercept"] + np.array([0, 2]) * means["pull_position"]
    np.testing.assert_allclose(table["mean"], expected)


def test_new_trials_may_have_more_rows(fit):
    predicted = fit.predict(pd.DataFrame({"advice": ["++", "--", "+-+-+-+"]}), random_seed=1)
    left = (predicted["response"] == 1).groupby(predicted["advice"]).mean()
    assert left["++"] > 0.6 > 0.1 > left["--"]


def test_subjects_get_their_slopes_and_the_log_likelihood_comes_in_chunks(trials):
    with quiet():
        fit = quick_fit(model_of(trials, subject="subject"), draws=50, tune=50)
    assert "(position|subject)" in str(fit.model)
    fit.add_log_likelihood()
    values = fit.draws(effects=True).drop(columns=["chain", "draw"]).iloc[0].to_dict()
    found = fit.idata["log_likelihood"]["rt"][0, 0]
    np.testing.assert_allclose(found, fit.model.log_likelihood(values), atol=1e-9)


def test_only_its_own_parameter_may_differ_between_rows(trials):
    with pytest.raises(nigdm.InputError, match="Only pull can differ between the votes"):
        model_of(trials, speed="position")
    with pytest.raises(nigdm.InputError, match="makes its own position"):
        model_of(trials.assign(position=1))


def test_its_advice_is_in_the_verdict(trials, fit):
    reversed_votes = trials.assign(advice=trials["advice"].str.translate({43: "-", 45: "+"}))
    verdict = quick_fit(model_of(reversed_votes)).diagnose()
    assert "People go against their advisers" in str(verdict)
    assert "advisers" not in str(fit.diagnose())


def test_its_flags_fit_it_and_its_figure_opens_the_report(trials, tmp_path, capsys):
    names = np.array(["left", "up", "right"])[trials["response"] - 1]
    trials.assign(response=names).to_csv(tmp_path / "trials.csv", index=False)
    command = ["fit", str(tmp_path / "trials.csv"), "--choices", "left,up,right", "--seed", "1"]
    command += ["--pull", "position", "--out", str(tmp_path / "out"), "--cores", "1"]
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--votes", "advice"])
    assert "1,440 votes from the column advice" in capsys.readouterr().out
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.index("The advisers") < page.index("Votes on a trial.") < page.index('id="data"')
    assert "could not be made" not in page
    loaded = nigdm.load(tmp_path / "out")
    assert isinstance(loaded.model, VoteModel)
    assert dataclasses.asdict(loaded.spec.family) == {"votes": "advice"}
    with pytest.raises(SystemExit, match="2"):
        main(command)
    assert "It belongs to a model of votes (--votes COLUMN)" in capsys.readouterr().err
