"""What collapse and a pulse cost, as ratios in one run, and whether PyDDM agrees with them.

python benchmarks/boundaries.py [collapse] [flanker] [pyddm]

`pyddm` has uv install that package, in an environment of its own. docs/evidence/speed.md has the
results. The status is 1 if a ratio misses.
"""

import json
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from timing import best_seconds

import nigdm_pymc as nigdm
from nigdm_pymc.formulas.draws import given_vector
from nigdm_pymc.inference.log_likelihood import Likelihood

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "tests" / "families" / "dynamic"))
from forward_equation import with_pulse  # noqa: E402

GROUP = {"v_Intercept": 1.0, "v_sd_id": 0.3, "a_Intercept": 0.7, "a_sd_id": 0.15, "sv": 0.8}
GROUP |= {"t_Intercept": -1.2, "t_sd_id": 0.15, "lapse": 0.01, "collapse": 0.4}
VARIANTS = {
    "sv": ({}, {"sn": 0}),
    "sv and sn": ({"sn": 0.3}, {}),
    "sv, sn and st": ({"sn": 0.3, "st": 0.15}, {}),
    "sv, sn, st and sz": ({"sn": 0.3, "st": 0.15, "sz": 0.2}, {}),
    "sv, sn, st and a deadline": ({"sn": 0.3, "st": 0.15}, {"deadline": 1.2}),
    "sv, sn, st and a drift for each trial": ({"sn": 0.3, "st": 0.15, "v_x": 0.2}, {"v": "x"}),
}
FLANKER = {"v": 4.0, "a": 1.0, "z": 0.5, "pulse": 0.1, "pulse_time": 0.09, "collapse": 0.0}
COLLAPSING = FLANKER | {"v": 1.0, "a": 2.0, "pulse": 0.0, "collapse": 0.4}
IMPLICIT, CRANK_NICOLSON = "solve_numerical_implicit", "solve_numerical_cn"
GRIDS = [(IMPLICIT, *x) for x in ((5e-3, 1e-3), (2e-3, 1e-4), (1e-3, 1e-5))]
GRIDS += [(CRANK_NICOLSON, *x) for x in ((5e-3, 1e-3), (2e-3, 1e-4), (1e-3, 2e-5))]
ACCURACY = 2e-3


def gradient_of(model: Any, values: dict[str, float], pointwise: bool = False) -> Any:
    c, likelihood = model.coefficients, Likelihood(model.spec, pointwise=pointwise)
    point = c.working(given_vector(c, {name: values[name] for name in c.labels}))
    likelihood(point)
    return likelihood, lambda: likelihood(point)


SHARED = "1 + (0|id)"


def collapse() -> bool:
    """The same trials and values, but for collapse. The two take turns."""
    rng, worst = np.random.default_rng(1), 0.0
    plan = pd.DataFrame({"id": np.repeat(np.arange(20), 400), "x": rng.normal(size=8000)})
    for name, (values, settings) in VARIANTS.items():
        free = {"st": 0} | dict.fromkeys(values.keys() & {"st", "sz"}, "1") | settings
        model = nigdm.Model(plan, subject="id", collapse=SHARED, lapse_max=4, **free)
        trials = model.simulate(GROUP | values, random_seed=1)
        models = [model.update(trials=trials, collapse=x) for x in (SHARED, 0)]
        calls = [gradient_of(x, trials.attrs["truth"])[1] for x in models]
        ours, plain = np.min([[best_seconds(x, 0.2) for x in calls] for _ in range(5)], axis=0)
        print(f"{name}: {1e9 * ours / len(plan):.0f} ns a trial, {ours / plain:.2f} times as much")
        worst = max(worst, ours / plain)
    return worst <= 1.3


