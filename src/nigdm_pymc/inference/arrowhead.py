"""The posterior's curvature where it is an arrowhead: a block for each level, and shared rows.

Levels do not interact, so one difference of gradients gives a column of all their blocks at once.
With one more for each shared coordinate, the cost does not grow with the number of levels.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..support.arrays import Floats, Indices
from .modes import Function, slope_changes

_STEP = 0.1  # in conditional SDs, so that the tables' small errors do not count
_LEAST_CURVATURE = 0.02  # a coordinate's own is about 1
_SHARE_OF_SQUARES = 0.5
# How far from 1 that may be, in log units: in the median level, and in any
_USUAL = 0.4
_ODD = 2.3


class Curvature(NamedTuple):
    """Minus the Hessian, in the rows of the levels."""

    own: Floats  # by level, effect and effect
    shared: Floats  # by level, effect and shared coordinate


class Conditional(NamedTuple):
    """Each level's effects, taken as normal given the shared coordinates."""

    slopes: Floats  # of their mean, by shared coordinate, level and effect
    roots: Floats  # of their covariance, by level, effect and effect


def curvature_at(
    density: Function, point: Floats, effects: Indices, shared: Indices, scales: Floats
) -> Curvature:
    """`scales` are about the conditional SDs."""
    steps = _STEP * np.where(np.isin(np.arange(len(point)), shared), scales, scales[effects].mean())
    sets = [*effects.T, *shared[:, None]]
    changes = [change[effects] for change in slope_changes(density, point, sets, steps)]
    own, with_shared = np.split(np.stack(changes, axis=-1), [effects.shape[1]], axis=-1)
    return Curvature(own, with_shared)


def conditional(curvatures: Sequence[Curvature], gradients: Floats | None = None) -> Conditional:
    """From the mean of curvatures, and any `gradients` by draw, level and effect.

    Between two peaks the curvature is negative, so a mean of few can be near 0 by chance. That one
    level's slopes would then be huge, and hold the shared coordinates still. The mean square of
    the gradients estimates the same matrix and cannot cancel, so a share of it is the floor.
    """
    own, shared = (
        functools.reduce(np.add, part) / len(part) for part in zip(*curvatures, strict=True)
    )
    floor = np.broadcast_to(_LEAST_CURVATURE * np.eye(own.shape[-1]), own.shape)
    if gradients is not None:
        by_level = gradients.swapaxes(0, 1)
        floor = floor + _SHARE_OF_SQUARES * by_level.mT @ by_level / len(gradients)
    whitening = np.linalg.inv(np.linalg.cholesky(floor))
    values, vectors = np.linalg.eigh(whitening @ (0.5 * (own + own.mT)) @ whitening.mT)
    roots = whitening.mT @ vectors / np.sqrt(np.maximum(np.abs(values), 1.0))[:, None]
    slopes = -roots @ roots.mT @ shared
    return Conditional(np.ascontiguousarray(np.moveaxis(slopes, -1, 0)), roots)


def are_standard(curvatures: Sequence[Curvature]) -> bool:
    """Whether the effects' coordinates have about the conditional SD of 1 that they aim at."""
    own = np.mean([each.own for each in curvatures], axis=0)
    logs = np.log(np.abs(np.diagonal(own, axis1=1, axis2=2)) + _LEAST_CURVATURE)
    return bool(np.abs(np.median(logs, axis=0)).max() < _USUAL and np.abs(logs).max() < _ODD)
