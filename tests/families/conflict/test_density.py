"""The pulse's density and its simulator, each against something that shares nothing with it."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from families.diffusion import oracle, tables
from families.diffusion.routes import INTERPRETED, by_kernel
from helpers import study_module
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate

import nigdm_pymc as nigdm
from nigdm_pymc.families.conflict.process import CONFLICT
from nigdm_pymc.likelihood.block import CDF, DENSITY, SURVIVAL
from nigdm_pymc.likelihood.pointwise import evaluate

FLANKER = {"v": 4.0, "a": 0.9, "t": 0.3, "z": 0.5, "pulse": -0.12, "pulse_time": 0.1}
FULL = FLANKER | {"v": 1.5, "z": 0.44, "sv": 0.8, "st": 0.1, "collapse": 0.2}
BOTH = np.array([[1.0], [-1.0]])
EVERY_SIDE = pytest.mark.parametrize("side", [DENSITY, CDF, SURVIVAL])
PROCESSES = st.fixed_dictionaries(
    {
        "v": st.floats(-5, 5),
        "a": st.floats(0.6, 2.5),
        "z": st.floats(0.35, 0.65),
        "sv": st.floats(0, 2),
        "pulse": st.floats(-0.15, 0.15),
        "pulse_time": st.floats(0.02, 0.5),
        "t": st.just(0.0),
    }
)


def log_p(p, side=DENSITY, **options):
    return evaluate(CONFLICT, p, side, **options)[0]


def test_the_table():
    assert tables.with_pulse(by_kernel)[0] <= 2e-3


@pytest.mark.parametrize("heights", [(0.1, 0.6), (0.8, 1.2)])
@pytest.mark.parametrize("seed", range(3))
def test_the_forward_equation_near_the_peak_and_far_into_the_tail(seed, heights):
    study = study_module("conflict_tasks")
    errors = study.errors_of(study.random_process(np.random.default_rng(seed), heights))
    assert max(errors.values()) < 2e-3


@given(p=PROCESSES, rt=st.floats(0.02, 5))
def test_without_a_pulse_it_is_the_plain_model(p, rt):
    plain = {name: x for name, x in p.items() if "pulse" not in name}
    found = log_p(p | {"pulse": 0, "rt": rt, "response": BOTH})
    np.testing.assert_allclose(found, nigdm.logpdf(rt, BOTH, **plain), atol=1e-3)


@given(p=PROCESSES, rt=st.floats(0.02, 5))
def test_the_mirror_image_has_the_same_density(p, rt):
    mirrored = p | {"v": -p["v"], "z": 1 - p["z"], "pulse": -p["pulse"], "response": -BOTH}
    found = log_p(p | {"rt": rt, "response": BOTH})
    np.testing.assert_allclose(found, log_p(mirrored | {"rt": rt}), atol=1e-7)


@given(p=PROCESSES)
def test_some_response_is_certain(p):
    assert np.exp(log_p(p | {"rt": np.inf, "response": BOTH}, CDF)).sum() == pytest.approx(
        1, abs=5e-4
    )


def test_a_slow_outlier_is_finite_and_smooth_and_changes_no_other_trial():
    p, times = FLANKER | {"response": BOTH}, np.linspace(3, 300, 2000)
    found = evaluate(CONFLICT, p | {"rt": times}, partials=(*FLANKER, "rt"))
    assert np.isfinite(found).all()
    rate = p["v"] ** 2 / 2 + np.pi**2 / (2 * p["a"] ** 2)  # that of the slowest mode
    np.testing.assert_allclose(np.diff(found[0]) / np.diff(times), -rate, rtol=1e-4)
    np.testing.assert_allclose(found[-1], -rate, rtol=1e-4)
    alone, beside = (log_p(p | {"rt": np.array(x)})[:, 0] for x in ([0.4], [0.4, 300]))
    np.testing.assert_array_equal(alone, beside)


@pytest.mark.parametrize("tables", [False, True])
@EVERY_SIDE
def test_the_gradient_is_that_of_the_value(side, tables):
    p = FULL | {"rt": np.linspace(0.3, 2.5, 60), "response": BOTH}
    partials = evaluate(CONFLICT, p, side, tuple(FULL), tables=tables)[1:]
    for name, partial in zip(FULL, partials, strict=True):
        numeric = oracle.slope(lambda q: log_p(q, side, tables=tables), p, name)
        assert oracle.slope_error(partial, numeric).max() < 2e-3, name


@pytest.mark.usefixtures("uncompiled")
def test_the_distribution_has_second_derivatives():
    p = FULL | {"rt": np.array([0.35, 0.5, 1.1]), "response": np.array([1.0, -1, -1])}
    x = pt.vector()
    names = ["v", "pulse", "a", "t"]
    given = FULL | dict(zip(names, [x[k] for k in range(4)], strict=True))
    logp = pm.logp(nigdm.Conflict.dist(**given), np.c_[p["rt"], p["response"]]).sum()
    slopes = pytensor.grad(logp, x)
    rows = [pytensor.grad(slopes[k], x) for k in range(4)]
    point = np.array([FULL[name] for name in names])
    found = pytensor.function([x], rows, mode=INTERPRETED)(point)

    def total(at):
        return log_p(p | dict(zip(names, at, strict=True))).sum()

    def curvature(h, k):
        return (
            total(point + h + k)
            - total(point + h - k)
            - total(point - h + k)
            + total(point - h - k)
        )

    steps = 3e-4 * np.eye(4)
    expected = [[curvature(h, k) / (4 * 3e-4**2) for h in steps] for k in steps]
    np.testing.assert_allclose(found, expected, rtol=5e-3, atol=0.02)


def test_st_and_sv_are_averages_of_the_density_without_them():
    p = FLANKER | {"rt": 0.42, "response": -1}
    over_t = integrate.quad(lambda t: np.exp(log_p(p | {"t": t})), 0.2, 0.4)[0] / 0.2
    assert log_p(p | {"st": 0.2}) == pytest.approx(np.log(over_t), abs=1e-4)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    over_v = np.exp(log_p(p | {"v": 4 + 1.5 * nodes})) @ weights / weights.sum()
    assert log_p(p | {"sv": 1.5}) == pytest.approx(np.log(over_v), abs=1e-8)


@pytest.mark.parametrize(
    ("pulse", "pulse_time"), [(0.3, 0.015), (0.4, 0.005), (0.45, 0.01), (-0.6, 0.02), (0.6, 0.01)]
)
def test_st_keeps_the_narrow_early_peak_of_a_sharp_pulse(pulse, pulse_time):
    """Any excess of probability would be a false peak in the likelihood."""
    p = {"v": 2.4, "a": 1.04, "t": 0.47, "st": 0.235, "pulse": pulse, "pulse_time": pulse_time}
    times = np.arange(0.35, 3, 2e-4)
    found = log_p(p | {"rt": times, "response": BOTH}, tables=True)
    assert np.exp(found).sum() * 2e-4 == pytest.approx(1, abs=1e-3)


def test_a_pulse_too_sharp_for_the_solver_is_impossible():
    p = FLANKER | {"pulse": np.array([0.49, 0.5, -0.5]), "pulse_time": 0.005}
    assert list(np.isfinite(log_p(p | {"rt": 0.5, "response": 1}))) == [True, False, False]


def test_trials_in_any_order_get_their_own_solutions():
    rng = np.random.default_rng(1)
    p = FLANKER | {"rt": rng.uniform(0.3, 1, 300), "response": rng.choice([1, -1], 300), "st": 0.1}
    p |= {"pulse": rng.choice([-0.1, 0, 0.1, 0.2], 300), "a": rng.choice([0.8, 1.0], 300)}
    each = [log_p({k: np.broadcast_to(x, 300)[i] for k, x in p.items()}) for i in range(300)]
    np.testing.assert_allclose(log_p(p), each, atol=1e-9)
    np.testing.assert_allclose(log_p(p, tables=True), each, atol=1e-4)


@pytest.mark.parametrize("name", ["pulse", "pulse_time", "a", "z"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_no_number_is_impossible(name, bad):
    values = np.array([bad, FLANKER[name]])
    found = log_p(FLANKER | {"rt": 0.5, "response": 1, name: values})
    assert list(np.isfinite(found)) == [False, True]


@pytest.mark.parametrize(
    "changes", [{}, {"pulse": 0.2, "pulse_time": 0.02}, {"collapse": 1.5, "sv": 1}], ids=str
)
def test_the_simulator_has_no_bias_from_its_steps(changes):
    """Plain steps of a millisecond would add 5 ms to the mean."""
    p = FLANKER | {"t": 0.0} | changes
    errors = study_module("conflict_tasks").simulation_errors(p, 200_000, seed=1)
    assert abs(errors["time"]) < 3.5 * errors["time se"] < 1e-3
    assert abs(errors["share"]) < 3.5 * errors["share se"]


@pytest.mark.parametrize(
    ("tau", "means", "errors"), [(30, [440, 459], [0.6, 1.3]), (150, [421, 484], [0.2, 2.2])]
)
def test_the_manuals_translation_gives_dmcfuns_predictions(tau, means, errors):
    """The figures are those of DMCfun's own tests: 100,000 trials, in steps of 1 ms."""
    values = {"v": 500 / 126.5, "a": 2 * (75 + 2.3) / 126.5, "t": 0.3, "st": 12**0.5 * 0.03}
    values |= {"pulse": 20 / 126.5, "pulse_time": tau / 1000}
    design = pd.DataFrame({"sign": np.repeat([1, -1], 40_000)})
    trials = nigdm.ConflictModel(design, congruency="sign", lapse=0).simulate(values, random_seed=1)
    is_error = trials["response"] == -1
    found = trials[~is_error].groupby("sign")["rt"].mean()[[1, -1]]
    np.testing.assert_allclose(1000 * found, means, atol=3)
    np.testing.assert_allclose(
        100 * is_error.groupby(trials["sign"]).mean()[[1, -1]], errors, atol=0.25
    )
