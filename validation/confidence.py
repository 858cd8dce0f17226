"""Is the density with st right, do the models of confidence recover, and do they tell groups apart?

python validation/confidence.py [density] [2DSD] [dynaViTE] [groups] [law]

A model's study has 16 subjects with 300 trials each. It fits both models to each data set, so it
shows both the recovery and the choice of LOO. The last study fits public data.
"""

import itertools
import time

import numpy as np
import pandas as pd
from common import QUIET, SEEDS, design, main, picked, recovered, state
from scipy import special, stats

import nigdm_pymc as nigdm
from nigdm_pymc.families.confidence.process import ConfidenceProcess
from nigdm_pymc.likelihood.pointwise import evaluate

SHORT = QUIET | {"draws": 500, "retry": False}
TASK = {"rating": "confidence", "stimulus": ("side", "right"), "lapse_max": 6}
MODELS = {"2DSD": {}, "dynaViTE": {"weight": "1", "time_power": "1"}}
OF_2DSD = {
    "v_Intercept": 0.0,
    "v_coherence": 5.0,
    "v_sd_id": 0.2,
    "v_coherence_sd_id": 1.0,
    "a_Intercept": 0.45,
    "a_sd_id": 0.15,
    "t_Intercept": -1.1,
    "t_sd_id": 0.15,
    "post_time_Intercept": -0.7,
    "post_time_sd_id": 0.3,
    "criteria_Intercept": 1.1,
    "criteria_sd_id": 0.25,
    "gap_1_Intercept": -0.5,
    "gap_1_sd_id": 0.25,
    "gap_2_Intercept": -0.4,
    "gap_2_sd_id": 0.25,
    "sv": 0.7,
    "st": 0.15,
    "lapse": 0.01,
}
TRUTHS = {
    "2DSD": OF_2DSD,
    "dynaViTE": OF_2DSD
    | {"weight_Intercept": 0.0, "weight_sd_id": 0.3, "visibility_noise": 0.7, "visibility_sv": 0.5}
    | {"time_power": 0.6},
}
UNCORRELATED = {"v_corr_id": 0.0}


def dots(repeats: int, subjects: int) -> pd.DataFrame:
    return design(repeats, id=subjects, coherence=[0.05, 0.2, 0.45], side=["left", "right"])


def model_of(name: str, trials: pd.DataFrame) -> nigdm.ConfidenceModel:
    return nigdm.ConfidenceModel(trials, subject="id", v="coherence", **TASK, **MODELS[name])


def recovers_and_is_picked(name: str) -> bool:
    (rival,) = MODELS.keys() - {name}
    pairs = []
    for seed in SEEDS:
        trials = model_of(name, dots(50, 16)).simulate(
            TRUTHS[name] | UNCORRELATED, random_seed=seed
        )
        pairs.append([model_of(x, trials).fit(**SHORT, random_seed=seed) for x in (name, rival)])
        print(seed, *map(state, pairs[-1]), flush=True)
    is_recovered = recovered((true for true, _ in pairs), TRUTHS[name])
    return picked(pairs, is_nested=name == "2DSD") and is_recovered


DIFFERENCES = {"post_time": -0.9, "criteria": 0.5, "v": -0.5}  # on the scale of each link


def two_groups(
    differing: str, seed: int, subjects: int = 24, st: str | float = "1", **settings: object
) -> nigdm.Fit:
    """The fit lets the groups differ in all three, and in truth they differ in one."""
    planned = dots(34, subjects).assign(group=lambda x: np.where(x["id"] % 2, "patient", "control"))
    formulas = {"v": "coherence + group", "post_time": "group", "criteria": "group"}
    model = nigdm.ConfidenceModel(planned, subject="id", st=st, **formulas, **TASK)
    effects = {f"{name}_group": 0.0 for name in (*DIFFERENCES, "gap_1", "gap_2")}
    effects[f"{differing}_group"] = DIFFERENCES[differing]
    truth = OF_2DSD | UNCORRELATED | effects | {"v_Intercept": 0.5}
    estimated = {name: x for name, x in truth.items() if name not in model.fixed}
    trials = model.simulate(estimated, random_seed=seed)
    return model.update(trials=trials).fit(**SHORT | settings, random_seed=seed)


def differences_found(fit: nigdm.Fit) -> dict[str, bool]:
    """Whether each 95% interval leaves out 0."""
    rows = {name: fit.contrast(name, "group").iloc[0] for name in DIFFERENCES}
    return {name: not row["lower"] < 0 < row["upper"] for name, row in rows.items()}


