"""The work that against_commit.py times. It runs under any commit, so it uses public names.

The models are written out, so that other defaults do not make them other models. The public data
sets are looked for in the folder NIGDM_DATA_DIR.
"""

import functools
import inspect
import os
import sys
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from timing import serve

import nigdm_pymc as nigdm

SIMULATED = Path(__file__).parents[1] / "data"
PUBLIC = Path(os.environ.get("NIGDM_DATA_DIR", "."))
# A commit that lacks one of these parameters has the model in which it is 0.
LATER_PARAMETERS = ("omission", "fast_guess")


class Lacking(Exception):
    """This commit cannot express the model."""


def model_of(kind: str, trials: pd.DataFrame, **arguments: Any) -> Any:
    if not hasattr(nigdm, kind):
        raise Lacking
    constructor = getattr(nigdm, kind)
    known = inspect.signature(constructor).parameters
    arguments = dict.fromkeys(LATER_PARAMETERS, 0) | arguments
    for name in LATER_PARAMETERS:
        if name not in known and arguments[name] == 0:
            del arguments[name]
    takes_any_name = any(one.kind == one.VAR_KEYWORD for one in known.values())
    if arguments.keys() - known.keys() and not takes_any_name:
        raise Lacking
    return constructor(trials, **arguments)


def _hierarchical(trials: pd.DataFrame | None = None, **changes: Any) -> Any:
    if trials is None:
        trials = nigdm.read_trials(SIMULATED / "hierarchical.csv")
    intercepts = "1 + (1|subject)"
    arguments = {"v": "condition + (1|subject)", "a": intercepts, "t": intercepts, "st": 0}
    return model_of("Model", trials, **arguments | changes)


def _omissions() -> Any:
    table = pd.read_csv(SIMULATED / "hierarchical.csv")
    table.loc[::25, "rt"] = np.nan
    return _hierarchical(nigdm.read_trials(table), omission="1")


def _dots(**arguments: Any) -> Any:
    trials = nigdm.read_trials(SIMULATED / "dots.csv").query("c != 0")
    jitter = np.random.default_rng(1).uniform(0.9, 1.1, len(trials))
    side = np.where(trials["c"] > 0, "right", "left")
    trials = trials.assign(side=side, strength=trials["c"].abs() * jitter)
    return model_of("Model", trials, a="1 + (1|id)", t="1 + (1|id)", st=0, **arguments)


def _stimulus_coding(v: str) -> Any:
    return _dots(v=f"{v} + (1|id)", z="1", stimulus=("side", "right"))


def _power_law() -> Any:
    return _dots(
        v="k * sign(c) * strength**g",
        define={"k": "1 + (1|id)", "g": "1"},
        priors={"k": "Normal(0, 5)", "g": "LogNormal(0, 0.5)"},
    )


def _conflict() -> Any:
    trials = nigdm.read_trials(SIMULATED / "hierarchical.csv")
    formulas = dict.fromkeys(["v", "a", "t", "pulse"], "1 + (1|subject)")
    return model_of("ConflictModel", trials, congruency=("condition", "easy"), st="1", **formulas)


def _race() -> Any:
    if not hasattr(nigdm, "RaceModel"):  # nor can the reader take four responses then
        raise Lacking
    trials = nigdm.read_trials(SIMULATED / "arrows.csv", choices=["left", "up", "right", "down"])
    formulas = {"v": "match + (1|id)", "a": "instruction + (1|id)", "t": "1 + (1|id)"}
    return model_of("RaceModel", trials, stimulus="target", st=0, **formulas)


def _learning(learner: str, trials: pd.DataFrame, **columns: Any) -> Any:
    if learner == "nig" and nigdm.__version__ == "0.1.0":  # which refused st, even at 0
        return model_of("LearningModel", trials, learner=learner, **columns)
    return model_of("LearningModel", trials, learner=learner, st=0, **columns)


def _bandit(learner: str) -> Any:
    return _learning(
        learner,
        nigdm.read_trials(SIMULATED / "bandit.csv"),
        subject="subject",
        block="block",
        trial="trial",
        options=("upper", "lower"),
        rewards=("reward_upper", "reward_lower"),
    )


def _cavanagh(v: str = "stim", **arguments: Any) -> Any:
    trials = nigdm.load_example("cavanagh")
    return model_of("Model", trials, subject="subj_idx", v=f"{v} + (1|subj_idx)", st=0, **arguments)


def _speed_acc(**changes: Any) -> Any:
    trials = nigdm.load_example("speed_acc").query("not censor")
    trials = trials.assign(signal=np.random.default_rng(1).standard_normal(len(trials)))
    by_condition = "condition + (1|id)"
    arguments = {"v": "0 + frequency + (1|id)", "a": by_condition, "t": by_condition, "st": "1"}
    return model_of("Model", trials, subject="id", **arguments | changes)


def _flanker() -> Any:
    table = pd.read_csv(PUBLIC / "ulrich2015_flankerData.txt", sep="\t")
    table = table.assign(rt=table["RT"] / 1000, response=1 - table["Error"])
    trials = nigdm.read_trials(table[["Subject", "Comp", "rt", "response"]])
    return model_of("Model", trials, subject="Subject", v="Comp + (1|Subject)", st="1")


