"""Quantile, delta, accuracy and effect plots, against pandas."""

import functools

import numpy as np
import pandas as pd
import pytest
from results.fitting import experiment, fitted, of_task

import nigdm_pymc as nigdm

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")
LEVELS = [0.25, 0.5, 0.95]


@functools.cache
def unequal():
    """Four subjects who differ in speed, and in their numbers of trials."""
    trials = experiment(1600, subjects=4)
    trials["rt"] += 0.2 * trials["subject"]
    return trials[(trials["subject"] > 0) | (trials.index < 300)].reset_index(drop=True)


def each_subject(trials, column="condition"):
    upper = trials.query("response == 1").groupby([column, "subject"])["rt"]
    return upper.quantile(LEVELS).unstack()


def points(figure, index=-1):
    return np.array(figure.axes[0].lines[index].get_data())


def test_a_delta_plot_of_trials_alone_averages_each_subject_s_quantiles():
    easy, hard = each_subject(unequal()).groupby("condition").mean().to_numpy()
    with pytest.warns(nigdm.Notice, match="averages over the subjects in 'subject'"):
        found = points(nigdm.plot_delta(unequal(), by="condition", quantiles=LEVELS))
    np.testing.assert_allclose(found, [(easy + hard) / 2, hard - easy])
    pooled = nigdm.plot_delta(unequal(), by="condition", quantiles=LEVELS, pooled=True)
    assert np.abs(points(pooled) - found).max() > 0.05


def test_a_subject_who_lacks_one_condition_is_left_out_of_both():
    trials = unequal()
    trials = trials.drop(trials.query("subject == 3 and condition == 'hard'").index[3:])
    easy, hard = each_subject(trials.query("subject < 3")).groupby("condition").mean().to_numpy()
    with pytest.warns(nigdm.Notice, match="For 1 subject of 4"):
        figure = nigdm.plot_delta(trials, by="condition", quantiles=LEVELS, subject="subject")
    np.testing.assert_allclose(points(figure)[1], hard - easy)


def test_groups_of_different_people_are_compared_by_their_averages():
    trials = unequal().assign(group=lambda x: x["subject"] > 0)
    first, second = each_subject(trials, "group").groupby("group").mean().to_numpy()
    found = points(nigdm.plot_delta(trials, by="group", quantiles=LEVELS))
    np.testing.assert_allclose(found[1], second - first)


def test_a_fit_s_quantiles_and_shares_are_averaged_in_the_data_and_in_its_predictions():
    fit = fitted(unequal(), subject="subject")
    axes = nigdm.plot_quantiles(fit, quantiles=LEVELS, draws=40).axes[0]
    x, y = next(line for line in axes.lines if line.get_marker() == "o").get_data()
    easy, hard = each_subject(unequal()).groupby("condition").mean().to_numpy()
    shares = (unequal()["response"] == 1).groupby([unequal()[c] for c in ("condition", "subject")])
    np.testing.assert_allclose(x[::3], shares.mean().groupby("condition").mean()[::-1])
    np.testing.assert_allclose(y, [*hard, *easy])
    simulated = fit.predict(draws=40, random_seed=1).groupby("draw").apply(each_subject)
    expected = simulated[LEVELS[0]].groupby("condition").mean()[::-1]
    np.testing.assert_allclose(axes.lines[0].get_ydata(), expected, atol=0.01)


def test_conditional_accuracy_is_each_subject_s_accuracy_from_fast_to_slow():
    trials = experiment(1200, subjects=3, sided=True)
    trials["correct"] = (trials["response"] == 1) == (trials["side"] == "right")
    cells = ["condition", "subject"]
    trials["bin"] = trials.groupby(cells)["rt"].transform(lambda x: pd.qcut(x, 4, labels=False))
    means = (
        trials.groupby([*cells, "bin"])[["rt", "correct"]]
        .mean()
        .groupby(["condition", "bin"])
        .mean()
    )
    figure = nigdm.plot_conditional_accuracy(
        trials, by="condition", bins=4, stimulus=("side", "right")
    )
    for index, level in enumerate(("easy", "hard")):
        np.testing.assert_allclose(points(figure, index), means.loc[level].T)
    with pytest.warns(nigdm.Notice, match="taken to be the correct response"):
        nigdm.plot_conditional_accuracy(trials, subject="subject")


