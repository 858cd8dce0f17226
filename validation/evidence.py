"""Are marginal likelihoods, Bayes factors and power right? See docs/evidence/calibration.md."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import QUIET, SEEDS, design, main

import nigdm_pymc as nigdm

sys.path.append(str(Path(__file__).parents[1] / "tests"))

WIENER = {"sv": 0, "sn": 0, "lapse": 0}
TRUTH = {"v": 1.5, "v_sd_id": 0.4, "a": 1.5, "a_sd_id": 0.2, "t": 0.3, "t_sd_id": 0.2}


def integrals() -> bool:
    """Against quadrature, and against plain averages over the prior."""
    from inference.integrals import CASES

    rows = {}
    for case in CASES:
        model, expected = case()
        found = [model.fit(random_seed=x, **QUIET).marginal_likelihood(x) for x in SEEDS]
        worst = max(abs(x.log - expected) for x in found)
        rows[case.__name__] = {"worst error": worst, "se": np.mean([x.se for x in found])}
    print((table := pd.DataFrame(rows).T).round(3))
    return bool(table["worst error"].max() < 0.1)


def _model(subjects: int, trials: int, effect: float, seed: int, **terms: object) -> nigdm.Model:
    planned = design(trials // 2, id=subjects, c=["x", "y"])
    model = nigdm.Model(
        planned, subject="id", v="c + (1|id)", priors={"v_c": "Normal(0, 0.5)"}, **WIENER
    )
    return model.update(trials=model.simulate(TRUTH | {"v_c": effect}, random_seed=seed), **terms)


def errors() -> bool:
    """Is the standard error the spread between independent fits?"""
    cavanagh = nigdm.Model(nigdm.load_example("cavanagh"), subject="subj_idx", v="stim")
    models = {
        "Cavanagh": cavanagh,
        "Cavanagh, without st and slopes": cavanagh.update(v="stim + (1|subj_idx)", st=0),
        "200 subjects": _model(200, 40, -0.5, 1),
    }
    rows = {}
    for name, model in models.items():
        found = [model.fit(random_seed=x, **QUIET).marginal_likelihood(x) for x in SEEDS]
        rows[name] = {
            "quantities": model.coefficients.size,
            "spread": np.std([x.log for x in found], ddof=1),
            "se": np.mean([x.se for x in found]),
        }
    print((table := pd.DataFrame(rows).T).round(3))
    return bool((table["spread"] < 2 * table["se"]).all())


def routes() -> bool:
    """Savage–Dickey against bridge sampling, in hierarchical models."""
    rows = []
    for effect in (0.0, -0.15, -0.5):
        for seed in SEEDS:
            model = _model(10, 100, effect, seed)
            fits = {"full": model, "null": model.update(v="1")}
            fits = {name: x.fit(random_seed=seed, **QUIET) for name, x in fits.items()}
            logs = nigdm.compare(fits, method="evidence")["log_evidence"]
            ratio = fits["full"].hypothesis("v_c[y] = 0").iloc[0]
            bridged = logs["null"] - logs["full"]
            gap = np.log(ratio["bayes_factor"]) - bridged
            rows.append(
                {"effect": effect, "bridged": bridged, "gap": gap, "bound": bool(ratio["bound"])}
            )
    table = pd.DataFrame(rows)
    gaps, bounds = (table["gap"][table["bound"] == x] for x in (False, True))
    print(
        f"{len(gaps)} ratios differ in the log by {gaps.abs().median():.3f} in the median and "
        f"{gaps.abs().max():.3f} at most. {(bounds > 0).sum()} of {len(bounds)} bounds hold."
    )
    wins = table.assign(null=table["bridged"] > np.log(3), full=table["bridged"] < -np.log(3))
    print("Data sets with a Bayes factor above 3 for each model:")
    print(counts := wins.groupby("effect")[["null", "full"]].sum())
    picks = counts.loc[-0.5, "full"] >= 8 and counts.loc[0.0, "full"] <= 1
    return bool(gaps.abs().median() < 0.1 and (bounds > 0).mean() >= 0.9 and picks)


def power() -> bool:
    """With no effect, a one-sided hypothesis should find support one time in twenty."""
    model = nigdm.Model(design(100, c=["x", "y"]), v="c", **WIENER)
    values = {"v": 1.5, "v_c": 0, "a": 1.5, "t": 0.3}
    study = nigdm.recover(model, replicates=400, values=values, draws=500, random_seed=1, **QUIET)
    print(table := study.power("v_c[y] > 0").round(3))
    return bool(table["lower"].item() < 0.05 < table["upper"].item())


if __name__ == "__main__":
    main({study.__name__: study for study in (integrals, errors, routes, power)})
