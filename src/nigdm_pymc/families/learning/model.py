"""`LearningModel`: decisions whose drift and noise follow from what was learnt."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...formulas.draws import given_vector
from ...models.base import BaseModel
from ...results.fit import Fit
from ...specification.arguments import as_mapping
from ...specification.family import Family
from ...specification.simulation import draw_vector
from ...support.arrays import generator
from ...support.errors import InputError, choices, listing, notify
from .family import LearningFamily
from .layout import Layout, make_layout
from .rules import find_learner, learner_names
from .simulation import belief_table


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
        named = {name: x for name, x in dict(locals()).items() if name in _ARGUMENTS}
        super().__init__(trials, *self._family_and_parameters(named | parameters))

    def _family_and_parameters(self, arguments: Mapping[str, Any]) -> tuple[Family, dict[str, Any]]:
        rule = find_learner(learner := arguments["learner"])
        for name in arguments.keys() - {*_ARGUMENTS, *rule.defaults}:
            others = [x for x in learner_names() if name in find_learner(x).defaults]
            hint = f"The {others[0]} learner has it." if others else choices(name, rule.defaults)
            raise InputError(f"The {learner} learner has no parameter '{name}'. {hint}")
        every = {**rule.defaults, **arguments}
        given = {name: x for name, x in every.items() if x is not None or name not in rule.ties}
        layout = make_layout(*(arguments[each.name] for each in fields(Layout)))
        family = LearningFamily(rule, layout)
        return family.after(self.family) if hasattr(self, "spec") else family, given

    def _arguments(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        """Another learner keeps those parameters that it has too, unless they were at a default."""
        defaults = self.family.learner.defaults
        every = super()._arguments({})
        chosen = [name for name in defaults if every.get(name, defaults[name]) != defaults[name]]
        new = find_learner(changes.get("learner", self.learner))
        if lost := [name for name in chosen if name not in new.defaults]:
            notify(f"The {new.name} learner has no {listing(lost)}, so that is left out.")
        return {n: every.get(n) for n in (*_ARGUMENTS, *chosen) if n not in lost} | dict(changes)

    @property
    def family(self) -> LearningFamily:
        return cast(LearningFamily, self.spec.family)

    @property
    def learner(self) -> str:
        return self.family.learner.name

    @property
    def layout(self) -> Layout:
        return self.family.layout

    def beliefs(self, values: Fit | Mapping[str, ArrayLike]) -> pd.DataFrame:
        """What is believed about each option before each trial, in the rewards' own units.

        `values` is a fit, whose posterior means are used, or values keyed as in `summary()`.
        `mean` is the expected reward. The NIG learner adds `uncertainty`, the SD of its belief
        about that mean, and `spread`, the SD that it expects of the rewards.
        """
        spec = self.spec
        c = self.spec.coefficients
        family = self.family
        history = family.seen(spec.trials)
        if isinstance(values, Fit):
            means = values.vectors().mean(axis=(0, 1))
            values = dict(zip(values.spec.coefficients.labels, means, strict=True))
        given = given_vector(c, as_mapping("values", values))
        predictors = spec.predictors(spec.trials)
        learning = predictors.only(family.learner.parameters).estimated.values()
        needed = {k for predictor in learning for k in predictor.matrix.indices}
        if missing := [c.labels[k] for k in sorted(needed) if np.isnan(given[k])]:
            raise InputError(f"Beliefs need a value for {listing(missing)}. Give it, or a fit.")
        vector = draw_vector(spec, given, generator(0), predictors)  # the rest has no effect
        return belief_table(family.learner, history, spec.trials, predictors.values(vector))


_ARGUMENTS = [
    name
    for name, p in inspect.signature(LearningModel).parameters.items()
    if p.kind != p.VAR_KEYWORD
]


def whole_runs(fit: Fit) -> Fit:
    """The same fit, predicting whole runs: agents learn from their own choices, not the person's.

    Give it to `check_predictions` or `plot_learning_curves`, or call its `predict`.
    """
    if not isinstance(model := getattr(fit, "model", None), LearningModel):
        raise InputError("whole_runs needs the fit of a LearningModel.")
    return Fit(model.of(model.spec.whole_runs()), fit.idata.copy())
