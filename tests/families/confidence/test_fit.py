"""Fits of ratings, and all that is done with them."""

import functools

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from designs import crossed, quick_fit, quiet
from helpers import study_module

import nigdm_pymc as nigdm
from nigdm_pymc.cli.app import main
from nigdm_pymc.inference.initialisation import initialise
from nigdm_pymc.inference.levels import blocks_of_subjects
from nigdm_pymc.inference.posterior import of_some_levels, points_of
from nigdm_pymc.inference.scalar_coordinates import reflected_indices
from nigdm_pymc.inference.target import PosteriorTarget

pytestmark = [
    pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice"),
    pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning"),
]
LEVELS = ["guess", "maybe", "sure"]
TASK = {"rating": ("conf", LEVELS), "stimulus": ("side", "right"), "v": "0 + coh"}
TASK |= {"st": 0, "sv": 0, "lapse": 0}
OF_2DSD = {"v_coh": 5, "a": 1.6, "t": 0.3, "post_time": 0.5, "criteria": 1.1, "gap_1": 0.8}
VISIBILITY = {"weight": 0.5, "visibility_noise": 0.6, "visibility_sv": 0.3, "time_power": 0.8}
DYNAVITE = {"weight": "1", "time_power": "1"}


def design(repeats, **factors):
    return crossed(repeats, **factors, coh=[0.05, 0.2, 0.4], side=["left", "right"])


@functools.cache
def fit_of(truth, fitted):
    def model(trials, name):
        return nigdm.ConfidenceModel(trials, **TASK, **(DYNAVITE if name == "dynaViTE" else {}))

    with quiet():
        values = OF_2DSD | (VISIBILITY if truth == "dynaViTE" else {})
        return quick_fit(model(model(design(200), truth).simulate(values, random_seed=2), fitted))


@pytest.fixture
def fit():
    return fit_of("2DSD", "2DSD")


@pytest.mark.parametrize("name", ["2DSD", "dynaViTE"])
def test_the_true_values_are_found_and_loo_picks_the_true_model(name):
    truth = pd.Series(OF_2DSD | (VISIBILITY if name == "dynaViTE" else {}))
    summary = fit_of(name, name).summary().loc[truth.index]
    assert (abs(summary["mean"] - truth) < 3 * summary["sd"]).all()
    assert summary.loc["criteria", "sd"] < 0.15
    table = nigdm.compare({x: fit_of(name, x) for x in ("2DSD", "dynaViTE")})
    lead = table["elpd"][name] - table["elpd"].drop(name).item()
    assert lead > (2 if name == "dynaViTE" else -2) * table["dse"].max()


@pytest.mark.parametrize("differing", ["criteria", "v"])
def test_a_difference_between_groups_is_found_where_it_is(differing):
    study = study_module("confidence")
    settings = {"draws": 100, "tune": 100, "chains": 2, "cores": 1}
    found = study.differences_found(study.two_groups(differing, 101, st=0, **settings))
    assert found == {name: name == differing for name in found}


def test_the_checks_count_ratings_and_find_what_2dsd_misses(fit):
    table = nigdm.check_predictions(fit, by=[]).set_index(["response", "statistic"])
    trials = fit.model.trials
    errors = trials[(trials["response"] == 1) != (trials["side"] == "right")].sort_values("rt")
    codes = errors["conf"].cat.codes.to_numpy() + 1
    half = len(codes) // 2
    expected = [np.mean(codes == 3), codes.mean(), codes[-half:].mean() - codes[:half].mean()]
    found = table.loc["error", "observed"][["rated sure", "mean rating", "rating, slow − fast"]]
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    assert not table["misfit"].any()
    wrong = nigdm.check_predictions(fit_of("dynaViTE", "2DSD"), by=[]).query("misfit")
    assert "rating, slow − fast" in {*wrong["statistic"]}


