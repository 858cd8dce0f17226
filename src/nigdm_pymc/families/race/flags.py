"""`RaceModel` on the command line."""

from typing import Literal

from ...models.registration import Flag, Registration
from .parameters import BALLISTIC, DIFFUSING

REGISTRATION = Registration(
    model="nigdm_pymc.families.race.model:RaceModel",
    noun="race",
    parameters=DIFFUSING | BALLISTIC,
    flags=(
        Flag(
            "accumulators",
            "Fit a race, or the LBA. With --choices the default is diffusion.",
            type=Literal["diffusion", "ballistic"],
        ),
    ),
    chosen_by="accumulators",
    how="--accumulators ballistic",
    takes_choices=True,
)
