"""Maximum a posteriori and maximum likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..formulas.arithmetic import TIME, has_corner_in
from ..formulas.coefficients import Coefficients
from ..formulas.formula import parse_formula
from ..formulas.priors import FLAT, Prior
from ..formulas.split_by import split_column
from ..specification.build import for_one_subject, formulas_for_one_subject, respecify
from ..specification.label_checks import check_people_fitted_alone
from ..specification.specification import Specification
from ..support.arrays import Floats, Mask, Seed, generator
from ..support.errors import ConvergenceWarning, InputError, Notice, listing, notify, warn
from ..support.levels import label, labels_of, levels_of, varies_within
from .corners import past_corners, slope_and_information
from .initialisation import nearby_starts
from .misfits import misfits
from .modes import Function, maximise
from .posterior import Posterior, plain_posterior
from .refinement import SMOOTHER, accuracy_at
from .scalar_coordinates import add_priors_of
from .starts import first_point, late_starts, other_starts

STARTS = 6
_ITERATIONS = 1000
_TOLERANCE = 1e-6
_SAME = 1e-3  # log-densities closer than this count as equal
_STEP = 1e-5
_ENDLESS = 1e3  # times its usual size, a standard error shows a likelihood that only levels off
_GAIN_AT_A_CORNER = 1.0  # which then lies within a standard error of the smoothed peak
_CAUTION = "caution"  # the topic of a family's reason not to believe an optimum
_ROUGH = "rough"  # and that of a grid that is too coarse


@dataclass(frozen=True, repr=False)
class Optimum:
    """What `optimize` returns.

    `estimates` has a row for each coefficient, with its standard error `se` and whether it lies
    `on_bound`. `fits` has a row for each level of `by`. `converged` says whether every level has a
    clear maximum. `log_likelihood` is summed over the levels.

    `aic` and `bic` are sums over the levels, and None unless the likelihood was maximised.
    """

    estimates: pd.DataFrame
    fits: pd.DataFrame
    log_likelihood: float
    converged: bool
    aic: float | None
    bic: float | None

    def __repr__(self) -> str:
        criteria = "" if self.aic is None else f", AIC {self.aic:.1f}, BIC {self.bic:.1f}"
        state = "Converged" if self.converged else "Not converged"
        table = self.estimates.round(3).to_string(index=False)
        return f"{table}\n\n{state}: log-likelihood {self.log_likelihood:.1f}{criteria}."


def _posterior(spec: Specification, prior: bool) -> Posterior:
    posterior = plain_posterior(spec)
    scalars = posterior.parts.scalars
    flat = scalars._replace(shapes=np.full_like(scalars.shapes, FLAT))
    return posterior if prior else posterior.with_parts(scalars=flat)


def _on_bounds(spec: Specification, density: Function, mode: Floats) -> tuple[Floats, np.ndarray]:
    """The mode, with each estimate put on its bound if that is no worse, and which those are."""
    scalars = spec.coefficients.scalars
    best = density(mode)[0]
    marked = np.zeros(len(mode), dtype=bool)
    for k, scalar in enumerate(scalars):
        unit = np.arange(len(mode)) == k
        for bound in filter(math.isfinite, scalar.bounds):
            near = bound + 1e-9 * np.sign(mode[k] - bound)  # an end of the range may not be allowed
            if density(np.where(unit, near, mode))[0] > best - _SAME:
                marked[k] = True
                mode = np.where(unit, near, mode)
        # A limit that depends on other values, such as st = 2·t, shows as a step that is refused.
        step = 10 * _STEP * scalar.scale * unit
        marked[k] |= not all(np.isfinite(density(mode + side * step)[0]) for side in (1, -1))
    return mode, marked


def _cornered(spec: Specification) -> Mask:
    """The coefficients along which the likelihood has corners."""
    coefficients = spec.coefficients
    names = [name for name in spec.process.cornered if name in spec.names]
    names += [name for name, x in spec.expressions.items() if has_corner_in(TIME, x.root)]
    sources = [source for name in names for source in spec.sources_of(name)]
    indices = [k for name in sources for k in coefficients.fixed_effects.get(name, ())]
    return np.isin(np.arange(coefficients.size), indices)


def _covariance(
    density: Function, mode: Floats, steps: Floats, free: Mask, cornered: Mask
) -> Floats | None:
    """The inverse of minus the Hessian among the free coordinates, if this is a maximum."""
    gradient, information = slope_and_information(density, mode, steps, free, cornered)
    if not np.isfinite(information).all():
        return None
    curvatures, axes = np.linalg.eigh(information)
    if (curvatures <= 0).any():
        return None
    covariance = np.zeros((len(mode), len(mode)))
    inverse = (axes / curvatures) @ axes.T
    covariance[np.ix_(free, free)] = inverse
    if (np.sqrt(np.diag(covariance)) > _ENDLESS * steps / _STEP).any():
        return None
    newton_gain = gradient @ inverse @ gradient
    most = _GAIN_AT_A_CORNER if (free & cornered).any() else 10 * _SAME
    return covariance if newton_gain < most else None


def _one(
    spec: Specification, prior: bool, rng: np.random.Generator
) -> tuple[pd.DataFrame, dict[str, float], list[Notice]]:
    """The estimates for one set of trials, their row of `Optimum.fits`, and any doubts."""
    coefficients = spec.coefficients
    posterior = _posterior(spec, prior)
    first = first_point(spec, posterior)
    each = list(np.arange(coefficients.size)[:, None])
    starts = [
        first,
        *(first + 0.3 * rng.standard_normal(coefficients.size) for _ in range(STARTS - 1)),
    ]
    starts += [*other_starts(spec, posterior, first), *late_starts(spec, posterior, first)]
    peaks = [
        maximise(posterior, x, each, _ITERATIONS, _TOLERANCE)
        for x in starts
        if np.isfinite(posterior(x)[0])
    ]
    if spec.fixed.get("lapse") != 0:
        leading = [peaks[0][1], max(peaks, key=lambda peak: peak[0])[1]]
        nearby = [x for peak in leading for x in nearby_starts(spec, posterior, peak)]
        peaks += [maximise(posterior, x, each, _ITERATIONS, _TOLERANCE) for x in nearby]

    def density(working: Floats) -> tuple[float, Floats]:
        value, gradient = posterior.likelihood(working)
        return value + add_priors_of(posterior.parts.scalars, working, gradient), gradient

    _, highest = max(peaks, key=lambda peak: peak[0])
    mode, marked = _on_bounds(spec, density, posterior.working(highest))
    accuracy = accuracy_at(spec, mode)
    if accuracy.finer is not None:
        return _one(accuracy.finer, prior, rng)
    steps = _STEP * np.array([scalar.scale for scalar in coefficients.scalars])
    cornered = _cornered(spec)
    if cornered.any():
        mode = past_corners(density, mode, steps, ~marked, cornered)
    covariance = _covariance(density, mode, steps, ~marked, cornered)
    se = np.full(coefficients.size, np.nan)
    if covariance is not None:
        se[~marked] = np.sqrt(
            np.diag(coefficients.from_working @ covariance @ coefficients.from_working.T)
        )[~marked]
    estimates = np.where(marked, coefficients.reported(mode).round(8), coefficients.reported(mode))
    table = pd.DataFrame(
        {"parameter": coefficients.labels, "estimate": estimates, "se": se, "on_bound": marked}
    )
    doubts = [Notice(accuracy.finding, SMOOTHER, _ROUGH)] if accuracy.finding else []
    if caution := spec.advice(estimates).caution:
        doubts.append(Notice(caution, topic=_CAUTION))
    doubts += misfits(spec, mode)
    value = posterior.likelihood(mode)[0]
    trials = len(spec.trials)
    fit = {"trials": trials, "log_likelihood": value, "converged": covariance is not None}
    criteria = {
        "aic": 2 * coefficients.size - 2 * value,
        "bic": math.log(trials) * coefficients.size - 2 * value,
    }
    return table, fit if prior else fit | criteria, doubts


def _once_each(column: str, levels: list[Any], doubts: Sequence[list[Notice]]) -> list[Notice]:
    """The first level's doubt on each topic, with the other levels that have it."""
    first_doubts: dict[str, Notice] = {}
    affected: dict[str, list[str]] = {}
    for level, own in zip(levels, doubts, strict=True):
        for doubt in own:
            first_doubts.setdefault(doubt.topic, doubt)
            affected.setdefault(doubt.topic, []).append(label(level))
    found = []
    for topic, doubt in first_doubts.items():
        first, *others = affected[topic]
        likewise = f" The same holds for {listing(others)}." if others else ""
        found.append(Notice(f"For {column} {first}: {doubt}{likewise}", topic=topic))
    return found


