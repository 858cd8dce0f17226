"""Sampling `Model.pymc_model`: under NumPyro, under PyMC's own NUTS, or with per-trial effects."""

from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from ..diffusion.jit import Floats
from ..regression.graph import initial_values
from ..regression.pilot import Pilot
from .base import BaseModel
from .tree import vectors_of
from .trial_estimates import summarise_effects

# The names that the other samplers' statistics have under nutpie
_STATISTICS = {"tree_depth": "depth", "lp": "logp", "reached_max_treedepth": "maxdepth_reached"}
_NUMPYRO_DEPTH = 10


def run_pymc(
    model: BaseModel, pilot: Pilot, sampler: str, run: dict[str, Any]
) -> tuple[Floats, xr.Dataset, dict[str, xr.Dataset]]:
    """Reported vectors, the sampler's statistics, and any further groups for the fit."""
    c, options = model.coefficients, dict(run)
    seed, sampled = options.pop("seed"), model.trial_effects == "sampled"
    points = [pilot.start(seed + chain) for chain in range(run["chains"])]
    starts = [initial_values(c, model.centred, pilot.posterior.working(x)) for x in points]
    # Each sampler's own jitter is left off, since it can move t past the fastest response.
    if sampler == "nutpie":
        options = {"initvals": starts[0], "compile_kwargs": {"jitter_rvs": set()}} | options
    else:
        own = {"nuts": {"jitter": False}} if sampler == "numpyro" else {"init": "adapt_diag"}
        options = {"initvals": starts, **own} | options
    tree = pm.sample(
        model=model.pymc_model,
        nuts_sampler=sampler,
        random_seed=seed,
        var_names=[variable.name for variable in c.variables] + ["trial_effects"] * sampled,
        compute_convergence_checks=False,
        quiet=not run["progressbar"],
        **options,
    )
    stats = tree["sample_stats"].to_dataset()
    stats = stats.rename({old: new for old, new in _STATISTICS.items() if old in stats})
    if "maxdepth_reached" not in stats:
        stats["maxdepth_reached"] = stats["depth"] >= _NUMPYRO_DEPTH
    stats = stats[[name for name, x in stats.items() if x.dtype != object and x.ndim == 2]]
    stats.attrs = {}
    groups = {}
    if sampled:
        effects = tree["posterior"]["trial_effects"].to_numpy().reshape(-1, len(model.trials), 2)
        table = summarise_effects(effects[..., 0], np.sqrt(effects[..., 1]))
        groups["trial_estimates"] = xr.Dataset({name: ("trial", x) for name, x in table.items()})
    return vectors_of(c, tree["posterior"].to_dataset()), stats, groups