def _fontanesi() -> Any:
    trials = nigdm.load_example("fontanesi")
    first_eight = trials["participant"].isin(trials["participant"].unique()[:8])
    return _learning(
        "nig",
        trials[first_eight],
        subject="participant",
        block="block_label",
        trial="trial_block",
        options=("cor_option", "inc_option"),
        rewards=("f_cor", "f_inc"),
    )


SMALL: dict[str, Callable[[], Any]] = {
    "Wiener": lambda: _hierarchical(sv=0, sn=0, lapse=0),
    "sv and sn": _hierarchical,
    "st and sz": lambda: _hierarchical(sn=0, st="1", sz="1", z="1"),
    "deadline and rt_range": lambda: _hierarchical(deadline=1.5, rt_range=(0.35, 1.4)),
    "omissions": _omissions,
    "stimulus coding": lambda: _stimulus_coding("1"),
    "stimulus coding and a continuous predictor": lambda: _stimulus_coding("strength"),
    "a nonlinear formula": _power_law,
    "conflict": _conflict,
    "race": _race,
    "NIG learner": lambda: _bandit("nig"),
    "delta learner": lambda: _bandit("delta"),
}
LARGE: dict[str, Callable[[], Any]] = {
    "Cavanagh": _cavanagh,
    "Cavanagh, a continuous predictor": lambda: _cavanagh("stim + theta"),
    "Cavanagh, that and rt_range": lambda: _cavanagh("stim + theta", rt_range=(0.5, 4.0)),
    "speed_acc": _speed_acc,
    "speed_acc, a drift for each trial": lambda: _speed_acc(v="0 + frequency + signal + (1|id)"),
    "speed_acc, sz": lambda: _speed_acc(sz="1"),
    "speed_acc, a deadline": lambda: _speed_acc(deadline=1.5),
    "speed_acc, rt_range": lambda: _speed_acc(rt_range=(0.25, 2.0)),
}
DISTRIBUTIONS = {"NIGDM in a graph": {}, "NIGDM in a graph, st": {"st": 0.15}}
FITTED = {"Cavanagh": _cavanagh, "flanker": _flanker, "NIG learner, Fontanesi": _fontanesi}


class _Caught(Exception):
    """Carries what `fit` gave nutpie, which has the same form in every commit."""


def posterior_gradient(model: Any) -> Callable[[], Any]:
    """At a chain's start."""

    def catch(compiled: Any, **_: Any) -> None:
        raise _Caught(compiled)

    try:
        with mock.patch("nutpie.sample", catch):
            model.fit(sampler="nutpie", random_seed=1)
    except _Caught as caught:
        (compiled,) = caught.args
        return functools.partial(compiled.compiled_logp_func, compiled.initial_point_func(1))
    raise RuntimeError("The fit did not call nutpie.")


def _distribution_gradient(**values: float) -> Callable[[], Any]:
    """Of `NIGDM` in a user's own graph, where all trials share the parameters."""
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    data = nigdm.simulate(4000, **values, random_seed=1)[["rt", "response"]].to_numpy(float)
    inputs = {name: pt.dscalar(name) for name in values}
    logp = pm.logp(nigdm.NIGDM.dist(**inputs), data).sum()
    variables = list(inputs.values())
    function = pytensor.function(variables, [logp, *pytensor.grad(logp, variables)])
    return functools.partial(function, *values.values())


@functools.cache
def _gradient(name: str) -> Callable[[], Any]:
    if name in DISTRIBUTIONS:
        return _distribution_gradient(v=1.0, a=1.5, t=0.3, sv=0.8, sn=0.3, **DISTRIBUTIONS[name])
    return posterior_gradient((SMALL | LARGE)[name]())


def describe() -> dict[str, Any]:
    """The names of the cases, and whether this commit has `draws="auto"`."""
    draws = inspect.signature(nigdm.Model.fit).parameters["draws"]
    return {
        "small": list(SMALL),
        "large": [*LARGE, *DISTRIBUTIONS],
        "has_auto": draws.annotation is not int,
    }


def gradients() -> dict[str, float]:
    """Answer each name on the standard input with the time of its gradient, or else with NaN."""
    for line in sys.stdin:
        try:
            gradient = _gradient(line.strip())
        except Lacking:
            print("nan", flush=True)
            continue
        print(min(timeit.repeat(gradient, timer=time.thread_time, repeat=10, number=1)), flush=True)
    return {}


def start() -> dict[str, float]:
    """From the start of the process to the end of a very short fit."""
    _hierarchical().fit(10, tune=20, chains=1, progressbar=False, random_seed=1)
    return {"seconds": time.process_time()}


def effective_draw(name: str, seed: int) -> dict[str, float]:
    """A default fit, with its start and diagnostics, after a short one that loads the code."""
    model = FITTED[name]()
    model.fit(10, tune=20, chains=2, progressbar=False, random_seed=seed)
    began = time.process_time()
    fit = model.fit(random_seed=seed, progressbar=False)
    seconds = time.process_time() - began
    return {"seconds": seconds / fit.summary(effects=True)["ess_bulk"].min()}


def loo(path: str) -> dict[str, float]:
    fit = nigdm.load(path)
    began = time.process_time()
    nigdm.compare({"fit": fit})
    return {"seconds": time.process_time() - began}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    serve({job.__name__: job for job in (describe, gradients, start, effective_draw, loo)})
