import arviz as az
import numpy as np
import pytest
import xarray as xr
from results.fitting import experiment, fitted, quietly
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.results.sensitivity import check_priors

FLAT = {"a": "Uniform(0.1, 5)", "t": "Uniform(0, 1)"}


def fit_with(prior):
    return fitted(experiment(400, v=1.0), 500, v="1", priors={"v": prior, **FLAT})


def test_a_prior_at_odds_with_the_data_is_found_as_arviz_finds_it():
    fit = fit_with("Normal(0, 0.1)")
    table = quietly(check_priors, fit)
    assert table.loc["v", "diagnosis"] == "possible conflict"
    fit.add_log_likelihood()
    v = fit.idata["posterior"]["v"]
    fit.idata["log_prior"] = xr.Dataset({"v": v.copy(data=stats.norm(0, 0.1).logpdf(v))})
    theirs = az.psense_summary(fit.idata, round_to=10).loc[table.index]
    for column in ("prior", "likelihood"):
        np.testing.assert_allclose(table[column], theirs[column], atol=1e-5)


@pytest.mark.parametrize("prior", ["Normal(0, 5)", "Uniform(-5, 5)"])
def test_a_wide_prior_does_not_matter(prior):
    assert (quietly(check_priors, fit_with(prior))["diagnosis"] == "").all()


def test_a_very_narrow_prior_dominates():
    table = quietly(check_priors, fit_with("Normal(1, 0.003)"))
    assert table.loc["v", "diagnosis"] == "prior dominates"


def test_a_model_is_not_a_fit():
    with pytest.raises(nigdm.InputError, match="not a Model"):
        check_priors(nigdm.Model(experiment(20)))
