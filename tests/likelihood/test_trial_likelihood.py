"""The summed likelihood against `logpdf` and `cdf`, trial by trial."""

import numpy as np
import pandas as pd
import pytest
from designs import experiment, model_of, working

import nigdm_pymc as nigdm
from nigdm_pymc.inference.log_likelihood import Likelihood

VALUES = {"v_Intercept": 0.4, "v_x": 0.1, "a": 1.4, "t_side": [0.25, 0.3], "z": 0.45}
VALUES |= {"sv": 0.7, "sn": 0.3, "st": 0.1, "sz_share": 0.2, "lapse": 0.05}
FORMULAS = {"v": "x", "t": "0 + side", "z": "1", "st": "1", "sz": "1", "lapse_max": 3}
TASKS = [
    {},
    {"stimulus": ("side", "right")},
    {"deadline": 1.0},
    {"deadline": "limit", "stimulus": ("side", "left")},
    {"no_go": "lower"},
    {"no_go": "lower", "deadline": "limit"},
    {"rt_range": (0.45, 1.2)},
    {"rt_range": (0.45, 1.2), "deadline": "limit"},
    {"rt_range": (0.45, None), "no_go": "upper", "deadline": 1.1},
]
OMISSION = 0.07


def expected(trials, task, omission):
    """With omissions, an upper cut-off is one more deadline. So is the slowest time, if none is."""
    right = trials["side"] == "right"
    sign = np.where(trials["side"] == task["stimulus"][1], 1, -1) if "stimulus" in task else 1
    p = {"v": sign * (0.4 + 0.1 * trials["x"]), "t": np.where(right, 0.3, 0.25), "sz": 0.2 * 0.9}
    p |= {k: VALUES[k] for k in ("a", "z", "sv", "sn", "st", "lapse")} | {"lapse_max": 3}
    deadline = task.get("deadline", np.inf)
    deadline = trials[deadline] if isinstance(deadline, str) else deadline
    timed = {"lower": [1], "upper": [-1], None: [1, -1]}[task.get("no_go")]
    low, high = task.get("rt_range", (0, None))
    if omission:
        deadline = np.minimum(deadline, high or np.inf)
        deadline = trials["rt"].max() if np.isinf(deadline).all() else deadline

    def answered_by(time):
        return (1 - omission) * sum(nigdm.cdf(time, response, **p) for response in timed)

    silent = trials["response"] == 0
    density = nigdm.logpdf(trials["rt"].fillna(1), trials["response"].replace(0, 1), **p)
    density += np.log1p(-omission)
    result = np.where(silent, np.log(np.maximum(1 - answered_by(deadline), 1e-300)), density)
    removed = (
        answered_by(low) + answered_by(deadline) - answered_by(np.minimum(high or np.inf, deadline))
    )
    return result - np.log1p(-removed)


def truth(omission):
    return (
        VALUES | {"t_side": np.log(VALUES["t_side"])} | ({"omission": omission} if omission else {})
    )


@pytest.mark.parametrize("omission", [0, OMISSION])
@pytest.mark.parametrize("task", TASKS, ids=str)
def test_each_trial_and_the_sum(task, omission):
    trials = experiment().round({"rt": 1, "x": 0})  # so that equal trials are merged
    if omission:  # the default then estimates it
        trials.loc[::17, ["rt", "response"]] = np.nan, 0
    model = model_of(trials, **FORMULAS, **task, omission=None if omission else 0)
    if omission:  # only trials that are too fast are left out
        early = trials["rt"] < task.get("rt_range", [0])[0]
        early &= trials["response"] != {"lower": -1, "upper": 1}.get(task.get("no_go"))
        assert model.trials.index.equals(trials.index[~early])
    likelihood, point = Likelihood(model.spec, pointwise=True), working(model, truth(omission))
    total, gradient = likelihood(point)
    each = likelihood.each_trial()
    np.testing.assert_allclose(each, expected(model.trials, task, omission), atol=2e-4)
    assert total == pytest.approx(each.sum())
    steps = 1e-4 * np.eye(len(point))
    numeric = [(likelihood(point + h)[0] - likelihood(point - h)[0]) / 2e-4 for h in steps]
    np.testing.assert_allclose(gradient, numeric, rtol=2e-3, atol=0.05)


@pytest.mark.parametrize("omission", [0, OMISSION])
@pytest.mark.parametrize("task", TASKS, ids=str)
def test_simulated_trials_have_a_score_of_zero(task, omission):
    """The mean gradient at the truth is 0 only if simulator and likelihood describe one process."""
    design = experiment().drop(columns=["rt", "response"]).round({"x": 0})
    design = pd.concat([design] * 30, ignore_index=True)
    model = model_of(design, **FORMULAS, **task, omission="1" if omission else 0)
    point = working(model, truth(omission))
    model = model.with_outcomes(model.simulate(truth(omission), random_seed=1))
    parts = np.split(np.arange(len(model.trials)), 30)
    scores = np.array([Likelihood(model.spec, rows)(point)[1] for rows in parts])
    assert np.abs(scores.mean(axis=0) / scores.std(axis=0, ddof=1) * 30**0.5).max() < 4
