import tracemalloc

import numpy as np
import pandas as pd
import pytest
from results.fitting import TASKS, WIENER, experiment, fitted, of_task, quietly, slow_errors

import nigdm_pymc as nigdm
from nigdm_pymc.results.predictive import check_predictions

KEYS = ["condition", "statistic", "response"]


def test_slow_errors_are_flagged_without_sv_and_not_with_it():
    wrong = check_predictions(slow_errors(0)).set_index(KEYS)
    lag = wrong.loc["easy", "median difference", "lower − upper"]
    assert lag["misfit"]
    assert lag["observed"] > lag["upper"]
    assert not check_predictions(slow_errors("1"))["misfit"].any()


def test_rows_agree_with_the_trials_and_with_predict():
    fit = slow_errors("1")
    table = check_predictions(fit).set_index(KEYS).loc["hard"]
    seen, drawn = (
        x.query("condition == 'hard'") for x in (fit.model.trials, fit.predict(random_seed=5))
    )
    share, slow = table.loc["share", "upper"], table.loc["rt 90%", "lower"]
    assert share["n"] == len(seen)
    assert share["observed"] == pytest.approx((seen["response"] == 1).mean())
    assert slow["observed"] == pytest.approx(seen.query("response == -1")["rt"].quantile(0.9))
    each = drawn.query("response == -1").groupby("draw")["rt"].quantile(0.9)
    ends = slow[["lower", "predicted", "upper"]].to_numpy(float)
    np.testing.assert_allclose(ends, each.quantile([0.025, 0.5, 0.975]), atol=each.std() * 0.7)


@pytest.mark.parametrize("task", TASKS)
def test_the_right_model_of_each_task_passes(task):
    table = check_predictions(of_task(task), draws=100)
    assert not table["misfit"].any()
    known = table.dropna()
    assert known["observed"].between(known["lower"], known["upper"]).mean() > 0.85
    assert {*table.query("statistic == 'share'")["response"]} == {
        "deadline": {"upper", "lower", "omission"},
        "rt_range": {"upper", "lower", "omission"},
        "stimulus": {"correct"},
        "no_go with stimulus": {"correct", "no-go"},
    }.get(task, {"upper"})


def test_a_withheld_response_can_be_correct():
    fit = of_task("no_go with stimulus")
    trials, table = fit.model.trials, check_predictions(fit, by=[], draws=40)
    correct = (trials["response"] == 1) == (trials["side"] == "right")
    assert table["observed"][:2].tolist() == pytest.approx(
        [correct.mean(), trials["rt"].isna().mean()]
    )


def test_too_many_omissions_are_flagged():
    trials = experiment()
    trials.loc[::7, ["rt", "response"]] = np.nan, 0
    fit = fitted(experiment(), deadline=2.0)
    fit = nigdm.Fit(quietly(nigdm.Model, trials, v="condition", deadline=2.0, **WIENER), fit.idata)
    assert check_predictions(fit).query("response == 'omission'")["misfit"].all()


def test_a_start_bias_is_flagged_under_stimulus_coding():
    fit = fitted(experiment(sided=True, z=0.65), stimulus=("side", "right"))
    table = check_predictions(fit)
    assert table.query("statistic == 'share'")["misfit"].any()
    assert {*table["side"]} == {"left", "right"}


def test_one_odd_subject_is_named():
    trials = experiment(1600, subjects=8)
    odd = (trials["subject"] == 5) & (trials["condition"] == "easy")
    trials.loc[odd, "response"] *= -1
    # A slope would fit that subject.
    table = check_predictions(fitted(trials, subject="subject", v="condition + (1|subject)"))
    assert table["subject"].unique().tolist() == ["all", *"01234567"]
    assert {*table.query("misfit and statistic == 'share'")["subject"]} - {"all"} == {"5"}


def test_a_cell_without_errors_has_no_error_times_and_no_flag():
    table = check_predictions(fitted(experiment(100, v=5.0), v="1"))
    assert table["observed"][0] == 1
    assert table.query("response != 'upper'")["observed"].isna().all()
    assert not table["misfit"].any()


def test_a_model_checks_its_priors():
    trials = experiment(200)
    assert not check_predictions(nigdm.Model(trials))["misfit"].any()
    slow = nigdm.Model(trials, priors={"t": "Normal(2, 0.05)"})
    assert check_predictions(slow).query("statistic == 'rt 50%'")["misfit"].any()


def test_a_bare_design_has_predictions_alone():
    design = experiment(200)[["condition"]]
    table = check_predictions(nigdm.Model(design, v="condition", lapse_max=4))
    assert table["observed"].isna().all()
    assert not table["misfit"].any()
    assert table["predicted"].notna().all()


def test_by_takes_any_column_and_loses_no_trial():
    trials = experiment(400).assign(theta=np.linspace(0, 1, 400), block=[2, 10, None, 2] * 100)
    model = nigdm.Model(trials.set_axis(3 * trials.index[::-1]), **WIENER)
    quarters = check_predictions(model, by="Theta", draws=40).query("statistic == 'share'")
    assert quarters["n"].tolist() == [100] * 4
    assert quarters["observed"].iloc[0] == pytest.approx((trials["response"][:100] == 1).mean())
    blocks = check_predictions(model, by=["block"], draws=40).query("statistic == 'share'")
    assert dict(zip(blocks["block"], blocks["n"], strict=True)) == {2: 200, 10: 100, "missing": 100}


def test_the_seed_decides_the_table():
    one, same, other = (
        check_predictions(of_task("subjects"), draws=40, random_seed=k) for k in (3, 3, 4)
    )
    pd.testing.assert_frame_equal(one, same)
    assert not one.equals(other)


def test_more_draws_do_not_hold_more_trials():
    fit, peaks = slow_errors("1"), []
    for draws in (40, 240):
        tracemalloc.start()
        check_predictions(fit, draws=draws)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 200 * len(fit.model.trials)  # not even a byte for each


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "conditon"}, "Did you mean 'condition'"),
        ({"by": "response"}, "what the model predicts"),
        ({"by": 3}, "name or a list"),
        ({"draws": 5}, "from 40"),
        ({"by": "trial", "draws": 100_000}, "and the limit is"),
        ({"by": "n"}, "Rename it"),
        ({"random_seed": -1}, "seed"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(nigdm.InputError, match=message):
        check_predictions(nigdm.Model(experiment(100).assign(trial=range(100), n=1)), **options)


def test_a_table_is_not_a_fit():
    with pytest.raises(nigdm.InputError, match="not a DataFrame"):
        check_predictions(experiment(20))
