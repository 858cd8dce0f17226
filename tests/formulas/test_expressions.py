"""Nonlinear formulas: what they compute, their compiled twin, and what is refused."""

import inspect

import numba
import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from designs import WIENER, experiment, model_of, quick_fit
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.arithmetic import OPERATIONS, PARAMETER, evaluate
from nigdm_pymc.formulas.syntax import Node
from nigdm_pymc.inference.initialisation import initialise
from nigdm_pymc.inference.posterior import plain_posterior
from nigdm_pymc.likelihood import tape
from nigdm_pymc.likelihood.tape import STEPS

PRIORS = {"k": "Normal(0, 1)", "g": "Normal(1, 0.5)"}
FIXED = WIENER | {"a": 1.5, "t": 0.01, "st": 0}
BY_HAND = {"abs": np.abs, "sign": np.sign, "exp": np.exp, "log": np.log, "sqrt": np.sqrt}
BY_HAND |= {"tanh": np.tanh, "expit": expit, "minimum": np.minimum, "maximum": np.maximum}
BY_HAND |= {"where": np.where}


def table(copies=1):
    trials = pd.concat([experiment()] * copies, ignore_index=True)
    return trials.assign(c=np.resize([-0.5, 0, 0.25, 2], len(trials)) * (1 + trials.index / 1e3))


def with_drift(text, trials=None, **others):
    names = [name for name in PRIORS if name in text.replace("log", "").replace("sign", "")]
    given = {"define": dict.fromkeys(names, "1"), "priors": {n: PRIORS[n] for n in names}}
    return model_of(table() if trials is None else trials, **FIXED | given | {"v": text} | others)


def _larger(parts):
    one = ["abs({})", "sign({})", "tanh({})", "expit({})", "exp(tanh({}))", "-({})"]
    one += ["log(1 + abs({}))", "sqrt(1 + ({})**2)", "({})**3", "abs(c)**expit({})"]
    two = ["({} + {})", "({} - {})", "({} * {})", "({} / (2 + tanh({})))", "minimum({}, {} + 0.1)"]
    two += ["maximum({}, {} + 0.1)", "(1 + abs({}))**tanh({})", "where(c > 0, {}, {})"]
    two += ["where(k < 0.1, {}, {})", "where(c == 0, {}, {} / c)"]
    two += ["(({} + 0.123) % (3 + tanh({})))", "where((c > 0) & (g > k) | (c < 0), {}, {})"]
    return st.builds(str.format, st.sampled_from(one + two), parts, parts)


TEXTS = st.recursive(st.sampled_from(["k", "g", "c", "0.7"]), _larger, max_leaves=8)


