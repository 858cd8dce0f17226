"""Is `collapse` recovered, does LOO pick it, and how many trials tell it from `sv`?

python validation/collapse.py [recovery] [picks] [data_needed]
"""

import numpy as np
import pandas as pd
from common import QUIET, SEEDS, design, main, picked, recovered

import nigdm_pymc as nigdm

GROUP = {"v_Intercept": 1.0, "v_sd_id": 0.3, "a_Intercept": np.log(2.2), "a_sd_id": 0.15}
GROUP |= {"t_Intercept": np.log(0.3), "t_sd_id": 0.15, "sv": 0.8, "collapse": 0.4, "lapse": 0.01}
ONE = {"v": 1.0, "a": 2.2, "t": 0.3, "sv": 0.8, "lapse": 0.01}
SIZES, COLLAPSES = (100, 300, 1000, 3000), (0.0, 0.15, 0.4)
SETTINGS = {"sn": 0, "st": 0, "lapse_max": 4}


def model_of(seed: int, collapse: float = 0.4, subjects: int = 12, each: int = 200) -> nigdm.Model:
    plan = nigdm.Model(design(each, id=subjects), subject="id", collapse="1 + (0|id)", **SETTINGS)
    trials = plan.simulate(GROUP | {"collapse": collapse}, random_seed=seed)
    return plan.update(trials=trials)


def pair_of(seed: int, collapse: float, **size: int) -> tuple[nigdm.Model, nigdm.Model]:
    """The generating model, and its rival. Both estimate sv."""
    model = model_of(seed, collapse, **size)
    return (model, model.update(collapse=0))[:: 1 if collapse else -1]


def recovery() -> bool:
    return recovered((model_of(seed).fit(**QUIET, random_seed=seed) for seed in SEEDS), GROUP)


def picks() -> bool:
    results = []
    for collapse in (0.4, 0.0):
        print(f"collapse = {collapse}")
        pairs = ([x.fit(**QUIET, random_seed=s) for x in pair_of(s, collapse)] for s in SEEDS)
        results.append(picked(pairs, is_nested=not collapse))
    return all(results)


def _one_subject(size: int, collapse: float, seed: int) -> dict[str, float]:
    trials = nigdm.simulate(size, **ONE, collapse=collapse, lapse_max=4, random_seed=seed)
    model = nigdm.Model(trials[["rt", "response"]], collapse="1", **SETTINGS)
    fit, fixed = (x.fit(**QUIET, random_seed=seed) for x in (model, model.update(collapse=0)))
    draws = fit.draws()
    factor = np.exp(fixed.marginal_likelihood(seed).log - fit.marginal_likelihood(seed).log)
    return {
        "trials": size,
        "collapse": collapse,
        "found": factor < 1 / 10,
        "ruled out": factor > 10,
        "sd of collapse": draws["collapse"].std(),
        "sd of sv": draws["sv"].std(),
        "correlation": draws["collapse"].corr(draws["sv"]),
        "sv": draws["sv"].mean(),
        "sv if fixed": fixed.draws()["sv"].mean(),
        "converged": fit.diagnose().ok,
    }


def data_needed() -> bool:
    """The share of 20 data sets of one subject in which the Bayes factor passes 10, each way."""
    seeds = range(101, 121)
    rows = pd.DataFrame(
        _one_subject(n, c, seed) for c in COLLAPSES for n in SIZES for seed in seeds
    )
    table = rows.groupby(["collapse", "trials"]).mean()
    print(table.round(3).to_string())
    return table["found"][0.0].max() <= 0.05 and table["found"][0.4, SIZES[-1]] >= 0.8


if __name__ == "__main__":
    main({"recovery": recovery, "picks": picks, "data_needed": data_needed})
