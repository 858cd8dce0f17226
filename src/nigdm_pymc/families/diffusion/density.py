"""The density and the distribution function, on NumPy arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...likelihood.block import CDF
from ...likelihood.censoring import Censoring
from ...likelihood.pointwise import evaluate, log_recorded
from ...likelihood.ranges import require_lapse_max
from ...likelihood.responses import check_responses
from ...support.arrays import Floats, as_numbers, check_shapes
from ...support.errors import InputError, choices
from .process import NIGDM


def complete(parameters: Mapping[str, Any]) -> dict[str, Floats]:
    """The NIGDM's parameters as checked arrays, with the defaults filled in."""
    names = NIGDM.ranges.parameters
    given = {name: value for name, value in parameters.items() if value is not None}
    for name in given:
        if name not in names:
            raise InputError(f"There is no parameter '{name}'. {choices(name, names)}")
    values = NIGDM.neutral | given
    missing = [name for name in names if name not in values]
    if missing:
        raise InputError(f"Give a value for {' and '.join(missing)}.")
    arrays = {name: as_numbers(name, values[name]) for name in names}
    check_shapes(arrays)
    NIGDM.ranges.check(arrays)
    require_lapse_max(not arrays["lapse"].any(), given.get("lapse_max"))
    return arrays


def _inputs(rt: ArrayLike, response: ArrayLike, parameters: dict[str, Any]) -> dict[str, Floats]:
    arrays = {"rt": as_numbers("rt", rt), "response": as_numbers("response", response)}
    arrays |= complete(parameters)
    check_shapes(arrays)
    check_responses(arrays["rt"], arrays["response"], arrays["deadline"])
    return arrays


def logpdf(rt: ArrayLike, response: ArrayLike, **parameters: Any) -> Floats:
    """The log-density of a response at a time, or the log-probability of an omission.

    The parameters are those of `NIGDM`, and everything broadcasts. An impossible trial has
    −inf, and a parameter out of range is an error.
    """
    logp = log_recorded(NIGDM, Censoring(NIGDM.responses), _inputs(rt, response, parameters))
    return logp[()]  # a scalar, if the arguments were


def cdf(rt: ArrayLike, response: ArrayLike, **parameters: Any) -> Floats:
    """The probability of that response by that time. At `rt=inf` it is the choice probability.

    The arguments are those of `logpdf`, and everything broadcasts. It is not a logarithm.
    """
    if np.any(as_numbers("response", response) == 0):
        raise InputError(
            "cdf needs a response of 1 or -1. Recode a lower response as -1; "
            "for the probability of an omission, use logpdf(deadline, 0, ...)."
        )
    p = _inputs(rt, response, parameters)
    log_cdf = evaluate(NIGDM, p | {"rt": np.minimum(p["rt"], p["deadline"])}, CDF)[0]
    return np.exp(np.minimum(log_cdf, 0))  # the rule's error can take it just past 1
