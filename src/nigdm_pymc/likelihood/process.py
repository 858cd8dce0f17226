"""What the mathematics of a decision must provide."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..compiled.jit import Symbol, link
from ..support.arrays import Floats, Indices, Tensor
from ..support.parameters import SHARED_PARAMETERS, Parameter, some_of
from .block import SHARED
from .lapses import Draws
from .lists import LIST_INPUTS, LISTS
from .ranges import Constraint, Ranges, Width
from .responses import Responses
from .ridge import Ridge


class Process:
    """One trial's decision, before guesses, deadlines and cut-offs.

    A subclass is a frozen dataclass, so that PyTensor can compare, hash and pickle it.
    """

    name: str  # as PyMC prints it
    responses: Responses
    own: Mapping[str, Parameter]  # its parameters besides t, lapse and lapse_max
    widths: tuple[Width, ...] = ()
    constraints: tuple[Constraint, ...] = ()  # besides those of the widths
    signed: str | None = None  # what stimulus coding reverses, to exchange two responses
    kernel: Symbol  # the density and both tails, with every partial. See block.py.
    draws: Draws  # its rows of parameters are in the order of `parameters`
    noun: str = "decision"  # as in "a diffusion model"
    # Parameters whose random effects always trade off, in the order that samples best
    trading: tuple[str, ...] = ()
    ridge: Ridge | None = None
    # How many times as long as usual a subject's trajectories must be, to follow a curved ridge
    ridge_length: float = 1.0
    delay: str | None = None  # a model's parameter that adds to the response time, as t does
    cornered: tuple[str, ...] = ()  # a model's parameters in which the likelihood has corners
    least_cell = 0  # trials with equal inputs and response, below which the kernel shares no work
    graph_serves_jax = False  # it has a graph that is small enough. If not, JAX calls the kernel.

    def graph(self, p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
        """The definition of the kernel's `log_f` and `decides`, for inputs that are in range.

        Sampling, in PyMC too, calls the kernel. Without it, second derivatives are differences.
        """
        raise NotImplementedError(f"{self.name} is defined by its kernel, and has no graph.")

    @property
    def has_graph(self) -> bool:
        return type(self).graph is not Process.graph

    def first_values(self, median: float, slowest: float) -> Mapping[str, float]:
        """Where to start the parameters that set the decision times, given two of those."""
        return {}

    def typical_time(self, p: Mapping[str, Tensor]) -> Tensor:
        """A decision time of ordinary density, at which PyMC starts an unobserved trial."""
        return 1.0

    def for_fitting(self) -> Self:
        """The same with any coarser rule that is enough for a posterior."""
        return self

    @property
    def inputs(self) -> tuple[str, ...]:
        return (*SHARED, *self.responses.observed[2:], *self.own)

    @property
    def has_lists(self) -> bool:
        """Whether each trial has a list of numbers besides. See lists.py."""
        return tuple(self.own)[: len(LIST_INPUTS)] == tuple(LIST_INPUTS)

    def lists_in(self, values: Mapping[str, Any]) -> tuple[Any, ...]:
        """What its `draws` take after the parameters."""
        return (np.ascontiguousarray(values[LISTS], float).ravel(),) if self.has_lists else ()

    @property
    def parameters(self) -> dict[str, Parameter]:
        return some_of(SHARED_PARAMETERS, *SHARED[2:]) | dict(self.own)

    @property
    def neutral(self) -> dict[str, float]:
        """The values of the parameters that may be left out, and of the deadline."""
        rows = self.ranges.parameters.items()
        return {name: p.neutral for name, p in rows if p.neutral is not None}

    @property
    def ranges(self) -> Ranges:
        return self.ranges_with(())

    def ranges_with(self, contaminants: Iterable[str]) -> Ranges:
        constraints = (*(width.constraint for width in self.widths), *self.constraints)
        return Ranges(
            self.parameters | some_of(SHARED_PARAMETERS, *contaminants, "deadline"), constraints
        )

    def compiled(self) -> tuple[int, int, int, int]:
        """For `evaluate_block`: the kernel's address, and how many inputs, responses, ratings."""
        link()
        responses = self.responses
        return self.kernel.load(), len(self.inputs), len(responses.codes), responses.ratings

    def input_indices(self, names: Iterable[str]) -> Indices:
        return np.array([self.inputs.index(name) for name in names], dtype=np.intp)

    def rows(self, values: Mapping[str, ArrayLike], count: int, *more: str) -> Floats:
        """A row of `parameters`, and of any `more`, for each of `count` trials."""
        names = (*self.parameters, *more)
        given = {**self.neutral, **values}
        rows = np.empty((count, len(names)))
        for k, name in enumerate(names):
            rows[:, k] = given[name]
        return rows
