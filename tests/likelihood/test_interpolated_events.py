"""Cut-offs and omissions from a polynomial in the predictor, against the direct route."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from designs import model_of
from families.learning.tasks import VALUES, all_free, working
from families.votes.process import Hazards

import nigdm_pymc as nigdm
from nigdm_pymc.families.diffusion.nigdm_kernel import SZ
from nigdm_pymc.families.diffusion.process import NIGDM
from nigdm_pymc.inference.log_likelihood import Likelihood
from nigdm_pymc.likelihood import chebyshev
from nigdm_pymc.likelihood.input_maps import Layout, compile_chain
from nigdm_pymc.likelihood.signs import stimulus_coding
from nigdm_pymc.likelihood.task import make_task
from nigdm_pymc.likelihood.trial_likelihood import TrialLikelihood
from nigdm_pymc.trials.trials import Trials

SIZES = (1, 1, 5, 18, 30, 70, 200, 300)  # of the subjects
RANGES = {"v": (-2, 2), "a": (0.8, 2.5), "z": (0.35, 0.65), "t": (0.2, 0.4), "sv": (0, 1.5)}
RANGES |= {"sn": (0, 0.6), "lapse": (0.001, 0.05), "lapse_max": (3, 4)}
RANGES |= {"st": (0.02, 0.3), "sz": (0.05, 0.5), "speed": (0.5, 2), "bias": (-1, 1)}
CUT = {"rt_range": (0.45, 1.5)}
TASKS = [
    CUT,
    {"rt_range": (0.3, None)},
    {"rt_range": (1.5, 2.5)},
    CUT | {"stimulus": ("side", "right")},
    CUT | {"deadline": "limit"},
    CUT | {"no_go": "lower"},
    {"deadline": 1.0},
]


def directly(build, *arguments):
    with mock.patch("nigdm_pymc.likelihood.trial_likelihood.best_grouping", return_value=None):
        return build(*arguments)


class Chain:
    """As a function of the values that come before the maps' outputs."""

    def __init__(self, whole, last):
        self.whole = whole
        self.last = last
        self.each_trial = last.each_trial

    def __call__(self, point):
        value, gradient = self.whole(np.pad(point, (0, self.whole.size - len(point))))
        return value, gradient[: len(point)]


def case(seed, task, name="v", ends=(-1, 1), zeros=("st", "sz"), process=NIGDM):
    """Both objectives and a point, in which each subject has its parameters and each trial `name`.

    Trials stand for every outcome that the task records, however unlikely.
    """
    rng = np.random.default_rng(seed)
    subjects = rng.permutation(np.repeat(np.arange(len(SIZES)), SIZES))
    values, indices = [], {}
    for other in process.parameters:
        indices[other] = len(values) + subjects
        if other not in RANGES:
            values += [process.neutral[other]] * len(SIZES)
            continue
        values += [*rng.uniform(*RANGES[other], len(SIZES)) * (other not in zeros)]
    indices[name] = len(values) + np.arange(count := len(subjects))
    values += [*rng.uniform(*ends, count)]
    low = task.get("rt_range", (0, None))[0]
    trials = pd.DataFrame({"rt": max(low, 0.6) + rng.uniform(0, 0.3, count), "response": 1})
    trials["side"], trials["limit"] = (rng.choice(x, count) for x in (["left", "right"], [1, 2]))
    if {"deadline", "no_go"} & task.keys():
        trials.loc[rng.random(count) < 0.7, ["rt", "response"]] = np.nan, 0
    observed = Trials.of(trials)
    task = make_task(process, observed, **task)
    share = None if "sz" in zeros else SZ
    maps = stimulus_coding(process, trials, task)

    def build():
        layout = Layout(indices, len(values), range(0))
        return Chain(
            *compile_chain(
                maps, layout, lambda x: TrialLikelihood(process, observed, task, x, share, True)
            )
        )

    return build(), directly(build), np.array(values)


def worst_error(fast, direct, point):
    """That of a trial, once the sum and the gradient are found to agree."""
    (total, gradient), (expected, slopes) = fast(point), direct(point)
    assert total == pytest.approx(fast.each_trial().sum(), abs=1e-8)
    assert total == pytest.approx(expected, abs=1e-3)
    scale = np.minimum(np.abs(point), 1)  # a small lapse moves by a share of itself
    np.testing.assert_allclose(scale * gradient, scale * slopes, rtol=1e-3, atol=1e-3)
    return np.abs(fast.each_trial() - direct.each_trial()).max()


@pytest.mark.parametrize("count", [9, 17, 33, 65])
def test_each_rule_has_the_extremes_of_a_chebyshev_polynomial(count):
    nodes = np.sort(chebyshev.rules().nodes[:count])
    np.testing.assert_allclose(nodes, np.polynomial.chebyshev.chebpts2(count), atol=1e-15)


@pytest.mark.parametrize("task", TASKS, ids=str)
@pytest.mark.parametrize("zeros", [("st", "sz"), ("st", "sz", "sn", "sv", "lapse")], ids=len)
@pytest.mark.parametrize("reach", [0.5, 3, 10])
def test_each_trial_is_close_to_the_direct_route(task, zeros, reach):
    errors = [worst_error(*case(seed, task, "v", (-reach, reach), zeros)) for seed in range(5)]
    assert 0 < max(errors) < 1e-5


@pytest.mark.parametrize("name", ["v", "a", "t", "z", "sv", "sn", "lapse", "st", "sz"])
def test_a_predictor_of_any_parameter_with_st_and_a_share_for_sz(name):
    ends = (0.3, 0.5) if name == "z" else RANGES[name]
    assert 0 < worst_error(*case(1, CUT, name, ends, zeros=())) < 1e-5


