"""Random effects that trade off within a subject are made independent for the sampler."""

import functools

import numpy as np
import pytest
from designs import model_of, quiet

import nigdm_pymc as nigdm
from nigdm_pymc.inference.initialisation import initialise
from nigdm_pymc.inference.posterior import plain_posterior
from nigdm_pymc.inference.trade_offs import with_trade_offs

COLUMNS = {"block": "block", "trial": "trial", "rewards": ("reward_upper", "reward_lower")}
TRUTH = {"rate": 2.0, "forgetting": 0.15, "kappa0": 1.0, "sigma0": 0.7, "a": 2.6, "t": 0.4}
TRUTH |= {"mu0": 0.0, "lapse": 0.01, "rate_sd_subject": 0.4, "a_sd_subject": 0.02}
TRUTH |= {"forgetting_sd_subject": 0.3, "t_sd_subject": 0.1}


def learner_of(trials, **arguments):
    with quiet():
        return nigdm.LearningModel(
            trials, subject="subject", st=0, lapse_max=5, **COLUMNS, **arguments
        )


@functools.cache
def learned():
    design = nigdm.bandit_design((54, 46), 5, trials=60, subjects=4, blocks=2, random_seed=1)
    return learner_of(design).simulate(TRUTH, random_seed=1)


def largest_correlation(model):
    """Between a subject's coordinates for a and for rate, by the posterior's curvature."""
    initial = initialise(model.spec)
    blocks = {block.parameter: block.effects[:, 0] for block in model.coefficients.blocks}
    indices = np.r_[blocks["a"], blocks["rate"]]
    steps = 1e-3 * np.eye(len(initial.centre))[indices]
    slopes = [
        [initial.posterior(initial.centre + s * h)[1][indices] for h in steps] for s in (-1, 1)
    ]
    hessian = np.subtract(*slopes)
    roots = np.sqrt(np.diag(hessian))
    return np.abs(np.diag(hessian / np.outer(roots, roots), len(blocks["a"]))).max()


def test_a_learners_boundary_and_rate_no_longer_trade_off():
    assert largest_correlation(learner_of(learned())) < 0.2


def test_a_term_that_the_user_centres_is_left_alone():
    assert largest_correlation(learner_of(learned(), centred={"a_subject": True})) > 0.7


@pytest.mark.parametrize("seed", range(5))
def test_a_normal_likelihood_gives_standard_normal_coordinates(seed):
    model = model_of(v="x + (x||subject)", a="x + (1|subject)", t=0.1)
    c, plain, rng = model.coefficients, plain_posterior(model.spec), np.random.default_rng(seed)
    count, indices = len(c.scalars), np.hstack([block.effects for block in c.blocks])
    information = np.zeros((c.size, c.size))
    for level in indices:
        root = rng.normal(size=(3, 3)) + 30 * rng.uniform(0.5, 2, 3)
        information[np.ix_(level, level)] = root.T @ root
    to_totals = np.eye(c.size) + plain.parts.effects.shift_matrix().toarray()
    linear, square = to_totals.T @ information @ rng.normal(0, 0.3, c.size), information @ to_totals

    def likelihood(x):
        return 0.0, linear - to_totals.T @ square @ x

    theta = np.r_[rng.normal(0, 0.5, count), np.zeros(c.size - count)]
    scalars = plain.working(theta)[:count]
    effects = plain.parts.effects._replace(prior_weight=np.ones(c.size))
    effects = with_trade_offs(effects, likelihood, rng.normal(size=c.size), c, c.blocks, scalars)
    working = plain.with_parts(effects=effects).working

    # The effects' posterior at these scalars, in closed form
    precision = information[count:, count:].copy()
    for block in c.covariances:
        precision[block.effects - count, block.effects - count] += scalars[block.sds] ** -2.0
    mean = np.linalg.solve(precision, (linear - square[:, :count] @ scalars)[count:])
    np.testing.assert_allclose(working(theta)[count:], mean, atol=1e-5)
    root = np.array([working(theta + unit)[count:] - mean for unit in np.eye(c.size)[count:]])
    np.testing.assert_allclose(root @ precision @ root.T, np.eye(len(root)), atol=1e-3)
