"""Longer chains for a finished fit, which may have come from a file or from another sampler."""

import json
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from ..specification.specification import Specification
from ..support.arrays import Floats, Seed, generator
from ..support.errors import InputError, listing, notify
from .chains import Chains, continuing
from .evidence import sampler_points
from .initialisation import initialise
from .posterior import Posterior
from .progress import progress
from .retry import STOPPED, Judged, Length, Run, first_round, pooled, warned, with_retries
from .sampler_statistics import aligned_energy
from .scalar_coordinates import folded
from .settings import Draws, Settings
from .tree import build_tree, vectors_of

_TUNE = 50  # steps that find the step size again, and are not kept
_MOST_SHAPING = 100  # of each chain's draws, from which the mass matrix is estimated
_REBUILT = ("posterior", "sample_stats", "observed_data")
_OF_THE_LAST_RUN = ("held_up_by", "interrupted")
_OF_THE_DRAWS = ("log_likelihood", "log_prior", "posterior_predictive", "predictions")


def _require_extendable(spec: Specification, run: dict[str, Any]) -> None:
    if run.get("edited") or spec.samples_trial_effects:
        cause = "pymc_model was edited" if run.get("edited") else "trial effects were sampled"
        raise InputError(
            f"This fit cannot be extended, since its {cause}, which only PyMC can go on with. "
            "Fit again with more draws."
        )


def _comparable(statistics: xr.Dataset, logp: Floats, chosen: Any, size: int) -> xr.Dataset:
    """Earlier statistics, with the energy on today's scale. `logp` is today's at the chosen draws.

    Other coordinates add a constant to it, which the check of the energy would take for drift.
    """
    today = statistics["energy"][:, chosen].copy(data=logp)
    energy = aligned_energy(statistics["energy"], today, size)
    if "lp" not in statistics:
        return statistics.assign(energy=energy)
    gap = today - statistics["lp"]
    # Beyond chance, as nutpie's energy was in fits that an earlier release saved
    is_shifted = (abs(energy - statistics["energy"]) > np.sqrt(size / 2)).any()
    if np.allclose(gap, 0, 0, 1e-3) and not is_shifted:
        return statistics
    return statistics.assign(energy=energy, lp=statistics["lp"] + gap.mean())


def _evaluated(posterior: Posterior, points: Floats) -> tuple[Floats, Floats]:
    values, gradients = zip(*map(posterior, points.reshape(-1, posterior.size)), strict=True)
    return np.reshape(values, points.shape[:2]), np.reshape(gradients, points.shape)


def _longer[F: Judged](
    spec: Specification,
    idata: xr.DataTree,
    draws: Draws,
    cores: int | None,
    progressbar: bool,
    random_seed: Seed,
    fit_of: Callable[[xr.DataTree], F],
) -> F:
    began = time.perf_counter()
    c = spec.coefficients
    run = json.loads(idata.attrs["nigdm_run"])
    _require_extendable(spec, run)
    earlier = vectors_of(c, idata["posterior"].to_dataset())
    thinning = run.get("thinning", 1)
    chains, done, _ = earlier.shape
    settings = Settings(draws, None, chains, cores, None, "walnuts", progressbar, {}, retry=False)
    added = max(first_round(chains), done // 2) if draws == "auto" else draws
    most = settings.length(done + added, chains, c.size).most
    most = max(most, settings.length(draws, chains, c.size).most)
    rng = generator(random_seed)
    seed = random_seed if isinstance(random_seed, int) else int(rng.integers(2**31))

    initial = initialise(spec)
    chosen = np.unique(np.linspace(0, done - 1, _MOST_SHAPING).round().astype(int))
    points = sampler_points(c, initial.posterior, earlier[:, chosen]).reshape(chains, -1, c.size)
    logp, gradients = _evaluated(initial.posterior, points)
    walls = folded(initial.posterior.parts.scalars)
    cores = cores or min(chains, os.cpu_count() or 1)
    # The length so far is part of the seed, so that the first run's seed gives new numbers.
    own_seed = int(np.random.SeedSequence([seed, done]).generate_state(1)[0])
    running = Chains(initial.posterior, points[:, -1], initial.scales, walls, own_seed, cores)
    with progress("Warming up", chains * _TUNE, progressbar) as advance:
        running.resume(points, gradients, _TUNE, run["target_accept"], advance)
    more = continuing(running, initial.posterior, chains, progressbar)
    statistics = _comparable(idata["sample_stats"].to_dataset(), logp, chosen, c.size)
    waiting = [(earlier, statistics.assign_coords(chain=np.arange(chains)))]

    def next_draws(count: int) -> Run:
        """The first call gets the earlier draws too."""
        working, statistics = more(thinning * (count - done * len(waiting)))
        new = pooled([(c.reported(working), statistics)], thinning)
        return pooled([waiting.pop(), new], 1) if waiting else new

    kept = {
        n: x.to_dataset() for n, x in idata.children.items() if n not in _REBUILT + _OF_THE_DRAWS
    }
    if lost := [name for name in _OF_THE_DRAWS if name in idata.children]:
        notify(
            f"The longer fit lacks {listing(lost)}, made from the earlier draws. Add that again."
        )

    def as_fit(whole: Run, facts: dict[str, Any]) -> F:
        step = {"draws": facts["draws"] - done, "seed": seed, "auto_draws": draws == "auto"}
        record = {name: x for name, x in run.items() if name not in _OF_THE_LAST_RUN}
        record |= {name: facts[name] for name in _OF_THE_LAST_RUN if name in facts}
        record |= {
            "draws": facts["draws"],
            "seconds": round(run["seconds"] + time.perf_counter() - began, 1),
            "extensions": [*run.get("extensions", ()), step],
        }
        return fit_of(build_tree(spec, whole[0], {"sample_stats": whole[1], **kept}, record))

    length = Length(done + added, most, auto=True)
    return with_retries(lambda _: next_draws, as_fit, length, run["target_accept"], lambda _: False)


def extend[F: Judged](
    spec: Specification,
    idata: xr.DataTree,
    draws: Draws,
    cores: int | None,
    progressbar: bool,
    random_seed: Seed,
    fit_of: Callable[[xr.DataTree], F],
) -> F:
    """Ctrl-C gives what is finished, which may be the earlier draws alone."""
    try:
        return _longer(spec, idata, draws, cores, progressbar, random_seed, fit_of)
    except KeyboardInterrupt:
        tree = idata.copy()
        run = json.loads(idata.attrs["nigdm_run"])
        tree.attrs = idata.attrs | {"nigdm_run": json.dumps(run | {"interrupted": True})}
        notify(STOPPED)
        return warned(fit_of(tree))
