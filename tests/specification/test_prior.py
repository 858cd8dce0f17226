"""Draws of a few quantities from the joint prior, against draws of the whole vector."""

import numpy as np
import pytest
from designs import model_of
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from nigdm_pymc.formulas import partial_correlations
from nigdm_pymc.specification.prior import JointPrior


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(2, 20), st.integers(0, 1000))
def test_one_correlation_is_that_of_the_whole_matrix(size, seed):
    partial = np.random.default_rng(seed).uniform(-0.95, 0.95, (3, size * (size - 1) // 2))
    for pair, expected in enumerate(partial_correlations.from_partial(partial).T):
        parts = (partial.T[own] for own in partial_correlations.behind(pair))
        np.testing.assert_allclose(
            partial_correlations.one_from_partial(*parts), expected, atol=1e-12
        )


@pytest.mark.parametrize("t", ["1 + (1|p|subject)", "cond + (cond|p|subject)"])
def test_each_quantity_alone_has_its_part_of_the_joint_prior(t):
    """The limit st ≤ 2·t cuts this prior hard, and must reach all that it depends on."""
    formulas = {"v": "x + cond + (cond|p|subject)", "a": "x + (x|item)", "t": t}
    spec = model_of(**formulas, priors={"st": "Uniform(0.5, 1.2)"}).spec
    prior, count = JointPrior(spec), len(spec.coefficients.scalars)
    whole = prior.sample(6000, range(spec.coefficients.size), np.random.default_rng(1))
    for k in range(count):
        alone = prior.sample(6000, [k], np.random.default_rng(2 + k))[:, 0]
        assert stats.ks_2samp(alone, whole[:, k]).pvalue > 1e-4, spec.coefficients.labels[k]
