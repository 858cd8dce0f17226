"""Checks, figures and printing, where predictors are numeric or many."""

import functools

import numpy as np
import pandas as pd
import pytest
from results.fitting import WIENER, experiment, fitted, quietly
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.results.cells import in_bins
from nigdm_pymc.results.predictive import RESULTS
from nigdm_pymc.support.files import csv_text

COHERENCES = [-0.5, -0.25, -0.12, -0.06, 0, 0.06, 0.12, 0.25, 0.5]


def answered(design, v, seed=1):
    drawn = nigdm.simulate(len(design), v=np.asarray(v), a=1.6, t=0.3, random_seed=seed)
    return design.join(drawn[["rt", "response"]])


@functools.cache
def dots(saturates, continuous=False):
    coh = np.linspace(-0.5, 0.5, 1800) if continuous else np.tile(COHERENCES, 200)
    design = pd.DataFrame({"coh": coh, "cue": np.tile(["off", "on"], 900)})
    v = 2.5 * np.tanh(10 * coh) if saturates else 5 * coh
    return fitted(answered(design, v), v="coh + cue", st=0)


def shares(table):
    return table.query("statistic == 'share'")


@pytest.mark.parametrize("continuous", [False, True])
def test_a_drift_that_saturates_is_flagged_and_a_linear_one_is_not(continuous):
    flagged = nigdm.check_predictions(dots(True, continuous)).query("misfit")
    assert flagged.query("cue == 'all'")["coh"].nunique() >= 3
    assert not nigdm.check_predictions(dots(False, continuous))["misfit"].any()


def test_a_row_holds_the_trials_that_its_columns_name(tmp_path):
    trials, table = dots(True).model.trials, nigdm.check_predictions(dots(True), draws=40)
    assert list(table) == ["cue", "coh", *RESULTS]
    assert len(shares(table)) == 2 + 9 + 18
    for row in shares(table).to_dict("records"):
        own = trials
        for name in (name for name in ("cue", "coh") if row[name] != "all"):
            own = own[own[name] == row[name]]
        assert (row["n"], row["observed"]) == pytest.approx(
            (len(own), own["response"].eq(1).mean())
        )
    (tmp_path / "check.csv").write_text(csv_text(table), encoding="utf-8")
    assert "-0.5" in {*pd.read_csv(tmp_path / "check.csv")["coh"]}


def test_many_predictors_are_each_seen_in_cells_that_are_not_small():
    rng, names = np.random.default_rng(1), [f"f{k}" for k in range(7)]
    design = pd.DataFrame({name: rng.choice(["p", "q"], 600) for name in names})
    design = design.assign(id=np.arange(600) % 30, theta=rng.normal(size=600))
    trials = answered(design.assign(age=20 + design["id"]), np.ones(600))
    formulas = {"v": f"{' + '.join(names)} + (1|id)", "a": "age + (1|id)", "t": "theta + (1|id)"}
    model = quietly(nigdm.Model, trials, subject="id", **formulas, **WIENER, st=0)
    table = shares(nigdm.check_predictions(model, draws=40))
    pooled, predictors = table.query("id == 'all'"), [*names, "age", "theta"]
    alone = pooled[(pooled[predictors] != "all").sum(axis=1) == 1]
    for name in predictors:
        assert alone.loc[alone[name] != "all", "n"].sum() == 600
    assert alone["age"].nunique() == 1 + 6  # whole numbers are cut too
    assert pooled["n"].median() >= 20
    assert table.query("id != 'all'")["n"].mean() >= 10


def test_a_numeric_predictor_is_seen_for_each_subject():
    design = pd.DataFrame({"id": np.arange(1600) % 8, "x": np.linspace(-1, 1, 1600)})
    trials = answered(design, np.where(design["id"] == 5, -2, 2) * design["x"])
    table = nigdm.check_predictions(fitted(trials, v="x + (1|id)", subject="id", st=0))
    assert shares(table).query("misfit")["id"].mode().tolist() == ["5"]


def test_a_predictor_may_have_the_name_of_a_result():
    model = nigdm.Model(experiment(200).assign(n=[1, 2] * 100), v="n", **WIENER, st=0)
    with pytest.warns(nigdm.Notice, match="calls yours n_2"):
        table = shares(nigdm.check_predictions(model, draws=40))
    assert dict(zip(table["n_2"], table["n"], strict=True)) == {"all": 200, 1: 100, 2: 100}


