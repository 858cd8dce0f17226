"""Bayesian fitting of choices and response times with the Normal-Inverse-Gamma diffusion model.

Names are imported on first use, so that importing the package takes no time.
"""

import importlib
from typing import Any

__version__ = "0.2.0"

_EXPORTS = {
    "errors": ("ConvergenceWarning", "InputError", "Notice"),
    "diffusion.density": ("cdf", "logpdf"),
    "diffusion.nig": ("Belief", "from_nig"),
    "distributions.diffusion": ("NIGDM", "TwoOptionNIGDM", "Wiener"),
    "distributions.conflict": ("Conflict",),
    "distributions.race": ("LBA", "Race"),
    "distributions.nig": ("NormalInverseGamma",),
    "trials.examples": ("load_example",),
    "trials.read": ("read_trials",),
    "diffusion.simulate": ("simulate", "simulate_paths"),
    "results.fit": ("Fit",),
    "models.model": ("Model",),
    "models.conflict_model": ("ConflictModel",),
    "models.learning_model": ("LearningModel", "whole_runs"),
    "models.race_model": ("RaceModel",),
    "families.learning.design": ("bandit_design",),
    "inference.optimum": ("Optimum",),
    "models.wrapping": ("from_pymc",),
    "models.loading": ("load",),
    "checks.comparison": ("compare",),
    "checks.predictive": ("check_predictions",),
    "checks.sensitivity": ("check_priors",),
    "studies.calibration": ("calibrate",),
    "studies.executors": ("workers",),
    "studies.recovery": ("recover",),
    "report.estimates": ("plot_parameters", "plot_priors"),
    "report.learning": ("plot_beliefs", "plot_learning_curves"),
    "report.theory": ("plot_equivalence", "plot_inference", "plot_laplace"),
    "report.page": ("write_report",),
    "report.predictions": ("plot_distributions",),
    "report.curves": ("plot_choices", "plot_conditional_accuracy", "plot_delta", "plot_quantiles"),
    "report.correlations": ("plot_correlations",),
    "report.conflict": ("plot_pulse",),
    "report.effects": ("plot_effect",),
    "report.studies": (
        "plot_calibration",
        "plot_confusion",
        "plot_data_needed",
        "plot_recovery",
        "plot_tradeoffs",
    ),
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
