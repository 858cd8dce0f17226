"""Correlations and partial correlations, each as the entries below the diagonal, row by row.

Under an LKJ prior the partial ones are independent, with Beta distributions on (−1, 1)
(Lewandowski, Kurowicka & Joe 2009).
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..support.arrays import Floats


def partial_shape(eta: float, size: int, column: Any) -> Any:
    return eta + (size - 2 - column) / 2


def _size(pairs: int) -> int:
    return (1 + math.isqrt(1 + 8 * pairs)) // 2


def _cholesky_row(partial: Sequence[Any], one: Any, maths: Any = np) -> list[Any]:
    """From the first partial correlations of a row: its entries, and then the length left."""
    left = one
    row = []
    for own in partial:
        row.append(own * left)
        left = left * maths.sqrt(1 - own**2)
    return [*row, left]


def cholesky_of_partial(partial: Any, size: int, maths: Any = np) -> Any:
    """The Cholesky factor of the correlation matrix. `maths` is NumPy or `pytensor.tensor`."""
    rows = []
    one = maths.ones_like(partial[..., 0])
    for k in range(size):
        row = _cholesky_row([partial[..., k * (k - 1) // 2 + j] for j in range(k)], one, maths)
        rows.append(maths.stack([*row, *[0 * one] * (size - k - 1)], axis=-1))
    return maths.stack(rows, axis=-2)


def behind(pair: int) -> tuple[range, range]:
    """The partial correlations that make one correlation: those of its row, and of its column."""
    k = _size(pair)
    first = k * (k - 1) // 2
    j = pair - first
    return range(first, pair + 1), range(j * (j - 1) // 2, j * (j + 1) // 2)


def one_from_partial(of_row: Sequence[Floats], of_column: Sequence[Floats]) -> Floats:
    """One entry of `from_partial`, from what is `behind` it."""
    rows = _cholesky_row(of_row, 1.0)[:-1], _cholesky_row(of_column, 1.0)
    return np.sum([x * y for x, y in zip(*rows, strict=True)], axis=0)


def from_partial(partial: Floats) -> Floats:
    if not partial.size:
        return partial
    size = _size(partial.shape[-1])
    factor = cholesky_of_partial(partial, size)
    return (factor @ np.swapaxes(factor, -1, -2))[..., *np.tril_indices(size, -1)]


def as_matrix(pairs: Floats, size: int) -> Floats:
    matrix = np.zeros((*pairs.shape[:-1], size, size))
    if pairs.size:
        matrix[..., *np.tril_indices(size, -1)] = pairs
    return matrix + np.swapaxes(matrix, -1, -2) + np.eye(size)


def mapped(matrix: Floats, sds: Floats, pairs: Floats) -> tuple[Floats, Floats]:
    """The SDs and correlations of `matrix` times a vector that has these."""
    size = len(matrix)
    covariance = matrix @ (sds[..., None] * as_matrix(pairs, size) * sds[..., None, :]) @ matrix.T
    sds = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))
    return sds, (covariance / sds[..., None] / sds[..., None, :])[..., *np.tril_indices(size, -1)]


def partial_of_cholesky(factor: Any, size: int, maths: Any = np) -> Any:
    """The inverse of `cholesky_of_partial`."""
    left = maths.cumsum(factor[..., ::-1] ** 2, axis=-1)[..., ::-1]
    below = (..., *np.tril_indices(size, -1))
    return factor[below] / maths.sqrt(left[below])


def to_partial(pairs: Floats) -> Floats:
    size = _size(pairs.shape[-1])
    return partial_of_cholesky(np.linalg.cholesky(as_matrix(pairs, size)), size)
