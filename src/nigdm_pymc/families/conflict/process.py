"""The conflict model as a `Process`."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...compiled.jit import link
from ...likelihood.lapses import with_lapses
from ...likelihood.ranges import ST
from ...likelihood.responses import BOUNDARIES
from ...support.arrays import Tensor
from ..diffusion.process import BoundedProcess
from . import conflict_draws, conflict_kernel
from .factor import FACTOR


@dataclass(frozen=True)
class ConflictProcess(BoundedProcess):
    """The diffusion with a pulse from the irrelevant feature added to its evidence."""

    name = "Conflict"
    own = conflict_kernel.INPUTS
    constraints = (conflict_kernel.SHARPEST,)
    widths = (ST,)
    signed = "v"
    kernel = conflict_kernel.KERNEL
    draws = with_lapses(conflict_draws.draw_conflict, BOUNDARIES.codes)

    def graph(self, p: Mapping[str, Tensor], side: int) -> tuple[Tensor, Tensor]:
        """The definition in PyTensor, which is imported only now."""
        from .pulse_graph import conflict

        return conflict(p, side)

    def compiled(self) -> tuple[int, int, int]:
        """As for any process, once the pulse's factor is loaded."""
        link()
        FACTOR.load()  # only now, so that other models never wait for the solver to compile
        return super().compiled()


CONFLICT = ConflictProcess()
