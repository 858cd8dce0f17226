"""The input map that gives each trial a row for each stage, and lists their drifts."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ...compiled.objective import Next
from ...likelihood.gathering import Gathered, gathered_log_likelihood
from ...likelihood.input_maps import (
    EVERY,
    Compiled,
    Decide,
    InputMap,
    Layout,
    Named,
    Rows,
    Selection,
    is_shared,
)
from ...likelihood.lists import LISTS
from ...support.arrays import Floats, Values
from .stages import STAGE, SUFFIX, Stages, as_cells, as_lists, ranges

_BY_STAGE = ("v", "duration")  # in the order of a list
_DIGITS = 6  # of a duration that a simulated response cuts short


class Recording(NamedTuple):
    lags: Floats  # for each trial, from the end of its record to its response
    is_for_fitting: bool


@dataclass(frozen=True, eq=False)
class StageMap(InputMap):
    """Formulas see the stages' columns, and `stage`. It works on whole tables alone."""

    stages: Stages
    duration: str | None  # its column, unless it is a parameter
    recording: Recording | None  # if simulated trials get records of their own
    deadlines: Floats
    codes: tuple[str, ...]  # the columns whose numbers stand for categories

    @functools.cached_property
    def rows(self) -> Rows:  # type: ignore[override]
        table = self.stages.rows.assign(**{STAGE: self.stages.number})
        table = table.astype({name: "category" for name in self.codes if name in table})
        columns = {str(name): x.array for name, x in table.items()}
        parameters = _BY_STAGE if self.duration is None else ("v",)
        return Rows(self.stages.counts, columns, parameters, "stage")

    @property
    def _recorded(self) -> dict[str, Floats]:
        """The durations, if they are data."""
        if self.duration is None:
            return {}
        return {"duration": self.stages.rows[self.duration].to_numpy(float)}

    def _of_trials(self, values: Named) -> dict[str, Any]:
        others = {name: x for name, x in values.items() if name not in _BY_STAGE}
        return {name: x if is_shared(x) else x[self.stages.first] for name, x in others.items()}

    def _listed(self, values: Named, maths: Any) -> dict[str, Any]:
        given = {**values, **self._recorded}
        zeros = np.zeros(len(self.stages.trial))
        lists = maths.stack([given[name] + zeros for name in _BY_STAGE], axis=-1).ravel()
        places = {"list_start": self.stages.first, "list_length": self.stages.counts}
        places = {name: len(_BY_STAGE) * x for name, x in places.items()}
        return self._of_trials(values) | places | {LISTS: lists}

    def apply(self, values: Named, rows: Selection = EVERY) -> dict[str, Any]:
        return self._listed(values, np)

    def graph(self, values: Named) -> dict[str, Any]:
        import pytensor.tensor as pt

        return self._listed(values, pt)

    def compiled(self, layout: Layout) -> Compiled:
        """Its outputs are the lists, then where each trial's begins, and then their lengths."""
        plain = self.apply(dict.fromkeys(_BY_STAGE, 0.0))
        size = len(plain[LISTS])
        constants = np.r_[plain[LISTS], layout.size + plain["list_start"], plain["list_length"]]
        varying = [name for name in _BY_STAGE if name not in self._recorded]
        targets = [np.arange(_BY_STAGE.index(name), size, len(_BY_STAGE)) for name in varying]
        sources = [np.broadcast_to(layout.indices[name], len(targets[0])) for name in varying]
        trials = np.arange(len(self.stages.counts))
        places = {"list_start": size + trials, "list_length": size + len(trials) + trials}
        by_trial = replace(layout, indices=self._of_trials(layout.indices), unsigned={})
        gathered = Gathered(layout.size, constants, np.ravel(targets), np.ravel(sources), Next())
        after = by_trial.with_outputs(places, len(constants))
        return Compiled(after, gathered_log_likelihood, gathered)

    def simulate(
        self, values: Named, rows: Selection, decide: Decide, rng: np.random.Generator
    ) -> Values:
        """If records end with responses, each simulated trial comes with its own."""
        inputs = self.apply(values)
        outcomes = decide(inputs, rows)
        if self.recording is None:
            return outcomes
        lags, is_for_fitting = self.recording
        if is_for_fitting:  # which must not lack a stage that the decision saw
            lags = np.minimum(lags, inputs["t"] - inputs["st"] / 2)
        ends = np.where(np.isnan(outcomes["rt"]), self.deadlines, outcomes["rt"]) - lags
        return outcomes | self._records(ends)

    @functools.cached_property
    def _onsets(self) -> Floats:
        return self.stages.onsets(str(self.duration))

    @functools.cached_property
    def _cells(self) -> dict[str, Any]:
        return {str(name): as_cells(column) for name, column in self.stages.rows.items()}

    def _records(self, ends: Floats) -> Values:
        """The stages up to each trial's end. With no end, the last keeps its duration."""
        counts = self.stages.until(self._onsets, ends)
        kept = ranges(self.stages.first, counts)
        last = self.stages.first + counts - 1
        left = np.where(np.isinf(ends), self._recorded["duration"][last], ends - self._onsets[last])
        shortened = as_cells(np.maximum(left, 0.0).round(_DIGITS))
        with_shortened = kept.copy()
        with_shortened[np.cumsum(counts) - 1] = len(self._onsets) + np.arange(len(counts))
        records = {}
        for name, cells in self._cells.items():
            if name == self.duration:
                own = pa.concat_arrays([cells, shortened]).take(with_shortened)
            else:
                own = cells.take(kept)
            records[name + SUFFIX] = as_lists(own, counts)
        return records
