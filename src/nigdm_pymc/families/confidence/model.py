"""`ConfidenceModel`: a regression of choices, times and ratings on a table of trials."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from ...learning.arguments import Learning
from ...models.base import BaseModel, OwnFigure
from ...results.fit import Fit
from ...specification.specification import Family
from ...support.errors import listing, notify
from ...trials.trials import Trials
from .criteria import fixed_criteria
from .family import ConfidenceFamily
from .parameters import VISIBILITY
from .reading import ratings_of, with_blanks_emptied


class ConfidenceModel(BaseModel):
    """Choices, their times and ratings of confidence, by 2DSD, dynWEV or dynaViTE.

    Evidence goes on for `post_time` after the decision, and ordered criteria cut it into ratings.
    That is 2DSD. `weight="1"` makes it dynWEV, and `time_power="1"` besides makes it dynaViTE.

    Parameters
    ----------
    trials
        What `read_trials` takes or gives. A design with no `rt` or `response` can simulate.
    rating
        The column of ratings, which has 2 to 10 numbers or ordered labels. Higher is surer. A pair
        such as `("confidence", ["low", "high"])` gives the levels and their order. A trial with an
        empty cell keeps its choice and its time.
    simultaneous
        One key gave both the choice and the rating, so `post_time` is part of the response time.
        It is then no part of `t`.
    v, a, t, z, sv, st, lapse
        A number or a formula, as in `Model`.
    post_time
        The seconds for which evidence goes on after the decision.
    weight
        Of that evidence in confidence. The rest goes to the visibility, whose drift is `abs(v)`.
    visibility_noise, visibility_sv
        The visibility's noise, and the variation in its drift between trials. They count only if
        `weight` is not 1, and then one value of each is estimated by default.
    time_power
        Confidence is divided by this power of the decision time plus `post_time`.
    criteria
        A formula, in which `response` gives each response its own. It holds for `criteria`, their
        median, and for `gap_1`, `gap_2`, …, the distances between them. An arithmetic formula moves
        only the median. A list of K − 1 numbers fixes them, and the ratings are then 1 to K.
        `fit.parameters(form="criteria")` gives each criterion.
    subject
        The column of participants. They differ as in `Model`, and in `post_time`, `weight` and
        the criteria too. They share `time_power` and the two parameters of visibility.
    omission, fast_guess, guess_time
        As in `Model`.
    stimulus, deadline, no_go, rt_range, lapse_max, define, priors, links, centred, learning
        As in `Model`.
    """

    family_type = ConfidenceFamily

    def __init__(
        self,
        trials: pd.DataFrame,
        *,
        rating: str | tuple[str, Sequence[Any]],
        simultaneous: bool = False,
        v: str | float = "1",
        a: str | float = "1",
        t: str | float = "1",
        z: str | float = 0.5,
        sv: str | float = "1",
        st: str | float | None = None,
        lapse: str | float = "1",
        post_time: str | float = "1",
        weight: str | float = 1,
        visibility_noise: str | float | None = None,
        visibility_sv: str | float | None = None,
        time_power: str | float = 0,
        criteria: str | float | Sequence[float] = "1",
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
    def _completed(cls, arguments: Mapping[str, Any], trials: Trials) -> Trials:
        return with_blanks_emptied(trials, arguments["rating"])

    @classmethod
    def _family(cls, arguments: Mapping[str, Any], trials: Trials) -> Family:
        criteria = fixed_criteria(arguments["criteria"])
        ratings = ratings_of(trials, arguments["rating"], len(criteria))
        family = ConfidenceFamily.of(ratings, criteria, arguments)
        unused = [name for name in VISIBILITY if isinstance(arguments.get(name), str)]
        if unused and not family.has_visibility:
            notify(
                f"With weight fixed at 1, visibility has no part in confidence, so the model "
                f"leaves out {listing(unused)}. To estimate the weight, give the text: weight='1'."
            )
        return family

    def figures(self, fit: Fit) -> list[OwnFigure]:
        from .figures import checks_of_confidence

        return checks_of_confidence(fit)
