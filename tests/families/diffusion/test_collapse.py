"""Collapsing boundaries. The tests of the tables, the draws and every family have cases too."""

import math

import numpy as np
import pytest
from families.diffusion import oracle
from families.dynamic.forward_equation import with_pulse
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.likelihood.block import CDF, DENSITY, SURVIVAL

P = {"v": 0.8, "a": 2.0, "t": 0.3, "z": 0.4, "collapse": 0.6}
KINDS = pytest.mark.parametrize(
    ("side", "ranges"),
    [(DENSITY, ("st",)), (DENSITY, ("sz",)), (CDF, ()), (SURVIVAL, ("st",)), (SURVIVAL, ("sz",))],
    ids=str,
)


def sample(ranges, count, seed):
    """Trials that end before their boundaries meet."""
    rng = np.random.default_rng(seed)
    p = oracle.sample(rng, count, **dict.fromkeys(ranges, True))
    latest = np.maximum(p["rt"] - p["t"] + p["st"] / 2, 0.3)
    return p | {"collapse": rng.uniform(0, 0.9, count) / latest}


def test_the_forward_equation():
    times = np.linspace(0.05, 1.4, 28)
    exact = with_pulse(times, v=0.8, a=2, z=0.4, collapse=0.6, pulse=0, pulse_time=1)
    found = nigdm.logpdf(0.3 + times, [[1], [-1]], **P)
    np.testing.assert_allclose(found, np.log(exact), atol=1e-4)


@KINDS
def test_independent_integration(kernel, side, ranges):
    p = sample(ranges, 20, 1)
    assert oracle.scaled_error(kernel(p, side)["log"], oracle.spread(p, side)).max() <= 1e-5


@pytest.mark.parametrize(
    ("side", "ranges"), [(DENSITY, ()), (DENSITY, ("st",)), (SURVIVAL, ("sz",))]
)
def test_the_kernel_has_the_gradient_of_the_graph(kernel, graph, side, ranges):
    p = {k: x for k, x in sample(ranges, 40, 2).items() if k not in ("sz", "st") or k in ranges}
    found = kernel(p, side)
    for name, expected in graph(p, side).items():
        assert oracle.slope_error(found[name], expected).max() <= 1e-3, name


@pytest.mark.parametrize("side", [DENSITY, CDF, SURVIVAL])
def test_the_slope_at_zero_is_finite_and_right_even_without_sv(kernel, side):
    p = sample(("st",), 20, 3) | {"sv": 0.0, "collapse": 0.0}
    at_zero, beside = (kernel(p | {"collapse": c}, side) for c in (0, 1e-7))
    numeric = (beside["log"] - at_zero["log"]) / 1e-7
    assert oracle.slope_error(at_zero["collapse"], numeric).max() <= 1e-3


@given(
    v=st.floats(-4, 4),
    a=st.floats(0.5, 4),
    z=st.floats(0.1, 0.9),
    sn=st.floats(0, 0.9),
    collapse=st.floats(0.05, 10),
)
def test_every_decision_is_made_before_the_boundaries_meet(collapse, **p):
    p |= {"collapse": collapse, "t": 0.3}
    assert nigdm.cdf(0.3 + 1 / collapse, [1, -1], **p).sum() == pytest.approx(1, abs=1e-4)
    assert nigdm.logpdf(0.3 + 1.001 / collapse, 1, **p) == -np.inf
    assert nigdm.simulate(50, **p, random_seed=1)["rt"].max() <= 0.3 + 1 / collapse


def test_only_a_guess_comes_later():
    found = nigdm.logpdf(3, 1, **P, lapse=0.1, lapse_max=5)
    assert found == pytest.approx(math.log(0.1 / 10))


@pytest.mark.parametrize("sampling", ["between", "conditioned"])
def test_a_walk_in_small_steps_agrees_with_the_closed_form(sampling):
    p, dt = P | {"sv": 1, "sn": 0.2}, 2e-4
    trials = nigdm.simulate(3000, **p, sampling=sampling, dt=dt, random_seed=1)
    for response in (1, -1):
        for time in (0.6, 0.9, 1.3, math.inf):
            count = ((trials["response"] == response) & (trials["rt"] < time)).sum()
            assert stats.binomtest(count, 3000, nigdm.cdf(time, response, **p)).pvalue > 1e-3


def test_the_drift_that_is_reported_is_the_one_that_drove_the_trial():
    trials = nigdm.simulate(20_000, **P, sv=1.5, random_seed=2)
    assert stats.kstest(trials["drift"], stats.norm(0.8, 1.5).cdf).pvalue > 1e-3
    signed = trials["response"] * (trials["rt"] - 0.3)
    own = P | {"v": trials["drift"].to_numpy()}
    share = nigdm.cdf(trials["rt"], trials["response"], **own)
    share += (signed > 0) * nigdm.cdf(np.inf, -1, **own)
    assert stats.kstest(share, "uniform").pvalue > 1e-3


def test_a_negative_collapse_is_refused():
    with pytest.raises(nigdm.InputError, match="collapse"):
        nigdm.logpdf(0.8, 1, **P | {"collapse": -0.1})
