"""The diffusion model for conflict tasks (Ulrich, Schröter, Leuthold & Birngruber 2015)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...likelihood.input_maps import InputMap
from ...likelihood.signs import Sign, stimulus_coding
from ...likelihood.task import Task
from ...specification.family_records import Advice, Description
from ...specification.specification import Family, Specification
from ...support.arrays import Values
from ...support.errors import listing, notify
from ...trials.trials import Trials
from ..diffusion.family import describe_boundaries, scale_of_the_noise
from ..dynamic.solutions import combinations, require_few_solutions
from .conflict_kernel import SOLVED_FOR
from .congruency import KINDS, Congruency
from .parameters import WITH_PULSE
from .process import CONFLICT

_LATEST_PEAK = 5.0  # seconds
_CHANCE = 0.6  # a share of responses that is too low to pass for an accuracy
# Shares of the start's distance from a boundary.
_STRONG = 0.8
_REVERSED = -0.05
_FEWER_VALUES = (
    "Cut a continuous predictor into a few bins, as with pandas.qcut, or move it or an item "
    "effect to v or t, which need no solution."
)
_NO_LEARNING = (
    "What is learnt differs on every trial. Move it to v or t, which need no solution, or make a "
    "column with a few levels, such as the congruency of the trial before."
)


def _note_odd_pulse(spec: Specification) -> None:
    if spec.fixed.get("pulse") == 0 and "pulse_time" not in spec.fixed:
        notify("With pulse=0 the data say nothing of pulse_time. Fix it too, or use Model.")
    if spec.fixed.get("pulse_time", 0) > _LATEST_PEAK:
        notify(
            f"pulse_time is fixed at {spec.fixed['pulse_time']:g} seconds. If that is in "
            "milliseconds, divide it by 1000."
        )


def _note_low_accuracy(spec: Specification) -> None:
    if spec.trials.is_design or spec.task.stimulus or spec.task.no_go:
        return
    if (share := (spec.table["response"] == 1).sum() / spec.table["rt"].count()) < _CHANCE:
        notify(
            f"The upper boundary is taken to be the correct response, but only {share:.0%} of "
            "the responses are upper. Name the correct one as upper= in read_trials (--upper), "
            "or give stimulus= (--stimulus) if the responses are keys."
        )


def _require_few_solutions(spec: Specification) -> None:
    predictors = spec.predictors(spec.rows)
    varying = listing(name for name in SOLVED_FOR if combinations(spec, predictors, [name]) > 1)
    require_few_solutions(
        spec,
        combinations(spec, predictors, SOLVED_FOR),
        f"The model's equations are solved for each combination of {listing(SOLVED_FOR)}. On "
        f"these trials, the formulas of {varying} give",
        _NO_LEARNING if any(map(spec.learns, SOLVED_FOR)) else _FEWER_VALUES,
    )


@dataclass(frozen=True)
class ConflictFamily(Family):
    congruency: Congruency

    kind = "ConflictModel"
    process = CONFLICT
    parameters = WITH_PULSE
    trial_effects = (
        "A conflict model has no trial_estimates, since its drift changes within each trial. "
        "To relate a measure of each trial to the drift, put it in the formula of v."
    )

    def record(self) -> dict[str, Any]:
        return self.congruency.record()

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(Congruency.given(*map(record.get, ("congruency", "neutral", "incongruent"))))

    @property
    def baseline(self) -> tuple[str, str]:
        return self.congruency.column, next(iter(self.congruency.levels))

    def input_maps(self, trials: Trials, task: Task, is_new: bool) -> list[InputMap]:
        """The pulse's sign is 1 where it points to the upper boundary."""
        signs = self.congruency.signs(trials.table) * task.directions(trials.table)
        return [Sign("pulse", signs), *stimulus_coding(self.process, trials.table, task)]

    def check(self, spec: Specification) -> None:
        _note_odd_pulse(spec)
        _note_low_accuracy(spec)
        _require_few_solutions(spec)

    def advise(self, spec: Specification, values: Values) -> Advice:
        pulse, a, z = (np.mean(values[name]) for name in ("pulse", "a", "z"))
        share = pulse / (a * min(z, 1 - z))
        column, congruent = self.baseline
        notes = []
        if share < _REVERSED:
            notes.append(
                f"The pulse is negative ({pulse:.2f}), so it hinders the trials with {column} = "
                f"'{congruent}'. Check that congruency= names the congruent level."
            )
        if abs(share) >= _STRONG:
            notes.append(
                f"The pulse ({pulse:.2f}) nearly reaches a boundary by itself, which is far "
                "more than conflict tasks show. Check congruency=, and whether v should depend on "
                "it instead."
            )
        return Advice(notes=notes)

    def describe(self, spec: Specification) -> Description:
        found = set(self.congruency.signs(spec.table))
        signs = self.congruency.levels.items()
        kinds = listing(f"'{level}' {KINDS[sign]}" for level, sign in signs if sign in found)
        levels = f"{self.congruency.column}: {kinds}"
        title, lines, methods = describe_boundaries(spec, "the diffusion model for conflict tasks")
        own = [
            scale_of_the_noise(spec),
            "At decision time T the irrelevant feature added pulse·(T/pulse_time)·exp(1 − "
            "T/pulse_time) to the evidence (Ulrich et al., 2015, with a shape of 2), towards the "
            "correct response on congruent trials and away from it on incongruent ones "
            f"({levels}).",
            "The likelihood was computed from the forward equation of the first passage.",
        ]
        return Description(title, [f"the pulse follows {levels}", *lines], [*own, *methods])
