"""Vectors of coefficients from the prior, or from values that the user gives."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..support.arrays import Floats, as_numbers
from ..support.errors import InputError, choices, listing, notify
from ..support.parameters import SECONDS_BELOW
from .coefficients import Coefficients
from .links import REACH, to_link, to_own
from .regression import shared_by_all


def prior_scalars(coefficients: Coefficients, count: int, rng: np.random.Generator) -> Floats:
    """Reported vectors whose scalars are drawn from their priors, and whose effects are 0."""
    working = np.zeros((count, coefficients.size))
    for k, scalar in enumerate(coefficients.scalars):
        working[:, k] = to_link(scalar.link, scalar.density.quantile(rng.random(count)))
    return coefficients.reported(working)


def with_effects(coefficients: Coefficients, vector: Floats, rng: np.random.Generator) -> Floats:
    """A reported vector, with its random effects drawn anew."""
    vector = vector.copy()
    for each in coefficients.covariances:
        try:
            factor = each.cholesky(vector)
        except np.linalg.LinAlgError:
            raise InputError(
                f"The correlations of {listing(block.name for block in each.blocks)} do not form a "
                "correlation matrix. Give weaker ones, between -1 and 1."
            ) from None
        vector[each.effects] = rng.standard_normal(each.effects.shape) @ factor.T
    return vector


def log_prior(coefficients: Coefficients, reported: Floats) -> dict[str, Floats]:
    """The log-density of each variable's own prior, up to a constant. Effects have none."""
    working = coefficients.working(reported)
    terms = [
        scalar.density.log_density(to_own(scalar.link, working[..., k]))
        for k, scalar in enumerate(coefficients.scalars)
    ]
    stacked = np.stack(terms, axis=-1)
    return {v.name: stacked[..., v.indices] for v in coefficients.variables if v.kind != "effect"}


def given_vector(coefficients: Coefficients, values: Mapping[str, ArrayLike]) -> Floats:
    """The values at their indices, with NaN where there is none.

    A key is a variable, one of its elements, or a parameter whose typical value is meant.
    """
    indices = {text: np.array(k) for k, text in enumerate(coefficients.labels)}
    indices |= {variable.name: variable.indices for variable in coefficients.variables}
    regressions = coefficients.regressions
    typical = {name: r for name, r in regressions.items() if "Intercept" in r.fixed_effects.names}
    vector = np.full(coefficients.size, np.nan)
    for key, value in values.items():
        numbers = as_numbers(key, value)
        if not np.isfinite(numbers).all():
            raise InputError(f"The value of {key} must be finite, not {value!r}.")
        if key not in indices and key not in typical:
            known = choices(key, coefficients.labels[: len(coefficients.scalars)])
            raise InputError(f"There is a value for '{key}', which is not estimated. {known}")
        index = indices[key] if key in indices else np.array(coefficients.fixed_effects[key][0])
        if numbers.ndim and numbers.shape != index.shape:
            raise InputError(f"{key} takes {index.size} number(s), in the shape {index.shape}.")
        if key in regressions and regressions[key].parameter.seconds and numbers > SECONDS_BELOW:
            notify(f"{key} is {float(numbers):g} seconds. If that is milliseconds, divide by 1000.")
        if key not in indices:
            link = typical[key].link
            lower, upper = REACH[link]
            if not lower < numbers < upper:
                raise InputError(
                    f"{key} has a {link} link, so it cannot be {float(numbers):g}."
                    f"{shared_by_all(typical[key])}"
                )
            numbers = to_link(link, numbers)
        vector[index] = numbers
    for index in (k for each in coefficients.covariances for k in each.sds):
        if not math.isnan(vector[index]) and vector[index] < 0:
            raise InputError(f"{coefficients.labels[index]} is an SD, so it cannot be negative.")
    return vector
