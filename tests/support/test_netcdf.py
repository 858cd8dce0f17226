import shutil
from pathlib import Path

import arviz as az
import h5py
import numpy as np
import pytest
import xarray as xr
from helpers import ROOT, full_disk

import nigdm_pymc as nigdm
from nigdm_pymc.models import loading

UNCHECKED = ROOT / "tests/saved/model_1.nc"


@pytest.fixture(scope="module")
def fit():
    return nigdm.load(UNCHECKED)


@pytest.fixture(scope="module")
def saved(fit, tmp_path_factory):
    fit.save(path := tmp_path_factory.mktemp("saved") / "fit.nc")
    return path


@pytest.fixture
def path(saved, tmp_path):
    return Path(shutil.copy(saved, tmp_path))


def test_a_flipped_bit_anywhere_is_caught(path):
    content, rng = path.read_bytes(), np.random.default_rng(0)
    for index in [*range(16), *rng.integers(len(content) - 100, size=200), len(content) - 1]:
        damaged = bytearray(content)
        damaged[index] ^= 1 << rng.integers(8)
        path.write_bytes(damaged)
        with pytest.raises(nigdm.InputError, match="does not match its checksum"):
            nigdm.load(path)


def test_other_programs_open_the_file_and_their_edits_get_a_notice(fit, path):
    with az.from_netcdf(path) as lazy:
        for tree in (lazy, xr.load_datatree(path)):
            xr.testing.assert_identical(tree["posterior"].dataset, fit.idata["posterior"].dataset)
    with h5py.File(path, "r+") as file:
        file["sample_stats/diverging"][0, 0] = 1
    with pytest.warns(nigdm.Notice, match="lost its checksum"):
        nigdm.load(path)


def test_a_full_disk_harms_neither_the_earlier_file_nor_the_fit(fit, path):
    before = path.read_bytes()
    with full_disk(len(before) // 2), pytest.raises(nigdm.InputError, match="another place"):
        fit.save(path, overwrite=True)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])
    fit.save(other := path.with_name("other.nc"))
    np.testing.assert_array_equal(nigdm.load(other).vectors(), fit.vectors())


@pytest.mark.parametrize(
    ("where", "fault", "checked", "message"),
    [
        ((Path, "open"), PermissionError(13, "Permission denied"), True, "Permission denied"),
        ((xr, "load_datatree"), MemoryError(), False, "too little memory"),
        ((xr, "load_datatree"), ImportError("h5py"), False, "no fault of the file"),
        ((loading, "_rebuild"), MemoryError("no room"), False, "no room"),
        ((loading, "_rebuild"), ValueError("ours"), True, "fault of the package"),
        ((loading, "_rebuild"), AttributeError("ours"), False, "fault of the package"),
    ],
)
def test_a_sound_file_is_never_called_damaged(saved, monkeypatch, where, fault, checked, message):
    def fail(*_, **__):
        raise fault

    kind = MemoryError if isinstance(fault, MemoryError) else nigdm.InputError
    with monkeypatch.context() as patch:
        patch.setattr(*where, fail)
        with pytest.raises(kind, match=message) as caught:
            nigdm.load(saved if checked else UNCHECKED)
    assert "damaged" not in str(caught.value)


def test_too_little_memory_to_save_is_found_before_hdf5_can_crash_on_it(fit, tmp_path):
    vast = xr.Dataset({"x": ("row", np.broadcast_to(0.0, 2**55))})
    with pytest.raises(MemoryError, match="free memory"):
        nigdm.Fit(fit.model, fit.idata.assign(vast=xr.DataTree(vast))).save(tmp_path / "fit.nc")
