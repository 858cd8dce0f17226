"""The solver and the simulator, each against something that shares nothing with it."""

import numpy as np
import pandas as pd
import pytest
from families.diffusion import oracle
from families.dynamic.formulas_in_time import function_of, inputs_of
from helpers import ROOT, shared, study_module
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate

from nigdm_pymc.families.diffusion.process import NIGDM
from nigdm_pymc.families.dynamic.process import DYNAMIC
from nigdm_pymc.likelihood.block import CDF, DENSITY, SURVIVAL
from nigdm_pymc.likelihood.pointwise import evaluate

BOTH = np.array([[1.0], [-1.0]])
EVERY_SIDE = pytest.mark.parametrize("side", [DENSITY, CDF, SURVIVAL])
TABLE = pd.read_csv(ROOT / "tests/reference/dynamic_logpdf.csv", dtype={"v": str, "a": str})
# Between them they have more partials than one pass of the solver carries.
URGENT = "v + k * Phi((time - onset) / 0.1)"
WEIBULL = "a0 * (0.3 + 0.7 * exp(-(time / tau)**shape))"
VALUES = {"k": 1.2, "onset": 0.3, "a0": 2.0, "tau": 0.7, "shape": 2.2, "z": 0.45, "t": 0.3}
SHAPES = {
    "leak": ("1.5", "1.3", {"leak": 6.0}),
    "unstable": ("0.5", "2", {"leak": -4.0}),
    "exponential": ("1", "2.5 * exp(-time / 0.8)", {"leak": 1.0}),
    "urgency": ("0.5 * (1 + time)", "1.5", {"sv": 0.5}),
    "root": ("1", "2 / (1 + sqrt(time))", {}),
}


def log_p(v, a, values, side=DENSITY, resolution=1, **options):
    trials = {name: values[name] for name in ("rt", "response")}
    return evaluate(DYNAMIC, inputs_of(v, a, values, resolution) | trials, side, **options)[0]


def test_the_table():
    for (v, a), rows in TABLE.groupby(["v", "a"]):
        values = rows.iloc[0][["t", "z", "sv", "leak"]].to_dict()
        found = log_p(v, a, values | {x: rows[x].to_numpy() for x in ("rt", "response")})
        np.testing.assert_allclose(found, rows["logpdf"], atol=5e-4)


@pytest.mark.parametrize("kind", ["Weibull", "spotlight", "unstable", "leak, exponential"])
def test_the_forward_equation(kind):
    first, finer = study_module("dynamic").errors_of(kind, np.random.default_rng(1))
    assert finer < first < 2e-3


@EVERY_SIDE
@settings(max_examples=25)
@given(
    p=st.fixed_dictionaries(
        {
            "v": st.floats(-6, 6),
            "a": st.floats(0.3, 5),
            "z": st.floats(0.1, 0.9),
            "sv": st.floats(0, 2),
            "st": st.sampled_from([0, 0.01, 0.2, 0.5]),
            "collapse": st.sampled_from([0, 0.1, 0.6, 3]),
        }
    )
)
def test_constant_and_straight_boundaries_have_their_closed_form(side, p):
    """From long before the peak until just before they meet."""
    clock = p["a"] ** 2 * np.geomspace(0.002, 20, 25)
    p = p | {"t": 0.3, "rt": 0.3 + clock / (1 + p["collapse"] * clock), "response": BOTH}
    found = log_p("v", "a * (1 - collapse * time)", p, side, tables=True)
    np.testing.assert_allclose(found, evaluate(NIGDM, p, side)[0], atol=1e-3)


def test_nothing_is_decided_once_the_boundaries_have_met():
    p = {"rt": 1 - np.geomspace(0.25, 1e-5, 400), "response": BOTH}
    before = log_p("1", "2 * (1 - time**2)", p)
    assert np.isfinite(before).all()
    assert (np.diff(before) < 0).all()
    after = {"rt": np.array([1, 1.001, 50]), "response": BOTH}
    assert (log_p("1", "2 * (1 - time**2)", after) == -np.inf).all()
    guessed = log_p("1", "2 * (1 - time**2)", after | {"lapse": 0.1, "lapse_max": 100})
    np.testing.assert_allclose(guessed, np.log(0.1 / 200))


