"""A parameter as a trait: each subject's value, in terms of all that the fit knows of them.

A subject's estimate borrows from their other effects and from their group. A score that goes with
one of those would seem to go with the parameter, so all of them are kept apart here.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..formulas.blocks import Block
from ..specification.specification import Specification
from ..support import limits
from ..support.arrays import Floats
from ..support.columns import find_column
from ..support.errors import InputError, listing
from ..support.limits import require_within
from .grid import Points, axes_of, points_of
from .subjects import People

_MOST_DRAWS = 2000
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Trait:
    """A subject's value is `weights` times their components, apart from what all share.

    The components are what is known of them, such as their group, and then their random effects.
    """

    means: Floats  # of each subject's components
    errors: Floats  # the posterior covariance of each subject's
    weights: Floats  # by draw
    covariances: Floats  # in the population, by draw


def _conditions(
    spec: Specification, people: People, between: Any, at: Points
) -> tuple[dict[str, Any], str | None]:
    """The axes of the grid besides the subjects, and the last of them if it is a difference."""
    points = points_of(spec, at)
    column = None
    if between is not None:
        if not (isinstance(between, tuple | list) and len(between) == 3):
            raise InputError(f"between must be (column, first, second), not {between!r}.")
        column = find_column(spec.columns, between[0], "between")
        points.pop(column, None)  # so that it becomes the last axis
        if column in people.who:
            raise InputError(
                f"Each subject has only one {column}, and between= needs a column that varies "
                "within subjects. To correlate within one group, give only its rows of scores."
            )
        points[column] = list(between[1:])
    axes = axes_of(spec, [], points)
    people.require_shared(axes)
    if column and len({*axes[column]}) != 2:
        raise InputError(f"between needs two different values of {column}.")
    return axes, column


def _coefficients(
    spec: Specification, people: People, name: str, between: Any, at: Points
) -> sparse.csr_array:
    """A row for each subject, whose product with a vector is their value on the link's scale."""
    axes, difference = _conditions(spec, people, between, at)
    if unused := [column for column in axes if column not in spec.columns_of(name)]:
        raise InputError(f"In this model {name} does not depend on {unused[0]}. Leave that out.")
    grid = people.grid(axes)
    exists = grid.exists.reshape(
        people.cells, -1, 2 if difference else 1, len(grid.table) // np.prod(grid.shape)
    )
    counts = exists.sum(axis=(1, 3), keepdims=True)
    if not counts[people.indices].all():
        subject = people.who.iloc[int(np.argmin(counts[people.indices].min(axis=(1, 2, 3)))), 0]
        raise InputError(f"The fit says nothing of subject {subject!s} in those conditions.")
    signs = np.array([1.0, -1.0])[: exists.shape[2], None]
    shares = (exists * signs / np.maximum(counts, 1))[exists]
    owners = np.nonzero(exists)[0]
    averaging = sparse.csr_array(
        (shares, (owners, np.arange(len(owners)))), (people.cells, len(owners))
    )
    predictor = spec.predictors(grid.table[grid.exists], grid.factors).estimated[name]
    return sparse.csr_array(averaging[people.indices] @ predictor.matrix[predictor.cells])


def _own_effects(
    spec: Specification, people: People, name: str, vectors: Floats
) -> tuple[Any, Floats]:
    """The indices of each subject's effects that bear on the parameter, and their covariance."""
    every = [x for x in spec.coefficients.covariances if people.are_levels_of(x.random_term.factor)]
    own = [x for x in every if any(block.parameter == name for block in x.blocks)]
    blocks: list[Block] = [*dict.fromkeys(block for x in own for block in x.blocks)]
    indices = [block.effects[block.random_term.codes(people.who)[0]] for block in blocks]
    starts = dict(zip(blocks, np.cumsum([0, *(block.width for block in blocks)]), strict=False))
    size = sum(block.width for block in blocks)
    covariances = np.zeros((len(vectors), size, size))
    for each in own:  # the groups of by= count by their sizes
        first = starts[each.blocks[0]]
        columns = slice(first, first + len(each.sds))
        share = len(each.effects) / len(each.random_term.levels)
        factor = each.cholesky(vectors)
        covariances[:, columns, columns] += share * factor @ factor.mT
    return np.hstack([np.empty((len(people.who), 0), np.intp), *indices]), covariances


def _require_estimated(spec: Specification, name: str) -> None:
    spec.require_parameter(name)
    if name in spec.expressions:
        own = listing(spec.expressions[name].estimated)
        raise InputError(f"{name} is computed from {own} on each trial. Correlate one of those.")
    if name in spec.fixed:
        raise InputError(f"{name} is fixed at {spec.fixed[name]:g}, so it correlates with nothing.")


def trait_of(
    spec: Specification, vectors: Floats, people: People, name: str, between: Any, at: Points
) -> Trait:
    _require_estimated(spec, name)
    flat = vectors.reshape(-1, vectors.shape[-1])
    flat = flat[:: math.ceil(len(flat) / _MOST_DRAWS)]
    matrix = _coefficients(spec, people, name, between, at)
    count = len(people.who)
    indices, of_effects = _own_effects(spec, people, name, flat)
    owners = np.repeat(np.arange(count), indices.shape[1])
    weights = np.empty(0)
    if indices.size:
        weights = matrix[owners, indices.ravel()].reshape(indices.shape).mean(axis=0)
    if not (np.abs(weights) > _ROUNDING).any():
        subject = ":".join(people.columns)
        what = f"effect of {between[0]} on {name}" if between else name
        term = between[0] if between else "1"
        raise InputError(
            f"In this model the {what} has no random effect of {subject}, so there is nothing to "
            f"correlate. Put ({term}|{subject}) in the formula of {name}, and fit again."
        )
    others = np.setdiff1d(matrix.indices, indices)
    design = matrix[:, others].toarray()
    left, sizes, right = np.linalg.svd(design - design.mean(axis=0), full_matrices=False)
    kept = sizes > _ROUNDING * np.abs(design).max(initial=0) * count
    known = left[:, kept] * np.sqrt(count)  # with means of 0 and a covariance of 1
    size = known.shape[1] + len(weights)
    require_within(
        limits.TRAIT_COMPONENTS,
        size,
        f"Each subject's {name} rests on",
        f"Put the score in the formula of {name} instead.",
    )
    of_known = flat[:, others] @ (right[kept].T * sizes[kept]) / np.sqrt(count)
    # The effects move together against the fixed effects, which is no error of one subject.
    basis = np.column_stack([np.ones(count), known]) / np.sqrt(count)
    effects = flat[:, indices]
    effects -= basis @ (basis.T @ effects)
    deviations = np.moveaxis(effects - effects.mean(axis=0), 0, -1)
    before = [(0, 0), (known.shape[1], 0), (known.shape[1], 0)]
    covariances = np.pad(of_effects, before) + np.diag(np.arange(size) < known.shape[1])
    return Trait(
        np.hstack([known, effects.mean(axis=0)]),
        np.pad(deviations @ deviations.mT / len(flat), before),
        np.hstack([of_known, np.tile(weights, (len(flat), 1))]),
        covariances,
    )
