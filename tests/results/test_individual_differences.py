"""Correlations across parameters, SDs by group, and correlations with scores."""

import functools
import warnings

import numpy as np
import pandas as pd
import pytest
from designs import WIENER, crossed, experiment, model_of, quick_fit, quiet
from helpers import study_module
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.results.score_correlation import correlation_draws
from nigdm_pymc.results.traits import Trait
from nigdm_pymc.specification import simulation

study = study_module("individual_differences")
pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning")


@functools.cache
def tagged():
    with quiet():
        model, scores = study.with_scores(1, 60, 80)
    return quick_fit(model, draws=500), scores


@functools.cache
def grouped():
    with quiet():
        return quick_fit(study.two_groups(study.SEEDS[0], 60, 80), draws=500)


def test_a_correlation_across_parameters_is_recovered():
    fit = tagged()[0]
    table = fit.correlations().set_index(["first", "second"])
    assert list(table.columns) == ["factor", "mean", "lower", "upper"]
    for pair, truth in {("v", "a"): 0.5, ("v", "t"): 0, ("a", "t"): 0}.items():
        assert table.loc[pair, "lower"] < truth < table.loc[pair, "upper"]
    assert table.loc[("v", "a"), "lower"] > 0
    assert table.loc[("v", "a"), "mean"] == pytest.approx(fit.draws()["corr_id[v, a]"].mean())


def test_each_group_s_sd_is_recovered():
    sds = grouped().population().query("parameter == 'v' and statistic == 'sd'").set_index("group")
    for group, truth in {"control": 0.25, "patient": 0.6}.items():
        assert sds.loc[group, "lower"] < truth < sds.loc[group, "upper"]
    assert sds.loc["control", "upper"] < sds.loc["patient", "lower"]


def test_new_subjects_have_the_sds_and_correlation_of_their_group():
    """The drift shows in a subject's choices, and t in the fastest response."""
    design = crossed(2, id=range(4)).assign(group=lambda x: np.where(x["id"] < 2, "x", "y"))
    term = "(1|p|gr(id, by=group))"
    trials = design.assign(rt=0.9, response=1)
    spec = model_of(trials, **WIENER, v=f"group + {term}", a=1.0, t=f"group + {term}").spec
    values = {"v_sd_id[x]": 0.3, "v_sd_id[y]": 0.9, "t_sd_id[x]": 0.3, "t_sd_id[y]": 0.3}
    values |= {"corr_id[x, v, t]": 0.8, "corr_id[y, v, t]": -0.8, "t_Intercept": -1.0}
    vector = np.array([values.get(name, 0.0) for name in spec.coefficients.labels])
    new = crossed(400, id=range(10, 310)).assign(group=lambda x: np.where(x["id"] % 2, "x", "y"))
    with quiet():
        drawn = simulation.predictions(spec, vector[None], new, np.random.default_rng(1))
    each = drawn.groupby(["group", "id"]).agg(mean=("response", "mean"), t=("rt", "min"))
    each["v"] = 2 * np.arctanh(each["mean"])
    for group, sd, r in (("x", 0.3, 0.8), ("y", 0.9, -0.8)):
        own = each.loc[group]
        assert own["v"].std() == pytest.approx(sd, rel=0.2)
        assert own["v"].corr(np.log(own["t"])) == pytest.approx(r, abs=0.12)


@pytest.mark.parametrize("fit_of", [lambda: tagged()[0], grouped])
def test_such_a_fit_is_saved_whole(fit_of, tmp_path):
    fit_of().save(tmp_path / "fit.nc")
    with quiet():
        again = nigdm.load(tmp_path / "fit.nc")
    assert again.draws(effects=True).equals(fit_of().draws(effects=True))
    assert str(again.model) == str(fit_of().model)


def test_the_plot_and_the_report_show_the_correlations(tmp_path):
    fit = tagged()[0]
    figure, r = nigdm.plot_correlations(fit, ["v", "a"]), fit.correlations()["mean"][0]
    dots = figure.axes[0].lines[0].get_xydata()
    effects = fit.summary(effects=True)["mean"]
    np.testing.assert_allclose(dots[:, 1], effects[[f"a_id[{k}]" for k in range(60)]])
    assert f"r = {r:.2f}" in figure.axes[0].get_title("left")
    with quiet():
        nigdm.write_report(fit, tmp_path / "report.html")
    section = (tmp_path / "report.html").read_text().partition('id="correlations"')[2]
    assert f"{r:.3f}" in section
    with pytest.raises(nigdm.InputError, match="estimates no correlation"):
        nigdm.plot_correlations(grouped())


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        ({"v": "(1|p|subject)", "a": "(1|p|item)"}, "grouped differently"),
        ({"v": "(1|p|subject)", "a": "(1|p|gr(subject, by=group))"}, "grouped differently"),
        ({"v": "(1|gr(subject, by=cond))"}, "subject.*cond|cond.*subject"),
        ({"v": "(1|gr(subject, cor=FALSE))"}, "one column as by="),
        ({"v": "(1|p||subject)"}, "uncorrelated"),
    ],
)
def test_terms_that_cannot_share_a_matrix_are_refused(formulas, message):
    with pytest.raises(nigdm.InputError, match=message):
        model_of(**formulas)


def test_a_tag_in_one_formula_alone_gets_a_notice():
    with pytest.warns(nigdm.Notice, match="Only the formula of v has the tag p"):
        nigdm.Model(experiment(), v="(1|p|subject)", a="(1|subject)")


