"""Designs against what R's rules give, worked out here with sets and indicator columns."""

import itertools
import math
import re

import numpy as np
import pandas as pd
import pytest
from designs import crossed, quiet
from formulaic.transforms import basis_spline

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.design_matrix import DesignMatrix
from nigdm_pymc.formulas.formula import parse_formula
from nigdm_pymc.formulas.saved_terms import as_json, terms_from

TRIALS = crossed(8, A=["a1", "a2"], B=["b1", "b2"], K=["k1", "k2"], D=["d1", "d2", "d3"])
TRIALS[["x", "y"]] = np.random.default_rng(1).normal(0.4, 1, (len(TRIALS), 2))
X, Y = TRIALS["x"].to_numpy(), TRIALS["y"].to_numpy()
COLUMNS = {
    **{name: pd.get_dummies(TRIALS[name]).to_numpy(float) for name in "ABK"},
    "C(D, Sum)": pd.get_dummies(TRIALS["D"]).to_numpy(float),
    "x": X[:, None],
    "I(-y^2)": -(Y[:, None] ** 2),
}


def design_of(text, trials=TRIALS):
    formula = parse_formula("v", text, trials)
    return DesignMatrix("v", formula, formula.fixed_effects, trials)


def products(left, right):
    return {one | other for one in left for other in right}


def generated(rng, depth):
    """A formula, and its terms as sets of factors."""
    if depth == 0 or rng.random() < 0.15:
        name = str(rng.choice(list(COLUMNS)))
        return name, {frozenset([name])}
    (first, left), (second, right) = generated(rng, depth - 1), generated(rng, depth - 1)
    terms = {
        "+": left | right,
        ":": products(left, right),
        "*": left | right | products(left, right),
        "/": left | products([frozenset().union(*left)], right),
        "-": left - right or None,
        "^": products(left | right, left | right),
    }
    sign = str(rng.choice([sign for sign in terms if terms[sign]]))
    text = f"(({first} + {second})^2)" if sign == "^" else f"({first} {sign} {second})"
    return text, terms[sign]


def indicators(terms):
    """Every level of every factor in each term, with no thought for which are redundant."""
    return np.column_stack(
        [
            math.prod(chosen, start=np.ones(len(TRIALS)))
            for term in terms
            for chosen in itertools.product(*(COLUMNS[name].T for name in term))
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_generated_formulas_span_the_columns_of_their_terms(seed):
    rng, rank = np.random.default_rng(seed), np.linalg.matrix_rank
    for _ in range(60):
        text, terms = generated(rng, rng.integers(1, 4))
        frame = rng.choice(["{}", "1 + {}", "0 + {}", "{} - 1"])
        expected = indicators(terms | ({frozenset()} if frame in ("{}", "1 + {}") else set()))
        design = design_of(text := frame.format(text))
        built = design.matrix(TRIALS)
        assert not design.aliased, text
        assert built.shape[1] == rank(built) == (full := rank(expected)), text
        assert rank(np.hstack([built, expected])) == full, text


@pytest.mark.parametrize(
    ("text", "rank"),
    [
        ("A:B:K", 8),
        ("A/B", 4),
        ("0 + A*B*K", 8),
        ("A/x", 4),
        ("A:B + A", 4),
        ("(x + A)**2", 4),
        ("bs(x, df=4)*A", 10),
        ("A*B - B:A", 3),
        ("A*B*K - K:B:A", 7),
        ("A + B:K", 5),
        ("x + A:B/K", 9),
        ("x - 1 + 1", 2),
        ("I((x + y)*2) + I(x + y*2)", 3),
        ("poly(x, 2):A", 5),
        ("bs(x, degree=21)", 22),
    ],
)
def test_ranks(text, rank):
    built = design_of(text).matrix(TRIALS)
    assert built.shape[1] == np.linalg.matrix_rank(built) == rank


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("I(-x^2)", -(X**2)),
        ("exp(-x^2/2)", np.exp(-(X**2) / 2)),
        ("I(y - x**2)", Y - X**2),
        ("I((-x)^2)", X**2),
        ("I(x^-1)", 1 / X),
        ("I((x + y)*2)", 2 * X + 2 * Y),
        ("I((x > 0) + (y > 0))", 1.0 * (X > 0) + (Y > 0)),
        ("I((x > 0) - (y > 0))", 1.0 * (X > 0) - (Y > 0)),
        ("I(0 < x < 1)", (X > 0) & (X < 1)),
        ("I(x*1e-3)", X / 1000),
        ("log(x + 9, 10)", np.log10(X + 9)),
        ("log(x + 9, base=2)", np.log2(X + 9)),
        ("C(A, Treatment('a2'))", TRIALS["A"] == "a1"),
        ('C(A, Treatment(reference="a2"))', TRIALS["A"] == "a1"),
    ],
)
def test_values(text, values):
    np.testing.assert_allclose(design_of(text).matrix(TRIALS)[:, 1:].ravel(), values)