def flanker() -> bool:
    trials = nigdm.load_example("flanker")
    models = {
        "plain": nigdm.Model(trials, subject="Subject", v="Comp + (1|Subject)", sn=0),
        "conflict": nigdm.ConflictModel(trials, subject="Subject", congruency=("Comp", "comp")),
    }
    for model in models.values():  # which loads the compiled code
        model.fit(10, tune=20, chains=2, progressbar=False)
    rows = []
    for seed in (1, 2, 3):
        for name, model in models.items():
            began = time.process_time()
            verdict = model.fit(random_seed=seed, progressbar=False).diagnose()
            cpu = time.process_time() - began
            rows.append((name, seed, cpu, verdict.ok, verdict.r_hat, verdict.ess))
    table = pd.DataFrame(rows, columns=["model", "seed", "cpu", "converged", "r_hat", "ess"])
    cpu = table.pivot(index="seed", columns="model", values="cpu")
    ratios = cpu["conflict"] / cpu["plain"]
    print(table.round(3).to_string(index=False), f"\nratios: {ratios.round(2).tolist()}")
    return table["converged"].all() and ratios.max() <= 10


def by_pyddm(job: str, **arguments: Any) -> dict[str, Any]:
    command = ["uv", "run", "--quiet", "--no-project", "--isolated", "--with", "pyddm==0.9.0"]
    command += ["python", HERE / "pyddm_side.py", job, json.dumps(arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def _exact(p: dict[str, float], rows: np.ndarray) -> np.ndarray:
    result = np.empty(len(rows))
    for sign in np.unique(rows[:, 2]):
        own = np.flatnonzero(rows[:, 2] == sign)
        own = own[np.argsort(rows[own, 0])]
        upper, lower = with_pulse(rows[own, 0], **p | {"pulse": sign * p["pulse"]})
        result[own] = np.log(np.where(rows[own, 1] > 0, upper, lower))
    return result


def _beside_pyddm(p: dict[str, float], model: Any) -> bool:
    """One subject's trials. Errors are the largest in a trial's log-density."""
    values = {name: p[name] for name in model.coefficients.labels}
    model = model.update(trials=model.simulate(values, random_seed=1))
    rows = model.trials[["rt", "response", "sign"]].to_numpy(float) - [model.fixed["t"], 0, 0]
    (likelihood, call), exact = gradient_of(model, values, pointwise=True), _exact(p, rows)
    ours, seconds = likelihood.each_trial(), best_seconds(call)
    print(f"ours, with the gradient: {1e3 * seconds:.3f} ms, error {abs(ours - exact).max():.0e}")
    found = []
    for method, dx, dt in (x for x in GRIDS if x[0] == IMPLICIT or not p["collapse"]):
        theirs = by_pyddm("solve", p=p, trials=rows.tolist(), method=method, dx=dx, dt=dt)
        error, apart = (abs(np.array(theirs["log"]) - x).max() for x in (exact, ours))
        found.append((error, ratio := theirs["seconds"] / seconds))
        print(
            f"{method}, dx {dx:g}, dt {dt:g}: {1e3 * theirs['seconds']:,.1f} ms, {ratio:,.0f} "
            f"times ours, error {error:.1e}, {apart:.1e} from ours",
            flush=True,
        )
    # If no grid is accurate enough, the best one sets a lower bound on the ratio.
    ratio = min((x for error, x in found if error < ACCURACY), default=min(found)[1])
    return ratio >= 50 and min(found)[0] < 10 * ACCURACY


def pyddm() -> bool:
    plan, fixed = pd.DataFrame({"sign": np.repeat([1, -1], 168)}), {"t": 0.3, "st": 0, "lapse": 0}
    print("a pulse")
    first = _beside_pyddm(FLANKER, nigdm.ConflictModel(plan, congruency="sign", **fixed))
    print("collapse")
    model = nigdm.Model(plan.assign(sign=0), sv=0, sn=0, collapse="1", **fixed)
    return _beside_pyddm(COLLAPSING, model) and first


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {job.__name__: job for job in (collapse, flanker, pyddm)}
    sys.exit(not all([jobs[name]() for name in sys.argv[1:] or jobs]))  # noqa: C419
