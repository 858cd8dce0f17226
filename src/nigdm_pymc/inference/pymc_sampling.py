"""Sampling `pymc_model`: under NumPyro or PyMC's own NUTS, with per-trial effects, or edited."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import xarray as xr

from ..pymc_backend.variables import initial_values
from ..specification.specification import Specification
from ..support import limits
from ..support.arrays import Floats
from ..support.errors import InputError, listing
from ..support.limits import require_within
from .initialisation import Initialisation
from .sampler_statistics import DEEPEST, one_number_a_draw, with_arviz_names
from .tree import vectors_of
from .verdict import USUAL_DEPTH

_NESTED = {"nuts", "compile_kwargs"}


def run_pymc(
    spec: Specification, model: Any, initial: Initialisation, sampler: str, run: dict[str, Any]
) -> tuple[Floats, xr.Dataset, dict[str, xr.Dataset]]:
    """Reported vectors, the sampler's statistics, and any further groups for the fit."""
    coefficients = spec.coefficients
    sampled = spec.samples_trial_effects
    if sampled:
        require_within(
            limits.SAMPLED_EFFECTS,
            run["draws"] * run["chains"] * len(spec.trials),
            f"{run['chains']} chains of {run['draws']:,} draws of {len(spec.trials):,} trials make",
            "Ask for fewer draws, or use trial_effects='marginal'.",
        )
    own = [v.name for v in [*coefficients.variables, *coefficients.spreads_at_means.values()]]
    added = _added_variables(model, own)
    names = [*own, *added]
    if sampled:
        names.append("trial_effects")
    with _double_precision(sampler), _interruptible():
        options = _options(spec, model, initial, sampler, run)
        tree = pm.sample(model=model, nuts_sampler=sampler, var_names=names, **options)
    posterior = tree["posterior"].to_dataset()
    vectors = vectors_of(coefficients, posterior)
    if vectors.shape[:2] != (options["chains"], options["draws"]) or np.isnan(vectors).any():
        raise KeyboardInterrupt  # from a callback, say. The samplers return what they have.
    stats = with_arviz_names(tree["sample_stats"].to_dataset())
    if sampler == "numpyro":
        deepest = np.ravel(options["nuts"].get("max_tree_depth", USUAL_DEPTH))[-1]
        stats[DEEPEST] = stats["tree_depth"] >= deepest
        stats["lp"] = -stats["lp"]  # PyMC gives NumPyro's potential energy that name
    stats = one_number_a_draw(stats)
    stats.attrs = {}
    groups = {"trial_estimates": _summarised(spec, posterior["trial_effects"])} if sampled else {}
    return vectors, stats, groups | {"posterior": posterior[added]}


def _added_variables(model: Any, own: list[str]) -> list[str]:
    """The names of what the user added to `pymc_model`, whose draws the fit keeps too."""
    names = [x.name for x in getattr(model, "unobserved_RVs", ())]
    observed = [x.name for x in getattr(model, "observed_RVs", ())]
    if lost := [name for name in [*own, "trials"] if name not in [*names, *observed]]:
        raise InputError(
            f"pymc_model was replaced by one in which {listing(lost)} is no longer a random "
            "variable, so it cannot give a Fit. Sample it with pm.sample, or fix a parameter by "
            "giving the model a number."
        )
    return [name for name in names if name not in [*own, "trial_effects"]]


@contextlib.contextmanager
def _interruptible() -> Iterator[None]:
    """Raise Ctrl-C again, since `pm.sample` swallows it and goes on with unfinished chains."""
    usual = signal.getsignal(signal.SIGINT)
    pressed = []
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return

    def note(*arguments: Any) -> None:
        try:
            usual(*arguments)
        except KeyboardInterrupt as interrupt:
            pressed.append(interrupt)
            raise

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if pressed:
            raise pressed[0] from None


def _options(
    spec: Specification, model: Any, initial: Initialisation, sampler: str, run: dict[str, Any]
) -> dict[str, Any]:
    """The arguments of `pm.sample`. The user's own are laid over ours, also within a dict."""
    given = dict(run)
    seed = given.pop("seed")
    points = [initial.posterior.working(initial.start(seed + k)) for k in range(run["chains"])]
    ours = {rv.name for rv in model.free_RVs if model.rvs_to_initial_values[rv] is None}
    starts = []
    for point in points:
        values = initial_values(spec.coefficients, point)
        starts.append({name: x for name, x in values.items() if name in ours})
    # Each sampler's own jitter is left off, since it can move t past the fastest response.
    # nutpie takes one start for all chains, so there the drift's variables set them apart.
    coefficients = spec.coefficients
    first = coefficients.fixed_effects.get(spec.process.signed or "", ())[:1]
    drift = {v.name for v in coefficients.variables if v.indices.flat[0] in first}
    unstarted = ours - starts[0].keys()  # the trials' effects, and what the user added
    jittered = {rv for rv in model.free_RVs if rv.name in drift | unstarted}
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


def _summarised(spec: Specification, draws: xr.DataArray) -> xr.Dataset:
    effects = draws.to_numpy().reshape(-1, *draws.shape[2:])
    table = spec.trial_effects.summarise(spec.table, spec.task, effects)
    coords = {"trial": spec.table.index.to_numpy()}
    return xr.Dataset({name: ("trial", x) for name, x in table.items()}, coords)
