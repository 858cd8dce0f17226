"""A model's marginal likelihood, from its posterior draws."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from ..formulas.coefficients import Coefficients
from ..specification.prior import JointPrior
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from ..support.cores import available_cores
from ..support.errors import InputError
from .bridge import bridge
from .initialisation import initialise
from .posterior import log_constant, sampler_points
from .scalar_coordinates import reflected_indices

LEAST_DRAWS = 100
HIGHEST_SE = 0.2  # a Bayes factor between two such estimates is then good to within a factor of 2
_LEAST_OVERLAP = 50  # with fewer draws in both densities, the runs say little of the error
_MOST_CORES = 4  # as many as a default fit takes


@dataclass(frozen=True, repr=False)
class Evidence:
    """The `log` of the marginal likelihood, its standard error `se`, and whether to trust them."""

    log: float
    se: float
    reliable: bool

    def __repr__(self) -> str:
        doubt = "" if self.reliable else " This estimate is unreliable."
        return f"Log marginal likelihood {self.log:.2f} (standard error {self.se:.2g}).{doubt}"


def unreliable(whose: str, evidence: Evidence) -> str:
    """What to tell the user of an estimate that is not reliable."""
    cause = "rests on too few of the draws"
    if evidence.se > HIGHEST_SE:
        cause = (
            f"has a standard error of {evidence.se:.2g} in its logarithm, and {HIGHEST_SE} is the "
            "most that we accept"
        )
    return (
        f"The marginal likelihood{whose} is unreliable: it {cause}. Bridge sampling needs more "
        "draws than estimates do, so get several times as many, with fit.extend() or --draws."
    )


def _levels(coefficients: Coefficients) -> list[Indices]:
    """For each grouping factor, the indices of all the effects of each level."""
    factors: dict[tuple[str, ...], list[Indices]] = {}
    for block in coefficients.blocks:
        factors.setdefault(block.random_term.factor, []).append(block.effects)
    return [np.hstack(parts) for parts in factors.values()]


def marginal_likelihood(spec: Specification, vectors: Floats, rng: np.random.Generator) -> Evidence:
    """By bridge sampling from reported vectors, which are by chain and draw."""
    coefficients = spec.coefficients
    count = vectors[..., 0].size
    if count < LEAST_DRAWS:
        raise InputError(
            f"The fit has {count} draws, and a marginal likelihood needs at least {LEAST_DRAWS}. "
            "Sample for longer."
        )
    share = JointPrior(spec).share_within_limits(rng)
    # The coordinates that suit the sampler make the posterior about normal, which suits this too.
    posterior = initialise(replace(spec, centred={})).posterior
    draws = sampler_points(coefficients, posterior, vectors)
    reflected = reflected_indices(posterior.parts.scalars)
    if not np.ptp(draws, axis=0).all():
        raise InputError("The chains of this fit never moved. diagnose() says what to try.")
    draws[:, reflected] = np.log(draws[:, reflected])

    cores = min(_MOST_CORES, available_cores())

    def evaluate(points: Floats) -> list[float]:
        return [posterior(point)[0] for point in points]

    def log_density(x: Floats) -> Floats:
        points = x.copy()
        points[:, reflected] = np.exp(x[:, reflected])
        parts = pool.map(evaluate, np.array_split(points, cores))
        return np.concatenate(list(parts)) + x[:, reflected].sum(axis=1)

    with ThreadPoolExecutor(cores) as pool, threadpool_limits(1), np.errstate(all="ignore"):
        found = bridge(log_density, draws, _levels(coefficients), rng)
    se = math.hypot(found.se, share.se)
    reliable = se <= HIGHEST_SE and found.overlap >= _LEAST_OVERLAP
    return Evidence(
        float(found.log + log_constant(coefficients, posterior) - share.log), se, reliable
    )
