"""What the families that diffuse between two boundaries share."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ...likelihood.task import Task
from ...specification.family import Family, Form, Numbers, default_st
from ...support.arrays import Tensor, Values
from ...support.errors import InputError, choices
from ...support.parameters import DIFFUSION, parameters_named
from .nig import to_nig
from .process import NIGDM
from .single_trials import estimate_effects


def with_collapse(fixed: Numbers) -> str:
    """The end of a model's title."""
    return "" if fixed.get("collapse") == 0 else " with collapsing boundaries"


class BetweenBoundaries(Family):
    def first_values(self, median: float, slowest: float) -> Numbers:
        # With no drift the mean time is a²/4. The boundaries must outlast every decision.
        return {"a": 2.2 * math.sqrt(median), "collapse": 0.3 / slowest}

    def lines(self, trials: pd.DataFrame, task: Task) -> list[str]:
        lines = []
        if "labels" in trials.attrs:
            lines.append(
                "the upper boundary is '{}', and the lower '{}'".format(*task.labels(trials))
            )
        if task.stimulus:
            column, level = task.stimulus
            lines.append(f"v points to the correct boundary, the upper when {column} is {level}")
        return lines

    def methods(self, trials: pd.DataFrame, task: Task, fixed: Numbers) -> list[str]:
        sentences = []
        if "collapse" in self.parameters and with_collapse(fixed):
            sentences.append(
                "The boundaries moved linearly towards the midline, and met 1/collapse seconds "
                "after the decision began."
            )
        if "labels" in trials.attrs:
            upper, lower = task.labels(trials)
            sentences.append(f"The upper boundary stood for '{upper}' and the lower for '{lower}'.")
        if task.stimulus:
            sentences.append(
                "The drift pointed to the correct boundary, which was the upper one when "
                "{} was '{}'.".format(*task.stimulus)
            )
        return sentences


MOST_SAMPLED_TRIALS = 20_000
_TRIAL_EFFECTS = ("marginal", "sampled")
# The density rises from t as T^(1/sn² − 1), so above this its slope there is unbounded.
_CUSP_SN = 0.5**0.5


def _as_nig(values: Values) -> Values:
    others = dict(values)
    return to_nig(*(others.pop(name) for name in ("v", "sv", "sn")))._asdict() | others


def _only_sn_varies_the_fastest(fixed: Numbers) -> bool:
    return "sn" not in fixed and fixed.get("st") == 0


@dataclass(frozen=True)
class NigdmFamily(BetweenBoundaries):
    trial_effects: str = "marginal"

    kind = "Model"
    process = NIGDM
    varies_by_subject = ("v", "a", "t")
    parameters = parameters_named(*DIFFUSION)

    def title(self, fixed: Numbers) -> str:
        varying = {name for name in ("sv", "sn", "sz", "st") if fixed.get(name) != 0}
        model = "the Normal-Inverse-Gamma" if "sn" in varying else "Ratcliff's"
        return f"{model if varying else 'the Wiener'} diffusion model{with_collapse(fixed)}"

    def record(self) -> dict[str, Any]:
        return {"trial_effects": self.trial_effects}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(record["trial_effects"])

    def default_of(self, name: str, task: Task, given: Mapping[str, Any]) -> str | float | None:
        if name != "st":
            return None
        is_wiener = given.get("sv") == given.get("sn") == 0
        return 0.0 if is_wiener or self.trial_effects == "sampled" else default_st(given)

    def check(self, trials: pd.DataFrame, task: Task, fixed: Numbers) -> None:
        if (kind := self.trial_effects) not in _TRIAL_EFFECTS:
            raise InputError(f"trial_effects cannot be {kind!r}. {choices(kind, _TRIAL_EFFECTS)}")
        needs = {f"{name}=0": fixed.get(name) == 0 for name in ("lapse", "sz", "st", "collapse")}
        needs |= {f"{name} above 0": fixed.get(name) != 0 for name in ("sv", "sn")}
        needs["no deadline, no_go or rt_range"] = not (task.deadline or task.no_go or task.rt_range)
        needs |= {f"{name}=0": fixed.get(name) == 0 for name in ("omission", "fast_guess")}
        needs[f"at most {MOST_SAMPLED_TRIALS:,} trials"] = len(trials) <= MOST_SAMPLED_TRIALS
        if kind == "sampled" and (unmet := [need for need, met in needs.items() if not met]):
            raise InputError(
                f"trial_effects='sampled' needs {' and '.join(unmet)}. The default, 'marginal', "
                "has no such limit, and trial_estimates() gives the same per-trial results."
            )

    def observe(self, trials: pd.DataFrame, task: Task, values: Mapping[str, Tensor]) -> None:
        if self.trial_effects == "marginal":
            return super().observe(trials, task, values)
        from ...pymc_backend.model import observe_sampled

        return observe_sampled(trials, self.signed(values, task.directions(trials)))

    def divergence_remedy(self, fixed: Numbers, typical: Numbers) -> str:
        if not (_only_sn_varies_the_fastest(fixed) and typical["sn"] > _CUSP_SN):
            return ""
        return (
            f"sn reaches above {_CUSP_SN:.3f}, where smaller steps do not help. Estimate st='1' "
            "(--st 1), or give sn the prior Uniform(0, 0.7)."
        )

    def methods(self, trials: pd.DataFrame, task: Task, fixed: Numbers) -> list[str]:
        scale = "noise" if fixed.get("sn") == 0 else "mean precision of the noise"
        first = f"The {scale} was fixed at 1, and the boundaries lay at 0 and a."
        return [first, *super().methods(trials, task, fixed)]

    @property
    def forms(self) -> Mapping[str, Form]:
        return {**super().forms, "nig": Form(_as_nig, {"kappa": "sv", "alpha": "sn", "beta": "sn"})}

    def trial_estimates(
        self, trials: pd.DataFrame, task: Task, draws: Iterable[Values], rng: np.random.Generator
    ) -> pd.DataFrame:
        return estimate_effects(trials, task, draws, rng)
