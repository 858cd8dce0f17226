"""Are correlations, the SDs of groups, and correlations with scores recovered?

python validation/individual_differences.py [correlation] [groups] [scores]

The subjects are drawn here with NumPy, and not by the package's own simulation of a model.
"""

from typing import Any

import numpy as np
import pandas as pd
from common import QUIET, SEEDS, design, main, recovered
from scipy import stats

import nigdm_pymc as nigdm

TYPICAL, SDS = np.array([1.0, np.log(1.6), np.log(0.3)]), np.array([0.4, 0.2, 0.15])
MEANS = dict(zip(("v_Intercept", "a_Intercept", "t_Intercept"), TYPICAL, strict=True))
TAGGED = dict.fromkeys("vat", "1 + (1|p|id)")
PLAIN = {"sv": 0, "sn": 0, "lapse": 0}
SCORE_SETS = 400


def people(count: int, rng: np.random.Generator, r: float = 0.5) -> Any:
    """Standard scores of v, log a and log t, of which the first two correlate."""
    return rng.multivariate_normal(np.zeros(3), [[1, r, 0], [r, 1, 0], [0, 0, 1]], count)


def trials_of(standard: Any, each: int, rng: np.random.Generator, **others: float) -> pd.DataFrame:
    plan = design(each, id=len(standard))
    v, a, t = (TYPICAL + SDS * standard)[plan["id"]].T
    drawn = nigdm.simulate(len(plan), v=v, a=np.exp(a), t=np.exp(t), **others, random_seed=rng)
    return plan.join(drawn[["rt", "response"]])


def correlated(seed: int, subjects: int = 60, each: int = 150) -> nigdm.Model:
    rng = np.random.default_rng(seed)
    return nigdm.Model(trials_of(people(subjects, rng), each, rng), **TAGGED, **PLAIN)


def correlation() -> bool:
    """Drift and boundary correlate by 0.5 among 60 subjects, with 150 trials each."""
    truth = MEANS | {f"{name}_sd_id": sd for name, sd in zip("vat", SDS, strict=True)}
    truth |= {"corr_id[v, a]": 0.5, "corr_id[v, t]": 0.0, "corr_id[a, t]": 0.0}
    return recovered((correlated(x).fit(**QUIET, random_seed=x) for x in SEEDS), truth)


def two_groups(seed: int, subjects: int = 60, each: int = 150) -> nigdm.Model:
    rng, is_patient = np.random.default_rng(seed), np.arange(subjects) % 2
    standard = people(subjects, rng, 0.0)
    standard[:, 0] *= np.where(is_patient, 1.5, 0.625)
    trials = trials_of(standard, each, rng)
    trials["group"] = np.array(["control", "patient"])[is_patient[trials["id"]]]
    return nigdm.Model(trials, subject="id", v="group + (1|gr(id, by=group))", **PLAIN)


def groups() -> bool:
    """The SD of the drift is 0.25 among 30 controls, and 0.6 among 30 patients."""
    truth = MEANS | {"v_group[patient]": 0.0, "v_sd_id[control]": 0.25, "v_sd_id[patient]": 0.6}
    truth |= {"a_sd_id": SDS[1], "t_sd_id": SDS[2]}
    return recovered((two_groups(x).fit(**QUIET, random_seed=x) for x in SEEDS), truth)


def with_scores(seed: int, subjects: int, each: int) -> tuple[nigdm.Model, pd.DataFrame]:
    """`related` correlates with v by 0.5. `through_a` goes with a, which goes with v, but not v."""
    rng = np.random.default_rng(seed)
    v, a, _ = (standard := people(subjects, rng)).T
    noise = rng.standard_normal((3, subjects))
    scores = {
        "unrelated": noise[0],
        "related": 0.5 * v + 0.75**0.5 * noise[1],
        "through_a": (a - 0.5 * v) * 0.8 + 0.52**0.5 * noise[2],
    }
    model = nigdm.Model(trials_of(standard, each, rng), **TAGGED, **PLAIN)
    return model, pd.DataFrame({"id": range(subjects), **scores})


def _score_rows(seed: int, subjects: int, each: int) -> pd.DataFrame:
    model, table = with_scores(seed, subjects, each)
    fit = model.fit(500, **QUIET, random_seed=seed)
    found = fit.correlate("v", table, on="id", random_seed=seed).set_index("score")
    draws = fit.parameter_draws("id")["v"].to_numpy().reshape(-1, subjects)
    by_hand = stats.pearsonr(draws[:, None], table[found.index].to_numpy().T, axis=-1).statistic
    found["hand_lower"], found["hand_upper"] = np.quantile(by_hand, [0.025, 0.975], axis=0)
    return found.assign(hand_mean=by_hand.mean(axis=0), truth=[0.0, 0.5, 0.0])


def scores() -> bool:
    """How often the interval misses the truth, beside that from correlating each draw by hand."""
    met, most = True, stats.binom.ppf(0.99, SCORE_SETS, 0.05) / SCORE_SETS
    least = stats.binom.ppf(0.01, SCORE_SETS, 0.05) / SCORE_SETS
    for subjects, each in ((20, 200), (60, 40)):
        rows = pd.concat(_score_rows(1000 + k, subjects, each) for k in range(SCORE_SETS))
        for way in ("", "hand_"):
            rows[f"{way}misses"] = ~rows["truth"].between(rows[f"{way}lower"], rows[f"{way}upper"])
        columns = ["truth", "mean", "misses", "hand_mean", "hand_misses"]
        table = rows.groupby("score", sort=False)[columns].mean()
        print(f"{subjects} subjects with {each} trials\n{table.round(3)}", flush=True)
        met &= table["misses"].max() <= most and table.loc["unrelated", "misses"] >= least
    return met


if __name__ == "__main__":
    main({"correlation": correlation, "groups": groups, "scores": scores})
