"""The density of choice, time and rating, against a table, quadrature and simulated paths."""

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, study_module
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import nigdm_pymc as nigdm
from nigdm_pymc.families.confidence.criteria import median_and_gaps, with_each_criterion
from nigdm_pymc.families.confidence.process import ConfidenceProcess
from nigdm_pymc.likelihood.pointwise import evaluate

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
DECISION = {"v": 0.8, "a": 1.6, "t": 0.3, "z": 0.4, "sv": 0.9}
DYNAVITE = {"post_time": 0.3, "weight": 0.6, "visibility_noise": 0.7, "visibility_sv": 0.4}
DYNAVITE |= {"time_power": 0.5}
CRITERIA = [0.3, 0.9, 1.7]


def inputs(upper=CRITERIA, lower=None, **values):
    sides = {"upper": upper, "lower": lower or upper}
    own = {f"{k}_{side}": x for side, c in sides.items() for k, x in median_and_gaps(c).items()}
    return DECISION | own | values


def log_likelihood(trials, v=DECISION["v"], **arguments):
    """Through the model, with all but the drift fixed."""
    fixed = DECISION | {"st": 0, "lapse": 0, "criteria": CRITERIA} | arguments | {"v": "1"}
    return nigdm.ConfidenceModel(trials, rating="rating", **fixed).log_likelihood({"v": v})


def test_the_reference_table():
    table = pd.read_csv(ROOT / "tests/reference/confidence_logpdf.csv")
    for row in table.to_dict("records"):
        trial = pd.DataFrame({name: [row.pop(name)] for name in ("rt", "response", "rating")})
        expected = row.pop("logpdf")
        row["criteria"] = [*map(float, row["criteria"].split())]
        assert log_likelihood(trial, **row)[0] == pytest.approx(expected, abs=2e-8)


@settings(max_examples=15)
@given(seed=st.integers(0, 2**31), count=st.integers(2, 10), width=st.sampled_from([0, 0.2]))
def test_the_ratings_add_up_to_the_diffusion_s_density(seed, count, width):
    rng = np.random.default_rng(seed)
    criteria = [np.sort(rng.normal(1, 1, count - 1)).tolist() for _ in range(2)]
    p = inputs(*criteria, **{name: x * rng.uniform(0.3, 1.6) for name, x in DYNAVITE.items()})
    trials = {"rt": rng.uniform(0.1, 3, 30), "response": rng.choice([-1, 1], 30)}
    guesses = {"st": width, "lapse": 0.05, "lapse_max": 2.5}
    ratings = np.arange(count + 1)[:, None]
    unrated, *each = evaluate(ConfidenceProcess(count), p | trials | guesses | {"rating": ratings})[
        0
    ]
    expected = nigdm.logpdf(*trials.values(), **DECISION, **guesses)
    np.testing.assert_allclose(special.logsumexp(each, axis=0), expected, atol=2e-5)
    np.testing.assert_allclose(unrated, expected, atol=2e-5)


def test_the_far_tails_keep_their_digits():
    """With no sv, confidence is normal about the boundary plus the drift's share."""
    trials = pd.DataFrame({"rt": 0.8, "response": 1, "rating": [1, 2, 3, 4]})
    found = log_likelihood(trials, sv=0, post_time=0.01, criteria=[-50, 40, 40.001])
    found -= nigdm.logpdf(0.8, 1, **DECISION | {"sv": 0})
    confidence = stats.norm(0.6 * 1.6 + 0.8 * 0.01, 0.1)
    third, fourth = confidence.logsf([40, 40.001])
    expected = [confidence.logcdf(-50), 0, third + np.log(-np.expm1(fourth - third)), fourth]
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("has_visibility", [False, True])
def test_the_rating_stays_inside_the_integral_over_st(has_visibility):
    assert study_module("confidence").window_errors(has_visibility, 300, 2).max() < 2e-5


@pytest.mark.parametrize("width", [0, 0.2])
@pytest.mark.parametrize("values", [{"post_time": 0.3}, DYNAVITE])
def test_every_partial_matches_differences(values, width):
    process = ConfidenceProcess(5)
    p = inputs([0.1, 0.6, 1.0, 1.9], [0.3, 0.5, 1.2, 1.5], st=width, delay=0.05, **values)
    varied = tuple(name for name, x in p.items() if x)
    p |= {"rt": 0.7, "response": np.array([[1], [-1]]), "rating": np.arange(6)}
    for name, found in zip(varied, evaluate(process, p, partials=varied)[1:], strict=True):
        after, before = (evaluate(process, p | {name: p[name] + h})[0] for h in (1e-6, -1e-6))
        np.testing.assert_allclose(found, (after - before) / 2e-6, atol=2e-4, err_msg=name)


