"""Default priors do not depend on a predictor's units, and printed priors can be typed back."""

import re

import numpy as np
import pandas as pd
import pytest
from designs import WIENER, experiment, model_of, quick_fit

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.draws import prior_scalars, with_effects


def trials():
    rng = np.random.default_rng(2)
    return (
        experiment().assign(y=rng.gamma(2, 1, 240), cue=rng.random(240) < 0.3).astype({"cue": int})
    )


def prior_values(model, name):
    """The parameter on each trial, under the same random numbers for any model of this size."""
    c, rng = model.coefficients, np.random.default_rng(1)
    working = c.working(prior_scalars(c, 20, rng))
    for vector in working:
        for block in c.covariances:
            pairs = c.at_means(c.reported(vector))
            vector[block.effects] = rng.normal(size=block.effects.shape) @ block.cholesky(pairs).T
    return model.spec.predictors(model.trials).values(c.reported(working))[name]


@pytest.mark.parametrize(
    "formula",
    [
        "x",
        "0 + cond + x",
        "cond * x",
        "cond / x",
        "0 + cond + cond:x",
        "cue * x",
        "x * y * side",
        "x + I(x^2) + I(x^3)",
        "side * (x + I(x^2))",
        "x + y + I(x * y)",
        "poly(x, 2, raw=True) * y",
        "bs(x, df=4) + scale(y) * cue",
        "x + (x|subject)",
        "side * x + (side * x|subject)",
        "x + I(x^2) + (x + I(x^2) + y|subject)",
    ],
)
def test_shifting_and_rescaling_leave_the_prior_of_the_predictions(formula):
    table = trials()
    moved = table.assign(x=12 * table["x"] + 300, y=table["y"] / 50 - 1, cue=2 * table["cue"] - 1)
    values = [prior_values(model_of(t, a=formula), "a") for t in (table, moved)]
    np.testing.assert_allclose(*values, rtol=1e-5)


def test_effects_drawn_as_reported_have_the_spread_of_their_prior_at_the_mean():
    model = model_of(trials().assign(x=lambda t: t["x"] + 100), v="x + (x|item)")
    c, rng = model.coefficients, np.random.default_rng(1)
    vector, (block,) = prior_scalars(c, 1, rng)[0], c.covariances
    effects = np.concatenate([with_effects(c, vector, rng)[block.effects] for _ in range(500)])
    at_mean = effects @ [1, model.trials["x"].mean()]
    assert at_mean.std() == pytest.approx(c.at_means(vector)[block.sds[0]], rel=0.05)


def test_an_interaction_with_age_is_not_shrunk():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"cue": rng.integers(2, size=600), "age": rng.normal(22, 2, 600)})
    drift = 0.5 + 0.8 * table["cue"] * (table["age"] - 22)
    table = table.join(
        nigdm.simulate(600, v=drift, a=1.5, t=0.3, random_seed=1)[["rt", "response"]]
    )
    rows = [
        quick_fit(model_of(t, v="cue*age", **WIENER)).summary().loc["v_cue:age"]
        for t in (table, table.assign(age=table["age"] - 22))
    ]
    assert rows[0]["mean"] == pytest.approx(rows[1]["mean"], abs=0.02)
    assert rows[0]["mean"] == pytest.approx(0.8, abs=2 * rows[0]["sd"])


def printed_priors(model):
    rows = str(model).split("\nPriors\n")[1].splitlines()
    return dict(re.split(r"\s{2,}", row.strip(), maxsplit=1) for row in rows)


def draws_of(model):
    return prior_scalars(model.coefficients, 5, np.random.default_rng(1))


@pytest.mark.parametrize("remarks", [True, False])
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"a": "0 + cond", "sz": "1", "z": "1", "st": "side"},
        {"v": "cue * x + I(x^2) + (x + side|subject)", "t": "y + (y||item)"},
        {"subject": "subject", "a": "cond:x", "links": {"a": "softplus"}},
        {"a": "x", "v": "x", "priors": {"a_Intercept": "Normal(0, 1)", "v": "Normal(1, 3)"}},
        {"a": "0 + cond", "priors": {"a_cond[b]": "Normal(0, 0.2)", "a": "Gamma(4, 2)"}},
    ],
)
def test_printed_priors_can_be_typed_back(arguments, remarks):
    model = model_of(trials(), **arguments)
    rows = printed_priors(model)
    typed = {key: text if remarks else text.split(")")[0] + ")" for key, text in rows.items()}
    again = model_of(trials(), **arguments | {"priors": typed})
    assert printed_priors(again) == rows
    np.testing.assert_allclose(draws_of(again), draws_of(model), rtol=1e-4, atol=1e-3)


def test_a_remark_that_would_not_hold_is_refused():
    with pytest.raises(nigdm.InputError, match="does not hold for that key"):
        model_of(a="0 + cond", priors={"a_cond": "LogNormal(0.4, 0.6), in own units"})


def test_what_depends_on_a_distant_zero_is_pointed_out():
    table = trials().assign(x=lambda t: t["x"] + 100)
    with pytest.warns(nigdm.Notice, match="uncorrelated where x is 0"):
        nigdm.Model(table, v="x + (x||subject)")
    with pytest.warns(nigdm.Notice, match="v_side_at_means"):
        nigdm.Model(table, v="side * x", priors={"v_side": "Normal(0, 1)"})


@pytest.mark.parametrize(
    ("text", "told"),
    [("0 + C(side, Sum)", True), ("0 + cue + I(1 - cue)", True), ("0 + side", False)],
)
def test_a_formula_with_no_baseline_says_where_its_priors_stand(text, told):
    notices = model_of(trials(), t=text).notices
    assert any("pull t towards 1" in notice for notice in notices) == told
