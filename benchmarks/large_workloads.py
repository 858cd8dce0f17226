"""The work that large_studies.py times. Most of it runs under an earlier release too.

The public data sets are looked for in the folder NIGDM_DATA_DIR.
"""

import json
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import peak_gb, serve
from workloads import PUBLIC, model_of, posterior_gradient

import nigdm_pymc as nigdm

SLOPES = {"subject": "id", "v": "condition + (condition|id)", "st": "1"}
QUIET = {"progressbar": False}
# About what the Stroop data give
TRUTH = {"v": 3.9, "v_condition": -1.5, "a": 1.7, "t": 0.45, "sv": 0.3, "sn": 0.3, "st": 0.2}
TRUTH |= {"v_sd_id": 0.7, "v_condition_sd_id": 0.45, "v_corr_id": -0.3, "a_sd_id": 0.2}
TRUTH |= {"t_sd_id": 0.14, "lapse": 0.002}


def _first(table: pd.DataFrame, people: int) -> pd.DataFrame:
    return table[table["id"].isin(table["id"].unique()[:people])].reset_index(drop=True)


def stroop(people: int) -> Any:
    table = pd.read_csv(PUBLIC / "eisenberg2019_stroop.csv.gz").query(
        "exp_stage == 'test' & rt > 0"
    )
    table = table.assign(id=table["worker_id"], rt=table["rt"] / 1000, response=table["correct"])
    return model_of("Model", _first(table[["id", "condition", "rt", "response"]], people), **SLOPES)


def flanker(people: int) -> Any:
    table = pd.read_csv(PUBLIC / "ulrich2015_flankerData.txt", sep="\t")
    columns = {"id": table["Subject"], "condition": table["Comp"]}
    table = pd.DataFrame(columns | {"rt": table["RT"] / 1000, "response": 1 - table["Error"]})
    return model_of("Model", _first(table, people), **SLOPES)


def guessers(people: int) -> Any:
    """Three in a hundred guess on 20% to 70% of their 96 trials, at 0.1 to 0.9 s."""
    rng = np.random.default_rng(1)
    person, trial = np.indices((people, 96)).reshape(2, -1)
    design = pd.DataFrame({"id": person, "condition": np.array(["same", "other"])[trial % 2]})
    design["condition"] = pd.Categorical(design["condition"], ["same", "other"])
    trials = nigdm.Model(design, **SLOPES, lapse_max=2.0).simulate(TRUTH, random_seed=1)
    shares = np.where(np.arange(people) % 100 < 3, rng.uniform(0.2, 0.7, people), 0)
    guesses = rng.random(len(design)) < shares[person]
    rt = np.where(guesses, rng.uniform(0.1, 0.9, len(design)), trials["rt"]).round(3)
    correct = np.where(guesses, rng.random(len(design)) < 0.5, trials["response"] > 0)
    return nigdm.Model(design.assign(rt=rt, response=correct.astype(int))[rt > 0.01], **SLOPES)


def crossed(people: int) -> Any:
    """Each person sees 100 of 500 items."""
    rng = np.random.default_rng(1)
    person = np.repeat(np.arange(people), 100)
    item = np.concatenate([rng.choice(500, 100, replace=False) for _ in range(people)])
    v = 1.5 + rng.normal(0, 0.5, people)[person] + rng.normal(0, 0.4, 500)[item]
    a, t = (x * rng.lognormal(0, 0.15, people)[person] for x in (1.4, 0.35))
    trials = nigdm.simulate(len(v), v=v, a=a, t=t, sv=0.5, random_seed=1)
    trials = trials.assign(id=person, item=item)
    return model_of("Model", trials, subject="id", v="1 + (1|id) + (1|item)", st=0)


