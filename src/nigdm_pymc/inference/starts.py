"""Points at which every trial is possible, from which to look for a mode."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import least_squares

from ..formulas.links import to_link, to_own
from ..formulas.priors import Density
from ..specification.faults import expression_fault
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from ..support.errors import InputError
from ..support.levels import distinct_rows
from .posterior import INFORMATION, Posterior, bounded_indices, limiting_times, require_t_below
from .scalar_coordinates import coordinates

_FAR_PAST = 0.1  # on the scale of the link
_ATTEMPTS = 200
_OTHER_STARTS = 5
_CANDIDATES = 40
_DELAY = 0.3  # the share of the time besides the decision that a process's delay begins with
# For the starts at which t lies above a cluster of fast guesses
_SHARES = (0.15, 0.35)  # of the responses, which begin as guesses
_UNDER = 0.85  # t as a share of that quantile, which is itself t plus a decision time
_WIDTH = 0.2  # st as a share of t, so that its window does not reach back into the cluster
_PULL = 0.5  # towards the earlier coefficients, about as strong as one trial in four
_EVALUATIONS = 10


def rough_values(spec: Specification) -> dict[str, float]:
    """In own units, from the times alone. A poor start can take every trial for a guess."""
    fast, middle, slowest = spec.table["rt"].quantile([0.02, 0.5, 1.0])
    guesses = {}
    if "fast_guess" in spec.task.contaminants:  # the fastest are then no decisions
        guesses["guess_time"] = float(spec.table["rt"].quantile(0.005))
        fast = float(spec.table["rt"].quantile(0.25))
    t = 0.7 * min(fast, 2.0)
    decision = spec.process.first_values(middle - t, slowest - t)
    times = _shared_with_delay(spec, t)
    st = 0.4 * min(times["t"], spec.fixed.get("t", t))
    return {**times, **decision, "st": st, **guesses}


def _shared_with_delay(spec: Specification, time: float) -> dict[str, float]:
    """The time that is no part of the decision, as t and any other parameter that adds to it."""
    delay = spec.process.delay
    if delay is None:
        return {"t": time}
    return {"t": (1 - _DELAY) * time, delay: _DELAY * time}


def _late_starters(spec: Specification, posterior: Posterior) -> Floats:
    """Effects on t for subjects whose every response would otherwise be taken for a guess."""
    coefficients = spec.coefficients
    cells = posterior.cells
    working = np.zeros(coefficients.size)
    indices = bounded_indices(coefficients)
    if len(indices) and indices.min() >= len(coefficients.scalars):
        owners = cells.matrix[:, indices].argmax(axis=1)[cells.of_trials("t")]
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
    """A t far past a response is bounded to within rounding of it, and too steep to leave."""
    indices = bounded_indices(spec.coefficients)
    result = wanted.copy()
    indices = indices[wanted[indices] - bounded[indices] > _FAR_PAST]
    if len(indices):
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
    chance_of_moving = 0.3 if is_late else attempt / 50
    if prior.lower < start < prior.upper and rng.random() >= chance_of_moving:
        return start
    shares = (0.001, 0.999) if is_late else (0.1, 0.9)
    return prior.quantile(rng.uniform(*shares))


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
    coefficients = spec.coefficients
    rng = np.random.default_rng(0)
    indices = [k for name in spec.defined for k in coefficients.fixed_effects.get(name, ())]
    if not indices:
        return []
    starts = []
    working = posterior.working(first)
    origin = point_of(posterior, working)
    for _ in range(_CANDIDATES):
        for k in indices:
            scalar = coefficients.scalars[k]
            working[k] = to_link(scalar.link, scalar.density.quantile(rng.uniform(0.05, 0.95)))
        theta = first + np.nan_to_num(point_of(posterior, working) - origin)
        if np.isfinite(posterior(theta)[0]):
            starts.append(theta)
        if len(starts) == _OTHER_STARTS:
            break
    return starts


def indices_of_t(spec: Specification, posterior: Posterior) -> Indices:
    """The coefficients and random effects from which t is computed."""
    return np.unique(_dependence(spec, posterior).nonzero()[1])


def _dependence(spec: Specification, posterior: Posterior) -> sparse.csr_array:
    """A row for each trial, which is not 0 at the indices that move its t."""
    cells = posterior.cells
    names = [name for name in spec.sources_of("t") if name in spec.coefficients.regressions]
    parts = (abs(cells.matrix[cells.of_trials(name)]) for name in names)
    return sum(parts, sparse.csr_array((len(spec.trials), posterior.size)))


def _cells_of_t(spec: Specification) -> Indices:
    """Each trial's subject and condition, as far as t tells them apart."""
    names = spec.sources_of("t")
    factors = [
        block.random_term.factor for block in spec.coefficients.blocks if block.parameter in names
    ]
    # Crossed with items, a subject would have too few trials for a quantile.
    people = (spec.subject,) if (spec.subject,) in factors else next(iter(factors), ())
    conditions = []
    for name in names:
        conditions += [column for column, is_factor in spec.columns_of(name).items() if is_factor]
    rows = spec.rows.iloc[spec.first_rows]
    return distinct_rows([rows[name] for name in [*people, *conditions]], len(rows))[1]


