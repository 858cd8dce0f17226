"""Trials simulated from a model, under given, prior or posterior coefficients."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.draws import given_vector, prior_scalars, with_effects
from ..formulas.predictors import Predictors
from ..learning.agents import ImpossibleRun
from ..learning.checks import require_every_reward
from ..likelihood.input_maps import (
    EVERY,
    Named,
    Selection,
    apply_chain,
    simulate_chain,
)
from ..support import limits
from ..support.arrays import Floats, Seed, Simulator, Values, generator
from ..support.columns import find_column, matching
from ..support.errors import InputError, counted, listing, notify, require_count
from ..support.levels import label, labels_of, levels_of
from ..support.limits import require_within
from ..trials.checked import checked_trials
from ..trials.singles import like_fitted
from ..trials.trials import Trials
from .design import Design
from .faults import InRange, require_in_range
from .records import FamilyWithRecords, to_simulate
from .specification import Specification

_ATTEMPTS = 1000  # at drawing values that are in range
_VECTORS = 100  # at drawing values with which agents stay in range
_RUNS = 10  # of agents with one vector
_SETS_FOR_A_RECORD = 10  # that share one draw of `to_simulate`, which costs as much as they do


def require_room_for_draws(size: int, draws: int) -> None:
    require_within(
        limits.STORED_NUMBERS,
        int(draws) * size,
        f"{draws:,} draws of {size:,} coefficients and effects make",
        "Ask for fewer draws.",
    )


def _has_agents(spec: Specification) -> bool:
    """Whether simulated trials follow from simulated responses, and not from recorded ones."""
    return spec.whole_runs or spec.trials.is_design


def _predictors(spec: Specification) -> Predictors:
    """What agents learn is known only as they play."""
    predictors = spec.predictors(spec.rows)
    return replace(predictors, learnt=None) if _has_agents(spec) else predictors


def _in_range(spec: Specification, predictors: Predictors, vector: Floats) -> Values | None:
    values = spec.own_units(predictors.values(vector))
    return values if spec.ranges.allow(values) else None


def draw_vector(
    spec: Specification,
    given: Floats,
    rng: np.random.Generator,
    predictors: Predictors | None = None,
) -> Floats:
    """A reported vector. What is NaN in `given` is drawn from the prior, until all is in range."""
    c = spec.coefficients
    predictors = predictors or _predictors(spec)
    known = ~np.isnan(given)
    for _ in range(_ATTEMPTS if not known.all() else 1):
        drawn = given if known[: len(c.scalars)].all() else prior_scalars(c, 1, rng)[0]
        vector = np.where(known, given, with_effects(c, np.where(known, given, drawn), rng))
        if _in_range(spec, predictors, vector) is not None:
            return vector
    require_in_range(spec, spec.own_units(predictors.values(vector)), spec.rows)  # which raises
    return vector


def _possible_run(
    draw: Callable[[], Floats], on: Specification, rng: np.random.Generator, attempts: int
) -> tuple[Floats, Values]:
    """A vector and its trials. It is drawn again if agents take a value out of range."""
    for _ in range(attempts - 1):
        vector = draw()
        with contextlib.suppress(ImpossibleRun):
            return vector, next(simulated(on, vector[None], rng, runs=1))
    vector = draw()
    return vector, next(simulated(on, vector[None], rng))


def simulate_design(
    spec: Specification, values: Mapping[str, Any], random_seed: Seed
) -> tuple[Trials, dict[str, float]]:
    """The trials, and every value that was used."""
    spec = replace(spec, whole_runs=True)
    c = spec.coefficients
    rng = generator(random_seed)
    given = given_vector(c, values)
    for name, value in values.items():  # no draw of the others could bring these into range
        if name in c.regressions and not np.all(
            spec.parameters[name].allows(np.asarray(value, float))
        ):
            raise InputError(f"{name} must be {spec.parameters[name].range}, not {value}.")
    if values and len(missing := np.flatnonzero(np.isnan(given[: len(c.scalars)]))):
        notify(
            f"No value was given for {listing(c.labels[k] for k in missing)}. Each is drawn from "
            "its prior."
        )
    if spec.task.censored_at not in (None, spec.task.window[1]):
        notify(
            f"As in the model's own trials, a response after {spec.task.censored_at:g} s counts as "
            "an omission. To simulate without that limit, make the model from the design alone, "
            "with no rt or response."
        )
    attempts = _VECTORS if np.isnan(given).any() else 1
    vector, outcomes = _possible_run(lambda: draw_vector(spec, given, rng), spec, rng, attempts)
    if (unrated := spec.trials.unrated).any():
        notify(f"As in the model's own table, {counted(unrated.sum(), 'trial')} get no rating.")
        outcomes["rating"] = np.where(unrated, 0, outcomes["rating"])
    return spec.trials.with_outcomes(outcomes), dict(zip(c.labels, vector.tolist(), strict=True))


def simulator(spec: Specification) -> Simulator:
    """From the parameters' values on the rows to the outcome's columns, and any that follow."""
    deadlines = spec.task.deadlines(spec.table)
    maps = [*spec.input_maps]
    if _has_agents(spec) and spec.learner is not None:
        learnt = spec.learnt_formulas(spec.predictors(spec.rows))
        maps = [*learnt, *([InRange(spec)] if learnt else []), *maps]

    def draw(values: Values, rng: np.random.Generator) -> Values:
        def decide(inputs: Named, trials: Selection) -> Values:
            return spec.task.simulate(spec.process, dict(inputs), deadlines[trials], rng)

        if _has_agents(spec):
            return simulate_chain(maps, decide, rng, values)
        return decide(apply_chain(maps, values), EVERY)

    return draw


def simulated(
    spec: Specification, vectors: Floats, rng: np.random.Generator, runs: int = _RUNS
) -> Iterator[Values]:
    """For each reported vector in turn, the outcomes of the trials. Agents get so many `runs`."""
    own = None
    for start in range(0, len(vectors), _SETS_FOR_A_RECORD):
        if own is not spec:
            own = to_simulate(spec, rng)
            predictors = _predictors(own)
            draw = functools.partial(_first_possible, simulator(own), runs)
        some = vectors[start : start + _SETS_FOR_A_RECORD]
        yield from _simulated(own, predictors, draw, some, rng)


def _first_possible(draw: Simulator, runs: int, values: Values, rng: np.random.Generator) -> Values:
    for _ in range(runs - 1):
        with contextlib.suppress(ImpossibleRun):
            return draw(values, rng)
    return draw(values, rng)


def _simulated(
    spec: Specification,
    predictors: Predictors,
    draw: Simulator,
    vectors: Floats,
    rng: np.random.Generator,
) -> Iterator[Values]:
    for vector in vectors:
        for _ in range(_ATTEMPTS if predictors.new_levels else 1):
            extended = predictors.extended(vector, rng)
            if (values := _in_range(spec, predictors, extended)) is not None:
                break
        else:
            values = spec.own_units(predictors.values(extended))
            require_in_range(spec, values, spec.rows)
        yield draw(values, rng)


def on_new_trials(spec: Specification, trials: Any) -> Specification:
    """The model on a table that a user gave, with its columns under the model's names."""
    if not isinstance(trials, pd.DataFrame) or trials.empty:
        raise InputError("The trials to predict must be a DataFrame with one row for each trial.")
    needed = [*spec.predictor_columns, *spec.factor_columns, *spec.task.columns]
    needed += spec.learner.rule.columns if spec.learner else []
    table = trials.rename(columns=str)
    if isinstance(spec.family, FamilyWithRecords):
        table = spec.family.to_predict(table)
    needed = [name for name in needed if spec.is_of_the_design(name)]
    for name in spec.factor_columns:
        if name in needed and not matching(name, list(table.columns)):
            raise InputError(
                f"The trials to predict have no column '{name}'. For a new {name}, add that "
                "column with a label that was not fitted, such as 'new'."
            )
    table = table.rename(columns={find_column(table, name, "model"): name for name in needed})
    for name in needed:
        if table[name].isna().any():
            row = table.index[table[name].isna()][0]
            raise InputError(f"Column {name} has no value in row {row}. Fill it, or drop the row.")
        table[name] = like_fitted(table[name], spec.table[name])
    if spec.task.stimulus and not spec.task.answers:
        column = spec.task.stimulus[0]
        known = [label(level) for level in levels_of(spec.table[column])]
        if unknown := set(labels_of(table[column])) - set(known):
            raise InputError(
                f"The stimulus {column} cannot be '{min(unknown)}'. {listing(known)} are known."
            )
    # Only a model whose trials depend on those before them has a use for their responses.
    is_read = spec.sequences is not None
    if spec.learner and Trials.of(table).is_design:
        require_every_reward(spec.learner.bandit)
    given = checked_trials(table, spec.task.responses.codes) if is_read else Trials.of(table)
    sources = (*given.outcome.sources, *spec.trials.outcome.sources)
    given = replace(given, outcome=replace(spec.trials.outcome, sources=sources))
    learner = spec.learner and spec.learner.for_new_trials(spec.trials, given, spec.task)
    spec = replace(spec.on_trials(given, is_new=True), learner=learner)
    new: dict[str, set[str]] = {}
    for each in spec.predictors(spec.rows).new_levels:
        new.setdefault(each.covariance.random_term.name, set()).update(each.labels)
    for name, levels in new.items():
        notify(
            f"New levels of {name}: {listing(sorted(levels))}. Their random effects are drawn anew."
        )
    return spec


