"""The notice of a null that lacks a slope as well as its effect."""

import numpy as np
import pandas as pd
import pytest
from results.fitting import WIENER, experiment, fitted, quietly

import nigdm_pymc as nigdm
from nigdm_pymc.results.nulls import note_wrong_nulls
from nigdm_pymc.results.same_trials import orders_of_same_trials
from nigdm_pymc.support.errors import collecting_notices

TRIALS = (
    experiment(240, subjects=6)
    .rename(columns={"subject": "id", "condition": "cue"})
    .assign(x=np.random.default_rng(1).normal(size=240), group=lambda t: t["id"] % 2 == 0)
)


def told(**models):
    specs = {name: model.spec for name, model in models.items()}
    with collecting_notices(show=False) as notices:
        note_wrong_nulls(specs, orders_of_same_trials(specs, ""))
    return " ".join(map(str, notices))


def model(v, trials=TRIALS, **options):
    return quietly(nigdm.Model, trials, v=v, **WIENER, st=0, **options)


@pytest.mark.parametrize(
    ("full", "null", "right"),
    [
        ("cue + (cue|id)", "1 + (1|id)", "1 + (cue|id)"),
        ("cue + (cue|id)", "1", "1 + (cue|id)"),
        ("0 + cue + (0 + cue|id)", "(1|id)", "1 + (0 + cue|id)"),
        ("C(cue, Sum) + (cue||id)", "1 + (1|id)", "1 + (cue||id)"),
        ("cue + (1|id) + (1|id:cue)", "1 + (1|id)", "1 + (1|id) + (1|id:cue)"),
        ("0 + cue:group + (cue|id)", "group + (1|id)", "group + (cue|id)"),
        (
            "cue * side + (cue * side|id)",
            "cue + side + (cue + side|id)",
            "cue + side + (cue * side|id)",
        ),
        ("x + I(x**2) + (x + I(x**2)|id)", "scale(x) + (x|id)", "scale(x) + (x + I(x ** 2)|id)"),
    ],
)
def test_the_right_null_is_named_and_gets_no_notice(full, null, right):
    text = told(null=model(null, TRIALS[::-1]), full=model(full))
    assert text.startswith("'null' lacks both")
    assert f'the null is v="{right}".' in text
    assert not told(full=model(full), null=model(right))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("cue + (1|id)", "1 + (1|id)"),
        ("cue + (cue|id)", "cue + (1|id)"),
        ("cue + (cue|id)", "0 + cue + (0 + cue|id)"),
        ("cue * group + (cue|id)", "cue + group + (cue|id)"),
        ("cue + side + (cue|id)", "cue + (1|id)"),
        ("x + (x|id)", "1 + (scale(x)|id)"),
        ("cue + (cue|id)", "1 + (1|id) + (1|id:cue)"),
        ("1 + (1|id)", "1"),
    ],
)
def test_fits_that_differ_in_one_of_the_two_get_none(one, other):
    assert not told(one=model(one), other=model(other, TRIALS[::-1]))


def test_a_defined_parameter_and_a_race_are_covered():
    full, null = (
        model("k * x", define={"k": k}, priors={"k": "Normal(0, 1)"})
        for k in ("cue + (cue|id)", "1 + (1|id)")
    )
    assert 'define={"k": "1 + (cue|id)"}' in told(full=full, null=null)
    table = pd.DataFrame(TRIALS).assign(response=np.where(TRIALS["response"] > 0, "left", "right"))
    trials = quietly(nigdm.read_trials, table, choices=["left", "right"])
    full, null = (
        quietly(nigdm.RaceModel, trials, stimulus="side", v=v, st=0)
        for v in ("match + cue + (match + cue|id)", "match + (match|id)")
    )
    assert 'v="match + (match + cue|id)"' in told(full=full, null=null)


@pytest.mark.parametrize("method", ["loo", "evidence"])
def test_compare_gives_the_notice(method):
    fits = {v: fitted(TRIALS, v=v, st=0) for v in ("cue + (cue|id)", "1 + (1|id)")}
    with pytest.warns((nigdm.Notice, nigdm.ConvergenceWarning)) as caught:
        nigdm.compare(fits, method=method)
    assert any("the effect of cue on v and its slope by id" in str(x.message) for x in caught)
