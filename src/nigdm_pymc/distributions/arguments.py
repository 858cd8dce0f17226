"""What users pass to a distribution: numbers, which are checked at once, or PyMC variables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Variable

from ..diffusion.checks import as_numbers, check_responses, check_values
from ..diffusion.graph import Tensor
from ..errors import InputError


def _known(value: Any) -> Any:
    """The numbers in a constant or a pm.Data, or None for what is only known later."""
    if hasattr(value, "get_value"):
        return value.get_value()
    return getattr(value, "data", None) if isinstance(value, Variable) else value


def _is_symbolic(value: Any) -> bool:
    listed = isinstance(value, list | tuple)
    return any(map(_is_symbolic, value)) if listed else isinstance(value, Variable)


def as_double(value: Any) -> Tensor:
    if _is_symbolic(value):
        return pt.as_tensor(value).astype("float64")
    return pt.constant(np.array(value, dtype=float))


def check_numbers(given: Mapping[str, Any]) -> None:
    """Refuse at once the parameters that are given as numbers, if they are out of range."""
    numbers = {name: value for name, value in given.items() if not _is_symbolic(value)}
    if len(numbers) < len(given):  # the conditions on these two involve other parameters
        numbers = {name: x for name, x in numbers.items() if name not in ("st", "alpha_1")}
    check_values(numbers)


def check_observed(observed: Any, deadline: Any) -> None:
    if (values := _known(observed)) is None:
        return
    values, deadline = as_numbers("observed", values), _known(deadline)
    check_responses(values, 0.0 if deadline is None else np.asarray(deadline))
    if np.isnan(values).any():
        raise InputError("An unanswered trial has no rt. Write it as (deadline, 0).")
