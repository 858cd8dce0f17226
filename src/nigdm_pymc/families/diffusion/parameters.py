"""The parameters of the diffusion between two boundaries, and the limits that tie them."""

from dataclasses import replace

from ...likelihood.ranges import Constraint, Width
from ...support.parameters import SHARED_PARAMETERS, Parameter, by_name, some_of

PARAMETERS = SHARED_PARAMETERS | by_name(
    Parameter(
        "v", "mean drift", prior="Normal(0, 3)", effect=2, spread=1, start=0, by_subject=True
    ),
    Parameter(
        "a",
        "distance between the boundaries",
        lower=0,
        link="log",
        prior="LogNormal(0.4, 0.6)",
        effect=0.5,
        spread=0.4,
        start=1.5,
        by_subject=True,
    ),
    Parameter(
        "z",
        "start as a fraction of a",
        lower=0,
        upper=1,
        link="logit",
        prior="Beta(6, 6)",
        effect=0.5,
        spread=0.3,
        start=0.5,
        neutral=0.5,
        by_subject=True,
    ),
    Parameter(
        "sv",
        "variation in drift between trials",
        lower=0,
        ends="[)",
        link="log",
        prior="HalfNormal(1)",
        effect=0.5,
        spread=0.4,
        start=0.5,
        even=True,
        neutral=0.0,
        rarely_one=True,
    ),
    Parameter(
        "sn",
        "variation in precision between trials",
        lower=0,
        upper=1,
        ends="[)",
        link="logit",
        prior="HalfNormal(0.35)",
        effect=0.5,
        spread=0.4,
        start=0.2,
        even=True,
        neutral=0.0,
    ),
    Parameter(
        "sz",
        "width of variation in z",
        lower=0,
        upper=1,
        ends="[]",
        link="logit",
        prior="HalfNormal(0.5)",
        effect=0.5,
        spread=0.4,
        start=0.2,
        even=True,
        neutral=0.0,
        rarely_one=True,
    ),
    Parameter(
        "collapse",
        "share of a that the boundaries lose each second",
        lower=0,
        ends="[)",
        link="log",
        prior="HalfNormal(1)",
        effect=1.5,
        spread=0.4,
        start=0.1,
        even=True,
        neutral=0.0,
        by_subject=True,
        rarely_one=True,
    ),
    Parameter("s", "noise", lower=0),
    Parameter("mu", "mean of the belief", prior="Normal(0, 1)", effect=0.5, spread=0.5, start=0),
    Parameter(
        "kappa",
        "weight of the belief's mean",
        lower=0,
        link="log",
        prior="LogNormal(0.5, 1)",
        effect=0.5,
        spread=0.5,
        start=2,
    ),
    Parameter(
        "alpha",
        "shape of the belief about the variance",
        lower=0,
        link="log",
        prior="LogNormal(2, 1)",
        effect=0.5,
        spread=0.5,
        start=8,
    ),
    Parameter(
        "beta",
        "scale of the belief about the variance",
        lower=0,
        link="log",
        prior="LogNormal(2, 1)",
        effect=0.5,
        spread=0.5,
        start=8,
    ),
    Parameter(
        "rate",
        "samples a second",
        lower=0,
        link="log",
        prior="LogNormal(0, 1)",
        effect=0.5,
        spread=0.5,
        start=1,
        neutral=1.0,
        by_subject=True,
    ),
)

# In the order in which results show them
DIFFUSION = some_of(PARAMETERS, "v", "a", "t", "z", "sv", "sn", "sz", "st", "collapse", "lapse")
# In the order in which the kernel takes them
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
