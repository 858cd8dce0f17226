"""The Normal-Inverse-Gamma distribution."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from families.diffusion.routes import INTERPRETED
from pymc.logprob.utils import ParameterValueError
from scipy import stats

from nigdm_pymc import InputError, NormalInverseGamma

BELIEF = {"mu": np.array([-1.0, 0, 2]), "kappa": 2.5, "alpha": 4, "beta": 3}
REFERENCE = stats.normal_inverse_gamma(*BELIEF.values())
pytestmark = pytest.mark.usefixtures("uncompiled")


def test_logp_against_scipy():
    value = np.random.default_rng(1).uniform([-2, 0.1], [2, 3], (5, 1, 2))
    found = pm.logp(NormalInverseGamma.dist(**BELIEF), value).eval(mode=INTERPRETED)
    np.testing.assert_allclose(found, REFERENCE.logpdf(value[..., 0], value[..., 1]), strict=True)


def test_a_variance_that_is_not_positive_is_impossible():
    value = pt.dmatrix()
    logp = pm.logp(NormalInverseGamma.dist(**BELIEF), value)
    function = pytensor.function([value], [logp, pt.grad(logp.sum(), value)], mode=INTERPRETED)
    found, gradient = function([[0, 0], [0, -1], [1, -5]])
    assert (found == -np.inf).all()
    assert (gradient == 0).all()


def test_parameters_out_of_range_are_errors():
    with pytest.raises(InputError, match="kappa must be"):
        NormalInverseGamma.dist(**BELIEF | {"kappa": 0})
    beta = pt.dscalar()
    logp = pm.logp(NormalInverseGamma.dist(**BELIEF | {"beta": beta}), [0, 1])
    with pytest.raises(ParameterValueError, match="beta must be"), np.errstate(invalid="ignore"):
        logp.eval({beta: -1}, mode=INTERPRETED)


def test_draws_follow_both_margins():
    draws = pm.draw(NormalInverseGamma.dist(**BELIEF), 2000, random_seed=1)
    assert draws.shape == (2000, 3, 2)
    variance = draws[..., 1]
    standard = (draws[..., 0] - BELIEF["mu"]) * np.sqrt(2.5 / variance)
    assert stats.kstest(variance.ravel(), stats.invgamma(4, scale=3).cdf).pvalue > 0.001
    assert stats.kstest(standard.ravel(), stats.norm.cdf).pvalue > 0.001


@pytest.mark.parametrize("shape", [{}, {"dims": ("row", "option", "part")}, {"size": (4, 3)}])
def test_the_sampler_sees_a_density_that_integrates_to_one(shape):
    coords = {"row": range(4), "option": range(3), "part": ["mean", "variance"]}
    with pm.Model(coords=coords) as model:
        belief = NormalInverseGamma("belief", **BELIEF, **shape)
    start = pm.distributions.distribution.support_point(belief).eval(mode=INTERPRETED)
    assert start.shape == ((4, 3, 2) if shape else (3, 2))
    transform, inputs = model.rvs_to_transforms[belief], belief.owner.inputs
    there_and_back = transform.backward(
        transform.forward(pt.constant(start + 0.3), *inputs), *inputs
    )
    np.testing.assert_allclose(there_and_back.eval(mode=INTERPRETED), start + 0.3)

    logp = pytensor.function(model.value_vars, model.logp(sum=False)[0], mode=INTERPRETED)
    grid = [(x, y) for x in range(-5, 6) for y in range(-5, 12)]  # a unit step suffices
    total = sum(np.exp(logp(np.full(start.shape, point, dtype=float))) for point in grid)
    np.testing.assert_allclose(total, np.ones(start.shape[:-1]), atol=1e-3, strict=True)


def test_observed_pairs_give_predictions_and_a_log_likelihood():
    observed, options = np.array([[-1, 0.5], [0.2, 1], [2, 2]]), {"mode": INTERPRETED}
    with pm.Model():
        NormalInverseGamma("pair", **BELIEF | {"mu": pm.Normal("mu")}, observed=observed)
        idata = pm.sample_prior_predictive(4, random_seed=1, compile_kwargs=options)
        idata["posterior"] = idata["prior"].to_dataset()
        found = pm.compute_log_likelihood(idata, compile_kwargs=options, progressbar=False)
    assert idata.prior_predictive.pair.shape == (1, 4, 3, 2)
    reference = stats.normal_inverse_gamma(idata.posterior.mu.values[..., None], 2.5, 4, 3)
    np.testing.assert_allclose(found.log_likelihood.pair, reference.logpdf(*observed.T))


@pytest.mark.parametrize(
    ("wrong", "message"),
    [({"observed": [1, 2, 3]}, r"must hold \(mean, variance\)"), ({"sd": 1}, "no parameter 'sd'")],
)
def test_a_wrong_argument_is_named(wrong, message):
    with pm.Model(), pytest.raises(InputError, match=message):
        NormalInverseGamma("pair", **BELIEF, **wrong)