def test_a_spline_spans_the_polynomials_of_its_degree():
    built = design_of("bs(x, df=5)").matrix(TRIALS)
    powers = np.vander(X, 4)
    np.testing.assert_allclose(built @ np.linalg.lstsq(built, powers)[0], powers, atol=1e-8)


# formulaic has a port of R's bs().
SPLINE = np.column_stack([*basis_spline(X, df=4, _state={}).values()])
EACH_LEVEL = [SPLINE * level[:, None] for level in COLUMNS["A"].T]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("bs(x, df=4)", [X**0, SPLINE]),
        ("0 + bs(x, df=4)", [SPLINE]),
        ("A:bs(x, df=4)", [X**0, *EACH_LEVEL]),
        ("bs(x, df=4)/A", [X**0, *EACH_LEVEL]),
        ("0 + A/bs(x, df=4)", [COLUMNS["A"], *EACH_LEVEL]),
        ("y:bs(x, df=4) + A", [COLUMNS["A"], SPLINE * Y[:, None]]),
    ],
)
def test_splines_span_what_r_s_do(text, columns):
    design, expected = design_of(text), np.column_stack(columns)
    built, rank = design.matrix(TRIALS), np.linalg.matrix_rank
    assert built.shape[1] == rank(expected) == rank(np.hstack([built, expected]))
    formula = parse_formula("v", text, TRIALS)
    (saved,) = terms_from([as_json(design.saved)], formula, TRIALS)
    again = DesignMatrix("v", formula, formula.fixed_effects, TRIALS, saved)
    assert not again.outdated
    np.testing.assert_array_equal(again.matrix(TRIALS), built)


def test_a_spline_can_have_r_s_columns_and_says_when_it_extrapolates():
    design = design_of("bs(x, df=4, center=FALSE)")
    np.testing.assert_allclose(design.matrix(TRIALS)[:, 1:], SPLINE, atol=1e-12)
    with pytest.warns(nigdm.Notice, match="extrapolated"):
        design.matrix(TRIALS.assign(x=10.0))


@pytest.mark.parametrize("text", ["0 + one", "0 + one + x", "0 + one/x", "0 + I(s^2) + s"])
def test_a_column_of_ones_is_an_intercept(text):
    design = design_of(text, TRIALS.assign(one=1, s=np.where(X > 0, 1, -1)))
    centred = design.rows @ np.linalg.inv(design.centring().matrix)
    expected = np.eye(centred.shape[1])[0]
    np.testing.assert_allclose(np.average(centred, 0, design.counts), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "advice"),
    [("factor(x)", "C(x)"), ("log10(x)", "log(x, 10)"), ("C(A, contr.sum)", "C(condition, Sum)")],
)
def test_r_s_spellings_are_answered_with_ours(text, advice):
    with pytest.raises(nigdm.InputError, match=re.escape(advice)):
        design_of(text)


@pytest.mark.parametrize(
    "text",
    [
        "poly(x, 30):poly(y, 30)",
        "C(x):C(y)",
        ":".join(f"f{k}" for k in range(10)),
        "*".join(f"f{k}" for k in range(11)),
        "(" + "+".join(f"f{k}" for k in range(40)) + ")^4",
    ],
)
def test_a_large_design_is_refused_before_any_column_is_built(text, monkeypatch):
    monkeypatch.delattr(DesignMatrix, "_parts")
    labels = np.random.default_rng(1).choice(["p", "q"], (len(TRIALS), 40))
    trials = TRIALS.join(pd.DataFrame(labels).add_prefix("f"))
    with pytest.raises(nigdm.InputError, match=r"limit|at most"), quiet():
        design_of(text, trials)