@pytest.mark.parametrize(("name", "ends"), [("t", (0.2, 0.55)), ("z", (0.35, 0.65))])
def test_a_kink_within_the_range(name, ends):
    """There is one where `t` meets the lower cut-off, and one in the widest `sz` at z = ½."""
    for seed in range(10):
        fast, direct, point = case(seed, CUT, name, ends, zeros=("st",))
        assert fast(point)[0] == pytest.approx(direct(point)[0], abs=1e-3)
        np.testing.assert_allclose(fast.each_trial(), direct.each_trial(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("width", [0, 1e-12, 0.019, 0.021])
def test_a_predictor_of_almost_no_effect(width):
    assert worst_error(*case(1, CUT, "v", (0.7, 0.7 + width))) < 1e-7


def test_a_narrow_range_at_the_end_of_a_parameters_own():
    assert worst_error(*case(1, CUT, "sn", (0.99, 0.995))) < 1e-7


@pytest.mark.parametrize("bad", [-0.1, np.inf, np.nan])
def test_one_value_out_of_range_is_impossible(bad):
    fast, _, point = case(1, {"deadline": 1.0}, "a", RANGES["a"])
    for index in range(-8, 0):
        changed = point.copy()
        changed[index] = bad
        assert fast(changed)[0] == -np.inf


@pytest.mark.parametrize("task", TASKS, ids=str)
@pytest.mark.parametrize("ends", [(0.5, 0.51), (-1, 1), (-8, 8)], ids=str)
def test_the_gradient_is_that_of_the_value(task, ends):
    fast, _, point = case(2, task, "v", ends)
    rng, gradient = np.random.default_rng(0), fast(point)[1]
    for _ in range(5):
        step = 1e-6 * rng.normal(size=len(point)) * (point != 0)
        change = (fast(point + step)[0] - fast(point - step)[0]) / 2
        assert gradient @ step == pytest.approx(change, rel=1e-4, abs=1e-9)


def test_the_gradient_follows_the_ends_of_the_range():
    """The race has exact tails, so differences show a part as small as the polynomial's error."""
    fast, _, point = case(3, CUT, "bias", (-2, 2), process=Hazards())
    own = len(point) - sum(SIZES) + np.argsort(point[-sum(SIZES) :])
    gradient = fast(point)[1]
    for index in (*own[:5], *own[-5:]):
        step = 2e-5 * (np.arange(len(point)) == index)
        change = (fast(point + step)[0] - fast(point - step)[0]) / 4e-5
        assert gradient[index] == pytest.approx(change, abs=1e-7)


def test_a_change_in_the_number_of_nodes_leaves_no_step():
    fast, direct, point = case(4, CUT)
    own = np.arange(len(point)) >= len(point) - sum(SIZES)
    points = (np.where(own, scale * point, point) for scale in np.linspace(0, 6, 100))
    assert 0 < max(abs(fast(x)[0] - direct(x)[0]) for x in points) < 1e-3


def test_a_family_of_three_responses():
    assert 0 < worst_error(*case(1, CUT, "bias", process=Hazards())) < 1e-5


def test_a_delta_learner():
    design = nigdm.bandit_design([54, 50, 40, 36], 5, trials=100, blocks=4, random_seed=1)
    model = all_free(design, "delta", rt_range=(0.4, 2))
    model = model.with_outcomes(model.simulate(VALUES["delta"], random_seed=2))
    given, point = (model.spec, None, True), working(model, VALUES["delta"])
    assert 0 < worst_error(Likelihood(*given), directly(Likelihood, *given), point) < 1e-5


def test_a_model_with_a_continuous_predictor():
    rng = np.random.default_rng(1)
    trials = nigdm.simulate(600, v=1, a=1.5, t=0.3, random_seed=rng)
    model = model_of(trials.assign(x=rng.normal(size=600)), v="x", st=0, omission=0, **CUT)
    values = {"v_Intercept": 1, "v_x": 0.3, "a": 1.5, "t": 0.3, "sv": 0.5, "sn": 0.2, "lapse": 0.02}
    given, point = (model.spec, None, True), working(model, values)
    assert 0 < worst_error(Likelihood(*given), directly(Likelihood, *given), point) < 1e-5


@pytest.mark.parametrize("task", [{}, *TASKS[:2], *TASKS[3:]], ids=str)
@pytest.mark.parametrize("name", ["v", "omission", "fast_guess", "guess_time"])
def test_a_model_with_contaminants(name, task):
    rng = np.random.default_rng(1)
    trials = nigdm.simulate(600, v=1, a=1.5, t=0.3, random_seed=rng)[["rt", "response"]]
    trials.loc[rng.random(600) < 0.6, ["rt", "response"]] = np.nan, 0
    trials["side"], trials["limit"] = (rng.choice(x, 600) for x in (["left", "right"], [1, 2]))
    given = {"fast_guess": "1", name: "x", "sn": 0, **task}
    model = model_of(trials.assign(x=rng.normal(size=600)), **given)
    values = {"v": 1, "a": 1.5, "t": 0.3, "sv": 0.5, "st": 0.1, "lapse": 0.02, f"{name}_x": 0.3}
    values |= {"omission": 0.1, "fast_guess": 0.15, "guess_time": 0.3}
    given, point = (model.spec, None, True), working(model, values)
    assert 0 < worst_error(Likelihood(*given), directly(Likelihood, *given), point) < 1e-5
