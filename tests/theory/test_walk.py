import numpy as np
import pytest
from scipy import stats

from nigdm_pymc import InputError
from nigdm_pymc.theory import reward_walk, simulate_reward_walk


@pytest.mark.parametrize("means", [(0.3, 0), (0, 0), (-1, 1), (1e3, 0)])
def test_the_hitting_probability_solves_the_markov_chain(means):
    walk = reward_walk(means, (1, 2), a=10, z=0.3)
    up = stats.norm(means[0] - means[1], 5**0.5).sf(0)
    chain = np.eye(9) - up * np.eye(9, k=1) - (1 - up) * np.eye(9, k=-1)
    upper = np.linalg.solve(chain, up * np.eye(9)[-1])[2]
    assert walk == pytest.approx((up, 2 * up - 1, upper), rel=1e-10)


@pytest.mark.parametrize("a", [4, 16, 200])
def test_simulation_agrees(a):
    setting = {"means": (0.3, 0), "sds": (1, 2), "a": a, "z": 0.25}
    exact, walks = reward_walk(**setting), simulate_reward_walk(5000, random_seed=1, **setting)
    moved = 2 * walks["upward"] - walks["steps"]
    assert (moved == np.where(walks["response"] == 1, 0.75 * a, -0.25 * a)).all()
    assert stats.binomtest((walks["response"] == 1).sum(), 5000, exact.upper).pvalue > 1e-3
    steps = walks["steps"].sum()
    assert moved.sum() / steps == pytest.approx(exact.mean_step, abs=4 / steps**0.5)


def test_the_better_option_wins_as_the_threshold_grows():
    assert reward_walk((0.01, 0), (1, 1), a=10**6).upper == pytest.approx(1)
    assert reward_walk((0, 0.01), (1, 1), a=10**6).upper == pytest.approx(0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"a": 5}, "even a"),
        ({"a": 2.5}, "a must be a whole number"),
        ({"sds": (1, 0)}, "sds must be"),
        ({"means": (1, 2, 3)}, "two numbers"),
        ({"a": 10**6}, "the limit"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(InputError, match=message):
        simulate_reward_walk(10, **{"means": (0, 0), "sds": (1, 1), "a": 4} | changes)
