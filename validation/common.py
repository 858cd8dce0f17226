"""What the validation commands share."""

import itertools
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd
import xarray as xr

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


def recovered(fits: Iterable[nigdm.Fit], truth: Mapping[str, float]) -> bool:
    """Whether 85% of the intervals hold the truth, and each is under half as wide as its prior."""
    tables, states = [], []
    for fit in fits:
        tables.append(fit.summary().loc[list(truth)])
        states.append(state(fit) | {"converged": fit.diagnose().ok})
    fit.add_prior(2000, random_seed=0)
    priors = nigdm.Fit(fit.model, xr.DataTree.from_dict({"posterior": fit.idata["prior"]})).draws()
    rows = pd.concat(tables).assign(truth=lambda x: x.index.map(truth))
    rows["coverage"] = rows["truth"].between(rows["lower"], rows["upper"])
    rows["width"] = rows["upper"] - rows["lower"]
    table = rows.groupby("name", sort=False)[["truth", "mean", "coverage", "width"]].mean()
    table["of_prior"] = table["width"] / (priors.quantile(0.975) - priors.quantile(0.025))
    runs = pd.DataFrame(states)
    print(table.round(3).to_string())
    print(
        f"coverage {table['coverage'].mean():.1%}; width over the prior's at most "
        f"{table['of_prior'].max():.2f}; {runs['converged'].sum()} of {len(runs)} converged; "
        f"median {runs['seconds'].median():.1f} s a fit"
    )
    return table["coverage"].mean() >= 0.85 and table["of_prior"].max() < 0.5


def picked(pairs: Iterable[tuple[nigdm.Fit, nigdm.Fit]], is_nested: bool) -> bool:
    """Whether LOO picks the first of each pair, which is the fit of the generating model."""
    leads, converged = [], 0
    for true, rival in pairs:
        table = nigdm.compare({"true": true, "rival": rival})
        lead = table["elpd"]["true"] - table["elpd"]["rival"]
        leads.append(lead / table["dse"].max())
        converged += true.diagnose().ok + rival.diagnose().ok
    ahead, behind = (int((sign * np.array(leads) > 2).sum()) for sign in (1, -1))
    print(
        f"leads, in standard errors: {np.round(leads, 1)}\nahead by two in {ahead}, behind in "
        f"{behind}, of {len(leads)}; {converged} of {2 * len(leads)} fits converged"
    )
    return behind <= 1 if is_nested else ahead >= 8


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