def test_bins_keep_ties_together_and_have_names_of_their_own():
    mostly_zero = in_bins(pd.Series([0.0] * 97 + [1.0, 2.0, 3.0]), 4)
    assert mostly_zero.value_counts().to_dict() == {"0": 97, "1 to 3": 3}
    assert in_bins(pd.Series(1 + 1e-9 * np.arange(40)), 4).value_counts().tolist() == [10] * 4


def test_choice_and_time_are_drawn_against_a_predictor():
    fit = dots(True)
    figure = nigdm.plot_choices(fit, x="coh", draws=100)
    assert [axes.get_title("left") for axes in figure.axes[::2]] == ["cue: off", "cue: on"]
    seen, drawn = (x.query("cue == 'on'") for x in (fit.model.trials, fit.predict(random_seed=2)))
    for line, trials, error in zip(figure.axes[2].lines, (drawn, seen), (0.04, 1e-9), strict=True):
        expected = trials["response"].eq(1).groupby(trials["coh"]).mean()
        np.testing.assert_allclose(line.get_xydata().T, [COHERENCES, expected], atol=error)
    medians = seen.query("response == 1").groupby("coh")["rt"].median()
    np.testing.assert_allclose(figure.axes[3].lines[1].get_ydata()[4:], medians[0.0:])


def test_trials_alone_and_several_fits_are_drawn_against_it_too():
    trials = dots(True, continuous=True).model.trials
    x = nigdm.plot_choices(trials, x="coh").axes[0].lines[0].get_xdata()
    np.testing.assert_allclose(x, trials["coh"].to_numpy().reshape(8, -1).mean(axis=1))
    both = nigdm.plot_choices({"one": dots(True), "two": dots(True)}, x="coh", by=[], draws=40)
    assert [axes.get_title("left") for axes in both.axes[::2]] == ["one", "two"]


@pytest.mark.parametrize(
    ("x", "message"),
    [("cue", "column of numbers"), ("rt", "model predicts"), ("gap", "row 0"), ("co", "'coh'")],
)
def test_a_column_that_cannot_be_an_axis_is_named(x, message):
    trials = dots(True).model.trials.assign(gap=np.nan)
    with pytest.raises(nigdm.InputError, match=message):
        nigdm.plot_choices(trials, x=x)


def test_panels_split_by_a_number_only_while_each_subject_keeps_enough_trials():
    trials = dots(True).model.trials
    for people, panels in ((2, 9), (20, 1)):
        table = trials.assign(id=np.arange(len(trials)) % people)
        model = quietly(nigdm.Model, table, v="coh + (1|id)", subject="id", **WIENER, st=0)
        assert len(nigdm.plot_distributions(model, draws=40).axes) == panels


def test_the_report_flags_and_draws_the_predictor(tmp_path):
    quietly(nigdm.write_report, dots(True), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert f"misses {nigdm.check_predictions(dots(True))['misfit'].sum()} of" in page
    assert "Choices and times against coh." in page


def test_a_printed_parameter_says_where_its_predictor_stands():
    trials = experiment(200).assign(dose=[1, 1, 2, 10] * 50)
    fit = fitted(trials, v="dose", a="condition", st=0)
    draws = fit.draws()
    value = (draws["v_Intercept"] + 3.5 * draws["v_dose"]).mean()
    (line,) = (line for line in str(fit).splitlines() if "dose = " in line)
    assert line.split()[:7] == ["v", "(at", "mean", "dose", "=", "3.5)", f"{value:.3f}"]
    assert "at mean dose = 3.5" in fit._repr_html_()


def test_a_prior_is_drawn_as_its_limit_cuts_it():
    priors = {"t": "LogNormal(-1.5, 0.3)", "st": "Uniform(0, 1)"}
    fit = fitted(experiment(100), st="1", priors=priors)
    x, y = nigdm.plot_priors(fit, "st").axes[0].lines[0].get_data()
    allowed = stats.lognorm(0.3, scale=np.exp(-1.5)).sf(x / 2)
    np.testing.assert_allclose(y, allowed, atol=0.08)