def require_room_for_rows(spec: Design, trials: Any, draws: int) -> None:
    """Refuse too large a prediction, before anything is drawn or any design is built."""
    count, columns = (trials if isinstance(trials, pd.DataFrame) else spec.table).shape
    require_within(
        limits.SIMULATED_TRIALS,
        int(draws) * count,
        f"{draws:,} draws of {count:,} trials make",
        "Ask for fewer draws, or use check_predictions.",
    )
    require_within(
        limits.PREDICTED_VALUES,
        int(draws) * count * columns,
        f"{draws:,} draws of {count:,} trials with {columns:,} columns make",
        "Ask for fewer draws, or give the trials with only the columns that you need, as in "
        "predict(trials[['subject', 'condition']]).",
    )


def predictions(
    spec: Specification, vectors: Floats, trials: pd.DataFrame | None, rng: np.random.Generator
) -> pd.DataFrame:
    spec = spec if trials is None else on_new_trials(spec, trials)
    return as_copies(spec.trials, list(simulated(spec, vectors, rng)))


def as_copies(trials: Trials, drawn: list[Values]) -> pd.DataFrame:
    """One copy of the trials for each set of simulated outcomes, with a `draw` column."""
    table = trials.with_outcomes({}).frame().rename(columns={"draw": "draw_original"})
    result = table.iloc[np.tile(np.arange(len(table)), len(drawn))].reset_index(drop=True)
    result.insert(0, "draw", np.repeat(np.arange(len(drawn)), len(table)))
    outcomes = {name: np.concatenate([each[name] for each in drawn]) for name in drawn[0]}
    return result.assign(**trials.outcome.as_columns(outcomes))


