"""Are the learners recovered and told apart?

python validation/learning.py [identifiable] [recovery]

`recovery` keeps each data set's result in the folder NIGDM_STUDY_DIR, if that is set, and resumes
from there. NIGDM_CORES limits the cores that a fit uses.
"""

import os
from typing import Any

import joblib
import numpy as np
import pandas as pd
from common import QUIET, SEEDS, main, state

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.draws import prior_scalars

LEARNERS = ("nig", "delta")
COLUMNS = {"block": "block", "trial": "trial", "rewards": ("reward_upper", "reward_lower")}
SHARED = {"mu0": 0.0, "t": 0.4, "lapse": 0.01}
TYPICAL = {
    "nig": SHARED | {"rate": 2.0, "forgetting": 0.15, "kappa0": 1.0, "sigma0": 0.7, "a": 2.6},
    "delta": SHARED | {"gain": 1.0, "learning_rate": 0.3, "a": 1.8},
}
SPREADS = {
    "nig": {"rate": 0.3, "forgetting": 0.8, "a": 0.2, "t": 0.15},
    "delta": {"gain": 0.3, "learning_rate": 0.8, "a": 0.2, "t": 0.15},
}
RECOVERED = ("a_subject", "forgetting_subject", "learning_rate_subject")
# There are forty fits, so the chains are short, and early tuning may not take long trajectories.
SAMPLER = {"draws": 250, "tune": 200, "chains": 2, "sampler_options": {"maxdepth": 4}}
CORES = int(os.environ.get("NIGDM_CORES", 0)) or None


def bandit(subjects: int) -> pd.DataFrame:
    """Three blocks of 80 trials. Two options swap their rewards after every 20."""
    return nigdm.bandit_design(
        [55, 45], 5, trials=80, blocks=3, subjects=subjects, reversals=[20, 40, 60], random_seed=1
    )


def on_bandit(trials: pd.DataFrame, learner: str, **arguments: Any) -> nigdm.LearningModel:
    return nigdm.LearningModel(
        trials, learner=learner, feedback="chosen", st=0, lapse_max=5, **COLUMNS, **arguments
    )


def identifiable() -> bool:
    """Standard errors at the mode, with all of the NIG learner's parameters free."""
    met, truth = True, pd.Series(TYPICAL["nig"] | {"alpha0": 10})
    for subjects in (1, 20):
        design = bandit(subjects)
        design["block"] += 3 * design["subject"]  # one learner, with 240 or 4,800 trials
        trials = on_bandit(design, "nig").simulate(TYPICAL["nig"], random_seed=1)
        mode = on_bandit(trials, "nig", alpha0="1").optimize(random_seed=1)
        table = mode.estimates.set_index("parameter")[["estimate", "se"]].assign(truth=truth)
        table["se / estimate"] = table["se"] / table["estimate"]
        print(f"{len(trials)} trials\n{table.round(3)}", flush=True)
        met &= mode.converged and (abs(table["estimate"] - table["truth"]) < 3 * table["se"]).all()
    return bool(met)


@joblib.Memory(os.environ.get("NIGDM_STUDY_DIR"), verbose=0).cache
def replicate(source: str, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The generating learner's estimates, and a row for the fit of each learner."""
    models = {name: on_bandit(bandit(20), name, subject="subject") for name in LEARNERS}
    spreads = {f"{name}_sd_subject": x for name, x in SPREADS[source].items()}
    trials = models[source].simulate(TYPICAL[source] | spreads, random_seed=seed)
    fits = {
        name: model.with_outcomes(trials).fit(cores=CORES, random_seed=seed, **SAMPLER, **QUIET)
        for name, model in models.items()
    }
    estimates = fits[source].summary(effects=True).assign(truth=pd.Series(trials.attrs["truth"]))
    states = pd.DataFrame({name: state(fit) for name, fit in fits.items()}).T
    place = {"source": source, "seed": seed}
    return estimates.assign(**place), nigdm.compare(fits).join(states).assign(**place)


def _prior_widths(source: str) -> pd.Series:
    c = on_bandit(bandit(20), source, subject="subject").coefficients
    drawn = prior_scalars(c, 4000, np.random.default_rng(0))
    return pd.Series(np.ptp(np.quantile(drawn, [0.025, 0.975], axis=0), axis=0), c.labels)


def _recovered(source: str, estimates: pd.DataFrame) -> bool:
    kind = estimates.index.str.replace(r"\[.*", "", regex=True)
    groups, subjects = estimates[kind == estimates.index], estimates.assign(kind=kind)
    table = pd.DataFrame(
        {
            "truth": groups["truth"],
            "mean": groups["mean"],
            "coverage": groups["truth"].between(groups["lower"], groups["upper"]),
            "of_prior": groups["upper"] - groups["lower"],
        }
    )
    table = table.groupby("name", sort=False).mean()
    table["of_prior"] /= _prior_widths(source)
    each = subjects[kind != estimates.index].groupby(["kind", "seed"])
    r = each.apply(lambda x: x["truth"].corr(x["mean"])).groupby("kind").agg(["mean", "min"])
    print(f"{table.round(3)}\nCoverage of the group values: {table['coverage'].mean():.1%}")
    print(f"Correlation of the subjects' values with the truth:\n{r.round(2)}")
    narrower, correlated = table["of_prior"] < 0.8, r["mean"].filter(RECOVERED) >= 0.7
    return bool(table["coverage"].mean() >= 0.85 and narrower.all() and correlated.all())


def _picked(source: str, fits: pd.DataFrame) -> bool:
    # The winner's row holds zeros, so the sums are the loser's.
    signed = fits["elpd_diff"].where(fits.index == source, -fits["elpd_diff"])
    leads = signed.groupby(fits["seed"]).sum() / fits.groupby("seed")["dse"].sum()
    print(f"Lead over the other learner, in standard errors: {leads.round(1).tolist()}")
    worst = {"r_hat": ["median", "max"], "ess": "min", "divergences": "sum", "high_k": "sum"}
    print(fits.groupby("name").agg(worst))
    return bool((leads > 2).mean() >= 0.8)


def recovery() -> bool:
    """20 subjects of 240 trials. Both learners are fitted to ten data sets from each."""
    met = True
    for source in LEARNERS:
        print(f"\nData from the {source} learner")
        results = [replicate(source, seed) for seed in SEEDS]
        estimates, fits = map(pd.concat, zip(*results, strict=True))
        met &= _recovered(source, estimates) & _picked(source, fits)
    return met


if __name__ == "__main__":
    main({study.__name__: study for study in (identifiable, recovery)})
