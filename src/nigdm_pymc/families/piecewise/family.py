"""The diffusion whose drift changes in stages, of which the attentional model is one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ...likelihood.input_maps import InputMap
from ...likelihood.signs import Sign
from ...likelihood.task import Task
from ...specification.family_records import Description
from ...specification.omissions import subject_codes
from ...specification.records import FamilyWithRecords
from ...specification.specification import Specification
from ...support.arrays import Floats, generator
from ...support.columns import matching, quoted
from ...support.errors import InputError, counted, notify
from ...support.levels import labels_of
from ...support.parameters import Parameter
from ...trials.trials import Trials
from ..diffusion.family import default_st, describe_boundaries, scale_of_the_noise
from .cells import holds_lists
from .continuation import continued
from .keys import joint_codes, rows_named
from .lengths import total_durations
from .parameters import WITH_DURATION, WITH_RECORDED_STAGES
from .process import STAGED
from .reading import with_stages
from .stage_map import Recording, StageMap
from .stages import MOST_LABELS, STAGE, SUFFIX, Stages, listed_names, without_lists

_LONGEST_STAGE = 20.0  # seconds, of one whose duration is a parameter


@dataclass(frozen=True, eq=False)
class PiecewiseFamily(FamilyWithRecords):
    """Each trial has `count` stages of estimated duration, or else carries its own as lists."""

    count: int | None = None
    duration: str | None = None  # the stages' column
    on: tuple[str, ...] = ()
    planned: bool | None = None  # if the user said so
    lag: float | None = None  # from the end of the stages to the response, unless they were planned
    levels: Mapping[str, list[Any]] = field(default_factory=dict)  # of their categorical columns
    codes: tuple[str, ...] = ()  # their columns of numbers that stand for categories
    fitted: pd.DataFrame = field(default_factory=pd.DataFrame)  # whose stages others go on with
    recording: Recording | None = None  # only while it simulates

    kind = "PiecewiseModel"
    process = STAGED
    trial_effects = (
        "A model with stages has no trial_estimates, since its drift changes within each trial. "
        "To relate a measure of each trial to the drift, put it in the formula of v."
    )

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        return WITH_DURATION if self.count else WITH_RECORDED_STAGES

    def record(self) -> dict[str, Any]:
        if self.count:
            return {"stages": self.count, "stage_codes": list(self.codes)}
        return {
            "stages": None,
            "duration": self.duration,
            "on": list(self.on),
            "planned": self.planned,
            "recording_lag": self.lag,
            "stage_levels": dict(self.levels),
            "stage_codes": list(self.codes),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        codes = tuple(record["stage_codes"])
        if record["stages"]:
            return cls(record["stages"], codes=codes)
        return cls(
            duration=record["duration"],
            on=tuple(record["on"]),
            planned=record["planned"],
            lag=record["recording_lag"],
            levels=record["stage_levels"],
            codes=codes,
        )

    def defaults(self, given: Mapping[str, Any]) -> Mapping[str, str | float]:
        v = f"0 + C({STAGE})" if self.count else "1"
        return {"v": v, "duration": "1", "st": default_st(given)}

    def fitting(self, fitted: Trials, whole: Trials, task: Task) -> Self:
        return replace(self, fitted=fitted.table)

    def stages_of(self, table: pd.DataFrame) -> Stages:
        if not self.count:
            return Stages.of(table, self.levels)
        rows = pd.DataFrame(index=range(self.count * len(table)))
        return Stages(rows, np.full(len(table), self.count))

    def input_maps(self, trials: Trials, task: Task, is_new: bool) -> list[InputMap]:
        table = trials.table
        stages = self.stages_of(table)
        signs = [Sign("v", task.directions(table)[stages.trial])] if task.stimulus else []
        deadlines = task.deadlines(table)
        return [*signs, StageMap(stages, self.duration, self.recording, deadlines, self.codes)]

    def to_predict(self, table: pd.DataFrame) -> pd.DataFrame:
        """Trials that bring no stages get those of the fitted trials of the same name."""
        if self.duration is None:
            return table
        own = matching(self.duration, [*table]) or matching(self.duration + SUFFIX, [*table])
        on = self.on if {*self.on} <= {*table} else ()
        if own and (holds_lists(table[own[0]]) or on):
            design = Trials.of(table).as_design()
            table = with_stages(design, None, self.duration, on).table
        else:
            table = self._with_fitted_stages(table)
        # A column that happens to be constant within the new trials is still one of the stages.
        stages = Stages.of(table)
        constant = [name for name in listed_names(self.fitted) if name in table]
        rows = table[constant].iloc[stages.trial]
        return table.drop(columns=constant).assign(**Stages(rows, stages.counts).as_columns())

    def _with_fitted_stages(self, table: pd.DataFrame) -> pd.DataFrame:
        remedy = (
            f"Give them lists in '{self.duration}{SUFFIX}' and the like, as the model's own trials "
            "have, or one long table with a row for each stage."
        )
        on = list(self.on)
        if not on or not {*on} <= {*table}:
            raise InputError(f"The trials to predict have no stages. {remedy}")
        own, fitted = joint_codes(table[on], self.fitted[on])
        known, first = np.unique(fitted, return_index=True)
        places = pd.Index(known).get_indexer(pd.Index(own))
        if (places < 0).any():
            where = rows_named(table, places < 0, on)
            raise InputError(f"No stages are known for the trials to predict in {where}. {remedy}")
        notify(f"The trials to predict get the stages of the fitted ones with their {quoted(on)}.")
        added = self.fitted.columns.difference(table.columns, sort=False)
        lists = self.fitted[added].drop(columns=["rt", "response"], errors="ignore")
        return table.assign(**{str(x): lists[x].array[first[places]] for x in lists})

    def to_simulate(self, spec: Specification, rng: np.random.Generator) -> Specification:
        if self.lag is None or self.duration is None:
            return spec
        trials = self._continued(spec, self.duration, rng, np.zeros(len(spec.table)))
        # `simulate` asks for whole runs, and predictions do not.
        recording = Recording(self._lags(spec, self.duration, self.lag), spec.whole_runs)
        family = replace(self, recording=recording)
        return replace(spec, family=family, trials=trials, whole_runs=True)

    def for_pymc(self, spec: Specification) -> Specification:
        """The stages go on in one way for all draws, and only after each observed response."""
        if self.lag is None or self.duration is None:
            return spec
        times = spec.table.reindex(columns=["rt"], fill_value=0.0)["rt"].to_numpy()
        ends = np.where(np.isnan(times), spec.task.deadlines(spec.table), times)
        return replace(spec, trials=self._continued(spec, self.duration, generator(0), ends))

    def _continued(
        self, spec: Specification, duration: str, rng: np.random.Generator, ends: Floats
    ) -> Trials:
        """The trials with more stages. The last of each lasts at least until its end."""
        table = spec.table
        every = pd.concat([table, self.fitted], join="inner") if spec.is_new else table
        stages = self.stages_of(every)
        subjects = subject_codes(every, spec.subject if spec.subject in every else None)
        alike = self._telling_columns(spec, stages)
        longer = continued(stages, duration, subjects, alike, ends, rng)
        return spec.trials.with_table(without_lists(table).assign(**longer.as_columns()))

    def _lags(self, spec: Specification, duration: str, usual: float) -> Floats:
        """For each trial, its subject's usual time from the end of the stages to the response."""
        if spec.subject not in spec.table or "rt" not in self.fitted:
            return np.full(len(spec.table), usual)
        lags = self.fitted["rt"] - total_durations(self.fitted, duration)
        medians = (
            lags.where(np.isfinite(lags)).groupby(labels_of(self.fitted[spec.subject])).median()
        )
        return medians.reindex(labels_of(spec.table[spec.subject])).fillna(usual).to_numpy()

    def _telling_columns(self, spec: Specification, stages: Stages) -> list[str]:
        """Those of the stages that the drift depends on, or else those with few values."""
        names = [str(name) for name in stages.rows if name != self.duration]
        used = [name for name in names if name in spec.depends_on("v")]
        return used or [name for name in names if stages.rows[name].nunique() <= MOST_LABELS]

    def check(self, spec: Specification) -> None:
        if self.duration is not None:
            _require_stages_to_the_cut_off(spec, self.duration)
        if "duration" in spec.coefficients.regressions:
            _require_durations_that_end(spec)
        if spec.fixed.get("duration", 0) > _LONGEST_STAGE:
            notify(
                f"duration is fixed at {spec.fixed['duration']:g} seconds. If that is in "
                "milliseconds, divide it by 1000."
            )
        if spec.depends_on("v").isdisjoint(spec.added_columns):
            notify(
                "v is the same in every stage of a trial, so the stages have no effect. Its "
                f"formula may use {quoted(spec.added_columns)}."
            )

    def describe(self, spec: Specification) -> Description:
        title, lines, methods = describe_boundaries(spec, "the diffusion model in stages")
        line = f"{self.count} stages in each trial, of which the last goes on"
        own = [f"Each trial had {self.count} stages, each with its own constant drift."]
        if not self.count:
            stages = counted(len(spec.rows), "stage")
            line = f"{stages}, of which a trial's last goes on"
            own = [f"The drift was constant within each of {stages}, whose durations were given."]
        own.append(
            "A decision at a time T had seen the first T seconds of its stages, and the last went "
            "on as long as needed. The likelihood followed the evidence from switch to switch."
        )
        if self.lag is not None:
            line = f"{stages}, which end with the responses, and which simulations continue"
            own.append("Simulated trials went on with the stages of other trials of their subject.")
        return Description(title, [line, *lines], [scale_of_the_noise(spec), *own, *methods])


