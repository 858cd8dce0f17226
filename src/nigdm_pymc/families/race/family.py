"""The race of diffusing accumulators, and the linear ballistic accumulator model."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...likelihood.block import SURVIVAL
from ...likelihood.input_maps import InputMap, apply_chain
from ...likelihood.pointwise import evaluate
from ...likelihood.responses import BOUNDARIES, numbered_codes
from ...likelihood.task import Task
from ...specification.family_records import Advice, Description
from ...specification.specification import Family, Specification
from ...support.arrays import Values
from ...support.columns import quoted
from ...support.errors import InputError, choices
from ...support.parameters import Parameter
from ...trials.read_options import checked_choices
from ...trials.trials import Trials
from ..diffusion.family import default_st
from .accumulator_map import Accumulators
from .identification import note_equal_accumulators, require_fixed_scale
from .process import KINDS, RaceProcess

_OFTEN_NEVER = 0.2


@dataclass(frozen=True)
class RaceFamily(Family):
    """`labels` go with the process's codes, which are 1 to K if `numbered`, and else 1 and −1."""

    accumulators: str
    labels: tuple[str, ...] = BOUNDARIES.names
    numbered: bool = False

    kind = "RaceModel"
    trial_effects = (
        "A race has no trial_estimates, since a trial says little of the accumulators that "
        "lost. To relate a measure of each trial to the drifts, put it in the formula of v."
    )

    def __post_init__(self) -> None:
        if not isinstance(kind := self.accumulators, str) or kind not in KINDS:
            raise InputError(
                f"accumulators cannot be {kind!r}. {choices(kind, KINDS)} The LBA is 'ballistic'."
            )

    @functools.cached_property
    def process(self) -> RaceProcess:
        codes = numbered_codes(len(self.labels)) if self.numbered else BOUNDARIES.codes
        return RaceProcess(self.accumulators, codes)

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        return self.process.kind.parameters

    @property
    def is_ballistic(self) -> bool:
        return self.accumulators == "ballistic"

    def record(self) -> dict[str, Any]:
        return {
            "accumulators": self.accumulators,
            "choices" if self.numbered else "labels": list(self.labels),
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        if (given := record.get("choices")) is not None:
            return cls(record["accumulators"], checked_choices(given), True)
        return cls(record["accumulators"], tuple(record.get("labels", BOUNDARIES.names)))

    def defaults(self, given: Mapping[str, Any]) -> Mapping[str, str | float | None]:
        return {name: parameter.neutral for name, parameter in self.parameters.items()} | {
            "v": "0 + accumulator" if given.get("stimulus") is None else "match",
            "start": "1",
            "st": 0.0 if self.is_ballistic else default_st(given),  # as the LBA is published
        }

    def input_maps(self, trials: Trials, task: Task, is_new: bool) -> list[InputMap]:
        return [Accumulators(self.process, self.labels, trials.table, task)]

    def check(self, spec: Specification) -> None:
        if self.is_ballistic:
            require_fixed_scale(spec, self.process.kind.each)
        note_equal_accumulators(spec)

    def advise(self, spec: Specification, values: Values) -> Advice:
        """Conditioning on a response makes a race of negative drifts a second way to fit."""
        endless = np.isinf(spec.task.deadlines(spec.table))
        if not (spec.task.waits and endless.any()):
            return Advice()
        forever = {"rt": np.inf, "response": 1, "st": 0, "lapse": 0}
        inputs = {**apply_chain(spec.input_maps, values), **forever}
        never = len(self.labels) * np.exp(evaluate(self.process, inputs, SURVIVAL)[0])
        if (share := np.broadcast_to(never, len(endless))[endless].mean()) < _OFTEN_NEVER:
            return Advice()
        return Advice(
            caution=f"The drifts are so low that {share:.0%} of the races would never end, and the "
            "fit describes only those that do. That can mimic fast errors, but the estimates then "
            "say little about evidence. Keep v positive, as with links={'v': 'log'}, or give the "
            "task's deadline=, so that the missing omissions count against it."
        )

    def describe(self, spec: Specification) -> Description:
        kind = "ballistic" if self.is_ballistic else "diffusing"
        lines = [f"{kind} accumulators for {quoted(self.labels)}"]
        methods = [f"The responses {quoted(self.labels)} each had an independent accumulator."]
        if self.is_ballistic:
            title = "the linear ballistic accumulator model"
            methods.append(
                "It began uniformly between 0 and start, with its threshold at start + a, and its "
                "drift was normal, cut to positive values (Brown & Heathcote, 2008)."
            )
        else:
            varies = spec.fixed.get("sn") != 0
            title = (
                "the Normal-Inverse-Gamma race model" if varies else "the racing diffusion model"
            )
            methods.append(
                "It diffused from 0 to a threshold at a (Tillman, Van Zandt & Logan, 2020), and "
                f"the {'mean precision of the noise' if varies else 'noise'} was fixed at 1."
            )
        if spec.task.waits and np.isinf(spec.task.deadlines(spec.table)).any():
            methods.append("Without a deadline, the likelihood was conditioned on a response.")
        if marked := _matching(self.labels, spec.task):
            lines.append(f"match marks {marked}")
            methods.append(f"The predictor match marked {marked}.")
        return Description(title, lines, methods)


def _matching(labels: tuple[str, ...], task: Task) -> str:
    """Which accumulator `match` is true for, in words."""
    match task.stimulus:
        case (column,):
            return f"the accumulator that {column} names"
        case (column, level):
            return f"'{labels[0]}' when {column} is {level}, and else '{labels[1]}'"
    return ""
