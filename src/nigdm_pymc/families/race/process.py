"""The race of diffusing or of ballistic accumulators, as a `Process`."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...compiled.jit import Symbol
from ...likelihood.lapses import Draws
from ...likelihood.process import Process
from ...likelihood.ranges import ST
from ...likelihood.responses import Responses, numbered_codes, with_codes
from ...likelihood.windows import LEAST_CELL
from ...support.arrays import Tensor
from ...support.parameters import Parameter
from . import race_kernel
from .parameters import BALLISTIC, DIFFUSING
from .race_draws import Finish, ballistic_time, diffusing_time, race_draws


class Kind(NamedTuple):
    """A kind of accumulator. `each` names its inputs, in the order of `race_block.EACH`."""

    name: str  # of the distribution
    parameters: Mapping[str, Parameter]
    each: tuple[str, ...]
    kernel: Symbol
    finish: Finish
    may_never_finish: bool


KINDS = {
    "diffusion": Kind(
        "Race", DIFFUSING, ("v", "a", "sv", "sn"), race_kernel.DIFFUSING, diffusing_time, True
    ),
    "ballistic": Kind(
        "LBA", BALLISTIC, ("v", "a", "sv", "start"), race_kernel.BALLISTIC, ballistic_time, False
    ),
}


@dataclass(frozen=True)
class RaceProcess(Process):
    """Its inputs are st, and v_1, a_1 and so on. `codes` are 1 to K, or else 1 and −1."""

    accumulators: str
    codes: tuple[int, ...]

    widths = (ST,)
    least_cell = LEAST_CELL
    noun = "race"

    @property
    def kind(self) -> Kind:
        """What its accumulators are: diffusing or ballistic."""
        return KINDS[self.accumulators]

    @property
    def name(self) -> str:  # type: ignore[override]
        """That of its distribution, `Race` or `LBA`."""
        return self.kind.name

    @property
    def responses(self) -> Responses:  # type: ignore[override]
        """Its codes. Only the sum of their tails is known, so each has an equal share."""
        return with_codes(self.codes)._replace(
            tails_are_pooled=True, may_never_come=self.kind.may_never_finish
        )

    @property
    def trading(self) -> tuple[str, ...]:  # type: ignore[override]
        """No two of them need correlate strongly, but two together can mimic a third."""
        return ("t", *self.kind.each)

    def first_values(self, median: float, slowest: float) -> Mapping[str, float]:
        """With every drift at its own first value."""
        if self.accumulators == "ballistic":
            return {"a": 1.5 * median, "start": median}
        return {"a": 1.5 * median + math.sqrt(median)}

    @functools.cached_property
    def own(self) -> dict[str, Parameter]:  # type: ignore[override]
        """st, and then each accumulator's inputs in turn."""
        table = self.kind.parameters
        own = {"st": table["st"]}
        for k in range(len(self.codes)):
            for name in self.kind.each:
                numbered = self.inputs_of(name)[k]
                own[numbered] = replace(table[name], name=numbered, neutral=None)
        return own

    @property
    def kernel(self) -> Symbol:  # type: ignore[override]
        """The compiled race for its kind of accumulator."""
        return self.kind.kernel

    @property
    def draws(self) -> Draws:  # type: ignore[override]
        """Its exact simulator, with lapses."""
        return race_draws(self.kind.finish, self.codes)

    def inputs_of(self, name: str) -> list[str]:
        """A parameter's name for each accumulator."""
        return [f"{name}_{k}" for k in numbered_codes(len(self.codes))]

    def graph(self, p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
        """The definition in PyTensor, which is imported only now."""
        from . import race_graph

        diffuses = self.accumulators == "diffusion"
        accumulator = race_graph.diffusing if diffuses else race_graph.ballistic
        each = [[p[x] for x in self.inputs_of(name)] for name in self.kind.each]
        return race_graph.race(accumulator, each, self.codes, p, side)

    def typical_time(self, p: Mapping[str, Any]) -> Tensor:
        """Roughly the time that the first accumulator takes."""
        return p["a_1"] / (1 + abs(p["v_1"]))
