"""Are formulas in time and leak computed rightly, are they recovered, and can LOO tell them apart?

python validation/dynamic.py [density] [simulator] [exponential] [leak] [spotlight] [mimicry]
    [monkeys] [flankers]

The three recoveries use 12 subjects with 300 trials each. The last two studies fit public data.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import QUIET, SEEDS, design, main, recovered, state
from scipy import integrate

import nigdm_pymc as nigdm
from nigdm_pymc.families.dynamic.process import DYNAMIC
from nigdm_pymc.likelihood.block import CDF, SURVIVAL
from nigdm_pymc.likelihood.pointwise import evaluate

sys.path.append(str(Path(__file__).parents[1] / "tests" / "families" / "dynamic"))
from formulas_in_time import function_of, inputs_of
from forward_equation import densities

RESPONSES = np.array([[1.0], [-1.0]])

EXPONENTIAL = {
    "v": "k * coh",
    "a": "a0 * exp(-time / tau)",
    "define": {"k": "1", "a0": "1", "tau": "1"},
    "priors": {"k": "Normal(0, 10)", "a0": "LogNormal(0.7, 0.6)", "tau": "LogNormal(0, 1)"},
}
# White, Ratcliff & Starns (2011). The target's share of attention rises as the spotlight narrows.
SPOTLIGHT = {
    "v": "p * (share + flankers * (1 - share))",
    "define": {
        "p": "1 + (1|id)",
        "share": "2 * Phi(0.5 / (0.05 + width * exp(-time / tau))) - 1",
        "width": "1",
        "tau": "1 + (1|id)",
    },
    "links": {"tau": "log"},
    "priors": {"p": "Normal(0, 5)", "width": "LogNormal(0.5, 0.7)", "tau": "LogNormal(-2.5, 0.7)"},
}
SHARED = {"t_Intercept": np.log(0.3), "t_sd_id": 0.1, "st": 0.1, "lapse": 0.01}
MODELS = {
    "exponential": (
        {"coh": [0.05, 0.15, 0.3]},
        EXPONENTIAL,
        {"k_Intercept": 8, "k_sd_id": 1.5, "a0_Intercept": np.log(2.4), "a0_sd_id": 0.12}
        | {"tau_Intercept": np.log(1.2), "tau_sd_id": 0.2},
    ),
    "leak": (
        {"coh": [0.1, 0.5]},
        {
            "v": "k * coh",
            "leak": "1 + (0|id)",
            "define": {"k": "1"},
            "priors": {"k": "Normal(0, 10)"},
        },
        {
            "k_Intercept": 8,
            "k_sd_id": 1.5,
            "a_Intercept": np.log(2.2),
            "a_sd_id": 0.12,
            "leak": 1.5,
        },
    ),
    "spotlight": (
        {"flankers": [1, -1]},
        SPOTLIGHT,
        {"p_Intercept": 3.5, "p_sd_id": 0.5, "a_Intercept": np.log(1.2), "a_sd_id": 0.12}
        | {"width": 1.8, "tau_Intercept": np.log(0.06), "tau_sd_id": 0.2},
    ),
}


def model_of(name: str, seed: int, subjects: int = 12, each: int = 300) -> nigdm.DynamicModel:
    factors, formulas, truth = MODELS[name]
    (levels,) = factors.values()
    plan = design(each // len(levels), id=subjects, **factors)
    model = nigdm.DynamicModel(plan, subject="id", lapse_max=4, **formulas)
    return model.update(trials=model.simulate(SHARED | truth, random_seed=seed))


def recovers(name: str) -> bool:
    length = {"draws": 500, "chains": 2} if name == "leak" else {}  # whose chains are slow
    fits = (model_of(name, seed).fit(**QUIET, **length, random_seed=seed) for seed in SEEDS)
    return recovered(fits, SHARED | MODELS[name][2])


# Each of the three gives slow errors, in decisions of about 0.6 s.
MIMICS = {
    "leak": ({"leak": "1"}, {"k": 8, "a": 1.4, "leak": 3}),
    "collapse": (EXPONENTIAL, {"k": 8, "a0": 2.4, "tau": 1.2}),
    "sv": ({"sv": "1"}, {"k": 8, "a": 1.7, "sv": 1}),
}


def mimic(name: str, trials: pd.DataFrame) -> nigdm.DynamicModel:
    plain = {"v": "k * coh", "define": {"k": "1"}, "priors": {"k": "Normal(0, 10)"}}
    return nigdm.DynamicModel(trials, lapse_max=5, **plain | MIMICS[name][0])


def leads_of(truth: str, count: int, seed: int) -> dict[str, float]:
    """Of the generating model over each rival, in standard errors, for one subject."""
    values = MIMICS[truth][1] | {"t": 0.3, "st": 0.1, "lapse": 0.01}
    trials = mimic(truth, design(count // 2, coh=[0.05, 0.3])).simulate(values, random_seed=seed)
    short = {"draws": 250, "chains": 2, "random_seed": seed}
    fits = {name: mimic(name, trials).fit(**QUIET, **short) for name in MIMICS}
    leads = {}
    for rival in [name for name in MIMICS if name != truth]:
        table = nigdm.compare({truth: fits[truth], rival: fits[rival]})
        leads[rival] = (table["elpd"][truth] - table["elpd"][rival]) / table["dse"].max()
    return leads


def mimicry() -> bool:
    """How often in ten data sets the true model leads, and trails, by two standard errors."""
    rows = []
    for count in (500, 2000, 8000):
        for truth in MIMICS if count < 8000 else ("leak", "sv"):  # a collapse is clear by then
            leads = pd.DataFrame(leads_of(truth, count, seed) for seed in SEEDS)
            for rival, x in leads.items():
                rows.append((count, truth, rival, (x > 2).sum(), (x < -2).sum(), x.median()))
                print(
                    "{:,} trials with {}, against {}: {} ahead, {} behind, median {:.1f}".format(
                        *rows[-1]
                    ),
                    flush=True,
                )
    return all(behind <= 1 for *_, behind, _ in rows)


def _shown(fit: nigdm.Fit, began: float) -> bool:
    print(fit, f"\n{state(fit)}, {time.process_time() - began:.0f} s of CPU\n", flush=True)
    return fit.diagnose().ok


def monkeys() -> bool:
    """The model of PyDDM's tutorial, with the defaults for all else."""
    trials, converged = nigdm.load_example("roitman"), []
    for monkey, own in trials.groupby("monkey"):
        print(f"monkey {monkey}, {len(own):,} trials")
        began = time.process_time()
        fit = nigdm.DynamicModel(own, leak="1", **EXPONENTIAL).fit(**QUIET, random_seed=1)
        converged.append(_shown(fit, began))
        straight = nigdm.Model(own, v="0 + coh", collapse="1", sv=0, sn=0, st="1")
        fits = {"exponential and leak": fit, "straight": straight.fit(**QUIET, random_seed=1)}
        print(nigdm.compare(fits).round(1))
    return all(converged)


