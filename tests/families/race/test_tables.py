"""A race's tables for `st`, against the direct rule."""

import numpy as np
import pytest
from families.race.test_density import every_kind, race, wide

from nigdm_pymc.likelihood.pointwise import evaluate

CELLS = 120


def usual(kind, rng):
    v, a, there = rng.uniform(-0.5, 5), rng.uniform(0.3, 2.5), rng.random(2) < 0.6
    if kind == "ballistic":
        return v, a, rng.uniform(0.3, 1.5), there[0] * rng.uniform(0.1, 2)
    return v, a, there[0] * rng.uniform(0.1, 1.5), there[1] * rng.uniform(0.05, 0.7)


def cell(kind, seed, draw, lapse):
    """Times from before the leading edge to far into the late tail, for two responses in turn."""
    rng = np.random.default_rng(seed)
    count = (2, 3, 4, 10)[seed % 4]
    shared = {"t": 0.3, "st": rng.uniform(0.01, 0.4), "lapse": lapse, "lapse_max": 10.0}
    process, p = race(kind, *(draw(kind, rng) for _ in range(count)), **shared)
    times = np.exp(rng.uniform(np.log(0.01), np.log(5), 300))
    return process, p | {"rt": 0.28 - p["st"] / 2 + times, "response": rng.choice([1, count], 300)}


def both_routes(process, p, partials=()):
    return (evaluate(process, p, partials=partials, tables=x) for x in (True, False))


@every_kind
@pytest.mark.parametrize("draw", [usual, wide])
@pytest.mark.parametrize("lapse", [0.0, 0.01])
def test_each_trial_is_close_to_the_direct_rule(kind, draw, lapse):
    tabulated = []
    for seed in range(CELLS):
        found, expected = (x[0] for x in both_routes(*cell(kind, seed, draw, lapse)))
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)
        tabulated.append(np.mean(found != expected))
    assert np.mean(tabulated) > 0.1  # or the two routes would be one


@every_kind
@pytest.mark.parametrize("seed", range(16))
def test_so_are_whichever_partials_are_wanted(kind, seed):
    process, p = cell(kind, seed, usual, 0.01)
    is_wanted = np.random.default_rng(seed).random(len(process.own)) < (0.4 if seed % 3 else 1)
    partials = ("t", "lapse", *np.array(list(process.own))[is_wanted].tolist())
    found, expected = both_routes(process, p, partials)
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-2)
    np.testing.assert_allclose(found.sum(axis=1), expected.sum(axis=1), rtol=1e-3, atol=0.05)


@every_kind
def test_an_accumulator_out_of_range_makes_even_a_guess_impossible(kind):
    process, p = cell(kind, 0, usual, 0.01)
    assert np.isneginf(evaluate(process, p | {"a_2": -0.5}, tables=True)[0]).all()