def _raw_ratings_differ(trials: pd.DataFrame) -> dict[str, bool]:
    """By t-tests: of mean confidence, and of how much higher it is when correct."""
    is_correct = (trials["response"] == 1) == (trials["side"] == "right")
    means = trials.groupby(["group", "id", is_correct])["confidence"].mean().unstack()
    measures = {
        "mean rating": trials.groupby(["group", "id"])["confidence"].mean(),
        "correct − error": means[True] - means[False],
    }
    tests = {name: stats.ttest_ind(x["control"], x["patient"]) for name, x in measures.items()}
    return {name: test.pvalue < 0.05 for name, test in tests.items()}


def groups() -> bool:
    """In how many of ten data sets each difference is found."""
    counts = {}
    for differing in DIFFERENCES:
        rows = []
        for seed in SEEDS:
            fit = two_groups(differing, seed, chains=2)
            raw = _raw_ratings_differ(fit.model.trials)
            rows.append(
                differences_found(fit) | raw | {"R-hat < 1.05": fit.diagnose().r_hat < 1.05}
            )
        counts[differing] = pd.DataFrame(rows).sum()
        print(f"The groups differ in {differing}: {counts[differing].to_dict()}", flush=True)
    found = all(counts[name][name] >= 8 for name in ("post_time", "criteria"))
    return found and counts["v"][["post_time", "criteria"]].max() <= 2


def window_errors(has_visibility: bool, count: int, seed: int) -> np.ndarray:
    """Of the log-density with st, against 300 nodes in √T. Trials get any rating, likely or not."""
    rng = np.random.default_rng(seed)
    ranges = {"a": (0.7, 3), "z": (0.3, 0.7), "v": (-3, 3), "sv": (0, 2), "st": (0.01, 0.4)}
    spread = {"post_time": (0.001, 2)}
    if has_visibility:
        ranges |= {"weight": (0.05, 1), "visibility_sv": (0, 1.5), "time_power": (-0.3, 1.5)}
        spread |= {"visibility_noise": (0.1, 2)}
    spread |= {f"gap_{k}_{side}": (0.05, 1) for k in (1, 2) for side in ("upper", "lower")}
    p = {name: rng.uniform(*ends, count) for name, ends in ranges.items()} | {"t": 0.3}
    p |= {name: np.exp(rng.uniform(*np.log(ends), count)) for name, ends in spread.items()}
    p |= {f"criteria_{x}": p["a"] / 2 + rng.uniform(-0.5, 0.5, count) for x in ("upper", "lower")}
    process = ConfidenceProcess(4)
    rt, response, _ = process.draws.many(rng, process.rows(p, count)).T
    p |= {"rt": rt, "response": response, "rating": rng.integers(5, size=count)}
    first = np.sqrt(np.maximum(rt - p["t"] - p["st"] / 2, 0))
    last = np.sqrt(rt - p["t"] + p["st"] / 2)
    nodes, weights = np.polynomial.legendre.leggauss(300)
    roots = first + (last - first) * (nodes[:, None] + 1) / 2
    each = evaluate(process, p | {"rt": roots**2, "t": 0, "st": 0})[0]
    exact = special.logsumexp(each, 0, weights[:, None] * (last - first) * roots / p["st"])
    return np.abs(evaluate(process, p)[0] - exact)[exact > -15]


def density() -> bool:
    worst = 0.0
    for name in MODELS:
        errors = window_errors(name == "dynaViTE", 20_000, 1)
        print(
            f"{name}: 99.9% within {np.quantile(errors, 0.999):.0e}, all within {errors.max():.0e}"
        )
        worst = max(worst, errors.max())
    return worst < 1e-3


def law() -> bool:
    """All 16 subjects, with no trial of the main blocks left out, and with the defaults."""
    trials = nigdm.load_example("law").query("isCalibTrial == 0")
    given = {"stimulus": ("Stimulus", 2), "subject": "Subj_idx", "v": "coherence"}
    models = {"Model": nigdm.Model(trials, **given)}
    for name, own in MODELS.items():
        models[name] = nigdm.ConfidenceModel(
            trials, rating="Confidence", simultaneous=True, **given, **own
        )
    fits, converged = {}, []
    for seed, (name, model) in itertools.product((1, 2, 3), models.items()):
        began = time.process_time()
        fit = fits[name] = model.fit(**QUIET, cores=1, random_seed=seed)
        print(seed, f"{name}: {state(fit)}, {time.process_time() - began:.0f} s of CPU", flush=True)
        converged.append(fit.diagnose().ok)
    print(nigdm.compare({name: fits[name] for name in MODELS}).round(1))
    return all(converged)


if __name__ == "__main__":
    studies = {name: lambda name=name: recovers_and_is_picked(name) for name in MODELS}
    main({"density": density} | studies | {"groups": groups, "law": law})
