"""The parameters of a race, for each kind of accumulator, in the order of results."""

from dataclasses import replace

from ...support.parameters import Parameter, by_name
from ..diffusion.parameters import DIFFUSION

# An accumulator has one threshold, which even a wrong response's drift usually runs towards.
_DRIFT = replace(DIFFUSION["v"], prior="Normal(1.5, 2)", start=1.5)
_THRESHOLD = replace(
    DIFFUSION["a"], meaning="distance to the threshold", prior="LogNormal(0.2, 0.7)", start=1
)
_START = Parameter(
    "start",
    "range of a ballistic accumulator's start",
    lower=0,
    ends="[)",
    link="log",
    prior="HalfNormal(1)",
    effect=0.5,
    spread=0.4,
    start=0.5,
    even=True,
)
# A ballistic accumulator has no other source of variation, and its usual sv of 1 sets the scale.
_BALLISTIC_SV = replace(
    DIFFUSION["sv"],
    ends="()",
    prior="LogNormal(0, 0.7)",
    start=1,
    even=False,
    neutral=1.0,
    rarely_one=False,
)

DIFFUSING = by_name(
    _DRIFT,
    _THRESHOLD,
    DIFFUSION["t"],
    DIFFUSION["sv"],
    DIFFUSION["sn"],
    DIFFUSION["st"],
    DIFFUSION["lapse"],
)
BALLISTIC = by_name(
    _DRIFT, _THRESHOLD, _START, DIFFUSION["t"], _BALLISTIC_SV, DIFFUSION["st"], DIFFUSION["lapse"]
)
