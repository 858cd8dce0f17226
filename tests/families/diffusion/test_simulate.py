import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nigdm_pymc import InputError, Notice, cdf, simulate, simulate_paths
from nigdm_pymc.families.diffusion import simulate as module

pytestmark = pytest.mark.filterwarnings("error")

P = {"v": 1.0, "a": 1.5, "t": 0.3, "sv": 1.0, "sn": 0.5}
SAMPLINGS = ["between", "conditioned", "independent"]


def test_exact_trials_follow_the_distribution_function():
    p = P | {"z": 0.4, "sz": 0.2, "st": 0.2, "lapse": 0.1, "lapse_max": 3.0}
    trials = simulate(100_000, random_seed=1, **p)
    assert list(trials) == ["rt", "response", "drift", "noise"]
    assert trials["response"].dtype == np.int64
    for response in (1, -1):
        for rt in (0.25, 0.4, 0.6, 1.0, 2.0, math.inf):
            count = ((trials["response"] == response) & (trials["rt"] <= rt)).sum()
            assert stats.binomtest(count, len(trials), cdf(rt, response, **p)).pvalue > 1e-3


@pytest.mark.parametrize("dt", [None, 0.05])
def test_drift_and_noise_follow_the_nig(dt):
    trials = simulate(20_000, dt=dt, random_seed=2, **P | {"sv": 0.7})
    assert stats.kstest(trials["noise"] ** 2, stats.invgamma(4, scale=4).cdf).pvalue > 1e-3
    assert stats.kstest((trials["drift"] - 1) / trials["noise"] / 0.7, "norm").pvalue > 1e-3
    assert trials["drift"].corr(trials["response"]) > 0.2  # each drift is its own trial's


@pytest.mark.parametrize("sampling", SAMPLINGS[1:])
def test_within_trial_schemes_have_no_one_drift(sampling):
    assert list(simulate(3, sampling=sampling, dt=0.01, **P)) == ["rt", "response"]


@pytest.mark.parametrize("dt", [None, 0.02])
def test_each_trial_can_have_its_own_parameters(dt):
    n = 70_001  # more than one batch
    v = pd.Series(np.where(np.arange(n) % 3, 30.0, -30.0), index=np.arange(n)[::-1])
    trials = simulate(n, dt=dt, v=v, a=2, t=np.arange(n), random_seed=3)
    assert (trials["response"] == np.sign(v.to_numpy())).all()
    assert (np.floor(trials["rt"]) == np.arange(n)).all()


@pytest.mark.parametrize("function", [simulate, simulate_paths])
def test_seeds(function):
    def run(seed):
        return function(20, dt=0.01, random_seed=seed, **P)

    rng = np.random.default_rng(4)
    pd.testing.assert_frame_equal(run(4), run(rng))
    assert not run(4).equals(run(rng))
    assert not run(None).equals(run(None))


@pytest.mark.parametrize("dt", [None, 0.002])
def test_a_deadline_leaves_trials_unanswered_without_a_notice(dt):
    trials = simulate(10_000, dt=dt, deadline=0.7, random_seed=5, **P)
    omitted = trials["response"] == 0
    assert (omitted == trials["rt"].isna()).all()
    assert trials["rt"].max() <= 0.7
    assert omitted.mean() == pytest.approx(1 - cdf(0.7, [1, -1], **P).sum(), abs=0.04)


def test_a_walk_stops_at_the_deadline():
    paths = simulate_paths(5, v=0, a=1e4, t=0.5, deadline=1, dt=0.01, random_seed=6)
    assert paths["time"].max() == pytest.approx(0.51)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_trials_cut_by_max_time_are_counted_in_a_notice(sampling):
    with pytest.warns(Notice, match="max_time") as notices:
        trials = simulate(500, sampling=sampling, dt=0.1, max_time=0.3, random_seed=7, **P)
    cut = trials["response"] == 0
    assert str(notices[0].message).startswith(f"{cut.sum()} of 500 trials")
    assert (cut == trials["rt"].isna()).all()
    assert trials["rt"].max() == pytest.approx(0.6)


def test_max_time_without_a_grid_gets_a_notice():
    with pytest.warns(Notice, match="give deadline"):
        simulate(1, max_time=2, **P)


@given(
    sampling=st.sampled_from(SAMPLINGS),
    seed=st.integers(0, 2**32),
    v=st.floats(-4, 4),
    a=st.floats(0.2, 3),
    z=st.floats(0.05, 0.95),
    sv=st.floats(0, 3),
    sn=st.floats(0, 0.95),
)
def test_paths_end_as_the_trials_of_the_same_seed(sampling, seed, v, a, z, sv, sn):
    options = {"sampling": sampling, "dt": 0.02, "random_seed": seed}
    options |= {"v": v, "a": a, "z": z, "sv": sv, "sn": sn, "t": 0.2}
    trials, paths = simulate(4, **options), simulate_paths(4, **options)
    assert list(paths) == ["trial", "time", "evidence", "drift", "noise"]
    first, last = paths.groupby("trial").head(1), paths.groupby("trial").tail(1)
    assert (first["time"] == 0).all()
    assert (first["evidence"] == a * z).all()
    assert paths.drop(last.index)["evidence"].between(0, a, inclusive="neither").all()
    assert np.allclose(last["time"] + 0.2, trials["rt"])
    ends = 1 * (last["evidence"] >= a) - 1 * (last["evidence"] <= 0)
    assert ends.tolist() == trials["response"].tolist()


def test_paths_are_whole_across_batches(monkeypatch):
    whole = simulate_paths(10, random_seed=8, **P)
    monkeypatch.setattr(module, "_BATCH_TRIALS", 3)
    pd.testing.assert_frame_equal(simulate_paths(10, random_seed=8, **P), whole)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": 0}, "n must be a whole number"),
        ({"n": 2.5}, "n must be a whole number"),
        ({"n": 10**9}, "50,000,000"),
        ({"sampling": "conditional"}, "Did you mean 'conditioned'"),
        ({"sampling": "independent"}, "such as dt="),
        ({"dt": 0}, "dt must be"),
        ({"dt": math.nan}, "dt must be"),
        ({"dt": "fine"}, "dt must be"),
        ({"dt": 0.1, "max_time": -1}, "max_time must be"),
        ({"dt": 2, "max_time": 1}, "at most max_time"),
        ({"dt": 1e-12}, "steps, and the limit"),
        ({"dt": 1e-3, "v": 0, "sv": 0, "a": 1e9, "max_time": math.inf}, "the limit"),
        ({"v": [1, 2]}, "one for each of the 10 trials"),
        ({"v": math.nan}, "v must be"),
        ({"v": 1e200, "a": 1e200}, "too large"),
        ({"sn": 1}, "sn must be"),
        ({"t": None}, "Give a value for t"),
        ({"seed": 1}, "no parameter 'seed'"),
        ({"lapse": 0.1}, "lapse_max"),
        ({"random_seed": -1}, "seed"),
        ({"random_seed": "one"}, "random_seed must be"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(InputError, match=message):
        simulate(**{"n": 10} | P | changes)


def test_paths_have_limits_of_their_own():
    with pytest.raises(InputError, match="20,000,000"):
        simulate_paths(10**6, **P)
    with pytest.raises(InputError, match="dt must be"):
        simulate_paths(1, dt=None, **P)
