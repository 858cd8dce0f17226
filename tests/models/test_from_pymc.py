"""A PyMC model is given our own draws, so that all that follows must agree with our own fit."""

import functools
import inspect

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from designs import experiment, model_of, quick_fit, quiet

import nigdm_pymc as nigdm

pytestmark = [
    pytest.mark.usefixtures("uncompiled"),
    pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice"),
    pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning"),
]
LEVELS = ["a", "b", "c"]


@functools.cache
def ours(deadline=None):
    task = {"deadline": deadline} if deadline else {}
    return quick_fit(
        model_of(v="0 + cond", sv=0.5, sn=0, st=0, lapse=0, omission=0, **task), draws=100
    )


def pairs(trials, deadline=np.inf):
    late = trials["rt"].isna() | (trials["rt"] > deadline)
    return np.column_stack([trials["rt"].mask(late, deadline), trials["response"].mask(late, 0)])


def theirs(deadline=None, parts=1):
    trials, posterior = experiment(), ours(deadline).idata["posterior"].to_dataset()
    with pm.Model(coords={"cond": LEVELS}) as model:
        codes = pm.Data("codes", trials["cond"].map(LEVELS.index).to_numpy())
        v = pm.Normal("drift", 0, 3, dims="cond")[codes]
        shared = {"a": pm.Gamma("a", 4, 2), "t": pm.Uniform("t", 0, 1), "sv": 0.5}
        limit = trials[deadline] if deadline else np.inf
        for k, rows in enumerate(np.split(np.arange(240), parts)):
            task = {"deadline": limit.to_numpy()[rows]} if deadline else {}
            nigdm.NIGDM(f"y{k}", v=v[rows], **shared, **task, observed=pairs(trials, limit)[rows])
    drift = xr.DataArray(ours(deadline).vectors()[..., :3], dims=("chain", "draw", "cond"))
    groups = {
        "posterior": posterior[["a", "t"]].assign(drift=drift).assign_coords(cond=LEVELS),
        "sample_stats": ours(deadline).idata["sample_stats"].to_dataset()[["diverging", "energy"]],
        "constant_data": xr.Dataset({"codes": ("trial", codes.get_value())}),
    }
    return model, xr.DataTree.from_dict(groups), trials


@pytest.mark.parametrize(("deadline", "parts"), [(None, 1), (None, 2), ("limit", 1)])
def test_it_has_the_loo_of_the_same_model_written_with_formulas(deadline, parts):
    fit = nigdm.from_pymc(*theirs(deadline, parts))
    table = nigdm.compare({"theirs": fit, "ours": ours(deadline)})
    assert table["elpd_diff"].abs().max() < 1e-3


def test_its_estimates_verdict_and_checks_are_those_of_that_model():
    fit = nigdm.from_pymc(*theirs(), by="cond")
    assert list(fit.summary().index) == ["drift[a]", "drift[b]", "drift[c]", "a", "t"]
    np.testing.assert_allclose(fit.summary(), ours().summary())
    assert not fit.diagnose().ok
    assert "pm.sample" in str(fit.diagnose())
    one, other = (nigdm.check_predictions(x, by="cond", random_seed=1) for x in (fit, ours()))
    np.testing.assert_allclose(one["observed"], other["observed"])
    assert (
        (other["lower"].values < one["predicted"]) & (one["predicted"] < other["upper"].values)
    ).all()


def test_by_may_be_an_expression():
    fit = nigdm.from_pymc(*theirs(), by="cond == 'b'")
    sizes = nigdm.check_predictions(fit, draws=40).groupby("cond == 'b'")["n"].max()
    assert sizes.to_dict() == {False: 160, True: 80}
    with pytest.raises(nigdm.InputError, match="what the model predicts"):
        nigdm.from_pymc(*theirs(), by="rt > 1")


def test_a_continuous_column_of_by_is_checked_in_bins():
    model, idata, trials = theirs()
    fit = nigdm.from_pymc(model, idata, trials.assign(dose=np.arange(240)), by="dose")
    table = nigdm.check_predictions(fit, draws=40).query("statistic == 'share'")
    assert table.query("dose != 'all'")["n"].tolist() == [60] * 4


