"""The density and the distribution function, on NumPy arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...likelihood.block import EARLIER
from ...likelihood.censoring import Recording, Responses
from ...likelihood.pointwise import evaluate, log_recorded
from ...support.arrays import Floats, as_numbers, check_shapes, position
from ...support.errors import InputError, choices, listing
from .parameters import BOUNDARIES
from .process import NIGDM


def require_lapse_max(no_lapses: bool, lapse_max: Any) -> None:
    if lapse_max is None and not no_lapses:
        raise InputError("With lapses, give lapse_max: the latest time of a guess, in seconds.")


def refuse_pulse(given: Mapping[str, Any]) -> None:
    if "pulse" in given or "pulse_time" in given:
        why = ", and sn cannot be used with one" if "sn" in given else ""
        raise InputError(
            f"The NIGDM has no pulse{why}. For a pulse, use a ConflictModel, or the Conflict "
            "distribution, as with pm.logp or pm.draw."
        )


def complete(parameters: Mapping[str, Any]) -> dict[str, Floats]:
    """The NIGDM's parameters as checked arrays, with the defaults filled in."""
    names = NIGDM.ranges.parameters
    given = {name: value for name, value in parameters.items() if value is not None}
    refuse_pulse(given)
    if unknown := [name for name in given if name not in names]:
        raise InputError(f"There is no parameter '{unknown[0]}'. {choices(unknown[0], names)}")
    if missing := [name for name in names if name not in given and name not in NIGDM.neutral]:
        raise InputError(f"Give a value for {' and '.join(missing)}.")
    arrays = {name: as_numbers(name, (NIGDM.neutral | given)[name]) for name in names}
    check_shapes(arrays)
    NIGDM.ranges.check(arrays)
    require_lapse_max(not arrays["lapse"].any(), given.get("lapse_max"))
    return arrays


def check_responses(
    rt: Floats, response: Floats, deadline: Floats, known: Responses = BOUNDARIES
) -> None:
    """Refuse a response that is neither one of those known, nor 0 at the deadline."""
    allowed = "1 (upper), -1 (lower)"
    remedy = "the lower boundary, recode it as -1"
    if -1 not in known.codes:
        allowed = listing(known.codes)
        remedy = "the first response, number them from 1"
    if np.any(bad := ~np.isin(response, (*known.codes, 0))):
        raise InputError(
            f"A response must be {allowed} or 0 (none), not {response[bad].flat[0]:g}"
            f"{position(bad)}. The order is rt, then response."
        )
    endless = np.isinf(deadline) & (not known.may_never_come)
    if np.any(bad := (response == 0) & ((rt < deadline) | endless)):
        raise InputError(
            f"There is a response of 0 before the deadline{position(bad)}. 0 means no response. "
            f"If it stands for {remedy}."
        )
    if np.any(bad := (response != 0) & np.isnan(rt)):
        raise InputError(f"A response has no time{position(bad)}. Leave the trial out.")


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
