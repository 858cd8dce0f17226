"""The parameters of the diffusion in time: the diffusion's, and its leak."""

from ...support.parameters import Parameter, by_name, some_of
from ..diffusion.parameters import DIFFUSION

LEAK = Parameter(
    "leak",
    "rate at which evidence returns to the midline, per second",
    prior="Normal(0, 3)",
    effect=1.5,
    spread=1,
    start=0.0,
    neutral=0.0,
    by_subject=True,
    rarely_one=True,
)

# In the order in which results show them
WITH_LEAK = (
    some_of(DIFFUSION, "v", "a", "t", "z") | by_name(LEAK) | some_of(DIFFUSION, "sv", "st", "lapse")
)
