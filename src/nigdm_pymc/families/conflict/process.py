"""The conflict model as a `Process`."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...compiled.jit import link
from ...likelihood.lapses import with_lapses
from ...likelihood.ranges import ST
from ...likelihood.responses import BOUNDARIES
from ...support.arrays import Tensor
from ..diffusion.process import BoundedProcess
from . import trial, walk
from .factor import FACTOR


@dataclass(frozen=True)
class ConflictProcess(BoundedProcess):
    name = "Conflict"
    own = trial.INPUTS
    constraints = (trial.SHARPEST,)
    widths = (ST,)
    signed = "v"
    kernel = trial.KERNEL
    draws = with_lapses(walk.draw_conflict, BOUNDARIES.codes)

    def graph(self, p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
        from .graph import conflict

        return conflict(p, side)

    def compiled(self) -> tuple[int, int, int]:
        link()
        FACTOR.load()  # only now, so that other models never wait for the solver to compile
        return super().compiled()


CONFLICT = ConflictProcess()
