"""Slow imports that would cost a small fit a second."""

import subprocess
import sys

from helpers import ROOT

PROGRAM = """
import sys
import nigdm_pymc as nigdm

fit = nigdm.load(sys.argv[1])
nigdm.write_report(fit, sys.argv[2])
print(*sys.modules)
"""


def test_a_report_needs_neither_arviz_nor_scipy_stats(tmp_path):
    saved = ROOT / "tests" / "saved" / "87477d8" / "interaction_with_age.nc"
    command = [sys.executable, "-c", PROGRAM, saved, tmp_path / "report.html"]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "matplotlib" in modules
    assert {"arviz", "arviz_stats", "pymc", "scipy.stats"} & {*modules} == set()
