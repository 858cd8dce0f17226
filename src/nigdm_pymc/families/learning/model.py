"""`LearningModel`: decisions whose drift and noise follow from what was learnt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import pandas as pd
from numpy.typing import ArrayLike

from ...inference.optimum import Optimum
from ...learning.bandit import make_bandit
from ...learning.beliefs import belief_table
from ...learning.checks import require_every_reward
from ...likelihood.input_maps import on_rows
from ...likelihood.responses import BOUNDARIES
from ...models.base import NOT_ARGUMENTS, BaseModel
from ...results.beliefs import learning_in, learning_values
from ...results.fit import Fit
from ...specification.specification import Family
from ...support.errors import InputError, choices, listing, notify
from ...trials.trials import Trials
from .family import LearningFamily, prior_of_mu0, scaled
from .rules import LEARNERS, find_learner


class LearningModel(BaseModel):
    """A learner in a bandit task, whose beliefs about two options drive each decision.

    For any other rule, or more than two responses, give a `Learning` to `Model` or `RaceModel`.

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
        An empty cell means that no reward was shown, as in a test phase.
    feedback
        "chosen" says that of two columns of rewards only the chosen option's was seen.
    reward_centre, reward_scale
        Rewards are measured from the first, in units of the second. By default they are the
        mean and the SD of the rewards in the table.
    omission, fast_guess, guess_time
        As in `Model`.
    deadline, rt_range, lapse_max, define, priors, links, centred
        As in `Model`. Trials that are left out of the likelihood still count in the learning.
    **parameters
        A number or a formula, as in `Model`. Both learners have `a`, `t`, `z`, `st`, `lapse` and
        `mu0`. "nig" adds `rate`, `forgetting`, `kappa0`, `alpha0` and `sigma0`. "delta" adds
        `gain`, `learning_rate`, `learning_rate_loss`, `sv`, `sn`, `sz` and `collapse`.
    """

    family_type = LearningFamily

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
        omission: str | float | None = None,
        fast_guess: str | float | None = None,
        guess_time: str | float | None = None,
        deadline: float | str | None = None,
        rt_range: tuple[float, float] | None = None,
        lapse_max: float | None = None,
        define: Mapping[str, str | float] | None = None,
        priors: Mapping[str, str] | None = None,
        links: Mapping[str, str] | None = None,
        centred: bool | Mapping[str, bool] | None = None,
        **parameters: str | float | None,
    ) -> None:
        named = {name: x for name, x in locals().items() if name != "parameters"}
        super().__init__(_with_defaults(named | parameters))

    @classmethod
    def _family(cls, arguments: Mapping[str, Any], trials: Trials) -> Family:
        labels = trials.outcome.labels[::-1] or BOUNDARIES.names
        bandit = make_bandit(arguments, labels).found_in(trials.table)
        if not bandit.rewards:
            raise InputError(
                "rewards must name a column. Without rewards, use Model with learning=."
            )
        if trials.is_design:
            require_every_reward(bandit)
        units = (arguments["reward_centre"], arguments["reward_scale"])
        bandit = scaled(bandit, trials.table, *units)
        prior = prior_of_mu0(bandit, trials.table)
        return LearningFamily(find_learner(arguments["learner"]), bandit, prior)

    def _inherited(self, family: Family) -> Family:
        """A saved model's prior stays as long as the rewards mean the same."""
        earlier = self.family
        new = cast(LearningFamily, family)
        meanings = [
            (x.rewards, x.reward_centre, x.reward_scale) for x in (earlier.bandit, new.bandit)
        ]
        if earlier.was_saved and meanings[0] == meanings[1]:
            return replace(new, mu0_prior=earlier.mu0_prior, was_saved=True)
        return new

    def _arguments(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Another learner keeps those parameters that it has too, unless they were at a default."""
        defaults = self.family.rule.defaults
        every = super()._arguments({})
        chosen = [name for name in defaults if every.get(name, defaults[name]) != defaults[name]]
        new = find_learner(changes.get("learner", self.learner))
        if lost := [name for name in chosen if name not in new.defaults]:
            notify(f"The {new.name} learner has no {listing(lost)}, so that is left out.")
        kept = {
            name: every.get(name) for name in (*self.argument_names(), *chosen) if name not in lost
        }
        return _with_defaults(kept | dict(changes))

    def _require_known(self, changes: Mapping[str, Any]) -> None:
        """Which parameters there are depends on the learner, so `_arguments` checks them."""

    @property
    def family(self) -> LearningFamily:
        return cast(LearningFamily, self.spec.family)

    @property
    def learner(self) -> str:
        return self.family.rule.name

    def beliefs(self, values: Fit | Optimum | Mapping[str, ArrayLike]) -> pd.DataFrame:
        """What is believed about each option before each trial, in the rewards' own units.

        `values` is a fit, whose posterior means are used, an optimum, or a dict as for `simulate`.
        `mean` is the expected reward. The NIG learner adds `uncertainty`, the SD of its belief
        about that mean, and `spread`, the SD that it expects of the rewards.
        """
        rule = self.family.rule
        bandit = self.family.bandit
        names = [name for name in rule.own if name in self.names and name != "gain"]
        own = learning_values(self.spec, values, names)
        table, trials = belief_table(learning_in(self.spec), own)
        variables = {name: table.pop(name).to_numpy() for name in rule.update}
        summary = rule.summarised(on_rows(own, trials) | variables)
        columns = {name: bandit.reward_scale * x for name, x in summary.items()}
        columns["mean"] += bandit.reward_centre
        table = table.drop(columns=["shown", "chosen"])
        return table.rename(columns={x: f"{x}_original" for x in columns}).assign(**columns)


def _with_defaults(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """With the rule's own, for the parameters that are not named."""
    rule = find_learner(arguments["learner"])
    known = {*LearningModel.argument_names(), *NOT_ARGUMENTS, *rule.defaults}
    for name in arguments.keys() - known:
        others = [other.name for other in LEARNERS.values() if name in other.defaults]
        hint = f"The {others[0]} learner has it." if others else choices(name, rule.defaults)
        raise InputError(f"The {rule.name} learner has no parameter '{name}'. {hint}")
    every = {**rule.defaults, **arguments}
    return {name: x for name, x in every.items() if x is not None or name not in rule.ties}
