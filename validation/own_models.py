"""Do nonlinear formulas give back their true values?

python validation/own_models.py [power_law] [prospect]

The true drifts are computed here with NumPy, and not by the package's reading of the formulas.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import QUIET, SEEDS, design, main, recovered

import nigdm_pymc as nigdm

SUBJECTS, TRIALS = 20, 280
SHARED = {"a_Intercept": np.log(1.6), "a_sd_id": 0.15, "t_Intercept": np.log(0.3), "t_sd_id": 0.15}
SHARED |= {"sv": 0.7, "lapse": 0.01}


class Theory(NamedTuple):
    arguments: dict[str, Any]
    truth: dict[str, float]
    drift: Callable[[pd.DataFrame, np.random.Generator], tuple[pd.DataFrame, Any]]


def by_subject(plan: pd.DataFrame, rng: np.random.Generator, mean: float, sd: float) -> Any:
    return rng.normal(mean, sd, plan["id"].nunique())[plan["id"]]


def power_drift(plan: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, Any]:
    c = np.resize([-0.5, -0.2, -0.05, 0, 0.05, 0.2, 0.5], len(plan))
    return plan.assign(c=c), by_subject(plan, rng, 4, 0.8) * np.sign(c) * np.abs(c) ** 0.7


def prospect_drift(plan: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, Any]:
    """A gamble of a gain and a loss against a sure amount of either sign."""
    (gain, loss), p = rng.integers(1, 21, (2, len(plan))), rng.uniform(0.2, 0.9, len(plan))
    sure = rng.integers(-5, 6, len(plan))
    aversion, k = (np.exp(by_subject(plan, rng, np.log(x), 0.25)) for x in (1.8, 0.35))
    of_sure = np.abs(sure) ** 0.8 * np.where(sure < 0, -aversion, 1)
    v = k * (p * gain**0.8 - (1 - p) * aversion * loss**0.8 - of_sure)
    return plan.assign(gain=gain, loss=loss, p=p, sure=sure), v


THEORIES = {
    "power_law": Theory(
        {
            "v": "k * sign(c) * abs(c)**g",
            "define": {"k": "1 + (1|id)", "g": "1"},
            "priors": {"k": "Normal(0, 5)", "g": "LogNormal(0, 0.5)"},
            "links": {"g": "log"},
        },
        {"k_Intercept": 4, "k_sd_id": 0.8, "g": 0.7},
        power_drift,
    ),
    "prospect": Theory(
        {
            "v": "k * (p * gain**alpha - (1 - p) * lambda * loss**alpha - safe)",
            "define": {
                "safe": "where(sure >= 0, sure**alpha, -lambda * (-sure)**alpha)",
                "k": "1 + (1|id)",
                "lambda": "1 + (1|id)",
                "alpha": "1",
            },
            "priors": {
                "k": "LogNormal(-1, 1)",
                "lambda": "LogNormal(0.5, 0.7)",
                "alpha": "LogNormal(0, 0.4)",
            },
            "links": {"k": "log", "lambda": "log"},
        },
        {"k_Intercept": np.log(0.35), "lambda_Intercept": np.log(1.8), "alpha": 0.8}
        | {"k_sd_id": 0.25, "lambda_sd_id": 0.25},
        prospect_drift,
    ),
}


def model_of(name: str, seed: int, subjects: int = SUBJECTS, each: int = TRIALS) -> nigdm.Model:
    rng = np.random.default_rng(seed)
    plan, v = THEORIES[name].drift(design(each, id=subjects), rng)
    a, t = (np.exp(by_subject(plan, rng, SHARED[f"{x}_Intercept"], 0.15)) for x in "at")
    guesses = {"lapse": SHARED["lapse"], "lapse_max": 4}
    drawn = nigdm.simulate(len(plan), v=v, a=a, t=t, sv=SHARED["sv"], **guesses, random_seed=rng)
    trials = plan.join(drawn[["rt", "response"]])
    return nigdm.Model(trials, subject="id", sn=0, st=0, lapse_max=4, **THEORIES[name].arguments)


def recovers(name: str) -> bool:
    fits = (model_of(name, seed).fit(**QUIET, random_seed=seed) for seed in SEEDS)
    return recovered(fits, THEORIES[name].truth | SHARED)


if __name__ == "__main__":
    main({name: lambda name=name: recovers(name) for name in THEORIES})