def _by_time_and_rating(rt, response, rating, edges):
    cells = [(response == code) & (rating == k) for code in (1, -1) for k in range(1, 5)]
    return np.ravel([np.histogram(rt[cell], edges)[0] for cell in cells])


def test_simulated_trials_follow_the_density():
    p = inputs(lower=[0.1, 0.4, 1.0], st=0.2, delay=0.3, **DYNAVITE)
    process = ConfidenceProcess(4)
    drawn = process.draws.many(np.random.default_rng(1), process.rows(p, 200_000))
    edges = np.array([0.5, 0.75, 0.9, 1.1, 1.5, 2.2, 8])
    nodes, weights = np.polynomial.legendre.leggauss(60)
    half = np.diff(edges)[:, None] / 2
    trials = {"rt": edges[:-1, None] + half * (1 + nodes), "rating": np.arange(1, 5)[:, None, None]}
    each = [np.exp(evaluate(process, p | trials | {"response": code})[0]) for code in (1, -1)]
    expected = ((each * half) @ weights).ravel()
    found = _by_time_and_rating(*drawn.T, edges)
    assert expected.sum() == pytest.approx(1, abs=1e-4)
    assert stats.chisquare(found, expected / expected.sum() * found.sum()).pvalue > 1e-3


def test_one_key_press_moves_the_times_by_post_time():
    trials = pd.DataFrame({"rt": [0.5, 0.9, 1.4], "response": [1, -1, 1], "rating": [4, 1, 2]})
    later = trials.assign(rt=trials["rt"] + DYNAVITE["post_time"])
    found = log_likelihood(later, simultaneous=True, st=0.1, **DYNAVITE)
    np.testing.assert_allclose(found, log_likelihood(trials, st=0.1, **DYNAVITE), atol=1e-6)


def test_a_guess_has_any_rating_alike_and_a_missing_rating_any_at_all():
    trials = pd.DataFrame({"rt": [0.2] * 4 + [0.9] * 8, "response": 1})
    trials["rating"] = [1, 2, 4, np.nan] * 3
    guesses = {"lapse": 0.1, "lapse_max": 2, "fast_guess": 0.2, "guess_time": 0.2}
    # Before t there are only guesses. A fast one has the density 5/(4·0.2) at its median.
    either = 0.5 * (0.8 * 0.1 / 2 + 0.2 * 5 / 0.8)
    found = np.exp(log_likelihood(trials, post_time=0.3, **guesses))[:4]
    np.testing.assert_allclose(found, either / np.array([4, 4, 4, 1]))


def test_omissions_and_cut_offs_are_those_of_the_diffusion():
    """A drift for each trial sends their probabilities through the interpolation."""
    rng = np.random.default_rng(1)
    trials = nigdm.simulate(600, **DECISION, deadline=1.2, random_seed=1)[["rt", "response"]]
    trials = trials.assign(x=rng.normal(size=600), rating=rng.integers(1, 5, 600))
    task = DECISION | {"v": "x", "st": 0, "lapse": 0, "deadline": 1.2, "rt_range": (0.4, None)}
    values = {"v_Intercept": 0.8, "v_x": 0.3, "omission": 0.02}
    expected = nigdm.Model(trials, sn=0, **task).log_likelihood(values)
    rated = {"rating": "rating", "post_time": 0.3, "criteria": CRITERIA}
    each = [
        nigdm.ConfidenceModel(trials.assign(rating=k), **rated, **task).log_likelihood(values)
        for k in range(1, 5)
    ]
    is_answered = nigdm.Model(trials, **task).trials["response"] != 0
    found = np.where(is_answered, special.logsumexp(each, axis=0), each[0])
    np.testing.assert_allclose(found, expected, atol=1e-5)


@given(st.lists(st.integers(-500, 500), min_size=1, max_size=9, unique=True))
def test_the_median_and_the_gaps_give_the_criteria_back(hundredths):
    criteria = np.sort(hundredths) / 100
    found = with_each_criterion(len(criteria) + 1, median_and_gaps(criteria))
    np.testing.assert_allclose([*found.values()], criteria, atol=1e-12)
