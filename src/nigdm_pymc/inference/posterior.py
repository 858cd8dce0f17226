"""A specification's log-posterior, bound to its trials and priors."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..compiled.objective import Expander, Objective
from ..formulas.coefficients import Coefficients
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from ..support.errors import InputError
from ..support.levels import distinct_rows
from .effect_coordinates import pack_effects
from .log_likelihood import Likelihood
from .log_posterior import Parts, expand, log_posterior
from .scalar_coordinates import missing_constant, pack_scalars
from .t_bounds import FAR, TimeBounds

_SOFTNESS = 0.01  # of the bounds on t, until the data have said better
INFORMATION = 400.0  # likewise: an effect known to within 0.05


class Posterior(Objective):
    def __init__(self, parts: Parts, likelihood: Likelihood) -> None:
        super().__init__(log_posterior, parts, likelihood.size, likelihood)
        self.parts, self.likelihood, self.expander = parts, likelihood, Expander(expand, self)

    def working(self, theta: Floats) -> Floats:
        """The working vector that a point stands for."""
        return self.expander(theta)


def log_constant(coefficients: Coefficients, posterior: Posterior) -> float:
    """Added to the compiled density, it makes the likelihood times the normalised priors.

    That holds where the folded coordinates are positive, and before limits such as st ≤ 2·t
    take their part of the priors away.
    """
    effects = coefficients.size - len(coefficients.scalars)
    of_effects = -0.5 * effects * float(np.log(2 * np.pi))
    return missing_constant(coefficients.scalars, posterior.parts.scalars) + of_effects


def bounded_indices(coefficients: Coefficients) -> Indices:
    """The places that raise t: each subject's intercept, or else the baseline."""
    for block in coefficients.blocks:
        if block.parameter == "t" and (baseline := block.random_term.design.baseline):
            return block.effects[:, baseline].ravel()
    if "t" not in coefficients.regressions:
        return np.empty(0, dtype=np.intp)
    return coefficients.fixed_effects["t"][coefficients.regressions["t"].fixed_effects.baseline]


def limiting_times(spec: Specification) -> Floats:
    """Each trial's time, or NaN if that sets no upper bound, since the trial can be a guess."""
    rt = spec.table["rt"].to_numpy()
    fixed = spec.fixed
    latest_guess = 0.0 if fixed.get("lapse") == 0 else spec.lapse_max
    latest_guess = np.inf if "fast_guess" in spec.task.contaminants else latest_guess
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


def _bounds(spec: Specification, likelihood: Likelihood) -> TimeBounds:
    coefficients = spec.coefficients
    rt = limiting_times(spec)
    indices = bounded_indices(coefficients)
    t, st = map(likelihood.trial_indices, ("t", "st"))
    no_st = "st" not in coefficients.regressions and not spec.fixed.get("st")
    # A bound cannot follow an expression. Past it the likelihood is 0, which is slower but right.
    if not len(indices) or "st" in spec.expressions or (no_st and np.isnan(rt).all()):
        none = np.empty(0, dtype=np.intp)
        return TimeBounds(none, np.empty(0), np.empty(0), none, none, none, np.empty(0))
    first, cells = distinct_rows([t, st], len(rt))
    fastest = np.full(len(first), FAR)
    np.fmin.at(fastest, cells, rt)
    owners = likelihood.matrix[t[first]][:, indices].tocsc()  # one 1 in each row
    scalars = coefficients.scalars
    order = owners.indices
    ends = [scalars[k].bounds if k < len(scalars) else (-FAR, FAR) for k in indices]
    lower, upper = np.clip(ends, -FAR, FAR).T
    return TimeBounds(
        indices, lower, upper, owners.indptr, t[first][order], st[first][order], fastest[order]
    )


def _shifts(coefficients: Coefficients, likelihood: Likelihood) -> sparse.csr_array:
    """Regress each parameter's fixed effects on the effects of its first factor."""
    matrix = likelihood.matrix
    size = coefficients.size
    rows = [np.empty(0, int)]
    columns = [np.empty(0, int)]
    weights = [np.empty(0)]
    for name, fixed_effects in coefficients.fixed_effects.items():
        blocks = [block for block in coefficients.blocks if block.parameter == name]
        if not blocks or not len(fixed_effects):
            continue
        first = [
            b.effects.ravel()
            for b in blocks
            if b.random_term.factor == blocks[0].random_term.factor
        ]
        effects = np.concatenate(first)
        Z = matrix[:, effects]
        X = matrix[:, fixed_effects]
        weighted = Z.T @ sparse.diags_array(
            np.bincount(likelihood.indices[name], minlength=Z.shape[0]), dtype=float
        )
        gram = weighted @ Z + 1e-6 * sparse.eye_array(len(effects))
        shift = splu(gram.tocsc()).solve((weighted @ X).toarray())
        row, column = np.nonzero(np.abs(shift) > 1e-3 * np.abs(shift).max(axis=0))
        rows = [*rows, effects[row]]
        columns = [*columns, fixed_effects[column]]
        weights.append(shift[row, column])
    indices = (np.concatenate(rows), np.concatenate(columns))
    return sparse.csr_array((np.concatenate(weights), indices), shape=(size, size))


def plain_posterior(spec: Specification) -> Posterior:
    """The density in the parameters' own units, with centred effects."""
    coefficients = spec.coefficients
    likelihood = Likelihood(spec)
    bounds = _bounds(spec, likelihood)
    information = np.full(coefficients.size, INFORMATION)
    effects = pack_effects(coefficients.covariances, information, _shifts(coefficients, likelihood))
    scalars = pack_scalars(coefficients.scalars, bounds.indices)
    widths = np.full(len(coefficients.scalars), _SOFTNESS)
    return Posterior(Parts(scalars, effects, bounds, widths, 0, likelihood.linear), likelihood)
