"""Time the working tree beside any commit, in one run and one environment.

A machine's speed drifts, so the two sides take short turns, and the ratio is the median over the
turns. Times are CPU seconds on one core. A model that the commit lacks is skipped. The status is 1
if the working tree is over 5% slower at anything.

parts:
  start      a very short fit in a new process, with and without compiling
  gradients  the posterior's gradient of each kind of model, on the simulated data
  large      the same on the public data, and the gradient of NIGDM in a PyTensor graph
  fits       an effective draw, whole runs of `nigdm fit`, and LOO

The default is start and gradients. The other two look for the public data in NIGDM_DATA_DIR.
"""

import argparse
import importlib.metadata
import io
import json
import math
import os
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
STARTS = 11
WHOLE_RUNS = 3
TURNS = {"small": 100, "large": 20}
SLOWEST = 1.05
# Some seeds make the fit of Cavanagh's data sample twice, so its median needs many.
SEEDS = {"Cavanagh": range(1, 11), "flanker": [1], "NIG learner, Fontanesi": [1]}
README = ["--subject", "subject", "--v", "condition + (1|subject)", "--fix", "st=0"]
SPEED_ACC = [
    *("--query", "not censor and response != 'error'", "--upper", "word", "--subject", "id"),
    *("--v", "0 + frequency + (1|id)", "--a", "condition + (1|id)", "--t", "condition + (1|id)"),
    *("--st", "1"),
]

# What was timed, and each turn's time on both sides
type Row = tuple[str, list[list[float]]]


@dataclass(frozen=True)
class Side:
    """A checkout, and a folder for its compiled code and its results."""

    checkout: Path
    scratch: Path
    script: str = "workloads.py"

    @property
    def project(self) -> dict[str, Any]:
        text = (self.checkout / "pyproject.toml").read_text(encoding="utf-8")
        return tomllib.loads(text)["project"]

    @property
    def environment(self) -> dict[str, str]:
        return os.environ | {
            "PYTHONPATH": f"{self.checkout / 'src'}{os.pathsep}{self.scratch / 'libraries'}",
            "NUMBA_CACHE_DIR": str(self.scratch / "cache"),
            "OMP_NUM_THREADS": "1",
        }

    def install_missing_libraries(self) -> None:
        """Those that the package has since dropped. They stay out of the environment."""
        missing = [line for line in self.project["dependencies"] if not _is_installed(line)]
        if missing:
            command = [os.environ.get("UV", "uv"), "pip", "install", "--quiet", "--no-deps"]
            command += ["--python", sys.executable, "--target", str(self.scratch / "libraries")]
            subprocess.run([*command, *missing], check=True)

    def launch(self, job: str, **arguments: Any) -> subprocess.Popen[str]:
        command = [sys.executable, str(ROOT / "benchmarks" / self.script), job]
        return subprocess.Popen(
            [*command, json.dumps(arguments)],
            env=self.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, job: str, **arguments: Any) -> dict[str, Any]:
        process = self.launch(job, **arguments)
        output, _ = process.communicate()
        if process.returncode:
            sys.exit(f"The job {job} failed in {self.checkout}.")
        return json.loads(output.splitlines()[-1])

    def time_nigdm_fit(self, trials: Path, flags: Sequence[str]) -> float:
        """From the file to the report, which must say that the fit converged."""
        module, function = self.project["scripts"]["nigdm"].split(":")
        command = [sys.executable, "-c", f"from {module} import {function}; {function}()"]
        command += ["fit", str(trials), *flags, "--seed", "1"]
        command += ["--out", str(self.scratch / trials.stem), "--overwrite"]
        if self.run("describe")["has_auto"]:
            command += ["--draws", "auto"]
        began = _time_of_children()
        subprocess.run(command, env=self.environment, check=True, stdout=subprocess.DEVNULL)
        return _time_of_children() - began


def _is_installed(requirement: str) -> bool:
    return any(importlib.metadata.distributions(name=Requirement(requirement).name))


