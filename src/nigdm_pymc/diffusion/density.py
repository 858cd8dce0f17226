"""The density and the distribution function, on NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, as_numbers, check_shapes
from ..errors import InputError
from ..likelihood.block import EARLIER
from ..likelihood.pointwise import evaluate, log_recorded
from ..likelihood.recording import Recording
from .processes import NIGDM
from .validation import check_responses, complete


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
    return log_recorded(NIGDM, Recording(NIGDM.responses), _inputs(rt, response, parameters))[()]


def cdf(rt: ArrayLike, response: ArrayLike, **parameters: Any) -> Floats:
    """The probability of that response by that time. At `rt=inf` it is the choice probability."""
    if np.any(as_numbers("response", response) == 0):
        raise InputError(
            "cdf needs a response of 1 or -1. Recode a lower response as -1; "
            "for the probability of an omission, use logpdf(deadline, 0, ...)."
        )
    p = _inputs(rt, response, parameters)
    log_cdf = evaluate(NIGDM, p | {"rt": np.minimum(p["rt"], p["deadline"])}, EARLIER)[0]
    return np.exp(np.minimum(log_cdf, 0))  # the rule's error can take it just past 1
