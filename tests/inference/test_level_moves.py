"""The moves that serve one level at a time, on a hierarchy whose answers are known.

There are two shared coordinates, m and s, both standard normal. Each level has two effects. The
first is m plus a mixture of two normals, which lie GAPS apart. The second is normal about half the
first, with the log SD s/4. In a level with a wall, what it adds to that half must be positive.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
import pytest
from inference.known import assert_means
from scipy import stats

from nigdm_pymc.compiled.jit import Entry, kernel
from nigdm_pymc.compiled.objective import Objective, report, unpacker, view
from nigdm_pymc.inference import arrowhead
from nigdm_pymc.inference.chains import Chains
from nigdm_pymc.inference.jumps import Jumps, Mixtures, jump
from nigdm_pymc.inference.level_trajectories import Trajectories, move_levels
from nigdm_pymc.inference.slow_levels import mixtures_of, mobility
from nigdm_pymc.inference.target import Target
from nigdm_pymc.support.arrays import Floats

RARER, NARROWER = 0.3, 0.5  # the second peak's share and SD
VALLEY = 14.0  # a gap that no trajectory crosses
NONE = np.empty(0, np.intp)


class Hierarchy(NamedTuple):
    gaps: Floats
    walls: Floats


unpack = unpacker(Hierarchy)


@Entry
def log_density(size, point_at, outputs_at, value_at, data):
    gaps, walls = unpack(data)
    point = view(point_at, size)
    outputs = view(outputs_at, len(point) + len(gaps))
    m, s = point[0], point[1]
    outputs[0], outputs[1] = -m, -s
    total = -0.5 * (m * m + s * s)
    for level in range(len(gaps)):
        k = 2 + 2 * level
        x, z = point[k] - m, (point[k + 1] - 0.5 * point[k]) * math.exp(-s / 4)
        far = (x - gaps[level]) / NARROWER
        first = math.log(1 - RARER) - 0.5 * x * x
        second = math.log(RARER / NARROWER) - 0.5 * far * far
        both = np.logaddexp(first, second)
        slope = -x * math.exp(first - both) - far / NARROWER * math.exp(second - both)
        own = -math.inf if walls[level] and z < 0 else both - 0.5 * z * z - s / 4
        outputs[k + 1] = -z * math.exp(-s / 4)
        outputs[k] = slope - 0.5 * outputs[k + 1]
        outputs[0] -= slope
        outputs[1] += (z * z - 1) / 4
        outputs[len(point) + level] = own
        total += own
    return report(total, value_at)


def hierarchy(gaps, walls):
    size = 2 + 2 * len(gaps)
    data = Hierarchy(np.array(gaps, float), np.array(walls, float))
    density = Objective(log_density, data, size, extras=len(gaps))
    return Target(density, np.ones(size), NONE, np.arange(2, size).reshape(-1, 2))


def exact(gaps, walls, rng, m=0.4, s=-0.6):
    count = len(gaps)
    is_second = rng.random(count) < RARER
    x = m + np.where(is_second, rng.normal(gaps, NARROWER), rng.normal(size=count))
    z = rng.normal(size=count)
    y = 0.5 * x + np.where(walls, np.abs(z), z) * math.exp(s / 4)
    return np.r_[m, s, np.column_stack([x, y]).ravel()]


def quantiles(points, gaps, walls):
    """Where each level's effects lie in their own conditional distributions."""
    x, y = points[..., 2::2], points[..., 3::2]
    own = x - points[..., :1]
    of_x = (1 - RARER) * stats.norm.cdf(own) + RARER * stats.norm.cdf(own, gaps, NARROWER)
    of_z = stats.norm.cdf((y - 0.5 * x) * np.exp(-points[..., 1:2] / 4))
    return of_x, np.where(walls, 2 * of_z - 1, of_z)


@kernel
def moved_by_trajectories(trajectories, rng, point, at_point):
    move_levels(trajectories, rng, point, at_point)


@kernel
def moved_by_jumps(jumps, rng, point, residuals):
    jump(jumps, rng, point, residuals)


def lower_triangles(rng, *shape):
    return np.tril(rng.normal(0, 0.4, (*shape, 2, 2)), -1) + np.eye(2) * rng.uniform(
        0.5, 1.5, (*shape, 2, 1)
    )


def trajectory_step(target, rng, point):
    count = len(target.effects)
    own = Trajectories(
        target.density.addresses,
        target.effects,
        lower_triangles(rng, count),
        rng.uniform(0.2, 1.6, count),
        3,
        np.zeros(count),
    )
    moved_by_trajectories(own, rng, point, target.density.with_extras(point)[1])


def jump_step(target, rng, point):
    count = len(target.effects)
    weights = rng.uniform(0, 1, (count, 3)) * [1, 2, 0.1]
    mixtures = Mixtures(weights, rng.normal(1, 2, (count, 3, 2)), lower_triangles(rng, count, 3))
    outputs = target.density.size + count
    own = Jumps(
        target.density.addresses, outputs, np.arange(count), target.effects, mixtures, 3, 1.0
    )
    moved_by_jumps(own, rng, point, point[2:] - rng.normal(size=2 * count))


