import errno
import os
import signal
import stat
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest
from helpers import full_disk

from nigdm_pymc import InputError
from nigdm_pymc.support import interrupts
from nigdm_pymc.support.files import prepare_folder, write_file, write_files


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_on_a_full_disk_no_file_of_a_set_changes(tmp_path):
    write_files(tmp_path, old := {"a": b"old", "b": b"old", "c": b"old"}, overwrite=False)
    with full_disk(100), pytest.raises(InputError, match="Make room") as caught:
        write_files(tmp_path, {"a": b"new", "b": bytes(200), "c": None}, overwrite=True)
    assert (isinstance(caught.value, OSError), caught.value.errno) == (True, errno.EFBIG)
    assert contents(tmp_path) == old


def test_of_two_writers_the_later_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: (tmp_path / "a").write_bytes(b"theirs"))
    with pytest.raises(InputError, match="already exists"):
        write_file(tmp_path / "a", b"ours", overwrite=False)
    assert contents(tmp_path) == {"a": b"theirs"}


def test_ctrl_c_waits_until_a_whole_set_is_in_place(tmp_path, monkeypatch):
    write_files(tmp_path, dict.fromkeys("abc", b"old"), overwrite=False)
    replace = Path.replace
    monkeypatch.setattr(
        Path, "replace", lambda *x: (replace(*x), signal.raise_signal(signal.SIGINT))
    )
    with pytest.raises(KeyboardInterrupt):
        write_files(tmp_path, {"a": b"new", "b": b"new", "c": None}, overwrite=True)
    assert contents(tmp_path) == {"a": b"new", "b": b"new"}


def test_ctrl_c_stops_a_sampler_but_not_what_follows_it():
    reached = []

    def run(pressed_at):
        with interrupts.postponed_after_sampling():
            for step in ("first run", "diagnosis", "second run", "saving"):
                with interrupts.sampling() if step.endswith("run") else nullcontext():
                    if step == pressed_at:
                        signal.raise_signal(signal.SIGINT)
                    reached.append(step)

    for pressed_at, steps in {"first run": 0, "diagnosis": 2, "second run": 2, "saving": 4}.items():
        reached.clear()
        with pytest.raises(KeyboardInterrupt):
            run(pressed_at)
        assert len(reached) == steps


def test_files_have_ordinary_permissions_and_never_come_from_tempfile(tmp_path, monkeypatch):
    # On Windows its files stay private, and its search for a name may never end.
    monkeypatch.setattr(tempfile, "_get_candidate_names", None)
    (plain := tmp_path / "plain").write_bytes(b"")
    write_file(ours := prepare_folder(tmp_path, [], overwrite=False) / "ours", b"")
    assert stat.S_IMODE(ours.stat().st_mode) == stat.S_IMODE(plain.stat().st_mode)
