"""`Model` on the command line, where it is the default."""

from typing import Literal

from ...models.registration import Flag, Registration
from .parameters import DIFFUSION

REGISTRATION = Registration(
    model="nigdm_pymc.families.diffusion.model:Model",
    noun="diffusion model",
    parameters=DIFFUSION,
    flags=(
        Flag(
            "trial_effects",
            "Default: integrate drift and noise out.",
            type=Literal["marginal", "sampled"],
        ),
    ),
)