def _for_level(spec: Specification, column: str, level: object) -> Specification:
    trials = spec.trials.take(labels_of(spec.table[column]) == label(level))
    try:
        if column == spec.subject:
            return for_one_subject(spec, trials)
        return respecify(spec, trials)
    except InputError as error:
        raise InputError(f"For {column} = {label(level)}: {error}") from None


def _refuse_random_effects(spec: Specification, column: str | None) -> None:
    if spec.subject and column != spec.subject:
        raise InputError(
            "optimize cannot pool subjects. Fit each alone with "
            f"by='{spec.subject}' (--by), or use fit()."
        )
    texts = formulas_for_one_subject(spec).items()
    terms = [term for pair in texts for term in parse_formula(*pair, spec.rows).random_terms]
    if factors := sorted({name for term in terms for name in term.factor}):
        raise InputError(
            "optimize cannot take random effects, and the formulas have them for "
            f"{listing(factors)}. Leave them out, and fit each level alone with "
            f"by='{factors[0]}' (--by)."
        )


def _unbounded_priors(spec: Specification) -> dict[str, Prior]:
    """For the defined parameters, which have no defaults. These only set their start and scale."""
    c = spec.coefficients
    own = {
        c.labels[k]: c.scalars[k] for name in spec.defined for k in c.fixed_effects.get(name, ())
    }
    return {
        name: replace(
            x.prior, family="Normal", arguments=(x.density.quantile(0.5), x.density.width)
        )
        for name, x in own.items()
    }


