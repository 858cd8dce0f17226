"""Coefficients keep the names, order and meaning that release 87477d8 gave them.

For each formula the table holds that release's names, and the drifts of every 17th trial at the
coefficients that `names_and_drifts` sets.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from designs import WIENER, crossed, model_of

RELEASED = json.loads(
    (Path(__file__).parents[1] / "reference" / "released_designs.json").read_text(encoding="utf-8")
)


def names_and_drifts(formula):
    trials = crossed(3, A=["a1", "a2"], B=["b1", "b2", "b3"], flag=[False, True], id=[1, 2, 10])
    k = np.arange(len(trials))
    trials = trials.assign(x=3 + np.sin(k), y=np.cos(1.3 * k), n=k % 3, rt=0.5 + k / 200)
    trials = trials.assign(response=(-1) ** k, **{"my col": np.sin(2.1 * k)})
    model = model_of(trials, v=formula, a=1.5, t=0.3, **WIENER)
    vector = 0.6 + np.cos(1.7 * np.arange(model.coefficients.size))[None] / 2
    drifts = np.ravel(model.spec.predictors(model.trials).values(vector)["v"])
    return list(model.coefficients.labels), drifts[::17]


@pytest.mark.parametrize("formula", RELEASED)
def test_names_and_values_are_those_of_the_release(formula):
    names, drifts = names_and_drifts(formula)
    assert names == RELEASED[formula]["names"]
    np.testing.assert_allclose(drifts, RELEASED[formula]["drifts"], atol=1e-7)
