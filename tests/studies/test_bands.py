import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nigdm_pymc.studies.bands import RankTest, coverage, cumulative_counts


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=2))
def test_coverage_is_the_share_of_all_sequences_of_ranks_inside_any_band(ends):
    lower, upper = np.sort(ends).T
    every = np.array(list(itertools.product(range(3), repeat=5)))
    counts = (every[:, :, None] <= np.arange(2)).sum(axis=1)
    inside = ((lower <= counts) & (counts <= upper)).all(axis=1)
    assert coverage(lower, upper, 5) == pytest.approx(inside.mean(), abs=1e-12)


@pytest.mark.parametrize(("count", "prob"), [(30, 0.9), (200, 0.99), (2000, 0.95)])
def test_uniform_ranks_stay_in_the_band_as_often_as_promised(count, prob):
    lower, upper = RankTest(count, 100).band(prob)
    counts = np.random.default_rng(1).multinomial(count, [0.01] * 100, 20_000).cumsum(axis=1)
    inside = ((lower <= counts[:, :-1]) & (counts[:, :-1] <= upper)).all(axis=1).mean()
    assert inside == pytest.approx(prob, abs=4 * np.sqrt(prob * (1 - prob) / 20_000) + 0.002)


def test_the_p_value_is_small_exactly_when_ranks_leave_the_band():
    test, rng = RankTest(50, 20), np.random.default_rng(2)
    lower, upper = test.band(0.8)
    left = []
    for ranks in rng.integers(20, size=(200, 50)):
        counts = cumulative_counts(ranks, 20)
        left.append(((counts < lower) | (counts > upper)).any())
        assert left[-1] == (test.p_value(ranks) <= 0.2)
    assert 20 < sum(left) < 60
    assert 0 <= test.p_value(np.zeros(50, dtype=int)) < 1e-30
