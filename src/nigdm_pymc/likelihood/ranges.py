"""The ranges of parameters, and the limits that they set one another."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..support.arrays import as_numbers, position
from ..support.errors import InputError
from ..support.parameters import PARAMETERS, Parameter


class Limit(NamedTuple):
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
    def limit(self) -> Limit:
        lower = float(self.centre.lower)
        upper = float(self.centre.upper)

        def holds(width: Any, centre: Any) -> Any:
            return (lower + 0.5 * width <= centre) & (centre + 0.5 * width <= upper)

        names = (self.name, self.centre.name)
        return Limit(f"{self.name} must be at most {self.most}", names, holds)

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


ST = Width("st", PARAMETERS["t"], "2·t")


class Ranges(NamedTuple):
    """What some parameters must satisfy. Each part applies where its values are given."""

    parameters: Mapping[str, Parameter] = PARAMETERS
    limits: Iterable[Limit] = ()

    def requirements(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Each requirement in words, and where it holds."""
        known = (self.parameters[name] for name in values if name in self.parameters)
        found = {f"{p.name} must be {p.range}": p.allows(values[p.name]) for p in known}
        for text, (first, second), holds in self.limits:
            if first in values and second in values:
                found[text] = holds(values[first], values[second])
        return found

    def allow(self, values: Mapping[str, Any]) -> bool:
        return all(np.all(holds) for holds in self.requirements(values).values())

    def check(self, values: Mapping[str, Any]) -> None:
        """Refuse values that are out of range."""
        arrays = {name: as_numbers(name, value) for name, value in values.items()}
        for requirement, holds in self.requirements(arrays).items():
            if not np.all(holds):
                name = requirement.split()[0]
                value = np.broadcast_to(arrays[name], np.shape(holds))[~holds].flat[0]
                raise InputError(f"{requirement}, but {name} is {value:g}{position(~holds)}.")
