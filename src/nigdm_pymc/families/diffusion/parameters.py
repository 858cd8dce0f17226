"""The responses, parameters and limits of the two diffusion processes."""

from dataclasses import replace

from ...likelihood.censoring import Responses
from ...likelihood.ranges import Limit, Width
from ...support.parameters import PARAMETERS, parameters_named

BOUNDARIES = Responses(
    (1, -1), ("upper", "lower"), "boundary", (("0", -1), ("false", -1), ("true", 1))
)

NIGDM_INPUTS = parameters_named("a", "z", "v", "sv", "sn", "sz", "st", "collapse")
SZ = Width("sz", PARAMETERS["z"], "2·min(z, 1 − z)")

BELIEFS = {
    f"{name}_{k}": replace(PARAMETERS[name], name=f"{name}_{k}")
    for k in (1, 2)
    for name in ("mu", "kappa", "alpha", "beta")
}
TWO_OPTION_INPUTS = parameters_named("a", "z") | BELIEFS | parameters_named("rate", "st")
ALPHAS = Limit("alpha_1 + alpha_2 must be above 1", ("alpha_1", "alpha_2"), lambda x, y: x + y > 1)
