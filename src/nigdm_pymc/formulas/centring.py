"""Coefficients at the predictors' means, which do not depend on where a predictor's zero lies.

Each column of a design is a categorical part times a numeric part. From the numeric part we take
what the lower powers of its variables explain, so `age` becomes age − mean, `cue:age` becomes
cue·(age − mean), and `I(age^2)` the second orthogonal polynomial. That is done only where the
design has those lower terms too, so the columns span what they did.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..support.arrays import Floats, Indices

_ROUNDING = 1e-9


@dataclass(frozen=True)
class NumericPart:
    """A product of numeric factors, on the distinct rows."""

    values: Floats
    powers: Counter[str]
    step_in_sds: float  # a factor with two values counts by their difference, and not by its SD


@dataclass(frozen=True)
class Centring:
    """`matrix` takes coefficients to the means. The rest describe each centred column."""

    matrix: Floats
    units: Floats  # a typical change of its predictor
    sizes: Floats  # a typical value, which is more than that if it could not be centred


def _mixtures(categorical: Floats, among: Indices) -> Floats:
    """Every categorical part in terms of some of them, or NaN if they do not give it."""
    mixtures = np.linalg.lstsq(categorical[:, among], categorical)[0]
    errors = np.linalg.norm(categorical[:, among] @ mixtures - categorical, axis=0)
    return np.where(errors < 1e-6, np.round(mixtures, 9), np.nan)


def centring(
    categorical: Floats,
    numeric: Sequence[NumericPart],
    owners: Indices,
    shares: Floats,
    baseline: range,
    move: bool = True,
) -> Centring:
    """`owners` is each column's numeric part, of which the first is 1. `shares` weigh the rows."""
    size = len(owners)
    root = np.sqrt(shares)
    # Triangular factors keep every length and angle, in far fewer rows.
    parts = np.linalg.qr(np.column_stack([root * part.values for part in numeric]), mode="r")
    lengths = np.linalg.norm(parts, axis=0)
    short = np.linalg.qr(categorical, mode="r") if size else categorical
    columns = [np.flatnonzero(owners == k) for k in range(len(numeric))]
    lower = [[k for k, x in enumerate(numeric) if x.powers < part.powers] for part in numeric]
    mixtures = {k: _mixtures(short, columns[k]) for k in set().union(*lower) if len(columns[k])}
    means = np.array([shares * numeric[k].values @ categorical[:, j] for j, k in enumerate(owners)])
    taken = np.zeros((size, size))
    units = np.ones(size)
    sizes = np.ones(size)
    # A column of numbers can be the baseline, if they are all 1. That stays as it is.
    for j in np.setdiff1d(np.flatnonzero(owners), baseline):
        own = owners[j]
        usable = [k for k in lower[own] if k in mixtures and np.isfinite(mixtures[k][0, j])]
        usable = usable if move else []
        basis = parts[:, usable] / lengths[usable]
        weights = np.linalg.lstsq(basis, parts[:, own], rcond=1e-14)[0]
        rest = parts[:, own] - basis @ weights
        for k, weight in zip(usable, weights, strict=True):
            if abs(weight) > _ROUNDING * np.linalg.norm(rest):
                taken[columns[k], j] = weight / lengths[k] * mixtures[k][:, j]
        # The first row of `parts` lies along the constant, so the others hold the spread.
        spread = np.linalg.norm(rest[1:])
        whole = np.linalg.norm(rest)
        units[j] = numeric[own].step_in_sds * spread if spread > _ROUNDING * whole else whole
        sizes[j] = max(units[j], whole)
        if move and 0 not in usable:  # as in A:x without A. The baseline can still take its mean.
            taken[baseline, j] += means[j] - means @ taken[:, j]
    return Centring(inverse_of(np.eye(size) - taken), units, sizes)


def inverse_of(matrix: Floats) -> Floats:
    """Of a matrix that is triangular in some order, with a diagonal of ones.

    The series ends, and unlike elimination it leaves every zero exactly zero.
    """
    result = np.eye(len(matrix))
    step = result - matrix
    term = step
    for _ in range(len(matrix) + 1):
        if not term.any():
            return result
        result = result + term
        term = term @ step
    raise ValueError("The matrix is not triangular in any order.")