def _time_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _times(sides: list[Side], job: str, **arguments: Any) -> list[float]:
    return [side.run(job, **arguments)["seconds"] for side in sides]


def ask(process: Any, name: str) -> float:
    print(name, file=process.stdin, flush=True)
    answer = process.stdout.readline()
    if not answer:
        sys.exit(f"The gradient of {name} failed.")
    return float(answer)


def _gradients(sides: list[Side], size: str) -> Iterator[Row]:
    names = sides[1].run("describe")[size]
    with sides[0].launch("gradients") as before, sides[1].launch("gradients") as now:
        for name in names:
            if math.isnan(ask(before, name)):
                print(f"Skipped {name}, which the commit lacks.", file=sys.stderr)
                continue
            turns = [[ask(before, name), ask(now, name)] for _ in range(TURNS[size])]
            yield f"gradient, {name}", turns
        before.communicate()
        now.communicate()


def start(sides: list[Side]) -> Iterator[Row]:
    yield "cold start", [_times(sides, "start")]
    yield "warm start", [_times(sides, "start") for _ in range(STARTS)]


def gradients(sides: list[Side]) -> Iterator[Row]:
    return _gradients(sides, "small")


def large(sides: list[Side]) -> Iterator[Row]:
    return _gradients(sides, "large")


def fits(sides: list[Side]) -> Iterator[Row]:
    for name, seeds in SEEDS.items():
        turns = [_times(sides, "effective_draw", name=name, seed=seed) for seed in seeds]
        yield f"an effective draw, {name}", turns

    def whole_run(trials: Path, flags: Sequence[str]) -> list[float]:
        return [side.time_nigdm_fit(trials, flags) for side in sides]

    simulated = ROOT / "data/hierarchical.csv"
    whole_run(simulated, README)  # which compiles what the report needs
    turns = [whole_run(simulated, README) for _ in range(WHOLE_RUNS)]
    yield "the README's data without st, from file to report", turns

    speed_acc = Path(os.environ["NIGDM_DATA_DIR"], "speed_acc.RData")
    yield "speed_acc, from file to report", [whole_run(speed_acc, SPEED_ACC)]
    older_fit = sides[0].scratch / "speed_acc/fit.nc"  # which both sides can open
    yield "LOO of the commit's fit of speed_acc", [_times(sides, "loo", path=str(older_fit))]


# In the order in which they run, since only the first finds nothing compiled
PARTS = {part.__name__: part for part in (start, gradients, large, fits)}


def check_out(commit: str, folder: Path) -> None:
    command = ["git", "archive", commit, "src", "pyproject.toml"]
    archive = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=False)
    if archive.returncode:
        sys.exit(f"Could not check out {commit}.")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")


def compare(commit: str, sides: list[Side], parts: Sequence[str]) -> bool:
    """Print the table, and say whether the working tree is slower at anything."""
    is_slower = False
    print(f"| work | {commit}, s | now, s | ratio |\n|---|---|---|---|", flush=True)
    for name in sorted(set(parts), key=list(PARTS).index):
        for work, turns in PARTS[name](sides):
            ratio = median(now / before for before, now in turns)
            before, now = map(median, zip(*turns, strict=True))
            print(f"| {work} | {before:.3g} | {now:.3g} | {ratio:.2f} |", flush=True)
            is_slower |= ratio > SLOWEST
    return is_slower


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("commit")
    parser.add_argument("--part", action="append", choices=PARTS, help="repeatable")
    options = parser.parse_args()
    parts = options.part or ["start", "gradients"]
    if {"large", "fits"} & set(parts) and "NIGDM_DATA_DIR" not in os.environ:
        parser.error("set NIGDM_DATA_DIR to the folder of the public data sets")
    if hasattr(os, "sched_setaffinity"):  # cores can differ in speed
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        check_out(options.commit, folder / "checkout")
        sides = [Side(folder / "checkout", folder / "before"), Side(ROOT, folder / "now")]
        sides[0].install_missing_libraries()
        return compare(options.commit, sides, parts)


if __name__ == "__main__":
    sys.exit(main())