@settings(max_examples=60)
@given(TEXTS)
def test_the_compiled_likelihood_is_that_of_python_s_own_arithmetic(inner):
    """With 720 trials the tape takes a whole block and a part of one."""
    text, trials = f"tanh({inner}) + k * g / 9", table(3)
    model = with_drift(text, trials)
    posterior, c = plain_posterior(model.spec), trials["c"].to_numpy()

    def by_hand(theta):
        values = dict(zip(model.coefficients.labels, posterior.working(theta), strict=True))
        with np.errstate(all="ignore"):
            v = eval(text, BY_HAND | values | {"c": c})
        log = nigdm.logpdf(trials["rt"], trials["response"], v=v, a=1.5, t=0.01).sum()
        return log - values["k"] ** 2 / 2 - (values["g"] - 1) ** 2 / 0.5

    one, other = np.array([0.31, 0.93]), np.array([-0.62, 1.41])
    difference = posterior(one)[0] - posterior(other)[0]
    assert difference == pytest.approx(by_hand(one) - by_hand(other), abs=1e-5)
    slopes = [(by_hand(one + h) - by_hand(one - h)) / 2e-6 for h in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(posterior(one)[1], slopes, rtol=1e-4, atol=1e-3)


@numba.njit
def apply_step(operation, x, y, work, count):
    tape.apply_step(operation, x, y, work, count)


def test_every_operation_has_its_step_on_the_tape():
    assert STEPS.keys() == OPERATIONS.keys()
    assert len({*STEPS.values()}) == len(STEPS)


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_each_step_has_the_value_and_the_slopes_of_the_plain_evaluator(name):
    """Through NumPy and PyTensor alike, for whatever the table holds."""
    count = len(inspect.signature(OPERATIONS[name]).parameters) - 1
    leaves = [Node(PARAMETER, value=k) for k in range(count)]
    root = Node(name, tuple(leaves))
    points = np.random.default_rng(0).normal(0, 2, (count, 200))
    points[:, 0] = np.nan

    def plain(at):
        return evaluate(root, dict(zip(leaves, at, strict=True)))

    work = np.zeros(4 * tape.CELLS)
    apply_step(STEPS[name], points[0], points[-1], work, 200)
    values, *partials = work.reshape(4, -1)[:, :200]
    np.testing.assert_allclose(values, plain(points), rtol=1e-9)
    graph = evaluate(root, dict(zip(leaves, points, strict=True)), pt)
    np.testing.assert_allclose(graph.eval(mode="FAST_COMPILE"), plain(points), rtol=1e-9)
    for step, partial in zip(1e-7 * np.eye(count)[..., None], partials, strict=False):
        slopes = (plain(points + step) - plain(points - step)) / 2e-7
        exists = np.isfinite(slopes)
        np.testing.assert_allclose(partial[exists], slopes[exists], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "drift"),
    [
        ("k * sign(c) * abs(c)^2", lambda d: 2 * d.c * d.c.abs()),
        ("-k**2 + 2**-k", lambda d: -3.75 + 0 * d.c),
        ("k * (0 < c <= 1)", lambda d: 2.0 * ((d.c > 0) & (d.c <= 1))),
        ("k * (cond == 'b') + (side != \"left\")", lambda d: 2 * (d.cond == "b") + (d.side > "m")),
        ("where(c >= 0, c**k, -(-c)**k)", lambda d: d.c * d.c.abs()),
        ("v ~ k * `X` / 1e1", lambda d: d.x / 5),
    ],
)
def test_an_expression_means_what_it_says(text, drift):
    model = with_drift(text, define={"k": "1"}, priors={"k": PRIORS["k"]})
    found = model.spec.own_units(model.spec.predictors(model.trials).values(np.array([2.0])))["v"]
    np.testing.assert_allclose(np.broadcast_to(found, 240), drift(model.trials))


@pytest.mark.parametrize("text", ["k * abs(c)**g", "abs(k * c)**g", "k * sqrt(abs(g * c))"])
def test_a_base_of_zero_has_a_finite_gradient(text):
    posterior = plain_posterior(with_drift(text).spec)
    value, gradient = posterior(np.array([0.4, 0.3]))
    assert np.isfinite([value, *gradient]).all()


@pytest.mark.parametrize(
    ("name", "inside", "outside"), [("a", 1, -1), ("z", 0.5, 1), ("sv", 1, -1)]
)
def test_a_value_out_of_range_on_one_trial_is_impossible(name, inside, outside):
    trials = table().assign(last=np.arange(240) == 239)
    trials["last"] *= 1.0
    given = {"v": 1.0, name: f"{inside} + k * last", "define": {"k": "1"}}
    model = model_of(trials, **FIXED | given, priors={"k": "Normal(0, 1)"})
    posterior = plain_posterior(model.spec)
    per_unit = posterior.working(np.ones(1))[0]
    assert np.isfinite(posterior(np.array([0.1 / per_unit]))[0])
    assert posterior(np.array([(outside * 1.01 - inside) / per_unit]))[0] == -np.inf


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"v": "k * c**g"}, r"v = 'k \* c\*\*g' is not a finite number in row 0, where c is -0.5"),
        ({"v": "g", "a": "k * c"}, r"a = 'k \* c' is \S+ in row \d, where c is .*above 0"),
        ({"v": "g", "t": "9 + k"}, r"t = '9 \+ k' .* in row 0.*below the response time, \d"),
    ],
)
def test_a_start_that_cannot_be_found_names_the_expression_and_a_row(given, message):
    model = model_of(table(), **FIXED | given, define={"k": "1", "g": "1"}, priors=PRIORS)
    with pytest.raises(nigdm.InputError, match=message):
        quick_fit(model)


