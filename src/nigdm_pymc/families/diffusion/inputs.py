"""What the kernels of the two diffusion processes take, and the limits that tie it."""

from dataclasses import replace

from ...likelihood.ranges import Constraint, Width
from ...support.parameters import some_of
from .parameters import PARAMETERS

NIGDM_INPUTS = some_of(PARAMETERS, "a", "z", "v", "sv", "sn", "sz", "st", "collapse")
SZ = Width("sz", PARAMETERS["z"], "2·min(z, 1 − z)")

BELIEFS = {
    f"{name}_{k}": replace(PARAMETERS[name], name=f"{name}_{k}")
    for k in (1, 2)
    for name in ("mu", "kappa", "alpha", "beta")
}
TWO_OPTION_INPUTS = some_of(PARAMETERS, "a", "z") | BELIEFS | some_of(PARAMETERS, "rate", "st")
ALPHAS = Constraint(
    "alpha_1 + alpha_2 must be above 1", ("alpha_1", "alpha_2"), lambda x, y: x + y > 1
)
