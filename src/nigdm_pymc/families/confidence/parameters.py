"""The parameters of the models of confidence."""

import math

from ...support.parameters import Parameter, by_name, some_of
from ..diffusion.parameters import DIFFUSION

MOST_RATINGS = 10

DECISION = some_of(DIFFUSION, "v", "a", "t", "z", "sv", "st", "lapse")
VISIBILITY = ("visibility_noise", "visibility_sv")
CONFIDENCE = by_name(
    Parameter(
        "post_time",
        "seconds for which evidence goes on after the decision",
        lower=0,
        ends="[)",
        link="log",
        prior="LogNormal(-1, 1)",
        effect=0.7,
        spread=0.7,
        start=0.4,
        seconds=True,
        by_subject=True,
        rarely_one=True,
    ),
    Parameter(
        "weight",
        "weight of the evidence in confidence, against visibility",
        lower=0,
        upper=1,
        ends="[]",
        link="logit",
        prior="Beta(3, 3)",
        effect=0.7,
        spread=0.7,
        start=0.5,
        neutral=1.0,
        by_subject=True,
    ),
    Parameter(
        "visibility_noise",
        "noise in visibility within a trial",
        lower=0,
        ends="[)",
        link="log",
        prior="LogNormal(-0.3, 0.6)",
        effect=0.5,
        spread=0.4,
        start=0.7,
    ),
    Parameter(
        "visibility_sv",
        "variation in the drift of visibility between trials",
        lower=0,
        ends="[)",
        link="log",
        prior="HalfNormal(1)",
        effect=0.5,
        spread=0.4,
        start=0.5,
        even=True,
    ),
    # It may be negative, so 0 is no limit, and confidence may also grow with time. Subjects share
    # it, since one person's trials can hardly tell a higher power from a lower weight.
    Parameter(
        "time_power",
        "power of the elapsed time by which confidence is divided",
        prior="Normal(0.5, 0.5)",
        effect=0.3,
        spread=0.4,
        start=0.3,
        neutral=0.0,
        rarely_one=True,
    ),
    Parameter(
        "criteria",
        "median of the criteria between ratings",
        prior="Normal(1, 1.5)",
        effect=0.7,
        spread=1,
        start=1,
        by_subject=True,
    ),
)


def gaps(ratings: int) -> dict[str, Parameter]:
    """The distances between successive criteria, which are positive and so keep those in order.

    Criteria span about 2 units of evidence, however many they are.
    """
    usual = 2 / ratings
    return by_name(
        *(
            Parameter(
                f"gap_{k}",
                f"distance from criterion {k} to criterion {k + 1}",
                lower=0,
                ends="[)",
                link="log",
                prior=f"LogNormal({math.log(usual):.1f}, 1)",
                effect=0.5,
                spread=0.7,
                start=usual,
                by_subject=True,
            )
            for k in range(1, ratings - 1)
        )
    )
