"""Are attention and an onset delay recovered, and does LOO find attention where it is?

python validation/stages.py [attention] [onset]

`attention` simulates from the values and fixations of 20 of Krajbich's subjects.
"""

import functools
from collections.abc import Iterator

import numpy as np
from common import QUIET, SEEDS, design, main, picked, recovered

import nigdm_pymc as nigdm

SAMPLER = {"draws": 400, **QUIET}
ATTENTION = "d * where(fixitem == 1, itemval_1 - theta * itemval_2, theta * itemval_1 - itemval_2)"
SHARED = {"a_Intercept": 1.0, "a_sd_element": 0.25, "t_Intercept": -0.8, "t_sd_element": 0.2}
SHARED |= {"d_Intercept": -1.2, "d_sd_element": 0.3, "st": 0.25, "lapse": 0.01}
ONSET = {"taste_weight_Intercept": 1.0, "taste_weight_sd_id": 0.25, "health_weight_Intercept": 1.0}
ONSET |= {"health_weight_sd_id": 0.25, "duration_Intercept": -1.0, "duration_sd_id": 0.3}
ONSET |= {"a_Intercept": 0.8, "a_sd_id": 0.15, "t_Intercept": -0.9, "t_sd_id": 0.15, "st": 0.15}


def _truth(theta: float) -> dict[str, float]:
    return SHARED | {"theta_Intercept": theta, "theta_sd_element": 0.15}


@functools.cache
def _plan() -> nigdm.PiecewiseModel:
    return nigdm.PiecewiseModel(
        nigdm.load_example("krajbich").query("element <= 20"),
        duration="fixdur",
        subject="element",
        v=ATTENTION,
        define={"d": "1", "theta": "1"},
        priors={"d": "LogNormal(-1, 1)", "theta": "Normal(0.5, 0.5)"},
        fast_guess=0,
        lapse_max=10,
    )


def _fits(values: dict[str, float]) -> list[nigdm.Fit]:
    """A simulated table carries its own fixations, which go on beyond the recorded ones."""
    models = (_plan().with_outcomes(_plan().simulate(values, random_seed=seed)) for seed in SEEDS)
    return [x.fit(**SAMPLER, random_seed=seed) for x, seed in zip(models, SEEDS, strict=True)]


def _without_attention(fits: list[nigdm.Fit]) -> Iterator[nigdm.Fit]:
    rival = _plan().update(theta=1.0)
    for fit, seed in zip(fits, SEEDS, strict=True):
        yield rival.with_outcomes(fit.model.trials).fit(**SAMPLER, random_seed=seed)


def attention() -> bool:
    results = []
    for theta in (0.3, 0.0, 1.0):
        print(f"theta = {theta}", flush=True)
        fits = _fits(_truth(theta))
        results.append(recovered(fits, _truth(theta)))
        if theta == 0.3:
            results.append(picked(zip(fits, _without_attention(fits), strict=True), False))
    print("no attention in any subject", flush=True)
    fits = _fits(_truth(1.0) | {"theta_sd_element": 0.0})
    return picked(zip(_without_attention(fits), fits, strict=True), True) and all(results)


def onset() -> bool:
    """Taste counts from the start, and health only after a delay that differs between people."""
    trials = design(150, id=16)
    rng = np.random.default_rng(0)
    trials[["taste", "health"]] = rng.normal(size=(len(trials), 2))
    plan = nigdm.PiecewiseModel(
        trials,
        stages=2,
        subject="id",
        v="taste_weight * taste + where(stage == 2, health_weight * health, 0)",
        define={"taste_weight": "1", "health_weight": "1"},
        priors={"taste_weight": "Normal(0, 2)", "health_weight": "Normal(0, 2)"},
        lapse=0,
    )
    models = (plan.with_outcomes(plan.simulate(ONSET, random_seed=seed)) for seed in SEEDS)
    fits = (x.fit(**QUIET, random_seed=seed) for x, seed in zip(models, SEEDS, strict=True))
    return recovered(fits, ONSET)


if __name__ == "__main__":
    main({"attention": attention, "onset": onset})
