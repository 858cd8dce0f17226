"""Are both races recovered with four responses, and are the NIG race's sv and sn?

python validation/races.py [recovery] [variability]
"""

import numpy as np
from common import QUIET, SEEDS, design, main, recovered

import nigdm_pymc as nigdm

DIRECTIONS = ["left", "up", "right", "down"]
SHARED = {"v_sd_id": 0.3, "v_match_sd_id[True]": 0.4, "a_sd_id": 0.15, "lapse": 0.02}
SHARED |= {"a_accumulator[up]": 0.15, "a_accumulator[right]": 0.0, "a_accumulator[down]": -0.1}
SHARED |= {"t_Intercept": np.log(0.25), "t_sd_id": 0.15}
TRUTH = {
    "diffusion": SHARED | {"v_Intercept": 0.8, "v_match[True]": 2.2, "a_Intercept": np.log(1.5)},
    "ballistic": SHARED
    | {"v_Intercept": 0.6, "v_match[True]": 2.2, "a_Intercept": np.log(0.9), "start": 0.7},
}
VARYING = {"v_Intercept": 0.8, "v_match[True]": 2.2, "a": 1.5, "t": 0.25, "sv": 0.8, "sn": 0.4}


def model_of(kind: str, seed: int, subjects: int = 12, each: int = 75) -> nigdm.RaceModel:
    plan = nigdm.RaceModel(
        design(each, id=subjects, target=DIRECTIONS),
        accumulators=kind,
        choices=DIRECTIONS,
        stimulus="target",
        subject="id",
        v="match + (match||id)",
        a="accumulator + (1|id)",
        st=0,
        lapse_max=4,
    )
    return plan.update(trials=plan.simulate(TRUTH[kind], random_seed=seed))


def recovery() -> bool:
    results = []
    for kind, truth in TRUTH.items():
        print(kind)
        fits = (model_of(kind, seed).fit(**QUIET, random_seed=seed) for seed in SEEDS)
        results.append(recovered(fits, truth))
    return all(results)


def variability() -> bool:
    """The NIG race's sv and sn, from 8,000 trials of one subject."""
    trials = design(2000, target=DIRECTIONS)
    plan = nigdm.RaceModel(trials, stimulus="target", sv="1", sn="1", st=0, lapse=0)
    models = (plan.update(trials=plan.simulate(VARYING, random_seed=seed)) for seed in SEEDS)
    fits = (x.fit(**QUIET, random_seed=seed) for x, seed in zip(models, SEEDS, strict=True))
    return recovered(fits, VARYING)


if __name__ == "__main__":
    main({"recovery": recovery, "variability": variability})
