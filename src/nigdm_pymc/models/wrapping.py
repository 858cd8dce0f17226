"""`from_pymc`: checking that a model, its draws and a table belong together."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..formulas.split_by import split_column
from ..inference.tree import SAMPLE_DIMS
from ..likelihood.censoring import Censoring
from ..likelihood.responses import as_observed
from ..likelihood.task import Task, make_task
from ..results.pymc_fit import PymcDesign, PymcFit
from ..support.columns import find_column, free_name, names_subjects
from ..support.errors import InputError, collecting_notices, listing, notify
from ..trials.checked import checked_trials
from ..trials.trials import Trials

if TYPE_CHECKING:
    from ..pymc_backend.foreign import ObservedTrials

_SINGLE_PRECISION = 1e-6
_DRAWS_COMPARED = 5
_SAME_LOG = 0.1


def _posterior(model: Any, idata: Any) -> xr.Dataset:
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise InputError(
            f"idata must be what pm.sample returns, with its posterior, not this "
            f"{type(idata).__name__}. Give them as from_pymc(model, idata, trials)."
        )
    posterior = idata["posterior"].to_dataset()
    if missing := [rv.name for rv in model.free_RVs if rv.name not in posterior]:
        raise InputError(
            f"idata has no draws of {listing(missing)}. Give the draws of this model, and keep "
            "every free variable in var_names."
        )
    if not {*SAMPLE_DIMS} <= {*posterior.dims}:
        raise InputError("The draws must still have the dimensions chain and draw.")
    return posterior


def _require_same_data(model: Any, idata: xr.DataTree) -> None:
    """`pm.set_data` may have changed the model since, or the draws may be another model's."""
    from pymc.backends.arviz import find_constants, find_observations

    groups = {"observed_data": find_observations(model), "constant_data": find_constants(model)}
    for group, now in groups.items():
        then = idata[group].to_dataset() if group in idata.children else {}
        for name in now.keys() & then.keys():
            one = np.ravel(now[name])
            other = np.ravel(then[name])
            if not np.array_equal(one, other, equal_nan=one.dtype.kind == "f"):
                raise InputError(
                    f"The model's {name} is not what it was when idata was sampled. Give the "
                    "model that these draws came from, and undo any pm.set_data."
                )


def _deadlines(observed: "ObservedTrials", posterior: xr.Dataset) -> Any:
    draws = posterior[list(observed.needed)]
    try:
        first = observed.values(draws.isel(chain=0, draw=0, missing_dims="ignore"))["deadline"]
        last = observed.values(draws.isel(chain=-1, draw=-1, missing_dims="ignore"))["deadline"]
    except (TypeError, ValueError, IndexError, AssertionError) as error:
        raise InputError(
            "The draws do not fit the model's variables. Give the model that they came from."
        ) from error
    if not np.array_equal(first, last):
        raise InputError("The model's deadline depends on its parameters. Give it as data.")
    return np.broadcast_to(first, len(observed.pairs))


def _with_task(
    observed: "ObservedTrials", trials: Trials, deadlines: Any, stimulus: Any
) -> tuple[Trials, Task]:
    """The trials as the model records them."""
    censoring = observed.op.censoring
    deadline = float(deadlines[0])
    task = make_task(observed.op.process, trials, stimulus, deadline)
    task = replace(task, **{x.name: getattr(censoring, x.name) for x in fields(Censoring)})
    table = trials.table
    if (deadlines != deadline).any():
        _require_count(observed, table)
        column = free_name("deadline", list(table.columns))
        table = table.assign(**{column: deadlines})
        task = replace(task, deadline=column)
    return trials.with_table(task.apply(table)), task


def _require_count(observed: "ObservedTrials", trials: pd.DataFrame) -> None:
    if len(trials) != len(observed.pairs):
        raise InputError(
            f"The model observes {len(observed.pairs):,} trials, and the table has "
            f"{len(trials):,}. Give the rows that it observes, in that order."
        )


def _require_same_trials(observed: "ObservedTrials", trials: pd.DataFrame, task: Task) -> None:
    _require_count(observed, trials)
    pairs = as_observed([trials["rt"], trials["response"]], task.deadlines(trials))
    same = np.isclose(pairs, observed.pairs, _SINGLE_PRECISION).all(axis=1)
    if not same.all():
        row = int(np.argmin(same))
        rt, response = pairs[row]
        observed_rt, observed_response = observed.pairs[row]
        raise InputError(
            f"Row {trials.index[row]} of the table has rt {rt:g} and response {response:g}, where "
            f"the model observes {observed_rt:g} and {observed_response:g}. Give the rows in the "
            "order in which the model observes them, with the same upper boundary."
        )


def _subject(trials: pd.DataFrame, given: str | None) -> str | None:
    if given is not None:
        return find_column(trials, given, "subject")
    named = [name for name in trials.columns if names_subjects(name) and trials[name].nunique() > 1]
    if len(named) > 1:
        raise InputError(f"The subjects could be in any of {listing(named)}. Give subject=.")
    if named:
        notify(f"Checks take '{named[0]}' for the subjects. subject= names another column.")
    return next(iter(named), None)


