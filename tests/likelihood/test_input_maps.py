"""Maps chain in any order, and a chain's compiled form is its plain one, with its gradient."""

import numpy as np
import pandas as pd
from families.votes.family import Tally
from families.votes.process import Hazards
from hypothesis import given
from hypothesis import strategies as st

from nigdm_pymc.likelihood.input_maps import (
    Layout,
    Rows,
    apply_chain,
    compile_chain,
    simulate_chain,
)
from nigdm_pymc.likelihood.pointwise import evaluate
from nigdm_pymc.likelihood.signs import Sign
from nigdm_pymc.likelihood.task import make_task
from nigdm_pymc.likelihood.trial_likelihood import TrialLikelihood
from nigdm_pymc.trials.trials import Trials

FIXED = {"t": 0.2, "lapse": 0.0, "lapse_max": 1.0}


def random_chain(rng, counts, before, after):
    """Signs for the rows, their sum, and signs for the trials."""
    maps = [Sign("pull", rng.choice([1.0, -1.0, 0.0], counts.sum())) for _ in range(before)]
    maps.append(Tally(Rows(counts, {}, ("pull",), "vote")))
    return maps + [Sign("bias", rng.choice([1.0, -1.0, 0.0], len(counts))) for _ in range(after)]


@given(
    seed=st.integers(0, 2**31),
    trials=st.integers(2, 300),
    before=st.integers(1, 3),
    after=st.integers(0, 2),
)
def test_a_compiled_chain_has_the_plain_one_s_value_and_slopes(seed, trials, before, after):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 8, trials)
    maps = random_chain(rng, counts, before, after)
    table = pd.DataFrame(
        {"rt": rng.uniform(0.3, 1, trials), "response": rng.integers(1, 4, trials)}
    )
    indices = {"pull": rng.integers(4, size=counts.sum()), "speed": 4}
    indices |= {name: 5 + k for k, name in enumerate(FIXED)}
    point = np.array([*rng.normal(0, 0.3, 4), 1.5, *FIXED.values()])

    def plain(point):
        inputs = apply_chain(maps, {name: point[index] for name, index in indices.items()})
        return evaluate(Hazards(), {**inputs, **table})[0]

    observed = Trials.of(table)
    task = make_task(Hazards(), observed)
    chain, last = compile_chain(
        maps,
        Layout(indices, len(point), range(5, len(point))),
        lambda layout: TrialLikelihood(Hazards(), observed, task, layout, None, pointwise=True),
    )
    _, gradient = chain(np.pad(point, (0, chain.size - len(point))))
    np.testing.assert_allclose(last.each_trial(), plain(point), atol=1e-10)
    steps = 1e-6 * np.eye(len(point))[:5]
    slopes = [(plain(point + step) - plain(point - step)).sum() / 2e-6 for step in steps]
    np.testing.assert_allclose(gradient[:5], slopes, rtol=1e-5, atol=1e-4)


def test_a_map_can_be_asked_for_a_few_trials_at_a_time():
    rng = np.random.default_rng(1)
    counts = np.array([2, 1, 3, 4])
    maps = random_chain(rng, counts, before=1, after=1)
    pulls = rng.normal(size=counts.sum())
    rows = np.array([2, 6, 7, 8, 9])

    def decide(inputs, trials):
        return {"bias": inputs["bias"], "trial": trials}

    found = simulate_chain(maps, decide, rng, {"pull": pulls[rows]}, rows)
    assert found["trial"].tolist() == [1, 3]
    np.testing.assert_allclose(found["bias"], apply_chain(maps, {"pull": pulls})["bias"][[1, 3]])