def test_the_figure_has_the_field_s_three_checks(fit):
    shares, means, times = nigdm.plot_confidence(fit, draws=40).axes
    trials = fit.model.trials.assign(code=lambda x: x["conf"].cat.codes + 1)
    correct = trials[(trials["response"] == 1) == (trials["side"] == "right")]
    expected = {
        shares: correct.groupby("code").size() / len(trials),
        means: correct.groupby("coh")["code"].mean(),
        times: correct.groupby("code")["rt"].median(),
    }
    for axes, values in expected.items():
        np.testing.assert_allclose(axes.lines[1].get_ydata(), values)
    assert len(nigdm.plot_confidence(fit.model, "side", draws=40).axes) == 6


def test_a_model_of_ratings_is_not_ranked_against_one_without(fit):
    trials = fit.model.trials
    plain = quick_fit(nigdm.Model(trials, v="0 + coh", sv=0, sn=0), draws=60)
    for method in ("loo", "evidence"):
        with pytest.raises(nigdm.InputError, match="only the second explains the ratings"):
            nigdm.compare({"plain": plain, "rated": fit}, method=method)
    assert nigdm.plot_quantiles({"plain": plain, "rated": fit}, draws=40).axes
    with pytest.raises(nigdm.InputError, match="needs a ConfidenceModel"):
        nigdm.plot_confidence(plain)
    other = fit.model.update(trials=trials.assign(conf=trials["conf"][::-1].array))
    with pytest.raises(nigdm.InputError, match="the rating of row"):
        nigdm.compare({"one": fit, "other": quick_fit(other, draws=60)})


def test_results_give_each_criterion_and_arviz_gets_the_ratings(fit):
    draws = fit.draws()
    found = fit.parameters(form="criteria").set_index("parameter")["mean"]
    assert found["criterion_1"] == pytest.approx((draws["criteria"] - draws["gap_1"] / 2).mean())
    own = nigdm.Fit(fit.model, fit.idata.copy())
    own.add_predictions(20, random_seed=1)
    observed = own.idata["observed_data"]["rating"]
    np.testing.assert_array_equal(observed, fit.model.trials["conf"].cat.codes + 1)
    predicted = own.idata["posterior_predictive"]["rating"]
    assert float(predicted.mean()) == pytest.approx(float(observed.mean()), abs=0.03)
    new = fit.predict(design(1), draws=50, random_seed=1)
    assert [*new["conf"].cat.categories] == LEVELS


def test_optimize_and_recover_take_it(fit):
    best = fit.model.optimize(prior=False, random_seed=1)
    estimates = best.estimates.set_index("parameter")["estimate"]
    assert best.converged
    assert best.log_likelihood == pytest.approx(fit.model.log_likelihood(estimates).sum())
    np.testing.assert_allclose(estimates, fit.summary()["mean"], rtol=0.05)
    settings = {"draws": 60, "tune": 100, "chains": 2, "progressbar": False, "random_seed": 1}
    study = nigdm.recover(fit.model, replicates=1, values=OF_2DSD, trials=300, **settings)
    assert {*OF_2DSD} <= {*study.summary()["parameter"]}


@pytest.mark.usefixtures("uncompiled")
def test_pymc_draws_its_ratings_and_those_of_guesses(fit):
    guessing = fit.model.update(criteria=[9, 10], fast_guess=0.2, guess_time=0.1, lapse=0.2)
    values = {name: OF_2DSD[name] for name in ("v_coh", "a", "t", "post_time")}
    drawn = pm.draw(pm.do(guessing.pymc_model, values)["trials"], 5, random_seed=1)
    shares = np.bincount(drawn[..., 2].astype(int).ravel()) / drawn[..., 2].size
    np.testing.assert_allclose(shares, [0, 0.76, 0.12, 0.12], atol=0.02)
    with pytest.raises(nigdm.InputError, match="cannot take a model of ratings"):
        nigdm.from_pymc(fit.model.pymc_model, fit.idata["posterior"].parent, fit.model.trials)


@functools.cache
def subjects():
    """The first never gives the highest rating, and the second gives no other."""
    with quiet():
        model = nigdm.ConfidenceModel(design(20, id=range(5)), **TASK, **DYNAVITE)
        trials = model.simulate(OF_2DSD | VISIBILITY, random_seed=2)
        trials.loc[trials.eval("id == 0") & (trials["conf"] == "sure"), "conf"] = "maybe"
        trials.loc[trials["id"] == 1, "conf"] = "sure"
        return model.update(trials=trials, subject="id")


