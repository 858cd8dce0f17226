"""Small simulated experiments and quick fits, for the tests of checks and reports."""

import functools
import warnings

import numpy as np
import pandas as pd

import nigdm_pymc as nigdm

WIENER = {"sv": 0, "sn": 0, "lapse": 0}


def experiment(n=1200, subjects=1, levels=("easy", "hard"), seed=1, **parameters):
    """The drift falls from 2 to 0.7 over the levels, towards the side that `side` names."""
    row = np.arange(n)
    level, side = row % len(levels), row // len(levels) % 2
    subject = row // (2 * len(levels)) % subjects
    v = np.linspace(2, 0.7, len(levels))[level]
    v = v * (1 - 2 * side) if parameters.pop("sided", False) else v
    drawn = nigdm.simulate(n, **{"v": v, "a": 1.6, "t": 0.3, **parameters}, random_seed=seed)
    design = {"condition": np.array(levels)[level], "side": np.array(["right", "left"])[side]}
    return pd.DataFrame({"subject": subject, **design}).join(drawn[["rt", "response"]])


def quietly(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nigdm.Notice)
        warnings.simplefilter("ignore", nigdm.ConvergenceWarning)
        return function(*arguments, **options)


def fitted(trials, draws=150, chains=2, **options):
    model = quietly(nigdm.Model, trials, **{"v": "condition", **WIENER, **options})
    settings = {"tune": 200, "chains": chains, "cores": 1, "progressbar": False, "random_seed": 1}
    return quietly(model.fit, draws, **settings)


@functools.cache
def slow_errors(sv):
    """A fit of trials whose drift varies. `sv="1"` is the model that made them."""
    return fitted(experiment(1000, sv=2.5), 250, sv=sv)


@functools.cache
def of_task(name):
    """A fit of the right model for each kind of task."""
    stimulus = {"stimulus": ("side", "right")}
    options = {
        "subjects": {"subject": "subject"},
        "deadline": {"deadline": 1.0},
        "no_go": {"no_go": "lower", "deadline": 2.0},
        "rt_range": {"rt_range": (0.45, 1.5)},
        "truncated": {"rt_range": (0.45, 1.5), "omission": 0},
        "stimulus": stimulus,
        "no_go with stimulus": {"no_go": "lower", **stimulus},
    }[name]
    return fitted(experiment(600, subjects=3, sided="stimulus" in options), **options)


TASKS = (
    "subjects",
    "deadline",
    "no_go",
    "rt_range",
    "truncated",
    "stimulus",
    "no_go with stimulus",
)
