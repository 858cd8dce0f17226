"""What nonlinear formulas and correlated effects cost, as ratios in one run.

python benchmarks/formulas.py [gradients] [correlations]

docs/evidence/speed.md has the results.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from timing import best_seconds

import nigdm_pymc as nigdm
from nigdm_pymc.inference.initialisation import initialise

sys.path.insert(0, str(Path(__file__).parents[1] / "validation"))
import individual_differences
import own_models

HIGHEST_RATIO = 2
SEEDS = range(1, 4)
KERNELS = {"Wiener": {"sv": 0, "sn": 0, "lapse": 0}, "sv and sn": {"sv": "1", "sn": "1"}}


def gradient_seconds(models: list[nigdm.Model]) -> np.ndarray:
    """In turns, so that a busy moment does not favour one."""
    starts = [initialise(model.spec) for model in models]
    rounds = [
        [best_seconds(lambda x=x: x.posterior(x.centre), 0.2) for x in starts] for _ in range(5)
    ]
    return np.min(rounds, axis=0)


def gradients() -> float:
    """Against v ~ x + (1|id), where every trial has its own x, in both models."""
    worst, rng = 0.0, np.random.default_rng(0)
    for name in own_models.THEORIES:
        model = own_models.model_of(name, 1, subjects=20, each=500)
        trials = model.trials.assign(x=rng.normal(size=len(model.trials)))
        for column in {"c", "gain"} & {*trials}:
            trials[column] = trials[column] + rng.uniform(0, 1e-3, len(trials))
        for kernel, given in KERNELS.items():
            began = time.perf_counter()
            own = model.update(trials=trials, **given)
            initialise(own.spec)
            ready = time.perf_counter() - began
            ours, linear = gradient_seconds([own, own.update(v="x + (1|id)")])
            worst = max(worst, ours / linear)
            print(
                f"{name}, {kernel}: {1e6 * ours:.0f} µs against {1e6 * linear:.0f} µs, a ratio of "
                f"{ours / linear:.2f}; built and started in {ready:.1f} s",
                flush=True,
            )
    return worst


def seconds_per_effective_draw(model: nigdm.Model) -> tuple[float, int]:
    """Of the worst quantity, random effects included, and how many fits converged."""
    seconds, verdicts = 0.0, []
    for seed in SEEDS:
        began = time.process_time()
        verdicts.append(model.fit(random_seed=seed, progressbar=False).diagnose())
        seconds += time.process_time() - began
    return seconds / sum(x.ess for x in verdicts), sum(x.ok for x in verdicts)


def correlations() -> float:
    """Against (1|id) for v, a and t, with the default sv, sn and lapse, and 100 trials each."""
    worst, terms = 0.0, ("(1|id)", "(1|p|id)", "(1|gr(id, by=group))", "(1|p|gr(id, by=group))")
    for subjects in (15, 200):
        rng = np.random.default_rng(subjects)
        standard = individual_differences.people(subjects, rng)
        trials = individual_differences.trials_of(standard, 100, rng, sv=0.7, sn=0.3)
        trials["group"] = np.where(trials["id"] % 2, "patient", "control")
        models = (nigdm.Model(trials, st=0, **dict.fromkeys("vat", f"group + {x}")) for x in terms)
        costs = [seconds_per_effective_draw(model) for model in models]
        for term, (cost, converged) in zip(terms, costs, strict=True):
            worst = max(worst, cost / costs[0][0] if converged == len(SEEDS) else np.inf)
            print(
                f"{subjects} subjects, {term}: {1e3 * cost:.2f} ms of CPU for an effective draw, a "
                f"ratio of {cost / costs[0][0]:.2f}; {converged} of {len(SEEDS)} converged",
                flush=True,
            )
    return worst


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {"gradients": gradients, "correlations": correlations}
    worst = max(jobs[name]() for name in sys.argv[1:] or jobs)
    print(f"The largest ratio is {worst:.2f}, and the goal is at most {HIGHEST_RATIO}.")
    sys.exit(int(worst > HIGHEST_RATIO))
