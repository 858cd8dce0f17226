"""What the field's checks count: the last fixation, and the advantage in gaze."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd

from ...formulas.split_by import split_column
from ...results.fit import Fit, Specified
from ...results.simulations import design_of, simulations
from ...specification.specification import Specification
from ...support.arrays import Floats, Seed
from ...support.columns import find_column, quoted
from ...support.errors import InputError
from ...support.levels import label, labels_of, levels_of
from .family import PiecewiseFamily
from .stages import MOST_LABELS, SUFFIX, Stages


class Gaze(NamedTuple):
    """Arrays by set of trials and by trial. Set 0 is observed, and NaN for a design."""

    column: str
    items: tuple[str, str]
    upper: Floats  # 1 or 0, and NaN without a response
    last: Floats  # the index of the item that was seen last, or NaN if neither was seen
    advantage: Floats  # seconds on the first item, less those on the second


def staged_spec(source: Any) -> tuple[Specification, PiecewiseFamily]:
    spec = design_of(source)
    family = getattr(spec, "family", None)
    if not isinstance(family, PiecewiseFamily) or family.count:
        raise InputError("This needs a PiecewiseModel whose stages come from a table, or its fit.")
    return cast(Specification, spec), family


def gaze_columns(spec: Specification, family: PiecewiseFamily) -> list[str]:
    """The stages' columns that could say where someone looked. Those of the drift come first."""
    rows = family.stages_of(spec.table).rows.drop(columns=str(family.duration))
    names = [str(name) for name in rows if 2 <= rows[name].nunique() <= MOST_LABELS]
    return sorted(names, key=lambda name: name not in spec.depends_on("v"))


def _gaze_column(spec: Specification, family: PiecewiseFamily, stages: Stages, given: Any) -> str:
    candidates = gaze_columns(spec, family)
    name = (
        next(iter(candidates), None) if given is None else find_column(stages.rows, given, "gaze")
    )
    if name not in candidates:
        hint = f" Choose from: {quoted(candidates)}." if candidates else ""
        raise InputError(
            f"gaze must be a column of the stages with 2 to {MOST_LABELS} values, which says "
            f"where someone looked.{hint}"
        )
    return str(name)


def _items(stages: Stages, column: str, duration: str) -> tuple[str, str]:
    """The two that were seen longest. Any other value is a gap."""
    seconds = stages.rows[duration].clip(upper=stages.rows[duration].quantile(0.5, "lower") * 10)
    longest = seconds.groupby(stages.rows[column], observed=True).sum().nlargest(2).index
    first, second = (label(x) for x in levels_of(stages.rows[column]) if x in longest)
    return first, second


def _seen(
    stages: Stages, duration: str, column: str, items: tuple[str, str], ends: Floats
) -> tuple[Floats, Floats]:
    """Each trial's last item and advantage, by its end."""
    onsets = stages.onsets(duration)
    durations = np.where(stages.is_last, np.inf, stages.rows[duration])
    seconds = np.clip(ends[stages.trial] - onsets, 0, durations)
    item = pd.Index(items).get_indexer(pd.Index(labels_of(stages.rows[column])))
    counts = (item >= 0) & ((seconds > 0) | (stages.number == 1))
    last = pd.Series(item[counts]).groupby(stages.trial[counts]).last()
    advantage = stages.sums(np.where(counts, (1 - 2 * item) * seconds, 0.0))
    return last.reindex(range(len(ends))).to_numpy(float), advantage


def gaze_of(source: Fit | Specified, given: Any, draws: int, random_seed: Seed) -> Gaze:
    """A simulated trial has seen its own stages, up to its own response."""
    spec, family = staged_spec(source)
    duration = str(family.duration)
    recorded = family.stages_of(spec.table)
    column = _gaze_column(spec, family, recorded, given)
    items = _items(recorded, column, duration)
    observed = spec.table.reindex(columns=["rt", "response"])
    lists = [duration + SUFFIX, column + SUFFIX]
    every: Iterable[Any] = itertools.chain([observed], simulations(source, draws, random_seed))
    sets = []
    for outcomes in every:
        stages = Stages.of({x: outcomes[x] for x in lists}) if lists[0] in outcomes else recorded
        ends = np.asarray(outcomes["rt"], float)
        if family.lag is not None:
            totals = stages.sums(stages.rows[duration].to_numpy(float))
            ends = np.where(np.isfinite(totals), totals, ends)
        response = np.asarray(outcomes["response"], float)
        upper = np.where(response == 0, np.nan, (response + 1) / 2)
        sets.append(np.array([upper, *_seen(stages, duration, column, items, ends)], np.float32))
    return Gaze(column, items, *np.stack(sets, axis=1))


def value_difference(spec: Specification, given: Any) -> pd.Series:
    """What `given` names, or else the drift's one column of numbers, or its two's difference."""
    table = spec.table
    if given is not None:
        values = split_column(table, given, spec.trials.outcome_columns)
        if values.dtype.kind not in "iuf" or values.isna().any():
            raise InputError(f"value must give a number on every trial, and '{given}' does not.")
        return values
    used = spec.depends_on("v")
    kinds = spec.predictor_columns.items()
    names = [x for x, is_factor in kinds if x in used and x in table and not is_factor]
    if len(names) == 1:
        return table[names[0]]
    if len(names) != 2:
        raise InputError(
            "The formula of v does not say which columns hold the two values. Name their "
            "difference, as in plot_gaze(fit, value='left - right')."
        )
    first, second = names
    if "response" in table and np.cov(table[first] - table[second], table["response"])[0, 1] < 0:
        first, second = second, first
    return (table[first] - table[second]).rename(f"{first} − {second}")
