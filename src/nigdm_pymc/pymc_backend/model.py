"""A specification as a `pm.Model`. This is the definition of the posterior."""

from typing import Any

import pymc as pm
import pytensor
import pytensor.tensor as pt

from ..specification.specification import Specification
from .coefficients import add_coefficients, trial_values


def build_pymc_model(spec: Specification) -> Any:
    # Without model=None it would become part of any model whose `with` block is open.
    with (
        pytensor.config.change_flags(floatX="float64"),
        pm.Model("", {"trial": spec.trials.index}, model=None) as model,
    ):
        vector = add_coefficients(spec.coefficients, spec.centred)
        values = spec.own_units(trial_values(spec.predictors(spec.design), vector), pt)
        spec.family.observe(spec.trials, spec.task, values)
    return model
