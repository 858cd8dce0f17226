import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nigdm_pymc.results import statistics
from nigdm_pymc.results.predictive import beyond_chance
from nigdm_pymc.results.replicates import band


@given(st.integers(0, 200), st.integers(1, 5), st.floats(0, 1), st.integers(0, 2**31))
def test_all_cells_at_once_agree_with_one_at_a_time(n, cells, errors, seed):
    rng = np.random.default_rng(seed)
    rt = np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n))
    side, cell = 1 * (rng.random(n) < errors), rng.integers(cells, size=n)
    timed = statistics.arrange(rt, side, cell, cells, statistics.fastest_first(rt), 2)
    quantiles, edges = statistics.quantiles(timed), np.linspace(0, 3, 7)
    for k in range(cells):
        times = [rt[(cell == k) & (side == s) & ~np.isnan(rt)] for s in (0, 1)]
        for s, own in enumerate(times):
            expected = np.quantile(own, statistics.LEVELS) if len(own) >= 5 else np.nan
            np.testing.assert_allclose(quantiles[k, s], expected)
            assert (statistics.histogram(timed, edges)[k, s] == np.histogram(own, edges)[0]).all()
        ranks = stats.ranksums(times[1], times[0]).statistic if all(map(len, times)) else 0
        assert statistics.speed_score(timed)[k] == pytest.approx(ranks)


def test_choices_by_time_are_those_of_each_fifth():
    rt, side = np.arange(10.0, 0, -1), np.array([1, 1, 1, 0, 0, 0, 0, 0, 0, 0])
    timed = statistics.arrange(rt, side, np.zeros(10, int), 1, statistics.fastest_first(rt), 2)
    times, shares = statistics.choices_by_time(timed)[0]
    assert times.tolist() == [1.5, 3.5, 5.5, 7.5, 9.5]
    assert shares.tolist() == [1, 1, 1, 0.5, 0]


def test_band_is_of_the_simulated_sets_that_have_a_value():
    values = np.random.default_rng(1).normal(size=(101, 3))
    values[:30, 1] = values[:70, 2] = np.nan
    expected = np.nanquantile(values[1:, :2], [0.5, 0.025, 0.975], axis=0)
    np.testing.assert_allclose(band(values)[:, :2], expected)
    assert np.isnan(band(values)[:, 2]).all()


@pytest.mark.parametrize("columns", [1, 500])
def test_one_in_twenty_exchangeable_sets_is_flagged_whatever_the_number_of_scores(columns):
    scores = np.random.default_rng(2).standard_t(3, size=(100, columns))
    flagged = [beyond_chance(np.roll(scores, k, axis=0), 0.05).any() for k in range(100)]
    assert sum(flagged) == 5
