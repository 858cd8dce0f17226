"""A specification's log-posterior, bound to its trials and priors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..compiled.objective import Expander, Objective
from ..compiled.threads import Sum
from ..formulas.coefficients import Coefficients
from ..formulas.links import LINKS, to_link, to_own
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices, batches
from ..support.errors import InputError
from ..support.levels import distinct_rows
from .effect_coordinates import pack_effects
from .levels import NO_LEVELS, Levels, independent_levels
from .log_likelihood import Cells, Likelihood
from .log_posterior import Parts, expand, log_posterior
from .ridge_coordinates import NO_RIDGES, straighten
from .scalar_coordinates import coordinates, missing_constant, pack_scalars
from .shards import sharded_likelihood
from .t_bounds import FAR, TimeBounds

_SOFTNESS = 0.01  # of the bounds on t, until the data have said better
INFORMATION = 400.0  # likewise: an effect known to within 0.05


class Posterior(Objective):
    """The log-posterior and its gradient, at a point in the coordinates that `parts` define."""

    def __init__(self, parts: Parts, likelihood: Sum, cells: Cells, levels: Levels) -> None:
        self.parts = parts._replace(likelihood=likelihood.addresses)
        self.likelihood = likelihood
        self.cells = cells
        self.levels = levels
        super().__init__(
            log_posterior, self.parts, likelihood.size, likelihood, extras=parts.extras
        )
        self.expander = Expander(expand, self)

    def working(self, theta: Floats) -> Floats:
        """The working vector that a point stands for."""
        return self.expander(theta)

    def with_parts(self, **changes: Any) -> "Posterior":
        """With the same likelihood."""
        return Posterior(self.parts._replace(**changes), self.likelihood, self.cells, self.levels)

    def by_level(self) -> "Posterior":
        """The same, with each level's log-density as its extras."""
        return self.with_parts(extras=self.levels.count)

    def copy(self) -> "Posterior":
        """The same, whose likelihood can have threads of its own."""
        return Posterior(self.parts, Sum(self.likelihood.terms), self.cells, self.levels)


def of_some_levels(spec: Specification, posterior: Posterior, chosen: Indices) -> Posterior:
    """It gives the log-densities of those levels alone, in a time that their trials set."""
    levels = posterior.levels
    others = np.delete(levels.effects, chosen, axis=0)
    trials = np.flatnonzero(np.isin(levels.of_trials, chosen))
    ridges = posterior.parts.ridges
    parts = posterior.parts._replace(
        effects=posterior.parts.effects.without(others),
        ridges=ridges._replace(levels=np.intersect1d(ridges.levels, chosen)),
        bounds=posterior.parts.bounds.without(others),
        extras=levels.count,
    )
    return Posterior(parts, Sum([Likelihood(spec, trials, levels=levels)]), posterior.cells, levels)


def log_constant(coefficients: Coefficients, posterior: Posterior) -> float:
    """Added to the compiled density, it makes the likelihood times the normalised priors.

    That holds where the reflected coordinates are positive, and before limits such as st ≤ 2·t
    take their part of the priors away.
    """
    effects = coefficients.size - len(coefficients.scalars)
    of_effects = -0.5 * effects * float(np.log(2 * np.pi))
    return missing_constant(coefficients.scalars, posterior.parts.scalars) + of_effects


def bounded_indices(coefficients: Coefficients) -> Indices:
    """The indices of what raises t: each subject's intercept, or else the baseline."""
    for block in coefficients.blocks:
        baseline = block.random_term.design.baseline
        if block.parameter == "t" and baseline:
            return block.effects[:, baseline].ravel()
    if "t" not in coefficients.regressions:
        return np.empty(0, dtype=np.intp)
    return coefficients.fixed_effects["t"][coefficients.regressions["t"].fixed_effects.baseline]


def limiting_times(spec: Specification) -> Floats:
    """Each trial's time, or NaN if that sets no upper bound, since the trial can be a guess."""
    rt = spec.table["rt"].to_numpy()
    fixed = spec.fixed
    if "fast_guess" in spec.task.contaminants:
        latest_guess = np.inf
    elif fixed.get("lapse") == 0:
        latest_guess = 0.0
    else:
        latest_guess = spec.lapse_max
    limiting = np.where(rt > latest_guess, rt, np.nan)
    if "st" in fixed or "st" not in spec.names:
        require_t_below(limiting, fixed)
    return limiting


