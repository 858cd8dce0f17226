"""The trials as the observed part of a PyMC model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from ..diffusion.nig import to_nig
from ..distributions.diffusion import NIGDM, Wiener
from ..distributions.nig import NormalInverseGamma
from ..families.task import Task
from ..models.recorded import as_pairs, recorded


def _labelled(trials: pd.DataFrame, deadlines: Any) -> dict[str, Any]:
    """The observations, which a design lacks, and their dimensions."""
    pm.modelcontext(None).add_coord("rt_response", ("rt", "response"))
    pairs = as_pairs(trials, deadlines) if "rt" in trials else None
    return {"observed": pairs, "dims": ("trial", "rt_response")}


def observe_trials(
    trials: pd.DataFrame, task: Task, values: Mapping[str, Any], distribution: Any = NIGDM
) -> None:
    deadlines = task.deadlines(trials)
    given = {**values, "deadline": np.inf if task.deadline is None else deadlines}
    if task.no_go or task.rt_range:
        rv = recorded(distribution.dist(**given), task, deadlines)
        pm.modelcontext(None).register_rv(rv, "trials", **_labelled(trials, deadlines))
    else:
        distribution("trials", **given, **_labelled(trials, deadlines))


def observe_sampled(trials: pd.DataFrame, values: Mapping[str, Any]) -> None:
    """Each trial's drift and squared noise from the NIG, and a Wiener process given those."""
    belief = to_nig(values["v"], values["sv"], values["sn"])
    drawn = NormalInverseGamma("trial_effects", **belief._asdict(), shape=(len(trials), 2))
    process = {name: values[name] for name in ("a", "t", "z")}
    Wiener("trials", v=drawn[:, 0], s=pt.sqrt(drawn[:, 1]), **process, **_labelled(trials, np.inf))
