"""Results for each person, where people lie within groups."""

import numpy as np
import pytest
from designs import crossed, quick_fit

import nigdm_pymc as nigdm

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.Notice")


def model_with(v, restart=False, **given):
    design = crossed(15, id=[1, 2, 3, 4], cue=["left", "right"])
    drawn = nigdm.simulate(len(design), v=design["id"].to_numpy() - 2, a=1.5, t=0.3, random_seed=1)
    trials = design.assign(group=np.where(design["id"] > 2, "patient", "control"), **drawn)
    trials["id"] %= 2 if restart else 5
    return nigdm.Model(trials, v=v, sv=0, sn=0, lapse=0, **given)


@pytest.mark.parametrize("v", ["group + (1|group:id)", "(1|group/id)"])
def test_an_id_that_no_two_groups_share_tells_the_person(v):
    fit = quick_fit(model_with(v), draws=20)
    alone, both = (
        fit.parameters(by=by).query("parameter == 'v'") for by in ("id", ["group", "id"])
    )
    np.testing.assert_allclose(alone["mean"], both["mean"])
    assert np.ptp(alone["mean"]) > 1.5


def test_an_id_that_restarts_needs_its_group():
    fit = quick_fit(model_with("(1|group:id)", restart=True), draws=20)
    with pytest.raises(nigdm.InputError, match=r"by=\['group', 'id'\]"):
        fit.parameters(by="id")


def test_a_patient_is_not_missing_from_the_controls():
    model = model_with("cue + (cue|group:id)")
    assert model.notices == []
    fewer = nigdm.Model(model.trials.query("id != 4 or cue == 'left'"), v="cue + (cue|group:id)")
    assert "No trial has group:id = patient:4 with cue = right." in fewer.notices[0]
