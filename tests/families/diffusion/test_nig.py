"""Between the paper's parameters and ours."""

import numpy as np
import pytest
from scipy import stats

from nigdm_pymc import InputError, from_nig, logpdf
from nigdm_pymc.families.diffusion.nig import to_nig


def test_from_nig_gives_the_mixture_that_the_paper_describes():
    mu, kappa, alpha, beta, a = 0.8, 2.0, 3.5, 6.0, 2.0
    variance = np.geomspace(0.02, 2e4, 300)[:, None]
    normal, weights = np.polynomial.hermite_e.hermegauss(40)
    drift, noise = mu + np.sqrt(variance / kappa) * normal, np.sqrt(variance)
    weights = weights * stats.invgamma(alpha, scale=beta).pdf(variance) * variance
    for response in (1, -1):
        wiener = np.exp(logpdf(0.7, response, v=drift / noise, a=a / noise, t=0.3))
        found = logpdf(0.7, response, **from_nig(mu, kappa, alpha, beta, a), t=0.3)
        assert np.exp(found) == pytest.approx(np.average(wiener, weights=weights), rel=1e-7)


def test_to_nig_undoes_it():
    v, sv, sn = np.array([[1, -2], [0.5, 2], [0.3, 0.9]])
    back = from_nig(*to_nig(v, sv, sn), a=[1.5, 2])
    np.testing.assert_allclose(list(back.values()), [v, [1.5, 2], sv, sn])


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"alpha": 1}, "alpha must be above 1"), ({"kappa": 0}, "kappa"), ({"beta": [1, -1]}, "beta")],
)
def test_an_invalid_nig_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        from_nig(**{"mu": 1, "kappa": 1, "alpha": 4, "beta": 4, "a": 1.5} | changes)
