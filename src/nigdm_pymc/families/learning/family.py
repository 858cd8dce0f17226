"""The learners' family: a rule whose beliefs drive a diffusion between two boundaries."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ...likelihood.input_maps import InputMap
from ...likelihood.process import Process
from ...likelihood.task import Task
from ...specification.family_records import OWN_PARAMETERS, Advice, Description, Parameterisation
from ...specification.specification import Family, Specification
from ...support.arrays import Floats, Values
from ...support.errors import counted, notify
from ...support.parameters import Parameter, some_of
from ...trials.trials import Trials
from ..diffusion.family import (
    advice_on_noise,
    default_st,
    describe_boundaries,
    scale_of_the_noise,
)
from ..diffusion.process import NIGDM
from .bandit import PAID, Bandit
from .learner import Learner
from .learning_map import LearningMap, find_learner, learning_in
from .parameters import OF_LEARNERS


def prior_of_mu0(bandit: Bandit, table: pd.DataFrame) -> str:
    """Like the rewards, and within their range. Below it, the worst reward would be a gain."""
    rewards = bandit.all_rewards(table)
    if rewards.min() == rewards.max():
        return OF_LEARNERS["mu0"].prior
    indices = np.array([rewards.mean(), rewards.min(), rewards.max()])
    mean, lower, upper = (indices - bandit.reward_centre) / bandit.reward_scale
    return f"TruncatedNormal({mean}, {rewards.std() / bandit.reward_scale}, {lower}, {upper})"


@dataclass(frozen=True, eq=False)
class LearningFamily(Family):
    """`left_out` has the records of the trials that teach, but whose responses are not fitted.

    `mu0_prior` is the default one, which is taken from the rewards unless it `was_saved`.
    """

    learner: Learner
    bandit: Bandit
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)
    mu0_prior: str = OF_LEARNERS["mu0"].prior
    was_saved: bool = False

    kind = "LearningModel"
    trial_effects = "A learning model has no trial_estimates. Its beliefs() gives what was learnt."

    @property
    def process(self) -> Process:
        return self.learner.process

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        mu0 = replace(OF_LEARNERS["mu0"], prior=self.mu0_prior)
        every = some_of(OF_LEARNERS, *self.learner.defaults)
        return {name: mu0 if name == "mu0" else p for name, p in every.items()}

    def record(self) -> dict[str, Any]:
        left_out = self.left_out.astype(object)
        return asdict(self.bandit) | {
            "learner": self.learner.name,
            "left_out": left_out.where(left_out.notna(), None).to_dict("list"),
            "mu0_prior": self.mu0_prior,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        given = (record[each.name] for each in fields(Bandit))
        bandit = Bandit(*(tuple(x) if isinstance(x, list) else x for x in given))  # type: ignore[arg-type]
        left_out = pd.DataFrame(record["left_out"]).astype(dict.fromkeys(PAID, float))
        learner = find_learner(record["learner"])
        prior = record.get("mu0_prior", cls.mu0_prior)
        return cls(learner, bandit, left_out, prior, was_saved=True)

    def defaults(self, given: Mapping[str, Any]) -> Mapping[str, str | float]:
        return {"st": default_st(given)}

    def fitting(self, fitted: Trials, whole: Trials, task: Task) -> Self:
        own = fitted.table
        teaching = own.index[:0]
        if not whole.is_design:
            # A pause, or a time past a cut-off, is an omission to the likelihood alone.
            in_time = whole.table["rt"][own.index] <= task.stated_deadlines(own)
            teaching = own.index[in_time & (own["response"] == 0)]
        own = own.drop(index=teaching)
        others = whole.table.drop(index=own.index)
        if not whole.is_design:
            self.bandit.note_unanswered(pd.concat([own, others]))
        if len(others):
            fate = "left out or censored" if len(teaching) else "left out"
            notify(f"The learning still goes through the {counted(len(others), 'trial')} {fate}.")
        # A model that is made again has only the fitted trials, and keeps the records it had.
        if not len(self.left_out):
            return replace(self, left_out=self.bandit.records(others))
        added = [self.bandit.records(others)] if len(others) else []
        return replace(self, left_out=pd.concat([self.left_out, *added], ignore_index=True))

    def input_maps(self, trials: Trials, task: Task, is_new: bool) -> list[InputMap]:
        if not is_new:
            return [LearningMap(self.learner, self.bandit, trials, self.left_out)]
        bandit = self.bandit.found_in(trials.table)
        bandit.check(trials)
        return [LearningMap(self.learner, bandit, trials, pd.DataFrame())]

    def check(self, spec: Specification) -> None:
        sequences = learning_in(spec).history.sequences
        if 2 * sequences.starts[-1] == sequences.options.sum():
            notify(
                "No option is shown twice in a block, so there is nothing to learn. Check "
                "subject=, block= and options=."
            )

    def advise(self, spec: Specification, values: Values) -> Advice:
        caution = _mu0_beyond_the_rewards(
            self.bandit, learning_in(spec).history.paid, values["mu0"]
        )
        return advice_on_noise(spec, values)._replace(caution=caution)

    def describe(self, spec: Specification) -> Description:
        bandit = self.bandit
        sequences = counted(len(learning_in(spec).history.sequences.options), "sequence")
        whose = "both options' rewards" if bandit.feedback == "both" else "the chosen reward"
        own = [
            f"the {self.learner.name} learner sees {whose}, in {sequences}",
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
