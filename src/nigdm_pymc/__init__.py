"""Bayesian fitting of choices and response times with the Normal-Inverse-Gamma diffusion model.

Names are imported on first use, so that importing the package takes no time.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "errors": ("ConvergenceWarning", "InputError", "Notice"),
    "diffusion.density": ("cdf", "logpdf"),
    "diffusion.nig": ("Belief", "from_nig"),
    "distributions.diffusion": ("NIGDM", "TwoOptionNIGDM", "Wiener"),
    "distributions.nig": ("NormalInverseGamma",),
    "trials.examples": ("load_example",),
    "trials.read": ("read_trials",),
    "trials.simulate": ("simulate", "simulate_paths"),
    "models.fit": ("Fit",),
    "models.model": ("Model",),
    "models.loading": ("load",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = [*_MODULES, "theory"]


def __getattr__(name: str) -> Any:
    if name == "theory":
        return importlib.import_module(".theory", __name__)
    if name not in _MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