def correlated(people: int) -> Any:
    """Ten conditions, whose effects on both v and a share one matrix of correlations."""
    person, trial = np.indices((people, 60)).reshape(2, -1)
    trials = nigdm.simulate(len(person), v=1.2, a=1.4, t=0.3, random_seed=1)
    trials = trials.assign(id=person, condition=np.array(list("abcdefghij"))[trial % 10])
    formula = "condition + (condition|p|id)"
    return model_of("Model", trials, subject="id", v=formula, a=formula, st=0, sv=0, sn=0)


def race(accumulators: str, st: str | int) -> Any:
    trials = nigdm.load_example("speed_acc").query("not censor")
    formulas = {"v": "0 + frequency:accumulator + (1|id)", "a": "condition + (1|id)"}
    return model_of("RaceModel", trials, accumulators=accumulators, subject="id", st=st, **formulas)


MODELS = {x.__name__: x for x in (stroop, flanker, guessers, crossed, correlated, race)}


def _load_the_code(model: Any) -> None:
    """So that neither compiling nor imports are timed."""
    flanker(17).fit(10, tune=20, chains=1, cores=2, **QUIET, random_seed=1)
    model.simulate(random_seed=1)


def _timed(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """The result, its CPU time and its time by the clock."""
    cpu, clock = time.process_time(), time.perf_counter()
    return work(), time.process_time() - cpu, time.perf_counter() - clock


def figures(fit: Any, cpu: float, clock: float) -> dict[str, Any]:
    """A population quantity is as slow as the less of its bulk and tail effective sample sizes."""
    table, steps = fit.summary(effects=True), fit.idata["sample_stats"]["n_steps"]
    population = fit.summary()[["ess_bulk", "ess_tail"]].min(axis=None)
    return {
        "converged": fit.diagnose().ok,
        "draws": steps.size,
        "CPU s": cpu,
        "clock s": clock,
        "gradients a draw": float(steps.mean()),
        "gradients an effective draw": float(steps.sum()) / population,
        "least bulk ESS": table["ess_bulk"].min(),
        "CPU ms an effective draw": 1000 * cpu / table["ess_bulk"].min(),
    }


def fit(name: str, people: int, results: bool = False, **settings: Any) -> dict[str, Any]:
    """With `results`, also the seconds of what usually follows a fit."""
    model = MODELS[name](people)
    _load_the_code(model)
    settings = {"draws": "auto", "cores": 1} | settings | QUIET
    fitted, cpu, clock = _timed(lambda: model.fit(**settings))
    found = {"peak GB": peak_gb()} | figures(fitted, cpu, clock)
    with tempfile.TemporaryDirectory() as folder:
        following = {
            "population": fitted.population,
            "subjects": fitted.subjects,
            "check_predictions": lambda: nigdm.check_predictions(fitted),
            "LOO": lambda: nigdm.compare({"fit": fitted}),
            "report": lambda: nigdm.write_report(fitted, Path(folder, "report.html")),
        }
        return found | {name: _timed(work)[2] for name, work in following.items() if results}


def hypothesis(people: int, random_seed: int) -> dict[str, float]:
    model = correlated(people)
    _load_the_code(model)
    fitted, cpu, _ = _timed(
        lambda: model.fit(cores=1, retry=False, **QUIET, random_seed=random_seed)
    )
    pair = next(name for name in fitted.summary().index if name.startswith("corr"))
    texts = {"an effect": "v_condition[b] > 0", "a correlation": f"{pair} = 0"}
    return {"fit": cpu} | {k: _timed(lambda x=x: fitted.hypothesis(x))[1] for k, x in texts.items()}


def gradients() -> dict[str, float]:
    """Answer each line, a model's name and arguments, with the seconds of its gradient."""
    known: dict[str, Callable[[], Any]] = {}
    for line in sys.stdin:
        if line not in known:
            name, *arguments = json.loads(line)
            known[line] = posterior_gradient(MODELS[name](*arguments))
        print(
            min(timeit.repeat(known[line], timer=time.thread_time, repeat=5, number=1)), flush=True
        )
    return {}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    serve({job.__name__: job for job in (fit, hypothesis, gradients)})
