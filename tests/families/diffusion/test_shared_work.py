"""The shape table and the cumulative table, against the direct route."""

import numpy as np
import pytest

from nigdm_pymc.families.diffusion.process import NIGDM
from nigdm_pymc.likelihood.pointwise import evaluate

CELLS = 40


def cell(seed, trials, spreads, lapse):
    """Random parameters, and times from the leading edge to far into the late tail."""
    rng = np.random.default_rng(seed)
    ranges = {"v": (-4, 4), "a": (0.6, 2.5), "z": (0.3, 0.7), "sv": (0, 2), "sn": (0, 0.7)}
    ranges |= dict.fromkeys(spreads, (0.02, 0.3))
    p = {name: rng.uniform(*ends) for name, ends in ranges.items()}
    p |= {"t": 0.3, "lapse": lapse, "lapse_max": 10.0, "z": 0.5 if seed % 2 else p["z"]}
    times = p["a"] ** 2 * np.exp(rng.uniform(np.log(0.003), np.log(1.5), trials))
    return p | {"rt": p["t"] - p.get("st", 0) / 2 + times, "response": rng.choice([-1, 1], trials)}


def errors(p):
    tabled, direct = evaluate(NIGDM, p, tables=True)[0], evaluate(NIGDM, p)[0]
    # Both are -inf once collapsing boundaries have met.
    return np.subtract(tabled, direct, out=np.zeros_like(direct), where=tabled != direct)


@pytest.mark.parametrize("lapse", [0.0, 0.01])
@pytest.mark.parametrize(
    ("spreads", "most"),
    [
        ((), 1e-7),
        (("st",), 1e-4),
        (("st", "sz"), 1e-4),
        (("collapse",), 1e-6),  # as the boundaries meet, the log-density falls to −1,000
        (("collapse", "st"), 1e-4),
    ],
)
def test_each_trial_is_close_to_the_direct_route(spreads, most, lapse):
    found = np.array([errors(cell(seed, 400, spreads, lapse)) for seed in range(CELLS)])
    assert 0 < np.abs(found).max() < most
    assert np.abs(found.sum(axis=1)).max() < 0.01


@pytest.mark.parametrize("lapse", [0.0, 0.01])
def test_cells_of_one_trial_among_larger_ones(lapse):
    cells = [cell(seed, 1 if seed % 3 else 50, ["st"], lapse) for seed in range(CELLS)]
    p = {k: np.concatenate([c[k] + 0 * c["rt"] for c in cells]) for k in cells[0]}
    assert 0 < np.abs(errors(p)).max() < 1e-4


@pytest.mark.parametrize("spreads", [("st",), ("st", "sz")])
def test_trials_up_to_the_meeting_of_the_boundaries(spreads):
    """The last of them are left to the guesses, which must not be done too early."""
    for seed in range(CELLS):
        p = cell(seed, 200, spreads, 0.01) | {"collapse": 0.3 + seed / 10}
        p["rt"] = p["t"] + np.linspace(0.2, 1.1, 200) / p["collapse"]
        assert np.abs(errors(p)).max() < 1e-4
        assert np.isfinite(evaluate(NIGDM, p, partials=("v", "a", "t", "st"), tables=True)).all()


def test_a_noise_for_each_trial():
    for seed in range(1, CELLS, 2):
        p = cell(seed, 400, (), 0.0) | {"sn": np.random.default_rng(seed).uniform(0, 0.9, 400)}
        assert 0 < np.abs(errors(p)).max() < 1e-7


@pytest.mark.parametrize(
    "spreads", [(), ("st",), ("st", "sz"), ("collapse",), ("collapse", "st", "sz")]
)
def test_the_gradient_is_that_of_the_value(spreads):
    names, step = ("v", "a", "t", "z", "sv", "sn", "lapse", *spreads), 1e-6
    for seed in range(10):
        p = cell(seed, 400, spreads, 0.01)
        partials = evaluate(NIGDM, p, partials=names, tables=True)[1:]
        for name, partial in zip(names, partials, strict=True):
            up, down = (
                evaluate(NIGDM, p | {name: p[name] + h}, tables=True) for h in (step, -step)
            )
            np.testing.assert_allclose(partial, (up - down)[0] / (2 * step), rtol=2e-3, atol=2e-3)
