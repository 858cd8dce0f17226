"""Is the conflict model's density right, is it recovered, and does LOO pick it?

python validation/conflict_tasks.py [density] [windows] [simulator] [flanker] [simon] [stroop]
    [picks]

The last four use simulated tasks of 12 subjects with 300 trials each.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import QUIET, SEEDS, design, main, picked, recovered
from scipy import integrate, interpolate

import nigdm_pymc as nigdm
from nigdm_pymc.families.conflict.process import CONFLICT
from nigdm_pymc.likelihood.block import CDF, SURVIVAL
from nigdm_pymc.likelihood.pointwise import evaluate

sys.path.append(str(Path(__file__).parents[1] / "tests" / "families" / "dynamic"))
from forward_equation import with_pulse

SHARED = {"v_sd_id": 0.5, "a_sd_id": 0.12, "t_Intercept": np.log(0.32), "t_sd_id": 0.08}
SHARED |= {"pulse_sd_id": 0.04, "st": 0.1, "lapse": 0.01}
TASKS = {
    name: SHARED | {"v_Intercept": v, "a_Intercept": np.log(a), "pulse_Intercept": pulse}
    | {"pulse_time": peak}
    for name, (v, a, pulse, peak) in {
        "flanker": (4.0, 0.9, 0.12, 0.1),
        "simon": (4.0, 0.9, 0.14, 0.03),  # an early pulse, and so a falling delta plot
        "stroop": (2.5, 1.6, 0.25, 0.25),  # a late one, in a slower task with neutral trials
    }.items()
}  # fmt: skip
NESTED = ("no effect", "a change in drift")
RESPONSES = np.array([[1.0], [-1.0]])


def _plan(task: str, subjects: int, each: int) -> pd.DataFrame:
    levels = [1, 0, -1] if task == "stroop" else [1, -1]
    return design(each // len(levels), id=subjects, congruency=levels)


def model_of(task: str, seed: int, subjects: int = 12, each: int = 300) -> nigdm.ConflictModel:
    plan = _plan(task, subjects, each)
    model = nigdm.ConflictModel(plan, congruency="congruency", subject="id", lapse_max=2)
    return model.update(trials=model.simulate(TASKS[task], random_seed=seed))


def pair_of(seed: int, truth: str, subjects: int = 12, each: int = 300) -> list[nigdm.Model]:
    """The generating model and its rival. `truth` is a task, or one of NESTED."""
    plan, settings = _plan("flanker", subjects, each), {"subject": "id", "lapse_max": 2}
    v = "1" if truth == "no effect" else "congruency + (1|id)"
    plain = nigdm.Model(plan, v=v, sv=0, sn=0, st="1", **settings)
    if truth in TASKS:
        model = model_of(truth, seed, subjects, each)
        return [model, plain.update(trials=model.trials)]
    values = {name: x for name, x in TASKS["flanker"].items() if "pulse" not in name}
    if truth == "a change in drift":
        # A late pulse is itself a change in drift, and chains mix very slowly between the two.
        values, settings = values | {"v_congruency": 0.8}, settings | {"pulse_time": 0.1}
    trials = plain.simulate(values, random_seed=seed)
    rival = nigdm.ConflictModel(trials, congruency="congruency", v=v, **settings)
    return [plain.update(trials=trials), rival]


def recovers(task: str) -> bool:
    fits = (model_of(task, seed).fit(**QUIET, random_seed=seed) for seed in SEEDS)
    return recovered(fits, TASKS[task])


def picks() -> bool:
    results = []
    for truth in ("flanker", *NESTED):
        print(truth)
        pairs = ([x.fit(**QUIET, random_seed=s) for x in pair_of(s, truth)] for s in SEEDS)
        results.append(picked(pairs, is_nested=truth in NESTED))
    return all(results)


def random_process(rng: np.random.Generator, heights: tuple[float, float]) -> dict[str, float]:
    """`heights` are the pulse's, as shares of the start's distance from the nearer boundary."""
    a, z = np.exp(rng.uniform(np.log(0.6), np.log(2.5))), rng.uniform(0.35, 0.65)
    pulse = rng.choice([-1, 1]) * rng.uniform(*heights) * a * min(z, 1 - z)
    p = {"v": rng.uniform(-5, 5), "a": a, "z": z, "pulse": pulse}
    peak = np.exp(rng.uniform(np.log(0.02), np.log(0.5)))
    return p | {"pulse_time": peak, "collapse": rng.uniform(0, 1) * (rng.random() < 0.3)}


def errors_of(p: dict[str, float]) -> dict[str, float]:
    """In the log-density near its peak and far out in the late tail, and as a share of the peak."""
    clock = p["a"] ** 2 * np.geomspace(0.004, 4, 60)
    times = clock / (1 + p["collapse"] * clock)
    exact = with_pulse(times, **p)
    found = np.exp(evaluate(CONFLICT, p | {"rt": times, "response": RESPONSES, "t": 0})[0])
    usual, late = exact > 1e-3 * exact.max(), (clock > p["a"] ** 2 / 2) & (exact > 0)
    logs = np.abs(np.log(found) - np.log(np.where(exact > 0, exact, 1)))
    of_peak = np.abs(found - exact).max() / exact.max()
    return {"log": logs[usual].max(), "late log": logs[late].max(), "of the peak": of_peak}


def density() -> bool:
    rng, worst = np.random.default_rng(1), {}
    for heights in ((0, 0.4), (0.4, 0.8), (0.8, 1.2)):
        drawn = [random_process(rng, heights) for _ in range(100)]
        errors = pd.DataFrame(errors_of(p) for p in drawn if CONFLICT.ranges.allow(p))
        worst[heights] = errors["log"].max()
        print(f"heights {heights}\n{errors.agg(['median', 'max']).map('{:.0e}'.format)}")
    return max(worst.values()) < 2e-3


def window_error(p: dict[str, float], st: float) -> float:
    """In the log-density with st, by the route of a fit, against a fine sum of that without it."""
    p, logs = p | {"response": RESPONSES}, np.linspace(-14, np.log(40 * p["a"] ** 2), 12_001)
    slopes = np.exp(evaluate(CONFLICT, p | {"rt": np.exp(logs), "t": 0})[0] + logs)
    areas = integrate.cumulative_simpson(slopes, x=logs, initial=0)
    by_log_time = interpolate.CubicHermiteSpline(logs, areas, slopes, axis=1)
    ends = np.geomspace(1e-3, 3 * p["a"] ** 2, 60)
    times = np.concatenate([ends - st / 2, ends + st / 2])
    early, late = (by_log_time(np.log(np.maximum(times + x, 1e-6))) for x in (-st / 2, st / 2))
    usual = (exact := (late - early) / st) > 1e-3 * exact.max()
    found = evaluate(CONFLICT, p | {"rt": 1 + times, "t": 1, "st": st}, tables=True)[0]
    return np.abs(found[usual] - np.log(exact[usual])).max()


def windows() -> bool:
    """By the pulse's sharpness, |pulse|/√pulse_time, up to its limit."""
    rng, worst = np.random.default_rng(1), []
    for sharpness in ((0.3, 2), (2, 5), (5, 7)):
        errors = []
        for _ in range(500):
            p = random_process(rng, (0.05, 1.6))
            p["pulse_time"] = (p["pulse"] / rng.uniform(*sharpness)) ** 2
            errors.append(window_error(p, rng.uniform(0.03, 0.5)))
        worst.append(max(errors))
        print(f"sharpness {sharpness}: median {np.median(errors):.0e}, max {max(errors):.0e}")
    return worst[0] < 2e-4