def test_a_subject_who_never_uses_a_rating_stops_nothing():
    model = subjects().update(weight=1, time_power=0)
    fit = quick_fit(model)
    assert fit.diagnose().r_hat < 1.1
    table = fit.parameters(by="id", form="criteria").query("parameter == 'criterion_2'")
    assert table.sort_values("mean")["id"].iloc[[0, -1]].tolist() == [1, 0]
    assert np.isfinite(model.optimize(by="id", random_seed=1).estimates["estimate"]).all()


@pytest.mark.parametrize("changes", [{"criteria": "0 + response"}, {"simultaneous": True}], ids=str)
def test_straightening_the_ridges_changes_only_the_coordinates(changes):
    spec = subjects().update(**changes).spec
    initial = initialise(spec)
    posterior = initial.posterior.by_level()
    assert len(posterior.parts.ridges.levels) == 5
    point = initial.start(1)
    reflected = reflected_indices(posterior.parts.scalars)
    point[reflected] = np.abs(point[reflected])
    steps = 1e-6 * np.eye(len(point))
    numeric = [(posterior(point + h)[0] - posterior(point - h)[0]) / 2e-6 for h in steps]
    np.testing.assert_allclose(posterior(point)[1], numeric, rtol=1e-3, atol=1e-3)
    back = points_of(spec.coefficients, posterior, posterior.working(point)[None])
    np.testing.assert_allclose(back[0], point, atol=1e-8)

    # The density differs from that in the parameters' own units by the Jacobian.
    def missing(x):
        slopes = [(posterior.working(x + h) - posterior.working(x - h)) / 2e-6 for h in steps]
        own = posterior.with_parts(jacobian=0)(x)[0]
        return posterior(x)[0] - own - np.linalg.slogdet(slopes)[1]

    moved = point.copy()
    moved[posterior.levels.effects[2]] += 0.7
    assert missing(moved) == pytest.approx(missing(point), abs=1e-5)
    alone = of_some_levels(spec, posterior, np.array([2]))
    before, after = (alone.with_extras(x)[1][len(point) + 2] for x in (point, moved))
    assert after - before == pytest.approx(posterior(moved)[0] - posterior(point)[0], abs=1e-4)


def test_the_ridges_move_to_draws_that_lie_far_from_the_mode():
    spec = subjects().update(simultaneous=True).spec
    initial = initialise(spec)
    target = PosteriorTarget(spec, initial)
    assert target.has_ridges
    working = target.working(initial.centre[None])
    (block,) = (each for each in blocks_of_subjects(spec) if each.parameter == "post_time")
    working[0, block.effects[2]] += 1
    points = points_of(spec.coefficients, target.density, working)
    units = target.density.parts.ridges.units
    np.testing.assert_allclose(target.working(target.suit(points)), working, atol=1e-8)

    # The criteria's unit is the SD of confidence, which grows with post_time.
    growth = (target.density.parts.ridges.units / units).reshape(5, -1)[:, 0]
    assert growth[2] > 1.2
    np.testing.assert_allclose(np.delete(growth, 2), 1, atol=0.05)


def test_the_command_line_fits_it_and_the_report_leads_with_confidence(fit, tmp_path, capsys):
    fit.model.trials[::4].to_csv(tmp_path / "trials.csv", index=False)
    command = ["fit", str(tmp_path / "trials.csv"), "--stimulus", "side=right", "--v", "coh"]
    command += ["--fix", "st=0", "--seed", "1", "--cores", "1", "--simultaneous"]
    with pytest.raises(SystemExit, match="2"):
        main([*command, "--rating", "conf"])
    assert '--rating "conf=guess,maybe,sure"' in capsys.readouterr().err
    command += ["--rating", "conf=guess,maybe,sure", "--criteria", "0.7,1.5", "--draws", "200"]
    with pytest.raises(SystemExit, match=r"0|3"):
        main([*command, "--out", str(tmp_path / "out")])
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert page.index("The share of each rating") < page.index('id="data"')
    assert "could not be made" not in page
    family = nigdm.load(tmp_path / "out").spec.family
    assert (family.criteria, family.simultaneous) == ((0.7, 1.5), True)