def require_t_below(limiting: Floats, fixed: Mapping[str, float]) -> None:
    if "t" in fixed and (limiting <= fixed["t"] - fixed.get("st", 0) / 2).any():
        raise InputError(
            f"t is fixed at {fixed['t']:g} s, but a response took only {np.nanmin(limiting):g} s. "
            "Fix t lower, or estimate t or lapse."
        )


def _bounds(spec: Specification, cells: Cells) -> TimeBounds:
    coefficients = spec.coefficients
    rt = limiting_times(spec)
    indices = bounded_indices(coefficients)
    t = cells.of_trials("t")
    st = cells.of_trials("st")
    no_st = "st" not in coefficients.regressions and not spec.fixed.get("st")
    # A bound cannot follow an expression. Past it the likelihood is 0, which is slower but right.
    if not len(indices) or "st" in spec.expressions or (no_st and np.isnan(rt).all()):
        none = np.empty(0, dtype=np.intp)
        return TimeBounds(none, np.empty(0), np.empty(0), none, none, none, np.empty(0))
    first, pairs = distinct_rows([t, st], len(rt))
    fastest = np.full(len(first), FAR)
    np.fmin.at(fastest, pairs, rt)
    owners = cells.matrix[t[first]][:, indices].tocsc()  # one 1 in each row
    scalars = coefficients.scalars
    order = owners.indices
    ends = [scalars[k].bounds if k < len(scalars) else (-FAR, FAR) for k in indices]
    lower, upper = np.clip(ends, -FAR, FAR).T
    return TimeBounds(
        indices, lower, upper, owners.indptr, t[first][order], st[first][order], fastest[order]
    )


def _shifts(coefficients: Coefficients, cells: Cells) -> sparse.csr_array:
    """Regress each parameter's fixed effects on the effects of its first factor."""
    matrix = cells.matrix
    size = coefficients.size
    rows = [np.empty(0, int)]
    columns = [np.empty(0, int)]
    weights = [np.empty(0)]
    for name, fixed_effects in coefficients.fixed_effects.items():
        blocks = [block for block in coefficients.blocks if block.parameter == name]
        if not blocks or not len(fixed_effects):
            continue
        first_factor = blocks[0].random_term.factor
        of_factor = [block for block in blocks if block.random_term.factor == first_factor]
        effects = np.concatenate([block.effects.ravel() for block in of_factor])
        Z = matrix[:, effects]
        X = matrix[:, fixed_effects]
        rows_in_cells = np.bincount(cells.layout.indices[name], minlength=Z.shape[0])
        weighted = Z.T @ sparse.diags_array(rows_in_cells, dtype=float)
        gram = weighted @ Z + 1e-6 * sparse.eye_array(len(effects))
        shift = splu(gram.tocsc()).solve((weighted @ X).toarray())
        row, column = np.nonzero(np.abs(shift) > 1e-3 * np.abs(shift).max(axis=0))
        rows.append(effects[row])
        columns.append(fixed_effects[column])
        weights.append(shift[row, column])
    indices = (np.concatenate(rows), np.concatenate(columns))
    return sparse.csr_array((np.concatenate(weights), indices), shape=(size, size))


def _bounds_join_levels(bounds: TimeBounds, cells: Cells, levels: Levels) -> bool:
    """Whether one subject's effects can move a bound that others share, as they do if only st has
    random effects.
    """
    if not len(bounds.indices) or np.isin(bounds.indices, levels.effects).all():
        return False
    limiting = np.r_[bounds.t, bounds.st]
    estimated = limiting[(limiting >= 0) & (limiting < cells.matrix.shape[0])]
    return bool(np.isin(cells.matrix[estimated].indices, levels.effects).any())


