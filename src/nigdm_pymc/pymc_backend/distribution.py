"""What the public distributions share. Numbers that users pass to them are checked at once."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Variable

from ..likelihood.graph import is_zero
from ..likelihood.process import Process
from ..likelihood.ranges import Ranges, require_lapse_max
from ..likelihood.responses import BOUNDARIES, Responses, check_responses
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


def known_pairs(observed: Any, parts: str) -> Floats | None:
    """The observations as an array, or None if they are only known later."""
    known = _known(observed)
    if known is None:
        return None
    values = as_numbers("observed", known)
    if values.shape[-1:] != (2,):
        raise InputError(f"The last axis must hold ({parts}), but the shape is {values.shape}.")
    return values


def check_trials(observed: Any, deadline: Any, responses: Responses = BOUNDARIES) -> None:
    """Refuse observations that no value of the parameters could explain."""
    values = known_pairs(observed, "rt, response")
    if values is None:
        return
    rt = values[..., 0]
    response = values[..., 1]
    known = _known(np.inf if deadline is None else deadline)
    limit = as_numbers("deadline", np.nan if known is None else known)  # NaN refuses nothing
    check_shapes({"the trials": rt, "deadline": limit})
    check_responses(rt, response, limit, responses)
    if np.isnan(rt).any():
        raise InputError("An unanswered trial has no rt. Write it as (deadline, 0).")
    late = (response != 0) & (rt > limit)
    if np.any(late):
        raise InputError(
            f"There is a response after the deadline{position(late)}. Write it as (deadline, 0)."
        )
    median = np.median(np.where(rt < np.inf, rt, 0)) if rt.size else 0.0
    if median > MILLISECONDS_ABOVE:
        notify(f"The median rt is {median:g} seconds. If these are milliseconds, divide by 1000.")


class TrialsDistribution(pm.Continuous):
    """What the distributions of (rt, response) share. Subclasses set `rv_op` and `dist`."""

    def __new__(cls, name: str, *arguments: Any, observed: Any = None, **keywords: Any) -> Any:
        cls._check(observed, keywords)
        return super().__new__(cls, name, *arguments, observed=observed, **keywords)

    @classmethod
    def _check(cls, observed: Any, keywords: Mapping[str, Any]) -> None:
        check_trials(observed, keywords.get("deadline"))

    @classmethod
    def _from(
        cls, given: Mapping[str, Any], keywords: Mapping[str, Any], process: Process | None = None
    ) -> Tensor:
        process = process or cls.rv_op.process
        values = process.neutral | {k: value for k, value in given.items() if value is not None}
        values = {name: values.get(name) for name in process.ranges.parameters}
        check_numbers(values, keywords.get("shape"), process.ranges)
        require_lapse_max(is_zero(as_double(values["lapse"])), given.get("lapse_max"))
        return super().dist([as_double(value) for value in values.values()], **keywords)
