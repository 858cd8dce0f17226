"""A Stroop race, in which the word lends drift to the accumulator of the colour that it names."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from designs import quick_fit, quiet, working
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.inference.posterior import plain_posterior

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")

COLOURS = ["red", "green", "blue"]
NAMED = "accumulator == word"
LINEAR = {"v": f"match + I({NAMED})"}
DEFINED = {"define": dict.fromkeys("bmw", "1"), "priors": dict.fromkeys("bmw", "Normal(1, 2)")}
NONLINEAR = {"v": f"b + m * match + w * ({NAMED})", **DEFINED}
FIXED = {"stimulus": "ink", "st": 0, "lapse": 0, "deadline": 5.0, "omission": 0}


def stroop():
    path = Path(__file__).parent / "files" / "stroop_three_keys.csv"
    with quiet():
        return nigdm.read_trials(path, response="key", choices=COLOURS)


def by_hand(trials, base, match, word, a, t):
    """The winner's Wald density, times the others' chances to be slower."""
    total = 0.0
    for code, colour in enumerate(COLOURS, 1):
        drift = base + match * (trials["ink"] == colour) + word * (trials["word"] == colour)
        wald = stats.invgauss(1 / (a * drift), scale=a**2)
        time = trials["rt"] - t
        total += np.where(trials["response"] == code, wald.logpdf(time), wald.logsf(time)).sum()
    return total


@pytest.mark.parametrize(
    ("given", "names"),
    [(LINEAR, ["v_Intercept", "v_match[True]", f"v_I({NAMED})"]), (NONLINEAR, ["b", "m", "w"])],
)
def test_the_likelihood_is_that_of_three_wald_accumulators(given, names):
    model = nigdm.RaceModel(stroop(), **FIXED, **given)
    values = dict(zip(names, [0.8, 2.1, 0.6], strict=True)) | {"a": 1.4, "t": 0.15}
    found = plain_posterior(model.spec).likelihood(working(model, values))[0]
    assert found == pytest.approx(by_hand(model.trials, *values.values()), rel=1e-6)


@functools.cache
def fitted():
    design = pd.concat([stroop()[["ink", "word"]].assign(id=k) for k in range(4)])
    with quiet():
        model = nigdm.RaceModel(design.reset_index(drop=True), choices=COLOURS, **FIXED, **LINEAR)
        truth = {"v_Intercept": 1, "v_match[True]": 2, f"v_I({NAMED})": 1, "a": 1.5, "t": 0.2}
        trials = model.simulate(truth, random_seed=1)
        return quick_fit(nigdm.RaceModel(trials, subject="id", **FIXED, **LINEAR))


def test_each_subject_gets_a_slope_and_the_effect_is_recovered():
    fit = fitted()
    assert fit.spec.given("v") == f"match + I({NAMED}) + (match + I({NAMED})|id)"
    row = fit.hypothesis(f"v_I({NAMED}) > 0").iloc[0]
    assert row["lower"] < 1 < row["upper"]
    assert row["probability"] > 0.95


def test_results_are_split_by_the_comparison():
    fit = fitted()
    draws = fit.draws(effects=True)
    effect = draws[f"v_I({NAMED})"].mean()
    unnamed = (draws["v_Intercept"] + draws["v_match[True]"] / 2).mean()
    for table in (fit.parameters(by=NAMED), fit.population(by=NAMED).query("statistic == 'mean'")):
        drifts = table[table["parameter"] == "v"]
        assert drifts[NAMED].tolist() == [False, True]
        assert drifts["mean"].tolist() == pytest.approx([unnamed, unnamed + effect])
    assert fit.contrast("v", NAMED)["mean"].tolist() == pytest.approx([effect])
    assert fit.contrast("v", "match", by=NAMED)[NAMED].tolist() == [False, True]
    people = fit.subjects(by=NAMED)
    own = [effect + draws[f"v_I({NAMED})_id[{k}]"].mean() for k in range(4)]
    assert (people[f"v[({NAMED})=True]"] - people[f"v[({NAMED})=False]"]).tolist() == pytest.approx(
        own
    )
    assert len(fit.parameters().query("parameter == 'v'")) == 2 * 3 * 3
    assert NAMED in fit.summary().to_string()
    assert nigdm.plot_effect(fit, "v", NAMED).axes


def test_a_check_is_split_by_congruency():
    table = nigdm.check_predictions(fitted(), by="word == ink", draws=40)
    trials = fitted().model.trials
    sizes = table.groupby("word == ink")["n"].first()
    assert sizes[True] == (trials["word"] == trials["ink"]).sum() == len(trials) - sizes[False]


def test_it_predicts_new_trials_after_it_was_saved(tmp_path):
    fitted().save(tmp_path / "stroop.nc")
    fit = nigdm.load(tmp_path / "stroop.nc")
    assert fit.labels() == fitted().labels()
    new = pd.DataFrame({"ink": "red", "word": ["red", "blue", "xxxx"] * 20, "id": 0})
    with pytest.warns(nigdm.Notice, match="no word 'xxxx'"):
        drawn = fit.predict(new, draws=100, random_seed=1)
    pd.testing.assert_frame_equal(drawn, fitted().predict(new, draws=100, random_seed=1))
    blue = (drawn["response"] == 3).groupby(drawn["word"]).mean()
    assert blue["blue"] > blue["xxxx"] > blue["red"]
    with pytest.raises(nigdm.InputError, match="word has no value in row 0"):
        fit.predict(new.assign(word=None), draws=1)


def test_a_nonlinear_formula_gives_the_same_results(tmp_path):
    quick_fit(nigdm.RaceModel(stroop(), **FIXED, **NONLINEAR)).save(tmp_path / "stroop.nc")
    fit = nigdm.load(tmp_path / "stroop.nc")
    assert fit.contrast("v", NAMED)["mean"].item() == pytest.approx(fit.draws()["w"].mean())
    assert len(fit.predict(stroop()[["ink", "word"]][:5], draws=2, random_seed=1)) == 10


@pytest.mark.parametrize("t", ["1", "I(word == ink)"])
def test_congruency_adds_the_word_s_drift_to_the_correct_accumulator(t):
    """`match` follows from the accumulator and the ink, so they must not be crossed freely."""
    with quiet():
        trials = fitted().model.trials
        fit = quick_fit(nigdm.RaceModel(trials, **FIXED, **LINEAR, t=t), draws=50, tune=50)
    base, match, word = fit.summary()["mean"][["v_Intercept", "v_match[True]", f"v_I({NAMED})"]]
    table = fit.parameters(by=["match", "word == ink"]).query("parameter == 'v'")
    found = table.set_index(["match", "word == ink"])["mean"].to_dict()
    # On an incongruent trial, the word names one of the two wrong responses.
    expected = {(False, False): base + word / 2, (False, True): base}
    expected |= {(True, False): base + match, (True, True): base + match + word}
    assert found == pytest.approx(expected)
    effects = fit.contrast("v", "word == ink", by="match")["mean"].tolist()
    assert effects == pytest.approx([-word / 2, word])
    assert fit.contrast("v", "word == ink", across="match")["mean"][0] == pytest.approx(1.5 * word)
    assert len(fit.parameters(by=["match", "word == ink", NAMED]).query("parameter == 'v'")) == 5


def test_the_subjects_and_the_population_are_split_by_congruency_too():
    fit = fitted()
    word = fit.summary()["mean"][f"v_I({NAMED})"]
    table = fit.population(by=["match", "word == ink"]).query("parameter == 'v' and match")
    means = table[table["statistic"] == "mean"]["mean"]
    assert np.diff(means)[0] == pytest.approx(word, abs=0.05)
    assert fit.subjects(by=["match", "word == ink"]).filter(regex=r"^v\[").shape[1] == 4


@pytest.mark.filterwarnings("default::nigdm_pymc.Notice")
@pytest.mark.parametrize("given", [LINEAR, NONLINEAR])
def test_a_word_that_is_spelt_otherwise_gets_a_notice_and_a_neutral_one_does_not(given):
    trials = stroop()
    with quiet():
        misspelt = trials.assign(word=trials["word"].replace("green", "gren"))
        neutral = trials.assign(word=trials["word"].mask(trials.index < 20, "xxxx"))
        told = [" ".join(nigdm.RaceModel(x, **FIXED, **given).notices) for x in (misspelt, neutral)]
    assert "no accumulator is 'gren', and no word is 'green'" in told[0].lower()
    assert "xxxx" not in told[1]


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("word %in% c('red')", "square brackets"),
        ("word in c('red')", "square brackets"),
        ("rt %% 2 > 1", "Write % for"),
    ],
)
def test_r_s_operators_are_explained(text, remedy):
    with pytest.raises(nigdm.InputError, match=remedy):
        nigdm.read_trials(stroop(), query=text, choices=COLOURS)
    with pytest.raises(nigdm.InputError, match=remedy):
        nigdm.RaceModel(stroop(), **FIXED, v=f"match + I({text})")