def _conditions(trials: Trials, by: str | Sequence[str] | None) -> dict[str, pd.Series]:
    texts = [by] if isinstance(by, str) else by or ()
    columns = (split_column(trials.table, text, trials.outcome_columns) for text in texts)
    return {str(column.name): column for column in columns}


def _note_another_model(model: Any, idata: xr.DataTree, posterior: xr.Dataset) -> None:
    """A cell of a notebook is often edited and run again, without sampling again."""
    from ..pymc_backend.foreign import log_posteriors

    stats = idata["sample_stats"].to_dataset() if "sample_stats" in idata.children else {}
    names = [name for name in ("lp", "logp") if name in stats and stats[name].dims == SAMPLE_DIMS]
    # Beside another step, such as Metropolis, NUTS records its value before that one has moved.
    if not names or model.discrete_value_vars or {"accept", "nstep_in"} & {*stats}:
        return
    some, recorded = xr.align(posterior[[rv.name for rv in model.free_RVs]], stats[names[0]])
    if not recorded.size:
        return
    indices = np.linspace(0, recorded.sizes["draw"] - 1, _DRAWS_COMPARED).astype(int)
    try:
        now = log_posteriors(model, [some.isel(chain=0, draw=k) for k in indices])
    except NotImplementedError:  # a transform without an inverse
        return
    then = recorded.isel(chain=0, draw=indices).to_numpy()
    allowed = _SAME_LOG + _SINGLE_PRECISION * np.abs(then).max()
    # Samplers differ in the constants that they keep, and in the sign.
    if not any(np.ptp(now + sign * then) < allowed for sign in (1, -1)):
        notify(
            "This model does not give the log-probabilities that the sampler recorded, so the "
            "draws seem to be another model's. If you have changed it since, sample again."
        )


def _cautions(model: Any, observed: "ObservedTrials", posterior: xr.Dataset) -> None:
    if potentials := listing(x.name for x in model.potentials):
        notify(
            f"Predictions and LOO know nothing of the potential {potentials}. That is "
            "right if it is a prior, and wrong if it is a part of the trials' likelihood."
        )
    if others := [rv.name for rv in model.observed_RVs if rv.name not in observed.names]:
        notify(f"Checks and LOO are of the choices and times alone, and not of {listing(others)}.")
    sizes = {name: posterior[name][0, 0].size for name in observed.needed}
    if latent := [name for name, size in sizes.items() if size >= len(observed.pairs)]:
        notify(
            f"{listing(latent)} has a value for each trial, which was fitted to that trial. "
            "Predictive checks then flatter the model, and LOO is unreliable."
        )


def from_pymc(
    model: Any,
    idata: xr.DataTree,
    trials: pd.DataFrame,
    *,
    subject: str | None = None,
    by: str | Sequence[str] | None = None,
    stimulus: str | tuple[str, Any] | None = None,
) -> PymcFit:
    """A fit of your own `pm.Model`, for the verdict, checks, plots, `compare` and the report.

    Parameters
    ----------
    model, idata
        A model that observes `NIGDM` or another of our distributions, and what `pm.sample` gave.
    trials
        The table of the trials that it observes, in that order.
    subject
        The column of participants. By default it is the one that is named as such columns are.
    by
        The columns of conditions, by which checks, plots and the report are split by default.
        Each may be an expression, such as "word == colour".
    stimulus
        As in the models of formulas. Checks then count correct responses and errors. The model
        is unchanged.
    """
    import pymc as pm

    from ..pymc_backend.foreign import ObservedTrials

    if not isinstance(model, pm.Model):
        raise InputError(
            f"from_pymc takes a pm.Model first, not this {type(model).__name__}. A nigdm.Model "
            "has its own fit()."
        )
    posterior = _posterior(model, idata).transpose(*SAMPLE_DIMS, ...)
    _require_same_data(model, idata)
    observed = ObservedTrials(model)
    checked = checked_trials(trials, observed.op.process.responses.codes)
    if checked.is_design:
        raise InputError(
            "The table has no columns rt and response. If they have other names, use "
            "read_trials(..., rt=, response=) first."
        )
    checked, task = _with_task(observed, checked, _deadlines(observed, posterior), stimulus)
    _require_same_trials(observed, checked.table, task)
    conditions = _conditions(checked, by)
    columns = _subject(checked.table, subject), dict.fromkeys(conditions, True)
    checked = checked.with_table(checked.table.assign(**conditions))
    with collecting_notices(show=True) as notices:
        _note_another_model(model, idata, posterior)
        _cautions(model, observed, posterior)
    derived = (x.name for x in model.deterministics if x.name in posterior)
    names = [rv.name for rv in model.free_RVs]
    names += [name for name in derived if posterior[name][0, 0].size < len(checked)]
    design = PymcDesign(observed, checked, task, *columns, tuple(notices))
    return PymcFit(model, idata.copy(), design, names)
