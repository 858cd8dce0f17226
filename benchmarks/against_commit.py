"""Time the working tree beside an earlier commit, in one run and one environment.

python benchmarks/against_commit.py COMMIT

A machine's speed drifts, so the two sides take short turns, and the ratio is the median over the
turns. Times are CPU seconds. The status is 1 if the working tree is over 5% slower at anything.
"""

import functools
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

ROOT = Path(__file__).parents[1]
STARTS, TURNS, SLOWEST = 11, 100, 1.05
# Written out, so that they are the same models in every commit
FIT = {"v": "condition + (1|subject)", **dict.fromkeys("at", "1 + (1|subject)"), "st": 0}
BANDIT = {"subject": "subject", "trial": "trial", "block": "block", "options": ("upper", "lower")}
BANDIT |= {"rewards": ("reward_upper", "reward_lower")}
MODELS: dict[str, dict[str, Any]] = {
    "Wiener": FIT | {"sv": 0, "sn": 0, "lapse": 0},
    "sv and sn": FIT,
    "st and sz": FIT | {"sn": 0, "st": "1", "sz": "1", "z": "1"},
    "deadline and rt_range": FIT | {"deadline": 1.5, "rt_range": (0.35, 1.4)},
    "NIG learner": BANDIT | {"learner": "nig", "st": 0},
    "delta learner": BANDIT | {"learner": "delta", "st": 0},
}


class _Caught(Exception):
    """Carries what `fit` gave nutpie, which has the same form in every commit."""


def _model(arguments: dict[str, Any]) -> Any:
    import nigdm_pymc as nigdm

    if nigdm.__version__ != "0.1.0":
        arguments = arguments | {"omission": 0}
    elif arguments.get("learner") == "nig":  # which had no st
        arguments = {name: x for name, x in arguments.items() if name != "st"}
    if "learner" in arguments:
        return nigdm.LearningModel(nigdm.read_trials(ROOT / "data/bandit.csv"), **arguments)
    return nigdm.Model(nigdm.read_trials(ROOT / "data/hierarchical.csv"), **arguments)


def start() -> None:
    """From the start of the process to the end of a very short fit."""
    _model(FIT).fit(10, tune=20, chains=1, progressbar=False, random_seed=1)
    print(time.process_time())


@functools.cache
def _gradient(name: str) -> Callable[[], Any]:
    def catch(compiled: Any, **_: Any) -> None:
        raise _Caught(compiled)

    try:
        with mock.patch("nutpie.sample", catch):
            _model(MODELS[name]).fit(sampler="nutpie", random_seed=1)
    except _Caught as caught:
        (compiled,) = caught.args
        return functools.partial(compiled.compiled_logp_func, compiled.initial_point_func(1))
    raise RuntimeError("The fit did not call nutpie.")


def gradients() -> None:
    """Answer each model's name with the time of its posterior's gradient."""
    for line in sys.stdin:
        times = timeit.repeat(_gradient(line.strip()), timer=time.thread_time, repeat=10, number=1)
        print(min(times), flush=True)


def launch(job: str, source: Path, cache: Path) -> subprocess.Popen[str]:
    settings = {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(cache), "OMP_NUM_THREADS": "1"}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command = [sys.executable, __file__, "--job", job]
    return subprocess.Popen(command, env=os.environ | settings, **pipes)


def ask(process: Any, name: str) -> float:
    print(name, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def measure(sides: list[tuple[Path, Path]]) -> dict[str, list[list[float]]]:
    """For each kind of work, each turn's time on both sides."""
    turns = {}
    for work, count in (("cold start", 1), ("warm start", STARTS)):
        turns[work] = [
            [float(launch("start", *side).communicate()[0]) for side in sides] for _ in range(count)
        ]
    with launch("gradients", *sides[0]) as before, launch("gradients", *sides[1]) as now:
        for name in MODELS:
            turns[f"gradient, {name}"] = [[ask(before, name), ask(now, name)] for _ in range(TURNS)]
    return turns


def main(commit: str) -> int:
    if hasattr(os, "sched_setaffinity"):  # cores can differ in speed
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        turns = measure([(folder / "src", folder / "before"), (ROOT / "src", folder / "now")])
    print(f"| work | {commit}, s | now, s | ratio |\n|---|---|---|---|")
    ratios = {work: median(now / before for before, now in each) for work, each in turns.items()}
    for work, each in turns.items():
        before, now = map(median, zip(*each, strict=True))
        print(f"| {work} | {before:.3g} | {now:.3g} | {ratios[work]:.2f} |")
    return max(ratios.values()) > SLOWEST


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if len(sys.argv) == 3 and sys.argv[1] == "--job":
        {"start": start, "gradients": gradients}[sys.argv[2]]()
    else:
        sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
