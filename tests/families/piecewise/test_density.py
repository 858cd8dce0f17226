"""The density in stages, against a table, a plain quadrature and the ordinary diffusion."""

import numpy as np
import pandas as pd
import pytest
from designs import quiet
from families.piecewise.oracle import PARTIALS, kernel, listed, log_density
from helpers import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import nigdm_pymc as nigdm
from nigdm_pymc.families.piecewise.process import STAGED
from nigdm_pymc.likelihood.block import CDF, DENSITY, SURVIVAL

REFERENCE = pd.read_csv(ROOT / "tests/reference/stages_logpdf.csv")
ALTERNATING = np.resize([1.0, -1.0], 200)
# a, and the stages' drifts and durations
HARD = {
    "5 ms": (2.0, [2, -3, 4, -1, 2], [0.2, 0.005, 0.005, 0.005, 1]),
    "200 stages": (1.5, 4 * ALTERNATING + 0.5, np.full(200, 0.005)),
    "wide and strong": (7.0, [8, -9, 10], [0.3, 0.3, 1]),
    "slow outlier": (1.0, [1, -1, 0.5], [0.4, 20, 1]),
    "short first": (2.0, [-4, 1.5], [0.001, 1]),
}
seeds = given(seed=st.integers(0, 2**31))
every_hard_case = pytest.mark.parametrize("case", HARD)


def random_trial(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 7)
    durations = np.maximum(rng.lognormal(-2, 1, count), 0.005)
    time = durations[:-1].sum() + rng.uniform(0.002, 0.5)
    inputs = {"a": rng.uniform(0.8, 4), "z": rng.uniform(0.2, 0.8), "t": 0.3, "rt": time + 0.3}
    return rng.normal(0, 2.5, count), durations, inputs | {"response": rng.choice([-1, 1])}, rng


def test_the_reference_table_through_the_model():
    table = REFERENCE.drop(columns=["drifts", "durations"]).add_suffix("_given")
    table[["rt", "response"]] = REFERENCE[["rt", "response"]]
    table["drift"] = "[" + REFERENCE["drifts"] + "]"
    table["duration"] = "[" + REFERENCE["durations"] + "]"
    formulas = {name: f"one * {name}_given" for name in ("a", "z", "t", "sv", "collapse")}
    with quiet():
        model = nigdm.PiecewiseModel(
            table,
            v="one * drift",
            **formulas,
            define={"one": "1"},
            priors={"one": "Normal(1, 0.1)"},
            st=0,
            lapse=0,
            fast_guess=0,
        )
    found = model.log_likelihood({"one": 1})
    np.testing.assert_allclose(found, REFERENCE["logpdf"], atol=3e-6, rtol=0)


@settings(max_examples=40)
@seeds
def test_a_plain_quadrature_agrees(seed):
    drifts, durations, p, _ = random_trial(seed)
    expected = log_density(p["rt"] - p["t"], p["response"], drifts, durations, p["a"], p["z"], 200)
    assert kernel(drifts, durations, **p)[0] == pytest.approx(expected, abs=3e-5)


@every_hard_case
@pytest.mark.parametrize("response", [1, -1])
def test_hard_cases_are_accurate(case, response):
    a, drifts, durations = HARD[case]
    times = np.sum(durations[:-1]) + np.array([0.003, 0.04, 0.5])
    found = kernel(drifts, durations, rt=times, response=response, t=0, a=a)[0]
    expected = [log_density(time, response, drifts, durations, a, 0.5, 160) for time in times]
    np.testing.assert_allclose(found, expected, atol=3e-5, rtol=0)


@every_hard_case
@pytest.mark.parametrize("width", [0, 0.1])
def test_hard_cases_have_no_jump_where_the_grid_changes(case, width):
    """From one a to the next, the change in the value is the integral of its slope."""
    a, drifts, durations = HARD[case]
    sizes = a * np.linspace(0.6, 1.4, 400)
    rt = np.sum(durations[:-1]) + 0.32
    value, partials, _ = kernel(drifts, durations, rt=rt, response=1, t=0.3, a=sizes, st=width)
    slopes = partials[PARTIALS.index("a")]
    simpson = (slopes[:-2] + 4 * slopes[1:-1] + slopes[2:]) * np.diff(sizes)[0] / 3
    np.testing.assert_allclose(value[2:] - value[:-2], simpson, atol=3e-5, rtol=0)


@settings(max_examples=40)
@seeds
def test_equal_drifts_give_the_ordinary_diffusion(seed):
    drifts, durations, p, rng = random_trial(seed)
    p |= {"sv": rng.choice([0, 1.2]), "st": rng.choice([0, 0.25]), "collapse": rng.choice([0, 0.3])}
    p["rt"] = p["t"] + np.geomspace(0.002, 3, 25)
    found = kernel(np.full(len(drifts), drifts[0]), durations, **p)[0]
    np.testing.assert_allclose(found, nigdm.logpdf(**p, v=drifts[0]), atol=5e-5, rtol=1e-6)


@settings(max_examples=25)
@seeds
def test_st_is_the_mean_over_its_window(seed):
    drifts, durations, p, rng = random_trial(seed)
    p |= {"sv": 0.8, "collapse": 0.1}
    width = rng.uniform(0.02, 0.6)
    low, high = max(p["rt"] - width / 2, p["t"]), p["rt"] + width / 2
    edges = np.unique(np.clip([low, *(p["t"] + np.cumsum(durations)), high], low, high))
    nodes, weights = special.roots_sh_legendre(60)
    times = edges[:-1, None] + np.diff(edges)[:, None] * nodes**2
    weights = np.diff(edges)[:, None] * 2 * nodes * weights / width
    expected = special.logsumexp(kernel(drifts, durations, **p | {"rt": times})[0], b=weights)
    assert kernel(drifts, durations, **p, st=width)[0] == pytest.approx(expected, abs=3e-5)


