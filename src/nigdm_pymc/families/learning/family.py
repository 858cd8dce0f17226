"""The learners' family: a rule's recursion around the decisions of another family."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ...compiled.objective import Objective
from ...likelihood.process import Process
from ...likelihood.task import Task
from ...likelihood.trial_likelihood import Point, TrialLikelihood
from ...specification.family import Family, Form, Numbers, default_st
from ...support.arrays import Indices, Simulator, Tensor, Values
from ...support.errors import InputError, counted, notify
from ...support.parameters import CONTAMINANTS, PARAMETERS, Parameter, parameters_named
from ...trials.checked import checked_trials
from ..diffusion.family import NigdmFamily
from ..diffusion.two_option_family import TwoOptionFamily
from .history import History, LearningLikelihood
from .layout import PAID, Layout
from .learner import Learner
from .rules import find_learner
from .simulation import one_step_ahead, own_choices

_DECISIONS: dict[Process, Family] = {x.process: x for x in (NigdmFamily(), TwoOptionFamily())}


def _mu0_prior(layout: Layout, table: pd.DataFrame) -> str:
    """Like the rewards, and within their range. Below it, the worst reward would be a gain."""
    rewards = layout.all_rewards(table)
    if rewards.min() == rewards.max():
        return PARAMETERS["mu0"].prior
    places = np.array([rewards.mean(), rewards.min(), rewards.max()])
    mean, lower, upper = (places - layout.reward_centre) / layout.reward_scale
    return f"TruncatedNormal({mean}, {rewards.std() / layout.reward_scale}, {lower}, {upper})"


@dataclass(frozen=True, eq=False)
class LearningFamily(Family):
    """`left_out` has the records of the trials that teach, but whose responses are not fitted.

    `mu0_prior` is the default one, which `for_table` takes from the rewards unless it `was_saved`.
    """

    learner: Learner
    layout: Layout
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)
    own_choices: bool = False  # simulated agents learn from their own choices, not the person's
    mu0_prior: str = PARAMETERS["mu0"].prior
    was_saved: bool = False

    kind = "LearningModel"
    figures = ("learning curves",)

    @property
    def process(self) -> Process:
        return self.learner.process

    @property
    def parameters(self) -> Mapping[str, Parameter]:
        mu0 = replace(PARAMETERS["mu0"], prior=self.mu0_prior)
        every = parameters_named(*self.learner.defaults)
        return {name: mu0 if name == "mu0" else p for name, p in every.items()}

    @property
    def varies_by_subject(self) -> tuple[str, ...]:
        return self.learner.varies_by_subject

    def title(self, fixed: Numbers) -> str:
        return "a diffusion model whose drift is learnt from rewards"

    @property
    def sequences(self) -> list[str]:
        return self.layout.runs

    def record(self) -> dict[str, Any]:
        left_out = self.left_out.astype(object)
        return asdict(self.layout) | {
            "learner": self.learner.name,
            "left_out": left_out.where(left_out.notna(), None).to_dict("list"),
            "own_choices": self.own_choices,
            "mu0_prior": self.mu0_prior,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        given = (record[each.name] for each in fields(Layout))
        layout = Layout(*(tuple(x) if isinstance(x, list) else x for x in given))  # type: ignore[arg-type]
        left_out = pd.DataFrame(record["left_out"]).astype(dict.fromkeys(PAID, float))
        learner = find_learner(record["learner"])
        prior = record.get("mu0_prior", cls.mu0_prior)
        return cls(learner, layout, left_out, record["own_choices"], prior, was_saved=True)

    def for_table(self, table: pd.DataFrame) -> Self:
        (layout := self.layout.found_in(table)).check(table)
        layout = layout.scaled(table)
        prior = self.mu0_prior if self.was_saved else _mu0_prior(layout, table)
        return replace(self, layout=layout, mu0_prior=prior)

    def after(self, earlier: Self) -> Self:
        """A changed model keeps a saved one's prior, as long as its rewards mean the same."""
        names = ("rewards", "reward_centre", "reward_scale")
        same = all(getattr(self.layout, x) == getattr(earlier.layout, x) for x in names)
        if not (same and earlier.was_saved):
            return self
        return replace(self, mu0_prior=earlier.mu0_prior, was_saved=True)

    def default_of(self, name: str, task: Task, given: Mapping[str, Any]) -> str | float | None:
        return default_st(given) if name == "st" else None

    def history(self, trials: pd.DataFrame) -> History:
        return History.of(self.layout, trials, self.left_out)

    def fitting(self, trials: pd.DataFrame, table: pd.DataFrame, task: Task) -> Self:
        teaching = trials.index[:0]
        if "rt" in table:
            # A pause, or a time past a cut-off, is an omission to the likelihood alone.
            in_time = table["rt"][trials.index] <= task.stated_deadlines(trials)
            teaching = trials.index[in_time & (trials["response"] == 0)]
        own = trials.drop(index=teaching)
        others = table.drop(index=own.index)
        if "rt" in table:
            self.layout.note_unanswered(pd.concat([own, others]))
        if len(others):
            fate = "left out or censored" if len(teaching) else "left out"
            notify(f"The learning still goes through the {counted(len(others), 'trial')} {fate}.")
        # A model that is made again has only the fitted trials, and keeps the records it had.
        if not len(self.left_out):
            return replace(self, left_out=self.layout.records(others))
        added = [self.layout.records(others)] if len(others) else []
        return replace(self, left_out=pd.concat([self.left_out, *added], ignore_index=True))

    def on_trials_of(self, earlier: Family) -> Self:
        if not isinstance(earlier, LearningFamily) or not len(earlier.left_out):
            return self
        units = {name: getattr(earlier.layout, name) for name in ("reward_centre", "reward_scale")}
        if replace(self.layout, **units) != earlier.layout:
            raise InputError(
                "This model lacks the rows that teach but were not fitted, so its columns cannot "
                "change. Give the whole table too, as in update(trials=trials, ...)."
            )
        return replace(self, left_out=earlier.left_out)

    def check(self, trials: pd.DataFrame, task: Task, fixed: Numbers) -> None:
        sequences = self.history(trials).sequences
        if 2 * sequences.starts[-1] == sequences.options.sum():
            notify(
                "No option is shown twice in a block, so there is nothing to learn. Check "
                "subject=, block= and options=."
            )

    def objective(
        self, trials: pd.DataFrame, task: Task, point: Point, pointwise: bool
    ) -> Objective:
        learner = self.learner
        history = self.history(trials)
        own = {
            name: x
            for name, x in point.places.items()
            if name in (*self.process.inputs, *CONTAMINANTS)
        }
        extended = point._replace(
            places=own | history.output_places(learner, point.size),
            size=point.size + len(learner.outputs) * len(history.rows),
        )
        decisions = TrialLikelihood(self.process, trials, task, extended, pointwise)
        return LearningLikelihood(learner, history, point.places, point.size, decisions)

    def chunks(self, trials: pd.DataFrame, size: int) -> Iterator[Indices]:
        return self.history(trials).chunks(size)

    def simulator(self, trials: pd.DataFrame, task: Task, is_new: bool) -> Simulator:
        if is_new:
            trials = checked_trials(trials, task.responses.codes)
            (layout := self.layout.found_in(trials)).check(trials)
        history = History.of(layout, trials) if is_new else self.history(trials)
        kind = own_choices if self.own_choices or "rt" not in trials else one_step_ahead
        return kind(self.learner, history, task, task.deadlines(trials))

    def whole_runs(self) -> Self:
        return replace(self, own_choices=True)

    def seen(self, trials: pd.DataFrame) -> History:
        """The history, if it tells which rewards were seen."""
        if self.layout.feedback == "chosen" and "rt" not in trials:
            raise InputError(
                "A design has no choices to learn from. Use simulate(), and build a model on the "
                "trials that it gives."
            )
        return self.history(trials)

    def observe(self, trials: pd.DataFrame, task: Task, values: Mapping[str, Tensor]) -> None:
        from .graph import observe_learning

        observe_learning(self.learner, self.seen(trials), trials, task, values)

    def first_values(self, median: float, slowest: float) -> Numbers:
        return _DECISIONS[self.process].first_values(median, slowest)

    def divergence_remedy(self, fixed: Numbers, typical: Numbers) -> str:
        return _DECISIONS[self.process].divergence_remedy(fixed, typical)

    def notes(self, fixed: Numbers, typical: Numbers) -> list[str]:
        return _DECISIONS[self.process].notes(fixed, typical)

    def caution(self, trials: pd.DataFrame, task: Task, values: Callable[[], Values]) -> str:
        """A prior bounds only the baseline, to which effects are added."""
        mu0 = values()["mu0"]
        layout = self.layout
        rewards = self.history(trials).paid
        found = layout.reward_centre + layout.reward_scale * np.array([np.min(mu0), np.max(mu0)])
        lowest = np.nanmin(rewards)
        highest = np.nanmax(rewards)
        slack = 0.01 * (highest - lowest)  # an optimum may lie on the bound
        if np.ptp(mu0) == 0 or lowest - slack <= found[0] <= found[1] <= highest + slack:
            return ""
        return (
            f"Its effects take mu0 from {found[0]:.3g} to {found[1]:.3g} in the rewards' units, "
            f"but the rewards lie from {lowest:.3g} to {highest:.3g}. Beyond them it measures a "
            "habit of repeating or switching choices. The prior bounds each level of a formula "
            "such as mu0='0 + group', but no slope or random effect."
        )

    def _learning(self, trials: pd.DataFrame) -> list[str]:
        layout = self.layout
        count = len(self.history(trials).sequences.options)
        whose = "both options' rewards" if layout.feedback == "both" else "the chosen reward"
        return [
            f"the {self.learner.name} learner sees {whose}, in {counted(count, 'sequence')}",
            f"rewards are measured from {layout.reward_centre:.4g}, in units of "
            f"{layout.reward_scale:.4g}",
        ]

    def lines(self, trials: pd.DataFrame, task: Task) -> list[str]:
        return [*self._learning(trials), *_DECISIONS[self.process].lines(trials, task)]

    def methods(self, trials: pd.DataFrame, task: Task, fixed: Numbers) -> list[str]:
        learning = f"In this model {', and '.join(self._learning(trials))}."
        return [learning, *_DECISIONS[self.process].methods(trials, task, fixed)]

    def form(self, name: str) -> Form:
        if name == "nig":
            raise InputError(
                "form cannot be 'nig' for this model, whose drift follows from what was learnt and "
                "differs on every trial. Leave out form=, or use the model's beliefs()."
            )
        return super().form(name)

    def trial_estimates(
        self, trials: pd.DataFrame, task: Task, draws: Iterable[Values], rng: np.random.Generator
    ) -> pd.DataFrame:
        raise InputError(
            "A learning model has no trial_estimates. Its beliefs() gives what was learnt."
        )
