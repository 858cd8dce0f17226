"""What the mathematics of a decision must provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..compiled.jit import Symbol, link
from ..support.arrays import Floats, Indices, Tensor
from ..support.parameters import Parameter, parameters_named
from .block import SHARED
from .censoring import Responses
from .lapses import Draws
from .ranges import Limit, Ranges, Width


class Process(ABC):
    """One trial's decision, before guesses, deadlines and cut-offs.

    A subclass is a frozen dataclass, so that PyTensor can compare, hash and pickle it.
    """

    name: str  # as PyMC prints it
    responses: Responses
    own: Mapping[str, Parameter]  # its parameters besides t, lapse and lapse_max
    widths: tuple[Width, ...] = ()
    limits: tuple[Limit, ...] = ()  # besides those of the widths
    signed: str | None = None  # what stimulus coding reverses, to exchange two responses
    kernel: Symbol  # the density and both tails, with every partial. See block.py.
    draws: Draws  # its rows of parameters are in the order of `parameters`
    graph_is_large = False  # too large for many trials, so that JAX must call the kernel

    @abstractmethod
    def graph(self, p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
        """The definition of the kernel's `log_f` and `decides`, for inputs that are in range."""

    def typical_time(self, p: Mapping[str, Tensor]) -> Tensor:
        """A decision time of ordinary density, at which PyMC starts an unobserved trial."""
        return 1.0

    def for_fitting(self) -> Self:
        """The same with any coarser rule that is enough for a posterior."""
        return self

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*SHARED, *self.own)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return parameters_named(*SHARED[2:]) | dict(self.own)

    @property
    def neutral(self) -> dict[str, float]:
        """The values of the parameters that may be left out, and of the deadline."""
        rows = self.ranges.parameters.items()
        return {name: p.neutral for name, p in rows if p.neutral is not None}

    @property
    def ranges(self) -> Ranges:
        return self.ranges_with(())

    def ranges_with(self, contaminants: Iterable[str]) -> Ranges:
        limits = (*(width.limit for width in self.widths), *self.limits)
        return Ranges(self.parameters | parameters_named(*contaminants, "deadline"), limits)

    def compiled(self) -> tuple[int, int, int]:
        """What `evaluate_block` needs: the kernel's address, and the inputs and responses."""
        link()
        return self.kernel.load(), len(self.inputs), len(self.responses.codes)

    def slots(self, names: Iterable[str]) -> Indices:
        return np.array([self.inputs.index(name) for name in names], dtype=np.intp)

    def rows(self, values: Mapping[str, ArrayLike], count: int, *more: str) -> Floats:
        """A row of `parameters`, and of any `more`, for each of `count` trials."""
        names = (*self.parameters, *more)
        given = {**self.neutral, **values}
        rows = np.empty((count, len(names)))
        for k, name in enumerate(names):
            rows[:, k] = given[name]
        return rows
