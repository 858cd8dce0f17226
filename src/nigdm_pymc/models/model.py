"""`Model`: a regression of the diffusion's parameters on a table of trials."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Values
from ..compiled.objective import Objective
from ..diffusion import exact, inputs
from ..errors import InputError, choices, collecting_notices
from ..families.objective import TrialLikelihood
from ..families.task import make_task
from ..posterior.linear import Places
from ..specification import arguments
from ..trials.columns import find_column
from .base import BaseModel

_TRIAL_EFFECTS = ("marginal", "sampled")
MOST_SAMPLED_TRIALS = 20_000


class Model(BaseModel):
    """The Normal-Inverse-Gamma diffusion model of a table of trials.

    Parameters
    ----------
    trials
        What `read_trials` takes or gives. A design with no `rt` or `response` can simulate.
    v, a, t, z, sv, sn, sz, st, lapse
        A number fixes a parameter. Text is the right side of an lme4-style formula, such as
        `"stim + (stim|subject)"`, and `"1"` estimates one value.
    subject
        The column of participants. It adds `(1|subject)` to `v`, `a` and `t`.
    stimulus
        A column, and its level for which the upper boundary is correct. `v` is then the drift
        towards the correct boundary.
    deadline
        Seconds, or a column of them. Unanswered and late trials are censored there.
    no_go
        The response that has no time: "upper", "lower" or its label.
    rt_range
        The shortest and longest time to keep. The density is renormalised to that window.
    lapse_max
        The latest time of a guess. By default it is the slowest response.
    priors, links
        Text such as `"Normal(0, 1)"` for names in `summary()`, and a link for a parameter.
    centred
        True or False, for all group terms or for those in a dict such as `{"v_subject": False}`.
        By default each effect is centred as far as its data inform it.
    trial_effects
        "marginal" integrates each trial's drift and noise out, and "sampled" draws them.
    """

    varies_by_subject = ("v", "a", "t")

    def __init__(
        self,
        trials: pd.DataFrame,
        *,
        v: str | float = "1",
        a: str | float = "1",
        t: str | float = "1",
        z: str | float = 0.5,
        sv: str | float = "1",
        sn: str | float = "1",
        sz: str | float = 0,
        st: str | float = 0,
        lapse: str | float = "1",
        subject: str | None = None,
        stimulus: tuple[str, Any] | None = None,
        deadline: float | str | None = None,
        no_go: str | int | None = None,
        rt_range: tuple[float, float] | None = None,
        lapse_max: float | None = None,
        priors: Mapping[str, str] | None = None,
        links: Mapping[str, str] | None = None,
        centred: bool | Mapping[str, bool] | None = None,
        trial_effects: str = "marginal",
    ) -> None:
        given = {
            "v": v,
            "a": a,
            "t": t,
            "z": z,
            "sv": sv,
            "sn": sn,
            "sz": sz,
            "st": st,
            "lapse": lapse,
        }
        with collecting_notices(show=True) as self.notices:
            table = self._table(trials)
            fixed, formulas = arguments.split_parameters(given, table)
            self.subject = None if subject is None else find_column(table, subject, "subject")
            self.task = make_task(table, stimulus, deadline, no_go, rt_range)
            used = [use.column for formula in formulas.values() for use in formula.uses.values()]
            table = arguments.without_gaps(
                table, [*filter(None, [self.subject]), *used, *self.task.columns]
            )
            self.trials = self.task.apply(table) if "rt" in table else table
            self._prepare(given, formulas, fixed, lapse_max, priors, links, centred)
        self.trial_effects = trial_effects
        self._check_trial_effects()

    def _check_trial_effects(self) -> None:
        if (kind := self.trial_effects) not in _TRIAL_EFFECTS:
            raise InputError(f"trial_effects cannot be {kind!r}. {choices(kind, _TRIAL_EFFECTS)}")
        needs = {f"{name}=0": self.fixed.get(name) == 0 for name in ("lapse", "sz", "st")}
        needs |= {f"{name} above 0": self.fixed.get(name) != 0 for name in ("sv", "sn")}
        needs["no deadline, no_go or rt_range"] = not (
            self.task.has_omissions or self.task.rt_range
        )
        needs[f"at most {MOST_SAMPLED_TRIALS:,} trials"] = len(self.trials) <= MOST_SAMPLED_TRIALS
        if kind == "sampled" and (unmet := [need for need, met in needs.items() if not met]):
            raise InputError(
                f"trial_effects='sampled' needs {' and '.join(unmet)}. The default, 'marginal', "
                "has no such limit, and trial_estimates() gives the same per-trial results."
            )

    def resolved(self) -> dict[str, Any]:
        task = dataclasses.asdict(self.task)
        task["no_go"] = {1: "upper", -1: "lower", None: None}[self.task.no_go]
        return super().resolved() | task | {"trial_effects": self.trial_effects}

    def over_cells(
        self, trials: pd.DataFrame, pointwise: bool, places: Places, estimated: int, size: int
    ) -> Objective:
        return TrialLikelihood(
            trials,
            self.task,
            places,
            estimated,
            size,
            sz_is_share=self.sz_is_share,
            pointwise=pointwise,
        )

    def simulator(self, trials: pd.DataFrame) -> Callable[[Values, np.random.Generator], Values]:
        deadlines, directions = self.task.deadlines(trials), self.task.directions(trials)

        def draw(values: Values, rng: np.random.Generator) -> Values:
            rows = inputs.parameter_rows(values | {"v": values["v"] * directions}, len(trials))
            return self.task.draw(
                lambda which: exact.draw_trials(rng, rows[which], False), deadlines
            )

        return draw

    def observe(self, values: Mapping[str, Any]) -> None:
        from ..pymc_backend.observed import observe_sampled, observe_trials

        signed = {**values, "v": values["v"] * self.task.directions(self.trials)}
        values = signed if self.task.stimulus else values
        if self.trial_effects == "sampled":
            observe_sampled(self.trials, values)
        else:
            observe_trials(self.trials, self.task, values)
