"""Sampling `Model.pymc_model`: under NumPyro, under PyMC's own NUTS, or with per-trial effects."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import xarray as xr

from ..diffusion.jit import Floats
from ..errors import InputError
from ..regression.graph import initial_values
from ..regression.pilot import Pilot
from .base import BaseModel
from .tree import vectors_of
from .trial_estimates import summarise_effects

MOST_TRIAL_DRAWS = 100_000_000  # draws × chains × trials, held until they are summarised
# The names that the other samplers' statistics have under nutpie
_STATISTICS = {"tree_depth": "depth", "lp": "logp", "reached_max_treedepth": "maxdepth_reached"}
_NUMPYRO_DEPTH = 10
_NESTED = {"nuts", "compile_kwargs"}


def run_pymc(
    model: BaseModel, pilot: Pilot, sampler: str, run: dict[str, Any]
) -> tuple[Floats, xr.Dataset, dict[str, xr.Dataset]]:
    """Reported vectors, the sampler's statistics, and any further groups for the fit."""
    c, sampled = model.coefficients, model.trial_effects == "sampled"
    if sampled and run["draws"] * run["chains"] * len(model.trials) > MOST_TRIAL_DRAWS:
        raise InputError(
            f"{run['chains']} chains of {run['draws']:,} draws of {len(model.trials):,} trials' "
            f"effects pass the limit of {MOST_TRIAL_DRAWS:,}. Ask for fewer draws, or use "
            "trial_effects='marginal'."
        )
    with _double_precision(sampler):
        options = _options(model, pilot, sampler, run)
        tree = pm.sample(
            model=model.pymc_model,
            nuts_sampler=sampler,
            var_names=[variable.name for variable in c.variables] + ["trial_effects"] * sampled,
            **options,
        )
    stats = tree["sample_stats"].to_dataset()
    stats = stats.rename({old: new for old, new in _STATISTICS.items() if old in stats})
    if sampler == "numpyro":
        deepest = np.ravel(options["nuts"].get("max_tree_depth", _NUMPYRO_DEPTH))[-1]
        stats["maxdepth_reached"] = stats["depth"] >= deepest
    stats = stats[[name for name, x in stats.items() if x.dtype != object and x.ndim == 2]]
    stats.attrs = {}
    posterior = tree["posterior"].to_dataset()
    groups = {"trial_estimates": _summarised(model, posterior["trial_effects"])} if sampled else {}
    return vectors_of(c, posterior), stats, groups


def _options(model: BaseModel, pilot: Pilot, sampler: str, run: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `pm.sample`. The user's own are laid over ours, also within a dict."""
    given = dict(run)
    seed = given.pop("seed")
    points = [pilot.posterior.working(pilot.start(seed + k)) for k in range(run["chains"])]
    starts = [initial_values(model.coefficients, model.centred, point) for point in points]
    # Each sampler's own jitter is left off, since it can move t past the fastest response.
    # nutpie takes one start for all chains, so there the trials' effects set them apart.
    jittered = {rv for rv in model.pymc_model.free_RVs if rv.name == "trial_effects"}
    own: dict[str, dict[str, Any]] = {
        "nutpie": {"initvals": starts[0], "compile_kwargs": {"jitter_rvs": jittered}},
        "numpyro": {
            "nuts": {
                "jitter": False,
                "chain_method": "parallel" if run["cores"] > 1 else "sequential",
            }
        },
        "pymc": {"init": "adapt_diag"},
    }
    options = {
        "initvals": starts,
        "random_seed": seed,
        "compute_convergence_checks": False,
        "quiet": not run["progressbar"],
    } | own[sampler]
    nested = {name: options[name] | given[name] for name in _NESTED & options.keys() & given.keys()}
    return options | given | nested


@contextlib.contextmanager
def _double_precision(sampler: str) -> Iterator[None]:
    """The density's series need float64, whatever PyTensor and JAX have been set to."""
    with contextlib.ExitStack() as settings:
        settings.enter_context(pytensor.config.change_flags(floatX="float64"))
        if sampler == "numpyro":
            import jax

            settings.enter_context(jax.enable_x64(True))
        yield


def _summarised(model: BaseModel, draws: xr.DataArray) -> xr.Dataset:
    effects = draws.to_numpy().reshape(-1, len(model.trials), 2)
    drift = effects[..., 0] * model.task.directions(model.trials)
    table = summarise_effects(drift, np.sqrt(effects[..., 1]))
    coords = {"trial": model.trials.index.to_numpy()}
    return xr.Dataset({name: ("trial", x) for name, x in table.items()}, coords)
