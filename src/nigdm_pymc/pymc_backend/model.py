"""A specification as a `pm.Model`. This is the definition of the posterior."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from ..likelihood.input_maps import Named
from ..likelihood.responses import as_observed
from ..specification.records import FamilyWithRecords
from ..specification.specification import Specification
from ..trials.trials import Trials
from .distribution import as_double
from .random_variable import TrialsRV
from .variables import add_coefficients, trial_values


def build_pymc_model(spec: Specification) -> Any:
    if isinstance(spec.family, FamilyWithRecords):
        spec = spec.family.for_pymc(spec)
    # Without model=None it would become part of any model whose `with` block is open.
    with (
        pytensor.config.change_flags(floatX="float64"),
        pm.Model("", {"trial": spec.table.index}, model=None) as model,
    ):
        predictors = spec.predictors(spec.rows)
        values = trial_values(predictors, add_coefficients(spec.coefficients, spec.centred))
        for each in spec.whole_chain(predictors):
            values = each.graph(values)
        inputs = spec.own_units(values, pt)
        if spec.samples_trial_effects:
            spec.trial_effects.observe(spec.trials, inputs)
        else:
            _observe(spec, inputs)
    return model


def observations(trials: Trials, deadlines: Any) -> dict[str, Any]:
    """As keywords of a PyMC variable: the outcomes, which a design lacks, and their dimensions."""
    pm.modelcontext(None).add_coord("rt_response", trials.outcome.names)
    observed = None if trials.is_design else as_observed(trials.observed().values(), deadlines)
    return {"observed": observed, "dims": ("trial", "rt_response")}


def _observe(spec: Specification, inputs: Named) -> None:
    op = TrialsRV(spec.process, spec.task)
    deadlines = spec.task.deadlines(spec.table)
    given = {**spec.process.neutral, **inputs}
    if np.isfinite(deadlines).any():
        given["deadline"] = deadlines
    rng = pt.random.shared_rng(seed=None)
    parameters = (as_double(given[name]) for name in op.parameters)
    rv = op(*parameters, size=deadlines.shape, rng=rng, return_next_rng=True)[1]
    pm.modelcontext(None).register_rv(rv, "trials", **observations(spec.trials, deadlines))
