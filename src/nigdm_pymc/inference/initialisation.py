"""A quick optimisation before sampling. It finds the start, and how far to centre each effect."""

from dataclasses import dataclass

import numpy as np

from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from .effect_coordinates import Effects
from .modes import (
    LocalMode,
    best_of,
    curvature,
    maximise,
    moves_of_t,
    second_mode_notice,
    second_modes_of,
    units_of,
)
from .partial_centring import partial_centring
from .posterior import INFORMATION, Posterior, bounded_indices, plain_posterior
from .ridges import ridges_at
from .scalar_coordinates import coordinates
from .starts import first_point, indices_of_t, late_starts, other_starts, rough_values

_ITERATIONS = 100
_TOLERANCE = 0.1
_SAME = 0.1  # two searches that end this close in height have found one peak
_OVERDISPERSION = 2.0  # chains start this many conditional SDs apart
_MOST_HALVINGS = 20  # of that distance, in search of a possible point


@dataclass(frozen=True)
class Initialisation:
    """The posterior in coordinates that suit the sampler, and where its chains start."""

    posterior: Posterior
    centred: Effects  # what its effects' coordinates were derived from
    centre: Floats
    scales: Floats  # about the conditional SDs
    mode: Floats  # a working vector
    local_modes: list[LocalMode]  # their moves are in the posterior's coordinates
    second_mode: str  # what to say of a second solution for the defined parameters, if there is one

    def start(self, seed: int) -> Floats:
        """A random point near a mode, at which the posterior is finite.

        Each local mode gets its share of the chains, so that R-hat can show if they fail to mix.
        """
        rng = np.random.default_rng(seed)
        centre = self.centre.copy()
        move = _OVERDISPERSION * self.scales * rng.standard_normal(len(centre))
        for other in self.local_modes:
            if rng.random() < other.share:
                centre[other.indices] += other.move
        for halvings in range(_MOST_HALVINGS):
            point = centre + move / 2**halvings
            if np.isfinite(self.posterior(point)[0]):
                return point
        return self.centre


def _moved(posterior: Posterior, mode: Floats, move: Floats, slopes: Floats | float) -> Floats:
    """A move of the working vector, in the posterior's coordinates. `slopes` are the effects'."""
    scalars = posterior.parts.scalars
    result = move * slopes
    count = len(scalars.kinds)
    after = coordinates(scalars, (mode + move)[:count])
    result[:count] = after - coordinates(scalars, mode[:count])
    return result


def nearby_starts(spec: Specification, posterior: Posterior, theta: Floats) -> list[Floats]:
    """The point with every t a little lower or higher, which passes a few fast responses."""
    mode = posterior.working(theta)
    moves = moves_of_t(spec.coefficients, rough_values(spec)["t"])
    starts = (theta + _moved(posterior, mode, move, np.sqrt(INFORMATION)) for move in moves)
    return [start for start in starts if np.isfinite(posterior(start)[0])]


def _best_mode(
    spec: Specification, rough: Posterior, wholes: list[Floats], sets: list[Indices]
) -> tuple[Floats, list[LocalMode]]:
    """Give each subject their best t. `wholes` are peaks in all the `sets`, and the first leads.

    Given what they share, subjects are independent, so one search tries a start for them all.
    """
    theta = wholes[0]
    of_t = indices_of_t(spec, rough)
    if not len(of_t):  # t is fixed
        return theta, []
    raising = bounded_indices(spec.coefficients)
    units = units_of(spec.coefficients, raising if len(raising) else of_t)
    own = [indices for indices in sets if np.isin(indices, units).all()]
    is_own = np.isin(np.arange(len(theta)), units)
    borrowed = (np.where(is_own, whole, theta) for whole in wholes[1:])
    starts = [x for x in borrowed if np.isfinite(rough(x)[0])] + nearby_starts(spec, rough, theta)
    peaks = [maximise(rough, start, own, _ITERATIONS, _TOLERANCE)[1] for start in starts]
    columns = [indices for indices in own if np.isin(indices, of_t).all()]
    sharpness = np.sqrt(np.abs(curvature(rough, theta, columns)))
    best, local_modes = best_of(rough, theta, peaks, units, sharpness)
    if (best == theta).all():
        return best, local_modes
    # What subjects share, such as lapse, has to follow before the peaks can be weighed again.
    best = maximise(rough, best, sets, _ITERATIONS, _TOLERANCE)[1]
    return best_of(rough, best, [theta, *peaks], units, sharpness)


