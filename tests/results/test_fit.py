import arviz as az
import numpy as np
import pandas as pd
import pytest
from designs import QUICK, SHALLOW, WIENER, crossed, experiment, model_of, quick_fit, quiet
from families.learning.tasks import LEARNERS, VALUES, all_free
from helpers import shared

import nigdm_pymc as nigdm
from nigdm_pymc.inference.initialisation import initialise
from nigdm_pymc.inference.misfits import NEEDS_ST, misfits
from nigdm_pymc.support.parameters import CONTAMINANTS


@pytest.fixture(scope="module")
def fit():
    terms = {"v": "cond + x + group + (1|subject)", "a": "side + (1|subject)"}
    return quick_fit(model_of(subject="subject", **terms, z="1 + (0|subject)", sn=0.2, st=0))


def test_the_posterior_is_that_of_a_grid():
    """With no lapses t has a wall, and sv is folded at 0. Neither may change the posterior."""
    trials = experiment()[:25]
    priors = {"t": "Gamma(6, 20)", "sv": "HalfNormal(1.5)"}
    fit = quick_fit(
        model_of(trials, v=0.6, a=1.5, sn=0.3, st=0, lapse=0, priors=priors), draws=4000
    )
    t, sv = np.meshgrid(np.linspace(0.002, 0.6, 300), np.linspace(0.01, 7.99, 400))
    rt, response = (trials[name].to_numpy()[:, None, None] for name in ("rt", "response"))
    log_p = nigdm.logpdf(rt, response, v=0.6, a=1.5, sn=0.3, t=t, sv=sv).sum(axis=0)
    weights = np.exp(log_p + 5 * np.log(t) - 20 * t - sv**2 / 4.5)
    for name, values in {"t": t, "sv": sv}.items():
        mean = np.average(values, weights=weights)
        sd = np.average((values - mean) ** 2, weights=weights) ** 0.5
        assert fit.summary().loc[name, "mean"] == pytest.approx(mean, abs=0.08 * sd)
        assert fit.summary().loc[name, "sd"] == pytest.approx(sd, rel=0.06)


def test_centring_changes_neither_names_nor_estimates():
    fits = [
        quick_fit(
            model_of(subject="subject", a=1.5, centred=centred, **WIENER),
            draws=900,
            target_accept=0.9,
        )
        for centred in (None, True, False)
    ]
    first, *others = (fit.summary(effects=True) for fit in fits)
    for other in others:
        error = np.hypot(*(table["sd"] / table["ess_bulk"] ** 0.5 for table in (first, other)))
        assert ((first["mean"] - other["mean"]).abs() < 4.5 * error).all()


@pytest.mark.parametrize(
    ("arguments", "values"),
    [
        (
            {"subject": "subject", "sv": "1", "sn": "1"},
            {"v_sd_subject": 0.3, "a_sd_subject": 0.2, "t_sd_subject": 0.1, "sv": 1, "sn": 0.4},
        ),
        ({"deadline": 1.1}, {}),
        ({"no_go": "lower", "deadline": 2, "stimulus": ("side", "right"), "z": "1"}, {"z": 0.6}),
        (
            {"v": "side + (side|subject)"},
            {"v_side": -0.5, "v_sd_subject": 0.4, "v_side_sd_subject": 0.5, "v_corr_subject": 0.5},
        ),
    ],
    ids=["hierarchy", "deadline", "go/no-go with a bias", "correlated slopes"],
)
def test_one_case_of_recovery(arguments, values):
    model = model_of(crossed(100, subject=range(8), side=["left", "right"]), **WIENER | arguments)
    trials = model.simulate({"v": 1, "a": 1.5, "t": 0.3} | values, random_seed=1)
    summary = quick_fit(model.with_outcomes(trials)).summary()
    errors = (summary["mean"] - pd.Series(trials.attrs["truth"])[summary.index]) / summary["sd"]
    assert errors.abs().max() < 3
    assert summary["sd"].iloc[0] < 0.3  # the prior's is 3


