"""Each slow library is imported only by the work that needs it."""

import subprocess
import sys

import pytest
from helpers import ROOT

MODEL = """
import nigdm_pymc as nigdm
trials = nigdm.simulate(100, v=1, a=1.5, t=0.3, random_seed=1)
model = nigdm.Model(trials, sv=0, sn=0, st=0, lapse=0)
"""
HELP = """
import contextlib
from nigdm_pymc.cli.app import main
with contextlib.suppress(SystemExit):
    main(["--help"])
"""


def modules_after(program, *arguments):
    command = [sys.executable, "-c", f"import sys\n{program}\nprint(*sys.modules)", *arguments]
    output = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    return set(output.splitlines()[-1].split())


@pytest.mark.parametrize("program", ["import nigdm_pymc", HELP], ids=["import", "help"])
def test_importing_and_the_help_need_no_slow_library(program):
    modules = modules_after(program)
    assert "nigdm_pymc" in modules
    assert {"arviz_stats", "numba", "pymc", "scipy.stats", "xarray"} & modules == set()


def test_optimising_needs_neither_arviz_nor_pymc():
    modules = modules_after(f"{MODEL}model.optimize(random_seed=1)")
    assert "scipy.optimize" in modules
    assert {"arviz_stats", "pymc"} & modules == set()


def test_a_default_fit_takes_only_the_statistics_from_arviz_and_needs_no_pymc():
    modules = modules_after(f"{MODEL}print(model.fit(cores=1, random_seed=1))")
    assert "arviz_stats" in modules
    assert {"arviz", "arviz_plots", "nutpie", "pymc"} & modules == set()


def test_a_report_needs_no_pymc(tmp_path):
    saved = ROOT / "tests" / "saved" / "87477d8" / "interaction_with_age.nc"
    program = "import nigdm_pymc as nigdm\nnigdm.write_report(nigdm.load(sys.argv[1]), sys.argv[2])"
    modules = modules_after(program, saved, tmp_path / "report.html")
    assert {"arviz_stats", "matplotlib"} <= modules
    assert {"arviz", "arviz_plots", "pymc"} & modules == set()
