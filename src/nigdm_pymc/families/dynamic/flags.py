"""`DynamicModel` on the command line."""

from ...models.registration import Flag, Registration
from .parameters import WITH_LEAK

REGISTRATION = Registration(
    model="nigdm_pymc.families.dynamic.model:DynamicModel",
    noun="model with curves in time or leak",
    parameters=WITH_LEAK,
    flags=(
        Flag(
            "resolution",
            "With time in --v or --a, or with leak: the first grid, from 1 to 3.",
            "N",
            int,
        ),
    ),
    how='--leak 1, or time in --v or --a, as in --a "a0 * exp(-time / tau)"',
    also_chosen_by=("leak",),
    word="time",
)