def test_the_plain_fit_agrees_with_hssm():
    with quiet():
        trials = nigdm.read_trials(shared("data/cavanagh_theta_nn.csv"))
    model = model_of(
        trials, subject="subj_idx", v="stim", z="1", sv=0, sn=0, lapse=0.05, lapse_max=10
    )
    fit = quick_fit(model, draws=1000, tune=300)
    means = fit.parameters().groupby("parameter")["mean"].agg(list)
    assert fit.diagnose().ok
    np.testing.assert_allclose([*means["v"], means["a"][0]], [0.26, 0.70, 0.22, 2.0], atol=0.05)
    np.testing.assert_allclose([means["t"][0], means["z"][0]], [0.47, 0.49], atol=0.02)


def test_summary_is_what_arviz_gives(fit):
    theirs = az.summary(fit.idata, ci_prob=0.95, ci_kind="eti", round_to="none")
    theirs = theirs.rename(columns={"eti95_lb": "lower", "eti95_ub": "upper"})
    ours = fit.summary(effects=True).drop(columns="ess_tail")
    pd.testing.assert_frame_equal(
        ours, theirs.loc[ours.index, ours.columns], check_names=False, rtol=1e-9
    )
    tails = az.ess(fit.idata, method="tail", prob=(0.05, 0.95))  # az.summary takes other quantiles
    for name in ("v_Intercept", "a_sd_subject"):
        assert fit.summary().loc[name, "ess_tail"] == pytest.approx(tails[name].item())
    assert "trial" not in fit.idata["posterior"].dims


def test_parameters_are_in_their_own_units(fit):
    p, trials = fit.idata["posterior"], fit.model.trials
    draws = fit.parameter_draws(by="cond", at={"x": [0, 2]})
    expected = p["v_Intercept"] + p["v_cond"][..., 0] + 2 * p["v_x"] + p["v_group"][..., 0] / 2
    np.testing.assert_allclose(draws["v"].sel(cond="b", x=2), expected)
    both_sides = np.exp(p["a_Intercept"]) * (1 + np.exp(p["a_side"][..., 0])) / 2
    np.testing.assert_allclose(draws["a"].sel(cond="a", x=0), both_sides)
    # Subject 10 is a patient, whatever the other subjects are.
    own = p["v_Intercept"] + p["v_group"][..., 0] + p["v_subject"].sel(subject="10")
    found = fit.parameter_draws(by=["subject", "cond"])["v"].sel(subject=10, cond="a")
    np.testing.assert_allclose(found, own + trials["x"].mean() * p["v_x"])


def test_the_table_of_parameters(fit):
    table = fit.parameters(by=[], prob=0.5).set_index("parameter")
    assert list(table.columns) == ["mean", "median", "sd", "lower", "upper"]
    assert table.loc["sn"].tolist() == [0.2, 0.2, 0, 0.2, 0.2]
    assert table.loc["z", "lower"] == pytest.approx(
        float(fit.idata["posterior"]["z"].quantile(0.25))
    )
    assert set(fit.parameters().columns[1:4]) == {"cond", "group", "side"}
    assert len(fit.parameters(by=["subject", "group"]).query("parameter == 'v'")) == 4
    with pytest.warns(nigdm.Notice, match="mean and SD of kappa are left out"):
        whole = fit.parameters(by=[], form="nig").set_index("parameter")
    assert whole["mean"].isna().tolist() == (whole.index == "kappa").tolist()
    nig = whole["median"]
    assert nig["alpha"] == pytest.approx(25)
    assert nig["kappa"] == pytest.approx(table.loc["sv", "median"] ** -2, rel=0.01)