def flankers() -> bool:
    trials = nigdm.load_example("flanker").rename(columns={"Subject": "id"})
    trials["flankers"] = np.where(trials["Comp"] == "comp", 1, -1)
    # In these data the width and tau trade off too closely for the chains to mix.
    spotlight = nigdm.DynamicModel(trials, subject="id", **SPOTLIGHT).update(width=1.8)
    models = {
        "spotlight": spotlight,
        "pulse": nigdm.ConflictModel(trials, subject="id", congruency="flankers"),
    }
    fits, converged = {}, []
    for name, model in models.items():
        began = time.process_time()
        fits[name] = model.fit(**QUIET, random_seed=1)
        converged.append(_shown(fits[name], began))
    print(nigdm.compare(fits).round(1))
    return all(converged)


def _between(rng: np.random.Generator, low: float, high: float) -> str:
    return f"{np.exp(rng.uniform(np.log(low), np.log(high))):.4g}"


KINDS = {
    "exponential": lambda x: (x(0.2, 4), f"{x(1.2, 4)} * exp(-time / {x(0.4, 3)})", 0),
    "hyperbolic": lambda x: (
        x(0.2, 4),
        f"{x(1.2, 3)} * (1 - 0.7 * time / (time + {x(0.1, 2)}))",
        0,
    ),
    "Weibull": lambda x: (
        x(0.2, 4),
        f"{x(1.2, 3)} * (0.3 + 0.7 * exp(-(time / {x(0.4, 2)})**{x(1, 4)}))",
        0,
    ),
    "urgency": lambda x: (f"{x(0.2, 3)} * (1 + {x(0.3, 3)} * time)", x(0.8, 2.5), 0),
    "spotlight": lambda x: (
        f"{x(2, 5)} * (4 * Phi(0.5 / (0.05 + {x(1, 3)} * exp(-time / {x(0.04, 0.2)}))) - 3)",
        x(0.8, 1.8),
        0,
    ),
    "leak": lambda x: (x(0.2, 4), x(0.8, 2), float(x(0.3, 10))),
    "unstable": lambda x: (x(0.2, 4), x(0.8, 3), -float(x(0.3, 5))),
    "leak, exponential": lambda x: (
        x(0.2, 4),
        f"{x(1.2, 4)} * exp(-time / {x(0.4, 3)})",
        float(x(0.3, 5)),
    ),
}


