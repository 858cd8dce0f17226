"""Do the defaults converge on real data, and on hard but ordinary data?

python validation/convergence.py [cavanagh] [no_sn] [hard] [slopes] [speed_acc]
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
from common import QUIET, design, main, state

import nigdm_pymc as nigdm
from nigdm_pymc.trials import examples

PLAIN = {"v": "stim + (1|subj_idx)", "z": "1 + (0|subj_idx)", "sv": 0, "sn": 0}
PLAIN |= {"lapse": 0.05, "lapse_max": 10}
# HSSM's posterior means for the plain fit, and how far ours may lie from each
PEER = {
    ("v", "LL"): (0.26, 0.05),
    ("v", "WL"): (0.70, 0.05),
    ("v", "WW"): (0.22, 0.05),
    ("a", "LL"): (2.0, 0.05),
    ("t", "LL"): (0.47, 0.02),
    ("z", "LL"): (0.49, 0.02),
}
SPREADS = {"v_sd_subject": 0.3, "a_sd_subject": 0.2, "t_sd_subject": 0.15}
TYPICAL = {"v": 0.8, "v_condition": 0.6, "a": 1.5, "t": 0.35, "sv": 0.7, "sn": 0.2, "lapse": 0.01}


def cavanagh() -> bool:
    """The default model and the plain one, on five seeds."""
    trials, met = nigdm.load_example("cavanagh"), True
    for name, arguments in {"default": {"v": "stim"}, "plain": PLAIN}.items():
        model = nigdm.Model(trials, subject="subj_idx", **arguments)
        for seed in range(1, 6):
            fit = model.fit(random_seed=seed, **QUIET)
            means = fit.parameters().set_index(["parameter", "stim"])["mean"]
            close = all(abs(means[key] - value) <= gap for key, (value, gap) in PEER.items())
            met &= fit.diagnose().ok and (close or name != "plain")
            print(name, seed, state(fit), means[list(PEER)].round(3).tolist(), flush=True)
    return met


def no_sn() -> bool:
    """With sn = 0 in truth, its posterior must reach down to 0.02."""
    trials = nigdm.simulate(5000, v=1, a=1.5, t=0.3, sv=1, random_seed=1)
    fit = nigdm.Model(trials).fit(random_seed=1, **QUIET)
    sn = fit.summary().loc["sn"]
    print(state(fit), f"95% interval of sn: {sn['lower']:.3f} to {sn['upper']:.3f}")
    return bool(fit.diagnose().ok and sn["lower"] <= 0.02)


def _simulated(subjects: int, repeats: int, seed: int, **values: float) -> pd.DataFrame:
    plan = design(repeats, subject=subjects, condition=["a", "b"])
    model = nigdm.Model(
        plan,
        subject="subject",
        v="condition + (1|subject)",
        st=0,
        lapse_max=2 * values.get("a", 1.5) ** 2,
    )
    return model.simulate(TYPICAL | SPREADS | values, random_seed=seed)


def hard_cases() -> Iterator[tuple[str, pd.DataFrame]]:
    trials = _simulated(10, 100, 1, t=0.6, a=2.2, lapse=0)
    yield "an RT of 0.12 s among slow ones", trials.assign(rt=np.r_[0.12, trials["rt"][1:]])
    trials = _simulated(10, 100, 2, v=1.5)
    yield "a subject with no errors", trials[(trials["subject"] != 0) | (trials["response"] == 1)]
    yield "a subject with 15 trials", _simulated(10, 100, 3).iloc[np.r_[0:8, 100:107, 200:2000]]
    slow = _simulated(10, 100, 4, v=0.1, v_condition=0.1, v_sd_subject=0.05, a=9, t=1, sv=0.1)
    yield "RTs of 20 s", nigdm.read_trials(slow, rt_unit="s")
    yield "200 subjects", _simulated(200, 50, 5)
    yield "3 subjects", _simulated(3, 150, 6)
    yield "48 trials a condition at 95% correct", _simulated(20, 48, 7, v=2.3, v_condition=0.4)


def hard() -> bool:
    met = True
    for name, trials in hard_cases():
        fit = nigdm.Model(trials, subject="subject", v="condition").fit(random_seed=1, **QUIET)
        met &= fit.diagnose().ok
        facts = f"mean RT {trials['rt'].mean():.2f} s, {(trials['response'] == 1).mean():.0%} upper"
        print(f"{name} ({facts})", state(fit), flush=True)
    return met


def slopes() -> bool:
    """Correlated slopes, a continuous predictor and st, on real data."""
    asked = "stim + theta * conf + (stim | subj_idx)"
    trials = nigdm.load_example("cavanagh")
    fit = nigdm.Model(trials, subject="subj_idx", v=asked).fit(random_seed=1, **QUIET)
    print(asked, state(fit))
    return fit.diagnose().ok


def speed_acc() -> bool:
    """A fast task, by the command line from file to report, and then its LOO."""
    query = "not censor and response != 'error'"
    flags = ["--query", query, "--upper", "word", "--subject", "id", "--v", "0 + frequency"]
    flags += ["--a", "condition", "--t", "condition", "--seed", "1"]
    run = [sys.executable, "-c", "from nigdm_pymc.cli.app import main; main()"]
    with tempfile.TemporaryDirectory() as folder:
        example = examples._EXAMPLES["speed_acc"]
        file = examples._local(example) or examples._downloaded(example)
        fit = [*run, "fit", file, *flags, "--out"]
        began = time.perf_counter()
        with subprocess.Popen(
            [*fit, f"{folder}/sharp", "--fix", "st=0"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as sharp:
            noticed = any("--st 1" in line for line in sharp.stderr)
            print(
                f"Without st, the notice came after {(wait := time.perf_counter() - began):.0f} s"
            )
            sharp.kill()
        began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
        status = subprocess.run([*fit, folder, "--draws", "auto"]).returncode
        cpu = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
        print(f"With st: {time.perf_counter() - began:.0f} s, {cpu:.0f} CPU s", flush=True)
        shutil.copy(f"{folder}/fit.nc", f"{folder}/copy.nc")
        subprocess.run([*run, "compare", f"{folder}/fit.nc", f"{folder}/copy.nc"])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"Peak memory, LOO included: {peak:.2f} GB")
    return noticed and wait < 60 and status == 0 and peak <= 2


if __name__ == "__main__":
    main({study.__name__: study for study in (cavanagh, no_sn, hard, slopes, speed_acc)})
