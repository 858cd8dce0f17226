"""`DynamicModel`: a regression on a table of trials, whose drift and boundaries change in time."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from ...learning.arguments import Learning
from ...models.base import BaseModel, OwnFigure
from ...results.fit import Fit
from ...support.arrays import Seed
from ...support.errors import notify
from .family import DynamicFamily
from .grid import LONGEST_DECISION


class DynamicModel(BaseModel):
    """The diffusion model with any drift and boundaries in time, and with leak.

    The evidence X follows dX = (v − leak·X)·dT + dW, between boundaries at ±a/2. It starts at a
    share `z` of their first distance. A fit checks the accuracy of its likelihood, and takes a
    finer grid if it needs one.

    Parameters
    ----------
    trials
        What `read_trials` takes or gives. A design with no `rt` or `response` can simulate.
    v, a
        A number or a formula, as in `Model`. A formula may also name `time`, the decision time so
        far in seconds, as in `a="a0 * exp(-time / tau)"`. It is then arithmetic, and its
        parameters are named in `define`.
    leak
        The rate per second at which the evidence returns to the midline. A negative one pushes it
        away. It is 0 unless you give a formula, such as `"1"`, or another number.
    t, z, sv, st, lapse
        As in `Model`, but `sv` is 0 by default, and must be 0 if there is leak.
    subject
        The column of participants. They differ as in `Model`, and in `leak` too.
    omission, fast_guess, guess_time
        As in `Model`.
    stimulus, deadline, no_go, rt_range, lapse_max, define, priors, links, centred, learning
        As in `Model`.
    resolution
        The grid with which to begin, from 1 to 3. Give it only if you sample `pymc_model`
        yourself, or to spare a fit its first attempt.
    """

    family_type = DynamicFamily

    def __init__(
        self,
        trials: pd.DataFrame,
        *,
        v: str | float = "1",
        a: str | float = "1",
        t: str | float = "1",
        z: str | float = 0.5,
        leak: str | float = 0,
        sv: str | float = 0,
        st: str | float | None = None,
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
        resolution: int = 1,
    ) -> None:
        super().__init__(locals())

    def simulate(
        self, values: Mapping[str, ArrayLike] | None = None, *, random_seed: Seed = None
    ) -> pd.DataFrame:
        """As for any model, with a notice if some decisions would never end."""
        trials = super().simulate(values, random_seed=random_seed)
        endless = (trials["rt"] >= LONGEST_DECISION).sum()
        if endless:
            notify(
                f"{endless:,} of the simulated decisions had not ended after {LONGEST_DECISION:g} "
                "s, and count as guesses at that time. Check the values: widening boundaries or a "
                "strong leak can keep a decision from ever ending."
            )
        return trials

    def figures(self, fit: Fit) -> list[OwnFigure]:
        from .figures import for_the_report

        caption = "The boundaries and the drift of a typical trial, as its decision goes on."
        name = "The figure of the boundaries and the drift"
        return [OwnFigure(name, caption, lambda: for_the_report(fit), "Within a decision")]
