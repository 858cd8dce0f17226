"""What formulas in time and leak cost beside PyDDM, as ratios in one run, and whether it agrees.

python benchmarks/dynamic.py [exponential] [leak] [spotlight] [tutorial]

uv installs PyDDM, in an environment of its own. docs/evidence/speed.md has the results. The status
is 1 if a target is missed.
"""

import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd
from boundaries import ACCURACY, CRANK_NICOLSON, IMPLICIT, by_pyddm, gradient_of
from formulas_in_time import function_of, inputs_of
from forward_equation import densities
from timing import best_seconds

import nigdm_pymc as nigdm
from nigdm_pymc.families.dynamic.process import DYNAMIC
from nigdm_pymc.likelihood.block import SURVIVAL
from nigdm_pymc.likelihood.pointwise import evaluate

FALLING = "a0 * exp(-time / tau)"
SHARE = "(2 * Phi(0.5 / (0.05 + width * exp(-time / tau))) - 1)"
# The formulas of v and a, the conditions, and the values
MODELS = {
    "exponential": ("k * c", FALLING, [0.05, 0.15, 0.3], {"k": 8, "a0": 2.4, "tau": 1.2}),
    "leak": ("k * c", "a", [0.05, 0.15, 0.3], {"k": 8, "a": 1.3, "leak": 3}),
    "spotlight": (
        f"p * ({SHARE} + c * (1 - {SHARE}))",
        "a",
        [1, -1],
        {"p": 3.5, "a": 1.2, "width": 1.8, "tau": 0.06},
    ),
}
TUTORIAL = {"k": 9.649, "leak": 0.253, "a0": 4.54, "tau": 1 / 2.125, "t": 0.171}
GRIDS = [(IMPLICIT, *x) for x in ((5e-3, 1e-3), (2e-3, 1e-4), (1e-3, 2e-5))]
FOR_FIXED_BOUNDARIES = [(CRANK_NICOLSON, *x) for x in ((5e-3, 1e-3), (2e-3, 2e-4))]
LEAST_RATIO = 200
PYDDM_STOPS = 1e-4  # when this share of the decisions is left. Its density is 0 from then on.


def _model(trials: pd.DataFrame, v: str, a: str, p: dict[str, float], **given: Any) -> Any:
    defined = [name for name in p if name not in ("a", "leak", "t")]
    given |= {
        "define": dict.fromkeys(defined, "1"),
        "priors": dict.fromkeys(defined, "Gamma(2, 1)"),
    }
    given |= {"v": v, "a": "1" if a == "a" else a, "leak": "1" if "leak" in p else 0}
    return nigdm.DynamicModel(trials, st=0, **given)


def _exact(v: str, a: str, p: dict[str, float], rows: np.ndarray) -> np.ndarray:
    result = np.empty(len(rows))
    for c in np.unique(rows[:, 2]):
        own = np.flatnonzero(rows[:, 2] == c)
        own = own[np.argsort(rows[own, 0])]
        curves = {"v": function_of(v, p | {"c": c}), "a": function_of(a, p)}
        upper, lower = densities(rows[own, 0], **curves, leak=p.get("leak", 0))
        result[own] = np.log(np.where(rows[own, 1] > 0, upper, lower))
    return result


def beside_pyddm(kind: str) -> bool:
    """One subject's 300 trials. Errors are the largest in a trial's log-density."""
    v, a, conditions, p = MODELS[kind]
    model = _model(pd.DataFrame({"c": np.resize(conditions, 300)}), v, a, p, t=0.3, lapse=0)
    model = model.update(trials=model.simulate(p, random_seed=1))
    rows = model.trials[["rt", "response", "c"]].to_numpy(float) - [0.3, 0, 0]
    (likelihood, call), exact = gradient_of(model, p, pointwise=True), _exact(v, a, p, rows)
    seconds, ours = best_seconds(call), abs(likelihood.each_trial() - exact).max()
    print(f"{kind}\nours, with the gradient: {1e3 * seconds:.3f} ms, error {ours:.0e}")
    found = []
    for method, dx, dt in GRIDS + (FOR_FIXED_BOUNDARIES if a == "a" else []):
        theirs = by_pyddm(
            "in_time", kind=kind, p=p, trials=rows.tolist(), method=method, dx=dx, dt=dt
        )
        error = abs(np.array(theirs["log"]) - exact).max()
        found.append((error, ratio := theirs["seconds"] / seconds))
        print(
            f"{method}, dx {dx:g}, dt {dt:g}: {1e3 * theirs['seconds']:,.1f} ms, {ratio:,.0f} "
            f"times ours, error {error:.1e}",
            flush=True,
        )
    # If no grid is accurate enough, the best one sets a lower bound on the ratio.
    ratio = min((x for error, x in found if error < ACCURACY), default=min(found)[1])
    return ours < ACCURACY and ratio >= LEAST_RATIO


def tutorial() -> bool:
    """The log-likelihood of PyDDM's tutorial on Roitman's first monkey."""
    trials = nigdm.load_example("roitman").query("monkey == 1 and 0.1 < rt < 1.65")
    trials = pd.DataFrame({"rt": trials["rt"], "response": trials["response"], "c": trials["coh"]})
    model = _model(trials, "k * c", FALLING, TUTORIAL, lapse=0.02, lapse_max=2)
    each = model.log_likelihood(TUTORIAL)
    given = inputs_of("k * c", FALLING, TUTORIAL | {"c": trials["c"].to_numpy()})
    given |= {"rt": trials["rt"].to_numpy(), "response": [[1], [-1]]}
    is_late = np.exp(evaluate(DYNAMIC, given, SURVIVAL)[0]).sum(axis=0) < PYDDM_STOPS
    ours = np.where(is_late, np.log(0.02 / 4), each).sum()
    print(f"tutorial\nours: {each.sum():.2f}")
    print(f"ours, with the {is_late.sum()} slowest trials as guesses: {ours:.2f}")
    rows = trials.assign(response=trials["response"] > 0).to_numpy(float).tolist()
    for dx, dt in ((5e-3, 5e-3), (2e-3, 1e-3), (1e-3, 2e-4), (5e-4, 5e-5)):
        theirs = by_pyddm("tutorial", p=TUTORIAL, trials=rows, dx=dx, dt=dt)["log_likelihood"]
        print(f"PyDDM, dx {dx:g}, dt {dt:g}: {theirs:.2f}", flush=True)
    return abs(theirs - ours) < 0.5


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {kind: lambda kind=kind: beside_pyddm(kind) for kind in MODELS} | {"tutorial": tutorial}
    sys.exit(not all([jobs[name]() for name in sys.argv[1:] or jobs]))  # noqa: C419
