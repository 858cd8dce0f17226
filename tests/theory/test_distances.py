import numpy as np
import pytest
from scipy import stats

from nigdm_pymc import simulate
from nigdm_pymc.theory.comparisons import gap, signed_cdf, two_sample


@pytest.mark.parametrize(
    ("shift", "n", "verdict"),
    [
        (0, 100_000, "equivalent"),
        (0, 2000, "undecided"),  # however large the p-value
        (0.05, 100_000, "undecided"),  # a true distance of 0.02
        (0.1, 100_000, "different"),
    ],
)
def test_verdicts(shift, n, verdict):
    first, second = np.random.default_rng(1).normal(size=(2, n))
    assert two_sample(first, second + shift, 0.02)["verdict"] == verdict


@pytest.mark.parametrize("shift", [0, 0.5])
def test_the_bounds_cover_the_true_distance(shift):
    rng, truth = np.random.default_rng(2), 2 * stats.norm.cdf(shift / 2) - 1
    tests = [
        two_sample(rng.normal(size=300), rng.normal(shift, size=500), 0.02) for _ in range(200)
    ]
    assert np.mean([test["lower"] <= truth <= test["upper"] for test in tests]) >= 0.95


@pytest.mark.parametrize("a", [1.5, 1.7])
def test_the_gap_is_the_one_sample_distance(a):
    p = {"v": 1, "t": 0, "sv": 1, "sn": 0.5}
    trials = simulate(20_000, a=1.5, random_seed=3, **p)
    signed = trials["rt"] * trials["response"]
    test = stats.kstest(signed, lambda x: signed_cdf(x, p | {"a": a}))
    assert gap(signed, p | {"a": a}) == pytest.approx(test.statistic, abs=1e-4)
    assert (test.pvalue > 1e-3) == (a == 1.5)
