"""Simulation-based calibration of five models, and of a wrong likelihood that must be caught.

python validation/calibration.py [--workers N] [--out FOLDER] [--figures FOLDER] [STUDY ...]
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from nigdm_pymc import ConvergenceWarning, Model
from nigdm_pymc.report.studies import plot_calibration
from nigdm_pymc.studies.calibration import calibrate
from nigdm_pymc.studies.executors import workers

REPLICATES, CONTROL_REPLICATES = 200, 100  # fewer make the control harder to catch
LAPSE_MAX = 3.0
SCALE = 1.5
SLOPES = {"v": "condition + (condition|subject)", "st": "1"}
LEAST_CONVERGED = 0.95
# The others have the default sampler. The control's ranks need only 99 nearly independent draws.
SAMPLERS = {
    "deadline": {"draws": "auto"},
    "slopes": {"draws": "auto"},
    "control": {"draws": 900, "chains": 2},
}


class ScaledSv(Model):
    """A likelihood that takes 1.5·sv for sv, written as the simulator that is equivalent to it.

    Let u = 1.5·sv. The wrong likelihood is the right one in u, whose prior is 1.5 times as wide,
    while the data come from u/1.5. Ranks of u are ranks of sv.
    """

    def simulate(self, values=None, *, random_seed=None):
        truth = super().simulate(values, random_seed=random_seed).attrs["truth"]
        rng = np.random.default_rng([random_seed, 2])  # apart from the truth's and the fit's
        trials = super().simulate(truth | {"sv": truth["sv"] / SCALE}, random_seed=rng)
        trials.attrs["truth"] = truth
        return trials


def design(trials, subjects=1):
    return pd.DataFrame({"subject": np.repeat(np.arange(subjects), trials)})


def studies():
    """Each study's model and seed. The priors are the defaults."""
    two_conditions = design(20, 16).assign(condition=lambda x: np.where(x.index % 2, "a", "b"))
    wider = {"sv": f"HalfNormal({SCALE})"}
    return {
        "single": (Model(design(400), st=0, lapse_max=LAPSE_MAX), 1),
        "hierarchical": (Model(design(30, 6), subject="subject", st=0, lapse_max=LAPSE_MAX), 2),
        "deadline": (Model(design(60), st="1", deadline=1.2, lapse_max=LAPSE_MAX), 3),
        "st": (Model(design(400), st="1", lapse_max=LAPSE_MAX), 5),
        # With 16 subjects each has its own trajectories, as in a large study.
        "slopes": (Model(two_conditions, subject="subject", **SLOPES, lapse_max=LAPSE_MAX), 6),
        "control": (ScaledSv(design(400), priors=wider, st=0, lapse_max=LAPSE_MAX), 4),
    }


def main():
    known = studies()
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="STUDY", help=", ".join(known))
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", type=Path, help="keep the replicates here, and resume from them")
    parser.add_argument("--figures", type=Path, help="save the rank plots here")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no study {min(unknown)}")
    warnings.simplefilter("ignore", ConvergenceWarning)  # the tables count those fits
    missed = []
    with workers(options.workers) as executor:
        for name in options.names or known:
            model, seed = known[name]
            out = options.out and options.out / name
            began = time.perf_counter()
            study = calibrate(
                model,
                replicates=CONTROL_REPLICATES if name == "control" else REPLICATES,
                executor=executor,
                out=out,
                random_seed=seed,
                **SAMPLERS.get(name, {}),
            )
            print(f"\n## {name}\n\n{study}\n{time.perf_counter() - began:.0f} s", flush=True)
            if options.figures:
                plot_calibration(study).savefig(options.figures / f"calibration-{name}.png", dpi=90)
            caught = not study.summary().set_index("parameter").loc["sv", "inside"]
            converged = study.fits["converged"].mean() >= LEAST_CONVERGED
            if not (caught if name == "control" else study.ok and converged):
                missed.append(name)
    return f"Missed: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