@pytest.mark.parametrize(("t", "rt"), [("k + g * abs(c)", 0.03), ("(1|subject)", 0.011)])
def test_a_start_is_found_below_a_very_fast_response(t, rt):
    trials = table()
    trials.loc[7, "rt"] = rt
    priors = {"k": "Normal(0.3, 0.2)", "g": "Normal(0, 1)"}
    given = FIXED | {"v": "k * g * c", "t": t, "define": {"k": "1", "g": "1"}, "priors": priors}
    initial = initialise(model_of(trials, **given).spec)
    assert np.isfinite(initial.posterior(initial.centre)[0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k * __import__('os').getcwd()", "cannot contain|may call only"),
        ("k * open('x', 'w')", "may call only"),
        ("k * k.real", "k.real is neither a column"),
        ("k c", "'k c' is read as one name"),
        ("k * c[0]", "cannot contain"),
        ("k * (k if c else 1)", "cannot contain 'else'"),
        ("k * pmax(c, 0)", r"Write maximum\(\)"),
        ("k(c + 1)", r"write k \* "),
        ("k * (c + 1", "brackets pair up"),
        ("k * c + (1|subject)", "own formula"),
        ("k * cond", "cond holds categories"),
        ("k * (cond == 'd')", "cond has no level 'd'"),
        ("k * (c > 0 and x)", "uses x as true or false"),
        ("k * (c|subject)", "own formula"),
        ("c * (x > k)", r"k acts only through a comparison.*expit\(\(x - k\)"),
        ("where(k * c, 1, 2)", "k acts only through a comparison"),
        ("k * rt", "rt is what the model explains"),
        ("k * a", "define a parameter such as a0"),
        ("k * cc", "cc is neither a column nor a defined parameter"),
        ("k * where(c, 1)", "takes 3"),
        ("k" + " + c" * 200, "symbols, and the limit is 300"),
    ],
)
def test_a_formula_that_is_not_arithmetic_is_refused(text, message):
    with pytest.raises(nigdm.InputError, match=message):
        with_drift(text, define={"k": "1"}, priors={"k": PRIORS["k"]})


DOUBLING = {f"d{n}": f"d{n + 1} * d{n + 1}" for n in range(40)} | {"d40": "1", "k": "d0"}


@pytest.mark.parametrize(
    ("define", "priors", "message"),
    [
        ({"k": "1"}, {}, "k needs a prior"),
        ({"k": "1", "g": "1"}, PRIORS, "g, which no formula of the model names"),
        ({"k": "g", "g": "k"}, {}, "in a circle"),
        ({"k": "1", "c": "1"}, {}, "both a column and a defined parameter"),
        ({"k": "1", "sv": "1"}, {}, "which the model has already"),
        ({"k": "c - x"}, PRIORS, r"remove a term.*write \(c - x\) in place of k"),
        ({"k": "abs(c) / 2"}, PRIORS, "k is a regression"),
        ({}, {}, "name its parameters in define="),
        ({"k": "0.5"}, {}, "To fix it, give the number"),
        (DOUBLING, {}, "operations and names, and the limit is 600"),
    ],
)
def test_a_faulty_definition_is_refused(define, priors, message):
    with pytest.raises(nigdm.InputError, match=message):
        with_drift("k * c", define=define, priors=priors)


def test_a_drift_that_the_stimulus_would_reverse_again_gets_a_notice():
    trials = table().assign(c=lambda x: np.where(x["side"] == "left", -1, 1) * x["c"].abs())
    given = FIXED | {"define": {"k": "1"}, "priors": {"k": "Normal(0, 1)"}}

    def notices(v):
        return " ".join(model_of(trials, **given | {"v": v}, stimulus=("side", "left")).notices)

    assert "the two cancel" in notices("k * c")
    assert "the two cancel" not in notices("k * abs(c)") + notices("k * (x - 0.5)")