def optimize(spec: Specification, prior: bool, by: str | None, random_seed: Seed) -> Optimum:
    column = None
    if by is not None:
        values = split_column(spec.table, by, spec.trials.outcome_columns)
        column = str(values.name)
        spec = spec.on_trials(spec.trials.with_table(spec.table.assign(**{column: values})))
    runs = spec.sequences
    if column and runs is not None and varies_within(spec.table, column, runs):
        raise InputError(
            f"{column} changes within a block, so its levels cannot be fitted apart. Put it "
            "in a formula, or name it as block= if learning begins afresh with it."
        )
    _refuse_random_effects(spec, column)
    if spec.samples_trial_effects:
        raise InputError("optimize needs trial_effects='marginal', which is the default.")
    if spec.outdated:
        notify(spec.outdated_notice)
    rng = generator(random_seed)
    if not prior:  # a prior's bounds would still confine the likelihood
        c = spec.coefficients
        free = Coefficients(list(c.regressions.values()), _unbounded_priors(spec), c.bare_names)
        spec = replace(spec, coefficients=free)
    if column is None:
        estimates, row, doubts = _one(spec, prior, rng)
        fits = pd.DataFrame([row])
        failed = ""
    else:
        if gaps := spec.table[column].isna().sum():
            raise InputError(f"{gaps:,} trials have no {column}. Fill them in, or leave them out.")
        if column != spec.subject:  # whom the model has checked
            check_people_fitted_alone(spec.table, column)
        levels = levels_of(spec.table[column])
        models = [_for_level(spec, column, level) for level in levels]
        tables, rows, each = zip(*(_one(part, prior, rng) for part in models), strict=True)
        estimates = (
            pd.concat(tables, keys=levels, names=[column]).reset_index(0).reset_index(drop=True)
        )
        fits = pd.DataFrame(rows, index=pd.Index(levels, name=column)).reset_index()
        failed = f" for {column} {listing(fits[column][~fits['converged']])}"
        doubts = _once_each(column, levels, each)
    for doubt in doubts:
        warn(doubt)
    if not (converged := bool(fits["converged"].all())):
        warn(
            ConvergenceWarning(
                f"No clear maximum was found{failed}, so there are no standard errors. The data "
                "may not identify every parameter: fix one, or use the priors."
            )
        )
    aic, bic = (None if prior else float(fits[name].sum()) for name in ("aic", "bic"))
    return Optimum(estimates, fits, float(fits["log_likelihood"].sum()), converged, aic, bic)
