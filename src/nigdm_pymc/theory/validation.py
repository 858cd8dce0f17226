"""Checks of the arguments that the closed forms share."""

from math import inf
from typing import Any

from ..families.diffusion.nig import Belief
from ..families.diffusion.parameters import PARAMETERS
from ..support.arrays import Floats, as_numbers, check_shapes
from ..support.errors import InputError
from ..support.parameters import Parameter

_RANGES = PARAMETERS | {
    parameter.name: parameter
    for parameter in (
        Parameter("drift", "", -inf, inf),
        Parameter("noise", "", 0, inf),
        Parameter("means", "", -inf, inf),
        Parameter("sds", "", 0, inf),
        Parameter("dt", "", 0, inf, "[)"),
        Parameter("margin", "", 0, 1),
    )
}


def arrays(**given: Any) -> list[Floats]:
    """The arguments as arrays that broadcast and lie in their ranges."""
    values = {name: as_numbers(name, value) for name, value in given.items()}
    check_shapes(values)
    for name, value in values.items():
        if not (allowed := _RANGES[name].allows(value)).all():
            raise InputError(f"{name} must be {_RANGES[name].range}, not {value[~allowed][0]:g}.")
    return list(values.values())


def numbers(**given: Any) -> list[float]:
    """The same for arguments that take one number each."""
    for name, value in given.items():
        if as_numbers(name, value).ndim:
            raise InputError(f"{name} must be one number.")
    return [float(value) for value in arrays(**given)]


def one_belief(belief: Any) -> Belief:
    try:
        named = Belief(*belief)._asdict()
    except TypeError:
        raise InputError(
            f"A belief must be four numbers, Belief(mu, kappa, alpha, beta), not {belief!r}."
        ) from None
    return Belief(*numbers(**named))
