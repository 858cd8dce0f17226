"""One expression means the same in a linear formula, a nonlinear one, a hypothesis and a query."""

import ast
import math
import statistics

import numpy as np
import pandas as pd
import pytest
from designs import WIENER, experiment, model_of, quiet
from hypothesis import example, given, settings
from hypothesis import strategies as st

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.arithmetic import FUNCTIONS
from nigdm_pymc.formulas.design_matrix import DesignMatrix
from nigdm_pymc.formulas.formula import parse_formula
from nigdm_pymc.formulas.nonlinear import parse_expression
from nigdm_pymc.formulas.split_by import split_column
from nigdm_pymc.formulas.syntax import parse, written
from nigdm_pymc.formulas.tokens import tokens_of
from nigdm_pymc.results.hypotheses import parse_hypotheses
from nigdm_pymc.trials.query import select

# The columns are named as two rows of this model's summary, so one text serves everywhere.
SPEC = model_of(**WIENER).spec
TABLE = pd.DataFrame(np.random.default_rng(0).normal(0, 1.5, (40, 2)), columns=["v", "a"])
TABLE.iloc[:6] = [[0, 1], [1, 1], [2, -1], [-1, 0], [0, 0], [2, 3]]

BY_HAND = {
    "abs": abs,
    "sign": lambda x: (x > 0) - (x < 0),
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "tanh": math.tanh,
    "expit": lambda x: (1 + math.tanh(x / 2)) / 2,
    "Phi": statistics.NormalDist().cdf,
    "minimum": min,
    "maximum": max,
    "where": lambda test, yes, no: yes if test else no,
    "I": lambda x: x,
}
NUMBERS = ["abs({})", "sign({})", "tanh({})", "exp(tanh({}))", "I({})", "-{}", "({})"]
NUMBERS += ["Phi(tanh({}))"]
NUMBERS += ["expit(tanh({}))", "log(1 + abs({}))", "log(1 + abs({}), 10)", "sqrt(abs({}))"]
NUMBERS += ["-tanh({}) ** 2", "2 ** -tanh({})", "{} + {}", "{} - {}", "{} * {}"]
NUMBERS += ["{} / (2 + tanh({}))", "a % 0.7 * {}", "minimum({}, {})", "maximum({}, {})"]
TESTS = ["v > a", "v <= 0", "-1 < a <= 1", "v == a", "v != 1", "v in [0, 2]", "a not in (1, -1)"]
JOINS = ["not {}", "{} and {}", "{} or {}", "({})"]


def formatted(forms, *parts):
    return st.builds(str.format, st.sampled_from(forms), *parts)


def larger(parts):
    chosen = formatted(["where({}, {}, {})", "({}) * {}"], CONDITIONS, parts, parts)
    return formatted(NUMBERS, parts, parts) | chosen


CONDITIONS = st.recursive(st.sampled_from(TESTS), lambda x: formatted(JOINS, x, x), max_leaves=4)
TEXTS = st.recursive(st.sampled_from(["v", "a", "2", "0.7"]), larger, max_leaves=6)


def by_python(text):
    """Python's own parser and arithmetic, a row at a time."""
    return np.array([eval(text, BY_HAND | row) for row in TABLE.to_dict("records")], float)


def in_linear_formula(text, table=TABLE):
    formula = parse_formula("z", f"0 + I(0 + ({text}))", table)
    return DesignMatrix("z", formula, formula.fixed_effects, table)._every_column(table)[:, 0]


def in_nonlinear_formula(text, table=TABLE):
    expression = parse_expression("z", text, table, {}, ())
    return expression.value({}, expression.inputs(table))


def in_hypothesis(text):
    (hypothesis,) = parse_hypotheses(f"({text}) > 0", SPEC)
    names = [SPEC.coefficients.labels[k] for k in hypothesis.indices]
    return hypothesis.values(TABLE[names].to_numpy())


def in_by(text, table=TABLE):
    return split_column(table, text, ()).to_numpy(float, na_value=np.nan)


def in_query(text, table=TABLE):
    return select(table, text)


def test_the_reference_has_every_function():
    assert BY_HAND.keys() == FUNCTIONS.keys()
    assert all(f"{name}(" in " ".join([*NUMBERS, "where("]) for name in FUNCTIONS)


@settings(max_examples=200)
@given(TEXTS)
@example("2 ** 3 ** 0.5 - a - v / 2 / 4")
def test_every_place_computes_what_python_does(inner):
    text = f"{inner} + v / 8"
    expected = by_python(text)
    for place in (in_linear_formula, in_nonlinear_formula, in_hypothesis, in_by):
        np.testing.assert_allclose(place(text), expected, rtol=1e-9, atol=1e-9)
    assert in_query(f"abs({text} - expected) < 1e-8", TABLE.assign(expected=expected)).all()


@given(CONDITIONS, st.sampled_from([("and", "or", "not "), ("&", "|", "~"), ("&&", "||", "!")]))
def test_conditions_hold_where_python_s_do_in_each_spelling(text, signs):
    expected = by_python(text)
    spelt = text.replace("and", signs[0]).replace("or", signs[1]).replace("not in", "NOT IN")
    spelt = f"({spelt.replace('not ', signs[2])})"  # a ~ that comes first is a formula's own
    for place in (in_linear_formula, in_nonlinear_formula, in_hypothesis, in_by, in_query):
        np.testing.assert_array_equal(place(spelt), expected)


@given(TEXTS)
def test_a_tree_is_written_so_that_it_reads_the_same(text):
    tree = parse([*tokens_of(text)])
    assert parse([*tokens_of(written(tree))]) == tree


