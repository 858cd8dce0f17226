"""No command replaces or deletes an input, or a file that it is not known to have written."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from helpers import ROOT

import nigdm_pymc as nigdm
from nigdm_pymc.cli.outputs import RECORD, Outputs
from nigdm_pymc.models.base import BaseModel

pytestmark = pytest.mark.usefixtures("while_sampling")

FIT = "fit data/hierarchical.csv --subject subject --out study"
SIMULATE = "simulate --v 1 --a 1.5 --t 0.3 --n 20"
MINE = b"subject,age\n1,34\n"
SAMPLED = ("fit.nc", "summary.csv", "parameters.csv", "subjects.csv", "report.html")


def contents(folder="study"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def study(nigdm_command):
    (folder := Path("study")).mkdir()
    return folder


@pytest.mark.parametrize(
    "given", ["study/subjects.csv", "study", "'study/*.csv'", "data/../study/subjects.csv"]
)
def test_a_fit_never_takes_the_place_of_its_trials(nigdm_command, study, given):
    shutil.copy("data/hierarchical.csv", study / "subjects.csv")
    before = contents()
    status, _, err = nigdm_command(f"fit {given} --subject subject --out study --overwrite")
    assert (status, "is an input" in err, contents()) == (2, True, before)
    assert "Wrote fit.nc" in nigdm_command(f"fit {given} --out study --overwrite").err
    assert contents()["subjects.csv"] == before["subjects.csv"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_earlier_result_that_is_now_an_input_stays(nigdm_command, study, link):
    trials = Path("data/between.csv").read_bytes()
    Outputs(study, "fit").write({"summary.csv": trials})
    link(study / "summary.csv", "linked.csv")
    status, _, err = nigdm_command("fit linked.csv --out study --overwrite")
    assert (status, "is an input" in err, contents()["summary.csv"]) == (2, True, trials)


@pytest.mark.parametrize("name", SAMPLED)
def test_an_edited_result_is_the_user_s(nigdm_command, study, name):
    nigdm_command(FIT)
    with (study / name).open("ab") as file:
        file.write(b"my note")
    before = contents()
    status, out, err = nigdm_command(f"{FIT} --overwrite")
    assert (status, out, name in err, contents()) == (2, "", True, before)


@pytest.mark.parametrize("earlier", [False, True])
def test_files_saved_during_sampling_stay(nigdm_command, study, while_sampling, earlier):
    if earlier:
        nigdm_command(FIT)
    names = ("subjects.csv", "hypotheses.csv", "report.html")
    while_sampling.append(lambda: [(study / name).write_bytes(MINE) for name in names])
    err = nigdm_command(FIT + " --overwrite" * earlier).err
    assert [contents()[name] for name in names] == [MINE] * 3
    assert (err.count("subjects-2.csv"), err.count("report-2.html")) == (2, 2)
    pd.testing.assert_frame_equal(
        pd.read_csv(study / "subjects-2.csv"), nigdm.load(study).subjects()
    )

    while_sampling.clear()
    for name in ("subjects.csv", "report.html"):
        (study / name).unlink()
    err = nigdm_command(f"{FIT} --overwrite").err
    assert (list(study.glob("*-2.*")), contents()["hypotheses.csv"]) == ([], MINE)
    assert "hypotheses.csv is left as it is" in err


def test_a_fit_saved_during_sampling_stays_and_ours_is_rescued(nigdm_command, while_sampling, fit):
    nigdm_command(FIT)
    theirs = ROOT / "tests/saved/model_2.nc"
    while_sampling.append(lambda: shutil.copy(theirs, "study/fit.nc"))
    before = contents()
    assert nigdm_command(f"{FIT} --overwrite").status == 1
    assert contents() == before | {"fit.nc": theirs.read_bytes()}
    assert (nigdm.load(*Path().glob("nigdm-rescued-*")).vectors() == fit.vectors()).all()


def test_a_file_that_is_edited_while_its_successor_is_written_stays(study, monkeypatch):
    Outputs(study, "fit").write({"a": b"old", "b": b"old"})
    monkeypatch.setattr(os, "fsync", lambda _: (study / "b").write_bytes(MINE))
    Outputs(study, "fit", overwrite=True).write({"a": b"new"}, afresh=True)
    assert (contents()["a"], contents()["b"]) == (b"new", MINE)


def test_estimates_keep_clear_of_the_user_s_files(nigdm_command, study, monkeypatch):
    def optimize(*_, **__):
        (study / "fits.csv").write_bytes(MINE)
        table = pd.DataFrame({"x": [1]})
        return SimpleNamespace(estimates=table, fits=table, converged=True)

    monkeypatch.setattr(BaseModel, "optimize", optimize)
    line = "fit data/between.csv --method ml --out study --overwrite"
    assert "Wrote estimates.csv, fits-2.csv" in nigdm_command(line).err
    assert (nigdm_command(line).status, contents()["fits.csv"]) == (2, MINE)


@pytest.mark.parametrize("command", ["report study", "compare study other", SIMULATE])
def test_one_file_replaces_only_its_own_kind(nigdm_command, study, command, monkeypatch):
    table = pd.DataFrame({"bayes_factor": [1.0], "probability": [1.0]})
    monkeypatch.setattr("nigdm_pymc.results.comparison.compare", lambda *_, **__: table)
    nigdm_command(FIT)
    shutil.copytree(study, "other")
    (study / "mine.html").write_bytes(MINE)
    (study / "dangling").symlink_to("nowhere")
    before = contents("other")
    for name in (
        "study/fit.nc",
        "other/fit.nc",
        "other/summary.csv",
        "study/mine.html",
        "study/dangling",
    ):
        assert nigdm_command(f"{command} --out {name} --overwrite").status == 2
    assert contents("other") == before
    assert (study / "fit.nc").read_bytes() == before["fit.nc"]
    assert ((study / "mine.html").read_bytes(), (study / "dangling").is_symlink()) == (MINE, True)
    statuses = [nigdm_command(f"{command} --out new {x}").status for x in ("", "", "--overwrite")]
    assert [status == 2 for status in statuses] == [False, True, False]


def test_fit_and_report_replace_each_other_s_report_in_a_moved_folder(nigdm_command):
    nigdm_command("fit data/between.csv --out first")
    Path("first").rename("study")
    for k, line in enumerate(["report study", FIT], 1):
        nigdm_command(f"{line} --overwrite")
        assert contents()["report.html"].endswith(b"page %d" % k)


def test_the_experiment_refuses_before_its_work(nigdm_command, study):
    (study / "laplace.png").write_bytes(MINE)
    status, _, err = nigdm_command("equivalence --out study --overwrite")
    assert (status, "Simulating" in err, contents()) == (2, False, {"laplace.png": MINE})


def test_a_resumed_study_keeps_an_edited_table(study):
    def run(files):
        Outputs(study, "study", overwrite=True).write(files, afresh=True)

    (study / "fits.csv").write_bytes(b"same")  # from a run that left no record
    run({"recovery.csv": b"1", "power.csv": b"1", "fits.csv": b"same"})
    (study / "recovery.csv").write_bytes(MINE)
    for content in (b"2", b"3"):
        run({"recovery.csv": content, "fits.csv": content})
    (found := contents()).pop(RECORD)
    assert found == {"recovery.csv": MINE, "recovery-2.csv": b"3", "fits.csv": b"3"}


def test_results_with_no_record_count_as_the_user_s(nigdm_command, study, fit):
    nigdm_command(FIT)
    (study / RECORD).unlink()
    before = contents()
    status, _, err = nigdm_command(f"{FIT} --overwrite")
    assert (status, "Move or delete it" in err, contents()) == (2, True, before)


def test_in_python_overwriting_keeps_to_the_kind_of_file(study, fit):
    (study / "trials.csv").write_bytes(MINE)
    fit.save(study / "fit")
    nigdm.write_report(fit, study / "page")
    before = contents()
    for name in ("trials.csv", "page"):
        with pytest.raises(nigdm.InputError, match="is not a saved fit"):
            fit.save(study / name, overwrite=True)
    for name in ("trials.csv", "fit"):
        with pytest.raises(nigdm.InputError, match="is not a report"):
            nigdm.write_report(fit, study / name, overwrite=True)
    assert contents() == before
    fit.save(study / "fit", overwrite=True)
    nigdm.write_report(fit, study / "page", overwrite=True)
    assert contents()["page"] != before["page"]
