"""Does each kind of design give back its true values?

python validation/recovery.py [hierarchy] [deadline] [go_no_go] [start_bias] [correlated_slopes]
"""

import pandas as pd
from common import SEEDS, design, main

import nigdm_pymc as nigdm

SAMPLER = {"draws": 500, "tune": 400, "chains": 2, "progressbar": False}
LEAST_COVERAGE, MOST_OF_PRIOR = 0.85, 0.5
RATCLIFF = {"sn": 0, "st": 0, "lapse": 0}
TYPICAL = {"v": 1.0, "a": 1.6, "t": 0.3, "sv": 0.8}
SPREADS = {"v_sd_subject": 0.3, "a_sd_subject": 0.15, "t_sd_subject": 0.15}


def recovers(model: nigdm.Model, values: dict[str, float]) -> bool:
    study = nigdm.recover(
        model, values=values, replicates=len(SEEDS), random_seed=SEEDS[0], **SAMPLER
    )
    table = study.summary().set_index("parameter")
    print(table[["bias", "rmse", "coverage", "width", "of_prior"]].round(3).to_string())
    print(
        f"coverage {table['coverage'].mean():.1%}; width over the prior's: median "
        f"{table['of_prior'].median():.2f}, largest {table['of_prior'].max():.2f}; largest R-hat "
        f"{study.fits['r_hat'].max():.3f}; {study.fits['divergences'].sum()} divergences"
    )
    return table["coverage"].mean() >= LEAST_COVERAGE and table["of_prior"].max() < MOST_OF_PRIOR


def hierarchy() -> bool:
    """20 subjects with 500 trials each, and the NIGDM without st."""
    plan = design(250, subject=20, condition=["a", "b"])
    model = nigdm.Model(plan, subject="subject", v="condition + (1|subject)", st=0, lapse_max=4)
    return recovers(model, TYPICAL | SPREADS | {"v_condition": 0.6, "sn": 0.35, "lapse": 0.01})


def deadline() -> bool:
    """A deadline cuts a fifth of the trials. Leaving those out instead must bias the estimates."""
    values = TYPICAL
    limit = nigdm.simulate(200_000, **values, random_seed=0)["rt"].quantile(0.8).round(2)
    model = nigdm.Model(design(2000, subject=1), deadline=limit, **RATCLIFF)
    print(f"deadline {limit} s")
    met, tables = recovers(model, values), []
    for seed in SEEDS:
        answered = model.simulate(values, random_seed=seed).dropna()
        tables.append(nigdm.Model(answered, **RATCLIFF).fit(**SAMPLER, random_seed=seed).summary())
    table = pd.concat(tables)
    truth = table.index.map(values)
    table = table.assign(
        bias=table["mean"] - truth, coverage=table["lower"].le(truth) & table["upper"].ge(truth)
    )
    print("With the deadline ignored", table.groupby("name")[["bias", "coverage"]].mean().round(3))
    return met and table["coverage"].mean() < 0.5


def go_no_go() -> bool:
    plan = design(1000, signal=["go", "stop"])
    task = {"stimulus": ("signal", "go"), "no_go": "lower", "deadline": 2.0}
    return recovers(
        nigdm.Model(plan, z="1", sv=0, **task, **RATCLIFF), {"v": 1.2, "a": 1.6, "t": 0.3, "z": 0.6}
    )


def start_bias() -> bool:
    plan = design(100, subject=12, side=["left", "right"])
    model = nigdm.Model(
        plan, subject="subject", z="1 + (0|subject)", stimulus=("side", "right"), **RATCLIFF
    )
    return recovers(model, TYPICAL | SPREADS | {"z": 0.6})


def correlated_slopes() -> bool:
    plan = design(60, subject=50, condition=["a", "b"])
    model = nigdm.Model(plan, v="condition + (condition|subject)", sv=0, **RATCLIFF)
    values = {"v": 1.0, "a": 1.6, "t": 0.3, "v_condition": -0.5, "v_corr_subject": 0.6}
    return recovers(model, values | {"v_sd_subject": 0.6, "v_condition_sd_subject": 0.6})


if __name__ == "__main__":
    main({s.__name__: s for s in (hierarchy, deadline, go_no_go, start_bias, correlated_slopes)})
