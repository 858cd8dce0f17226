"""From a model to a fit."""

import datetime
import importlib.metadata
import importlib.util
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .. import __version__
from ..arrays import Seed, Values, generator
from ..errors import ConvergenceWarning, InputError, choices, notify, require_count
from ..pymc_backend.edits import EDITED
from ..specification.specification import Specification
from .diagnosis import divergence_remedy
from .initialisation import initialise
from .retry import MOST_RUNS, Judged, Run, with_retries
from .tree import build_tree

SAMPLERS = ("nutpie", "numpyro", "pymc")
MOST_STORED = 200_000_000  # draws × chains × estimated quantities
_LIBRARIES = ("nutpie", "pymc", "pytensor", "numba", "numpy", "arviz", "formulaic", "pandas")
_TUNE, _PYMC_TUNE, _TARGET_ACCEPT = 500, 1000, 0.85
_SEED_STRIDE = 2**40  # so that a second run is not the first run of the next seed


@dataclass(frozen=True)
class Settings:
    draws: int
    tune: int | None
    chains: int
    cores: int | None
    target_accept: float | None
    sampler: str
    progressbar: bool
    options: dict[str, Any]
    retry: bool = True

    def __post_init__(self) -> None:
        require_count("draws", self.draws, 10, 1_000_000)
        require_count("chains", self.chains, 1, 64)
        for name, least, most in (("tune", 20, 1_000_000), ("cores", 1, 1024)):
            if getattr(self, name) is not None:
                require_count(name, getattr(self, name), least, most)
        accept = self.target_accept
        if accept is not None and not (isinstance(accept, float) and 0 < accept < 1):
            raise InputError(
                f"target_accept must lie between 0 and 1, such as 0.9, not {accept!r}."
            )
        if self.sampler not in SAMPLERS:
            raise InputError(
                f"There is no sampler {self.sampler!r}. {choices(self.sampler, SAMPLERS)}"
            )
        if self.sampler == "numpyro" and not importlib.util.find_spec("numpyro"):
            raise InputError("The sampler numpyro needs an extra: pip install 'nigdm-pymc[jax]'.")


def sample[F: Judged](
    spec: Specification,
    settings: Settings,
    random_seed: Seed,
    fit_of: Callable[[xr.DataTree], F],
    pymc_model: Callable[[], Any],
    edited: bool,
) -> F:
    """The model in PyMC is built only if the compiled posterior will not do, as after an edit."""
    began, c = time.perf_counter(), spec.coefficients
    if settings.draws * settings.chains * c.size > MOST_STORED:
        raise InputError(
            f"{settings.chains} chains of {settings.draws:,} draws of {c.size:,} quantities pass "
            f"the limit of {MOST_STORED:,} stored numbers. Ask for fewer draws."
        )
    rng = generator(random_seed)
    seed = random_seed if isinstance(random_seed, int) else int(rng.integers(2**31))
    # nutpie's own name for the seed. A second run must still get another.
    options = dict(settings.options)
    if (chosen := options.pop("seed", None)) is not None:
        require_count("The seed in sampler_options", chosen, 0, 2**63 - 1)
        seed = int(chosen)
    if edited:
        notify(EDITED)
    if spec.outdated:
        notify(spec.outdated_notice)
    initial = initialise(spec)

    def mode(trials: pd.DataFrame) -> Values:
        return spec.own_units(spec.predictors(trials).values(c.reported(initial.mode)))

    if edge := spec.family.before_sampling(spec.trials, spec.task, spec.fixed, mode):
        notify(edge)
    compiled = (
        settings.sampler == "nutpie" and spec.family.trial_effects == "marginal" and not edited
    )
    run: dict[str, Any] = {
        "draws": int(settings.draws),
        "tune": int(settings.tune or (_TUNE if compiled else _PYMC_TUNE)),
        "chains": int(settings.chains),
        "target_accept": settings.target_accept or _TARGET_ACCEPT,
        "seed": seed,
    }
    run |= {name: np.asarray(options[name]).item() for name in run.keys() & options.keys()}
    cores = settings.cores or min(settings.chains, os.cpu_count() or 1)

    def as_fit(draws: Run, facts: dict[str, Any], **groups: xr.Dataset) -> F:
        record = run | facts
        record |= {
            "sampler": settings.sampler,
            "seconds": round(time.perf_counter() - began, 1),
            "date": datetime.date.today().isoformat(),
            "sharp_edge": edge,
            "edited": edited,
            "notices": spec.notices,
            "versions": {"nigdm-pymc": __version__}
            | {name: importlib.metadata.version(name) for name in _LIBRARIES},
        }
        return fit_of(build_tree(spec, draws[0], {"sample_stats": draws[1], **groups}, record))

    def by_nutpie(attempt: int, target_accept: float) -> Run:
        from .nuts import run_nuts

        own = {"adaptation": "low_rank", "cores": cores, "progress_bar": settings.progressbar}
        own |= {"seed": seed + attempt * _SEED_STRIDE, "target_accept": target_accept}
        working, statistics = run_nuts(initial, run | own | options)
        return c.reported(working), statistics

    def may_raise(draws: Run) -> bool:
        asked = settings.target_accept is not None or "target_accept" in options
        # Where the family has a remedy, the step would shrink without end and the run crawl.
        return not asked and not divergence_remedy(spec, draws[0])

    if compiled:
        most_runs = MOST_RUNS if settings.retry else 1
        fit = with_retries(by_nutpie, as_fit, run["target_accept"], most_runs, may_raise)
    else:
        from .pymc_sampling import run_pymc

        extra = {"cores": cores, "progressbar": settings.progressbar, **options}
        vectors, statistics, groups = run_pymc(
            spec, pymc_model(), initial, settings.sampler, run | extra
        )
        fit = as_fit((vectors, statistics), {"thinning": 1}, **groups)
    if not (verdict := fit.diagnose()).ok:
        notify(str(verdict), ConvergenceWarning)
    return fit
