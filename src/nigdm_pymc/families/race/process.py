"""The race of diffusing or of ballistic accumulators, as a `Process`."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ...compiled.jit import Symbol
from ...likelihood.censoring import Responses
from ...likelihood.lapses import Draws
from ...likelihood.process import Process
from ...likelihood.ranges import ST
from ...support.arrays import Tensor
from ...support.parameters import BALLISTIC, DIFFUSING, Parameter
from ..diffusion.parameters import BOUNDARIES
from . import trial
from .draws import Finish, ballistic_time, diffusing_time, race_draws


class Kind(NamedTuple):
    """A kind of accumulator. `each` names its inputs, in the order of `accumulator.EACH`."""

    name: str  # of the distribution
    parameters: Mapping[str, Parameter]
    each: tuple[str, ...]
    kernel: Symbol
    finish: Finish
    may_never_finish: bool


KINDS = {
    "diffusion": Kind(
        "Race", DIFFUSING, ("v", "a", "sv", "sn"), trial.DIFFUSING, diffusing_time, True
    ),
    "ballistic": Kind(
        "LBA", BALLISTIC, ("v", "a", "sv", "start"), trial.BALLISTIC, ballistic_time, False
    ),
}


def numbered(count: int) -> tuple[int, ...]:
    return tuple(range(1, count + 1))


@dataclass(frozen=True)
class RaceProcess(Process):
    """Its inputs are st, and v_1, a_1 and so on. `codes` are 1 to K, or else 1 and −1."""

    accumulators: str
    codes: tuple[int, ...]

    widths = (ST,)
    graph_is_large = True

    @property
    def kind(self) -> Kind:
        return KINDS[self.accumulators]

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.kind.name

    @property
    def responses(self) -> Responses:  # type: ignore[override]
        named = BOUNDARIES if -1 in self.codes else Responses(self.codes, (*map(str, self.codes),))
        return named._replace(
            noun="response", pooled=True, may_never_come=self.kind.may_never_finish
        )

    @functools.cached_property
    def own(self) -> dict[str, Parameter]:  # type: ignore[override]
        table = self.kind.parameters
        own = {"st": table["st"]}
        for k in range(len(self.codes)):
            for name in self.kind.each:
                x = self.inputs_of(name)[k]
                own[x] = replace(table[name], name=x, neutral=None)
        return own

    @property
    def kernel(self) -> Symbol:  # type: ignore[override]
        return self.kind.kernel

    @property
    def draws(self) -> Draws:  # type: ignore[override]
        return race_draws(self.kind.finish, self.codes)

    def inputs_of(self, name: str) -> list[str]:
        """A parameter's name for each accumulator."""
        return [f"{name}_{k}" for k in numbered(len(self.codes))]

    def graph(self, p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
        from . import graph

        accumulator = graph.diffusing if self.accumulators == "diffusion" else graph.ballistic
        each = [[p[x] for x in self.inputs_of(name)] for name in self.kind.each]
        return graph.race(accumulator, each, self.codes, p, side)

    def typical_time(self, p: Mapping[str, Any]) -> Tensor:
        return p["a_1"] / (1 + abs(p["v_1"]))