def _require_durations_that_end(spec: Specification) -> None:
    """The last stage goes on, so no coefficient may be needed for its duration alone."""
    matrix = spec.coefficients.regressions["duration"].fixed_effects.matrix(spec.rows)
    number = spec.rows[STAGE].astype(int).to_numpy()
    count = int(number.max())
    if np.linalg.matrix_rank(matrix[number < count]) < np.linalg.matrix_rank(matrix):
        remedy = "Leave stage out of it."
        if count > 2:
            terms = " + ".join(f"I(stage == {k})" for k in range(2, min(count, 5)))
            remedy = f'For a duration of each other stage, write duration="{terms}" and so on.'
        raise InputError(
            "The last stage goes on as long as needed, so the data say nothing of its duration, "
            f"but the formula of duration has a coefficient for it. {remedy}"
        )


def _require_stages_to_the_cut_off(spec: Specification, duration: str) -> None:
    """Truncation needs the chance of a later response, and so the stages up to then."""
    high = spec.task.window[1]
    is_cut = high < spec.task.deadlines(spec.table)
    if math.isinf(high) or spec.trials.is_design or not is_cut.any():
        return
    if (short := is_cut & (total_durations(spec.table, duration) < high)).any():
        raise InputError(
            f"The trials slower than {high:g} s are left out, so the model needs each trial's "
            f"chance of lasting that long. That depends on stages that were never recorded, in "
            f"{rows_named(spec.table, short, ())}. Keep the slow trials in the table, where they "
            "count as omissions unless omission=0, or leave out the upper end of rt_range. If the "
            "last stage would have gone on, give it the duration inf."
        )
