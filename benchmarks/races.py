"""What the races cost, as ratios in one run.

python benchmarks/races.py [hssm] [accumulators] [speed_acc]

`hssm` uses the peers' environment of run.py. docs/evidence/speed.md has the results. The status is
1 if a ratio misses.
"""

import functools
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from run import job
from timing import best_seconds

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.draws import given_vector
from nigdm_pymc.inference.log_likelihood import Likelihood

TRIALS, ROUNDS = 4000, 3
VALUES = {"v_Intercept": 1.0, "v_match[True]": 2.0, "a": 1.0}
LBA = {"accumulators": "ballistic", "start": 0.6, "t": 0.2}
VARIANTS = {
    "racing diffusion": {"t": 0.2},
    "the same, with a deadline and cut-offs": {"t": 0.2, "deadline": 0.6, "rt_range": (0.25, 2)},
    "the same, with sv and sn": {"t": 0.2, "sv": 0.8, "sn": 0.3},
    "LBA": LBA,
}
WITH_ST = ("racing diffusion", "the same, with sv and sn", "LBA")


def simulated(count: int, **arguments: object) -> nigdm.RaceModel:
    design = pd.DataFrame({"target": np.arange(TRIALS) % count})
    plan = nigdm.RaceModel(design, stimulus="target", lapse=0, **{"st": 0} | arguments)
    return plan.with_outcomes(plan.simulate(VALUES, random_seed=1))


def gradient_of(model: nigdm.RaceModel) -> Callable[[], float]:
    """It measures the nanoseconds of a fit's log-likelihood and gradient, for each trial."""
    work = functools.partial(Likelihood(model.spec), given_vector(model.coefficients, VALUES))
    return lambda: 1e9 * best_seconds(work, 0.5) / TRIALS


def least(measures: Mapping[object, Callable[[], float]]) -> pd.Series:
    """In turns, since a shared machine's speed changes from minute to minute."""
    return pd.DataFrame([{k: x() for k, x in measures.items()} for _ in range(ROUNDS)]).min()


def hssm() -> bool:
    def nanoseconds(side: str, **arguments: object) -> float:
        return 1e9 * job(side, "lba", **arguments)["seconds"]

    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        for count in (2, 3, 4):
            model = simulated(count, **LBA | {"t": 0})
            model.trials.to_csv(path := f"{folder}/{count}.csv")
            timed = functools.partial(nanoseconds, path=path, count=count)
            rows[count] = least(
                {
                    "ours": functools.partial(timed, "ours"),
                    "ours in a fit": gradient_of(model),
                    "HSSM's default": functools.partial(timed, "peers", jax=count == 4),
                    "HSSM by JAX": functools.partial(timed, "peers", jax=True),
                }
            )
    table = pd.DataFrame(rows).T
    ratios = table.filter(like="HSSM").div(table["ours"], axis=0)
    print(table.join(ratios.add_suffix(", ratio")).round(1).to_string())
    return bool((ratios >= 10).all(axis=None))


def accumulators() -> bool:
    """The time for each accumulator may not rise with their number, beyond a tenth for noise."""
    counts = (2, 4, 10)
    table = pd.DataFrame(
        {
            name: least({count: gradient_of(simulated(count, **own)) for count in counts})
            for name, own in VARIANTS.items()
        }
    ).T
    print(table.assign(ratio=table[10] / table[2]).round(1).to_string())
    factors = {}
    for name in WITH_ST:  # more responses make smaller cells, which share less
        models = {count: simulated(count, **VARIANTS[name], st=0.1) for count in table}
        factors[name] = least({k: gradient_of(x) for k, x in models.items()}) / table.loc[name]
    print(f"With st, times as long:\n{pd.DataFrame(factors).T.round(1).to_string()}")
    return bool((table[10] / table[2] <= 1.1 * 5).all())


def speed_acc() -> bool:
    trials = nigdm.load_example("speed_acc").query("not censor")
    given = {"subject": "id", "stimulus": "stim_cat", "v": "match + (1|id)", "st": 0}
    race = functools.partial(nigdm.RaceModel, trials, **given)
    models = {
        "diffusion with st": nigdm.Model(
            trials, subject="id", stimulus=("stim_cat", "word"), st="1"
        ),
        "racing diffusion": race(),
        "LBA": race(accumulators="ballistic"),
    }
    rows = []
    for seed in (1, 2, 3):
        for name, model in models.items():
            model.fit(20, tune=20, chains=1, progressbar=False)  # which loads the kernels
            start = time.process_time()
            verdict = model.fit(cores=1, progressbar=False, random_seed=seed).diagnose()
            row = {"seed": seed, "model": name, "cpu": time.process_time() - start}
            rows.append(row | {"converged": verdict.ok, "r_hat": verdict.r_hat, "ess": verdict.ess})
    table = pd.DataFrame(rows)
    table["ratio"] = table["cpu"] / table.groupby("seed")["cpu"].transform("first")
    print(table.round(3).to_string(index=False))
    return bool(table["converged"].all() and (table["ratio"] <= 3).all())


def main() -> int:
    known = {part.__name__: part for part in (hssm, accumulators, speed_acc)}
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"There is no benchmark {min(unknown)}. Choose from: {', '.join(known)}.")
    warnings.simplefilter("ignore", nigdm.Notice)
    warnings.simplefilter("ignore", nigdm.ConvergenceWarning)
    results = [known[name]() for name in sys.argv[1:] or known]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
