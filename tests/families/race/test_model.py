"""`RaceModel`, from its formulas to its report."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from designs import crossed, quick_fit, quiet, working
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.families.diffusion.parameters import PARAMETERS
from nigdm_pymc.inference.log_likelihood import Likelihood

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
KEYS = ["left", "up", "right", "down"]
SHARED = {"v_Intercept": 0.7, "v_match[True]": 2.2, "t": 0.25}
TRUTH = {"diffusion": SHARED | {"a": 1.4}, "ballistic": SHARED | {"a": 0.9, "start": 0.7}}


def plan(repeats=10, **arguments):
    design = crossed(repeats, id=[1, 2, 3], cue=["early", "late"], target=KEYS)
    return nigdm.RaceModel(design, **{"choices": KEYS, "stimulus": "target", "st": 0} | arguments)


@functools.cache
def trials_of(kind="diffusion", repeats=10):
    return plan(repeats, accumulators=kind, lapse=0).simulate(TRUTH[kind], random_seed=1)


def race(**arguments):
    return nigdm.RaceModel(**{"trials": trials_of(), "stimulus": "target", "st": 0} | arguments)


@functools.cache
def hierarchical():
    return quick_fit(race(subject="id", v="match + (match||id)", a="accumulator + cue"))


def each_trial(model, values):
    likelihood = Likelihood(model.spec, pointwise=True)
    likelihood(working(model, values))
    return likelihood.each_trial()


def test_each_accumulator_gets_its_own_values():
    trials = trials_of().assign(x=np.linspace(0, 1, 240))
    model = race(trials=trials, v="match + x", a="accumulator", t="cue", lapse=0)
    values = {"v_Intercept": 0.5, "v_match[True]": 2, "v_x": 0.4, "t_Intercept": np.log(0.2)}
    values |= {"t_cue[late]": -0.3, "a_Intercept": 0.2}
    values |= {f"a_accumulator[{key}]": k / 10 for k, key in enumerate(KEYS) if k}
    v = 0.5 + 2 * (trials[["target"]].to_numpy() == KEYS) + 0.4 * trials[["x"]].to_numpy()
    a, won = np.exp(0.2 + np.arange(4) / 10), trials[["response"]].to_numpy() == [1, 2, 3, 4]
    time = (trials["rt"] - 0.2 * np.exp(-0.3 * (trials["cue"] == "late"))).to_numpy()[:, None]
    law = stats.invgauss(1 / (a * v), scale=a * a)
    expected = np.where(won, law.logpdf(time), law.logsf(time)).sum(axis=1)
    np.testing.assert_allclose(each_trial(model, values), expected, rtol=1e-10)


def test_a_formula_of_ones_own_can_give_each_option_its_value():
    trials = trials_of().assign(worth=np.linspace(1, 2, 240))
    own = race(
        trials=trials,
        v="1 + k * where(accumulator == 'up', worth, 0) + 2 * match",
        define={"k": "1"},
        priors={"k": "Normal(0, 1)"},
    )
    linear = race(trials=trials, v="match + accumulator:worth")
    shared = {"a": 1.3, "t": 0.2, "lapse": 0.02}
    slopes = {f"v_accumulator:worth[{key}]": 0.6 * (key == "up") for key in KEYS}
    expected = each_trial(linear, shared | slopes | {"v_Intercept": 1, "v_match[True]": 2})
    np.testing.assert_allclose(each_trial(own, shared | {"k": 0.6}), expected)


def test_a_fit_conditions_on_a_response_only_where_there_is_no_deadline():
    trials = pd.DataFrame({"rt": [0.8, 0.8, np.nan], "response": [1, 1, 0], "end": [np.inf, 3, 3]})
    model = nigdm.RaceModel(trials, v="1", t=0, lapse=0, omission=0, deadline="end")
    law, ever = stats.invgauss(1 / 0.5), np.exp(-2 * 0.5)
    density = ever * law.pdf(0.8) * (1 - ever * law.cdf(0.8))
    expected = [density / (1 - (1 - ever) ** 2), density, (1 - ever * law.cdf(3)) ** 2]
    np.testing.assert_allclose(np.exp(each_trial(model, {"v": -0.5, "a": 1})), expected)

    many = model.update(trials=trials.iloc[[0, 1] * 4000]).simulate(
        {"v": -0.5, "a": 1}, random_seed=1
    )
    omitted = (many["response"] == 0).groupby(many["end"]).mean()
    assert omitted.tolist() == pytest.approx([expected[2], 0], abs=0.025)
    assert omitted[np.inf] == 0
    with pytest.raises(nigdm.InputError, match="almost never comes"):
        model.simulate({"v": -20, "a": 1})


def test_unanswered_races_with_no_deadline_are_censored_at_the_slowest_response():
    trials = pd.DataFrame({"rt": [0.8, 2.0, np.nan], "response": [1, -1, 0]})
    model = nigdm.RaceModel(trials, v="1", t=0, lapse=0)
    law, ever, times = stats.invgauss(1 / 0.5), np.exp(-2 * 0.5), np.array([0.8, 2.0])
    densities = 0.9 * ever * law.pdf(times) * (1 - ever * law.cdf(times))
    expected = [*densities, 0.1 + 0.9 * (1 - ever * law.cdf(2.0)) ** 2]
    found = model.log_likelihood({"v": -0.5, "a": 1, "omission": 0.1})
    np.testing.assert_allclose(np.exp(found), expected)


def test_a_race_that_waits_keeps_its_omissions_but_no_endless_race():
    given = {"choices": [1, 2], "v": "1", "t": 0, "lapse": 0, "omission": "1"}
    plan, values = (
        nigdm.RaceModel(crossed(8000, k=[1]), **given),
        {"v": -0.5, "a": 1, "omission": 0.2},
    )
    law, ever = stats.invgauss(1 / 0.5), np.exp(-2 * 0.5)
    kept = 0.2 + 0.8 * (1 - (1 - ever) ** 2)
    trials = plan.simulate(values, random_seed=1)
    omitted, rt = trials["response"] == 0, trials["rt"]
    assert stats.binomtest(omitted.sum(), 8000, 0.2 / kept).pvalue > 1e-3
    expected = np.where(omitted, 0.2, 0.8 * ever * law.pdf(rt) * (1 - ever * law.cdf(rt))) / kept
    np.testing.assert_allclose(np.exp(plan.with_outcomes(trials).log_likelihood(values)), expected)


@pytest.mark.parametrize("kind", TRUTH)
def test_four_responses_are_recovered(kind):
    model = race(trials=trials_of(kind, 80), accumulators=kind, lapse=0)
    table = quick_fit(model).summary().loc[[*TRUTH[kind]]]
    assert (abs(table["mean"] - pd.Series(TRUTH[kind])) < 3 * table["sd"]).all()
    assert (table["sd"] < 0.35).all()  # about half of the priors' SDs, or less


def test_the_defaults():
    tidy = {"omission": 0, "fast_guess": 0, "guess_time": PARAMETERS["guess_time"].start}
    model = nigdm.RaceModel(trials_of(), stimulus="target")
    assert model.fixed == {"sv": 0, "sn": 0, **tidy}
    assert model.coefficients.labels == ["v_Intercept", "v_match[True]", "a", "t", "st", "lapse"]
    lba = nigdm.RaceModel(trials_of(), accumulators="ballistic")
    assert lba.fixed == {"sv": 1, "st": 0, **tidy}
    drifts = [f"v_accumulator[{key}]" for key in KEYS]
    assert lba.coefficients.labels == [*drifts, "a", "start", "t", "lapse"]
    changed = model.update(accumulators="ballistic", stimulus=None)
    assert (changed.names, changed.fixed) == (lba.names, lba.fixed)
    assert race(accumulators="ballistic", sv=1, lapse=0, subject="id").notices == []


def test_results_are_split_by_accumulator_and_match():
    fit = hierarchical()
    draws, table = fit.draws(), fit.parameters(by=["match", "accumulator"], at={"cue": "early"})
    means = table.set_index(["parameter", "match", "accumulator"])["mean"]
    assert means["v", True, "up"] == pytest.approx(
        (draws["v_Intercept"] + draws["v_match[True]"]).mean()
    )
    threshold = np.exp(draws["a_Intercept"] + draws["a_accumulator[down]"]).mean()
    assert means["a", False, "down"] == pytest.approx(threshold)
    assert fit.contrast("v", "match")["mean"].item() == pytest.approx(draws["v_match[True]"].mean())
    assert {"v[match=True]", "a[accumulator=up, cue=late]"} <= {*fit.subjects()}
    assert len(fit.population(by="match").query("parameter == 'v'")) == 4
    assert nigdm.plot_effect(fit, "a", x="accumulator").axes


def test_checks_count_correct_and_error_or_each_response():
    trials, table = trials_of(), nigdm.check_predictions(hierarchical(), by=[], draws=40)
    correct = np.array(KEYS)[trials["response"] - 1] == trials["target"]
    observed = table.set_index(["statistic", "response"])["observed"]
    assert observed["share", "correct"] == pytest.approx(correct.mean())
    assert observed["rt 50%", "error"] == pytest.approx(trials["rt"][~correct].median())
    assert not table["misfit"].any()
    table = nigdm.check_predictions(race(stimulus=None), draws=40).query("statistic == 'share'")
    assert table["response"].tolist() == KEYS
    np.testing.assert_allclose(table["observed"], np.bincount(trials["response"])[1:] / 240, 1e-6)
    assert nigdm.plot_quantiles(trials, stimulus="target", by="cue").axes


def test_the_report_and_the_saved_fit(tmp_path):
    (fit := hierarchical()).save(tmp_path / "fit.nc")
    loaded = nigdm.load(tmp_path / "fit.nc")
    assert str(loaded.model) == str(pickle.loads(pickle.dumps(fit.model))) == str(fit.model)
    assert "st" in loaded.model.update(st="1").coefficients.labels
    new = pd.DataFrame({"id": [1, 9], "cue": "late", "target": ["UP", "down"]})
    drawn = loaded.predict(new, draws=100, random_seed=1)
    assert drawn.groupby("target")["response"].median().to_dict() == {"UP": 2, "down": 4}
    with quiet():
        nigdm.write_report(loaded, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(x in page for x in ("racing diffusion model", "conditioned on a response"))
    assert "could not be made" not in page


def test_optimize_and_recover():
    model = race(subject="id", lapse=0)
    best = model.optimize(by="id", random_seed=1).estimates.query("parameter == 'v_match[True]'")
    assert (abs(best["estimate"] - 2.2) < 3 * best["se"]).all()
    settings = {"replicates": 2, "trials": 200, "progressbar": False, "random_seed": 1}
    with quiet(), nigdm.workers(1) as one:
        study = nigdm.recover(
            race(lapse=0), values=TRUTH["diffusion"], draws=100, tune=100, executor=one, **settings
        )
    assert (abs(study.estimates.eval("(mean - truth) / sd")) < 4).all()


def test_ten_responses_of_which_one_is_never_made():
    digits, values = list(range(10)), TRUTH["diffusion"]
    design = crossed(15, shown=digits[:9])
    given = {"stimulus": "shown", "st": 0, "lapse": 0}
    trials = nigdm.RaceModel(design, **given).simulate(values, random_seed=1)
    trials = nigdm.read_trials(trials, choices=digits)
    fit = quick_fit(nigdm.RaceModel(trials, **given, a="1 + (1|accumulator)"))
    assert fit.parameters(by="accumulator").query("parameter == 'a'")["mean"].argmax() == 9


def test_a_race_is_ranked_against_a_diffusion_model_however_the_choices_are_coded():
    design = crossed(200, side=["left", "right"])
    drawn = nigdm.simulate(
        400, v=np.where(design["side"] == "left", 1.5, -1.5), a=1.5, t=0.3, random_seed=1
    )
    table = design.assign(rt=drawn["rt"], response=drawn["response"].map({1: "left", -1: "right"}))
    signed = nigdm.read_trials(table, upper="left")
    models = {
        "diffusion": nigdm.Model(signed, stimulus=("side", "left"), sv=0, sn=0),
        "race": nigdm.RaceModel(signed, stimulus="side", st=0),
        "as in Model": nigdm.RaceModel(signed, stimulus=("side", "left"), st=0),
        "numbered": nigdm.RaceModel(table, choices=["right", "left"], stimulus="side", st=0),
    }
    values = TRUTH["diffusion"] | {"lapse": 0.02}
    first, *others = (each_trial(model, values) for model in [*models.values()][1:])
    np.testing.assert_allclose(others, [first, first])
    fits = {name: quick_fit(models[name]) for name in ("diffusion", "race", "numbered")}
    assert {*fits["race"].predict(draws=2, random_seed=1)["response"]} == {1, -1}
    with quiet():
        elpd = nigdm.compare(fits)["elpd"]
        assert nigdm.plot_quantiles(fits, draws=40).axes
    assert elpd["race"] == pytest.approx(elpd["numbered"], abs=1)
    assert 0 < abs(elpd["diffusion"] - elpd["race"]) < 20


@pytest.mark.parametrize(
    ("arguments", "fixes_it"),
    [
        ({"sv": "1"}, False),
        ({"sv": "match"}, False),
        ({"sv": "0 + cue", "v": "match * cue"}, False),
        ({"sv": "1", "start": 0}, False),
        ({"sv": "1", "subject": "id", "links": {"a": "softplus"}}, False),
        ({"sv": "2 * s", "define": {"s": "1"}, "priors": {"s": "HalfNormal(1)"}}, False),
        ({"sv": "0 + I(match)", "a": "match", "start": "match"}, False),
        ({"sv": "0 + I(match)"}, True),
        ({"sv": "match", "a": 1.0}, True),
        ({"sv": "1", "start": 0.5}, True),
        (
            {"sv": "where(match, s, 1)", "define": {"s": "1"}, "priors": {"s": "HalfNormal(1)"}},
            True,
        ),
        ({"v": "match * cue * accumulator", "a": "cue * accumulator", "start": "cue"}, True),
    ],
)
def test_the_lba_needs_a_fixed_scale(arguments, fixes_it):
    if fixes_it:
        assert race(accumulators="ballistic", **arguments).coefficients.size
        return
    with pytest.raises(nigdm.InputError, match=r"scale of this model is not fixed.*sv=1"):
        race(accumulators="ballistic", **arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"stimulus": "cue"},
            "'early', 'late', which names no response.*'left', 'up', 'right', 'down'",
        ),
        ({"stimulus": ("target", "up")}, "name of the column"),
        ({"stimulus": None, "v": "match"}, "stimulus="),
        ({"t": "accumulator"}, "t belongs to the whole trial"),
        ({"lapse": "(1|accumulator)"}, "cannot depend on accumulator"),
        ({"start": "1"}, "Only accumulators='ballistic'"),
        ({"accumulators": "ballistic", "sn": "1"}, "Only accumulators='diffusion'"),
        ({"accumulators": "ballistic", "sv": 0}, "sv .* above 0"),
        ({"accumulators": "balistic"}, "Did you mean 'ballistic'"),
        ({"choices": KEYS[:3]}, "holds 'down'.*only 'left', 'up', 'right'"),
    ],
)
def test_what_cannot_be_meant_is_refused(arguments, message):
    with pytest.raises(nigdm.InputError, match=message):
        race(**arguments)


def test_a_saved_model_changes_as_the_original_does():
    for given, changes in [
        ({}, {"accumulators": "ballistic"}),
        ({"accumulators": "ballistic"}, {"accumulators": "diffusion"}),
        ({"stimulus": None, "subject": "id"}, {"stimulus": "target"}),
    ]:
        copy = pickle.loads(pickle.dumps(model := race(**given, st=None)))
        assert str(copy.update(**changes)) == str(model.update(**changes))


def test_a_solution_in_which_races_seldom_end_is_pointed_out():
    with pytest.warns(nigdm.Notice, match="of the races would never end"):
        race(v=-1.0, lapse=0).optimize(random_seed=1)
    notes = quick_fit(race(v=-1.0, lapse=0), draws=20).diagnose().notes
    assert any("never end" in note for note in notes)
    assert "never end" not in str(hierarchical().diagnose())


def test_accumulators_that_cannot_differ_are_pointed_out():
    assert "No formula names match" in race(v="cue").notices[0]
    assert "equally likely" in race(v="cue", stimulus=None).notices[0]
    assert race(v="accumulator * target", trials=trials_of().drop(columns="id")).notices == []


def test_mistakes_in_the_table():
    with pytest.raises(nigdm.InputError, match="makes its own match"):
        race(trials=trials_of().assign(Match=1))
    shifted = trials_of().assign(target=np.roll(trials_of()["target"], 10))
    assert "responses are correct if target names" in race(trials=shifted, subject="id").notices[0]
    gappy = trials_of().assign(target=trials_of()["target"].mask(lambda x: x.index < 2))
    assert "Left out 2 trials" in race(trials=gappy).notices[0]


def test_each_stacked_density_holds_its_response_s_share():
    (axes,) = nigdm.plot_distributions(race(stimulus=None), draws=40).axes
    steps = [line.get_xydata() for line in axes.lines if line.get_drawstyle() == "steps-post"]
    areas = [
        np.diff(x[:, 0]) @ (x[:-1, 1] - y) for x, y in zip(steps, axes.get_yticks(), strict=True)
    ]
    assert [text.get_text() for text in axes.get_yticklabels()] == KEYS
    assert areas == pytest.approx(np.bincount(trials_of()["response"])[1:] / 240, abs=0.013)
