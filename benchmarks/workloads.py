"""The work that against_release.py times. It runs under either version, so it uses public names.

The data sets are looked for in the folder NIGDM_DATA_DIR.
"""

import functools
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

DATA = Path(os.environ.get("NIGDM_DATA_DIR", "."))
# The models are written out, so that they are the same in every release. The first had no omission,
# and its NIG learner no st.
NO_OMISSION, NO_ST = ({}, {}) if nigdm.__version__ == "0.1.0" else ({"omission": 0}, {"st": 0})
LEXICAL = {"subject": "id", "v": "0 + frequency + (1|id)", "st": "1", **NO_OMISSION}
LEXICAL |= dict.fromkeys("at", "condition + (1|id)")
BANDIT = {"subject": "participant", "block": "block_label", "trial": "trial_block"}
BANDIT |= {"options": ("cor_option", "inc_option"), "rewards": ("f_cor", "f_inc")}


def _cavanagh(v: str, **arguments: Any) -> nigdm.Model:
    given = {"subject": "subj_idx", "v": f"{v} + (1|subj_idx)", "st": 0, **NO_OMISSION}
    return nigdm.Model(nigdm.load_example("cavanagh"), **given, **arguments)


def _speed_acc(**arguments: Any) -> nigdm.Model:
    trials = nigdm.load_example("speed_acc").query("not censor")
    trials = trials.assign(signal=np.random.default_rng(1).standard_normal(len(trials)))
    return nigdm.Model(trials, **LEXICAL | arguments)


def _flanker() -> nigdm.Model:
    table = pd.read_csv(DATA / "ulrich2015_flankerData.txt", sep="\t")
    table = table.assign(rt=table["RT"] / 1000, response=1 - table["Error"])
    trials = nigdm.read_trials(table[["Subject", "Comp", "rt", "response"]])
    return nigdm.Model(trials, subject="Subject", v="Comp + (1|Subject)", st="1")


def _learner() -> nigdm.LearningModel:
    trials = nigdm.load_example("fontanesi")
    first = trials["participant"].isin(trials["participant"].unique()[:8])
    return nigdm.LearningModel(trials[first], learner="nig", **BANDIT, **NO_ST)


MODELS: dict[str, Callable[[], Any]] = {
    "default": lambda: _cavanagh(v="stim"),
    "st": _speed_acc,
    "st and a drift for each trial": lambda: _speed_acc(v="0 + frequency + signal + (1|id)"),
    "st and sz": lambda: _speed_acc(sz="1"),
    "st and a deadline": lambda: _speed_acc(deadline=1.5),
    "st and rt_range": lambda: _speed_acc(rt_range=(0.25, 2.0)),
    "a predictor": lambda: _cavanagh(v="stim + theta"),
    "a predictor and rt_range": lambda: _cavanagh(v="stim + theta", rt_range=(0.5, 4.0)),
    "flanker": _flanker,
    "learner": _learner,
}
DISTRIBUTIONS = {"the distribution": {}, "the distribution with st": {"st": 0.15}}


class _Caught(Exception):
    """Carries what `fit` gave nutpie, which has the same form in every version."""


def gradient_of(model: Any) -> Callable[[], Any]:
    """The posterior's gradient at a chain's start."""

    def catch(compiled: Any, **_: Any) -> None:
        raise _Caught(compiled)

    try:
        with mock.patch("nutpie.sample", catch):
            model.fit(sampler="nutpie", random_seed=1)
    except _Caught as caught:
        (compiled,) = caught.args
        return functools.partial(compiled.compiled_logp_func, compiled.initial_point_func(1))
    raise RuntimeError("The fit did not call nutpie.")


def _distribution(**values: float) -> Callable[[], Any]:
    """The gradient of `NIGDM` in a user's own graph, where all trials share the parameters."""
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    data = nigdm.simulate(4000, **values, random_seed=1)[["rt", "response"]].to_numpy(float)
    inputs = {name: pt.dscalar(name) for name in values}
    logp, variables = pm.logp(nigdm.NIGDM.dist(**inputs), data).sum(), [*inputs.values()]
    function = pytensor.function(variables, [logp, *pytensor.grad(logp, variables)])
    return functools.partial(function, *values.values())


def _gradient(name: str) -> Callable[[], Any]:
    if name in MODELS:
        return gradient_of(MODELS[name]())
    return _distribution(v=1.0, a=1.5, t=0.3, sv=0.8, sn=0.3, **DISTRIBUTIONS[name])


def answer() -> dict[str, float]:
    """Answer each model's name on the standard input with the time of its gradient."""
    gradient = functools.cache(_gradient)
    for line in sys.stdin:
        times = timeit.repeat(gradient(line.strip()), timer=time.thread_time, repeat=5, number=1)
        print(min(times), flush=True)
    return {}


def effective_draw(name: str, seed: int) -> dict[str, float]:
    """A default fit, with its start and diagnostics, after a short one that loads the code."""
    model = MODELS[name]()
    model.fit(10, tune=20, chains=2, progressbar=False)
    began = time.process_time()
    fit = model.fit(random_seed=seed, progressbar=False)
    cpu, ess = time.process_time() - began, fit.summary(effects=True)["ess_bulk"].min()
    steps = float(fit.idata["sample_stats"]["n_steps"].mean())
    return {"seconds": cpu / ess, "cpu": cpu, "ess": ess, "steps": steps, "ok": fit.diagnose().ok}


def loo(path: str) -> dict[str, float]:
    fit = nigdm.load(path)
    began = time.process_time()
    elpd = nigdm.compare({"fit": fit})["elpd"].iloc[0]
    return {"seconds": time.process_time() - began, "elpd": elpd}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    serve({"gradients": answer, "effective_draw": effective_draw, "loo": loo})