@pytest.mark.parametrize("name", SHAPES)
def test_a_slow_outlier_is_finite_and_smooth_and_changes_no_other_trial(name):
    v, a, values = SHAPES[name]
    p = inputs_of(v, a, values) | {"rt": np.geomspace(3, 100, 2000), "response": BOTH}
    found = evaluate(DYNAMIC, p, partials=("rt", "z", "leak", "operand_1"))
    assert np.isfinite(found).all()
    middles = np.diff(found[0]) / np.diff(p["rt"])
    np.testing.assert_allclose(middles, -np.sqrt(found[1, :, 1:] * found[1, :, :-1]), rtol=0.01)
    alone, beside = (
        evaluate(DYNAMIC, p | {"rt": np.array(x)})[0, :, 0] for x in ([0.4], [0.4, 99])
    )
    np.testing.assert_array_equal(alone, beside)


@pytest.mark.parametrize("name", SHAPES)
def test_some_response_is_certain(name):
    v, a, values = SHAPES[name]
    total = np.exp(log_p(v, a, values | {"rt": np.inf, "response": BOTH}, CDF)).sum()
    assert total == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("a", "leak"), [("1 + 3 * time", 0.0), ("4", 6.0)])
def test_decisions_that_may_never_end_still_count_at_a_deadline(a, leak):
    p = {"leak": leak, "rt": 1.5, "response": BOTH}
    before, after = (np.exp(log_p("0.5", a, p, side)).sum() for side in (CDF, SURVIVAL))
    assert after > 0.3
    assert before + after == pytest.approx(1, abs=1e-4)
    given = inputs_of("0.5", a, {"leak": leak})
    rt, _ = DYNAMIC.draws.many(np.random.default_rng(1), DYNAMIC.rows(given, 300), given["lists"]).T
    assert (rt > 1.5).mean() == pytest.approx(after, abs=0.09)


@pytest.mark.parametrize("others", [{"v": 0.4, "sv": 0.6}, {"v": 0.4, "leak": 2.0}], ids=str)
@pytest.mark.parametrize(
    ("side", "width"), [(DENSITY, 0), (DENSITY, 0.2), (CDF, 0.2), (SURVIVAL, 0)]
)
def test_the_gradient_is_that_of_the_value(side, width, others):
    p = inputs_of(URGENT, WEIBULL, VALUES | others | {"st": width})
    p |= {"rt": np.linspace(0.33, 2.5, 40), "response": BOTH, "drift_sign": -1.0}
    names = [name for name in DYNAMIC.parameters if "list" not in name and p.get(name, 0) > 0]
    partials = evaluate(DYNAMIC, p, side, tuple(names), tables=True)[1:]
    assert len(names) > 7
    for name, partial in zip(names, partials, strict=True):
        numeric = oracle.slope(lambda q: evaluate(DYNAMIC, q, side, tables=True)[0], p, name)
        assert oracle.slope_error(partial, numeric).max() < 2e-3, name


def test_the_slope_in_leak_passes_through_zero():
    p = inputs_of("1 + time", "1.5", {"leak": 1.0}) | {"rt": np.array([0.2, 2]), "response": BOTH}
    low, middle, high = (
        evaluate(DYNAMIC, p | {"leak": x}, partials=("leak",)) for x in (-1e-4, 0, 1e-4)
    )
    np.testing.assert_allclose(middle[1], (high[0] - low[0]) / 2e-4, rtol=1e-5)


def test_st_and_sv_are_averages_of_the_density_without_them():
    def density(**changes):
        p = VALUES | {"v": 0.4, "rt": 0.7, "response": -1} | changes
        return np.exp(log_p(URGENT, WEIBULL, p))

    over_t = integrate.quad(lambda t: density(t=t), 0.05, 0.55)[0] / 0.5
    assert density(st=0.5) == pytest.approx(over_t, rel=1e-5)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    over_v = density(v=0.4 + 1.5 * nodes) @ weights / weights.sum()
    assert density(sv=1.5) == pytest.approx(over_v, rel=1e-8)


def test_a_constant_in_the_drift_needs_no_solution_of_its_own():
    p = {"rt": np.geomspace(0.05, 3, 20), "response": BOTH}
    apart = log_p("1.5 + sqrt(1 + time)", "2 / (1 + time)", p)
    within = log_p("1 * (1.5 + sqrt(1 + time))", "2 / (1 + time)", p)
    np.testing.assert_allclose(apart, within, atol=1e-5)


def test_trials_in_any_order_get_their_own_solutions():
    rng = np.random.default_rng(1)
    p = inputs_of(URGENT, WEIBULL, VALUES | {"v": 0.4, "st": 0.1, "k": rng.choice([0.5, 2], 300)})
    p |= {name: rng.choice([1.0, -1.0], 300) for name in ("response", "drift_sign")}
    p |= {"rt": rng.uniform(0.3, 1.5, 300)}
    lists = {"lists": p.pop("lists")}
    rows = ({k: np.broadcast_to(x, 300)[i] for k, x in p.items()} for i in range(300))
    each = [evaluate(DYNAMIC, row | lists)[0] for row in rows]
    np.testing.assert_allclose(evaluate(DYNAMIC, p | lists)[0], each, atol=1e-9)
    np.testing.assert_allclose(evaluate(DYNAMIC, p | lists, tables=True)[0], each, atol=1e-4)


