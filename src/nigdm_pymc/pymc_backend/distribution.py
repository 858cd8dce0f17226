"""What users pass to a distribution: numbers, which are checked at once, or PyMC variables."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable

from ..families.diffusion.density import check_responses, refuse_pulse
from ..families.diffusion.nig import Belief
from ..families.diffusion.parameters import BOUNDARIES
from ..likelihood.censoring import Responses
from ..likelihood.ranges import Ranges
from ..support.arrays import Floats, Tensor, as_numbers, check_shapes, position
from ..support.errors import InputError, choices, notify
from ..support.parameters import MILLISECONDS_ABOVE

_PYMC_KEYWORDS = ("shape", "size", "rng", "dtype", "name", "return_next_rng", "dims", "initval")


def _known(value: Any) -> Any:
    """The numbers in a constant or a pm.Data, or None for what is only known later."""
    if hasattr(value, "get_value"):
        return value.get_value()
    return getattr(value, "data", None) if is_symbolic(value) else value


def is_symbolic(value: Any) -> bool:
    listed = isinstance(value, list | tuple)
    return any(map(is_symbolic, value)) if listed else isinstance(value, Variable)


def as_double(value: Any) -> Tensor:
    if is_symbolic(value):
        return pt.as_tensor(value).astype("float64")
    return pt.constant(np.array(value, dtype=float))


def check_keywords(keywords: Mapping[str, Any], parameters: Iterable[str]) -> None:
    """Refuse what is left over after the parameters, unless it is PyMC's. PyMC would ignore it."""
    refuse_pulse(keywords)
    if unknown := [name for name in keywords if name not in _PYMC_KEYWORDS]:
        raise InputError(f"There is no parameter '{unknown[0]}'. {choices(unknown[0], parameters)}")


def check_numbers(given: Mapping[str, Any], shape: Any, ranges: Ranges) -> None:
    """Refuse at once the parameters that are given as numbers, if they do not fit or are invalid.

    `shape` is that of a value, which PyMC takes from the observations.
    """
    if missing := [name for name, value in given.items() if value is None]:
        raise InputError(f"Give a value for {' and '.join(missing)}.")
    numbers = {name: as_numbers(name, x) for name, x in given.items() if not is_symbolic(x)}
    fixed_shape = isinstance(shape, tuple) and all(isinstance(n, int) for n in shape)
    check_shapes(numbers | ({"the values": np.empty(shape[:-1])} if fixed_shape else {}))
    ranges.check(numbers)


def belief_parts(name: str, belief: Any) -> tuple[Any, ...]:
    if not isinstance(belief, tuple | list) or len(belief) != len(Belief._fields):
        raise InputError(f"{name} must be a Belief(mu, kappa, alpha, beta).")
    return tuple(belief)


def known_pairs(observed: Any, parts: str) -> Floats | None:
    """The observations as an array, or None if they are only known later."""
    if (known := _known(observed)) is None:
        return None
    values = as_numbers("observed", known)
    if values.shape[-1:] != (2,):
        raise InputError(f"The last axis must hold ({parts}), but the shape is {values.shape}.")
    return values


def check_trials(observed: Any, deadline: Any, responses: Responses = BOUNDARIES) -> None:
    """Refuse observations that no value of the parameters could explain."""
    if (values := known_pairs(observed, "rt, response")) is None:
        return
    rt = values[..., 0]
    response = values[..., 1]
    known = _known(np.inf if deadline is None else deadline)
    limit = as_numbers("deadline", np.nan if known is None else known)  # NaN refuses nothing
    check_shapes({"the trials": rt, "deadline": limit})
    check_responses(rt, response, limit, responses)
    if np.isnan(rt).any():
        raise InputError("An unanswered trial has no rt. Write it as (deadline, 0).")
    if np.any(late := (response != 0) & (rt > limit)):
        raise InputError(
            f"There is a response after the deadline{position(late)}. Write it as (deadline, 0)."
        )
    if rt.size and (median := np.median(np.where(rt < np.inf, rt, 0))) > MILLISECONDS_ABOVE:
        notify(f"The median rt is {median:g} seconds. If these are milliseconds, divide by 1000.")
