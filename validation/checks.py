"""Can the checks fail, and do they pass the right model?

    python validation/checks.py

Every figure counts data sets whose seeds are 1, 2, 3, and so on. It exits with 1 on a miss.
"""

import functools
import sys
import warnings

import numpy as np
import pandas as pd

import nigdm_pymc as nigdm

WIENER = {"sv": 0, "sn": 0, "st": 0, "lapse": 0}
GENERATING = {"wiener": {}, "sv": {"sv": 1.5}, "sn": {"sn": 0.6}}
SUBJECTS, CONDITIONS, BLOCKS, REPEATS = 20, 6, 5, 5


def fitted(trials, seed, **options):
    model = nigdm.Model(trials, **{"v": "condition", **WIENER, **options})
    return model.fit(500, tune=300, chains=2, cores=1, progressbar=False, random_seed=seed)


def three_conditions(seed, **parameters):
    condition = np.tile(["easy", "medium", "hard"], 1000)
    v = np.tile([2.5, 1.5, 0.6], 1000)
    trials = nigdm.simulate(3000, v=v, a=1.6, t=0.3, **parameters, random_seed=seed)
    return trials[["rt", "response"]].assign(condition=condition)


@functools.cache
def fit_of(generating, model, seed):
    trials = three_conditions(seed, **GENERATING[generating])
    return fitted(trials, seed, **dict.fromkeys(GENERATING[model], "1"))


@functools.cache
def fit_of_subjects(seed):
    """Accuracy runs up to 99%, so that many cells have few errors or none."""
    rng = np.random.default_rng([seed, 1])
    subject, level, block, _ = np.indices((SUBJECTS, CONDITIONS, BLOCKS, REPEATS)).reshape(4, -1)
    v, a, t = (rng.normal(0, sd, SUBJECTS)[subject] for sd in (0.3, 0.15, 0.15))
    trials = nigdm.simulate(
        len(subject),
        v=0.5 + 0.5 * level + v,
        a=1.5 * np.exp(a),
        t=0.3 * np.exp(t),
        lapse=0.02,
        lapse_max=4,
        random_seed=seed,
    )
    trials = trials[["rt", "response"]].assign(subject=subject, condition=level, block=block)
    return fitted(
        trials, seed, v="C(condition) + (1|subject)", subject="subject", lapse="1", lapse_max=4
    )


def fit_with_deadline(seed):
    return fitted(three_conditions(seed), seed, deadline=1.0)


def flagged(fits, by=None):
    tables = [nigdm.check_predictions(fit, by=by) for fit in fits]
    return sum(table["misfit"].any() for table in tables), len(tables[0])


def leads(generating, first, second):
    """In how many of 10 data sets the first model leads the second by two standard errors."""
    count = 0
    for seed in range(1, 11):
        table = nigdm.compare({name: fit_of(generating, name, seed) for name in (first, second)})
        count += table.loc[second, "elpd_diff"] < -2 * table.loc[second, "dse"]
    return count


def findings():
    """What was counted, the count, and the range that it must lie in."""
    seeds, finest = range(1, 21), ["subject", "condition", "block"]
    cases = {
        "slow errors, fitted with sv=0": ((fit_of("sv", "wiener", k) for k in seeds), None, 20, 20),
        "slow errors, fitted with sv": ((fit_of("sv", "sv", k) for k in seeds), None, 0, 2),
        "right model, with a deadline": (map(fit_with_deadline, seeds), None, 0, 2),
        "right model, all trials together": (map(fit_of_subjects, seeds), [], 0, 2),
        "right model, 20 subjects": (map(fit_of_subjects, seeds), None, 0, 2),
        "right model, 5 trials a cell": (map(fit_of_subjects, seeds), finest, 0, 2),
    }
    for name, (fits, by, least, most) in cases.items():
        count, rows = flagged(fits, by)
        yield f"flagged, of 20: {name} ({rows:,} rows)", count, least, most
    yield "of 10, from sv: sv leads Wiener", leads("sv", "sv", "wiener"), 8, 10
    yield "of 10, from sn: sn leads Wiener", leads("sn", "sn", "wiener"), 8, 10
    yield "of 10, from Wiener: sv leads Wiener", leads("wiener", "sv", "wiener"), 0, 1


def main():
    warnings.simplefilter("ignore", nigdm.Notice)
    warnings.simplefilter("ignore", nigdm.ConvergenceWarning)
    table = pd.DataFrame(findings(), columns=["what", "count", "least", "most"])
    table["met"] = table["count"].between(table["least"], table["most"])
    print(table.to_string(index=False))
    return 0 if table["met"].all() else 1


if __name__ == "__main__":
    sys.exit(main())
