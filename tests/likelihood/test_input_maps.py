"""Maps chain in any order, and a chain's compiled form is its plain one, with its gradient."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from designs import quiet
from families.votes.family import Tally
from families.votes.process import Hazards
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.families.learning.family import LearningFamily
from nigdm_pymc.families.race.process import RaceProcess
from nigdm_pymc.inference.log_likelihood import Likelihood
from nigdm_pymc.likelihood.input_maps import (
    EVERY,
    Compiled,
    InputMap,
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

    task = make_task(Hazards(), Trials.of(table))
    chain, last = compile_chain(
        maps,
        Layout(indices, len(point), range(5, len(point))),
        lambda layout: TrialLikelihood(Hazards(), table, task, layout, None, pointwise=True),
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


class BothAccumulators(InputMap):
    def apply(self, values, rows=EVERY):
        each = {f"{name}_{k}": values[name] for name in ("v", "a", "sv", "sn") for k in (1, 2)}
        return {**values, **each}

    def compiled(self, layout):
        return Compiled(replace(layout, indices=self.apply(layout.indices)))


@dataclass(frozen=True, eq=False)
class LearntRace(LearningFamily):
    """The learnt difference in value drives one accumulator up and the other down."""

    process = RaceProcess("diffusion", (1, -1))

    def input_maps(self, trials, task, is_new):
        learning = super().input_maps(trials, task, is_new)
        return [*learning, BothAccumulators(), Sign("v_2", -np.ones(len(trials)))]


@pytest.fixture(scope="module")
def race():
    design = nigdm.bandit_design([0.8, 0.2], trials=20, blocks=30, random_seed=1)
    columns = {"trial": "trial", "block": "block", "rewards": ("reward_upper", "reward_lower")}
    fixed = {"mu0": 0, "st": 0, "lapse": 0, "deadline": 5.0}
    with quiet():
        model = nigdm.LearningModel(design, learner="delta", feedback="chosen", **columns, **fixed)
    family = LearntRace(model.family.learner, model.family.bandit)
    task = replace(model.task, responses=family.process.responses, waits=True)
    return model.of(replace(model.spec, family=family, task=task))


VALUES = {"gain": 1.5, "learning_rate": 0.3, "a": 1.0, "t": 0.2}


def test_learning_drives_a_race_with_no_change_to_either(race):
    trials = race.simulate(VALUES, random_seed=1)
    bandit = race.family.bandit
    expected = []
    for _, block in trials.groupby("block"):
        value = {1: 0.0, -1: 0.0}
        for trial in block.itertuples():
            drift = VALUES["gain"] * (value[1] - value[-1])
            time = 5.0 - 0.2 if trial.response == 0 else trial.rt - 0.2
            total = 0.0
            for side in (1, -1):
                v = side * drift
                if side == trial.response:  # the Wald density, with a threshold of 1
                    total += stats.norm.logpdf(1, v * time, time**0.5) - np.log(time)
                else:
                    below, beyond = stats.norm.cdf([1, -1], v * time, time**0.5)
                    total += np.log(below - np.exp(2 * v) * beyond)
            expected.append(total)
            if trial.response:
                paid = trial.reward_upper if trial.response == 1 else trial.reward_lower
                reward = (paid - bandit.reward_centre) / bandit.reward_scale
                value[trial.response] += VALUES["learning_rate"] * (reward - value[trial.response])
    found = race.with_outcomes(trials).log_likelihood(VALUES)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_agents_learn_from_the_winners_of_their_own_races(race):
    """The score has a mean of 0 only if the simulator and the likelihood are of one model."""
    point = race.coefficients.working(np.array([VALUES[x] for x in race.coefficients.labels]))
    runs = [race.simulate(VALUES, random_seed=seed) for seed in range(20)]
    scores = [Likelihood(race.with_outcomes(run).spec)(point)[1] for run in runs]
    assert stats.ttest_1samp(scores, 0).pvalue.min() > 1e-3
    assert (pd.concat(runs).query("trial > 10")["response"] == 1).mean() > 0.8
