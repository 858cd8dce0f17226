"""What stages cost, as ratios in one run, and whether HSSM agrees with their likelihood.

python benchmarks/stages.py [hssm] [st] [growth] [fit]

`hssm` installs the peers as run.py does. docs/evidence/speed.md has the results. The status is 1 if
a ratio misses, or a fit does not converge.
"""

import json
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from run import job
from timing import best_seconds

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.draws import given_vector
from nigdm_pymc.inference.log_likelihood import Likelihood

ATTENTION = {
    "duration": "fixdur",
    "v": "d * where(fixitem == 1, itemval_1 - theta * itemval_2, theta * itemval_1 - itemval_2)",
    "define": {"d": "1", "theta": "1"},
    "priors": {"d": "LogNormal(-1, 1)", "theta": "Normal(0.5, 0.5)"},
}
VALUES = {"d": 0.253, "theta": 0.483, "a": 3.123, "t": 0.314, "lapse": 0.008, "st": 0.35}
ROUNDS = 5


def _gradient(model: Any, values: dict[str, float]) -> Callable[[], Any]:
    c, likelihood = model.coefficients, Likelihood(model.spec)
    point = c.working(given_vector(c, {name: values[name] for name in c.labels}))
    return lambda: likelihood(point)


def _in_turns(works: list[Callable[[], Any]]) -> np.ndarray:
    return np.min([[best_seconds(work, 0.3) for work in works] for _ in range(ROUNDS)], axis=0)


def hssm() -> bool:
    """At t = 0, where the two mean the same. HSSM pads every trial to the longest."""
    trials = nigdm.load_example("krajbich")
    plain = {"t": 0, "lapse": 0, "lapse_max": trials["rt"].max()}
    model = nigdm.PiecewiseModel(trials, **ATTENTION, **plain)
    stages = model.stages_of().groupby(level=0)
    table = {"durations": stages["fixdur"].agg(list), "first": stages["fixitem"].first()}
    table |= {"left": trials["itemval_1"], "right": trials["itemval_2"]}
    table |= {"rt": trials["rt"], "response": trials["response"]}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trials.json")
        path.write_text(json.dumps({name: x.tolist() for name, x in table.items()}))
        peer = job("peers", "attention", "hssm_stages", path=str(path), values=VALUES)
    ours = _gradient(model, VALUES)
    seconds = best_seconds(ours)
    each = model.log_likelihood({name: VALUES[name] for name in model.coefficients.labels})
    errors = np.abs(each - peer["each"])
    own, other = (1e6 * x / len(each) for x in (seconds, peer["seconds"]))
    print(f"a trial: {own:.2f} µs against {other:.0f} µs, which is {other / own:.0f} times")
    print(f"differences: median, 99% and largest {np.quantile(errors, [0.5, 0.99, 1])}")
    print(f"gradients: {ours()[1].round(2)} and {np.round(peer['gradient'], 2)}")
    print(model.trials.assign(difference=errors).nlargest(3, "difference").to_string())
    return other / own >= 300 and np.median(errors) < 1e-4


def st() -> bool:
    trials = nigdm.load_example("krajbich")
    models = [nigdm.PiecewiseModel(trials, **ATTENTION, st=x) for x in (0, "1")]
    without, varying = _in_turns([_gradient(model, VALUES) for model in models])
    print(
        f"a trial: {1e6 * without / len(trials):.2f} µs, and with st {varying / without:.2f} times"
    )
    return varying / without <= 3


def _pulses(counts: np.ndarray) -> Callable[[], Any]:
    """Trials that last through so many pulses of 50 ms."""
    rng = np.random.default_rng(1)
    trials = pd.DataFrame(
        {"rt": 0.28 + 0.05 * counts, "response": rng.choice([-1, 1], len(counts))}
    )
    trials["trial"] = trials.index
    pulses = pd.DataFrame({"trial": trials.index.repeat(counts), "duration": 0.05})
    pulses["sign"] = rng.choice([-1, 1], len(pulses))
    settings = {"on": "trial", "v": "0 + sign", "st": 0, "lapse": 0, "lapse_max": 100}
    model = nigdm.PiecewiseModel(trials, stages=pulses, **settings)
    return _gradient(model, {"v_sign": 1.0, "a": 2.0, "t": 0.3})


def growth() -> bool:
    """2,000 trials of 10 pulses, then one of them with 1,000, and then all with 100."""
    usual = np.full(2000, 10)
    plain, one_long, all_long = _in_turns(
        [*map(_pulses, [usual, np.r_[1000, usual[1:]], 10 * usual])]
    )
    print(f"5% more stages in one trial: {one_long / plain:.2f} times")
    print(f"ten times the stages in all: {all_long / plain:.1f} times")
    return one_long / plain < 1.2 and all_long / plain < 15


def fit() -> bool:
    """All 39 subjects with the defaults, after a short fit that compiles."""
    model = nigdm.PiecewiseModel(nigdm.load_example("krajbich"), subject="element", **ATTENTION)
    with warnings.catch_warnings(action="ignore"):
        model.fit(10, tune=20, chains=1, progressbar=False, random_seed=1)
    converged = True
    for seed in 1, 2, 3:
        began = time.perf_counter()
        verdict = model.fit(progressbar=False, random_seed=seed).diagnose()
        print(f"seed {seed}: {time.perf_counter() - began:.0f} s. {verdict}", flush=True)
        converged &= verdict.ok
    return converged


if __name__ == "__main__":
    warnings.simplefilter("ignore", nigdm.Notice)
    parts = {part.__name__: part for part in (hssm, st, growth, fit)}
    met = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(met))
