"""The ranges of parameters, and the limits that they set one another."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..support.arrays import as_numbers, position
from ..support.errors import InputError
from ..support.parameters import SHARED_PARAMETERS, Parameter


class Constraint(NamedTuple):
    """A requirement on two parameters. `holds` serves NumPy, PyTensor and numba alike."""

    text: str
    names: tuple[str, str]
    holds: Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Width:
    """The full width of uniform variation in a parameter, which must stay within its range."""

    name: str
    centre: Parameter
    most: str  # `widest`, in words

    @property
    def constraint(self) -> Constraint:
        lower = float(self.centre.lower)
        upper = float(self.centre.upper)

        def holds(width: Any, centre: Any) -> Any:
            return (lower + 0.5 * width <= centre) & (centre + 0.5 * width <= upper)

        names = (self.name, self.centre.name)
        return Constraint(f"{self.name} must be at most {self.most}", names, holds)

    def widest(self, centre: Any, maths: Any = np) -> Any:
        return 2 * maths.minimum(centre - self.centre.lower, self.centre.upper - centre)

    def narrowed(self, parameter: Parameter, fixed: Mapping[str, float]) -> Parameter:
        """A parameter, with the range that is left to it if its partner is fixed."""
        if parameter.name == self.name and self.centre.name in fixed:
            return replace(parameter, upper=float(self.widest(fixed[self.centre.name])))
        # A centre with no upper end, as t, is kept in range by the sampler's coordinates.
        if parameter.name == self.centre.name and self.name in fixed and parameter.upper < np.inf:
            half = fixed[self.name] / 2
            return replace(parameter, lower=parameter.lower + half, upper=parameter.upper - half)
        return parameter


ST = Width("st", SHARED_PARAMETERS["t"], "2·t")


class Requirement(NamedTuple):
    name: str  # of the parameter that is at fault if it fails
    text: str
    holds: Any  # for each value


class Ranges(NamedTuple):
    """What some parameters must satisfy. Each part applies where its values are given."""

    parameters: Mapping[str, Parameter]
    constraints: Iterable[Constraint] = ()

    def requirements(self, values: Mapping[str, Any]) -> list[Requirement]:
        found = []
        for name, value in values.items():
            if p := self.parameters.get(name):
                found.append(Requirement(name, f"{p.name} must be {p.range}", p.allows(value)))
        for text, (first, second), holds in self.constraints:
            if first in values and second in values:
                found.append(Requirement(first, text, holds(values[first], values[second])))
        return found

    def allow(self, values: Mapping[str, Any]) -> bool:
        return all(np.all(each.holds) for each in self.requirements(values))

    def check(self, values: Mapping[str, Any]) -> None:
        """Refuse values that are out of range."""
        arrays = {name: as_numbers(name, value) for name, value in values.items()}
        for name, text, holds in self.requirements(arrays):
            if not np.all(holds):
                value = np.broadcast_to(arrays[name], np.shape(holds))[~holds].flat[0]
                raise InputError(f"{text}, but {name} is {value:g}{position(~holds)}.")


def require_lapse_max(no_lapses: bool, lapse_max: Any) -> None:
    if lapse_max is None and not no_lapses:
        raise InputError("With lapses, give lapse_max: the latest time of a guess, in seconds.")
