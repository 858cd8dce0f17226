"""The exact simulator against the density and against closed forms."""

import numpy as np
import pytest
from scipy import stats

from nigdm_pymc.families.diffusion.process import NIGDM, TWO_OPTION
from nigdm_pymc.families.diffusion.two_option import BELIEFS
from nigdm_pymc.likelihood.block import CDF, SURVIVAL
from nigdm_pymc.likelihood.censoring import Censoring
from nigdm_pymc.likelihood.pointwise import evaluate
from nigdm_pymc.likelihood.responses import as_observed

COUNT = 100_000
BASE = {"v": 1.0, "a": 1.5, "t": 0.3, "z": 0.4}
OPTIONS = dict(zip(BELIEFS, (0.8, 2, 3, 2, 0.1, 5, 8, 3), strict=True)) | {"a": 2, "t": 0.3}
LAPSES = {"lapse": 0.1, "lapse_max": 3}


def draw(p, process=NIGDM, count=COUNT, seed=1):
    """rt, response, drift and noise, with an omission as the distributions write it."""
    drawn = process.draws.many(np.random.default_rng(seed), process.rows(p, count)).T
    deadline = p.get("deadline", np.inf)
    drawn[:2] = as_observed(Censoring(process.responses).recorded(*drawn[:2], deadline), deadline).T
    return drawn


def ks_p_value(rt, response, p, process):
    """Lower responses come first, then upper ones, then omissions. Every 50th draw is a step."""
    order = np.lexsort((rt, response))
    indices = np.arange(0, np.count_nonzero(response), 50)
    steps = order[response[order] != 0][indices]

    def by(time, side):
        return np.exp(evaluate(process, p | {"rt": time, "response": side}, side=CDF))[0]

    exact = by(rt[steps], response[steps])
    exact += (response[steps] > 0) * by(p.get("deadline", np.inf), -1)
    distance = abs(exact - (indices + 0.5) / len(rt)).max() + 0.5 / len(rt)
    return stats.kstwobign.sf(distance * np.sqrt(len(rt)))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"v": 0, "z": 0.5, "t": 0},
        {"v": -8, "a": 6, "z": 0.9},
        {"z": 0.02, "a": 0.4},
        {"sv": 2},
        {"sn": 0.3},
        {"sn": 0.95, "sv": 1, "v": -1},
        {"sn": 0.5, "st": 0.6},
        {"sn": 0.5, "sz": 0.8},
        {"sv": 1, "sn": 0.5, "sz": 0.3, "st": 0.2} | LAPSES,
        {"sv": 1, "sn": 0.5, "deadline": 0.8} | LAPSES,
        {"sn": 0.7, "sz": 0.5, "st": 0.4, "deadline": 0.6},
        {"collapse": 0.8},
        {"collapse": 5, "z": 0.2, "sn": 0.8, "v": -2},
        {"collapse": 0.5, "sv": 1, "sn": 0.5, "sz": 0.5, "st": 0.2, "deadline": 1.0} | LAPSES,
    ],
    ids=str,
)
def test_draws_agree_with_the_density(changes):
    rt, response, _, _ = draw(BASE | changes)
    assert ks_p_value(rt, response, BASE | changes, NIGDM) > 0.001


@pytest.mark.parametrize("changes", [{}, {"rate": 3, "z": 0.3, "deadline": 0.6} | LAPSES], ids=str)
def test_two_option_draws_agree_with_their_density(changes):
    rt, response, _, _ = draw(OPTIONS | changes, TWO_OPTION)
    assert ks_p_value(rt, response, OPTIONS | changes, TWO_OPTION) > 0.001


@pytest.mark.parametrize(
    "wrong", [{"sn": 0.45}, {"a": 1.53}, {"t": 0.31}, {"collapse": 0.03}], ids=str
)
def test_that_comparison_can_fail(wrong):
    rt, response, _, _ = draw(BASE | {"sn": 0.3} | wrong)
    assert ks_p_value(rt, response, BASE | {"sn": 0.3}, NIGDM) < 1e-6


def test_no_time_grid_lengthens_the_mean_rt():
    v, a, t, z = 1.0, 1.5, 0.3, 0.5
    rt = draw({"v": v, "a": a, "t": t, "z": z})[0]
    exact = t + a / (2 * v) * np.tanh(a * v / 2)
    assert exact == pytest.approx(0.776, abs=5e-4)
    assert rt.mean() == pytest.approx(exact, abs=3.5 * stats.sem(rt))
    assert stats.sem(rt) < 0.0015


@pytest.mark.parametrize(("p", "process"), [(BASE | {"sn": 0.5}, NIGDM), (OPTIONS, TWO_OPTION)])
def test_omissions_stand_at_the_deadline_at_their_rate(p, process):
    p = p | LAPSES | {"deadline": 0.9}
    rt, response, _, _ = draw(p, process)
    late = evaluate(process, p | {"rt": 0.9, "response": [1, -1]}, side=SURVIVAL)[0]
    assert (rt[response == 0] == 0.9).all()
    assert (rt[response != 0] < 0.9).all()
    assert stats.binomtest((response == 0).sum(), COUNT, np.exp(late).sum()).pvalue > 0.001


def test_drift_and_noise_follow_the_nig():
    _, _, drift, noise = draw(BASE | {"sv": 0.7, "sn": 0.5}, count=20_000)
    assert stats.kstest(noise**-2, stats.gamma(4, scale=1 / 4).cdf).pvalue > 0.001
    assert stats.kstest((drift - 1) / (0.7 * noise), stats.norm.cdf).pvalue > 0.001


def test_without_variation_they_are_exactly_constant():
    _, _, drift, noise = draw(BASE, count=100)
    assert set(drift) == set(noise) == {1.0}


def test_the_seed_decides_the_draws():
    first, again, other = (draw(BASE, count=10, seed=seed)[0] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()
