import io

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from results.fitting import WIENER, experiment, fitted, of_task, quietly

import nigdm_pymc as nigdm
from nigdm_pymc.report.curve_plots import plot_choices, plot_delta, plot_quantiles
from nigdm_pymc.report.estimate_plots import plot_parameters, plot_priors
from nigdm_pymc.report.predictions import plot_distributions
from nigdm_pymc.report.style import plain

PREDICTIVE = (plot_distributions, plot_quantiles, plot_choices, plot_delta)


def drawn_text(figure):
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    return svg.getvalue()


@pytest.fixture(scope="module")
def odd_labels():
    trials = experiment(400, levels=("$x^$", "_b"))
    trials["response"] = trials["response"].map({1: "_yes", -1: "$1 or $2"})
    return fitted(quietly(nigdm.read_trials, trials, upper="_yes"))


@pytest.mark.parametrize("plot", [*PREDICTIVE, plot_parameters])
def test_labels_stay_text_and_nothing_global_changes(odd_labels, plot):
    settings, figures = dict(mpl.rcParams), plt.get_fignums()
    text = drawn_text(plot(odd_labels))
    assert "$x^$" in text
    if plot in (plot_distributions, plot_quantiles):
        assert ">_yes<" in text
        assert ">$1 or $2<" in text
    assert (dict(mpl.rcParams), plt.get_fignums()) == (settings, figures)


@given(st.text(r"$\^_{ab", max_size=60))
def test_no_label_is_read_as_mathematics(text):
    assert not mpl.cbook.is_math_text(plain(text))


def test_a_notebook_gets_a_picture(odd_labels):
    assert plot_priors(odd_labels, "a")._repr_png_().startswith(b"\x89PNG")


def test_mirrored_densities_hold_each_response_s_share():
    fit = of_task("stimulus")
    trials = fit.model.trials
    accuracy = ((trials["response"] == 1) == (trials["side"] == "right")).mean()
    (axes,) = plot_distributions(fit, by=[], draws=40).axes
    areas = [np.diff(line.get_xdata()) @ line.get_ydata()[:-1] for line in axes.lines[:2]]
    assert areas == pytest.approx([accuracy, accuracy - 1], abs=0.011)  # the slowest 1% is cut
    assert [text.get_text() for text in axes.texts] == ["correct", "error"]


def test_pooled_points_are_the_observed_quantiles():
    fit = of_task("subjects")
    upper = fit.model.trials.query("response == 1").groupby("condition")["rt"]
    easy, hard = upper.quantile([0.1, 0.3, 0.5, 0.7, 0.9]).unstack().to_numpy()
    points = plot_delta(fit, draws=40, pooled=True).axes[0].lines[-1]
    np.testing.assert_allclose(points.get_data(), [(easy + hard) / 2, hard - easy], atol=1e-6)
    lines = plot_quantiles(fit, draws=40, pooled=True).axes[0].lines
    x, y = next(line for line in lines if line.get_marker() == "o").get_data()
    np.testing.assert_allclose(x[::5], upper.size()[::-1] / 300, atol=1e-6)
    np.testing.assert_allclose(y, [*hard, *easy], atol=1e-6)


def test_parameters_are_those_of_the_table():
    fit = of_task("subjects")
    subjects, typical = plot_parameters(fit).axes[0].lines
    each = fit.parameters(["condition", "subject"]).query("parameter == 'v'")["mean"]
    np.testing.assert_allclose(
        typical.get_xdata(), fit.parameters().query("parameter == 'v'")["mean"]
    )
    np.testing.assert_allclose(subjects.get_xdata(), each, atol=0.03)
    labels = plot_parameters(fit, by="subject").axes[0].get_yticklabels()
    assert [text.get_text() for text in labels] == ["0", "1", "2"]


def test_a_continuous_predictor_is_drawn_at_the_values_that_its_refusal_advises():
    trials = experiment(300, subjects=3).assign(theta=np.linspace(-2, 2, 300) ** 3)
    fit = fitted(trials, v="theta", subject="subject")
    with pytest.raises(nigdm.InputError, match="at="):
        plot_parameters(fit, by="theta")
    axes = plot_parameters(fit, by="theta", at={"theta": [-1, 1.5]}).axes[0]
    expected = fit.parameters(at={"theta": [-1, 1.5]}).query("parameter == 'v'")["mean"]
    np.testing.assert_allclose(axes.lines[1].get_xdata(), expected)
    assert len(axes.lines[0].get_xdata()) == 6
    assert [text.get_text() for text in axes.get_yticklabels()] == ["-1", "1.5"]


def test_the_prior_curve_is_the_prior():
    fit = fitted(experiment(100), v="1", priors={"v": "Normal(1, 0.5)"})
    x, y = plot_priors(fit, ["v"]).axes[0].lines[0].get_data()
    np.testing.assert_allclose(y, np.exp(-2 * (x - 1) ** 2), atol=0.07)


@pytest.mark.parametrize("plot", PREDICTIVE)
def test_a_design_shows_its_prior_predictions_alone(plot):
    model = nigdm.Model(experiment(100)[["condition"]], v="condition", **WIENER)
    (legend,) = plot(model, draws=40).legends
    assert [text.get_text() for text in legend.texts] == ["predicted by the priors (95%)"]


def test_what_cannot_be_drawn_is_named():
    fit, many = of_task("no_go"), nigdm.Model(experiment(400, subjects=100))
    for call, message in [
        (lambda: plot_choices(fit, draws=40), "Only one response has a time"),
        (lambda: plot_delta(fit, by=[], draws=40), "two conditions"),
        (
            lambda: plot_distributions(many, by="subject"),
            "combinations of subject would make 100 panels",
        ),
        (lambda: plot_parameters(fit, by="side"), "No parameter depends on side"),
        (lambda: plot_parameters(many), "not a Model"),
        (lambda: plot_priors(fit, "sv"), "no coefficient 'sv'"),
    ]:
        with pytest.raises(nigdm.InputError, match=message):
            call()


@pytest.mark.parametrize("plot", [plot_distributions, plot_delta])
def test_the_headings_of_twelve_long_conditions_stay_apart(plot):
    trials = experiment(1200, levels=[f"a rather long condition, number {k}" for k in range(12)])
    figure = plot(nigdm.Model(trials, v="condition", **WIENER), draws=40)
    figure.draw_without_rendering()
    boxes = [axes._left_title.get_window_extent() for axes in figure.axes]
    assert len({axes.get_title("left") for axes in figure.axes}) == len(boxes) >= 11
    assert all(box.count_overlaps(boxes) == 1 and box.x1 <= figure.bbox.x1 for box in boxes)
