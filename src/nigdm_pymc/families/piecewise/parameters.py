"""The parameters of the diffusion in stages, in the order of results."""

from ...support.parameters import Parameter, some_of
from ..diffusion.parameters import DIFFUSION

_DURATION = Parameter(
    "duration",
    "seconds that a stage lasts",
    lower=0,
    link="log",
    prior="LogNormal(-1.2, 0.8)",
    effect=0.5,
    spread=0.4,
    start=0.3,
    seconds=True,
    by_subject=True,
    rarely_one=True,
)

WITH_RECORDED_STAGES = some_of(DIFFUSION, "v", "a", "t", "z", "sv", "st", "collapse", "lapse")
WITH_DURATION = some_of(DIFFUSION, "v") | {"duration": _DURATION} | WITH_RECORDED_STAGES
