"""A saved fit stands in for the sampler, so that each of these takes a moment."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import nigdm_pymc as nigdm
from nigdm_pymc.cli.app import main
from nigdm_pymc.cli.folders import claimed
from nigdm_pymc.cli.outputs import RECORD
from nigdm_pymc.support import interrupts

FIT = "fit data/between.csv"


def ctrl_c(*_):
    signal.raise_signal(signal.SIGINT)


def test_a_fit_that_its_folder_cannot_take_is_saved_elsewhere(nigdm_command, while_sampling, fit):
    while_sampling.append(lambda: Path("results/fit.nc").write_text("another program's"))
    status, _, err = nigdm_command(FIT)
    (rescued,) = Path.cwd().glob("nigdm-rescued-*")
    assert (status, f"saved in {rescued}" in err) == (1, True)
    assert (nigdm.load(rescued).vectors() == fit.vectors()).all()
    assert Path("results/fit.nc").read_text() == "another program's"


@pytest.mark.usefixtures("while_sampling")
def test_ctrl_c_while_saving_keeps_the_fit_and_no_old_result(nigdm_command, monkeypatch, fit):
    nigdm_command(FIT)
    assert Path("results/summary.csv").exists()
    monkeypatch.setattr(os, "fsync", ctrl_c)
    status, _, err = nigdm_command(f"{FIT} --overwrite")
    assert (status, "is saved" in err, {*os.listdir("results")}) == (130, True, {"fit.nc", RECORD})
    assert (nigdm.load("results").vectors() == fit.vectors()).all()


def test_the_run_that_ctrl_c_left_finished_is_saved(
    nigdm_command, while_sampling, fit, monkeypatch
):
    def stopped_retry():
        with suppress(KeyboardInterrupt), interrupts.sampling():
            ctrl_c()

    monkeypatch.setitem(fit.idata.attrs, "nigdm_run", json.dumps(fit.run | {"interrupted": True}))
    while_sampling.append(stopped_retry)
    status, _, err = nigdm_command(FIT)
    assert (status, "is saved" in err) == (130, True)
    assert (nigdm.load("results").vectors() == fit.vectors()).all()


def disguised():
    try:
        ctrl_c()
    except KeyboardInterrupt:
        raise ImportError("as an extension module does") from None


def swallowed():
    type("Callback", (), {"__del__": ctrl_c})()
    for _ in range(3000):
        time.sleep(0.01)


@pytest.mark.parametrize("library", [disguised, swallowed])
def test_ctrl_c_inside_a_library_still_ends_quietly(nigdm_command, while_sampling, library):
    while_sampling.append(library)
    status, _, err = nigdm_command(FIT)
    assert (status, err, os.listdir("results")) == (130, "", [])


@pytest.mark.usefixtures("nigdm_command")
def test_runs_at_once_get_their_own_folders():
    with claimed(None, overwrite=False) as first, claimed(None, overwrite=False) as second:
        assert (first.name, second.name) == ("results", "results-2")


@pytest.mark.usefixtures("while_sampling")
def test_a_folder_is_refused_while_in_use_and_free_once_that_run_is_killed(nigdm_command):
    code = (
        "from nigdm_pymc.cli.folders import claimed\n"
        "with claimed(None, False):\n    print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as other:
        other.stdout.readline()
        for line in (f"{FIT} --overwrite", "equivalence", "recover data/between.csv"):
            status, _, err = nigdm_command(f"{line} --out results")
            assert (status, "Another run" in err) == (2, True)
        other.kill()
    assert "Wrote" in nigdm_command(f"{FIT} --out results").err
    tables = {f"{name}.csv" for name in ("parameters", "population", "subjects", "summary")}
    assert {*os.listdir("results")} == {"fit.nc", "report.html", RECORD, *tables}


def test_a_refused_run_leaves_no_folder(nigdm_command):
    assert (nigdm_command(f"{FIT} --draws 1").status, Path("results").exists()) == (2, False)


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_narrow_console_gets_plain_signs(monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), encoding))
    monkeypatch.setattr(sys, "stderr", console)
    for line in ("fit --help", "simulate --v 1 --a 1 --t 0.3 --z 0.1 --sz 0.5"):
        with pytest.raises(SystemExit):
            main(line.split())
    assert b"min(z, 1 - z)" in console.buffer.getvalue()
