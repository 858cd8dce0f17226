"""Centring random effects that trade off within a level, as a NIG learner's `a` and `rate` do.

With the others held still, each such effect looks well informed, and would be centred. The data
say little about it alone, so its SD would then have a funnel. These effects are taken in turn: each
is given the earlier ones, which join its `shift`, with the later ones integrated out.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from ..formulas.blocks import Block
from ..formulas.coefficients import Coefficients
from ..support.arrays import Floats, Indices
from .effect_coordinates import Effects
from .linear import as_sparse
from .modes import Function, slope_changes

_STRONG = 0.5  # the correlation in the median level, above which two effects trade off
_LEAST_INFORMATION = 1e-9


def _information(likelihood: Function, mode: Floats, indices: Indices) -> Floats:
    """Minus each level's Hessian, less any upward curvature. `indices` has a row for each level."""
    columns = [change[indices] for change in slope_changes(likelihood, mode, list(indices.T))]
    matrices = np.nan_to_num(np.stack(columns, axis=-1), posinf=0.0, neginf=0.0)
    values, vectors = np.linalg.eigh(0.5 * (matrices + matrices.mT))
    return vectors * np.maximum(values, _LEAST_INFORMATION)[:, None] @ vectors.mT


def _trading(
    likelihood: Function, mode: Floats, blocks: Sequence[Block], sds: Floats, known: Sequence[str]
) -> Iterator[list[Block]]:
    """For each factor, the terms that trade off. The one with most risk of a funnel is first."""
    for factor in dict.fromkeys(block.random_term.factor for block in blocks):
        own = [block for block in blocks if block.random_term.factor == factor]
        named = [block for name in known for block in own if block.parameter == name]
        if len(named) > 1:
            yield named
            continue
        owners = np.repeat(np.arange(len(own)), [block.width for block in own])
        indices = np.hstack([block.effects for block in own])
        matrices = _information(likelihood, mode, indices)
        roots = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
        correlations = np.median(matrices / roots[:, None] / roots[..., None], axis=0)
        strong = (np.abs(correlations) > _STRONG) & (owners[:, None] != owners)
        spread = np.median(roots, axis=0) * np.median(sds[indices], axis=0)
        if chosen := [owners[k] for k in np.argsort(spread) if strong[k].any()]:
            yield [own[k] for k in dict.fromkeys(chosen)]


def _elimination(precisions: Floats) -> Floats:
    """The upper triangles with a unit diagonal whose products with these are lower triangles."""
    upper = np.linalg.cholesky(precisions[:, ::-1, ::-1])[:, ::-1, ::-1]
    return np.diagonal(upper, axis1=1, axis2=2)[..., None] * np.linalg.inv(upper)


def _by_level(matrices: Floats, indices: Indices, size: int) -> sparse.csr_array:
    rows, columns = np.broadcast_arrays(indices[..., None], indices[:, None])
    matrix = sparse.csr_array(
        (matrices.ravel(), (rows.ravel(), columns.ravel())), shape=(size, size)
    )
    matrix.eliminate_zeros()
    return matrix


def _in_turn(
    effects: Effects, likelihood: Function, mode: Floats, terms: list[Block], sds: Floats
) -> Effects:
    indices = np.hstack([block.effects for block in terms])
    shift = effects.shift_matrix()
    size = len(mode)
    hessians = _information(likelihood, mode, indices)
    priors = sds[indices][..., None] ** -2.0 * np.eye(indices.shape[1])
    elimination = _elimination(hessians + priors)
    rows = elimination @ hessians
    information = effects.information.copy()
    score = effects.score.copy()
    others = np.ones(size)
    information[indices] = np.diagonal(rows, axis1=1, axis2=2)
    others[indices] = 0.0
    totals = (mode + shift @ mode)[indices]
    slopes = likelihood(mode)[1][indices]
    score[indices] = (rows @ totals[..., None] + elimination @ slopes[..., None])[..., 0]
    shares = rows / information[indices][..., None]
    fixed_effects = (sparse.diags_array(others) + _by_level(shares, indices, size)) @ shift
    shift = sparse.csr_array(fixed_effects + _by_level(np.tril(shares, -1), indices, size))
    changed = effects._replace(information=information, score=score, shift=as_sparse(shift))
    return changed.beginning_with(indices.T.ravel().tolist())


def _in_possible_order(terms: list[Block], coefficients: Coefficients) -> list[Block]:
    """Terms that share a covariance are sampled together, and in its order."""
    sets = (
        each.blocks for term in terms for each in coefficients.covariances if term in each.blocks
    )
    return [block for own in dict.fromkeys(sets) for block in own if block in terms]


def with_trade_offs(
    effects: Effects,
    likelihood: Function,
    mode: Floats,
    coefficients: Coefficients,
    blocks: Sequence[Block],
    scalars: Floats,
    known: Sequence[str] = (),
) -> Effects:
    """Only `blocks` may change. `scalars` holds a guess at each of their SDs, at its index.

    The parameters that are `known` to trade off are taken in that order.
    """
    sds = scalars[coefficients.sd_indices]
    for terms in _trading(likelihood, mode, blocks, sds, known):
        effects = _in_turn(effects, likelihood, mode, _in_possible_order(terms, coefficients), sds)
    return effects
