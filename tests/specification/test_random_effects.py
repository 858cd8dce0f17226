"""What `subject=` adds to the formulas."""

import warnings

import numpy as np
import pytest
from designs import crossed, experiment, model_of, quiet
from hypothesis import given, settings
from hypothesis import strategies as st

import nigdm_pymc as nigdm
from nigdm_pymc.specification.random_effects import without_subjects

BY_SUBJECT = {"subject": "subject"}


def formula(name, **given):
    return model_of(**BY_SUBJECT, **given).spec.given(name)


@pytest.mark.parametrize(
    ("name", "written", "added"),
    [
        ("v", "1", "(1|subject)"),
        ("v", "cond", "(cond|subject)"),
        ("v", "0 + cond", "(cond|subject)"),
        ("v", "group", "(1|subject)"),
        ("v", "side * group", "(side|subject)"),
        ("v", "side:group", "(side|subject)"),
        ("v", "side * x", "(side + x + side:x|subject)"),
        ("v", "I(x^2)", "(I(x ** 2)|subject)"),
        ("v", "C(item)", "(C(item)|subject)"),
        ("v", "side + (1|item)", "(side|subject)"),
        ("z", "1", "(1|subject)"),
        ("z", "group", "(1|subject)"),
        ("collapse", "1", "(1|subject)"),
        ("sv", "group", "(1|subject)"),
        ("st", "side", "(side|subject)"),
        ("lapse", "side", "(side|subject)"),
        ("omission", "group", "(1|subject)"),
        ("sv", "0 + x", "(0 + x|subject)"),
    ],
)
def test_it_adds_what_the_design_calls_for(name, written, added):
    assert formula(name, **{name: written}) == f"{written} + {added}"
    assert without_subjects(f"{written} + {added}", "subject") == written


@pytest.mark.parametrize("text", ["cond + (1|subject)", "x + (0 + x|subject)", "(1|p|subject)"])
def test_a_formula_with_its_own_term_is_left_as_written(text):
    assert formula("v", v=text) == text


def test_other_parameters_are_shared_without_a_predictor():
    assert {"sv", "sn", "st", "lapse"} <= {*model_of(**BY_SUBJECT).coefficients.labels}


def test_an_empty_term_shares_a_parameter():
    assert formula("z", z="side + (0|subject)") == "side"
    assert "z" in model_of(**BY_SUBJECT, z="1 + (0|subject)").coefficients.labels


def test_the_default_gives_no_notice_and_a_missing_slope_does():
    trials = experiment().sample(frac=1, random_state=0)
    with warnings.catch_warnings(action="error"):
        nigdm.Model(trials, **BY_SUBJECT, v="cond * x", z="group")
    with pytest.warns(nigdm.Notice, match="every subject has the same effect of cond on v"):
        nigdm.Model(trials, **BY_SUBJECT, v="cond + (1|subject)")


def test_a_column_of_subjects_that_is_not_named_gets_a_notice():
    with pytest.warns(nigdm.Notice, match="'subject' has 4 values.*give subject='subject'"):
        nigdm.Model(experiment())
    with warnings.catch_warnings(action="error"):
        nigdm.Model(experiment(), v="(1|subject)")
        nigdm.Model(experiment().query("subject == 1"))
        nigdm.Model(experiment().assign(subject=np.arange(240)))


def test_many_slopes_are_uncorrelated_and_do_not_depend_on_the_baseline():
    design = crossed(3, subject=range(5), **{name: ["p", "q"] for name in "ABCD"})
    covariances = []
    for levels in (["p", "q"], ["q", "p"]):
        table = design.astype({"A": "category"})
        table["A"] = table["A"].cat.reorder_categories(levels)
        model = model_of(table, **BY_SUBJECT, v="A*B*C*D")
        (group,) = model.coefficients.regressions["v"].random_terms
        assert not group.correlated
        matrix = group.design.matrix(table)
        assert matrix.shape[1] == 16
        covariances.append(matrix @ matrix.T)
    np.testing.assert_array_equal(*covariances)


def test_a_design_with_an_empty_cell_keeps_its_other_slopes():
    trials = experiment().query("not (cond == 'c' and side == 'right')")
    regression = model_of(trials, **BY_SUBJECT, v="cond * side").coefficients.regressions["v"]
    assert regression.random_terms[0].design.names == regression.fixed_effects.names
    assert len(regression.fixed_effects.names) == 5