@settings(max_examples=60)
@given(seed=st.integers(0, 2**31), side=st.sampled_from([DENSITY, DENSITY, CDF, SURVIVAL]))
def test_every_partial_is_that_of_the_value(seed, side):
    drifts, durations, p, rng = random_trial(seed)
    p |= {"sv": 0.7, "st": rng.choice([0, 0.3]), "collapse": 0.2 / p["rt"], "lapse": 0.02}
    p["lapse_max"] = 20
    _, partials, by_list = kernel(drifts, durations, side, **p)
    direction = rng.normal(size=len(PARTIALS)) * [p[name] > 0 for name in PARTIALS]
    changes = rng.normal(size=(len(drifts), 2))

    def moved(h):
        inputs = p | {name: p[name] + h * x for name, x in zip(PARTIALS, direction, strict=True)}
        return kernel(drifts + h * changes[:, 0], durations + h * changes[:, 1], side, **inputs)[0]

    slope = partials @ direction + by_list @ changes.ravel()
    assert (moved(1e-7) - moved(-1e-7)) / 2e-7 == pytest.approx(slope, rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("width", [0, 0.1])
def test_a_decision_may_cross_a_switch(width):
    """The density is continuous there, and without st its slope grows as 1/√(time since)."""
    stages = ([1.5, -2.0], [0.4, 1.0])
    p = {"response": 1, "t": 0.3, "a": 2.0, "st": width}
    offsets = np.array([-1e-2, -1e-5, 1e-5, 1e-2])
    times = 0.7 + width / 2 + offsets
    slopes = kernel(*stages, rt=times, **p)[1][0]
    later, earlier = (kernel(*stages, rt=times + h, **p)[0] for h in (1e-9, -1e-9))
    np.testing.assert_allclose(slopes, (later - earlier) / 2e-9, rtol=1e-4)
    around = kernel(*stages, rt=0.7 + width / 2 + np.array([-1e-13, 0, 1e-13]), **p)[0]
    assert np.ptp(around) < 1e-5


def test_a_trial_that_needs_the_finest_grid_for_many_stages_gets_it():
    """Beside it in the block is one that does not. Two drifts that hardly differ are as one."""
    stages = (1 + 1e-6 * np.resize(ALTERNATING, 900), np.resize([0.002, 1e-5], 900))
    p = {"rt": np.array([0.4, 1.3, 0.5]), "response": 1, "t": 0.3, "a": 2.0}
    np.testing.assert_allclose(kernel(*stages, **p)[0], nigdm.logpdf(**p, v=1), atol=1e-4)


@pytest.mark.parametrize("brief", [0, 1e-12, 1e-7])
def test_a_stage_of_no_length_changes_nothing(brief):
    p = {"rt": np.array([0.65, 0.9]), "response": -1, "t": 0.3, "a": 2.0}
    found = kernel([1.0, 9.0, -1.0], [0.3, brief, 1.0], **p)[0]
    np.testing.assert_allclose(found, kernel([1.0, -1.0], [0.3, 1.0], **p)[0], atol=1e-5)


@settings(max_examples=200)
@seeds
def test_no_input_gives_nan_or_more_than_certainty(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 9)
    drifts = rng.normal(0, 10 ** rng.uniform(-1, 1.7), count)
    p = {"a": 10 ** rng.uniform(-1, 1.3), "z": rng.uniform(0.01, 0.99), "t": 0.3, "response": 1}
    p |= {"sv": rng.choice([0, 3]), "st": rng.choice([0, 0.5]), "collapse": rng.choice([0, 1])}
    p["rt"] = np.r_[0.01, 0.3 + np.geomspace(1e-6, 300, 12), np.inf]
    for side in DENSITY, CDF, SURVIVAL:
        value, partials, by_list = kernel(drifts, 10 ** rng.uniform(-4, 1, count), side, **p)
        assert (value < (20 if side == DENSITY else np.log(0.5) + 1e-3)).all()
        assert np.isfinite(partials).all()
        assert np.isfinite(by_list).all()


def test_the_simulator_follows_the_density_of_each_response():
    stages = ([2.5, -3.0, 1.0, -0.5], [0.15, 0.005, 0.3, 1.0])
    p = {"t": 0.3, "a": 1.8, "z": 0.4, "sv": 0.8, "st": 0.2, "collapse": 0.4}
    inputs = listed(*stages) | p
    rows = STAGED.rows(inputs, 400_000)
    rt, response = STAGED.draws.many(np.random.default_rng(1), rows, inputs["lists"]).T
    edges = np.linspace(0.25, 1.85, 33)
    nodes, weights = special.roots_sh_legendre(8)
    found, expected = [], []
    for code in 1, -1:
        density = np.exp(kernel(*stages, rt=edges[:-1, None] + 0.05 * nodes, response=code, **p)[0])
        expected += [*(0.05 * density @ weights * len(rt))]
        found += [*np.histogram(rt[response == code], edges)[0]]
    found.append(len(rt) - sum(found))
    expected.append(len(rt) - sum(expected))
    assert stats.chisquare(found, expected).pvalue > 1e-3
