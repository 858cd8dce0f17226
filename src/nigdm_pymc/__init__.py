"""Bayesian fitting of choices and response times with the Normal-Inverse-Gamma diffusion model.

Names are imported on first use, so that importing the package takes no time.
"""

import importlib
from typing import Any

__version__ = "0.2.0"

_EXPORTS = {
    "support.errors": ("ConvergenceWarning", "InputError", "Notice"),
    "families.diffusion.density": ("cdf", "logpdf"),
    "families.diffusion.nig": ("Belief", "from_nig"),
    "families.diffusion.distribution": ("NIGDM", "TwoOptionNIGDM", "Wiener"),
    "families.conflict.distribution": ("Conflict",),
    "families.race.distribution": ("LBA", "Race"),
    "families.diffusion.nig_distribution": ("NormalInverseGamma",),
    "trials.examples": ("load_example",),
    "trials.read": ("read_trials",),
    "families.diffusion.simulate": ("simulate", "simulate_paths"),
    "results.fit": ("Fit",),
    "families.diffusion.model": ("Model",),
    "families.conflict.model": ("ConflictModel",),
    "families.confidence.model": ("ConfidenceModel",),
    "families.confidence.figures": ("plot_confidence",),
    "families.dynamic.model": ("DynamicModel",),
    "families.dynamic.time_course": ("time_course",),
    "families.dynamic.figures": ("plot_time_course",),
    "families.learning.model": ("LearningModel",),
    "families.piecewise.model": ("PiecewiseModel",),
    "models.base": ("whole_runs",),
    "families.race.model": ("RaceModel",),
    "learning.arguments": ("Learning",),
    "learning.bandit_design": ("bandit_design",),
    "inference.optimum": ("Optimum",),
    "models.wrapping": ("from_pymc",),
    "families.registry": ("load",),
    "results.comparison": ("compare",),
    "results.predictive": ("check_predictions",),
    "results.sensitivity": ("check_priors",),
    "studies.calibration": ("calibrate",),
    "studies.executors": ("workers",),
    "studies.recovery": ("recover",),
    "report.estimate_plots": ("plot_parameters", "plot_priors"),
    "report.learning_plots": ("plot_beliefs", "plot_learning_curves"),
    "theory.figures": ("plot_equivalence", "plot_inference", "plot_laplace"),
    "report.page": ("write_report",),
    "report.predictions": ("plot_distributions",),
    "report.curve_plots": (
        "plot_choices",
        "plot_conditional_accuracy",
        "plot_delta",
        "plot_quantiles",
    ),
    "report.correlation_plots": ("plot_correlations",),
    "families.conflict.figures": ("plot_pulse",),
    "families.piecewise.figures": ("plot_gaze",),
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
