"""From a model to a fit."""

import datetime
import importlib.metadata
import importlib.util
import os
import time
from dataclasses import dataclass
from typing import Any

import xarray as xr

from .. import __version__
from ..diffusion.jit import Floats
from ..errors import ConvergenceWarning, InputError, choices, notify, require_count
from ..regression.pilot import Pilot
from .base import BaseModel, Seed
from .edge import edge_notice
from .fit import Fit
from .simulation import generator
from .start import pilot_of
from .tree import build_tree

SAMPLERS = ("nutpie", "numpyro", "pymc")
MOST_STORED = 200_000_000  # draws × chains × estimated quantities
_LIBRARIES = ("nutpie", "pymc", "pytensor", "numba", "numpy", "arviz", "formulae", "pandas")
_TUNE, _PYMC_TUNE, _TARGET_ACCEPT = 500, 1000, 0.85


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


def _by_nutpie(
    pilot: Pilot, run: dict[str, Any], options: dict[str, Any]
) -> tuple[Floats, xr.Dataset]:
    from .nuts import run_nuts

    return run_nuts(pilot, {"adaptation": "low_rank", **run, **options})


def fit_model(model: BaseModel, settings: Settings, random_seed: Seed) -> Fit:
    began, c = time.perf_counter(), model.coefficients
    if settings.draws * settings.chains * c.size > MOST_STORED:
        raise InputError(
            f"{settings.chains} chains of {settings.draws:,} draws of {c.size:,} quantities pass the "
            f"limit of {MOST_STORED:,} stored numbers. Ask for fewer draws."
        )
    rng = generator(random_seed)
    seed = random_seed if isinstance(random_seed, int) else int(rng.integers(2**31))
    pilot = pilot_of(model)
    if edge := edge_notice(model, pilot):
        notify(edge)
    compiled = settings.sampler == "nutpie" and model.trial_effects == "marginal"
    run: dict[str, Any] = {
        "draws": int(settings.draws),
        "tune": int(settings.tune or (_TUNE if compiled else _PYMC_TUNE)),
        "chains": int(settings.chains),
        "target_accept": settings.target_accept or _TARGET_ACCEPT,
        "seed": seed,
    }
    cores = settings.cores or min(settings.chains, os.cpu_count() or 1)
    if compiled:
        extra = {"cores": cores, "progress_bar": settings.progressbar}
        working, statistics = _by_nutpie(pilot, run | extra, settings.options)
        vectors, groups = c.reported(working), {}
    else:
        from .pymc_sampling import run_pymc

        extra = {"cores": cores, "progressbar": settings.progressbar, **settings.options}
        vectors, statistics, groups = run_pymc(model, pilot, settings.sampler, run | extra)
    run |= {
        "sampler": settings.sampler,
        "seconds": round(time.perf_counter() - began, 1),
        "date": datetime.date.today().isoformat(),
        "sharp_edge": edge,
        "notices": model.notices,
        "versions": {"nigdm-pymc": __version__}
        | {name: importlib.metadata.version(name) for name in _LIBRARIES},
    }
    fit = Fit(model, build_tree(model, vectors, {"sample_stats": statistics, **groups}, run))
    if not (verdict := fit.diagnose()).ok:
        notify(str(verdict), ConvergenceWarning)
    return fit
