"""The conflict model as a `Process`."""

from dataclasses import dataclass

from ...likelihood.lapses import with_lapses
from ...likelihood.ranges import ST
from ...likelihood.responses import BOUNDARIES
from ..diffusion.process import BoundedProcess
from . import conflict_draws, conflict_kernel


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


CONFLICT = ConflictProcess()