def test_more_slopes_than_the_trials_can_carry_are_left_out_with_a_notice():
    design = crossed(1, subject=range(3), word=[f"w{k}" for k in range(150)], side=["l", "r"])
    with pytest.warns(nigdm.Notice, match="cannot give each subject its own effect of word on v"):
        model = nigdm.Model(design, **BY_SUBJECT, v="side + word", lapse=0)
    assert model.spec.given("v") == "side + word + (side|subject)"


TERMS = ["cond", "side", "x", "group", "C(item)", "poly(x, 2)", "I(x > 5)", "I(x * age)", "age"]
TERMS += ["share", "rest", "`odd name`", "bs(x, df=4)", "C(cond, Treatment('b'))", "scale(x)"]


@settings(max_examples=40)
@given(
    terms=st.lists(st.sampled_from(TERMS), min_size=1, max_size=3, unique=True),
    sign=st.sampled_from([" + ", " * ", ":"]),
    start=st.sampled_from(["", "0 + "]),
    name=st.sampled_from(["v", "a", "sv"]),
)
def test_no_design_is_refused_for_the_slopes(terms, sign, start, name):
    trials = experiment().assign(age=lambda x: 20 + x["subject"], share=lambda x: x["x"] / 20)
    trials = trials.assign(rest=1 - trials["share"], **{"odd name": trials["x"] ** 2})
    text = start + sign.join(terms)
    try:
        plain = model_of(trials, **BY_SUBJECT, **{name: f"{text} + (1|subject)"})
    except nigdm.InputError:
        return
    model = model_of(trials, **BY_SUBJECT, **{name: text})
    own, other = (x.coefficients.regressions[name] for x in (model, plain))
    assert own.fixed_effects.names == other.fixed_effects.names


def test_defined_parameters_get_their_slopes_too():
    given = {"v": "k * x", "priors": {"k": "Normal(0, 1)"}}
    assert formula("k", **given, define={"k": "side"}) == "side + (side|subject)"
    priors = {"k_x": "Normal(0, 1)"}
    assert (
        formula("k", v="k + 1", define={"k": "0 + x"}, priors=priors) == "0 + x + (0 + x|subject)"
    )


def test_a_drift_that_is_computed_still_differs_between_subjects():
    given = {"v": "k * x**g", "priors": {"k": "Normal(0, 1)", "g": "Gamma(4, 4)"}}
    trials = experiment().assign(x=lambda x: x["x"].abs())
    model = model_of(trials, **BY_SUBJECT, **given, define={"k": "1", "g": "1"})
    assert [model.spec.given(name) for name in "kg"] == ["1 + (1|subject)"] * 2
    assert [model.coefficients.regressions[name].link for name in "kg"] == ["identity", "log"]
    chosen = model_of(trials, **BY_SUBJECT, **given, define={"k": "1 + (1|subject)", "g": "1"})
    assert chosen.spec.given("g") == "1"


def test_a_race_gets_slopes_for_match_and_keeps_the_scale_of_an_lba():
    given = {"stimulus": ("side", "right"), **BY_SUBJECT}
    with quiet():
        race = nigdm.RaceModel(experiment(), v="match * group", **given)
        lba = nigdm.RaceModel(experiment(), accumulators="ballistic", sv="0 + I(match)", **given)
    assert race.spec.given("v") == "match * group + (match|subject)"
    assert lba.spec.given("sv") == "0 + I(match) + (0 + I(match)|subject)"


def test_optimize_fits_each_subject_without_the_added_terms():
    model = model_of(experiment().query("subject < 3"), **BY_SUBJECT, v="side", sv=0, sn=0)
    with quiet():
        names = model.optimize(by="subject", random_seed=1).estimates["parameter"].unique()
    assert list(names) == ["v_Intercept", "v_side[right]", "a", "t", "lapse"]


def test_high_and_low_conflict_are_not_taken_for_groups_of_people():
    trials = experiment().sample(frac=1, random_state=0).assign(conf=["HC", "LC"] * 120)
    with warnings.catch_warnings(action="error"):
        nigdm.Model(trials, **BY_SUBJECT, v="conf")


def test_a_value_on_a_bound_is_refused_with_the_way_to_share_it():
    with quiet(), pytest.raises(nigdm.InputError, match=r"collapse='1 \+ \(0\|subject\)'"):
        model_of(**BY_SUBJECT, collapse="1").simulate({"collapse": 0})
