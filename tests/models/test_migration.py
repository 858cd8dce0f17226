"""Fits that the releases saved, with the values that they gave for them."""

import json
import warnings
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from designs import quiet

import nigdm_pymc as nigdm
from nigdm_pymc.specification.build import record_of

FOLDER = Path(__file__).parents[1] / "saved"
NOTICES = {
    "87477d8/interaction_with_age": None,
    "87477d8/minus_before_power": "wrongly.*fit it again",
    "87477d8/nig_learner": None,
    "87477d8/numbers_as_objects": "numbers in dose as categories",
    "87477d8/three_way_short_of_columns": "wrongly.*fit it again",
    "87477d8/transforms_and_slopes": None,
    "c486753/conflict": None,
    "c486753/deadline_and_cut_offs": None,
    "c486753/defaults_without_slopes": None,
    "c486753/delta_learner": None,
    "c486753/diffusing_race": None,
    "c486753/teaching_one_reward": None,  # learners, with rows that teach but were not fitted
    "c486753/teaching_two_rewards": None,
}
# That release's solver was too high by this much over 160 trials, and today's has an error of its
# own. tests/families/conflict/test_fit.py holds the same fit to the forward equation.
ERRORS = {"c486753/conflict": 3.1e-3}
TOLERANCES = {"c486753/conflict": 5e-6}


def opened(path):
    with quiet():
        return nigdm.load(path)


def assert_recorded_values(fit, name):
    recorded = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    means = fit.summary()["mean"]
    assert list(means.index) == list(recorded["means"])
    np.testing.assert_allclose(means, list(recorded["means"].values()), rtol=1e-9)
    fit.add_log_likelihood()
    first = float(fit.idata["log_likelihood"]["rt"][0, 0].sum())
    assert first == pytest.approx(
        recorded["first_draw_log_likelihood"] - ERRORS.get(name, 0), rel=TOLERANCES.get(name, 1e-6)
    )


@pytest.mark.parametrize("name", NOTICES)
def test_a_released_fit_keeps_its_values_through_a_second_save(name, tmp_path):
    fit = opened(FOLDER / f"{name}.nc")
    fit.save(tmp_path / "again.nc")
    again = opened(tmp_path / "again.nc")
    assert str(again.model) == str(fit.model)
    assert_recorded_values(fit, name)
    assert_recorded_values(again, name)


@pytest.mark.parametrize(("name", "notice"), NOTICES.items())
def test_only_a_wrong_design_gets_a_notice(name, notice):
    if notice is None:
        with warnings.catch_warnings():
            warnings.simplefilter("error", nigdm.Notice)
            assert "earlier release" not in str(nigdm.load(FOLDER / f"{name}.nc"))
    else:
        with pytest.warns(nigdm.Notice, match=notice):
            nigdm.load(FOLDER / f"{name}.nc")


def test_the_notice_of_a_wrong_design_outlasts_a_second_save(tmp_path):
    opened(FOLDER / "87477d8/three_way_short_of_columns.nc").save(tmp_path / "again.nc")
    with pytest.warns(nigdm.Notice, match="fit it again"):
        fit = nigdm.load(tmp_path / "again.nc")
    assert "fit it again" in " ".join(str(fit).split())


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("name", ["87477d8/minus_before_power", "87477d8/transforms_and_slopes"])
def test_pymc_computes_the_log_likelihood_of_a_released_fit(name):
    fit = opened(FOLDER / f"{name}.nc")
    few = xr.DataTree.from_dict({"posterior": fit.idata["posterior"].isel(draw=[0, 1])})
    with quiet():
        pm.compute_log_likelihood(few, model=fit.model.pymc_model, progressbar=False)
    recorded = json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))
    first = float(few["log_likelihood"]["trials"][0, 0].sum())
    assert first == pytest.approx(recorded["first_draw_log_likelihood"], rel=1e-6)


@pytest.mark.parametrize("name", NOTICES)
def test_it_can_be_extended_asked_and_updated(name):
    fit = opened(FOLDER / f"{name}.nc")
    with quiet():
        longer = fit.extend(200, progressbar=False, cores=1, random_seed=1)
        first = longer.summary().index[0]
        assert np.isfinite(longer.hypothesis(f"{first} > 0.5")["probability"]).all()
        assert np.isfinite(longer.marginal_likelihood(1).log)
        assert fit.model.update(lapse=0.04).fixed["lapse"] == 0.04
    np.testing.assert_array_equal(longer.vectors()[:, :-200], fit.vectors())
    assert "BFMI" not in str(longer.diagnose())


@pytest.mark.parametrize("name", [name for name, notice in NOTICES.items() if notice is None])
def test_update_keeps_the_model_that_a_released_fit_had(name, tmp_path):
    (fit := opened(FOLDER / f"{name}.nc")).save(tmp_path / "again.nc")

    def settled(model):
        return {key: x for key, x in record_of(model.spec).items() if key != "written"}

    with quiet():
        for model in (fit.model, opened(tmp_path / "again.nc").model):
            assert settled(model.update().update()) == settled(fit.model)
            changed = model.update(lapse=0.04).coefficients.labels
            assert changed == [x for x in fit.labels() if not x.startswith("lapse")]


def test_a_formula_that_is_given_anew_gets_the_new_defaults():
    model = opened(FOLDER / "c486753/defaults_without_slopes.nc").model
    with quiet():
        changed, pooled = model.update(v="A"), model.update(subject=None)
    assert (changed.spec.given("v"), changed.spec.given("z")) == ("A + (A|id)", "B")
    assert changed.fixed["st"] == 0
    assert not pooled.coefficients.blocks
