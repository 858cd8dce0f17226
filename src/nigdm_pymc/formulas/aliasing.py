"""Columns of a design that the data cannot tell from the others."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..support.arrays import Floats
from ..support.errors import listing

_TOLERANCE = 1e-7  # the share of a column's length that must be its own


def independent_columns(rows: Floats) -> tuple[Any, Floats]:
    """Which columns add to those before them, and every column as a mixture of those."""
    width = rows.shape[1]
    lengths = np.linalg.norm(rows, axis=0)
    lengths[lengths == 0] = 1.0
    short = np.linalg.qr(rows / lengths, mode="r") if width else rows  # keeps lengths and angles
    kept = np.zeros(width, dtype=bool)
    basis = np.zeros((len(short), 0))
    for k in range(width):
        own = short[:, k] - basis @ (basis.T @ short[:, k])
        own -= basis @ (basis.T @ own)  # once is not enough against rounding
        length = np.linalg.norm(own)
        if length > _TOLERANCE:
            kept[k] = True
            basis = np.column_stack([basis, own / length])
    mixtures = np.linalg.solve(basis.T @ short[:, kept], basis.T @ short)
    mixtures[np.abs(mixtures) < 1e-6] = 0.0
    return kept, mixtures * lengths / lengths[kept, None]


def aliases(names: Sequence[str], kept: Any, mixtures: Floats) -> list[str]:
    """Each column that is not kept, and why, in words."""
    found = []
    for k in np.flatnonzero(~kept):
        parts = [names[j] for j in np.flatnonzero(kept)[mixtures[:, k] != 0]]
        cause = f"is collinear with {listing(parts)}" if parts else "is 0 on every trial"
        found.append(f"{names[int(k)]} {cause}")
    return found