def test_contrasts(fit):
    table, b = fit.contrast("v", "cond"), fit.idata["posterior"]["v_cond"].to_numpy()[..., 0]
    assert table["contrast"].tolist() == ["b − a", "c − a", "c − b"]
    assert table.loc[0, ["mean", "p_positive"]].tolist() == pytest.approx(
        [b.mean(), (b > 0).mean()]
    )
    assert fit.contrast("v", ("cond", "a", "b"))["mean"][0] == pytest.approx(-table["mean"][0])
    assert fit.contrast("v", ("x", 1, 0))["mean"][0] == pytest.approx(
        fit.summary().loc["v_x", "mean"]
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.parameters(by="item"), "No parameter depends on item"),
        (lambda fit: fit.parameters(by="x"), "x is continuous"),
        (lambda fit: fit.parameters(at={"cond": ["d"]}), "no level 'd'"),
        (lambda fit: fit.parameters(prob=95), "between 0 and 1"),
        (lambda fit: fit.parameters(form="hddm"), "form cannot be"),
        (lambda fit: fit.contrast("drift", "cond"), "no parameter 'drift'"),
        (lambda fit: fit.contrast("v", "group", by="subject"), "does not vary within"),
        (lambda fit: fit.predict(experiment().assign(cond="d")), "no cond 'd'"),
        (lambda fit: fit.predict(experiment().drop(columns="x")), "column 'x'"),
        (lambda fit: fit.predict(draws=1_000_000), "and the limit is"),
    ],
)
def test_a_bad_request_names_its_fault(fit, call, message):
    with pytest.raises(nigdm.InputError, match=message):
        call(fit)


def test_predictions_are_seeded_and_resemble_the_data(fit):
    predicted = fit.predict(draws=50, random_seed=1)
    pd.testing.assert_frame_equal(predicted, fit.predict(draws=50, random_seed=1))
    assert predicted.groupby("draw").size().tolist() == [240] * 50
    assert predicted["rt"].median() == pytest.approx(fit.model.trials["rt"].median(), abs=0.05)


def test_a_new_subject_varies_as_the_group_does(fit):
    design = pd.concat([experiment()[:1]] * 300).drop(columns=["rt", "response"])
    with pytest.warns(nigdm.Notice, match="New levels of subject: new"):
        new = fit.predict(design.assign(subject="new"), random_seed=1)
    known = fit.predict(design, random_seed=1)
    new_spread, known_spread = (t.groupby("draw")["rt"].quantile(0.1).std() for t in (new, known))
    assert new_spread > 1.3 * known_spread


def test_the_pointwise_likelihood_includes_the_lapses(fit):
    fit.add_log_likelihood()
    vector, trials = fit.vectors()[1, 7], fit.model.trials
    p = fit.model.spec.predictors(trials).values(vector)
    assert p["lapse"] > 0
    p = {name: x for name, x in p.items() if name not in CONTAMINANTS}
    expected = nigdm.logpdf(trials["rt"], trials["response"], **p)
    np.testing.assert_allclose(fit.idata["log_likelihood"]["rt"][1, 7], expected, rtol=0, atol=1e-7)


def test_a_short_run_warns():
    with pytest.warns(nigdm.ConvergenceWarning, match="effective sample size is below 400"):
        assert not model_of().fit(**QUICK | {"draws": 50}).diagnose().ok


@pytest.fixture(scope="module")
def sound():
    return quick_fit(model_of(sv=0, lapse=0), draws=1000, chains=4)


