"""Measure the figures on single trials in docs/evidence/calibration.md.

python validation/trial_effects.py [sampled] [coverage]
"""

import time

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from common import QUIET, SEEDS, design, main, state

import nigdm_pymc as nigdm

EFFECTS = ("drift", "noise")
MOST_ERRORS = 4.0  # Monte Carlo standard errors, over some dozens of comparisons
STATED, SLACK = 0.95, 0.02
# The Monte Carlo error of each column of a normal posterior, as a multiple of SD/√ESS
COLUMN_ERRORS = {"": 1.0, "_sd": 0.71, "_lower": 2.67, "_upper": 2.67}


def simulated(subjects: int, each: int, seed: int, **others: float) -> pd.DataFrame:
    rng, trials = np.random.default_rng(seed), design(each, subject=subjects)
    v, a, t = rng.standard_normal((3, subjects))[:, trials["subject"]]
    own = {"v": 1 + 0.3 * v, "a": 1.5 * np.exp(0.15 * a), "t": 0.3 * np.exp(0.15 * t)}
    drawn = nigdm.simulate(len(trials), **own, sv=1, sn=0.5, **others, random_seed=rng)
    return trials.join(drawn.rename(columns={name: f"true_{name}" for name in EFFECTS}))


def errors_apart(first: nigdm.Fit, second: nigdm.Fit, statistic: str) -> float:
    """The largest difference in a coefficient's mean or SD, in Monte Carlo standard errors."""
    draws = first.vectors(), second.vectors()
    values = [(np.mean if statistic == "mean" else np.std)(x, axis=(0, 1)) for x in draws]
    errors = [array_stats.mcse(x, chain_axis=0, draw_axis=1, method=statistic) for x in draws]
    return float(np.max(np.abs(values[0] - values[1]) / np.hypot(*errors)))


def sampled() -> bool:
    """One data set, with each trial's drift and noise sampled and with them integrated out."""
    trials, fits, runs = simulated(4, 100, SEEDS[0]), {}, {}
    for kind, draws in (("marginal", 2000), ("sampled", 4000)):
        model = nigdm.Model(trials, subject="subject", st=0, lapse=0, trial_effects=kind)
        options = {"cores": 1, "target_accept": 0.95, "random_seed": 1, **QUIET}
        model.fit(10, tune=20, chains=1, **options)  # fills the compiler's cache
        began = time.process_time()
        fits[kind] = fit = model.fit(draws, **options)
        seconds, ess = time.process_time() - began, fit.summary(effects=True)["ess_bulk"].min()
        runs[kind] = state(fit) | {"seconds": seconds, "bulk": ess, "rate": ess / seconds}
    table = pd.DataFrame(runs).T
    print(table.round(3).to_string())
    print(
        "Ratio of effective draws a CPU second: "
        f"{table['rate'].iloc[0] / table['rate'].iloc[1]:.1f}"
    )

    apart = {statistic: errors_apart(*fits.values(), statistic) for statistic in ("mean", "sd")}
    print(f"Largest differences of coefficients, in Monte Carlo errors: {apart}")
    one, other = (fit.trial_estimates(draws=4000) for fit in fits.values())
    # The trials' draws are not kept, so their error is taken from the slowest coefficient's.
    error, close = np.sqrt((1 / table["bulk"]).sum()), True
    for name in EFFECTS:
        for end, factor in COLUMN_ERRORS.items():
            gaps = (one[name + end] - other[name + end]).abs() / one[f"{name}_sd"]
            close &= gaps.max() < MOST_ERRORS * factor * error
            print(
                f"{name + end:<12} differs by {gaps.median():.3f} posterior SD in the median "
                "trial, "
                f"and {gaps.max():.3f} at most (allowed: {MOST_ERRORS * factor * error:.3f})"
            )
    return close and max(apart.values()) < MOST_ERRORS


def scored(each: int, seed: int) -> pd.DataFrame:
    """For each trial of one data set: whether its intervals hold the truth, and squared errors."""
    trials = simulated(8, each, seed, lapse=0.02, lapse_max=4)
    fit = nigdm.Model(trials, subject="subject", st=0, lapse_max=4).fit(random_seed=seed, **QUIET)
    table = fit.trial_estimates()
    rank = table.groupby(["subject", "response"])["rt"].rank(pct=True)
    scores = {"response": table["response"], "third": np.ceil(3 * rank).astype(int)}
    for name in EFFECTS:
        truth = table[f"true_{name}"]
        scores[name] = truth.between(table[f"{name}_lower"], table[f"{name}_upper"])
        scores[f"{name}, estimate"] = (table[name] - truth) ** 2
        scores[f"{name}, subject"] = (
            truth.groupby(table["subject"]).transform("mean") - truth
        ) ** 2
    print(seed, state(fit), flush=True)
    return pd.DataFrame(scores).assign(seed=seed)


def coverage() -> bool:
    """Intervals must hold the truth at their rate, and estimates beat each subject's true mean."""
    scores = pd.concat(scored(250, seed) for seed in SEEDS)
    by_set = scores.groupby("seed")[list(EFFECTS)].mean()
    print(f"Coverage in single data sets\n{by_set.agg(['min', 'mean', 'max']).round(3)}")
    cells = scores.groupby(["response", "third"])
    rates = cells[list(EFFECTS)].mean()
    print(rates.assign(trials=cells.size()).round(3).to_string())
    squares = scores.filter(like=", ")
    print(f"Root mean squared errors\n{np.sqrt(squares.mean()).round(3).to_string()}")
    errors = squares.groupby(scores["seed"]).mean()
    wins = {
        name: int((errors[f"{name}, estimate"] < errors[f"{name}, subject"]).sum())
        for name in EFFECTS
    }
    print(f"Data sets in which the estimates have the lower error: {wins}")
    return (rates - STATED).abs().max(axis=None) < SLACK and min(wins.values()) == len(SEEDS)


if __name__ == "__main__":
    main({"sampled": sampled, "coverage": coverage})
