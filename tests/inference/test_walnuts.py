"""The sampler alone, on distributions whose answers are known, and beside nutpie on a model."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from inference.known import assert_means
from scipy import stats

import nigdm_pymc as nigdm
from nigdm_pymc.compiled.jit import Entry
from nigdm_pymc.compiled.objective import Objective, report, unpacker, view
from nigdm_pymc.inference import mass_matrix
from nigdm_pymc.inference.chains import Chains
from nigdm_pymc.inference.initialisation import initialise
from nigdm_pymc.inference.target import Target
from nigdm_pymc.support.arrays import Floats

NORMAL, FUNNEL, CLIFF, PRECIPICE = range(4)
FLOOR, FUNNEL_SD = 0.02, 2.0


class Shape(NamedTuple):
    kind: int
    precision: Floats


unpack = unpacker(Shape)


@Entry
def log_density(size, point_at, gradient_at, value_at, data):
    target, x, gradient = unpack(data), view(point_at, size), view(gradient_at, size)
    value = 0.0
    for i in range(len(x)):
        gradient[i] = 0.0
        for j in range(len(x)):
            gradient[i] -= target.precision[i * len(x) + j] * x[j]
        value += 0.5 * gradient[i] * x[i]
    if target.kind == FUNNEL:  # x[1] is normal with the log variance x[0]
        precision = math.exp(-x[0])
        value -= 0.5 * (x[0] + precision * x[1] ** 2)
        gradient[0] -= 0.5 * (1 - precision * x[1] ** 2)
        gradient[1] -= precision * x[1]
    if target.kind == CLIFF:  # as at a fast response, which is a guess if t passes it
        height = FLOOR + (math.tanh(50 * x[0]) + 1) / 2
        value += math.log(height)
        gradient[0] += 25 / math.cosh(50 * x[0]) ** 2 / height
    return report(-math.inf if target.kind == PRECIPICE and x[0] < 0 else value, value_at)


def sample(kind, precision, draws, reflected=(), cores=1):
    size = len(precision)
    target = Objective(log_density, Shape(kind, np.ravel(precision).astype(float)), size)
    starts = np.random.default_rng(1).uniform(0.1, 1, (4, size))
    chains = Chains(
        Target(target, np.ones(size), np.array(reflected, dtype=np.intp)), starts, 2, cores
    )
    chains.warm_up(150, 0.8, lambda _: None)
    return chains.sample(draws, lambda _: None)


def covariance_of(seed, size):
    rng = np.random.default_rng(seed)
    factor = rng.standard_normal((size, size + 2)) * np.exp(rng.normal(0, 1.5, (size, 1)))
    return factor @ factor.T


@pytest.mark.parametrize(("seed", "size"), [(1, 1), (2, 3), (3, 30)])
def test_a_correlated_normal_is_drawn_in_few_steps(seed, size):
    covariance = covariance_of(seed, size)
    points, statistics = sample(NORMAL, np.linalg.inv(covariance), 3000)
    white = np.linalg.solve(np.linalg.cholesky(covariance), points[..., None])[..., 0]
    assert_means(np.dstack([white, white**2]), np.repeat([0, 1], size))
    assert statistics["n_steps"].mean() < 10
    assert not statistics["diverging"].any()


def test_reflecting_boundaries_give_the_truncated_normal():
    covariance = np.array([[1, -0.7, 0.6], [-0.7, 1, -0.2], [0.6, -0.2, 1]])
    exact = np.random.default_rng(1).multivariate_normal(np.zeros(3), covariance, 4_000_000)
    exact = exact[(exact[:, :2] > 0).all(axis=1)]
    points, _ = sample(NORMAL, np.linalg.inv(covariance), 8000, reflected=[0, 1])
    assert points[..., :2].min() >= 0
    assert_means(np.dstack([points, points**2]), np.hstack([exact, exact**2]).mean(axis=0))


def test_the_neck_of_a_funnel_gets_its_share():
    points, statistics = sample(FUNNEL, np.diag([FUNNEL_SD**-2, 0]), 60_000)
    cuts = np.array([-2.0, -1.0, 0.0, 1.0])
    assert_means(points[..., :1] < FUNNEL_SD * cuts, stats.norm.cdf(cuts))
    assert statistics["divided_steps"].mean() > 0.05


def test_both_sides_of_a_cliff_get_their_shares():
    points, statistics = sample(CLIFF, np.eye(2), 40_000)
    grid, cuts = np.linspace(-8, 8, 160_001), np.array([-0.1, 0.0, 0.1, 1.0])
    mass = np.cumsum(stats.norm.pdf(grid) * (FLOOR + (np.tanh(50 * grid) + 1) / 2))
    assert_means(points[..., :1] < cuts, np.interp(cuts, grid, mass / mass[-1]))
    assert not statistics["diverging"].any()


def test_what_no_division_can_mend_is_a_divergence():
    points, statistics = sample(PRECIPICE, np.eye(2), 200)
    assert statistics["diverging"].mean() > 0.1
    assert points[..., 0].min() >= 0


def test_the_draws_do_not_depend_on_the_cores():
    one, two = (sample(FUNNEL, np.diag([0.25, 0]), 300, cores=cores)[0] for cores in (1, 3))
    assert np.array_equal(one, two)


@pytest.mark.parametrize("seed", range(5))
def test_the_mass_matrix_is_right_from_draws_that_have_not_mixed(seed):
    covariance, rng = covariance_of(seed, 6), np.random.default_rng(seed)
    root = np.linalg.cholesky(covariance)
    points = rng.standard_normal((2, 20, 6)).cumsum(axis=1) @ root.T
    found = mass_matrix.estimate(points, -points @ np.linalg.inv(covariance), None)
    matrix, mass_root = (
        np.diag(m.diagonal) + (m.left @ m.right).T for m in (found.matrix(), found.inverse_root())
    )
    ratios = np.linalg.eigvals(np.linalg.solve(covariance, matrix)).real
    assert ((ratios > 1 / 1.6) & (ratios < 1.6)).all()
    np.testing.assert_allclose(np.linalg.inv(mass_root @ mass_root.T), matrix, rtol=1e-6)
    np.testing.assert_allclose(found.diagonal(), np.diag(matrix))


@pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
def test_a_model_with_walls_has_nutpies_posterior():
    trials = nigdm.simulate(300, v=1, a=1.5, t=0.3, sv=0.5, st=0.1, random_seed=1)
    model = nigdm.Model(trials, st="1", sn=0)
    own, peer = (
        model.fit(sampler=name, progressbar=False, random_seed=1) for name in ("auto", "nutpie")
    )
    assert (own.run["sampler"], peer.run["sampler"]) == ("walnuts", "nutpie")
    own, peer = own.summary(), peer.summary()
    error = own["sd"] * np.sqrt(1 / own["ess_bulk"] + 1 / peer["ess_bulk"])
    assert (abs(own["mean"] - peer["mean"]) < 4 * error).all()
    np.testing.assert_allclose(own["sd"], peer["sd"], rtol=0.12)


def test_a_subject_far_slower_than_the_rest_is_not_taken_to_guess():
    times = [0.2, 0.25, 0.2, 0.3, 2.5]
    tables = [
        nigdm.simulate(30, v=1, a=0.6, t=t, random_seed=k).assign(subject=k)
        for k, t in enumerate(times)
    ]
    spec = nigdm.Model(pd.concat(tables, ignore_index=True), subject="subject").spec
    mode = spec.coefficients.reported(initialise(spec).mode)
    t = spec.predictors(spec.table).values(mode)["t"]
    np.testing.assert_allclose(t[::30], times, atol=0.03)


def test_t_stays_below_responses_that_are_too_late_to_be_guesses():
    trials = nigdm.simulate(30, v=1, a=0.5, t=4, random_seed=1)
    initial = initialise((model := nigdm.Model(trials, st=0, lapse_max=3)).spec)
    index = model.coefficients.labels.index("t")
    for push in np.linspace(0, 0.5, 6):
        point = initial.centre + push * (np.arange(len(initial.centre)) == index)
        assert initial.posterior.working(point)[index] <= trials["rt"].min()
