"""The values at which a model's beliefs are computed."""

from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import ArrayLike

from ..formulas.draws import given_vector
from ..inference.optimum import Optimum
from ..learning.learning_map import LearningMap
from ..specification.arguments import as_mapping
from ..specification.design import Design
from ..specification.specification import Specification
from ..support.arrays import Values
from ..support.errors import InputError, listing
from .fit import Fit


def learning_in(spec: Design) -> LearningMap:
    """A model's `LearningMap`. Any other model is refused."""
    if not isinstance(spec, Specification) or spec.learning is None:
        raise InputError("Learning curves and beliefs need a LearningModel, or learning= a rule.")
    return spec.learning


def _estimates(optimum: Optimum) -> dict[str, float]:
    table = optimum.estimates
    if table["parameter"].duplicated().any():
        raise InputError(
            "This optimum has estimates for several levels. Make a model of one level's trials, "
            "and give it that level's estimates as a dict."
        )
    return dict(zip(table["parameter"], table["estimate"], strict=True))


def learning_values(
    spec: Specification,
    source: Fit | Optimum | Mapping[str, ArrayLike],
    others: Collection[str] = (),
) -> Values:
    """Those of the rule's parameters and of the `others`, on the model's rows."""
    c = spec.coefficients
    if isinstance(source, Fit):
        means = source.vectors().mean(axis=(0, 1))
        source = dict(zip(source.spec.coefficients.labels, means, strict=True))
    if isinstance(source, Optimum):
        source = _estimates(source)
    given = given_vector(c, as_mapping("values", source))
    names = [*learning_in(spec).learner.rule.parameters, *others]
    predictors = spec.predictors(spec.rows).only(names)
    needed = {k for predictor in predictors.estimated.values() for k in predictor.matrix.indices}
    if missing := [c.labels[k] for k in sorted(needed) if np.isnan(given[k])]:
        raise InputError(f"Beliefs need a value for {listing(missing)}. Give it, or a fit.")
    values = predictors.values(np.nan_to_num(given))
    spec.ranges.check({name: values[name] for name in names})
    return values
