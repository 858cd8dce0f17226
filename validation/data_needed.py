"""Recovery of one subject's parameters from 100, 400 and 1,600 trials.

python validation/data_needed.py [--workers N] [--out FOLDER] [--figures FOLDER]
"""

import argparse
import sys
import time
import warnings
from pathlib import Path

import pandas as pd

from nigdm_pymc import ConvergenceWarning, Model
from nigdm_pymc.report.studies import plot_recovery, plot_tradeoffs
from nigdm_pymc.studies.executors import workers
from nigdm_pymc.studies.recovery import recover

LEAST_COVERAGE = 0.85
SN_RANGES = [0, 0.2, 0.4, 1]
CLEARLY_ABOVE_ZERO = 0.1  # for an interval's lower end, which is never 0 itself


def sn_table(estimates):
    """How well sn is known, by its true size."""
    sn = estimates[estimates["parameter"] == "sn"]
    sn = sn.assign(
        true_sn=pd.cut(sn["truth"], SN_RANGES),
        width=sn["upper"] - sn["lower"],
        found=sn["lower"] > CLEARLY_ABOVE_ZERO,
    )
    return sn.groupby(["true_sn", "trials"]).agg(
        fits=("width", "size"), width=("width", "mean"), found=("found", "mean")
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, nargs="+", default=[100, 400, 1600])
    parser.add_argument("--replicates", type=int, default=60)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--out", type=Path, help="keep the replicates here, and resume from them")
    parser.add_argument("--figures", type=Path, help="save the plots of the middle size here")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # the tables count those fits
    began = time.perf_counter()
    with workers(options.workers) as executor:
        study = recover(
            Model(pd.DataFrame({"trial": range(400)}), st=0, lapse_max=3.0),
            replicates=options.replicates,
            trials=options.trials,
            draws=600,
            tune=400,
            chains=2,
            executor=executor,
            out=options.out,
            random_seed=1,
        )
    print(study, sn_table(study.estimates).round(2), sep="\n\n")
    tradeoffs = study.tradeoffs()
    strongest = tradeoffs[tradeoffs["correlation"].abs() > 0.4]
    print(f"\n{strongest.round(2).to_string(index=False)}")
    print(f"\n{time.perf_counter() - began:.0f} s")
    if options.figures:
        middle = sorted(options.trials)[len(options.trials) // 2]
        plot_recovery(study, trials=middle).savefig(options.figures / "recovery.png", dpi=90)
        plot_tradeoffs(study, trials=middle).savefig(options.figures / "tradeoffs.png", dpi=90)
    table = study.summary()
    low = table[table["coverage"] < LEAST_COVERAGE]
    return f"Coverage is below {LEAST_COVERAGE:.0%}:\n{low}" if len(low) else 0


if __name__ == "__main__":
    sys.exit(main())