def test_its_priors_are_drawn_as_their_limits_cut_them():
    trials, posterior = experiment(), ours().idata["posterior"].to_dataset()
    with pm.Model() as model:
        t, st = pm.Uniform("t", 0, 1), pm.Uniform("st", 0, 2)
        nigdm.NIGDM("y", v=1, a=1.5, t=t, st=st, observed=pairs(trials))
    drawn = posterior[["t"]].assign(st=posterior["t"] / 2)
    fit = nigdm.from_pymc(model, xr.DataTree.from_dict({"posterior": drawn}), trials)
    x, y = nigdm.plot_priors(fit, "t").axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, x / x.max(), atol=0.1)  # st ≤ 2·t has the chance t


def test_the_plots_of_predictions_take_it_alone_or_beside_another_fit():
    fit = nigdm.from_pymc(*theirs(), by="cond")
    alone = nigdm.plot_quantiles(fit, draws=40)
    beside = nigdm.plot_quantiles({"theirs": fit, "ours": ours()}, draws=40)
    assert "priors" not in " ".join(text.get_text() for text in alone.legends[0].texts)
    assert "theirs" in " ".join(text.get_text() for text in beside.legends[0].texts)
    assert nigdm.plot_distributions(fit, draws=40).axes[0].has_data()


def test_its_divergences_are_reported():
    model, idata, trials = theirs()
    stats = idata["sample_stats"].to_dataset()
    idata["sample_stats"] = stats.assign(diverging=xr.ones_like(stats["diverging"]))
    assert "200 divergences" in str(nigdm.from_pymc(model, idata, trials).diagnose())


def test_its_report_shows_the_model(tmp_path):
    with quiet():
        nigdm.write_report(nigdm.from_pymc(*theirs(), by="cond"), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "drift[b]" in page
    assert "y0 ~ NIGDM(t=t, a=a, v=f(codes, drift), sv=0.5)" in page


def test_a_later_set_data_changes_nothing_and_an_earlier_one_is_refused():
    model, idata, trials = theirs()
    fit = nigdm.from_pymc(model, idata, trials)
    before = fit.predict(draws=2, random_seed=1)
    pm.set_data({"codes": np.zeros(240, int)}, model)
    assert fit.predict(draws=2, random_seed=1).equals(before)
    with pytest.raises(nigdm.InputError, match="codes is not what it was"):
        nigdm.from_pymc(model, idata, trials)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("save", "Such a model is code"),
        ("extend", "Run pm.sample"),
        ("marginal_likelihood", "compare it by LOO"),
        ("add_prior", "pm.sample_prior_predictive"),
        ("parameters", "needs the formulas"),
        ("hypothesis", "needs the formulas"),
        ("spec", "needs the formulas"),
        ("misspelt", "no attribute 'misspelt'$"),
    ],
)
def test_what_needs_formulas_is_absent_and_says_why(name, reason):
    fit = nigdm.from_pymc(*theirs())
    assert not hasattr(fit, name)
    assert name not in dir(fit)
    with pytest.raises(AttributeError, match=reason):
        getattr(fit, name)


