"""The parameters of the conflict model: the diffusion's, and those of its pulse."""

from ...support.parameters import Parameter, by_name, some_of
from ..diffusion.parameters import DIFFUSION

PULSE = by_name(
    Parameter(
        "pulse",
        "height of the pulse from the irrelevant feature",
        prior="Normal(0, 0.25)",
        effect=0.1,
        spread=0.1,
        start=0.05,
        by_subject=True,
        rarely_one=True,
    ),
    Parameter(
        "pulse_time",
        "time of the pulse's peak in seconds",
        lower=0,
        link="log",
        prior="LogNormal(-2.4, 0.7)",
        effect=0.5,
        spread=0.4,
        start=0.09,
        seconds=True,
        rarely_one=True,
    ),
)

# In the order in which results show them
WITH_PULSE = (
    some_of(DIFFUSION, "v", "a", "t", "z")
    | PULSE
    | some_of(DIFFUSION, "sv", "st", "collapse", "lapse")
)
