"""`Model`: a regression of the diffusion's parameters on a table of trials."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...learning.arguments import Learning
from ...models.base import BaseModel
from .family import NigdmFamily


class Model(BaseModel):
    """The Normal-Inverse-Gamma diffusion model of a table of trials.

    Parameters
    ----------
    trials
        What `read_trials` takes or gives. A design with no `rt` or `response` can simulate.
    v, a, t, z, sv, sn, sz, st, collapse, lapse
        A number fixes a parameter. Text is the right side of an lme4-style formula, such as
        `"stim + (stim|subject)"`, and `"1"` estimates one value. As in brms, `(1|p|id)` correlates
        effects across parameters, and `(1|gr(id, by=group))` gives each group its own SDs.
        `st` is estimated by default, except in the Wiener model, `sv=0, sn=0`.
    omission, fast_guess, guess_time
        The chance of no response whatever the decision, that of a fast guess, and the median time
        of one. By default each is estimated if the trials have such responses.
    subject
        The column of participants. Each gets an intercept for `v`, `a`, `t`, `z`, `collapse` and
        every parameter with a predictor, and a slope for each term that varies within subjects.
        A formula with its own term for them is left as written, and `(0|id)` gives them none.
    stimulus
        A column, and its level for which the upper boundary is correct. `v` is then the drift
        towards the correct boundary.
    deadline
        Seconds, or a column of them. Unanswered and late trials are censored there. Without it,
        unanswered trials are censored at the slowest response.
    no_go
        The response that has no time: "upper", "lower" or its label.
    rt_range
        The shortest and longest time to fit. Faster trials are left out, and slower ones count as
        omissions. If the table was trimmed already, the density is renormalised to that window.
    lapse_max
        The latest time of a guess. By default it is the slowest response that is no stray pause.
    define
        New parameters, each with a formula or a number, as in `{"k": "1 + (1|id)", "g": "1"}`.
        A formula that names one is arithmetic, such as `v="k * sign(c) * abs(c)**g"`. Each needs
        a prior, and has the identity link unless `links` gives another.
    priors, links
        Text such as `"Normal(0, 1)"` for names in `summary()`, and a link for a parameter.
    centred
        True or False, for all random effects or for those in a dict such as `{"v_subject": False}`.
        By default the package chooses, for each effect, the form that samples best.
    learning
        A `Learning`. For each of its variables, such as `Q`, any formula may then use `Q_upper` and
        `Q_lower`, as in `v="w * (Q_upper - Q_lower)"`. Such a formula is arithmetic.
    trial_effects
        "marginal" integrates each trial's drift and noise out, and "sampled" draws them.
    """

    family_type = NigdmFamily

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
        st: str | float | None = None,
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
        trial_effects: str = "marginal",
    ) -> None:
        super().__init__(locals())
