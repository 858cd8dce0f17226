"""The learners' family: a rule whose beliefs drive a diffusion between two boundaries."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ...learning.bandit import Bandit, make_bandit
from ...learning.learner import Learner
from ...likelihood.process import Process
from ...likelihood.responses import BOUNDARIES
from ...likelihood.task import Task
from ...results.beliefs import learning_in
from ...specification.family_records import OWN_PARAMETERS, Advice, Description, Parameterisation
from ...specification.learning import FamilyThatLearns
from ...specification.specification import Specification
from ...support.arrays import Floats, Values
from ...support.errors import InputError, counted
from ...support.parameters import Parameter, some_of
from ..diffusion.family import (
    advice_on_noise,
    default_st,
    describe_boundaries,
    scale_of_the_noise,
)
from ..diffusion.process import NIGDM
from .parameters import OF_LEARNERS
from .rules import ReadyMade, find_learner


def _rewards(bandit: Bandit, table: pd.DataFrame) -> Floats:
    """Every reward that the table gives, in one array."""
    paid = bandit.paid(table, Task(BOUNDARIES))
    return paid[~np.isnan(paid)]


def scaled(bandit: Bandit, table: pd.DataFrame, centre: Any, scale: Any) -> Bandit:
    """With the mean and the SD of the rewards where no value was given."""
    for name, value, least in (("centre", centre, -math.inf), ("scale", scale, 0)):
        real = isinstance(value, int | float | np.number) and not isinstance(value, bool)
        if value is not None and not (real and least < value < math.inf):
            above = " above 0" if least == 0 else ""
            raise InputError(f"reward_{name} must be a finite number{above}, not {value!r}.")
    paid = _rewards(bandit, table)
    if not len(paid):
        raise InputError("No trial has both a response and a reward, so nothing can be learnt.")
    if scale is None and paid.min() == paid.max():
        raise InputError(
            f"Every reward is {paid[0]:g}, so they have no scale. Check that rewards= names "
            "the right column, with 0 where nothing was won, or give reward_scale=."
        )
    return replace(
        bandit,
        reward_centre=float(paid.mean() if centre is None else centre),
        reward_scale=float(paid.std() if scale is None else scale),
    )


def prior_of_mu0(bandit: Bandit, table: pd.DataFrame) -> str:
    """Like the rewards, and within their range. Below it, the worst reward would be a gain."""
    rewards = _rewards(bandit, table)
    if rewards.min() == rewards.max():
        return OF_LEARNERS["mu0"].prior
    mean, lower, upper = bandit.standard(np.array([rewards.mean(), rewards.min(), rewards.max()]))
    return f"TruncatedNormal({mean}, {rewards.std() / bandit.reward_scale}, {lower}, {upper})"


@dataclass(frozen=True, eq=False)
class LearningFamily(FamilyThatLearns):
    """`mu0_prior` is the default one, which is taken from the rewards unless it `was_saved`."""

    rule: ReadyMade
    bandit: Bandit
    mu0_prior: str = OF_LEARNERS["mu0"].prior
    was_saved: bool = False

    kind = "LearningModel"
    trial_effects = "A learning model has no trial_estimates. Its beliefs() gives what was learnt."

    @property
    def process(self) -> Process:
        return self.rule.process

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        mu0 = replace(OF_LEARNERS["mu0"], prior=self.mu0_prior)
        every = some_of(OF_LEARNERS, *self.rule.defaults)
        return {name: mu0 if name == "mu0" else p for name, p in every.items()}

    def learner(self, parameters: Collection[str]) -> Learner:
        return self.rule.learner(self.bandit, parameters)

    def record(self) -> dict[str, Any]:
        bandit = self.bandit
        return {
            "learner": self.rule.name,
            "subject": bandit.subject,
            "block": bandit.blocks[0] if len(bandit.blocks) == 1 else bandit.blocks or None,
            "trial": bandit.trial,
            "options": bandit.options or None,
            "rewards": bandit.rewards,
            "feedback": "both" if bandit.sees_all else "chosen",
            "reward_centre": bandit.reward_centre,
            "reward_scale": bandit.reward_scale,
            "mu0_prior": self.mu0_prior,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        units = {name: record[name] for name in ("reward_centre", "reward_scale")}
        bandit = replace(make_bandit(record, BOUNDARIES.names), **units)
        prior = record.get("mu0_prior", cls.mu0_prior)
        return cls(find_learner(record["learner"]), bandit, prior, was_saved=True)

    def defaults(self, given: Mapping[str, Any]) -> Mapping[str, str | float]:
        return {"st": default_st(given)}

    def advise(self, spec: Specification, values: Values) -> Advice:
        caution = _mu0_beyond_the_rewards(
            self.bandit, learning_in(spec).history.paid, values["mu0"]
        )
        return advice_on_noise(spec, values)._replace(caution=caution)

    def describe(self, spec: Specification) -> Description:
        bandit = self.bandit
        sequences = counted(len(learning_in(spec).history.options), "sequence")
        whose = "both options' rewards" if bandit.sees_all else "the chosen reward"
        own = [
            f"the {self.rule.name} learner sees {whose}, in {sequences}",
            f"rewards are measured from {bandit.reward_centre:.4g}, in units of "
            f"{bandit.reward_scale:.4g}",
        ]
        _, lines, methods = describe_boundaries(spec, "")
        if self.process == NIGDM:
            methods = [scale_of_the_noise(spec), *methods]
        return Description(
            "a diffusion model whose drift is learnt from rewards",
            [*own, *lines],
            [f"In this model {', and '.join(own)}.", *methods],
        )

    @property
    def forms(self) -> Mapping[str, Parameterisation | str]:
        refusal = (
            "form cannot be 'nig' for this model, whose drift follows from what was learnt and "
            "differs on every trial. Leave out form=, or use the model's beliefs()."
        )
        return {**OWN_PARAMETERS, "nig": refusal}


def _mu0_beyond_the_rewards(bandit: Bandit, rewards: Floats, mu0: Floats) -> str:
    """A prior bounds only the baseline, to which effects are added."""
    least, most = bandit.reward_centre + bandit.reward_scale * np.array([np.min(mu0), np.max(mu0)])
    lowest = np.nanmin(rewards)
    highest = np.nanmax(rewards)
    slack = 0.01 * (highest - lowest)  # an optimum may lie on the bound
    if np.ptp(mu0) == 0 or lowest - slack <= least <= most <= highest + slack:
        return ""
    return (
        f"Its effects take mu0 from {least:.3g} to {most:.3g} in the rewards' units, "
        f"but the rewards lie from {lowest:.3g} to {highest:.3g}. Beyond them it measures a "
        "habit of repeating or switching choices. The prior bounds each level of a formula "
        "such as mu0='0 + group', but no slope or random effect."
    )
