"""The trials as the observed part of a PyMC model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from ..diffusion import inputs, rules
from ..diffusion.graph import Tensor, log_sum
from ..diffusion.nig import to_nig
from ..distributions.diffusion import NIGDM, Wiener
from ..distributions.nig import NormalInverseGamma
from ..distributions.op import trial_logp
from .task import Tails, Task


def _rows(values: Mapping[str, Any], chosen: Any) -> dict[str, Any]:
    return {name: x[chosen] if getattr(x, "ndim", 0) else x for name, x in values.items()}


def _log_event(tails: Tails, values: Mapping[str, Any]) -> Tensor:
    columns = {
        name: pt.shape_padright(x) if getattr(x, "ndim", 0) else x for name, x in values.items()
    }
    terms = trial_logp(
        columns | {"rt": tails.time, "response": tails.response}, inputs.NIGDM, rules.LATER
    )
    return log_sum(pt.maximum(terms, rules.LOG_ZERO), tails.sign)


def observed_pairs(trials: pd.DataFrame, deadlines: Any) -> Any:
    """(rt, response) as the distributions take them, or None for a design."""
    if "rt" not in trials:
        return None
    return np.column_stack(
        [np.where(trials["response"] == 0, deadlines, trials["rt"]), trials["response"]]
    )


def observe_trials(trials: pd.DataFrame, task: Task, values: Mapping[str, Any]) -> None:
    """An NIGDM. No-go trials and the window of `rt_range` enter as potentials."""
    deadlines = task.deadlines(trials)
    pairs = observed_pairs(trials, deadlines)
    if task.no_go and pairs is not None:
        go = pairs[:, 1] != 0
        NIGDM("trials", **_rows(values, go), observed=pairs[go])
        if not go.all():
            pm.Potential("no_go", _log_event(task.unanswered(deadlines[~go]), _rows(values, ~go)))
    else:
        deadline = np.inf if task.deadline is None else deadlines
        pm.modelcontext(None).add_coord("rt_response", ("rt", "response"))
        NIGDM("trials", **values, deadline=deadline, observed=pairs, dims=("trial", "rt_response"))
    if task.rt_range:
        pm.Potential("rt_range", -_log_event(task.kept(deadlines), values))


def observe_sampled(trials: pd.DataFrame, values: Mapping[str, Any]) -> None:
    """Each trial's drift and squared noise from the NIG, and a Wiener process given those."""
    belief = to_nig(values["v"], values["sv"], values["sn"])
    drawn = NormalInverseGamma("trial_effects", **belief._asdict(), shape=(len(trials), 2))
    process = {name: values[name] for name in ("a", "t", "z")}
    pairs = observed_pairs(trials, np.inf)
    Wiener("trials", v=drawn[:, 0], s=pt.sqrt(drawn[:, 1]), **process, observed=pairs)
