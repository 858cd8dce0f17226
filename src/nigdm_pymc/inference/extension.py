"""Longer chains for finished draws, which may have come from a file or from another sampler."""

import json
import time
from typing import Any

import numpy as np
import xarray as xr

from ..specification.specification import Specification
from ..support.arrays import Floats, Seed
from ..support.errors import InputError, listing, notify
from ..support.interrupts import sampling
from .chains import Chains, continuing
from .diagnostics import Diagnostics
from .initialisation import initialise
from .posterior import Posterior, sampler_points
from .progress import progress
from .retry import STOPPED, Length, Rounds, Run, Started, first_round, pooled
from .sampler_statistics import aligned_energy
from .settings import Draws, Settings, seed_number
from .target import PosteriorTarget
from .tree import build_tree, run_record, vectors_of
from .verdict import Sample, judged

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


def _length(settings: Settings, done: int, size: int) -> Length:
    """Of the whole chains, of which `done` draws are there. They are never thinned again."""
    chains = settings.chains
    added = max(first_round(chains), done // 2) if settings.draws == "auto" else settings.draws
    most = max(
        settings.length(done + added, chains, size).most,
        settings.length(settings.draws, chains, size).most,
    )
    return Length(done + added, most, auto=True)


def _resume(
    spec: Specification, idata: xr.DataTree, settings: Settings, seed: int, length: Length
) -> Started:
    """Chains that go on from the last draws. Their first run begins with the earlier draws."""
    coefficients = spec.coefficients
    run = run_record(idata)
    earlier = vectors_of(coefficients, idata["posterior"].to_dataset())
    chains, done, size = earlier.shape
    initial = initialise(spec, settings.used_cores)
    posterior = initial.posterior
    chosen = np.unique(np.linspace(0, done - 1, _MOST_SHAPING).round().astype(int))
    points = sampler_points(coefficients, posterior, earlier[:, chosen]).reshape(chains, -1, size)
    logp, gradients = _evaluated(posterior, points)
    # The length so far is part of the seed, so that the first run's seed gives new numbers.
    own_seed = int(np.random.SeedSequence([seed, done]).generate_state(1)[0])
    target = PosteriorTarget(spec, initial)
    running = Chains(target, points[:, -1], own_seed, settings.used_cores)
    with progress("Warming up", chains * _TUNE, settings.progressbar) as advance:
        running.resume(points, gradients, _TUNE, run["target_accept"], advance)
    working = continuing(running, target, chains, settings.progressbar)
    thinning = run.get("thinning", 1)

    def more(count: int) -> Run:
        vectors, statistics = working(thinning * count)
        return pooled([(coefficients.reported(vectors), statistics)], thinning)

    if lost := [name for name in _OF_THE_DRAWS if name in idata.children]:
        notify(
            f"The longer fit lacks {listing(lost)}, made from the earlier draws. Add that again."
        )
    statistics = _comparable(idata["sample_stats"].to_dataset(), logp, chosen, size)
    before = (earlier, statistics.assign_coords(chain=np.arange(chains)))
    with sampling():
        return Started(pooled([before, more(length.first - done)], 1), more)


def _longer_tree(
    spec: Specification, idata: xr.DataTree, rounds: Rounds, step: dict[str, Any], began: float
) -> xr.DataTree:
    """`step` is what the record keeps of this extension, besides its number of draws."""
    (vectors, statistics), facts = rounds.kept()
    run = run_record(idata)
    added = facts["draws"] - idata["posterior"].sizes["draw"]
    record = {name: x for name, x in run.items() if name not in _OF_THE_LAST_RUN}
    record |= {name: facts[name] for name in _OF_THE_LAST_RUN if name in facts}
    record |= {
        "draws": facts["draws"],
        "seconds": round(run["seconds"] + time.perf_counter() - began, 1),
        "extensions": [*run.get("extensions", ()), {"draws": added, **step}],
    }
    groups = {"sample_stats": statistics}
    for name, group in idata.children.items():
        if name not in _REBUILT + _OF_THE_DRAWS:
            groups[name] = group.to_dataset()
    return build_tree(spec, vectors, groups, record)


def extend(
    spec: Specification,
    idata: xr.DataTree,
    draws: Draws,
    cores: int | None,
    progressbar: bool,
    random_seed: Seed,
) -> Sample:
    """The draws, and more. Ctrl-C gives what is finished, which may be the earlier draws alone."""
    began = time.perf_counter()
    run = run_record(idata)
    _require_extendable(spec, run)
    sizes = idata["posterior"].sizes
    settings = Settings(
        draws=draws,
        tune=None,
        chains=sizes["chain"],
        cores=cores,
        target_accept=None,
        sampler="walnuts",
        progressbar=progressbar,
        options={},
        retry=False,
    )
    length = _length(settings, sizes["draw"], spec.coefficients.size)
    seed = seed_number(random_seed)
    step = {"seed": seed, "auto_draws": draws == "auto"}
    rounds = None
    try:
        started = _resume(spec, idata, settings, seed, length)
        rounds = Rounds(spec, length, started, run["target_accept"])
        rounds.go_on()
        return judged(spec, _longer_tree(spec, idata, rounds, step, began), rounds.diagnostics)
    except KeyboardInterrupt:
        notify(STOPPED)
        tree = idata.copy() if rounds is None else _longer_tree(spec, idata, rounds, step, began)
        record = run_record(tree) | {"interrupted": True}
        tree.attrs = tree.attrs | {"nigdm_run": json.dumps(record)}
        return judged(spec, tree, Diagnostics() if rounds is None else rounds.diagnostics)