def prior_vectors(spec: Specification, count: int, rng: np.random.Generator) -> Floats:
    """Reported vectors from the prior, among those that keep every parameter in range."""
    require_room_for_draws(spec.coefficients.size, count)
    c = spec.coefficients
    predictors = _predictors(spec)
    vectors = np.array([with_effects(c, scalars, rng) for scalars in prior_scalars(c, count, rng)])
    for vector in vectors:
        if _in_range(spec, predictors, vector) is None:
            vector[:] = draw_vector(spec, np.full(c.size, np.nan), rng, predictors)
    return vectors


def from_prior(
    spec: Specification, count: int, rng: np.random.Generator, on: Specification | None = None
) -> Iterator[Values]:
    """So many sets of outcomes, for the model's own trials or for those it is `on`."""
    on = on or spec
    if not (_has_agents(on) and any(map(on.learns, on.names))):
        return simulated(on, prior_vectors(spec, count, rng), rng)
    unknown = np.full(spec.coefficients.size, np.nan)
    draw = functools.partial(draw_vector, spec, unknown, rng, _predictors(spec))
    return (_possible_run(draw, on, rng, _VECTORS)[1] for _ in range(count))


def predict_from_prior(
    spec: Specification, trials: pd.DataFrame | None, draws: int, random_seed: Seed
) -> pd.DataFrame:
    require_count("draws", draws, most=limits.SIMULATED_SETS.most)
    require_room_for_rows(spec, trials, draws)
    require_room_for_draws(spec.coefficients.size, draws)
    rng = generator(random_seed)
    on = spec if trials is None else on_new_trials(spec, trials)
    return as_copies(on.trials, list(from_prior(spec, draws, rng, on)))
