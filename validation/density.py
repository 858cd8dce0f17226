"""Measure the density's errors, and the cost of `st`. The status is 1 if a limit is missed.

    python validation/density.py [tables] [sample] [cost]

docs/evidence/density.md describes the sample and the measures of error.
"""

import functools
import itertools
import sys
import time
import timeit
from pathlib import Path

import common
import numpy as np

import nigdm_pymc as nigdm
from nigdm_pymc.families.diffusion.process import NIGDM
from nigdm_pymc.likelihood.block import CDF, DENSITY, SURVIVAL
from nigdm_pymc.likelihood.pointwise import evaluate

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from families.diffusion import oracle, routes  # noqa: E402
from families.diffusion import tables as reference  # noqa: E402

# Limits for the closed form, and for integrals of it.
VALUE_LIMITS, GRADIENT_LIMITS = (1e-7, 1e-5), (1e-5, 1e-3)
MOST_COST = 10
# Tail probabilities smaller than this must be finite, but their accuracy is not promised.
LEAST_LOG_TAIL = -200
BATCH = 250

SIDES = {DENSITY: "density", CDF: "by rt", SURVIVAL: "after rt"}
TASKS = {
    "slow": {"v": 0.7, "a": 2.0, "t": 0.47, "sv": 0.3, "st": 0.2},
    "fast": {"v": 2.0, "a": 1.2, "t": 0.35, "sv": 0.8, "st": 0.15},
}
# Its st is over twice the mean decision time. It shows where the limit stops holding.
WIDE = {"v": 3.0, "a": 0.9, "t": 0.35, "sv": 1.0, "st": 0.3}


def show(*cells, met=True):
    print(f"| {' | '.join(cells)} |{'' if met else ' MISSED'}", flush=True)
    return met


def tables():
    """Both routes against the tables. Stan's are used if they lie beside the checkout."""
    checks = {
        "nigdm_logpdf.csv": (reference.direct, 1e-7),
        "nigdm_extremes.csv": (reference.extremes, 1e-7),
        "two_option_logpdf.csv": (reference.two_options, 1e-5),
        "collapse_logpdf.csv": (reference.collapsing, 1e-6),
        "pulse_logpdf.csv": (reference.with_pulse, 2e-3),
        "race_logpdf.csv": (functools.partial(reference.races, kind="diffusion"), 1e-6),
        "lba_logpdf.csv": (functools.partial(reference.races, kind="ballistic"), 1e-6),
    }
    for file in sorted(ROOT.parent.glob("shared/reference/stan_wiener_*.csv"), reverse=True):
        checks[file.name] = functools.partial(reference.stan, file=file), 1e-5
    met = show("table", "kernel", "its gradient", "graph", "its gradient")
    for name, (check, limit) in checks.items():
        has_graph = check is not reference.with_pulse
        errors = [
            *check(routes.by_kernel),
            *(check(routes.by_graph) if has_graph else (None, None)),
        ]
        within = all(e is None or e <= x for e, x in zip(errors, [limit, 1e-5] * 2, strict=True))
        met &= show(name, *("" if e is None else f"{e:.0e}" for e in errors), met=within)
    return met


def value_error(rng, count, side, **kind):
    errors = []
    for start in range(0, count, BATCH):
        p = oracle.sample(rng, min(BATCH, count - start), **kind)
        exact, found = oracle.exact(p, side), evaluate(NIGDM, p, side=side)[0]
        counts = (side == DENSITY) | (exact > LEAST_LOG_TAIL) | ~np.isfinite(found)
        errors.append(oracle.scaled_error(found, exact)[counts])
    return np.concatenate(errors).max()


def gradient_error(rng, count, side, **kind):
    errors = []
    names = ["v", "a", "z", "t", "sv", "sn", *(name for name in kind if kind[name])]
    for name in names:
        p = oracle.sample(rng, max(1, count // len(names)), **kind)
        p["sn"] += 0.01  # room for the step
        exact = oracle.slope(
            lambda q: oracle.exact(q, side), p, name, 1e-5 if name == "sn" else 1e-6
        )
        errors.append(oracle.slope_error(evaluate(NIGDM, p, side=side, partials=(name,))[1], exact))
    return np.concatenate(errors).max()


def sample():
    """The kernel against adaptive integration, on random trials."""
    rng = np.random.default_rng(1)
    met = show("quantity", "with", "trials", "ordinary", "and sn", "extreme", "and sn", "gradient")
    for side, sz, st in itertools.product(SIDES, (False, True), (False, True)):
        integrals = sz + (st or side != DENSITY)
        count = (20_000, 20_000, 500)[integrals]
        values = [
            value_error(rng, count, side, extreme=extreme, sn=sn, sz=sz, st=st)
            for extreme, sn in itertools.product((False, True), repeat=2)
        ]
        gradient = gradient_error(rng, count // 2, side, sz=sz, st=st)
        within = np.max(values) <= VALUE_LIMITS[integrals > 0]
        within &= gradient <= GRADIENT_LIMITS[integrals > 0]
        varying = ", ".join(name for name, used in [("sz", sz), ("st", st)] if used)
        errors = (f"{error:.0e}" for error in [*values, gradient])
        met &= show(SIDES[side], varying, f"{count:,}", *errors, met=within)
    return met


def nanoseconds(p, count=10_000):
    """CPU time a trial for the log-likelihood and its gradient, by the direct route."""
    # In the order of a fit, so that the trials of a block need about as many nodes
    trials = nigdm.simulate(count, **p, random_seed=1).sort_values(["response", "rt"])
    inputs = p | {name: trials[name].to_numpy(float) for name in ("rt", "response")}
    call = functools.partial(evaluate, NIGDM, inputs, partials=tuple(NIGDM.parameters))
    return min(timeit.repeat(call, timer=time.thread_time, repeat=200, number=1)) / count * 1e9


def cost():
    """The time with st over the time without it, each on its own model's trials."""
    met = show("task", "sn", "lapse", "ns without st", "ns with it", "ratio")
    tasks = (TASKS | {"wide": WIDE}).items()
    for (name, task), sn, lapse in itertools.product(tasks, (0, 0.4), (0, 0.02)):
        p = task | {"sn": sn, "lapse": lapse, "lapse_max": 3}
        without, spread = nanoseconds(p | {"st": 0}), nanoseconds(p)
        cells = f"{sn:g}", f"{lapse:g}", f"{without:.0f}", f"{spread:.0f}"
        within = spread / without <= MOST_COST or task is WIDE
        met &= show(name, *cells, f"{spread / without:.1f}", met=within)
    return met


if __name__ == "__main__":
    common.main({"tables": tables, "sample": sample, "cost": cost})
