import numpy as np
import pandas as pd
import pytest
from designs import experiment, model_of
from hypothesis import given
from hypothesis import strategies as st

import nigdm_pymc as nigdm


def names(formula, trials=None):
    coefficients = model_of(trials, v=formula, a=1.5, t=0.2, sv=0, sn=0, lapse=0).coefficients
    return coefficients.labels[: len(coefficients.scalars)]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("1", ["v"]),
        ("cond", ["v_Intercept", "v_cond[b]", "v_cond[c]"]),
        ("v ~ COND", ["v_Intercept", "v_cond[b]", "v_cond[c]"]),
        ("0 + side", ["v_side[left]", "v_side[right]"]),
        ("side - 1", ["v_side[left]", "v_side[right]"]),
        ("x * side", ["v_Intercept", "v_x", "v_side[right]", "v_x:side[right]"]),
        (
            "0 + group:side",
            [f"v_group:side[{g}, {s}]" for g in ("control", "patient") for s in ("left", "right")],
        ),
        ("C(subject)", ["v_Intercept", *(f"v_C(subject)[{k}]" for k in (2, 3, 10))]),
        ("0 + I(x/2)", ["v_I(x ÷ 2)"]),
        ("(1|item)", ["v_Intercept", "v_sd_item"]),
        ("(x||item)", ["v_Intercept", "v_sd_item", "v_x_sd_item"]),
        ("(x|item)", ["v_Intercept", "v_sd_item", "v_x_sd_item", "v_corr_item[Intercept, x]"]),
        ("(1|subject/item)", ["v_Intercept", "v_sd_subject", "v_sd_subject:item"]),
    ],
)
def test_terms_get_their_names(formula, expected):
    assert names(formula) == expected


def test_columns_hold_what_the_formula_says():
    trials = experiment()
    formula = "scale(x) + log(abs) + I(abs**2) + sqrt(abs):side"
    trials["abs"] = trials["x"].abs()
    design = model_of(trials, v=formula).coefficients.regressions["v"].fixed_effects
    x, size, right = trials["x"], trials["abs"], trials["side"] == "right"
    expected = [
        x**0,
        (x - x.mean()) / x.std(ddof=0),
        np.log(size),
        size**2,
        size**0.5 * ~right,
        size**0.5 * right,
    ]
    np.testing.assert_allclose(design.matrix(trials), np.transpose(expected))
    np.testing.assert_allclose(design.matrix(trials[:3]), np.transpose(expected)[:3])


@pytest.mark.parametrize(
    "formula", ["poly(x, 3)", "bs(x, df=4)", "center(x) + exp(x)", "C(cond, Sum)"]
)
def test_new_rows_reuse_the_fitted_constants(formula):
    design = model_of(v=formula).coefficients.regressions["v"].fixed_effects
    np.testing.assert_allclose(design.matrix(experiment()[5:9]), design.matrix(experiment())[5:9])


@pytest.mark.parametrize("name", ["dots.coh", "stim type", "time in block", "OR", "größe", "x[1]"])
def test_unusual_column_names(name):
    trials = experiment().rename(columns={"x": name})
    assert names(f"`{name}`", trials)[1] == f"v_{name}"
    if "[" not in name:
        assert names(f"{name} + (1|subject)", trials)[1] == f"v_{name}"


def test_an_ordered_category_sets_the_reference():
    trials = experiment()
    trials["cond"] = pd.Categorical(trials["cond"], ["c", "unused", "a", "b"], ordered=True)
    assert names("cond", trials) == ["v_Intercept", "v_cond[a]", "v_cond[b]"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("x + 1|subject", "one pair of brackets"),
        ("x cond", "column 'x cond'"),
        ("cnd", "Did you mean 'cond'"),
        ("(x) (cond)", "cannot be used"),
        ("x +", "term is missing"),
        ("", "term is missing"),
        ("(1|subject", "not closed"),
        ("x, cond", "stray"),
        ("cond * (1|subject)", "must be added"),
        ("0 - 1", "no terms"),
        ("2", "--fix v=2"),
        ("rt", "cannot predict"),
        ("log(cond)", "holds categories"),
        ("log(x - 5)", "not a finite number where x is"),
        ("print(x)", "may call only"),
        ("scale.__init__(x)", "may call only"),
        ("I(x.__class__)", "column 'x.__class__'"),
        ("I(__import__('os'))", "may call only"),
        ("{x}", "cannot contain"),
        ("I(9**9**9)", "uses no column"),
        ("I(x * 9**9**9)", "not a finite number"),
        ("(x + cond)**9", "power"),
        ("poly(x, 1000000)", "cannot take"),
        ("C(x) * C(item)", "1,440 coefficients, and the limit is 500"),
        ("(group|subject)", "does not vary within any subject"),
        ("(1|subject) + (x|subject)", "cannot identify the effects of subject"),
        ("0 + Intercept + x", r"brms writes 0 \+ Intercept.*Write 1.*key 'v_Intercept'"),
        ("(cond|subject) + (side|subject)", r"it has two.*\(cond \+ side\|subject\).*not help"),
        ("(cond|subject) + (0 + side|subject)", r"it has two.*\(cond \+ side\|\|subject\)"),
        ("(cond|subject) + (x|subject)", r"it has two.*\(0 \+ x\|subject\)"),
        ("(1|gr(subject, by=x > 5))", r"must be a column.*Make one first"),
        ("x > 5", "only inside I"),
        ("cond and side", "only inside I"),
        ("cond %in% side", "write A:B"),
        ("(1|x)", "one trial in each level"),
    ],
)
def test_a_bad_formula_names_its_fault(formula, message):
    with pytest.raises(nigdm.InputError, match=message):
        model_of(v=formula)


def test_a_column_named_intercept_is_a_predictor():
    trials = experiment().assign(intercept=lambda t: t["x"])
    assert names("intercept", trials) == ["v_Intercept", "v_intercept"]


def test_single_levels_are_named():
    one = experiment().query("subject == 1")
    with pytest.raises(nigdm.InputError, match="grouping factor subject has the one level '1'"):
        model_of(one, subject="subject")
    with pytest.raises(nigdm.InputError, match="group has the one value 'control'"):
        model_of(one, v="group")


def test_collinear_columns_are_named_and_left_out():
    trials = experiment().assign(twice=lambda t: 2 * t["x"] + 1)
    with pytest.warns(nigdm.Notice, match="twice is collinear with Intercept, x"):
        model = nigdm.Model(trials, v="x + twice")
    assert "v_twice" not in model.coefficients.labels
    with pytest.raises(nigdm.InputError, match="No fitted trial is like"):
        model.predict(trials.assign(twice=0.0), draws=1)


@pytest.mark.parametrize("formula", ["cond * side", "cond + side", "0 + cond:side"])
def test_an_empty_cell_is_named(formula):
    trials = experiment().query("not (cond == 'c' and side == 'right')")
    with pytest.warns(nigdm.Notice, match="No trial has cond = c with side = right"):
        nigdm.Model(trials, v=formula)


WORDS = [
    "x",
    "cond",
    "subject",
    "0",
    "1",
    "2",
    "log(",
    "C(",
    "I(",
    "poly(",
    *"+-*/:()|,=",
    "||",
    "**",
]


@given(st.lists(st.sampled_from(WORDS), max_size=7))
def test_any_text_is_a_model_or_a_clear_error(words):
    try:
        model = model_of(v=" ".join(words))
    except nigdm.InputError:
        return
    assert np.isfinite(model.spec.predictors(model.trials).estimated["v"].matrix.data).all()
