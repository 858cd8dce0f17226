"""`LearningModel`: decisions whose drift and noise follow from what was learnt."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...formulas.draws import given_vector
from ...models.base import NOT_ARGUMENTS, BaseModel, OwnFigure
from ...results.fit import Fit
from ...specification.arguments import as_mapping
from ...specification.simulation import draw_vector
from ...specification.specification import Family
from ...support.arrays import generator
from ...support.errors import InputError, choices, listing, notify
from ...trials.trials import Trials
from .bandit import Bandit, make_bandit
from .family import LearningFamily, prior_of_mu0
from .learning_map import LEARNERS, find_learner, learning_in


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
        bandit = make_bandit(*(arguments[each.name] for each in fields(Bandit)))
        bandit = bandit.found_in(trials.table)
        bandit.check(trials)
        bandit = bandit.scaled(trials.table)
        prior = prior_of_mu0(bandit, trials.table)
        return LearningFamily(find_learner(arguments["learner"]), bandit, mu0_prior=prior)

    def _inherited(self, family: Family, has_only_fitted: bool) -> Family:
        """A saved model's prior stays as long as the rewards mean the same, and so do the rows
        that only teach, if the table lacks them."""
        earlier = self.family
        new = cast(LearningFamily, family)
        units = {name: getattr(earlier.bandit, name) for name in ("reward_centre", "reward_scale")}
        same_rewards = new.bandit.rewards == earlier.bandit.rewards
        if earlier.was_saved and same_rewards and replace(new.bandit, **units) == new.bandit:
            new = replace(new, mu0_prior=earlier.mu0_prior, was_saved=True)
        if not (has_only_fitted and len(earlier.left_out)):
            return new
        if replace(new.bandit, **units) != earlier.bandit:
            raise InputError(
                "This model lacks the rows that teach but were not fitted, so its columns cannot "
                "change. Give the whole table too, as in update(trials=trials, ...)."
            )
        return replace(new, left_out=earlier.left_out)

    def _arguments(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Another learner keeps those parameters that it has too, unless they were at a default."""
        defaults = self.family.learner.defaults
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

    def figures(self, fit: Fit) -> list[OwnFigure]:
        from .figures import learning_curves

        return learning_curves(fit)

    @property
    def family(self) -> LearningFamily:
        return cast(LearningFamily, self.spec.family)

    @property
    def learner(self) -> str:
        return self.family.learner.name

    def beliefs(self, values: Fit | Mapping[str, ArrayLike]) -> pd.DataFrame:
        """What is believed about each option before each trial, in the rewards' own units.

        `values` is a fit, whose posterior means are used, or values keyed as in `summary()`.
        `mean` is the expected reward. The NIG learner adds `uncertainty`, the SD of its belief
        about that mean, and `spread`, the SD that it expects of the rewards.
        """
        spec = self.spec
        c = self.spec.coefficients
        if isinstance(values, Fit):
            means = values.vectors().mean(axis=(0, 1))
            values = dict(zip(values.spec.coefficients.labels, means, strict=True))
        given = given_vector(c, as_mapping("values", values))
        predictors = spec.predictors(spec.table)
        learning = predictors.only(self.family.learner.parameters).estimated.values()
        needed = {k for predictor in learning for k in predictor.matrix.indices}
        if missing := [c.labels[k] for k in sorted(needed) if np.isnan(given[k])]:
            raise InputError(f"Beliefs need a value for {listing(missing)}. Give it, or a fit.")
        vector = draw_vector(spec, given, generator(0), predictors)  # the rest has no effect
        return learning_in(spec).beliefs(predictors.values(vector))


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
