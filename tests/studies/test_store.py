import os

import pandas as pd
import pytest

from nigdm_pymc import InputError, Model, Notice
from nigdm_pymc.studies.calibration import calibrate
from nigdm_pymc.studies.recovery import recover
from nigdm_pymc.studies.store import Store

pytestmark = pytest.mark.filterwarnings("ignore::nigdm_pymc.ConvergenceWarning")


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("replicates/*.json")}


def test_a_study_grows_from_its_stored_seed_and_redoes_nothing(wiener, quick, tmp_path, capsys):
    first = recover(wiener, replicates=2, out=tmp_path, random_seed=7, **quick)
    before = stamps(tmp_path)
    more = recover(wiener, replicates=3, out=tmp_path, **quick | {"progressbar": True})
    assert more.seed == 7
    assert before.items() < stamps(tmp_path).items()
    pd.testing.assert_frame_equal(more.estimates[:6], first.estimates)
    assert capsys.readouterr().err == "2 of 3 replicates done\n3 of 3 replicates done\n"


def test_another_study_is_refused_by_what_differs(wiener, quick, tmp_path):
    options = quick | {"replicates": 1, "out": tmp_path, "random_seed": 1}
    recover(wiener, **options)
    plain = {"sv": 0, "sn": 0, "lapse": 0}
    for model, changes, message in [
        (wiener, {"random_seed": 2}, r"seed \(1 there, 2 here\)"),
        (wiener, {"draws": 80}, r"draws \(60 there, 80 here\)"),
        (wiener, {"values": {"v": 1, "a": 1, "t": 0.3}}, "values v"),
        (Model(wiener.trials, z=0.4, **plain), {}, r"in model z \(0.5 there, 0.4 here\)"),
        (Model(wiener.trials, priors={"v": "Normal(0, 1)"}, **plain), {}, "priors v"),
        (Model(wiener.trials[:50], **plain), {}, "model trials"),
    ]:
        with pytest.raises(InputError, match=message):
            recover(model, **options | changes)
    with pytest.raises(InputError, match="recover there, calibrate here"):
        calibrate(wiener, **options | {"replicates": 10})
    (tmp_path / "study.json").unlink()
    with pytest.raises(InputError, match="missing or damaged"):
        recover(wiener, **options)


def test_a_damaged_replicate_is_run_again(wiener, quick, tmp_path):
    first = recover(wiener, replicates=2, out=tmp_path, random_seed=1, **quick)
    path = min(tmp_path.glob("replicates/*.json"))
    path.write_bytes(path.read_bytes()[:40])
    with pytest.warns(Notice, match="is damaged"):
        again = recover(wiener, replicates=2, out=tmp_path, **quick)
    assert again.fits["checksum"].equals(first.fits["checksum"])


def test_a_replicate_replaces_no_file(tmp_path):
    store, folder = Store(tmp_path, {}, 1), tmp_path / "replicates"
    store.put("done", {"by": "first"})
    (folder / "edited.json").write_text("my notes")
    for key in ("done", "edited"):
        store.put(key, {"by": "second"})
    assert [store.get(key)["by"] for key in ("done", "edited")] == ["first", "second"]
    assert (folder / "edited-earlier.json").read_text() == "my notes"


def test_a_study_that_begins_second_does_not_take_the_folder(tmp_path, monkeypatch):
    def other_study(_):
        monkeypatch.undo()
        Store(tmp_path, {"study": "theirs"}, 1)

    monkeypatch.setattr(os, "fsync", other_study)
    with pytest.raises(InputError, match="theirs there, ours here"):
        Store(tmp_path, {"study": "ours"}, 1)
