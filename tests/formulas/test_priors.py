import numpy as np
import pytest
from designs import WIENER, model_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.formulas import links
from nigdm_pymc.formulas import partial_correlations as correlations
from nigdm_pymc.formulas.draws import log_prior, prior_scalars
from nigdm_pymc.formulas.priors import parse_prior
from nigdm_pymc.inference.scalar_coordinates import log_density

REFERENCES = {
    "Normal(1, 2)": stats.norm(1, 2),
    "halfnormal(sigma=2)": stats.halfnorm(0, 2),
    "TruncatedNormal(1, 2, 0, 3)": stats.truncnorm(-0.5, 1, 1, 2),
    "StudentT(4, 1, 2)": stats.t(4, 1, 2),
    "Cauchy(1, 2)": stats.cauchy(1, 2),
    "HalfCauchy(2)": stats.halfcauchy(0, 2),
    "HalfStudentT(1, 2)": stats.halfcauchy(0, 2),
    "Exponential(2)": stats.expon(0, 0.5),
    "Gamma(3, 2)": stats.gamma(3, scale=0.5),
    "LogNormal(1, 0.5)": stats.lognorm(0.5, scale=np.e),
    "Beta(2, 5)": stats.beta(2, 5),
    "Uniform(0.1, 3)": stats.uniform(0.1, 2.9),
    "LKJ(3)": stats.beta(3, 3, -1, 2),
}


@pytest.mark.parametrize("text", REFERENCES)
def test_each_family_is_the_distribution_of_its_name(text):
    density, reference = parse_prior("x", text).density, REFERENCES[text]
    shares = np.array([0.1, 0.4, 0.9])
    points = reference.ppf(shares)
    np.testing.assert_allclose(density.quantile(shares), points)
    mass = np.diff(density.cdf([density.lower, density.upper]))
    np.testing.assert_allclose(density.log_density(points) - np.log(mass), reference.logpdf(points))
    ends = density.quantile(np.array([0.0, 1.0]))
    np.testing.assert_allclose(ends, reference.support(), atol=1e-12)
    values, slopes = np.transpose(
        [log_density.py_func(density.shape, *density.arguments, x) for x in points]
    )
    np.testing.assert_allclose(np.diff(values), np.diff(reference.logpdf(points)), atol=1e-12)
    numeric = (reference.logpdf(points + 1e-6) - reference.logpdf(points - 1e-6)) / 2e-6
    np.testing.assert_allclose(slopes, numeric, atol=1e-6)


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"v_cnd": "Normal(0, 1)"}, "Did you mean 'v_cond'.*a_sd_subject"),
        ({"sz": "Normal(0, 1)"}, "not estimated"),
        ({"v_cond": "Nrmal(0, 1)"}, "unknown family"),
        ({"v_cond": "Normal(0)"}, r"as Normal\(mu, sigma\)"),
        ({"v_cond": "Normal(0, exit())"}, "with numbers"),
        ({"v_cond": "Normal(0, -1)"}, "not a distribution"),
        ({"v_cond": 3}, "must be text"),
        ({"v_cond": "LKJ(2)"}, "Correlations take LKJ"),
        ({"sn": "Uniform(2, 3)"}, "no mass"),
    ],
)
def test_a_bad_prior_names_its_fault(priors, message):
    with pytest.raises(nigdm.InputError, match=message):
        model_of(subject="subject", v="cond", priors=priors)


def test_building_a_model_freezes_no_distribution(monkeypatch):
    """SciPy takes about a millisecond for each, and a model may have a thousand coefficients."""
    monkeypatch.setattr(stats.rv_continuous, "freeze", lambda *_, **__: pytest.fail("frozen"))
    model = model_of(subject="subject", v="cond * x + (x|subject)", z="1")
    assert np.isfinite(prior_scalars(model.coefficients, 10, np.random.default_rng(1))).all()


@pytest.mark.filterwarnings("error")
@given(st.sampled_from([*REFERENCES, "TruncatedNormal(0, 1, 9, 12)"]), st.integers(0, 2**53))
def test_every_quantile_is_in_range_and_gives_no_warning(text, step):
    share = step / 2**53  # as `rng.random` gives them
    density = parse_prior("x", text).density
    assert density.lower - 1e-9 <= density.quantile(share) <= density.upper + 1e-9


def draws_of(model, name):
    c = model.coefficients
    return prior_scalars(c, 4000, np.random.default_rng(1))[:, c.labels.index(name)]


def test_a_bare_name_is_in_own_units_and_a_coefficient_on_the_link_scale():
    model = model_of(
        subject="subject", priors={"a": "Gamma(8, 4)", "t_Intercept": "Normal(-1, 0.1)"}
    )
    assert (
        stats.kstest(np.exp(draws_of(model, "a_Intercept")), stats.gamma(8, scale=0.25).cdf).pvalue
        > 0.01
    )
    assert stats.kstest(draws_of(model, "t_Intercept"), stats.norm(-1, 0.1).cdf).pvalue > 0.01


@pytest.mark.parametrize("name", ["sv", "sn", "sz", "st", "lapse"])
def test_spreads_have_prior_density_at_zero(name):
    c = model_of(sz="1", st="1").coefficients
    vector = prior_scalars(c, 1, np.random.default_rng(1))
    vector[0, c.labels.index(name)] = 1e-12
    assert log_prior(c, vector)[name] > -1


def test_correlations_follow_the_lkj_prior():
    model = model_of(v="(cond + x|subject)", **WIENER, priors={"v_corr_subject": "LKJ(3)"})
    c = model.coefficients
    draws = c.at_means(prior_scalars(c, 4000, np.random.default_rng(1)))
    # Every correlation of a K × K matrix is Beta(η − 1 + K/2) on (−1, 1).
    for k in c.covariances[0].correlations:
        assert stats.kstest(draws[:, k], stats.beta(4, 4, -1, 2).cdf).pvalue > 0.001


@given(st.lists(st.floats(-0.95, 0.95), min_size=6, max_size=6))
def test_partial_correlations_round_trip(partial):
    pairs = correlations.from_partial(np.array(partial))
    assert np.linalg.eigvalsh(correlations.as_matrix(pairs, 4)).min() > 0
    np.testing.assert_allclose(correlations.to_partial(pairs), partial, atol=1e-9)


@given(st.sampled_from(links.LINKS), st.floats(-8, 8))
def test_links_and_their_compiled_twins_agree(link, x):
    own = links.to_own(link, x)
    assert links.to_link(link, own) == pytest.approx(x, abs=1e-8)
    slope = (links.to_own(link, x + 1e-6) - links.to_own(link, x - 1e-6)) / 2e-6
    assert links.slope_at(link, own) == pytest.approx(slope, rel=1e-5)
