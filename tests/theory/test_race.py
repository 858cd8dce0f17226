"""Proposition 3 for K options."""

import numpy as np
import pytest

from nigdm_pymc import Belief, InputError, theory

FOUR = Belief(3, 4, 4, 4), Belief(2.7, 1, 3, 3), Belief(2.5, 2, 6, 9), Belief(2, 0.5, 5, 4)


def drawn_means(beliefs):
    rng, (mu, kappa, alpha, beta) = np.random.default_rng(1), np.transpose(beliefs)
    return rng.normal(mu, np.sqrt(beta / rng.gamma(alpha, size=(200_000, len(mu))) / kappa))


def test_thompson_sampling_is_the_share_of_largest_draws():
    shares = np.bincount(drawn_means(FOUR).argmax(axis=1)) / 200_000
    np.testing.assert_allclose(theory.thompson_probabilities(FOUR), shares, atol=0.004)
    for pair in (FOUR[:2], (Belief(1, 1e6, 3, 2), Belief(0.4, 0.1, 0.8, 4))):
        first = theory.thompson_probability(*pair)
        np.testing.assert_allclose(
            theory.thompson_probabilities(pair), [first, 1 - first], atol=1e-5
        )


def test_the_race_becomes_thompson_sampling_and_the_control_does_not():
    limit, thresholds = theory.thompson_probabilities(FOUR), 10.0 ** np.arange(5)
    distances = np.abs(theory.race_probabilities(FOUR, a=thresholds) - limit).max(axis=1)
    assert (np.diff(distances) < 0).all()
    assert distances[0] > 0.05
    assert distances[-1] < 1e-4
    certain = [Belief(x.mu, 1e16, 1e16, 1e16 * x.beta / (x.alpha - 1)) for x in FOUR]
    assert theory.race_probabilities(certain, a=1e4)[0] > 0.999 > 2 * limit[0]


def test_draws_that_are_all_negative_give_no_response():
    poor = [Belief(0.2, 4, 4, 4), Belief(-0.5, 0.5, 3, 3), Belief(-0.2, 2, 6, 9)]
    means = drawn_means(poor)
    winners = means[means.max(axis=1) > 0].argmax(axis=1)
    found = theory.race_probabilities(poor, a=1e4)
    np.testing.assert_allclose(found, np.bincount(winners) / len(winners), atol=0.004)
    assert np.abs(found - theory.thompson_probabilities(poor)).max() > 0.01


def test_what_cannot_be_computed_is_refused():
    with pytest.raises(InputError, match="2 to 10 beliefs"):
        theory.thompson_probabilities(FOUR[:1])
    with pytest.raises(InputError, match="too extreme"):
        theory.race_probabilities(FOUR, a=1e-9)
