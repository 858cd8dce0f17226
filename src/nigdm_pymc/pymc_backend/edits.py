"""Noticing that a `pm.Model` was changed after we built it."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

EDITED = (
    "pymc_model was edited, and the draws obey that. Predictions, log-likelihoods, the check of "
    "the priors and a saved fit's model follow the formulas and priors alone."
)
_LISTS = ("free_RVs", "observed_RVs", "potentials", "deterministics")
_DICTS = ("named_vars", "rvs_to_values", "rvs_to_transforms", "rvs_to_initial_values")


def parts_of(model: Any) -> list[Any]:
    """The model, and every object that its density, its start or its results are made of."""
    lists = [getattr(model, name, ()) for name in _LISTS]
    values = [getattr(model, name, {}).values() for name in _DICTS]
    return [model, *itertools.chain(*lists, *values)]


def same_parts(model: Any, earlier: Sequence[Any]) -> bool:
    parts = parts_of(model)
    return len(parts) == len(earlier) and all(map(operator.is_, parts, earlier))