def test_overlaid_fits_keep_their_own_predictions_whatever_the_order_of_their_trials():
    right = of_task("subjects")
    shuffled = right.model.trials.sample(frac=1, random_state=1)
    fits = {"none": fitted(right.model.trials, v="1"), "$x^$": fitted(shuffled), "right": right}
    figure = nigdm.plot_delta(fits, draws=100)
    none, other, own = (points(figure, index)[1, -1] for index in (1, 2, 3))
    assert abs(none) < 0.1 < own == pytest.approx(other, abs=0.08)
    assert [text.get_text() for text in figure.legends[0].texts][1:3] == [
        "none (95%)",
        r"\$x^\$ (95%)",
    ]
    np.testing.assert_allclose(points(figure), points(nigdm.plot_delta(right, draws=40)))
    assert len(nigdm.plot_conditional_accuracy(fits, draws=40).axes) == 3
    assert len(nigdm.plot_quantiles(fits, draws=40).legends[0].texts) == 5


@functools.cache
def with_theta():
    return fitted(
        experiment(400).assign(theta=np.linspace(-2, 3, 400)), a="theta * side * condition"
    )


def test_an_effect_s_curves_and_bands_are_those_of_the_table():
    fit = with_theta()
    figure = nigdm.plot_effect(fit, "a", x="theta", by=["side", "condition"], prob=0.8)
    assert [axes.get_title("left") for axes in figure.axes] == [
        "condition: easy",
        "condition: hard",
    ]
    assert [text.get_text() for text in figure.legends[0].texts] == ["side: left", "side: right"]
    x, y = figure.axes[1].lines[0].get_data()
    table = fit.parameters(at={"theta": x, "side": "left", "condition": "hard"}, prob=0.8)
    table = table.query("parameter == 'a'")
    assert (x[0], x[-1]) == (-2, 3)
    np.testing.assert_allclose(y, table["mean"])
    edges = figure.axes[1].collections[0].get_paths()[0].vertices[:, 1]
    assert [edges.min(), edges.max()] == pytest.approx([table["lower"].min(), table["upper"].max()])


def test_a_categorical_effect_has_a_point_for_each_level():
    axes = nigdm.plot_effect(with_theta(), "v").axes[0]
    expected = with_theta().parameters("condition").query("parameter == 'v'")["mean"]
    np.testing.assert_allclose(axes.lines[0].get_ydata(), expected)
    assert [text.get_text() for text in axes.get_xticklabels()] == ["easy", "hard"]


def test_what_cannot_be_drawn_is_named():
    fit, trials = with_theta(), unequal()
    for call, message in [
        (lambda: nigdm.plot_effect(fit, "a"), "Name one as x="),
        (lambda: nigdm.plot_effect(fit, "v", x="theta"), "v does not depend on theta"),
        (lambda: nigdm.plot_effect(fit, "t"), "Give it a formula"),
        (lambda: nigdm.plot_effect(fit, "A", x="theta"), "Did you mean 'a'"),
        (lambda: nigdm.plot_effect(fit, "a", "side", at={"theta": range(7)}, by=[]), "7 curves"),
        (lambda: nigdm.plot_delta(trials, by="condition", quantiles=[10, 50]), "between 0 and 1"),
        (lambda: nigdm.plot_delta(trials), "two conditions"),
        (lambda: nigdm.plot_delta([fit, fit]), "a dict of fits"),
        (lambda: nigdm.plot_delta({"a": fit, "b": of_task("subjects")}), "different data"),
        (lambda: nigdm.plot_quantiles(trials.assign(id=trials.index % 2)), "any of subject, id"),
        (lambda: nigdm.plot_quantiles(trials[["condition"]]), "nothing to draw"),
    ]:
        with pytest.raises(nigdm.InputError, match=message):
            call()


def test_subjects_with_too_few_trials_are_pooled_with_a_notice():
    trials = experiment(400, subjects=50)
    with pytest.warns(nigdm.Notice, match="pooled and not averaged"):
        found = nigdm.plot_delta(trials, by="condition")
    np.testing.assert_allclose(
        points(found), points(nigdm.plot_delta(trials, by="condition", pooled=True))
    )
