"""Small simulated experiments for the tests."""

import functools
import itertools
import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.draws import given_vector

QUICK = {"draws": 200, "tune": 200, "chains": 2, "cores": 1, "progressbar": False, "random_seed": 1}
# Where any draws will do. Until a sampler is tuned, it builds its deepest trees.
SHALLOW = {"sampler_options": {"maxdepth": 3}}
WIENER = {"sv": 0, "sn": 0, "lapse": 0}


@contextmanager
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", nigdm.Notice)
        warnings.simplefilter("ignore", nigdm.ConvergenceWarning)
        yield


def crossed(repeats, **factors):
    cells = pd.DataFrame(itertools.product(*factors.values()), columns=list(factors))
    return cells.iloc[np.repeat(np.arange(len(cells)), repeats)].reset_index(drop=True)


@functools.cache
def _experiment():
    rng = np.random.default_rng(0)
    table = crossed(10, subject=[1, 2, 3, 10], cond=["a", "b", "c"], side=["left", "right"])
    table["x"] = rng.normal(5, 2, len(table))
    table["item"] = rng.integers(6, size=len(table))
    table["group"] = np.where(table["subject"] < 3, "control", "patient")
    table["limit"] = rng.choice([0.9, 1.3], len(table))
    drift = 0.5 + 0.5 * (table["cond"] == "b")
    drawn = nigdm.simulate(len(table), v=drift, a=1.5, t=0.3, sv=0.5, random_seed=rng)
    return table.join(drawn[["rt", "response"]])


def experiment():
    """240 trials with every kind of predictor."""
    return _experiment().copy()


def model_of(trials=None, **arguments):
    with quiet():
        return nigdm.Model(experiment() if trials is None else trials, **arguments)


def quick_fit(model, **settings):
    with quiet():
        return model.fit(**QUICK | settings)


def working(model, values):
    """A missing value would give NaN or −inf by every route, and then any two routes agree."""
    vector = given_vector(model.coefficients, values)
    missing = np.array(model.coefficients.labels)[np.isnan(vector)]
    assert not missing.size, f"There is no value for {missing}."
    return model.coefficients.working(vector)
