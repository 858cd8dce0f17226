"""What a learning rule must provide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...likelihood.input_maps import Named
from ...likelihood.process import Process
from .sequences import Recursion

type State = tuple[Any, ...]


@dataclass(frozen=True)
class Learner:
    """A rule, as a plain definition and as its compiled twin.

    The plain functions work element by element, on NumPy arrays and on PyTensor variables.
    An option's state is `state_size` numbers that begin at 0.
    """

    name: str
    defaults: Mapping[str, str | float | None]  # of every parameter, the decision's too
    process: Process

    state_size: int
    update: Callable[[State, Named, Any, Any], State]  # (state, parameters, reward, seen)
    belief: Callable[[State, Named], Named]
    decision: Callable[[Named, Named, Named], Named]  # (upper belief, lower belief, parameters)
    describe: Callable[[Named], Named]  # a belief's `mean`, and any spreads, in units of reward

    parameters: tuple[str, ...]  # what the compiled functions read for each trial, in order,
    outputs: tuple[str, ...]  # and the inputs of the process that they write
    compiled: Recursion

    ties: Mapping[str, str] = field(default_factory=dict)  # whose value a parameter left None takes

    def tied(self, values: Named) -> dict[str, Any]:
        """Values, or their places, with those of the parameters that were left out."""
        return {name: values[other] for name, other in self.ties.items()} | dict(values)
