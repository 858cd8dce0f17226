"""The shortest call, on data that come from no model of the package. See untidy.py.

No effect is there in the population, and `sn` is 0. The data sets take turns at having no trouble,
each trouble alone, and all of them together. Every model names only the subjects and the
predictor.

    python validation/defaults.py [within between continuous race conflict learner]
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import untidy
from common import QUIET, main

import nigdm_pymc as nigdm

FIRST_SEED = 2601
SCENARIOS = {"none": (), **{x: (x,) for x in untidy.TROUBLES}, "all": untidy.TROUBLES}
MOST_FALSE, LEAST_COVERAGE, LARGE_SN, MOST_LARGE_SN, WIDEST = 0.1, 0.85, 0.2, 0.1, 0.5


class Study(NamedTuple):
    decisions: Callable[..., pd.DataFrame]
    model: Callable[..., Any]
    truth: dict[str, float]  # of the typical person, in own units
    nulls: tuple[str, ...]  # the coefficients that are 0
    scenarios: tuple[str, ...] = tuple(SCENARIOS)
    repeats: int = 15  # of each scenario
    size: tuple[int, int] = (12, 200)  # people, and trials of each
    codes: tuple[int, ...] = (1, -1)
    draws: int | str = "auto"
    recovers: bool = True  # else it is too small for that, and counts false effects alone


def _learner(trials: pd.DataFrame, **given: Any) -> nigdm.LearningModel:
    layout = {"trial": "trial", "block": "block", "rewards": ["upper", "lower"]}
    units = {"reward_centre": 0, "reward_scale": 1}  # those in which the true gain is given
    return nigdm.LearningModel(trials, learner="delta", **layout, **units, **given)


DIFFUSION = {"v": 1.5, "a": 1.4, "t": 0.45}
SMALLER = {"scenarios": ("st", "all"), "repeats": 10, "size": (10, 120)}
STUDIES = {
    "within": Study(
        untidy.diffusion, functools.partial(nigdm.Model, v="cue"), DIFFUSION, ("v_cue[b]",)
    ),
    "between": Study(
        functools.partial(untidy.diffusion, by_accuracy=False),
        functools.partial(nigdm.Model, v="group", z="group"),
        DIFFUSION,
        ("v_group[patient]", "z_group[patient]"),
        size=(16, 80),
        recovers=False,
    ),
    "continuous": Study(
        untidy.diffusion,
        functools.partial(nigdm.Model, v="x"),
        DIFFUSION,
        ("v_x",),
        size=(12, 100),
        recovers=False,
    ),
    "race": Study(
        untidy.race,
        functools.partial(nigdm.RaceModel, choices=[1, 2, 3], stimulus="target", v="match*group"),
        {"v": 0.8, "v_match[True]": 2.0, "a": 1.2, "t": 0.4},
        ("v_match:group[True, patient]",),
        codes=(1, 2, 3),
        draws=400,  # enough for an interval. To converge, such a race can take ten times as many.
        **SMALLER,
    ),
    "conflict": Study(
        untidy.conflict,
        functools.partial(nigdm.ConflictModel, congruency=("flankers", "same"), v="cue"),
        {"v": 2.5, "a": 1.2, "t": 0.45, "pulse": 0.15},
        ("v_cue[b]",),
        **SMALLER,
    ),
    "learner": Study(
        untidy.learner,
        functools.partial(_learner, gain="cue"),
        {"gain": 1.5, "learning_rate": 0.25, "a": 1.5, "t": 0.45},
        ("gain_cue[b]",),
        **SMALLER,
    ),
}


def trials_of(name: str, scenario: str, seed: int) -> pd.DataFrame:
    study, rng = STUDIES[name], np.random.default_rng(seed)
    people = untidy.People(design := untidy.design(*study.size, rng), rng)
    trials = study.decisions(design, people, study.truth)
    return untidy.with_troubles(trials, SCENARIOS[scenario], people, study.codes)


def _intervals(fit: nigdm.Fit, names: list[str]) -> pd.DataFrame:
    """Coefficients, and in their own units the parameters whose intercept is meant."""
    table = fit.summary()[["mean", "lower", "upper"]]
    own = {}
    for name in names:
        regression = fit.spec.coefficients.regressions.get(name)
        link = regression.applied_link if regression else "identity"
        row = table.loc[name if name in table.index else f"{name}_Intercept"]
        own[name] = {"log": np.exp, "logit": lambda x: 1 / (1 + np.exp(-x))}.get(link, np.array)(
            row
        )
    return pd.DataFrame(own, index=table.columns).T


def one(name: str, scenario: str, seed: int) -> pd.DataFrame:
    study = STUDIES[name]
    with warnings.catch_warnings(action="ignore"):
        model = study.model(trials_of(name, scenario, seed), subject="id")
        fit = model.fit(study.draws, cores=1, random_seed=seed, **QUIET)
        fit.add_prior(2000, random_seed=0)
    truth = study.truth | dict.fromkeys(study.nulls, 0.0)
    truth |= {} if model.fixed.get("sn", 0) == 0 and "sn" not in fit.labels() else {"sn": 0.0}
    table = _intervals(fit, list(truth)).assign(truth=truth)
    tree = fit.idata.copy()
    tree["posterior"] = fit.idata["prior"]
    prior = _intervals(nigdm.Fit(model, tree), list(truth))
    table["of_prior"] = (table["upper"] - table["lower"]) / (prior["upper"] - prior["lower"])
    facts = {"converged": fit.diagnose().ok, "seconds": fit.run["seconds"]}
    return table.rename_axis("name").reset_index().assign(scenario=scenario, seed=seed, **facts)


def judged(study: Study, rows: pd.DataFrame) -> bool:
    rows = rows.assign(covers=rows["truth"].between(rows["lower"], rows["upper"]))
    fits = rows.drop_duplicates("seed")
    false = (~rows[rows["name"].isin(study.nulls)].set_index("name")["covers"]).groupby("name")
    real = rows[rows["name"].isin(list(study.truth))]
    table = real.pivot_table("mean", "scenario", "name", sort=False)
    by_scenario = real.groupby("scenario", sort=False)
    table["coverage"] = by_scenario["covers"].mean()
    table["of_prior"] = real.pivot_table("of_prior", "scenario", "name").max(axis=1)
    met = (table["coverage"] >= LEAST_COVERAGE).all() and (table["of_prior"] < WIDEST).all()
    if len(sn := rows[rows["name"] == "sn"].set_index("scenario")["mean"]):
        table["sn"] = sn.groupby("scenario").mean()
        table["large_sn"] = (sn > LARGE_SN).groupby("scenario").mean()
        met &= (table["large_sn"] <= MOST_LARGE_SN).all()
    print(f"true values: {study.truth}\n{table.round(3).to_string()}")
    for name, count in false.sum().items():
        print(f"{name} excludes 0 in {count} of {len(fits)}")
    print(
        f"{fits['converged'].sum()} of {len(fits)} converged; "
        f"median {fits['seconds'].median():.0f} s a fit on one core"
    )
    return bool((met or not study.recovers) and (false.mean() <= MOST_FALSE).all())


def run(name: str) -> bool:
    study = STUDIES[name]
    jobs = enumerate(study.scenarios * study.repeats, FIRST_SEED + 1000 * [*STUDIES].index(name))
    tables = joblib.Parallel(-1)(joblib.delayed(one)(name, x, seed) for seed, x in jobs)
    return judged(study, pd.concat(tables, ignore_index=True))


if __name__ == "__main__":
    main({name: functools.partial(run, name) for name in STUDIES})
