"""Points at which every trial is possible, from which to look for a mode."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..formulas.links import to_link, to_own
from ..formulas.priors import Density
from ..specification.faults import expression_fault
from ..specification.specification import Specification
from ..support.arrays import Floats
from ..support.errors import InputError
from .posterior import INFORMATION, Posterior, bounded_indices, limiting_times, require_t_below
from .scalar_coordinates import coordinates

_FAR_PAST = 0.1  # on the scale of the link
_ATTEMPTS = 200
_OTHER_STARTS = 5
_CANDIDATES = 40


def rough_values(spec: Specification) -> dict[str, float]:
    """In own units, from the times alone. A poor start can take every trial for a guess."""
    fast, middle, slowest = spec.table["rt"].quantile([0.02, 0.5, 1.0])
    guesses = {}
    if "fast_guess" in spec.task.contaminants:  # the fastest are then no decisions
        guesses["guess_time"], fast = spec.table["rt"].quantile([0.005, 0.25])
    t = 0.7 * min(fast, 2.0)
    st = 0.4 * min(t, spec.fixed.get("t", t))
    return {"t": t, **spec.process.first_values(middle - t, slowest - t), "st": st, **guesses}


def _late_starters(spec: Specification, posterior: Posterior) -> Floats:
    """Effects on t for subjects whose every response would otherwise be taken for a guess."""
    coefficients = spec.coefficients
    likelihood = posterior.likelihood
    working = np.zeros(coefficients.size)
    indices = bounded_indices(coefficients)
    if len(indices) and indices.min() >= len(coefficients.scalars):
        owners = likelihood.matrix[:, indices].argmax(axis=1)[likelihood.trial_indices("t")]
        times = spec.table["rt"].groupby(owners)
        edge = 2 * times.quantile(0.1) - times.median()  # a skewed density begins about here
        t = rough_values(spec)["t"]
        link = coefficients.regressions["t"].link
        working[indices[edge.index]] = to_link(link, np.fmax(edge.to_numpy(), t)) - to_link(link, t)
    return working


def point_of(posterior: Posterior, working: Floats) -> Floats:
    """In the coordinates of `plain_posterior`, before the bounds on t apply."""
    parts = posterior.parts
    count = len(posterior.parts.scalars.kinds)
    theta = np.sqrt(INFORMATION) * (working + parts.effects.shift_matrix() @ working)
    theta[:count] = coordinates(parts.scalars, working[:count])
    return theta


def _clear_of_the_fastest(spec: Specification, wanted: Floats, bounded: Floats) -> Floats:
    """A t far past a response is bounded to within rounding of it, too steep a place to leave."""
    indices = bounded_indices(spec.coefficients)
    result = wanted.copy()
    if len(indices := indices[wanted[indices] - bounded[indices] > _FAR_PAST]):
        link = spec.coefficients.regressions["t"].applied_link
        edge = to_link(link, rough_values(spec)["t"]) + bounded[indices] - wanted[indices]
        result[indices] = bounded[indices] + to_link(link, 0.8 * to_own(link, edge)) - edge
    return result


def _fault(spec: Specification, working: Floats) -> str:
    values = spec.own_units(spec.predictors(spec.rows).values(spec.coefficients.reported(working)))
    latest_t = limiting_times(spec)[spec.trial_of_rows] + values.get("st", 0.0) / 2
    return expression_fault(spec, values, spec.rows, latest_t)


def _tried(prior: Density, start: float, attempt: int, rng: np.random.Generator) -> Any:
    """First the start, and then more and more draws from the middle of the prior.

    An expression may be in range only in a narrow band, so the last attempts move few
    coefficients, and reach the tails.
    """
    is_late = attempt >= _ATTEMPTS
    if prior.lower < start < prior.upper and rng.random() >= (0.3 if is_late else attempt / 50):
        return start
    return prior.quantile(rng.uniform(0.001, 0.999) if is_late else rng.uniform(0.1, 0.9))


def baselines(spec: Specification, values: Mapping[str, float]) -> dict[int, float]:
    """Values in own units, as the starts of those scalars that are their parameters' baselines."""
    coefficients = spec.coefficients
    starts = {}
    for name, value in values.items():
        if regression := coefficients.regressions.get(name):
            for k in coefficients.fixed_effects[name][regression.fixed_effects.baseline]:
                own = regression.is_bare or coefficients.scalars[k].prior.own_units
                starts[k] = value if own else to_link(regression.link, value)
    return starts


def first_point(spec: Specification, posterior: Posterior) -> Floats:
    """A valid point with few or no random effects."""
    coefficients = spec.coefficients
    starts = np.array([scalar.start for scalar in coefficients.scalars])
    for k, start in baselines(spec, rough_values(spec)).items():
        starts[k] = start
    rng = np.random.default_rng(0)
    working = _late_starters(spec, posterior)
    fault = ""
    for attempt in range(_ATTEMPTS * (3 if spec.expressions else 1)):
        for k, scalar in enumerate(coefficients.scalars):
            working[k] = to_link(scalar.link, _tried(scalar.density, starts[k], attempt, rng))
        theta = point_of(posterior, working)
        with np.errstate(all="ignore"):
            clear = _clear_of_the_fastest(spec, working, posterior.working(theta))
        heights = [(posterior(x)[0], x) for x in (theta, point_of(posterior, clear))]
        height, best = max(heights, key=lambda pair: pair[0])
        if np.isfinite(height):
            return best
        if spec.expressions and not fault:
            fault = _fault(spec, working)
        working[:] = 0.0
    require_t_below(limiting_times(spec), spec.fixed)  # which no likely st could make up for
    if fault:
        raise InputError(
            f"No values were found at which every trial is possible. For example, {fault}"
        )
    raise InputError(
        "No values were found at which every trial is possible. Check that fixed values and priors "
        "let t lie below the fastest response and above st/2, that 1/collapse exceeds the slowest "
        "decision, and that each link keeps its parameter in range. Estimating lapse makes very "
        "fast and very slow responses possible."
    )


def other_starts(spec: Specification, posterior: Posterior, first: Floats) -> list[Floats]:
    """An expression can have several modes, so its parameters also start from their priors."""
    c = spec.coefficients
    rng = np.random.default_rng(0)
    indices = [k for name in spec.defined for k in c.fixed_effects.get(name, ())]
    starts = list[Floats]()
    working = posterior.working(first)
    origin = point_of(posterior, working)
    if indices:
        for _ in range(_CANDIDATES):
            for k in indices:
                own = c.scalars[k].density.quantile(rng.uniform(0.05, 0.95))
                working[k] = to_link(c.scalars[k].link, own)
            theta = first + np.nan_to_num(point_of(posterior, working) - origin)
            if len(starts) < _OTHER_STARTS and np.isfinite(posterior(theta)[0]):
                starts.append(theta)
    return starts
