"""Notices are records, which keep their parts wherever they go."""

import pickle

import numpy as np
import pytest
from designs import SHALLOW, experiment, model_of, quick_fit

import nigdm_pymc as nigdm
from nigdm_pymc.support.errors import LEFT_OUT, collecting_notices, notify


def test_a_notice_is_its_finding_and_then_its_remedy():
    with (
        pytest.warns(nigdm.Notice, match=r"^Few trials\. Get more\.$"),
        collecting_notices(show=True) as notices,
    ):
        notify("Few trials.", "Get more.", topic="size")
    for notice in (notices[0], pickle.loads(pickle.dumps(notices[0]))):
        assert (notice.finding, notice.remedy, notice.topic) == ("Few trials.", "Get more.", "size")
        assert str(notice) == "Few trials. Get more."


def test_a_saved_fit_knows_which_notices_left_trials_out(tmp_path):
    trials = experiment()
    trials.loc[3, "x"] = np.nan
    fit = quick_fit(model_of(trials, v="x", st=0), draws=10, tune=20, **SHALLOW)
    fit.save(tmp_path / "fit.nc")
    model = nigdm.load(tmp_path / "fit.nc").model
    assert model.notices == fit.model.notices
    assert [str(x)[:16] for x in model.spec.notices if x.topic == LEFT_OUT] == ["Left out 1 trial"]
    with pytest.warns(nigdm.Notice, match="holds only the trials that were fitted. Left out 1"):
        model.update(v="1")