def _with_t_near(
    spec: Specification, posterior: Posterior, working: Floats, wanted: Floats
) -> Floats:
    """The working vector, moved so that each trial's t is about the wanted one."""
    coefficients = spec.coefficients
    indices = indices_of_t(spec, posterior)
    predictors = spec.predictors(spec.rows).only(["t"])
    rows, cells = predictors.distinct_rows(len(spec.rows))
    predictors = predictors.on_rows(rows)
    counts = np.bincount(cells[spec.first_rows])
    targets = np.bincount(cells[spec.first_rows], wanted) / counts
    scalars = [coefficients.scalars[k] for k in indices if k < len(coefficients.scalars)]
    effects = len(indices) - len(scalars)
    scales = np.array([scalar.scale for scalar in scalars] + [1.0] * effects)
    bounds = np.array([scalar.bounds for scalar in scalars] + [(-np.inf, np.inf)] * effects).T

    def moved(values: Floats) -> Floats:
        result = working.copy()
        result[indices] = values
        return result

    def misses(values: Floats) -> Floats:
        t = predictors.values(coefficients.from_working @ moved(values))["t"]
        pulls = _PULL * (values - working[indices]) / scales
        return np.concatenate([np.sqrt(counts) * np.nan_to_num(t / targets - 1), pulls])

    trials = np.arange(len(spec.trials))[spec.trial_of_rows][rows]
    pattern = [
        _dependence(spec, posterior)[trials][:, indices],
        sparse.eye_array(len(indices)),
    ]
    with np.errstate(all="ignore"):
        found = least_squares(
            misses,
            np.clip(working[indices], *bounds),
            bounds=bounds,
            jac_sparsity=sparse.vstack(pattern) if len(indices) > 1 else None,
            max_nfev=_EVALUATIONS,
        )
    return moved(found.x)


def _with_baselines(spec: Specification, working: Floats, values: dict[str, float]) -> Floats:
    """The working vector, with those of the values that the priors allow."""
    result = working.copy()
    for k, start in baselines(spec, values).items():
        scalar = spec.coefficients.scalars[k]
        if scalar.density.lower < start < scalar.density.upper:
            result[k] = to_link(scalar.link, start)
    return result


def late_starts(spec: Specification, posterior: Posterior, first: Floats) -> Iterator[Floats]:
    """Points like `first`, but for t and what goes with it. None if no trial can be a guess.

    From below a cluster of fast guesses, t climbs only to its edge, and the guesses pass for
    decisions. From above, t falls until it meets the fastest true decisions. Nobody knows how large
    the cluster is, so t starts near several quantiles of each subject's times in each condition.
    """
    if spec.fixed.get("lapse") == 0 or not len(indices_of_t(spec, posterior)):
        return
    times = pd.Series(spec.table["rt"].to_numpy()).where(spec.table["response"].to_numpy() != 0)
    working = posterior.working(first)
    grouped = times.groupby(_cells_of_t(spec))
    for share in _SHARES:
        edges = grouped.transform("quantile", share).fillna(times.quantile(share))
        wanted = _UNDER * edges.to_numpy()
        t = float(np.median(wanted))
        shares = _shared_with_delay(spec, 1.0)
        median = float((times - wanted).median())
        if not median > 0:  # as when no trial was answered
            continue
        values = {"st": _WIDTH * t, "lapse": share / 2}
        values |= {name: part * t for name, part in shares.items() if name != "t"}
        values |= spec.process.first_values(median, times.max() - wanted.min())
        start = _with_baselines(spec, working, values)
        start = _with_t_near(spec, posterior, start, shares["t"] * wanted)
        with np.errstate(all="ignore"):
            point = point_of(posterior, start)
        if np.isfinite(posterior(point)[0]):
            yield point
