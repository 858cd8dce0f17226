"""`by=` takes an expression, which splits as a column that holds its values would."""

import functools

import numpy as np
import pandas as pd
import pytest
from designs import SHALLOW, WIENER, experiment, model_of, quick_fit

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.split_by import split_column

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


@functools.cache
def fitted():
    trials = experiment().assign(late=lambda t: t["item"] > 2, distance=lambda t: abs(t["x"] - 5))
    trials["item > 4"] = trials["cond"]
    trials["gappy"] = trials["x"].mask(trials.index < 10)
    given = {"v": "cond * side + I(x > 5)", "a": "group + item + (1|subject)"}
    return quick_fit(model_of(trials, **given, **WIENER), **SHALLOW)


def checked(by):
    return nigdm.check_predictions(fitted(), by=by, draws=40)


@pytest.mark.parametrize(
    ("text", "column"), [("item > 2", "late"), ("abs(x - 5)", "distance"), ("`COND`", "cond")]
)
def test_a_check_is_that_of_the_column(text, column):
    found = checked([text, "side"]).rename(columns={text: column})
    pd.testing.assert_frame_equal(found, checked([column, "side"]))


def test_a_column_of_that_very_name_wins():
    assert {*checked("item > 4")["item > 4"]} == {"a", "b", "c"}


def test_trials_without_an_answer_have_a_cell_of_their_own():
    table = checked("gappy > 5")
    assert table["gappy > 5"].unique().tolist() == [False, True, "missing"]
    assert table["n"].iloc[-1] == 10


@pytest.mark.parametrize(
    "plot",
    [
        functools.partial(nigdm.plot_distributions, draws=40),
        functools.partial(nigdm.plot_quantiles, draws=40),
        functools.partial(nigdm.plot_delta, draws=40),
        functools.partial(nigdm.plot_conditional_accuracy, draws=40),
        functools.partial(nigdm.plot_choices, x="x", draws=40),
    ],
)
def test_a_plot_draws_what_it_would_for_the_column(plot):
    found, expected = (plot(fitted(), by=by) for by in ("item > 2", "late"))
    assert len(found.axes) == len(expected.axes)
    for one, other in zip(found.axes, expected.axes, strict=True):
        for line, same in zip(one.lines, other.lines, strict=True):
            np.testing.assert_array_equal(line.get_xydata(), same.get_xydata())


def means(table, parameter):
    return table.loc[table["parameter"] == parameter, "mean"].to_numpy()


def test_results_average_the_levels_that_give_each_value():
    fit = fitted()
    a, b, c = means(fit.parameters(by="cond"), "v")
    assert means(fit.parameters(by="cond == 'b'"), "v") == pytest.approx([(a + c) / 2, b])
    each = means(fit.parameters(by="item"), "a")
    assert means(fit.parameters(by="item > 3"), "a") == pytest.approx(
        [each[:4].mean(), each[4:].mean()]
    )
    assert means(fit.parameters(by=["item > 3", "item"]), "a") == pytest.approx(each)


def test_a_contrast_takes_expressions():
    fit = fitted()
    draws = fit.draws().mean()
    assert fit.contrast("v", "x > 5")["mean"].item() == pytest.approx(draws["v_I(x > 5)"])
    reverse = fit.contrast("v", ("x > 5", False, True))
    assert reverse["mean"].item() == pytest.approx(-draws["v_I(x > 5)"])
    expected = draws["v_cond:side[b, right]"] - draws["v_cond:side[c, right]"] / 2
    assert fit.contrast("v", "cond == 'b'", across="side")["mean"].item() == pytest.approx(expected)
    with pytest.raises(nigdm.InputError, match=r"0 by assumption.*I\(x > 5\)\*side"):
        fit.contrast("v", "x > 5", across="side")


def test_subjects_are_split_only_by_what_varies_within_them():
    table = fitted().subjects(by=["group == 'patient'", "cond == 'b'"])
    assert [x for x in table if x.startswith(("v", "a"))] == [
        "v[(cond == 'b')=False]",
        "v[(cond == 'b')=True]",
        "a",
    ]


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("rt > 0.5", "split by rt, which is what the model predicts"),
        ("where(response == 1, x, 0)", "split by response, which is what the model predicts"),
        ("cnd", "no by column 'cnd'. Did you mean 'cond'"),
        ("cnd == 'a'", "no by column 'cnd'. Did you mean 'cond'"),
        ("cond == 'd'", "cond has no level 'd'"),
        ("cond = 'a'", "Compare with =="),
        ("2 > 1", "uses no column"),
        ([1], "by must be"),
    ],
)
def test_a_bad_split_of_a_check_is_refused(by, message):
    with pytest.raises(nigdm.InputError, match=message):
        checked(by)


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("rt > 0.5", "No parameter depends on rt"),
        ("subject > 2", "only random effects"),
        ("abs(x)", "is continuous"),
    ],
)
def test_a_bad_split_of_results_is_refused(by, message):
    with pytest.raises(nigdm.InputError, match=message):
        fitted().parameters(by=by)


def test_optimize_fits_each_value_apart():
    model = model_of(experiment().assign(late=lambda t: t["item"] > 2), **WIENER)
    found = model.optimize(by="item > 2", random_seed=1).estimates
    expected = model.optimize(by="late", random_seed=1).estimates
    pd.testing.assert_frame_equal(found.rename(columns={"item > 2": "late"}), expected)
    with pytest.raises(nigdm.InputError, match="what the model predicts"):
        model.optimize(by="rt > 1")


def test_the_plot_of_parameters_splits_those_that_an_expression_bears_on():
    figure = nigdm.plot_parameters(fitted(), by="cond == 'b'")
    ticks = [[text.get_text() for text in axes.get_yticklabels()] for axes in figure.axes]
    assert sum(any("True" in text for text in own) for own in ticks) == 1


def test_one_call_gives_the_column_that_an_entry_stands_for():
    trials = experiment()
    expected = (trials["item"] % 2 == 0).rename("item % 2 == 0")
    pd.testing.assert_series_equal(split_column(trials, " item % 2 == 0", ["rt"]), expected)
    pd.testing.assert_series_equal(split_column(trials, "COND", ["rt"]), trials["cond"])
