"""Time the working tree beside an earlier commit, in one run and one environment.

python benchmarks/against_commit.py COMMIT

Each side starts once with nothing compiled, and then the two take turns. Times are CPU seconds.
The status is 1 if the working tree is more than 5% slower at anything.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
import timeit
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

ROOT = Path(__file__).parents[1]
ROUNDS, SLOWEST = 4, 1.05
FIT = {"subject": "subject", "v": "condition"}
BANDIT = {"subject": "subject", "trial": "trial", "block": "block", "options": ("upper", "lower")}
BANDIT |= {"rewards": ("reward_upper", "reward_lower")}
MODELS: dict[str, dict[str, Any]] = {
    "Wiener": FIT | {"sv": 0, "sn": 0, "lapse": 0},
    "default": FIT,
    "st and sz": FIT | {"sn": 0, "st": "1", "sz": "1", "z": "1"},
    "deadline and rt_range": FIT | {"deadline": 1.5, "rt_range": (0.35, 1.4)},
    "NIG learner": BANDIT | {"learner": "nig"},
    "delta learner": BANDIT | {"learner": "delta"},
}


class _Caught(Exception):
    """Carries what `fit` gave nutpie, which has the same form in every commit."""


def _model(arguments: dict[str, Any]) -> Any:
    import nigdm_pymc as nigdm

    if "learner" in arguments:
        return nigdm.LearningModel(nigdm.read_trials(ROOT / "data/bandit.csv"), **arguments)
    return nigdm.Model(nigdm.read_trials(ROOT / "data/hierarchical.csv"), **arguments)


def start() -> dict[str, float]:
    """From the start of the process to the end of a very short fit."""
    _model(FIT).fit(10, tune=20, chains=1, progressbar=False, random_seed=1)
    return {"start": time.process_time()}


def gradients() -> dict[str, float]:
    def catch(compiled: Any, **_: Any) -> None:
        raise _Caught(compiled)

    seconds = {}
    for name, arguments in MODELS.items():
        try:
            with mock.patch("nutpie.sample", catch):
                _model(arguments).fit(random_seed=1)
        except _Caught as caught:
            posterior, point = (
                caught.args[0].compiled_logp_func,
                caught.args[0].initial_point_func(1),
            )
        timer = timeit.Timer(lambda f=posterior, x=point: f(x), timer=time.thread_time)
        seconds[f"gradient, {name}"] = min(timer.repeat(300, number=1))
    return seconds


def run(job: str, source: Path, cache: Path) -> dict[str, float]:
    settings = {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(cache), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, __file__, "--job", job]
    return json.loads(subprocess.check_output(command, env=os.environ | settings))


def main(commit: str) -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder, filter="data")
        sides = [(folder / "src", folder / "before"), (ROOT / "src", folder / "now")]
        best = [{"cold start": run("start", *side)["start"]} for side in sides]
        for _ in range(ROUNDS):
            for side, found in zip(sides, best, strict=True):
                times = {"warm start": run("start", *side)["start"]} | run("gradients", *side)
                found |= {work: min(x, found.get(work, x)) for work, x in times.items()}
    before, now = best
    print(f"| work | {commit}, s | now, s | ratio |\n|---|---|---|---|")
    for work, seconds in now.items():
        print(f"| {work} | {before[work]:.3g} | {seconds:.3g} | {seconds / before[work]:.2f} |")
    return any(now[work] > SLOWEST * before[work] for work in now)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if len(sys.argv) == 3 and sys.argv[1] == "--job":
        print(json.dumps({"start": start, "gradients": gradients}[sys.argv[2]]()))
    else:
        sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
