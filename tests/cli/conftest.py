import shlex
import shutil
from itertools import count
from typing import NamedTuple

import pytest
from helpers import ROOT

import nigdm_pymc as nigdm
from nigdm_pymc.cli.app import main
from nigdm_pymc.models.base import BaseModel
from nigdm_pymc.report import page


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def nigdm_command(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder that holds a copy of data/."""
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as ending:
            main(shlex.split(line))
        return Outcome(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="module")
def fit():
    return nigdm.load(ROOT / "tests/saved/model_1.nc")


@pytest.fixture
def while_sampling(fit, monkeypatch):
    """A saved fit stands in for the sampler. What is put in this list happens during the run."""
    events, pages = [], count()
    monkeypatch.setattr(BaseModel, "fit", lambda *_, **__: ([x() for x in events], fit)[1])
    monkeypatch.setattr(page, "_render", lambda *_: f"<!DOCTYPE html>page {next(pages)}")
    return events
