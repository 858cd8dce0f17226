"""Compare the kernel with adaptive integration over a wide random sample of trials.

    python validation/density.py [--scale 1] [--seed 1]

It prints the worst error of each numerical rule, and the nodes that `st` costs. It fails if a
figure is above its limit. docs/density.md describes the sample and the measures of error.
"""

import argparse
import itertools
import sys
from pathlib import Path

import numba
import numpy as np

from nigdm_pymc.diffusion import time_average
from nigdm_pymc.diffusion.averaging import new_schedule
from nigdm_pymc.diffusion.exact import draw_trials
from nigdm_pymc.diffusion.inputs import parameter_rows
from nigdm_pymc.diffusion.passage import new_rows
from nigdm_pymc.diffusion.pointwise import evaluate
from nigdm_pymc.diffusion.rules import DENSITY, EARLIER, LATER

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from diffusion import oracle

# Limits for the closed form, and for integrals of it.
VALUE_LIMITS, GRADIENT_LIMITS = (1e-7, 1e-5), (1e-5, 1e-3)
MOST_MEAN_NODES = 6
# Tail probabilities smaller than this must be finite, but their accuracy is not promised.
LEAST_LOG_TAIL = -200
BATCH = 250

SIDES = {DENSITY: "density", EARLIER: "by rt", LATER: "after rt"}
FAST_TASK = {"v": 2.0, "a": 1.2, "t": 0.35, "sv": 0.8, "st": 0.15}


def value_error(rng, count, side, **kind):
    errors = []
    for start in range(0, count, BATCH):
        p = oracle.sample(rng, min(BATCH, count - start), **kind)
        exact, found = oracle.exact(p, side), evaluate(p, side=side)[0]
        counts = (side == DENSITY) | (exact > LEAST_LOG_TAIL) | ~np.isfinite(found)
        errors.append(oracle.scaled_error(found, exact)[counts])
    return np.concatenate(errors).max()


def gradient_error(rng, count, side, **kind):
    errors = []
    names = ["v", "a", "z", "t", "sv", "sn", *(name for name in kind if kind[name])]
    for name in names:
        p = oracle.sample(rng, max(1, count // len(names)), **kind)
        p["sn"] += 0.01  # room for the step
        exact = oracle.slope(lambda q: oracle.exact(q, side), p, name, 1e-5 if name == "sn" else 1e-6)
        errors.append(oracle.slope_error(evaluate(p, side=side, partials=(name,))[1], exact))
    return np.concatenate(errors).max()


@numba.njit
def window_nodes(time, v, a, sv, sn, st):
    """The nodes that the kernel spends on one trial that starts in the middle."""
    rows, span, plan = new_rows(), time_average._new_span(), new_schedule()
    rows.time[0], rows.v[0], rows.a[0], rows.w[0] = time, v, a, 0.5
    rows.sv[0], rows.sn[0], rows.st[0] = sv, sn, st
    time_average._set_ends(rows, span, 1, DENSITY, time_average._WINDOW)
    time_average._plan(rows, span, plan, 1, time_average._WINDOW)
    return plan.nodes[0]


def mean_nodes(rng, sn):
    p = FAST_TASK
    trials = draw_trials(rng, parameter_rows(p | {"sn": sn}, 10_000), False)[:, :2]
    rest = p["a"], p["sv"], sn, p["st"]
    return np.mean([window_nodes(rt - p["t"], -end * p["v"], *rest) for rt, end in trials])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of trials")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng, missed = np.random.default_rng(options.seed), False
    print("| quantity | with | trials | ordinary | and `sn` | extreme | and `sn` | gradient |")
    print("|---|---|---|---|---|---|---|---|")
    for side, sz, st in itertools.product(SIDES, (False, True), (False, True)):
        integrals = sz + (st or side != DENSITY)
        count = max(1, round(options.scale * (20_000, 20_000, 500)[integrals]))
        values = [
            value_error(rng, count, side, extreme=extreme, sn=sn, sz=sz, st=st)
            for extreme, sn in itertools.product((False, True), repeat=2)
        ]
        gradient = gradient_error(rng, count // 2, side, sz=sz, st=st)
        met = np.max(values) <= VALUE_LIMITS[integrals > 0]
        met &= gradient <= GRADIENT_LIMITS[integrals > 0]
        missed |= not met
        varying = ", ".join(name for name, used in [("`sz`", sz), ("`st`", st)] if used)
        cells = [SIDES[side], varying, f"{count:,}", *(f"{e:.0e}" for e in [*values, gradient])]
        print(f"| {' | '.join(cells)} |{'' if met else ' MISSED'}", flush=True)
    for sn in (0.0, 0.4):
        nodes = mean_nodes(rng, sn)
        missed |= nodes > MOST_MEAN_NODES
        print(f"Mean nodes for st in a fast task, at sn = {sn:g}: {nodes:.1f}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
