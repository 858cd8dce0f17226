import itertools
import json
import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from designs import SHALLOW, experiment, model_of, quick_fit, quiet

import nigdm_pymc as nigdm
from nigdm_pymc.families.diffusion.family import NigdmFamily
from nigdm_pymc.results.storage import FORMAT
from nigdm_pymc.support import parameters

FIXTURES = Path(__file__).parents[1] / "saved"
EDITED = pytest.mark.filterwarnings("ignore:.*has lost its checksum")


@pytest.fixture(scope="module")
def fit():
    trials = experiment().rename(columns={"x": "x/y"})
    trials["response"] = trials["response"].map({1: "wörd", -1: "<b>"})
    trials["cond"] = pd.Categorical(trials["cond"], ["c", "b", "a"], ordered=True)
    trials.loc[3, "x/y"] = np.nan
    with quiet():
        table = nigdm.read_trials(trials, upper="wörd")
    model = model_of(
        table,
        subject="subject",
        v="scale(`x/y`) + (cond|subject)",
        sn=0,
        deadline="limit",
        stimulus=("side", "right"),
        priors={"a": "Gamma(4, 2)"},
        links={"t": "softplus"},
        centred={"a_subject": True},
    )
    return quick_fit(model, draws=20, tune=40, **SHALLOW)


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_fit_comes_back_whole_and_can_be_saved_again(fit, path):
    first = nigdm.load(path)
    first.add_predictions(4, random_seed=1)
    first.save(path, overwrite=True)
    loaded = nigdm.load(path.parent)
    assert (str(loaded.model), str(loaded), loaded.run) == (str(fit.model), str(fit), fit.run)
    xr.testing.assert_identical(loaded.idata, first.idata)
    pd.testing.assert_frame_equal(loaded.model.trials, fit.model.trials)
    pd.testing.assert_frame_equal(*(f.predict(draws=3, random_seed=1) for f in (loaded, fit)))


def test_later_defaults_do_not_change_a_saved_fit(fit, path, monkeypatch):
    changed = parameters.Parameter("t", "", 0, np.inf, "[)", "identity", "Gamma(2, 2)", 9, 9, 0.3)
    monkeypatch.setitem(NigdmFamily.parameters, "t", changed)
    assert str(nigdm.load(path).model) == str(fit.model)


def test_nothing_is_overwritten_unasked(fit, path):
    with pytest.raises(nigdm.InputError, match="already exists"):
        fit.save(path)


def test_an_interrupted_save_leaves_the_earlier_file(fit, path, monkeypatch):
    def interrupted(descriptor):
        raise KeyboardInterrupt

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", interrupted)
    with pytest.raises(KeyboardInterrupt):
        fit.save(path, overwrite=True)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def edit(path, change):
    with h5py.File(path, "r+") as file:
        description = json.loads(file.attrs["nigdm_model"])
        change(description["arguments"])
        file.attrs["nigdm_model"] = json.dumps(description)


@EDITED
def test_damaged_foreign_and_newer_files_are_told_apart(path, tmp_path):
    (tmp_path / "short.nc").write_bytes(path.read_bytes()[:5000])
    (tmp_path / "text.nc").write_text("rt,response\n")
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with h5py.File(path, "r+") as file:
        file.attrs["nigdm_format"] = FORMAT + 1
    cases = {
        "short": "cut short",
        "text": "not a saved fit",
        "other": "not a fit saved by",
        "fit": "Upgrade",
        "none": "no file",
    }
    for name, message in cases.items():
        with pytest.raises(nigdm.InputError, match=message):
            nigdm.load(tmp_path / f"{name}.nc")


@EDITED
def test_a_formula_in_the_file_runs_no_code(path, tmp_path):
    edit(path, lambda arguments: arguments.update(v=f"I(open('{tmp_path / 'ran'}', 'w'))"))
    with pytest.raises(nigdm.InputError, match="may call only"):
        nigdm.load(path)
    assert not (tmp_path / "ran").exists()


@EDITED
def test_a_design_that_no_longer_matches_is_refused(path):
    edit(path, lambda arguments: arguments.update(z="1"))
    with pytest.raises(nigdm.InputError, match="do not give the design"):
        nigdm.load(path)


@pytest.mark.filterwarnings("ignore:v is given at the mean")
@pytest.mark.parametrize(
    ("version", "kind"),
    [*itertools.product(range(1, FORMAT + 1), ["model", "learning"]), (2, "nonlinear")],
)
def test_every_format_still_opens(version, kind):
    fit = nigdm.load(FIXTURES / f"{kind}_{version}.nc")
    expected = json.loads((FIXTURES / f"{kind}_{version}.json").read_text(encoding="utf-8"))
    table = fit.parameters()
    if version <= 3:  # collapse then had no row while it was 0
        table = table.query("parameter != 'collapse'")
    if (version, kind) == (1, "learning"):  # an NIG learner, which then had no row for st
        assert fit.model.fixed["st"] == 0
        table = table.query("parameter != 'st'")
    np.testing.assert_allclose(table["mean"], expected["parameters"])
    fit.add_log_likelihood()
    assert float(fit.idata["log_likelihood"]["rt"][0, 0].sum()) == pytest.approx(
        expected["log_likelihood"], abs=0.01
    )
    assert len(fit.predict(draws=2, random_seed=1)) == 2 * len(fit.model.trials)
