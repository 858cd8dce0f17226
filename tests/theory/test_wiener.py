import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nigdm_pymc import InputError, simulate
from nigdm_pymc.theory import lower_probability, lower_probability_gradient

pytestmark = pytest.mark.filterwarnings("error")


def equation_20(drift, noise, a, z):
    x = 2 * drift * a / noise**2
    return (mpmath.exp(-x * z) - mpmath.exp(-x)) / (1 - mpmath.exp(-x))


@pytest.mark.parametrize("size", [1e-12, 1e-5, 0.02, 0.04, 1, 30, 200])
@pytest.mark.parametrize("sign", [1, -1])
def test_value_and_gradient_match_high_precision(size, sign):
    point = {"drift": sign * size, "noise": 1.3, "a": 1.7, "z": 0.3}
    with mpmath.workdps(250):
        exact = [mpmath.mpf(value) for value in point.values()]
        value = float(equation_20(*exact))
        slopes = [
            float(mpmath.diff(equation_20, exact, order)) for order in np.eye(4, dtype=int).tolist()
        ]
    assert lower_probability(**point) == pytest.approx(value, rel=1e-12, abs=0)
    assert lower_probability_gradient(**point) == pytest.approx(
        dict(zip(point, slopes, strict=True)), rel=1e-11, abs=0
    )


def test_zero_and_huge_drifts():
    drifts = [-1e308, -1e6, 0, 1e6, 1e308]
    assert lower_probability(drifts, 0.5, 2, 0.25) == pytest.approx([1, 1, 0.75, 0, 0], abs=1e-15)
    slopes = lower_probability_gradient(drifts, 0.5, 2, 0.25)
    assert slopes["drift"] == pytest.approx([0, 0, -0.25 * 0.75 * 2 / 0.5**2, 0, 0])
    assert slopes["z"] == pytest.approx([0, 0, -1, 0, 0])
    assert not slopes["a"].any()
    assert not slopes["noise"].any()


@given(st.floats(-1e4, 1e4), st.floats(0.01, 100), st.floats(0.01, 100), st.floats(0.01, 0.99))
def test_the_boundaries_mirror_each_other_and_the_lower_one_falls_with_drift(drift, noise, a, z):
    lower = lower_probability(drift, noise, a, z)
    assert 0 <= lower <= 1
    assert lower + lower_probability(-drift, noise, a, 1 - z) == pytest.approx(1)
    slopes = lower_probability_gradient(drift, noise, a, z)
    assert slopes["drift"] <= 0
    assert drift * slopes["drift"] == pytest.approx(a * slopes["a"])


@pytest.mark.parametrize("a", [0.5, 4, 100])
def test_simulation_agrees(a):
    trials = simulate(20_000, v=0.5 / 1.3, a=a / 1.3, z=0.3, t=0, random_seed=1)
    lower = (trials["response"] == -1).sum()
    assert stats.binomtest(lower, 20_000, lower_probability(0.5, 1.3, a, 0.3)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.nan, 1, 1), "drift must be a finite"),
        ((1, [1, 0], 1), "noise must be"),
        ((1, 1, 1, 1), "z must be"),
        (([1, 2], 1, [1, 2, 3]), "broadcast"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        lower_probability(*arguments)
