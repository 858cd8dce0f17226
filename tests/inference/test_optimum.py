import numpy as np
import pytest
from designs import SHALLOW, WIENER, experiment, model_of, quick_fit
from scipy import optimize, stats

import nigdm_pymc as nigdm


def loss(x, trials, prior):
    v, slope, a, t = x
    if a <= 0 or t <= 0:
        return np.inf
    total = nigdm.logpdf(
        trials["rt"], trials["response"], v=v + slope * trials["x"], a=a, t=t
    ).sum()
    return -total - prior * (
        stats.gamma(30, scale=0.1).logpdf(a) + stats.norm(0, 0.05).logpdf(slope)
    )


@pytest.mark.parametrize("prior", [False, True])
def test_the_optimum_is_that_of_a_plain_search_in_own_units(prior):
    trials = experiment()
    priors = {
        "v_Intercept": "Uniform(-9, 9)",
        "t": "Uniform(0, 1)",
        "a": "Gamma(30, 10)",
        "v_x": "Normal(0, 0.05)",
    }
    found = model_of(v="x", **WIENER, priors=priors).optimize(prior=prior, random_seed=1)
    options = {"xatol": 1e-7, "fatol": 1e-9, "maxiter": 5000}
    plain = optimize.minimize(
        loss, [0.5, 0, 1.5, 0.2], (trials, prior), "Nelder-Mead", options=options
    )
    assert found.converged
    np.testing.assert_allclose(found.estimates["estimate"], plain.x, atol=1e-4)
    assert found.log_likelihood == pytest.approx(-loss(plain.x, trials, False), abs=1e-3)
    assert (found.aic is None) == prior
    if not prior:
        assert (found.aic, found.bic) == pytest.approx(
            (8 + 2 * plain.fun, 4 * np.log(240) + 2 * plain.fun)
        )


def test_standard_errors_match_the_spread_over_data_sets():
    model = model_of(v="x", **WIENER)
    values = {"v_Intercept": 0.2, "v_x": 0.1, "a": 1.5, "t": 0.3}
    models = (model.with_outcomes(model.simulate(values, random_seed=seed)) for seed in range(50))
    tables = [each.optimize(prior=False, random_seed=1).estimates for each in models]
    spread = np.std([table["estimate"] for table in tables], axis=0, ddof=1)
    np.testing.assert_allclose(np.mean([table["se"] for table in tables], axis=0), spread, rtol=0.3)


def test_an_estimate_on_a_bound_is_marked():
    trials = nigdm.simulate(500, v=1, a=1.5, t=0.3, random_seed=1)
    trials = trials[trials["rt"].between(0.4, 1.5)]  # no outliers, so no lapses
    row = model_of(trials, sv=0, sn=0).optimize(prior=False, random_seed=1).estimates.iloc[-1]
    assert (row["parameter"], row["estimate"], row["on_bound"]) == ("lapse", 0, True)
    assert np.isnan(row["se"])


def test_by_fits_each_level_alone():
    found = model_of(**WIENER).optimize(prior=False, by="subject", random_seed=1)
    alone = model_of(experiment().query("subject == 10"), **WIENER).optimize(
        prior=False, random_seed=1
    )
    assert list(found.estimates.columns[:4]) == ["subject", "parameter", "estimate", "se"]
    np.testing.assert_allclose(
        found.estimates.query("subject == 10")["estimate"], alone.estimates["estimate"], atol=1e-4
    )
    assert found.log_likelihood == pytest.approx(found.fits["log_likelihood"].sum())


def test_by_gives_one_notice_on_each_topic_whatever_its_words(monkeypatch):
    each_level = iter(
        [
            [nigdm.Notice("First words.", topic="one")],
            [nigdm.Notice("Other words.", topic="one"), nigdm.Notice("First words.", topic="two")],
            [],
            [nigdm.Notice("Yet others.", topic="one")],
        ]
    )
    monkeypatch.setattr("nigdm_pymc.inference.optimum.misfits", lambda *_: next(each_level))
    with pytest.warns(nigdm.Notice) as caught:
        model_of(**WIENER, st=0).optimize(by="subject", random_seed=1)
    assert [(record.message.topic, str(record.message)) for record in caught] == [
        ("one", "For subject 1: First words. The same holds for 2, 10."),
        ("two", "For subject 2: First words."),
    ]


def test_by_the_subject_drops_the_terms_that_subject_added():
    shared = {"priors": {"a": "Gamma(40, 20)"}, **WIENER}
    found, plain = (
        model_of(**shared, **own).optimize(by="subject", random_seed=1).estimates
        for own in ({"subject": "subject"}, {})
    )
    assert found.equals(plain)


@pytest.mark.parametrize(
    ("arguments", "by"),
    [
        ({"subject": "subject"}, None),
        ({"v": "(1|subject)"}, None),
        ({"subject": "subject", "v": "(x||subject)"}, "subject"),
    ],
)
def test_group_terms_are_refused(arguments, by):
    with pytest.raises(nigdm.InputError, match="by='subject'"):
        model_of(**arguments).optimize(by=by)


def test_maximum_likelihood_ignores_the_bounds_of_priors():
    free, bounded = (
        model_of(**WIENER, priors=priors).optimize(prior=False, random_seed=1).estimates
        for priors in ({}, {"a": "Uniform(2, 3)", "v": "HalfNormal(1)", "t": "Uniform(0, 0.1)"})
    )
    assert free.set_index("parameter").loc["a", "estimate"] < 2
    np.testing.assert_allclose(bounded["estimate"], free["estimate"], atol=1e-4)


def test_by_works_on_the_model_of_a_loaded_fit(tmp_path):
    model = model_of(**WIENER, subject="subject", v="x", priors={"a": "Gamma(30, 10)"})
    quick_fit(model, draws=10, tune=20, **SHALLOW).save(tmp_path / "fit.nc")
    before, after = (
        each.optimize(by="subject", random_seed=1).estimates["estimate"]
        for each in (model, nigdm.load(tmp_path / "fit.nc").model)
    )
    np.testing.assert_allclose(after, before, atol=1e-4)