@given(st.recursive(st.sampled_from(["v", "2"]), lambda x: formatted(NUMBERS, x, x), max_leaves=6))
def test_arithmetic_is_written_as_python_writes_it_which_saved_fits_rely_on(text):
    assert written(parse([*tokens_of(text)])) == ast.unparse(ast.parse(text))


WORDS = [*"()[],+-*/%^<>=&|!~'`", "v", "a", "1", "'p'", "c", " in ", " not ", " and ", " None "]
WORDS += ["where(", "log(", "scale(", "bs(", "C(", "I(", "df=", " ", "True"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS), max_size=8))
def test_any_text_is_computed_or_refused(words):
    table = TABLE.assign(c=np.resize(["p", "q"], len(TABLE)))
    places = [in_linear_formula, in_nonlinear_formula, in_query]
    for place in [*places, lambda text, table: split_column(table, text, ())]:
        try:
            with quiet():
                found = place("".join(words), table)
        except nigdm.InputError:
            continue
        assert np.size(found) in (1, len(table))


@pytest.mark.parametrize("place", [in_nonlinear_formula, in_hypothesis, in_by, in_query])
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("bs(v, df=4) > 0", "several columns"),
        ("scale(v) > 0", "mean and SD from all"),
        ("C(v) > 0", "makes a factor"),
    ],
)
def test_what_only_a_linear_formula_has_is_refused_with_the_reason(place, text, reason):
    with pytest.raises(nigdm.InputError, match=f"{reason}.*belongs in a linear formula"):
        place(text)


@pytest.mark.parametrize("place", [in_linear_formula, in_nonlinear_formula, in_hypothesis, in_by])
def test_a_short_text_that_stands_for_a_huge_tree_is_refused(place):
    with pytest.raises(nigdm.InputError, match="operations and names, and the limit is"):
        place("where(" * 35 + "v" + ", 1, a)" * 35)


LABELS = pd.DataFrame(
    {
        "word": ["red", "Green", "blue", "xxxx"],
        "ink": pd.Categorical(["red", "green", "red", "blue"], ["red", "green", "blue", "pink"]),
        "key": pd.Categorical(["1", "2", "2", "3"]),
        "target": [1.0, 1.0, 2.0, 4.0],
        "flag": [True, False, True, False],
        "letter": ["a", "A", "a", "b"],
        "cue": ["a", "a", "A", "b"],
    }
)
WITH_COLUMNS = [in_linear_formula, in_nonlinear_formula, in_by, in_query]


@pytest.mark.parametrize("place", WITH_COLUMNS)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("word == ink", [1, 1, 0, 0]),
        ("ink != word", [0, 0, 1, 1]),
        ("key == target", [1, 0, 1, 0]),
        ("'green' == word", [0, 1, 0, 0]),
        ("key == 2", [0, 1, 1, 0]),
        ("target == '2'", [0, 0, 1, 0]),
        ("word in ['red', 'blue'] and not ink == word", [0, 0, 1, 0]),
        ("word in [ink, 'xxxx']", [1, 1, 0, 1]),
        ("flag or letter == 'A'", [1, 1, 1, 0]),
        ("flag == TRUE", [1, 0, 1, 0]),
        ("where(key == 1, target, -target) > 0", [1, 0, 0, 0]),
    ],
)
def test_labels_are_compared_alike_everywhere(place, text, expected):
    np.testing.assert_array_equal(place(text, LABELS), expected)


@pytest.mark.parametrize("place", WITH_COLUMNS[:3])
def test_labels_that_a_column_keeps_apart_by_case_stay_apart(place):
    np.testing.assert_array_equal(place("letter == cue", LABELS), [1, 0, 0, 1])


@pytest.mark.parametrize("place", WITH_COLUMNS[:3])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("word == 'bleu'", "word has no level 'bleu'. Did you mean 'blue'"),
        ("ink == 'pink'", "ink has no level 'pink'"),
        ("word == key", "word and key share no label"),
        ("word == red", "needs quotation marks, as in word == 'red'"),
        ("word > ink", "holds categories"),
        ("target > 'red'", "can only be compared with a column"),
        ("flag and target", "uses target as true or false"),
    ],
)
def test_a_comparison_that_cannot_be_meant_is_refused(place, text, message):
    with pytest.raises(nigdm.InputError, match=message):
        place(text, LABELS)


@pytest.mark.parametrize("text", ["word != ink", "word != 'red'"])
def test_a_missing_label_is_never_silently_false(text):
    table = LABELS.assign(word=LABELS["word"].mask(LABELS.index == 2))
    for place in (in_linear_formula, in_nonlinear_formula):
        with pytest.raises(nigdm.InputError, match="word has no value in row 2"):
            place(text, table)
    assert np.isnan(in_by(text, table)).tolist() == [False, False, True, False]
    assert in_by("word == None", table).tolist() == [0, 0, 1, 0]


def test_a_model_says_that_it_leaves_out_a_trial_with_a_missing_label():
    trials = experiment().query("subject == 1").assign(other=lambda t: t["side"].to_numpy()[::-1])
    trials.loc[3, "other"] = None
    trials.loc[:30, "side"] = "left"
    with pytest.warns(nigdm.Notice, match="other"):
        model = nigdm.Model(trials, v="I(side == other)")
    assert len(model.trials) == len(trials) - 1


def test_new_calls_keep_the_brackets_that_their_names_need():
    formula = "abs(x-5) + I(x>5&(cond=='a'|side!=\"left\")) + I(item in (1,2))"
    assert model_of(v=formula).coefficients.regressions["v"].fixed_effects.names == [
        "Intercept",
        "abs(x - 5)",
        "I(x > 5 and (cond == 'a' or side != 'left'))",
        "I(item in [1, 2])",
    ]
