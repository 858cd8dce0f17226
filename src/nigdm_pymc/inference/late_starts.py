"""Starts at which t lies above a cluster of fast guesses.

From below such a cluster, t climbs only to its edge, and the guesses pass for decisions. From
above, t falls until it meets the fastest true decisions. Nobody knows how large the cluster is,
so t starts near several quantiles of the times, of each subject in each condition.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import least_squares

from ..formulas.links import to_link
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from ..support.levels import distinct_rows
from .posterior import Posterior
from .starts import baselines, point_of

_SHARES = (0.15, 0.35)  # of the responses, which begin as guesses
_UNDER = 0.85  # t as a share of that quantile, which is itself t plus a decision time
_WIDTH = 0.2  # st as a share of t, so that its window does not reach back into the cluster
_PULL = 0.5  # towards the earlier coefficients, about as strong as one trial in four
_EVALUATIONS = 10


def indices_of_t(spec: Specification, posterior: Posterior) -> Indices:
    """The coefficients and random effects from which t is computed."""
    return np.unique(_dependence(spec, posterior).nonzero()[1])


def _dependence(spec: Specification, posterior: Posterior) -> sparse.csr_array:
    """A row for each trial, which is not 0 at the places that move its t."""
    likelihood = posterior.likelihood
    names = [name for name in spec.sources_of("t") if name in spec.coefficients.regressions]
    parts = (abs(likelihood.matrix[likelihood.trial_indices(name)]) for name in names)
    return sum(parts, sparse.csr_array((len(spec.trials), likelihood.size)))


def _groups(spec: Specification) -> Indices:
    """Each trial's subject and condition, as far as t tells them apart."""
    names = spec.sources_of("t")
    factors = [
        block.random_term.factor for block in spec.coefficients.blocks if block.parameter in names
    ]
    # Crossed with items, a subject would have too few trials for a quantile.
    people = (spec.subject,) if (spec.subject,) in factors else next(iter(factors), ())
    conditions = [
        x for name in names for x, is_factor in spec.columns_of(name).items() if is_factor
    ]
    rows = spec.rows.iloc[spec.first_rows]
    return distinct_rows([rows[name] for name in [*people, *conditions]], len(rows))[1]


def _with_t_near(
    spec: Specification, posterior: Posterior, working: Floats, wanted: Floats
) -> Floats:
    """The working vector, moved so that each trial's t is about the wanted one."""
    c = spec.coefficients
    indices = indices_of_t(spec, posterior)
    predictors = spec.predictors(spec.rows).only(["t"])
    rows, cells = predictors.distinct_rows(len(spec.rows))
    predictors = predictors.on_rows(rows)
    counts = np.bincount(cells[spec.first_rows])
    targets = np.bincount(cells[spec.first_rows], wanted) / counts
    scalars = [c.scalars[k] for k in indices if k < len(c.scalars)]
    effects = len(indices) - len(scalars)
    scales = np.array([scalar.scale for scalar in scalars] + [1.0] * effects)
    bounds = np.array([scalar.bounds for scalar in scalars] + [(-np.inf, np.inf)] * effects).T

    def moved(values: Floats) -> Floats:
        result = working.copy()
        result[indices] = values
        return result

    def misses(values: Floats) -> Floats:
        t = predictors.values(c.from_working @ moved(values))["t"]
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
    """Points like `first`, but for t and what goes with it. None if no trial can be a guess."""
    if spec.fixed.get("lapse") == 0 or not len(indices_of_t(spec, posterior)):
        return
    times = pd.Series(spec.table["rt"].to_numpy()).where(spec.table["response"].to_numpy() != 0)
    working = posterior.working(first)
    grouped = times.groupby(_groups(spec))
    for share in _SHARES:
        edges = grouped.transform("quantile", share).fillna(times.quantile(share))
        wanted = _UNDER * edges.to_numpy()
        t = float(np.median(wanted))
        median = float((times - wanted).median())
        if not median > 0:  # as when no trial was answered
            continue
        values = {"st": _WIDTH * t, "lapse": share / 2}
        values |= spec.process.first_values(median, times.max() - wanted.min())
        start = _with_t_near(spec, posterior, _with_baselines(spec, working, values), wanted)
        with np.errstate(all="ignore"):
            point = point_of(posterior, start)
        if np.isfinite(posterior(point)[0]):
            yield point