def errors_of(kind: str, rng: np.random.Generator, resolutions=(1, 2)) -> list[float]:
    """In the log-density, where the density is above a thousandth of its peak."""
    v, a, leak = KINDS[kind](lambda low, high: _between(rng, low, high))
    z = rng.uniform(0.35, 0.65)
    times = np.geomspace(0.004 * function_of(a)(0.0) ** 2, 4, 80)
    # The reference is too slow between narrower boundaries, or with a stronger drift.
    times = times[(function_of(a)(times) > 0.25) & (function_of(v)(times) < 10)]
    exact = densities(times, v=function_of(v), a=function_of(a), z=z, leak=leak)
    usual = exact > 1e-3 * exact.max()
    given = (inputs_of(v, a, {"z": z, "leak": leak}, k) for k in resolutions)
    found = (evaluate(DYNAMIC, p | {"rt": times, "response": RESPONSES})[0] for p in given)
    return [np.abs(x[usual] - np.log(exact[usual])).max() for x in found]


def density() -> bool:
    rng, worst = np.random.default_rng(1), 0.0
    for kind in KINDS:
        errors = np.array([errors_of(kind, rng) for _ in range(30)])
        first, second = errors.max(axis=0)
        print(f"{kind}: median {np.median(errors[:, 0]):.0e}, max {first:.0e}; finer {second:.0e}")
        worst = max(worst, second)
    return worst < 2e-3


SIMULATED = {
    "exponential": ("1", "2.4 * exp(-time / 0.8)", {"sv": 0.8}),
    "meeting": ("0.5", "3 * (1 - time**2)", {}),
    "spotlight": ("4 * (4 * Phi(0.5 / (0.05 + 2 * exp(-time / 0.06))) - 3)", "1.2", {}),
    "leak": ("2", "1.3", {"leak": 6.0}),
    "unstable, with urgency": ("1 + 2 * time", "2.5", {"leak": -3.0, "z": 0.4}),
}


def simulation_errors(name: str, count: int, seed: int) -> dict[str, float]:
    """The simulator's mean time and its accuracy, less the solver's, with their standard errors."""
    p = inputs_of(*SIMULATED[name], resolution=2)
    rng = np.random.default_rng(seed)
    rows = DYNAMIC.rows(p, count // 10)
    rt, response = np.concatenate([DYNAMIC.draws.many(rng, rows, p["lists"]) for _ in range(10)]).T
    times = np.linspace(0, 12, 2401)
    later = np.exp(evaluate(DYNAMIC, p | {"rt": times, "response": RESPONSES}, SURVIVAL)[0])
    upper = np.exp(evaluate(DYNAMIC, p | {"rt": np.inf, "response": 1}, CDF)[0])
    return {
        "time": rt.mean() - integrate.simpson(later.sum(axis=0), x=times),
        "time se": rt.std() / count**0.5,
        "share": (response == 1).mean() - upper,
        "share se": (upper * (1 - upper) / count) ** 0.5,
    }


def simulator() -> bool:
    rows = {name: simulation_errors(name, 4_000_000, k) for k, name in enumerate(SIMULATED)}
    table = pd.DataFrame(rows).T
    print(table.map("{:.1e}".format))
    return table["time"].abs().max() < 1e-3 and table["share"].abs().max() < 1e-3


if __name__ == "__main__":
    recoveries = {name: lambda name=name: recovers(name) for name in MODELS}
    others = {study.__name__: study for study in (mimicry, monkeys, flankers)}
    main({"density": density, "simulator": simulator} | recoveries | others)
