"""Fits that several tests of results share."""

import functools

import numpy as np
from designs import WIENER, crossed, model_of, quick_fit

import nigdm_pymc as nigdm

LONG = {"draws": 2000, "retry": False}


def two_conditions(effect, trials=100):
    design = crossed(trials, c=["x", "y"])
    v = 1 + effect * (design["c"] == "y")
    return design.join(
        nigdm.simulate(len(design), v=v, a=1.5, t=0.3, random_seed=1)[["rt", "response"]]
    )


@functools.cache
def drift_fit(effect, prior=None):
    """Only the two drifts are estimated, so quadrature can check it."""
    priors = {"v_c": prior} if prior else None
    return quick_fit(
        model_of(two_conditions(effect), v="c", a=1.5, t=0.3, priors=priors, **WIENER), **LONG
    )


@functools.cache
def study():
    """Six people in two groups. No trial has c = z with d = q."""
    design = crossed(8, id=range(6), c=[*"xyz"], d=[*"pq"]).query("c != 'z' or d != 'q'")
    design = design.assign(
        group=np.where(design["id"] < 3, "one", "two"),
        x=np.random.default_rng(0).normal(size=len(design)),
    ).reset_index(drop=True)
    v = 1.5 - 0.5 * (design["c"] == "y") + 0.2 * design["id"]
    drawn = nigdm.simulate(len(design), v=v, a=1.2 + 0.15 * design["id"], t=0.3, random_seed=1)
    terms = {"v": "c + d + group + (c|id)", "a": "x * d + (d|id)", "z": "(1|id)", "sv": "1"}
    return quick_fit(
        model_of(design.join(drawn[["rt", "response"]]), subject="id", st=0, **WIENER | terms)
    )