def test_every_method_that_it_has_works():
    fit = nigdm.from_pymc(*theirs())
    vectors = fit.vectors()[0, :2]
    rng = np.random.default_rng(1)
    arguments = {
        "simulated": (vectors, rng),
        "some_vectors": (2, rng),
        "warn_unless_converged": ("this",),
        "within_limits": (vectors,),
    }
    for name, method in inspect.getmembers(fit, inspect.ismethod):
        if not name.startswith("_"):
            result = method(*arguments.get(name, ()))
            if inspect.isgenerator(result):
                assert list(result)
    assert {"log_likelihood", "posterior_predictive"} <= {*fit.idata.children}


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (nigdm.check_priors, "needs the formulas"),
        (nigdm.plot_correlations, "needs the formulas"),
        (nigdm.plot_pulse, "needs the formulas"),
        (nigdm.whole_runs, "a model that learns"),
        (lambda fit: nigdm.plot_effect(fit, "v"), "needs the formulas"),
        (lambda fit: nigdm.plot_parameters(fit, by="cond"), "needs the formulas"),
        (lambda fit: nigdm.write_report(fit, "x.html", hypotheses="a > 1"), "needs the formulas"),
        (lambda fit: nigdm.recover(fit, replicates=1), "A study needs a Model"),
        (lambda fit: fit.predict(experiment()), "only you know how new trials enter"),
        (lambda fit: nigdm.compare({"x": fit, "y": ours()}, method="evidence"), "by LOO"),
    ],
)
def test_what_cannot_work_says_why(call, reason, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(nigdm.InputError, match=reason):
        call(nigdm.from_pymc(*theirs()))


def test_a_model_draws_and_table_that_do_not_belong_together_are_refused():
    model, idata, trials = theirs()
    lacking = xr.DataTree.from_dict({"posterior": idata["posterior"].to_dataset().drop_vars("t")})
    with pm.Model() as other:
        pm.Normal("y", pm.Normal("a"), observed=trials["rt"])
    for arguments, message in [
        ((model, idata, trials[::-1]), "Row 0 of the table"),
        ((model, idata, trials[:100]), "observes 240 trials, and the table has 100"),
        ((model, lacking, trials), "no draws of t"),
        ((other, idata, trials), "this one observes y"),
        ((ours().model, idata, trials), "has its own fit"),
    ]:
        with pytest.raises(nigdm.InputError, match=message):
            nigdm.from_pymc(*arguments)


@pytest.mark.parametrize(("scale", "is_same"), [(1, True), (0.3, False)])
def test_draws_of_a_model_that_was_changed_since_get_a_note(scale, is_same):
    model, idata, trials = theirs()
    draws = idata["posterior"].to_dataset().isel(chain=0)
    v, a, t = draws["drift"].to_numpy(), draws["a"].to_numpy(), draws["t"].to_numpy()
    values = {"v": scale * v[:, trials["cond"].map(LEVELS.index)], "a": a[:, None], "t": t[:, None]}
    lp = nigdm.logpdf(trials["rt"], trials["response"], sv=0.5, **values).sum(axis=1)
    lp += 4 * np.log(a) - 2 * a + np.log(t * (1 - t)) - (v**2).sum(axis=1) / 18
    stats = idata["sample_stats"].to_dataset()
    idata["sample_stats"] = stats.assign(lp=(("chain", "draw"), [lp, lp]))
    notes = " ".join(nigdm.from_pymc(model, idata, trials).diagnose().notes)
    assert ("another model's" not in notes) == is_same


def test_nutpie_s_statistics_get_arviz_s_names_in_the_fit_alone():
    model, idata, trials = theirs()
    stats = idata["sample_stats"].to_dataset()
    idata["sample_stats"] = stats.assign(maxdepth_reached=xr.ones_like(stats["diverging"]))
    fit = nigdm.from_pymc(model, idata, trials)
    assert fit.idata["sample_stats"]["reached_max_treedepth"].all()
    assert "tree depth" in str(fit.diagnose())
    assert "reached_max_treedepth" not in idata["sample_stats"]


@pytest.mark.parametrize("task", [{}, {"deadline": "limit", "rt_range": (0.35, None)}], ids=str)
def test_our_own_pymc_model_keeps_its_omissions_and_fast_guesses(task):
    trials = experiment()
    trials.loc[::10, ["rt", "response"]] = np.nan, 0
    fit = quick_fit(model_of(trials, sv=0, sn=0, fast_guess="1", **task), draws=50, tune=100)
    wrapped = nigdm.from_pymc(fit.model.pymc_model, fit.idata, fit.model.trials)
    assert {"omission", "fast_guess", "guess_time"} <= {*wrapped.summary().index}
    assert nigdm.compare({"theirs": wrapped, "ours": fit})["elpd_diff"].abs().max() < 1e-3
    one, other = (nigdm.check_predictions(x, by=[], random_seed=1) for x in (wrapped, fit))
    assert "omission" in {*one["response"]}
    np.testing.assert_allclose(one["observed"], other["observed"])
    assert one["predicted"].between(other["lower"].values, other["upper"].values).all()
