"""The diffusion whose drift and boundaries are formulas in time, with leak."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...formulas.arithmetic import TIME
from ...formulas.nonlinear import Expression
from ...likelihood.input_maps import InputMap
from ...likelihood.signs import Sign, stimulus_coding
from ...likelihood.task import Task
from ...specification.family_records import Description
from ...specification.specification import FamilyInTime, Specification
from ...support.columns import matching
from ...support.errors import InputError, listing, notify, require_count
from ...trials.trials import Trials
from ..diffusion.family import default_st, describe_boundaries
from .curve_map import Curves, curves_of, has_leak, maps_of
from .grid import RESOLUTIONS
from .parameters import WITH_LEAK
from .process import DYNAMIC
from .solutions import combinations, require_few_solutions

_STARTS = {
    "a": "It is the distance between the boundaries, as in a='a0 * exp(-time / tau)'.",
    "v": "Avoid dividing by time, and its logarithm: add a constant to it first.",
}
_BINS = "Cut a continuous predictor into a few bins, as with pandas.qcut"
_WITH_LEAK = (
    "With leak, every drift needs a solution of its own. {}, leave out an item effect, or fix "
    "leak=0."
)
_WITHOUT_LEAK = (
    "{}, or move it or an item effect to t, or to a term of v that is added and does not name "
    "time: those need no solution. For a drift that switches at each trial's own times, use "
    "PiecewiseModel."
)


def _refuse_a_column_of_time(spec: Specification) -> None:
    columns = [str(name) for name in spec.table if name not in spec.trials.outcome_columns]
    for column in matching(TIME.value, columns):
        for name in DynamicFamily.in_time:
            if spec.is_in_time(name) or column in spec.depends_on(name):
                raise InputError(
                    f"The trials have a column '{column}', and in the formula of {name}, time is "
                    "the time within a decision. Rename the column, as with "
                    f"trials.rename(columns={{'{column}': 'clock'}}), so that it is clear which "
                    "you mean."
                )


def _refuse_sv_with_leak(spec: Specification) -> None:
    if has_leak(spec) and spec.fixed.get("sv") != 0:
        raise InputError(
            "This model cannot have both leak and sv, since with leak every drift that a trial "
            "might draw needs a solution of its own. Fix one of them at 0, and compare the fits."
        )


def _require_a_start(spec: Specification, x: Expression) -> None:
    """Refuse a formula whose value at time 0 is out of range, whatever its parameters are."""
    estimated = np.array([0.3, 1.9, 30.0])[:, None]  # if these give one value, any would
    values = {name: estimated ** (k + 1) for k, name in enumerate(x.operands)}
    starts = np.broadcast_to(x.value(values, x.inputs(spec.rows)), (len(estimated), len(spec.rows)))
    parameter = spec.parameters[x.parameter]
    is_fixed = (starts == starts[0]).all(axis=0) | np.isinf(starts).all(axis=0)
    for row in np.flatnonzero(is_fixed & ~parameter.allows(starts[0]))[:1]:
        where = f" in row {spec.rows.index[row]}" if x.columns else ""
        raise InputError(
            f"{x.parameter} = '{x.text}' is {starts[0, row]:g} at time 0{where}, but must be "
            f"{parameter.range} when a decision begins. {_STARTS[x.parameter]}"
        )


def _note_nothing_to_estimate(x: Expression) -> None:
    if x.columns and not x.operands:
        notify(
            f"The formula of {x.parameter}, '{x.text}', names time, so it is arithmetic, and has "
            "nothing to estimate. For coefficients, name them in define=, as in "
            f"{x.parameter}='b0 + b1 * time'."
        )


def _require_few_solutions(spec: Specification, curves: Curves) -> None:
    predictors = spec.predictors(spec.rows)
    predictors = replace(predictors, expressions={**predictors.expressions, **curves.operands})
    names = [*curves.operands, "z", "leak"]
    varying = [name for name in names if combinations(spec, predictors, [name]) > 1]
    owners = (curves.operands[x].parameter if x in curves.operands else x for x in varying)
    is_learnt = any(x.learnt for x in curves.operands.values()) or any(map(spec.learns, names))
    fewer = "Put what is learnt elsewhere, since it differs on every trial" if is_learnt else _BINS
    require_few_solutions(
        spec,
        combinations(spec, predictors, names),
        "The model's equations are solved for each combination of a, z, leak and the course of v. "
        f"On these trials, the formulas of {listing(dict.fromkeys(owners))} give",
        (_WITH_LEAK if has_leak(spec) else _WITHOUT_LEAK).format(fewer),
    )


@dataclass(frozen=True)
class DynamicFamily(FamilyInTime):
    resolution: int = 1  # of the solver's grid

    kind = "DynamicModel"
    process = DYNAMIC
    parameters = WITH_LEAK
    in_time = ("v", "a")
    trial_effects = (
        "A DynamicModel has no trial_estimates, since its drift changes within each trial. To "
        "relate a measure of each trial to the drift, put it in the formula of v."
    )

    def record(self) -> dict[str, Any]:
        return {"resolution": self.resolution}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        require_count("resolution", record["resolution"], 1, len(RESOLUTIONS) - 2)
        return cls(int(record["resolution"]))

    def defaults(self, given: Mapping[str, Any]) -> Mapping[str, str | float]:
        return {"st": default_st(given)}

    def with_finer_grid(self) -> Self | None:
        is_finest = self.resolution == len(RESOLUTIONS) - 1
        return None if is_finest else replace(self, resolution=self.resolution + 1)

    def curve_maps(self, spec: Specification) -> list[InputMap]:
        return maps_of(curves_of(spec, self.resolution), spec)

    def input_maps(self, trials: Trials, task: Task, is_new: bool) -> list[InputMap]:
        """The stimulus reverses both parts of the drift."""
        changing = [Sign("drift_sign", task.directions(trials.table))] if task.stimulus else []
        return [*changing, *stimulus_coding(self.process, trials.table, task)]

    def check(self, spec: Specification) -> None:
        _refuse_a_column_of_time(spec)
        _refuse_sv_with_leak(spec)
        for name in filter(spec.is_in_time, self.in_time):
            _require_a_start(spec, spec.expressions[name])
            _note_nothing_to_estimate(spec.expressions[name])
        _require_few_solutions(spec, curves_of(spec, self.resolution))

    def describe(self, spec: Specification) -> Description:
        changing = {"v": "a drift", "a": "boundaries"}
        parts = [text for name, text in changing.items() if spec.is_in_time(name)]
        verb = "changes" if parts == ["a drift"] else "change"
        features = [f"{' and '.join(parts)} that {verb} in time"] if parts else []
        features += ["leak"] if has_leak(spec) else []
        model = f"the diffusion model{' with ' if features else ''}{', and '.join(features)}"
        title, lines, methods = describe_boundaries(spec, model)
        drift = "(v − leak·X)" if has_leak(spec) else "v"
        own = [
            f"The evidence X followed dX = {drift}·dT + dW between boundaries at ±a/2, with the "
            "noise fixed at 1.",
            *(["In the formulas, time is the decision time T in seconds."] if parts else []),
            "The likelihood was computed from the forward equation of the first passage, and was "
            "checked against a finer grid.",
        ]
        finer = [f"the solver has resolution {self.resolution}"] if self.resolution > 1 else []
        return Description(title, [*lines, *finer], [*own, *methods])