def _highest_in_t(
    spec: Specification, rough: Posterior, start: Floats, early: Floats, sets: list[Indices]
) -> tuple[Floats, list[LocalMode]]:
    """The better of the peak `early`, to which `start` led, and the peaks above fast guesses.

    Each is first improved under its own shared values, since lapse differs much between them.
    """
    starts = late_starts(spec, rough, start)
    late = [maximise(rough, x, sets, _ITERATIONS, _TOLERANCE)[1] for x in starts]
    late.sort(key=lambda x: -rough(x)[0])
    found = [_best_mode(spec, rough, [early, *late], sets)]
    if late and abs(rough(late[0])[0] - rough(early)[0]) > _SAME:
        found.append(_best_mode(spec, rough, [*late, found[0][0]], sets))
    return max(found, key=lambda each: rough(each[0])[0])


def _find_mode(
    spec: Specification, rough: Posterior, sets: list[Indices]
) -> tuple[Floats, list[LocalMode], str]:
    """The highest peak in the `sets`, the lower ones that matter, and what to say of them."""
    first = first_point(spec, rough)
    starts = [first, *other_starts(spec, rough, first)]
    peaks = [maximise(rough, start, sets, _ITERATIONS, _TOLERANCE) for start in starts]
    highest = int(np.argmax([height for height, _ in peaks]))
    theta = peaks[highest][1]
    local_modes = second_modes_of(rough, peaks, sets)
    notice = second_mode_notice(spec, rough.working(theta), local_modes)
    if spec.fixed.get("lapse") != 0:
        theta, of_t = _highest_in_t(spec, rough, starts[highest], theta, sets)
        local_modes += of_t
    return theta, local_modes, notice


def initialise(spec: Specification, cores: int = 1) -> Initialisation:
    """Find a mode, and from its curvature the coordinates in which to sample."""
    plain = plain_posterior(spec)
    with plain.likelihood.on_threads(cores):
        return _from_a_mode(spec, plain)


def _from_a_mode(spec: Specification, plain: Posterior) -> Initialisation:
    coefficients = spec.coefficients
    count = len(coefficients.scalars)
    rough = plain.with_parts(jacobian=1)
    fixed_effects = np.concatenate([*coefficients.fixed_effects.values()])
    columns = [column for block in coefficients.blocks for column in block.effects.T]
    # The SDs stay where they begin, since the joint mode of a hierarchy is at an SD of 0.
    sets: list[Indices] = [*fixed_effects[:, None], *columns]
    theta, local_modes, second_mode = _find_mode(spec, rough, sets)
    mode = rough.working(theta)

    effects, scalars = partial_centring(spec, rough.parts.effects, rough.likelihood, mode, sets)
    slopes = np.zeros(coefficients.size)  # of each effect's coordinate in the effect
    for covariance in coefficients.covariances:
        prior = effects.prior_weight[covariance.effects] / scalars[covariance.sds] ** 2
        slopes[covariance.effects] = np.sqrt(prior + effects.information[covariance.effects])
    scales = np.array([scalar.scale for scalar in coefficients.scalars])
    widths = 1 / np.sqrt(effects.information[:count] + (10 / scales) ** 2)
    posterior = rough.with_parts(
        effects=effects, ridges=ridges_at(spec, rough, mode), softness=widths
    )
    centre = np.zeros(coefficients.size)
    centre[:count] = coordinates(plain.parts.scalars, scalars)
    if not np.isfinite(posterior(centre)[0]):
        posterior = rough
        centre = theta
        slopes[:] = np.sqrt(INFORMATION)

    curvatures = curvature(posterior, centre, [*np.arange(count)[:, None], *columns])
    conditional_sds = (4 + np.abs(curvatures)) ** -0.5
    others = []
    for indices, working_move, share in local_modes:
        whole_move = np.bincount(indices, working_move, len(mode))
        others.append(
            LocalMode(indices, _moved(posterior, mode, whole_move, slopes)[indices], share)
        )
    return Initialisation(
        posterior, plain.parts.effects, centre, conditional_sds, mode, others, second_mode
    )