@given(
    a0=st.floats(1e-3, 1e3),
    tau=st.floats(1e-4, 1e4),
    shape=st.floats(0.05, 30),
    k=st.floats(-300, 300),
    leak=st.floats(-300, 300),
)
def test_wild_values_give_no_nan_and_no_endless_simulation(a0, tau, shape, k, leak):
    values = VALUES | {
        "a0": a0,
        "tau": tau,
        "shape": shape,
        "k": k,
        "leak": leak,
        "v": 0,
        "st": 0.1,
    }
    p = inputs_of(URGENT, "a0 * exp(-(time / tau)**shape)", values)
    trials = {"rt": np.geomspace(0.26, 30, 20), "response": BOTH, "lapse": 0.01, "lapse_max": 40}
    for side in (DENSITY, SURVIVAL):
        assert np.isfinite(evaluate(DYNAMIC, p | trials, side, tables=True)).all()
    drawn = DYNAMIC.draws.many(np.random.default_rng(1), DYNAMIC.rows(p, 1), p["lists"])
    assert np.isfinite(drawn).all()


@pytest.mark.parametrize("a", ["0 * time", "time - 1", "sqrt(time - 1)"])
def test_boundaries_that_begin_together_are_impossible(a):
    p = {"rt": 2.0, "response": 1, "lapse": 0.1, "lapse_max": 4}
    assert log_p("1", a, p) == -np.inf


@pytest.mark.parametrize("name", ["meeting", "spotlight", "leak"])
def test_the_simulator_has_no_bias_from_its_steps(name):
    """Plain steps of a millisecond would add over 5 ms to each mean."""
    errors = study_module("dynamic").simulation_errors(name, 100_000, seed=1)
    assert abs(errors["time"]) < 3.5 * errors["time se"] < 6e-3
    assert abs(errors["share"]) < 3.5 * errors["share se"]


def test_the_simulator_reads_its_formulas_as_python_does():
    """With this much drift a decision ends where the mean path meets the boundary."""
    v, a = "4000 * expit((time - 0.2) / 0.1)", "2000 * (0.3 + 0.7 * exp(-(time / 0.5)**2))"
    p = inputs_of(v, a)
    rt, _ = DYNAMIC.draws.many(np.random.default_rng(1), DYNAMIC.rows(p, 100), p["lists"]).T
    reached = integrate.quad(function_of(v), 0, rt.mean())[0]
    assert reached == pytest.approx(function_of(a)(rt.mean()) / 2, rel=2e-3)


def test_pyddms_tutorial():
    """PyDDM 0.9 gives 313.5 at steps of 0.05 ms. It stops when 1e-4 of the decisions are left."""
    trials = pd.read_csv(shared("data/roitman_rts.csv")).query("monkey == 1 and 0.1 < rt < 1.65")
    p = {"coh": trials["coh"].to_numpy(), "leak": 0.253, "t": 0.171, "rt": trials["rt"].to_numpy()}
    formulas = ("9.649 * coh", "4.54 * exp(-2.125 * time)")
    density = np.exp(log_p(*formulas, p | {"response": 2 * trials["correct"].to_numpy() - 1}))
    left = np.exp(log_p(*formulas, p | {"response": BOTH}, SURVIVAL)).sum(axis=0)
    assert np.log(0.98 * density * (left > 1e-4) + 0.02 / 4).sum() == pytest.approx(313.5, abs=0.3)


@given(
    width=st.sampled_from([1e-5, 1e-3, 0.01]),
    onset=st.floats(0.05, 1.5),
    lost=st.floats(-2, 0.9),
    k=st.floats(-20, 20),
    resolution=st.integers(1, 3),
)
def test_a_formula_that_is_too_sharp_makes_no_false_peak(width, onset, lost, k, resolution):
    """The density is then wrong, but an area far above 1 would attract a fit."""
    step = f"expit((time - {onset}) / {width})"
    p = {"rt": np.geomspace(1e-3, 10, 3000), "response": BOTH}
    found = log_p(f"1 + ({k}) * {step}", f"2 * (1 - ({lost}) * {step})", p, resolution=resolution)
    assert np.trapezoid(np.exp(found).sum(axis=0), p["rt"]) < 10
