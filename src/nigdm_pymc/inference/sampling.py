"""From a model to a fit."""

import datetime
import importlib.metadata
import itertools
import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from .. import __version__
from ..pymc_backend.edits import EDITED
from ..specification.specification import Specification
from ..support.arrays import Seed, generator
from ..support.errors import notify, require_count
from ..support.interrupts import sampling
from .chains import start_walnuts
from .diagnosis import divergence_remedy
from .initialisation import initialise
from .misfits import misfits
from .retry import Judged, More, Run, warned, with_retries
from .settings import Settings
from .tree import build_tree

_LIBRARIES = ("nutpie", "pymc", "pytensor", "numba", "numpy", "arviz", "formulaic", "pandas")
# tune and target_accept
_DEFAULTS = {"walnuts": (150, 0.8), "nutpie": (500, 0.85)}
_THROUGH_PYMC = (1000, 0.85)
_SEED_STRIDE = 2**40  # so that a second run is not the first run of the next seed


def _needs_pymc(spec: Specification, edited: bool) -> str:
    if spec.samples_trial_effects:
        return "trial_effects='sampled'"
    return "an edited pymc_model" if edited else ""


def sample[F: Judged](
    spec: Specification,
    settings: Settings,
    random_seed: Seed,
    fit_of: Callable[[xr.DataTree], F],
    pymc_model: Callable[[], Any],
    edited: bool,
) -> F:
    """The model in PyMC is built only if the compiled posterior will not do, as after an edit."""
    began = time.perf_counter()
    c = spec.coefficients
    sampler = settings.chosen_sampler(needs_pymc := _needs_pymc(spec, edited))
    compiled = sampler in _DEFAULTS and not needs_pymc
    rng = generator(random_seed)
    seed = random_seed if isinstance(random_seed, int) else int(rng.integers(2**31))
    # nutpie's own name for the seed. A second run must still get another.
    options = dict(settings.options)
    if (chosen := options.pop("seed", None)) is not None:
        require_count("The seed in sampler_options", chosen, 0, 2**63 - 1)
        seed = int(chosen)
    tune, target_accept = _DEFAULTS[sampler] if compiled else _THROUGH_PYMC
    run: dict[str, Any] = {
        "draws": settings.draws,
        "tune": int(settings.tune or tune),
        "chains": int(settings.chains),
        "target_accept": settings.target_accept or target_accept,
        "seed": seed,
    }
    run |= {name: np.asarray(options[name]).item() for name in run.keys() & options.keys()}
    length = settings.length(run["draws"], run["chains"], c.size)
    run["draws"] = length.first
    if edited:
        notify(EDITED)
    if spec.outdated:
        notify(spec.outdated_notice)
    initial = initialise(spec)

    doubts = misfits(spec, initial.mode)
    for doubt in doubts:
        notify(doubt)
    if initial.rival:
        notify(initial.rival)
    cores = settings.cores or min(settings.chains, os.cpu_count() or 1)

    def as_fit(draws: Run, facts: dict[str, Any], **groups: xr.Dataset) -> F:
        record = run | facts
        record |= {
            "sampler": sampler,
            "auto_draws": length.auto,
            "seconds": round(time.perf_counter() - began, 1),
            "date": datetime.date.today().isoformat(),
            "misfits": doubts,
            "edited": edited,
            **({"second_mode": initial.rival} if initial.rival else {}),
            "notices": [str(notice) for notice in spec.notices],
            "versions": {"nigdm-pymc": __version__}
            | {name: importlib.metadata.version(name) for name in _LIBRARIES},
        }
        return fit_of(build_tree(spec, draws[0], {"sample_stats": draws[1], **groups}, record))

    seeds = itertools.count(seed, _SEED_STRIDE)

    def by_nutpie(target_accept: float) -> More:
        from . import nuts

        own = {"adaptation": "low_rank", "cores": cores, "progress_bar": settings.progressbar}
        own |= {"target_accept": target_accept}
        return lambda _: nuts.run_nuts(initial, run | own | {"seed": next(seeds)} | options)

    def by_walnuts(target_accept: float) -> More:
        chosen = (run["chains"], run["tune"], target_accept, next(seeds))
        return start_walnuts(initial, *chosen, cores, settings.progressbar)

    def start(target_accept: float) -> More:
        working = (by_walnuts if sampler == "walnuts" else by_nutpie)(target_accept)

        def reported(count: int) -> Run:
            vectors, statistics = working(count)
            return c.reported(vectors), statistics

        return reported

    def may_raise(draws: Run) -> bool:
        asked = settings.target_accept is not None or "target_accept" in options
        patient = settings.retry and length.most > length.first
        # Where the family has a remedy, the step would shrink without end and the run crawl.
        return patient and not asked and not divergence_remedy(spec, draws[0])

    if compiled:
        return with_retries(start, as_fit, length, run["target_accept"], may_raise)
    from .pymc_sampling import run_pymc

    extra = {"cores": cores, "progressbar": settings.progressbar, **options}
    with sampling():
        vectors, statistics, groups = run_pymc(spec, pymc_model(), initial, sampler, run | extra)
    return warned(as_fit((vectors, statistics), {"thinning": 1}, **groups))
