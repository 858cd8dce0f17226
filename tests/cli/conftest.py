import shlex
import shutil
from typing import NamedTuple

import pytest
from support import ROOT

from nigdm_pymc.cli.app import main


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