@pytest.mark.parametrize(
    ("group", "name", "spoil", "message"),
    [
        ("posterior", "v", lambda x: x + x["chain"], "R-hat is above 1.01 for v"),
        (
            "posterior",
            "a",
            lambda x: x.to_numpy()[:, np.arange(1000) // 50],
            "bulk effective sample size",
        ),
        ("sample_stats", "diverging", lambda x: x | (x["draw"] == 0), "4 of 4,000 draws diverged"),
        ("sample_stats", "reached_max_treedepth", lambda x: ~x, "tree depth"),
        ("sample_stats", "energy", lambda x: x + x["draw"], "BFMI"),
    ],
)
def test_each_diagnostic_can_fail(sound, group, name, spoil, message):
    assert sound.diagnose().ok
    spoilt = nigdm.Fit(sound.model, sound.idata.copy(deep=True))
    spoilt.idata[group][name][:] = np.asarray(spoil(sound.idata[group][name]))
    assert any(
        message in problem.cause and problem.remedy for problem in spoilt.diagnose().problems
    )


def test_a_note_names_vague_posteriors():
    assert "narrower than the prior for sv, sn" in str(
        quick_fit(model_of(experiment()[:6])).diagnose()
    )


def test_variation_in_t_passes_for_a_large_sn_only_without_st():
    trials = nigdm.simulate(1500, v=2, a=1.1, t=0.4, st=0.2, random_seed=1)
    default, without = (quick_fit(model_of(trials, sv=0, st=st)) for st in (None, 0))
    assert default.summary().loc["sn", "mean"] < 0.3 < 0.5 < without.summary().loc["sn", "mean"]
    assert ["st='1'" in str(x.diagnose()) for x in (default, without)] == [False, True]


def test_one_anticipation_leaves_a_valid_start():
    trials = experiment().assign(rt=lambda t: np.r_[0.12, t["rt"][1:] + 0.4])
    for lapse, fastest_decides in (("1", False), (0, True)):
        t = quick_fit(model_of(trials, sv=0, sn=0, lapse=lapse)).idata["posterior"]["t"]
        assert bool((t < 0.12).all()) == fastest_decides


def asks_for_st(spec):
    return NEEDS_ST in [notice.topic for notice in misfits(spec, initialise(spec).mode)]


@pytest.mark.parametrize(("st", "noticed"), [(0.15, True), (0, False)])
def test_a_fast_task_is_noticed_only_if_t_varies(st, noticed):
    model = model_of(nigdm.simulate(3000, v=2, a=1.0, t=0.35, sv=1, st=st, random_seed=1), st=0)
    assert asks_for_st(model.spec) == noticed
    if noticed:
        with pytest.warns(nigdm.Notice, match="--st 1"), pytest.warns(nigdm.ConvergenceWarning):
            fit = model.fit(**QUICK | {"draws": 20, "tune": 30}, **SHALLOW)
        assert any("st='1'" in note for note in fit.diagnose().notes)


@pytest.mark.parametrize("st", [0.0, 0.25])
@pytest.mark.parametrize(
    ("kind", "values"), [("diffusion", {"a": 1.0}), ("ballistic", {"a": 0.5, "start": 0.4})]
)
def test_a_race_without_st_is_noticed_only_if_t_varies(kind, values, st):
    given = {"accumulators": kind, "choices": [1, 2], "stimulus": "target", "lapse": 0}
    values = values | {"v_Intercept": 1.0, "v_match[True]": 2.5, "t": 0.35}
    with quiet():
        plan = nigdm.RaceModel(crossed(750, target=[1, 2]), **given, st=st)
        model = nigdm.RaceModel(plan.simulate(values, random_seed=1), **given, st=0)
    assert asks_for_st(model.spec) == (st > 0)


@pytest.mark.parametrize("st", [0.0, 0.4])
@pytest.mark.parametrize("learner", LEARNERS)
def test_a_learner_without_st_is_noticed_only_if_t_varies(learner, st):
    design = nigdm.bandit_design([54, 44], 5, trials=40, blocks=20, random_seed=1)
    values = VALUES[learner] | {"a": 0.6 * VALUES[learner]["a"]}
    trials = all_free(design, learner, st=st).simulate(values, random_seed=1)
    assert asks_for_st(all_free(trials, learner, st=0).spec) == (st > 0)


def test_public_data_need_st_and_trials_simulated_without_it_on_their_designs_do_not():
    with quiet():
        query = "not censor and response != 'error'"
        fast = nigdm.read_trials(shared("data/speed_acc.RData"), query=query, upper="word")
        slow = nigdm.read_trials(shared("data/cavanagh_theta_nn.csv"))
    fast = fast[fast["id"].isin(fast["id"].unique()[:4])]
    by_condition = dict.fromkeys("at", "condition + (1|id)")
    fast = model_of(fast, subject="id", v="0 + frequency + (1|id)", **by_condition, st=0)
    slow = model_of(slow, subject="subj_idx", v="stim + (1|subj_idx)", st=0)
    for model in (fast, slow):
        mode = initialise(model.spec).mode
        assert NEEDS_ST in [notice.topic for notice in misfits(model.spec, mode)]
        values = dict(
            zip(model.coefficients.labels, model.coefficients.reported(mode), strict=True)
        )
        assert not asks_for_st(model.with_outcomes(model.simulate(values, random_seed=1)).spec)
