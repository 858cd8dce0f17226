"""The race of diffusing accumulators, and the linear ballistic accumulator model."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ...compiled.objective import Objective
from ...likelihood.block import LATER
from ...likelihood.pointwise import evaluate
from ...likelihood.task import Task
from ...likelihood.trial_likelihood import Point, TrialLikelihood
from ...specification.family import Family, Numbers, default_st
from ...support.arrays import Simulator, Tensor, Values
from ...support.columns import matching, quoted
from ...support.errors import InputError, choices, notify
from ...support.parameters import CONTAMINANTS, Parameter
from ...trials.checked import checked_trials
from ...trials.options import checked_choices
from ..diffusion.parameters import BOUNDARIES
from .process import KINDS, RaceProcess, numbered

_OFTEN_NEVER = 0.2


@dataclass(frozen=True)
class RaceFamily(Family):
    """`labels` go with the process's codes, which are 1 to K if `numbered`, and else 1 and −1."""

    accumulators: str
    labels: tuple[str, ...] = BOUNDARIES.names
    numbered: bool = False

    kind = "RaceModel"
    varies_by_subject = ("v", "a", "t")

    def __post_init__(self) -> None:
        if not isinstance(kind := self.accumulators, str) or kind not in KINDS:
            raise InputError(
                f"accumulators cannot be {kind!r}. {choices(kind, KINDS)} The LBA is 'ballistic'."
            )

    @functools.cached_property
    def process(self) -> RaceProcess:
        codes = numbered(len(self.labels)) if self.numbered else BOUNDARIES.codes
        return RaceProcess(self.accumulators, codes)

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        return self.process.kind.parameters

    @property
    def is_ballistic(self) -> bool:
        return self.accumulators == "ballistic"

    def title(self, fixed: Numbers) -> str:
        if self.is_ballistic:
            return "the linear ballistic accumulator model"
        if fixed.get("sn") != 0:
            return "the Normal-Inverse-Gamma race model"
        return "the racing diffusion model"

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

    def checked(self, source: Any) -> pd.DataFrame:
        table = checked_trials(source, None, self.labels if self.numbered else None)
        if "rt" not in table and not (table.attrs.get("labels") or table.attrs.get("checked")):
            notify("The design is taken to have two responses. To name them, give choices=.")
        return table

    def for_table(self, table: pd.DataFrame) -> Self:
        if "choices" in table.attrs:
            return replace(self, labels=tuple(table.attrs["choices"]), numbered=True)
        labels = tuple(table.attrs.get("labels", ())[::-1]) or BOUNDARIES.names
        return replace(self, labels=labels, numbered=False)

    def default_of(self, name: str, task: Task, given: Mapping[str, Any]) -> str | float | None:
        v = "match" if task.stimulus else "0 + accumulator"
        st = 0.0 if self.is_ballistic else default_st(given)  # the LBA is published without it
        return {"v": v, "start": "1", "st": st}.get(name, self.parameters[name].neutral)

    # Formulas see a row for each trial and accumulator.

    @property
    def by_accumulator(self) -> tuple[str, ...]:
        return self.process.kind.each

    @property
    def rows_per_trial(self) -> int:
        return len(self.labels)

    @property
    def scaled(self) -> tuple[str, ...]:
        return self.by_accumulator if self.is_ballistic else ()

    def added_columns(self, trials: pd.DataFrame, task: Task) -> dict[str, Any]:
        places = np.tile(np.arange(len(self.labels)), len(trials))
        added: dict[str, Any] = {
            "accumulator": pd.Categorical.from_codes(places, pd.Index(self.labels))
        }
        if task.stimulus:
            added["match"] = np.equal.outer(task.correct(trials), self.process.codes).ravel()
        for name in added:
            if taken := matching(name, list(trials.columns)):
                raise InputError(
                    f"The trials have a column '{taken[0]}', and a race makes its own {name} for "
                    f"its formulas. Rename yours, as with trials.rename(columns={{'{taken[0]}': "
                    f"'{taken[0]}_'}})."
                )
        return added

    def _inputs(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The process's inputs for each trial, from values or places for each row."""

        def of(x: Any, k: int) -> Any:
            is_shared = not getattr(x, "ndim", 0) or (isinstance(x, np.ndarray) and len(x) == 1)
            return x if is_shared else x[k :: len(self.labels)]

        shared = ("t", "st", "lapse", "lapse_max", *CONTAMINANTS)
        inputs = {name: of(values[name], 0) for name in shared}
        for name in self.by_accumulator:
            inputs |= {x: of(values[name], k) for k, x in enumerate(self.process.inputs_of(name))}
        return inputs

    def objective(
        self, trials: pd.DataFrame, task: Task, point: Point, pointwise: bool
    ) -> Objective:
        places = {
            name: x if np.ptp(x) else int(np.max(x))
            for name, x in self._inputs(point.places).items()
        }
        return TrialLikelihood(self.process, trials, task, point._replace(places=places), pointwise)

    def simulator(self, trials: pd.DataFrame, task: Task, is_new: bool) -> Simulator:
        draw = super().simulator(trials, task, is_new)
        return lambda values, rng: draw(self._inputs(values), rng)

    def observe(self, trials: pd.DataFrame, task: Task, values: Mapping[str, Tensor]) -> None:
        super().observe(trials, task, self._inputs(values))

    def first_values(self, median: float, slowest: float) -> Numbers:
        """With every drift at its own first value."""
        if self.is_ballistic:
            return {"a": 1.5 * median, "start": median}
        return {"a": 1.5 * median + math.sqrt(median)}

    @property
    def trading(self) -> tuple[str, ...]:
        """No two of them need correlate strongly, but two together can mimic a third."""
        return ("t", *self.by_accumulator)

    def caution(self, trials: pd.DataFrame, task: Task, values: Callable[[], Values]) -> str:
        """Conditioning on a response makes a race of negative drifts a second way to fit."""
        endless = np.isinf(task.deadlines(trials))
        if not (task.waits and endless.any()):
            return ""
        inputs = self._inputs(values()) | {"rt": np.inf, "response": 1, "st": 0, "lapse": 0}
        never = len(self.labels) * np.exp(evaluate(self.process, inputs, LATER)[0])
        if (share := np.broadcast_to(never, len(trials))[endless].mean()) < _OFTEN_NEVER:
            return ""
        return (
            f"The drifts are so low that {share:.0%} of the races would never end, and the fit "
            "describes only those that do. That can mimic fast errors, but the estimates then say "
            "little about evidence. Keep v positive, as with links={'v': 'log'}, or give the "
            "task's deadline=, so that the missing omissions count against it."
        )

    def lines(self, trials: pd.DataFrame, task: Task) -> list[str]:
        kind = "ballistic" if self.is_ballistic else "diffusing"
        lines = [f"{kind} accumulators for {quoted(self.labels)}"]
        return [*lines, *(f"match marks {x}" for x in self._matching(task))]

    def _matching(self, task: Task) -> list[str]:
        match task.stimulus:
            case (column,):
                return [f"the accumulator that {column} names"]
            case (column, level):
                return [f"'{self.labels[0]}' when {column} is {level}, and else '{self.labels[1]}'"]
        return []

    def methods(self, trials: pd.DataFrame, task: Task, fixed: Numbers) -> list[str]:
        sentences = [f"The responses {quoted(self.labels)} each had an independent accumulator."]
        if self.is_ballistic:
            sentences.append(
                "It began uniformly between 0 and start, with its threshold at start + a, and its "
                "drift was normal, cut to positive values (Brown & Heathcote, 2008)."
            )
        else:
            scale = "noise" if fixed.get("sn") == 0 else "mean precision of the noise"
            sentences.append(
                "It diffused from 0 to a threshold at a (Tillman, Van Zandt & Logan, 2020), and "
                f"the {scale} was fixed at 1."
            )
        if task.waits and np.isinf(task.deadlines(trials)).any():
            sentences.append("Without a deadline, the likelihood was conditioned on a response.")
        return [*sentences, *(f"The predictor match marked {x}." for x in self._matching(task))]

    def trial_estimates(
        self, trials: pd.DataFrame, task: Task, draws: Any, rng: np.random.Generator
    ) -> pd.DataFrame:
        raise InputError(
            "A race has no trial_estimates, since a trial says little of the accumulators that "
            "lost. To relate a measure of each trial to the drifts, put it in the formula of v."
        )
