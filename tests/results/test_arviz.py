"""ArviZ's own checks and plots take a fit's `idata` as it is."""

import arviz as az
import matplotlib.pyplot as plt
import pytest
from results.fitting import of_task

import nigdm_pymc as nigdm


def with_groups(task):
    fit = of_task(task)
    fit = nigdm.Fit(fit.model, fit.idata.copy())
    fit.add_log_likelihood()
    fit.add_predictions(300, random_seed=1)
    return fit.idata


@pytest.fixture(scope="module")
def idata():
    yield with_groups("subjects")
    plt.close("all")


def test_leave_one_out_probabilities_of_the_right_model_are_uniform(idata):
    levels = az.loo_pit(idata, var_names="rt")["rt"].quantile([0.1, 0.5, 0.9])
    assert levels.to_numpy() == pytest.approx([0.1, 0.5, 0.9], abs=0.06)


def test_loo_counts_omissions_as_trials():
    assert az.loo(with_groups("deadline")).n_data_points == 600


@pytest.mark.parametrize(
    ("plot", "names"),
    [
        (az.plot_ppc_dist, ["rt"]),
        (az.plot_ppc_tstat, ["rt"]),
        (az.plot_trace_dist, ["v_condition"]),
        (az.plot_rank, ["v_Intercept"]),
        (az.plot_pair, ["v_Intercept", "a_Intercept"]),
    ],
)
def test_plots_draw_something(idata, plot, names):
    figure = plot(idata, var_names=names, backend="matplotlib").viz["figure"].item()
    assert any(axes.has_data() for axes in figure.axes)