def plain_posterior(spec: Specification) -> Posterior:
    """The density in the parameters' own units, with centred effects."""
    coefficients = spec.coefficients
    cells = Cells(spec)
    bounds = _bounds(spec, cells)
    levels = independent_levels(spec)
    if _bounds_join_levels(bounds, cells, levels):
        levels = NO_LEVELS
    likelihood = sharded_likelihood(spec, levels)
    information = np.full(coefficients.size, INFORMATION)
    parts = Parts(
        scalars=pack_scalars(coefficients.scalars, bounds.indices),
        effects=pack_effects(coefficients.covariances, information, _shifts(coefficients, cells)),
        ridges=NO_RIDGES,
        bounds=bounds,
        softness=np.full(len(coefficients.scalars), _SOFTNESS),
        jacobian=0,
        linear=cells.linear,
        likelihood=likelihood.addresses,
        levels=levels.count,
        owners=levels.owners(coefficients.size),
        extras=0,
    )
    return Posterior(parts, likelihood, cells, levels)


def points_of(coefficients: Coefficients, posterior: Posterior, working: Floats) -> Floats:
    """The inverse of `Posterior.working`, for each row.

    Reflected coordinates are positive, and impossible ones NaN.
    """
    width = max(posterior.size, len(posterior.parts.bounds.t))
    with np.errstate(all="ignore"):
        return np.concatenate(
            [_points(coefficients, posterior, batch) for batch in batches(working, width)]
        )


def sampler_points(coefficients: Coefficients, posterior: Posterior, vectors: Floats) -> Floats:
    """Reported vectors in the posterior's coordinates, with the chains end to end."""
    working = coefficients.working(vectors).reshape(-1, coefficients.size)
    points = points_of(coefficients, posterior, working)
    if not np.isfinite(points).all():
        raise InputError(
            "Some of this fit's draws are impossible under its model, so idata may have been "
            "edited. Fit the model again."
        )
    return points


def _points(coefficients: Coefficients, posterior: Posterior, y: Floats) -> Floats:
    """The symbols are those of effect_coordinates.py and t_bounds.py."""
    parts = posterior.parts
    count = len(coefficients.scalars)
    effects = parts.effects
    indices = parts.bounds.indices
    factors = [own.working_cholesky(y) for own in coefficients.covariances]
    tau = np.ones(y.shape)
    for own, factor in zip(coefficients.covariances, factors, strict=True):
        tau[:, own.effects] = np.diagonal(factor, axis1=1, axis2=2)[:, None]
    D = effects.prior_weight + tau**2 * effects.information
    spread = tau / np.sqrt(D)
    spread[:, :count] = parts.softness

    x = y.copy()
    w = spread[:, indices]
    below, above = _room(posterior, y)
    x[:, indices] += w * (np.log(-np.expm1(below / w)) - np.log(-np.expm1(above / w)))
    if len(parts.ridges.levels):
        straighten(parts.ridges, x)

    z = np.zeros(y.shape)
    for own, factor in zip(coefficients.covariances, factors, strict=True):
        z[:, own.effects] = np.linalg.solve(factor, x[:, own.effects].mT).mT
    residual = effects.score - effects.information * (
        x - tau * z + (effects.shift_matrix() @ x.T).T
    )
    theta = (z - tau * residual / D) * np.sqrt(D)
    theta[:, :count] = coordinates(parts.scalars, x[:, :count])
    return theta


def _room(posterior: Posterior, y: Floats) -> tuple[Floats, Floats]:
    """The distances lo − y and y − hi of each bounded coefficient."""
    bounds = posterior.parts.bounds
    cells = posterior.cells
    below = bounds.lower - y[:, bounds.indices]
    above = y[:, bounds.indices] - bounds.upper
    if not len(bounds.indices):
        return below, above
    links = cells.linear.links
    constants = cells.linear.constants
    st: Any
    if bounds.st[0] < 0:  # the family has no st
        st = 0.0
    elif bounds.st[0] < len(links):
        st = to_own(LINKS[links[bounds.st[0]]], (cells.matrix[bounds.st] @ y.T).T)
    else:
        st = constants[bounds.st[0] - len(links)]
    t = (cells.matrix[bounds.t] @ y.T).T
    link = LINKS[links[bounds.t[0]]]
    filled = np.flatnonzero(np.diff(bounds.starts))
    for distance, limit, sign in ((below, st / 2, 1), (above, st / 2 + bounds.fastest, -1)):
        each = np.where((limit > 0) & (limit < FAR), sign * (to_link(link, limit) - t), -np.inf)
        nearest = np.maximum.reduceat(each, bounds.starts[filled], axis=1)
        distance[:, filled] = np.maximum(distance[:, filled], nearest)
    return below, above
