"""Whether a likelihood that is computed on a grid is accurate enough, and if not, a finer one.

Its error is taken as the difference from the next finer grid. The finest serves only for that.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..specification.specification import FamilyInTime, Specification
from ..support.arrays import Floats
from .log_likelihood import Likelihood

_DRAWS = 20
_MOST_TYPICAL = 2e-3  # of the trials' errors in log-likelihood, as a root mean square
# Of the summed error's SD over the draws. It bounds how many SDs any posterior mean could move.
_MOST_SPREAD = 0.2
_STILL_USABLE = 1e-2  # a typical error that only the finest grid's may have, with a note
_MOST_AT_VALUES = 1e-3  # of one trial's error, where a user asks for its log-likelihood
SMOOTHER = (
    "Make the formulas smoother in time, or give priors that keep them so: a change should take "
    "at least 0.05 s. If it is the drift that switches at once, use PiecewiseModel."
)


class Accuracy(NamedTuple):
    finer: Specification | None = None  # the model to use instead, if there is a need and a way
    finding: str = ""  # if the error matters
    is_usable: bool = True


def with_finer_grid(spec: Specification) -> Specification | None:
    family = spec.family.with_finer_grid() if isinstance(spec.family, FamilyInTime) else None
    return None if family is None else replace(spec, family=family)


def _each_trial(likelihood: Likelihood, working: Floats) -> Floats:
    likelihood(working)
    return likelihood.each_trial()


def _errors(coarse: Floats, fine: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.where(coarse == fine, 0.0, np.nan_to_num(coarse - fine, nan=np.inf))


def accuracy_at(spec: Specification, working: Floats) -> Accuracy:
    """At some working vectors: a mode, or a few of the posterior's draws."""
    finer = with_finer_grid(spec)
    if finer is None:
        return Accuracy()
    pair = [Likelihood(each, pointwise=True) for each in (spec, finer)]
    squares = []
    sums = []
    with np.errstate(over="ignore", invalid="ignore"):
        for vector in np.atleast_2d(working):
            errors = _errors(*(_each_trial(likelihood, vector) for likelihood in pair))
            squares.append(np.mean(errors**2))
            sums.append(errors.sum())
        typical = np.sqrt(np.mean(squares))
        spread = np.std(sums)
    if typical <= _MOST_TYPICAL and spread <= _MOST_SPREAD:
        return Accuracy()
    finding = (
        "The formulas are too sharp in time for the solver's grid: a finer one changes a trial's "
        f"log-likelihood by typically {typical:.1g}."
    )
    can_be_checked = with_finer_grid(finer) is not None
    is_usable = typical <= _STILL_USABLE and spread <= _MOST_SPREAD
    return Accuracy(finer if can_be_checked else None, finding, bool(is_usable))


def accuracy_of_draws(spec: Specification, vectors: Floats) -> Accuracy:
    """Of reported vectors, by chain and draw."""
    flat = vectors.reshape(-1, vectors.shape[-1])
    some = flat[np.linspace(0, len(flat) - 1, min(_DRAWS, len(flat))).astype(int)]
    return accuracy_at(spec, spec.coefficients.working(some))


def accurate_log_likelihood(spec: Specification, working: Floats) -> tuple[Floats, float]:
    """Each trial's, on the first grid that a finer one confirms. If none is, its largest error."""
    found = _each_trial(Likelihood(spec, pointwise=True), working)
    error = 0.0
    finer = with_finer_grid(spec)
    while finer is not None:
        better = _each_trial(Likelihood(finer, pointwise=True), working)
        error = float(np.abs(_errors(found, better)).max())
        if error <= _MOST_AT_VALUES:
            return found, 0.0
        found = better
        finer = with_finer_grid(finer)
    return found, error