def _trait(means, error):
    errors = np.full((len(means), 1, 1), error)
    return Trait(means[:, None], errors, np.ones((1, 1)), np.ones((1, 1, 1)))


@pytest.mark.parametrize("reliability", [1.0, 0.5])
def test_a_score_s_correlation_is_that_of_a_grid(reliability):
    rng = np.random.default_rng(1)
    means = rng.normal(0, reliability**0.5, 25)
    score = 0.6 * means + rng.normal(size=25)
    r = np.linspace(-0.995, 0.995, 200)[:, None, None, None]
    mean, sd = np.linspace(-1.5, 1.5, 60)[:, None, None], np.geomspace(0.4, 3, 60)[:, None]
    logs = stats.norm.logpdf(score, mean + sd * r * means, sd * np.sqrt(1 - r**2 * reliability))
    mass = np.exp(logs.sum(axis=-1)).sum(axis=(1, 2)).cumsum()
    expected = np.interp([0.025, 0.5, 0.975], mass / mass[-1], r.ravel() + 0.005)
    draws = correlation_draws(_trait(means, 1 - reliability), 50 + 10 * score, rng)
    np.testing.assert_allclose(np.quantile(draws, [0.025, 0.5, 0.975]), expected, atol=0.04)


def test_scores_get_intervals_as_wide_as_the_sample_calls_for():
    fit, scores = tagged()
    table = fit.correlate("v", scores, on="id").set_index("score")
    assert list(table.columns) == ["mean", "lower", "upper", "n"]
    for name, truth in {"unrelated": 0, "related": 0.5, "through_a": 0}.items():
        assert table.loc[name, "lower"] < truth < table.loc[name, "upper"]
    fisher = 2 * np.tanh(1.96 / np.sqrt(57))
    assert fisher < table.loc["unrelated", "upper"] - table.loc["unrelated", "lower"] < 1.5 * fisher


def test_scores_are_matched_by_id_and_not_by_order():
    fit, scores = tagged()
    scores = scores[["id", "related"]]
    expected, mixed = fit.correlate("v", scores), scores.sample(frac=1, random_state=1)
    assert fit.correlate("v", mixed.rename(columns={"id": "who"}), on="who").equals(expected)
    assert fit.correlate("v", mixed.set_index("id")["related"]).equals(expected)
    with pytest.warns(nigdm.Notice, match="written differently"):
        assert fit.correlate("v", mixed.assign(id=mixed["id"].map("{:03}".format))).equals(expected)


def test_subjects_who_are_missing_on_either_side_are_named():
    fit, scores = tagged()
    scores = scores[["id", "related"]].replace({"id": {3: 103}}).assign(site="north")
    scores.loc[7, "related"], scores.loc[9, "related"] = np.nan, -999
    scores["age"] = ["n/a", *map(str, range(59))]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert fit.correlate("a", scores)["n"].item() == 58
    text = " ".join(str(x.message) for x in caught)
    for words in ("no row in scores: 3.", "trials in the fit: 103.", "1 subject: 7.", "'site'"):
        assert words in text
    assert "related is -999 for 9," in text
    assert "age has 'n/a' among its numbers" in text


@pytest.mark.parametrize(
    ("parameter", "change", "message"),
    [
        ("v", lambda x: x.drop(columns="id"), "never by their order"),
        ("v", lambda x: pd.concat([x, x.tail(1)]), "more than one row for id 59"),
        ("v", lambda x: x.assign(id=x["id"] + 100), "0 in common"),
        ("v", lambda x: x.assign(related=np.inf), "related is infinite for subject 0"),
        ("v", lambda x: x["related"].to_numpy(), "must be a DataFrame"),
        ("sv", lambda x: x, "sv is fixed"),
    ],
)
def test_scores_that_cannot_be_correlated_are_refused(parameter, change, message):
    fit, scores = tagged()
    with pytest.raises(nigdm.InputError, match=message):
        fit.correlate(parameter, change(scores))


def test_a_score_that_goes_with_the_group_alone_goes_with_the_parameter_as_the_group_does():
    rng, is_patient = np.random.default_rng(3), np.arange(40) % 2
    design = crossed(30, id=range(40), cond=["x", "y"])
    effect, own = rng.normal(0, 0.8, 40), rng.normal(0, 0.5, 40) + is_patient
    v = own[design["id"]] + np.where(design["cond"] == "y", 0.5, -0.5) * effect[design["id"]]
    drawn = nigdm.simulate(len(design), v=v, a=1.5, t=0.3, random_seed=rng)
    trials = design.join(drawn[["rt", "response"]]).assign(patient=is_patient[design["id"]] > 0)
    fit = quick_fit(model_of(trials, **WIENER, v="patient + cond + (cond|id)"))
    scores = pd.DataFrame({"id": range(40), "group": is_patient, "effect": effect})
    found = fit.correlate("v", scores)["mean"]
    names = ["patient[True]", "sd_id", "cond_sd_id[y]", "corr_id[Intercept, cond[y]]"]
    shift, s0, s1, r = (fit.draws()[f"v_{name}"] for name in names)
    variance = shift**2 / 4 + s0**2 + s1**2 / 4 + r * s0 * s1
    assert found[0] == pytest.approx((shift / 2 / np.sqrt(variance)).mean(), abs=0.02)
    assert fit.correlate("v", scores, between=("cond", "y", "x"))["lower"][1] > 0.7
