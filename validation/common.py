"""What the validation commands share."""

import itertools
import sys
import warnings
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

import nigdm_pymc as nigdm

SEEDS = range(101, 111)
QUIET = {"progressbar": False}


def design(repeats: int, **factors: object) -> pd.DataFrame:
    """Every combination of the factors' levels, `repeats` times. A number stands for a range."""
    levels = [range(x) if isinstance(x, int) else x for x in factors.values()]
    cells = pd.DataFrame(itertools.product(*levels), columns=list(factors))
    return cells.iloc[np.repeat(np.arange(len(cells)), repeats)].reset_index(drop=True)


def state(fit: nigdm.Fit) -> dict[str, object]:
    verdict = fit.diagnose()
    figures = {"r_hat": round(verdict.r_hat, 3), "ess": round(verdict.ess)}
    figures |= {name: fit.run[name] for name in ("thinning", "target_accept")}
    return figures | {"divergences": verdict.divergences, "seconds": fit.run["seconds"]}


def main(studies: Mapping[str, Callable[[], bool]]) -> None:
    """Run the studies named on the command line, or all. The status is 1 if one misses."""
    warnings.simplefilter("ignore", nigdm.Notice)
    warnings.simplefilter("ignore", nigdm.ConvergenceWarning)
    missed = []
    for name in sys.argv[1:] or studies:
        print(f"\n{name}", flush=True)
        if not studies[name]():
            missed.append(name)
    print(f"\nMissed: {', '.join(missed)}" if missed else "\nEvery target was met.")
    sys.exit(bool(missed))
