"""`ConflictModel`: a regression of the conflict model's parameters on a table of trials."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...learning.arguments import Learning
from ...models.base import BaseModel, OwnFigure
from ...results.fit import Fit
from ...specification.specification import Family
from ...trials.trials import Trials
from .family import ConflictFamily


class ConflictModel(BaseModel):
    """The diffusion model for conflict tasks, such as the flanker, Simon and Stroop tasks.

    The irrelevant feature adds a pulse to the evidence, which rises to `pulse` at `pulse_time`
    seconds and then fades. It points to the correct response on congruent trials, and away from it
    on incongruent ones. The upper boundary is the correct response, unless `stimulus` is given.

    Parameters
    ----------
    trials
        What `read_trials` takes or gives. A design with no `rt` or `response` can simulate.
    congruency
        A column and its congruent level, such as `("Comp", "comp")`. The other level is
        incongruent. A column that is named alone holds 1 (congruent), 0 (neutral) and −1.
    neutral
        A third level of that column, on whose trials there is no pulse.
    v, a, t, z, pulse, pulse_time, sv, st, collapse, lapse
        A number or a formula, as in `Model`. Continuous predictors belong in `v` and `t`, since
        each distinct `a`, `z`, `pulse`, `pulse_time` and `collapse` needs a solution. So would
        every precision and every start, which is why this model has no `sn` or `sz`.
    subject
        The column of participants. They differ as in `Model`, and in `pulse` too.
    omission, fast_guess, guess_time
        As in `Model`.
    stimulus, deadline, no_go, rt_range, lapse_max, define, priors, links, centred, learning
        As in `Model`.
    """

    family_type = ConflictFamily

    def __init__(
        self,
        trials: pd.DataFrame,
        *,
        congruency: str | tuple[str, Any],
        neutral: Any = None,
        v: str | float = "1",
        a: str | float = "1",
        t: str | float = "1",
        z: str | float = 0.5,
        pulse: str | float = "1",
        pulse_time: str | float = "1",
        sv: str | float = 0,
        st: str | float = "1",
        collapse: str | float = 0,
        lapse: str | float = "1",
        omission: str | float | None = None,
        fast_guess: str | float | None = None,
        guess_time: str | float | None = None,
        subject: str | None = None,
        stimulus: tuple[str, Any] | None = None,
        deadline: float | str | None = None,
        no_go: str | int | None = None,
        rt_range: tuple[float, float] | None = None,
        lapse_max: float | None = None,
        define: Mapping[str, str | float] | None = None,
        priors: Mapping[str, str] | None = None,
        links: Mapping[str, str] | None = None,
        centred: bool | Mapping[str, bool] | None = None,
        learning: Learning | None = None,
    ) -> None:
        super().__init__(locals())

    @classmethod
    def _family(cls, arguments: Mapping[str, Any], trials: Trials) -> Family:
        return ConflictFamily(ConflictFamily.from_record(arguments).congruency.found_in(trials))

    def figures(self, fit: Fit) -> list[OwnFigure]:
        from .figures import conflict_effect

        return conflict_effect(fit)
