"""`LearningModel`: decisions whose drift and noise follow from what was learnt."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..arrays import Indices, Seed, generator
from ..compiled.objective import Objective
from ..diffusion import inputs
from ..errors import InputError, choices, collecting_notices, counted, listing, notify
from ..families.learning.history import History, LearningLikelihood
from ..families.learning.layout import PAID, make_layout
from ..families.learning.simulation import Simulator, belief_table, one_step_ahead, own_choices
from ..families.objective import TrialLikelihood
from ..families.task import make_task
from ..learning.rules import find_learner
from ..posterior.linear import Places
from ..regression.draws import given_vector
from ..results.fit import Fit
from ..specification import arguments
from ..specification.simulation import draw_vector
from ..trials.columns import find_column
from ..trials.levels import varies_within
from .base import BaseModel

if TYPE_CHECKING:
    from ..inference.optimum import Optimum


class LearningModel(BaseModel):
    """A learner in a bandit task, whose beliefs about two options drive each decision.

    Parameters
    ----------
    trials
        What `read_trials` takes or gives. A design with no `rt` or `response` can simulate.
    learner
        "nig" holds an NIG belief about each option. "delta" holds one value.
    subject, block
        Columns. Learning begins afresh for each subject, and in each of their blocks.
    trial
        The column of numbers that puts a block's trials in order.
    options
        The columns that name the upper and the lower option. None means one pair in each block.
    rewards
        The column of the chosen option's reward, or those of the upper and the lower option's.
    feedback
        "chosen" says that of two columns of rewards only the chosen option's was seen.
    reward_centre, reward_scale
        Rewards are measured from the first, in units of the second. By default they are the
        mean and the SD of the rewards in the table.
    deadline, rt_range, lapse_max, priors, links, centred
        As in `Model`. Trials that are left out of the likelihood still count in the learning.
    **parameters
        A number or a formula, as in `Model`. Both learners have `a`, `t`, `z`, `lapse` and `mu0`.
        "nig" adds `rate`, `forgetting`, `kappa0`, `alpha0` and `sigma0`. "delta" adds `gain`,
        `learning_rate`, `learning_rate_loss`, `sv`, `sn`, `sz` and `st`.
    """

    is_agent = False

    def __init__(
        self,
        trials: pd.DataFrame,
        *,
        learner: str = "nig",
        subject: str | None = None,
        trial: str,
        block: str | None = None,
        options: Sequence[str] | None = None,
        rewards: str | Sequence[str],
        feedback: str | None = None,
        reward_centre: float | None = None,
        reward_scale: float | None = None,
        deadline: float | str | None = None,
        rt_range: tuple[float, float] | None = None,
        lapse_max: float | None = None,
        priors: Mapping[str, str] | None = None,
        links: Mapping[str, str] | None = None,
        centred: bool | Mapping[str, bool] | None = None,
        **parameters: str | float | None,
    ) -> None:
        self.learner, self._rule = learner, find_learner(learner)
        self.varies_by_subject = self._rule.varies_by_subject  # type: ignore[misc]
        defaults = self._rule.defaults
        for name in parameters.keys() - defaults.keys():
            raise InputError(
                f"The {learner} learner has no parameter '{name}'. {choices(name, defaults)}"
            )
        given = {**defaults, **parameters}
        given = {k: x for k, x in given.items() if x is not None or k not in self._rule.ties}
        with collecting_notices(show=True) as self.notices:
            table = self._table(trials)
            fixed, formulas = arguments.split_parameters(given, table)
            self.task = make_task(table, None, deadline, None, rt_range)
            layout = make_layout(table, subject, block, trial, options, rewards, feedback)
            layout.check(table)
            self.layout = layout.scaled(table, reward_centre, reward_scale)
            self.subject = layout.subject
            used = [use.column for formula in formulas.values() for use in formula.uses.values()]
            self._select(table, [*used, *self.task.columns])
            # Fitting asks every model for the widths of t and z.
            fixed |= {name: 0.0 for name in ("sz", "st") if name not in given}
            self._prepare(given, formulas, fixed, lapse_max, priors, links, centred)
            sequences = self._history_of(self.trials, self._left_out).sequences
            if 2 * sequences.starts[-1] == sequences.options.sum():
                notify(
                    "No option is shown twice in a block, so there is nothing to learn. Check "
                    "subject=, block= and options=."
                )

    def _select(self, table: pd.DataFrame, needed: list[str]) -> None:
        """Divide the trials into those of the likelihood and those that only teach."""
        self.trials = arguments.without_gaps(table, needed)
        if "rt" in table:
            self.trials = self.task.apply(self.trials)
        others = table.drop(index=self.trials.index)
        if "rt" in table:
            self.layout.note_unanswered(pd.concat([self.trials, others]))
        if len(others):
            notify(f"The learning still goes through the {counted(len(others), 'trial')} left out.")
        self._left_out = self.layout.records(others)

    def _history_of(self, trials: pd.DataFrame, *others: pd.DataFrame) -> History:
        own = self.layout.records(trials).assign(row=np.arange(len(trials)))
        parts = [own, *(part.assign(row=-1) for part in others if len(part))]
        return History(self.layout, pd.concat(parts, ignore_index=True))

    @functools.cached_property
    def history(self) -> History:
        return self._history_of(self.trials, self._left_out)

    def with_outcomes(self, trials: pd.DataFrame) -> Self:
        twin = super().with_outcomes(trials)
        twin.__dict__.pop("history", None)
        return twin

    def as_agent(self) -> Self:
        """The same model, whose predictions are whole runs of its own choices."""
        twin = self.with_outcomes(self.trials)
        twin.is_agent = True
        return twin

    def resolved(self) -> dict[str, Any]:
        left_out = self._left_out.astype(object)
        return {
            **super().resolved(),
            **dataclasses.asdict(self.layout),
            "learner": self.learner,
            "deadline": self.task.deadline,
            "rt_range": self.task.rt_range,
            "left_out": left_out.where(left_out.notna(), None).to_dict("list"),
            "own_choices": self.is_agent,
        }

    @classmethod
    def _rebuilt(cls, trials: pd.DataFrame, given: Mapping[str, Any]) -> Self:
        given = dict(given)
        left_out, own = pd.DataFrame(given.pop("left_out")), given.pop("own_choices")
        model = super()._rebuilt(trials, given)
        model._left_out, model.is_agent = left_out.astype(dict.fromkeys(PAID, float)), own
        return model

    def for_one_subject(self, trials: pd.DataFrame) -> Self:
        model = super().for_one_subject(trials)
        old, new = (each.layout.records(trials)["subject"].iloc[0] for each in (self, model))
        model._left_out = self._left_out[self._left_out["subject"] == old].assign(subject=new)
        return model

    def learning_lines(self) -> list[str]:
        """The learner and what it is shown, in words."""
        layout, count = self.layout, len(self.history.sequences.options)
        whose = "both options' rewards" if layout.feedback == "both" else "the chosen reward"
        return [
            f"the {self.learner} learner sees {whose}, in {counted(count, 'sequence')}",
            f"rewards are measured from {layout.reward_centre:.4g}, in units of "
            f"{layout.reward_scale:.4g}",
        ]

    def chunks(self, size: int) -> Iterator[Indices]:
        return self.history.chunks(size)

    def over_cells(
        self, trials: pd.DataFrame, pointwise: bool, places: Places, estimated: int, size: int
    ) -> Objective:
        rule, history = self._rule, self.history
        if trials is not self.trials:
            history = history.part(self.trials.index.get_indexer(trials.index))
        own = {name: x for name, x in places.items() if name in inputs.INPUTS[rule.process]}
        decisions = TrialLikelihood(
            trials,
            self.task,
            own | history.output_places(rule, size),
            estimated,
            size + len(rule.outputs) * len(history.rows),
            process=rule.process,
            sz_is_share=self.sz_is_share,
            pointwise=pointwise,
        )
        return LearningLikelihood(rule, history, places, size, decisions)

    def simulator(self, trials: pd.DataFrame) -> Simulator:
        history = self.history
        if trials is not self.trials:
            trials = arguments.checked_trials(trials)
            layout = self.layout.found_in(trials)
            layout.check(trials)
            history = History(layout, layout.records(trials).assign(row=np.arange(len(trials))))
        kind = own_choices if self.is_agent or "rt" not in trials else one_step_ahead
        return kind(self._rule, history, self.task, self.task.deadlines(trials))

    def observe(self, values: Mapping[str, Any]) -> None:
        from ..families.learning.graph import observe_learning

        self._require_rewards_seen()
        observe_learning(self._rule, self.history, self.trials, self.task, values)

    def _require_rewards_seen(self) -> None:
        if self.layout.feedback == "chosen" and "rt" not in self.trials:
            raise InputError(
                "A design has no choices to learn from. Use simulate(), and build a model on the "
                "trials that it gives."
            )

    def simulate(
        self, values: Mapping[str, ArrayLike] | None = None, *, random_seed: Seed = None
    ) -> pd.DataFrame:
        """Agents' own choices and the rewards that follow, from the prior or from `values`.

        `values` are keyed as in `summary()`, and `attrs["truth"]` holds every value used.
        """
        self.require_unedited("simulate")
        return BaseModel.simulate(self.as_agent(), values, random_seed=random_seed)

    def optimize(
        self, *, prior: bool = True, by: str | None = None, random_seed: Seed = None
    ) -> "Optimum":
        """As `Model.optimize`. The levels of `by` must hold whole blocks."""
        column = by and find_column(self.trials, by, "by")
        if column and varies_within(self.trials, column, self.layout.runs):
            raise InputError(
                f"{column} changes within a block, so its levels cannot be fitted apart. Put it "
                "in a formula, or name it as block= if learning begins afresh with it."
            )
        return super().optimize(prior=prior, by=by, random_seed=random_seed)

    def beliefs(self, values: Fit | Mapping[str, ArrayLike]) -> pd.DataFrame:
        """What is believed about each option before each trial, in the rewards' own units.

        `values` is a fit, whose posterior means are used, or values keyed as in `summary()`.
        `mean` is the expected reward. The NIG learner adds `uncertainty`, the SD of its belief
        about that mean, and `spread`, the SD that it expects of the rewards.
        """
        self._require_rewards_seen()
        c = self.coefficients
        if isinstance(values, Fit):
            means = values.vectors().mean(axis=(0, 1))
            values = dict(zip(values.model.coefficients.labels, means, strict=True))
        given = given_vector(c, arguments.as_mapping("values", values))
        predictors = self.predictors(self.trials)
        learning = predictors.estimated.keys() & self._rule.parameters
        needed = {k for name in learning for k in predictors.estimated[name].matrix.indices}
        if missing := [c.labels[k] for k in sorted(needed) if np.isnan(given[k])]:
            raise InputError(f"Beliefs need a value for {listing(missing)}. Give it, or a fit.")
        vector = draw_vector(self, given, generator(0), predictors)  # the rest has no effect
        return belief_table(self._rule, self.history, self.trials, predictors.values(vector))


def whole_runs(fit: Fit) -> Fit:
    """The same fit, predicting whole runs: agents learn from their own choices, not the person's.

    Give it to `check_predictions` or `plot_learning_curves`, or call its `predict`.
    """
    if not isinstance(model := getattr(fit, "model", None), LearningModel):
        raise InputError("whole_runs needs the fit of a LearningModel.")
    return Fit(model.as_agent(), fit.idata.copy())
