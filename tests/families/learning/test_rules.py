import numpy as np
import pytest
from families.learning.tasks import LEARNERS, VALUES
from hypothesis import given
from hypothesis import strategies as st

from nigdm_pymc.families.learning.learner import walk
from nigdm_pymc.families.learning.learning_map import LEARNERS as RULES
from nigdm_pymc.families.learning.learning_map import find_learner
from nigdm_pymc.families.learning.sequences import Sequences


def compiled(name, sequences, values):
    """The rule's outputs, with a row for each trial. Each value is given for each trial."""
    rule = find_learner(name)
    point = np.column_stack([values[name] for name in rule.parameters]).ravel()
    return rule.compiled.outputs(sequences, np.arange(len(point)), point).reshape(
        -1, len(rule.outputs)
    )


def one_pair(upper):
    """The upper option pays these rewards and the lower none, and one more trial follows."""
    count = len(upper) + 1
    rewards = np.column_stack([[*upper, np.nan], np.full(count, np.nan)]).ravel()
    shown, paused = np.tile([0, 1], count), np.zeros(count, dtype=np.intp)
    return Sequences(np.array([0, count]), np.array([2]), shown, rewards, paused), count


@given(
    st.lists(st.floats(-5, 5), min_size=1, max_size=40),
    *(st.floats(low, high) for low, high in ((-2, 2), (0.05, 20), (1.1, 30), (0.1, 3))),
)
def test_with_no_forgetting_beliefs_are_the_batch_posterior(rewards, mu, kappa, alpha, sigma):
    sequences, count = one_pair(rewards)
    prior = {"forgetting": 0.0, "mu0": mu, "kappa0": kappa, "alpha0": alpha, "sigma0": sigma}
    last = compiled("nig", sequences, {k: np.full(count, x) for k, x in prior.items()})[-1]
    # Gelman et al., Bayesian Data Analysis, section 3.3
    n, mean, beta = len(rewards), np.mean(rewards), alpha * sigma**2
    scatter = n * np.var(rewards) + kappa * n / (kappa + n) * (mean - mu) ** 2
    posterior = [
        (kappa * mu + n * mean) / (kappa + n),
        kappa + n,
        alpha + n / 2,
        beta + scatter / 2,
    ]
    np.testing.assert_allclose(last, [*posterior, mu, kappa, alpha, beta], rtol=1e-9, atol=1e-10)


def test_the_delta_rule_by_hand():
    sequences, count = one_pair([1.0, 1.0, -1.0])
    values = {"learning_rate": 0.5, "learning_rate_loss": 0.25, "gain": 2.0, "mu0": 0.0}
    drifts = compiled("delta", sequences, {k: np.full(count, x) for k, x in values.items()})
    np.testing.assert_allclose(drifts[:, 0], [0, 1, 1.5, 0.625])


@pytest.mark.parametrize("name", LEARNERS)
@given(st.lists(st.integers(1, 12), min_size=1, max_size=4), st.integers(0, 2**32 - 1))
def test_the_compiled_rule_is_the_plain_one(name, lengths, seed):
    rule, rng, count = find_learner(name), np.random.default_rng(seed), sum(lengths)
    options = rng.integers(2, 6, len(lengths))
    shown = np.array([rng.choice(n, 2, replace=False) for n in options.repeat(lengths)])
    rewards = np.where(rng.random(2 * count) < 0.4, np.nan, rng.normal(size=2 * count))
    paused = np.isnan(rewards).reshape(-1, 2).all(axis=1) & (rng.random(count) < 0.5)
    starts = np.cumsum([0, *lengths])
    sequences = Sequences(starts, options, shown.ravel(), rewards, paused.astype(np.intp))
    values = {k: VALUES[name][k] * rng.uniform(0.5, 1.5, count) for k in rule.parameters}
    expected, visited = compiled(name, sequences, values), []
    for trials, belief in walk(rule, sequences, values):
        rows, p = np.arange(len(trials)), {k: x[trials] for k, x in values.items()}
        sides = ({k: x[rows, side] for k, x in belief.items()} for side in shown[trials].T)
        plain = rule.decision(*sides, p)
        found = np.column_stack([plain[output] for output in rule.outputs])
        np.testing.assert_allclose(found, expected[trials], atol=1e-12)
        visited += trials.tolist()
    assert sorted(visited) == list(range(count))


def test_every_rule_in_the_folder_is_tested():
    assert sorted(RULES) == sorted(LEARNERS)