@pytest.mark.parametrize("step", [trajectory_step, jump_step])
@pytest.mark.parametrize("seed", range(3))
def test_a_move_leaves_exact_draws_exact_however_badly_it_is_tuned(step, seed):
    rng = np.random.default_rng(seed)
    gaps, walls = rng.uniform(0, 4, 40_000), rng.random(40_000) < 0.3
    target, before = hierarchy(gaps, walls), exact(gaps, walls, rng)
    after = before.copy()
    for _ in range(5):
        step(target, rng, after)
    assert after[:2].tolist() == before[:2].tolist()
    assert np.mean(after != before) > 0.6
    for found in quantiles(after, gaps, walls):
        assert stats.kstest(found, "uniform").pvalue > 1e-3


@functools.cache
def sampled(levels, cores=1, draws=12_000):
    """Two levels have a valley. No chain starts beyond it, but the search has found the peak."""
    gaps = np.r_[VALLEY, VALLEY, np.linspace(0, 2.5, levels - 2)]
    target = hierarchy(gaps, np.zeros(levels))
    target.second_peaks[:2] = VALLEY, VALLEY / 2
    starts = np.random.default_rng(1).normal(0, 0.5, (4, target.density.size))
    chains = Chains(target, starts, 2, cores)
    chains.warm_up(150, 0.8, lambda _: None)
    return gaps, chains.tuning, *chains.sample(draws, lambda _: None)


@pytest.mark.parametrize(("levels", "by_level"), [(6, False), (24, True)])
def test_whole_chains_give_every_peak_its_share(levels, by_level):
    gaps, tuning, points, statistics = sampled(levels)
    assert (tuning.by_level, tuning.has_jumps) == (by_level, True)
    assert_means(np.dstack([points[..., :2], points[..., :2] ** 2]), [0, 0, 1, 1])
    assert_means(points[..., 2:6:2] - points[..., :1] > VALLEY / 2, RARER)
    found = np.dstack(quantiles(points, gaps, False))
    assert_means(np.dstack([found, found**2]), np.repeat([1 / 2, 1 / 3], 2 * levels))
    assert not statistics["diverging"].any()


def test_the_gradients_for_a_draw_do_not_grow_with_the_levels():
    few, many = (sampled(levels, draws=200)[3]["n_steps"].mean() for levels in (30, 1000))
    assert many < 1.3 * few


def test_the_draws_do_not_depend_on_the_cores():
    one, three = (sampled(24, cores, draws=300)[2] for cores in (1, 3))
    assert np.array_equal(one, three)


@pytest.mark.parametrize("seed", range(3))
def test_the_arrowhead_gives_a_normals_conditional_distribution(seed):
    rng = np.random.default_rng(seed)
    shared, effects = np.array([0, 5]), np.array([[1, 6, 9], [2, 7, 10], [3, 4, 8]])
    precision = np.eye(11)
    for own in effects:
        columns = np.zeros((11, 5))
        columns[np.r_[shared, own]] = rng.normal(size=(5, 5))
        precision += columns @ columns.T

    def normal(x):
        return -0.5 * x @ precision @ x, -precision @ x

    at = arrowhead.curvature_at(normal, rng.normal(size=11), effects, shared, rng.uniform(1, 2, 11))
    found, covariance = arrowhead.conditional([at]), np.linalg.inv(precision)
    for level, own in enumerate(effects):
        slopes = np.linalg.solve(
            covariance[np.ix_(shared, shared)], covariance[np.ix_(shared, own)]
        )
        rest = covariance[np.ix_(own, own)] - covariance[np.ix_(own, shared)] @ slopes
        np.testing.assert_allclose(found.slopes[:, level], slopes, atol=1e-9)
        np.testing.assert_allclose(found.roots[level] @ found.roots[level].T, rest, atol=1e-9)


def test_a_curvature_that_cancels_by_chance_gives_no_huge_slope():
    at_peak, in_valley = (
        arrowhead.Curvature(np.full((1, 1, 1), x), np.ones((1, 1, 1))) for x in (1, -1)
    )
    gradients = np.random.default_rng(1).normal(size=(200, 1, 1))
    assert abs(arrowhead.conditional([at_peak, in_valley]).slopes.item()) > 20
    assert abs(arrowhead.conditional([at_peak, in_valley], gradients).slopes.item()) < 3


def test_chains_that_stay_apart_count_as_slow():
    draws = np.random.default_rng(1).normal(size=(4, 500, 2, 3))
    draws[0, :, 1, 2] += 10
    free, stuck = mobility(draws)
    assert free == pytest.approx(1, abs=0.08)
    assert stuck < 0.1


def test_a_rare_peak_gets_a_component_of_its_own():
    draws = np.random.default_rng(1).normal(size=(1, 400, 4))
    draws[0, :8] += 12
    found = mixtures_of(draws, np.eye(4)[None], np.full((1, 4), np.nan))
    nearest = np.abs(found.means[0] - 12).max(axis=1).argmin()
    assert np.abs(found.means[0, nearest] - 12).max() < 1
    assert found.weights[0, nearest] > 0.05
    assert found.weights[0, -1] == 0  # that of the peak which the search did not find
