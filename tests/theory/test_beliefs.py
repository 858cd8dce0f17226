import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from nigdm_pymc import Belief, InputError, cdf, from_nig, logpdf, simulate
from nigdm_pymc.theory import (
    choice_probability,
    laplace_transform,
    lower_probability,
    thompson_probability,
)

pytestmark = pytest.mark.filterwarnings("error")

BELIEFS = [Belief(1, 1, 4, 4), Belief(-0.3, 50, 1.2, 0.4), Belief(2, 0.5, 300, 100)]
PAIRS = [
    (Belief(1, 2, 3, 2), Belief(0.4, 6, 1.5, 4)),
    (Belief(0, 0.3, 0.4, 1), Belief(1, 9, 80, 20)),
]
beliefs = st.builds(
    Belief, st.floats(-5, 5), st.floats(0.01, 100), st.floats(0.05, 500), st.floats(0.01, 100)
)


def draw(belief, rng, n=200_000):
    variance = belief.beta / rng.gamma(belief.alpha, size=n)
    return rng.normal(belief.mu, np.sqrt(variance / belief.kappa)), variance


@pytest.mark.parametrize("belief", BELIEFS)
def test_the_choice_probability_is_the_mass_of_the_density(belief):
    a = np.array([0.01, 1.5, 10])
    mass = cdf(np.inf, 1, **from_nig(*belief, a), z=0.3, t=0)
    assert choice_probability(belief, a=a, z=0.3) == pytest.approx(mass, abs=1e-6)


@given(beliefs, st.floats(0.05, 0.95))
def test_choices_run_from_the_start_point_to_thompson_sampling(belief, z):
    low, high = choice_probability(belief, a=[1e-12, 1e200], z=z)
    assert low == pytest.approx(z, abs=1e-6)
    assert high == pytest.approx(thompson_probability(belief), abs=1e-5)


def test_the_thompson_limit_of_one_belief():
    means, _ = draw(BELIEFS[0], np.random.default_rng(1))
    limit = thompson_probability(BELIEFS[0])
    assert stats.binomtest(np.sum(means > 0), len(means), limit).pvalue > 1e-3
    assert limit == pytest.approx(0.8267, abs=5e-5)


@pytest.mark.parametrize("pair", PAIRS)
def test_two_options_match_draws_from_both_beliefs(pair):
    rng = np.random.default_rng(2)
    (mean_1, variance_1), (mean_2, variance_2) = (draw(belief, rng) for belief in pair)
    limit = thompson_probability(*pair)
    assert stats.binomtest(np.sum(mean_1 > mean_2), len(mean_1), limit).pvalue > 1e-3
    assert limit + thompson_probability(*pair[::-1]) == pytest.approx(1, abs=1e-12)
    upper = 1 - lower_probability(mean_1 - mean_2, np.sqrt(variance_1 + variance_2), 6, 0.4)
    modest, high = choice_probability(*pair, a=[6, 1e30], z=0.4)
    assert modest == pytest.approx(upper.mean(), abs=4 * stats.sem(upper))
    assert high == pytest.approx(limit, abs=1e-6)


def test_two_sure_variances_leave_a_gaussian_difference():
    pair = Belief(1, 2, 1e8, 3e8), Belief(0.2, 5, 1e8, 0.5e8)
    assert thompson_probability(*pair) == pytest.approx(stats.norm.cdf(0.8 / 1.6**0.5), abs=1e-7)


@pytest.mark.parametrize("belief", BELIEFS)
@pytest.mark.parametrize("response", [1, -1])
def test_the_laplace_transform_is_that_of_the_density(belief, response):
    log_time, s = np.linspace(-25, 8, 4000), np.array([0.1, 1, 10])
    density = logpdf(np.exp(log_time), response, **from_nig(*belief, 2), z=0.3, t=0)
    terms = np.exp(density + log_time - s[:, None] * np.exp(log_time))
    assert laplace_transform(s, response, belief, a=2, z=0.3) == pytest.approx(
        integrate.trapezoid(terms, log_time), abs=1e-6
    )


def test_the_correction_for_a_grid_accounts_for_its_bias():
    belief, index = BELIEFS[0], {"a": 1.5, "z": 0.25}
    trials = simulate(100_000, dt=0.01, **from_nig(*belief, 1.5), z=0.25, t=0, random_seed=3)
    upper = trials["response"] == 1
    for terms, closed in (
        (upper, lambda dt: choice_probability(belief, dt=dt, **index)),
        (
            ~upper * np.exp(-3 * trials["rt"]),
            lambda dt: laplace_transform(3, -1, belief, dt=dt, **index),
        ),
    ):
        assert abs(terms.mean() - closed(0.01)) < 4 * terms.sem() < abs(terms.mean() - closed(0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: thompson_probability((1, 2, 3)), "four numbers"),
        (lambda: thompson_probability(Belief(1, 0, 3, 3)), "kappa must be"),
        (lambda: thompson_probability(Belief([1, 2], 1, 3, 3)), "mu must be one number"),
        (lambda: choice_probability(BELIEFS[0], a=[1, -1]), "a must be"),
        (lambda: laplace_transform(-1, 1, BELIEFS[0], a=1), "infinite"),
        (lambda: laplace_transform(1, 0, BELIEFS[0], a=1), "response must be"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
