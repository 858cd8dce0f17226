"""A specification as a `pm.Model`. This is the definition of the posterior."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt

from ..families.diffusion.distribution import Wiener
from ..families.diffusion.nig import to_nig
from ..families.diffusion.nig_distribution import NormalInverseGamma
from ..likelihood.censoring import as_pairs
from ..likelihood.process import Process
from ..likelihood.task import Task
from ..specification.specification import Specification
from .distribution import as_double
from .random_variable import TrialsRV
from .variables import add_coefficients, trial_values


def _labelled(trials: pd.DataFrame, deadlines: Any) -> dict[str, Any]:
    """The observations, which a design lacks, and their dimensions."""
    pm.modelcontext(None).add_coord("rt_response", ("rt", "response"))
    pairs = as_pairs(trials["rt"], trials["response"], deadlines) if "rt" in trials else None
    return {"observed": pairs, "dims": ("trial", "rt_response")}


def observe_trials(
    process: Process, trials: pd.DataFrame, task: Task, values: Mapping[str, Any]
) -> None:
    op = TrialsRV(process, task)
    deadlines = task.deadlines(trials)
    given = {
        **process.neutral,
        **values,
        **({} if np.isinf(deadlines).all() else {"deadline": deadlines}),
    }
    rng = pt.random.shared_rng(seed=None)
    inputs = (as_double(given[name]) for name in op.parameters)
    rv = op(*inputs, size=deadlines.shape, rng=rng, return_next_rng=True)[1]
    pm.modelcontext(None).register_rv(rv, "trials", **_labelled(trials, deadlines))


def observe_sampled(trials: pd.DataFrame, values: Mapping[str, Any]) -> None:
    """Each trial's drift and squared noise from the NIG, and a Wiener process given those."""
    belief = to_nig(values["v"], values["sv"], values["sn"])
    drawn = NormalInverseGamma("trial_effects", **belief._asdict(), shape=(len(trials), 2))
    process = {name: values[name] for name in ("a", "t", "z")}
    Wiener("trials", v=drawn[:, 0], s=pt.sqrt(drawn[:, 1]), **process, **_labelled(trials, np.inf))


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
