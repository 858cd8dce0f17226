"""A marginal likelihood's time, as a share of its fit's. docs/evidence/speed.md has the results."""

import sys
import time
import warnings

import numpy as np

import nigdm_pymc as nigdm

SEEDS = range(1, 4)
MODELS = {
    "default": {},
    "Wiener": {"sv": 0, "sn": 0, "lapse": 0},
    "st and correlated slopes": {"v": "stim + (stim|subj_idx)", "st": "1"},
    "theta, conflict and stimulation": {"a": "theta * conf * C(dbs)"},
}


def seconds(model: nigdm.Model, draws: int | str, seed: int) -> tuple[float, float]:
    began = time.perf_counter()
    fit = model.fit(draws, random_seed=seed, progressbar=False)
    fitted = time.perf_counter()
    fit.marginal_likelihood(seed)
    return fitted - began, time.perf_counter() - fitted


def main() -> None:
    warnings.simplefilter("ignore")
    trials, worst = nigdm.load_example("cavanagh"), 0.0
    base = nigdm.Model(trials, subject="subj_idx", v="stim + (1|subj_idx)", st=0)
    seconds(base, 100, 0)  # loads the compiled code
    for name, changes in MODELS.items():
        for draws in (1000, "auto"):
            times = np.array([seconds(base.update(**changes), draws, seed) for seed in SEEDS])
            (fit, evidence), ratios = np.median(times, axis=0), times[:, 1] / times[:, 0]
            print(
                f"{name}, draws={draws}: fit {fit:.1f} s, evidence {evidence:.1f} s, ratio "
                f"{ratios.min():.2f} to {ratios.max():.2f}",
                flush=True,
            )
            worst = max(worst, ratios.max())
    sys.exit(int(worst > 1))


if __name__ == "__main__":
    main()
