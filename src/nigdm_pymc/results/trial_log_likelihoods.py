"""Each trial's log-likelihood in every draw, a chunk of trials at a time."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ..formulas.draws import given_vector
from ..inference.log_likelihood import Cells, Likelihood
from ..inference.refinement import SMOOTHER, accurate_log_likelihood
from ..inference.shards import chunks
from ..specification.faults import require_in_range
from ..specification.specification import Specification
from ..support.arrays import Floats, Indices
from ..support.errors import InputError, listing, notify


def log_likelihoods(
    spec: Specification, vectors: Floats, size: int
) -> Iterator[tuple[Indices, Floats]]:
    """For each chunk, its trials' positions and their log-likelihood by chain and draw."""
    working = spec.coefficients.working(vectors).reshape(-1, spec.coefficients.size)
    for rows in chunks(spec, size):
        likelihood = Likelihood(spec, rows, pointwise=True)
        values = np.empty((len(working), len(rows)))
        for draw, vector in enumerate(working):
            likelihood(vector)
            values[draw] = likelihood.each_trial()
        yield rows, values.reshape(*vectors.shape[:2], -1)


def log_likelihood_at(spec: Specification, values: Mapping[str, Any]) -> Floats:
    """Each trial's, at values that are keyed as in `summary(effects=True)`."""
    coefficients = spec.coefficients
    vector = given_vector(coefficients, values)
    missing = []
    for variable in coefficients.variables:
        if np.isnan(vector[variable.indices]).all():
            missing.append(variable.name)
        else:
            missing += [
                coefficients.labels[k] for k in variable.indices.flat if np.isnan(vector[k])
            ]
    if missing:
        raise InputError(
            f"The log-likelihood needs a value for {listing(missing)}. "
            "Give all that the model estimates, under the names of summary(effects=True)."
        )
    require_in_range(spec, spec.own_units(Cells(spec).predictors.values(vector)), spec.rows)
    each_trial, error = accurate_log_likelihood(spec, coefficients.to_working @ vector)
    if error:
        notify(
            "The formulas are too sharp in time for the solver's finest grid, so a trial's "
            f"log-likelihood may be wrong by {error:.1g}.",
            SMOOTHER,
        )
    return each_trial
