"""`Race` and `LBA` in a PyMC model of one's own."""

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr
from designs import quiet
from families.diffusion.routes import INTERPRETED
from families.race.test_density import race

import nigdm_pymc as nigdm
from nigdm_pymc.likelihood.block import SURVIVAL
from nigdm_pymc.likelihood.pointwise import evaluate

pytestmark = pytest.mark.usefixtures("uncompiled")
TRIALS = np.array([[0.6, 1], [0.9, 3], [0.5, 2], [0.7, 1]])


def test_the_last_axis_runs_over_accumulators_and_a_number_serves_all():
    v, a = np.array([[2.0, 1, 0.5]] * 4) + np.arange(4)[:, None], np.array([1, 1.2, 1.4, 1.6])
    given = pt.dmatrix("v", shape=(None, 3))
    logp = pm.logp(nigdm.LBA.dist(v=given, a=a[:, None], start=[0.5, 0.6, 0], t=0.2), TRIALS)
    outputs = [logp, pytensor.grad(logp.sum(), given)]
    value, slopes = pytensor.function([given], outputs, mode=INTERPRETED)(v)
    each = [(v[:, k], a, 1, start) for k, start in enumerate((0.5, 0.6, 0))]
    process, p = race("ballistic", *each, rt=TRIALS[:, 0], response=TRIALS[:, 1], t=0.2)
    expected = evaluate(process, p, partials=("v_1", "v_2", "v_3"))
    np.testing.assert_allclose([value, *slopes.T], expected)


def test_the_race_is_not_conditioned_on_a_response():
    never = nigdm.Race.dist(v=[-0.5, -1], a=1, t=0.2, shape=(4000, 2))
    drawn, chance = pm.draw(never, random_seed=1), (1 - np.exp(-1)) * (1 - np.exp(-2))
    assert (drawn[:, 1] == 0).mean() == pytest.approx(chance, abs=0.03)
    logp = pm.logp(never, drawn).eval()
    assert np.isfinite(logp).all()
    np.testing.assert_allclose(np.exp(logp[drawn[:, 0] == np.inf]), chance)


def test_an_omission_is_the_chance_that_no_accumulator_has_finished():
    late = nigdm.Race.dist(v=[2, 1, 0], a=1, t=0.2, sv=0.5, lapse=0.1, lapse_max=4, deadline=1)
    alone = evaluate(*race("diffusion", *((v, 1, 0.5, 0) for v in (2, 1, 0)), rt=0.8), SURVIVAL)[0]
    assert np.exp(pm.logp(late, [1, 0]).eval()) == pytest.approx(0.9 * 3 * np.exp(alone) + 0.075)


def test_a_model_with_dims_is_checked_like_any_fit():
    trials = pd.DataFrame({"rt": TRIALS[:, 0], "response": list("acba"), "shown": list("abba")})
    with quiet():
        trials = nigdm.read_trials(pd.concat([trials] * 5), choices=list("abc"))
    with pm.Model(coords={"key": list("abc")}) as model:
        v = pm.Normal("v", 2, 1, dims="key")
        nigdm.LBA("trials", v=v, a=1, start=0.5, t=0.2, observed=trials[["rt", "response"]])
    draws = np.random.default_rng(1).normal(2, 0.1, (2, 50, 3))
    tree = xr.DataTree.from_dict(
        {"posterior": xr.Dataset({"v": (("chain", "draw", "key"), draws)})}
    )
    with quiet():
        table = nigdm.check_predictions(
            nigdm.from_pymc(model, tree, trials, stimulus="shown"), by=[], draws=40
        )
    assert table.iloc[0][["response", "observed"]].tolist() == ["correct", 0.75]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"v": 1}, "2 to 10, but v has 1"),
        ({"v": np.ones(11)}, "v has 11"),
        ({"a": [1, 1]}, "v has 3, a has 2"),
        ({"a": [1, -1, 1]}, "a must be"),
        ({"sn": 0.3}, "no parameter 'sn'"),
        ({"sv": 0}, "sv must be"),
        ({"observed": [[0.5, 4]]}, "must be 1, 2, 3 or 0"),
        ({"observed": [[0.5, 0]]}, "number them from 1"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    given = {"v": [2, 1, 1], "a": 1, "start": 0.5, "t": 0.2, "observed": TRIALS}
    with pm.Model(), pytest.raises(nigdm.InputError, match=message):
        nigdm.LBA("trials", **given | arguments)
