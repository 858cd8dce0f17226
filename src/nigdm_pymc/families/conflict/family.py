"""The diffusion model for conflict tasks (Ulrich, Schröter, Leuthold & Birngruber 2015)."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ...compiled.objective import Objective
from ...likelihood.task import Task
from ...likelihood.trial_likelihood import Point, TrialLikelihood
from ...specification.family import Numbers
from ...support.arrays import Floats, Simulator, Tensor, Values
from ...support.errors import InputError, listing, notify
from ...support.parameters import WITH_PULSE, parameters_named
from ..diffusion.family import BetweenBoundaries, with_collapse
from .congruency import KINDS, Congruency
from .likelihood import ConflictLikelihood
from .process import CONFLICT
from .trial import SOLVED_FOR

# A solution costs as much as some hundred trials. A large study may have one for every ten.
MOST_SOLUTIONS = 500
TRIALS_FOR_A_SOLUTION = 10
_LATEST_PEAK = 5.0  # seconds
_CHANCE = 0.6  # a share of responses that is too low to pass for an accuracy
# Shares of the start's distance from a boundary. docs/density.md has the errors past the first.
_STRONG = 0.8
_REVERSED = -0.05


@dataclass(frozen=True)
class ConflictFamily(BetweenBoundaries):
    congruency: Congruency

    kind = "ConflictModel"
    process = CONFLICT
    varies_by_subject = ("v", "a", "t", "pulse")
    parameters = parameters_named(*WITH_PULSE)
    opening = "conflict"

    def title(self, fixed: Numbers) -> str:
        return f"the diffusion model for conflict tasks{with_collapse(fixed)}"

    @property
    def baseline(self) -> tuple[str, str]:
        return self.congruency.column, next(iter(self.congruency.levels))

    def record(self) -> dict[str, Any]:
        return self.congruency.record()

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(Congruency.given(*map(record.get, ("congruency", "neutral", "incongruent"))))

    def for_table(self, table: pd.DataFrame) -> Self:
        return type(self)(self.congruency.found_in(table))

    def check(self, trials: pd.DataFrame, task: Task, fixed: Numbers) -> None:
        if fixed.get("pulse") == 0 and "pulse_time" not in fixed:
            notify("With pulse=0 the data say nothing of pulse_time. Fix it too, or use Model.")
        if fixed.get("pulse_time", 0) > _LATEST_PEAK:
            notify(
                f"pulse_time is fixed at {fixed['pulse_time']:g} seconds. If that is in "
                "milliseconds, divide it by 1000."
            )
        if "rt" not in trials or task.stimulus or task.no_go:
            return
        if (share := (trials["response"] == 1).sum() / trials["rt"].count()) < _CHANCE:
            notify(
                f"The upper boundary is taken to be the correct response, but only {share:.0%} of "
                "the responses are upper. Name the correct one as upper= in read_trials (--upper), "
                "or give stimulus= (--stimulus) if the responses are keys."
            )

    def check_cells(self, trials: int, cells: Callable[[Iterable[str]], int]) -> None:
        most = max(MOST_SOLUTIONS, trials // TRIALS_FOR_A_SOLUTION)
        if (count := cells(SOLVED_FOR)) > most:
            varying = listing(name for name in SOLVED_FOR if cells([name]) > 1)
            raise InputError(
                f"The model's equations are solved for each combination of {listing(SOLVED_FOR)}. "
                f"The formulas of {varying} give {count:,} combinations, and the limit for these "
                f"trials is {most:,}. Cut a continuous predictor into a few bins, as with "
                "pandas.qcut, or move it or an item effect to v or t, which need no solution."
            )

    def _signs(self, trials: pd.DataFrame, task: Task) -> Floats:
        """1 where the pulse points to the upper boundary."""
        return self.congruency.signs(trials) * task.directions(trials)

    def objective(
        self, trials: pd.DataFrame, task: Task, point: Point, pointwise: bool
    ) -> Objective:
        def likelihood_of(signed: Point) -> TrialLikelihood:
            return TrialLikelihood(self.process, trials, task, signed, pointwise)

        return ConflictLikelihood(point, self._signs(trials, task), likelihood_of)

    def simulator(self, trials: pd.DataFrame, task: Task, is_new: bool) -> Simulator:
        signs = self._signs(trials, task)
        draw = super().simulator(trials, task, is_new)
        return lambda values, rng: draw({**values, "pulse": values["pulse"] * signs}, rng)

    def observe(self, trials: pd.DataFrame, task: Task, values: Mapping[str, Tensor]) -> None:
        pulse = values["pulse"] * self._signs(trials, task)
        super().observe(trials, task, {**values, "pulse": pulse})

    def notes(self, fixed: Numbers, typical: Numbers) -> list[str]:
        p = {**fixed, **typical}
        notes = []
        share = p["pulse"] / (p["a"] * min(p["z"], 1 - p["z"]))
        if share < _REVERSED:
            notes.append(
                f"The pulse is negative ({p['pulse']:.2f}), so it hinders the trials with "
                "{} = '{}'. Check that congruency= names the congruent level.".format(
                    *self.baseline
                )
            )
        if abs(share) >= _STRONG:
            notes.append(
                f"The pulse ({p['pulse']:.2f}) nearly reaches a boundary by itself, which is far "
                "more than conflict tasks show, and its likelihood is then less accurate. Check "
                "congruency=, and whether v should depend on it instead."
            )
        return notes

    def _levels(self, trials: pd.DataFrame) -> str:
        found = set(self.congruency.signs(trials))
        levels = self.congruency.levels.items()
        kinds = (f"'{level}' {KINDS[sign]}" for level, sign in levels if sign in found)
        return listing(kinds)

    def lines(self, trials: pd.DataFrame, task: Task) -> list[str]:
        own = f"the pulse follows {self.congruency.column}: {self._levels(trials)}"
        return [own, *super().lines(trials, task)]

    def methods(self, trials: pd.DataFrame, task: Task, fixed: Numbers) -> list[str]:
        return [
            "The noise was fixed at 1, and the boundaries lay at 0 and a.",
            "At decision time T the irrelevant feature added pulse·(T/pulse_time)·exp(1 − "
            "T/pulse_time) to the evidence (Ulrich et al., 2015, with a shape of 2), towards the "
            "correct response on congruent trials and away from it on incongruent ones "
            f"({self.congruency.column}: {self._levels(trials)}).",
            "The likelihood was computed from the Volterra equations of the first passage.",
            *super().methods(trials, task, fixed),
        ]

    def trial_estimates(
        self, trials: pd.DataFrame, task: Task, draws: Iterable[Values], rng: np.random.Generator
    ) -> pd.DataFrame:
        raise InputError(
            "A conflict model has no trial_estimates, since its drift changes within each trial. "
            "To relate a measure of each trial to the drift, put it in the formula of v."
        )
