"""How time and memory grow with the data, each size in a process of its own.

python benchmarks/scale.py [gradient] [growth]
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import best_seconds, peak_gb

import nigdm_pymc as nigdm
from nigdm_pymc.inference.initialisation import initialise

# About what the Cavanagh data give, so that the two differ in size alone
TRUTH = {"v": 0.3, "v_stim": 0.2, "a": 2.0, "t": 0.47, "sv": 0.25, "sn": 0.1, "lapse": 0.01}
SPREADS = {"v_sd_subj_idx": 0.3, "a_sd_subj_idx": 0.2, "t_sd_subj_idx": 0.3}
FORMULA = "stim + (1|subj_idx)"


def simulated(subjects: int, each: int) -> nigdm.Model:
    subject, trial = np.indices((subjects, each)).reshape(2, -1)
    design = pd.DataFrame({"subj_idx": subject, "stim": np.array(["LL", "WL", "WW"])[trial % 3]})
    options = {"subject": "subj_idx", "v": FORMULA, "st": 0, "lapse_max": 5}
    trials = nigdm.Model(design, **options).simulate(TRUTH | SPREADS, random_seed=1)
    return nigdm.Model(trials, **options)


def one_gradient(subjects: int, each: int) -> dict[str, float]:
    if subjects:
        model = simulated(subjects, each)
    else:
        model = nigdm.Model(nigdm.load_example("cavanagh"), subject="subj_idx", v=FORMULA, st=0)
    initial = initialise(model.spec)
    seconds = best_seconds(lambda: initial.posterior(initial.centre))
    if subjects:  # a short run, for the memory that the sampler and the diagnostics take
        model.fit(10, tune=20, chains=2, progressbar=False, sampler_options={"maxdepth": 2})
    return {"trials": len(model.trials), "ns a trial": 1e9 * seconds / len(model.trials)}


def one_analysis(subjects: int, each: int) -> dict[str, float]:
    model = simulated(subjects, each)
    seconds: dict[str, float] = {"trials": len(model.trials)}

    def timed(name: str, work: Callable[[], Any]) -> Any:
        began, result = time.perf_counter(), work()
        seconds[name] = time.perf_counter() - began
        return result

    simulated(2, 30).fit(10, tune=20, progressbar=False)  # imports, and loading the kernels
    fit = timed("fit", lambda: model.fit(250, tune=250, chains=2, progressbar=False, random_seed=1))
    timed("compare", lambda: nigdm.compare({"one": fit, "same": fit}))
    timed("check_predictions", lambda: nigdm.check_predictions(fit))
    with tempfile.TemporaryDirectory() as folder:
        timed("report", lambda: nigdm.write_report(fit, Path(folder, "report.html")))
    return seconds


JOBS = {
    "gradient": (one_gradient, [(0, 0), (500, 2000)]),
    "growth": (one_analysis, [(10, 300), (10, 3000)]),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", nigdm.Notice)
    warnings.simplefilter("ignore", nigdm.ConvergenceWarning)
    if sys.argv[1:2] == ["--one"]:
        result = JOBS[sys.argv[2]][0](*map(int, sys.argv[3:]))
        print(json.dumps(result | {"peak GB": peak_gb()}))
    else:
        for name in sys.argv[1:] or JOBS:
            commands = [
                [sys.executable, __file__, "--one", name, *map(str, size)] for size in JOBS[name][1]
            ]
            rows = [json.loads(subprocess.check_output(command)) for command in commands]
            print(pd.DataFrame(rows).round(2).to_string(index=False), flush=True)