def simulation_errors(p: dict[str, float], count: int, seed: int) -> dict[str, float]:
    """The simulator's mean time and its accuracy, less the solver's, with their standard errors."""
    rng = np.random.default_rng(seed)
    parts = [CONFLICT.draws.many(rng, CONFLICT.rows(p, count // 10)) for _ in range(10)]
    rt, response = np.concatenate(parts).T
    nodes, weights = np.polynomial.legendre.leggauss(400)
    later = np.exp(
        evaluate(CONFLICT, p | {"rt": 3 * (1 + nodes), "response": RESPONSES}, SURVIVAL)[0]
    )
    upper = np.exp(evaluate(CONFLICT, p | {"rt": np.inf, "response": 1}, CDF)[0])
    return {
        "time": rt.mean() - 3 * later.sum(axis=0) @ weights,
        "time se": rt.std() / count**0.5,
        "share": (response == 1).mean() - upper,
        "share se": (upper * (1 - upper) / count) ** 0.5,
    }


def simulator() -> bool:
    rows = {}
    for task, values in TASKS.items():
        p = {"v": values["v_Intercept"], "a": np.exp(values["a_Intercept"]), "t": 0.0}
        for sign in (1, -1):
            p |= {"pulse": sign * values["pulse_Intercept"], "pulse_time": values["pulse_time"]}
            rows[task, sign] = simulation_errors(p, 10_000_000, len(rows))
    table = pd.DataFrame(rows).T
    print(table.map("{:.1e}".format))
    return table["time"].abs().max() < 5e-4 and table["share"].abs().max() < 5e-4


if __name__ == "__main__":
    tasks = {task: lambda task=task: recovers(task) for task in TASKS}
    numerics = {"density": density, "windows": windows, "simulator": simulator}
    main(numerics | tasks | {"picks": picks})
