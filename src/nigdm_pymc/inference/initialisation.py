"""A quick optimisation before sampling. It finds the start, and how far to centre each effect."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Indices
from ..errors import InputError
from ..posterior.posterior import INFORMATION, Posterior, bounded_places, plain_posterior
from ..posterior.scalars import coordinates
from ..regression.coefficients import Coefficients
from ..regression.links import to_link, to_own
from ..specification.specification import Specification
from .maximise import curvature, maximise
from .modes import LocalMode, best_of, moves_of_t, units_of
from .trade_offs import with_trade_offs

_ITERATIONS, _TOLERANCE = 100, 0.1
_FAR_PAST = 0.1  # on the scale of the link
_OVERDISPERSION = 2.0  # chains start this many conditional SDs apart


@dataclass(frozen=True)
class Initialisation:
    posterior: Posterior
    centre: Floats
    scales: Floats  # about the conditional SDs
    mode: Floats  # a working vector
    local_modes: list[LocalMode]  # their moves are in the posterior's coordinates

    def start(self, seed: int) -> Floats:
        """A random point near a mode, at which the posterior is finite.

        Each local mode gets its share of the chains, so that R-hat can show if they fail to mix.
        """
        rng, centre = np.random.default_rng(seed), self.centre.copy()
        move = _OVERDISPERSION * self.scales * rng.standard_normal(len(centre))
        for other in self.local_modes:
            centre[other.places] += other.move * (rng.random() < other.share)
        points = (centre + move / 2**k for k in range(20))
        return next((x for x in points if np.isfinite(self.posterior(x)[0])), self.centre)


def _rough_values(spec: Specification) -> dict[str, float]:
    """In own units, from the times alone. A poor start can take every trial for a guess."""
    fast, middle = spec.trials["rt"].quantile([0.02, 0.5])
    t = 0.7 * min(fast, 2.0)
    st = 0.4 * min(t, spec.fixed.get("t", t))
    return {"t": t, **spec.family.first_values(middle - t), "st": st}


def _late_starters(spec: Specification, posterior: Posterior) -> Floats:
    """Effects on t for subjects whose every response would otherwise be taken for a guess."""
    coefficients, likelihood = spec.coefficients, posterior.likelihood
    working, places = np.zeros(coefficients.size), bounded_places(coefficients)
    if len(places) and places.min() >= len(coefficients.scalars):
        owners = likelihood.matrix[:, places].argmax(axis=1)[likelihood.places["t"]]
        times = spec.trials["rt"].groupby(np.broadcast_to(owners, len(spec.trials)))
        edge = 2 * times.quantile(0.1) - times.median()  # a skewed density begins about here
        t, link = _rough_values(spec)["t"], coefficients.regressions["t"].link
        working[places[edge.index]] = to_link(link, np.fmax(edge.to_numpy(), t)) - to_link(link, t)
    return working


def _point_of(posterior: Posterior, working: Floats) -> Floats:
    """In the coordinates of `plain_posterior`, before the bounds on t apply."""
    parts, count = posterior.parts, len(posterior.parts.scalars.kinds)
    theta = np.sqrt(INFORMATION) * (working + parts.effects.shift_matrix() @ working)
    theta[:count] = coordinates(parts.scalars, working[:count])
    return theta


def _clear_of_the_fastest(spec: Specification, wanted: Floats, bounded: Floats) -> Floats:
    """A t far past a response is bounded to within rounding of it, too steep a place to leave."""
    places, result = bounded_places(spec.coefficients), wanted.copy()
    if len(places := places[wanted[places] - bounded[places] > _FAR_PAST]):
        link = spec.coefficients.regressions["t"].applied_link
        edge = to_link(link, _rough_values(spec)["t"]) + bounded[places] - wanted[places]
        result[places] = bounded[places] + to_link(link, 0.8 * to_own(link, edge)) - edge
    return result


def first_point(spec: Specification, posterior: Posterior) -> Floats:
    """A valid point with few or no random effects."""
    coefficients = spec.coefficients
    starts = np.array([scalar.start for scalar in coefficients.scalars])
    for name, value in _rough_values(spec).items():
        if regression := coefficients.regressions.get(name):
            for k in coefficients.common[name][regression.common.baseline]:
                own = regression.is_bare or coefficients.scalars[k].prior.own_units
                starts[k] = value if own else to_link(regression.link, value)
    rng, working = np.random.default_rng(0), _late_starters(spec, posterior)
    for attempt in range(200):  # after the first, draws from the priors
        for k, scalar in enumerate(coefficients.scalars):
            inside = scalar.density.lower < starts[k] < scalar.density.upper
            redraw = not inside or rng.random() < attempt / 50
            own = scalar.density.quantile(rng.uniform(0.1, 0.9)) if redraw else starts[k]
            working[k] = to_link(scalar.link, own)
        if np.isfinite(value := posterior(theta := _point_of(posterior, working))[0]):
            clear = _point_of(
                posterior, _clear_of_the_fastest(spec, working, posterior.working(theta))
            )
            return clear if posterior(clear)[0] > value else theta
        working[:] = 0.0
    raise InputError(
        "No values were found at which every trial is possible. Check that fixed values and priors "
        "let t lie below the fastest response and above st/2, and that each link keeps its "
        "parameter in range. Estimating lapse makes very fast responses possible."
    )


def _moved(posterior: Posterior, mode: Floats, move: Floats, slopes: Floats | float) -> Floats:
    """A move of the working vector, in the posterior's coordinates. `slopes` are the effects'."""
    scalars, result = posterior.parts.scalars, move * slopes
    count = len(scalars.kinds)
    after, before = (coordinates(scalars, x[:count]) for x in (mode + move, mode))
    result[:count] = after - before
    return result


def _best_mode(
    coefficients: Coefficients, rough: Posterior, theta: Floats, sets: list[Indices], t: float
) -> tuple[Floats, list[LocalMode]]:
    """Maximise again from other values of t, in the `sets` of coordinates that gave `theta`."""
    places = bounded_places(coefficients)
    if not len(places):  # t is fixed
        return theta, []
    units, mode = units_of(coefficients), rough.working(theta)
    own = [places for places in sets if np.isin(places, units).all()]
    moves = (_moved(rough, mode, x, np.sqrt(INFORMATION)) for x in moves_of_t(coefficients, t))
    starts = [theta + move for move in moves if np.isfinite(rough(theta + move)[0])]
    peaks = [maximise(rough, start, own, _ITERATIONS, _TOLERANCE)[1] for start in starts]
    sharpness = np.sqrt(np.abs(curvature(rough, theta, [places])))
    best, local_modes = best_of(rough, theta, peaks, units, sharpness, rough.working)
    if (best == theta).all():
        return best, local_modes
    # What subjects share, such as lapse, has to follow before the peaks can be weighed again.
    best = maximise(rough, best, sets, _ITERATIONS, _TOLERANCE)[1]
    return best_of(rough, best, [theta, *peaks], units, sharpness, rough.working)


def initialise(spec: Specification) -> Initialisation:
    coefficients, centred, plain = spec.coefficients, spec.centred, plain_posterior(spec)
    likelihood = plain.likelihood
    rough = Posterior(plain.parts._replace(jacobian=1), likelihood)
    common: list[Indices] = list(np.concatenate([*coefficients.common.values()])[:, None])
    columns = [column for block in coefficients.blocks for column in block.effects.T]
    # The SDs stay where they begin, since the joint mode of a hierarchy is at an SD of 0.
    theta = first_point(spec, rough)
    theta = maximise(rough, theta, common + columns, _ITERATIONS, _TOLERANCE)[1]
    local_modes: list[LocalMode] = []
    if spec.fixed.get("lapse") != 0:
        theta, local_modes = _best_mode(
            coefficients, rough, theta, common + columns, _rough_values(spec)["t"]
        )
    mode, count = rough.working(theta), len(coefficients.scalars)

    information = np.maximum(curvature(likelihood, mode, common + columns), 0.0)
    total = mode + plain.parts.effects.shift_matrix() @ mode
    score = information * total + likelihood(mode)[1]
    weight, scalars = np.ones(coefficients.size), mode[:count].copy()
    for block in coefficients.blocks:
        places, prior_information = block.effects, mode[block.sds] ** -2.0
        variance = 1 / (information[places] + prior_information)
        sds = np.sqrt(np.mean(mode[places] ** 2 + variance, axis=0))
        lower, upper = np.transpose([coefficients.scalars[k].bounds for k in block.sds])
        scalars[block.sds] = np.where((lower < sds) & (sds < upper), sds, mode[block.sds])
        if centred.get(block.name) is True:
            weight[places], information[places] = 0.0, 1 / variance
            score[places] = total[places] / variance
        elif block.name in centred:
            information[places], score[places] = 0.0, 0.0

    effects = plain.parts.effects._replace(
        prior_weight=weight, information=information, score=score
    )
    free = [block for block in coefficients.blocks if block.name not in centred]
    effects = with_trade_offs(effects, likelihood, mode, free, scalars)
    slopes = np.zeros(coefficients.size)  # of each effect's coordinate in the effect
    for block in coefficients.blocks:
        prior = weight[block.effects] / scalars[block.sds] ** 2
        slopes[block.effects] = np.sqrt(prior + effects.information[block.effects])
    scales = np.array([scalar.scale for scalar in coefficients.scalars])
    widths = 1 / np.sqrt(information[:count] + (10 / scales) ** 2)
    posterior = Posterior(rough.parts._replace(effects=effects, softness=widths), likelihood)
    centre = np.zeros(coefficients.size)
    centre[:count] = coordinates(plain.parts.scalars, scalars)
    if not np.isfinite(posterior(centre)[0]):
        posterior, centre, slopes[:] = rough, theta, np.sqrt(INFORMATION)
    curvatures = curvature(posterior, centre, [*np.arange(count)[:, None], *columns])
    for k, (places, working_move, share) in enumerate(local_modes):
        move = _moved(posterior, mode, np.bincount(places, working_move, len(mode)), slopes)
        local_modes[k] = LocalMode(places, move[places], share)
    return Initialisation(posterior, centre, (4 + np.abs(curvatures)) ** -0.5, mode, local_modes)
