"""What a plot of quantiles or choices is given: a fit, a model, several fits, or trials alone."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.table_scope import finite_numbers
from ..likelihood.responses import BOUNDARIES, numbered_codes, with_codes
from ..likelihood.task import Task, plain_task, with_stimulus
from ..specification.design import Design
from ..specification.people import subject_columns
from ..support import limits
from ..support.arrays import Floats, Seed, as_numbers
from ..support.columns import find_column, names_subjects
from ..support.errors import InputError, listing, notify, require_count
from ..support.limits import require_within
from ..trials.checked import checked_trials
from ..trials.trials import Trials
from .base_fit import BaseFit
from .cells import (
    USUAL_PANELS,
    Cells,
    beside,
    cells_against,
    cells_of,
    columns_named,
    conditions,
    drawable,
    numbers,
    with_numbers,
)
from .curves import Averaging, Curves, Sets
from .fit import Specified
from .grid import Columns
from .replicates import LEAST_DRAWS
from .same_trials import in_codes_of, orders_of_same_trials
from .simulations import design_of, kind_of, other_model_hint, simulations
from .statistics import LEVELS, TIME_BINS, outcomes_of

type Plotted = BaseFit | Specified | Mapping[str, BaseFit] | pd.DataFrame

MOST_POINTS = 50


@dataclasses.dataclass(frozen=True)
class Request:
    """The arguments that these plots share."""

    source: Plotted
    by: Columns
    subject: str | None
    stimulus: str | tuple[str, Any] | None
    pooled: bool
    draws: int
    random_seed: Seed
    x: str | None = None  # a numeric column that runs along the axis


def _sources(given: Plotted) -> dict[Any, BaseFit | Specified]:
    if isinstance(given, pd.DataFrame):
        return {}
    if isinstance(given, BaseFit | Specified):
        return {None: given}
    if not (
        isinstance(given, Mapping) and given and all(isinstance(x, BaseFit) for x in given.values())
    ):
        raise InputError(
            'Give a fit, a dict of fits such as {"full": fit, "no sv": other}, a model for a check '
            f"of its priors, or what read_trials gives, not this {kind_of(given)}."
            f"{other_model_hint(given)}"
        )
    require_within(
        limits.OVERLAID_FITS,
        len(given),
        "One plot would have to tell apart",
        "Draw a few at a time.",
    )
    return dict(given)


def _levels(quantiles: Any) -> Floats:
    levels = np.unique(as_numbers("quantiles", quantiles))
    if not (0 < len(levels) <= MOST_POINTS and ((levels > 0) & (levels < 1)).all()):
        raise InputError(
            f"quantiles must be up to {MOST_POINTS} numbers between 0 and 1, such as "
            f"[0.1, 0.5, 0.9], not {listing(f'{x:g}' for x in levels) or 'an empty list'}."
        )
    return levels


def _trials_and_task(request: Request, specs: list[Design]) -> tuple[Trials, Task]:
    if specs:
        trials = specs[0].trials
        task = specs[0].task
    else:
        trials = checked_trials(request.source, None)
        if trials.is_design:
            raise InputError(
                "The table has no columns rt and response, so there is nothing to draw. If they "
                "have other names, use read_trials(..., rt=, response=) first."
            )
        outcome = trials.outcome
        codes = numbered_codes(len(outcome.labels)) if outcome.is_numbered else BOUNDARIES.codes
        task = plain_task(with_codes(codes), trials)
    if request.stimulus is not None:
        task = with_stimulus(task, trials, request.stimulus)
    return trials, task


def _subjects(request: Request, trials: pd.DataFrame, specs: list[Design]) -> tuple[str, ...]:
    if request.subject is not None and request.pooled:
        raise InputError("pooled=True ignores the subjects, so leave out it or subject=.")
    if request.pooled or (request.x is not None and request.subject is None):
        return ()
    if request.subject is not None:
        return (find_column(trials, request.subject, "subject"),)
    if specs:
        known = (x for x in map(subject_columns, specs) if x and {*x} <= {*trials})
        return next(known, ())
    named = [name for name in trials.columns if names_subjects(name) and trials[name].nunique() > 1]
    if len(named) > 1:
        raise InputError(
            f"The subjects could be in any of {listing(named)}. Name their column with subject=, "
            "or give pooled=True."
        )
    if named:
        notify(
            f"The plot averages over the subjects in '{named[0]}'. subject= names another column."
        )
    elif not any(map(names_subjects, trials.columns)):
        notify(
            "No column is named as one of subjects, so the plot pools all trials. To average over "
            "subjects, name their column with subject=."
        )
    return tuple(named)


def _numeric_column(trials: Trials, x: str) -> str:
    name = find_column(trials.table, x, "x")
    if name in trials.outcome_columns:
        raise InputError(f"x cannot be {name}, which is what the model predicts. Name a predictor.")
    if trials.table[name].dtype.kind not in "iuf":
        raise InputError(f"x must be a column of numbers, and {name} is not. Give it as by=.")
    finite_numbers(trials.table[name], "a plot against it")
    return name


def _cells(
    request: Request,
    trials: Trials,
    specs: list[Design],
    usual: list[str],
    grouping: set[str],
    room: int,
) -> Cells:
    """Unasked, by the `usual` conditions and as many numeric predictors as there is `room` for."""
    predictors = [name for spec in specs for name in numbers(spec) if name in trials.table]
    named = None if request.by is None else columns_named(trials, request.by)
    if request.x is None:
        if named is None:
            named = with_numbers(specs[0], usual, predictors, room) if specs else usual
        cells = cells_of(trials.table, named, grouping, predictors)
        return drawable(cells, limits.PANELS.most, ", or read check_predictions")
    x = _numeric_column(trials, request.x)
    if named is None:
        named = beside(specs[0], x, usual) if specs else []
    others = [name for name in named if name != x]
    drawable(cells_of(trials.table, others, grouping, predictors), USUAL_PANELS)
    return cells_against(trials.table, x, others, grouping, predictors)


def curves_of(
    request: Request,
    quantiles: Any = LEVELS,
    bins: int = TIME_BINS,
    by_stimulus: bool = True,
    room: int = USUAL_PANELS,
) -> Curves:
    """Unless `by_stimulus`, the stimulus is not among the default conditions."""
    sources = _sources(request.source)
    levels = _levels(quantiles)
    require_count("bins", bins, 2, MOST_POINTS)
    require_count("draws", request.draws, LEAST_DRAWS, limits.SIMULATED_SETS.most)
    specs = {name: design_of(source) for name, source in sources.items()}
    orders = {}
    if len(specs) > 1:
        orders = orders_of_same_trials(specs, "they cannot share a plot", of_everything=False)
    trials, task = _trials_and_task(request, [*specs.values()])
    subjects = _subjects(request, trials.table, [*specs.values()])
    for name in subjects:
        if trials.table[name].isna().any():
            raise InputError(
                f"Column {name} has no subject in row {trials.table[name].isna().idxmax()}. Fill "
                "it, drop the row, or give pooled=True."
            )
    stimulus = (task.stimulus or ())[:1]
    usual = [name for spec in specs.values() for name in conditions(spec) if name in trials.table]
    usual = [x for x in dict.fromkeys([*usual, *stimulus]) if by_stimulus or x not in stimulus]
    grouping = {
        *usual,
        *subjects,
        *(name for spec in specs.values() for name in spec.factor_columns),
    }
    cells = _cells(request, trials, [*specs.values()], usual, grouping, room)
    averaging = Averaging(trials, task, cells, subjects, levels, bins)
    predicted = {}
    for name, source in sources.items():
        sets = Sets(averaging, from_prior=not isinstance(source, BaseFit))
        predicted[name] = sets
        order = orders.get(name, slice(None))
        recode = in_codes_of(next(iter(specs.values())), specs[name])
        for drawn in simulations(source, request.draws, request.random_seed):
            ordered = {"rt": drawn["rt"][order], "response": recode(drawn["response"][order])}
            sets.add(outcomes_of(ordered, task, averaging.correct))
    return Curves(averaging, predicted)
